//! One conjunct of a grounding, and the values that it forbids.

use smallvec::{SmallVec, smallvec};

use super::STEP_LIMIT;
use super::graph::{Entry, Scope};
use crate::base::Meter;
use crate::logic::{Lit, Node, Prop};
use crate::query::each_tuple;

/// An atom of a conjunct.
#[derive(Clone, Copy)]
pub(super) struct Read {
    pub node: usize,
    /// Its number among the grounding's indicators.
    pub indicator: usize,
    /// Of the graph.
    pub variable: u32,
    pub value: u32,
}

pub(super) struct Conjunct<'p> {
    pub prop: &'p Prop,
    pub root: Lit,
    /// Those that it depends on, each after its parts.
    pub nodes: Vec<usize>,
    /// In the order of writing.
    pub reads: Vec<Read>,
}

/// The values at which a conjunct fails. They serve every grounding of its form.
pub(super) struct Nogoods {
    /// For each of its variables, the number of an indicator that is about it.
    pub indicators: SmallVec<[usize; 4]>,
    /// For each, its values in classes that are alike to the conjunct.
    classes: Vec<Vec<Scope>>,
    /// For each way to fail, a class of each variable.
    failures: Vec<u32>,
}

impl Conjunct<'_> {
    /// `variables` has the first read of each, with how many values it has.
    pub fn nogoods(&self, variables: &[(Read, usize)], meter: &mut Meter<'_>) -> Option<Nogoods> {
        let classes = variables
            .iter()
            .map(|(read, size)| self.classes(read.variable, *size));
        let classes = Vec::from_iter(classes);
        let position = |read: &Read| {
            variables
                .iter()
                .position(|(own, _)| own.variable == read.variable)
        };
        let positions: Vec<usize> = self.reads.iter().map(position).collect::<Option<_>>()?;

        let mut failures = Vec::new();
        let mut truths = vec![true; self.root.node() + 1];
        let counts = Vec::from_iter(classes.iter().map(Vec::len));
        let is_done = each_tuple(&counts, |choice| {
            for (read, &position) in self.reads.iter().zip(&positions) {
                truths[read.node] = classes[position][choice[position] as usize][0] == read.value;
            }
            if !self.holds(&mut truths) {
                failures.extend(choice);
            }
            Ok(meter.spend(self.nodes.len()).is_some() && meter.steps <= STEP_LIMIT)
        });

        is_done.ok()?.then(|| Nogoods {
            indicators: variables.iter().map(|(read, _)| read.indicator).collect(),
            classes,
            failures,
        })
    }

    /// Each value that is read is a class by itself, and the rest are one more.
    fn classes(&self, variable: u32, size: usize) -> Vec<Scope> {
        let is_read = |&value: &u32| {
            let mut reads = self.reads.iter();
            reads.any(|read| read.variable == variable && read.value == value)
        };
        let (read, unread): (Scope, Scope) = (0..size as u32).partition(is_read);

        let singles = read.into_iter().map(|value| smallvec![value]);
        singles
            .chain(Some(unread).filter(|unread| !unread.is_empty()))
            .collect()
    }

    /// `truths` has those of its atoms, by node.
    fn holds(&self, truths: &mut [bool]) -> bool {
        for &number in &self.nodes {
            let node = &self.prop.nodes()[number];
            let is_held = |part: &&Lit| truths[part.node()] != part.is_negated();
            let held = node.parts().iter().filter(is_held).count();
            truths[number] = match *node {
                Node::True | Node::Var(_) => continue,
                Node::And(ref parts) => held == parts.len(),
                Node::Xor(_) => held == 1,
                Node::Count { least, most, .. } => (least..=most).contains(&held),
            };
        }
        truths[self.root.node()] != self.root.is_negated()
    }
}

impl Nogoods {
    /// Marks them in a table, whose axes are its variables in this `order`, with these `sizes`. Gives
    /// how many entries that was.
    pub fn mark(
        &self,
        table: &mut [Entry],
        order: &[usize],
        sizes: &[usize],
        entry: Entry,
    ) -> usize {
        let mark_one = |choice: &[u32]| {
            let class = |&position: &usize| &self.classes[position][choice[position] as usize][..];
            let classes: SmallVec<[_; 8]> = order.iter().map(class).collect();
            mark(table, sizes, &classes, entry)
        };
        self.failures.chunks(order.len()).map(mark_one).sum()
    }
}

/// Marks the entries of a table at which each variable has a value in its class. Gives their number.
fn mark(table: &mut [Entry], sizes: &[usize], classes: &[&[u32]], entry: Entry) -> usize {
    let Some((class, later)) = classes.split_first() else {
        table[0] = table[0].max(entry);
        return 1;
    };
    let stride = table.len() / sizes[0];
    let within = |&value: &u32| {
        let part = &mut table[value as usize * stride..][..stride];
        mark(part, &sizes[1..], later, entry)
    };
    class.iter().map(within).sum()
}
