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
    /// Each relation's beliefs dealt out again among its atoms. A categorical variable moves whole,
    /// and `given` facts and skipped atoms stay where they are. The tables must be stored.
    pub fn shuffled(&self, seed: u64) -> crate::Result<Instance<'_>> {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut instance = self.view(self.theory, self.constants.clone());

        for (first, relation) in self.theory.relations().iter().enumerate() {
            let family = self.theory.family(first);
            if relation.given || family[0] != first {
                continue;
            }

            let keys = self.stored_keys(&family);
            let targets = self.random_targets(&family, &keys, &mut rng);
            let destination = |offset: u64| {
                let key = self.key_offset(first, offset);
                offset - key + targets[keys.partition_point(|&known| known < key)]
            };
            for &member in &family {
                instance.tables[member] = moved(&self.tables[member], destination);
                instance.likeliest[member] = self.likeliest[member]
                    .as_ref()
                    .map(|table| moved(table, destination));
            }
        }

        instance.derive_again()?;
        Ok(instance)
    }

    /// The offset that stands for an atom's variable: its own, or its first outcome's.
    fn key_offset(&self, relation: usize, offset: u64) -> u64 {
        self.categorical_key(GroundAtom { relation, offset })
            .map_or(offset, |key| key.offset)
    }

    /// The variables of which some atom is stored, ascending.
    fn stored_keys(&self, family: &[usize]) -> Vec<u64> {
        let mut keys: Vec<u64> = family
            .iter()
            .flat_map(|&relation| self.tables[relation].entries())
            .map(|(offset, _)| self.key_offset(family[0], offset))
            .collect();
        keys.sort_unstable();
        keys.dedup();
        keys
    }

    /// Where each of the variables `keys` goes.
    fn random_targets(&self, family: &[usize], keys: &[u64], rng: &mut ChaCha8Rng) -> Vec<u64> {
        let unlisted_have_beliefs = family
            .iter()
            .map(|&relation| &self.tables[relation])
            .all(|table| table.sparse().is_some() && !table.skips());
        if !unlisted_have_beliefs {
            let mut targets = keys.to_vec();
            targets.shuffle(rng);
            return targets;
        }

        // The unlisted atoms take part too, so a listed belief may land anywhere.
        let cells = self.tables[family[0]].cells();
        let mut taken = FxHashSet::default();
        std::iter::repeat_with(|| self.key_offset(family[0], rng.random_range(0..cells)))
            .filter(|&target| taken.insert(target))
            .take(keys.len())
            .collect()
    }
}

/// The table with each stored number at the `destination` of its offset.
fn moved(table: &Table<'_>, destination: impl Fn(u64) -> u64) -> Table<'static> {
    let mut entries: Vec<(u64, f64)> = table
        .entries()
        .map(|(offset, value)| (destination(offset), value))
        .collect();
    entries.sort_unstable_by_key(|&(offset, _)| offset);

    let (offsets, values): (Vec<u64>, Vec<f64>) = entries.into_iter().unzip();
    let store = match table.sparse() {
        Some(_) => Store::Sparse(Cow::Owned(Sparse::new(&table.shape, offsets, values))),
        None => Store::Dense(values.into()),
    };
    Table {
        fill: table.fill,
        ..Table::new(table.shape.clone(), store, table.scale)
    }
}
