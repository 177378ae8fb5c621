//! Near coherent beliefs where good solutions are quick to find and the best is not: plain
//! Frank–Wolfe steps, each of which mixes in one more solution.

use super::descent::CLOSE_ENOUGH;
use super::newton::Oracle;
use super::term::{Term, total};
use crate::base::Clock;
use crate::infer::optimise::Failure;

/// The steps before progress is first judged.
const FIRST_LOOK: u32 = 256;

pub(super) fn by_mixing(
    terms: &[Term],
    oracle: &mut Oracle<'_>,
    clock: &Clock,
) -> Result<Vec<f64>, Failure> {
    let mut stakes: Vec<f64> = terms.iter().map(|term| -term.prior).collect();
    let mut beliefs = vec![0.0; terms.len()];
    let mut earlier = f64::INFINITY;

    for step in 0u32..1 << 20 {
        let start = clock.now();
        let solution = match oracle(&stakes) {
            Ok((solution, _)) => solution,
            Err(failure) if step == 0 => return Err(failure),
            Err(_) => break,
        };

        let share = 2.0 / (f64::from(step) + 2.0);
        for (at, term) in terms.iter().enumerate() {
            beliefs[at] += share * (f64::from(solution[at]) - beliefs[at]);
            // The slope is infinite at 0 and 1, so it is taken one step's length towards the belief.
            let probe = beliefs[at] + share * (term.belief - beliefs[at]);
            stakes[at] = term.link(probe.clamp(1e-300, 1.0 - 1e-16)) - term.prior;
        }

        if clock.sooner((clock.now() - start) / 2).expired() {
            break;
        }
        if step >= FIRST_LOOK && step.is_power_of_two() {
            let divergence = total(terms, &beliefs);
            if earlier - divergence <= CLOSE_ENOUGH * divergence {
                break;
            }
            earlier = divergence;
        }
    }
    Ok(beliefs)
}
