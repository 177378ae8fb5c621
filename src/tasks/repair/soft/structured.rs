//! The nearest coherent beliefs where the theory has a structure that serves large parts: one
//! monotone rule, or junction trees.

use super::descent::{CLOSE_ENOUGH, by_descent};
use super::isotonic::Implications;
use super::newton;
use super::term::{Nearest, Term, total};
use crate::base::{Clock, Wide};
use crate::data::instance::{GroundAtom, Instance};
use crate::infer::optimise::{Failure, belief};
use crate::infer::{Monotone, Tree, Value};

/// The rule's atoms, and implications between neighbours that lead to the same beliefs.
///
/// Atoms that tie and are free keep the order of their beliefs. Those that must be equal are put
/// against that order, so that they are pooled.
pub(super) fn chained(
    monotone: &Monotone,
    instance: &Instance<'_>,
) -> (Vec<GroundAtom>, Implications) {
    let sign = if monotone.is_strict { 1.0 } else { -1.0 };
    let mut atoms = Vec::new();
    let mut edges = Vec::new();
    for levels in monotone.levels() {
        let first = atoms.len();
        for level in levels {
            let key = |atom: GroundAtom| (sign * belief(instance, atom).logit(), atom);
            let mut keyed: Vec<_> = level.into_iter().map(key).collect();
            keyed.sort_by(|a, b| a.0.total_cmp(&b.0));
            atoms.extend(keyed.into_iter().map(|own| own.1));
        }
        edges.extend((first + 1..atoms.len()).map(|place| [place - 1, place]));
    }
    (atoms, Implications::of_chains(edges))
}

/// `terms` has, for each of the tree's `values` that makes an atom true, that atom's.
pub(super) fn of_tree(
    tree: &Tree,
    values: &[Value],
    terms: &[Option<Term>],
    clock: &Clock,
) -> Result<Nearest, Failure> {
    // A Bernoulli variable's false value comes just before its true one.
    let is_allowed = |place: usize| match values[place] {
        Value::Truth(_, false) => terms[place + 1].and_then(|own| own.certain()) != Some(true),
        _ => terms[place].and_then(|own| own.certain()) != Some(false),
    };
    let possible = tree
        .circuit
        .possible(&Vec::from_iter((0..values.len()).map(is_allowed)));
    possible
        .contains(&true)
        .then_some(())
        .ok_or(Failure::Impossible)?;

    // An atom is open if it can be true, and its variable has another value too.
    let mut open = Vec::new();
    let mut first = 0;
    for size in tree.sizes() {
        let places = (first..first + size).filter(|&place| possible[place]);
        let has_choice = places.clone().count() > 1;
        open.extend(places.filter(|&place| has_choice && terms[place].is_some()));
        first += size;
    }
    let own: Vec<Term> = open.iter().filter_map(|&place| terms[place]).collect();

    let found = nearest(tree, &possible, &open, &own, clock)?;
    let mut beliefs: Vec<f64> = possible.iter().map(|&own| f64::from(own)).collect();
    let mut forced = terms.to_vec();
    for (&place, belief) in open.iter().zip(found.beliefs) {
        beliefs[place] = belief;
        forced[place] = None;
    }
    let costs = forced
        .iter()
        .zip(&beliefs)
        .filter_map(|(term, &m)| term.map(|term| term.weight * term.divergence(m)));
    Ok(Nearest {
        bound: found.bound + costs.sum::<f64>(),
        beliefs,
    })
}

/// For the values at the places `open`, which have these terms.
fn nearest(
    tree: &Tree,
    possible: &[bool],
    open: &[usize],
    terms: &[Term],
    clock: &Clock,
) -> Result<Nearest, Failure> {
    fn by_value<T: Copy>(
        possible: &[bool],
        [no, yes]: [T; 2],
        own: impl Iterator<Item = (usize, T)>,
    ) -> Vec<T> {
        let mut all: Vec<T> = possible
            .iter()
            .map(|&is_possible| if is_possible { yes } else { no })
            .collect();
        own.for_each(|(place, number)| all[place] = number);
        all
    }

    let marginals = |logs: &[f64]| {
        let own = open
            .iter()
            .copied()
            .zip(logs.iter().map(|&log| Wide::exp(log)));
        let found = tree
            .circuit
            .marginals(&by_value(possible, [Wide::ZERO, Wide::ONE], own));
        let shares = found.map_or_else(|| vec![0.0; possible.len()], |own| own.1);
        open.iter().map(|&place| shares[place].min(1.0)).collect()
    };
    let mut oracle = |costs: &[f64]| {
        let own = open.iter().copied().zip(costs.iter().copied());
        let found = tree
            .circuit
            .cheapest(&by_value(possible, [f64::INFINITY, 0.0], own));
        let (taken, cost) = found.ok_or(Failure::Impossible)?;
        let is_taken = by_value(
            possible,
            [false; 2],
            taken.into_iter().map(|place| (place, true)),
        );
        Ok((open.iter().map(|&place| is_taken[place]).collect(), cost))
    };

    // Descent is quick but leaves the last digits, and does not suit the weights of pinned beliefs.
    let suits = terms.len() > newton::FEW && terms.iter().all(|term| term.weight == 1.0);
    let start = suits
        .then(|| by_descent(terms, marginals, &mut oracle, &clock.share(0.8)))
        .transpose()?;
    match start {
        Some(found) if total(terms, &found.beliefs) * (1.0 - CLOSE_ENOUGH) <= found.bound => {
            Ok(found)
        }
        start => newton::nearest(terms, &mut oracle, start, clock),
    }
}
