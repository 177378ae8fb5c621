//! A ground formula as sums of products, in which a categorical variable is tested once and whole.

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use crate::base::Clock;
use crate::ground::break_sticks;
use crate::logic::{
    Circuit, Decision, Effort, Lit, Node, Prop, STEP_LIMIT, compile, compile_in_order,
};

/// The most edges that the forms of one theory keep in all.
const KEPT_EDGES: usize = 1 << 22;

/// Nodes 0 and 1 are those numbers. Each later one is a sum over its edges, of a weight times an
/// earlier node.
#[derive(Debug)]
pub(crate) struct Diagram {
    /// The weight, and the node. Weight `2 × leaf` is the leaf's belief, and the next its disbelief.
    pub edges: Vec<[u32; 2]>,
    /// Where the edges of each node from 2 on end.
    pub ends: Vec<u32>,
    pub roots: Vec<u32>,
    /// Those whose weights it reads.
    pub leaves: Vec<u32>,
}

#[derive(Debug)]
pub(crate) struct Form {
    pub leaves: usize,
    /// Its root is 1 where the facts and the mask make this a grounding, and else 0.
    pub counted: Diagram,
    /// Its roots are p and q.
    pub body: Diagram,
    pub strength: f64,
}

/// What a form is compiled from. The variables of `prop` are its leaves.
pub(super) struct Source<'a> {
    pub prop: &'a mut Prop,
    pub counted: Lit,
    pub body: Lit,
    /// By leaf, whether it is always 0 or 1.
    pub is_crisp: &'a [bool],
    /// For each categorical variable of which several outcomes are read, the leaves of all its
    /// outcomes.
    pub categoricals: &'a [Vec<usize>],
    pub strength: f64,
}

/// The forms that have been compiled, by the shape of their formulas.
#[derive(Default)]
pub(crate) struct Forms(Mutex<FxHashMap<Vec<u32>, Arc<Form>>>);

impl Form {
    /// Whether the inputs decide if a grounding counts, or it counts and can fail.
    pub fn can_matter(&self) -> bool {
        let can_fail = self.body.constant() != Some(true);
        self.counted
            .constant()
            .is_none_or(|is_counted| is_counted && can_fail)
    }

    /// 1 if a grounding counts whatever the inputs are.
    pub fn fixed_count(&self) -> f64 {
        f64::from(self.counted.constant() == Some(true))
    }
}

impl Forms {
    /// `None` if it has no small circuit.
    pub(super) fn get(&self, key: &[u32], source: Source<'_>, clock: &Clock) -> Option<Arc<Form>> {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(form) = lock().get(key) {
            return Some(form.clone());
        }

        // Not under the lock: compiling may wait for the pool, whose threads may be waiting here.
        let form = Arc::new(source.compile(clock)?);
        let mut kept = lock();
        if kept.len().is_power_of_two() {
            let edges = kept
                .iter()
                .map(|(key, form)| key.len() + form.body.edges.len());
            if edges.sum::<usize>() > KEPT_EDGES {
                kept.clear();
            }
        }
        kept.insert(key.to_vec(), form.clone());
        Some(form)
    }
}

impl Source<'_> {
    /// Sets `key` to numbers that are equal just for sources of one form.
    pub fn write_key(&self, key: &mut Vec<u32>) {
        let code = |lit: &Lit| 2 * lit.node() as u32 + u32::from(lit.is_negated());
        key.clear();
        key.extend(bytemuck::cast::<f64, [u32; 2]>(self.strength));
        key.extend([code(&self.counted), code(&self.body)]);
        key.extend([self.is_crisp.len(), self.categoricals.len()].map(|len| len as u32));
        key.extend(self.is_crisp.iter().map(|&is_crisp| u32::from(is_crisp)));
        for outcomes in self.categoricals {
            key.push(outcomes.len() as u32);
            key.extend(outcomes.iter().map(|&leaf| leaf as u32));
        }

        for node in self.prop.nodes() {
            let len = node.parts().len() as u32;
            match *node {
                Node::True => {}
                Node::Var(_) => key.push(0),
                Node::And(_) => key.extend([1, len]),
                Node::Xor(_) => key.push(2),
                Node::Count { least, most, .. } => key.extend([3, len, least as u32, most as u32]),
            }
            key.extend(node.parts().iter().map(code));
        }
    }

    fn compile(mut self, clock: &Clock) -> Option<Form> {
        let counted = self.circuit(self.counted, &[], clock)?.with_roots(&[0]);
        let body = self.circuit(self.body, self.categoricals, clock)?;
        Some(Form {
            leaves: self.is_crisp.len(),
            counted: Diagram::new(&counted, &[], self.is_crisp.len()),
            body: Diagram::new(&body, self.categoricals, self.is_crisp.len()),
            strength: self.strength,
        })
    }

    /// For a formula and its negation. The outcomes of each categorical variable are tested one
    /// after another.
    fn circuit(
        &mut self,
        root: Lit,
        categoricals: &[Vec<usize>],
        clock: &Clock,
    ) -> Option<Circuit> {
        let is_crisp = self.is_crisp;
        if categoricals.is_empty() {
            let effort = Effort {
                smallest: true,
                clock: Some(clock),
                ..Effort::ANY
            };
            let facts_last = |leaf: usize| (is_crisp[leaf], leaf);
            let (bdd, edges) = compile(self.prop, &[root], facts_last, effort).ok()?;
            return Some(Circuit::new(&bdd, &[edges[0], !edges[0]]));
        }

        // A leaf takes the place of its variable's first outcome.
        let mut firsts: Vec<usize> = (0..is_crisp.len()).collect();
        for outcomes in categoricals {
            outcomes.iter().for_each(|&leaf| firsts[leaf] = outcomes[0]);
        }
        let backwards = |outcomes: &Vec<usize>| outcomes.iter().rev().copied().collect();
        let sticks: Vec<Vec<usize>> = categoricals.iter().map(backwards).collect();
        let roots = break_sticks(self.prop, &[root], &sticks);

        [false, true].into_iter().find_map(|facts_last| {
            let mut order: Vec<u32> = (0..is_crisp.len() as u32).collect();
            order.sort_by_key(|&leaf| {
                (facts_last && is_crisp[leaf as usize], firsts[leaf as usize])
            });
            let (bdd, edges) =
                compile_in_order(self.prop, &roots, order, 2 * STEP_LIMIT, None).ok()?;
            Some(Circuit::new(&bdd, &[edges[0], !edges[0]]))
        })
    }
}

