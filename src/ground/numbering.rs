//! The variables of a [grounder](super::Grounder)'s formulas, and the atoms that they stand for.

use rustc_hash::FxHashMap;

use super::Column;
use crate::base::Chance;
use crate::data::instance::{GroundAtom, Instance};
use crate::logic::Lit;

/// So many consecutive atoms share an entry of the hash table. A quantifier over millions of atoms
/// would else miss the cache for each.
const PAGE: usize = 16;
const UNNUMBERED: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct Vars {
    pub atoms: Vec<GroundAtom>,
    /// The object of the first inner variable in each atom, which keeps atoms about one object
    /// together.
    pub ranks: Vec<Option<u32>>,
    /// For each coin of a lump: its chance, and whether it holds when beliefs are rounded. In
    /// `atoms` it has one of the lump's atoms.
    pub lumps: FxHashMap<usize, (Chance, bool)>,
    /// How many atoms those stand for, beyond the ones that have variables.
    pub lumped: usize,
    /// The formula of each defined atom.
    pub unfolded: FxHashMap<GroundAtom, Lit>,
    /// Of the variables whose column is not empty.
    columns: FxHashMap<usize, Column>,
    /// By a page's first atom and column, where it begins in `numbers`.
    pages: FxHashMap<(GroundAtom, Column), usize>,
    numbers: Vec<u32>,
}

impl Vars {
    pub fn clear(&mut self) {
        self.atoms.clear();
        self.ranks.clear();
        self.lumps.clear();
        self.lumped = 0;
        self.unfolded.clear();
        self.columns.clear();
        self.pages.clear();
        self.numbers.clear();
    }

    /// The atom's variable, which is made if it is new.
    pub fn number(
        &mut self,
        atom: GroundAtom,
        column: Column,
        rank: impl FnOnce() -> Option<u32>,
    ) -> usize {
        let within = atom.offset % PAGE as u64;
        let first = GroundAtom {
            offset: atom.offset - within,
            ..atom
        };
        let start = self
            .pages
            .entry((first, column.clone()))
            .or_insert_with(|| {
                self.numbers.extend([UNNUMBERED; PAGE]);
                self.numbers.len() - PAGE
            });

        let number = &mut self.numbers[*start + within as usize];
        if *number == UNNUMBERED {
            *number = self.atoms.len() as u32;
            if !column.0.is_empty() {
                self.columns.insert(self.atoms.len(), column);
            }
            self.atoms.push(atom);
            self.ranks.push(rank());
        }
        *number as usize
    }

    pub fn column(&self, var: usize) -> Column {
        self.columns.get(&var).cloned().unwrap_or_default()
    }

    pub fn chance(&self, instance: &Instance<'_>, var: usize) -> Chance {
        let lump = self.lumps.get(&var);
        lump.map_or_else(|| instance.chance_of(self.atoms[var]), |lump| lump.0)
    }

    pub fn holds(&self, instance: &Instance<'_>, var: usize) -> bool {
        let lump = self.lumps.get(&var);
        lump.map_or_else(|| instance.truth_of(self.atoms[var]), |lump| lump.1)
    }
}
