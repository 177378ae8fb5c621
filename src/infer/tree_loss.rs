//! The exact loss and its gradient on junction trees, for theories that have no small decision
//! diagram.

use rayon::prelude::*;

use super::{JunctionTrees, Value};
use crate::Belief;
use crate::base::{Chance, Wide};
use crate::data::instance::{GroundAtom, Instance};

/// Where a value's logit comes from.
#[derive(Clone, Copy)]
enum Source {
    Input(usize),
    Constant(f64),
}

pub(super) struct TreeLoss {
    trees: JunctionTrees,
    /// By part, each value with its source.
    parts: Vec<Vec<(Value, Source)>>,
}

impl TreeLoss {
    /// `input` gives an atom's place among the logits, if it has one.
    pub fn new(
        trees: JunctionTrees,
        instance: &Instance<'_>,
        input: impl Fn(GroundAtom) -> Option<u32>,
    ) -> Self {
        let source = |value: Value| {
            let (Value::Truth(atom, _) | Value::Outcome(atom)) = value else {
                return (value, Source::Constant(0.0));
            };
            let belief = instance.belief(atom.relation, &instance.args(atom));
            let constant = Source::Constant(belief.map_or(0.0, Belief::logit));
            (
                value,
                input(atom).map_or(constant, |place| Source::Input(place as usize)),
            )
        };
        let parts =
            (0..trees.len()).map(|part| trees.values(part).into_iter().map(source).collect());
        Self {
            parts: parts.collect(),
            trees,
        }
    }

    /// For `items` rows of logits: each one's loss and, if they are wanted, its derivatives.
    pub fn evaluate(
        &self,
        logits: &[f64],
        items: usize,
        derivatives: bool,
    ) -> (Vec<f64>, Vec<f64>) {
        let width = logits.len() / items.max(1);
        let of_item = |item: usize| {
            let row = &logits[item * width..][..width];
            let mut slopes = vec![0.0; width * usize::from(derivatives)];
            let losses = (0..self.parts.len()).map(|part| self.add_part(part, row, &mut slopes));
            (losses.sum::<f64>().max(0.0), slopes)
        };
        let (losses, slopes): (Vec<f64>, Vec<Vec<f64>>) =
            (0..items).into_par_iter().map(of_item).unzip();
        (losses, slopes.concat())
    }

    /// The derivative by an atom's logit is its probability less its marginal.
    fn add_part(&self, part: usize, row: &[f64], slopes: &mut [f64]) -> f64 {
        let tree = self.trees.tree(part);
        let values = &self.parts[part];
        let logit = |source: Source| match source {
            Source::Input(place) => row[place],
            Source::Constant(logit) => logit,
        };

        let mut weights = Vec::with_capacity(values.len());
        for size in tree.sizes() {
            let own = &values[weights.len()..][..size];
            let top = own
                .iter()
                .map(|&(_, source)| logit(source))
                .fold(f64::MIN, f64::max);
            let power = |source: Source| match logit(source) {
                logit if logit == top => Wide::ONE,
                logit => Wide::exp(logit - top),
            };
            let total = own
                .iter()
                .fold(Wide::ZERO, |sum, &(_, source)| sum + power(source));
            weights.extend(own.iter().map(|&(value, source)| match value {
                Value::Truth(_, truth) => Chance::from_logit(logit(source)).of(truth).p,
                Value::Outcome(_) if total.is_zero() => Wide::ZERO,
                Value::Outcome(_) => power(source) / total,
                Value::State => Wide::ONE,
            }));
        }

        if slopes.is_empty() {
            return -tree.circuit.weight(&weights).ln();
        }
        let Some((total, marginals)) = tree.circuit.marginals(&weights) else {
            return f64::INFINITY;
        };
        for ((&(value, source), weight), marginal) in values.iter().zip(weights).zip(marginals) {
            if let (Some(_), Source::Input(place)) = (value.atom(), source) {
                slopes[place] = weight.to_f64() - marginal;
            }
        }
        -total.ln()
    }
}
