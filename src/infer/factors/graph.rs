//! The ground theory as a factor graph, in which a categorical variable is one variable.

use petgraph::unionfind::UnionFind;
use smallvec::SmallVec;

use crate::base::Wide;
use crate::data::instance::{GroundAtom, Instance};

pub(super) type Scope = SmallVec<[u32; 4]>;

/// One value of a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Value {
    /// A Bernoulli variable has two: false, and then true.
    Truth(GroundAtom, bool),
    Outcome(GroundAtom),
    /// A state of an automaton that reads a long constraint, or a value of a defined atom. The
    /// other variables decide it.
    State,
}

impl Value {
    /// The atom that it is a value of, if there is one.
    pub fn subject(self) -> Option<GroundAtom> {
        match self {
            Self::Truth(atom, _) | Self::Outcome(atom) => Some(atom),
            Self::State => None,
        }
    }

    /// Its probability, or 1 for a state.
    pub fn weight(self, instance: &Instance<'_>) -> Wide {
        match self {
            Self::Truth(atom, truth) => instance.chance_of(atom).of(truth).p,
            Self::Outcome(atom) => instance.chance_of(atom).p,
            Self::State => Wide::ONE,
        }
    }

    /// The atom that it makes true, if there is one.
    pub fn atom(self) -> Option<GroundAtom> {
        match self {
            Self::Truth(atom, true) | Self::Outcome(atom) => Some(atom),
            Self::Truth(_, false) | Self::State => None,
        }
    }
}

/// Ordered so that the largest of several entries stands for them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Entry {
    Holds,
    Fails,
    /// The automaton makes no such step, or the definition gives the other value, so this is no world at all.
    Excluded,
}

#[derive(Clone)]
pub(super) struct Factor {
    pub scope: Scope,
    pub table: Table,
}

/// In row-major order.
#[derive(Clone)]
pub(super) enum Table {
    Entries(Vec<Entry>),
    /// The other variables decide the last, which has so many `values`. This has its value for each of
    /// their assignments, and any other is excluded.
    Steps {
        next: Vec<u32>,
        values: usize,
    },
}

impl Table {
    pub fn len(&self) -> usize {
        match self {
            Self::Entries(entries) => entries.len(),
            Self::Steps { next, values } => next.len() * values,
        }
    }

    #[inline]
    pub fn get(&self, place: usize) -> Entry {
        match self {
            Self::Entries(entries) => entries[place],
            Self::Steps { next, values } if next[place / values] as usize == place % values => {
                Entry::Holds
            }
            Self::Steps { .. } => Entry::Excluded,
        }
    }
}

impl Factor {
    /// The variable that its others decide, if there is one.
    pub fn decided(&self) -> Option<u32> {
        match self.table {
            Table::Entries(_) => None,
            Table::Steps { .. } => self.scope.last().copied(),
        }
    }
}

#[derive(Clone, Default)]
pub(super) struct Graph {
    /// By variable.
    pub values: Vec<SmallVec<[Value; 2]>>,
    pub factors: Vec<Factor>,
}

impl Graph {
    pub fn size(&self, variable: u32) -> usize {
        self.values[variable as usize].len()
    }

    /// The values are numbered through all the variables. This has each one's first, and the end.
    pub fn first_values(&self) -> Vec<usize> {
        let mut firsts = vec![0];
        for values in &self.values {
            firsts.push(firsts[firsts.len() - 1] + values.len());
        }
        firsts
    }

    /// The parts that share no variable, each with its variables numbered anew.
    pub fn components(self) -> Vec<Self> {
        let mut sets = UnionFind::<u32>::new(self.values.len());
        for factor in &self.factors {
            for &other in &factor.scope {
                sets.union(factor.scope[0], other);
            }
        }

        let roots = sets.into_labeling();
        let mut parts: Vec<Self> = Vec::new();
        let mut part_of = vec![usize::MAX; roots.len()];
        let mut numbers = Vec::with_capacity(roots.len());
        for (values, &root) in self.values.into_iter().zip(&roots) {
            let part = &mut part_of[root as usize];
            if *part == usize::MAX {
                *part = parts.len();
                parts.push(Self::default());
            }
            numbers.push(parts[*part].values.len() as u32);
            parts[*part].values.push(values);
        }

        for mut factor in self.factors {
            let part = part_of[roots[factor.scope[0] as usize] as usize];
            for variable in &mut factor.scope {
                *variable = numbers[*variable as usize];
            }
            parts[part].factors.push(factor);
        }
        parts.retain(|part| !part.factors.is_empty());
        parts
    }
}
