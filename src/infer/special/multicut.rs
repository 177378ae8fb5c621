//! The clustering of a sparse graph that goes least against its edges.
//!
//! No cluster need reach across two components of the attracting edges, so each is solved by
//! itself: by greedy merging, then by annealing, and if it is small by branch and bound. A packing
//! of cycles that have one repelling edge gives the bound.

use std::collections::{BinaryHeap, VecDeque};

use petgraph::unionfind::UnionFind;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustc_hash::FxHashMap;

use crate::base::Clock;
use crate::infer::optimise::branch::TOLERANCE;

/// The most nodes of a component that is searched, and the most steps of that search.
const SEARCHED: usize = 24;
const SEARCH_STEPS: usize = 20_000;
/// The sweeps of annealing, and how far the temperature falls.
const SWEEPS: u32 = 300;
const COOLING: f64 = 0.02;

pub(super) struct Edge {
    pub ends: [u32; 2],
    /// What is gained if they are together.
    pub gain: f64,
}

pub(super) struct Cut {
    /// By node, some node of its cluster.
    pub labels: Vec<u32>,
    /// The sizes of the gains that it goes against. No clustering costs less than the bound.
    pub cost: f64,
    pub bound: f64,
}

/// Whether two nodes may share a cluster.
pub(super) type MayJoin<'a> = Option<&'a dyn Fn(u32, u32) -> bool>;

/// One component, with its nodes numbered afresh.
struct Component<'a> {
    nodes: Vec<u32>,
    /// By node: each neighbour, ascending, with the gain.
    neighbours: Vec<Vec<(usize, f64)>>,
    may_join: MayJoin<'a>,
}

/// The edges must ascend, and none may repeat.
pub(super) fn multicut(size: usize, edges: &[Edge], may_join: MayJoin<'_>, clock: &Clock) -> Cut {
    let mut cut = Cut {
        labels: (0..size as u32).collect(),
        cost: 0.0,
        bound: 0.0,
    };
    let mut components = components(size, edges, may_join);
    components.sort_by_key(|own| own.nodes.len());

    // Every component has an answer before any has a better one.
    let greedy: Vec<_> = components
        .iter()
        .map(|own| own.merged((0..own.nodes.len()).collect()))
        .collect();
    for (component, labels) in components.iter().zip(greedy) {
        let (labels, bound) = component.improved(labels, clock);
        cut.cost += component.cost(&labels);
        cut.bound += bound;
        for (&node, label) in component.nodes.iter().zip(labels) {
            cut.labels[node as usize] = component.nodes[label];
        }
    }
    cut
}

fn components<'a>(size: usize, edges: &[Edge], may_join: MayJoin<'a>) -> Vec<Component<'a>> {
    let mut sets = UnionFind::<u32>::new(size);
    for edge in edges.iter().filter(|edge| edge.gain > 0.0) {
        sets.union(edge.ends[0], edge.ends[1]);
    }
    let roots = sets.into_labeling();

    let empty = |_| Component {
        nodes: Vec::new(),
        neighbours: Vec::new(),
        may_join,
    };
    let mut all: Vec<Component<'a>> = (0..size).map(empty).collect();
    let mut places = Vec::with_capacity(size);
    for (node, &root) in (0..).zip(&roots) {
        let own = &mut all[root as usize];
        places.push(own.nodes.len());
        own.nodes.push(node);
        own.neighbours.push(Vec::new());
    }
    for edge in edges {
        let [a, b] = edge.ends.map(|end| end as usize);
        if roots[a] == roots[b] {
            let neighbours = &mut all[roots[a] as usize].neighbours;
            neighbours[places[a]].push((places[b], edge.gain));
            neighbours[places[b]].push((places[a], edge.gain));
        }
    }
    all.retain(|own| own.nodes.len() > 1);
    all
}

