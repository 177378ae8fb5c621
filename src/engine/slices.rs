//! How often a sentence applies and is violated, by the objects of one sort.
//!
//! Beliefs are first rounded to facts. A sentence without quantifiers is then two guards, one for
//! where it applies and one for where it is violated, and the join finds exactly what passes each.
//! Any other goes to the grounder.

use rayon::prelude::*;

use super::{Engine, cost};
use crate::base::option;
use crate::base::text::{duration, printable};
use crate::data::instance::Instance;
use crate::data::structure::{Args, Table};
use crate::ground::Unfolding;
use crate::lang::theory::{Atom, Formula, Relation, Sentence, Theory};
use crate::query::{Catalog, Cube, ListedJoin, Wanted, cubes, each_candidate};
use crate::{Error, Result};

/// Pairs of counts: the groundings that are violated, and those in which the premise holds.
pub(crate) struct Slices {
    pub total: [u64; 2],
    /// A grounding counts once for each object of the sort that it binds.
    pub by_object: Vec<[u64; 2]>,
}

impl Slices {
    fn new(size: usize) -> Self {
        Self {
            total: [0; 2],
            by_object: vec![[0; 2]; size],
        }
    }

    #[inline]
    fn add(&mut self, which: usize, variables: &[usize], objects: &[u32]) {
        self.total[which] += 1;
        for (place, &variable) in variables.iter().enumerate() {
            let is_new = variables[..place]
                .iter()
                .all(|&earlier| objects[earlier] != objects[variable]);
            self.by_object[objects[variable] as usize][which] += u64::from(is_new);
        }
    }

    fn merge(mut self, other: Self) -> Self {
        let pairs = self
            .by_object
            .iter_mut()
            .chain([&mut self.total])
            .zip(other.by_object.iter().chain([&other.total]));
        pairs.for_each(|(sum, more)| *sum = [sum[0] + more[0], sum[1] + more[1]]);
        self
    }
}

impl<'a> Engine<'a> {
    /// For each sentence. Work of more than `limit` seconds for one is refused.
    pub fn slices(&self, sort: usize, limit: f64) -> Result<Vec<Slices>> {
        self.with_rounded(true, |facts| {
            let sentences = self.instance.theory.sentences.par_iter();
            sentences
                .map(|sentence| self.slice(facts, sentence, sort, limit))
                .collect()
        })
    }

    /// For each sentence, the leading objects of its violated groundings. A join over the atoms that
    /// count as true finds them, which suits rules whose premises seldom hold.
    pub fn violated_groundings(&self) -> Result<Vec<Vec<Args>>> {
        let of_sentence = |facts: &Instance<'_>, sentence: &'a Sentence| {
            let mut grounder = self.grounder();
            grounder.unfolding = Unfolding::Nothing;
            let mut found = Vec::new();
            let mut visit = |objects: &[u32]| {
                self.poll()?;
                grounder.clear();
                if grounder
                    .ground(sentence, objects)?
                    .is_some_and(|body| !grounder.holds(body))
                {
                    found.push(Args::from_slice(objects));
                }
                Ok(())
            };

            let mut outcome = Ok(());
            each_candidate(facts, sentence, &mut |objects| {
                outcome = visit(objects);
                outcome.is_ok()
            });
            outcome.map(|()| found)
        };

        self.with_rounded(false, |facts| {
            let sentences = self.instance.theory.sentences.par_iter();
            sentences
                .map(|sentence| of_sentence(facts, sentence))
                .collect()
        })
    }

