//! Sums and optima over all the linear orders of a few objects, by dynamic programming over their
//! subsets.
//!
//! An order of a set is a first object, ahead of all the others, and then an order of the rest. So
//! 2^n subsets stand for the n! orders (Held and Karp, 1962). What it takes for one object to be
//! ahead of a set is the product of two table entries, one for each half of the set's bits.

use crate::base::{Chance, Clock, Wide};

/// The most objects. Each subset takes up to 32 bytes.
pub(crate) const ORDER_LIMIT: usize = 23;

/// For each object and each set, the product of a value over the set's members.
struct Products<T, F> {
    half: usize,
    tables: Vec<[Vec<T>; 2]>,
    times: F,
}

impl<T: Copy, F: Fn(T, T) -> T> Products<T, F> {
    fn new(size: usize, one: T, value: impl Fn(usize, usize) -> T, times: F) -> Self {
        let table = |first: usize, others: std::ops::Range<usize>| {
            others.fold(vec![one], |table, other| {
                let factor = if other == first {
                    one
                } else {
                    value(first, other)
                };
                table
                    .iter()
                    .copied()
                    .chain(table.iter().map(|&product| times(product, factor)))
                    .collect()
            })
        };
        let half = size / 2;
        Self {
            half,
            tables: (0..size)
                .map(|first| [table(first, 0..half), table(first, half..size)])
                .collect(),
            times,
        }
    }

    /// The object itself counts for nothing if it is in the set.
    #[inline]
    fn of(&self, first: usize, set: usize) -> T {
        let [low, high] = &self.tables[first];
        (self.times)(low[set & ((1 << self.half) - 1)], high[set >> self.half])
    }
}

#[inline]
fn members(mut set: usize) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let member = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(member)
    })
}

/// A value for each subset, from those of the smaller ones. `None` if the time runs out.
fn by_subsets<T: Copy>(
    size: usize,
    empty: T,
    clock: &Clock,
    next: impl Fn(&[T], usize) -> T,
) -> Option<Vec<T>> {
    let mut values = Vec::with_capacity(1 << size);
    values.push(empty);
    for set in 1..1usize << size {
        (set % (1 << 14) != 0 || !clock.expired()).then_some(())?;
        values.push(next(&values, set));
    }
    Some(values)
}

/// The order with the least sum of `cost(a, b)` over each a before each b, and that sum. On a tie,
/// lower numbers go first.
pub(crate) fn cheapest_order(
    size: usize,
    cost: impl Fn(usize, usize) -> f64,
    clock: &Clock,
) -> Option<(Vec<usize>, f64)> {
    let ahead = Products::new(size, 0.0, cost, |a, b| a + b);
    let with =
        |least: &[f64], set: usize, first: usize| ahead.of(first, set) + least[set ^ 1 << first];
    let least = by_subsets(size, 0.0, clock, |least, set| {
        members(set)
            .map(|first| with(least, set, first))
            .fold(f64::INFINITY, f64::min)
    })?;
    let mut set = least.len() - 1;
    let mut order = Vec::new();
    while let Some(first) = members(set).find(|&first| with(&least, set, first) == least[set]) {
        order.push(first);
        set ^= 1 << first;
    }
    Some((order, least[least.len() - 1]))
}

/// A random tournament: for each pair, independently, one of the two is before the other.
pub(crate) struct Tournament {
    size: usize,
    /// By a, then b.
    before: Vec<Chance>,
}

impl Tournament {
    pub fn new(size: usize, before: impl Fn(usize, usize) -> Chance) -> Self {
        Self {
            size,
            before: (0..size * size)
                .map(|pair| before(pair / size, pair % size))
                .collect(),
        }
    }

    fn ahead(&self) -> Products<Wide, impl Fn(Wide, Wide) -> Wide> {
        Products::new(
            self.size,
            Wide::ONE,
            |a, b| self.before[a * self.size + b].p,
            |a, b| a * b,
        )
    }

