//! Linear systems in the Laplacian of a weighted graph, in time that follows its number of edges.
//!
//! They are solved by preconditioned conjugate gradients. The diagonal (Jacobi's preconditioner)
//! is the cheapest where answers meet at random. Where each meets only its neighbours it would
//! take an iteration for each answer, and an approximate Cholesky factor takes over.
//!
//! `N` systems are solved side by side, so that one pass over the edges serves them all.

use std::array::from_fn;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::cholesky::{ApproximateCholesky, Edge, add_scaled};

/// After so many iterations the diagonal has cost more than a factor would.
const JACOBI_ITERATIONS: usize = 100;
/// With a factor some tens are enough. This only bounds the work where rounding prevents progress.
const CHOLESKY_ITERATIONS: usize = 1000;

/// The Laplacian of a connected graph, plus `ridge` times the identity.
pub(super) struct Laplacian {
    edges: Vec<Edge>,
    diagonal: Vec<f64>,
    ridge: f64,
}

pub(super) enum Preconditioner {
    Jacobi,
    Cholesky(ApproximateCholesky),
}

/// The best solutions that were found, each with mean 0.
pub(super) struct Solutions<const N: usize> {
    /// By vertex, then by system.
    pub values: Vec<[f64; N]>,
    converged: bool,
}

impl Laplacian {
    pub fn new(size: usize, edges: Vec<Edge>, ridge: f64) -> Self {
        let mut diagonal = vec![ridge; size];
        for edge in &edges {
            for end in edge.ends {
                diagonal[end as usize] += edge.weight;
            }
        }
        Self {
            edges,
            diagonal,
            ridge,
        }
    }

    pub fn edges(&self) -> &[Edge] {
        &self.edges
    }

    pub fn diagonal(&self) -> &[f64] {
        &self.diagonal
    }

    /// Solves a single system.
    pub fn solve_one(&self, right_side: &[f64], tolerance: f64) -> Vec<f64> {
        let (right_side, _) = right_side.as_chunks::<1>();
        let mut solution = self.solve(&Preconditioner::Jacobi, right_side, tolerance);
        if !solution.converged {
            solution = self.solve(&self.factor(), right_side, tolerance);
        }
        solution.values.into_flattened()
    }

    /// The preconditioner for many systems, chosen by a trial on a random one.
    pub fn preconditioner(&self) -> Preconditioner {
        let mut random = ChaCha8Rng::seed_from_u64(0);
        let trial: Vec<[f64; 1]> = self.diagonal.iter().map(|_| [random.random()]).collect();
        if self.solve(&Preconditioner::Jacobi, &trial, 1e-9).converged {
            Preconditioner::Jacobi
        } else {
            self.factor()
        }
    }

    fn factor(&self) -> Preconditioner {
        Preconditioner::Cholesky(ApproximateCholesky::new(
            self.diagonal.len(),
            &self.edges,
            self.ridge,
        ))
    }

    /// Iterates until each residual has shrunk by the factor `tolerance`. The mean of a right side
    /// is ignored, since the Laplacian cannot reach a constant.
    pub fn solve<const N: usize>(
        &self,
        preconditioner: &Preconditioner,
        right_sides: &[[f64; N]],
        tolerance: f64,
    ) -> Solutions<N> {
        let iterations = match preconditioner {
            Preconditioner::Jacobi => JACOBI_ITERATIONS,
            Preconditioner::Cholesky(_) => CHOLESKY_ITERATIONS,
        };
        let mut values = vec![[0.0; N]; right_sides.len()];
        let mut scratch = values.clone();
        let mut residual = right_sides.to_vec();
        centre(&mut residual);

        self.precondition(preconditioner, &residual, &mut scratch);
        let mut direction = scratch.clone();
        let mut norms = dots(&residual, &direction);
        let targets = norms.map(|norm| norm * tolerance * tolerance);
        let unsolved =
            |norms: &[f64; N]| -> [bool; N] { from_fn(|system| norms[system] > targets[system]) };

        for _ in 0..iterations {
            let active = unsolved(&norms);
            if !active.contains(&true) {
                break;
            }
            self.multiply(&direction, &mut scratch);
            let steps = ratios(active, norms, dots(&direction, &scratch));
            add_multiple(&mut values, steps, &direction);
            add_multiple(&mut residual, steps.map(|step| -step), &scratch);

            self.precondition(preconditioner, &residual, &mut scratch);
            let next_norms = dots(&residual, &scratch);
            add_multiple(&mut scratch, ratios(active, next_norms, norms), &direction);
            std::mem::swap(&mut direction, &mut scratch);
            norms = next_norms;
        }

        centre(&mut values);
        Solutions {
            values,
            converged: !unsolved(&norms).contains(&true),
        }
    }

    fn multiply<const N: usize>(&self, vectors: &[[f64; N]], product: &mut [[f64; N]]) {
        for (row, values) in product.iter_mut().zip(vectors) {
            *row = values.map(|value| self.ridge * value);
        }
        for edge in &self.edges {
            let [a, b] = edge.ends.map(|end| end as usize);
            let flow: [f64; N] =
                from_fn(|system| edge.weight * (vectors[a][system] - vectors[b][system]));
            add_scaled(&mut product[a], 1.0, &flow);
            add_scaled(&mut product[b], -1.0, &flow);
        }
    }

    fn precondition<const N: usize>(
        &self,
        preconditioner: &Preconditioner,
        residual: &[[f64; N]],
        out: &mut [[f64; N]],
    ) {
        match preconditioner {
            Preconditioner::Jacobi => {
                for ((row, values), degree) in out.iter_mut().zip(residual).zip(&self.diagonal) {
                    let inverse = degree.recip();
                    *row = values.map(|value| value * inverse);
                }
            }
            Preconditioner::Cholesky(factor) => {
                out.copy_from_slice(residual);
                factor.solve(out);
            }
        }
    }
}

/// A system that is solved gets 0, and so stays as it is.
fn ratios<const N: usize>(active: [bool; N], above: [f64; N], below: [f64; N]) -> [f64; N] {
    from_fn(|system| {
        if active[system] && below[system] > 0.0 {
            above[system] / below[system]
        } else {
            0.0
        }
    })
}

fn dots<const N: usize>(left: &[[f64; N]], right: &[[f64; N]]) -> [f64; N] {
    let mut sums = [0.0; N];
    for (left, right) in left.iter().zip(right) {
        for system in 0..N {
            sums[system] += left[system] * right[system];
        }
    }
    sums
}

fn add_multiple<const N: usize>(sums: &mut [[f64; N]], factors: [f64; N], terms: &[[f64; N]]) {
    for (sum, term) in sums.iter_mut().zip(terms) {
        for system in 0..N {
            sum[system] += factors[system] * term[system];
        }
    }
}

fn centre<const N: usize>(vectors: &mut [[f64; N]]) {
    let share = (vectors.len() as f64).recip();
    let mut means = [0.0; N];
    for row in vectors.iter() {
        add_scaled(&mut means, share, row);
    }
    for row in vectors {
        add_scaled(row, -1.0, &means);
    }
}
