//! The variables of a ground theory, numbered as they are met. A categorical variable is one
//! variable, whose values are its possible outcomes.

use rustc_hash::FxHashMap;

use super::concrete::{Fixed, fixed, fixed_by};
use crate::data::instance::{GroundAtom, Instance};

/// The most atoms, over all relations, that are looked up in arrays and not by hashing.
const DENSE_LIMIT: u64 = 1 << 23;

/// That a variable has a value. A Bernoulli variable's values are 0 for false and 1 for true.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Indicator {
    pub variable: u32,
    pub value: u32,
}

#[derive(Clone, Copy)]
pub(crate) enum Variable<'v> {
    Bernoulli(GroundAtom),
    Categorical(&'v [GroundAtom]),
}

/// What the grounder makes of an atom.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Meaning {
    Fixed(Fixed),
    Open(Indicator),
}

#[derive(Clone, Copy)]
struct Place {
    indicator: Indicator,
    /// A caller may ask for the variable of an atom that no formula would keep.
    is_open: bool,
}

/// Where a variable's atoms are listed.
#[derive(Clone, Copy)]
struct Span {
    first: u32,
    /// 0 for a Bernoulli variable.
    outcomes: u32,
}

pub(crate) struct Variables<'a> {
    instance: &'a Instance<'a>,
    keeps_certain: bool,
    spans: Vec<Span>,
    atoms: Vec<GroundAtom>,
    /// By relation and offset. Whatever is not here is hashed.
    dense: Vec<Vec<Option<Place>>>,
    hashed: FxHashMap<GroundAtom, Place>,
}

impl<'a> Variables<'a> {
    pub(super) fn new(instance: &'a Instance<'a>, keeps_certain: bool) -> Self {
        Self {
            instance,
            keeps_certain,
            spans: Vec::new(),
            atoms: Vec::new(),
            dense: Vec::new(),
            hashed: FxHashMap::default(),
        }
    }

    /// For a caller that will meet many of the atoms, and so repay an array for each table.
    pub(super) fn use_arrays(&mut self) {
        if !self.dense.is_empty() {
            return;
        }
        let mut room = DENSE_LIMIT;
        let dense = self.instance.tables.iter().map(|table| {
            let fits = table.sparse().is_none() && table.cells() <= room;
            let cells = if fits { table.cells() } else { 0 };
            room -= cells;
            vec![None; cells as usize]
        });
        self.dense = dense.collect();

        for (atom, place) in std::mem::take(&mut self.hashed) {
            self.store(atom, place);
        }
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// The memory that grows with the variables.
    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.spans[..])
            + size_of_val(&self.atoms[..])
            + self.hashed.capacity() * size_of::<(GroundAtom, Place)>()
    }

    pub fn get(&self, variable: u32) -> Variable<'_> {
        let Span { first, outcomes } = self.spans[variable as usize];
        let atoms = &self.atoms[first as usize..];
        match outcomes {
            0 => Variable::Bernoulli(atoms[0]),
            _ => Variable::Categorical(&atoms[..outcomes as usize]),
        }
    }

    /// How many outcomes the variable has; 0 if it is not categorical.
    #[inline]
    pub(super) fn outcomes(&self, variable: u32) -> u32 {
        self.spans[variable as usize].outcomes
    }

    #[inline]
    pub(super) fn meaning(&mut self, relation: usize, args: &[u32]) -> Meaning {
        let instance = self.instance;
        if let Some((mirror, args)) = instance.alias_of(relation, args) {
            return self.meaning(mirror, &args);
        }

        let atom = instance.atom(relation, args);
        if let Some(place) = self.find(atom).filter(|place| place.is_open) {
            return Meaning::Open(place.indicator);
        }
        match fixed(instance, relation, args, self.keeps_certain) {
            Some(fixed) => Meaning::Fixed(fixed),
            None => Meaning::Open(self.indicator(atom)),
        }
    }

    /// What makes the atom true. The first outcome of a categorical variable to be met brings the
    /// others with it.
    pub fn indicator(&mut self, atom: GroundAtom) -> Indicator {
        if let Some(place) = self.find(atom) {
            return place.indicator;
        }

        let variable = self.spans.len() as u32;
        let outcomes = self.possible_outcomes(atom);
        let rank = outcomes.iter().position(|&outcome| outcome == atom);
        self.spans.push(Span {
            first: self.atoms.len() as u32,
            outcomes: rank.map_or(0, |_| outcomes.len() as u32),
        });

        let value = rank.map_or(1, |rank| rank as u32);
        if rank.is_none() {
            self.add(atom, Indicator { variable, value });
        } else {
            for (outcome, value) in outcomes.into_iter().zip(0..) {
                self.add(outcome, Indicator { variable, value });
            }
        }
        Indicator { variable, value }
    }

    /// Those that are neither skipped nor known to be false.
    fn possible_outcomes(&self, atom: GroundAtom) -> Vec<GroundAtom> {
        let mut outcomes = self.instance.outcomes(atom);
        outcomes
            .retain(|&outcome| matches!(self.fixed(outcome), None | Some(Fixed::Certain(true))));
        outcomes
    }

    fn fixed(&self, atom: GroundAtom) -> Option<Fixed> {
        let belief = self.instance.belief_of(atom);
        fixed_by(self.instance, atom.relation, belief, self.keeps_certain)
    }

    #[inline]
    fn find(&self, atom: GroundAtom) -> Option<Place> {
        let array = self.dense.get(atom.relation);
        match array.and_then(|array| array.get(atom.offset as usize)) {
            Some(&place) => place,
            None => self.hashed.get(&atom).copied(),
        }
    }

    fn add(&mut self, atom: GroundAtom, indicator: Indicator) {
        let place = Place {
            indicator,
            is_open: self.fixed(atom).is_none(),
        };
        self.atoms.push(atom);
        self.store(atom, place);
    }

    fn store(&mut self, atom: GroundAtom, place: Place) {
        let array = self.dense.get_mut(atom.relation);
        match array.and_then(|array| array.get_mut(atom.offset as usize)) {
            Some(slot) => *slot = Some(place),
            None => _ = self.hashed.insert(atom, place),
        }
    }
}
