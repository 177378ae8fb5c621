//! The parts of a theory that beliefs of exactly 0 or 1 leave without a solution.
//!
//! Most methods can only say that there is such a part. Once its beliefs are replaced by harmless
//! ones, they serve all the others.

use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::Parts;
use super::marginals::Marginals;
use super::optimise::Assignment;
use crate::base::Clock;
use crate::data::instance::{GroundAtom, Instance, Unchanged, rewrite};
use crate::logic::sat::{Literal, Solver};
use crate::{Beliefs, Result};

pub(super) struct Contradictions {
    names: Vec<String>,
    /// Those of all the parts.
    atoms: FxHashSet<GroundAtom>,
}

impl Contradictions {
    /// Some of those parts. `None` if none is found, or if there is no other part.
    pub fn find(instance: &Instance<'_>, clock: &Clock) -> Result<Option<Self>> {
        let parts = Parts::new(instance, false, clock)?.ok();
        let Some(parts) = parts.filter(|parts| !parts.contradictory) else {
            return Ok(None);
        };

        let is_refuted = |part: usize, facts: &[Literal]| {
            let solver = Solver::new(&parts.forms[parts.form(part)].constraints, &[], clock);
            solver.and_then(|mut solver| solver.solve(facts)) == Ok(false)
        };
        let those = |is_contradicted: &(dyn Fn(usize, &[Literal]) -> bool + Sync)| -> Vec<usize> {
            let is_chosen = |&part: &usize| {
                let atoms = parts.get(part).1;
                let can_be_lifted = |literal: &Literal| {
                    let even = atoms[literal.var()].and_then(|atom| even_odds(instance, atom));
                    even.is_some_and(|even| even < 1.0)
                };
                let facts = facts(instance, &atoms);
                facts.iter().any(can_be_lifted) && !clock.expired() && is_contradicted(part, &facts)
            };
            (0..parts.len()).into_par_iter().filter(is_chosen).collect()
        };

        // A solver must spell out each count as clauses, so it is the last resort.
        let mut found = those(&|part, facts| clashes(&parts, part, facts));
        if found.is_empty() {
            found = those(&is_refuted);
        }

        let atoms = found.iter().flat_map(|&part| parts.get(part).1).flatten();
        let names = found.iter().map(|&part| parts.name(instance, part));
        Ok((1..parts.len()).contains(&found.len()).then(|| Self {
            names: names.collect(),
            atoms: atoms.collect(),
        }))
    }

    /// Whether propagation alone shows that the beliefs contradict this part.
    pub fn is_plain(instance: &Instance<'_>, parts: &Parts, part: usize) -> bool {
        let facts = facts(instance, &parts.get(part).1);
        !facts.is_empty() && clashes(parts, part, &facts)
    }

    /// The instance's beliefs, with even odds in these parts.
    pub fn lifted(&self, instance: &Instance<'_>) -> Beliefs<'static> {
        let change = |&atom: &GroundAtom| Some((atom, even_odds(instance, atom)?));
        let mut changes = Vec::from_iter(self.atoms.iter().filter_map(change));
        changes.sort_unstable_by_key(|&(atom, _)| atom);
        rewrite(instance, Unchanged::Precise, &changes)
    }

    /// Turns the marginals of the [lifted](Self::lifted) beliefs into those of the other parts.
    pub fn set_aside(self, found: Marginals) -> Marginals {
        let mut others = found.without(|atom| self.atoms.contains(&atom));
        others.impossible.splice(..0, self.names);
        others.impossible.dedup();
        others
    }
}

/// The probability that an atom is lifted to. An unlisted one stays as it is, since it might else join
/// two parts.
fn even_odds(instance: &Instance<'_>, atom: GroundAtom) -> Option<f64> {
    let is_listed = |own: &GroundAtom| {
        !instance.theory.relations[own.relation].is_hidden()
            && instance.tables[own.relation].lists(own.offset)
    };
    is_listed(&atom).then(|| match instance.theory.categorical_of(atom.relation) {
        Some(_) => {
            1.0 / instance
                .outcomes(atom)
                .into_iter()
                .filter(is_listed)
                .count() as f64
        }
        None => 0.5,
    })
}

/// The values that the beliefs give for certain to the variables with these `atoms`.
fn facts(instance: &Instance<'_>, atoms: &[Option<GroundAtom>]) -> Vec<Literal> {
    let fact = |(var, atom): (usize, &Option<GroundAtom>)| {
        let chance = instance.chance_of((*atom)?);
        let is_certain = chance.p.is_zero() || chance.q.is_zero();
        is_certain.then(|| Literal::new(var, chance.q.is_zero()))
    };
    atoms.iter().enumerate().filter_map(fact).collect()
}

fn clashes(parts: &Parts, part: usize, facts: &[Literal]) -> bool {
    let assignment = Assignment::new(&parts.forms[parts.form(part)].constraints);
    !assignment.is_some_and(|mut own| facts.iter().all(|&fact| own.assume(fact)))
}
