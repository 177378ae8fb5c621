//! The groundings of a sentence, and the instances of a quantifier, that the listed atoms leave in
//! doubt.

use rayon::prelude::*;

use super::{Analysis, Catalog, Counter, Cube, Derived, Fact, Inner, ListedJoin, Reading};
use crate::data::instance::Instance;
use crate::data::structure::{Sparse, Store, Table, cells};
use crate::lang::theory::{Atom, Formula, Quantified, Sentence, Term};
use crate::{Result, Scale};

/// The most tuples that a derived relation may be made from.
const DERIVED_LIMIT: f64 = 3e7;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wanted {
    /// Exactly the assignments that pass the guard, if its relations are stored.
    Guarded,
    /// Those that also list every atom outside inner quantifiers.
    Listed,
    /// Of those, at least the ones where the premise can hold.
    Premised,
    /// Of those, at least the ones where the sentence can fail.
    Fallible,
}

/// Disjoint cubes that cover what is wanted. `None` if there would be too many.
pub(crate) fn cubes(
    catalog: &Catalog<'_>,
    sentence: &Sentence,
    wanted: Wanted,
) -> Option<Vec<Cube>> {
    let reading = |relation| Reading::listed(catalog.instance, relation);
    let derived = |inner: &Quantified| catalog.derived_atom(inner);
    let mut analysis = Analysis::new(&reading, Inner::Derived(&derived));
    let mut parts = vec![analysis.possible(&sentence.guard)[1]];
    match (wanted, sentence.premise()) {
        (Wanted::Guarded | Wanted::Listed, _) => {}
        (Wanted::Premised, Some(premise)) => parts.push(analysis.possible(premise)[1]),
        _ => parts.push(analysis.possible(&sentence.body)[0]),
    }
    for leaf in sentence
        .body
        .leaves()
        .into_iter()
        .filter(|_| wanted != Wanted::Guarded)
    {
        if let Formula::Atom(atom) = leaf
            && catalog.instance.tables[atom.relation].skips()
        {
            parts.push(analysis.fact(Fact::Holds(atom.clone())));
        }
    }
    let condition = analysis.prop.and(parts);
    analysis.cubes(condition)
}

/// Counts what is wanted, which must be told exactly. `None` if that would take too many terms, or
/// the guard is not listed.
pub(crate) fn counter(
    catalog: &Catalog<'_>,
    sentence: &Sentence,
    wanted: Wanted,
) -> Option<Counter> {
    sentence
        .guard
        .atoms()
        .iter()
        .all(|atom| !catalog.instance.tables[atom.relation].is_computed())
        .then_some(())?;
    let variables: Vec<usize> = (0..sentence.leading).collect();
    Counter::new(
        catalog,
        &catalog.instance.sizes(sentence),
        cubes(catalog, sentence, wanted)?,
        &variables,
    )
    .ok()
}

/// Visits at least every grounding that can fail, once each, until `visit` returns false.
pub(crate) fn each_candidate(
    instance: &Instance<'_>,
    sentence: &Sentence,
    visit: &mut dyn FnMut(&[u32]) -> bool,
) {
    let catalog = Catalog {
        instance,
        derived: &derive(instance, sentence),
    };
    let sizes = instance.sizes(sentence);
    let variables = (0..sentence.leading).collect::<Vec<_>>();
    let cubes = cubes(&catalog, sentence, Wanted::Fallible).unwrap_or_else(|| vec![Vec::new()]);
    let mut joins = cubes
        .into_iter()
        .map(|cube| ListedJoin::new(&catalog, &sizes, cube, &variables));
    joins.all(|join| {
        join.each(&catalog, &mut vec![0; sizes.len()], |objects| {
            visit(objects)
        })
    });
}

/// Visits the tuples below `sizes` in row-major order, until `visit` returns false. Returns whether
/// it saw them all.
pub(crate) fn each_tuple(
    sizes: &[usize],
    mut visit: impl FnMut(&[u32]) -> Result<bool>,
) -> Result<bool> {
    if sizes.contains(&0) {
        return Ok(true);
    }
    let mut tuple = vec![0; sizes.len()];
    while visit(&tuple)? {
        let Some(place) = (0..sizes.len()).rfind(|&place| tuple[place] as usize + 1 < sizes[place])
        else {
            return Ok(true);
        };
        tuple[place] += 1;
        tuple[place + 1..].fill(0);
    }
    Ok(false)
}

/// What must be listed or equal for an instance to matter: one of these cubes. They may speak of
/// the variables of the quantifiers within, and may overlap.
fn ways(instance: &Instance<'_>, quantified: &Quantified, with_body: bool) -> Vec<Cube> {
    let reading = |relation| Reading::listed(instance, relation);
    let mut analysis = Analysis::new(&reading, Inner::Joined);
    let condition = if with_body {
        analysis.matters(quantified)
    } else {
        analysis.possible(&quantified.guard)[1]
    };
    let mut ways = analysis.ways(condition);
    ways.iter_mut()
        .for_each(|cube| cube.retain(|&(_, value)| value));
    ways
}

fn variables(cube: &Cube) -> Vec<usize> {
    let mut variables: Vec<usize> = cube.iter().flat_map(|(fact, _)| fact.variables()).collect();
    variables.sort_unstable();
    variables.dedup();
    variables
}

fn all_sizes(instance: &Instance<'_>, sentence: &Sentence) -> Vec<usize> {
    sentence
        .variables
        .iter()
        .map(|variable| instance.size(variable.sort))
        .collect()
}

