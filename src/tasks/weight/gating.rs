//! The gate of a weight: its evidence, found before the count, and the limit on the true ε.

use std::time::Duration;

use super::{Verdict, Weight, WeightOptions};
use crate::base::Clock;
use crate::base::text::printable;
use crate::data::instance::{Evidence, Instance};
use crate::engine::Engine;
use crate::gate::{Figure, Gate, Outcome, Trial};
use crate::{CheckOptions, Result, SoftStructure, Theory, check};

/// The gate of a check, if any limit needs one.
pub(super) fn checked(
    theory: &Theory,
    structure: &dyn SoftStructure,
    options: &WeightOptions,
) -> Result<Option<Gate>> {
    if !options.limits.bear_on(theory) {
        return Ok(None);
    }
    let (limits, monitor) = (options.limits, options.monitor.clone());
    let options = CheckOptions {
        witnesses: 0,
        unavoidable: Some(false),
        limits,
        monitor,
        ..CheckOptions::default()
    };
    Ok(check(theory, structure, &options)?.gate)
}

/// Otherwise it is enough to count the groundings, which is much quicker.
pub(super) fn counted(
    instance: &Instance<'_>,
    structure: &dyn SoftStructure,
    options: &WeightOptions,
    clock: &Clock,
) -> Result<Option<Gate>> {
    if options.epsilon.is_none() && !options.limits.strict {
        return Ok(None);
    }
    Evidence::new(instance.theory, structure)
        .suffices(options.limits.strict)
        .map_err(|error| error.noting(&instance.notes))?;
    let (clock, sentences) = (clock.lasting(Duration::MAX), &instance.theory.sentences);
    let (engine, mut gate, mut skipped) = (Engine::new(instance, &clock), Gate::default(), false);
    for sentence in sentences {
        if engine.groundings(sentence)? == 0 {
            options
                .limits
                .allow(&[format!("`{}` has no groundings", printable(&sentence.name))])?;
            gate.push_untested(&sentence.name);
            skipped |= engine.guarded(sentence)? != Some(0);
        }
    }
    if skipped && gate.untested.len() == sentences.len() {
        return Err(Gate::all_skipped());
    }
    Ok(options.epsilon.map(|_| gate))
}

impl Weight {
    /// The gate, with this weight's verdict on the true ε.
    pub(super) fn concluding(&self, mut gate: Gate, threshold: Option<f64>) -> Gate {
        if let Some((verdict, most)) = self.verdict.zip(threshold) {
            let (outcome, found) = match verdict {
                Verdict::Proved => (Outcome::Passed, self.epsilon_bounds[1]),
                Verdict::Undecided => (Outcome::Undecided, self.epsilon_bounds[1]),
                Verdict::Refuted => (Outcome::Failed, self.epsilon_bounds[0]),
            };
            gate.push(Trial::new(None, Figure::Epsilon, most, found, outcome));
        }
        gate
    }
}
