//! `f32` and `f64` under one name, with an exponential and a logarithm free of branches, so that
//! loops vectorise.

use std::ops::{Add, Div, Mul, Neg, Sub};

pub(crate) trait Real:
    bytemuck::Pod
    + PartialOrd
    + Send
    + Sync
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    const SINGLE: bool;
    const ZERO: Self;
    const ONE: Self;
    /// The least probability that underflow on the way to it cannot have spoilt.
    const FLOOR: Self;

    fn of(value: f64) -> Self;

    fn wide(self) -> f64;

    /// `self × factor + term`, in one step if `FUSED`. Without the instruction, fusing is a slow
    /// library call.
    fn madd<const FUSED: bool>(self, factor: Self, term: Self) -> Self;

    /// e^−|self|; 0 where that is not a normal number.
    fn exp_neg_abs<const FUSED: bool>(self) -> Self;

    /// A positive normal number as `(m, e)`, where it is m × 2^e and m lies in [√½, √2).
    fn split(self) -> (Self, Self);

    /// −ln((1 + self) × 2^`exponent`), for 1 + self in [√½, √2].
    fn surprisal<const FUSED: bool>(self, exponent: Self) -> Self;

    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        if self > other { self } else { other }
    }

    #[inline(always)]
    fn smaller(self, other: Self) -> Self {
        if self < other { self } else { other }
    }

    /// The belief and the disbelief of a logit.
    #[inline(always)]
    fn sigmoid<const FUSED: bool>(self) -> (Self, Self) {
        let odds = self.exp_neg_abs::<FUSED>();
        let likely = Self::ONE / (Self::ONE + odds);
        if self >= Self::ZERO {
            (likely, odds * likely)
        } else {
            (odds * likely, likely)
        }
    }

    /// −ln(p × 2^`exponent`), taken from the complement `q` where that is the more precise.
    #[inline(always)]
    fn loss<const FUSED: bool>(p: Self, exponent: Self, q: Self) -> Self {
        let small = q < Self::of(0.5);
        let (mantissa, more) = if small { Self::ONE - q } else { p }.split();
        let excess = if q < Self::of(0.25) {
            -q
        } else {
            mantissa - Self::ONE
        };
        excess.surprisal::<FUSED>(more + if small { Self::ZERO } else { exponent })
    }
}

macro_rules! real {
    ($float:ident, $bits:ty, floor $floor:expr, exp $exp_terms:expr, log $log_terms:expr) => {
        impl Real for $float {
            const SINGLE: bool = size_of::<Self>() == 4;
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const FLOOR: Self = $floor;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn wide(self) -> f64 {
                self as f64
            }

            #[inline(always)]
            fn madd<const FUSED: bool>(self, factor: Self, term: Self) -> Self {
                if FUSED {
                    self.mul_add(factor, term)
                } else {
                    self * factor + term
                }
            }

            #[inline(always)]
            fn exp_neg_abs<const FUSED: bool>(self) -> Self {
                const SHIFT: u32 = $float::MANTISSA_DIGITS - 1;
                const LIMIT: $float = (-$float::MIN_EXP) as $float * std::$float::consts::LN_2;
                // Adding this leaves the nearest whole number in the lowest bits.
                const ROUND: $float = (3u64 << (SHIFT - 1)) as $float;
                // ln 2 in two parts, the first so short that its multiples are exact.
                const HIGH: f64 = 355.0 / 512.0;
                const LOW: f64 = std::f64::consts::LN_2 - HIGH;
                let power = self.abs().smaller(LIMIT);
                let rounded = power.madd::<FUSED>(std::$float::consts::LOG2_E, ROUND);
                let halvings = rounded - ROUND;
                let rest = halvings
                    .madd::<FUSED>(LOW as Self, halvings.madd::<FUSED>(HIGH as Self, -power));
                let mut sum = INVERSE_FACTORIALS[$exp_terms] as Self;
                let mut term = $exp_terms;
                while term > 0 {
                    term -= 1;
                    sum = sum.madd::<FUSED>(rest, INVERSE_FACTORIALS[term] as Self);
                }
                let value = Self::from_bits(sum.to_bits().wrapping_sub(rounded.to_bits() << SHIFT));
                if power < LIMIT { value } else { 0.0 }
            }

            #[inline(always)]
            fn split(self) -> (Self, Self) {
                const SHIFT: u32 = $float::MANTISSA_DIGITS - 1;
                const ROOT: $bits = std::$float::consts::FRAC_1_SQRT_2.to_bits();
                // Whole numbers put in this one's lowest bits add to it, which spares a conversion.
                const WHOLE: $float = (1u64 << SHIFT) as $float;
                let bits = self.to_bits().wrapping_add(Self::ONE.to_bits() - ROOT);
                let exponent = Self::from_bits(bits >> SHIFT | WHOLE.to_bits())
                    - (WHOLE + ($float::MAX_EXP - 1) as Self);
                (
                    Self::from_bits((bits & ((1 << SHIFT) - 1)) + ROOT),
                    exponent,
                )
            }

            #[inline(always)]
            fn surprisal<const FUSED: bool>(self, exponent: Self) -> Self {
                // ln(1 + f) = 2 artanh(f / (2 + f)), whose series is short on this range.
                let ratio = self / (2.0 + self);
                let square = ratio * ratio;
                let mut term = $log_terms;
                let mut sum = -2.0 / (2 * term + 1) as Self;
                while term > 0 {
                    term -= 1;
                    sum = sum.madd::<FUSED>(square, -2.0 / (2 * term + 1) as Self);
                }
                exponent.madd::<FUSED>(-std::$float::consts::LN_2, sum * ratio)
            }
        }
    };
}
real!(f32, u32, floor 1e-27, exp 7, log 4);
real!(f64, u64, floor 1e-290, exp 12, log 9);

