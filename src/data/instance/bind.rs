//! Checks a soft-structure against a theory's signature.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::Instance;
use super::domains::{array_domains, decoder_domains};
use super::tables::{TABULATION_LIMIT, empty, find, placed, shown};
use crate::base::option;
use crate::base::text::{closest, printable, thousands};
use crate::data::structure::{Domain, Store, Table, cells};
use crate::lang::theory::{Origin, Relation, Sentence, Term, Theory};
use crate::{Belief, Beliefs, Error, Missing, Result, Scale, SoftStructure};

/// When a structure that is not held as arrays is asked for its beliefs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// For every atom, once, before the work.
    Tabulate,
    /// The same, and large arrays are [checked later](super::unchecked).
    Unchecked,
    /// For the atoms that the work meets. Only the grounder reads such an instance.
    Lazy,
}

impl<'a> Instance<'a> {
    pub fn new(
        theory: &'a Theory,
        structure: &'a dyn SoftStructure,
        access: Access,
    ) -> Result<Self> {
        let notes = structure.as_beliefs().map_or(&[][..], Beliefs::notes);
        Self::bind(theory, structure, access).map_err(|error| error.noting(notes))
    }

    fn bind(theory: &'a Theory, structure: &'a dyn SoftStructure, access: Access) -> Result<Self> {
        let beliefs = structure.as_beliefs();
        let mut instance = Self::without_tables(theory, structure)?;
        instance.check_domains()?;
        if let Some(beliefs) = beliefs {
            check_missing(theory, beliefs)?;
            check_clamp(beliefs.clamp)?;
        }

        let used = theory.used_relations();
        let clamp = beliefs.and_then(|beliefs| beliefs.clamp);
        let missing = |index: usize| {
            beliefs.map_or(Missing::Error, |beliefs| {
                beliefs.missing_of(&theory.relations[index])
            })
        };
        instance.load_tables(structure, access, &used, &missing)?;

        for categorical in &theory.categoricals {
            if used[categorical.relations()[0]] {
                instance.condition_on_parent(categorical, &missing)?;
                instance.normalise(categorical, &missing, clamp)?;
            }
        }
        if let Some(margin) = clamp {
            instance.clamp_independent_atoms(margin);
        }

        // The rest is derived from the tables, which no longer change.
        instance.any_skips = instance.tables.iter().any(Table::skips);
        instance.constants = instance.resolve_constants()?;
        instance.compute_hidden(&used)?;
        if let Some(beliefs) = beliefs {
            instance.mark_aliases(beliefs, &used)?;
        }
        Ok(instance)
    }

    fn without_tables(theory: &'a Theory, structure: &'a dyn SoftStructure) -> Result<Self> {
        let beliefs = structure.as_beliefs();
        let domains = match beliefs {
            Some(beliefs) => array_domains(theory, beliefs)?,
            None => decoder_domains(theory, structure)?,
        };

        Ok(Self {
            theory,
            domains,
            tables: Vec::new(),
            likeliest: vec![None; theory.relations.len()],
            constants: Vec::new(),
            notes: beliefs.map_or_else(Vec::new, |beliefs| beliefs.notes.clone()),
            indexes: theory
                .relations
                .iter()
                .map(|_| Default::default())
                .collect(),
            any_skips: false,
            form: beliefs.and_then(|beliefs| beliefs.form.clone()),
            files: beliefs.map_or(&[], |beliefs| &beliefs.files),
            aliased: Vec::new(),
            unchecked: Vec::new(),
            paths: Default::default(),
        })
    }

