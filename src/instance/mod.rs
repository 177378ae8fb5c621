//! A theory bound to a soft-structure: every name resolved, every shape and number checked.

mod bind;
mod draws;
mod index;
mod shuffle;

use std::borrow::Cow;
use std::sync::OnceLock;

pub(crate) use bind::Access;
pub(crate) use index::Index;

use crate::logic::{Chance, Wide};
use crate::structure::{Domain, Table};
use crate::theory::{Sentence, Theory};
use crate::{Belief, Scale};

/// A relation, and the row-major offset of its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct GroundAtom {
    pub relation: usize,
    pub offset: u64,
}

pub(crate) struct Instance<'a> {
    pub theory: &'a Theory,
    /// By sort.
    pub domains: Vec<Cow<'a, Domain>>,
    /// By relation. A `given` relation lists just its true atoms, and an unused one nothing. An outcome of a draw
    /// has the logit of its share of the draw.
    pub tables: Vec<Table<'a>>,
    /// For the relations of draws: 1 at each draw's likeliest outcome, else 0.
    pub likeliest: Vec<Option<Table<'a>>>,
    /// The object that each constant names; meaningless for constants that no sentence uses.
    pub constants: Vec<u32>,
    pub notes: Vec<String>,
    indices: Vec<Vec<OnceLock<Index>>>,
}

impl Instance<'_> {
    /// The same beliefs, not copied, under a theory with the same signature whose constants name these objects.
    pub fn view<'b>(&'b self, theory: &'b Theory, constants: Vec<u32>) -> Instance<'b> {
        Instance {
            theory,
            domains: self.domains.iter().map(|domain| Cow::Borrowed(domain.as_ref())).collect(),
            tables: self.tables.iter().map(Table::borrowed).collect(),
            likeliest: self.likeliest.iter().map(|table| table.as_ref().map(Table::borrowed)).collect(),
            constants,
            notes: Vec::new(),
            indices: self.indices.iter().map(|indices| indices.iter().map(|_| OnceLock::new()).collect()).collect(),
        }
    }

    pub fn size(&self, sort: usize) -> usize {
        self.domains[sort].len()
    }

    /// The size of each leading variable's domain.
    pub fn sizes(&self, sentence: &Sentence) -> Vec<usize> {
        sentence.variables[..sentence.leading].iter().map(|variable| self.size(variable.sort)).collect()
    }

    pub fn atom(&self, relation: usize, args: &[u32]) -> GroundAtom {
        GroundAtom { relation, offset: self.tables[relation].offset(args) }
    }

    pub fn args(&self, atom: GroundAtom) -> Vec<u32> {
        self.tables[atom.relation].args(atom.offset)
    }

    /// The atom's belief; `None` if groundings that mention it are skipped.
    #[inline]
    pub fn belief(&self, relation: usize, args: &[u32]) -> Option<Belief> {
        match self.lazy_outcome(relation, args) {
            Some((belief, _)) => belief,
            None => self.tables[relation].belief(args),
        }
    }

    /// Whether the atom counts as true for violations.
    pub fn holds(&self, relation: usize, args: &[u32]) -> bool {
        match self.lazy_outcome(relation, args) {
            Some((_, likeliest)) => likeliest,
            None => self.crisp(relation).belief(args).is_some_and(Belief::holds),
        }
    }

    /// The table whose beliefs of 0.5 or more are the atoms that count as true.
    pub fn crisp(&self, relation: usize) -> &Table<'_> {
        self.likeliest[relation].as_ref().unwrap_or(&self.tables[relation])
    }

    /// The atom's chance; false if it is skipped.
    pub fn chance(&self, relation: usize, args: &[u32]) -> Chance {
        self.belief(relation, args).map_or(Chance::FALSE, Chance::from)
    }

    /// The listed atoms of a sparse relation, grouped by the argument at `position`.
    #[inline]
    pub fn index(&self, relation: usize, position: usize) -> &Index {
        self.indices[relation][position].get_or_init(|| Index::new(&self.tables[relation], position))
    }

    /// The names of an atom's arguments.
    pub fn names(&self, relation: usize, args: &[u32]) -> Vec<String> {
        let sorts = &self.theory.relations[relation].sorts;
        sorts.iter().zip(args).map(|(&sort, &arg)| self.domains[sort].name(arg as usize).into_owned()).collect()
    }

    /// An atom as reports write it: `knows(ann, bo)`.
    pub fn show(&self, relation: usize, args: &[u32]) -> String {
        let name = self.theory.relations[relation].name();
        if args.is_empty() { name.to_owned() } else { format!("{name}({})", self.names(relation, args).join(", ")) }
    }
}

impl From<Belief> for Chance {
    fn from(belief: Belief) -> Self {
        match belief.scale {
            Scale::Probability => Self { p: Wide::new(belief.value), q: Wide::new(1.0 - belief.value) },
            Scale::Logit => Self::from_logit(belief.value),
        }
    }
}
