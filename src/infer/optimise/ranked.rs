//! A first model, in one pass over the atoms: rank the objects, and let each atom's value depend
//! only on its relation and on the order of its arguments.
//!
//! Such a world satisfies a universal sentence if it does so on a few objects. By Ramsey's theorem,
//! a universal theory without constants that has models of every size has one of this kind. For an
//! order it is the Borda ranking.

use std::collections::BTreeSet;
use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::branch::{self, Effort};
use super::linear::Point;
use super::prices::Prices;

use crate::base::Clock;
use crate::data::instance::{GroundAtom, Instance};
use crate::ground::Clauses;
use crate::lang::theory::{Formula, Sentence, Term};
use crate::logic::sat::{Constraints, Literal};
use crate::query::each_tuple;
use crate::{Belief, Result};

const ATOM_LIMIT: f64 = 3e7;
/// The most variables of a sentence, and arguments of a relation.
const WIDTH_LIMIT: usize = 6;
/// Atoms in one task.
const CHUNK: u64 = 1 << 14;
const BRANCH_WORK: u64 = 1_000_000;

/// A relation, and for each argument how many of the others of its sort rank below it.
type Pattern = (usize, [u8; WIDTH_LIMIT]);

/// The flips, with their costs, of the cheapest such world, for one ranking, that satisfies
/// `sentences`, which must be [plain](is_plain).
pub(super) fn ranked_model<'a>(
    prices: &Prices<'a>,

    sentences: &[&'a Sentence],
    clock: &Clock,
) -> Result<Option<Vec<(GroundAtom, f64)>>> {
    let (instance, theory) = (prices.instance, prices.instance.theory);
    let read = sentences
        .iter()
        .flat_map(|sentence| sentence.atoms())
        .flat_map(|atom| theory.family(atom.relation));
    let relations: Vec<usize> = read.collect::<BTreeSet<_>>().into_iter().collect();
    if relations
        .iter()
        .map(|&relation| instance.tables[relation].cells() as f64)
        .sum::<f64>()
        > ATOM_LIMIT
    {
        return Ok(None);
    }
    // So many objects show every pattern.
    let arities = relations
        .iter()
        .map(|&relation| theory.relations[relation].sorts.len());
    let width = sentences
        .iter()
        .map(|sentence| sentence.leading)
        .chain(arities)
        .max()
        .unwrap_or(0);
    let few = |sizes: &[usize]| {
        sizes
            .iter()
            .map(|&size| size.min(width))
            .collect::<Vec<_>>()
    };
    let mut ground = Clauses::new(instance, false);
    for sentence in sentences {
        let require = |objects: &[u32]| {
            ground
                .require(sentence, objects, &|_| None)
                .map(|_| !clock.expired())
        };
        if !each_tuple(&few(&instance.sizes(sentence)), require)? {
            return Ok(None);
        }
    }
    // The first few objects stand for any, ranked by their numbers. Atoms of one pattern share a
    // variable.
    let mut patterns: FxHashMap<Pattern, usize> = FxHashMap::default();
    let mut merged = Vec::new();
    for &relation in &relations {
        each_tuple(&few(&instance.tables[relation].shape), |args| {
            let var = ground.literal(instance.atom(relation, args)).var();
            merged.push((
                var,
                *patterns
                    .entry(pattern(instance, relation, args, |_, object| object))
                    .or_insert(var),
            ));
            Ok(true)
        })?;
    }
    let mut shared: Vec<usize> = (0..ground.constraints.vars()).collect();
    merged
        .into_iter()
        .for_each(|(var, first)| shared[var] = first);

    let ranks = ranks(instance, &relations);
    let cells = |&relation: &usize| {
        let cells = instance.tables[relation].cells();
        (0..cells)
            .step_by(CHUNK as usize)
            .map(move |first| (relation, first..cells.min(first + CHUNK)))
    };
    let chunks: Vec<(usize, Range<u64>)> = relations.iter().flat_map(cells).collect();
    // For each atom: its pattern's variable, its likelier value, and the cost of the other.
    let price = |(relation, offsets): &(usize, Range<u64>)| {
        let (table, mut priced) = (
            &instance.tables[*relation],
            Vec::with_capacity(CHUNK as usize),
        );
        let (mut args, mut known) = (table.args(offsets.start), Vec::<(Pattern, u32)>::new());
        for offset in offsets.clone() {
            // A chunk meets few patterns, and a search of those is quicker than hashing.
            let pattern = pattern(instance, *relation, &args, |sort, object| {
                ranks[sort][object as usize]
            });
            let var = known
                .iter()
                .find(|known| known.0 == pattern)
                .map(|known| known.1);
            let var = var.unwrap_or_else(|| {
                known.push((pattern, patterns[&pattern] as u32));
                known[known.len() - 1].1
            });
            let (likelier, cost) = prices.at(
                GroundAtom {
                    relation: *relation,
                    offset,
                },
                &args,
            );
            priced.push((var, likelier, cost));
            table.advance(&mut args);
        }
        clock.poll().map(|()| priced)
    };
    let priced: Vec<Vec<(u32, bool, f64)>> = chunks.par_iter().map(price).collect::<Result<_>>()?;
    let mut costs = vec![[0.0; 2]; shared.len()];
    priced
        .iter()
        .flatten()
        .for_each(|&(var, likelier, cost)| costs[var as usize][usize::from(!likelier)] += cost);
    let Some(values) = cheapest(&ground.constraints, &shared, &costs, clock) else {
        return Ok(None);
    };
    let atoms = chunks
        .into_iter()
        .flat_map(|(relation, offsets)| offsets.map(move |offset| GroundAtom { relation, offset }));
    let flips = atoms
        .zip(priced.into_iter().flatten())
        .filter(|&(_, (var, likelier, _))| values[var as usize] != likelier);
    Ok(Some(flips.map(|(atom, (.., cost))| (atom, cost)).collect()))
}

