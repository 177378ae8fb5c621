//! The search for the likeliest solution, and what is tried when it fails.

use std::time::Duration;

use rayon::prelude::*;

use super::{as_plain, exhausted, no_model};
use crate::base::Clock;
use crate::base::text::thousands;
use crate::data::instance::{GroundAtom, Instance, Unchanged, rewrite};
use crate::infer::optimise::{Failure, Found, Prices, belief, uniform_model};
use crate::infer::{Inference, Linkage, best_solution};
use crate::{Beliefs, Error, Result, Theory};

/// How long a uniform model may be looked for once the search has failed. It nearly always takes a
/// moment.
const LAST_RESORT: Duration = Duration::from_secs(5);
/// The most pairs within clusters, all of which the world lists.
const PAIR_LIMIT: usize = 50_000_000;

pub(super) struct Solution {
    pub beliefs: Beliefs<'static>,
    /// The atoms that do not have their likelier value, and perhaps some that have none.
    pub flips: Vec<GroundAtom>,
    /// By how much it may cost more than the best. `None` if it is the best.
    pub gap: Option<f64>,
    /// Whether no solution keeps the certain beliefs.
    pub overruled: bool,
    pub inference: Inference,
}

impl Solution {
    pub fn find(original: &Instance<'_>, notes: &mut Vec<String>, clock: &Clock) -> Result<Self> {
        match Self::of_pairs(original, notes, clock)? {
            Some(solution) => Ok(solution),
            None => Self::of_any(original, notes, clock),
        }
    }

    /// A table of scored pairs has far too many unlisted ones to flip them one by one.
    fn of_pairs(
        original: &Instance<'_>,
        notes: &mut Vec<String>,
        clock: &Clock,
    ) -> Result<Option<Self>> {
        let Some(linkage) = Linkage::new(original) else {
            return Ok(None);
        };
        let Some(linked) = linkage.cheapest(clock)? else {
            return Ok(None);
        };
        let linked = linked.map_err(|failure| failed(failure, original, notes, clock))?;
        if linked
            .clusters
            .iter()
            .map(|own| own.len().pow(2))
            .sum::<usize>()
            > PAIR_LIMIT
        {
            let limit = thousands(PAIR_LIMIT as u128);
            return Err(Error::limit(format!("the clusters pass the limit of {limit} pairs"))
                .help("list pairs that do not match too, or else every chain of matches is one cluster"));
        }

        let beliefs = linkage.world(&linked.clusters);
        let relation = linkage.relation;
        let world = &beliefs.tables[original.theory.relations[relation].name()];
        let atoms = world
            .entries()
            .map(|(offset, value)| (GroundAtom { relation, offset }, value == 1.0));
        let flips = atoms.filter(|&(atom, value)| original.is_true(atom) != value);
        let flips: Vec<GroundAtom> = flips.map(|own| own.0).collect();
        if flips
            .iter()
            .any(|&atom| belief(original, atom).certain().is_some())
        {
            notes.push("some beliefs of exactly 0 or 1 were overruled".to_owned());
        }

        Ok(Some(Self {
            flips,
            beliefs,
            gap: linked.gap,
            overruled: false,
            inference: Inference::Multicut,
        }))
    }

    fn of_any(original: &Instance<'_>, notes: &mut Vec<String>, clock: &Clock) -> Result<Self> {
        let plain = as_hard_rules(original);
        let instance = original.under(&plain)?;
        let prices = Prices::new(&instance);
        let (mut found, mut inference) = best_solution(&prices, clock)?;

        let mut overruled = false;
        if let Err(Failure::Impossible) = found
            && let Some(prices) = prices.overruling()
        {
            (found, inference) = best_solution(&prices, clock)?;
            overruled = true;
            notes.push(
                "beliefs of exactly 0 or 1 contradict the theory, so some had to be overruled"
                    .to_owned(),
            );
        }
        if let Err(Failure::Exhausted) = found
            && let Some(model) =
                uniform_model(&Prices::new(&instance), &clock.lasting(LAST_RESORT))?
        {
            notes.push(
                "the search found no solution in time, so each relation is true everywhere or false \
                 everywhere"
                    .to_owned(),
            );
            found = Ok(model);
        }
        clock.poll()?;

        let Found { flips, gap } =
            found.map_err(|failure| failed(failure, &instance, notes, clock))?;
        let change = |&atom: &GroundAtom| (atom, f64::from(!instance.truth_of(atom)));
        let changes: Vec<_> = flips.par_iter().map(change).collect();
        Ok(Self {
            beliefs: rewrite(&instance, Unchanged::Rounded, &changes),
            flips,
            gap,
            overruled,
            inference,
        })
    }
}

fn failed(failure: Failure, instance: &Instance<'_>, notes: &[String], clock: &Clock) -> Error {
    match failure {
        Failure::Impossible => {
            let otherwise = "no world on these objects and known values satisfies the theory";
            no_model(instance, clock, otherwise).noting(notes)
        }
        Failure::Exhausted => exhausted("no solution of the theory was found", clock),
    }
}

/// A theory with the same best world that has no soft rule, and is [plain](as_plain).
fn as_hard_rules(instance: &Instance<'_>) -> Theory {
    // A waiver's odds are what a broken grounding multiplies the probability by.
    let relaxed = instance
        .theory
        .with_relaxation_variables(|strength| (-strength).ln_1p());
    as_plain(instance, &relaxed)
}