    /// Gives each declared relation its table, and checks the numbers of those in use.
    fn load_tables(
        &mut self,
        structure: &'a dyn SoftStructure,
        access: Access,
        used: &[bool],
        missing: &dyn Fn(usize) -> Missing,
    ) -> Result<()> {
        let theory = self.theory;
        let beliefs = structure.as_beliefs();
        let whole = match access {
            Access::Lazy => needed_whole(theory),
            Access::Tabulate | Access::Unchecked => Vec::new(),
        };
        let is_clamped = beliefs.is_some_and(|beliefs| beliefs.clamp.is_some());

        for (index, relation) in theory.relations().iter().enumerate() {
            if !used[index] {
                self.tables.push(empty(self.shape(relation)));
                continue;
            }

            let table = match beliefs {
                _ if relation.origin != Origin::Data => self.written(relation, beliefs)?,
                Some(beliefs) => self.stored(relation, beliefs)?,
                None if whole.contains(&index) => self.asked(index, structure, Access::Tabulate)?,
                None => self.asked(index, structure, access)?,
            };
            self.tables.push(table);

            if relation.number {
                self.check_values(index)?;
            } else if access == Access::Unchecked && !is_clamped && self.may_check_later(index) {
                self.unchecked.push((index, false.into()));
            } else {
                self.check_numbers(index)?;
                self.settle_unlisted(index, missing(index))?;
            }
        }
        Ok(())
    }

    /// The outcomes of a categorical variable are clamped as they are normalised, and not here.
    fn clamp_independent_atoms(&mut self, margin: f64) {
        for (index, relation) in self.theory.relations().iter().enumerate() {
            if !relation.given && self.theory.categorical_of(index).is_none() {
                clamp_table(&mut self.tables[index], margin);
            }
        }
    }

    /// The same beliefs, with those that are listed kept `margin` away from 0 and 1.
    pub fn clamped(&self, margin: f64) -> Result<Instance<'_>> {
        let theory = self.theory;
        let mut instance = self.view(theory, self.constants.clone());
        instance.clamp_independent_atoms(margin);

        // Outcomes go back to being the inputs of a softmax, to be normalised again.
        for (index, relation) in theory.relations().iter().enumerate() {
            if !relation.given && theory.categorical_of(index).is_some() {
                renumber(&mut instance.tables[index], |belief| belief.ln(true));
            }
        }
        for categorical in &theory.categoricals {
            if self.likeliest[categorical.relations()[0]].is_some() {
                instance.normalise(categorical, &|_| Missing::Skip, Some(margin))?;
            }
        }

