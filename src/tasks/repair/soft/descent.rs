//! The nearest coherent beliefs of a large part, by accelerated mirror descent on the distribution
//! over its solutions (Tseng, 2008).
//!
//! The distribution stays a product of weights on the atoms, so a step costs one pass over a
//! circuit, however many atoms there are. The slopes that were followed, averaged, are stakes that
//! bound the divergence from below. Starting the average again now and then makes the error fall by
//! a constant factor each time.

use super::newton::{Oracle, TOLERANCE};
use super::term::{Nearest, Term, bound, total};
use crate::base::Clock;
use crate::infer::optimise::Failure;

/// The gap, as a share of the divergence, at which the work ends.
pub(super) const CLOSE_ENOUGH: f64 = 1e-5;
/// The steps before the first new start, by how much each later run is longer, and the most runs.
const FIRST_RUN: f64 = 16.0;
const LONGER: f64 = 1.1;
const RUNS: i32 = 40;

struct Descent<'a, M> {
    terms: &'a [Term],
    marginals: M,
    /// The distribution's weights, as logarithms, and its marginals.
    logs: Vec<f64>,
    lead: Vec<f64>,
    /// How much more sharply the divergence bends than the entropy, as far as is known.
    curvature: f64,
}

/// `marginals` gives those of the distribution that has these logarithms of weights.
pub(super) fn by_descent(
    terms: &[Term],
    marginals: impl Fn(&[f64]) -> Vec<f64>,
    oracle: &mut Oracle<'_>,
    clock: &Clock,
) -> Result<Nearest, Failure> {
    let logs: Vec<f64> = terms.iter().map(|term| term.prior).collect();
    oracle(&logs)?;
    let mut descent = Descent {
        terms,
        lead: marginals(&logs),
        marginals,
        logs,
        curvature: 2.0,
    };

    // It starts from the beliefs given the theory, so it is never further than those.
    let mut best = Nearest {
        beliefs: descent.lead.clone(),
        bound: 0.0,
    };
    let mut divergence = total(terms, &best.beliefs);
    for run in 0..RUNS {
        if divergence - best.bound <= (CLOSE_ENOUGH * divergence).max(TOLERANCE) || clock.expired()
        {
            break;
        }
        let (mean, stakes) = descent.run((FIRST_RUN * LONGER.powi(run)) as usize, clock);

        for stakes in [stakes, descent.slopes(&mean)] {
            best.bound = best.bound.max(bound(terms, &stakes, oracle(&stakes)?.1));
        }
        for beliefs in [mean, descent.lead.clone()] {
            let own = total(terms, &beliefs);
            if own < divergence {
                divergence = own;
                best.beliefs = beliefs;
            }
        }
    }
    Ok(best)
}

impl<M: Fn(&[f64]) -> Vec<f64>> Descent<'_, M> {
    fn slopes(&self, beliefs: &[f64]) -> Vec<f64> {
        let slope = |(term, &m): (&Term, &f64)| term.slope(m);
        self.terms.iter().zip(beliefs).map(slope).collect()
    }

    /// The weighted means of the beliefs and of the slopes over some steps.
    fn run(&mut self, steps: usize, clock: &Clock) -> (Vec<f64>, Vec<f64>) {
        let mut mean = self.lead.clone();
        let mut stakes = vec![0.0; mean.len()];
        let mut weight = 0.0;
        for _ in (0..steps).take_while(|_| !clock.expired()) {
            let step =
                (1.0 + (1.0 + 4.0 * self.curvature * weight).sqrt()) / (2.0 * self.curvature);
            let share = step / (weight + step);
            let probe = mixed(&mean, &self.lead, share);
            let slopes = self.slopes(&probe);

            let logs: Vec<f64> = self
                .logs
                .iter()
                .zip(&slopes)
                .map(|(log, slope)| log - step * slope)
                .collect();
            let lead = (self.marginals)(&logs);
            let next = mixed(&mean, &lead, share);

            // Both sides are about twice a Bregman divergence: of the beliefs, and of the distribution.
            let change = |new: &[f64], old: &[f64], by: &dyn Fn(usize) -> f64| {
                (0..new.len())
                    .map(|atom| (new[atom] - old[atom]) * by(atom))
                    .sum::<f64>()
            };
            let after = self.slopes(&next);
            let bend = change(&next, &probe, &|atom| after[atom] - slopes[atom]);
            let moved = change(&lead, &self.lead, &|atom| -step * slopes[atom]);
            if bend > moved / (weight + step) + 1e-13 {
                self.curvature *= 2.0;
                continue;
            }

            self.curvature *= 0.93;
            self.logs = logs;
            self.lead = lead;
            mean = next;
            stakes = mixed(&stakes, &slopes, share);
            weight += step;
        }
        (mean, stakes)
    }
}

fn mixed(old: &[f64], new: &[f64], share: f64) -> Vec<f64> {
    old.iter()
        .zip(new)
        .map(|(old, new)| old + share * (new - old))
        .collect()
}
