//! One linear system in a Laplacian, by preconditioned conjugate gradients.

use super::lanes::centre;
use super::laplacian::Laplacian;
use super::preconditioner::Preconditioner;

/// After so many iterations a new factor would have cost less.
const PATIENCE: usize = 100;
/// With a new factor some tens are enough. This only bounds the work where rounding prevents
/// progress.
pub(super) const MOST_ITERATIONS: usize = 1000;

pub(super) struct Solution {
    /// The best that were found, with mean 0.
    pub values: Vec<f64>,
    pub converged: bool,
    pub iterations: Vec<Iteration>,
}

/// The two coefficients of an iteration, which the literature calls α and β.
#[derive(Clone, Copy)]
pub(super) struct Iteration {
    pub step: f64,
    /// The new squared norm of the residual, over the old.
    pub shrinkage: f64,
}

/// Solves one of a series of systems whose weights change little. `preconditioner` is kept from
/// each to the next for as long as it serves.
pub(super) fn solve_in_series(
    laplacian: &Laplacian,
    preconditioner: &mut Preconditioner,
    right_side: &[f64],
    tolerance: f64,
) -> Vec<f64> {
    let solution = solve(laplacian, preconditioner, right_side, tolerance, PATIENCE);
    if solution.converged {
        return solution.values;
    }
    *preconditioner = Preconditioner::factor(laplacian);
    solve(
        laplacian,
        preconditioner,
        right_side,
        tolerance,
        MOST_ITERATIONS,
    )
    .values
}

/// Iterates until the residual has shrunk by the factor `tolerance`. The mean of the right side is
/// ignored, since the Laplacian cannot reach a constant.
pub(super) fn solve(
    laplacian: &Laplacian,
    preconditioner: &Preconditioner,
    right_side: &[f64],
    tolerance: f64,
    most_iterations: usize,
) -> Solution {
    let mut values = vec![0.0; right_side.len()];
    let mut scratch = values.clone();
    let mut residual = right_side.to_vec();
    centre(&mut residual);

    preconditioner.apply(&laplacian.diagonal, &residual, &mut scratch);
    let mut direction = scratch.clone();
    let mut norm = dot(&residual, &direction);
    let target = norm * tolerance * tolerance;
    let mut iterations = Vec::new();

    while norm > target && iterations.len() < most_iterations {
        laplacian.multiply(&direction, &mut scratch);
        let curvature = dot(&direction, &scratch);
        if curvature <= 0.0 {
            break;
        }
        let step = norm / curvature;
        add_multiple(&mut values, step, &direction);
        add_multiple(&mut residual, -step, &scratch);

        preconditioner.apply(&laplacian.diagonal, &residual, &mut scratch);
        let next_norm = dot(&residual, &scratch);
        let shrinkage = next_norm / norm;
        add_multiple(&mut scratch, shrinkage, &direction);
        std::mem::swap(&mut direction, &mut scratch);
        norm = next_norm;
        iterations.push(Iteration { step, shrinkage });
    }

    centre(&mut values);
    Solution {
        values,
        converged: norm <= target,
        iterations,
    }
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(a, b)| a * b).sum()
}

fn add_multiple(sums: &mut [f64], factor: f64, terms: &[f64]) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        *sum += factor * term;
    }
}
