//! A theory bound to a soft-structure: every name resolved, every shape and number checked.

mod bind;
mod blank;
mod categoricals;
mod definitions;
mod domains;
mod evidence;
mod index;
mod known;
mod mirrors;
mod nested;
mod padding;
mod paths;
mod rewrite;
mod scope;
mod shape;
mod shuffle;
mod softmax;
mod tables;
mod unchecked;

use std::borrow::Cow;

pub(crate) use bind::Access;
pub(crate) use blank::Blank;
pub(crate) use evidence::Evidence;
pub(crate) use index::{Index, Indexes};
pub(crate) use paths::Paths;
pub(crate) use rewrite::{Unchanged, rewrite};
pub(crate) use scope::Scope;
pub(crate) use shape::Shape;

use crate::base::{Chance, Wide};
use crate::data::structure::{Args, Domain, Store, Table};
use crate::lang::theory::{Formula, Sentence, Theory, Variable};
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
    /// By relation. A `given` relation lists just its true atoms, and an unused one nothing. An
    /// outcome of a categorical variable has the logit of its share of the categorical variable.
    pub tables: Vec<Table<'a>>,
    /// Where beliefs of 0.5 or more are not what counts as true, 1 at the atoms that are: each
    /// categorical variable's likeliest outcome, the derived atoms that such atoms make true, and the
    /// Bernoulli variable of a strength.
    pub likeliest: Vec<Option<Table<'a>>>,
    /// The object that each constant names; meaningless for constants that no sentence uses.
    pub constants: Vec<u32>,
    pub notes: Vec<String>,
    /// By relation.
    pub indexes: Vec<Indexes>,
    /// Whether any table drops the groundings that mention an unlisted atom.
    pub any_skips: bool,
    /// See [`Beliefs::form`](crate::Beliefs::form).
    pub form: Option<std::sync::Arc<crate::data::io::KeptTable>>,
    /// See [`Beliefs::files`](crate::Beliefs::files).
    pub files: &'a [std::path::PathBuf],
    /// By relation, if some of its atoms are [aliases](mirrors). Empty if no relation has any.
    aliased: Vec<Option<mirrors::Aliased>>,
    /// The relations whose check was [put off](unchecked), ascending, and whether it is done.
    unchecked: Vec<(usize, std::sync::atomic::AtomicBool)>,
    /// By relation, for closures.
    pub paths: rustc_hash::FxHashMap<usize, std::sync::Arc<Paths>>,
}

impl<'a> Instance<'a> {
    /// The same beliefs, not copied, under a theory with the same signature whose constants name
    /// these objects.
    pub fn view<'b>(&'b self, theory: &'b Theory, constants: Vec<u32>) -> Instance<'b> {
        Instance {
            theory,
            domains: self
                .domains
                .iter()
                .map(|domain| Cow::Borrowed(domain.as_ref()))
                .collect(),
            tables: self.tables.iter().map(Table::borrowed).collect(),
            likeliest: self
                .likeliest
                .iter()
                .map(|table| table.as_ref().map(Table::borrowed))
                .collect(),
            constants,
            notes: Vec::new(),
            indexes: self.tables.iter().map(|_| Indexes::default()).collect(),
            any_skips: self.any_skips,
            form: self.form.clone(),
            files: self.files,
            aliased: self.aliased.clone(),
            unchecked: Vec::new(),
            paths: self.paths.clone(),
        }
    }

    pub fn size(&self, sort: usize) -> usize {
        self.domains[sort].len()
    }

    /// The size of each leading variable's domain.
    pub fn sizes(&self, sentence: &Sentence) -> Vec<usize> {
        sentence.variables[..sentence.leading]
            .iter()
            .map(|variable| self.size(variable.sort))
            .collect()
    }

    /// The number of assignments to all of a sentence's variables, inner ones included.
    pub fn assignments(&self, sentence: &Sentence) -> f64 {
        sentence
            .variables
            .iter()
            .map(|variable| self.size(variable.sort) as f64)
            .product()
    }

    pub fn atom(&self, relation: usize, args: &[u32]) -> GroundAtom {
        GroundAtom {
            relation,
            offset: self.tables[relation].offset(args),
        }
    }

    #[inline]
    pub fn args(&self, atom: GroundAtom) -> Args {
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
        self.likeliest[relation]
            .as_ref()
            .unwrap_or(&self.tables[relation])
    }

    /// The atom's chance; false if it is skipped.
    pub fn chance(&self, relation: usize, args: &[u32]) -> Chance {
        self.belief(relation, args)
            .map_or(Chance::FALSE, Chance::from)
    }

