//! The sums over a stretch of one row, from the fewest outputs of the circuit that give them
//! accurately.
//!
//! Small losses need q, and large ones need p. Most stretches can do with one of the two, and take
//! the other as its complement.

use pulp::{Arch, Simd, WithSimd};
use smallvec::SmallVec;

use super::machine::{Machine, Step, VECTORS, WIDEST_STEP, each_vector};
use super::prefetch::{Prefetcher, list_addresses};
use super::program::Program;
use super::truths::Truths;
use crate::engine::vector::{Lanes, reduce};
use crate::logic::Circuit;

/// The most groundings in a stretch.
pub(super) const STRETCH: usize = 4096;

/// From this mean of q on, p alone gives the loss and the sum of q.
const LIKELY_FAILURE: f64 = 0.125;
/// The most by which q alone may multiply the relative error of the loss.
const MOST_DOUBT: f64 = 12.0;
/// Past this loss, q does not tell p well enough to rank a grounding.
const NEAR_CERTAIN_FAILURE: f64 = 7.0;

/// Which outputs of the circuit are computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outputs {
    Fails,
    Holds,
    Both,
}

/// A sentence as a scan evaluates it.
pub(super) struct Code {
    /// By leaf, whether its table holds logits.
    pub logits: Vec<bool>,
    /// By [`Outputs`]. With both, p comes first.
    pub programs: [Program; 3],
    /// Its roots say whether the sentence fails, and whether its premise holds.
    pub crisp: Circuit,
}

/// The groundings of a stretch.
pub(super) struct Stretch<'a, T> {
    /// By leaf, its numbers. They go on to the end of the last step.
    pub lines: &'a [&'a [T]],
    pub len: usize,
    /// The places that are no groundings.
    pub gaps: &'a [usize],
}

/// What a stretch comes to.
#[derive(Debug, Default)]
pub(super) struct Sums {
    pub loss: f64,
    /// Σ q.
    pub failures: f64,
    /// The loss of the worst grounding.
    pub worst: f64,
    /// The violations and the premises, if they were counted.
    pub counts: [u32; 2],
    /// Whether the outputs that were computed are enough for these sums.
    pub is_accurate: bool,
    /// The outputs that suit such a stretch. `None` if a product underflowed.
    pub suited: Option<Outputs>,
    /// Whether every number that the program read is surely in range.
    pub is_in_range: bool,
}

/// The memory that one thread sums its stretches in.
pub(super) struct Summer<T> {
    slots: Vec<T>,
    truths: Truths<T>,
    addresses: Vec<usize>,
    /// By step and lane, the chance that all the step's groundings hold, and that some fails.
    products: Vec<T>,
    unions: Vec<T>,
}

/// Numbers in a row that has one vector for each step.
const ROW: usize = STRETCH / VECTORS;

impl<T: Lanes> Summer<T> {
    pub fn new(code: &Code) -> Self {
        let slots = code.programs.iter().map(|program| program.slots).max();
        Self {
            // One more, so that they can begin on a cache line's edge.
            slots: vec![T::ZERO; (slots.unwrap_or(0) + 1) * WIDEST_STEP],
            truths: Truths::new(code),
            addresses: Vec::new(),
            products: vec![T::ZERO; ROW],
            unions: vec![T::ZERO; ROW],
        }
    }

    #[inline(never)]
    pub fn sum(
        &mut self,
        arch: Arch,
        code: &Code,
        stretch: &Stretch<'_, T>,
        outputs: Outputs,
        with_counts: bool,
    ) -> Sums {
        arch.dispatch(Call {
            summer: self,
            code,
            stretch,
            outputs,
            with_counts,
        })
    }
}

struct Call<'a, T> {
    summer: &'a mut Summer<T>,
    code: &'a Code,
    stretch: &'a Stretch<'a, T>,
    outputs: Outputs,
    with_counts: bool,
}

/// By lane: Σ q, the largest q and the least p.
type Extremes<T> = [[T; 16]; 3];

impl<T: Lanes> WithSimd for Call<'_, T> {
    type Output = Sums;

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) -> Sums {
        let (extremes, is_in_range) = self.sweep(simd);
        let sums = if T::count::<S>() == 1 {
            self.finish::<S, false>(&extremes)
        } else {
            self.finish::<S, true>(&extremes)
        };

        Sums {
            counts: if self.with_counts {
                self.summer
                    .truths
                    .count::<S>(&self.code.crisp, self.stretch)
            } else {
                [0; 2]
            },
            is_in_range,
            ..sums
        }
    }
}

