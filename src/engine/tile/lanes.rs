//! The vector instructions of a sweep, for both precisions.

use bytemuck::Pod;
use pulp::Simd;

use crate::engine::vector::Real;

pub(super) trait Lanes: Real {
    type Vector<S: Simd>: Pod;

    /// What [`Self::renormalise`] adds to the exponents for a factor of 1.
    const BIAS: usize;

    fn splat<S: Simd>(simd: S, value: Self) -> Self::Vector<S>;
    fn plus<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn minus<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn times<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn least<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;
    fn most<S: Simd>(simd: S, a: Self::Vector<S>, b: Self::Vector<S>) -> Self::Vector<S>;

    /// `a × b + c`.
    fn fused<S: Simd>(
        simd: S,
        a: Self::Vector<S>,
        b: Self::Vector<S>,
        c: Self::Vector<S>,
    ) -> Self::Vector<S>;

    /// `then` where `a < b`, else `otherwise`.
    fn if_less<S: Simd>(
        simd: S,
        compared: [Self::Vector<S>; 2],
        then: Self::Vector<S>,
        otherwise: Self::Vector<S>,
    ) -> Self::Vector<S>;

    /// Moves the exponents of `product` into `exponents`, which holds whole numbers in its bits.
    fn renormalise<S: Simd>(
        simd: S,
        product: &mut Self::Vector<S>,
        exponents: &mut Self::Vector<S>,
    );

    /// The whole number in one lane of those `exponents`.
    fn exponent(self) -> Self;

    #[inline(always)]
    fn count<S: Simd>() -> usize {
        size_of::<Self::Vector<S>>() / size_of::<Self>()
    }

    fn load<S: Simd>(values: &[Self], first: usize) -> Self::Vector<S>;
    fn store<S: Simd>(values: &mut [Self], first: usize, vector: Self::Vector<S>);
}

macro_rules! lanes {
    ($float:ident, $vector:ident: $splat:ident, $fused:ident, $less:ident, $select:ident, $and:ident, $or:ident, $view:ident, $view_mut:ident;
     $($name:ident = $method:ident),*) => {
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
            fn fused<S: Simd>(simd: S, a: S::$vector, b: S::$vector, c: S::$vector) -> S::$vector {
                simd.$fused(a, b, c)
            }

            #[inline(always)]
            fn if_less<S: Simd>(simd: S, [a, b]: [S::$vector; 2], then: S::$vector, otherwise: S::$vector) -> S::$vector {
                simd.$select(simd.$less(a, b), then, otherwise)
            }

            #[inline(always)]
            fn renormalise<S: Simd>(simd: S, product: &mut S::$vector, exponents: &mut S::$vector) {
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
                *product = simd.$or(fraction, simd.$splat(1.0));
            }

            #[inline(always)]
            fn load<S: Simd>(values: &[Self], first: usize) -> S::$vector {
                S::$view(&values[first..first + Self::count::<S>()]).0[0]
            }

            #[inline(always)]
            fn store<S: Simd>(values: &mut [Self], first: usize, vector: S::$vector) {
                S::$view_mut(&mut values[first..first + Self::count::<S>()]).0[0] = vector;
            }

            #[inline(always)]
            fn exponent(self) -> Self {
                (self.to_bits() >> (8 * size_of::<Self>() - 32)) as i32 as Self
            }
        }
    };
}
lanes!(f32, f32s: splat_f32s, mul_add_e_f32s, less_than_f32s, select_f32s, and_f32s, or_f32s, as_simd_f32s, as_mut_simd_f32s;
    plus = add_f32s, minus = sub_f32s, times = mul_f32s, least = min_f32s, most = max_f32s);
lanes!(f64, f64s: splat_f64s, mul_add_e_f64s, less_than_f64s, select_f64s, and_f64s, or_f64s, as_simd_f64s, as_mut_simd_f64s;
    plus = add_f64s, minus = sub_f64s, times = mul_f64s, least = min_f64s, most = max_f64s);
