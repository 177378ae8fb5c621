//! The exact loss and its gradient on the [trace](super::count::Trace) of the counting search.

use super::Value;
use super::count::Trace;
use super::logits::{evaluate_rows, logit_at, priors};
use crate::base::{Doubled, Wide};
use crate::data::instance::GroundAtom;

pub(crate) struct TraceLoss {
    pub trace: Trace,
    /// By variable, each value with the place of its logit.
    pub variables: Vec<Vec<(Value, u32)>>,
}

impl TraceLoss {
    /// `slot` gives the place of an atom's logit.
    pub(super) fn new(trace: Trace, mut slot: impl FnMut(Option<GroundAtom>) -> u32) -> Self {
        let mut placed = |&value: &Value| (value, slot(value.subject()));
        let variables = trace.variables.iter();
        Self {
            variables: variables
                .map(|values| values.iter().map(&mut placed).collect())
                .collect(),
            trace,
        }
    }

    /// For `items` rows of logits: each one's loss and, if they are wanted, its derivatives.
    pub fn evaluate(
        &self,
        logits: &[f64],
        constants: &[f64],
        items: usize,
        derivatives: bool,
    ) -> (Vec<f64>, Vec<f64>) {
        evaluate_rows(logits, items, derivatives, |row, slopes| {
            let priors = self.priors(row, constants);
            if slopes.is_empty() {
                return (-self.trace.weight(&priors).ln()).max(0.0);
            }

            let Some((weight, gains)) = self.trace.gains(&priors) else {
                return f64::INFINITY;
            };
            for (&(value, slot), gain) in self.variables.iter().flatten().zip(gains) {
                if let (Some(_), Some(slope)) = (value.atom(), slopes.get_mut(slot as usize)) {
                    *slope = -gain;
                }
            }
            (-weight.ln()).max(0.0)
        })
    }

    /// Γ for one row of logits.
    pub fn doubled_weight(&self, row: &[f64], constants: &[f64]) -> Doubled {
        self.trace.doubled_weight(&self.priors(row, constants))
    }

    fn priors(&self, row: &[f64], constants: &[f64]) -> Vec<Wide> {
        let logit = |slot: u32| logit_at(row, constants, slot);
        Vec::from_iter(self.variables.iter().flat_map(|own| priors(own, logit)))
    }
}
