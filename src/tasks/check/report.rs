//! What a check finds.

use serde::{Deserialize, Serialize};

use super::gate::Gate;
use crate::Witness;
use crate::base::epsilon;
use crate::base::json;
use crate::data::instance::{Evidence, Scope};
use crate::lang::theory::Attributes;

/// How consistent a soft-structure is with a theory. It serialises as `congruo check --json` prints
/// it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Check {
    format: u32,
    /// The weighted sum of the groups' losses.
    #[serde(serialize_with = "json::real")]
    pub loss: f64,
    /// Its 95% interval, if groundings or paths were sampled.
    #[serde(
        serialize_with = "json::optional_interval",
        skip_serializing_if = "Option::is_none"
    )]
    pub loss_interval: Option<[f64; 2]>,
    /// exp(−loss).
    pub proxy_weight: f64,
    /// 1 − exp(−loss).
    #[serde(serialize_with = "json::real")]
    pub proxy_epsilon: f64,
    /// In the theory's order.
    pub groups: Vec<GroupCheck>,
    /// In the theory's order.
    pub sentences: Vec<SentenceCheck>,
    /// The verdict, if the options or the theory set any limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<Gate>,
    #[serde(skip)]
    pub(super) evidence: Evidence,
    /// `None` if it was merged from stored shards.
    #[serde(skip)]
    pub(crate) scope: Option<std::sync::Arc<Scope>>,
    /// Reasons not to take the numbers at face value.
    pub warnings: Vec<String>,
    /// What reading the data left out or assumed.
    pub notes: Vec<String>,
}

fn is_one(weight: &f64) -> bool {
    *weight == 1.0
}

/// One group of a [`Check`].
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct GroupCheck {
    /// The group's name.
    pub name: String,
    /// How much its loss counts in the theory's. The JSON leaves out a weight of 1.
    #[serde(skip_serializing_if = "is_one")]
    #[cfg_attr(feature = "python", schemars(extend("default" = 1.0)))]
    pub weight: f64,
    /// The weighted mean of its sentences' losses.
    #[serde(serialize_with = "json::real")]
    pub loss: f64,
    /// Its 95% interval, if groundings or paths were sampled.
    #[serde(
        serialize_with = "json::optional_interval",
        skip_serializing_if = "Option::is_none"
    )]
    pub loss_interval: Option<[f64; 2]>,
    /// 1 − exp(−loss).
    #[serde(serialize_with = "json::real")]
    pub proxy_epsilon: f64,
}

/// One sentence of a [`Check`]. If it was sampled, its counts and sums are estimates for all its
/// groundings.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SentenceCheck {
    /// The sentence's name.
    pub name: String,
    /// Its group's name.
    pub group: String,
    /// The rule as written.
    pub text: String,
    /// How many groundings were scored.
    pub groundings: u128,
    /// How many more were dropped because they mention an atom that the data does not list.
    pub skipped: u128,
    /// How many groundings were drawn, if it was sampled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sampled: Option<u64>,
    /// The mean of −ln p.
    #[serde(serialize_with = "json::real")]
    pub loss: f64,
    /// Its 95% interval, if groundings or paths were sampled.
    #[serde(
        serialize_with = "json::optional_interval",
        skip_serializing_if = "Option::is_none"
    )]
    pub loss_interval: Option<[f64; 2]>,
    /// 1 − exp(−loss).
    #[serde(serialize_with = "json::real")]
    pub proxy_epsilon: f64,
    /// The sum of 1 − p.
    #[serde(serialize_with = "json::real")]
    pub expected_violations: f64,
    /// How many groundings are false when a belief of 0.5 or more counts as true.
    pub violations: u128,
    /// For an implication. It is left out on sparse data if the premise can hold nearly everywhere.
    pub premise: Option<Premise>,
    /// See [`CheckOptions::unavoidable`](crate::CheckOptions::unavoidable).
    pub unavoidable: Option<Unavoidable>,
    /// How many groundings no dependence between their atoms could make certain: those whose
    /// unavoidable violation is above 10⁻⁶. It is found with that, and is exact when that is.
    pub incoherent: Option<u128>,
    /// The worst of those, by how much they are off.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub most_incoherent: Vec<Incoherent>,
    /// See [`CheckOptions::baseline`](crate::CheckOptions::baseline).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Baseline>,
    /// See [`CheckOptions::cluster`](crate::CheckOptions::cluster).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sliced: Option<super::Sliced>,
    /// The groundings with the least p, worst first.
    pub worst: Vec<Witness>,
    #[serde(skip)]
    pub(super) basis: Basis,
}

