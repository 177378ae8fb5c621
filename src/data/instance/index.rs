//! A relation's listed atoms, arranged for joins.

use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use crate::data::structure::{Sparse, Table};

/// For each value of some arguments, the objects that are listed with it at one other.
pub(crate) struct Index {
    /// The row-major numbers of the values that occur, unless there is a row for every value.
    keys: Option<Vec<u64>>,
    /// Where each row begins, and one entry more for the end.
    starts: Vec<usize>,
    objects: Vec<u32>,
}

impl Index {
    fn new(table: &Table<'_>, keys: &[usize], target: usize) -> Self {
        // In two cases the table is sorted this way already, and knows where its rows begin.
        match table.sparse() {
            Some(sparse) if keys.is_empty() && target == 0 => Self::of_first_arguments(sparse),
            Some(sparse) if keys == [0] && target == 1 && table.shape.len() == 2 => {
                Self::of_matrix_rows(sparse, table.shape[1] as u64)
            }
            _ => Self::by_sorting(table, keys, target),
        }
    }

    /// One row, of the objects that are the first argument of some atom.
    fn of_first_arguments(sparse: &Sparse) -> Self {
        let objects: Vec<u32> = sparse
            .starts
            .windows(2)
            .zip(0u32..)
            .filter(|(row, _)| row[0] < row[1])
            .map(|(_, first)| first)
            .collect();
        Self {
            keys: None,
            starts: vec![0, objects.len()],
            objects,
        }
    }

    /// The second arguments of a binary relation, by the first.
    fn of_matrix_rows(sparse: &Sparse, width: u64) -> Self {
        let mut objects = Vec::with_capacity(sparse.offsets.len());
        for (row, first) in sparse.starts.windows(2).zip(0u64..) {
            let offsets = &sparse.offsets[row[0]..row[1]];
            objects.extend(offsets.iter().map(|offset| (offset - first * width) as u32));
        }
        Self {
            keys: None,
            starts: sparse.starts.clone(),
            objects,
        }
    }

    fn by_sorting(table: &Table<'_>, keys: &[usize], target: usize) -> Self {
        let pairs = sorted_projections(table, &[keys, &[target]].concat());
        let size = table.shape[target] as u64;

        // A row for every key saves a search, unless most of them would be empty.
        let all_keys: u64 = keys
            .iter()
            .map(|&position| table.shape[position] as u64)
            .product();
        let has_every_row = keys.len() < 2 || all_keys <= 4 * pairs.len() as u64 + 1024;

        let mut occurring = Vec::new();
        let mut starts = Vec::new();
        let mut objects = Vec::with_capacity(pairs.len());
        for pair in pairs {
            let key = pair / size;
            if has_every_row {
                starts.resize(key as usize + 1, objects.len());
            } else if occurring.last() != Some(&key) {
                occurring.push(key);
                starts.push(objects.len());
            }
            objects.push((pair % size) as u32);
        }

        let rows = if has_every_row {
            all_keys as usize
        } else {
            occurring.len()
        };
        starts.resize(rows + 1, objects.len());
        Self {
            keys: (!has_every_row).then_some(occurring),
            starts,
            objects,
        }
    }

    /// Ascending. `key` is the row-major number of the other arguments.
    #[inline]
    pub fn row(&self, key: u64) -> &[u32] {
        match self
            .keys
            .as_ref()
            .map_or(Ok(key as usize), |keys| keys.binary_search(&key))
        {
            Ok(row) => &self.objects[self.starts[row]..self.starts[row + 1]],
            Err(_) => &[],
        }
    }

    /// The keys of the rows with `least` objects or more, with their lengths.
    pub fn long_rows(&self, least: usize) -> impl Iterator<Item = (u64, usize)> {
        let rows = self
            .starts
            .windows(2)
            .map(|row| row[1] - row[0])
            .enumerate()
            .filter(move |&(_, len)| len >= least);
        rows.map(|(row, len)| (self.keys.as_ref().map_or(row as u64, |keys| keys[row]), len))
    }
}

/// The row-major numbers of the listed atoms' arguments at `positions`, ascending and distinct.
fn sorted_projections(table: &Table<'_>, positions: &[usize]) -> Vec<u64> {
    let offsets = table.sparse().map_or(&[][..], |sparse| &sparse.offsets);
    let sizes: Vec<u64> = table.shape.iter().map(|&size| size as u64).collect();
    let strides: Vec<u64> = (1..=sizes.len())
        .map(|next| sizes[next..].iter().product())
        .collect();

    let project = |&offset: &u64| {
        positions.iter().fold(0, |number, &position| {
            number * sizes[position] + offset / strides[position] % sizes[position]
        })
    };
    let mut numbers: Vec<u64> = offsets
        .par_iter()
        .with_min_len(1 << 14)
        .map(project)
        .collect();
    numbers.par_sort_unstable();
    numbers.dedup();
    numbers
}

/// The indexes of one table that have been asked for, by their keys and then their target.
#[derive(Default)]
pub(crate) struct Indexes(Mutex<Vec<(Vec<usize>, Arc<Index>)>>);

impl Indexes {
    /// `keys` must ascend.
    pub fn get(&self, table: &Table<'_>, keys: &[usize], target: usize) -> Arc<Index> {
        let made = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let name = [keys, &[target]].concat();
        if let Some((_, index)) = made().iter().find(|(known, _)| *known == name) {
            return index.clone();
        }
        // Not under the lock: a thread that waits for a parallel sort may take up a task that asks
        // here too.
        let index = Arc::new(Index::new(table, keys, target));
        made().push((name, index.clone()));
        index
    }
}
