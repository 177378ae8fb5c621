//! The five ordinal relations, and balanced samples of their pairs.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use crate::base::text::printable;
use crate::{Error, Relation, Result};

/// A relation between the ranks of two images.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Ordinal {
    /// isGreater: the first is above the second.
    G,
    /// isEqual.
    E,
    /// isLess.
    L,
    /// isSuccessor: the first is one above the second.
    S,
    /// isPredecessor.
    P,
}

impl Ordinal {
    /// All five, in the order of reports.
    pub const ALL: [Self; 5] = [Self::G, Self::E, Self::L, Self::S, Self::P];

    /// The paper's name for it.
    pub fn long_name(self) -> &'static str {
        [
            "isGreater",
            "isEqual",
            "isLess",
            "isSuccessor",
            "isPredecessor",
        ][self as usize]
    }

    /// The one that a theory's relation stands for, by either of its names.
    pub(crate) fn of(relation: &Relation) -> Option<Self> {
        relation.names().iter().find_map(|name| name.parse().ok())
    }

    /// The second ranks for which the relation holds of `first`.
    fn partners(self, first: u32) -> Range<i64> {
        let first = i64::from(first);
        match self {
            Self::G => 0..first,
            Self::E => first..first + 1,
            Self::L => first + 1..i64::MAX,
            Self::S => first - 1..first,
            Self::P => first + 1..first + 2,
        }
    }
}

impl fmt::Display for Ordinal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["G", "E", "L", "S", "P"][*self as usize])
    }
}

impl FromStr for Ordinal {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let named = |relation: &Self| relation.to_string() == name || relation.long_name() == name;
        Self::ALL.into_iter().find(named).ok_or_else(|| {
            Error::usage(format!("the model has no relation `{}`", printable(name)))
                .help("it has G, E, L, S and P")
        })
    }
}

/// Draws `count` pairs of places in `ranks`, uniformly among those where the relation has the value
/// `truth`. Gives the first places and the second, which are empty if there is no such pair.
pub(super) fn pairs(
    ranks: &[u32],
    relation: Ordinal,
    truth: bool,
    count: usize,
    rng: &mut ChaCha8Rng,
) -> [Vec<u32>; 2] {
    // In order of rank, an image's partners lie side by side.
    let mut order: Vec<u32> = (0..ranks.len() as u32).collect();
    order.sort_by_key(|&image| ranks[image as usize]);
    let place = |rank| order.partition_point(|&image| i64::from(ranks[image as usize]) < rank);
    let mut runs = Vec::with_capacity(ranks.len());
    let mut total = 0;
    for &rank in ranks {
        let partners = relation.partners(rank);
        let run = place(partners.start)..place(partners.end);
        let choices = if truth {
            run.len()
        } else {
            ranks.len() - run.len()
        };
        runs.push((total, run));
        total += choices as u64;
    }
    let draw = |_| {
        let pick = rng.random_range(0..total);
        let first = runs.partition_point(|(before, _)| *before <= pick) - 1;
        let at = (pick - runs[first].0) as usize;
        let run = &runs[first].1;
        let skip = if truth {
            run.start
        } else {
            usize::from(at >= run.start) * run.len()
        };
        (first as u32, order[at + skip])
    };
    let (firsts, seconds) = (0..if total == 0 { 0 } else { count }).map(draw).unzip();
    [firsts, seconds]
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn pairs_are_uniform_among_those_of_their_truth() {
        let ranks = [3, 0, 1, 1, 4, 0];
        let rng = &mut ChaCha8Rng::seed_from_u64(0);
        for (relation, truth) in Ordinal::ALL
            .into_iter()
            .flat_map(|relation| [(relation, true), (relation, false)])
        {
            let fits = |at: usize| {
                let a = ranks[at / 6];
                let b = ranks[at % 6];
                [a > b, a == b, a < b, a == b + 1, a + 1 == b][relation as usize] == truth
            };
            let mut counts = [0.0; 36];
            let [firsts, seconds] = pairs(&ranks, relation, truth, 20_000, rng);
            firsts
                .iter()
                .zip(seconds)
                .for_each(|(a, b)| counts[(a * 6 + b) as usize] += 1.0);
            let each = 20_000.0 / (0..36).filter(|&at| fits(at)).count() as f64;
            assert!((0..36).all(|at| if fits(at) {
                (counts[at] / each - 1.0).abs() < 0.2
            } else {
                counts[at] == 0.0
            }));
        }
        assert!(pairs(&[0, 2], Ordinal::S, true, 5, rng)[0].is_empty());
    }
}
