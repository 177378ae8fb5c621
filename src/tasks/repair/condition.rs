//! Each atom's probability given that the theory holds.

use rayon::prelude::*;
use serde::Serialize;

use super::{RepairOptions, Revised, exhausted, no_model, stopped};
use crate::base::text::listed;
use crate::base::{Chance, Clock, Wide, json};
use crate::data::instance::{Access, GroundAtom, Instance, Unchanged, rewrite};
use crate::infer::count::{Linear, exact};
use crate::infer::optimise::Failure;
use crate::infer::{Inference, JunctionTrees, Parts, Reach, sampled};
use crate::logic::Circuit;
use crate::{Result, SoftStructure, Theory};

const UNCOUNTED: &str = "conditioning takes an exact count of the solutions, which did not end";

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

type Marginals = Result<Vec<(GroundAtom, f64)>, Failure>;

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
    let weighed = theory.weighed();
    let plain = original.with_aliases_resolved(weighed.without_nested_categoricals());
    let instance = original.under(&plain)?;
    let refuse = |failure: Failure| {
        clock.poll().err().unwrap_or_else(|| match failure {
            Failure::Impossible => no_model(
                &instance,
                &clock,
                "the beliefs give the theory probability 0: no conditioning on it",
            )
            .noting(&original.notes),
            Failure::Exhausted => exhausted(UNCOUNTED, &clock),
        })
    };
    let (mut found, mut impossible, mut estimated) = (Vec::new(), Vec::new(), Vec::new());
    let sentences = Vec::from_iter(&plain.sentences);
    let by_trees = || {
        let trees = JunctionTrees::new(
            &instance,
            &sentences,
            true,
            Reach::Searched,
            &clock.share(0.3),
        );
        let trees = trees.filter(|trees| trees.is_whole && !trees.is_contradictory)?;
        Some((trees.marginals(&instance, &clock)?, trees))
    };

    let mut inference = Inference::Circuits;
    if let Some(linear) = Linear::new(&instance, &sentences, &clock) {
        inference = Inference::Subsets;
        found = linear
            .marginals(&clock)
            .ok_or(Failure::Exhausted)
            .and_then(|found| {
                if found.is_empty() {
                    Err(Failure::Impossible)
                } else {
                    Ok(found)
                }
            })
            .map_err(refuse)?;
    } else if let Some((parts, trees)) = by_trees() {
        inference = Inference::JunctionTree;
        for (part, marginals) in parts.into_iter().enumerate() {
            match marginals {
                Some(marginals) => found.extend(marginals),
                None => impossible.push(trees.name(&instance, part)),
            }
        }
        if !impossible.is_empty() && (!lenient || impossible.len() == trees.len()) {
            return Err(refuse(Failure::Impossible));
        }
    } else {
        let parts = Parts::new(&instance, true, &clock)?;
        clock.poll()?;
        let parts = parts.map_err(|reason| stopped(UNCOUNTED, reason))?;
        let counting = clock.share(if lenient { 0.6 } else { 1.0 });
        parts
            .forms
            .iter()
            .for_each(|form| _ = form.smooth(&counting));
        let of_part = |part: usize| {
            let (form, atoms) = parts.get(part);
            marginals(
                &instance,
                parts.forms[form]
                    .smooth(&counting)
                    .filter(|_| !clock.expired())
                    .ok_or(Failure::Exhausted)?,
                &atoms,
            )
        };
        let mut left = Vec::new();
        for (part, outcome) in (0..parts.len())
            .into_par_iter()
            .map(of_part)
            .collect::<Vec<_>>()
            .into_iter()
            .enumerate()
        {
            match outcome {
                Ok(marginals) => found.extend(marginals),
                Err(Failure::Impossible) => impossible.push(parts.name(&instance, part)),
                Err(Failure::Exhausted) => left.push(part),
            }
        }
        if parts.contradictory
            || !impossible.is_empty() && (!lenient || impossible.len() == parts.len())
        {
            return Err(refuse(Failure::Impossible));
        }
        let is_shown = |atom: &GroundAtom| !plain.relations[atom.relation].is_hidden();
        let atoms: Vec<GroundAtom> = left
            .iter()
            .flat_map(|&part| parts.get(part).1)
            .flatten()
            .filter(is_shown)
            .collect();
        if !atoms.is_empty() {
            inference = Inference::Search;
        }
        match by_counting(&instance, &atoms, &counting)? {
            Ok(counted) => found.extend(counted),
            Err(failure) if !lenient || impossible.is_empty() && failure == Failure::Impossible => {
                return Err(refuse(failure));
            }
            Err(_) => {
                for (done, &part) in left.iter().enumerate() {
                    let (form, atoms) = parts.get(part);
                    let share = clock.share(1.0 / (left.len() - done) as f64);
                    let estimates = sampled::marginals(
                        &parts.forms[form].constraints,
                        &weights(&instance, &atoms),
                        options.seed,
                        &share,
                    );
                    for (atom, (probability, interval)) in atoms
                        .into_iter()
                        .zip(estimates.ok_or_else(|| refuse(Failure::Exhausted))?)
                    {
                        let Some(atom) = atom.filter(is_shown) else {
                            continue;
                        };
                        found.push((atom, probability));
                        estimated.push(Estimated {
                            atom: instance.show(atom.relation, &instance.args(atom)),
                            probability,
                            interval,
                        });
                    }
                }
            }
        }
    }
    clock.poll()?;
    impossible.dedup();
    let names: Vec<&str> = impossible.iter().map(String::as_str).collect();
    let kept = (!names.is_empty()).then(|| {
        format!(
            "beliefs of exactly 0 or 1 contradict the theory at {}, which stay as they were",
            listed(&names)
        )
    });
    let notes = original.remarks().into_iter().chain(kept).collect();
    let revised = Revised {
        theory: theory.clone(),
        beliefs: original.revised(found),
    };
    Ok(Posterior {
        format: json::FORMAT,
        impossible,
        estimated,
        inference,
        gold: Vec::new(),
        notes,
        revised,
    })
}

