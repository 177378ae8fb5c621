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

/// The most events of a [`Run`].
const RUN: usize = 16;

/// An event's tilted probabilities of being false and true.
type Coin = [f64; 2];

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

    /// A count, with a chance in proportion to its number times its `weight`. `point` is uniform from 0
    /// to 1.
    fn choose(&self, weight: impl Fn(usize) -> f64, point: f64) -> usize {
        let weighed = || self.entries().map(|(count, p)| (count, p * weight(count)));
        let mut left = point * weighed().map(|own| own.1).sum::<f64>();
        let mut chosen = self.first;
        for (count, share) in weighed().filter(|own| own.1 > 0.0) {
            chosen = count;
            left -= share;
            if left < 0.0 {
                break;
            }
        }
        chosen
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
    /// `None` for a [short run](Run).
    halves: Option<Box<[Tree; 2]>>,
}

fn halves(coins: &[Coin]) -> [&[Coin]; 2] {
    coins.split_at(coins.len() / 2).into()
}

/// Each method takes the `coins` that the tree was made from.
impl Tree {
    fn new(coins: &[Coin]) -> Self {
        if coins.len() <= RUN {
            let values = Run::new(coins).counts[coins.len()][..=coins.len()].to_vec();
            return Self {
                counts: Band { first: 0, values },
                halves: None,
            };
        }

        let halves = halves(coins).map(Self::new);
        Self {
            counts: halves[0].counts.convolve(&halves[1].counts),
            halves: Some(Box::new(halves)),
        }
    }

    /// Appends a random value for each event, of which `count` are true.
    fn draw(
        &self,
        coins: &[Coin],
        count: usize,
        uniform: &mut impl FnMut() -> f64,
        found: &mut Vec<bool>,
    ) {
        let Some([left, right]) = self.halves.as_deref() else {
            return Run::new(coins).draw(count, uniform, found);
        };
        let of_rest = |own: usize| right.counts.at(count.wrapping_sub(own));
        let own = left.counts.choose(of_rest, uniform());
        let [first, second] = halves(coins);
        left.draw(first, own, uniform, found);
        right.draw(second, count - own, uniform, found);
    }

    /// Appends each event's probability, if each count of the run has a further weight.
    fn posteriors(&self, coins: &[Coin], weights: &Band, found: &mut Vec<f64>) {
        let Some([left, right]) = self.halves.as_deref() else {
            return Run::new(coins).posteriors(weights, found);
        };
        for ((own, other), coins) in [(left, right), (right, left)]
            .into_iter()
            .zip(halves(coins))
        {
            let weight = |count: usize| {
                let terms = other.counts.entries();
                terms.map(|(more, p)| p * weights.at(count + more)).sum()
            };
            own.posteriors(coins, &own.counts.widened(weight), found);
        }
    }
}

/// A few events, which are taken one after another. That needs no allocation.
struct Run<'c> {
    coins: &'c [Coin],
    /// The distribution of the count over the last so many.
    counts: [[f64; RUN + 1]; RUN + 1],
}

impl<'c> Run<'c> {
    fn new(coins: &'c [Coin]) -> Self {
        let mut counts = [[0.0; RUN + 1]; RUN + 1];
        counts[0][0] = 1.0;
        for (done, &[no, yes]) in coins.iter().rev().enumerate() {
            let before = counts[done];
            counts[done + 1][0] = no * before[0];
            for count in 1..=RUN {
                counts[done + 1][count] = no * before[count] + yes * before[count - 1];
            }
        }
        Self { coins, counts }
    }

    fn draw(&self, mut count: usize, uniform: &mut impl FnMut() -> f64, found: &mut Vec<bool>) {
        for (later, &[_, yes]) in (0..self.coins.len()).rev().zip(self.coins) {
            let all = self.counts[later + 1][count];
            let is_true = count > 0 && uniform() * all < yes * self.counts[later][count - 1];
            count -= usize::from(is_true);
            found.push(is_true);
        }
    }

    fn posteriors(&self, weights: &Band, found: &mut Vec<f64>) {
        // By the count among the events that are left, summed over those before them.
        let mut weights: [f64; RUN + 1] = std::array::from_fn(|count| weights.at(count));
        for (later, &[no, yes]) in (0..self.coins.len()).rev().zip(self.coins) {
            let given = |own: usize| -> f64 {
                let terms = self.counts[later][..=later].iter().zip(&weights[own..]);
                terms.map(|(p, weight)| p * weight).sum()
            };
            let [if_false, if_true] = [no * given(0), yes * given(1)];
            found.push(if_true / (if_false + if_true));

            for count in 0..=later {
                weights[count] = no * weights[count] + yes * weights[count + 1];
            }
        }
    }
}

pub(super) struct Tilted<'e> {
    events: &'e [Chance],
    range: RangeInclusive<usize>,
    tilt: f64,
    /// The end of the range that is nearer to the mean count.
    edge: usize,
    coins: Vec<Coin>,
    tree: Tree,
}

impl<'e> Tilted<'e> {
    /// Neither the range nor the events may be empty. `None` if no tilt within the limit reaches it.
    pub fn new(range: RangeInclusive<usize>, events: &'e [Chance]) -> Option<Self> {
        let logits = Vec::from_iter(events.iter().map(|event| event.p.ln() - event.q.ln()));
        let tilt = tilt_towards(&range, &logits)?;
        let coins = Vec::from_iter(logits.iter().map(|logit| coin(logit + tilt)));
        Some(Self {
            events,
            tilt,
            edge: *if tilt > 0.0 {
                range.start()
            } else {
                range.end()
            },
            range,
            tree: Tree::new(&coins),
            coins,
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

    /// A random value for each event, given that the count is in the range. With the count fixed, the
    /// tilt has no effect.
    pub fn draw(&self, uniform: &mut impl FnMut() -> f64) -> Vec<bool> {
        let count = self.tree.counts.choose(|own| self.weight(own), uniform());
        let mut found = Vec::with_capacity(self.events.len());
        self.tree.draw(&self.coins, count, uniform, &mut found);
        found
    }

    /// Each event's probability, given that the count is in the range.
    pub fn posteriors(&self) -> Vec<f64> {
        let weights = self.tree.counts.widened(|count| self.weight(count));
        let mut found = Vec::with_capacity(self.events.len());
        self.tree.posteriors(&self.coins, &weights, &mut found);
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

fn coin(logit: f64) -> Coin {
    let odds = (-logit.abs()).exp();
    let [unlikely, likely] = [odds, 1.0].map(|own| own / (1.0 + odds));
    if logit > 0.0 {
        [unlikely, likely]
    } else {
        [likely, unlikely]
    }
}

fn sigmoid(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
}
