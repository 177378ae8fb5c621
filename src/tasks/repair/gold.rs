//! Whether a repair helped: the beliefs before and after it, scored against true values.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Revised;
use crate::base::text::printable;
use crate::data::instance::{Access, GroundAtom, Instance};
use crate::data::structure::Domain;
use crate::{Beliefs, Error, Result, SoftStructure};

/// One relation's scores on the atoms whose true values are known.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Graded {
    /// The relation's name.
    pub relation: String,
    /// How many atoms were scored.
    pub atoms: usize,
    /// Of the beliefs that were given.
    pub before: Grades,
    /// Of the new ones.
    pub after: Grades,
}

/// How near some beliefs are to the truth.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Grades {
    /// The share of the atoms whose likelier value is right.
    pub accuracy: f64,
    /// Of the true atoms. It is none if no atom is true or taken to be.
    pub f1: Option<f64>,
    /// The mean squared error of the probabilities.
    pub brier: f64,
}

#[derive(Default)]
struct Tally {
    /// By truth, and then by the likelier value.
    counts: [[usize; 2]; 2],
    squares: f64,
}

impl Tally {
    fn add(&mut self, instance: &Instance<'_>, atom: GroundAtom, truth: bool) {
        self.counts[usize::from(truth)][usize::from(instance.is_true(atom))] += 1;
        self.squares += (instance.marginal(atom) - f64::from(truth)).powi(2);
    }

    fn atoms(&self) -> usize {
        self.counts.iter().flatten().sum()
    }

    fn grades(&self) -> Grades {
        let [[rejected, false_alarms], [missed, found]] =
            self.counts.map(|row| row.map(|own| own as f64));
        let positives = 2.0 * found + false_alarms + missed;
        Grades {
            accuracy: (rejected + found) / self.atoms() as f64,
            f1: (positives > 0.0).then(|| 2.0 * found / positives),
            brier: self.squares / self.atoms() as f64,
        }
    }
}

impl Revised {
    /// Scores these beliefs, and the `original` ones, on the atoms that `gold` lists with 0 or 1.
    ///
    /// Objects are matched by name, or by position where `gold` has no names. An atom of an object
    /// that the beliefs lack is left out, and so is one that they skip.
    pub fn graded(&self, original: &dyn SoftStructure, gold: &Beliefs<'_>) -> Result<Vec<Graded>> {
        let theory = &self.theory;
        let before = Instance::new(theory, original, Access::Tabulate)?;
        let after = Instance::new(theory, &self.beliefs, Access::Tabulate)?;

        let mut tallies: BTreeMap<usize, [Tally; 2]> = BTreeMap::new();
        for (atom, truth) in truths(&before, gold)? {
            if before.belief_of(atom).is_some() {
                let [old, new] = tallies.entry(atom.relation).or_default();
                old.add(&before, atom, truth);
                new.add(&after, atom, truth);
            }
        }

        let graded = |(relation, [old, new]): (usize, [Tally; 2])| Graded {
            relation: theory.relations[relation].name().to_owned(),
            atoms: old.atoms(),
            before: old.grades(),
            after: new.grades(),
        };
        Ok(tallies.into_iter().map(graded).collect())
    }
}

/// The instance's atoms whose true values are known. A true outcome makes its rivals false.
fn truths(instance: &Instance<'_>, gold: &Beliefs<'_>) -> Result<BTreeMap<GroundAtom, bool>> {
    let theory = instance.theory;
    let used = theory.used_relations();
    let mut truths = BTreeMap::new();
    for (index, relation) in theory.relations().iter().enumerate() {
        let table = relation.names.iter().find_map(|name| gold.tables.get(name));
        let Some(table) = table.filter(|_| used[index] && !relation.given) else {
            continue;
        };

        let name = printable(relation.name());
        let objects = |(&sort, &size): (&usize, &usize)| {
            matched(
                gold.domains.get(&theory.sorts[sort]),
                size,
                &instance.domains[sort],
            )
        };
        let objects: Option<Vec<_>> = relation
            .sorts
            .iter()
            .zip(&table.shape)
            .map(objects)
            .collect();
        let objects = objects
            .filter(|_| table.shape.len() == relation.sorts.len())
            .ok_or_else(|| {
                Error::data(format!(
                    "the true values of `{name}` have another shape than its beliefs"
                ))
                .help("give an array of the same shape, or a table that names the objects")
            })?;

        let copies = gold
            .mirrored
            .get(relation.name())
            .map_or(&[][..], Vec::as_slice);
        for (offset, value) in table
            .entries()
            .filter(|own| copies.binary_search(&own.0).is_err())
        {
            let truth = table.as_belief(value).certain().ok_or_else(|| {
                Error::data(format!("a true value of `{name}` is {value}")).help("give 0 or 1")
            })?;
            let own = table.args(offset);
            let args = own
                .iter()
                .zip(&objects)
                .map(|(&own, all)| all[own as usize]);
            let Some(args) = args.collect::<Option<Vec<u32>>>() else {
                continue;
            };

            let atom = instance.atom(index, &args);
            truths.insert(atom, truth);
            if truth {
                for outcome in instance.outcomes(atom) {
                    truths.entry(outcome).or_insert(false);
                }
            }
        }
    }
    Ok(truths)
}

/// For each of the `size` objects of the true values, its place among the beliefs' objects.
fn matched(gold: Option<&Domain>, size: usize, believed: &Domain) -> Option<Vec<Option<u32>>> {
    let places: FxHashMap<_, u32> = (0..believed.len())
        .map(|own| (believed.name(own), own as u32))
        .collect();
    let by_name = |domain: &Domain| {
        Vec::from_iter((0..size).map(|own| places.get(&domain.name(own)).copied()))
    };
    match gold {
        Some(named @ Domain::Named(_)) => Some(by_name(named)),
        _ => (size == believed.len()).then(|| (0..size as u32).map(Some).collect()),
    }
}
