//! Rows of logits, as each method of the exact loss reads them.

use rayon::prelude::*;

use crate::base::Wide;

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
