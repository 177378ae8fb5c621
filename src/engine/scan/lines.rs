//! Gives each leaf's numbers along a stretch side by side: in place where they lie so, and else in
//! a copy.

use pulp::Arch;
use smallvec::SmallVec;

use super::layout::Place;
use super::machine::{Aligned, WIDEST_STEP};
use super::transpose::Band;
use super::{Scan, Strided};
use crate::engine::vector::Real;

pub(super) struct Lines<'a, T> {
    scan: &'a Scan,
    sources: Vec<Source<'a, T>>,
    /// How far apart two rows of a transposed copy are.
    pitch: usize,
}

/// One leaf's numbers.
struct Source<'a, T> {
    leaf: &'a Strided,
    table: &'a [T],
    copy: Aligned<T>,
    /// The first offset of what [`Self::gather`] last copied, and its rows and lanes.
    gathered: Option<[usize; 3]>,
}

impl<'a, T: Real> Lines<'a, T> {
    /// `tables` has that of each leaf.
    pub fn new(scan: &'a Scan, tables: Vec<&'a [T]>) -> Self {
        let source = |(leaf, table)| Source {
            leaf,
            table,
            copy: Aligned::new(0),
            gathered: None,
        };
        Self {
            scan,
            sources: scan.leaves.iter().zip(tables).map(source).collect(),
            pitch: 0,
        }
    }

    /// Copies the transposed leaves.
    pub fn prepare(&mut self, arch: Arch, unit: &Place) {
        let Place { rows, len, .. } = *unit;
        // Rows that lay a multiple of 4 KiB apart would compete for the same sets of the cache.
        self.pitch = match self.scan.layout.stretch_rows {
            1 => len.next_multiple_of(WIDEST_STEP) + 16,
            _ => len,
        };

        for source in &mut self.sources {
            let [across, down] = self.scan.layout.steps(source.leaf);
            if across > 1 {
                let band = Band {
                    values: &source.table[source.leaf.offset(&unit.first)..],
                    across,
                    down,
                    rows,
                    len,
                };
                source.copy.grow(rows * self.pitch + WIDEST_STEP);
                band.transpose(arch, &mut source.copy, self.pitch);
            }
        }
    }

    /// The lines of a stretch, which begins at this `row` of that unit. They go on to the end of a
    /// step, with numbers that are harmless.
    pub fn stretch(&mut self, place: &Place, row: usize) -> SmallVec<[&[T]; 16]> {
        let Place { rows, len, .. } = *place;
        let padded = (rows * len).next_multiple_of(WIDEST_STEP);
        let mut lines = SmallVec::new();
        for source in &mut self.sources {
            let steps @ [across, down] = self.scan.layout.steps(source.leaf);
            let offset = source.leaf.offset(&place.first);
            let is_contiguous = across == 1 && (down == len || rows == 1);

            lines.push(match source.table.get(offset..offset + padded) {
                Some(line) if is_contiguous => line,
                _ if across > 1 => &source.copy[row * self.pitch..][..padded],
                _ => &source.gather([offset, rows, len], steps)[..padded],
            });
        }
        lines
    }
}

impl<T: Real> Source<'_, T> {
    /// Copies rows that are each constant or contiguous, one after another.
    fn gather(&mut self, place: [usize; 3], [across, down]: [usize; 2]) -> &[T] {
        // A leaf without the band's variable is the same in every stretch.
        if self.gathered.replace(place) == Some(place) {
            return &self.copy;
        }

        let [offset, rows, len] = place;
        self.copy.grow(rows * len + WIDEST_STEP);
        for (row, line) in self.copy.chunks_mut(len).take(rows).enumerate() {
            let values = &self.table[offset + row * down..];
            match across {
                0 => line.fill(values[0]),
                _ => line.copy_from_slice(&values[..len]),
            }
        }
        &self.copy
    }
}
