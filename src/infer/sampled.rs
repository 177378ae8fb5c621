//! Marginals by sequential importance sampling, for a part that cannot be counted.
//!
//! A model is drawn one variable at a time, with all that each forces, and weighed by its
//! probability over the chance of drawing it. The first rounds move the chances of the draws
//! towards the marginals, and only the last one counts.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::optimise::Assignment;
use crate::base::statistics::wilson;
use crate::base::{Clock, Wide};
use crate::logic::sat::{Constraints, Literal};

const TUNING_ROUNDS: u64 = 4;
const BATCH: usize = 64;
/// Sampling stops once the sample is worth so many independent ones.
const ENOUGH: f64 = 40_000.0;
/// With less than this, the sample's own worth is too uncertain to give any interval but that from
/// 0 to 1.
const TRUSTED: f64 = 30.0;

#[derive(Clone)]
struct Sums {
    total: Wide,
    squares: Wide,
    by_var: Vec<Wide>,
}

impl Sums {
    fn merge(mut self, other: Self) -> Self {
        self.by_var
            .iter_mut()
            .zip(other.by_var)
            .for_each(|(sum, more)| *sum = *sum + more);
        Self {
            total: self.total + other.total,
            squares: self.squares + other.squares,
            ..self
        }
    }

    /// Kish's effective size.
    fn effective_sample_size(&self) -> f64 {
        if self.total.is_zero() {
            0.0
        } else {
            (self.total * self.total / self.squares).to_f64()
        }
    }
}

/// Each variable's probability and its 95% interval, given its weights when false and when true.
/// `None` if no model came.
pub(crate) fn marginals(
    constraints: &Constraints,
    weights: &[[Wide; 2]],
    seed: u64,
    clock: &Clock,
) -> Option<Vec<(f64, [f64; 2])>> {
    let mut chances: Vec<f64> = weights
        .iter()
        .map(|&[no, yes]| (yes / (no + yes)).to_f64())
        .collect();
    let (mut order, mut streams) = (Vec::from_iter(0..weights.len()), 0..);
    let none = Sums {
        total: Wide::ZERO,
        squares: Wide::ZERO,
        by_var: vec![Wide::ZERO; weights.len()],
    };
    for round in 0.. {
        order.sort_by(|&a, &b| {
            (chances[b] - 0.5)
                .abs()
                .total_cmp(&(chances[a] - 0.5).abs())
        });
        let (is_last, mut sums) = (round == TUNING_ROUNDS, none.clone());
        let (own, enough) = if is_last {
            (clock.share(0.9), ENOUGH)
        } else {
            (clock.share(0.08), ENOUGH / 40.0)
        };
        while sums.effective_sample_size() < enough && !own.expired() {
            let batch = |stream: u64| {
                let (mut random, mut sums) = (ChaCha8Rng::seed_from_u64(seed), none.clone());
                let mut world = Assignment::new(constraints)?;
                let start = world.mark();
                random.set_stream(stream);
                for _ in (0..BATCH).take_while(|_| !own.expired()) {
                    if let Some(chance) = draw(&mut world, &order, &chances, &mut random) {
                        let weight = world
                            .values
                            .iter()
                            .zip(weights)
                            .fold(Wide::ONE, |all, (&value, own)| {
                                all * own[usize::from(value == Some(true))]
                            })
                            / chance;
                        (sums.total, sums.squares) =
                            (sums.total + weight, sums.squares + weight * weight);
                        sums.by_var
                            .iter_mut()
                            .zip(&world.values)
                            .filter(|(_, value)| **value == Some(true))
                            .for_each(|(sum, _)| *sum = *sum + weight);
                    }
                    world.undo(start);
                }
                Some(sums)
            };
            sums = Vec::from_iter((&mut streams).take(16))
                .into_par_iter()
                .map(batch)
                .collect::<Option<Vec<_>>>()?
                .into_iter()
                .fold(sums, Sums::merge);
        }
        let (worth, shares) = (
            sums.effective_sample_size(),
            sums.by_var
                .iter()
                .map(|&sum| (sum / sums.total).to_f64().min(1.0)),
        );
        if is_last {
            return (worth > 0.0).then(|| {
                shares
                    .map(|share| {
                        (
                            share,
                            if worth < TRUSTED {
                                [0.0, 1.0]
                            } else {
                                wilson(share * worth, worth)
                            },
                        )
                    })
                    .collect()
            });
        } else if worth > 0.0 {
            chances
                .iter_mut()
                .zip(shares)
                .filter(|(chance, _)| **chance % 1.0 != 0.0)
                .for_each(|(chance, share)| {
                    *chance += (share - *chance) * (worth / (worth + 5.0)).min(0.7)
                });
        }
    }
    None
}

/// Gives every variable a value, and returns the chance of those choices. `None` at a dead end.
fn draw(
    world: &mut Assignment<'_>,
    order: &[usize],
    chances: &[f64],
    random: &mut ChaCha8Rng,
) -> Option<Wide> {
    let mut chance = Wide::ONE;
    for &var in order {
        if world.values[var].is_some() {
            continue;
        }
        let (value, mark) = (random.random_bool(chances[var]), world.mark());
        // If the other value clashes at once, then this one was the only choice.
        let has_choice = world.assume(Literal::new(var, !value));
        world.undo(mark);
        if !world.assume(Literal::new(var, value)) {
            (has_choice && world.assume(Literal::new(var, !value))).then_some(())?;
        } else if has_choice {
            chance = chance
                * Wide::new(if value {
                    chances[var]
                } else {
                    1.0 - chances[var]
                });
        }
    }
    Some(chance)
}