pub(super) const INVERSE_FACTORIALS: [f64; 13] = {
    let mut terms = [1.0; 13];
    let mut n = 1;
    while n < terms.len() {
        terms[n] = terms[n - 1] / n as f64;
        n += 1;
    }
    terms
};

/// Combines values pairwise, in an order that suits vector registers. Their number is a multiple of
/// 16.
#[inline(always)]
pub(crate) fn reduce<T: Real>(values: &[T], combine: impl Fn(T, T) -> T) -> T {
    let (chunks, _) = values.as_chunks::<16>();
    let mut lanes = chunks[0];
    for chunk in &chunks[1..] {
        for lane in 0..16 {
            lanes[lane] = combine(lanes[lane], chunk[lane]);
        }
    }
    // Left to itself, the compiler would shape the loop above after the narrow steps below.
    let mut lanes = std::hint::black_box(lanes);
    for width in [8, 4, 2, 1] {
        for lane in 0..width {
            lanes[lane] = combine(lanes[lane], lanes[lane + width]);
        }
    }
    lanes[0]
}

#[cfg(test)]
mod tests {
    use super::Real;

    fn check<T: Real, const FUSED: bool>(tolerance: f64) {
        let close = |found: T, expected: f64| {
            assert!(
                (found.wide() - expected).abs() <= tolerance * expected,
                "{} is not {expected}",
                found.wide()
            );
        };
        for step in -6000..6000 {
            let logit = T::of(f64::from(step) * 0.0137);
            let (belief, disbelief) = logit.sigmoid::<FUSED>();
            close(belief, 1.0 / (1.0 + (-logit.wide()).exp()));
            close(disbelief, 1.0 / (1.0 + logit.wide().exp()));
            close(
                T::loss::<FUSED>(belief, T::ZERO, disbelief),
                (-logit.wide()).exp().ln_1p(),
            );
        }
        assert!(T::of(f64::INFINITY).sigmoid::<FUSED>() == (T::ONE, T::ZERO));
        assert!(T::of(-1e4).sigmoid::<FUSED>() == (T::ZERO, T::ONE));
        assert!(T::loss::<FUSED>(T::ONE, T::ZERO, T::ZERO) == T::ZERO);
    }

    #[test]
    fn the_sigmoid_and_the_loss_match_the_standard_library() {
        check::<f32, true>(5e-7);
        check::<f32, false>(5e-7);
        check::<f64, true>(2e-14);
        check::<f64, false>(2e-14);
    }
}
