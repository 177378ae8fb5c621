//! A relation's listed atoms, arranged for joins.

use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use crate::data::structure::Table;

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
        let offsets = table.sparse().map_or(&[][..], |sparse| &sparse.offsets);
        let shape = &table.shape;
        let strides: Vec<u64> = (1..=shape.len())
            .map(|next| shape[next..].iter().map(|&n| n as u64).product())
            .collect();
        let values: u64 = keys
            .iter()
            .map(|&position| shape[position] as u64)
            .product();
        // The table is sorted this way already, and knows where its rows begin.
        if let Some(sparse) = table.sparse().filter(|_| target == keys.len()) {
            let rows = || sparse.starts.windows(2).zip(0u32..);
            if target == 0 {
                let objects: Vec<u32> = rows()
                    .filter(|(row, _)| row[0] < row[1])
                    .map(|(_, first)| first)
                    .collect();
                return Self {
                    keys: None,
                    starts: vec![0, objects.len()],
                    objects,
                };
            } else if keys == [0] && shape.len() == 2 {
                let mut objects = Vec::with_capacity(offsets.len());
                for (row, first) in rows() {
                    objects.extend(
                        offsets[row[0]..row[1]]
                            .iter()
                            .map(|offset| (offset - u64::from(first) * strides[0]) as u32),
                    );
                }
                return Self {
                    keys: None,
                    starts: sparse.starts.clone(),
                    objects,
                };
            }
        }
        let pair = |&offset: &u64| {
            let arg = |position: usize| offset / strides[position] % shape[position] as u64;
            keys.iter().chain([&target]).fold(0, |number, &position| {
                number * shape[position] as u64 + arg(position)
            })
        };
        let mut pairs: Vec<u64> = offsets.par_iter().with_min_len(1 << 14).map(pair).collect();
        pairs.par_sort_unstable();
        pairs.dedup();
        let size = shape[target] as u64;
        let every = values <= 4 * pairs.len() as u64 + 1024 || keys.len() < 2;
        let mut found = Vec::new();
        let mut starts = Vec::new();
        let mut objects = Vec::with_capacity(pairs.len());
        for (key, object) in pairs
            .into_iter()
            .map(|pair| (pair / size, (pair % size) as u32))
        {
            if every {
                starts.resize(key as usize + 1, objects.len());
            } else if found.last() != Some(&key) {
                found.push(key);
                starts.push(objects.len());
            }
            objects.push(object);
        }
        starts.resize(
            if every { values as usize } else { found.len() } + 1,
            objects.len(),
        );
        Self {
            keys: (!every).then_some(found),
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
