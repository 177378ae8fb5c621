//! The Laplacian of a weighted graph.

use super::lanes::Value;
use super::rows::SparseRows;

#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub ends: [u32; 2],
    pub weight: f64,
}

/// An edge, as one of its ends sees it.
#[derive(Clone, Copy, Default)]
pub(super) struct Neighbour {
    pub vertex: u32,
    pub weight: f64,
}

/// The Laplacian of a connected graph, plus `ridge` times the identity.
pub(super) struct Laplacian {
    pub edges: Vec<Edge>,
    pub diagonal: Vec<f64>,
    pub ridge: f64,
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

    pub fn size(&self) -> usize {
        self.diagonal.len()
    }

    /// By vertex.
    pub fn neighbours(&self) -> SparseRows<Neighbour> {
        let both_ways = |&Edge {
                             ends: [a, b],
                             weight,
                         }: &Edge| {
            [(a, b), (b, a)].map(|(from, vertex)| (from, Neighbour { vertex, weight }))
        };
        SparseRows::grouped(self.size(), self.edges.iter().flat_map(both_ways))
    }

    pub fn multiply<T: Value>(&self, vector: &[T], product: &mut [T]) {
        for (row, &value) in product.iter_mut().zip(vector) {
            *row = value * self.ridge;
        }
        for edge in &self.edges {
            let [a, b] = edge.ends.map(|end| end as usize);
            let flow = (vector[a] - vector[b]) * edge.weight;
            product[a] += flow;
            product[b] = product[b] - flow;
        }
    }
}
