//! The gradient of a loss that is estimated from random worlds.
//!
//! The derivative of −ln p by an atom's logit is the atom's mean, less its mean where the grounding
//! holds. Summed over the groundings, that is one weighted sum of the atom's values over the
//! worlds.

use std::collections::BTreeSet;

use super::Derivatives;
use super::sink::Sink;
use crate::Result;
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
        atoms.extend(
            worlds
                .last_atoms()
                .iter()
                .filter(|atom| !instance.theory.relations[atom.relation].is_hidden()),
        );
    })?;
    for paths in sentence
        .atoms()
        .iter()
        .filter_map(|atom| instance.open_paths(atom.relation))
        .filter(|_| even > 0.0)
    {
        let row = |a: u32| {
            paths
                .possible
                .next(a)
                .iter()
                .map(move |&b| instance.canonical(instance.atom(paths.of, &[a, b])))
        };
        atoms.extend((0..paths.possible.component.len() as u32).flat_map(row));
    }
    atoms.extend(
        atoms
            .iter()
            .flat_map(|&atom| instance.outcomes(atom))
            .collect::<Vec<_>>(),
    );
    let mut sink = Sink::new(instance);
    atoms.into_iter().for_each(|atom| {
        sink.push(
            atom,
            members(&worlds.draw(atom))
                .map(|world| even + by_world[world])
                .sum(),
        )
    });
    sink.drain_into(weight * scale / tally.totals.groundings.max(1) as f64, sums);
    Ok(tally.totals.loss())
}
