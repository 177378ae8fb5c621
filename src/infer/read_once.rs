//! Theories with counts or other quantifiers, in which no uncertain atom is read twice.
//!
//! A count to k over n objects takes a junction tree n·k² entries, and a decision diagram n·k
//! nodes. If its parts are independent, it needs neither.

use std::time::Duration;

use crate::base::{Chance, Clock};
use crate::data::instance::{GroundAtom, Instance};
use crate::ground::{GroundTheory, Grounding, Variable, WEIGHING};
use crate::lang::theory::{Formula, Sentence};
use crate::logic::counting_states;
use crate::query::each_candidate;

/// From so many entries on, a count's junction tree is the slower way.
const LONG_COUNT: f64 = 1e6;
const MANY_STATES: usize = 100;
const MANY_INSTANCES: usize = 64;
/// About how long each atom of a grounding takes.
const CONDITIONING: Duration = Duration::from_nanos(800);

/// How large a quantifier must be for this method to be tried.
#[derive(Clone, Copy)]
pub(super) enum Extent {
    /// It is then not worth trying for a decision diagram.
    Deep,
    /// It is then quicker than a junction tree.
    Long,
    /// It then takes a framework fewer layers, and is quicker to draw from than a search.
    Wide,
    /// For a theory that has no small circuit.
    Any,
}

impl Extent {
    fn is_met(self, instances: usize, states: usize) -> bool {
        match self {
            Self::Deep => states >= MANY_STATES && Self::Long.is_met(instances, states),
            Self::Long => instances as f64 * (states as f64 + 1.0).powi(2) >= LONG_COUNT,
            Self::Wide => instances >= MANY_INSTANCES,
            Self::Any => true,
        }
    }
}

/// Why not every grounding was visited.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    Unsuited,
    /// Of time or size.
    PastLimit,
}

/// An error if the grounding itself reads an atom twice.
pub(super) fn require_read_once(grounding: &Grounding<'_>) -> Result<(), Stop> {
    let is_read_once = grounding.prop.is_read_once(grounding.root);
    is_read_once.then_some(()).ok_or(Stop::Unsuited)
}

pub(super) struct ReadOnce<'a> {
    instance: &'a Instance<'a>,
    sentences: &'a [&'a Sentence],
}

impl<'a> ReadOnce<'a> {
    /// `None` unless some quantifier has that `extent`. Whether an atom is read twice shows only on the
    /// way.
    pub fn new(
        instance: &'a Instance<'a>,
        sentences: &'a [&'a Sentence],
        extent: Extent,
    ) -> Option<Self> {
        let mut has_one = false;
        for sentence in sentences {
            sentence.body.walk(&mut |part| {
                if let Formula::Quantified(inner) = part {
                    let size = |&own: &usize| instance.size(sentence.variables[own].sort);
                    let sizes = inner.variables.iter().map(size);
                    let instances = sizes.fold(1, usize::saturating_mul);
                    let states = counting_states(inner.quantifier.range(), instances);
                    has_one |= extent.is_met(instances, states);
                }
            });
        }

        let is_recursive = sentences.iter().any(|own| instance.reads_derived(own));
        (has_one && !is_recursive).then_some(Self {
            instance,
            sentences,
        })
    }

    /// Whether the instance's theory has such a quantifier, and is seen in time to read no atom twice.
    pub fn suits(
        instance: &Instance<'_>,
        extent: Extent,
        keeps_certain: bool,
        clock: &Clock,
    ) -> bool {
        let sentences = Vec::from_iter(&instance.theory.sentences);
        ReadOnce::new(instance, &sentences, extent)
            .is_some_and(|own| own.holds(keeps_certain, clock))
    }

    /// Whether it is seen in time that no atom is read twice.
    pub fn holds(&self, keeps_certain: bool, clock: &Clock) -> bool {
        let visit = |grounding: &Grounding<'_>, _: &[GroundAtom]| require_read_once(grounding);
        self.each_grounding(keeps_certain, clock, visit).is_ok()
    }

    /// The chance of the groundings that there was time for, and whether those are all. `None` if one
    /// of them reads an atom twice.
    pub fn chance(&self, clock: &Clock) -> Option<(Chance, bool)> {
        let mut all = Chance::TRUE;
        let outcome = self.each_grounding(true, clock, |grounding, atoms| {
            if !clock.allows_pass(atoms.len(), WEIGHING) {
                return Err(Stop::PastLimit);
            }
            let coin = |var: usize| self.instance.chance_of(atoms[var]);
            let own = grounding.prop.read_once(grounding.root, coin);
            all = all.and(own.ok_or(Stop::Unsuited)?);
            Ok(())
        });
        (outcome != Err(Stop::Unsuited)).then_some((all, outcome.is_ok()))
    }

    /// `None` if an atom is read twice, the time runs out, or the theory cannot hold.
    pub fn marginals(&self, clock: &Clock) -> Option<Vec<(GroundAtom, f64)>> {
        let mut found = Vec::new();
        self.each_grounding(true, clock, |grounding, atoms| {
            if !clock.allows_pass(atoms.len(), CONDITIONING) {
                return Err(Stop::PastLimit);
            }
            let coin = |var: usize| self.instance.chance_of(atoms[var]);
            let own = grounding.prop.read_once_posteriors(grounding.root, coin);
            let own = own.ok_or(Stop::Unsuited)?;
            found.extend(own.into_iter().map(|(var, p)| (atoms[var], p)));
            Ok(())
        })
        .ok()?;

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
        mut visit: impl FnMut(&Grounding<'_>, &[GroundAtom]) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let mut theory = GroundTheory::whole(self.instance, keeps_certain).within(clock);
        let mut was_read = Vec::new();
        let mut add = |sentence: &'a Sentence, objects: &[u32]| {
            let grounding = clock
                .in_time()
                .and_then(|()| theory.ground(sentence, objects));
            let Some(grounding) = grounding.map_err(|_| Stop::PastLimit)? else {
                return Ok(());
            };

            was_read.resize(grounding.variables.len(), false);
            let mut atoms = Vec::with_capacity(grounding.indicators.len());
            for indicator in grounding.indicators {
                let is_again = std::mem::replace(&mut was_read[indicator.variable as usize], true);
                match grounding.variables.get(indicator.variable) {
                    Variable::Bernoulli(atom) if !is_again => atoms.push(atom),
                    _ => return Err(Stop::Unsuited),
                }
            }
            visit(&grounding, &atoms)
        };

        for &sentence in self.sentences {
            let mut outcome = Ok(());
            each_candidate(self.instance, sentence, &mut |objects| {
                outcome = add(sentence, objects);
                outcome.is_ok()
            });
            outcome?;
        }
        Ok(())
    }
}
