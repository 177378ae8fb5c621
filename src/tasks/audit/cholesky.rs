//! An approximate Cholesky factor of a graph's Laplacian, to precondition iterative solvers.
//!
//! Gaussian elimination of a vertex joins every two of its neighbours, which soon fills the
//! matrix. Here random edges with the same expectation join them (Kyng and Sachdeva 2016, sampled
//! as by Gao, Kyng and Spielman 2023). An edge stands for some number of parallel *copies*, and
//! each copy is replaced by at most one, so the graph never grows.
//!
//! Along a chain of neighbours the errors of sampling would pile up. But there parallel edges are
//! common, so each neighbour soon has many copies, and the elimination is close to exact.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::lanes::Value;
use super::laplacian::{Laplacian, Neighbour};
use super::rows::SparseRows;

/// Parallel edges are merged into at most so many copies.
const MOST_COPIES: u32 = 8;

#[derive(Clone, Copy)]
struct Pivot {
    vertex: u32,
    /// 0 for the last vertex, which has no neighbour left.
    inverse: f64,
}

pub(super) struct ApproximateCholesky {
    /// Each comes before its neighbours.
    pivots: Vec<Pivot>,
    /// By pivot, the neighbours that it had when it was eliminated.
    columns: SparseRows<Neighbour>,
}

impl ApproximateCholesky {
    pub fn new(laplacian: &Laplacian) -> Self {
        let mut graph = Remaining::new(laplacian);
        let mut random = ChaCha8Rng::seed_from_u64(0);
        let mut columns = vec![Vec::new(); laplacian.size()];
        while let Some(vertex) = graph.least_degree() {
            columns[vertex] = graph.remove(vertex);
            graph.join(&columns[vertex], &mut random);
        }

        let mut factor = Self {
            pivots: Vec::with_capacity(columns.len()),
            columns: SparseRows::new(),
        };
        for vertex in substitution_order(&columns) {
            factor.push(vertex, &columns[vertex as usize], laplacian.ridge);
        }
        factor
    }

    fn push(&mut self, vertex: u32, column: &[MultiEdge], ridge: f64) {
        let pivot = ridge + column.iter().map(|edge| edge.weight).sum::<f64>();
        let inverse = if pivot > 0.0 { pivot.recip() } else { 0.0 };
        self.pivots.push(Pivot { vertex, inverse });
        self.columns.push(column.iter().map(|edge| Neighbour {
            vertex: edge.vertex,
            weight: edge.weight,
        }));
    }

    /// Forward and back substitution, in place.
    #[inline(always)]
    pub fn solve<T: Value>(&self, vector: &mut [T]) {
        for (pivot, column) in self.pivots.iter().zip(self.columns.iter()) {
            let value = vector[pivot.vertex as usize] * pivot.inverse;
            for neighbour in column {
                vector[neighbour.vertex as usize] += value * neighbour.weight;
            }
        }
        for (pivot, column) in self.pivots.iter().zip(self.columns.iter()).rev() {
            let mut sum = vector[pivot.vertex as usize];
            for neighbour in column {
                sum += vector[neighbour.vertex as usize] * neighbour.weight;
            }
            vector[pivot.vertex as usize] = sum * pivot.inverse;
        }
    }
}

/// The order of elimination jumps all over the graph, and so would miss the cache. Substitution
/// needs only that each vertex precede those in its column, so this takes the least that is ready.
fn substitution_order(columns: &[Vec<MultiEdge>]) -> Vec<u32> {
    let mut awaited = vec![0u32; columns.len()];
    for edge in columns.iter().flatten() {
        awaited[edge.vertex as usize] += 1;
    }

    let mut ready: BinaryHeap<_> = (0..columns.len() as u32)
        .filter(|&vertex| awaited[vertex as usize] == 0)
        .map(Reverse)
        .collect();
    let mut order = Vec::with_capacity(columns.len());
    while let Some(Reverse(vertex)) = ready.pop() {
        order.push(vertex);
        for edge in &columns[vertex as usize] {
            awaited[edge.vertex as usize] -= 1;
            if awaited[edge.vertex as usize] == 0 {
                ready.push(Reverse(edge.vertex));
            }
        }
    }
    order
}