    /// For each subset, the chance that the tournament orders it.
    fn ordered(&self, clock: &Clock) -> Option<Vec<Wide>> {
        let ahead = self.ahead();
        by_subsets(self.size, Wide::ONE, clock, |ordered, set| {
            members(set).fold(Wide::ZERO, |sum, first| {
                sum + ahead.of(first, set) * ordered[set ^ 1 << first]
            })
        })
    }

    /// The chance that it is an order.
    pub fn is_order(&self, clock: &Clock) -> Option<Chance> {
        let p = *self.ordered(clock)?.last()?;
        match 1.0 - p.to_f64() {
            q @ 1e-4.. => Some(Chance { p, q: Wide::new(q) }),
            _ => self.has_cycle(clock).map(|q| Chance {
                p: Wide::new(1.0 - q.to_f64()),
                q,
            }),
        }
    }

    /// The complement, without a subtraction. A set has a cycle if it has no first object, or the
    /// rest has one.
    fn has_cycle(&self, clock: &Clock) -> Option<Wide> {
        let (ahead, before) = (self.ahead(), |a: usize, b: usize| {
            self.before[a * self.size + b]
        });
        let is_ahead = Products::new(self.size, Chance::TRUE, before, Chance::and);
        let both = by_subsets(self.size, [Wide::ZERO; 2], clock, |known, set| {
            // No object is first if none was without the last, and the last is not; or if it beats
            // only that one's lead.
            let last = set.ilog2() as usize;
            let rest = set ^ 1 << last;
            let deposed = |first: usize| {
                ahead.of(first, rest)
                    * before(last, first).p
                    * is_ahead.of(last, rest ^ 1 << first).q
            };
            let headless = members(rest)
                .fold(known[rest][0] * is_ahead.of(last, rest).q, |sum, first| {
                    sum + deposed(first)
                });
            [
                headless,
                members(set).fold(headless, |sum, first| {
                    sum + ahead.of(first, set) * known[set ^ 1 << first][1]
                }),
            ]
        })?;
        both.last().map(|whole| whole[1])
    }

    /// By a, then b: the chance that it is an order with a before b.
    pub fn flows(&self, clock: &Clock) -> Option<Vec<Wide>> {
        let size = self.size;
        let ahead = self.ahead();
        let ordered = self.ordered(clock)?;
        let all = ordered.len() - 1;
        let half = size / 2;

        // For each subset, the chance that the others are in order and ahead of it.
        let mut reached = vec![Wide::ZERO; all + 1];
        reached[all] = Wide::ONE;

        // By the first object, and by each half of the set behind it. Two tables of 2^(n/2) do for
        // one of 2^n, since each question is about a single object.

        let mut masses = vec![
            [
                vec![Wide::ZERO; 1 << half],
                vec![Wide::ZERO; 1 << (size - half)]
            ];
            size
        ];
        for set in (1..=all).rev() {
            if set % (1 << 14) == 0 && clock.expired() {
                return None;
            }
            for first in members(set) {
                let rest = set ^ 1 << first;
                let step = reached[set] * ahead.of(first, set);
                reached[rest] = reached[rest] + step;

                let mass = step * ordered[rest];
                let [low, high] = &mut masses[first];
                [&mut low[rest & ((1 << half) - 1)], &mut high[rest >> half]]
                    .into_iter()
                    .for_each(|sum| *sum = *sum + mass);
            }
        }

        // a is before b if b is in the set behind it.
        let flow = |(a, b): (usize, usize)| {
            let (masses, bit) = if b < half {
                (&masses[a][0], b)
            } else {
                (&masses[a][1], b - half)
            };
            masses
                .iter()
                .enumerate()
                .filter(|(set, _)| set >> bit & 1 == 1)
                .fold(Wide::ZERO, |sum, (_, &mass)| sum + mass)
        };
        Some(
            (0..size * size)
                .map(|pair| flow((pair / size, pair % size)))
                .collect(),
        )
    }
}
