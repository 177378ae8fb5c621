//! Numbers with twice the digits, for the few results that only a subtraction can give.

use std::ops::{Add, Mul, Sub};

use super::wide::{Chance, Wide, power_of_two};

/// (`high` + `low`) × 2^`exponent`: Dekker's double-double, with the range of a [`Wide`] and a sign.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Doubled {
    /// A whole number; minus infinity for zero.
    exponent: f64,
    /// Its size is in [1, 2), or 0 for zero.
    high: f64,
    low: f64,
}

/// The rounded sum, and what the rounding left out (Knuth).
#[inline]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let b_in_sum = sum - a;
    (sum, (a - (sum - b_in_sum)) + (b - b_in_sum))
}

impl Doubled {
    pub const ZERO: Self = Self {
        exponent: f64::NEG_INFINITY,
        high: 0.0,
        low: 0.0,
    };
    pub const ONE: Self = Self {
        exponent: 0.0,
        high: 1.0,
        low: 0.0,
    };

    #[inline]
    fn scaled(high: f64, low: f64, exponent: f64) -> Self {
        let (high, low) = two_sum(high, low);
        if high.abs() < f64::MIN_POSITIVE {
            return Self::ZERO;
        }
        let shift = (high.abs().to_bits() >> 52) as i64 - 1023;
        Self {
            exponent: exponent + shift as f64,
            high: high * power_of_two(-shift),
            low: low * power_of_two(-shift),
        }
    }

    /// Probabilities that sum to 1 but for rounding, made to do so to all these digits. Only the
    /// largest changes.
    pub fn distribution(probabilities: &[Wide]) -> impl Iterator<Item = Self> {
        let places = 0..probabilities.len();
        let is_less = |a: usize, b: usize| probabilities[a] < probabilities[b];
        let largest = places
            .clone()
            .reduce(|a, b| if is_less(a, b) { b } else { a });

        let others = places.clone().filter(|&place| Some(place) != largest);
        let rest = others.fold(Self::ONE, |rest, place| rest - probabilities[place].into());
        places.map(move |place| match Some(place) == largest {
            true => rest,
            false => probabilities[place].into(),
        })
    }

    /// The [distribution](Self::distribution) of an event: false, and then true.
    pub fn sides(chance: Chance) -> [Self; 2] {
        if chance.q < chance.p {
            [chance.q.into(), Self::ONE - chance.q.into()]
        } else {
            [Self::ONE - chance.p.into(), chance.p.into()]
        }
    }

    /// A negative number gives zero.
    pub fn rounded(self) -> Wide {
        Wide::scaled(self.high.max(0.0), self.exponent)
    }

    /// −ln p, for a probability p near 1.
    pub fn loss(self) -> f64 {
        let q = (Self::ONE - self).rounded().to_f64();
        0.0 - (-q).ln_1p()
    }
}

impl From<Wide> for Doubled {
    #[inline]
    fn from(value: Wide) -> Self {
        Self {
            exponent: value.exponent,
            high: value.mantissa,
            low: 0.0,
        }
    }
}

impl Add for Doubled {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        let (large, small) = if self.exponent >= other.exponent {
            (self, other)
        } else {
            (other, self)
        };
        // The gap between two zeros is NaN, which also takes the second branch.
        let gap = small.exponent - large.exponent;
        if gap > -512.0 {
            let scale = power_of_two(gap as i64);
            let (high, of_highs) = two_sum(large.high, small.high * scale);
            let (low, of_lows) = two_sum(large.low, small.low * scale);
            let (high, low) = two_sum(high, of_highs + low);
            Self::scaled(high, low + of_lows, large.exponent)
        } else {
            large
        }
    }
}

impl Sub for Doubled {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self.add(Self {
            high: -other.high,
            low: -other.low,
            ..other
        })
    }
}

impl Mul for Doubled {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        let high = self.high * other.high;
        let left_out = self.high.mul_add(other.high, -high);
        let low = left_out + (self.high * other.low + self.low * other.high);
        Self::scaled(high, low, self.exponent + other.exponent)
    }
}

#[test]
fn a_difference_keeps_digits_that_an_f64_loses() {
    let tiny = Wide::exp(-20_000.0);
    let [a, b] = [0.1, 0.7e-20].map(|value| Doubled::from(Wide::new(value) * tiny));

    // (a + b)² − a² is 2ab, to twenty digits.
    let found = ((a + b) * (a + b) - a * a).rounded() / (tiny * tiny);
    assert!((found.to_f64() / 1.4e-21 - 1.0).abs() < 1e-10, "{found:?}");
    assert!((a - (a + b)).rounded().is_zero());

    let shares = Vec::from_iter(Doubled::distribution(&[1e-25, 0.7, 0.3].map(Wide::new)));
    assert!(((shares[1] + shares[2]).loss() / 1e-25 - 1.0).abs() < 1e-6);
}
