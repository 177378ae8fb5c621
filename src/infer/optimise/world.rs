//! A world that can be changed one atom at a time, with its true atoms indexed for joins.

use std::cell::RefCell;
use std::collections::BTreeMap;

use bitvec::vec::BitVec;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::data::instance::{GroundAtom, Instance};
use crate::data::structure::Table;
use crate::query::{Indexer, Row, each_tuple};

/// A sparse relation with more atoms than this is kept as a set, and not as bits.
const BITS_LIMIT: u64 = 1 << 24;

/// The indexes that joins have asked for: by relation, the positions of each one's keys and then of
/// its target.
pub(super) struct Layout<'a> {
    pub instance: &'a Instance<'a>,
    wanted: RefCell<Vec<Vec<Vec<usize>>>>,
}

impl<'a> Layout<'a> {
    pub fn new(instance: &'a Instance<'a>) -> Self {
        Self {
            instance,
            wanted: RefCell::new(vec![Vec::new(); instance.tables.len()]),
        }
    }
}

impl Indexer for Layout<'_> {
    /// The relation, and the number of the index among its own.
    type Index = (usize, usize);

    fn constants(&self) -> &[u32] {
        &self.instance.constants
    }

    fn shape(&self, relation: usize) -> &[usize] {
        &self.instance.tables[relation].shape
    }

    fn count(&self, relation: usize) -> f64 {
        let table = self.instance.crisp(relation);
        table
            .sparse()
            .filter(|_| !unlisted(table))
            .map_or(table.cells() as f64 / 2.0, |sparse| {
                sparse.offsets.len() as f64
            })
    }

    fn index(&self, relation: usize, keys: &[usize], target: usize) -> Option<Self::Index> {
        let table = self.instance.crisp(relation);
        if is_computed_when_read(table) {
            return None;
        }
        // A bit must stand for one atom, and one row of all a relation's atoms would be slow to
        // change.
        if table.is_sparse() {
            !unlisted(table) && !keys.is_empty()
        } else {
            keys.len() + 1 == table.shape.len()
        }
        .then_some(())?;
        let (wanted, positions) = (
            &mut self.wanted.borrow_mut()[relation],
            [keys, &[target]].concat(),
        );
        let known = wanted.iter().position(|known| *known == positions);
        Some((
            relation,
            known.unwrap_or_else(|| {
                wanted.push(positions);
                wanted.len() - 1
            }),
        ))
    }
}

/// The likelier value of the atoms that a table does not list.
pub(super) fn unlisted(table: &Table<'_>) -> bool {
    table.is_sparse() && table.fill >= table.scale.threshold()
}

#[derive(Clone)]
enum Marks {
    Bits(BitVec),
    Set(FxHashSet<u64>),
    /// Facts that are too many to list, and are computed when they are read.
    Computed,
}

fn is_computed_when_read(table: &Table<'_>) -> bool {
    table.is_computed() && table.cells() > BITS_LIMIT
}

/// By the row-major number of an index's keys, the targets of the true atoms.
#[derive(Clone)]
enum Rows {
    /// With the number of words in a row.
    Bits(Vec<usize>, usize),
    Sorted(FxHashMap<u64, Vec<u32>>),
}

#[derive(Clone)]
struct Truths {
    /// The value of an atom that is not marked.
    unmarked: bool,
    marks: Marks,
    indexes: Vec<(Vec<usize>, Rows)>,
}

#[derive(Clone)]
pub(super) struct World<'a> {
    pub instance: &'a Instance<'a>,
    relations: Vec<Truths>,
    /// The atoms that do not have their likelier value, with what each costs.
    pub flips: BTreeMap<GroundAtom, f64>,
}