/// Parallel edges to one vertex.
#[derive(Clone, Copy)]
struct MultiEdge {
    vertex: u32,
    copies: u32,
    /// Of all the copies together.
    weight: f64,
}

/// The multigraph on the vertices that are not yet eliminated.
struct Remaining {
    /// These lists keep their edges to eliminated vertices, which `degrees` does not count.
    adjacent: Vec<Vec<MultiEdge>>,
    degrees: Vec<u32>,
    eliminated: Vec<bool>,
    /// Degrees and their vertices. An entry is stale once the degree has changed.
    queue: BinaryHeap<Reverse<(u32, u32)>>,
}

impl Remaining {
    fn new(laplacian: &Laplacian) -> Self {
        let size = laplacian.size();
        let mut graph = Self {
            adjacent: vec![Vec::new(); size],
            degrees: vec![0; size],
            eliminated: vec![false; size],
            queue: BinaryHeap::new(),
        };
        for edge in &laplacian.edges {
            graph.connect(edge.ends, edge.weight, 1);
        }
        graph.queue = graph
            .degrees
            .iter()
            .copied()
            .zip(0..)
            .map(Reverse)
            .collect();
        graph
    }

    fn connect(&mut self, [a, b]: [u32; 2], weight: f64, copies: u32) {
        if weight > 0.0 {
            for (from, vertex) in [(a, b), (b, a)] {
                self.adjacent[from as usize].push(MultiEdge {
                    vertex,
                    copies,
                    weight,
                });
                self.degrees[from as usize] += 1;
            }
        }
    }

    fn least_degree(&mut self) -> Option<usize> {
        loop {
            let Reverse((degree, vertex)) = self.queue.pop()?;
            let vertex = vertex as usize;
            if !self.eliminated[vertex] && degree == self.degrees[vertex] {
                return Some(vertex);
            }
        }
    }

    /// Gives the vertex's neighbours, each once, from the lightest to the heaviest.
    fn remove(&mut self, vertex: usize) -> Vec<MultiEdge> {
        self.eliminated[vertex] = true;
        let mut edges = std::mem::take(&mut self.adjacent[vertex]);
        edges.retain(|edge| !self.eliminated[edge.vertex as usize]);
        edges.sort_by_key(|edge| edge.vertex);

        let mut neighbours = Vec::new();
        for parallel in edges.chunk_by(|a, b| a.vertex == b.vertex) {
            let vertex = parallel[0].vertex;
            self.degrees[vertex as usize] -= parallel.len() as u32;
            let copies: u32 = parallel.iter().map(|edge| edge.copies).sum();
            neighbours.push(MultiEdge {
                vertex,
                copies: copies.min(MOST_COPIES),
                weight: parallel.iter().map(|edge| edge.weight).sum(),
            });
        }
        neighbours.sort_by(|a, b| a.weight.total_cmp(&b.weight));
        neighbours
    }

    /// Joins each copy of each neighbour to a later neighbour, drawn in proportion to its weight.
    fn join(&mut self, neighbours: &[MultiEdge], random: &mut ChaCha8Rng) {
        let mut total = 0.0;
        let mut cumulative = Vec::with_capacity(neighbours.len());
        for neighbour in neighbours {
            total += neighbour.weight;
            cumulative.push(total);
        }

        let last = neighbours.len().saturating_sub(1);
        let mut drawn = Vec::new();
        for (place, neighbour) in neighbours[..last].iter().enumerate() {
            // Evenly spaced draws vary less than independent ones.
            let spacing = (total - cumulative[place]) / f64::from(neighbour.copies);
            let offset: f64 = random.random();
            drawn.clear();
            drawn.extend((0..neighbour.copies).map(|copy| {
                let point = cumulative[place] + spacing * (f64::from(copy) + offset);
                cumulative.partition_point(|&sum| sum <= point).min(last)
            }));

            for same in drawn.chunk_by(|a, b| a == b) {
                let copies = same.len() as u32;
                let weight = neighbour.weight * f64::from(copies) * spacing / total;
                self.connect(
                    [neighbour.vertex, neighbours[same[0]].vertex],
                    weight,
                    copies,
                );
            }
        }

        for &MultiEdge { vertex, .. } in neighbours {
            self.queue
                .push(Reverse((self.degrees[vertex as usize], vertex)));
        }
    }
}
