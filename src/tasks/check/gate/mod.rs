//! Gates: limits that a result must keep, and the refusal to pass on no evidence.
//!
//! ```
//! use congruo::gate::Outcome;
//! use congruo::{Beliefs, CheckOptions, Theory, check};
//!
//! let theory = Theory::parse("dogs [max_broken 10%]: dog(x) -> animal(x)")?;
//! let beliefs = Beliefs::new().probabilities("dog", &[2], vec![0.9, 0.1]).probabilities("animal", &[2], vec![0.2, 0.1]);
//! let gate = check(&theory, &beliefs, &CheckOptions::default())?.gate.unwrap();
//! assert_eq!((gate.outcome, gate.trials[0].found), (Outcome::Failed, 1.0));
//! # Ok::<(), congruo::Error>(())
//! ```

mod judge;
mod words;

use serde::Serialize;

use crate::base::text::printable;
use crate::base::{json, option};
use crate::lang::theory::Attributes;
use crate::{Error, Result, Theory};

/// The limits of a run. A sentence's own, such as `[max_violations 0]`, come before these.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Limits {
    /// The most that the theory's proxy ε may be.
    pub epsilon: Option<f64>,
    /// The most violations of each sentence.
    pub max_violations: Option<u64>,
    /// The most share of each sentence's groundings that may be violated, of those whose premise
    /// holds.
    pub max_broken: Option<f64>,
    /// The most [incoherent](crate::SentenceCheck::incoherent) groundings of each sentence.
    pub max_incoherent: Option<u64>,
    /// The least share of each sentence's groundings that must be scored, and not skipped.
    pub min_coverage: Option<f64>,
    /// Whether a warning, a sentence that nothing tests or a relation that the data lacks is an
    /// error.
    pub strict: bool,
}

impl Limits {
    /// What holds for a sentence without limits of its own.
    pub(crate) fn for_sentences(&self) -> Attributes {
        let Self {
            max_broken,
            min_coverage,
            ..
        } = *self;
        Attributes {
            max_violations: self.max_violations.map(|count| count as f64),
            max_broken,
            max_incoherent: self.max_incoherent.map(|count| count as f64),
            min_coverage,
            ..Default::default()
        }
    }

    /// Whether a check of `theory` has any limit to keep.
    pub(crate) fn bear_on(&self, theory: &Theory) -> bool {
        self.epsilon.is_some()
            || theory
                .sentences
                .iter()
                .any(|s| s.attributes.or(self.for_sentences()).has_limits())
    }

    pub(crate) fn validate(&self) -> Result<()> {
        for (name, share) in [
            ("epsilon", self.epsilon),
            ("max-broken", self.max_broken),
            ("min-coverage", self.min_coverage),
        ] {
            if let Some(share) = share.filter(|share| !(0.0..=1.0).contains(share)) {
                return Err(Error::usage(format!("{} is {share}", option(name)))
                    .help("give a number in [0, 1]"));
            }
        }
        Ok(())
    }

    /// Fails on the first warning, if the run is strict.
    pub(crate) fn allow(&self, warnings: &[String]) -> Result<()> {
        match warnings.first().filter(|_| self.strict) {
            Some(first) => Err(Error::data(printable(first))
                .help(format!("{} makes every warning an error", option("strict")))),
            None => Ok(()),
        }
    }
}

/// How a limit, or a whole gate, came out. A gate has the greatest of its limits' outcomes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "python", schemars(rename = "GateOutcome"))]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// The limit is kept.
    #[default]
    Passed,
    /// The limit lies within a sample's interval, or within bounds.
    Undecided,
    /// The limit is not kept.
    Failed,
}

impl Outcome {
    /// Whether the limit is kept, if that is known.
    pub fn passed(self) -> Option<bool> {
        (self != Self::Undecided).then_some(self == Self::Passed)
    }

    /// For a figure that lies between `low` and `high`, and may be at `most`.
    pub(crate) fn at_most([low, high]: [f64; 2], most: f64) -> Self {
        match () {
            () if low > most => Self::Failed,
            () if high > most => Self::Undecided,
            () => Self::Passed,
        }
    }
}

/// What a limit is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Figure {
    /// The proxy ε of the theory, or of one sentence.
    ProxyEpsilon,
    /// The true ε of the theory.
    Epsilon,
    /// A sentence's violations.
    Violations,
    /// A sentence's incoherent groundings.
    Incoherent,
    /// The share that is violated, of a sentence's groundings whose premise holds.
    Broken,
    /// The share of a sentence's groundings that were scored. Its limit is a least one.
    Coverage,
    /// A sentence's loss, whose limit is its loss in the reference of a comparison.
    Loss,
    /// A sentence's broken share, whose limit is its share in the reference of a paired comparison,
    /// and the noise.
    Change,
    /// The share of a sentence's groundings that are violated, whose limit is that share in the
    /// reference of a comparison. It stands in for the loss where one is infinite.
    Violated,
    /// Of the atoms that a sentence reads in the reference of a comparison, the share that a later
    /// model has beliefs in. Its limit is a least one.
    Overlap,
    /// How far from a half the share of a judge's wins for the first position is.
    Bias,
}

/// One limit, and what was found.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Trial {
    /// Which structure, if there are several.
    pub structure: Option<String>,
    /// Which sentence; none for the whole theory.
    pub sentence: Option<String>,
    /// What the limit is on.
    pub figure: Figure,
    /// The limit.
    #[serde(serialize_with = "json::real")]
    pub limit: f64,
    /// The figure, its estimate, or the bound on it that decides.
    #[serde(serialize_with = "json::real")]
    pub found: f64,
    /// Whether the limit is kept.
    pub outcome: Outcome,
}

impl Trial {
    pub(crate) fn new(
        sentence: Option<&str>,
        figure: Figure,
        limit: f64,
        found: f64,
        outcome: Outcome,
    ) -> Self {
        Self {
            structure: None,
            sentence: sentence.map(str::to_owned),
            figure,
            limit,
            found,
            outcome,
        }
    }
}

/// A sentence that had no groundings, or whose premise never held.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Untested {
    /// Which structure, if there are several.
    pub structure: Option<String>,
    /// The sentence's name.
    pub sentence: String,
}

/// The verdict of a run that has limits.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Gate {
    /// The worst of the trials' outcomes.
    pub outcome: Outcome,
    /// Every limit that applies.
    pub trials: Vec<Trial>,
    /// The sentences that nothing tested.
    pub untested: Vec<Untested>,
}

impl Gate {
    pub(crate) fn push(&mut self, trial: Trial) {
        self.outcome = self.outcome.max(trial.outcome);
        self.trials.push(trial);
    }

    pub(crate) fn push_untested(&mut self, sentence: &str) {
        self.untested.push(Untested {
            structure: None,
            sentence: sentence.to_owned(),
        });
    }

    /// Takes in the gate of one of several structures.
    pub(crate) fn include(&mut self, name: &str, part: Self) {
        let structure = || Some(name.to_owned());
        part.trials.into_iter().for_each(|trial| {
            self.push(Trial {
                structure: structure(),
                ..trial
            })
        });
        self.untested
            .extend(part.untested.into_iter().map(|untested| Untested {
                structure: structure(),
                ..untested
            }));
    }

    /// The refusal of a gate that has no grounding left to judge.
    pub(crate) fn all_skipped() -> Error {
        Error::data(
            "every grounding was skipped, since each mentions an atom that the data does not list",
        )
        .help(format!(
            "a gate does not pass on no evidence: list those atoms, or give them a belief with {}",
            option("missing").of("P")
        ))
    }
}
