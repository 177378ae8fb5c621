//! Which atoms a structure has beliefs in, so that a comparison can tell what a later one lacks.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Instance;
use crate::data::structure::Domain;

#[derive(Clone, Debug, Default)]
pub(crate) struct Scope {
    /// By sort.
    domains: Vec<Domain>,
    /// By relation; `None` for one that is not in use, or holds no beliefs.
    relations: Vec<Option<Atoms>>,
}

#[derive(Clone, Debug)]
struct Atoms {
    sorts: Vec<usize>,
    /// The ascending offsets of those that have a belief, if the others are skipped.
    listed: Option<Vec<u64>>,
}

impl Scope {
    pub fn of(instance: &Instance<'_>) -> Self {
        let theory = instance.theory;
        let tables = theory
            .relations()
            .iter()
            .zip(&instance.tables)
            .zip(theory.used_relations());
        let relations = tables.map(|((relation, table), is_used)| {
            let listed = table
                .sparse()
                .filter(|_| table.skips())
                .map(|sparse| sparse.offsets.clone());
            (is_used && !relation.given).then(|| Atoms {
                sorts: relation.sorts.clone(),
                listed,
            })
        });
        let domains = instance
            .domains
            .iter()
            .map(|domain| domain.as_ref().clone());
        Self {
            domains: domains.collect(),
            relations: relations.collect(),
        }
    }

    /// By relation, the share of this structure's atoms that `other` has beliefs in too.
    pub fn shares_in(&self, other: &Self) -> Vec<f64> {
        let objects: Vec<_> = self
            .domains
            .iter()
            .zip(&other.domains)
            .map(|(own, theirs)| matched(own, theirs))
            .collect();
        let share = |pair: (&Option<Atoms>, &Option<Atoms>)| match pair {
            (Some(own), Some(theirs)) => self.share(own, other, theirs, &objects),
            _ => 1.0,
        };
        self.relations
            .iter()
            .zip(&other.relations)
            .map(share)
            .collect()
    }

    /// `objects` has, by sort, the number that each of this structure's objects has in `other`.
    fn share(
        &self,
        own: &Atoms,
        other: &Self,
        theirs: &Atoms,
        objects: &[Vec<Option<u64>>],
    ) -> f64 {
        let cells: f64 = own
            .sorts
            .iter()
            .map(|&sort| self.domains[sort].len() as f64)
            .product();

        let (shared, all) = match (&own.listed, &theirs.listed) {
            (None, None) => {
                let shared = own
                    .sorts
                    .iter()
                    .map(|&sort| objects[sort].iter().flatten().count() as f64);
                (shared.product(), cells)
            }
            (None, Some(listed)) => {
                let known: Vec<FxHashSet<u64>> = objects
                    .iter()
                    .map(|sort| sort.iter().flatten().copied().collect())
                    .collect();
                let is_known = |&&offset: &&u64| {
                    other
                        .arguments(theirs, offset)
                        .all(|(sort, object)| known[sort].contains(&object))
                };
                (listed.iter().filter(is_known).count() as f64, cells)
            }
            (Some(listed), _) => {
                let is_shared = |&&offset: &&u64| {
                    let moved = self.offset_in(other, own, offset, objects);
                    moved.is_some_and(|moved| {
                        theirs
                            .listed
                            .as_ref()
                            .is_none_or(|all| all.binary_search(&moved).is_ok())
                    })
                };
                (
                    listed.iter().filter(is_shared).count() as f64,
                    listed.len() as f64,
                )
            }
        };
        if all == 0.0 { 1.0 } else { shared / all }
    }

    /// The sort and the object of each argument of an atom, the last first.
    fn arguments(&self, atoms: &Atoms, mut offset: u64) -> impl Iterator<Item = (usize, u64)> {
        atoms.sorts.iter().rev().map(move |&sort| {
            let size = self.domains[sort].len() as u64;
            let object = offset % size;
            offset /= size;
            (sort, object)
        })
    }

    /// The offset that an atom has in `other`, if that has all its objects.
    fn offset_in(
        &self,
        other: &Self,
        atoms: &Atoms,
        offset: u64,
        objects: &[Vec<Option<u64>>],
    ) -> Option<u64> {
        let mut moved = 0;
        let mut stride = 1;
        for (sort, object) in self.arguments(atoms, offset) {
            moved += stride * objects[sort][object as usize]?;
            stride *= other.domains[sort].len() as u64;
        }
        Some(moved)
    }
}

/// For each object of `own`, its number in `other`.
fn matched(own: &Domain, other: &Domain) -> Vec<Option<u64>> {
    if let (Domain::Named(own), Domain::Named(other)) = (own, other) {
        let numbers: FxHashMap<&String, u64> = other.iter().zip(0..).collect();
        return own.iter().map(|name| numbers.get(name).copied()).collect();
    }
    // Objects without names can be matched only by their places.
    (0..own.len())
        .map(|object| (object < other.len()).then_some(object as u64))
        .collect()
}
