//! Searches of a graph on numbered vertices.

use super::rows::SparseRows;

/// Each component is ascending, and comes before those that its edges lead to.
///
/// This is Kosaraju's algorithm. It runs on compressed rows, since a large graph's linked lists of
/// edges would miss the cache at every step.
pub(super) fn strong_components(
    size: usize,
    edges: impl IntoIterator<Item = [u32; 2]>,
) -> Vec<Vec<u32>> {
    let edges: Vec<[u32; 2]> = edges.into_iter().collect();
    let mut backwards = DepthFirst::new(size, edges.iter().map(|&[from, to]| (to, from)));
    let mut finished = Vec::with_capacity(size);
    for root in 0..size as u32 {
        backwards.search(root, &mut finished);
    }

    let mut forwards = DepthFirst::new(size, edges.iter().map(|&[from, to]| (from, to)));
    let mut components = Vec::new();
    for root in finished.into_iter().rev() {
        let mut vertices = Vec::new();
        forwards.search(root, &mut vertices);
        if !vertices.is_empty() {
            vertices.sort_unstable();
            components.push(vertices);
        }
    }
    components.reverse();
    components
}

/// Depth-first searches that together visit each vertex once.
struct DepthFirst {
    successors: SparseRows<u32>,
    is_seen: Vec<bool>,
    /// The vertices on the way from the root, each with the number of its edges that were tried.
    path: Vec<(u32, usize)>,
}

impl DepthFirst {
    fn new(size: usize, edges: impl Iterator<Item = (u32, u32)> + Clone) -> Self {
        Self {
            successors: SparseRows::grouped(size, edges),
            is_seen: vec![false; size],
            path: Vec::new(),
        }
    }

    /// Appends the unseen vertices that `root` reaches, in postorder.
    fn search(&mut self, root: u32, finished: &mut Vec<u32>) {
        self.enter(root);
        while let Some((vertex, tried)) = self.path.last_mut() {
            if let Some(&successor) = self.successors[*vertex as usize].get(*tried) {
                *tried += 1;
                self.enter(successor);
            } else {
                finished.push(*vertex);
                self.path.pop();
            }
        }
    }

    fn enter(&mut self, vertex: u32) {
        if !std::mem::replace(&mut self.is_seen[vertex as usize], true) {
            self.path.push((vertex, 0));
        }
    }
}

/// By vertex, the index of its component.
pub(super) fn membership(components: &[Vec<u32>]) -> Vec<usize> {
    let mut indices = vec![0; components.iter().map(Vec::len).sum()];
    for (index, vertices) in components.iter().enumerate() {
        for &vertex in vertices {
            indices[vertex as usize] = index;
        }
    }
    indices
}

/// The vertices of an undirected graph, as searches from the least unseen vertex meet them.
/// Neighbours are near each other in this order, if they are in any (Cuthill and McKee).
pub(super) fn breadth_first_order(
    size: usize,
    edges: impl Iterator<Item = [u32; 2]> + Clone,
) -> Vec<u32> {
    let neighbours = SparseRows::grouped(size, edges.flat_map(|[a, b]| [(a, b), (b, a)]));
    let mut is_seen = vec![false; size];
    let mut order = Vec::with_capacity(size);
    let mut visited = 0;

    for root in 0..size {
        if !std::mem::replace(&mut is_seen[root], true) {
            order.push(root as u32);
        }
        while let Some(&vertex) = order.get(visited) {
            visited += 1;
            for &neighbour in &neighbours[vertex as usize] {
                if !std::mem::replace(&mut is_seen[neighbour as usize], true) {
                    order.push(neighbour);
                }
            }
        }
    }
    order
}