    /// `work` gets the instance with its beliefs rounded into facts. With `listings`, after those
    /// relations come as many that say which of their atoms are listed.
    fn with_rounded<T>(&self, listings: bool, work: impl FnOnce(&Instance<'_>) -> T) -> T {
        let instance = self.instance;
        let theory = instance.theory;
        let as_given = |relation: &Relation| Relation {
            given: true,
            ..relation.clone()
        };
        let count = theory.relations.len();
        let all = if listings { 2 * count } else { count };
        let relations = theory.relations.iter().cycle().take(all);
        let rounded = Theory {
            relations: relations.map(as_given).collect(),
            categoricals: Vec::new(),
            ..theory.clone()
        };

        let mut facts = instance.view(&rounded, instance.constants.clone());
        facts.tables = (0..all)
            .map(|relation| as_facts(instance, relation % count, relation >= count))
            .collect();
        facts.likeliest = vec![None; all];
        facts.any_skips = false;
        facts.indexes.resize_with(all, Default::default);
        work(&facts)
    }

    fn slice(
        &self,
        facts: &Instance<'_>,
        sentence: &'a Sentence,
        sort: usize,
        limit: f64,
    ) -> Result<Slices> {
        let exact = guards(self.instance, facts, sentence);
        let catalog = Catalog::new(if exact.is_some() {
            facts
        } else {
            self.instance
        });
        let candidates =
            || cubes(&catalog, sentence, Wanted::Listed).unwrap_or_else(|| vec![Vec::new()]);
        let cubes =
            exact.unwrap_or_else(|| candidates().into_iter().map(|cube| (None, cube)).collect());

        let sizes = self.instance.sizes(sentence);
        let mut variables = (0..sentence.leading).collect::<Vec<_>>();
        let join = |(which, cube)| (which, ListedJoin::new(&catalog, &sizes, cube, &variables));
        let joins: Vec<(Option<usize>, ListedJoin)> = cubes.into_iter().map(join).collect();

        let grounding =
            cost::GROUNDING + self.instance.mentions(sentence, &sentence.body) * cost::GROUND_NODE;
        let estimate = |(which, join): &(Option<usize>, ListedJoin)| {
            let estimate = join.estimate(&catalog);
            estimate.steps * cost::JOIN_STEP
                + estimate.found * which.map_or(grounding, |_| cost::ROUTE)
        };
        let seconds: f64 = joins.iter().map(estimate).sum();
        if seconds > limit {
            let name = printable(&sentence.name);
            return Err(Error::limit(format!(
                "counting `{name}` object by object would take one core about {}",
                duration(seconds)
            ))
            .help(format!(
                "leave it out with {}, or allow more with {}",
                option("only"),
                option("limit").of("SECONDS")
            )));
        }

        variables.retain(|&variable| sentence.variables[variable].sort == sort);
        let size = self.instance.size(sort);
        let run = |(which, join): &(Option<usize>, ListedJoin)| {
            let mut slices = Slices::new(size);
            let mut grounder = self.grounder();
            let mut steps = 0u32;
            let mut outcome = Ok(());
            grounder.unfolding = Unfolding::Nothing;

            let mut visit = |objects: &[u32]| {
                steps = steps.wrapping_add(if which.is_some() { 1 } else { 1 << 10 });
                (steps.is_multiple_of(1 << 16))
                    .then(|| self.poll())
                    .transpose()?;
                if let Some(which) = which {
                    slices.add(*which, &variables, objects);
                    return Ok(());
                }

                grounder.clear();
                let Some(body) = grounder.ground(sentence, objects)? else {
                    return Ok(());
                };
                let premise = sentence
                    .premise()
                    .map(|premise| grounder.ground_part(sentence, premise, objects))
                    .transpose()?;
                let counts = [
                    !grounder.holds(body),
                    premise
                        .flatten()
                        .is_none_or(|premise| grounder.holds(premise)),
                ];
                (0..2)
                    .filter(|&which| counts[which])
                    .for_each(|which| slices.add(which, &variables, objects));
                Ok(())
            };

            join.each(&catalog, &mut vec![0; sizes.len()], |objects| {
                visit(objects).map_err(|error| outcome = Err(error)).is_ok()
            });
            outcome.map(|()| slices)
        };

        joins
            .par_iter()
            .map(run)
            .try_reduce_with(|a, b| Ok(a.merge(b)))
            .unwrap_or_else(|| Ok(Slices::new(size)))
    }
}

/// The atoms of a relation that count as true, or those that are `listed` where the others are
/// skipped.
fn as_facts<'a>(instance: &'a Instance<'_>, relation: usize, listed: bool) -> Table<'a> {
    let table = &instance.tables[relation];
    let crisp = instance.crisp(relation);
    let offsets: Vec<u64> = match listed {
        false if instance.theory.relations[relation].given => return table.borrowed(),
        // Unlisted atoms that count as true cannot be spelled out, so nothing is told of any.
        false if crisp.is_sparse() && crisp.fill >= crisp.scale.threshold() => {
            return Table {
                fill: 0.5,
                ..Table::of_facts(table.shape.clone(), Vec::new(), 1.0)
            };
        }
        false => crisp
            .entries()
            .filter(|&(_, value)| value >= crisp.scale.threshold())
            .map(|(offset, _)| offset)
            .collect(),
        true => table
            .entries()
            .take_while(|_| table.skips())
            .map(|(offset, _)| offset)
            .collect(),
    };
    Table::of_facts(table.shape.clone(), offsets, 1.0)
}

/// Cubes of facts, each with which of the two counts its assignments add to. `None` if cubes cannot
/// tell exactly.
fn guards(
    instance: &Instance<'_>,
    facts: &Instance<'_>,
    sentence: &Sentence,
) -> Option<Vec<(Option<usize>, Cube)>> {
    let atoms = sentence.body.atoms();
    let unlisted_hold = |atom: &&Atom| {
        let table = instance.crisp(atom.relation);
        table.is_sparse() && table.fill >= table.scale.threshold()
    };
    if sentence.body.has_quantifier()
        || instance.reads(sentence, Table::is_computed)
        || atoms.iter().any(unlisted_hold)
    {
        return None;
    }

    // An assignment is scored if it passes the guard and mentions no skipped atom.
    let skipping = atoms
        .into_iter()
        .filter(|atom| instance.tables[atom.relation].skips());
    let listed = skipping.map(|atom| {
        Formula::Atom(Atom {
            relation: atom.relation + instance.tables.len(),
            args: atom.args.clone(),
        })
    });
    let scored: Vec<Formula> = listed.chain([sentence.guard.clone()]).collect();

    // The violations, and then the premises that hold.
    let conditions = [
        sentence.body.clone().negated(),
        sentence.premise().cloned().unwrap_or(Formula::Const(true)),
    ];
    let mut all = Vec::new();
    for (which, condition) in conditions.into_iter().enumerate() {
        let guarded = Sentence {
            guard: Formula::And([&scored[..], &[condition]].concat()),
            ..sentence.clone()
        };
        all.extend(
            cubes(&Catalog::new(facts), &guarded, Wanted::Guarded)?
                .into_iter()
                .map(|cube| (Some(which), cube)),
        );
    }
    Some(all)
}
