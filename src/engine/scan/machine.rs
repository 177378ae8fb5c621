//! Runs a [program](super::program) on a step of consecutive atoms, read where they lie.
//!
//! The accumulator is eight vectors, which stay in registers. So an instruction is decoded once for
//! eight vectors, and costs each of them a load and one or two multiplications.

use std::ops::{Deref, DerefMut};

use pulp::Simd;

use super::prefetch::Prefetcher;
use super::program::{Op, sigmoid_slot};
use crate::engine::vector::{CACHE_LINE, Lanes, Real};

/// Vectors in a step.
pub(super) const VECTORS: usize = 8;
/// The most lanes in a step, under any set of instructions.
pub(super) const WIDEST_STEP: usize = 16 * VECTORS;

pub(super) type Step<T, S> = [<T as Lanes>::Vector<S>; VECTORS];

/// Runs `$body` for each vector of a step, with a constant index, so that all stay in registers.
macro_rules! each_vector {
    (|$k:ident| $body:expr) => {
        each_vector!(@ $k, $body, 0 1 2 3 4 5 6 7)
    };
    (@ $k:ident, $body:expr, $($index:literal)*) => {
        [$({
            let $k: usize = $index;
            $body
        }),*]
    };
}
pub(super) use each_vector;

/// Numbers that begin on a cache line's edge, so that no vector of them lies across two lines.
pub(super) struct Aligned<T>(Vec<T>);

impl<T: Real> Aligned<T> {
    const SPARE: usize = CACHE_LINE / size_of::<T>();

    /// With at least `len` zeros.
    pub fn new(len: usize) -> Self {
        Self(vec![T::ZERO; len + Self::SPARE])
    }

    /// Makes room for `len` numbers. It may forget those that it has.
    pub fn grow(&mut self, len: usize) {
        if self.0.len() < len + Self::SPARE {
            *self = Self::new(len);
        }
    }

    #[inline(always)]
    fn edge(&self) -> usize {
        self.0.as_ptr().align_offset(CACHE_LINE).min(Self::SPARE)
    }
}

impl<T: Real> Deref for Aligned<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &self.0[self.edge()..]
    }
}

impl<T: Real> DerefMut for Aligned<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        let edge = self.edge();
        &mut self.0[edge..]
    }
}

pub(super) struct Machine<'a, T: Lanes, S: Simd> {
    pub simd: S,
    /// By leaf, its table's numbers.
    pub lines: &'a [&'a [Step<T, S>]],
    pub slots: &'a mut [Step<T, S>],
    pub prefetcher: Prefetcher<'a>,
    /// The largest bits among the probabilities so far; see [`Lanes::most_bits`].
    pub probabilities: T::Vector<S>,
    /// The same for the logits, without their signs.
    pub logits: T::Vector<S>,
}

impl<T: Lanes, S: Simd> Machine<'_, T, S> {
    /// Puts a leaf's beliefs and disbeliefs in their slots.
    #[inline(always)]
    pub fn take_sigmoids(&mut self, leaf: usize, step: usize) {
        let simd = self.simd;
        let logits = &self.lines[leaf][step];
        let [beliefs, disbeliefs] = self.slots[sigmoid_slot(leaf)..]
            .first_chunk_mut()
            .expect("a leaf has two slots");

        // Four at a time, as each is a long chain of operations that wait for one another.
        for half in [0, 4] {
            let logits = [0, 1, 2, 3].map(|k| logits[half + k]);
            self.prefetcher.take_turn();
            let odds = T::odds_against(simd, logits);
            for k in 0..4 {
                self.logits = T::most_bits(simd, self.logits, T::unsigned(simd, logits[k]));
                let one = T::splat(simd, T::ONE);
                let belief = T::over(simd, one, T::plus(simd, one, odds[k]));
                beliefs[half + k] = belief;
                disbeliefs[half + k] = T::times(simd, odds[k], belief);
            }
        }
    }

    /// Which of a leaf's atoms count as true: `bits[k]` is set in the lanes where vector `k`'s do.
    #[inline(always)]
    pub fn truths(
        &self,
        leaf: usize,
        step: usize,
        threshold: T,
        bits: &[T; VECTORS],
    ) -> T::Vector<S> {
        let simd = self.simd;
        let values = &self.lines[leaf][step];
        let threshold = T::splat(simd, threshold);
        let none = T::splat(simd, T::ZERO);
        let mut truths = none;
        each_vector!(|k| {
            let own = T::if_less(simd, [values[k], threshold], none, T::splat(simd, bits[k]));
            truths = T::either(simd, truths, own);
        });
        truths
    }

    /// Gives what is left in the accumulator.
    #[inline(always)]
    pub fn run(&mut self, ops: &[Op], step: usize) -> Step<T, S> {
        let simd = self.simd;
        let one = T::splat(simd, T::ONE);
        let mut a = [one; VECTORS];
        let mut most = self.probabilities;

        macro_rules! on_leaf {
            ($leaf:ident, |$k:ident, $b:ident| $value:expr) => {{
                let beliefs = &self.lines[usize::from($leaf)][step];
                a = each_vector!(|$k| {
                    let $b = beliefs[$k];
                    most = T::most_bits(simd, most, $b);
                    $value
                })
            }};
        }
        macro_rules! slot {
            ($slot:ident) => {
                &self.slots[usize::from($slot)]
            };
        }

        for &op in ops {
            self.prefetcher.take_turn();
            match op {
                Op::Load(x) => {
                    let x = slot!(x);
                    a = each_vector!(|k| x[k]);
                }
                Op::Store(x) => {
                    let x = &mut self.slots[usize::from(x)];
                    each_vector!(|k| x[k] = a[k]);
                }
                Op::Times(x) => {
                    let x = slot!(x);
                    a = each_vector!(|k| T::times(simd, a[k], x[k]));
                }
                Op::TimesPlus(x, y) => {
                    let [x, y] = [slot!(x), slot!(y)];
                    a = each_vector!(|k| T::fused(simd, a[k], x[k], y[k]));
                }
                Op::Mix(x, y, z) => {
                    let [x, y, z] = [slot!(x), slot!(y), slot!(z)];
                    a = each_vector!(|k| T::fused(simd, a[k], x[k], T::times(simd, y[k], z[k])));
                }
                Op::Belief { leaf } => on_leaf!(leaf, |k, b| b),
                Op::Disbelief { leaf } => on_leaf!(leaf, |k, b| T::minus(simd, one, b)),
                Op::And { leaf } => on_leaf!(leaf, |k, b| T::times(simd, a[k], b)),
                Op::AndNot { leaf } => on_leaf!(leaf, |k, b| T::times_not(simd, a[k], b)),
                Op::Or { leaf } => {
                    on_leaf!(leaf, |k, b| T::fused(simd, a[k], T::minus(simd, one, b), b))
                }
                Op::OrNot { leaf } => {
                    on_leaf!(leaf, |k, b| T::fused(simd, a[k], b, T::minus(simd, one, b)))
                }
                Op::If { leaf, otherwise } => {
                    let x = slot!(otherwise);
                    on_leaf!(leaf, |k, b| T::fused(
                        simd,
                        a[k],
                        b,
                        T::times_not(simd, x[k], b)
                    ))
                }
                Op::Unless { leaf, then } => {
                    let x = slot!(then);
                    on_leaf!(leaf, |k, b| T::fused(
                        simd,
                        x[k],
                        b,
                        T::times_not(simd, a[k], b)
                    ))
                }
            }
        }
        self.probabilities = most;
        a
    }
}
