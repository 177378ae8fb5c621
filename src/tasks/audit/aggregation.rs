//! A coarse graph for a two-level preconditioner.
//!
//! Within a group of answers that meet at random, a Cholesky factor fills up and the diagonal does
//! well. What the diagonal misses is the gaps between such groups. So each group becomes one
//! vertex, an *aggregate*, and only the small graph of these is factored.
//!
//! The groups are found by *algebraic distance*: random vectors are averaged over neighbours until
//! they are nearly constant on each group, and still differ across a bottleneck.

use petgraph::unionfind::UnionFind;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::cholesky::ApproximateCholesky;
use super::lanes::{Lanes, Value};
use super::laplacian::{Edge, Laplacian};

const SMOOTHING_STEPS: usize = 16;
/// A vertex moves this share of the way to its neighbours' mean. The whole way could oscillate.
const DAMPING: f64 = 0.8;
/// An edge is within a group if its squared distance is at most this share of the mean.
const NEAR: f64 = 0.1;

pub(super) struct CoarseGraph {
    /// By vertex, its aggregate.
    aggregates: Vec<u32>,
    size: usize,
    factor: ApproximateCholesky,
}

impl CoarseGraph {
    /// `None` if the groups hold too few of the edges to be worth it.
    pub fn new(laplacian: &Laplacian) -> Option<Self> {
        let (aggregates, size) = aggregates(laplacian);
        let contract = |edge: &Edge| {
            let ends = edge.ends.map(|end| aggregates[end as usize]);
            (ends[0] != ends[1]).then_some(Edge { ends, ..*edge })
        };
        let edges: Vec<Edge> = laplacian.edges.iter().filter_map(contract).collect();
        if 2 * edges.len() > laplacian.edges.len() {
            return None;
        }

        let factor = ApproximateCholesky::new(&Laplacian::new(size, edges, 0.0));
        Some(Self {
            aggregates,
            size,
            factor,
        })
    }

    /// Adds to `out` the solution that is constant on each aggregate.
    #[inline(always)]
    pub fn correct<T: Value>(&self, residual: &[T], out: &mut [T]) {
        let mut coarse = vec![T::default(); self.size];
        for (&aggregate, &value) in self.aggregates.iter().zip(residual) {
            coarse[aggregate as usize] += value;
        }
        self.factor.solve(&mut coarse);
        for (&aggregate, out) in self.aggregates.iter().zip(out) {
            *out += coarse[aggregate as usize];
        }
    }
}

/// By vertex, its aggregate; and how many there are.
fn aggregates(laplacian: &Laplacian) -> (Vec<u32>, usize) {
    let smooth = smooth_vectors(laplacian);
    let squared_distance = |edge: &Edge| {
        let gap = smooth[edge.ends[0] as usize] - smooth[edge.ends[1] as usize];
        gap.dot(gap)
    };
    let distances: Vec<f64> = laplacian.edges.iter().map(squared_distance).collect();
    let limit = NEAR * distances.iter().sum::<f64>() / distances.len() as f64;

    let mut groups = UnionFind::<u32>::new(laplacian.size());
    for (edge, distance) in laplacian.edges.iter().zip(distances) {
        if distance <= limit {
            groups.union(edge.ends[0], edge.ends[1]);
        }
    }

    let mut numbers = vec![None; laplacian.size()];
    let mut count = 0;
    let mut aggregates = groups.into_labeling();
    for root in &mut aggregates {
        *root = *numbers[*root as usize].get_or_insert_with(|| {
            count += 1;
            count - 1
        });
    }
    (aggregates, count as usize)
}

/// Random vectors after some steps of Jacobi's iteration.
fn smooth_vectors(laplacian: &Laplacian) -> Vec<Lanes> {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let mut vectors: Vec<Lanes> = (0..laplacian.size())
        .map(|_| Lanes(random.random()))
        .collect();
    let mut product = vectors.clone();

    for _ in 0..SMOOTHING_STEPS {
        laplacian.multiply(&vectors, &mut product);
        for ((value, &excess), degree) in vectors.iter_mut().zip(&product).zip(&laplacian.diagonal)
        {
            *value += excess * (-DAMPING / degree);
        }
    }
    vectors
}
