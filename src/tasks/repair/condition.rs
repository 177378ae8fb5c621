//! Each atom's probability given that the theory holds.

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::branch::Failure;
use super::components::Components;

use super::rows::Rows;
use super::search::ground_size;
use crate::Result;
use crate::base::Clock;
use crate::base::{Chance, Wide};
use crate::data::instance::{Access, GroundAtom, Instance, Unchanged, rewrite};
use crate::engine::count::{Linear, exact};
use crate::ground::Clauses;
use crate::logic::Circuit;
use crate::logic::sat::Literal;
use crate::query::each_tuple;

/// The most atoms that the groundings may mention in all, and the most steps to compile one component.
const GROUND_LIMIT: f64 = 1e8;
const STEP_LIMIT: usize = 250_000;

type Posteriors = Result<Vec<(GroundAtom, f64)>, Failure>;

/// The atoms that the theory constrains, in any order, with their probabilities.
pub(super) fn posteriors(instance: &Instance<'_>, clock: &Clock) -> Result<Posteriors> {
    if let Some(rows) = Rows::new(instance, clock)? {
        let row = |row: usize| marginals(instance, &rows.circuit, &rows.atoms(row), clock);
        return Ok((0..rows.count).into_par_iter().map(row).collect::<Result<Vec<_>, _>>().map(|rows| rows.concat()));
    } else if let Some(linear) = Linear::new(instance, &instance.theory.sentences.iter().collect::<Vec<_>>(), clock) {
        let marginals = linear.marginals(clock).ok_or(Failure::Exhausted);
        return Ok(marginals.and_then(|found| if found.is_empty() { Err(Failure::Impossible) } else { Ok(found) }));
    } else if ground_size(instance) > GROUND_LIMIT {
        return Ok(Err(Failure::Exhausted));
    }
    let mut ground = Clauses::new(instance, true);
    for sentence in &instance.theory.sentences {
        let whole = each_tuple(&instance.sizes(sentence), |objects| {
            ground.require(sentence, objects, &|_| None)?;
            Ok(!ground.constraints.is_full() && !clock.expired())
        })?;
        if ground.constraints.contradictory {
            return Ok(Err(Failure::Impossible));
        } else if !whole {
            return Ok(Err(Failure::Exhausted));
        }
    }
    let mut atom_of = vec![None; ground.constraints.vars()];
    ground.atoms.iter().for_each(|&(atom, var)| atom_of[var] = Some(atom));
    let components = Components::new(&ground.constraints, |_| true);
    let mut circuits: FxHashMap<Vec<(Vec<Literal>, usize)>, Option<Circuit>> = FxHashMap::default();
    let (mut found, mut left) = (Vec::new(), Vec::new());
    for component in &components.list {
        let local = components.extract(component, &ground.constraints, |_| false);
        let shape = local.iter().map(|(literals, least)| (literals.to_vec(), least)).collect();
        let atoms: Vec<_> = component.vars.iter().map(|&var| atom_of[var as usize]).collect();
        match circuits.entry(shape).or_insert_with(|| local.circuit(STEP_LIMIT, clock)) {
            Some(circuit) => match marginals(instance, circuit, &atoms, clock) {
                Ok(marginals) => found.extend(marginals),
                failed => return Ok(failed),
            },
            None if clock.expired() => return Ok(Err(Failure::Exhausted)),
            None => left.extend(
                atoms.into_iter().flatten().filter(|atom| !instance.theory.relations[atom.relation].is_hidden()),
            ),
        }
    }
    Ok(by_counting(instance, &left, clock)?.map(|counted| [found, counted].concat()))
}

/// `atoms` has the atom of each of the circuit's variables that is one.
fn marginals(instance: &Instance<'_>, circuit: &Circuit, atoms: &[Option<GroundAtom>], clock: &Clock) -> Posteriors {
    if clock.expired() {
        return Err(Failure::Exhausted);
    }
    let weights = |atom: GroundAtom| {
        let Chance { p, q } = instance.chance(atom.relation, &instance.args(atom));
        [if instance.draw_key(atom).is_some() { Wide::ONE } else { q }, p]
    };
    let weights: Vec<[Wide; 2]> = atoms.iter().map(|atom| atom.map_or([Wide::ONE; 2], weights)).collect();
    let marginals = circuit.flows(true, weights.len(), |var| weights[var]);
    if circuit.root() == Circuit::FALSE || marginals.iter().any(|&[no, yes]| (no + yes).is_zero()) {
        return Err(Failure::Impossible);
    }
    let share = |(atom, [no, yes]): (&Option<GroundAtom>, [Wide; 2])| Some(((*atom)?, (yes / (no + yes)).to_f64()));
    Ok(atoms.iter().zip(marginals).filter_map(share).collect())
}

/// By Bayes' rule, with one model count for each atom: slower, but it reaches theories that have no small circuit.
fn by_counting(instance: &Instance<'_>, atoms: &[GroundAtom], clock: &Clock) -> Result<Posteriors> {
    if atoms.is_empty() {
        return Ok(Ok(Vec::new()));
    }
    let Some(all) = exact(instance, clock) else {
        return Ok(Err(Failure::Exhausted));
    };
    if all.p.is_zero() {
        return Ok(Err(Failure::Impossible));
    }
    let posterior = |&atom: &GroundAtom| {
        if clock.expired() {
            return Ok(Err(Failure::Exhausted));
        }
        let mut outcomes = instance.outcomes(atom);
        outcomes.retain(|&other| other != atom && instance.belief(other.relation, &instance.args(other)).is_some());
        let mut changes: Vec<_> = outcomes.into_iter().map(|other| (other, 0.0)).chain([(atom, 1.0)]).collect();
        changes.sort_by_key(|&(atom, _)| atom);
        let certain = rewrite(instance, Unchanged::Precise, &changes);
        let given = exact(&Instance::new(instance.theory, &certain, Access::Tabulate)?, clock);
        let prior = instance.chance(atom.relation, &instance.args(atom)).p;
        Ok(given.map(|given| (atom, (prior * given.p / all.p).to_f64().min(1.0))).ok_or(Failure::Exhausted))
    };
    atoms.par_iter().map(posterior).collect()
}
