//! A sum of products that has one term for each solution, and in it one value of each variable.
//!
//! One pass over it gives the weight or the cheapest solution, and a pass back gives the marginals.

use crate::base::{Chance, Wide};
use crate::logic::Semiring;

pub(crate) struct SumProduct {
    /// Each node's terms, end to end. A term is the number of a value, and then some earlier nodes.
    numbers: Vec<u32>,
    /// By node: where its terms end, and how many numbers each has.
    nodes: Vec<(u32, u32)>,
    root: u32,
}

impl Default for SumProduct {
    fn default() -> Self {
        Self::new()
    }
}

impl SumProduct {
    pub const ZERO: u32 = 0;
    pub const ONE: u32 = 1;
    /// 1, in a world that is no solution.
    pub(super) const FAILURE: u32 = 2;
    const CONSTANTS: usize = 3;

    pub(super) fn new() -> Self {
        Self {
            numbers: Vec::new(),
            nodes: vec![(0, 1); Self::CONSTANTS],
            root: Self::ZERO,
        }
    }

    pub fn size(&self) -> usize {
        self.numbers.len()
    }

    pub fn has_solution(&self) -> bool {
        self.root != Self::ZERO
    }

    pub fn push(&mut self, terms: &[u32], children: usize) -> u32 {
        self.numbers.extend_from_slice(terms);
        self.nodes
            .push((self.numbers.len() as u32, children as u32 + 1));
        self.nodes.len() as u32 - 1
    }

    #[inline]
    pub(super) fn numbers_of(&self, node: u32) -> &[u32] {
        let start = self.nodes[node as usize - 1].0;
        &self.numbers[start as usize..self.nodes[node as usize].0 as usize]
    }

    /// Each term's value and nodes.
    #[inline]
    pub(super) fn terms(&self, node: usize) -> impl Iterator<Item = (usize, &[u32])> {
        let terms = self
            .numbers_of(node as u32)
            .chunks_exact(self.nodes[node].1 as usize);
        terms.map(|term| (term[0] as usize, &term[1..]))
    }

    pub(super) fn inner_nodes(&self) -> std::ops::Range<usize> {
        Self::CONSTANTS..self.nodes.len()
    }

    /// With just the nodes that `root` reaches.
    pub fn rooted_at(self, root: u32) -> Self {
        let mut is_reached = vec![false; self.nodes.len()];
        is_reached[root as usize] = true;
        for node in self.inner_nodes().rev() {
            if is_reached[node] {
                let children = self.terms(node).flat_map(|term| term.1);
                children.for_each(|&child| is_reached[child as usize] = true);
            }
        }

        let mut kept = Self::new();
        let mut numbers: Vec<u32> = (0..self.nodes.len() as u32).collect();
        let mut terms = Vec::new();
        for node in self.inner_nodes().filter(|&node| is_reached[node]) {
            terms.clear();
            for (value, children) in self.terms(node) {
                terms.push(value as u32);
                terms.extend(children.iter().map(|&child| numbers[child as usize]));
            }
            numbers[node] = kept.push(&terms, self.nodes[node].1 as usize - 1);
        }
        Self {
            root: numbers[root as usize],
            ..kept
        }
    }

    /// Every node's result, from those of the constants and of the values.
    #[inline]
    fn fold<T: Copy>(
        &self,
        constants: [T; Self::CONSTANTS],
        of_value: impl Fn(usize) -> T,
        plus: impl Fn(T, T) -> T,
        times: impl Fn(T, T) -> T,
    ) -> Vec<T> {
        let mut results = Vec::with_capacity(self.nodes.len());
        results.extend(constants);
        for node in self.inner_nodes() {
            let products = self.terms(node).map(|(value, children)| {
                let factors = children.iter().map(|&child| results[child as usize]);
                factors.fold(of_value(value), &times)
            });
            let sum = products.reduce(&plus).unwrap_or(constants[0]);
            results.push(sum);
        }
        results
    }

    fn sums<S: Semiring>(&self, weights: &[S]) -> Vec<S> {
        let constants = [S::ZERO, S::ONE, S::ZERO];
        self.fold(constants, |value| weights[value], S::plus, S::times)
    }

    /// The weight of the solutions, given that of each value.
    pub fn weight<S: Semiring>(&self, weights: &[S]) -> S {
        self.sums(weights)[self.root as usize]
    }

