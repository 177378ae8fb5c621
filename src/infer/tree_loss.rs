//! The exact loss and its gradient on junction trees, for theories that have no small decision
//! diagram.

use super::logits::{evaluate_rows, logit_at, priors};
use super::{JunctionTrees, Value};
use crate::base::Doubled;
use crate::data::instance::GroundAtom;

pub(crate) struct TreeLoss {
    pub trees: JunctionTrees,
    /// By part, each value with the place of its logit: among the inputs, or past them among the
    /// constants.
    pub parts: Vec<Vec<(Value, u32)>>,
}

impl TreeLoss {
    /// `slot` gives the place of an atom's logit, or that of a value which weighs 1.
    pub(super) fn new(
        trees: JunctionTrees,
        mut slot: impl FnMut(Option<GroundAtom>) -> u32,
    ) -> Self {
        let mut placed = |value: Value| (value, slot(value.subject()));
        let parts =
            (0..trees.len()).map(|part| trees.values(part).into_iter().map(&mut placed).collect());
        Self {
            parts: parts.collect(),
            trees,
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
            let parts = 0..self.parts.len();
            let losses = parts.map(|part| self.add_part(part, row, constants, slopes));
            losses.sum::<f64>().max(0.0)
        })
    }

    /// Γ for one row of logits.
    pub fn doubled_weight(&self, row: &[f64], constants: &[f64]) -> Doubled {
        let logit = |slot: u32| logit_at(row, constants, slot);
        let mut all = Doubled::ONE;
        for (part, values) in self.parts.iter().enumerate() {
            let tree = self.trees.tree(part);
            let mut weights = Vec::with_capacity(values.len());
            for size in tree.sizes() {
                let own = &values[weights.len()..][..size];
                let priors = Vec::from_iter(priors(own, logit));
                match own[0].0 {
                    Value::State => weights.extend(priors.into_iter().map(Doubled::from)),
                    _ => weights.extend(Doubled::distribution(&priors)),
                }
            }
            all = all * tree.circuit.weight(&weights);
        }
        all
    }

    /// The derivative by an atom's logit is its probability less its marginal.
    fn add_part(&self, part: usize, row: &[f64], constants: &[f64], slopes: &mut [f64]) -> f64 {
        let tree = self.trees.tree(part);
        let values = &self.parts[part];
        let logit = |slot: u32| logit_at(row, constants, slot);

        let mut weights = Vec::with_capacity(values.len());
        for size in tree.sizes() {
            let own = &values[weights.len()..][..size];
            weights.extend(priors(own, logit));
        }

        if slopes.is_empty() {
            return -tree.circuit.weight(&weights).ln();
        }
        let Some((total, marginals)) = tree.circuit.marginals(&weights) else {
            return f64::INFINITY;
        };
        for ((&(value, slot), weight), marginal) in values.iter().zip(weights).zip(marginals) {
            if let (Some(_), Some(slope)) = (value.atom(), slopes.get_mut(slot as usize)) {
                *slope = weight.to_f64() - marginal;
            }
        }
        -total.ln()
    }
}
