//! Near coherent beliefs where good solutions are quick to find and the best is not: Frank–Wolfe
//! steps, each of which mixes in one more solution.
//!
//! Plain steps keep every solution, the poor ones too. So a part that is small enough goes on to
//! pairwise steps (Lacoste-Julien and Jaggi, 2015), which move weight from its worst solutions to
//! its best.

use super::descent::CLOSE_ENOUGH;
use super::newton::Oracle;
use super::term::{Term, total};
use crate::base::Clock;
use crate::infer::optimise::Failure;

/// The steps before progress is first judged. They are plain.
const FIRST_LOOK: u32 = 256;
/// The most atoms of a part whose solutions are kept.
const KEPT_LIMIT: usize = 5_000;
/// The pairwise steps for each new solution.
const PAIRS: usize = 8;
/// How often such a step may be halved.
const HALVINGS: usize = 8;

pub(super) fn by_mixing(
    terms: &[Term],
    oracle: &mut Oracle<'_>,
    clock: &Clock,
) -> Result<Vec<f64>, Failure> {
    let mut stakes: Vec<f64> = terms.iter().map(|term| -term.prior).collect();
    let mut mixture = Mixture {
        terms,
        beliefs: vec![0.0; terms.len()],
        solutions: Vec::new(),
    };
    let mut earlier = f64::INFINITY;

    for step in 0u32..1 << 20 {
        let start = clock.now();
        let solution = match oracle(&stakes) {
            Ok((solution, _)) => solution,
            Err(failure) if step == 0 => return Err(failure),
            Err(_) => break,
        };

        let share = 2.0 / (f64::from(step) + 2.0);
        if step < FIRST_LOOK || !mixture.keeps_solutions() {
            mixture.mix_in(solution, share);
        } else {
            mixture.correct(solution, &stakes);
        }
        for ((stake, term), &belief) in stakes.iter_mut().zip(terms).zip(&mixture.beliefs) {
            // The slope is infinite at 0 and 1, so it is taken one step's length towards the belief.
            *stake = term.slope(belief + share * (term.belief - belief));
        }

        if clock.sooner((clock.now() - start) / 2).expired() {
            break;
        }
        if step >= FIRST_LOOK && step.is_power_of_two() {
            let divergence = total(terms, &mixture.beliefs);
            if earlier - divergence <= CLOSE_ENOUGH * divergence {
                break;
            }
            earlier = divergence;
        }
    }
    Ok(mixture.beliefs)
}

struct Mixture<'a> {
    terms: &'a [Term],
    beliefs: Vec<f64>,
    /// Each with its weight, if they are kept.
    solutions: Vec<(Vec<bool>, f64)>,
}

impl Mixture<'_> {
    fn keeps_solutions(&self) -> bool {
        self.terms.len() <= KEPT_LIMIT
    }

    fn mix_in(&mut self, solution: Vec<bool>, share: f64) {
        for (belief, &value) in self.beliefs.iter_mut().zip(&solution) {
            *belief += share * (f64::from(value) - *belief);
        }
        if self.keeps_solutions() {
            self.solutions
                .iter_mut()
                .for_each(|own| own.1 *= 1.0 - share);
            self.solutions.push((solution, share));
        }
    }

    /// Lets a new solution compete with the others at these `stakes`.
    fn correct(&mut self, solution: Vec<bool>, stakes: &[f64]) {
        self.solutions.push((solution, 0.0));
        let costs = self.solutions.iter().map(|own| cost(&own.0, stakes));
        let mut ranked = Vec::from_iter(costs.zip(0..));
        ranked.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));

        let pairs = ranked.iter().zip(ranked.iter().rev());
        for (better, worse) in pairs.take(PAIRS.min(ranked.len() / 2)) {
            self.shift(worse.1, better.1);
        }
        self.solutions.retain(|own| own.1 > 0.0);
    }

    /// Moves weight from one solution to another, for as long as the divergence falls.
    fn shift(&mut self, from: usize, to: usize) {
        let values = self.solutions[from].0.iter().zip(&self.solutions[to].0);
        let differing = values.enumerate().filter(|(_, (old, new))| old != new);
        let direction = differing.map(|(atom, (_, &new))| (atom, if new { 1.0 } else { -1.0 }));
        let direction = Vec::from_iter(direction);

        let slope_after = |weight: f64| -> f64 {
            let of = |&(atom, sign): &(usize, f64)| {
                sign * self.terms[atom].slope(self.beliefs[atom] + sign * weight)
            };
            direction.iter().map(of).sum()
        };
        let curvature = |&(atom, _): &(usize, f64)| self.terms[atom].curvature(self.beliefs[atom]);
        let slope = slope_after(0.0);
        if slope >= 0.0 {
            return;
        }

        // A little less than Newton's step seldom passes the lowest point.
        let newton = -slope / direction.iter().map(curvature).sum::<f64>();
        let longest = self.solutions[from].1.min(0.9 * newton);
        let mut weights =
            std::iter::successors(Some(longest), |own| Some(own / 2.0)).take(HALVINGS);
        let Some(weight) = weights.find(|&weight| slope_after(weight) <= 0.0) else {
            return;
        };

        self.solutions[from].1 -= weight;
        self.solutions[to].1 += weight;
        for (atom, sign) in direction {
            self.beliefs[atom] = (self.beliefs[atom] + sign * weight).clamp(0.0, 1.0);
        }
    }
}

/// It keeps several sums, so that no addition waits for the last.
fn cost(solution: &[bool], stakes: &[f64]) -> f64 {
    let mut sums = [0.0; 8];
    for (values, stakes) in solution.chunks(sums.len()).zip(stakes.chunks(sums.len())) {
        for ((sum, &value), stake) in sums.iter_mut().zip(values).zip(stakes) {
            *sum += f64::from(value) * stake;
        }
    }
    sums.iter().sum()
}
