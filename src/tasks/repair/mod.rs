//! The most probable world that satisfies a theory, the nearest coherent beliefs, and beliefs
//! conditioned on it.

#[cfg(feature = "cli")]
mod budget;
mod condition;
mod flips;
mod gold;
mod one_way;
mod soft;
mod solution;

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

#[cfg(feature = "cli")]
pub(crate) use budget::{Anytime, share_budget};
pub use condition::{Estimated, Posterior, condition, posterior};
pub use flips::Flip;
pub use gold::{Graded, Grades};
pub use soft::{Divergence, Move, Projection, project};

pub use crate::data::io::Revised;

use flips::{differing, without_ties};
use solution::Solution;

use crate::base::json;
use crate::base::text::printable;
use crate::base::{Clock, StopReason, option};
use crate::data::instance::{Access, GroundAtom, Instance};
use crate::engine::{Engine, Fault, find_fault};
use crate::infer::{Inference, Monotone};
use crate::{Belief, Error, ErrorKind, Monitor, Result, SoftStructure, Theory};

/// For each stored atom, about how long it takes to make a first model of it, and to rewrite and
/// check the last.
const FINISHING: Duration = Duration::from_nanos(200);

/// How [`repair`], [`project`] and [`condition`] work.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RepairOptions {
    /// How long to search; thirty seconds by default. A proof ends the search sooner.
    pub budget: Duration,
    /// For [`project`], the beliefs that must not move: relations, or atoms as reports write them,
    /// such as `likes(ann, bo)`.
    pub pinned: Vec<String>,
    /// For [`project`]: lower no belief, and raise each conclusion to the least likely of its
    /// premises. The rules must be Horn clauses with a conclusion, as those of a hierarchy are.
    pub upward: bool,
    /// For [`posterior`], seeds the estimates.
    pub seed: u64,
    /// Can stop the work.
    pub monitor: Option<Arc<dyn Monitor>>,
}

impl Default for RepairOptions {
    fn default() -> Self {
        Self {
            budget: Duration::from_secs(30),
            pinned: Vec::new(),
            upward: false,
            seed: 0,
            monitor: None,
        }
    }
}

/// A model of the theory, and how near it is to the beliefs.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Repair {
    format: u32,
    /// How many atoms have their less likely value. At a tie, such as a belief of 0.5, neither is
    /// that.
    pub flips: usize,
    /// The same, with a categorical variable counted once, though two of its atoms flip.
    pub changes: usize,
    /// The logarithm of the probability that the beliefs give the model.
    #[serde(serialize_with = "json::real")]
    pub ln_probability: f64,
    /// Whether it is proved that no model is more probable.
    pub optimal: bool,
    /// The most probable model's `ln_probability` is certainly in this interval.
    #[serde(serialize_with = "json::interval")]
    pub ln_probability_bounds: [f64; 2],
    /// How it was found.
    pub inference: Inference,
    /// Those atoms, by relation and then by objects.
    pub flipped: Vec<Flip>,
    /// The soft rules that the model breaks, and how often. Each time adds ln(1 − strength) to
    /// `ln_probability`.
    #[serde(serialize_with = "json::pairs", skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "python", schemars(with = "json::Object<u128>"))]
    pub broken: Vec<(String, u128)>,
    /// The scores against true values, if those were given.
    pub gold: Vec<Graded>,
    /// What was left out or assumed.
    pub notes: Vec<String>,
    /// The model: every belief is 0 or 1.
    #[serde(skip)]
    pub world: Revised,
}

