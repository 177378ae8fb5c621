//! What the searches for each kind of rule share.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::candidate::Candidate;
use super::options::SuggestOptions;
use crate::base::Clock;
use crate::data::io::facts::Known;

/// The chance of any exclusion being suggested where there is none. It is shared among the pairs
/// (Bonferroni).
pub(super) const SIGNIFICANCE: f64 = 0.05;

pub(super) struct Miner<'a> {
    pub known: &'a Known,
    pub options: &'a SuggestOptions,
    /// By object, whether it is held out.
    held: Vec<bool>,
    pub clock: Clock,
}

impl<'a> Miner<'a> {
    pub fn new(known: &'a Known, options: &'a SuggestOptions) -> Self {
        // An object's number depends on the order of the rows, and its name does not.
        let is_held = |object: u32| {
            let key = known.name(object).bytes().fold(options.seed, |key, byte| {
                (key.rotate_left(23) ^ u64::from(byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
            });
            options.holdout > 0.0 && ChaCha8Rng::seed_from_u64(key).random_bool(options.holdout)
        };
        Self {
            known,
            options,
            held: (0..known.size() as u32).map(is_held).collect(),
            clock: Clock::new(&options.monitor),
        }
    }

    /// Which of a rule's two counts the cases about `x` go to.
    pub fn side(&self, x: u32) -> usize {
        usize::from(self.held[x as usize])
    }

    pub fn is_good(&self, candidate: &Candidate) -> bool {
        candidate.counts[0].support >= self.options.min_support
            && candidate.counts[0].confidence() >= Some(self.options.min_confidence)
    }

    /// Whether two things meet far less often than they would by chance.
    pub fn is_rare(&self, met: u64, expected: f64) -> bool {
        met as f64 <= (1.0 - self.options.min_confidence).min(0.5) * expected
    }

    /// How many of the objects are on each [side](Self::side).
    pub fn count_by_side(&self, objects: impl IntoIterator<Item = u32>) -> [u64; 2] {
        let mut counts = [0; 2];
        for x in objects {
            counts[self.side(x)] += 1;
        }
        counts
    }
}
