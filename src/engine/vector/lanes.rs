//! The vector instructions of the innermost loops, for both precisions.

use bytemuck::Pod;
use pulp::Simd;

use super::Real;
use super::real::INVERSE_FACTORIALS;

pub(crate) trait Lanes: Real {
    type Vector<S: Simd>: Pod;

    /// What [`Self::renormalise`] adds to the exponents for a factor of 1.
    const BIAS: usize;

    fn splat<S: Simd>(simd: S, value: Self) -> Self::Vector<S>;
    fn plus<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn minus<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn times<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn over<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn least<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn most<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;

    /// The bits that are set in either.
    fn either<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;

    /// The one whose bits are the larger whole number. Numbers without a sign are ordered as their
    /// bits are. NaN lies above them all, and above it are the numbers with a sign.
    fn most_bits<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;

    /// Whether no number's bits are a larger whole number than those of `most`.
    fn bits_within(numbers: &[Self], most: Self) -> bool;

    fn unsigned<S: Simd>(simd: S, a: Self::Vector<S>) -> Self::Vector<S>;

    /// `a × b + c`.
    fn fused<S: Simd>(
        simd: S,
        a: Self::Vector<S>,
        b: Self::Vector<S>,
        c: Self::Vector<S>,
    ) -> Self::Vector<S>;

    /// `a × (1 − b)`, in which nothing cancels.
    fn times_not<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;

    /// `then` where `a < b`, else `otherwise`.
    fn if_less<S: Simd>(
        simd: S,
        compared: [Self::Vector<S>; 2],
        then: Self::Vector<S>,
        otherwise: Self::Vector<S>,
    ) -> Self::Vector<S>;

    /// e^−x for each of some logits. It is cut off so that it and its inverse are normal numbers,
    /// far below [`Real::FLOOR`].
    fn odds_against<S: Simd, const N: usize>(
        simd: S,
        logits: [Self::Vector<S>; N],
    ) -> [Self::Vector<S>; N];

    /// Moves the exponents of `product` into `exponents`, which holds whole numbers in its bits. The
    /// product is left with the exponent of `unit`, a power of two.
    fn renormalise<S: Simd>(
        simd: S,
        unit: Self,
        product: &mut Self::Vector<S>,
        exponents: &mut Self::Vector<S>,
    );

    /// The whole number in one lane of those `exponents`.
    fn exponent(self) -> Self;

    #[inline(always)]
    fn count<S: Simd>() -> usize {
        size_of::<Self::Vector<S>>() / size_of::<Self>()
    }

    /// The whole vectors from the start of `values`.
    fn vectors<S: Simd>(values: &[Self]) -> &[Self::Vector<S>];
    fn vectors_mut<S: Simd>(values: &mut [Self]) -> &mut [Self::Vector<S>];

    #[inline(always)]
    fn numbers_mut<S: Simd>(vectors: &mut [Self::Vector<S>]) -> &mut [Self] {
        bytemuck::cast_slice_mut(vectors)
    }

    #[inline(always)]
    fn load<S: Simd>(values: &[Self], first: usize) -> Self::Vector<S> {
        Self::vectors::<S>(&values[first..first + Self::count::<S>()])[0]
    }

    #[inline(always)]
    fn store<S: Simd>(values: &mut [Self], first: usize, vector: Self::Vector<S>) {
        Self::vectors_mut::<S>(&mut values[first..first + Self::count::<S>()])[0] = vector;
    }
}

