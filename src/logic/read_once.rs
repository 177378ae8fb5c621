//! Formulas that read no variable twice. Their parts are independent, so they need no circuit.

use super::counting::{count_between, posteriors_between};
use super::{Lit, Node, Prop};
use crate::base::{Chance, Wide};

impl Prop {
    /// The chance of `root`. `None` if it reads some variable twice.
    pub fn read_once(&self, root: Lit, coin: impl Fn(usize) -> Chance) -> Option<Chance> {
        let chances = self.chances_of_nodes(root, coin)?;
        Some(chance_of(&chances, root))
    }

    /// Each variable that `root` reads, with its probability given that `root` holds. `None` if it
    /// reads one twice or cannot hold, or if the chances are too extreme.
    pub fn read_once_posteriors(
        &self,
        root: Lit,
        coin: impl Fn(usize) -> Chance,
    ) -> Option<Vec<(usize, f64)>> {
        let chances = self.chances_of_nodes(root, coin)?;
        (!chance_of(&chances, root).p.is_zero()).then_some(())?;

        // Given a node's value, its parts are independent of all that is above it. Each literal
        // waits with its posteriors of being false and true.
        let mut waiting = vec![(root, [0.0, 1.0])];
        let mut found = Vec::new();
        while let Some((lit, mut posteriors)) = waiting.pop() {
            if lit.is_negated() {
                posteriors.reverse();
            }
            let node = &self.nodes()[lit.node()];
            if let Some(var) = node.var() {
                found.push((var, posteriors[1]));
            }
            let parts = node.parts();
            if parts.is_empty() {
                continue;
            }

            let (least, most) = node.range();
            let events = Vec::from_iter(parts.iter().map(|&part| chance_of(&chances, part)));
            let own = posteriors_between(least, most, &events, posteriors)?;
            waiting.extend(parts.iter().copied().zip(own));
        }
        Some(found)
    }

    /// The chance of `root`, and by variable the size of its loss's derivative by that logit. `None` if
    /// it reads some variable twice, or has a count.
    pub fn read_once_influences(&self, root: Lit, coins: &[Chance]) -> Option<(Chance, Vec<f64>)> {
        let chances = self.chances_of_nodes(root, |var| coins[var])?;
        let whole = chance_of(&chances, root);
        let mut found = vec![0.0; coins.len()];

        // Each literal waits with the size of the derivative by its probability.
        let mut waiting = Vec::from_iter((!whole.p.is_zero()).then(|| (root, Wide::ONE / whole.p)));
        while let Some((lit, slope)) = waiting.pop() {
            let own = chance_of(&chances, lit.flip(lit.is_negated()));
            match &self.nodes()[lit.node()] {
                // Nothing sways what is certain.
                _ if own.p.is_zero() || own.q.is_zero() => {}
                Node::True => {}
                Node::Var(var) => found[*var as usize] = (slope * own.p * own.q).to_f64(),
                Node::And(parts) => {
                    let slope = slope * own.p;
                    let of = |&part: &Lit| (part, slope / chance_of(&chances, part).p);
                    waiting.extend(parts.iter().map(of));
                }
                &Node::Xor([a, b]) => {
                    for (part, other) in [(a, b), (b, a)] {
                        let Chance { p, q } = chance_of(&chances, other);
                        let lean = (p.to_f64() - q.to_f64()).abs();
                        waiting.push((part, slope * Wide::new(lean)));
                    }
                }
                Node::Count { .. } => return None,
            }
        }
        Some((whole, found))
    }

    pub fn is_read_once(&self, root: Lit) -> bool {
        self.nodes_read_once(root).is_some()
    }

    /// By node up to `root`, whether that depends on it. `None` if it does so in two ways.
    fn nodes_read_once(&self, root: Lit) -> Option<Vec<bool>> {
        let mut is_read = vec![false; root.node() + 1];
        is_read[root.node()] = true;
        for index in (0..=root.node()).rev() {
            if !is_read[index] {
                continue;
            }
            for part in self.nodes()[index].parts() {
                let was_read = std::mem::replace(&mut is_read[part.node()], true);
                (!was_read).then_some(())?;
            }
        }
        Some(is_read)
    }

    /// By node, its chance if `root` depends on it.
    pub(super) fn chances_of_nodes(
        &self,
        root: Lit,
        coin: impl Fn(usize) -> Chance,
    ) -> Option<Vec<Option<Chance>>> {
        let is_read = self.nodes_read_once(root)?;
        let mut chances = Vec::with_capacity(is_read.len());
        for (node, is_read) in self.nodes().iter().zip(is_read) {
            let of = |&part: &Lit| chance_of(&chances, part);
            let chance = is_read.then(|| match node {
                Node::True => Chance::TRUE,
                Node::Var(var) => coin(*var as usize),
                Node::And(parts) => parts.iter().map(of).fold(Chance::TRUE, Chance::and),
                Node::Xor([a, b]) => of(a).choose(!of(b), of(b)),
                Node::Count { least, most, parts } => {
                    count_between(*least, *most, &Vec::from_iter(parts.iter().map(of)))
                }
            });
            chances.push(chance);
        }
        Some(chances)
    }
}

pub(super) fn chance_of(chances: &[Option<Chance>], lit: Lit) -> Chance {
    let chance = chances[lit.node()].expect("a part comes before its reader");
    chance.of(!lit.is_negated())
}