/// What a gate must know of a sentence beyond its figures.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Basis {
    pub attributes: Attributes,
    /// Whether it is known to have no premise.
    pub unconditional: bool,
    /// Whether groundings may have been skipped that could not be counted.
    pub uncounted: bool,
    /// Whether the number of its groundings is an estimate.
    pub estimated: bool,
    /// The share of a closure's edges that are listed, if the others are skipped. A skipped edge
    /// drops no grounding, so the counts do not show it.
    pub listed_edges: Option<f64>,
    /// The relations of beliefs that it reads.
    #[serde(skip)]
    pub relations: Vec<usize>,
    /// Of the groundings that were scored or drawn, how many are violated, and in how many the
    /// premise holds.
    #[serde(skip)]
    pub violated: u128,
    #[serde(skip)]
    pub applied: u128,
}

/// How often an implication applies, when a belief of 0.5 or more counts as true.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Premise {
    /// In how many groundings the premise holds.
    pub holds: u128,
    /// The share of those that are violated; none if there are none.
    pub violation_rate: Option<f64>,
}

/// The expected violations that are left under the kindest dependence between atoms: contradiction,
/// without doubt.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Unavoidable {
    /// Summed over the groundings. It is a lower bound on the expected violations of any joint
    /// distribution.
    pub violations: f64,
    /// Whether each grounding's term is the least possible, as it is for a clause, and not only a
    /// lower bound.
    pub exact: bool,
}

/// A grounding whose beliefs contradict the sentence.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Incoherent {
    /// Its unavoidable violation. For `risky(a) -> risky(b)`, by how much a's belief is the higher.
    pub off_by: f64,
    /// Its objects and beliefs.
    pub witness: Witness,
}

/// A sentence's figures when each relation's beliefs are shuffled among its atoms.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Baseline {
    /// The mean of −ln p.
    #[serde(serialize_with = "json::real", deserialize_with = "json::read_real")]
    pub loss: f64,
    /// How many groundings are false.
    pub violations: u128,
}

impl Check {
    /// A count, added up over the sentences.
    #[cfg(feature = "cli")]
    pub(crate) fn total(&self, count: impl Fn(&SentenceCheck) -> u128) -> u128 {
        self.sentences
            .iter()
            .map(count)
            .fold(0, u128::saturating_add)
    }

    pub(super) fn new(
        groups: Vec<GroupCheck>,
        sentences: Vec<SentenceCheck>,
        warnings: Vec<String>,
        notes: Vec<String>,
    ) -> Self {
        let loss = groups
            .iter()
            .fold(0.0, |sum, group| sum + group.weight * group.loss);
        let proxy_weight = (-loss).exp();
        let proxy_epsilon = epsilon(loss);
        Self {
            format: json::FORMAT,
            loss,
            loss_interval: None,
            proxy_weight,
            proxy_epsilon,
            groups,
            sentences,
            gate: None,
            evidence: Evidence::default(),
            scope: None,
            warnings,
            notes,
        }
    }

    /// The places of the sentences, the worst first: those with violations, and among them the
    /// greatest loss.
    #[cfg(feature = "cli")]
    pub(crate) fn ranked(&self) -> Vec<usize> {
        let mut places: Vec<usize> = (0..self.sentences.len()).collect();
        places.sort_by(|&a, &b| {
            let a = &self.sentences[a];
            let b = &self.sentences[b];
            (b.violations > 0)
                .cmp(&(a.violations > 0))
                .then(b.loss.total_cmp(&a.loss))
                .then(b.violations.cmp(&a.violations))
        });
        places
    }
}

#[cfg(feature = "cli")]
impl SentenceCheck {
    /// The unavoidable violation for a reader. What beliefs in single precision round by is not
    /// worth reading.
    pub(crate) fn shown_unavoidable(&self) -> Option<String> {
        let Unavoidable { violations, exact } = self.unavoidable?;
        let shown = if violations < 1e-6 * self.expected_violations {
            0.0
        } else {
            violations
        };
        Some(format!(
            "{}{}",
            if exact { "" } else { "≥ " },
            crate::base::text::amount(shown)
        ))
    }
}

impl SentenceCheck {
    /// The share of its groundings that are violated: a 95% interval, if it was sampled.
    pub(crate) fn violated_share(&self) -> [f64; 2] {
        match self.sampled {
            Some(drawn) => {
                crate::base::statistics::wilson(self.basis.violated as f64, drawn as f64)
            }
            None => [self.violations as f64 / self.groundings.max(1) as f64; 2],
        }
    }

    /// The relations of beliefs that it reads.
    pub(crate) fn relations(&self) -> &[usize] {
        &self.basis.relations
    }

    /// Its own least coverage, or else that of the run.
    pub(crate) fn min_coverage(&self, limits: &super::gate::Limits) -> Option<f64> {
        self.basis.attributes.min_coverage.or(limits.min_coverage)
    }
}
