//! ε by sampling worlds.
//!
//! Where failure is common, worlds are drawn as they come. Where it is rare, the estimator is Karp and Luby's (1983):
//! pick a constraint by its chance of failing, draw a world in which it fails, and score one over the number of
//! constraints that fail there. The mean score times the sum of the chances is ε, however small.
//!
//! A world is drawn as the few coins that differ from the likeliest one, and only their constraints are checked.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::Estimate;
use super::clock::{Clock, Meter};
use super::shape::{FALSE, lands};
use super::survey::{Survey, World};
use crate::logic::Chance;

/// Sampling stops once the interval is within this share of the estimate.
const PRECISION: f64 = 0.01;
/// A round has this many batches, each with a random stream of its own, whatever the number of threads.
const BATCHES: u64 = 16;
const BATCH_SAMPLES: u64 = 128;
/// Fewer samples than this give no estimate.
const LEAST_SAMPLES: u64 = 30;

/// Scores between 0 and 1.
#[derive(Clone, Copy, Default)]
struct Tally {
    samples: u64,
    sum: f64,
    squares: f64,
}

impl Tally {
    fn merge(self, other: Self) -> Self {
        Self { samples: self.samples + other.samples, sum: self.sum + other.sum, squares: self.squares + other.squares }
    }

    fn mean(self) -> f64 {
        self.sum / self.samples as f64
    }

    /// At 95%. Two scores of 0 and two of 1 are added, as by Agresti and Coull, for the rare ones not yet seen.
    fn interval(self) -> [f64; 2] {
        let count = self.samples as f64 + 4.0;
        let centre = (self.sum + 2.0) / count;
        let margin = 1.96 * (((self.squares + 2.0) / count - centre * centre).max(0.0) / count).sqrt();
        [(centre - margin).min(self.mean()).max(0.0), (centre + margin).max(self.mean()).min(1.0)]
    }

    fn is_precise(self) -> bool {
        let [low, high] = self.interval();
        high - low <= 2.0 * PRECISION * self.mean()
    }
}

struct Sampler<'a> {
    survey: &'a Survey<'a>,
    /// Running sums of −ln of the chance that a coin has its likelier value.
    hazards: Vec<f64>,
    /// Running sums of the constraints' risks.
    risks: Vec<f64>,
    seed: u64,
    clock: &'a Clock,
}

fn running_sums(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let add = |sum: &mut f64, value| {
        *sum += value;
        Some(*sum)
    };
    values.scan(0.0, add).collect()
}

/// The chance that some constraint fails. `None` if there was no time for it.
pub(super) fn estimate(survey: &Survey<'_>, seed: u64, clock: &Clock) -> Option<Estimate> {
    let coins = survey.network.chances.iter().zip(&survey.likeliest);
    let hazards = running_sums(coins.map(|(&chance, value)| lands(chance, *value).loss()));
    let sampler = Sampler { survey, hazards, risks: running_sums(survey.risks.iter().copied()), seed, clock };
    let total = survey.total_risk();
    let mut tally = if total < 1.0 { Tally::default() } else { sampler.round(0, false) };
    let rare = total < 1.0 || tally.mean() < 0.1;
    if rare {
        tally = Tally::default();
    }
    for round in 1.. {
        if tally.samples > 0 && tally.is_precise() || clock.expired() {
            break;
        }
        tally = tally.merge(sampler.round(round, rare));
    }
    let scaled = |share: f64| (share * if rare { total } else { 1.0 }).min(1.0);
    let samples = tally.samples;
    (samples >= LEAST_SAMPLES).then(|| Estimate {
        epsilon: scaled(tally.mean()),
        interval: tally.interval().map(scaled),
        samples,
    })
}

