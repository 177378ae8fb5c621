//! An estimate of the exact loss and its gradient, for parts that have no small circuit.
//!
//! The estimate of Γ is unbiased for a fixed number of draws, so that of −ln Γ is too high on
//! average, by about half of its variance.

use std::time::Duration;

use super::logits::logit_at;
use super::sampled::sample;
use crate::base::{Chance, Clock, option};
use crate::logic::sat::Constraints;
use crate::{Error, Result};

/// The parts of one form.
pub(super) struct Estimated {
    pub constraints: Constraints,
    /// For each part in turn, the place of each variable's logit: among the inputs, or past them
    /// among the constants.
    pub slots: Vec<u32>,
}

impl Estimated {
    /// The loss of all the parts for one row of logits. `slopes` may be empty.
    pub fn loss(
        &self,
        row: &[f64],
        constants: &[f64],
        slopes: &mut [f64],
        budget: Duration,
    ) -> Result<f64> {
        let parts = self.slots.chunks(self.constraints.vars());
        let share = budget.div_f64(parts.len() as f64);
        let logit = |&slot: &u32| logit_at(row, constants, slot);
        // Each row has draws of its own, so that errors do not repeat from step to step.
        let seed = row
            .iter()
            .fold(0, |seed: u64, own| seed.rotate_left(7) ^ own.to_bits());

        let mut loss = 0.0;
        for slots in parts {
            let chances = slots.iter().map(logit).map(Chance::from_logit);
            let weights: Vec<_> = chances.map(|chance| [chance.q, chance.p]).collect();
            let sums = sample(
                &self.constraints,
                &weights,
                seed,
                &Clock::default().lasting(share),
            )
            .ok_or_else(no_draw)?;

            loss -= sums.ln_weight();
            for ((&slot, [_, p]), marginal) in slots.iter().zip(weights).zip(sums.shares()) {
                if let Some(slope) = slopes.get_mut(slot as usize) {
                    *slope = p.to_f64() - marginal;
                }
            }
        }
        Ok(loss)
    }
}

fn no_draw() -> Error {
    Error::limit(
        "no solution of the theory was drawn within the budget, so the loss has no estimate",
    )
    .help(format!(
        "give a larger {}, or use the proxy loss",
        option("budget")
    ))
}
