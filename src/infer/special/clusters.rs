//! Clusterings, changed by moving an object to the cluster that suits it next best.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::anneal::Landscape;

pub(super) struct Clusters {
    /// By pair, what is gained if the two are together.
    gains: Vec<f64>,
    labels: Vec<u32>,
    /// By cluster. There are no empty ones.
    sizes: Vec<u32>,
    /// By object and cluster, the sum of its gains with the cluster's objects.
    sums: Vec<f64>,
}

impl Clusters {
    /// Each object by itself.
    pub fn new(gains: Vec<f64>, objects: usize) -> Self {
        Self {
            sums: gains.clone(),
            gains,
            labels: (0..objects as u32).collect(),
            sizes: vec![1; objects],
        }
    }

    /// `to` may be one past the last cluster, for a new one.
    fn shift(&mut self, object: usize, to: usize) {
        let objects = self.labels.len();
        let from = self.labels[object] as usize;
        if to == self.sizes.len() {
            self.sizes.push(0);
            self.sums
                .chunks_mut(objects)
                .for_each(|sums| sums[to] = 0.0);
        }
        for (sums, gain) in self
            .sums
            .chunks_mut(objects)
            .zip(&self.gains[object * objects..])
        {
            sums[from] -= gain;
            sums[to] += gain;
        }
        self.labels[object] = to as u32;
        self.sizes[to] += 1;
        self.sizes[from] -= 1;

        // The last cluster takes the number of one that is left empty.
        if self.sizes[from] == 0 {
            self.sizes.swap_remove(from);
            let last = self.sizes.len();
            for (sums, label) in self.sums.chunks_mut(objects).zip(&mut self.labels) {
                sums[from] = sums[last];
                if *label as usize == last {
                    *label = from as u32;
                }
            }
        }
    }
}

impl Landscape for Clusters {
    fn len(&self) -> usize {
        self.labels.len()
    }

    fn step(&mut self, object: usize, temperature: f64, random: &mut ChaCha8Rng) -> f64 {
        let from = self.labels[object] as usize;
        let sums = &self.sums[object * self.labels.len()..][..self.sizes.len()];

        let alone = if self.sizes[from] > 1 {
            0.0
        } else {
            f64::NEG_INFINITY
        };
        let mut best = (self.sizes.len(), alone);
        for (cluster, &sum) in sums.iter().enumerate() {
            if sum > best.1 && cluster != from {
                best = (cluster, sum);
            }
        }

        // Metropolis's rule.
        let gain = best.1 - sums[from];
        let is_taken = gain > 0.0
            || gain > -16.0 * temperature && random.random::<f64>() < (gain / temperature).exp();
        if is_taken {
            self.shift(object, best.0);
        }
        if is_taken { gain } else { 0.0 }
    }

    fn labels(&self) -> Vec<u32> {
        self.labels.clone()
    }
}
