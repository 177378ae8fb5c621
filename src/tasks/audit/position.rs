//! Whether a judge favours the answer that it is shown first, or second.
//!
//! The first position's share of the wins measures that only if the stronger answer is as likely
//! to be shown second as first. Where a strong baseline is always first, a fair judge picks the
//! first too. So unless the order looks shuffled, the two orders of each pair get equal weight,
//! and a pair that was shown in one order is no evidence.

use rustc_hash::FxHashMap;

use super::graph::{membership, strong_components};
use super::rates::{Share, rate};
use crate::Rate;
use crate::data::io::votes::{Judge, Log, Pair, Tally};

/// How many standard deviations an answer's positions may be from even, by chance alone.
const CHANCE_DEVIATIONS: f64 = 3.0;
/// The share of all positions that may be uneven beyond chance, in a log that counts as shuffled.
const MOST_IMBALANCE: f64 = 0.02;

/// For each two answers, over all questions: the number of verdicts by which was shown first.
type Showings = FxHashMap<[u32; 2], [u64; 2]>;

/// The verdicts won by the answer shown first, among all those that are not ties.
pub(super) fn first_wins(log: &Log, judge: &Judge) -> Rate {
    let of_pair = |pair: &Pair| {
        let question = pair.question;
        pair.orders.map(|Tally { won, lost, .. }| Share {
            question,
            count: won.into(),
            of: (won + lost).into(),
        })
    };
    rate(log, judge.pairs.iter().flat_map(of_pair))
}

/// The part of [`first_wins`] that is evidence about position.
pub(super) fn bias(log: &Log, judge: &Judge) -> Rate {
    if !judge.order_is_logged {
        return rate(log, std::iter::empty());
    }

    let mut showings = Showings::default();
    for pair in &judge.pairs {
        let counts = showings.entry(pair.answers).or_default();
        for (count, tally) in counts.iter_mut().zip(pair.orders) {
            *count += u64::from(tally.total());
        }
    }

    let answer_count = log.answers.len();
    if mostly_varies(&showings, answer_count) && is_even(&showings, answer_count) {
        first_wins(log, judge)
    } else {
        reweighted(log, judge, &showings)
    }
}

/// Whether most verdicts lie on a cycle of "was shown before". None does if the answers always
/// come in one fixed order, such as the alphabet's.
fn mostly_varies(showings: &Showings, answer_count: usize) -> bool {
    let shown_before = showings.iter().flat_map(|(answers, counts)| {
        (0..2)
            .filter(|&first| counts[first] > 0)
            .map(|first| [answers[first], answers[1 - first]])
    });
    let component = membership(&strong_components(answer_count, shown_before));

    let mut on_cycles = 0;
    let mut total = 0;
    for (&[a, b], counts) in showings {
        let verdicts = counts[0] + counts[1];
        total += verdicts;
        if component[a as usize] == component[b as usize] {
            on_cycles += verdicts;
        }
    }
    2 * on_cycles > total
}

/// Whether the answers are first about as often as second, as tosses of a coin would have them.
fn is_even(showings: &Showings, answer_count: usize) -> bool {
    let mut positions = vec![[0; 2]; answer_count];
    for (answers, counts) in showings {
        for first in 0..2 {
            positions[answers[first] as usize][0] += counts[first];
            positions[answers[1 - first] as usize][1] += counts[first];
        }
    }

    let mut imbalance = 0.0;
    let mut total = 0.0;
    for [first, second] in positions {
        let shown = (first + second) as f64;
        imbalance += (first.abs_diff(second) as f64 - CHANCE_DEVIATIONS * shown.sqrt()).max(0.0);
        total += shown;
    }
    imbalance <= MOST_IMBALANCE * total
}

/// The first position's wins, with the commoner order of each pair scaled down to the rarer.
fn reweighted(log: &Log, judge: &Judge, showings: &Showings) -> Rate {
    let mut wins = Rounder::default();
    let mut losses = Rounder::default();
    let mut shares = Vec::new();

    for pair in &judge.pairs {
        let counts = showings[&pair.answers];
        // An answer that meets itself has only one order, and nothing but position to go on.
        let rarer = if pair.is_proper() {
            counts[0].min(counts[1])
        } else {
            counts[0]
        };
        for (tally, count) in pair.orders.into_iter().zip(counts) {
            let weight = rarer as f64 / count.max(1) as f64;
            let won = wins.add(weight * f64::from(tally.won));
            let lost = losses.add(weight * f64::from(tally.lost));
            shares.push(Share {
                question: pair.question,
                count: won,
                of: won + lost,
            });
        }
    }
    rate(log, shares.into_iter())
}

/// Turns fractions into whole counts with the same sum, by carrying each remainder forward.
#[derive(Default)]
struct Rounder {
    sum: f64,
}

impl Rounder {
    fn add(&mut self, amount: f64) -> u64 {
        let before = self.sum.round();
        self.sum += amount;
        (self.sum.round() - before) as u64
    }
}
