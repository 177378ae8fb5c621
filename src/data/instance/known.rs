//! Relations that are not read as beliefs: facts that the theory lists, numbers, and the hidden
//! relations.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Instance;
use super::bind::{empty, find, placed, shown};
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
            let (mut columns, mut rest) = (
                vec![[0; BATCH]; first + sizes.len()],
                std::array::from_fn::<_, BATCH, _>(|lane| batch * BATCH + lane),
            );
            for (column, &size) in columns[first..].iter_mut().zip(sizes).rev() {
                (*column, rest) = (
                    rest.map(|number| (number % size) as u32),
                    rest.map(|number| number / size),
                );
            }
            values.copy_from_slice(&of(&columns)[..values.len()]);
        });
    values
}

/// The offsets at which it holds, if they are few. A join can then follow them, and a kernel is
/// quicker if they are not.
fn few_facts(test: &Test, comparison: &Comparison, shape: &[usize]) -> Option<Vec<u64>> {
    let all = cells(shape)?;
    let is_few = |count: usize, inputs: usize| {
        count <= (4 * inputs).max(1 << 12) || count as u64 <= (all / 16).min(2 * SCAN_LIMIT)
    };
    let split = test.sides[0]
        .places()
        .into_iter()
        .max()
        .map_or(0, |last| last + 1);
    let halves = [&shape[..split], &shape[split..]];
    if test.sides[1].places().iter().any(|&place| place < split)
        || halves
            .iter()
            .any(|half| cells(half).is_none_or(|cells| cells > SCAN_LIMIT))
    {
        let values =
            (all <= SCAN_LIMIT).then(|| tabulate(shape, 0, |columns| comparison.at(columns)))?;
        let offsets: Vec<u64> = (0..all)
            .filter(|&offset| values[offset as usize] == 1.0)
            .collect();
        return is_few(offsets.len(), shape.iter().sum()).then_some(offsets);
    }
    // The sides share no argument, so one is sorted and the other looked up in it.
    let [left, right] = [0, 1].map(|side| {
        tabulate(halves[side], side * split, |columns| {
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
    let runs = |value: f64| {
        let (low, high) = (
            sorted.partition_point(|other| other.0 < value),
            sorted.partition_point(|other| other.0 <= value),
        );
        [&sorted[high..], &sorted[low..high], &sorted[..low]]
            .into_iter()
            .zip(comparison.allows)
            .filter(move |run| run.1 && !value.is_nan())
            .map(|run| run.0)
    };
    is_few(
        left.iter()
            .flat_map(|&value| runs(value))
            .map(<[_]>::len)
            .sum(),
        left.len() + right.len(),
    )
    .then_some(())?;
    let row = |(&value, row): (&f64, u64)| {
        let start = row * right.len() as u64;
        runs(value).flatten().map(move |other| start + other.1)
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
        let (Origin::Written(facts), table, name) = (
            &relation.origin,
            empty(self.shape(relation)),
            shown(relation),
        ) else {
            unreachable!("the caller has looked")
        };
        if let Some(twice) = beliefs
            .map(|beliefs| find(relation, beliefs))
            .transpose()?
            .flatten()
        {
            return Err(placed(
                Error::data(format!(
                    "the theory lists the facts of `{name}`, and so does the data"
                ))
                .help("keep them in one place"),
                twice,
            ));
        }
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
        for (index, relation) in self
            .theory
            .relations
            .iter()
            .enumerate()
            .skip(self.tables.len())
        {
            let shape = self.shape(relation);
            self.tables.push(match &relation.origin {
                &Origin::Enforced(strength) => {
                    self.likeliest[index] = Some(Table::listed(
                        Vec::new(),
                        vec![0],
                        vec![1.0],
                        Scale::Probability,
                    ));
                    Table::listed(shape, vec![0], vec![strength], Scale::Probability)
                }
                &Origin::Bernoulli(logit) if used[index] => Table {
                    fill: logit,
                    scale: Scale::Logit,
                    ..empty(shape)
                },
                Origin::OpenTest(_) if used[index] => Table {
                    fill: 0.0,
                    scale: Scale::Logit,
                    ..empty(shape)
                },
                &Origin::Listed(of) => Table::of_facts(
                    shape,
                    self.tables[of]
                        .entries()
                        .map(|(offset, _)| offset)
                        .collect(),
                    1.0,
                ),
                Origin::Test(test) if used[index] => {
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
            });
            if let Origin::Paths(of) = relation.origin
                && used[index]
            {
                self.trace(index, of)?;
            }
        }
        Ok(())
    }

    /// The same beliefs under a theory that was [rewritten](Theory::with_relaxation_variables) from
    /// this one.
    pub fn under<'b>(&'b self, theory: &'b Theory) -> Result<Instance<'b>> {
        let (mut instance, used) = (
            self.view(theory, self.constants.clone()),
            theory.used_relations(),
        );
        instance.check_domains()?;
        instance.likeliest.resize(theory.relations.len(), None);
        instance
            .indexes
            .resize_with(theory.relations.len(), Default::default);
        instance.paths.retain(|&relation, _| used[relation]);
        instance.separate_outcomes(self);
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
    fn values(&self, sort: usize) -> Vec<f64> {
        (0..self.size(sort))
            .map(|object| self.domains[sort].name(object).parse().unwrap_or(f64::NAN))
            .collect()
    }

    fn number(&self, value: &Value, sorts: &[usize]) -> Number {
        match value {
            Value::Literal(value) => Number::Literal(*value),
            &Value::Object(place) => Number::Of(place, self.values(sorts[place])),
            Value::Absolute(part) => Number::Absolute(Box::new(self.number(part, sorts))),
            Value::Binary(operator, sides) => Number::Binary(
                *operator,
                Box::new(sides.each_ref().map(|side| self.number(side, sorts))),
            ),
            &Value::Read(relation, ref args) => {
                let (table, wanted) = (
                    &self.tables[relation],
                    &self.theory.relations[relation].sorts,
                );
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
    fn object(&self, arg: &Value, sorts: &[usize], sort: usize) -> Number {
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
