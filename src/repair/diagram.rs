//! A decision diagram in which every path tests every variable, so that one pass gives the cheapest model, and two
//! give every variable's marginal.

use rustc_hash::FxHashMap;

use crate::logic::{Bdd, Edge, Effort, Lit, Prop, Wide, compile_within};
use crate::sat::Constraints;

const NODE_LIMIT: usize = 4_000_000;
/// The node from which no model is reached, and the first of the others.
const DEAD: usize = 0;
const ROOT: usize = 1;

pub(super) struct Diagram {
    /// From the top: a variable, and the nodes that test it.
    layers: Vec<(usize, std::ops::Range<usize>)>,
    /// Each node's children, for false and for true. The last node is the end of every model.
    nodes: Vec<[u32; 2]>,
    satisfiable: bool,
}

impl Diagram {
    /// `None` if that takes more than about `steps`.
    pub fn new(constraints: &Constraints, steps: usize) -> Option<Self> {
        let mut prop = Prop::default();
        let mut parts = vec![Lit::from(!constraints.contradictory)];
        for (literals, least) in constraints.iter() {
            let literals = literals.iter().map(|literal| prop.var(literal.var()).flip(!literal.value())).collect();
            parts.push(prop.count((least, usize::MAX), literals));
        }
        let root = prop.and(parts);
        let (bdd, edges) = compile_within(&prop, &[root], |var| var, Effort::Smallest, &[steps]).ok()?;
        Self::layered(&bdd, edges[0], constraints.vars())
    }

    fn layered(bdd: &Bdd, root: Edge, vars: usize) -> Option<Self> {
        let mut levels = vec![Bdd::BOTTOM; vars];
        for edge in (0..bdd.len()).map(|node| Edge::from_index(2 * node)) {
            if let Some((var, ..)) = bdd.split(edge) {
                levels[var as usize] = bdd.level(edge);
            }
        }
        let mut order: Vec<usize> = (0..vars).collect();
        order.sort_by_key(|&var| levels[var]);
        let (mut layers, mut nodes, mut layer) = (Vec::new(), vec![[DEAD as u32; 2]], vec![root]);
        for var in order {
            let (start, end) = (nodes.len(), nodes.len() + layer.len());
            let (mut next, mut numbers) = (Vec::new(), FxHashMap::from_iter([(Edge::FALSE, DEAD as u32)]));
            for edge in layer {
                let children = match bdd.split(edge) {
                    Some((tested, high, low)) if tested as usize == var => [low, high],
                    _ => [edge, edge],
                };
                nodes.push(children.map(|child| {
                    *numbers.entry(child).or_insert_with(|| {
                        next.push(child);
                        (end + next.len() - 1) as u32
                    })
                }));
            }
            layers.push((var, start..end));
            layer = Some(next).filter(|_| end < NODE_LIMIT)?;
        }
        nodes.push([DEAD as u32; 2]);
        Some(Self { layers, nodes, satisfiable: root != Edge::FALSE })
    }

    pub fn is_satisfiable(&self) -> bool {
        self.satisfiable
    }

    /// Each node's value in a semiring, from the end of the paths up.
    fn fold<T: Copy>(&self, zero: T, one: T, combine: impl Fn(usize, [T; 2]) -> T) -> Vec<T> {
        let mut values = vec![zero; self.nodes.len()];
        values[self.nodes.len() - 1] = if self.satisfiable { one } else { zero };
        for (var, nodes) in self.layers.iter().rev() {
            for node in nodes.clone() {
                values[node] = combine(*var, self.nodes[node].map(|child| values[child as usize]));
            }
        }
        values
    }

    /// The variables that the cheapest model flips, given each one's likelier value and the cost of the other.
    /// `None` if every model costs infinitely much.
    pub fn cheapest(&self, prices: &[(bool, f64)]) -> Option<Vec<usize>> {
        let options = |var: usize, rest: [f64; 2]| {
            let (likelier, cost) = prices[var];
            (rest[usize::from(likelier)], rest[usize::from(!likelier)] + cost)
        };
        let rest = self.fold(f64::INFINITY, 0.0, |var, rest| {
            let (kept, flipped) = options(var, rest);
            kept.min(flipped)
        });
        if rest[ROOT].is_infinite() {
            return None;
        }
        let (mut node, mut flips) = (ROOT, Vec::new());
        for &(var, _) in &self.layers {
            let (kept, flipped) = options(var, self.nodes[node].map(|child| rest[child as usize]));
            flips.extend((flipped < kept).then_some(var));
            node = self.nodes[node][usize::from(prices[var].0 != (flipped < kept))] as usize;
        }
        Some(flips)
    }

    /// For each variable, the weight of the models in which it is false and of those in which it is true.
    pub fn marginals(&self, weights: &[[Wide; 2]]) -> Vec<[Wide; 2]> {
        let below = self.fold(Wide::ZERO, Wide::ONE, |var, [low, high]| weights[var][0] * low + weights[var][1] * high);
        let mut above = vec![Wide::ZERO; self.nodes.len()];
        above[ROOT] = Wide::ONE;
        let mut marginals = vec![[Wide::ZERO; 2]; weights.len()];
        for (var, nodes) in &self.layers {
            for node in nodes.clone() {
                for (value, child) in self.nodes[node].map(|child| child as usize).into_iter().enumerate() {
                    let flow = above[node] * weights[*var][value];
                    above[child] = above[child] + flow;
                    marginals[*var][value] = marginals[*var][value] + flow * below[child];
                }
            }
        }
        marginals
    }
}
