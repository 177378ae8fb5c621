//! Theories with counts or other quantifiers, in which no uncertain atom is read twice.
//!
//! A count to k over n objects takes a junction tree or a decision diagram n·k nodes. If its parts
//! are independent, it needs neither.

use std::time::Duration;

use crate::base::{Chance, Clock};
use crate::data::instance::{GroundAtom, Instance};
use crate::ground::{GroundTheory, Grounding, Variable, WEIGHING};
use crate::lang::theory::{Formula, Sentence};
use crate::logic::counting_states;
use crate::query::each_candidate;

/// A count to k over n objects is long from this n·k² on, and vast from this.
const LONG_COUNT: f64 = 1e6;
const VAST_COUNT: f64 = 5e7;
const MANY_STATES: usize = 100;
const MANY_INSTANCES: usize = 64;
/// About how long each atom of a grounding takes.
const CONDITIONING: Duration = Duration::from_nanos(800);

/// How large a quantifier is.
#[derive(Clone, Copy)]
pub(super) enum Extent {
    /// The search then finds the best solution before a junction tree is built.
    Vast,
    /// It is then not worth trying for a decision diagram.
    Deep,
    /// This method is then quicker than a junction tree.
    Long,
    /// This method then takes a framework fewer layers, and is quicker to draw from than a search.
    Wide,
    /// For a theory that has no small circuit.
    Any,
}

impl Extent {
    /// Whether some quantifier is at least so large.
    pub fn is_reached(self, instance: &Instance<'_>, sentences: &[&Sentence]) -> bool {
        let mut has_one = false;
        for sentence in sentences {
            sentence.body.walk(&mut |part| {
                if let Formula::Quantified(inner) = part {
                    let size = |&own: &usize| instance.size(sentence.variables[own].sort);
                    let sizes = inner.variables.iter().map(size);
                    let instances = sizes.fold(1, usize::saturating_mul);
                    let states = counting_states(inner.quantifier.range(), instances);
                    has_one |= self.is_met(instances, states);
                }
            });
        }
        has_one
    }

    fn is_met(self, instances: usize, states: usize) -> bool {
        let size = instances as f64 * (states as f64 + 1.0).powi(2);
        match self {
            Self::Vast => states >= MANY_STATES && size >= VAST_COUNT,
            Self::Deep => states >= MANY_STATES && size >= LONG_COUNT,
            Self::Long => size >= LONG_COUNT,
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
    /// A grounding cannot hold, so nothing can be conditioned on it.
    Impossible,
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
        let is_recursive = sentences.iter().any(|own| instance.reads_derived(own));
        (extent.is_reached(instance, sentences) && !is_recursive).then_some(Self {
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

    pub fn marginals(&self, clock: &Clock) -> Result<Vec<(GroundAtom, f64)>, Stop> {
        let mut found = Vec::new();
        self.each_grounding(true, clock, |grounding, atoms| {
            if !clock.allows_pass(atoms.len(), CONDITIONING) {
                return Err(Stop::PastLimit);
            }
            let (prop, root) = (grounding.prop, grounding.root);
            let coin = |var: usize| self.instance.chance_of(atoms[var]);
            let cause = || match prop.read_once(root, coin) {
                Some(chance) if chance.p.is_zero() => Stop::Impossible,
                _ => Stop::Unsuited,
            };
            let own = prop.read_once_posteriors(root, coin).ok_or_else(cause)?;
            found.extend(own.into_iter().map(|(var, p)| (atoms[var], p)));
            Ok(())
        })?;

        let relations = &self.instance.theory.relations;
        found.retain(|(atom, _)| !relations[atom.relation].is_hidden());
        Ok(found)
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
