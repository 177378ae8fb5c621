//! Each atom's probability given that the theory holds.

use std::time::Duration;

use rayon::prelude::*;
use serde::Serialize;

use super::{RepairOptions, Revised, exhausted, no_model, stopped};
use crate::base::text::listed;
use crate::base::{Clock, json};
use crate::data::instance::GroundAtom;
use crate::infer::optimise::Failure;
use crate::infer::{Inference, marginals};
use crate::{Result, SoftStructure, Theory};

const UNCOUNTED: &str = "conditioning takes an exact count of the solutions, which did not end";
/// For each stored atom, about how long it takes to name its estimate and to rewrite it.
const FINISHING: Duration = Duration::from_nanos(400);

/// Beliefs conditioned on a theory, part by part.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Posterior {
    format: u32,
    /// The rows to which the beliefs leave no model, and which are left as they were. A part that
    /// is no row goes by one of its atoms.
    pub impossible: Vec<String>,
    /// The atoms whose probabilities are estimates. The others are exact.
    pub estimated: Vec<Estimated>,
    /// How they were found.
    pub inference: Inference,
    /// The scores against true values, if those were given.
    pub gold: Vec<super::Graded>,
    /// What was left out or assumed.
    pub notes: Vec<String>,
    /// The new beliefs.
    #[serde(skip)]
    pub revised: Revised,
}

/// An atom's probability given the theory, by sampling.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Estimated {
    /// As reports write it.
    pub atom: String,
    /// The estimate.
    pub probability: f64,
    /// Its 95% interval.
    pub interval: [f64; 2],
}

/// Each atom's probability given that `theory` holds.
///
/// This takes exact counting, so it is an error of kind [`ErrorKind::Limit`] where that does not
/// fit the budget.
///
/// ```
/// use congruo::repair::{RepairOptions, condition};
/// use congruo::{Belief, SoftStructure, Theory, from_fn};
///
/// let theory = Theory::parse("asymmetric: beats(a, b) -> !beats(b, a)")?;
/// let coins = from_fn(2, |_, _| Belief::from_probability(0.5));
/// let given = condition(&theory, &coins, &RepairOptions::default())?;
/// assert_eq!(given.beliefs().belief("beats", &[0, 1]).probability(), 1.0 / 3.0);
/// # Ok::<(), congruo::Error>(())
/// ```
pub fn condition(
    theory: &Theory,
    structure: &dyn SoftStructure,
    options: &RepairOptions,
) -> Result<Revised> {
    Ok(conditioned(theory, structure, options, false)?.revised)
}

/// As [`condition`], but it samples where it cannot count, and leaves alone a row that has no
/// model.
pub fn posterior(
    theory: &Theory,
    structure: &dyn SoftStructure,
    options: &RepairOptions,
) -> Result<Posterior> {
    conditioned(theory, structure, options, true)
}

fn conditioned(
    theory: &Theory,
    structure: &dyn SoftStructure,
    options: &RepairOptions,
    lenient: bool,
) -> Result<Posterior> {
    let clock = Clock::new(&options.monitor).lasting(options.budget);
    let original = super::bind(theory, structure, &clock)?;
    let clock = super::before_finishing(&original, FINISHING, &clock);
    let weighed = theory.weighed();
    let plain = original.with_aliases_resolved(weighed.without_nested_categoricals());
    let instance = original.under(&plain)?;

    let found = marginals(&instance, lenient.then_some(options.seed), &clock)?;
    clock.poll()?;
    let found = match found.map_err(|reason| stopped(UNCOUNTED, reason))? {
        Ok(found) if lenient || found.impossible.is_empty() => found,
        Ok(_) | Err(Failure::Impossible) => {
            let otherwise = "the beliefs give the theory probability 0: no conditioning on it";
            return Err(no_model(&instance, &clock, otherwise).noting(&original.notes));
        }
        Err(Failure::Exhausted) => return Err(exhausted(UNCOUNTED, &clock)),
    };

    let sampled = &found.probabilities[found.probabilities.len() - found.intervals.len()..];
    let estimated =
        |(&(atom, probability), &interval): (&(GroundAtom, f64), &[f64; 2])| Estimated {
            atom: instance.show(atom.relation, &instance.args(atom)),
            probability,
            interval,
        };
    let mut notes = original.remarks();
    if !found.impossible.is_empty() {
        let names = listed(&Vec::from_iter(found.impossible.iter().map(String::as_str)));
        notes.push(format!(
            "beliefs of exactly 0 or 1 contradict the theory at {names}, which stay as they were"
        ));
    }

    Ok(Posterior {
        format: json::FORMAT,
        estimated: sampled
            .par_iter()
            .zip(&found.intervals)
            .map(estimated)
            .collect(),
        impossible: found.impossible,
        inference: found.inference,
        gold: Vec::new(),
        notes,
        revised: Revised {
            theory: theory.clone(),
            beliefs: original.revised(found.probabilities),
        },
    })
}