impl Component<'_> {
    fn edges(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        let rows = self.neighbours.iter().enumerate();
        rows.flat_map(|(a, row)| {
            row.iter()
                .filter(move |own| a < own.0)
                .map(move |&(b, gain)| (a, b, gain))
        })
    }

    fn cost(&self, labels: &[usize]) -> f64 {
        let against = self
            .edges()
            .filter(|&(a, b, gain)| (labels[a] == labels[b]) != (gain > 0.0));
        against.map(|edge| edge.2.abs()).sum()
    }

    fn fits(&self, node: usize, cluster: &[usize]) -> bool {
        self.may_join.is_none_or(|allows| {
            cluster
                .iter()
                .all(|&own| allows(self.nodes[node], self.nodes[own]))
        })
    }

    /// Better labels if there are any to be found, and a bound on the cost.
    fn improved(&self, mut labels: Vec<usize>, clock: &Clock) -> (Vec<usize>, f64) {
        let mut cost = self.cost(&labels);
        if cost == 0.0 || clock.expired() {
            return (labels, 0.0);
        }
        let bound = self.packing(&clock.share(0.3)).min(cost);
        if cost * (1.0 - TOLERANCE) <= bound {
            return (labels, cost);
        }

        let annealed = self.merged(self.connected(&self.annealed(labels.clone(), clock)));
        if self.cost(&annealed) < cost {
            cost = self.cost(&annealed);
            labels = annealed;
        }
        if self.nodes.len() > SEARCHED {
            return (labels, bound);
        }

        let mut search = Search {
            component: self,
            clusters: Vec::new(),
            labels: Vec::new(),
            best: labels,
            least: cost,
            steps: 0,
        };
        search.extend(0.0);
        (
            self.connected(&search.best),
            if search.steps < SEARCH_STEPS {
                search.least
            } else {
                bound
            },
        )
    }

    /// Splits the clusters that no attracting edges hold together, which never costs anything.
    fn connected(&self, labels: &[usize]) -> Vec<usize> {
        let mut sets = UnionFind::new(labels.len());
        for (a, b, _) in self
            .edges()
            .filter(|&(a, b, gain)| gain > 0.0 && labels[a] == labels[b])
        {
            sets.union(a, b);
        }
        sets.into_labeling()
    }

    fn members(labels: &[usize]) -> Vec<Vec<usize>> {
        let mut members = vec![Vec::new(); labels.len()];
        labels
            .iter()
            .enumerate()
            .for_each(|(node, &label)| members[label].push(node));
        members
    }

    /// Merges the two clusters that gain most by it, while any do. A label is a node of its cluster.
    fn merged(&self, mut labels: Vec<usize>) -> Vec<usize> {
        let mut members = Self::members(&labels);
        let mut gains = vec![FxHashMap::<usize, f64>::default(); labels.len()];
        for (a, b, gain) in self.edges().filter(|edge| labels[edge.0] != labels[edge.1]) {
            *gains[labels[a]].entry(labels[b]).or_default() += gain;
            *gains[labels[b]].entry(labels[a]).or_default() += gain;
        }

        // The bits of positive numbers are in their order.
        let offer = |a: usize, b: usize, gain: f64| (gain > 0.0).then(|| (gain.to_bits(), a, b));
        let pairs = gains
            .iter()
            .enumerate()
            .flat_map(|(a, row)| row.iter().map(move |(&b, &gain)| (a, b, gain)));
        let mut offers: BinaryHeap<_> = pairs
            .filter(|own| own.0 < own.1)
            .filter_map(|(a, b, gain)| offer(a, b, gain))
            .collect();
        while let Some((bits, a, b)) = offers.pop() {
            let is_current = gains[a].get(&b).is_some_and(|gain| gain.to_bits() == bits);
            if !is_current || !members[a].iter().all(|&node| self.fits(node, &members[b])) {
                continue;
            }

            let [kept, lost] = if members[a].len() < members[b].len() {
                [b, a]
            } else {
                [a, b]
            };
            for (other, gain) in std::mem::take(&mut gains[lost]) {
                gains[other].remove(&lost);
                if other != kept {
                    let sum = gains[kept].get(&other).unwrap_or(&0.0) + gain;
                    gains[kept].insert(other, sum);
                    gains[other].insert(kept, sum);
                    offers.extend(offer(kept, other, sum));
                }
            }
            for node in std::mem::take(&mut members[lost]) {
                labels[node] = kept;
                members[kept].push(node);
            }
        }
        labels
    }

    /// Moves one node at a time to the cluster that suits it next best, by Metropolis's rule.
    fn annealed(&self, mut labels: Vec<usize>, clock: &Clock) -> Vec<usize> {
        let mut random = ChaCha8Rng::seed_from_u64(0);
        let mut sizes: Vec<f64> = self.edges().map(|edge| edge.2.abs()).collect();
        let middle = sizes.len() / 2;
        let hot = *sizes.select_nth_unstable_by(middle, f64::total_cmp).1;

        let mut members = Self::members(&labels);
        let mut empty: Vec<usize> = (0..labels.len())
            .filter(|&own| members[own].is_empty())
            .collect();
        let mut sums = vec![0.0; labels.len()];
        for sweep in (0..SWEEPS).take_while(|_| !clock.expired()) {
            let temperature = hot * COOLING.powf(f64::from(sweep) / f64::from(SWEEPS));
            for (node, neighbours) in self.neighbours.iter().enumerate() {
                neighbours
                    .iter()
                    .for_each(|&(other, gain)| sums[labels[other]] += gain);
                let from = labels[node];
                let here = sums[from];
                let mut best = empty
                    .last()
                    .filter(|_| members[from].len() > 1)
                    .map(|&alone| (alone, 0.0));
                for &(other, _) in neighbours {
                    let to = labels[other];
                    let sum = std::mem::take(&mut sums[to]);
                    if to != from
                        && sum > best.map_or(0.0, |own| own.1)
                        && self.fits(node, &members[to])
                    {
                        best = Some((to, sum));
                    }
                }

                let is_taken = |&(_, sum): &(usize, f64)| {
                    random.random::<f64>() < ((sum - here) / temperature).exp()
                };
                if let Some((to, _)) = best.filter(is_taken) {
                    empty.pop_if(|alone| *alone == to);
                    members[from].retain(|&own| own != node);
                    empty.extend(members[from].is_empty().then_some(from));
                    members[to].push(node);
                    labels[node] = to;
                }
            }
        }
        labels
    }

    /// Every clustering goes against one edge of a cycle that has just one repelling edge, so
    /// cycles that share the edges' gains give a lower bound.
    fn packing(&self, clock: &Clock) -> f64 {
        let mut left = self.neighbours.clone();
        let mut bound = 0.0;
        let mut repelling: Vec<_> = self.edges().filter(|edge| edge.2 < 0.0).collect();
        repelling.sort_by(|a, b| a.2.total_cmp(&b.2));

        for (a, b, gain) in repelling.into_iter().take_while(|_| !clock.expired()) {
            let mut needed = -gain;
            while let Some(path) = shortest_path(&left, a, b).filter(|_| needed > 0.0) {
                let place = |left: &[Vec<(usize, f64)>], a: usize, b: usize| {
                    left[a].partition_point(|own| own.0 < b)
                };
                let gains = path
                    .windows(2)
                    .map(|step| left[step[0]][place(&left, step[0], step[1])].1);
                let share = gains.fold(needed, f64::min);
                for step in path.windows(2) {
                    for [from, to] in [[step[0], step[1]], [step[1], step[0]]] {
                        let at = place(&left, from, to);
                        left[from][at].1 -= share;
                    }
                }
                needed -= share;
                bound += share;
            }
        }
        bound
    }
}

