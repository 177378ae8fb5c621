//! Asks for the atoms of later steps, so that memory and arithmetic overlap.
//!
//! A core can wait for only so many cache lines at once, and it drops or delays the requests past
//! that. So a step's requests are spread evenly over its instructions.

/// About how many bytes are on their way at once, over all the lines.
const IN_FLIGHT: usize = 10 << 10;
/// The bounds on how far ahead one line is asked for.
const NEAREST: usize = 1 << 10;
const FURTHEST: usize = 4 << 10;

const CACHE_LINE: usize = 64;
/// The bytes of one request.
const PAIR: usize = 2 * CACHE_LINE;

/// Sets `addresses` to those that the first step asks for. They may lie past the end of a line.
pub(super) fn list_addresses<T>(lines: &[&[T]], step_bytes: usize, addresses: &mut Vec<usize>) {
    let ahead = (IN_FLIGHT / lines.len()).clamp(NEAREST, FURTHEST);
    addresses.clear();
    for line in lines {
        let first = line.as_ptr().addr() + ahead;
        addresses.extend((first..first + step_bytes).step_by(PAIR));
    }
}

#[derive(Clone, Copy)]
pub(super) struct Prefetcher<'a> {
    /// Those that are left to ask for, as the first step would.
    addresses: &'a [usize],
    offset: usize,
    each_turn: usize,
}

impl<'a> Prefetcher<'a> {
    /// For steps that each take so many `turns`.
    #[inline(always)]
    pub fn new(addresses: &'a [usize], turns: usize) -> Self {
        Self {
            addresses,
            offset: 0,
            each_turn: addresses.len().div_ceil(turns),
        }
    }

    /// For the step that lies so many bytes after the first.
    #[inline(always)]
    pub fn at(self, offset: usize) -> Self {
        Self { offset, ..self }
    }

    #[inline(always)]
    pub fn take_turn(&mut self) {
        for _ in 0..self.each_turn {
            let Some(address) = self.addresses.split_off_first() else {
                return;
            };
            prefetch(address + self.offset);
            prefetch(address + self.offset + CACHE_LINE);
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
#[inline(always)]
pub(super) fn prefetch(address: usize) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 has the instruction. It is a hint that reads nothing, so any address
    // will do.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(address)) }
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn prefetch(_address: usize) {}
