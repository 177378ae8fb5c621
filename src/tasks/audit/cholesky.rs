//! An approximate Cholesky factor of a graph's Laplacian, to precondition conjugate gradients.
//!
//! Gaussian elimination of a vertex joins every two of its neighbours, which soon fills the
//! matrix. Here a random tree with the same expectation joins them, so the number of edges never
//! grows (Kyng and Sachdeva 2016, sampled as by Gao, Kyng and Spielman 2023).

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub ends: [u32; 2],
    pub weight: f64,
}

#[derive(Clone, Copy)]
struct Neighbour {
    vertex: usize,
    weight: f64,
}

/// A vertex, with the neighbours that it had when it was eliminated.
struct Column {
    vertex: usize,
    /// 0 for the last vertex, which has no neighbour left.
    inverse_pivot: f64,
    neighbours: Vec<Neighbour>,
}

pub(super) struct ApproximateCholesky {
    /// In the order of elimination.
    columns: Vec<Column>,
}

impl ApproximateCholesky {
    pub fn new(size: usize, edges: &[Edge], ridge: f64) -> Self {
        let mut graph = Remaining::new(size, edges);
        let mut random = ChaCha8Rng::seed_from_u64(0);
        let mut columns = Vec::with_capacity(size);

        while let Some(vertex) = graph.least_degree() {
            let neighbours = graph.remove(vertex);
            graph.join_by_tree(&neighbours, &mut random);

            let pivot = ridge
                + neighbours
                    .iter()
                    .map(|neighbour| neighbour.weight)
                    .sum::<f64>();
            let inverse_pivot = if pivot > 0.0 { pivot.recip() } else { 0.0 };
            columns.push(Column {
                vertex,
                inverse_pivot,
                neighbours,
            });
        }
        Self { columns }
    }

    /// Forward and back substitution, in place.
    pub fn solve<const N: usize>(&self, vectors: &mut [[f64; N]]) {
        for column in &self.columns {
            let row = vectors[column.vertex].map(|value| value * column.inverse_pivot);
            vectors[column.vertex] = row;
            for neighbour in &column.neighbours {
                add_scaled(&mut vectors[neighbour.vertex], neighbour.weight, &row);
            }
        }
        for column in self.columns.iter().rev() {
            let mut row = vectors[column.vertex];
            for neighbour in &column.neighbours {
                add_scaled(
                    &mut row,
                    neighbour.weight * column.inverse_pivot,
                    &vectors[neighbour.vertex],
                );
            }
            vectors[column.vertex] = row;
        }
    }
}

pub(super) fn add_scaled<const N: usize>(sum: &mut [f64; N], factor: f64, term: &[f64; N]) {
    for (sum, term) in sum.iter_mut().zip(term) {
        *sum += factor * term;
    }
}

/// The multigraph on the vertices that are not yet eliminated.
struct Remaining {
    /// These lists keep their edges to eliminated vertices, which `degrees` does not count.
    adjacent: Vec<Vec<Neighbour>>,
    degrees: Vec<usize>,
    eliminated: Vec<bool>,
    /// Degrees and their vertices. An entry is stale once the degree has changed.
    queue: BinaryHeap<Reverse<(usize, usize)>>,
}

impl Remaining {
    fn new(size: usize, edges: &[Edge]) -> Self {
        let mut graph = Self {
            adjacent: vec![Vec::new(); size],
            degrees: vec![0; size],
            eliminated: vec![false; size],
            queue: BinaryHeap::new(),
        };
        for edge in edges {
            graph.connect(edge.ends.map(|end| end as usize), edge.weight);
        }
        graph.queue = (0..size)
            .map(|vertex| Reverse((graph.degrees[vertex], vertex)))
            .collect();
        graph
    }

    fn connect(&mut self, [a, b]: [usize; 2], weight: f64) {
        if weight > 0.0 {
            for (from, vertex) in [(a, b), (b, a)] {
                self.adjacent[from].push(Neighbour { vertex, weight });
                self.degrees[from] += 1;
            }
        }
    }

    fn least_degree(&mut self) -> Option<usize> {
        loop {
            let Reverse((degree, vertex)) = self.queue.pop()?;
            if !self.eliminated[vertex] && degree == self.degrees[vertex] {
                return Some(vertex);
            }
        }
    }

    /// Gives the vertex's neighbours, each once, from the lightest to the heaviest.
    fn remove(&mut self, vertex: usize) -> Vec<Neighbour> {
        self.eliminated[vertex] = true;
        let mut edges = std::mem::take(&mut self.adjacent[vertex]);
        edges.retain(|edge| !self.eliminated[edge.vertex]);
        edges.sort_by_key(|edge| edge.vertex);

        let mut neighbours = Vec::new();
        for parallel in edges.chunk_by(|a, b| a.vertex == b.vertex) {
            let vertex = parallel[0].vertex;
            self.degrees[vertex] -= parallel.len();
            neighbours.push(Neighbour {
                vertex,
                weight: parallel.iter().map(|edge| edge.weight).sum(),
            });
        }
        neighbours.sort_by(|a, b| a.weight.total_cmp(&b.weight));
        neighbours
    }

    /// Joins each neighbour to one later neighbour, drawn in proportion to its weight.
    fn join_by_tree(&mut self, neighbours: &[Neighbour], random: &mut ChaCha8Rng) {
        let mut total = 0.0;
        let mut cumulative = Vec::with_capacity(neighbours.len());
        for neighbour in neighbours {
            total += neighbour.weight;
            cumulative.push(total);
        }

        let last = neighbours.len().saturating_sub(1);
        for (place, neighbour) in neighbours[..last].iter().enumerate() {
            let later = total - cumulative[place];
            let point = cumulative[place] + later * random.random::<f64>();
            let drawn = cumulative.partition_point(|&sum| sum <= point).min(last);
            self.connect(
                [neighbour.vertex, neighbours[drawn].vertex],
                neighbour.weight * later / total,
            );
        }

        for neighbour in neighbours {
            self.queue
                .push(Reverse((self.degrees[neighbour.vertex], neighbour.vertex)));
        }
    }
}
