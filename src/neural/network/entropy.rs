//! The cross-entropy of pixels against logits, as one candle op. candle's own is NaN from a logit
//! of 16.7.

use candle_core::{CpuStorage, CustomOp2, Layout, Result, Shape, Tensor};
use pulp::Arch;
use rayon::prelude::*;

use super::{floats, gpu, with_floats};

/// Pieces of a fixed size make the sum the same at any number of threads.
const PIECE: usize = 1 << 14;

/// So many factors of at most 2 are multiplied side by side, and share one logarithm.
const LANES: usize = 16;
const FACTORS: usize = 64;

/// The sum of the binary cross-entropies of `pixels`, in [0, 1], under the sigmoids of `logits`.
pub(super) fn cross_entropy(logits: &Tensor, pixels: &Tensor) -> Result<Tensor> {
    if logits.device().is_cpu() {
        logits
            .contiguous()?
            .apply_op2(&pixels.contiguous()?, CrossEntropy)
    } else {
        gpu::cross_entropy(logits, pixels)
    }
}

/// exp(−|x|) to six digits, in a form that vectorises. It stops at exp(−30), far above the
/// denormals.
#[inline(always)]
fn exp_neg_abs(x: f32) -> f32 {
    // Adding this rounds to a whole number, and leaves that number in the low bits.
    const ROUND: f32 = 12_582_912.0;
    let x = if x.abs() > 30.0 { -30.0 } else { -x.abs() };
    let shifted = x * std::f32::consts::LOG2_E + ROUND;
    let r = x - (shifted - ROUND) * std::f32::consts::LN_2;
    let series = 1.0
        + r * (1.0
            + r * (0.5 + r * (1.0 / 6.0 + r * (1.0 / 24.0 + r * (1.0 / 120.0 + r / 720.0)))));
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

#[inline(always)]
fn total(logits: &[f32], pixels: &[f32]) -> f64 {
    let mut total = 0.0;
    for (logits, pixels) in logits
        .chunks(LANES * FACTORS)
        .zip(pixels.chunks(LANES * FACTORS))
    {
        let mut terms = [0.0; LANES * FACTORS];
        let mut factors = [1.0; LANES * FACTORS];
        for (((term, factor), &x), pixel) in
            terms.iter_mut().zip(&mut factors).zip(logits).zip(pixels)
        {
            (*term, *factor) = (x.max(0.0) - x * pixel, 1.0 + exp_neg_abs(x));
        }
        let mut sums = [0.0f32; LANES];
        let mut products = [1.0f32; LANES];
        for at in 0..FACTORS {
            for lane in 0..LANES {
                sums[lane] += terms[at * LANES + lane];
                products[lane] *= factors[at * LANES + lane];
            }
        }
        total += sums
            .iter()
            .zip(products)
            .map(|(sum, product)| f64::from(sum + product.ln()))
            .sum::<f64>();
    }
    total
}

struct CrossEntropy;

impl CustomOp2 for CrossEntropy {
    fn name(&self) -> &'static str {
        "cross-entropy"
    }

    fn cpu_fwd(
        &self,
        s1: &CpuStorage,
        l1: &Layout,
        s2: &CpuStorage,
        l2: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let pieces = floats(s1, l1)?
            .par_chunks(PIECE)
            .zip(floats(s2, l2)?.par_chunks(PIECE));
        let piece = |(logits, pixels)| {
            Arch::new().dispatch(
                #[inline(always)]
                || total(logits, pixels),
            )
        };
        let totals: Vec<f64> = pieces.map(piece).collect();
        Ok((
            CpuStorage::F32(vec![totals.iter().sum::<f64>() as f32]),
            ().into(),
        ))
    }

    fn bwd(
        &self,
        x: &Tensor,
        pixels: &Tensor,
        _: &Tensor,
        dy: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>)> {
        let scale = dy.to_scalar::<f32>()?;
        let mut gradient = vec![0.0; x.elem_count()];
        with_floats([x, pixels], |[logits, pixels]| {
            let pieces = (
                gradient.par_chunks_mut(PIECE),
                logits.par_chunks(PIECE),
                pixels.par_chunks(PIECE),
            );
            pieces
                .into_par_iter()
                .for_each(|(gradient, logits, pixels)| {
                    Arch::new().dispatch(
                        #[inline(always)]
                        move || {
                            for ((gradient, &x), pixel) in
                                gradient.iter_mut().zip(logits).zip(pixels)
                            {
                                let small = exp_neg_abs(x);
                                *gradient = scale
                                    * (if x < 0.0 { small } else { 1.0 } / (1.0 + small) - pixel);
                            }
                        },
                    );
                });
        })?;
        Ok((
            Some(Tensor::from_vec(gradient, x.shape(), x.device())?),
            None,
        ))
    }
}
