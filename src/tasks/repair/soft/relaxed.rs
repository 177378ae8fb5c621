//! A lower bound on the divergence, from beliefs that need only meet each constraint on average.
//!
//! Coherent beliefs do that, so the nearest such beliefs are no further away. They are found by
//! raising or lowering one constraint's multiplier at a time (Bregman, 1967).

use super::descent::CLOSE_ENOUGH;
use super::term::{Term, bound};
use crate::base::Clock;
use crate::logic::sat::Constraints;

/// The sweeps between two looks at the bound.
const SWEEPS: usize = 16;

/// The signed sum of some beliefs must reach `least`.
struct Inequality {
    signs: Vec<(usize, f64)>,
    least: f64,
    multiplier: f64,
}

/// `known` has the variables' forced values, and `terms` belong to the `open` ones.
pub(super) fn relaxed_bound(
    constraints: &Constraints,
    known: &[Option<bool>],
    open: &[usize],
    terms: &[Term],
    clock: &Clock,
) -> f64 {
    let mut inequalities = inequalities(constraints, known, open);
    let mut stakes = vec![0.0; terms.len()];
    let mut beliefs: Vec<(f64, f64)> = terms.iter().map(|term| term.unlink(term.prior)).collect();

    let mut best = 0.0;
    while !clock.expired() {
        for _ in (0..SWEEPS).take_while(|_| !clock.expired()) {
            for inequality in &mut inequalities {
                inequality.adjust(terms, &mut stakes, &mut beliefs);
            }
        }

        let least = inequalities.iter().map(|own| own.multiplier * own.least);
        let gain = bound(terms, &stakes, least.sum()) - best;
        best += gain.max(0.0);
        if gain <= 0.01 * CLOSE_ENOUGH * best {
            break;
        }
    }
    best
}

/// A constraint on a variable that is no atom is left out, which can only lower the bound.
fn inequalities(
    constraints: &Constraints,
    known: &[Option<bool>],
    open: &[usize],
) -> Vec<Inequality> {
    let of = |(literals, least): (&[crate::logic::sat::Literal], usize)| {
        let mut needed = least as f64;
        let mut signs = Vec::new();
        for literal in literals {
            match known[literal.var()] {
                Some(value) => needed -= f64::from(value == literal.value()),
                None => {
                    let place = open.binary_search(&literal.var()).ok()?;
                    signs.push((place, if literal.value() { 1.0 } else { -1.0 }));
                }
            }
        }
        let negated = signs.iter().filter(|own| own.1 < 0.0).count();
        (needed > 0.0).then_some(Inequality {
            signs,
            least: needed - negated as f64,
            multiplier: 0.0,
        })
    };
    constraints.iter().filter_map(of).collect()
}

impl Inequality {
    /// One Newton step on its multiplier. `beliefs` has each belief with its derivative.
    fn adjust(&mut self, terms: &[Term], stakes: &mut [f64], beliefs: &mut [(f64, f64)]) {
        let sum: f64 = self
            .signs
            .iter()
            .map(|&(at, sign)| sign * beliefs[at].0)
            .sum();
        if sum >= self.least - 1e-12 && self.multiplier == 0.0 {
            return;
        }

        let slope: f64 = self
            .signs
            .iter()
            .map(|&(at, _)| beliefs[at].1 / terms[at].weight)
            .sum();
        let step = ((self.least - sum) / slope.max(1e-300)).clamp(-self.multiplier.min(1.0), 1.0);
        self.multiplier += step;
        for &(at, sign) in &self.signs {
            stakes[at] += sign * step;
            beliefs[at] = terms[at].unlink(terms[at].prior + stakes[at] / terms[at].weight);
        }
    }
}
