//! Compiles the conjuncts of groundings into decision diagrams over coins, each shape once.

use rustc_hash::FxHashMap;

use super::coins::Coins;
use crate::base::{Clock, Meter};
use crate::ground::{Grounding, Variable};
use crate::logic::{Circuit, Edge, Effort, Lit, Node, Prop, compile};

/// A coin, as one of a grounding's indicators and a rank among the coins of that one's variable.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    indicator: u32,
    rank: u32,
}

impl Slot {
    #[inline]
    pub fn coin(self, grounding: &Grounding<'_>, coins: &mut Coins<'_>) -> u32 {
        let variable = grounding.indicators[self.indicator as usize].variable;
        coins.first(grounding.variables, variable) + self.rank
    }
}

#[derive(Clone)]
pub(super) enum Compiled<T> {
    Constant(bool),
    /// The number of a shape, and what each of its positions reads.
    Shape(u32, Vec<T>),
}

pub(super) struct Shapes<'a> {
    pub circuits: Vec<Circuit>,
    /// The size of the circuits and their keys.
    pub bytes: usize,
    /// By a conjunct's key, with the conjunct's own variables.
    compiled: FxHashMap<Vec<u32>, Compiled<u32>>,
    clock: &'a Clock,
    meter: Meter<'a>,
}

impl<'a> Shapes<'a> {
    pub fn new(clock: &'a Clock) -> Self {
        Self {
            circuits: Vec::new(),
            bytes: 0,
            compiled: FxHashMap::default(),
            clock,
            meter: Meter::new(clock),
        }
    }

    /// For the conjunct `root` of a grounding at the objects `leading`. `None` if it is too large,
    /// or the time is up.
    pub fn compile(
        &mut self,
        grounding: &Grounding<'_>,
        root: Lit,
        leading: &[u32],
        coins: &mut Coins<'_>,
    ) -> Option<Compiled<Slot>> {
        let mut local = Local::default();
        let root = local.copy(grounding, root);
        let key = local.key(root);
        self.meter.spend(key.len())?;

        let compiled = match self.compiled.get(&key) {
            Some(compiled) => compiled,
            None => {
                // Coins about one inner object are best tested together.
                let rank = |slot: &Slot| {
                    let coin = slot.coin(grounding, coins);
                    let mut objects = coins.objects[coin as usize].into_iter();
                    (objects.find(|object| !leading.contains(object)), coin)
                };
                let ranks = Vec::from_iter(local.slots.iter().map(rank));
                let compiled = self.add(&local.prop, root, &ranks)?;
                self.bytes += 96 + 8 * key.len();
                self.compiled.entry(key).or_insert(compiled)
            }
        };

        Some(match compiled {
            &Compiled::Constant(truth) => Compiled::Constant(truth),
            Compiled::Shape(kind, vars) => {
                let slots = vars.iter().map(|&var| local.slots[var as usize]);
                Compiled::Shape(*kind, slots.collect())
            }
        })
    }

    fn add(
        &mut self,
        prop: &Prop,
        root: Lit,
        ranks: &[(Option<u32>, u32)],
    ) -> Option<Compiled<u32>> {
        (prop.counting_nodes() <= Effort::ANY.steps).then_some(())?;
        let effort = Effort {
            clock: Some(self.clock),
            ..Effort::ANY
        };
        let (bdd, edges) = compile(prop, &[root], |var| ranks[var], effort).ok()?;
        self.meter.spend(16 * bdd.len())?;
        if bdd.split(edges[0]).is_none() {
            return Some(Compiled::Constant(edges[0] == Edge::TRUE));
        }

        let (circuit, vars) = Circuit::compact(&bdd, edges[0]);
        self.bytes += size_of_val(&circuit.nodes[..]);
        self.circuits.push(circuit);
        Some(Compiled::Shape(self.circuits.len() as u32 - 1, vars))
    }
}

/// One conjunct over coins, which are numbered in the order that it meets them.
#[derive(Default)]
struct Local {
    prop: Prop,
    slots: Vec<Slot>,
    /// By variable of the theory and rank.
    vars: FxHashMap<[u32; 2], usize>,
    copies: FxHashMap<usize, Lit>,
}

impl Local {
    fn copy(&mut self, from: &Grounding<'_>, lit: Lit) -> Lit {
        if let Some(copy) = self.copies.get(&lit.node()) {
            return copy.flip(lit.is_negated());
        }

        let node = &from.prop.nodes()[lit.node()];
        let parts = Vec::from_iter(node.parts().iter().map(|&part| self.copy(from, part)));
        let copy = match *node {
            Node::True => Lit::TRUE,
            Node::And(_) => self.prop.and(parts),
            Node::Xor(_) => self.prop.xor(parts[0], parts[1]),
            Node::Count { least, most, .. } => self.prop.count((least, most), parts),
            Node::Var(indicator) => self.indicator(from, indicator),
        };
        self.copies.insert(lit.node(), copy);
        copy.flip(lit.is_negated())
    }

    fn indicator(&mut self, from: &Grounding<'_>, indicator: u32) -> Lit {
        let own = from.indicators[indicator as usize];
        let mut coin = |rank: u32| self.coin(own.variable, Slot { indicator, rank });
        let Variable::Categorical(outcomes) = from.variables.get(own.variable) else {
            return coin(0);
        };

        let coins = outcomes.len() as u32 - 1;
        let ranks = 0..coins.min(own.value + 1);
        let sticks = ranks
            .map(|rank| coin(rank).flip(rank < own.value))
            .collect();
        self.prop.and(sticks)
    }

    fn coin(&mut self, variable: u32, slot: Slot) -> Lit {
        let var = *self.vars.entry([variable, slot.rank]).or_insert_with(|| {
            self.slots.push(slot);
            self.slots.len() - 1
        });
        self.prop.var(var)
    }

    /// The formula as numbers, equal for conjuncts of one shape.
    fn key(&self, root: Lit) -> Vec<u32> {
        let code = |lit: &Lit| 2 * lit.node() as u32 + u32::from(lit.is_negated());
        let mut key = vec![code(&root)];
        for node in self.prop.nodes() {
            match *node {
                Node::True | Node::Var(_) => key.push(0),
                Node::Xor(_) => key.push(1),
                Node::And(ref parts) => key.extend([2, parts.len() as u32]),
                Node::Count {
                    least,
                    most,
                    ref parts,
                } => key.extend([3, least, most, parts.len()].map(|n| n as u32)),
            }
            key.extend(node.parts().iter().map(code));
        }
        key
    }
}
