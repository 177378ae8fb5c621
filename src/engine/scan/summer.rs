//! Sums a stretch: by a [routine](super::routine) if there is one, and else by the
//! [interpreter](super::machine).

use pulp::{Arch, Simd, WithSimd};
use smallvec::SmallVec;

use super::code::Code;
use super::machine::{Aligned, Machine, Step, VECTORS, WIDEST_STEP, each_vector};
use super::prefetch::{Prefetcher, list_addresses};
use super::routine::{Routine, State};
use super::stretch::Stretch;
use super::sums::{Lanewise, Outputs, RUN, Run, Sums};
use super::truths::{BitOrder, Truths};
use crate::engine::vector::{Lanes, vectorised};

/// The memory that one thread sums its stretches in.
pub(super) struct Summer<T> {
    slots: Aligned<T>,
    truths: Truths<T>,
    addresses: Vec<usize>,
    run: Run<T>,
}

impl<T: Lanes> Summer<T> {
    pub fn new(code: &Code) -> Self {
        let slots = code.programs.iter().map(|program| program.slots).max();
        Self {
            slots: Aligned::new(slots.unwrap_or(0) * WIDEST_STEP),
            truths: Truths::new(code),
            addresses: Vec::new(),
            run: Run::new(),
        }
    }

    #[inline(never)]
    pub fn interpret(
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

    /// As [`Self::interpret`], to the last bit.
    #[inline(never)]
    pub fn execute(
        &mut self,
        arch: Arch,
        code: &Code,
        stretch: &Stretch<'_, T>,
        routine: &Routine,
    ) -> Sums {
        let lanes = Routine::lanes::<T>();
        let steps = stretch.len.div_ceil(VECTORS * lanes);

        vectorised!(arch, |FUSED| {
            self.truths.mark_groundings(stretch, BitOrder::Plain);
            let mut state = State::new();
            let mut sums = Lanewise::new();
            for first in (0..steps).step_by(RUN) {
                let steps = first..steps.min(first + RUN);
                let used = steps.len() * lanes;
                routine.run(
                    stretch.lines,
                    steps,
                    &mut state,
                    self.truths.rows(),
                    &mut self.run,
                );
                sums.add::<FUSED>(&mut self.run, used, &state.take_failures());
            }
            state.finish(&mut sums);

            let mut sums = sums.judged(routine.outputs, stretch.len);
            if routine.with_counts {
                sums.counts = self.truths.count(&code.crisp);
            }
            sums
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

impl<T: Lanes> WithSimd for Call<'_, T> {
    type Output = Sums;

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) -> Sums {
        let mut sums = self.sweep(simd).judged(self.outputs, self.stretch.len);
        if self.with_counts {
            let truths = &mut self.summer.truths;
            let lanes = T::count::<S>();
            truths.mark_groundings(self.stretch, BitOrder::ByLane { lanes });
            sums.counts = truths.count(&self.code.crisp);
        }
        sums
    }
}

impl<T: Lanes> Call<'_, T> {
    #[inline(always)]
    fn sweep<S: Simd>(&mut self, simd: S) -> Lanewise<T> {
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

        let slots = T::vectors_mut::<S>(&mut self.summer.slots);
        let mut machine = Machine::<T, S> {
            simd,
            lines: &lines,
            slots: slots.as_chunks_mut().0,
            prefetcher,
            probabilities: zero,
            logits: zero,
        };
        machine.slots[..2].copy_from_slice(&[[zero; VECTORS], [one; VECTORS]]);

        let mut next_blank = stretch.first_blank(0) / width;
        let mut extremes = [zero, zero, one];
        let mut sums = Lanewise::new();

        for first in (0..steps).step_by(RUN) {
            let run = &mut self.summer.run;
            let len = RUN.min(steps - first);
            let (products, unions) = run.all().split_at_mut(Run::<T>::ROOM);
            let products = &mut T::vectors_mut::<S>(products)[..len];
            let unions = &mut T::vectors_mut::<S>(unions)[..len];

            for ((step, product), union) in (first..).zip(products).zip(unions) {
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

                let extremes = &mut extremes;
                (*product, *union) = match outputs {
                    Outputs::Fails => combine::<T, S, false, true>(simd, &last, &last, extremes),
                    Outputs::Holds => combine::<T, S, true, false>(simd, &last, &last, extremes),
                    Outputs::Both => {
                        let holds = &machine.slots[program.kept];
                        combine::<T, S, true, true>(simd, holds, &last, extremes)
                    }
                };
            }

            let mut failures = [T::ZERO; 16];
            T::store::<S>(&mut failures, 0, std::mem::replace(&mut extremes[0], zero));
            if count == 1 {
                sums.add::<false>(run, len, &failures);
            } else {
                sums.add::<true>(run, len * count, &failures);
            }
        }

        T::store::<S>(&mut sums.most_q, 0, extremes[1]);
        T::store::<S>(&mut sums.least_p, 0, extremes[2]);
        let is_within = |vector, most| T::bits_within(T::numbers_mut::<S>(&mut [vector]), most);
        sums.is_in_range = is_within(machine.probabilities, T::ONE)
            && is_within(machine.logits, T::of(f64::INFINITY));
        sums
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
