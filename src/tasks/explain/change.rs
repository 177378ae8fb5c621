//! The one belief whose change would help most.
//!
//! A grounding's p is linear in each belief, so the loss is convex in it. The gradient names a few
//! candidates. For each, the groundings that read it are evaluated with the atom true and with it
//! false, which gives the loss at any belief, and the least is found by search.

use rayon::prelude::*;

use super::Change;
use super::blame::Blames;
use super::focus::Focus;
use crate::base::Chance;
use crate::data::instance::GroundAtom;
use crate::engine::{Engine, Worst};
use crate::ground::Grounder;
use crate::query::each_candidate;
use crate::{Belief, Result};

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
    let instance = engine.instance;
    let (mut steepest, mut farthest) = (Worst::new(CANDIDATES), Worst::new(CANDIDATES));
    for (relation, (table, slopes)) in instance.tables.iter().zip(&blames.gradient).enumerate() {
        for ((offset, value), &slope) in table
            .entries()
            .zip(slopes)
            .filter(|&(_, &slope)| slope != 0.0)
        {
            // To first order, the gain from moving the belief all the way that the gradient points.
            let belief = Belief {
                value,
                scale: table.scale,
            }
            .probability();
            let gain = slope.abs() / if slope > 0.0 { 1.0 - belief } else { belief }.max(1e-3);
            steepest.offer(slope.abs(), || GroundAtom { relation, offset });
            farthest.offer(gain, || GroundAtom { relation, offset });
        }
    }
    let mut candidates: Vec<GroundAtom> = steepest
        .items
        .iter()
        .chain(&farthest.items)
        .map(|item| item.1)
        .collect();
    candidates.sort_unstable();
    candidates.dedup();
    let changes = candidates
        .into_par_iter()
        .map(|atom| optimise(engine, atom, groundings))
        .collect::<Result<Vec<_>>>()?;
    Ok(changes
        .into_iter()
        .flatten()
        .filter(|change| change.gain > 0.0 && change.gain.is_finite())
        .max_by(|a, b| a.gain.total_cmp(&b.gain)))
}

fn optimise(engine: &Engine<'_>, atom: GroundAtom, groundings: &[u128]) -> Result<Option<Change>> {
    let mut focus = Focus::on_atom(engine.instance, atom);
    focus
        .theory
        .sentences
        .iter_mut()
        .for_each(|sentence| *sentence = sentence.clone().softened(engine.instance.theory));
    let instance = focus.instance(engine.instance);
    let args = instance.args(atom);
    let mut grounder = Grounder::new(&instance);
    // For each grounding: its weight in the loss, and its chance given that the atom is true and
    // that it is false.
    let (mut terms, mut work): (Vec<(f64, [Chance; 2])>, f64) = (Vec::new(), 0.0);
    for ((sentence, weight), &count) in focus
        .theory
        .sentences
        .iter()
        .zip(focus.theory.weights())
        .zip(groundings)
    {
        let (mut found, each) = (
            Vec::new(),
            instance.mentions(sentence, &sentence.body).max(1.0),
        );
        each_candidate(&instance, sentence, &mut |objects| {
            found.push(objects.to_vec());
            work += each;
            work <= MENTION_LIMIT
        });
        if work > MENTION_LIMIT {
            return Ok(None);
        }
        for objects in found {
            engine.clock.poll()?;
            grounder.clear();
            let Some(root) = grounder.ground(sentence, &objects)? else {
                continue;
            };
            let truth = grounder.variable(atom);
            let mut given = |value: bool| {
                let [holds, fails] = [root, !root]
                    .map(|outcome| grounder.prop.and(vec![outcome, truth.flip(!value)]));
                Ok(Chance::from_odds(
                    grounder.chance(sentence, holds)?.p,
                    grounder.chance(sentence, fails)?.p,
                ))
            };
            let chances: [Result<Chance>; 2] = [given(true), given(false)];
            let [when_true, when_false] = chances;
            terms.push((weight / count as f64, [when_true?, when_false?]));
        }
    }
    terms.retain(|(_, [a, b])| !(a.p.is_zero() && b.p.is_zero()));
    let loss = |belief: Chance| -> f64 {
        terms
            .iter()
            .map(|&(weight, [a, b])| weight * belief.choose(a, b).loss())
            .sum()
    };
    let (mut low, mut high) = (-REACH, REACH);
    for _ in 0..36 {
        let (left, right) = ((2.0 * low + high) / 3.0, (low + 2.0 * high) / 3.0);
        if loss(Chance::from_logit(left)) < loss(Chance::from_logit(right)) {
            high = right
        } else {
            low = left
        }
    }
    let (from, to) = (
        instance.chance(atom.relation, &args),
        Chance::from_logit((low + high) / 2.0),
    );
    Ok(Some(Change {
        atom: instance.show(atom.relation, &args),
        from: from.p.to_f64(),
        to: to.p.to_f64(),
        gain: loss(from) - loss(to),
    }))
}
