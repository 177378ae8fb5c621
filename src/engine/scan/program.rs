//! A circuit as instructions for a machine with one accumulator.
//!
//! Most of a small circuit is chains, in which a node is read only by the next. A chain then stays
//! in registers, and only the nodes that are read again go to memory.

use crate::logic::{Circuit, Decision};

/// `a` is the accumulator, and `b` is the probability that a leaf's table holds. Other fields are
/// slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Op {
    Load(u16),
    Store(u16),
    /// a·x
    Times(u16),
    /// a·x + y
    TimesPlus(u16, u16),
    /// a·x + y·z
    Mix(u16, u16, u16),
    /// b
    Belief {
        leaf: u16,
    },
    /// 1 − b
    Disbelief {
        leaf: u16,
    },
    /// b·a
    And {
        leaf: u16,
    },
    /// (1 − b)·a
    AndNot {
        leaf: u16,
    },
    /// b + (1 − b)·a
    Or {
        leaf: u16,
    },
    /// b·a + (1 − b)
    OrNot {
        leaf: u16,
    },
    /// b·a + (1 − b)·x
    If {
        leaf: u16,
        otherwise: u16,
    },
    /// b·x + (1 − b)·a
    Unless {
        leaf: u16,
        then: u16,
    },
}

impl Op {
    /// The leaf whose probability it reads.
    pub fn leaf(self) -> Option<usize> {
        match self {
            Self::Belief { leaf }
            | Self::Disbelief { leaf }
            | Self::And { leaf }
            | Self::AndNot { leaf }
            | Self::Or { leaf }
            | Self::OrNot { leaf }
            | Self::If { leaf, .. }
            | Self::Unless { leaf, .. } => Some(leaf.into()),
            _ => None,
        }
    }

    /// The slot that it reads, in a program without logits.
    pub fn slot(self) -> Option<usize> {
        match self {
            Self::Load(slot)
            | Self::If {
                otherwise: slot, ..
            }
            | Self::Unless { then: slot, .. } => Some(slot.into()),
            _ => None,
        }
    }
}

/// The slots that hold 0 and 1 are numbered as the circuit's ends are. The beliefs and disbeliefs of
/// the leaves that are logits follow.
pub(super) fn sigmoid_slot(leaf: usize) -> usize {
    2 + 2 * leaf
}

#[derive(Clone, Debug)]
pub(super) struct Program {
    /// They leave the last root's value in the accumulator.
    pub ops: Vec<Op>,
    /// The slot of the first root's value, if there are two.
    pub kept: usize,
    pub slots: usize,
}

impl Program {
    /// For one or two nodes of the circuit. `logits` says by leaf whether its table holds them.
    pub fn new(circuit: &Circuit, roots: &[u32], logits: &[bool]) -> Self {
        let mut readers = vec![0; circuit.nodes.len()];
        roots.iter().for_each(|&root| readers[root as usize] += 1);
        for (node, decision) in circuit.nodes.iter().enumerate().skip(2).rev() {
            let is_read = usize::from(readers[node] > 0);
            for next in decision.next {
                readers[next as usize] += is_read;
            }
        }

        let mut builder = Builder {
            circuit,
            logits,
            readers,
            places: vec![None; circuit.nodes.len()],
            program: Self {
                ops: Vec::new(),
                kept: 0,
                slots: sigmoid_slot(logits.len()),
            },
        };
        builder.places[..2].copy_from_slice(&[Some(0), Some(1)]);
        if let [first, _] = *roots {
            builder.program.kept = builder.stored(first).into();
        }
        builder.compute(roots[roots.len() - 1]);
        builder.program
    }
}

struct Builder<'a> {
    circuit: &'a Circuit,
    logits: &'a [bool],
    /// By node, how many others read it.
    readers: Vec<usize>,
    /// By node, its slot once it has one.
    places: Vec<Option<u16>>,
    program: Program,
}

impl Builder<'_> {
    /// Leaves the node's value in the accumulator.
    fn compute(&mut self, node: u32) {
        if let Some(slot) = self.places[node as usize] {
            return self.program.ops.push(Op::Load(slot));
        }

        // One branch goes through the accumulator, and it is best the one that is not stored yet.
        let Decision { var, next } = self.circuit.nodes[node as usize];
        let [low, high] = next;
        let is_stored = |node: u32| self.places[node as usize].is_some();
        let side = high > Circuit::TRUE && (!is_stored(high) || is_stored(low));
        let side = side || next == [Circuit::FALSE, Circuit::TRUE];
        let own = next[usize::from(side)];
        let other = self.stored(next[usize::from(!side)]);

        let is_literal = own <= Circuit::TRUE;
        if !is_literal {
            self.compute(own);
        }
        let op = if self.logits[var as usize] {
            on_logits(var as usize, side, is_literal, other)
        } else {
            on_probabilities(var as u16, side, is_literal, other)
        };
        self.program.ops.push(op);

        if self.readers[node as usize] > 1 {
            self.store(node);
        }
    }

    /// The node's slot. Finding its value overwrites the accumulator.
    fn stored(&mut self, node: u32) -> u16 {
        if self.places[node as usize].is_none() {
            self.compute(node);
        }
        self.places[node as usize].unwrap_or_else(|| self.store(node))
    }

    fn store(&mut self, node: u32) -> u16 {
        let slot = self.program.slots as u16;
        self.program.slots += 1;
        self.program.ops.push(Op::Store(slot));
        *self.places[node as usize].insert(slot)
    }
}

/// The accumulator has the branch on which the leaf is `side`, and the slot `other` the other one.
fn on_logits(leaf: usize, side: bool, is_literal: bool, other: u16) -> Op {
    let weight = |side: bool| (sigmoid_slot(leaf) + usize::from(!side)) as u16;
    match other {
        _ if is_literal => Op::Load(weight(side)),
        0 => Op::Times(weight(side)),
        1 => Op::TimesPlus(weight(side), weight(!side)),
        _ => Op::Mix(weight(side), weight(!side), other),
    }
}

fn on_probabilities(leaf: u16, side: bool, is_literal: bool, other: u16) -> Op {
    match (side, other) {
        (true, _) if is_literal => Op::Belief { leaf },
        (false, _) if is_literal => Op::Disbelief { leaf },
        (true, 0) => Op::And { leaf },
        (false, 0) => Op::AndNot { leaf },
        (true, 1) => Op::OrNot { leaf },
        (false, 1) => Op::Or { leaf },
        (true, otherwise) => Op::If { leaf, otherwise },
        (false, then) => Op::Unless { leaf, then },
    }
}
