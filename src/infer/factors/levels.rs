//! A sum of products as rectangular arrays of indices, for a framework to run.

use super::circuit::SumProduct;

/// The nodes that lie at one height. They read a *pool*: 0, 1, and then the nodes of some earlier
/// levels.
pub(crate) struct Level {
    /// The levels in its pool, ascending.
    pub sources: Vec<usize>,
    /// How many terms each node has, and how many children each term, with the padding.
    pub terms: usize,
    pub factors: usize,
    /// By node and term, the value. By node, term and factor, a place in the pool.
    pub values: Vec<u32>,
    pub children: Vec<u32>,
}

impl SumProduct {
    /// The last level is the root alone. The circuit must have a solution, and no node that the
    /// root does not reach.
    pub fn levels(&self) -> Vec<Level> {
        let mut by_level: Vec<Vec<usize>> = Vec::new();
        // By node, its level and its place there.
        let mut homes: Vec<Option<(usize, usize)>> = vec![None; self.inner_nodes().end];
        for node in self.inner_nodes() {
            let children = self.terms(node).flat_map(|term| term.1);
            let below = children.filter_map(|&child| homes[child as usize]);
            let level = below.map(|home| home.0 + 1).max().unwrap_or(0);
            by_level.resize(by_level.len().max(level + 1), Vec::new());
            homes[node] = Some((level, by_level[level].len()));
            by_level[level].push(node);
        }

        let of = |nodes: &Vec<usize>| {
            let all_terms = || nodes.iter().flat_map(|&node| self.terms(node));
            let read = all_terms().flat_map(|term| term.1);
            let mut sources: Vec<usize> = read
                .filter_map(|&child| Some(homes[child as usize]?.0))
                .collect();
            sources.sort_unstable();
            sources.dedup();

            let mut starts = vec![2];
            for &source in &sources {
                starts.push(starts[starts.len() - 1] + by_level[source].len());
            }
            let place = |&child: &u32| match homes[child as usize] {
                Some((level, own)) => {
                    (starts[sources.partition_point(|&other| other < level)] + own) as u32
                }
                None => u32::from(child == Self::ONE),
            };

            let terms = nodes
                .iter()
                .map(|&node| self.terms(node).count())
                .max()
                .unwrap_or(1);
            let factors = all_terms().map(|term| term.1.len()).fold(1, usize::max);
            let mut values = Vec::new();
            let mut children = Vec::new();
            for (number, &node) in nodes.iter().enumerate() {
                for (value, own) in self.terms(node) {
                    values.push(value as u32);
                    children.extend(own.iter().map(place));
                    children.resize(values.len() * factors, Self::ONE);
                }
                values.resize((number + 1) * terms, 0);
                children.resize(values.len() * factors, Self::ZERO);
            }
            Level {
                sources,
                terms,
                factors,
                values,
                children,
            }
        };
        by_level.iter().map(of).collect()
    }
}
