//! Relations that are not read as beliefs: facts that the theory lists, numbers, and the hidden
//! relations.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Instance;
use super::tables::{empty, find, placed, shown};
use crate::base::option;
use crate::base::text::printable;
use crate::data::structure::{Comparison, Number, Store, Table, cells};
use crate::lang::theory::{Origin, Relation, Test, Value};
use crate::{Beliefs, Error, Result, Scale, Theory};

/// The most atoms of a comparison, or values of one of its sides, that are gone through to list it.
const SCAN_LIMIT: u64 = 1 << 24;
const BATCH: usize = 64;

/// What `of` gives for each tuple below `sizes`, in row-major order, at the places from `first` on.
fn tabulate(
    sizes: &[usize],
    first: usize,
    of: impl Fn(&[[u32; BATCH]]) -> [f64; BATCH] + Sync,
) -> Vec<f64> {
    let mut values = vec![0.0; sizes.iter().product()];
    values
        .par_chunks_mut(BATCH)
        .enumerate()
        .with_min_len(256)
        .for_each(|(batch, values)| {
            let mut columns = vec![[0; BATCH]; first + sizes.len()];
            let mut rest: [usize; BATCH] = std::array::from_fn(|lane| batch * BATCH + lane);
            for (column, &size) in columns[first..].iter_mut().zip(sizes).rev() {
                *column = rest.map(|number| (number % size) as u32);
                rest = rest.map(|number| number / size);
            }
            values.copy_from_slice(&of(&columns)[..values.len()]);
        });
    values
}

/// The offsets at which it holds, if they are few. A join can then follow them, and a kernel is
/// quicker if they are not.
fn few_facts(test: &Test, comparison: &Comparison, shape: &[usize]) -> Option<Vec<u64>> {
    let atoms = cells(shape)?;

    // The arguments before `split` are all that the left side reads.
    let split = test.sides[0]
        .places()
        .into_iter()
        .max()
        .map_or(0, |last| last + 1);
    let halves = [&shape[..split], &shape[split..]];
    let sides_are_apart = test.sides[1].places().iter().all(|&place| place >= split);
    let is_small = |half: &&[usize]| cells(half).is_some_and(|cells| cells <= SCAN_LIMIT);

    if sides_are_apart && halves.iter().all(is_small) {
        facts_by_sorting(comparison, halves, atoms)
    } else if atoms <= SCAN_LIMIT {
        let values = tabulate(shape, 0, |columns| comparison.at(columns));
        let offsets: Vec<u64> = (0..atoms)
            .filter(|&offset| values[offset as usize] == 1.0)
            .collect();
        are_few(offsets.len(), shape.iter().sum(), atoms).then_some(offsets)
    } else {
        None
    }
}

/// Whether `count` facts are few beside the `inputs` that they come from, or among all the `atoms`.
fn are_few(count: usize, inputs: usize, atoms: u64) -> bool {
    count <= (4 * inputs).max(1 << 12) || count as u64 <= (atoms / 16).min(2 * SCAN_LIMIT)
}

/// As [`few_facts`] where the sides share no argument, so that one can be sorted and the other
/// looked up in it. `halves` are the sizes of each side's arguments.
fn facts_by_sorting(
    comparison: &Comparison,
    halves: [&[usize]; 2],
    atoms: u64,
) -> Option<Vec<u64>> {
    let [left, right] = [0, 1].map(|side| {
        tabulate(halves[side], side * halves[0].len(), |columns| {
            comparison.sides[side].at(columns)
        })
    });
    let mut sorted: Vec<(f64, u64)> = right
        .iter()
        .copied()
        .zip(0..)
        .filter(|(value, _)| !value.is_nan())
        .collect();
    sorted.par_sort_unstable_by(|a, b| a.0.total_cmp(&b.0));

    // Of the right sides that are greater than `value`, equal and less, those that make it hold.
    let matching_runs = |value: f64| {
        let low = sorted.partition_point(|other| other.0 < value);
        let high = sorted.partition_point(|other| other.0 <= value);
        [&sorted[high..], &sorted[low..high], &sorted[..low]]
            .into_iter()
            .zip(comparison.allows)
            .filter(move |&(_, is_allowed)| is_allowed && !value.is_nan())
            .map(|(run, _)| run)
    };

    let count = left
        .iter()
        .flat_map(|&value| matching_runs(value))
        .map(<[_]>::len)
        .sum();
    if !are_few(count, left.len() + right.len(), atoms) {
        return None;
    }

    let row = |(&value, row): (&f64, u64)| {
        let start = row * right.len() as u64;
        matching_runs(value)
            .flatten()
            .map(move |&(_, column)| start + column)
    };
    let mut offsets: Vec<u64> = left.iter().zip(0..).flat_map(row).collect();
    offsets.par_sort_unstable();
    Some(offsets)
}

