//! Asks for the atoms of later steps, so that memory and arithmetic overlap.
//!
//! A core can wait for only so many cache lines at once, and it drops or delays the requests past
//! that. So a step's requests are spread evenly over its instructions.

use crate::engine::vector::{CACHE_LINE, prefetch};

/// About how many bytes are on their way at once, over all the lines.
const IN_FLIGHT: usize = 10 << 10;
/// The bounds on how far ahead one line is asked for.
const NEAREST: usize = 1 << 10;
const FURTHEST: usize = 4 << 10;

/// The bytes of one request.
const PAIR: usize = 2 * CACHE_LINE;

/// How many bytes ahead each of so many `lines` is asked for.
pub(super) fn distance(lines: usize) -> usize {
    (IN_FLIGHT / lines).clamp(NEAREST, FURTHEST)
}

/// Sets `addresses` to those that the first step asks for. They may lie past the end of a line.
pub(super) fn list_addresses<T>(lines: &[&[T]], step_bytes: usize, addresses: &mut Vec<usize>) {
    let ahead = distance(lines.len());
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
