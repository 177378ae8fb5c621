//! The nearest coherent beliefs of a part that has no circuit.

use std::sync::atomic::{AtomicBool, Ordering};

use super::annealing::Annealing;
use super::descent::CLOSE_ENOUGH;
use super::mixing::by_mixing;
use super::newton::{self, GRACE, MANY};
use super::relaxed::relaxed_bound;
use super::term::{Nearest, total};
use super::variables::{Flips, Variables};
use crate::base::Clock;
use crate::infer::optimise::branch::{self, Effort};
use crate::infer::optimise::{Failure, LocalSearch, Point};
use crate::logic::sat::{Constraints, Literal};

const BRANCH_WORK: u64 = 3_000_000;
/// With up to this many open variables, the exact search is quick enough for every step.
const SEARCHED: usize = 200;
/// The work of one run of local search, for each variable.
const LOCAL_WORK: usize = 400;

/// The search's own bound is weak where it does not end, so a large part gets one from the
/// relaxation too.
pub(super) fn without_circuit(
    constraints: &Constraints,
    own: &Variables,
    annealing: Option<Annealing<'_>>,
    clock: &Clock,
) -> Result<Nearest, Failure> {
    let part = Part { constraints, own };
    if own.open.len() <= SEARCHED || own.has_pins() {
        return part.by_branching(None, clock);
    }

    let least = relaxed_bound(
        constraints,
        &own.known,
        &own.open,
        &own.terms,
        &clock.share(0.1),
    );
    let found = match annealing {
        Some(annealing) => part.by_annealing(annealing, least, clock),
        None => part.by_both_searches(least, clock),
    }?;
    Ok(Nearest {
        bound: found.bound.max(least),
        ..found
    })
}

struct Part<'a> {
    constraints: &'a Constraints,
    own: &'a Variables,
}

impl Part<'_> {
    /// Each solution comes with a bound, so this can prove that the beliefs are the nearest.
    fn by_branching(&self, start: Option<Nearest>, clock: &Clock) -> Result<Nearest, Failure> {
        let mut oracle = self.own.oracle(self.branching(clock));
        newton::nearest(&self.own.terms, &mut oracle, start, clock)
    }

    fn branching(&self, clock: &Clock) -> impl FnMut(&[(bool, f64)]) -> Flips {
        let clock = clock.extended();
        let mut is_first = true;
        move |prices| {
            cheapest(
                self.constraints,
                prices,
                std::mem::take(&mut is_first),
                &clock,
            )
        }
    }

    /// No coherent beliefs are nearer than `least`.
    fn by_annealing(
        &self,
        mut annealing: Annealing<'_>,
        least: f64,
        clock: &Clock,
    ) -> Result<Nearest, Failure> {
        let terms = &self.own.terms[..];
        let searching = clock.extended();
        let mut branching = self.branching(clock);
        let mut flips = |prices: &[(bool, f64)], is_patient: bool| {
            annealing
                .flips(prices, is_patient, &searching)
                .or_else(|_| branching(prices))
        };

        // Beliefs that meet every constraint on average may be coherent. Only a corral can show it.
        if least <= newton::TOLERANCE {
            let mut oracle = self.own.oracle(|prices| flips(prices, false));
            let found = newton::nearest(terms, &mut oracle, None, &clock.share(0.8))?;
            if found.is_final(terms) {
                return Ok(found);
            }
        }

        let is_last = self.own.open.len() > MANY;
        let mixing = clock.share(if is_last { 1.0 } else { 0.3 });
        let mut oracle = self.own.oracle(|prices| flips(prices, true));
        let mixed = Nearest {
            beliefs: by_mixing(terms, &mut oracle, &mixing)?,
            bound: least,
        };
        if is_last || total(terms, &mixed.beliefs) * (1.0 - CLOSE_ENOUGH) <= least {
            return Ok(mixed);
        }
        self.by_branching(Some(mixed), clock)
    }

    /// Branching may end in a proof, and local search comes nearer where it does not. The second
    /// runs on a spare core, or in the time that the first leaves.
    fn by_both_searches(&self, least: f64, clock: &Clock) -> Result<Nearest, Failure> {
        let terms = &self.own.terms[..];
        let is_settled = AtomicBool::new(false);
        let branch = || {
            let found = self.by_branching(None, clock);
            let settles = match &found {
                Ok(found) => {
                    total(terms, &found.beliefs) * (1.0 - CLOSE_ENOUGH)
                        <= found.bound.max(least) + newton::TOLERANCE
                }
                Err(failure) => *failure == Failure::Impossible,
            };
            is_settled.store(settles, Ordering::Relaxed);
            found
        };
        let is_over = || is_settled.load(Ordering::Relaxed) || clock.expired();

        match rayon::join(branch, || self.by_local_search(&is_over, clock)) {
            // A proved answer does not depend on how far the other side had got.
            (found, _) if is_settled.load(Ordering::Relaxed) => found,
            (Ok(mut found), Ok(beliefs)) => {
                found.improve(terms, beliefs);
                Ok(found)
            }
            (Err(_), Ok(beliefs)) => Ok(Nearest {
                beliefs,
                bound: 0.0,
            }),
            (found, Err(_)) => found,
        }
    }

    fn by_local_search(
        &self,
        is_over: &dyn Fn() -> bool,
        clock: &Clock,
    ) -> Result<Vec<f64>, Failure> {
        let known = &self.own.known;
        let mut search = None;
        let flips = |prices: &[(bool, f64)]| {
            let cheaper = Vec::from_iter(prices.iter().map(|price| price.0));
            let cost_of_truth = |&(cheaper, cost): &(bool, f64)| match (cost.is_finite(), cheaper) {
                (false, _) => 0.0,
                (true, true) => -cost,
                (true, false) => cost,
            };
            let costs = Vec::from_iter(prices.iter().map(cost_of_truth));

            while !is_over() {
                let search = search
                    .get_or_insert_with(|| LocalSearch::new(self.constraints, known, &cheaper));
                if let Some(solution) = search.run(&costs, LOCAL_WORK * costs.len(), clock) {
                    let flips = (0..costs.len()).filter(|&var| solution[var] != cheaper[var]);
                    return Ok((flips.collect(), f64::INFINITY));
                }
            }
            Err(Failure::Exhausted)
        };
        by_mixing(&self.own.terms, &mut self.own.oracle(flips), clock)
    }
}

