//! Checks a soft-structure against a theory's signature.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::Instance;
use super::domains::{array_domains, decoder_domains};
use crate::base::text::{closest, printable, thousands};
use crate::data::structure::{Domain, Store, Table, cells};
use crate::lang::theory::{Origin, Relation, Term, Theory};
use crate::{Belief, Beliefs, Error, Missing, Result, Scale, SoftStructure};

/// The most atoms of one relation that are asked of a decoder and kept.
pub(super) const TABULATION_LIMIT: u64 = 1 << 29;

/// When a structure that is not held as arrays is asked for its beliefs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    /// For every atom, once, before the work.
    Tabulate,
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
        let domains = match beliefs {
            Some(beliefs) => array_domains(theory, beliefs)?,
            None => decoder_domains(theory, structure)?,
        };
        let mut instance = Self {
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
            paths: Default::default(),
        };
        instance.check_domains()?;
        beliefs
            .map(|beliefs| check_settings(theory, beliefs))
            .transpose()?;
        let clamp = beliefs.and_then(|beliefs| beliefs.clamp);
        let missing = |index: usize| {
            beliefs.map_or(Missing::Error, |beliefs| {
                beliefs.missing_of(&theory.relations[index])
            })
        };
        let used = theory.used_relations();
        let whole = if access == Access::Lazy {
            needed_whole(theory)
        } else {
            Vec::new()
        };
        for (index, relation) in theory.relations().iter().enumerate() {
            let table = match beliefs {
                _ if !used[index] => empty(instance.shape(relation)),
                _ if relation.origin != Origin::Data => instance.written(relation, beliefs)?,
                Some(beliefs) => instance.stored(relation, beliefs)?,
                None => instance.asked(
                    index,
                    structure,
                    if whole.contains(&index) {
                        Access::Tabulate
                    } else {
                        access
                    },
                )?,
            };
            instance.tables.push(table);
            if used[index] && relation.number {
                instance.check_values(index)?;
            } else if used[index] {
                instance.check_numbers(index)?;
                instance.settle_unlisted(index, missing(index))?;
            }
        }
        for categorical in theory
            .categoricals
            .iter()
            .filter(|categorical| used[categorical.relations()[0]])
        {
            instance.condition_on_parent(categorical, &missing)?;
            instance.normalise(categorical, &missing, clamp)?;
        }
        for (index, relation) in theory.relations().iter().enumerate() {
            if let Some(margin) =
                clamp.filter(|_| !relation.given && theory.categorical_of(index).is_none())
            {
                clamp_table(&mut instance.tables[index], margin);
            }
        }
        instance.any_skips = instance.tables.iter().any(Table::skips);
        instance.constants = instance.resolve_constants()?;
        instance.compute_hidden(&used)?;
        if let Some(beliefs) = beliefs {
            instance.mark_aliases(beliefs, &used)?;
        }
        Ok(instance)
    }

    /// The same beliefs, with those that are listed kept `margin` away from 0 and 1.
    pub fn clamped(&self, margin: f64) -> Result<Instance<'_>> {
        let (mut instance, theory) = (self.view(self.theory, self.constants.clone()), self.theory);
        for (index, table) in instance
            .tables
            .iter_mut()
            .enumerate()
            .take(theory.relations().len())
            .filter(|&(index, _)| !theory.relations[index].given)
        {
            match theory.categorical_of(index) {
                // Back to the inputs of a softmax, to be normalised again.
                Some(_) => renumber(table, |belief| belief.ln(true)),
                None => clamp_table(table, margin),
            }
        }
        for categorical in theory
            .categoricals
            .iter()
            .filter(|categorical| self.likeliest[categorical.relations()[0]].is_some())
        {
            instance.normalise(categorical, &|_| Missing::Skip, Some(margin))?;
        }
        instance.retrace().map(|()| instance)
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
        let name = shown(relation);
        if !relation.number && (relation.given || beliefs.missing_of(relation) != Missing::Error) {
            self.notes.extend(
                beliefs
                    .set_apart(relation)
                    .is_none()
                    .then(|| format!("the data lists no atom of `{name}`")),
            );
            return Ok(empty(self.shape(relation)));
        }
        let strangers = beliefs
            .tables
            .keys()
            .chain(&beliefs.unused)
            .map(String::as_str)
            .filter(|n| self.theory.relation_named(n).is_none());
        let help = match closest(relation.name(), strangers) {
            Some(near) => format!("the data has `{}`: rename one of the two", printable(near)),
            None if relation.number => {
                format!(
                    "add them, or leave out the sentences that use it with {}",
                    option("only")
                )
            }
            None if name == "distinct" => "to say that objects differ, put `distinct` after \
                                           `where`, or declare the relations"
                .to_owned(),
            None => format!(
                "add them, leave out the sentences that use it with {}, or pass {}",
                option("only"),
                option("missing")
            ),
        };

        Err(Error::data(format!(
            "the data has no {} for `{name}`",
            if relation.number {
                "numbers"
            } else {
                "beliefs"
            }
        ))
        .help(help))
    }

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

    fn check_numbers(&self, index: usize) -> Result<()> {
        let table = &self.tables[index];
        let (least, most) = match table.scale {
            Scale::Probability => (0.0, 1.0),
            Scale::Logit => (f32::NEG_INFINITY, f32::INFINITY),
        };
        let all_fine = table.within(least, most, false);
        let given = self.theory.relations[index].given;
        let wrong = |&(_, value): &(u64, f64)| {
            !table.scale.admits(value)
                || given
                    && Belief {
                        value,
                        scale: table.scale,
                    }
                    .certain()
                    .is_none()
        };
        let Some((offset, value)) = (given || !all_fine)
            .then(|| table.entries().find(wrong))
            .flatten()
        else {
            return Ok(());
        };
        let atom = printable(&self.show(index, &table.args(offset)));
        let error = if value.is_nan() {
            Error::data(format!("{atom} is NaN"))
                .help("a belief must be a number: look for a fault in the model")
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
                let first = sparse
                    .offsets
                    .iter()
                    .zip(0..)
                    .take_while(|&(&offset, place)| offset == place)
                    .count();
                let atom = printable(&self.show(index, &table.args(first as u64)));
                let others = match unlisted - 1 {
                    0 => String::new(),
                    more => format!(", and so are {} more atoms", thousands(more.into())),
                };
                let help = if self.is_nested(index) {
                    format!(
                        "pass {} if they are impossible; atoms of a nested `exclusive` cannot be skipped",
                        option("missing").of(0)
                    )
                } else {
                    format!(
                        "pass {} (or any probability) to give them a belief, or {} to drop the groundings that mention them",
                        option("missing").of(0),
                        option("missing").of("skip")
                    )
                };
                let error = Error::data(format!("{atom} is missing{others}")).help(help);
                return Err(placed(error, table));
            }
            Missing::Error | Missing::Skip => f64::NAN,
        };
        Ok(())
    }

    fn resolve_constants(&self) -> Result<Vec<u32>> {
        let mut objects = vec![None; self.theory.constants.len()];
        for sentence in self
            .theory
            .sentences
            .iter()
            .filter(|_| !self.theory.constants.is_empty())
        {
            for term in [sentence.guard.terms(), sentence.body.terms()].concat() {
                let Term::Constant(index) = term else {
                    continue;
                };
                let (constant, object) = (&self.theory.constants[index], &mut objects[index]);
                let domain = self.domains[constant.sort].as_ref();
                *object = object.or_else(|| domain.find(&constant.name));
                if object.is_none() {
                    let help = match domain {
                        Domain::Named(names) => {
                            closest(&constant.name, names.iter().map(String::as_str))
                                .map_or("add it to the data".to_owned(), |n| {
                                    format!("did you mean \"{}\"?", printable(n))
                                })
                        }
                        Domain::Numbered(_) => {
                            "the objects are numbered: name them in an array `objects`".to_owned()
                        }
                    };
                    let message =
                        format!("the data has no object \"{}\"", printable(&constant.name));
                    return Err(Error::data(message).at(&sentence.origin).help(help));
                }
            }
        }
        Ok(objects
            .into_iter()
            .map(|object| object.unwrap_or(0) as u32)
            .collect())
    }
}

