//! Probabilities that neither underflow nor cancel.

use std::f64::consts::{LN_2, LOG2_E};
use std::ops::{Add, Div, Mul};

/// A number ≥ 0 with the precision of an `f64` and an exponent that is itself an `f64`, so e^-20000
/// is ordinary.
///
/// The fields are in the order that makes the derived comparison right.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) struct Wide {
    /// A whole number; minus infinity for zero.
    pub(super) exponent: f64,
    /// In [1, 2), or 0 for zero.
    pub(super) mantissa: f64,
}

/// 2^`exponent`, for exponents of normal numbers.
pub(super) fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

impl Wide {
    pub const ZERO: Self = Self {
        exponent: f64::NEG_INFINITY,
        mantissa: 0.0,
    };
    pub const ONE: Self = Self {
        exponent: 0.0,
        mantissa: 1.0,
    };

    /// `value` × 2^`exponent`, for a `value` that is zero or normal.
    #[inline]
    pub(super) fn scaled(value: f64, exponent: f64) -> Self {
        if value == 0.0 || exponent == f64::NEG_INFINITY {
            return Self::ZERO;
        }
        let bits = value.to_bits();
        let fraction = bits & ((1 << 52) - 1);
        let mantissa = f64::from_bits(fraction | 1f64.to_bits());
        Self {
            exponent: exponent + ((bits >> 52) as i64 - 1023) as f64,
            mantissa,
        }
    }

    /// From a finite number ≥ 0.
    #[inline]
    pub fn new(value: f64) -> Self {
        if value < f64::MIN_POSITIVE {
            Self::scaled(value * power_of_two(64), -64.0)
        } else {
            Self::scaled(value, 0.0)
        }
    }

    /// e^`power`. The relative error grows with the power, as about 1e-16 of it.
    pub fn exp(power: f64) -> Self {
        // An `f64` holds up to e^709.
        if power.abs() < 700.0 {
            return Self::new(power.exp());
        }
        if power == f64::NEG_INFINITY {
            return Self::ZERO;
        }
        // Clamped, since an infinity less its floor would be NaN.
        let twos = (power * LOG2_E).clamp(f64::MIN, f64::MAX);
        Self::scaled((twos - twos.floor()).exp2(), twos.floor())
    }

    pub fn ln(self) -> f64 {
        // An `f64` holds up to 2^1023.
        if self.exponent.abs() < 1000.0 {
            self.to_f64().ln()
        } else {
            self.mantissa.ln() + self.exponent * LN_2
        }
    }

    /// The nearest `f64`; 0 below the normal numbers.
    #[inline]
    pub fn to_f64(self) -> f64 {
        if self.exponent < -1022.0 {
            0.0
        } else if self.exponent > 1023.0 {
            f64::INFINITY
        } else {
            self.mantissa * power_of_two(self.exponent as i64)
        }
    }

    pub fn is_zero(self) -> bool {
        self.mantissa == 0.0
    }
}

impl Mul for Wide {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        Self::scaled(
            self.mantissa * other.mantissa,
            self.exponent + other.exponent,
        )
    }
}

impl Div for Wide {
    type Output = Self;

    /// The divisor must not be zero.
    #[inline]
    fn div(self, other: Self) -> Self {
        Self::scaled(
            self.mantissa / other.mantissa,
            self.exponent - other.exponent,
        )
    }
}

impl Add for Wide {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        let (large, small) = if self.exponent >= other.exponent {
            (self, other)
        } else {
            (other, self)
        };
        let gap = small.exponent - large.exponent;
        // A term that is 64 places down is lost in rounding anyway.
        // The gap between two zeros is NaN, which also takes the second branch.
        if gap > -64.0 {
            Self::scaled(
                large.mantissa + small.mantissa * power_of_two(gap as i64),
                large.exponent,
            )
        } else {
            large
        }
    }
}

/// The probability that an event fails, from its loss −ln p.
#[inline]
pub(crate) fn epsilon(loss: f64) -> f64 {
    // Adding 0 turns −0 into 0, which reports would otherwise print with its sign.
    -(-loss).exp_m1() + 0.0
}

/// The probability `p` of an event and `q` of its complement, each to full relative precision.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Chance {
    pub p: Wide,
    pub q: Wide,
}

impl Chance {
    pub const TRUE: Self = Self {
        p: Wide::ONE,
        q: Wide::ZERO,
    };
    pub const FALSE: Self = Self {
        p: Wide::ZERO,
        q: Wide::ONE,
    };

    /// From odds of `p` to `q`. Odds of nothing to nothing give [`Self::FALSE`].
    pub fn from_odds(p: Wide, q: Wide) -> Self {
        let total = p + q;
        if total.is_zero() {
            Self::FALSE
        } else {
            Self {
                p: p / total,
                q: q / total,
            }
        }
    }

    pub fn from_logit(logit: f64) -> Self {
        let odds = Wide::exp(-logit.abs());
        if logit >= 0.0 {
            Self::from_odds(Wide::ONE, odds)
        } else {
            Self::from_odds(odds, Wide::ONE)
        }
    }

    /// The chance that this and an independent event both happen.
    #[inline]
    pub fn and(self, other: Self) -> Self {
        Self {
            p: self.p * other.p,
            q: self.q + self.p * other.q,
        }
    }

    /// The chance of `high` where this event happens, and of `low` where it does not.
    #[inline]
    pub fn choose(self, high: Self, low: Self) -> Self {
        Self {
            p: self.p * high.p + self.q * low.p,
            q: self.p * high.q + self.q * low.q,
        }
    }

    /// The chance that the event has `value`.
    #[inline]
    pub fn of(self, value: bool) -> Self {
        if value { self } else { !self }
    }

    /// −ln p, from whichever of the two is the more precise. It is 0 if q is too small for an `f64`.
    pub fn loss(self) -> f64 {
        if self.q < self.p {
            -(-self.q.to_f64()).ln_1p()
        } else {
            -self.p.ln()
        }
    }
}

impl std::ops::Not for Chance {
    type Output = Self;

    fn not(self) -> Self {
        Self {
            p: self.q,
            q: self.p,
        }
    }
}
