//! Strongly connected components of a graph on numbered vertices.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

/// Each component is ascending, and comes before those that its edges lead to.
pub(super) fn strong_components(
    size: usize,
    edges: impl IntoIterator<Item = [u32; 2]>,
) -> Vec<Vec<u32>> {
    let mut graph = DiGraph::<(), ()>::with_capacity(size, 0);
    for _ in 0..size {
        graph.add_node(());
    }
    graph.extend_with_edges(edges.into_iter().map(|[from, to]| (from, to)));

    let mut components = Vec::new();
    for nodes in kosaraju_scc(&graph).into_iter().rev() {
        let mut vertices: Vec<u32> = nodes.into_iter().map(|node| node.index() as u32).collect();
        vertices.sort_unstable();
        components.push(vertices);
    }
    components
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
