//! Cheap approximations to the inverse of a Laplacian.

use super::aggregation::CoarseGraph;
use super::cholesky::ApproximateCholesky;
use super::lanes::Value;
use super::laplacian::Laplacian;

pub(super) enum Preconditioner {
    /// The diagonal, which is the cheapest where answers meet at random.
    Jacobi,
    /// The diagonal and a coarse graph, for groups that seldom meet each other.
    TwoLevel(CoarseGraph),
    /// For any graph, and above all those with long paths.
    Cholesky(ApproximateCholesky),
}

impl Preconditioner {
    pub fn factor(laplacian: &Laplacian) -> Self {
        Self::Cholesky(ApproximateCholesky::new(laplacian))
    }

    #[inline(always)]
    pub fn apply<T: Value>(&self, diagonal: &[f64], residual: &[T], out: &mut [T]) {
        match self {
            Self::Jacobi => divide(residual, diagonal, out),
            Self::TwoLevel(coarse) => {
                divide(residual, diagonal, out);
                coarse.correct(residual, out);
            }
            Self::Cholesky(factor) => {
                out.copy_from_slice(residual);
                factor.solve(out);
            }
        }
    }
}

#[inline(always)]
fn divide<T: Value>(residual: &[T], diagonal: &[f64], out: &mut [T]) {
    for ((out, &value), degree) in out.iter_mut().zip(residual).zip(diagonal) {
        *out = value * degree.recip();
    }
}