macro_rules! lanes {
    (
        $float:ident, $vector:ident, exp $exp_terms:expr;
        $splat:ident, $fused:ident, $negated:ident, $less:ident, $select:ident, $and:ident,
        $abs:ident, $most_bits:ident, $view:ident, $view_mut:ident;
        $($name:ident = $method:ident),*
    ) => {
        impl Lanes for $float {
            type Vector<S: Simd> = S::$vector;

            const BIAS: usize = $float::MAX_EXP as usize - 1;

            #[inline(always)]
            fn splat<S: Simd>(simd: S, value: Self) -> S::$vector {
                simd.$splat(value)
            }

            $(#[inline(always)]
            fn $name<S: Simd>(simd: S, a: S::$vector, b: S::$vector) -> S::$vector {
                simd.$method(a, b)
            })*

            #[inline(always)]
            fn most_bits<S: Simd>(simd: S, a: S::$vector, b: S::$vector) -> S::$vector {
                bytemuck::cast(simd.$most_bits(bytemuck::cast(a), bytemuck::cast(b)))
            }

            #[inline(always)]
            fn bits_within(numbers: &[Self], most: Self) -> bool {
                numbers.iter().all(|own| own.to_bits() <= most.to_bits())
            }

            #[inline(always)]
            fn unsigned<S: Simd>(simd: S, a: S::$vector) -> S::$vector {
                simd.$abs(a)
            }

            #[inline(always)]
            fn fused<S: Simd>(simd: S, a: S::$vector, b: S::$vector, c: S::$vector) -> S::$vector {
                simd.$fused(a, b, c)
            }

            #[inline(always)]
            fn times_not<S: Simd>(simd: S, a: S::$vector, b: S::$vector) -> S::$vector {
                // Every set of vector instructions here rounds a − a·b only once.
                if Self::count::<S>() > 1 {
                    simd.$negated(a, b, a)
                } else {
                    Self::times(simd, a, Self::minus(simd, simd.$splat(1.0), b))
                }
            }

            #[inline(always)]
            fn if_less<S: Simd>(
                simd: S,
                [a, b]: [S::$vector; 2],
                then: S::$vector,
                otherwise: S::$vector,
            ) -> S::$vector {
                simd.$select(simd.$less(a, b), then, otherwise)
            }

            #[inline(always)]
            fn odds_against<S: Simd, const N: usize>(
                simd: S,
                logits: [S::$vector; N],
            ) -> [S::$vector; N] {
                const SHIFT: u32 = $float::MANTISSA_DIGITS - 1;
                const LIMIT: $float = (-$float::MIN_EXP - 1) as $float * std::$float::consts::LN_2;
                // Adding this leaves the nearest whole number, as a stored exponent, in the lowest
                // bits.
                const ROUND: $float = ((3u64 << (SHIFT - 1)) + $float::BIAS as u64) as $float;
                // ln 2 in two parts, the first so short that its multiples are exact.
                const HIGH: f64 = 355.0 / 512.0;
                const LOW: f64 = std::f64::consts::LN_2 - HIGH;

                // e^−x = 2^k × e^−rest, where the rest is at most ½ ln 2.
                let mut rests = logits;
                let mut powers = logits;
                for k in 0..N {
                    let x = Self::least(simd, logits[k], simd.$splat(LIMIT));
                    let x = Self::most(simd, x, simd.$splat(-LIMIT));
                    let rounded =
                        simd.$fused(x, simd.$splat(-std::$float::consts::LOG2_E), simd.$splat(ROUND));
                    let doublings = Self::minus(simd, rounded, simd.$splat(ROUND));
                    let rest = simd.$fused(doublings, simd.$splat(HIGH as Self), x);
                    rests[k] = simd.$fused(doublings, simd.$splat(LOW as Self), rest);

                    powers[k] = rounded;
                    for lane in Self::numbers_mut::<S>(&mut powers[k..=k]) {
                        *lane = Self::from_bits(lane.to_bits() << SHIFT);
                    }
                }

                let coefficient = |term: usize| {
                    let sign = if term.is_multiple_of(2) { 1.0 } else { -1.0 };
                    (sign * INVERSE_FACTORIALS[term]) as Self
                };
                let mut sums = [simd.$splat(coefficient($exp_terms)); N];
                let mut term: usize = $exp_terms;
                while term > 0 {
                    term -= 1;
                    for k in 0..N {
                        sums[k] = simd.$fused(sums[k], rests[k], simd.$splat(coefficient(term)));
                    }
                }
                for k in 0..N {
                    sums[k] = Self::times(simd, sums[k], powers[k]);
                }
                sums
            }

            #[inline(always)]
            fn renormalise<S: Simd>(simd: S, unit: Self, product: &mut S::$vector, exponents: &mut S::$vector) {
                const FRACTION: u32 = $float::MANTISSA_DIGITS - 1;
                // The sum is kept in the top 32 bits of a lane, as only lanes of that width can be
                // shifted.
                if size_of::<S::$vector>() == size_of::<S::u32s>() {
                    let shifted = simd.wrapping_dyn_shr_u32s(bytemuck::cast(*product), simd.splat_u32s(FRACTION % 32));
                    *exponents = bytemuck::cast(simd.add_u32s(bytemuck::cast(*exponents), shifted));
                } else {
                    let (product, sum): (u64, u64) = (bytemuck::cast(*product), bytemuck::cast(*exponents));
                    *exponents = bytemuck::cast(sum + (product >> FRACTION << 32));
                }
                let fraction = simd.$and(*product, simd.$splat(Self::from_bits((1 << FRACTION) - 1)));
                *product = Self::either(simd, fraction, simd.$splat(unit));
            }

            #[inline(always)]
            fn vectors<S: Simd>(values: &[Self]) -> &[S::$vector] {
                S::$view(values).0
            }

            #[inline(always)]
            fn vectors_mut<S: Simd>(values: &mut [Self]) -> &mut [S::$vector] {
                S::$view_mut(values).0
            }

            #[inline(always)]
            fn exponent(self) -> Self {
                (self.to_bits() >> (8 * size_of::<Self>() - 32)) as i32 as Self
            }
        }
    };
}
lanes!(
    f32, f32s, exp 6;
    splat_f32s, mul_add_e_f32s, negate_mul_add_e_f32s, less_than_f32s, select_f32s, and_f32s,
    abs_f32s, max_u32s, as_simd_f32s, as_mut_simd_f32s;
    plus = add_f32s, minus = sub_f32s, times = mul_f32s, over = div_f32s, least = min_f32s,
    most = max_f32s, either = or_f32s
);
lanes!(
    f64, f64s, exp 9;
    splat_f64s, mul_add_e_f64s, negate_mul_add_e_f64s, less_than_f64s, select_f64s, and_f64s,
    abs_f64s, max_u64s, as_simd_f64s, as_mut_simd_f64s;
    plus = add_f64s, minus = sub_f64s, times = mul_f64s, over = div_f64s, least = min_f64s,
    most = max_f64s, either = or_f64s
);
