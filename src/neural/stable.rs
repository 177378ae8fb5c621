//! Logarithms that neither saturate nor lose their gradient. candle's `abs`, `relu` and `maximum`
//! would give these the wrong slope at exactly 0, so each picks its branch with a mask.

use candle_core::{D, Result, Tensor};

/// Below this, a short series is more exact than the logarithm of a number near 1.
const SMALL: f64 = 1e-3;

/// ln(1 + exp(x)) for x ≤ 0.
fn ln_1p_exp(x: &Tensor) -> Result<Tensor> {
    let e = x.exp()?;
    e.lt(SMALL)?
        .where_cond(&(e.affine(-0.5, 1.0)? * &e)?, &(&e + 1.0)?.log()?)
}

/// ln(exp(a) + exp(b)).
pub(super) fn ln_add(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let first = a.ge(b)?;
    let large = first.where_cond(a, b)?;
    let small = first.where_cond(b, a)?;
    ln_1p_exp(&(small - &large)?)? + large
}

/// ln σ(x) and ln σ(−x).
pub(super) fn ln_sigmoids(x: &Tensor) -> Result<(Tensor, Tensor)> {
    let below = x.lt(0.0)?.where_cond(x, &x.zeros_like()?)?;
    let above = (&below - x)?;
    let rest = ln_1p_exp(&(&below + &above)?)?;
    Ok(((below - &rest)?, (above - rest)?))
}

/// ln(1 − exp(−x)) for x > 0.
pub(super) fn ln_one_minus_decay(x: &Tensor) -> Result<Tensor> {
    let near = x.lt(SMALL)?;
    // The branch not taken must stay finite, or its gradient of 0 turns into NaN.
    let far = near
        .where_cond(&x.ones_like()?, x)?
        .neg()?
        .exp()?
        .affine(-1.0, 1.0)?
        .log()?;
    near.where_cond(&(x.log()? - (x * 0.5)?)?, &far)
}

/// The logarithm of the softmax of a vector.
pub(super) fn ln_softmax(x: &Tensor) -> Result<Tensor> {
    let shifted = x.broadcast_sub(&x.detach().max_keepdim(D::Minus1)?)?;
    shifted.broadcast_sub(&shifted.exp()?.sum_keepdim(D::Minus1)?.log()?)
}