impl<T: Lanes> Call<'_, T> {
    /// Fills the summer's rows, step by step. Also says whether the numbers are in range.
    #[inline(always)]
    fn sweep<S: Simd>(&mut self, simd: S) -> (Extremes<T>, bool) {
        let Self {
            code,
            stretch,
            outputs,
            ..
        } = *self;
        let program = &code.programs[outputs as usize];
        let count = T::count::<S>();
        let width = VECTORS * count;
        let steps = stretch.len.div_ceil(width);
        let [zero, one] = [T::ZERO, T::ONE].map(|value| T::splat(simd, value));

        let lines = stretch.lines.iter();
        let lines: SmallVec<[&[Step<T, S>]; 16]> = lines
            .map(|line| T::vectors::<S>(&line[..steps * width]).as_chunks().0)
            .collect();
        let step_bytes = size_of::<Step<T, S>>();
        let sigmoids = code.logits.iter().filter(|&&is_logit| is_logit).count();
        list_addresses(stretch.lines, step_bytes, &mut self.summer.addresses);
        let prefetcher = Prefetcher::new(&self.summer.addresses, program.ops.len() + 2 * sigmoids);

        let edge = self.summer.slots.as_ptr().align_offset(64).min(WIDEST_STEP);
        let slots = T::vectors_mut::<S>(&mut self.summer.slots[edge..]);
        let mut machine = Machine::<T, S> {
            simd,
            lines: &lines,
            slots: slots.as_chunks_mut().0,
            prefetcher,
            probabilities: zero,
            logits: zero,
        };
        machine.slots[..2].copy_from_slice(&[[zero; VECTORS], [one; VECTORS]]);

        let products = &mut T::vectors_mut::<S>(&mut self.summer.products)[..steps];
        let unions = &mut T::vectors_mut::<S>(&mut self.summer.unions)[..steps];
        let mut next_blank = stretch.first_blank(0) / width;
        let mut extremes = [zero, zero, one];

        for step in 0..steps {
            machine.prefetcher = prefetcher.at(step * step_bytes);
            if sigmoids > 0 {
                for (leaf, &is_logit) in code.logits.iter().enumerate() {
                    if is_logit {
                        machine.take_sigmoids(leaf, step);
                    }
                }
            }

            let mut last = machine.run(&program.ops, step);
            if self.with_counts {
                self.summer.truths.record(&machine, &code.logits, step);
            }
            if step == next_blank {
                let nothing = if outputs == Outputs::Holds {
                    T::ONE
                } else {
                    T::ZERO
                };
                let mut spilled = last;
                stretch.blank(T::numbers_mut::<S>(&mut spilled), step * width, nothing);
                last = spilled;
                next_blank = stretch.first_blank((step + 1) * width) / width;
                // Slots 0 and 1 are constants, and a constant p is 1.
                if outputs == Outputs::Both && program.kept > 1 {
                    let kept = T::numbers_mut::<S>(&mut machine.slots[program.kept]);
                    stretch.blank(kept, step * width, T::ONE);
                }
            }

            (products[step], unions[step]) = match outputs {
                Outputs::Fails => combine::<T, S, false, true>(simd, &last, &last, &mut extremes),
                Outputs::Holds => combine::<T, S, true, false>(simd, &last, &last, &mut extremes),
                Outputs::Both => {
                    let holds = &machine.slots[program.kept];
                    combine::<T, S, true, true>(simd, holds, &last, &mut extremes)
                }
            };
        }

        let mut by_lane = [[T::ZERO; 16], [T::ZERO; 16], [T::ONE; 16]];
        for (lanes, vector) in by_lane.iter_mut().zip(extremes) {
            T::store::<S>(lanes, 0, vector);
        }
        let is_in_range = T::bits_within::<S>(machine.probabilities, T::ONE)
            && T::bits_within::<S>(machine.logits, T::of(f64::INFINITY));
        (by_lane, is_in_range)
    }

    /// Takes the logarithms, and judges the accuracy.
    #[inline(always)]
    fn finish<S: Simd, const FUSED: bool>(
        &mut self,
        [sums, most_q, least_p]: &Extremes<T>,
    ) -> Sums {
        let len = self.stretch.len;
        let used = len.div_ceil(VECTORS * T::count::<S>()) * T::count::<S>();
        let (losses, least_product) = self.summer.take_logarithms::<FUSED>(used);
        let loss = reduce(&losses, |a, b| a + b).wide();
        let failures = reduce(sums, |a, b| a + b).wide();

        // A relative error in q is q / p times as much in the loss. As a multiple of the loss, that
        // is largest at a lane's worst grounding.
        let mut worst = [T::ZERO; 16];
        let mut doubts = [T::ZERO; 16];
        for lane in 0..16 {
            let own = lane % T::count::<S>();
            let (p, q) = match self.outputs {
                Outputs::Fails => ((T::ONE - most_q[own]).larger(T::FLOOR), most_q[own]),
                Outputs::Holds => (least_p[own], T::ONE - least_p[own]),
                Outputs::Both => (least_p[own], most_q[own]),
            };
            worst[lane] = T::loss::<FUSED>(p, T::ZERO, q);
            doubts[lane] = losses[lane] * (q / (p * worst[lane]).larger(T::FLOOR));
        }
        let worst = reduce(&worst, T::larger).wide();
        let doubt = reduce(&doubts, |a, b| a + b).wide();

        let underflowed = least_product < T::FLOOR;
        let p_is_enough = failures >= LIKELY_FAILURE * len as f64;
        let q_is_enough = worst < NEAR_CERTAIN_FAILURE && doubt <= MOST_DOUBT * loss;
        let is_enough = match self.outputs {
            Outputs::Fails => q_is_enough,
            Outputs::Holds => p_is_enough,
            Outputs::Both => true,
        };
        let suited = match (p_is_enough, q_is_enough && !underflowed) {
            // One less q may be 0 where p is not.
            _ if underflowed && self.outputs != Outputs::Fails => None,
            (true, _) => Some(Outputs::Holds),
            (_, true) => Some(Outputs::Fails),
            _ => Some(Outputs::Both),
        };

        Sums {
            loss,
            failures,
            worst,
            is_accurate: is_enough && !underflowed,
            suited,
            ..Sums::default()
        }
    }
}

