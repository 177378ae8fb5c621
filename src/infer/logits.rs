//! Rows of logits, as each method of the exact loss reads them.

use rayon::prelude::*;

use super::Value;
use crate::base::{Chance, Wide};

/// A slot is a place among the inputs, or past them among the constants.
#[inline]
pub(super) fn logit_at(inputs: &[f64], constants: &[f64], slot: u32) -> f64 {
    let constant = || &constants[slot as usize - inputs.len()];
    *inputs.get(slot as usize).unwrap_or_else(constant)
}

/// An outcome's term in a softmax whose largest logit is `top`, which may be infinite.
#[inline]
pub(super) fn softmax_term(logit: f64, top: f64) -> Wide {
    if logit == top {
        Wide::ONE
    } else {
        Wide::exp(logit - top)
    }
}

/// The weights of one variable's values, each of which comes with the slot of its logit.
pub(super) fn priors(
    values: &[(Value, u32)],
    logit: impl Fn(u32) -> f64 + Copy,
) -> impl Iterator<Item = Wide> {
    let logits = values.iter().map(|&(_, slot)| logit(slot));
    let top = logits.clone().fold(f64::MIN, f64::max);
    let total = logits.fold(Wide::ZERO, |sum, own| sum + softmax_term(own, top));
    values.iter().map(move |&(value, slot)| match value {
        Value::Truth(_, truth) => Chance::from_logit(logit(slot)).of(truth).p,
        Value::Outcome(_) if total.is_zero() => Wide::ZERO,
        Value::Outcome(_) => softmax_term(logit(slot), top) / total,
        Value::State => Wide::ONE,
    })
}

/// For `items` rows of logits: each one's loss and, if they are wanted, its derivatives. `loss` takes
/// a row and the place for those, which is empty if they are not wanted.
pub(super) fn evaluate_rows(
    logits: &[f64],
    items: usize,
    derivatives: bool,
    loss: impl Fn(&[f64], &mut [f64]) -> f64 + Sync,
) -> (Vec<f64>, Vec<f64>) {
    let width = logits.len() / items.max(1);
    let of_item = |item: usize| {
        let row = &logits[item * width..][..width];
        let mut slopes = vec![0.0; width * usize::from(derivatives)];
        (loss(row, &mut slopes), slopes)
    };
    let (losses, slopes): (Vec<f64>, Vec<Vec<f64>>) =
        (0..items).into_par_iter().map(of_item).unzip();
    (losses, slopes.concat())
}