impl Instance<'_> {
    /// The table of a relation whose facts the theory lists.
    pub(super) fn written(
        &self,
        relation: &Relation,
        beliefs: Option<&Beliefs<'_>>,
    ) -> Result<Table<'static>> {
        let Origin::Written(facts) = &relation.origin else {
            unreachable!("a declared relation is of the data, or written")
        };
        let name = shown(relation);
        if let Some(beliefs) = beliefs
            && let Some(twice) = find(relation, beliefs)?
        {
            let message = format!("the theory lists the facts of `{name}`, and so does the data");
            return Err(placed(
                Error::data(message).help("keep them in one place"),
                twice,
            ));
        }

        let table = empty(self.shape(relation));
        let objects = |&sort: &usize| {
            (0..self.size(sort))
                .map(|object| (self.domains[sort].name(object), object as u32))
                .collect()
        };
        let objects: Vec<FxHashMap<_, u32>> = relation.sorts.iter().map(objects).collect();

        let mut entries = Vec::new();
        for (names, value) in facts {
            let lacks = |object: &str| {
                Error::data(format!(
                    "the data has no object \"{}\", which a fact of `{name}` names",
                    printable(object)
                ))
                .help("add it to the data, or list the objects with the sort")
            };
            let args = names
                .iter()
                .zip(&objects)
                .map(|(name, known)| known.get(&**name).copied().ok_or_else(|| lacks(name)));
            entries.push((table.offset(&args.collect::<Result<Vec<u32>>>()?), *value));
        }

        entries.sort_by_key(|entry| entry.0);
        entries.dedup_by_key(|entry| entry.0);
        let (offsets, values) = entries.into_iter().unzip();
        Ok(Table::listed(
            table.shape,
            offsets,
            values,
            Scale::Probability,
        ))
    }

    /// Every atom of a `number` relation must be listed, and finite.
    pub(super) fn check_values(&self, relation: usize) -> Result<()> {
        let table = &self.tables[relation];
        let sound = table
            .entries()
            .zip(0..)
            .take_while(|&((offset, value), place)| offset == place && value.is_finite())
            .count();
        if sound as u64 == table.cells() {
            return Ok(());
        }
        let value = table
            .entries()
            .nth(sound)
            .filter(|entry| entry.0 == sound as u64)
            .map_or("missing".to_owned(), |entry| entry.1.to_string());
        let atom = printable(&self.show(relation, &table.args(sound as u64)));
        Err(placed(
            Error::data(format!("{atom} is {value}")).help(format!(
                "a `number` needs a finite value for every object; {} does not fill it in",
                option("missing")
            )),
            table,
        ))
    }

    /// Adds the tables of the hidden relations that have none yet.
    pub(super) fn compute_hidden(&mut self, used: &[bool]) -> Result<()> {
        let relations = self.theory.relations.iter().enumerate();
        for (index, relation) in relations.skip(self.tables.len()) {
            self.tables.push(self.hidden_table(index, used[index]));

            match relation.origin {
                // A soft rule counts as enforced, however low its strength.
                Origin::Enforced(_) => {
                    let certain = Table::listed(Vec::new(), vec![0], vec![1.0], Scale::Probability);
                    self.likeliest[index] = Some(certain);
                }
                Origin::Paths(of) if used[index] => self.trace(index, of)?,
                Origin::Defined(ref own) if used[index] => self.define(index, own)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// The table of a derived relation or of a marker of aliases is empty, and is filled in later.
    fn hidden_table(&self, index: usize, is_used: bool) -> Table<'static> {
        let relation = &self.theory.relations[index];
        let shape = self.shape(relation);
        let uniform = |logit: f64, shape| Table {
            fill: logit,
            scale: Scale::Logit,
            ..empty(shape)
        };

        match &relation.origin {
            &Origin::Enforced(strength) => {
                Table::listed(shape, vec![0], vec![strength], Scale::Probability)
            }
            &Origin::Bernoulli(logit) if is_used => uniform(logit, shape),
            Origin::OpenTest(_) if is_used => uniform(0.0, shape),
            &Origin::Listed(of) => {
                let offsets = self.tables[of].entries().map(|(offset, _)| offset);
                Table::of_facts(shape, offsets.collect(), 1.0)
            }
            Origin::Test(test) if is_used => {
                let comparison = self.comparison(test, &relation.sorts);
                match few_facts(test, &comparison, &shape) {
                    Some(offsets) => Table::of_facts(shape, offsets, 1.0),
                    None => Table::new(
                        shape,
                        Store::Computed(Arc::new(comparison)),
                        Scale::Probability,
                    ),
                }
            }
            _ => empty(shape),
        }
    }

    /// The same beliefs under a theory that was [rewritten](Theory::with_relaxation_variables) from
    /// this one.
    pub fn under<'b>(&'b self, theory: &'b Theory) -> Result<Instance<'b>> {
        let mut instance = self.view(theory, self.constants.clone());
        let used = theory.used_relations();
        instance.check_domains()?;
        instance.likeliest.resize(theory.relations.len(), None);
        instance
            .indexes
            .resize_with(theory.relations.len(), Default::default);
        instance.paths.retain(|&relation, _| used[relation]);
        instance.separate_outcomes(self);
        instance.free_definitions(self);
        instance.compute_hidden(&used).map(|()| instance)
    }

    pub fn comparison(&self, test: &Test, sorts: &[usize]) -> Comparison {
        Comparison {
            allows: test.order.allows(),
            sides: test.sides.each_ref().map(|side| self.number(side, sorts)),
        }
    }

    /// The atoms of `number` relations that a comparison reads at these objects, with their values.
    pub fn numbers_read(&self, comparison: usize, objects: &[u32]) -> Vec<(String, f64)> {
        let Relation {
            origin: Origin::Test(test),
            sorts,
            ..
        } = &self.theory.relations[comparison]
        else {
            return Vec::new();
        };
        let object = |(arg, &sort): (&Value, &usize)| match *arg {
            Value::Object(place) if sorts[place] == sort => Some(objects[place]),
            _ => {
                let [object] = self.object(arg, sorts, sort).at::<1>(objects.as_chunks().0);
                (object >= 0.0).then_some(object as u32)
            }
        };

        let mut found = Vec::new();
        for side in &test.sides {
            side.walk(&mut |part| {
                if let Value::Read(relation, ref args) = *part
                    && let Relation {
                        number: true,
                        sorts: wanted,
                        ..
                    } = &self.theory.relations[relation]
                    && let Some(args) = args
                        .iter()
                        .zip(wanted)
                        .map(object)
                        .collect::<Option<Vec<u32>>>()
                {
                    found.push((self.show(relation, &args), self.tables[relation].raw(&args)));
                }
            });
        }
        found
    }

    /// By object, the whole number that it is.
    pub(super) fn values(&self, sort: usize) -> Vec<f64> {
        (0..self.size(sort))
            .map(|object| self.domains[sort].name(object).parse().unwrap_or(f64::NAN))
            .collect()
    }

    /// A side of a comparison whose arguments have these sorts.
    pub fn number(&self, value: &Value, sorts: &[usize]) -> Number {
        match value {
            Value::Literal(value) => Number::Literal(*value),
            &Value::Object(place) => Number::Of(place, self.values(sorts[place])),
            Value::Absolute(part) => Number::Absolute(Box::new(self.number(part, sorts))),
            Value::Binary(operator, sides) => Number::Binary(
                *operator,
                Box::new(sides.each_ref().map(|side| self.number(side, sorts))),
            ),
            &Value::Read(relation, ref args) => {
                let table = &self.tables[relation];
                let wanted = &self.theory.relations[relation].sorts;
                match args[..] {
                    [Value::Object(place)] if sorts[place] == wanted[0] => Number::Of(
                        place,
                        (0..table.shape[0] as u32)
                            .map(|object| table.raw(&[object]))
                            .collect(),
                    ),
                    _ => Number::Read(
                        table.owned(),
                        args.iter()
                            .zip(wanted)
                            .map(|(arg, &sort)| self.object(arg, sorts, sort))
                            .collect(),
                    ),
                }
            }
        }
    }

    /// The object of `sort` that an argument stands for.
    pub fn object(&self, arg: &Value, sorts: &[usize], sort: usize) -> Number {
        let mut objects: Vec<f64> = (0..self.size(sort)).map(|object| object as f64).collect();
        if let Value::Object(place) = *arg
            && sorts[place] == sort
        {
            return Number::Of(place, objects);
        }
        let values = self.values(sort);
        objects.sort_by(|&a, &b| values[a as usize].total_cmp(&values[b as usize]));
        Number::Object(
            Box::new(self.number(arg, sorts)),
            self.theory.range(sort).map_or(0.0, |range| range.0 as f64),
            objects,
        )
    }
}
