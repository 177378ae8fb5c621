//! Intervals for Bradley–Terry scores, from resamples of whole clusters.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::bradley_terry::{Match, Observation, fit};
use crate::Result;
use crate::base::Clock;

/// A resample may leave a player unbeaten. This ridge then stops its score far out in the tail.
const RIDGE: f64 = 1e-6;
const TOLERANCE: f64 = 1e-3;

pub(super) struct Bootstrap<'a> {
    matches: &'a [Match],
    /// Their clusters are numbered from 0, without gaps.
    observations: Vec<Observation>,
    clusters: u32,
}

impl<'a> Bootstrap<'a> {
    /// `observations` are in the order of their clusters.
    pub fn new(matches: &'a [Match], observations: &[Observation]) -> Self {
        let mut renumbered = Vec::with_capacity(observations.len());
        let mut clusters = 0;
        for members in observations.chunk_by(|a, b| a.cluster == b.cluster) {
            renumbered.extend(members.iter().map(|&member| Observation {
                cluster: clusters,
                ..member
            }));
            clusters += 1;
        }
        Self {
            matches,
            observations: renumbered,
            clusters,
        }
    }

    /// Each score's 95% percentile interval.
    pub fn intervals(
        &self,
        scores: &[f64],
        rounds: usize,
        seed: u64,
        clock: &Clock,
    ) -> Result<Vec<[f64; 2]>> {
        let refit = |round: usize| {
            clock.poll()?;
            // A stream for each round keeps the result the same at any number of threads.
            let mut random = ChaCha8Rng::seed_from_u64(seed);
            random.set_stream(round as u64);

            let mut scores = scores.to_vec();
            fit(&self.resample(&mut random), &mut scores, RIDGE, TOLERANCE);
            Ok(scores)
        };
        let fits: Vec<Vec<f64>> = (0..rounds)
            .into_par_iter()
            .map(refit)
            .collect::<Result<_>>()?;

        let tail = rounds / 40;
        let interval = |player: usize| {
            let mut values: Vec<f64> = fits.iter().map(|scores| scores[player]).collect();
            values.sort_by(f64::total_cmp);
            [values[tail], values[rounds - 1 - tail]]
        };
        Ok((0..scores.len()).map(interval).collect())
    }

    fn resample(&self, random: &mut ChaCha8Rng) -> Vec<Match> {
        // Bytes keep the counts of a million clusters in the cache.
        let mut times_drawn = vec![0u8; self.clusters as usize];
        for _ in 0..self.clusters {
            let cluster =
                ((u64::from(random.random::<u32>()) * u64::from(self.clusters)) >> 32) as usize;
            times_drawn[cluster] = times_drawn[cluster].saturating_add(1);
        }

        let mut matches: Vec<Match> = self
            .matches
            .iter()
            .map(|&game| Match {
                wins: [0.0; 2],
                ..game
            })
            .collect();
        for observation in &self.observations {
            let times = f64::from(times_drawn[observation.cluster as usize]);
            let wins = &mut matches[observation.game as usize].wins;
            wins[0] += times * f64::from(observation.wins[0]);
            wins[1] += times * f64::from(observation.wins[1]);
        }
        matches
    }
}
