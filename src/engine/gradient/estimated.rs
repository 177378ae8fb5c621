//! The gradient of a loss that is estimated from random worlds.
//!
//! The derivative of −ln p by an atom's logit is the atom's mean, less its mean where the grounding
//! holds. Summed over the groundings, that is one weighted sum of the atom's values over the
//! worlds.

use std::collections::BTreeSet;

use super::Derivatives;
use super::sink::Sink;
use crate::Result;
use crate::data::instance::{GroundAtom, Instance};
use crate::engine::Engine;
use crate::engine::paths::Trials;
use crate::lang::theory::Sentence;

fn members(worlds: &[u64]) -> impl Iterator<Item = usize> {
    let of_word = |(place, &word): (usize, &u64)| {
        let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)))
            .take_while(|&rest| rest != 0);
        rests.map(move |rest| 64 * place + rest.trailing_zeros() as usize)
    };
    worlds.iter().enumerate().flat_map(of_word)
}

/// As [`Plan::differentiate`](crate::engine::Plan::differentiate). A grounding that holds in no
/// world adds nothing.
pub(super) fn differentiate(
    engine: &Engine<'_>,
    sentence: &Sentence,
    weight: f64,
    sums: &mut Derivatives,
) -> Result<f64> {
    let instance = engine.instance;
    // A world's weight is `even + by_world[world]`. The first term gives the plain means, and the
    // second takes away the means where each grounding holds.
    let mut by_world = Vec::new();
    let mut even = 0.0;
    let mut atoms = BTreeSet::new();
    let Trials {
        tally,
        worlds,
        scale,
    } = Trials::run(engine, sentence, |worlds, holding| {
        let held = members(holding).count() as f64;
        by_world.resize(worlds.count(), 0.0);
        members(holding).for_each(|world| by_world[world] -= 1.0 / held);
        even += held.min(1.0) / worlds.count() as f64;
        atoms.extend(worlds.last_atoms());
    })?;

    if even > 0.0 {
        atoms.extend(possible_edges(instance, sentence));
    }
    atoms.extend(&worlds.behind);
    atoms.retain(|atom: &GroundAtom| !instance.theory.relations[atom.relation].is_hidden());

    // The outcomes of a categorical variable move together.
    let outcomes: Vec<_> = atoms
        .iter()
        .flat_map(|&atom| instance.outcomes(atom))
        .collect();
    atoms.extend(outcomes);

    let mut sink = Sink::new(instance);
    for atom in atoms {
        let slope = members(&worlds.draw(atom))
            .map(|world| even + by_world[world])
            .sum();
        sink.push(atom, slope);
    }
    sink.drain_into(weight * scale / tally.totals.groundings.max(1) as f64, sums);
    Ok(tally.totals.loss())
}

/// Every edge that a path in the sentence's closures can take.
fn possible_edges(instance: &Instance<'_>, sentence: &Sentence) -> Vec<GroundAtom> {
    let mut edges = Vec::new();
    let mut relations = BTreeSet::new();
    for atom in sentence.atoms() {
        relations.insert(atom.relation);
        relations.extend(instance.theory.all_inputs(atom.relation));
    }

    for relation in relations {
        let Some(paths) = instance.open_paths(relation) else {
            continue;
        };
        for from in 0..paths.possible.component.len() as u32 {
            for &to in paths.possible.next(from) {
                edges.push(instance.canonical(instance.atom(paths.of, &[from, to])));
            }
        }
    }
    edges
}
