//! Lists of different lengths in one allocation: the compressed rows of a sparse matrix.

use std::ops::Index;

pub(super) struct SparseRows<T> {
    entries: Vec<T>,
    /// Where each row starts, and then where the last one ends.
    starts: Vec<usize>,
}

impl<T: Copy + Default> SparseRows<T> {
    pub fn new() -> Self {
        Self {
            entries: Vec::new(),
            starts: vec![0],
        }
    }

    /// Sorts entries into the rows that they name. Within a row they keep their order.
    pub fn grouped(row_count: usize, entries: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        let mut starts = vec![0; row_count + 1];
        for (row, _) in entries.clone() {
            starts[row as usize + 1] += 1;
        }
        for row in 0..row_count {
            starts[row + 1] += starts[row];
        }

        let mut free = starts.clone();
        let mut sorted = vec![T::default(); starts[row_count]];
        for (row, entry) in entries {
            sorted[free[row as usize]] = entry;
            free[row as usize] += 1;
        }
        Self {
            entries: sorted,
            starts,
        }
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = T>) {
        self.entries.extend(row);
        self.starts.push(self.entries.len());
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Those of all the rows.
    pub fn entries(&self) -> &[T] {
        &self.entries
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &[T]> + ExactSizeIterator {
        self.starts
            .windows(2)
            .map(|ends| &self.entries[ends[0]..ends[1]])
    }
}

impl<T> Index<usize> for SparseRows<T> {
    type Output = [T];

    fn index(&self, row: usize) -> &[T] {
        &self.entries[self.starts[row]..self.starts[row + 1]]
    }
}