/// Whether the sentence is universal and narrow, and nothing in it tells one object from another.
pub(super) fn is_plain(instance: &Instance<'_>, sentence: &Sentence) -> bool {
    let theory = instance.theory;
    let ranks = |relation: usize| {
        let table = &instance.tables[relation];
        !theory.relations[relation].given
            && !table.skips()
            && table.shape.len() <= WIDTH_LIMIT
            && theory.outcome_position(relation).is_none()
    };
    let variable = |term: &Term| matches!(term, Term::Variable(_));
    let mut plain = sentence.leading <= WIDTH_LIMIT;
    for formula in [&sentence.guard, &sentence.body] {
        formula.walk(&mut |part| match part {
            Formula::Atom(atom) => {
                plain &= atom.args.iter().all(variable)
                    && theory.family(atom.relation).into_iter().all(ranks)
            }
            Formula::Equal(a, b) => plain &= variable(a) && variable(b),
            Formula::Quantified(_) => plain = false,
            _ => {}
        });
    }
    plain
}

fn pattern(
    instance: &Instance<'_>,
    relation: usize,
    args: &[u32],
    rank: impl Fn(usize, u32) -> u32,
) -> Pattern {
    let placed = || instance.theory.relations[relation].sorts.iter().zip(args);
    let mut below = [0; WIDTH_LIMIT];
    for (count, (&sort, &arg)) in below.iter_mut().zip(placed()) {
        *count = placed()
            .filter(|&(&other, &object)| other == sort && rank(sort, object) < rank(sort, arg))
            .count() as u8;
    }
    (relation, below)
}

/// By sort, each object's rank by its expected wins less losses, in the relation that spreads the
/// objects most.
fn ranks(instance: &Instance<'_>, relations: &[usize]) -> Vec<Vec<u32>> {
    let of_sort = |sort: usize| {
        let size = instance.size(sort);
        let scores = relations.iter().filter_map(|&relation| {
            let (sorts, table) = (
                &instance.theory.relations[relation].sorts,
                &instance.tables[relation],
            );
            let mut positions = (0..sorts.len()).filter(|&position| sorts[position] == sort);
            let (winner, loser) = (
                positions.next()?,
                positions.next().filter(|_| table.cells() > 0)?,
            );
            let mut scores = vec![0.0; size];
            let mut args = table.args(0);
            for (offset, value) in table.entries() {
                if table.is_sparse() {
                    args = table.args(offset)
                } else if offset > 0 {
                    table.advance(&mut args)
                }
                let p = Belief {
                    value,
                    scale: table.scale,
                }
                .probability();
                scores[args[winner] as usize] += p;
                scores[args[loser] as usize] -= p;
            }
            Some(scores)
        });
        let spread = |scores: &[f64]| scores.iter().map(|score| score * score).sum::<f64>();
        let mut order: Vec<usize> = (0..size).collect();
        if let Some(scores) = scores.max_by(|a, b| spread(a).total_cmp(&spread(b))) {
            order.sort_by(|&a, &b| scores[a].total_cmp(&scores[b]));
        }
        let mut ranks = vec![0; size];
        order
            .into_iter()
            .zip(0..)
            .for_each(|(object, rank)| ranks[object] = rank);
        ranks
    };
    (0..instance.domains.len()).map(of_sort).collect()
}

/// A cheap model of `original` with each variable replaced by its `shared` one, given the cost of
/// each one's values.
fn cheapest(
    original: &Constraints,
    shared: &[usize],
    costs: &[[f64; 2]],
    clock: &Clock,
) -> Option<Vec<bool>> {
    let cheaper = |var: usize| costs[var][1] < costs[var][0];
    let mut constraints = Constraints::over(shared.len());
    for (literals, least) in original.iter() {
        let merged = literals
            .iter()
            .map(|literal| (shared[literal.var()], literal.value()));
        constraints.require(
            least,
            merged.map(|(var, value)| Literal::new(var, value != cheaper(var))),
        );
    }
    let mut differences = vec![0.0; shared.len()];
    for (var, &[no, yes]) in costs.iter().enumerate() {
        match (no.is_finite(), yes.is_finite()) {
            (true, true) => differences[var] = (yes - no).abs(),
            (false, false) => return None,
            _ => constraints.require(1, [Literal::new(var, false)]),
        }
    }
    if original.contradictory {
        return None;
    }
    let point = Point {
        x: vec![0.0; shared.len()],
        multipliers: vec![0.0; constraints.len()],
    };
    let start = vec![false; shared.len()];
    let solution = branch::solve(
        &constraints,
        &differences,
        start,
        point,
        Effort::Branch(BRANCH_WORK),
        clock,
    )
    .ok()?;
    Some(
        solution
            .model
            .into_iter()
            .enumerate()
            .map(|(var, flipped)| flipped != cheaper(var))
            .collect(),
    )
}
