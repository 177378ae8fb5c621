//! Listed atoms grouped by one argument, for joins.

use crate::structure::Table;

pub(crate) struct Index {
    arity: usize,
    /// Where each object's tuples begin, and one entry more for the end.
    starts: Vec<usize>,
    tuples: Vec<u32>,
}

impl Index {
    /// A counting sort of the table's tuples by the argument at `position`.
    pub(super) fn new(table: &Table<'_>, position: usize) -> Self {
        let offsets = table.sparse().map_or(&[][..], |sparse| &sparse.offsets);
        let arity = table.shape.len();
        let stride: u64 = table.shape[position + 1..].iter().map(|&size| size as u64).product();
        let key = |offset: u64| (offset / stride % table.shape[position] as u64) as usize;
        let mut starts = vec![0; table.shape[position] + 1];
        offsets.iter().for_each(|&offset| starts[key(offset) + 1] += 1);
        (1..starts.len()).for_each(|object| starts[object] += starts[object - 1]);
        let mut next = starts.clone();
        let mut tuples = vec![0; offsets.len() * arity];
        for &offset in offsets {
            let place = &mut next[key(offset)];
            let mut rest = offset;
            for (arg, &size) in tuples[*place * arity..][..arity].iter_mut().zip(&table.shape).rev() {
                (*arg, rest) = ((rest % size as u64) as u32, rest / size as u64);
            }
            *place += 1;
        }
        Self { arity, starts, tuples }
    }

    /// The tuples that have `object` at the indexed position, end to end.
    #[inline]
    pub fn with(&self, object: u32) -> &[u32] {
        &self.tuples[self.starts[object as usize] * self.arity..self.starts[object as usize + 1] * self.arity]
    }

    /// All the tuples, end to end.
    pub fn all(&self) -> &[u32] {
        &self.tuples
    }
}
