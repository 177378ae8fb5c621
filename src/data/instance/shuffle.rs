//! The same beliefs on other atoms: a baseline for how much consistency comes from the numbers
//! alone.

use std::borrow::Cow;

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustc_hash::FxHashSet;

use super::{GroundAtom, Instance};
use crate::data::structure::{Sparse, Store, Table};

impl Instance<'_> {
    /// Each relation's beliefs dealt out again among its atoms. A draw moves whole, and `given`
    /// facts and skipped atoms stay where they are. The tables must be stored.
    pub fn shuffled(&self, seed: u64) -> crate::Result<Instance<'_>> {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut tables: Vec<Table<'_>> = self.tables.iter().map(Table::borrowed).collect();
        let mut likeliest = self.likeliest.clone();
        for first in (0..self.theory.relations().len())
            .filter(|&relation| !self.theory.relations[relation].given)
        {
            let family = self
                .theory
                .categorical_of(first)
                .map_or(vec![first], |draw| {
                    self.theory.categoricals[draw].relations().to_vec()
                });
            if family[0] != first {
                continue;
            }
            let key = |offset: u64| {
                self.categorical_key(GroundAtom {
                    relation: first,
                    offset,
                })
                .map_or(offset, |key| key.offset)
            };
            let mut keys: Vec<u64> = family
                .iter()
                .flat_map(|&r| self.tables[r].entries())
                .map(|(offset, _)| key(offset))
                .collect();
            keys.sort_unstable();
            keys.dedup();
            let mut targets = keys.clone();
            if family.iter().all(|&relation| {
                self.tables[relation].sparse().is_some() && !self.tables[relation].skips()
            }) {
                let mut taken = FxHashSet::default();
                let fresh =
                    std::iter::repeat_with(|| key(rng.random_range(0..self.tables[first].cells())));
                targets = fresh
                    .filter(|&target| taken.insert(target))
                    .take(keys.len())
                    .collect();
            } else {
                targets.shuffle(&mut rng);
            }
            let moved = |table: &Table<'_>| {
                let place = |offset: u64| {
                    offset - key(offset)
                        + targets[keys.partition_point(|&known| known < key(offset))]
                };
                let mut entries: Vec<(u64, f64)> = table
                    .entries()
                    .map(|(offset, value)| (place(offset), value))
                    .collect();
                entries.sort_unstable_by_key(|entry| entry.0);
                let (offsets, values): (Vec<u64>, Vec<f64>) = entries.into_iter().unzip();
                let store = match table.sparse() {
                    Some(_) => {
                        Store::Sparse(Cow::Owned(Sparse::new(&table.shape, offsets, values)))
                    }
                    None => Store::Dense(values.into()),
                };
                Table {
                    fill: table.fill,
                    ..Table::new(table.shape.clone(), store, table.scale)
                }
            };
            for &relation in &family {
                (tables[relation], likeliest[relation]) = (
                    moved(&self.tables[relation]),
                    self.likeliest[relation].as_ref().map(moved),
                );
            }
        }
        let mut instance = Instance {
            tables,
            likeliest,
            ..self.view(self.theory, self.constants.clone())
        };
        instance.retrace().map(|()| instance)
    }
}
