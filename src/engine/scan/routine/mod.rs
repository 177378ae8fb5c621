//! The steps of a [program](super::program) on probabilities, as machine code for AVX-512.
//!
//! The [interpreter](super::machine) reads all its leaves with the same few instructions, which
//! defeats the processor's own prefetching, and it decodes as much as it computes. A routine reads
//! each leaf once, and keeps every value in a register. It rounds as the interpreter does, so the
//! results are the same to the last bit, and the interpreter serves wherever there is no routine.

mod assembler;
mod translate;

use std::ops::Range;

use memmap2::{Mmap, MmapMut};
use pulp::Arch;
use smallvec::SmallVec;

use super::code::Code;
use super::machine::VECTORS;
use super::stretch::STRETCH;
use super::sums::{Lanewise, Outputs, RUN, Run};
use super::truths::{Row, Truths};
use crate::engine::vector::Lanes;

const VECTOR_BYTES: usize = 64;
const STEP_BYTES: usize = VECTORS * VECTOR_BYTES;

/// What the first vector registers hold. They are loaded from a [`State`], and go back to it.
#[derive(Clone, Copy)]
enum Kept {
    Zero,
    One,
    Half,
    /// The number of vectors in a step.
    Vectors,
    /// Σ q.
    Failures,
    MostQ,
    LeastP,
    /// See [`Lanes::most_bits`].
    MostBits,
}

const KEPT: usize = Kept::MostBits as usize + 1;

/// What a routine keeps from one run to the next. A vector of doubles is the first half of its row.
#[repr(C, align(64))]
pub(super) struct State<T>([[T; 16]; KEPT]);

impl<T: Lanes> State<T> {
    #[inline(always)]
    pub fn new() -> Self {
        let mut rows = [[T::ZERO; 16]; KEPT];
        rows[Kept::One as usize] = [T::ONE; 16];
        rows[Kept::Half as usize] = [T::of(0.5); 16];
        rows[Kept::Vectors as usize] = [T::of(VECTORS as f64); 16];
        rows[Kept::LeastP as usize] = [T::ONE; 16];
        Self(rows)
    }

    #[inline(always)]
    pub fn take_failures(&mut self) -> [T; 16] {
        std::mem::replace(&mut self.0[Kept::Failures as usize], [T::ZERO; 16])
    }

    #[inline(always)]
    pub fn finish(&self, sums: &mut Lanewise<T>) {
        sums.most_q = self.0[Kept::MostQ as usize];
        sums.least_p = self.0[Kept::LeastP as usize];
        sums.is_in_range = T::bits_within(&self.0[Kept::MostBits as usize], T::ONE);
    }
}

/// Proof that the processor has those instructions.
#[derive(Clone, Copy)]
pub(super) struct Avx512(());

impl Avx512 {
    pub fn of(arch: Arch) -> Option<Self> {
        match arch {
            #[cfg(target_arch = "x86_64")]
            Arch::V4(_) => Some(Self(())),
            _ => None,
        }
    }
}

pub(super) struct Routine {
    pub outputs: Outputs,
    /// Whether it records the leaves' truths.
    pub with_counts: bool,
    code: Mmap,
    leaves: usize,
    lanes: usize,
}

impl Routine {
    pub const fn lanes<T>() -> usize {
        VECTOR_BYTES / size_of::<T>()
    }

    /// `None` for logits, if the registers are too few, or if the system refuses to run new code.
    pub fn new<T: Lanes>(
        _: Avx512,
        code: &Code,
        outputs: Outputs,
        with_counts: bool,
    ) -> Option<Self> {
        (!code.logits.contains(&true)).then_some(())?;
        let bytes = translate::translate::<T>(code, outputs, with_counts)?;

        // The pages are never writable and executable at once.
        let mut pages = MmapMut::map_anon(bytes.len()).ok()?;
        pages.copy_from_slice(&bytes);
        Some(Self {
            outputs,
            with_counts,
            code: pages.make_exec().ok()?,
            leaves: code.logits.len(),
            lanes: Self::lanes::<T>(),
        })
    }

    /// Fills the `run` from some `steps` of the leaves' `lines`. The `truths` must mark the
    /// groundings, in the plain order of bits.
    #[inline(always)]
    pub fn run<T: Lanes>(
        &self,
        lines: &[&[T]],
        steps: Range<usize>,
        state: &mut State<T>,
        truths: &mut [Row],
        run: &mut Run<T>,
    ) {
        let width = VECTORS * self.lanes;
        let end = steps.end * width;
        assert_eq!(self.lanes, Self::lanes::<T>());
        assert!((1..=RUN).contains(&steps.len()) && end <= STRETCH);
        assert!(lines.len() == self.leaves && lines.iter().all(|line| line.len() >= end));
        assert!(truths.len() > Truths::<T>::groundings_row(self.leaves));

        let starts: SmallVec<[*const T; 16]> = lines.iter().map(|line| line.as_ptr()).collect();
        let bits = &mut truths.as_flattened_mut()[steps.start * width / 8..];
        let bytes = steps.start * STEP_BYTES..steps.end * STEP_BYTES;

        #[cfg(target_arch = "x86_64")]
        #[allow(unsafe_code)]
        // SAFETY: the code is what `translate` wrote for this signature, and `new` had proof
        // that the processor can run it. It touches the state, and these steps' parts of the lines,
        // the rows and the run, which the assertions above found to be there.
        unsafe {
            type Function<T> = unsafe extern "sysv64" fn(
                *const *const T,
                usize,
                usize,
                *mut State<T>,
                *mut u8,
                *mut T,
            );
            let function: Function<T> = std::mem::transmute(self.code.as_ptr());
            function(
                starts.as_ptr(),
                bytes.start,
                bytes.end,
                state,
                bits.as_mut_ptr(),
                run.all().as_mut_ptr(),
            );
        }
        #[cfg(not(target_arch = "x86_64"))]
        let _unused = (&self.code, starts, bytes, state, bits, run);
    }
}
