//! An order in which to eliminate a factor graph's variables, so that the tables stay small.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashSet;

use super::graph::{Factor, Graph};
use crate::base::Meter;

/// A variable with more neighbours than this cannot be eliminated yet.
const DEGREE_LIMIT: usize = 26;

/// The better of two heuristics. `None` if both would make more than `limit` entries.
///
/// Least fill-in suits trees and sparse graphs. A sweep from one end suits grids, in which the first
/// leaves holes that later have to be joined.
pub(super) fn elimination_order(
    graph: &Graph,
    limit: f64,
    meter: &mut Meter<'_>,
) -> Option<Vec<u32>> {
    let start = Elimination::new(graph, limit);
    let greedy = start.clone().by_least_fill(meter);
    // A table or two for each variable cannot be bettered by much.
    let is_small = |found: &Elimination<'_>| found.entries <= 512.0 * graph.values.len() as f64;
    if greedy.as_ref().is_some_and(is_small) {
        return greedy.map(|found| found.order);
    }

    let limit = greedy.as_ref().map_or(limit, |found| found.entries);
    let swept = Elimination { limit, ..start }.by_sweep(meter);
    swept.or(greedy).map(|found| found.order)
}

#[derive(Clone)]
struct Elimination<'a> {
    graph: &'a Graph,
    neighbours: Vec<FxHashSet<u32>>,
    /// By variable, the factor in which others decide it, until one of those is eliminated.
    deciders: Vec<Option<&'a Factor>>,
    order: Vec<u32>,
    /// How many the tables so far have, and may have.
    entries: f64,
    limit: f64,
}

impl<'a> Elimination<'a> {
    fn new(graph: &'a Graph, limit: f64) -> Self {
        let mut neighbours = vec![FxHashSet::default(); graph.values.len()];
        let mut deciders = vec![None; graph.values.len()];
        for factor in &graph.factors {
            if let Some(variable) = factor.decided() {
                deciders[variable as usize] = Some(factor);
            }
            for &variable in &factor.scope {
                let others = factor.scope.iter().filter(|&&other| other != variable);
                neighbours[variable as usize].extend(others);
            }
        }
        Self {
            graph,
            neighbours,
            deciders,
            order: Vec::new(),
            entries: 0.0,
            limit,
        }
    }

    fn table_size(&self, variable: u32) -> f64 {
        let is_open = self.deciders[variable as usize].is_none();
        let around = self.neighbours[variable as usize].iter();
        let clique = around.chain(is_open.then_some(&variable));
        clique.map(|&own| self.graph.size(own) as f64).product()
    }

    /// Joins the variable's neighbours to one another, and gives them.
    fn eliminate(&mut self, variable: u32, meter: &mut Meter<'_>) -> Option<FxHashSet<u32>> {
        self.entries += self.table_size(variable);
        (self.entries <= self.limit).then_some(())?;
        self.order.push(variable);

        let around = std::mem::take(&mut self.neighbours[variable as usize]);
        meter.spend(16 + around.len().pow(2))?;
        for &neighbour in &around {
            self.deciders[neighbour as usize].take_if(|own| own.scope.contains(&variable));
            let own = &mut self.neighbours[neighbour as usize];
            own.remove(&variable);
            own.extend(around.iter().filter(|&&other| other != neighbour));
        }
        Some(around)
    }

    /// How many edges eliminating it would add, and then the size of its table.
    fn score(&self, variable: u32) -> Option<(usize, u64)> {
        let around = &self.neighbours[variable as usize];
        (around.len() <= DEGREE_LIMIT).then_some(())?;
        let unjoined = |&neighbour: &u32| {
            let theirs = &self.neighbours[neighbour as usize];
            around
                .iter()
                .filter(|&&other| other < neighbour && !theirs.contains(&other))
                .count()
        };
        Some((
            around.iter().map(unjoined).sum(),
            self.table_size(variable) as u64,
        ))
    }

    fn by_least_fill(mut self, meter: &mut Meter<'_>) -> Option<Self> {
        let count = self.neighbours.len();
        let mut scores: Vec<_> = (0..count as u32)
            .map(|variable| self.score(variable))
            .collect();
        let entry =
            |(score, variable): (&Option<(usize, u64)>, u32)| Some(Reverse(((*score)?, variable)));
        let mut queue: BinaryHeap<_> = scores.iter().zip(0..).filter_map(entry).collect();

        while let Some(Reverse((score, variable))) = queue.pop() {
            // An entry is stale if the variable has been scored again since, or is gone.
            if scores[variable as usize]
                .take_if(|own| *own == score)
                .is_none()
            {
                continue;
            }
            for neighbour in self.eliminate(variable, meter)? {
                scores[neighbour as usize] = self.score(neighbour);
                queue.extend(entry((&scores[neighbour as usize], neighbour)));
            }
        }
        (self.order.len() == count).then_some(self)
    }

    /// Breadth first, from a variable that is far from another.
    fn by_sweep(mut self, meter: &mut Meter<'_>) -> Option<Self> {
        let far = *self.breadth_first(0).last()?;
        for variable in self.breadth_first(far) {
            self.eliminate(variable, meter)?;
        }
        Some(self)
    }

    /// The graph is connected, so this reaches every variable.
    fn breadth_first(&self, start: u32) -> Vec<u32> {
        let mut is_seen = vec![false; self.neighbours.len()];
        is_seen[start as usize] = true;
        let mut order = vec![start];
        let mut next = 0;
        while let Some(&variable) = order.get(next) {
            let first = order.len();
            let around = self.neighbours[variable as usize].iter();
            order.extend(
                around.filter(|&&own| !std::mem::replace(&mut is_seen[own as usize], true)),
            );
            order[first..].sort_unstable_by_key(|&own| (self.neighbours[own as usize].len(), own));
            next += 1;
        }
        order
    }
}