pub(super) fn shown(relation: &Relation) -> String {
    printable(relation.name())
}

/// The error with the table's file before it.
pub(super) fn placed(error: Error, table: &Table<'_>) -> Error {
    if table.origin.is_empty() {
        error
    } else {
        error.at(&table.origin)
    }
}

pub(super) fn empty(shape: Vec<usize>) -> Table<'static> {
    Table::of_facts(shape, Vec::new(), 0.0)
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

fn check_settings(theory: &Theory, beliefs: &Beliefs<'_>) -> Result<()> {
    for &missing in beliefs.missing_for.values().chain([&beliefs.missing]) {
        if let Missing::Probability(p) = missing
            && !Scale::Probability.admits(p)
        {
            return Err(Error::usage(format!("{} is {p}", option("missing")))
                .help("give a probability in [0, 1], or `skip`"));
        }
    }
    for (name, &missing) in &beliefs.missing_for {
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
    }
    match beliefs
        .clamp
        .filter(|&margin| !(margin > 0.0 && margin < 0.5))
    {
        Some(margin) => Err(Error::usage(format!("{} is {margin}", option("clamp")))
            .help("give a margin between 0 and 0.5, such as 1e-7")),
        None => Ok(()),
    }
}

/// Clamps as logits, since 1 − `margin` may round to 1.
fn clamp_table(table: &mut Table<'_>, margin: f64) {
    let (bound, fill) = (
        -Belief::from_probability(margin).logit(),
        Belief {
            value: table.fill,
            scale: table.scale,
        },
    );
    renumber(table, |belief| belief.logit().clamp(-bound, bound));
    (table.scale, table.fill) = (Scale::Logit, fill.logit());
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

pub(super) fn find<'a>(
    relation: &Relation,
    beliefs: &'a Beliefs<'a>,
) -> Result<Option<&'a Table<'a>>> {
    let mut found = relation
        .names
        .iter()
        .filter_map(|name| beliefs.tables.get(name));
    match (found.next(), found.next()) {
        (Some(_), Some(_)) => Err(Error::data(format!(
            "the data has `{}` under two of its names",
            shown(relation)
        ))
        .help("keep one of the two")),
        (table, _) => Ok(table),
    }
}
