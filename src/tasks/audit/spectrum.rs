//! The range of a preconditioned Laplacian's eigenvalues.
//!
//! Conjugate gradients run Lanczos's method on the way. Their coefficients make a small
//! tridiagonal matrix, whose extreme eigenvalues approach those of the whole from inside.

use super::conjugate_gradients::Iteration;

/// The range is widened by this factor at each end, since the estimates lie inside it.
const MARGIN: f64 = 1.02;
const BISECTIONS: usize = 40;

/// Bounds on the eigenvalues, leaving out the 0 of a constant vector.
#[derive(Clone, Copy)]
pub(super) struct Spectrum {
    pub least: f64,
    pub greatest: f64,
}

impl Spectrum {
    /// `iterations` must have solved a system with a random right side closely, since that takes
    /// finding every eigenvalue that stands apart.
    pub fn estimate(iterations: &[Iteration]) -> Self {
        let lanczos = Tridiagonal::new(iterations);
        Self {
            least: lanczos.eigenvalue(0) / MARGIN,
            greatest: lanczos.eigenvalue(iterations.len().saturating_sub(1)) * MARGIN,
        }
    }

    /// How many of Chebyshev's iterations shrink every part of the error by the factor `accuracy`.
    pub fn iterations_for(self, accuracy: f64) -> usize {
        let ratio = (self.greatest + self.least) / (self.greatest - self.least);
        (accuracy.recip().acosh() / ratio.acosh()).ceil() as usize
    }
}

/// A symmetric, positive definite matrix.
struct Tridiagonal {
    diagonal: Vec<f64>,
    /// By row, the square of the entry to the left of the diagonal.
    left_squares: Vec<f64>,
}

impl Tridiagonal {
    fn new(iterations: &[Iteration]) -> Self {
        let mut diagonal = Vec::new();
        let mut left_squares = Vec::new();
        let mut carried = 0.0;
        let mut left_square = 0.0;
        for Iteration { step, shrinkage } in iterations {
            diagonal.push(step.recip() + carried);
            left_squares.push(left_square);
            carried = shrinkage / step;
            left_square = carried / step;
        }
        Self {
            diagonal,
            left_squares,
        }
    }

    /// The eigenvalue that has `rank` others below it, by bisection of its logarithm.
    fn eigenvalue(&self, rank: usize) -> f64 {
        let mut high: f64 = self.diagonal.iter().sum();
        let mut low = high * f64::EPSILON;
        for _ in 0..BISECTIONS {
            let middle = (low * high).sqrt();
            if self.eigenvalues_below(middle) > rank {
                high = middle;
            } else {
                low = middle;
            }
        }
        high
    }

    /// Sturm's count: the negative pivots of the matrix less `shift`.
    fn eigenvalues_below(&self, shift: f64) -> usize {
        let mut pivot = 1.0;
        let mut count = 0;
        for (diagonal, left_square) in self.diagonal.iter().zip(&self.left_squares) {
            pivot = diagonal - shift - left_square / pivot;
            count += usize::from(pivot < 0.0);
        }
        count
    }
}