impl<T: Lanes> Summer<T> {
    /// The losses of the first `used` products, in 16 lanes, and the least product.
    #[inline(always)]
    fn take_logarithms<const FUSED: bool>(&mut self, used: usize) -> ([T; 16], T) {
        let padded = used.next_multiple_of(16);
        self.products[used..padded].fill(T::ONE);
        self.unions[used..padded].fill(T::ZERO);

        let products = self.products[..padded].as_chunks::<16>().0;
        let unions = self.unions[..padded].as_chunks::<16>().0;
        let mut losses = [T::ZERO; 16];
        let mut least = [T::ONE; 16];
        for (products, unions) in products.iter().zip(unions) {
            for lane in 0..16 {
                losses[lane] =
                    losses[lane] + T::loss::<FUSED>(products[lane], T::ZERO, unions[lane]);
                least[lane] = least[lane].smaller(products[lane]);
            }
        }
        (losses, reduce(&least, T::smaller))
    }
}

impl<T> Stretch<'_, T> {
    /// The first place from `start` on that is no grounding.
    #[inline(always)]
    fn first_blank(&self, start: usize) -> usize {
        let gaps = self.gaps.iter().copied().filter(|&gap| gap >= start);
        gaps.fold(self.len, usize::min)
    }

    /// Sets those `lanes` that are no groundings. The first is at the place `start`.
    #[inline(never)]
    fn blank(&self, lanes: &mut [T], start: usize, nothing: T)
    where
        T: Copy,
    {
        let end = (self.len - start).min(lanes.len());
        lanes[end..].fill(nothing);
        for &gap in self.gaps {
            if let Some(lane) = lanes.get_mut(gap.wrapping_sub(start)) {
                *lane = nothing;
            }
        }
    }
}

/// By lane, the chance that a step's groundings all hold, and that some fails; or 1 in place of
/// that, without `Q`. `P` and `Q` say which of the two steps are read.
#[inline(always)]
fn combine<T: Lanes, S: Simd, const P: bool, const Q: bool>(
    simd: S,
    holds: &Step<T, S>,
    fails: &Step<T, S>,
    [sum, most_q, least_p]: &mut [T::Vector<S>; 3],
) -> (T::Vector<S>, T::Vector<S>) {
    let one = T::splat(simd, T::ONE);
    let mut all_hold = one;
    let mut some_fails = T::splat(simd, T::ZERO);
    let mut own_sum = some_fails;
    each_vector!(|k| {
        if Q {
            some_fails = T::fused(simd, all_hold, fails[k], some_fails);
            *most_q = T::most_bits(simd, *most_q, fails[k]);
        }
        if P {
            all_hold = T::times(simd, all_hold, holds[k]);
            *least_p = T::least(simd, *least_p, holds[k]);
        } else {
            all_hold = T::times_not(simd, all_hold, fails[k]);
        }
        let term = if Q { fails[k] } else { holds[k] };
        own_sum = if k == 0 {
            term
        } else {
            T::plus(simd, own_sum, term)
        };
    });

    if !Q {
        own_sum = T::minus(simd, T::splat(simd, T::of(VECTORS as f64)), own_sum);
    }
    *sum = T::plus(simd, *sum, own_sum);
    (all_hold, if Q { some_fails } else { one })
}
