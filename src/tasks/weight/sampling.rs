//! What the estimators share: seeded rounds of samples, their interval, and a quick way to draw a
//! world.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::Estimate;
use crate::base::{Clock, Meter};

/// Sampling stops once the interval is within this share of the estimate.
const PRECISION: f64 = 0.01;
/// A round has this many batches, each with a random stream of its own, whatever the number of
/// threads.
const BATCHES: u64 = 16;
const BATCH_SAMPLES: u64 = 128;
/// Fewer samples than this give no estimate.
const LEAST_SAMPLES: u64 = 30;

pub(super) trait Sampler {
    /// One sample's score, between 0 and 1. `None` if the time runs out.
    fn score(&mut self, random: &mut ChaCha8Rng, meter: &mut Meter<'_>) -> Option<f64>;
}

#[derive(Clone, Copy, Default)]
pub(super) struct Scores {
    samples: u64,
    sum: f64,
    squares: f64,
}

impl Scores {
    /// Takes the next round of samples.
    pub fn round<S: Sampler>(
        self,
        sampler: impl Fn() -> S + Sync,
        seed: u64,
        clock: &Clock,
    ) -> Self {
        let batch = |batch: u64| {
            let (mut scores, mut meter) = (Self::default(), Meter::new(clock));
            meter.look()?;
            let (mut sampler, mut random) = (sampler(), ChaCha8Rng::seed_from_u64(seed));
            random.set_stream(self.samples + batch);
            for score in (0..BATCH_SAMPLES).map_while(|_| sampler.score(&mut random, &mut meter)) {
                scores = scores.merge(Self {
                    samples: 1,
                    sum: score,
                    squares: score * score,
                });
            }
            Some(scores)
        };
        (0..BATCHES)
            .into_par_iter()
            .filter_map(batch)
            .collect::<Vec<_>>()
            .into_iter()
            .fold(self, Self::merge)
    }

    /// The mean score times `scale`, from as many more rounds as it needs and has time for.
    pub fn finish<S: Sampler>(
        mut self,
        sampler: impl Fn() -> S + Sync,
        scale: f64,
        seed: u64,
        clock: &Clock,
    ) -> Option<Estimate> {
        while !self.is_precise() && !clock.expired() {
            self = self.round(&sampler, seed, clock);
        }
        let mean = Estimate {
            epsilon: self.mean(),
            interval: self.interval(),
            samples: self.samples,
        };
        (self.samples >= LEAST_SAMPLES).then(|| mean.map(|share| (share * scale).min(1.0)))
    }

    pub fn mean(self) -> f64 {
        self.sum / self.samples.max(1) as f64
    }

    fn merge(self, other: Self) -> Self {
        Self {
            samples: self.samples + other.samples,
            sum: self.sum + other.sum,
            squares: self.squares + other.squares,
        }
    }

    /// At 95%. Two scores of 0 and two of 1 are added, as by Agresti and Coull, for the rare ones
    /// not yet seen.
    fn interval(self) -> [f64; 2] {
        let count = self.samples as f64 + 4.0;
        let centre = (self.sum + 2.0) / count;
        let margin =
            1.96 * (((self.squares + 2.0) / count - centre * centre).max(0.0) / count).sqrt();
        [
            (centre - margin).min(self.mean()).max(0.0),
            (centre + margin).max(self.mean()).min(1.0),
        ]
    }

    fn is_precise(self) -> bool {
        let [low, high] = self.interval();
        high - low <= 2.0 * PRECISION * self.mean()
    }
}

pub(super) fn running_sums(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let add = |sum: &mut f64, value| {
        *sum += value;
        Some(*sum)
    };
    values.scan(0.0, add).collect()
}

/// Draws the coins that differ from their likelier value, ascending, by jumping from each to the
/// next.
///
/// `hazards` are running sums of −ln of the chance that a coin does not differ. The first jump is
/// drawn from the shortest `reach` of all jumps: 1 for any world, or the chance that some coin
/// differs for a world where one does.
pub(super) fn differing<'a>(
    hazards: &'a [f64],
    mut reach: f64,
    random: &'a mut ChaCha8Rng,
) -> impl Iterator<Item = usize> + 'a {
    let (mut next, mut reached) = (0, 0.0);
    std::iter::from_fn(move || {
        let target = reached - (-reach * random.random::<f64>()).ln_1p();
        let coin = next + hazards[next..].partition_point(|&sum| sum <= target);
        (reached, next, reach) = (*hazards.get(coin)?, coin + 1, 1.0);
        Some(coin)
    })
}