        instance.derive_again()?;
        Ok(instance)
    }

    pub(super) fn shape(&self, relation: &Relation) -> Vec<usize> {
        relation.sorts.iter().map(|&sort| self.size(sort)).collect()
    }

    pub(super) fn check_domains(&self) -> Result<()> {
        for (sort, domain) in self.theory.sorts.iter().zip(&self.domains) {
            if domain.len() >= 1 << 31 {
                return Err(Error::limit(format!(
                    "sort `{sort}` passes the size limit of 2^31 objects"
                )));
            }
            if let Domain::Named(names) = domain.as_ref() {
                let mut seen = FxHashSet::with_capacity_and_hasher(names.len(), Default::default());
                if let Some(name) = names.iter().find(|name| !seen.insert(name.as_str())) {
                    return Err(Error::data(format!(
                        "two objects of `{sort}` are both called `{}`",
                        printable(name)
                    ))
                    .help("give each object a name of its own"));
                }
            }
        }
        match self
            .theory
            .relations
            .iter()
            .find(|relation| cells(&self.shape(relation)).is_none())
        {
            Some(relation) => Err(Error::limit(format!(
                "`{}` passes the size limit of 2^64 atoms",
                shown(relation)
            ))
            .help("give its arguments smaller sorts")),
            None => Ok(()),
        }
    }

    fn stored(&mut self, relation: &Relation, beliefs: &'a Beliefs<'a>) -> Result<Table<'a>> {
        if let Some(table) = find(relation, beliefs)? {
            return Ok(table.borrowed());
        }

        let may_be_absent =
            !relation.number && (relation.given || beliefs.missing_of(relation) != Missing::Error);
        if !may_be_absent {
            return Err(self.absent_relation(relation, beliefs));
        }

        if beliefs.set_apart(relation).is_none() {
            self.notes
                .push(format!("the data lists no atom of `{}`", shown(relation)));
        }
        Ok(empty(self.shape(relation)))
    }

    fn absent_relation(&self, relation: &Relation, beliefs: &Beliefs<'_>) -> Error {
        let name = shown(relation);
        let unknown_names = beliefs
            .tables
            .keys()
            .chain(&beliefs.unused)
            .map(String::as_str)
            .filter(|name| self.theory.relation_named(name).is_none());

        let only = option("only");
        let help = match closest(relation.name(), unknown_names) {
            Some(near) => format!("the data has `{}`: rename one of the two", printable(near)),
            None if relation.number => {
                format!("add them, or leave out the sentences that use it with {only}")
            }
            None if name == "distinct" => "to say that objects differ, put `distinct` after \
                                           `where`, or declare the relations"
                .to_owned(),
            None => format!(
                "add them, leave out the sentences that use it with {only}, or pass {}",
                option("missing")
            ),
        };

        let what = if relation.number {
            "numbers"
        } else {
            "beliefs"
        };
        Error::data(format!("the data has no {what} for `{name}`")).help(help)
    }

    /// The table of a relation whose beliefs a decoder gives.
    fn asked(
        &self,
        index: usize,
        structure: &'a dyn SoftStructure,
        access: Access,
    ) -> Result<Table<'a>> {
        let relation = &self.theory.relations[index];
        let mut table = Table::new(
            self.shape(relation),
            Store::Lazy(structure, relation.name()),
            Scale::Logit,
        );
        if access == Access::Lazy {
            return Ok(table);
        }

        if table.cells() > TABULATION_LIMIT {
            return Err(Error::limit(format!(
                "`{}` has {} atoms, past the size limit of {} for a decoder",
                shown(relation),
                thousands(table.cells().into()),
                thousands(TABULATION_LIMIT.into())
            ))
            .help(format!(
                "estimate the loss with {}, which asks only for the atoms that it needs",
                option("sample").of("N")
            )));
        }

        let ask = |offset: usize| {
            let objects: Vec<usize> = table
                .args(offset as u64)
                .into_iter()
                .map(|arg| arg as usize)
                .collect();
            structure.belief(relation.name(), &objects)
        };
        let (values, scales): (Vec<f64>, Vec<Scale>) = (0..table.cells() as usize)
            .into_par_iter()
            .map(ask)
            .map(|belief| (belief.value, belief.scale))
            .unzip();

        // A logit can stand for any probability, but not the other way round.
        table.scale = if scales.contains(&Scale::Logit) {
            Scale::Logit
        } else {
            Scale::Probability
        };
        let values = values.into_iter().zip(scales).map(|(value, scale)| {
            if relation.number {
                value
            } else {
                Belief { value, scale }.on(table.scale)
            }
        });
        table.store = Store::Dense(values.collect::<Vec<f64>>().into());
        Ok(table)
    }

    /// Every belief must be in range, and every fact 0 or 1.
    pub(super) fn check_numbers(&self, index: usize) -> Result<()> {
        let table = &self.tables[index];
        let given = self.theory.relations[index].given;
        let (least, most) = match table.scale {
            Scale::Probability => (0.0, 1.0),
            Scale::Logit => (f32::NEG_INFINITY, f32::INFINITY),
        };

        // One quick pass clears most tables.
        if table.within(least, most, false) && !given {
            return Ok(());
        }
        let is_wrong = |value: f64| {
            !table.scale.admits(value) || given && table.as_belief(value).certain().is_none()
        };
        let Some((offset, value)) = table.entries().find(|&(_, value)| is_wrong(value)) else {
            return Ok(());
        };

        let atom = printable(&self.show(index, &table.args(offset)));
        let error = if value.is_nan() {
            let otherwise =
                || "a belief must be a number: look for a fault in the model".to_owned();
            Error::data(format!("{atom} is NaN")).help(
                self.advice_on_padding(index, offset)
                    .unwrap_or_else(otherwise),
            )
        } else if given {
            Error::data(format!(
                "{atom} is {value}, but a `given` relation is 0 or 1"
            ))
            .help("declare it with `relation` if it holds beliefs")
        } else {
            Error::data(format!(
                "{atom} is {value}, but a probability lies in [0, 1]"
            ))
            .help(format!(
                "if the numbers are logits, pass {}",
                option("logits")
            ))
        };
        Err(placed(error, table))
    }

    /// Gives unlisted atoms their number, and reduces a `given` relation to its true atoms.
    fn settle_unlisted(&mut self, index: usize, missing: Missing) -> Result<()> {
        let table = &self.tables[index];
        if self.theory.relations[index].given && !matches!(table.store, Store::Lazy(..)) {
            let facts = table
                .entries()
                .filter(|&(_, value)| value >= table.scale.threshold());
            let offsets: Vec<u64> = facts.map(|(offset, _)| offset).collect();
            self.tables[index] = Table::of_facts(table.shape.clone(), offsets, 1.0);
            return Ok(());
        }
        let Some(sparse) = table.sparse() else {
            return Ok(());
        };

        let unlisted = table.cells() - sparse.offsets.len() as u64;
        self.tables[index].fill = match missing {
            Missing::Probability(probability) => {
                Belief::from_probability(probability).on(table.scale)
            }
            Missing::Error if unlisted > 0 => {
                return Err(self.missing_atoms(index, &sparse.offsets, unlisted));
            }
            Missing::Error | Missing::Skip => f64::NAN,
        };
        Ok(())
    }

    /// The error that names the first atom whose offset is not among the `listed`, which ascend.
    fn missing_atoms(&self, index: usize, listed: &[u64], unlisted: u64) -> Error {
        let table = &self.tables[index];
        let first_gap = listed
            .iter()
            .zip(0..)
            .take_while(|&(&offset, place)| offset == place)
            .count();
        let atom = printable(&self.show(index, &table.args(first_gap as u64)));
        let others = match unlisted - 1 {
            0 => String::new(),
            1 => ", and so is 1 more atom".to_owned(),
            more => format!(", and so are {} more atoms", thousands(more.into())),
        };

        let zero = option("missing").of(0);
        let help = if let Some(advice) = self.advice_on_padding(index, first_gap as u64) {
            format!("{advice}; if those atoms are false, pass {zero}")
        } else if self.is_nested(index) {
            format!(
                "pass {zero} if they are impossible; atoms of a nested `exclusive` cannot be \
                 skipped"
            )
        } else {
            format!(
                "pass {zero} (or any probability) to give them a belief, or {} to drop the \
                 groundings that mention them",
                option("missing").of("skip")
            )
        };
        placed(
            Error::data(format!("{atom} is missing{others}")).help(help),
            table,
        )
    }

    /// The object that each constant names, and 0 for one that no sentence uses.
    fn resolve_constants(&self) -> Result<Vec<u32>> {
        let mut objects = vec![None; self.theory.constants.len()];
        if objects.is_empty() {
            return Ok(Vec::new());
        }

        for sentence in self.theory.sentences_and_definitions() {
            for term in [sentence.guard.terms(), sentence.body.terms()].concat() {
                if let Term::Constant(index) = term
                    && objects[index].is_none()
                {
                    objects[index] = Some(self.resolve_constant(index, sentence)?);
                }
            }
        }
        Ok(objects.into_iter().map(Option::unwrap_or_default).collect())
    }

    fn resolve_constant(&self, index: usize, sentence: &Sentence) -> Result<u32> {
        let constant = &self.theory.constants[index];
        let domain = self.domains[constant.sort].as_ref();
        if let Some(object) = domain.find(&constant.name) {
            return Ok(object as u32);
        }

        let help = match domain {
            Domain::Named(names) => match closest(&constant.name, names.iter().map(String::as_str))
            {
                Some(near) => format!("did you mean \"{}\"?", printable(near)),
                None => "add it to the data".to_owned(),
            },
            Domain::Numbered(_) => {
                "the objects are numbered: name them in an array `objects`".to_owned()
            }
        };
        let message = format!("the data has no object \"{}\"", printable(&constant.name));
        Err(Error::data(message).at(&sentence.origin).help(help))
    }
}

