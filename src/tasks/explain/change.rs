//! The one belief whose change would help most.
//!
//! A grounding's p is linear in each belief, so the loss is convex in it. The gradient names a few
//! candidates. For each, the groundings that read it are evaluated with the atom true and with it
//! false, which gives the loss at any belief, and the least is found by search.

use rayon::prelude::*;

use super::Change;
use super::blame::Blames;
use super::focus::Focus;
use crate::Result;
use crate::base::{Chance, Clock};
use crate::data::instance::{GroundAtom, Instance};
use crate::engine::{Engine, Worst};
use crate::ground::Grounder;
use crate::query::each_candidate;

/// How many atoms each of two rankings puts forward.
const CANDIDATES: usize = 8;

/// A candidate is dropped if its groundings mention more atoms than this.
const MENTION_LIMIT: f64 = 3e5;

/// The search stays within the logits of 0.001 and 0.999, so that it never advises certainty.
const REACH: f64 = 6.906_754;

/// `groundings` is by sentence.
pub(super) fn best(
    engine: &Engine<'_>,
    blames: &Blames,
    groundings: &[u128],
) -> Result<Option<Change>> {
    let changes = candidates(engine.instance, blames)
        .into_par_iter()
        .map(|atom| optimise(engine, atom, groundings))
        .collect::<Result<Vec<_>>>()?;

    Ok(changes
        .into_iter()
        .flatten()
        .filter(|change| change.gain > 0.0 && change.gain.is_finite())
        .max_by(|a, b| a.gain.total_cmp(&b.gain)))
}

/// The atoms with the steepest slopes, and those that promise the most gain.
fn candidates(instance: &Instance<'_>, blames: &Blames) -> Vec<GroundAtom> {
    let mut steepest = Worst::new(CANDIDATES);
    let mut farthest = Worst::new(CANDIDATES);
    for (relation, (table, slopes)) in instance.tables.iter().zip(&blames.gradient).enumerate() {
        for ((offset, value), &slope) in table.entries().zip(slopes) {
            if slope == 0.0 {
                continue;
            }

            // To first order, the gain from moving the belief all the way that the gradient points.
            let belief = table.as_belief(value).probability();
            let divisor = if slope > 0.0 { 1.0 - belief } else { belief };
            let gain = slope.abs() / divisor.max(1e-3);
            steepest.offer(slope.abs(), || GroundAtom { relation, offset });
            farthest.offer(gain, || GroundAtom { relation, offset });
        }
    }

    let ranked = steepest.items.iter().chain(&farthest.items);
    let mut candidates: Vec<GroundAtom> = ranked.map(|&(_, atom)| atom).collect();
    candidates.sort_unstable();
    candidates.dedup();
    candidates
}

/// A grounding that reads the atom whose belief is to change.
struct LossTerm {
    /// Its weight in the theory loss.
    weight: f64,
    /// Its chance, given that the atom is true and that it is false.
    when_true: Chance,
    when_false: Chance,
}

/// The best belief for one atom. `None` if too many groundings read it.
fn optimise(engine: &Engine<'_>, atom: GroundAtom, groundings: &[u128]) -> Result<Option<Change>> {
    let mut focus = Focus::on_atom(engine.instance, atom);
    for sentence in &mut focus.theory.sentences {
        *sentence = sentence.clone().softened(engine.instance.theory);
    }
    let instance = focus.instance(engine.instance);

    let Some(mut terms) = loss_terms(&instance, atom, groundings, engine.clock)? else {
        return Ok(None);
    };
    // A grounding that fails either way would make every loss infinite.
    terms.retain(|term| !(term.when_true.p.is_zero() && term.when_false.p.is_zero()));
    let loss = |belief: Chance| -> f64 {
        terms
            .iter()
            .map(|term| term.weight * belief.choose(term.when_true, term.when_false).loss())
            .sum()
    };

    let args = instance.args(atom);
    let from = instance.chance(atom.relation, &args);
    let to = Chance::from_logit(ternary_search(|logit| loss(Chance::from_logit(logit))));
    Ok(Some(Change {
        atom: instance.show(atom.relation, &args),
        from: from.p.to_f64(),
        to: to.p.to_f64(),
        gain: loss(from) - loss(to),
    }))
}

/// One for each grounding of `instance`, which is focused on `atom`. `None` past the limit.
fn loss_terms(
    instance: &Instance<'_>,
    atom: GroundAtom,
    groundings: &[u128],
    clock: &Clock,
) -> Result<Option<Vec<LossTerm>>> {
    let theory = instance.theory;
    let mut grounder = Grounder::new(instance);
    let mut terms = Vec::new();
    let mut mentions = 0.0;

    for ((sentence, weight), &count) in theory
        .sentences
        .iter()
        .zip(theory.weights())
        .zip(groundings)
    {
        let mentions_each = instance.mentions(sentence, &sentence.body).max(1.0);
        let mut assignments = Vec::new();
        each_candidate(instance, sentence, &mut |objects| {
            assignments.push(objects.to_vec());
            mentions += mentions_each;
            mentions <= MENTION_LIMIT
        });
        if mentions > MENTION_LIMIT {
            return Ok(None);
        }

        for objects in assignments {
            clock.poll()?;
            grounder.clear();
            let Some(root) = grounder.ground(sentence, &objects)? else {
                continue;
            };

            let truth = grounder.variable(atom);
            let mut given = |value: bool| -> Result<Chance> {
                let [holds, fails] = [root, !root]
                    .map(|outcome| grounder.prop.and(vec![outcome, truth.flip(!value)]));
                Ok(Chance::from_odds(
                    grounder.chance(sentence, holds)?.p,
                    grounder.chance(sentence, fails)?.p,
                ))
            };
            terms.push(LossTerm {
                weight: weight / count as f64,
                when_true: given(true)?,
                when_false: given(false)?,
            });
        }
    }
    Ok(Some(terms))
}

/// The logit within [`REACH`] at which `loss`, which has one minimum, is least.
fn ternary_search(loss: impl Fn(f64) -> f64) -> f64 {
    let (mut low, mut high) = (-REACH, REACH);
    // Each step keeps two thirds, so these leave an interval under 1e-5 wide.
    for _ in 0..36 {
        let left = (2.0 * low + high) / 3.0;
        let right = (low + 2.0 * high) / 3.0;
        if loss(left) < loss(right) {
            high = right;
        } else {
            low = left;
        }
    }
    (low + high) / 2.0
}
