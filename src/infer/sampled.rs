//! The weight and the marginals by sequential importance sampling, for a part that cannot be counted.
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
/// The draws of one task, and the tasks between two looks at the sample's worth.
const BATCH: usize = 64;
const BATCHES: u64 = 16;
/// Sampling stops once the sample is worth so many independent ones.
const ENOUGH: f64 = 40_000.0;
/// With less than this, the sample's own worth is too uncertain to give any interval but that from
/// 0 to 1.
const TRUSTED: f64 = 30.0;
/// With less than this, a round's worth does not show how good its chances were.
const COMPARABLE: f64 = 10.0;

/// Sums of the weights of the draws.
#[derive(Clone)]
pub(super) struct Sums {
    /// Those that met a dead end count too.
    draws: usize,
    total: Wide,
    squares: Wide,
    /// Of the draws in which each variable is true.
    by_var: Vec<Wide>,
}

impl Sums {
    fn new(vars: usize) -> Self {
        Self {
            draws: 0,
            total: Wide::ZERO,
            squares: Wide::ZERO,
            by_var: vec![Wide::ZERO; vars],
        }
    }

    fn add(&mut self, weight: Wide, values: &[Option<bool>]) {
        self.total = self.total + weight;
        self.squares = self.squares + weight * weight;
        for (sum, _) in self
            .by_var
            .iter_mut()
            .zip(values)
            .filter(|own| *own.1 == Some(true))
        {
            *sum = *sum + weight;
        }
    }

    fn merge(mut self, other: Self) -> Self {
        for (sum, more) in self.by_var.iter_mut().zip(other.by_var) {
            *sum = *sum + more;
        }
        Self {
            draws: self.draws + other.draws,
            total: self.total + other.total,
            squares: self.squares + other.squares,
            ..self
        }
    }

    /// The estimate of the models' weight.
    pub fn ln_weight(&self) -> f64 {
        self.total.ln() - (self.draws as f64).ln()
    }

    /// The estimates of the marginals.
    pub fn shares(&self) -> impl Iterator<Item = f64> {
        self.by_var
            .iter()
            .map(|&sum| (sum / self.total).to_f64().min(1.0))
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
    let sums = sample(constraints, weights, seed, clock)?;
    let worth = sums.effective_sample_size();
    let interval = |share: f64| {
        if worth < TRUSTED {
            [0.0, 1.0]
        } else {
            wilson(share * worth, worth)
        }
    };
    Some(
        sums.shares()
            .map(|share| (share, interval(share)))
            .collect(),
    )
}

/// The sums of the last round. `None` if no model came.
pub(super) fn sample(
    constraints: &Constraints,
    weights: &[[Wide; 2]],
    seed: u64,
    clock: &Clock,
) -> Option<Sums> {
    let mut sampler = Sampler {
        constraints,
        weights,
        chances: weights
            .iter()
            .map(|&[no, yes]| (yes / (no + yes)).to_f64())
            .collect(),
        order: Vec::from_iter(0..weights.len()),
        seed,
        streams: 0,
    };
    sampler.adapt(clock)?;
    sampler
        .round(ENOUGH, &clock.share(0.9))
        .filter(|sums| !sums.total.is_zero())
}

struct Sampler<'a> {
    constraints: &'a Constraints,
    weights: &'a [[Wide; 2]],
    /// By variable, the chance of drawing it true.
    chances: Vec<f64>,
    order: Vec<usize>,
    seed: u64,
    /// How many streams of random numbers have been used.
    streams: u64,
}

impl Sampler<'_> {
    /// Tunes the chances in a few short rounds. On many variables, the noise of a small sample can do
    /// more harm than its marginals do good, and then the best chances that were tried are kept.
    fn adapt(&mut self, clock: &Clock) -> Option<()> {
        let (mut best, mut best_chances) = (0.0, Vec::new());
        let mut efficiency = 0.0;
        for _ in (0..TUNING_ROUNDS).take_while(|_| !clock.expired()) {
            let sums = self.round(ENOUGH / 40.0, &clock.share(0.08))?;
            let worth = sums.effective_sample_size();
            efficiency = worth / sums.draws as f64;
            if worth >= COMPARABLE && efficiency > best {
                (best, best_chances) = (efficiency, self.chances.clone());
            }
            self.tune(&sums);
        }

        if best > 2.0 * efficiency {
            self.chances = best_chances;
        }
        Some(())
    }

    /// Draws until the sample is worth `enough`. `None` if the constraints clash by themselves.
    fn round(&mut self, enough: f64, clock: &Clock) -> Option<Sums> {
        let certainty = |var: usize| (self.chances[var] - 0.5).abs();
        self.order
            .sort_by(|&a, &b| certainty(b).total_cmp(&certainty(a)));

        let mut sums = Sums::new(self.weights.len());
        while sums.draws == 0 || sums.effective_sample_size() < enough && !clock.expired() {
            let streams = self.streams..self.streams + BATCHES;
            self.streams = streams.end;
            let batches = streams
                .into_par_iter()
                .map(|stream| self.batch(stream, clock));
            sums = batches
                .collect::<Option<Vec<_>>>()?
                .into_iter()
                .fold(sums, Sums::merge);
        }
        Some(sums)
    }

    /// The first batch of some has one draw, however little time there is.
    fn batch(&self, stream: u64, clock: &Clock) -> Option<Sums> {
        let mut sums = Sums::new(self.weights.len());
        let is_due =
            |sums: &Sums| sums.draws == 0 && stream.is_multiple_of(BATCHES) || !clock.expired();
        if !is_due(&sums) {
            return Some(sums);
        }

        let mut random = ChaCha8Rng::seed_from_u64(self.seed);
        random.set_stream(stream);
        let mut world = Assignment::new(self.constraints)?;
        let start = world.mark();
        while sums.draws < BATCH && is_due(&sums) {
            sums.draws += 1;
            if let Some(chance) = draw(&mut world, &self.order, &self.chances, &mut random) {
                let values = world.values.iter().zip(self.weights);
                let weights = values.map(|(&value, own)| own[usize::from(value == Some(true))]);
                sums.add(
                    weights.fold(Wide::ONE, |all, own| all * own) / chance,
                    &world.values,
                );
            }
            world.undo(start);
        }
        Some(sums)
    }

    /// Moves the chances towards the marginals, as far as the sample can be trusted.
    fn tune(&mut self, sums: &Sums) {
        let worth = sums.effective_sample_size();
        let trust = (worth / (worth + 5.0)).min(0.7);
        for (chance, share) in self.chances.iter_mut().zip(sums.shares()) {
            if worth > 0.0 && *chance % 1.0 != 0.0 {
                *chance += (share - *chance) * trust;
            }
        }
    }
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