impl<'a> World<'a> {
    /// The world in which just these atoms, which must ascend, do not have their likelier value.
    pub fn new(layout: &Layout<'a>, flips: Vec<(GroundAtom, f64)>) -> Self {
        let (instance, wanted) = (layout.instance, layout.wanted.borrow());
        let mut rest = flips.iter().map(|flip| flip.0).peekable();
        let truths = |relation: usize| {
            let table = instance.crisp(relation);
            let mut truths = Truths::new(table, &wanted[relation]);
            if is_computed_when_read(table) {
                return truths;
            }
            let (threshold, mut entries) = (table.scale.threshold(), table.entries());
            if table.is_sparse() {
                let marked = entries
                    .filter(|&(_, value)| (value >= threshold) != unlisted(table))
                    .map(|(offset, _)| offset);
                let flipped = std::iter::from_fn(|| {
                    rest.next_if(|atom| atom.relation == relation)
                        .map(|atom| atom.offset)
                });
                marked
                    .chain(flipped)
                    .for_each(|offset| truths.toggle(table, offset, &table.args(offset)));
                return truths;
            }
            _ = each_tuple(&table.shape, |args| {
                let (offset, value) = entries
                    .next()
                    .unwrap_or_else(|| (table.offset(args), table.raw(args)));
                if (value >= threshold)
                    != rest.next_if_eq(&GroundAtom { relation, offset }).is_some()
                {
                    truths.toggle(table, offset, args);
                }
                Ok(true)
            });
            truths
        };
        Self {
            instance,
            relations: (0..instance.tables.len()).map(truths).collect(),
            flips: flips.into_iter().collect(),
        }
    }

    #[inline]
    pub fn holds(&self, atom: GroundAtom) -> bool {
        let truths = &self.relations[atom.relation];
        truths.unmarked
            != match &truths.marks {
                Marks::Bits(bits) => bits[atom.offset as usize],
                Marks::Set(set) => set.contains(&atom.offset),
                Marks::Computed => self.instance.truth_of(atom),
            }
    }

    #[inline]
    pub fn row(&self, &(relation, index): &(usize, usize), key: u64) -> Row<'_> {
        match &self.relations[relation].indexes[index].1 {
            Rows::Bits(words, width) => Row::Bits(&words[key as usize * width..][..*width]),
            Rows::Sorted(rows) => Row::Sorted(rows.get(&key).map_or(&[], Vec::as_slice)),
        }
    }

    /// Gives the atom its other value. `cost` is that of its less likely one.
    pub fn toggle(&mut self, atom: GroundAtom, cost: f64) {
        self.relations[atom.relation].toggle(
            &self.instance.tables[atom.relation],
            atom.offset,
            &self.instance.args(atom),
        );
        if self.flips.remove(&atom).is_none() {
            self.flips.insert(atom, cost);
        }
    }

    pub fn cost(&self) -> f64 {
        self.flips.values().sum()
    }
}

const WORD: usize = usize::BITS as usize;

impl Truths {
    fn new(table: &Table<'_>, wanted: &[Vec<usize>]) -> Self {
        let rows = |positions: &Vec<usize>| {
            let size = table.shape[positions[positions.len() - 1]];
            let words = || vec![0; table.cells() as usize / size.max(1) * size.div_ceil(WORD)];
            (
                positions.clone(),
                if table.is_sparse() {
                    Rows::Sorted(FxHashMap::default())
                } else {
                    Rows::Bits(words(), size.div_ceil(WORD))
                },
            )
        };
        let marks = match table.cells() {
            _ if is_computed_when_read(table) => Marks::Computed,
            cells if table.is_sparse() && cells > BITS_LIMIT => Marks::Set(FxHashSet::default()),
            cells => Marks::Bits(BitVec::repeat(false, cells as usize)),
        };
        Self {
            unmarked: unlisted(table),
            marks,
            indexes: wanted.iter().map(rows).collect(),
        }
    }

    #[inline]
    fn toggle(&mut self, table: &Table<'_>, offset: u64, args: &[u32]) {
        let was_marked = match &mut self.marks {
            Marks::Bits(bits) => {
                let marked = bits[offset as usize];
                bits.replace(offset as usize, !marked)
            }
            Marks::Set(set) => !set.insert(offset) && set.remove(&offset),
            Marks::Computed => unreachable!("a known fact never changes"),
        };
        for (positions, rows) in &mut self.indexes {
            let (keys, target) = (
                &positions[..positions.len() - 1],
                args[positions[positions.len() - 1]],
            );
            let key = keys.iter().fold(0, |key, &at| {
                key * table.shape[at] as u64 + u64::from(args[at])
            });
            match rows {
                Rows::Bits(words, width) => {
                    words[key as usize * *width + target as usize / WORD] ^=
                        1 << (target as usize % WORD)
                }
                Rows::Sorted(rows) => {
                    let row = rows.entry(key).or_default();
                    let place = row.partition_point(|&object| object < target);
                    if was_marked {
                        _ = row.remove(place)
                    } else {
                        row.insert(place, target)
                    }
                }
            }
        }
    }
}
