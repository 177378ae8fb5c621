//! What is left of a constraint once some of its coins are known.
//!
//! Residuals are nodes of one reduced diagram, so equal functions have equal numbers. They speak of
//! positions and not of coins: what is worked out for one grounding of a sentence serves all the
//! others.

use rustc_hash::FxHashMap;

use super::network::Network;
use crate::logic::{Circuit, Decision};

/// The most coins in a constraint whose residuals are taken; the recursion goes as deep.
pub(crate) const WIDTH_LIMIT: usize = 2_048;

/// The most nodes in its diagram, which is gone through for each residual.
pub(crate) const NODE_LIMIT: usize = 1 << 16;

/// The most bytes that residuals may take.
const MEMORY_LIMIT: usize = 128 << 20;

const UNKNOWN: u32 = u32::MAX;

/// Where a residual's lists begin in the pool; each ends where the next begins.
#[derive(Clone, Copy, Default)]
struct Facts {
    /// The next residual, by `2 × position + value`.
    steps: u32,
    /// The positions that matter.
    support: u32,
    /// The values that must be, as `2 × position + value`.
    forced: u32,
    end: u32,
}

pub(crate) struct Residuals {
    nodes: Vec<Decision>,
    unique: FxHashMap<Decision, u32>,
    /// By node; empty until a constraint is in that state.
    facts: Vec<Facts>,
    pool: Vec<u32>,
    of_shape: FxHashMap<u32, u32>,
    /// How many nodes have been visited, for the caller's budget.
    pub work: usize,
}

impl Residuals {
    /// For the networks that share one list of shapes.
    pub fn new() -> Self {
        let (unique, of_shape) = Default::default();
        Self {
            nodes: Circuit::ENDS.to_vec(),
            unique,
            facts: vec![Facts::default(); 2],
            pool: Vec::new(),
            of_shape,
            work: 0,
        }
    }

    pub fn bytes(&self) -> usize {
        64 * self.nodes.len() + 4 * self.pool.len()
    }

    pub fn is_full(&self) -> bool {
        self.bytes() > MEMORY_LIMIT
    }

    /// A constraint with no coin known.
    pub fn whole(&mut self, network: &Network, constraint: u32) -> u32 {
        let kind = network.kinds[constraint as usize];
        if let Some(&state) = self.of_shape.get(&kind) {
            return state;
        }
        let mut copies = vec![Circuit::FALSE, Circuit::TRUE];
        for node in &network.shape(constraint).nodes[2..] {
            copies.push(self.decide(node.var, node.next.map(|next| copies[next as usize])));
        }
        let state = copies[copies.len() - 1];
        self.describe(state);
        self.of_shape.insert(kind, state);
        state
    }

    #[inline]
    pub fn support(&self, state: u32) -> &[u32] {
        let facts = self.facts[state as usize];
        &self.pool[facts.support as usize..facts.forced as usize]
    }

    #[inline]
    pub fn forced(&self, state: u32) -> &[u32] {
        let facts = self.facts[state as usize];
        &self.pool[facts.forced as usize..facts.end as usize]
    }

    /// What is left of `state` when the coin at `position` has `value`.
    #[inline]
    pub fn step(&mut self, state: u32, position: u32, value: bool) -> u32 {
        let facts = self.facts[state as usize];
        let slot = facts.steps + 2 * position + u32::from(value);
        if slot >= facts.support {
            return state;
        }
        if self.pool[slot as usize] == UNKNOWN {
            let next = self.restrict(state, position, value, &mut FxHashMap::default());
            self.describe(next);
            self.pool[slot as usize] = next;
        }
        self.pool[slot as usize]
    }

    fn decide(&mut self, position: u32, next: [u32; 2]) -> u32 {
        if next[0] == next[1] {
            return next[0];
        }
        *self
            .unique
            .entry(Decision {
                var: position,
                next,
            })
            .or_insert_with_key(|&node| {
                self.nodes.push(node);
                self.facts.push(Facts::default());
                self.nodes.len() as u32 - 1
            })
    }

    fn restrict(
        &mut self,
        state: u32,
        position: u32,
        value: bool,
        done: &mut FxHashMap<u32, u32>,
    ) -> u32 {
        let node = self.nodes[state as usize];
        if node.var >= position {
            return if node.var == position {
                node.next[usize::from(value)]
            } else {
                state
            };
        } else if let Some(&known) = done.get(&state) {
            return known;
        }
        let low = self.restrict(node.next[0], position, value, done);
        let high = self.restrict(node.next[1], position, value, done);
        let result = self.decide(node.var, [low, high]);
        done.insert(state, result);
        self.work += 1;
        result
    }

    #[cold]
    fn describe(&mut self, state: u32) {
        if state <= Circuit::TRUE || self.facts[state as usize].end > 0 {
            return;
        }
        let (mut reached, mut seen) = (
            vec![self.nodes[state as usize]],
            rustc_hash::FxHashSet::default(),
        );
        for index in 0.. {
            let Some(&Decision { next, .. }) = reached.get(index) else {
                break;
            };
            reached.extend(
                next.into_iter()
                    .filter(|&n| n > Circuit::TRUE && seen.insert(n))
                    .map(|n| self.nodes[n as usize]),
            );
        }
        self.work += reached.len();
        let width = reached.iter().map(|node| node.var + 1).max().unwrap_or(0);
        // For each position, the values that can lead to true, and how far down an edge from it
        // jumps.
        let mut open = vec![([false; 2], 0); width as usize];
        for node in &reached {
            let (values, jump) = &mut open[node.var as usize];
            for (value, next) in node
                .next
                .into_iter()
                .enumerate()
                .filter(|&(_, next)| next != Circuit::FALSE)
            {
                values[value] = true;
                *jump = self.nodes[next as usize].var.max(*jump);
            }
        }
        let steps = self.pool.len() as u32;
        self.pool.resize((steps + 2 * width) as usize, UNKNOWN);
        self.pool
            .extend((0..width).filter(|&position| open[position as usize].0 != [false; 2]));
        let (forced, mut jumped) = (self.pool.len() as u32, 0);
        for (position, ([low, high], jump)) in (0..).zip(open) {
            if low != high && jumped <= position {
                self.pool.push(2 * position + u32::from(high));
            }
            jumped = jumped.max(jump);
        }
        self.facts[state as usize] = Facts {
            steps,
            support: steps + 2 * width,
            forced,
            end: self.pool.len() as u32,
        };
    }
}
