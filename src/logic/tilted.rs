//! The count of many independent events, near a range that may lie far out in a tail.
//!
//! The odds of every event are multiplied alike, until the mean count is at the range (Esscher's
//! transform). The counts that matter are then the likely ones, and the others can be dropped. So
//! the time grows with the spread of the count, and not with the range's ends. No step subtracts.

use std::ops::RangeInclusive;

use crate::base::{Chance, Wide};

/// The most that is added to a logit.
const TILT_LIMIT: f64 = 1e5;
/// A count is dropped if its tilted probability is below this.
const NEGLIGIBLE: f64 = 1e-25;

/// A number for each of some consecutive counts.
struct Band {
    first: usize,
    values: Vec<f64>,
}

impl Band {
    fn entries(&self) -> impl Iterator<Item = (usize, f64)> {
        (self.first..).zip(self.values.iter().copied())
    }

    fn at(&self, count: usize) -> f64 {
        let place = count.wrapping_sub(self.first);
        self.values.get(place).copied().unwrap_or(0.0)
    }

    /// The distribution of the sum of two independent counts.
    fn convolve(&self, other: &Self) -> Self {
        let mut sums = vec![0.0; self.values.len() + other.values.len() - 1];
        for (place, own) in self.values.iter().enumerate() {
            for (sum, theirs) in sums[place..].iter_mut().zip(&other.values) {
                *sum += own * theirs;
            }
        }

        let start = sums.iter().take_while(|&&sum| sum < NEGLIGIBLE).count();
        let kept = sums[start..].iter().take_while(|&&sum| sum >= NEGLIGIBLE);
        Self {
            first: self.first + other.first + start,
            values: kept.copied().collect(),
        }
    }

    /// `value` at each of its counts and at one more on each side, which an unlikely event needs.
    fn widened(&self, value: impl Fn(usize) -> f64) -> Self {
        let first = self.first.saturating_sub(1);
        let last = self.first + self.values.len();
        Self {
            first,
            values: (first..=last).map(value).collect(),
        }
    }
}

/// The tilted distribution of the count over a run of events, and those over its halves.
struct Tree {
    counts: Band,
    halves: Option<Box<[Tree; 2]>>,
}

impl Tree {
    fn new(logits: &[f64]) -> Self {
        if let [logit] = *logits {
            let values = vec![sigmoid(-logit), sigmoid(logit)];
            return Self {
                counts: Band { first: 0, values },
                halves: None,
            };
        }

        let (left, right) = logits.split_at(logits.len() / 2);
        let halves = [left, right].map(Self::new);
        Self {
            counts: halves[0].counts.convolve(&halves[1].counts),
            halves: Some(Box::new(halves)),
        }
    }

    /// Appends each event's probability, if each count of the run has a further weight.
    fn posteriors(&self, weights: &Band, found: &mut Vec<f64>) {
        let Some([left, right]) = self.halves.as_deref() else {
            let [no, yes] = [0, 1].map(|count| self.counts.at(count) * weights.at(count));
            return found.push(yes / (no + yes));
        };
        for (own, other) in [(left, right), (right, left)] {
            let weight = |count: usize| {
                let terms = other.counts.entries();
                terms.map(|(more, p)| p * weights.at(count + more)).sum()
            };
            own.posteriors(&own.counts.widened(weight), found);
        }
    }
}

pub(super) struct Tilted<'e> {
    events: &'e [Chance],
    range: RangeInclusive<usize>,
    tilt: f64,
    /// The end of the range that is nearer to the mean count.
    edge: usize,
    tree: Tree,
}

impl<'e> Tilted<'e> {
    /// Neither the range nor the events may be empty. `None` if no tilt within the limit reaches it.
    pub fn new(range: RangeInclusive<usize>, events: &'e [Chance]) -> Option<Self> {
        let mut logits = Vec::from_iter(events.iter().map(|event| event.p.ln() - event.q.ln()));
        let tilt = tilt_towards(&range, &logits)?;
        logits.iter_mut().for_each(|logit| *logit += tilt);
        Some(Self {
            events,
            tilt,
            edge: *if tilt > 0.0 {
                range.start()
            } else {
                range.end()
            },
            range,
            tree: Tree::new(&logits),
        })
    }

    /// What undoes the tilt at a count, relative to the edge. It is 0 outside the range.
    fn weight(&self, count: usize) -> f64 {
        if self.range.contains(&count) {
            (self.tilt * (self.edge as f64 - count as f64)).exp()
        } else {
            0.0
        }
    }

    /// The probability that the count is in the range. `None` if it is too small to be told.
    pub fn probability(&self) -> Option<Wide> {
        let counts = self.tree.counts.entries();
        let within: f64 = counts.map(|(count, p)| p * self.weight(count)).sum();
        (within > 1e12 * NEGLIGIBLE).then_some(())?;

        let factor = Wide::exp(self.tilt);
        let start = Wide::exp(-self.tilt * self.edge as f64) * Wide::new(within);
        let events = self.events.iter();
        Some(events.fold(start, |all, event| all * (event.q + event.p * factor)))
    }

    /// Each event's probability, given that the count is in the range.
    pub fn posteriors(&self) -> Vec<f64> {
        let weights = self.tree.counts.widened(|count| self.weight(count));
        let mut found = Vec::with_capacity(self.events.len());
        self.tree.posteriors(&weights, &mut found);
        found
    }
}

/// A tilt under which the mean count is in the range, or at its nearer end. It is doubled until it
/// overshoots, and then found by bisection.
fn tilt_towards(range: &RangeInclusive<usize>, logits: &[f64]) -> Option<f64> {
    // A mean that is up to a half outside the range is near enough, and needs no infinite tilt.
    let (untilted, _) = moments(logits, 0.0);
    let target = untilted.clamp(*range.start() as f64 - 0.5, *range.end() as f64 + 0.5);
    if target == untilted {
        return Some(0.0);
    }

    let direction = (target - untilted).signum();
    let (mut short, mut far) = (0.0, None);
    loop {
        let size = far.map_or(2.0 * short + 1.0, |far: f64| (short + far) / 2.0);
        (size <= TILT_LIMIT && size > short && Some(size) != far).then_some(())?;

        let (mean, variance) = moments(logits, direction * size);
        let excess = direction * (mean - target);
        if excess.abs() <= 0.25 + 0.5 * variance.sqrt() {
            return Some(direction * size);
        } else if excess > 0.0 {
            far = Some(size);
        } else {
            short = size;
        }
    }
}

/// The mean and the variance of the count.
fn moments(logits: &[f64], tilt: f64) -> (f64, f64) {
    let probabilities = logits.iter().map(|logit| sigmoid(logit + tilt));
    probabilities.fold((0.0, 0.0), |(mean, variance), p| {
        (mean + p, variance + p * (1.0 - p))
    })
}

fn sigmoid(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}
