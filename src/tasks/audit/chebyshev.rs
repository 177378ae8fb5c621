//! Many linear systems in one Laplacian, by Chebyshev's iteration.
//!
//! Conjugate gradients stop when the residual is small. That hides an error along an eigenvector
//! with a small eigenvalue, such as the gap between two groups that seldom meet, though most of a
//! score's variance may lie there. Chebyshev's iteration shrinks the error along every eigenvector
//! by the same factor, in a number of iterations that one trial fixes for all the systems.

use pulp::Arch;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::aggregation::CoarseGraph;
use super::conjugate_gradients::{self, MOST_ITERATIONS};
use super::lanes::{Lanes, centre};
use super::laplacian::{Laplacian, Neighbour};
use super::preconditioner::Preconditioner;
use super::rows::SparseRows;
use super::spectrum::Spectrum;

const TRIAL_TOLERANCE: f64 = 1e-10;
/// A cheap preconditioner is tried for so many iterations.
const TRIAL_ITERATIONS: usize = 80;
/// Past this ratio of the extreme eigenvalues, a cheap preconditioner costs more than a factor.
const MOST_CONDITION: f64 = 40.0;

pub(super) struct Chebyshev {
    neighbours: SparseRows<Neighbour>,
    diagonal: Vec<f64>,
    preconditioner: Preconditioner,
    spectrum: Spectrum,
}

/// The vectors of a solve. They are kept for the next, since fresh memory is slow to map.
pub(super) struct Workspace {
    values: Vec<Lanes>,
    residual: Vec<Lanes>,
    correction: Vec<Lanes>,
    step: Vec<Lanes>,
}

impl Chebyshev {
    /// The Laplacian must have an edge, and no ridge.
    pub fn new(laplacian: &Laplacian) -> Self {
        let (preconditioner, spectrum) = choose_preconditioner(laplacian);
        Self {
            neighbours: laplacian.neighbours(),
            diagonal: laplacian.diagonal.clone(),
            preconditioner,
            spectrum,
        }
    }

    pub fn workspace(&self) -> Workspace {
        let vector = || vec![Lanes::default(); self.diagonal.len()];
        Workspace {
            values: vector(),
            residual: vector(),
            correction: vector(),
            step: vector(),
        }
    }

    /// The solutions with mean 0, to the relative error `accuracy`. The mean of a right side is
    /// ignored, since the Laplacian cannot reach a constant.
    pub fn solve<'a>(
        &self,
        right_sides: &[Lanes],
        accuracy: f64,
        workspace: &'a mut Workspace,
    ) -> &'a [Lanes] {
        let iterations = self.spectrum.iterations_for(accuracy).min(MOST_ITERATIONS);
        // Wider instructions round each lane the same way, so the result is the same on any CPU.
        Arch::new().dispatch(
            #[inline(always)]
            || self.iterate(right_sides, iterations, workspace),
        );
        &workspace.values
    }

    #[inline(always)]
    fn iterate(&self, right_sides: &[Lanes], iterations: usize, workspace: &mut Workspace) {
        let Workspace {
            values,
            residual,
            correction,
            step,
        } = workspace;
        values.fill(Lanes::default());
        residual.copy_from_slice(right_sides);
        centre(residual);

        for (iteration, weights) in step_weights(self.spectrum).take(iterations).enumerate() {
            if iteration > 0 {
                self.subtract_product(step, residual);
            }
            self.preconditioner
                .apply(&self.diagonal, residual, correction);
            for ((value, step), &correction) in values.iter_mut().zip(&mut *step).zip(&*correction)
            {
                *step = *step * weights.momentum;
                *step += correction * weights.correction;
                *value += *step;
            }
        }

        centre(values);
    }

    /// Takes the Laplacian times `vectors` from `residual`.
    #[inline(always)]
    fn subtract_product(&self, vectors: &[Lanes], residual: &mut [Lanes]) {
        for ((residual, &own), neighbours) in
            residual.iter_mut().zip(vectors).zip(self.neighbours.iter())
        {
            let mut inflow = Lanes::default();
            for neighbour in neighbours {
                inflow += (vectors[neighbour.vertex as usize] - own) * neighbour.weight;
            }
            *residual += inflow;
        }
    }
}

/// The cheapest preconditioner that does well on a random system.
pub(super) fn choose_preconditioner(laplacian: &Laplacian) -> (Preconditioner, Spectrum) {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let noise: Vec<f64> = (0..laplacian.size()).map(|_| random.random()).collect();
    let try_out = |preconditioner: &Preconditioner, iterations: usize| {
        conjugate_gradients::solve(
            laplacian,
            preconditioner,
            &noise,
            TRIAL_TOLERANCE,
            iterations,
        )
    };

    let if_good = |preconditioner: Preconditioner| {
        let trial = try_out(&preconditioner, TRIAL_ITERATIONS);
        let spectrum = Spectrum::estimate(&trial.iterations);
        let is_good = trial.converged && spectrum.greatest <= MOST_CONDITION * spectrum.least;
        is_good.then_some((preconditioner, spectrum))
    };

    let two_level = || if_good(Preconditioner::TwoLevel(CoarseGraph::new(laplacian)?));
    if let Some(cheap) = if_good(Preconditioner::Jacobi).or_else(two_level) {
        return cheap;
    }

    let factor = Preconditioner::factor(laplacian);
    let spectrum = Spectrum::estimate(&try_out(&factor, MOST_ITERATIONS).iterations);
    (factor, spectrum)
}

/// A step is a weighted sum of the last step and the preconditioned residual.
#[derive(Clone, Copy)]
struct StepWeights {
    momentum: f64,
    correction: f64,
}

/// The three-term recurrence of Chebyshev's polynomials, moved onto the spectrum.
fn step_weights(Spectrum { least, greatest }: Spectrum) -> impl Iterator<Item = StepWeights> {
    let middle = least.midpoint(greatest);
    let radius = greatest - middle;
    let first = StepWeights {
        momentum: 0.0,
        correction: middle.recip(),
    };

    // The ratio of two successive polynomials at 0.
    let mut ratio = radius / middle;
    let later = std::iter::repeat_with(move || {
        let previous = ratio;
        ratio = (2.0 * middle / radius - previous).recip();
        StepWeights {
            momentum: ratio * previous,
            correction: 2.0 * ratio / radius,
        }
    });
    std::iter::once(first).chain(later)
}
