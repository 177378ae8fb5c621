//! Theories with a long count, in which no uncertain atom is read twice.
//!
//! A count to k over n objects takes a junction tree n·k² entries, and a decision diagram n·k
//! nodes. If its parts are independent, it needs neither.

use rustc_hash::FxHashSet;

use crate::base::{Chance, Clock};
use crate::data::instance::{GroundAtom, Instance};
use crate::ground::{GroundTheory, Grounding, Unfolding, Variable};
use crate::lang::theory::{Formula, Quantifier, Sentence};
use crate::query::each_candidate;

/// From so many entries on, a count's junction tree is the slower way.
const LONG_COUNT: f64 = 1e6;
/// About how long each atom of a grounding takes.
const WEIGHING_SECONDS: f64 = 5e-7;
const CONDITIONING_SECONDS: f64 = 2e-6;

pub(super) struct ReadOnce<'a> {
    instance: &'a Instance<'a>,
    sentences: &'a [&'a Sentence],
}

impl<'a> ReadOnce<'a> {
    /// `None` if no count is long. Whether an atom is read twice shows only on the way.
    pub fn new(instance: &'a Instance<'a>, sentences: &'a [&'a Sentence]) -> Option<Self> {
        let is_long = sentences.iter().any(|own| has_long_count(instance, own));
        let is_recursive = sentences.iter().any(|own| instance.reads_derived(own));
        (is_long && !is_recursive).then_some(Self {
            instance,
            sentences,
        })
    }

    /// For counts of any length.
    #[cfg(test)]
    pub fn forced(instance: &'a Instance<'a>, sentences: &'a [&'a Sentence]) -> Self {
        Self {
            instance,
            sentences,
        }
    }

    /// `None` if an atom is read twice, or the time runs out.
    pub fn chance(&self, clock: &Clock) -> Option<Chance> {
        let mut all = Chance::TRUE;
        self.each_grounding(true, clock, |grounding, atoms| {
            has_time(clock, atoms, WEIGHING_SECONDS)?;
            let coin = |var: usize| self.instance.chance_of(atoms[var]);
            all = all.and(grounding.prop.read_once(grounding.root, coin)?);
            Some(())
        })?;
        Some(all)
    }

    /// `None` as for the chance, and if the theory cannot hold.
    pub fn marginals(&self, clock: &Clock) -> Option<Vec<(GroundAtom, f64)>> {
        let mut found = Vec::new();
        self.each_grounding(true, clock, |grounding, atoms| {
            has_time(clock, atoms, CONDITIONING_SECONDS)?;
            let coin = |var: usize| self.instance.chance_of(atoms[var]);
            let own = grounding.prop.read_once_posteriors(grounding.root, coin)?;
            found.extend(own.into_iter().map(|(var, p)| (atoms[var], p)));
            Some(())
        })?;

        let relations = &self.instance.theory.relations;
        found.retain(|(atom, _)| !relations[atom.relation].is_hidden());
        Some(found)
    }

    /// `visit` gets each grounding with the atoms of its variables, which no other grounding has.
    /// With `keeps_certain`, a belief of 0 or 1 is a fact.
    pub fn each_grounding(
        &self,
        keeps_certain: bool,
        clock: &Clock,
        mut visit: impl FnMut(&Grounding<'_>, &[GroundAtom]) -> Option<()>,
    ) -> Option<()> {
        let mut theory =
            GroundTheory::new(self.instance, keeps_certain, Unfolding::Nothing).within(clock);
        let mut seen = FxHashSet::default();
        let mut add = |sentence: &'a Sentence, objects: &[u32]| {
            (!clock.expired()).then_some(())?;
            let Some(grounding) = theory.ground(sentence, objects).ok()? else {
                return Some(());
            };

            let mut atoms = Vec::with_capacity(grounding.indicators.len());
            for indicator in grounding.indicators {
                let Variable::Bernoulli(atom) = grounding.variables.get(indicator.variable) else {
                    return None;
                };
                seen.insert(indicator.variable).then_some(())?;
                atoms.push(atom);
            }
            visit(&grounding, &atoms)
        };

        for &sentence in self.sentences {
            let mut outcome = Some(());
            each_candidate(self.instance, sentence, &mut |objects| {
                outcome = add(sentence, objects);
                outcome.is_some()
            });
            outcome?;
        }
        Some(())
    }
}

/// The work on one grounding is not stopped halfway.
fn has_time(clock: &Clock, atoms: &[GroundAtom], seconds_each: f64) -> Option<()> {
    (atoms.len() as f64 * seconds_each < clock.left().as_secs_f64()).then_some(())
}

fn has_long_count(instance: &Instance<'_>, sentence: &Sentence) -> bool {
    let mut is_long = false;
    sentence.body.walk(&mut |part| {
        if let Formula::Quantified(inner) = part
            && let Quantifier::Counting(count) = inner.quantifier
        {
            let size = |&variable: &usize| instance.size(sentence.variables[variable].sort) as f64;
            let parts: f64 = inner.variables.iter().map(size).product();
            let (least, most) = count.range();
            let edge = if most == usize::MAX { least } else { most } as f64;
            let states = edge.min(parts - edge).max(0.0) + 1.0;
            is_long |= parts * states * states >= LONG_COUNT;
        }
    });
    is_long
}