/// Along the edges whose gains are above 0.
fn shortest_path(neighbours: &[Vec<(usize, f64)>], from: usize, to: usize) -> Option<Vec<usize>> {
    let mut earlier = FxHashMap::from_iter([(from, from)]);
    let mut queue = VecDeque::from([from]);
    while !earlier.contains_key(&to) {
        let node = queue.pop_front()?;
        for &(next, _) in neighbours[node].iter().filter(|own| own.1 > 0.0) {
            earlier.entry(next).or_insert_with(|| {
                queue.push_back(next);
                node
            });
        }
    }
    Some(std::iter::successors(Some(to), |&node| (node != from).then(|| earlier[&node])).collect())
}

/// Branch and bound that places the nodes in their order.
struct Search<'a> {
    component: &'a Component<'a>,
    clusters: Vec<Vec<usize>>,
    /// Of the nodes that are placed.
    labels: Vec<usize>,
    best: Vec<usize>,
    least: f64,
    steps: usize,
}

impl Search<'_> {
    fn extend(&mut self, cost: f64) {
        if cost >= self.least || self.steps >= SEARCH_STEPS {
            return;
        }
        self.steps += 1;
        let node = self.labels.len();
        let Some(neighbours) = self.component.neighbours.get(node) else {
            self.least = cost;
            self.best.clone_from(&self.labels);
            return;
        };

        self.clusters.push(Vec::new());
        let mut costs = vec![cost; self.clusters.len()];
        for &(other, gain) in neighbours.iter().filter(|own| own.0 < node) {
            for (cluster, cost) in costs.iter_mut().enumerate() {
                *cost += if (cluster == self.labels[other]) == (gain > 0.0) {
                    0.0
                } else {
                    gain.abs()
                };
            }
        }

        // The new cluster is there only while the node is in it.
        self.clusters.pop();
        for (cluster, cost) in costs.into_iter().enumerate() {
            let count = self.clusters.len();
            self.clusters.resize(count.max(cluster + 1), Vec::new());
            if self.component.fits(node, &self.clusters[cluster]) {
                self.clusters[cluster].push(node);
                self.labels.push(cluster);
                self.extend(cost);
                self.labels.pop();
                self.clusters[cluster].pop();
            }
            self.clusters.truncate(count);
        }
    }
}