/// Finds the most probable world that satisfies `theory`, or the best that it can within the
/// budget.
///
/// The result is always a model, and is checked again before it is returned. If beliefs of exactly
/// 0 or 1 rule out every model, they are overruled as little as possible, and the model's
/// probability is 0. It is an error if the theory has no model on these objects, or none is found
/// in time.
///
/// ```
/// use congruo::repair::{RepairOptions, repair};
/// use congruo::{Beliefs, Theory};
///
/// let theory = Theory::parse("asymmetric: beats(a, b) -> !beats(b, a)")?;
/// let beliefs = Beliefs::new().probabilities("beats", &[2, 2], vec![0.0, 0.9, 0.6, 0.0]);
/// let repaired = repair(&theory, &beliefs, &RepairOptions::default())?;
/// assert!(repaired.optimal);
/// assert_eq!(repaired.flipped[0].objects, ["1", "0"]);
/// # Ok::<(), congruo::Error>(())
/// ```
pub fn repair(
    theory: &Theory,
    structure: &dyn SoftStructure,
    options: &RepairOptions,
) -> Result<Repair> {
    repair_listing(theory, structure, options, usize::MAX)
}

/// As [`repair`], with [`Repair::flipped`] cut down to the `listed` that were believed most firmly.
/// Naming a million atoms takes longer than finding them.
pub(crate) fn repair_listing(
    theory: &Theory,
    structure: &dyn SoftStructure,
    options: &RepairOptions,
    listed: usize,
) -> Result<Repair> {
    let clock = Clock::new(&options.monitor).lasting(options.budget);
    let original = bind(theory, structure, &clock)?;
    let mut notes = original.remarks();
    let clock = before_finishing(&original, FINISHING, &clock);
    let Solution {
        beliefs,
        flips,
        gap,
        overruled,
        inference,
    } = Solution::find(&original, &mut notes, &clock)?;

    let world = Revised {
        theory: theory.clone(),
        beliefs,
    };
    let model = Instance::new(theory, &world.beliefs, Access::Tabulate)?;
    let (broken, ln_probability) = rayon::join(
        || verify(&model, &clock.lasting(Duration::MAX)),
        || ln_probability(&original, &model),
    );
    let broken = broken?;
    let ln_probability = ln_probability
        + broken
            .iter()
            .map(|(sentence, count)| *count as f64 * (-sentence.strength()).ln_1p())
            .sum::<f64>();
    let broken = broken
        .into_iter()
        .map(|(sentence, count)| (sentence.name.clone(), count))
        .collect();
    let changed = without_ties(&original, &differing(&original, &model, flips));
    let (changes, flipped) = flips::describe(&original, &changed, listed);
    let most = match gap {
        _ if overruled => f64::NEG_INFINITY,
        Some(_) if ln_probability == f64::NEG_INFINITY => 0.0,
        // A uniform model may have probability 0 where another has more.
        Some(f64::INFINITY) => 0.0,
        _ => (ln_probability + gap.unwrap_or(0.0)).min(0.0),
    };
    Ok(Repair {
        format: json::FORMAT,
        flips: changed.len(),
        changes,
        ln_probability,
        optimal: gap.is_none(),
        ln_probability_bounds: [ln_probability, most],
        inference,
        flipped,
        broken,
        gold: Vec::new(),
        notes,
        world,
    })
}

/// A clock that leaves `each` for every stored atom, for the work that follows a search.
fn before_finishing(instance: &Instance<'_>, each: Duration, clock: &Clock) -> Clock {
    let atoms: usize = instance.tables.iter().map(|table| table.stored()).sum();
    clock.sooner(each.mul_f64(atoms as f64).min(clock.left() / 4 * 3))
}

/// The instance that every kind of repair starts from.
fn bind<'a>(
    theory: &'a Theory,
    structure: &'a dyn SoftStructure,
    clock: &Clock,
) -> Result<Instance<'a>> {
    let instance = Instance::new(theory, structure, Access::Tabulate)?;
    one_way::refuse_one_way_tables(&instance, clock)
        .map_err(|error| error.noting(&instance.notes))?;
    Ok(instance)
}

/// The same models, with no derived relation of beliefs, no categorical variable under a parent, and no
/// alias.
fn as_plain(instance: &Instance<'_>, theory: &Theory) -> Theory {
    let sizes: Vec<usize> = instance.domains.iter().map(|domain| domain.len()).collect();
    let theory = theory.without_definitions();
    let without_paths = theory.without_paths(&sizes, |relation| instance.tables[relation].skips());
    instance
        .with_aliases_resolved(without_paths.without_nested_categoricals())
        .into_owned()
}