impl Diagram {
    fn new(circuit: &Circuit, categoricals: &[Vec<usize>], leaves: usize) -> Self {
        let mut owners = vec![None; leaves];
        for outcomes in categoricals {
            outcomes
                .iter()
                .for_each(|&leaf| owners[leaf] = Some(&outcomes[..]));
        }

        // From the top, since a categorical variable's inner nodes are passed over.
        let mut edges_of = vec![None; circuit.nodes.len()];
        let mut is_reached = vec![false; circuit.nodes.len()];
        circuit
            .roots
            .iter()
            .for_each(|&root| is_reached[root as usize] = true);
        for node in (2..circuit.nodes.len()).rev() {
            if is_reached[node] {
                let mut edges = branches(circuit, node, &owners);
                edges.retain(|&[_, next]| next != Circuit::FALSE);
                edges
                    .iter()
                    .for_each(|&[_, next]| is_reached[next as usize] = true);
                edges_of[node] = Some(edges);
            }
        }

        let mut numbers = vec![Circuit::FALSE, Circuit::TRUE];
        let mut edges = Vec::new();
        let mut ends = Vec::new();
        for own in edges_of.into_iter().skip(2) {
            numbers.push(ends.len() as u32 + 2);
            if let Some(own) = own {
                edges.extend(
                    own.iter()
                        .map(|&[weight, next]| [weight, numbers[next as usize]]),
                );
                ends.push(edges.len() as u32);
            }
        }

        let mut leaves: Vec<u32> = edges.iter().map(|&[weight, _]| weight / 2).collect();
        leaves.sort_unstable();
        leaves.dedup();
        Self {
            edges,
            ends,
            roots: circuit
                .roots
                .iter()
                .map(|&root| numbers[root as usize])
                .collect(),
            leaves,
        }
    }

    /// Its first root's value, if that is a constant.
    pub fn constant(&self) -> Option<bool> {
        (self.roots[0] <= Circuit::TRUE).then_some(self.roots[0] == Circuit::TRUE)
    }

    pub fn nodes(&self) -> usize {
        self.ends.len() + 2
    }

    /// The edges of a node from 2 on.
    #[inline(always)]
    pub fn edges_of(&self, node: usize) -> &[[u32; 2]] {
        let start = node.checked_sub(3).map_or(0, |before| self.ends[before]);
        &self.edges[start as usize..self.ends[node - 2] as usize]
    }
}

/// A node's weights and the nodes that they lead to. `owners` has each leaf's categorical variable.
fn branches(circuit: &Circuit, node: usize, owners: &[Option<&[usize]>]) -> Vec<[u32; 2]> {
    let two_ways = |leaf: u32, [low, high]: [u32; 2]| vec![[2 * leaf, high], [2 * leaf + 1, low]];
    let Decision { var, next } = circuit.nodes[node];
    let Some(outcomes) = owners[var as usize] else {
        return two_ways(var, next);
    };

    // An outcome holds if its coin is the only true one.
    let follow = |&outcome: &usize| {
        let mut at = node as u32;
        while at > Circuit::TRUE {
            let Decision { var, next } = circuit.nodes[at as usize];
            if owners[var as usize].is_none_or(|own| own[0] != outcomes[0]) {
                break;
            }
            at = next[usize::from(var as usize == outcome)];
        }
        [2 * outcome as u32, at]
    };
    let edges: Vec<[u32; 2]> = outcomes.iter().map(follow).collect();

    // Where one outcome stands out, its disbelief weighs all the others.
    for usual in [edges[0][1], edges[1][1]] {
        let mut odd = edges.iter().filter(|edge| edge[1] != usual);
        if let (Some(&[weight, high]), None) = (odd.next(), odd.next()) {
            return two_ways(weight / 2, [usual, high]);
        }
    }
    edges
}
