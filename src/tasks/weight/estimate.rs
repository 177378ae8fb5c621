//! ε by sampling worlds.
//!
//! Where failure is common, worlds are drawn as they come. Where it is rare, the estimator is Karp
//! and Luby's (1983): pick a constraint by its chance of failing, draw a world in which it fails,
//! and score one over the number of constraints that fail there. The mean score times the sum of
//! the chances is ε, however small.
//!
//! A world is drawn as the few coins that differ from the likeliest one, and only their constraints
//! are checked.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::Estimate;
use super::sampling::{Sampler, Scores, differing, running_sums};
use super::survey::{Survey, World};
use crate::base::Chance;
use crate::base::{Clock, Meter};
use crate::logic::Circuit;

/// The chance that some constraint fails. `None` if there was no time for it.
pub(super) fn estimate(survey: &Survey<'_>, seed: u64, clock: &Clock) -> Option<Estimate> {
    let coins = survey.network.chances.iter().zip(&survey.likeliest);
    let hazards = &running_sums(coins.map(|(&chance, value)| Chance::of(chance, *value).loss()));
    let risks = &running_sums(survey.risks.iter().copied());
    let sample = |rare: bool| {
        let (world, differing, values) = (survey.likeliest.clone(), Vec::new(), Vec::new());
        Sample {
            survey,
            hazards,
            risks,
            rare,
            world,
            differing,
            values,
        }
    };
    let total = survey.total_risk();
    let trial = if total < 1.0 {
        Scores::default()
    } else {
        Scores::default().round(|| sample(false), seed, clock)
    };
    if trial.mean() < 0.1 {
        Scores::default().finish(|| sample(true), total, seed, clock)
    } else {
        trial.finish(|| sample(false), 1.0, seed, clock)
    }
}

struct Sample<'a> {
    survey: &'a Survey<'a>,
    /// Running sums of −ln of the chance that a coin has its likelier value.
    hazards: &'a [f64],
    /// Running sums of the constraints' risks.
    risks: &'a [f64],
    rare: bool,
    world: World,
    /// The coins that do not have their likelier value.
    differing: Vec<u32>,
    values: Vec<Chance>,
}

impl Sampler for Sample<'_> {
    fn score(&mut self, random: &mut ChaCha8Rng, meter: &mut Meter<'_>) -> Option<f64> {
        let likeliest = &self.survey.likeliest;
        for coin in self.differing.drain(..) {
            self.world.set(coin as usize, likeliest[coin as usize]);
        }
        for coin in differing(self.hazards, 1.0, random) {
            self.world.set(coin, !likeliest[coin]);
            self.differing.push(coin as u32);
        }
        meter.spend(1 + self.differing.len())?;
        if self.rare {
            self.break_one(random);
            Some(1.0 / self.failures(usize::MAX, meter)?.max(1) as f64)
        } else {
            Some(self.failures(1, meter)? as f64)
        }
    }
}

impl Sample<'_> {
    /// Picks a constraint, and draws the coins on a path of its diagram again, given that the path
    /// ends in false.
    fn break_one(&mut self, random: &mut ChaCha8Rng) {
        let Self { survey, risks, .. } = *self;
        let target = random.random::<f64>() * risks[risks.len() - 1];
        let constraint = risks
            .partition_point(|&sum| sum <= target)
            .min(risks.len() - 1) as u32;
        let (shape, scope) = (
            survey.network.shape(constraint),
            survey.network.scopes.get(constraint),
        );
        survey.network.chance(constraint, &mut self.values);
        let mut node = shape.root();
        while node != Circuit::FALSE && !self.values[node as usize].q.is_zero() {
            let decision = shape.nodes[node as usize];
            let coin = scope[decision.var as usize] as usize;
            let high = survey.network.chances[coin].p * self.values[decision.next[1] as usize].q;
            let value = random.random::<f64>() < (high / self.values[node as usize].q).to_f64();
            if self.world.replace(coin, value) == survey.likeliest[coin] {
                self.differing.push(coin as u32);
            }
            node = decision.next[usize::from(value)];
        }
        self.differing
            .retain(|&coin| self.world[coin as usize] != survey.likeliest[coin as usize]);
    }

    /// How many constraints fail, up to `enough`.
    fn failures(&self, enough: usize, meter: &mut Meter<'_>) -> Option<usize> {
        let Survey {
            network,
            readers,
            likeliest,
            failing,
            ..
        } = self.survey;
        let differs = |&coin: &u32| self.world[coin as usize] != likeliest[coin as usize];
        let untouched = failing
            .iter()
            .filter(|&&constraint| !network.scopes.get(constraint).iter().any(differs));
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
                    && !network.scopes.get(constraint)[..position as usize]
                        .iter()
                        .any(differs)
            };
            count += readers
                .get(coin)
                .iter()
                .filter(fails_here)
                .take(enough - count)
                .count();
        }
        Some(count)
    }
}
