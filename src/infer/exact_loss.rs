//! Runs the circuits of the [exact loss](Exact) on rows of logits.
//!
//! Every variable of a circuit is taken as a coin with its logit. An outcome of a categorical
//! variable has the logarithm of its share as that logit, and a constraint lets just one be true,
//! so Γ differs from the circuit's chance by a known factor.

use std::borrow::Cow;
use std::f64::consts::LN_2;
use std::time::Duration;

use rayon::prelude::*;

use super::Exact;
use super::logits::softmax_term;
use crate::base::{Chance, Doubled, Wide};
use crate::{Belief, Result};

/// Each logit may add a rounding error to Γ. A loss below so much for each is found again, with more
/// digits.
const TINY_LOSS: f64 = 1e-10;

impl Exact {
    /// For `items` rows of inputs: each one's loss and, if they are wanted, its derivatives by
    /// them. The parts that are sampled share the `budget`.
    pub fn evaluate(
        &self,
        logits: &[f64],
        items: usize,
        derivatives: bool,
        budget: Duration,
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        let (mut losses, mut slopes) = match (&self.trees, &self.trace) {
            (Some(trees), _) => trees.evaluate(logits, &self.constants, items, derivatives),
            (_, Some(trace)) => trace.evaluate(logits, &self.constants, items, derivatives),
            _ => self.evaluate_forms(logits, items, derivatives, budget)?,
        };
        if self.estimated.is_empty() {
            self.refine_tiny_losses(logits, &mut losses);
        }

        let of_counts = (!self.counts.is_empty())
            .then(|| {
                self.counts
                    .evaluate(logits, &self.constants, items, derivatives)
            })
            .transpose()?;
        let orders = self.orders.iter();
        let of_orders = orders.map(|own| own.evaluate(logits, &self.constants, items, derivatives));
        for own in of_orders.chain(of_counts) {
            for (sums, terms) in [(&mut losses, own.0), (&mut slopes, own.1)] {
                sums.iter_mut()
                    .zip(terms)
                    .for_each(|(sum, term)| *sum += term);
            }
        }
        Ok((losses, slopes))
    }

    fn refine_tiny_losses(&self, logits: &[f64], losses: &mut [f64]) {
        let inputs = self.inputs();
        let bar = TINY_LOSS * (inputs + self.constants.len()) as f64;
        let tiny = Vec::from_iter((0..).zip(losses).filter(|(_, loss)| **loss < bar));
        tiny.into_par_iter().for_each(|(item, loss)| {
            let row = &logits[item * inputs..][..inputs];
            let weight = match (&self.trees, &self.trace) {
                (Some(trees), _) => trees.doubled_weight(row, &self.constants),
                (_, Some(trace)) => trace.doubled_weight(row, &self.constants),
                _ => self.doubled_weight_of_blocks(row),
            };
            *loss = weight.loss();
        });
    }

    /// Every solution tests the outcomes and the variables that are no atoms, so here they need not be
    /// coins.
    fn doubled_weight_of_blocks(&self, row: &[f64]) -> Doubled {
        if self.blocks.is_empty() {
            return Doubled::ONE;
        }

        let coin = |&logit: &f64| Doubled::sides(Chance::from_logit(logit));
        let mut weights = Vec::from_iter(row.iter().chain(&self.constants).map(coin));
        weights[row.len()] = [Doubled::ONE; 2];

        for categorical in &self.categoricals {
            let logits = categorical.iter().map(|&slot| row[slot as usize]);
            let top = logits.clone().fold(f64::MIN, f64::max);
            let terms = logits.map(|logit| softmax_term(logit, top));
            let total = terms.clone().fold(Wide::ZERO, |sum, term| sum + term);
            let shares = Vec::from_iter(terms.map(|term| term / total));
            for (&slot, share) in categorical.iter().zip(Doubled::distribution(&shares)) {
                weights[slot as usize] = [Doubled::ONE, share];
            }
        }

        let of_blocks = self.blocks.iter().map(|own| own.doubled_weight(&weights));
        of_blocks.fold(Doubled::ONE, |all, own| all * own)
    }

    /// As [`Self::evaluate`], for the blocks and the parts that are sampled.
    fn evaluate_forms(
        &self,
        logits: &[f64],
        items: usize,
        derivatives: bool,
        budget: Duration,
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        let inputs = self.inputs();
        let mut logits = Cow::Borrowed(logits);
        // A variable that is no atom is a fair coin in the circuit, which halves its chance.
        let mut losses = vec![0.0 - self.auxiliary as f64 * LN_2; items];
        let mut slopes = vec![0.0; logits.len() * usize::from(derivatives)];

        if !self.categoricals.is_empty() {
            let rows = logits.to_mut().par_chunks_mut(inputs).zip(&mut losses);
            rows.with_min_len(64).for_each(|(row, loss)| {
                let factors = self
                    .categoricals
                    .iter()
                    .map(|categorical| to_shares(row, categorical));
                *loss -= factors.sum::<f64>();
            });
        }

        for block in &self.blocks {
            block.evaluate(
                &logits,
                inputs,
                &self.constants,
                derivatives,
                &mut losses,
                &mut slopes,
            );
        }
        for (item, loss) in losses.iter_mut().enumerate() {
            for form in &self.estimated {
                let row = item * inputs..(item + 1) * inputs;
                let own = slopes.get_mut(row.clone()).unwrap_or_default();
                let share = budget.div_f64((items * self.estimated.len()) as f64);
                *loss += form.loss(&logits[row], &self.constants, own, share)?;
            }
        }

        if !self.categoricals.is_empty() {
            let rows = slopes.par_chunks_mut(inputs).zip(logits.par_chunks(inputs));
            rows.with_min_len(64).for_each(|(slopes, row)| {
                for categorical in &self.categoricals {
                    through_softmax(slopes, row, categorical);
                }
            });
        }

        // Rounding may have taken a loss of 0 below it.
        losses.iter_mut().for_each(|loss| *loss = loss.max(0.0));
        Ok((losses, slopes))
    }
}

/// Makes the inputs of a softmax the logarithms of their shares, and gives the logarithm of the
/// categorical variable's factor.
fn to_shares(row: &mut [f64], categorical: &[u32]) -> f64 {
    let top = categorical
        .iter()
        .map(|&slot| row[slot as usize])
        .fold(f64::MIN, f64::max);
    let shifted = |logit: f64| if logit == top { 0.0 } else { logit - top };
    let total: f64 = categorical
        .iter()
        .map(|&slot| shifted(row[slot as usize]).exp())
        .sum();
    let normalise = |&slot: &u32| {
        row[slot as usize] = shifted(row[slot as usize]) - total.ln();
        row[slot as usize].exp().ln_1p()
    };
    categorical.iter().map(normalise).sum()
}

/// From the derivatives by the outcomes as coins to those by the inputs of their softmax.
fn through_softmax(slopes: &mut [f64], row: &[f64], categorical: &[u32]) {
    let marginal =
        |slopes: &[f64], slot: usize| Belief::from_logit(row[slot]).probability() - slopes[slot];
    let drawn: f64 = categorical
        .iter()
        .map(|&slot| marginal(slopes, slot as usize))
        .sum();
    categorical
        .iter()
        .map(|&slot| slot as usize)
        .for_each(|slot| slopes[slot] = row[slot].exp() * drawn - marginal(slopes, slot));
}
