//! Gives each leaf's numbers along a stretch side by side: in place where they lie so, and else in
//! a copy.

use smallvec::SmallVec;

use super::machine::WIDEST_STEP;
use super::prefetch::prefetch;
use super::{Scan, Strided};
use crate::engine::vector::Real;

/// How many lanes of a transposed atom are copied together.
const ABREAST: usize = 8;

pub(super) struct Lines<'a, T> {
    scan: &'a Scan,
    /// By leaf.
    tables: Vec<&'a [T]>,
    copies: Vec<Vec<T>>,
    /// How far apart two rows of a copy are.
    pitch: usize,
}

impl<'a, T: Real> Lines<'a, T> {
    pub fn new(scan: &'a Scan, tables: Vec<&'a [T]>) -> Self {
        Self {
            scan,
            copies: vec![Vec::new(); tables.len()],
            tables,
            pitch: 0,
        }
    }

    /// Copies the transposed leaves for `rows` stretches of `len` lanes, the first of which begins
    /// at the objects `first`.
    pub fn prepare_band(&mut self, first: &[u32], rows: usize, len: usize) {
        // Rows that lay a multiple of 4 KiB apart would compete for the same sets of the cache.
        self.pitch = len.next_multiple_of(WIDEST_STEP) + 16;

        let scan = self.scan;
        for ((leaf, table), copy) in scan.leaves.iter().zip(&self.tables).zip(&mut self.copies) {
            let across = leaf.strides[scan.lane];
            if across > 1 {
                let down = scan.others.first().map_or(0, |&row| leaf.strides[row]);
                copy.resize(copy.len().max(rows * self.pitch), T::ZERO);
                let copy = &mut copy[..rows * self.pitch];
                let values = &table[leaf.offset(first)..];
                transpose(values, [across, down], len, copy, self.pitch);
            }
        }
    }

    /// The lines of one row of that band, whose stretch begins at the objects `first`.
    pub fn row(&mut self, first: &[u32], row: usize, len: usize) -> SmallVec<[&[T]; 16]> {
        let lane = self.scan.lane;
        let pitch = self.pitch;
        let padded = len.next_multiple_of(WIDEST_STEP);

        let leaves = self.scan.leaves.iter().zip(&self.tables);
        let mut lines = SmallVec::new();
        for ((leaf, &table), copy) in leaves.zip(&mut self.copies) {
            lines.push(match leaf.strides[lane] {
                0 | 1 => along(leaf, lane, &table[leaf.offset(first)..], padded, copy),
                _ => &copy[row * pitch..][..padded],
            });
        }
        lines
    }
}

/// The line of a leaf that is constant along the lanes, or lies along them from the start of
/// `values`.
fn along<'v, T: Real>(
    leaf: &Strided,
    lane: usize,
    values: &'v [T],
    padded: usize,
    copy: &'v mut Vec<T>,
) -> &'v [T] {
    let is_constant = leaf.strides[lane] == 0;
    // The spare lanes hold the table's next numbers, which are harmless.
    if let Some(line) = values.get(..padded).filter(|_| !is_constant) {
        return line;
    }

    copy.clear();
    if !is_constant {
        copy.extend_from_slice(values);
    }
    copy.resize(padded, values[0]);
    copy
}

/// `across` and `down` are the steps in `values` from lane to lane and from row to row.
fn transpose<T: Copy>(
    values: &[T],
    [across, down]: [usize; 2],
    len: usize,
    copy: &mut [T],
    pitch: usize,
) {
    let rows = copy.len() / pitch;
    let whole = if down == 1 { len - len % ABREAST } else { 0 };

    for first in (0..whole).step_by(ABREAST) {
        let columns: [&[T]; ABREAST] = std::array::from_fn(|lane| {
            let start = (first + lane) * across;
            let later = values.as_ptr().wrapping_add(start + 2 * ABREAST * across);
            for bytes in (0..rows * size_of::<T>() + 63).step_by(64) {
                prefetch(later.addr() + bytes);
            }
            &values[start..][..rows]
        });
        for row in 0..rows {
            let lanes = columns.map(|column| column[row]);
            copy[row * pitch + first..][..ABREAST].copy_from_slice(&lanes);
        }
    }

    for lane in whole..len {
        for row in 0..rows {
            copy[row * pitch + lane] = values[lane * across + row * down];
        }
    }
}