    /// That weight, and its derivative by the weight of each value.
    pub fn derivatives<S: Semiring>(&self, weights: &[S]) -> (S, Vec<S>) {
        let sums = self.sums(weights);
        let mut by_node = vec![S::ZERO; sums.len()];
        let mut by_value = vec![S::ZERO; weights.len()];
        by_node[self.root as usize] = S::ONE;

        for node in self.inner_nodes().rev() {
            let above = by_node[node];
            let times_child = |product: S, &child: &u32| product.times(sums[child as usize]);
            for (value, children) in self.terms(node) {
                by_value[value] = by_value[value].plus(children.iter().fold(above, times_child));
                for (place, &child) in children.iter().enumerate() {
                    let others = children[..place].iter().chain(&children[place + 1..]);
                    let own = others.fold(above.times(weights[value]), times_child);
                    by_node[child as usize] = by_node[child as usize].plus(own);
                }
            }
        }
        (sums[self.root as usize], by_value)
    }

    /// The weights of the solutions and of the other worlds, for a circuit that has both.
    pub(super) fn chance(&self, weights: &[Wide]) -> Chance {
        let of = |p: Wide| Chance { p, q: Wide::ZERO };
        let plus = |a: Chance, b: Chance| Chance {
            p: a.p + b.p,
            q: a.q + b.q,
        };
        let times = |a: Chance, b: Chance| Chance {
            p: a.p * b.p,
            q: a.q * (b.p + b.q) + a.p * b.q,
        };
        let constants = [of(Wide::ZERO), Chance::TRUE, Chance::FALSE];
        self.fold(constants, |value| of(weights[value]), plus, times)[self.root as usize]
    }

    /// The weight of the solutions, and each value's share of it. `None` if that weight is 0.
    pub fn marginals(&self, weights: &[Wide]) -> Option<(Wide, Vec<f64>)> {
        let sums = self.sums(weights);
        let total = Some(sums[self.root as usize]).filter(|total| !total.is_zero())?;

        // A node's flow is the probability that a solution passes through it.
        let mut flows = vec![0.0; sums.len()];
        let mut marginals = vec![0.0; weights.len()];
        flows[self.root as usize] = 1.0;
        for node in self.inner_nodes().rev() {
            if flows[node] == 0.0 {
                continue;
            }
            let scale = Wide::new(flows[node]) / sums[node];
            for (value, children) in self.terms(node) {
                let factors = children.iter().map(|&child| sums[child as usize]);
                let flow = factors.fold(scale * weights[value], |a, b| a * b).to_f64();
                marginals[value] += flow;
                children
                    .iter()
                    .for_each(|&child| flows[child as usize] += flow);
            }
        }
        Some((total, marginals))
    }

    /// Which values some solution has, of those that have only values which are `allowed`.
    pub fn possible(&self, allowed: &[bool]) -> Vec<bool> {
        let holds = self.fold(
            [false, true, false],
            |value| allowed[value],
            |a, b| a | b,
            |a, b| a & b,
        );
        let mut is_reached = vec![false; holds.len()];
        let mut possible = vec![false; allowed.len()];
        is_reached[self.root as usize] = true;
        for node in self.inner_nodes().rev() {
            for (value, children) in self.terms(node) {
                if is_reached[node]
                    && allowed[value]
                    && children.iter().all(|&child| holds[child as usize])
                {
                    possible[value] = true;
                    children
                        .iter()
                        .for_each(|&child| is_reached[child as usize] = true);
                }
            }
        }
        possible
    }

    /// The values of the cheapest solution, and its cost. `None` if that is infinite.
    pub fn cheapest(&self, costs: &[f64]) -> Option<(Vec<usize>, f64)> {
        let constants = [f64::INFINITY, 0.0, f64::INFINITY];
        let least = self.fold(constants, |value| costs[value], f64::min, |a, b| a + b);
        let total = Some(least[self.root as usize]).filter(|total| total.is_finite())?;

        let mut values = Vec::new();
        let mut open = vec![self.root];
        while let Some(node) = open.pop() {
            let cost = |&(value, children): &(usize, &[u32])| {
                children
                    .iter()
                    .fold(costs[value], |sum, &child| sum + least[child as usize])
            };
            let (value, children) = self
                .terms(node as usize)
                .min_by(|a, b| cost(a).total_cmp(&cost(b)))?;
            values.push(value);
            open.extend(children.iter().filter(|&&child| child != Self::ONE));
        }
        Some((values, total))
    }
}
