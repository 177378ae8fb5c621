//! The atoms that an instance's tables list, as facts to join.

use std::ops::Range;
use std::sync::Arc;

use super::join::{Choices, Probes};
use super::{Cube, Facts, Indexer, Join, Row};
use crate::data::instance::{Index, Indexes, Instance};
use crate::data::structure::Table;
use crate::lang::theory::{Atom, Quantified};

/// A relation that lists where some instance of an inner quantifier can matter. It is numbered
/// after the theory's.
pub(crate) struct Derived {
    /// The quantifier's first variable, which no other has.
    pub(super) variable: usize,
    pub(super) atom: Atom,
    pub(super) table: Table<'static>,
    pub(super) indexes: Indexes,
}

#[derive(Clone, Copy)]
pub(crate) struct Catalog<'a> {
    pub instance: &'a Instance<'a>,
    pub derived: &'a [Derived],
}

impl<'a> Catalog<'a> {
    pub fn new(instance: &'a Instance<'a>) -> Self {
        Self {
            instance,
            derived: &[],
        }
    }

    fn table(&self, relation: usize) -> (&Table<'_>, &Indexes) {
        match relation.checked_sub(self.instance.tables.len()) {
            Some(place) => (&self.derived[place].table, &self.derived[place].indexes),
            None => (
                &self.instance.tables[relation],
                &self.instance.indexes[relation],
            ),
        }
    }

    /// How many atoms the relation lists; 0 if it is dense.
    pub fn listed(&self, relation: usize) -> f64 {
        self.table(relation)
            .0
            .sparse()
            .map_or(0, |sparse| sparse.offsets.len()) as f64
    }

    pub(super) fn derived_atom(&self, quantified: &Quantified) -> Option<Atom> {
        self.derived
            .iter()
            .find(|derived| derived.variable == quantified.variables[0])
            .map(|derived| derived.atom.clone())
    }
}

impl Indexer for Catalog<'_> {
    type Index = Arc<Index>;

    fn constants(&self) -> &[u32] {
        &self.instance.constants
    }

    fn shape(&self, relation: usize) -> &[usize] {
        &self.table(relation).0.shape
    }

    fn count(&self, relation: usize) -> f64 {
        self.listed(relation)
    }

    fn index(&self, relation: usize, keys: &[usize], target: usize) -> Option<Arc<Index>> {
        let (table, indexes) = self.table(relation);
        Some(indexes.get(table, keys, target))
    }
}

impl Facts<Arc<Index>> for Catalog<'_> {
    #[inline(always)]
    fn row<'a>(&'a self, index: &'a Arc<Index>, key: u64) -> Row<'a> {
        Row::Sorted(index.row(key))
    }

    fn contains(&self, relation: usize, first: u32, offset: u64) -> bool {
        self.table(relation)
            .0
            .sparse()
            .is_some_and(|sparse| sparse.find(first, offset).is_some())
    }
}

/// A join over listed atoms and whole domains, whose first choices can be shared out among threads.
pub(crate) struct ListedJoin {
    pub join: Join<Arc<Index>>,
    /// By variable of the sentence.
    pub sizes: Vec<usize>,
}

impl ListedJoin {
    pub fn new(catalog: &Catalog<'_>, sizes: &[usize], cube: Cube, variables: &[usize]) -> Self {
        Self {
            join: Join::new(catalog, cube, variables),
            sizes: sizes.to_vec(),
        }
    }

    pub fn depth(&self) -> usize {
        self.join.levels.len()
    }

    /// How many choices the first level has. The join must need no variable bound.
    pub fn width(&self, catalog: &Catalog<'_>) -> u64 {
        let objects = vec![0; self.sizes.len()];
        if self.join.begins(catalog, &objects) {
            self.reach(catalog, 0, &objects) as u64
        } else {
            0
        }
    }

