//! The shares of one categorical variable's outcomes, each as a logit.

use crate::{Belief, Scale};

/// How far from 1 the probabilities of a categorical variable may sum, since files round them.
pub(super) const SUM_TOLERANCE: f64 = 0.02;

/// The place of the greatest of `count` values: the first, on a tie.
pub(super) fn argmax<T: PartialOrd>(count: usize, value: impl Fn(usize) -> T) -> usize {
    (0..count).fold(0, |best, next| {
        if value(next) > value(best) {
            next
        } else {
            best
        }
    })
}

/// As [`into_shares`], for outcomes that may differ in their scale. One logit makes them all the
/// inputs of a softmax.
pub(super) fn shares(raw: &[Belief], clamp: Option<f64>) -> Result<(Vec<f64>, usize), f64> {
    let is_softmax = raw.iter().any(|belief| belief.scale == Scale::Logit);
    let number = |belief: &Belief| match belief.scale {
        Scale::Probability if is_softmax => belief.value.ln(),
        Scale::Probability | Scale::Logit => belief.value,
    };
    let scale = if is_softmax {
        Scale::Logit
    } else {
        Scale::Probability
    };

    let mut numbers: Vec<f64> = raw.iter().map(number).collect();
    let likeliest = into_shares(&mut numbers, scale, clamp)?;
    Ok((numbers, likeliest))
}

/// Replaces each outcome's number by its share, and says which is the likeliest: the first, on a
/// tie.
///
/// Logits are read as the inputs of a softmax. Fails with the sum if probabilities do not sum to 1.
pub(super) fn into_shares(
    numbers: &mut [f64],
    scale: Scale,
    clamp: Option<f64>,
) -> Result<usize, f64> {
    let sum: f64 = numbers.iter().sum();
    if scale == Scale::Probability {
        for number in numbers.iter_mut() {
            // The logarithm of 0 takes the library's slow path, and a world is full of zeros.
            *number = if *number == 0.0 {
                f64::NEG_INFINITY
            } else {
                number.ln()
            };
        }
    }
    let ln_weights = numbers;
    let likeliest = argmax(ln_weights.len(), |outcome| ln_weights[outcome]);
    let top = ln_weights
        .get(likeliest)
        .copied()
        .unwrap_or(f64::NEG_INFINITY);

    if top == f64::NEG_INFINITY || ln_weights.iter().any(|value| value.is_nan()) {
        return Err(0.0);
    } else if scale == Scale::Probability && (sum - 1.0).abs() > SUM_TOLERANCE {
        return Err(sum);
    }

    // Relative to the top, nothing overflows. The test keeps an infinite top from giving NaN.
    for value in ln_weights.iter_mut() {
        *value = if *value == top { 0.0 } else { *value - top };
    }
    if let Some(margin) = clamp {
        let total: f64 = ln_weights.iter().map(|value| value.exp()).sum();
        let floor = (margin * total).ln();
        for value in ln_weights.iter_mut() {
            *value = value.max(floor);
        }
    }
    into_log_odds(ln_weights, likeliest);
    Ok(likeliest)
}

/// Turns each outcome's log weight into its log odds against all the other outcomes.
fn into_log_odds(values: &mut [f64], likeliest: usize) {
    let top = std::mem::replace(&mut values[likeliest], f64::NEG_INFINITY);
    let second = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    if second == f64::NEG_INFINITY {
        values[likeliest] = f64::INFINITY;
        return;
    }

    // The rivals of the likeliest are summed relative to the runner-up, so as not to underflow.
    let weights: smallvec::SmallVec<[f64; 32]> =
        values.iter().map(|value| (value - second).exp()).collect();
    let rivals: f64 = weights.iter().sum();
    let top_weight = top.exp();
    let unit = second.exp();

    // Any other outcome has the likeliest among its rivals, so taking its weight from the total
    // cannot cancel.
    for (value, weight) in values.iter_mut().zip(weights) {
        *value -= (top_weight + unit * (rivals - weight)).ln();
    }
    values[likeliest] = top - second - rivals.ln();
}
