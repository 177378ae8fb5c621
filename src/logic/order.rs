//! Orders of variables that come from a formula's shape.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashSet;

use super::{Node, Prop};
use crate::base::{Clock, Meter};

/// The most neighbours that a vertex may have when it is eliminated.
const WIDTH_LIMIT: usize = 40;
/// The most pairs of vertices that may be joined.
const EDGE_LIMIT: usize = 4 << 20;
/// Past this width a decomposition promises a diagram nothing, and takes long to find.
const NARROW: usize = 16;

/// A tree decomposition, found by eliminating a vertex of least degree again and again (Markowitz,
/// 1957).
pub(crate) struct Decomposition {
    /// By vertex: when it was eliminated, and its neighbours then.
    pub times: Vec<u32>,
    pub bags: Vec<Vec<u32>>,
}

impl Decomposition {
    /// Of the graph in which each of `cliques` is one. `None` if it is not narrow, or time runs
    /// out.
    pub fn new(
        vertices: usize,
        cliques: impl Iterator<Item = Vec<u32>>,
        meter: &mut Meter<'_>,
    ) -> Option<Self> {
        Self::within(vertices, cliques, WIDTH_LIMIT, meter)
    }

    fn within(
        vertices: usize,
        cliques: impl Iterator<Item = Vec<u32>>,
        width: usize,
        meter: &mut Meter<'_>,
    ) -> Option<Self> {
        let mut neighbours: Vec<FxHashSet<u32>> = vec![FxHashSet::default(); vertices];
        let mut edges = 0;
        let mut connect = |neighbours: &mut [FxHashSet<u32>], clique: &[u32]| {
            meter.spend(clique.len().pow(2))?;
            if clique.len() > width || edges > EDGE_LIMIT {
                return None;
            }
            for &a in clique {
                edges += clique
                    .iter()
                    .filter(|&&b| a != b && neighbours[a as usize].insert(b))
                    .count();
            }
            Some(())
        };
        for clique in cliques {
            connect(&mut neighbours, &clique)?;
        }

        let mut queue: BinaryHeap<_> = (0..vertices)
            .map(|vertex| Reverse((neighbours[vertex].len(), vertex)))
            .collect();
        let mut times = vec![None; vertices];
        let mut bags = vec![Vec::new(); vertices];
        let mut time = 0;
        while let Some(Reverse((degree, vertex))) = queue.pop() {
            // A vertex is queued again whenever its degree changes, so some entries are stale.
            if times[vertex].is_some() || degree != neighbours[vertex].len() {
                continue;
            }
            times[vertex] = Some(time);
            time += 1;

            // Its neighbours become a clique, and it leaves the graph.
            bags[vertex] = std::mem::take(&mut neighbours[vertex])
                .into_iter()
                .collect();
            connect(&mut neighbours, &bags[vertex])?;
            for &other in &bags[vertex] {
                neighbours[other as usize].remove(&(vertex as u32));
                queue.push(Reverse((neighbours[other as usize].len(), other as usize)));
            }
        }

        let times = times.into_iter().flatten().collect();
        Some(Self { times, bags })
    }

    /// The neighbour that was eliminated next.
    pub fn parent(&self, vertex: usize) -> Option<u32> {
        self.bags[vertex]
            .iter()
            .copied()
            .min_by_key(|&other| self.times[other as usize])
    }
}

/// The variables among `nodes`, in their order.
pub(super) fn vars(prop: &Prop, nodes: &[usize]) -> Vec<u32> {
    nodes
        .iter()
        .filter_map(|&node| {
            if let Node::Var(var) = prop.nodes()[node] {
                Some(var)
            } else {
                None
            }
        })
        .collect()
}

/// Depth first through a tree decomposition of the formula's graph, the largest branch last. Then
/// no more than log n bags are open at any level, which suits hierarchies however they are written.
pub(super) fn by_decomposition(prop: &Prop, nodes: &[usize], clock: &Clock) -> Option<Vec<u32>> {
    if nodes.len() > EDGE_LIMIT / 16 {
        return None;
    }

    // The graph has a vertex for each node, and an edge to each of its parts.
    let mut places = vec![0; prop.nodes().len()];
    nodes
        .iter()
        .zip(0..)
        .for_each(|(&node, place)| places[node] = place);
    let places = &places;
    let edges = nodes.iter().flat_map(|&node| {
        prop.nodes()[node]
            .parts()
            .iter()
            .map(move |part| vec![places[node], places[part.node()]])
    });
    let tree = Decomposition::within(nodes.len(), edges, NARROW, &mut Meter::new(clock))?;

    // A parent is eliminated after its children, so this order sums the branches' sizes.
    let mut upwards: Vec<usize> = (0..nodes.len()).collect();
    upwards.sort_unstable_by_key(|&vertex| tree.times[vertex]);
    let mut sizes = vec![1; nodes.len()];
    let mut children = vec![Vec::new(); nodes.len()];
    let mut open = Vec::new();
    for vertex in upwards {
        match tree.parent(vertex) {
            Some(parent) => {
                sizes[parent as usize] += sizes[vertex];
                children[parent as usize].push(vertex);
            }
            None => open.push(vertex),
        }
    }

    let mut sorted = Vec::new();
    while let Some(vertex) = open.pop() {
        sorted.push(nodes[vertex]);
        children[vertex].sort_by_key(|&child| Reverse(sizes[child]));
        open.append(&mut children[vertex]);
    }
    Some(vars(prop, &sorted))
}

/// FORCE (Aloul, Markov and Sakallah, 2003), which suits sets of clauses: each node moves towards
/// the centres of the connectives that it takes part in, a few times over.
pub(super) fn by_force(prop: &Prop, nodes: &[usize]) -> Vec<u32> {
    let mut place = vec![0.0; prop.nodes().len()];
    let mut sorted = nodes.to_vec();
    for _ in 0..(2_000_000 / nodes.len().max(1)).clamp(1, 30) {
        sorted
            .iter()
            .enumerate()
            .for_each(|(position, &node)| place[node] = position as f64);
        let mut pull = vec![(0.0, 0.0); place.len()];
        for &node in nodes {
            let parts = prop.nodes()[node].parts();
            let members = || parts.iter().map(|part| part.node()).chain([node]);
            let weight = 1.0 / (parts.len() + 1) as f64;
            let centre = members().map(|member| place[member]).sum::<f64>() * weight;
            for member in members() {
                pull[member] = (pull[member].0 + centre * weight, pull[member].1 + weight);
            }
        }
        sorted.sort_by(|&a, &b| (pull[a].0 / pull[a].1).total_cmp(&(pull[b].0 / pull[b].1)));
    }
    vars(prop, &sorted)
}