    /// As [`Self::belief`]. A dense table is read without finding the arguments.
    #[inline]
    pub fn belief_of(&self, atom: GroundAtom) -> Option<Belief> {
        let table = &self.tables[atom.relation];
        match &table.store {
            Store::Dense(values) => table.unless_skipped(values.get(atom.offset as usize)),
            _ => self.belief(atom.relation, &self.args(atom)),
        }
    }

    /// As [`Self::holds`].
    #[inline]
    pub fn truth_of(&self, atom: GroundAtom) -> bool {
        match (
            &self.likeliest[atom.relation],
            &self.tables[atom.relation].store,
        ) {
            (None, Store::Dense(_)) => self.belief_of(atom).is_some_and(Belief::holds),
            _ => self.holds(atom.relation, &self.args(atom)),
        }
    }

    pub fn chance_of(&self, atom: GroundAtom) -> Chance {
        self.belief_of(atom).map_or(Chance::FALSE, Chance::from)
    }

    /// Whether the sentence reads a table of some kind.
    pub fn reads(&self, sentence: &Sentence, kind: impl Fn(&Table<'a>) -> bool) -> bool {
        let mut relations: Vec<usize> = sentence.atoms().iter().map(|atom| atom.relation).collect();
        relations.sort_unstable();
        relations.dedup();
        relations
            .into_iter()
            .any(|relation| kind(&self.tables[relation]))
    }

    /// How many atoms and equalities a formula of the sentence mentions once its quantifiers are
    /// expanded.
    pub fn mentions(&self, sentence: &Sentence, formula: &Formula) -> f64 {
        let within: f64 = formula
            .parts()
            .into_iter()
            .map(|part| self.mentions(sentence, part))
            .sum();
        match formula {
            Formula::Atom(_) | Formula::Equal(..) => 1.0,
            Formula::Quantified(quantified) => {
                let size = |&variable: &usize| self.size(sentence.variables[variable].sort) as f64;
                within.max(1.0) * quantified.variables.iter().map(size).product::<f64>()
            }
            _ => within,
        }
    }

    /// How many atoms all the groundings mention, at most.
    pub fn ground_size(&self) -> f64 {
        let sentences = self.theory.sentences.iter();
        sentences.map(|own| self.ground_size_of(own)).sum()
    }

    pub fn ground_size_of(&self, sentence: &Sentence) -> f64 {
        let sizes = self.sizes(sentence).into_iter().map(|size| size as f64);
        sizes.product::<f64>() * self.mentions(sentence, &sentence.body)
    }

    /// The theory's warnings, and one for each free variable that has an object's name and so may
    /// be meant as it.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.theory.warnings.clone();
        let mut is_object = rustc_hash::FxHashMap::default();
        for (place, Variable { name, sort }) in &self.theory.words {
            if *is_object
                .entry((name, *sort))
                .or_insert_with(|| self.domains[*sort].find(name).is_some())
            {
                warnings.push(format!(
                    "{place}: `{name}` is a variable, and ranges over all objects; for the object \
                     of that name write \"{name}\""
                ));
            }
        }
        warnings
    }

    /// The reading notes, and the warnings that depend on the data, for reports that have one list.
    pub fn remarks(&self) -> Vec<String> {
        let warnings = self.warnings().split_off(self.theory.warnings.len());
        [self.notes.clone(), warnings].concat()
    }

    /// The names of an atom's arguments.
    pub fn names(&self, relation: usize, args: &[u32]) -> Vec<String> {
        let sorts = &self.theory.relations[relation].sorts;
        sorts
            .iter()
            .zip(args)
            .map(|(&sort, &arg)| self.domains[sort].name(arg as usize).into_owned())
            .collect()
    }

    /// A relation's true atoms, or its numbers, as a theory's test would write them.
    pub fn show_facts(&self, relation: usize) -> Vec<String> {
        let table = &self.tables[relation];
        let fact = |(offset, value): (u64, f64)| {
            let args = table.args(offset);
            if self.theory.relations[relation].number {
                Some(format!("{} = {value}", self.show(relation, &args)))
            } else {
                self.holds(relation, &args)
                    .then(|| self.show(relation, &args))
            }
        };
        table.entries().filter_map(fact).collect()
    }

    /// An atom as reports write it: `knows(ann, bo)`.
    pub fn show(&self, relation: usize, args: &[u32]) -> String {
        self.theory
            .write_atom(relation, &self.names(relation, args), str::to_owned)
    }
}

impl From<Belief> for Chance {
    fn from(belief: Belief) -> Self {
        match belief.scale {
            Scale::Probability => Self {
                p: Wide::new(belief.value),
                q: Wide::new(1.0 - belief.value),
            },
            Scale::Logit => Self::from_logit(belief.value),
        }
    }
}
