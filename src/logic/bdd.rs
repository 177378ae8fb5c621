//! Reduced ordered binary decision diagrams with complement edges (Brace, Rudell and Bryant, 1990).
//!
//! The diagrams here live for microseconds or span a million variables, and must give up at a fixed
//! cost. So there is no garbage collection and no recursion, and every step is counted against a
//! budget.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use crate::base::Clock;

/// A Boolean function: a node of a [`Bdd`], or its negation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Edge(u32);

impl Edge {
    pub const TRUE: Self = Self(0);
    pub const FALSE: Self = Self(1);

    /// A dense number for the function; its parts have smaller ones.
    pub fn index(self) -> usize {
        self.0 as usize
    }

    pub fn from_index(index: usize) -> Self {
        Self(index as u32)
    }

    pub fn flip(self, negate: bool) -> Self {
        Self(self.0 ^ u32::from(negate))
    }

    fn is_negated(self) -> bool {
        self.0 & 1 == 1
    }
}

impl std::ops::Not for Edge {
    type Output = Self;

    fn not(self) -> Self {
        self.flip(true)
    }
}

/// The budget ran out, after this many calls of [`Bdd::ite`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct TooLarge(pub usize);

/// The steps of each call that [`Bdd::surplus`] does not count.
const FREE_STEPS: usize = 4;
/// The most calls that are remembered. More would miss the processor's cache at every step.
const COMPUTED_LIMIT: usize = 1 << 19;

/// A level, and the functions where its variable is true and false. The first of them is never
/// negated.
type Decision = (u32, Edge, Edge);

/// No call that is looked up has a constant condition.
const NO_CALL: ([Edge; 3], Edge) = ([Edge::TRUE; 3], Edge::TRUE);

enum Step {
    Expand([Edge; 3]),
    Combine([Edge; 3], u32),
}

pub(crate) struct Bdd {
    /// The variable tested at each level, from the top.
    order: Vec<u32>,
    nodes: Vec<Decision>,
    unique: HashTable<u32>,
    /// Recent calls and their results, each in the one place that its hash names. The length is a
    /// power of two.
    computed: Vec<([Edge; 3], Edge)>,
    taken: usize,
    budget: usize,
    /// A second budget, for the steps beyond a few in each call. It ends a blow-up early in a long
    /// formula.
    pub surplus: usize,
    calls: usize,
    free: usize,
    /// Running out of time counts as running out of steps.
    pub clock: Option<Clock>,
    steps: Vec<Step>,
    results: Vec<Edge>,
}

impl Bdd {
    /// The level of the two constants.
    pub const BOTTOM: u32 = u32::MAX;

    pub fn new(order: Vec<u32>, budget: usize) -> Self {
        Self {
            order,
            nodes: vec![(Self::BOTTOM, Edge::TRUE, Edge::TRUE)],
            unique: HashTable::new(),
            computed: vec![NO_CALL; 32],
            taken: 0,
            budget,
            surplus: usize::MAX,
            calls: 0,
            free: 0,
            clock: None,
            steps: Vec::new(),
            results: Vec::new(),
        }
    }

    /// How many nodes have been made.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    /// The variable tested at each level, from the top.
    pub fn order(&self) -> &[u32] {
        &self.order
    }

    pub fn level(&self, f: Edge) -> u32 {
        self.nodes[f.index() >> 1].0
    }

    /// The variable that `f` tests first, and what is left where it is true and where it is false.
    pub fn split(&self, f: Edge) -> Option<(u32, Edge, Edge)> {
        let (level, high, low) = self.nodes[f.index() >> 1];
        let var = *self.order.get(level as usize)?;
        Some((var, high.flip(f.is_negated()), low.flip(f.is_negated())))
    }

    /// The function that tests `level`, which must be above both branches.
    pub fn decide(&mut self, level: u32, high: Edge, low: Edge) -> Edge {
        if high == low {
            return high;
        }
        let negate = high.is_negated();
        let decision = (level, high.flip(negate), low.flip(negate));
        let nodes = &self.nodes;
        let hash = FxBuildHasher.hash_one(decision);
        let rehash = |&node: &u32| FxBuildHasher.hash_one(nodes[node as usize]);
        let entry = self
            .unique
            .entry(hash, |&node| nodes[node as usize] == decision, rehash);
        let index = *entry.or_insert(nodes.len() as u32).get();
        if index as usize == self.nodes.len() {
            self.nodes.push(decision);
        }
        Edge(index << 1).flip(negate)
    }

