//! One atom's part of the divergence.

use crate::Belief;

/// How much more a pinned belief's divergence counts than another's.
pub(super) const PINNED: f64 = 1e9;

#[derive(Clone, Copy, Debug)]
pub(super) struct Term {
    /// The belief on the scale of [`Self::link`].
    pub prior: f64,
    pub belief: f64,
    /// For an outcome of a categorical variable, m ln(m/b) − m + b. What that adds cancels over the
    /// categorical variable, and leaves no term below 0.
    pub is_outcome: bool,
    pub weight: f64,
}

impl Term {
    /// The logit, or for an outcome the logarithm. The divergence's slope is this less the prior.
    pub fn link(&self, m: f64) -> f64 {
        if self.is_outcome {
            m.ln()
        } else {
            (m / (1.0 - m)).ln()
        }
    }

    /// The divergence's slope, without the weight. It is kept finite at 0 and 1.
    pub fn slope(&self, m: f64) -> f64 {
        self.link(m.clamp(1e-300, 1.0 - 1e-16)) - self.prior
    }

    /// The slope's own derivative, which is kept finite too.
    pub fn curvature(&self, m: f64) -> f64 {
        let variance = if self.is_outcome { m } else { m * (1.0 - m) };
        1.0 / variance.max(1e-6)
    }

    /// The inverse of the link, and its derivative.
    pub fn unlink(&self, linked: f64) -> (f64, f64) {
        let small = (-linked.abs()).exp();
        match self.is_outcome {
            true => (linked.exp(), linked.exp()),
            false => (
                if linked > 0.0 { 1.0 } else { small } / (1.0 + small),
                small / ((1.0 + small) * (1.0 + small)),
            ),
        }
    }

    /// The value that the belief is sure of, if it is.
    pub fn certain(&self) -> Option<bool> {
        self.prior.is_infinite().then_some(self.prior > 0.0)
    }

    /// Without the weight.
    pub fn divergence(&self, m: f64) -> f64 {
        let part = |m: f64, ln: f64| if m > 0.0 { m * (m.ln() - ln) } else { 0.0 };
        match self.is_outcome {
            _ if m == self.belief
                && (m < 1.0 || self.certain().is_some())
                && (m > 0.0 || self.certain().is_some()) =>
            {
                0.0
            }
            true => part(m, self.prior) - m + self.belief,
            false => {
                part(m, Belief::from_logit(self.prior).ln(true))
                    + part(1.0 - m, Belief::from_logit(self.prior).ln(false))
            }
        }
        .max(0.0)
    }

    /// The most that `stake`·m can exceed the weighted divergence by: its convex conjugate.
    pub fn conjugate(&self, stake: f64) -> f64 {
        let stake = stake / self.weight;
        self.weight
            * match self.is_outcome {
                true => self.belief * stake.exp_m1(),
                false if stake.abs() < 1.0 => (self.belief * stake.exp_m1()).ln_1p(),
                false => {
                    Belief::from_logit(self.prior).ln(false)
                        - Belief::from_logit(self.prior + stake).ln(false)
                }
            }
    }
}

/// The weighted divergence.
pub(super) fn total(terms: &[Term], beliefs: &[f64]) -> f64 {
    terms
        .iter()
        .zip(beliefs)
        .map(|(term, &m)| term.weight * term.divergence(m))
        .sum()
}

/// A lower bound on the least divergence, if no model pays less than `least` on these stakes.
pub(super) fn bound(terms: &[Term], stakes: &[f64], least: f64) -> f64 {
    let (sum, size) = terms
        .iter()
        .zip(stakes)
        .fold((0.0, 0.0), |(sum, size), (term, &stake)| {
            (sum + term.conjugate(stake), size + stake.abs())
        });
    // What rounding may have added.
    Some(least - sum - 1e-14 * size)
        .filter(|bound| bound.is_finite())
        .unwrap_or(0.0)
}

/// Coherent beliefs, and a number that the least divergence is certainly not below.
pub(super) struct Nearest {
    pub beliefs: Vec<f64>,
    pub bound: f64,
}
