//! The size of a join, from random descents (Knuth, 1975).
//!
//! A few hubs may hold most of a join, and a sample would miss them. So the first choices that lead
//! to the longest rows are all taken, and the sample is of the rest.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::join::{Choices, Probes};
use super::{Catalog, ListedJoin};

/// The fewest and the most descents of the sample.
const DESCENTS: [u64; 2] = [64, 2048];
/// The most hubs that are taken, and the descents from each.
const HUBS: usize = 64;
const HUB_DESCENTS: u64 = 8;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Estimate {
    pub found: f64,
    /// The choices that are tried one by one, and how many of those are in the long rows below.
    pub steps: f64,
    pub long_steps: f64,
    /// How many of those found lie in a last row of [`Self::LONG`] choices or more, and in how many
    /// such rows.
    pub in_long_rows: f64,
    pub long_rows: f64,
}

impl Estimate {
    pub const LONG: usize = 256;
}

impl ListedJoin {
    /// The join must need no variable bound.
    pub fn estimate(&self, catalog: &Catalog<'_>) -> Estimate {
        let mut estimate = Estimate::default();
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let width = self.width(catalog);
        let Some(first) = self.join.levels.first().filter(|_| width > 0) else {
            return Estimate {
                found: width as f64,
                ..estimate
            };
        };

        let mut objects = vec![0; self.sizes.len()];
        let mut probes = Probes::new();
        let choices = first.open(catalog, self.sizes[first.variable], &objects, &mut probes);
        let hubs = self.hubs(choices);
        let mut starts = self.stratified_sample(width, &hubs, &mut rng);
        // A sample would miss the hubs, or be swamped by one, so each is followed for certain.
        for &hub in &hubs {
            starts.extend([(hub, 1.0 / HUB_DESCENTS as f64); HUB_DESCENTS as usize]);
        }

        for (place, weight) in starts {
            estimate.steps += weight;
            if first.take(catalog, &probes, choices.get(place), &mut objects) {
                self.descend_once(catalog, weight, &mut objects, &mut rng, &mut estimate);
            }
        }
        estimate
    }

    /// Places among the first level's choices that are no `hubs`, each with how many it stands for.
    fn stratified_sample(
        &self,
        width: u64,
        hubs: &[usize],
        rng: &mut ChaCha8Rng,
    ) -> Vec<(usize, f64)> {
        let others = width - hubs.len() as u64;
        // Where no level filters, every descent is the same.
        let is_plain = self
            .join
            .levels
            .iter()
            .all(|level| level.sources.is_empty() && level.takes_all(&Probes::new()));
        let descents = if is_plain {
            1
        } else {
            (width / 64).clamp(DESCENTS[0], DESCENTS[1])
        };
        let descents = descents.min(others * 8);

        let start = |descent: u64| {
            let position = (descent as f64 + rng.random::<f64>()) * others as f64 / descents as f64;
            let rank = (position as usize).min(others as usize - 1);
            let place = hubs
                .iter()
                .fold(rank, |place, &hub| place + usize::from(hub <= place));
            (place, others as f64 / descents as f64)
        };
        (0..descents).map(start).collect()
    }

    /// The places of the first choices that have the longest rows at some later level, ascending.
    fn hubs(&self, choices: Choices<'_>) -> Vec<usize> {
        let sources = self.join.levels.iter().flat_map(|level| &level.sources);
        let own = [(self.join.levels[0].variable, 1)];
        let keyed = sources.filter(|source| {
            source.wanted
                && source.key.parts[..] == own
                && source.key.of(&vec![0; self.sizes.len()]) == 0
        });
        let mut rows: Vec<(u64, usize)> = keyed
            .flat_map(|source| source.index.long_rows(Estimate::LONG))
            .collect();
        rows.sort_unstable_by_key(|&(key, len)| (std::cmp::Reverse(len), key));
        let place = |&(key, _): &(u64, usize)| match choices {
            Choices::Span(first, len) => (key as usize)
                .checked_sub(first as usize)
                .filter(|&place| place < len),
            Choices::Listed(objects) => objects.binary_search(&(key as u32)).ok(),
        };
        let mut hubs: Vec<usize> = rows.iter().take(HUBS).filter_map(place).collect();
        hubs.sort_unstable();
        hubs.dedup();
        hubs
    }

    fn descend_once(
        &self,
        catalog: &Catalog<'_>,
        mut weight: f64,
        objects: &mut [u32],
        rng: &mut ChaCha8Rng,
        estimate: &mut Estimate,
    ) {
        let mut last = 0;
        for (depth, level) in self.join.levels.iter().enumerate().skip(1) {
            let mut probes = Probes::new();
            let choices = level.open(catalog, self.sizes[level.variable], objects, &mut probes);

            last = choices.len();
            let whole_row = depth + 1 == self.depth()
                && level.takes_all(&probes)
                && matches!(choices, Choices::Listed(_));
            estimate.steps += weight * if whole_row { 1 } else { last.max(1) } as f64;
            if depth + 1 == self.depth() && !whole_row && last >= Estimate::LONG {
                estimate.long_steps += weight * last as f64;
            }
            weight *= last as f64;
            if last == 0
                || !level.take(
                    catalog,
                    &probes,
                    choices.get(rng.random_range(0..last)),
                    objects,
                )
            {
                return;
            }
        }
        estimate.found += weight;
        if last >= Estimate::LONG {
            estimate.in_long_rows += weight;
            estimate.long_rows += weight / last as f64;
        }
    }
}