    fn branches(&self, f: Edge, level: u32) -> (Edge, Edge) {
        match self.nodes[f.index() >> 1] {
            (top, high, low) if top == level => {
                (high.flip(f.is_negated()), low.flip(f.is_negated()))
            }
            _ => (f, f),
        }
    }

    /// If `f` then `g` else `h`.
    pub fn ite(&mut self, f: Edge, g: Edge, h: Edge) -> Result<Edge, TooLarge> {
        (self.calls, self.free) = (self.calls + 1, FREE_STEPS);
        self.steps.push(Step::Expand([f, g, h]));
        while let Some(step) = self.steps.pop() {
            let result = match step {
                Step::Expand([Edge::TRUE, g, _]) => g,
                Step::Expand([Edge::FALSE, _, h]) => h,
                Step::Expand([_, g, h]) if g == h => g,
                Step::Expand([f, Edge::TRUE, Edge::FALSE]) => f,
                Step::Expand([f, Edge::FALSE, Edge::TRUE]) => !f,
                Step::Expand(call) => match self.computed[self.place(call)] {
                    (same, known) if same == call => known,
                    _ => {
                        self.take_step()?;
                        let level = self
                            .level(call[0])
                            .min(self.level(call[1]))
                            .min(self.level(call[2]));
                        let branches = call.map(|part| self.branches(part, level));
                        self.steps.push(Step::Combine(call, level));
                        self.steps.push(Step::Expand(branches.map(|(_, low)| low)));
                        self.steps
                            .push(Step::Expand(branches.map(|(high, _)| high)));
                        continue;
                    }
                },
                Step::Combine(call, level) => {
                    let low = self.pop();
                    let high = self.pop();
                    let result = self.decide(level, high, low);
                    self.remember(call, result);
                    result
                }
            };
            self.results.push(result);
        }
        Ok(self.pop())
    }

    fn place(&self, call: [Edge; 3]) -> usize {
        FxBuildHasher.hash_one((call[0], call[1], call[2])) as usize & (self.computed.len() - 1)
    }

    fn remember(&mut self, call: [Edge; 3], result: Edge) {
        let place = self.place(call);
        self.computed[place] = (call, result);
    }

    fn take_step(&mut self) -> Result<(), TooLarge> {
        self.taken += 1;
        match self.free {
            0 => self.surplus = self.surplus.saturating_sub(1),
            _ => self.free -= 1,
        }
        if self.taken > self.computed.len() && self.computed.len() < COMPUTED_LIMIT {
            let larger = vec![NO_CALL; 4 * self.computed.len()];
            std::mem::replace(&mut self.computed, larger)
                .into_iter()
                .for_each(|(call, result)| self.remember(call, result));
        }
        let late =
            self.taken.is_multiple_of(1 << 14) && self.clock.as_ref().is_some_and(Clock::expired);
        if late || self.taken > self.budget || self.surplus == 0 {
            Err(TooLarge(self.calls))
        } else {
            Ok(())
        }
    }

    fn pop(&mut self) -> Edge {
        self.results
            .pop()
            .expect("every expansion leaves one result")
    }

    /// The paths from `f` to true as lists of `(variable, value)`. They are disjoint. `None` past
    /// `limit` paths.
    pub fn cubes(&self, f: Edge, limit: usize) -> Option<Vec<Vec<(u32, bool)>>> {
        let mut cubes = Vec::new();
        let mut open = vec![(f, Vec::new())];
        while let Some((f, mut cube)) = open.pop() {
            match self.split(f) {
                Some((var, high, low)) => {
                    open.push((low, [&cube[..], &[(var, false)]].concat()));
                    cube.push((var, true));
                    open.push((high, cube));
                }
                None if f == Edge::FALSE => {}
                None if cubes.len() == limit => return None,
                None => cubes.push(cube),
            }
        }
        Some(cubes)
    }
}