fn no_model(instance: &Instance<'_>, clock: &Clock, otherwise: &str) -> Error {
    let fault = find_fault(instance, &clock.lasting(Duration::from_secs(2)));
    if let Err(stopped) = clock.poll() {
        return stopped;
    }
    fault
        .unwrap_or_else(|| Fault::Theory(otherwise.to_owned()))
        .into()
}

fn exhausted(what: &str, clock: &Clock) -> Error {
    let reason = if clock.expired() {
        StopReason::OutOfTime
    } else {
        StopReason::TooLarge
    };
    stopped(what, reason)
}

fn stopped(what: &str, reason: StopReason) -> Error {
    match reason {
        StopReason::OutOfTime => Error::limit(format!("{what} within the budget")).help(format!(
            "give a larger {}, or fewer objects",
            option("budget")
        )),
        StopReason::TooLarge => {
            Error::limit(format!("{what} within the size limit")).help("give fewer objects")
        }
    }
}

/// Counts the violations as `check` does, with code that the search does not use. Gives those of
/// the soft rules.
fn verify<'a>(model: &Instance<'a>, clock: &Clock) -> Result<Vec<(&'a crate::Sentence, u128)>> {
    let engine = Engine::new(model, clock);
    let sentences = &model.theory.sentences;
    // Where atoms are skipped, a plan would expand every grounding that has a quantifier.
    let suits_joins = model.any_skips && sentences.iter().all(|own| own.body.has_quantifier());
    let listed = suits_joins
        .then(|| engine.violated_groundings())
        .transpose()?;

    let mut broken = Vec::new();
    for (number, sentence) in sentences.iter().enumerate() {
        // One pass along its order shows that a monotone rule holds, where there are too many pairs.
        let is_long = model.assignments(sentence) > 1e6;
        if is_long && Monotone::new(model, sentence).is_some_and(|rule| rule.holds(model)) {
            continue;
        }
        let violations = match &listed {
            Some(listed) => listed[number].len() as u128,
            None => engine.violations(sentence)?,
        };
        match violations {
            0 => {}
            violations if sentence.strength() < 1.0 => broken.push((sentence, violations)),
            _ => {
                let message = format!(
                    "the repaired world still violates `{}`",
                    printable(&sentence.name)
                );
                return Err(Error::new(ErrorKind::Data, message)
                    .help("this is a bug in Congruo: please report it"));
            }
        }
    }
    Ok(broken)
}

/// The logarithm of the probability that `instance` gives to `model`, which lists every atom that
/// it does.
fn ln_probability(instance: &Instance<'_>, model: &Instance<'_>) -> f64 {
    let theory = instance.theory;
    let of = |relation: usize| {
        let (beliefs, values) = (&instance.tables[relation], model.crisp(relation));
        let is_categorical = theory.categorical_of(relation).is_some();
        let ln = |value: f64, truth: bool| match (Belief {
            value,
            scale: beliefs.scale,
        }) {
            _ if value.is_nan() || is_categorical && !truth => 0.0,
            belief => belief.ln(truth),
        };

        let mut sum = 0.0;
        let mut known = beliefs.entries().peekable();
        for (offset, truth) in values.entries() {
            let atom = GroundAtom { relation, offset };
            let value = known
                .next_if(|&(other, _)| other == offset)
                .map_or(beliefs.fill, |(_, value)| value);
            if !instance.is_alias(atom) {
                sum += ln(
                    value,
                    truth == 1.0
                        && model
                            .parent(atom)
                            .is_none_or(|parent| model.is_true(parent)),
                );
            }
        }
        match instance.unlisted_variables(relation, values) {
            0.0 => sum,
            unlisted => sum + unlisted * ln(beliefs.fill, values.fill == 1.0),
        }
    };
    let used = theory.used_relations();
    (0..theory.relations().len())
        .filter(|&relation| used[relation] && !theory.relations[relation].given)
        .map(of)
        .sum()
}
