//! Propositional formulas in an arena, with constants folded as they are built.

use std::ops::Not;

/// A node of a [`Prop`], or its negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Lit(u32);

impl Lit {
    pub const TRUE: Self = Self(0);
    pub const FALSE: Self = Self(1);

    pub fn node(self) -> usize {
        (self.0 >> 1) as usize
    }

    pub fn is_negated(self) -> bool {
        self.0 & 1 == 1
    }

    /// Negated if `negate`.
    pub fn flip(self, negate: bool) -> Self {
        Self(self.0 ^ u32::from(negate))
    }

    pub fn constant(self) -> Option<bool> {
        (self.node() == 0).then_some(self == Self::TRUE)
    }
}

impl From<bool> for Lit {
    fn from(truth: bool) -> Self {
        Self::FALSE.flip(truth)
    }
}

impl Not for Lit {
    type Output = Self;

    fn not(self) -> Self {
        self.flip(true)
    }
}

/// No part of a node is a constant.
#[derive(Clone, Debug)]
pub(crate) enum Node {
    True,
    Var(u32),
    And(Box<[Lit]>),
    Xor([Lit; 2]),
    /// Between `least` and `most` of the parts hold.
    Count {
        least: usize,
        most: usize,
        parts: Box<[Lit]>,
    },
}

/// About how many running totals must be told apart, to know whether a count is in its range.
pub(crate) fn counting_states((least, most): (usize, usize), parts: usize) -> usize {
    let edge = if most < parts { most } else { least };
    edge.min(parts.saturating_sub(edge))
}

impl Node {
    /// The least and the most of its parts that hold when it does. A variable has no such range.
    pub fn range(&self) -> (usize, usize) {
        match *self {
            Self::Xor(_) => (1, 1),
            Self::Count { least, most, .. } => (least, most),
            _ => (self.parts().len(), self.parts().len()),
        }
    }

    /// It is 0 unless the node is a count.
    pub fn counting_states(&self) -> usize {
        match self {
            Self::Count { parts, .. } => counting_states(self.range(), parts.len()),
            _ => 0,
        }
    }

    pub fn var(&self) -> Option<usize> {
        if let Self::Var(var) = *self {
            Some(var as usize)
        } else {
            None
        }
    }

    pub fn parts(&self) -> &[Lit] {
        match self {
            Self::True | Self::Var(_) => &[],
            Self::Xor(parts) => parts,
            Self::And(parts) | Self::Count { parts, .. } => parts,
        }
    }
}

/// Formulas over variables numbered from 0. A node's parts come before it.
#[derive(Clone, Debug)]
pub(crate) struct Prop {
    nodes: Vec<Node>,
    vars: Vec<Lit>,
}

impl Default for Prop {
    fn default() -> Self {
        Self {
            nodes: vec![Node::True],
            vars: Vec::new(),
        }
    }
}

impl Prop {
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// How many variables have been made.
    pub fn vars(&self) -> usize {
        self.vars.len()
    }

    pub fn clear(&mut self) {
        self.nodes.truncate(1);
        self.vars.clear();
    }

    fn push(&mut self, node: Node) -> Lit {
        self.nodes.push(node);
        Lit((self.nodes.len() as u32 - 1) << 1)
    }

    /// Variable `var`, which is made, with all before it, if it is new.
    pub fn var(&mut self, var: usize) -> Lit {
        while self.vars.len() <= var {
            let lit = self.push(Node::Var(self.vars.len() as u32));
            self.vars.push(lit);
        }
        self.vars[var]
    }

    pub fn and(&mut self, mut parts: Vec<Lit>) -> Lit {
        if parts.contains(&Lit::FALSE) {
            return Lit::FALSE;
        }
        parts.retain(|&part| part != Lit::TRUE);
        match parts[..] {
            [] => Lit::TRUE,
            [only] => only,
            _ => self.push(Node::And(parts.into())),
        }
    }

    pub fn or(&mut self, parts: Vec<Lit>) -> Lit {
        !self.and(parts.into_iter().map(Not::not).collect())
    }

    pub fn implies(&mut self, premise: Lit, conclusion: Lit) -> Lit {
        !self.and(vec![premise, !conclusion])
    }