/// The relations of which a decoder is asked for every atom, even where the others are asked for a
/// few.
fn needed_whole(theory: &Theory) -> Vec<usize> {
    let own = |(index, relation): (usize, &Relation)| {
        relation.inputs().into_iter().chain(
            relation
                .parent
                .into_iter()
                .flat_map(move |parent| [parent, index]),
        )
    };
    theory
        .relations
        .iter()
        .enumerate()
        .flat_map(own)
        .flat_map(|relation| theory.family(relation))
        .collect()
}

/// What unlisted atoms are to get must be a probability, for a relation that can take one.
fn check_missing(theory: &Theory, beliefs: &Beliefs<'_>) -> Result<()> {
    for &missing in beliefs.missing_for.values().chain([&beliefs.missing]) {
        if let Missing::Probability(p) = missing
            && !Scale::Probability.admits(p)
        {
            return Err(Error::usage(format!("{} is {p}", option("missing")))
                .help("give a probability in [0, 1], or `skip`"));
        }
    }

    beliefs
        .missing_for
        .iter()
        .try_for_each(|(name, &missing)| check_missing_for(theory, name, missing))
}

fn check_missing_for(theory: &Theory, name: &str, missing: Missing) -> Result<()> {
    let Some(relation) = theory.relation_named(name) else {
        let help = closest(name, theory.relations.iter().map(Relation::name))
            .map_or("use the theory's name for it".to_owned(), |near| {
                format!("did you mean `{}`?", printable(near))
            });
        return Err(Error::usage(format!(
            "{} names `{}`, which the theory does not have",
            option("missing"),
            printable(name)
        ))
        .help(help));
    };

    if theory.relations[relation].number {
        return Err(Error::usage(format!(
            "`{}` is a `number`, so every atom of it must be listed",
            printable(name)
        ))
        .help(format!("leave it out of {}", option("missing"))));
    } else if theory.relations[relation].given && missing != Missing::Probability(0.0) {
        return Err(Error::usage(format!(
            "`{}` is `given`, so its unlisted atoms are false",
            printable(name)
        ))
        .help(format!(
            "to say that it may be absent, pass {}",
            option("missing").pair(printable(name), 0)
        )));
    }
    Ok(())
}

fn check_clamp(clamp: Option<f64>) -> Result<()> {
    match clamp.filter(|&margin| !(margin > 0.0 && margin < 0.5)) {
        Some(margin) => Err(Error::usage(format!("{} is {margin}", option("clamp")))
            .help("give a margin between 0 and 0.5, such as 1e-7")),
        None => Ok(()),
    }
}

/// Clamps as logits, since 1 − `margin` may round to 1.
fn clamp_table(table: &mut Table<'_>, margin: f64) {
    let bound = -Belief::from_probability(margin).logit();
    renumber(table, |belief| belief.logit().clamp(-bound, bound));

    table.fill = table.as_belief(table.fill).logit();
    table.scale = Scale::Logit;
}

fn renumber(table: &mut Table<'_>, new: impl Fn(Belief) -> f64) {
    let values: Vec<f64> = table
        .entries()
        .map(|(_, value)| {
            new(Belief {
                value,
                scale: table.scale,
            })
        })
        .collect();
    match &mut table.store {
        Store::Sparse(sparse) => sparse.to_mut().values = values,
        store => *store = Store::Dense(values.into()),
    }
}