impl Sampler<'_> {
    fn round(&self, round: u64, rare: bool) -> Tally {
        let batch = |batch: u64| {
            let mut random = ChaCha8Rng::seed_from_u64(self.seed);
            random.set_stream(round * BATCHES + batch);
            let world = self.survey.likeliest.clone();
            let mut sample = Sample { sampler: self, random, world, differing: Vec::new(), values: Vec::new() };
            let (mut tally, mut meter) = (Tally::default(), Meter::new(self.clock));
            while tally.samples < BATCH_SAMPLES && (tally.samples > 0 || meter.look().is_some()) {
                let Some(score) = sample.score(rare, &mut meter) else { break };
                tally = tally.merge(Tally { samples: 1, sum: score, squares: score * score });
            }
            tally
        };
        (0..BATCHES).into_par_iter().map(batch).collect::<Vec<_>>().into_iter().fold(Tally::default(), Tally::merge)
    }
}

struct Sample<'a> {
    sampler: &'a Sampler<'a>,
    random: ChaCha8Rng,
    world: World,
    /// The coins that do not have their likelier value.
    differing: Vec<u32>,
    values: Vec<Chance>,
}

impl Sample<'_> {
    fn score(&mut self, rare: bool, meter: &mut Meter<'_>) -> Option<f64> {
        self.draw();
        meter.spend(1 + self.differing.len())?;
        if rare {
            self.break_one();
            Some(1.0 / self.failures(usize::MAX, meter)?.max(1) as f64)
        } else {
            Some(self.failures(1, meter)? as f64)
        }
    }

    /// Jumps from one coin that differs to the next.
    fn draw(&mut self) {
        let Sampler { survey, hazards, .. } = self.sampler;
        for coin in self.differing.drain(..) {
            self.world.set(coin as usize, survey.likeliest[coin as usize]);
        }
        let (mut next, mut reached) = (0, 0.0);
        loop {
            let target = reached - (-self.random.random::<f64>()).ln_1p();
            next += hazards[next..].partition_point(|&sum| sum <= target);
            let Some(&sum) = hazards.get(next) else { return };
            self.world.set(next, !survey.likeliest[next]);
            self.differing.push(next as u32);
            (next, reached) = (next + 1, sum);
        }
    }

    /// Picks a constraint, and draws the coins on a path of its diagram again, given that the path ends in false.
    fn break_one(&mut self) {
        let Sampler { survey, risks, .. } = self.sampler;
        let target = self.random.random::<f64>() * risks[risks.len() - 1];
        let constraint = risks.partition_point(|&sum| sum <= target).min(risks.len() - 1) as u32;
        let (shape, scope) = (survey.network.shape(constraint), survey.network.scopes.get(constraint));
        survey.network.chance(constraint, &mut self.values);
        let mut node = shape.root();
        while node != FALSE && !self.values[node as usize].q.is_zero() {
            let decision = shape.nodes[node as usize];
            let coin = scope[decision.position as usize] as usize;
            let high = survey.network.chances[coin].p * self.values[decision.next[1] as usize].q;
            let value = self.random.random::<f64>() < (high / self.values[node as usize].q).to_f64();
            if self.world.replace(coin, value) == survey.likeliest[coin] {
                self.differing.push(coin as u32);
            }
            node = decision.next[usize::from(value)];
        }
        self.differing.retain(|&coin| self.world[coin as usize] != survey.likeliest[coin as usize]);
    }

    /// How many constraints fail, up to `enough`.
    fn failures(&self, enough: usize, meter: &mut Meter<'_>) -> Option<usize> {
        let Survey { network, readers, likeliest, failing, .. } = self.sampler.survey;
        let differs = |&coin: &u32| self.world[coin as usize] != likeliest[coin as usize];
        let untouched = failing.iter().filter(|&&constraint| !network.scopes.get(constraint).iter().any(differs));
        let mut count = untouched.take(enough).count();
        meter.spend(if count < enough { failing.len() } else { 1 })?;
        for &coin in &self.differing {
            if count >= enough {
                break;
            }
            meter.spend(readers.get(coin).len())?;
            // A constraint is counted at the first of its coins that differs.
            let fails_here = |&&(constraint, position): &&(u32, u32)| {
                !network.holds(constraint, |coin| self.world[coin])
                    && !network.scopes.get(constraint)[..position as usize].iter().any(differs)
            };
            count += readers.get(coin).iter().filter(fails_here).take(enough - count).count();
        }
        Some(count)
    }
}
