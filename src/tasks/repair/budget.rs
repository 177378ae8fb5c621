//! One budget for several structures.

use std::time::{Duration, Instant};

use super::{Posterior, Projection, Repair, RepairOptions};
use crate::{ErrorKind, Result};

/// A result that more time might improve.
pub(crate) trait Anytime {
    fn is_finished(&self) -> bool;

    /// Of two results for the same beliefs, the one with the lower cost is kept.
    fn cost(&self) -> f64;
}

impl Anytime for Repair {
    fn is_finished(&self) -> bool {
        self.optimal
    }

    fn cost(&self) -> f64 {
        -self.ln_probability
    }
}

impl Anytime for Projection {
    fn is_finished(&self) -> bool {
        self.unfinished.is_empty()
    }

    fn cost(&self) -> f64 {
        self.divergence
    }
}

impl Anytime for Posterior {
    fn is_finished(&self) -> bool {
        self.estimated.is_empty()
    }

    fn cost(&self) -> f64 {
        self.estimated
            .iter()
            .map(|estimate| estimate.interval[1] - estimate.interval[0])
            .sum()
    }
}

/// Solves `count` structures within the budget of `options`.
///
/// Each first gets an even share of the time that is left. Those that do not finish start again
/// with what the others did not use, for as long as that at least doubles their time.
pub(crate) fn share_budget<T: Anytime>(
    count: usize,
    options: &RepairOptions,
    solve: impl Fn(usize, &RepairOptions) -> Result<T>,
) -> Result<Vec<T>> {
    let start = Instant::now();
    let mut results: Vec<Option<Result<T>>> = (0..count).map(|_| None).collect();
    // Each structure that is not finished, with the time that it last had.
    let mut pending: Vec<(usize, Duration)> =
        (0..count).map(|index| (index, Duration::ZERO)).collect();

    while !pending.is_empty() {
        let round = std::mem::take(&mut pending);
        for (done, &(index, last_share)) in round.iter().enumerate() {
            let share =
                options.budget.saturating_sub(start.elapsed()) / (round.len() - done) as u32;
            if results[index].is_some() && share / 2 <= last_share {
                continue;
            }

            let found = match solve(
                index,
                &RepairOptions {
                    budget: share,
                    ..options.clone()
                },
            ) {
                Err(error) if error.kind() != ErrorKind::Limit => return Err(error),
                found => found,
            };
            if !found.as_ref().is_ok_and(Anytime::is_finished) {
                pending.push((index, share));
            }
            if is_improvement(&found, results[index].as_ref()) {
                results[index] = Some(found);
            }
        }
    }
    results.into_iter().flatten().collect()
}

fn is_improvement<T: Anytime>(new: &Result<T>, old: Option<&Result<T>>) -> bool {
    match (new, old) {
        (Ok(new), Some(Ok(old))) => new.is_finished() || new.cost() < old.cost(),
        (Err(_), Some(Ok(_))) => false,
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Attempt {
        is_finished: bool,
    }

    impl Anytime for Attempt {
        fn is_finished(&self) -> bool {
            self.is_finished
        }

        fn cost(&self) -> f64 {
            0.0
        }
    }

    #[test]
    fn a_hard_structure_gets_the_time_that_the_easy_ones_leave() {
        let hour = Duration::from_secs(3600);
        let options = RepairOptions {
            budget: 100 * hour,
            ..RepairOptions::default()
        };
        let needed = |index: usize| if index < 2 { 30 * hour } else { Duration::ZERO };

        let solve = |index, own: &RepairOptions| {
            Ok(Attempt {
                is_finished: own.budget > needed(index),
            })
        };
        let found = share_budget(100, &options, solve).unwrap();
        assert!(found.len() == 100 && found.iter().all(Attempt::is_finished));
    }

    #[test]
    fn a_structure_that_never_finishes_keeps_its_result() {
        let found = share_budget(3, &RepairOptions::default(), |_, _| {
            Ok(Attempt { is_finished: false })
        });
        assert_eq!(found.unwrap().len(), 3);
    }
}
