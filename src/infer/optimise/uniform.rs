//! The last resort: a world in which each relation is true everywhere or false everywhere.
//!
//! A categorical variable over an argument has the same outcome everywhere. A SAT solver proposes
//! such worlds, false before true, and a grounding that one of them violates becomes a clause
//! against it.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::prices::Prices;
use super::scan::{Scanner, Seeds};
use super::search::Found;
use super::world::{Layout, World, unlisted};
use crate::Result;
use crate::base::Clock;
use crate::data::instance::{GroundAtom, Instance};
use crate::ground::Clauses;
use crate::logic::sat::{Literal, Solver};

/// The most atoms that a sparse relation may have for its unlisted ones to be changed.
const FILL_LIMIT: u64 = 1 << 22;

/// The first of the atoms that have the same value as `atom`.
fn first_alike(instance: &Instance<'_>, atom: GroundAtom) -> GroundAtom {
    let is_picked = instance.theory.outcome_position(atom.relation).is_some();
    GroundAtom {
        offset: instance
            .categorical_key(atom)
            .filter(|_| is_picked)
            .map_or(0, |key| atom.offset - key.offset),
        ..atom
    }
}

/// `None` if there is no such model, or time runs out.
pub(crate) fn uniform_model(prices: &Prices<'_>, clock: &Clock) -> Result<Option<Found>> {
    let scanner = Scanner::new(Layout::new(prices.instance));
    let (instance, theory) = (prices.instance, prices.instance.theory);
    let used = theory.used_relations();
    let is_open = |&relation: &usize| {
        used[relation] && !theory.relations[relation].given && instance.tables[relation].cells() > 0
    };
    let relations: Vec<usize> = (0..used.len()).filter(is_open).collect();
    let is_fixed = |relation: usize| {
        instance.tables[relation].is_sparse()
            && !instance.tables[relation].skips()
            && instance.tables[relation].cells() > FILL_LIMIT
    };
    let sizes: Vec<usize> = instance.domains.iter().map(|domain| domain.len()).collect();
    let (mut clauses, mut firsts, mut tied) =
        (Clauses::new(instance, false), FxHashMap::default(), 0);
    for &relation in &relations {
        let first = instance.tables[relation]
            .entries()
            .next()
            .map_or(0, |(offset, _)| offset);
        clauses.literal(GroundAtom {
            relation,
            offset: first,
        });
    }
    loop {
        for &(atom, var) in &clauses.atoms[tied..] {
            let literal = Literal::new(var, true);
            let first = *firsts.entry(first_alike(instance, atom)).or_insert(literal);
            [[first, !literal], [!first, literal]]
                .into_iter()
                .filter(|_| first != literal)
                .for_each(|clause| clauses.constraints.require(1, clause));
            if is_fixed(atom.relation) {
                clauses
                    .constraints
                    .require(1, [literal.flip(!unlisted(instance.crisp(atom.relation)))]);
            }
        }
        tied = clauses.atoms.len();
        let solver = Solver::new(
            &clauses.constraints,
            &vec![false; clauses.constraints.vars()],
            clock,
        );
        let Some(solver) = solver
            .ok()
            .and_then(|mut solver| solver.solve(&[]).ok()?.then_some(solver))
        else {
            return Ok(None);
        };
        let values: FxHashMap<GroundAtom, bool> = firsts
            .iter()
            .map(|(&atom, literal)| (atom, solver.value(literal.var())))
            .collect();
        let flips = |&relation: &usize| {
            let table = instance.crisp(relation);
            let listed = table
                .sparse()
                .filter(|_| is_fixed(relation) || instance.tables[relation].skips())
                .map(|sparse| &sparse.offsets);
            let atom = |place: usize| GroundAtom {
                relation,
                offset: listed.map_or(place as u64, |offsets| offsets[place]),
            };
            let value = |atom: GroundAtom| values.get(&first_alike(instance, atom)) == Some(&true);
            let shared = theory.outcome_position(relation).is_none().then(|| {
                value(GroundAtom {
                    relation,
                    offset: 0,
                })
            });
            let flip = |atom: GroundAtom| {
                let args = instance.args(atom);
                (instance.holds(relation, &args) != shared.unwrap_or_else(|| value(atom)))
                    .then(|| (atom, prices.at(atom, &args).1))
            };
            (0..listed.map_or(table.cells() as usize, Vec::len))
                .into_par_iter()
                .map(atom)
                .filter_map(flip)
                .collect::<Vec<_>>()
        };
        let world = World::new(
            &scanner.layout,
            relations.par_iter().flat_map_iter(flips).collect(),
        );
        let mut violated = false;
        for (index, sentence) in theory.sentences.iter().enumerate() {
            let mut added = Ok(false);
            scanner.violations(index, &world, &sizes, &Seeds::All, clock, &mut |objects| {
                added = clauses.require(sentence, objects, &|_| None);
                matches!(added, Ok(false))
            });
            violated |= added?;
        }
        if !violated || clock.expired() {
            return Ok((!clock.expired()).then(|| Found::new(&world, Some(world.cost()))));
        }
    }
}