    pub fn xor(&mut self, a: Lit, b: Lit) -> Lit {
        match (a.constant(), b.constant()) {
            (Some(truth), _) => b.flip(truth),
            (_, Some(truth)) => a.flip(truth),
            _ => self.push(Node::Xor([a, b])),
        }
    }

    /// Between `least` and `most` of the parts hold.
    pub fn count(&mut self, (least, most): (usize, usize), mut parts: Vec<Lit>) -> Lit {
        let held = parts.iter().filter(|&&part| part == Lit::TRUE).count();
        parts.retain(|part| part.constant().is_none());
        let Some(most) = most.checked_sub(held) else {
            return Lit::FALSE;
        };
        match (least.saturating_sub(held), most.min(parts.len())) {
            (least, most) if least > most => Lit::FALSE,
            (0, most) if most == parts.len() => Lit::TRUE,
            (0, 0) => !self.or(parts),
            (1, most) if most == parts.len() => self.or(parts),
            (least, _) if least == parts.len() => self.and(parts),
            (least, most) => self.push(Node::Count {
                least,
                most,
                parts: parts.into(),
            }),
        }
    }

    /// The nodes that `roots` depend on, each after its parts, in the order that a reader meets
    /// them.
    pub fn postorder(&self, roots: &[Lit]) -> Vec<usize> {
        let mut seen = vec![false; self.nodes.len()];
        let mut order = Vec::new();
        let mut stack: Vec<(usize, bool)> = roots
            .iter()
            .rev()
            .map(|root| (root.node(), false))
            .collect();
        while let Some((node, finished)) = stack.pop() {
            if finished {
                order.push(node);
            } else if !std::mem::replace(&mut seen[node], true) {
                stack.push((node, true));
                stack.extend(
                    self.nodes[node]
                        .parts()
                        .iter()
                        .rev()
                        .map(|part| (part.node(), false)),
                );
            }
        }
        order
    }

    /// The conjuncts of `root`, with nested conjunctions flattened.
    pub fn conjuncts(&self, root: Lit) -> Vec<Lit> {
        let mut open = vec![root];
        let mut found = Vec::new();
        while let Some(lit) = open.pop() {
            match &self.nodes[lit.node()] {
                Node::And(parts) if !lit.is_negated() => open.extend(parts.iter().rev()),
                _ if lit == Lit::TRUE => {}
                _ => found.push(lit),
            }
        }
        found
    }

    /// `roots` built again, with each variable `v` replaced by `replacements[v]`.
    pub fn substitute(&mut self, roots: &[Lit], replacements: &[Lit]) -> Vec<Lit> {
        let mut built = vec![Lit::TRUE; self.nodes.len()];
        for index in self.postorder(roots) {
            let node = &self.nodes[index];
            let parts: Vec<Lit> = node
                .parts()
                .iter()
                .map(|part| built[part.node()].flip(part.is_negated()))
                .collect();
            built[index] = match *node {
                Node::True => Lit::TRUE,
                Node::Var(var) => replacements[var as usize],
                Node::And(_) => self.and(parts),
                Node::Xor(_) => self.xor(parts[0], parts[1]),
                Node::Count { least, most, .. } => self.count((least, most), parts),
            };
        }
        roots
            .iter()
            .map(|root| built[root.node()].flip(root.is_negated()))
            .collect()
    }

    /// About how many nodes the circuit of its largest count needs.
    pub fn counting_nodes(&self) -> usize {
        let of = |node: &Node| node.parts().len() * node.counting_states();
        self.nodes.iter().map(of).max().unwrap_or(0)
    }

    /// The truth of `root` when each variable has the value that `truth` gives it.
    pub fn evaluate(&self, root: Lit, truth: impl Fn(usize) -> bool) -> bool {
        let mut values = Vec::with_capacity(root.node() + 1);
        for node in &self.nodes[..=root.node()] {
            let held = node
                .parts()
                .iter()
                .filter(|part| values[part.node()] != part.is_negated())
                .count();
            values.push(match node {
                Node::True => true,
                Node::Var(var) => truth(*var as usize),
                Node::And(parts) => held == parts.len(),
                Node::Xor(_) => held == 1,
                Node::Count { least, most, .. } => (*least..=*most).contains(&held),
            });
        }
        values[root.node()] != root.is_negated()
    }
}