/// Each variable's weight when false and when true. `atoms` has the atom of each that is one.
fn weights(instance: &Instance<'_>, atoms: &[Option<GroundAtom>]) -> Vec<[Wide; 2]> {
    let of = |atom: GroundAtom| {
        let Chance { p, q } = instance.chance(atom.relation, &instance.args(atom));
        [
            if instance.theory.categorical_of(atom.relation).is_some() {
                Wide::ONE
            } else {
                q
            },
            p,
        ]
    };
    atoms
        .iter()
        .map(|atom| atom.map_or([Wide::ONE; 2], of))
        .collect()
}

fn marginals(
    instance: &Instance<'_>,
    circuit: &Circuit,
    atoms: &[Option<GroundAtom>],
) -> Marginals {
    let weights = weights(instance, atoms);
    let marginals = circuit.flows(true, weights.len(), |var| weights[var]);
    if circuit.root() == Circuit::FALSE || marginals.iter().any(|&[no, yes]| (no + yes).is_zero()) {
        return Err(Failure::Impossible);
    }
    let share = |(atom, [no, yes]): (&Option<GroundAtom>, [Wide; 2])| {
        Some(((*atom)?, (yes / (no + yes)).to_f64()))
    };
    Ok(atoms.iter().zip(marginals).filter_map(share).collect())
}

/// By Bayes' rule, with one model count for each atom: slower, but it reaches theories that have no
/// small circuit.
fn by_counting(instance: &Instance<'_>, atoms: &[GroundAtom], clock: &Clock) -> Result<Marginals> {
    if atoms.is_empty() {
        return Ok(Ok(Vec::new()));
    }
    let Some(all) = exact(instance, clock) else {
        return Ok(Err(Failure::Exhausted));
    };
    if all.p.is_zero() {
        return Ok(Err(Failure::Impossible));
    }
    let posterior = |&atom: &GroundAtom| {
        if clock.expired() {
            return Ok(Err(Failure::Exhausted));
        }
        let mut outcomes = instance.outcomes(atom);
        outcomes.retain(|&other| {
            other != atom
                && instance
                    .belief(other.relation, &instance.args(other))
                    .is_some()
        });
        let mut changes: Vec<_> = outcomes
            .into_iter()
            .map(|other| (other, 0.0))
            .chain([(atom, 1.0)])
            .collect();
        changes.sort_by_key(|&(atom, _)| atom);
        let certain = rewrite(instance, Unchanged::Precise, &changes);
        let given = exact(
            &Instance::new(instance.theory, &certain, Access::Tabulate)?,
            clock,
        );
        let prior = instance.chance(atom.relation, &instance.args(atom)).p;
        Ok(given
            .map(|given| (atom, (prior * given.p / all.p).to_f64().min(1.0)))
            .ok_or(Failure::Exhausted))
    };
    atoms.par_iter().map(posterior).collect()
}