/// For each outermost quantifier, the leading objects at which some instance can matter: a join
/// through its variables, grouped by the leading ones. Those that would be too long, or tell
/// nothing, are left out.
pub(crate) fn derive(instance: &Instance<'_>, sentence: &Sentence) -> Vec<Derived> {
    let mut derived = Vec::new();
    for leaf in sentence.body.leaves() {
        let Formula::Quantified(quantified) = leaf else {
            continue;
        };
        let tables = || {
            leaf.atoms()
                .into_iter()
                .map(|atom| &instance.tables[atom.relation])
        };
        // An atom that is skipped drops the grounding even from an instance that does not matter.
        if tables().any(Table::skips) || !tables().any(Table::is_sparse) {
            continue;
        }

        let relation = instance.tables.len() + derived.len();
        derived.extend(derive_one(instance, sentence, quantified, relation));
    }
    derived
}

fn derive_one(
    instance: &Instance<'_>,
    sentence: &Sentence,
    quantified: &Quantified,
    relation: usize,
) -> Option<Derived> {
    let catalog = Catalog::new(instance);
    let sizes = all_sizes(instance, sentence);

    // The relation is over the leading variables that every way of mattering binds.
    let ways = ways(instance, quantified, true);
    let kept: Vec<usize> = (0..sentence.leading)
        .filter(|v| ways.iter().all(|way| variables(way).contains(v)))
        .collect();
    let shape: Vec<usize> = kept.iter().map(|&variable| sizes[variable]).collect();
    if kept.is_empty() || cells(&shape).is_none() {
        return None;
    }

    // It is not worth much more work than a visit to every assignment.
    let joins: Vec<_> = ways
        .into_iter()
        .map(|way| ListedJoin::new(&catalog, &sizes, way.clone(), &variables(&way)))
        .collect();
    let work: f64 = joins
        .iter()
        .map(|join| join.estimate(&catalog))
        .map(|estimate| estimate.steps + estimate.found)
        .sum();
    let volume: f64 = sizes[..sentence.leading]
        .iter()
        .map(|&size| size as f64)
        .product();
    if work > DERIVED_LIMIT.min(1e4 + 20.0 * volume) {
        return None;
    }

    let offset = |objects: &[u32]| {
        kept.iter().fold(0, |offset, &v| {
            offset * sizes[v] as u64 + u64::from(objects[v])
        })
    };
    let offsets = project(&catalog, &joins, offset)?;
    let listed = Sparse::new(&shape, offsets, Vec::new());
    let store = Store::Sparse(std::borrow::Cow::Owned(listed));
    Some(Derived {
        variable: quantified.variables[0],
        atom: Atom {
            relation,
            args: kept.into_iter().map(Term::Variable).collect(),
        },
        table: Table::new(shape, store, Scale::Probability),
        indexes: Default::default(),
    })
}

/// The distinct offsets of the joins' assignments, ascending. `None` if there are many more than
/// was estimated.
fn project(
    catalog: &Catalog<'_>,
    joins: &[ListedJoin],
    offset: impl Fn(&[u32]) -> u64,
) -> Option<Vec<u64>> {
    let mut offsets = Vec::new();
    for join in joins {
        let add = |objects: &mut [u32]| {
            offsets.push(offset(objects));
            offsets.len() < 2 * DERIVED_LIMIT as usize
        };
        join.each(catalog, &mut vec![0; join.sizes.len()], add)
            .then_some(())?;
    }
    offsets.par_sort_unstable();
    offsets.dedup();
    Some(offsets)
}

/// Finds the instances of one quantifier that can matter, under the objects of the variables around
/// it.
pub(crate) struct Instances {
    joins: Vec<ListedJoin>,
}

impl Instances {
    /// `None` if any instance can. Unless `with_body`, only the guard rules instances out.
    pub fn new(
        instance: &Instance<'_>,
        sentence: &Sentence,
        quantified: &Quantified,
        with_body: bool,
        is_bound: impl Fn(usize) -> bool,
    ) -> Option<Self> {
        let catalog = Catalog::new(instance);
        let sizes = all_sizes(instance, sentence);
        let join = |way: Cube| {
            let mut open = variables(&way);
            open.iter()
                .any(|variable| quantified.variables.contains(variable))
                .then_some(())?;
            open.retain(|&variable| {
                !is_bound(variable) && !quantified.variables.contains(&variable)
            });
            Some(ListedJoin::new(
                &catalog,
                &sizes,
                way,
                &[&quantified.variables[..], &open].concat(),
            ))
        };
        Some(Self {
            joins: ways(instance, quantified, with_body)
                .into_iter()
                .map(join)
                .collect::<Option<_>>()?,
        })
    }

    /// The objects of `variables` in each, end to end and ascending. `None` past `limit` of them.
    pub fn find(
        &self,
        instance: &Instance<'_>,
        variables: &[usize],
        objects: &mut [u32],
        limit: usize,
    ) -> Option<Vec<u32>> {
        let mut found = Vec::new();
        for join in &self.joins {
            let add = |objects: &mut [u32]| {
                found.extend(variables.iter().map(|&variable| objects[variable]));
                found.len() <= limit * variables.len()
            };
            join.each(&Catalog::new(instance), objects, add)
                .then_some(())?;
        }
        if !found.chunks(variables.len()).is_sorted_by(|a, b| a < b) {
            let mut tuples: Vec<&[u32]> = found.chunks(variables.len()).collect();
            tuples.sort_unstable();
            tuples.dedup();
            return Some(tuples.concat());
        }
        Some(found)
    }
}