    /// How many choices a level has, once those before it are bound.
    #[inline]
    pub fn reach(&self, catalog: &Catalog<'_>, level: usize, objects: &[u32]) -> usize {
        self.join.levels.get(level).map_or(1, |level| {
            level
                .open(
                    catalog,
                    self.sizes[level.variable],
                    objects,
                    &mut Probes::new(),
                )
                .len()
        })
    }

    /// Visits each assignment that extends `objects`, until `visit` returns false. Returns whether
    /// it saw them all.
    pub fn each(
        &self,
        catalog: &Catalog<'_>,
        objects: &mut [u32],
        mut visit: impl FnMut(&mut [u32]) -> bool,
    ) -> bool {
        self.join.each(catalog, &self.sizes, objects, &mut visit)
    }

    /// Adds to `found` the object of `variable` in each assignment that extends `objects`.
    pub fn gather(
        &self,
        catalog: &Catalog<'_>,
        objects: &mut [u32],
        variable: usize,
        found: &mut Vec<u32>,
    ) {
        self.each(catalog, objects, |objects| {
            found.push(objects[variable]);
            true
        });
    }

    /// Visits the assignments to the first `depth` variables, under a `window` within
    /// [`Self::width`].
    pub fn each_prefix(
        &self,
        catalog: &Catalog<'_>,
        depth: usize,
        window: Range<u64>,
        mut visit: impl FnMut(&mut [u32]) -> bool,
    ) -> bool {
        let window = window.start as usize..window.end as usize;
        let objects = &mut vec![0; self.sizes.len()];
        self.join
            .descend(catalog, &self.sizes, 0..depth, window, objects, &mut visit)
    }

    /// Visits the assignments that extend a prefix of `depth` variables. Where a whole row of the
    /// last variable's objects is taken, it comes with them, and that variable is not bound.
    #[inline]
    pub fn each_run(
        &self,
        catalog: &Catalog<'_>,
        depth: usize,
        window: Range<usize>,
        objects: &mut [u32],
        visit: &mut impl FnMut(&mut [u32], Option<(usize, &[u32])>) -> bool,
    ) -> bool {
        // The window applies to the first level that is walked. Only under a prefix is it sure to be the
        // whole row, so without one that level cannot be handed over in one piece.
        let has_run = depth + 1 < self.depth() || depth > 0 && depth < self.depth();
        let Some(last) = self.join.levels.last().filter(|_| has_run) else {
            return self.join.descend(
                catalog,
                &self.sizes,
                depth..self.depth(),
                window,
                objects,
                &mut |objects| visit(objects, None),
            );
        };

        self.join.descend(
            catalog,
            &self.sizes,
            depth..self.depth() - 1,
            window,
            objects,
            &mut |objects| {
                let mut probes = Probes::new();
                match last.open(catalog, self.sizes[last.variable], objects, &mut probes) {
                    Choices::Listed(row) if last.takes_all(&probes) => {
                        visit(objects, Some((last.variable, row)))
                    }
                    choices => (0..choices.len()).all(|place| {
                        !last.take(catalog, &probes, choices.get(place), objects)
                            || visit(objects, None)
                    }),
                }
            },
        )
    }

    /// How many assignments extend `objects`, under a `window` of the first level's choices.
    pub fn count(&self, catalog: &Catalog<'_>, window: Range<usize>, objects: &mut [u32]) -> u128 {
        let mut count = 0;
        if self.join.begins(catalog, objects) {
            if let [only] = &self.join.levels[..]
                && window == (0..usize::MAX)
            {
                let mut probes = Probes::new();
                let choices = only.open(catalog, self.sizes[only.variable], objects, &mut probes);
                if only.takes_all(&probes) {
                    return choices.len() as u128;
                }
            }
            self.each_run(catalog, 0, window, objects, &mut |_, run| {
                count += run.map_or(1, |(_, row)| row.len() as u128);
                true
            });
        }
        count
    }
}
