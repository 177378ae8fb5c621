//! A world that can be changed one atom at a time, with its true atoms indexed for joins.

use std::collections::BTreeMap;

use bitvec::vec::BitVec;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::instance::{GroundAtom, Instance};
use crate::theory::Sentence;

/// A sparse relation with more atoms than this is kept as a set, and not as bits.
const BITS_LIMIT: u64 = 1 << 24;

#[derive(Clone)]
enum Marks {
    Bits(BitVec),
    Set(FxHashSet<u64>),
}

#[derive(Clone)]
struct Truths {
    /// The value of an atom that is not marked.
    unmarked: bool,
    marks: Marks,
    /// By position and object, the true tuples end to end. Empty for a relation that no join would gain from.
    tuples: Vec<FxHashMap<u32, Vec<u32>>>,
    /// In their place for a dense binary relation: by position and object, a bit for each object at the other.
    planes: Vec<Vec<BitVec>>,
}

#[derive(Clone)]
pub(super) struct World<'a> {
    pub instance: &'a Instance<'a>,
    relations: Vec<Truths>,
    /// The atoms that do not have their likelier value, with what each costs.
    pub flips: BTreeMap<GroundAtom, f64>,
}

impl<'a> World<'a> {
    /// The world in which every atom has its likelier value.
    pub fn likeliest(instance: &'a Instance<'a>) -> Self {
        let truths = |relation: usize| {
            let table = instance.crisp(relation);
            let (sparse, arity, threshold) = (table.sparse().is_some(), table.shape.len(), table.scale.threshold());
            let unmarked = sparse && table.fill >= threshold;
            let joins = |s: &Sentence| s.variables.len() > arity && s.atoms().iter().any(|a| a.relation == relation);
            let indexed = !unmarked && arity > 1 && (sparse || instance.theory.sentences.iter().any(joins));
            let planes = match table.shape[..] {
                [rows, columns] if indexed && !sparse => {
                    vec![vec![BitVec::repeat(false, columns); rows], vec![BitVec::repeat(false, rows); columns]]
                }
                _ => Vec::new(),
            };
            let mut truths = Truths {
                unmarked,
                marks: match table.cells() {
                    cells if sparse && cells > BITS_LIMIT => Marks::Set(FxHashSet::default()),
                    cells => Marks::Bits(BitVec::repeat(false, cells as usize)),
                },
                tuples: vec![FxHashMap::default(); if indexed && planes.is_empty() { arity } else { 0 }],
                planes,
            };
            for (offset, _) in table.entries().filter(|&(_, value)| (value >= threshold) != unmarked) {
                truths.toggle(offset, || table.args(offset));
            }
            truths
        };
        Self { instance, relations: (0..instance.tables.len()).map(truths).collect(), flips: BTreeMap::new() }
    }

    #[inline]
    pub fn holds(&self, atom: GroundAtom) -> bool {
        let truths = &self.relations[atom.relation];
        truths.is_marked(atom.offset) != truths.unmarked
    }

    /// The true tuples that have `object` at `position`, end to end, if the relation is indexed.
    pub fn tuples(&self, relation: usize, position: usize, object: u32) -> Option<&[u32]> {
        Some(self.relations[relation].tuples.get(position)?.get(&object).map_or(&[], Vec::as_slice))
    }

    /// The words of bits that say with which objects the relation holds of `object` at `position`, if they are kept.
    pub fn plane(&self, relation: usize, position: usize, object: u32) -> Option<&[usize]> {
        Some(self.relations[relation].planes.get(position)?[object as usize].as_raw_slice())
    }

    /// Gives the atom its other value. `cost` is that of its less likely one.
    pub fn toggle(&mut self, atom: GroundAtom, cost: f64) {
        self.relations[atom.relation].toggle(atom.offset, || self.instance.args(atom));
        if self.flips.remove(&atom).is_none() {
            self.flips.insert(atom, cost);
        }
    }

    pub fn cost(&self) -> f64 {
        self.flips.values().sum()
    }
}

impl Truths {
    #[inline]
    fn is_marked(&self, offset: u64) -> bool {
        match &self.marks {
            Marks::Bits(bits) => bits[offset as usize],
            Marks::Set(set) => set.contains(&offset),
        }
    }

    fn toggle(&mut self, offset: u64, args: impl FnOnce() -> Vec<u32>) {
        let was_marked = match &mut self.marks {
            Marks::Bits(bits) => {
                let marked = bits[offset as usize];
                bits.replace(offset as usize, !marked)
            }
            Marks::Set(set) => !set.insert(offset) && set.remove(&offset),
        };
        if self.tuples.is_empty() && self.planes.is_empty() {
            return;
        }
        let args = args();
        for (position, by_object) in self.planes.iter_mut().enumerate() {
            by_object[args[position] as usize].set(args[1 - position] as usize, !was_marked);
        }
        for (by_object, &object) in self.tuples.iter_mut().zip(&args) {
            let tuples = by_object.entry(object).or_default();
            if !was_marked {
                tuples.extend(&args);
            } else if let Some(place) = tuples.chunks_exact(args.len()).position(|tuple| tuple.iter().eq(&args)) {
                let last = tuples.len() - args.len();
                tuples.copy_within(last.., place * args.len());
                tuples.truncate(last);
            }
        }
    }
}