fn cheapest(
    constraints: &Constraints,
    prices: &[(bool, f64)],
    is_first: bool,
    clock: &Clock,
) -> Flips {
    // In the search, a variable is true if it leaves its cheaper value.
    let mut turned = Constraints::over(prices.len());
    for (literals, least) in constraints.iter() {
        turned.require(
            least,
            literals
                .iter()
                .map(|literal| literal.flip(prices[literal.var()].0)),
        );
    }
    for var in (0..prices.len()).filter(|&var| prices[var].1.is_infinite()) {
        turned.require(1, [Literal::new(var, false)]);
    }

    let finite = |price: &(bool, f64)| if price.1.is_finite() { price.1 } else { 0.0 };
    let costs: Vec<f64> = prices.iter().map(finite).collect();
    let solve = |effort: Effort, clock: &Clock| {
        let point = Point {
            x: vec![0.0; costs.len()],
            multipliers: vec![0.0; turned.len()],
        };
        branch::solve(
            &turned,
            &costs,
            vec![false; costs.len()],
            point,
            effort,
            clock,
        )
    };
    // A part whose share of the time is too short for any model takes more, from the later parts.
    let solution = match solve(Effort::Branch(BRANCH_WORK), clock) {
        Err(Failure::Exhausted) if is_first => solve(Effort::Round, &clock.lasting(GRACE)),
        solution => solution,
    }?;

    let flips: Vec<usize> = (0..costs.len())
        .filter(|&var| solution.model[var])
        .collect();
    let gap = flips.iter().map(|&var| costs[var]).sum::<f64>() - solution.bound;
    Ok((flips, gap.max(0.0)))
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::super::term::Term;
    use super::*;
    use crate::Belief;

    #[test]
    fn local_search_comes_near_what_branching_proves() {
        // An independent set on a ring of five, whose clauses alone allow beliefs of a half.
        let mut constraints = Constraints::over(5);
        for node in 0..5 {
            constraints.require(
                1,
                [node, (node + 1) % 5].map(|var| Literal::new(var, false)),
            );
        }
        let terms = [1.0, 2.0, 0.5, 3.0, 1.5].map(|prior| {
            Some(Term {
                prior,
                belief: Belief::from_logit(prior).probability(),
                is_outcome: false,
                weight: 1.0,
            })
        });
        let own = &Variables::of_beliefs(&terms);
        let part = Part {
            constraints: &constraints,
            own,
        };

        let clock = Clock::default();
        let proved = part.by_branching(None, &clock).unwrap();
        assert!(proved.is_final(&own.terms));

        let calls = Cell::new(0);
        let is_over = || calls.replace(calls.get() + 1) > 2000;
        let mixed = part.by_local_search(&is_over, &clock).unwrap();
        let excess = total(&own.terms, &mixed) / proved.bound - 1.0;
        assert!((0.0..1e-5).contains(&excess), "{excess}");
    }
}
