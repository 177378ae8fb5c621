//! A constraint on many variables, such as a count, as an automaton that reads them in turn. Its
//! states are variables too, which keeps the factors small.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::conjunct::{Conjunct, Read};
use super::encoding::Encoder;
use super::graph::{Entry, Factor, Scope, Table, Value};
use crate::logic::{Edge, compile_in_order};

/// The most states that an automaton has at one place, and that its counts have in all.
const STATE_LIMIT: usize = 1 << 12;
const COUNTING_LIMIT: usize = 1 << 22;
/// The steps that a diagram may take, besides those for its formula and its counts.
const DIAGRAM_STEPS: usize = 1 << 15;

impl Encoder<'_> {
    /// The states are the nodes of a decision diagram that reads the variables as they are written.
    pub fn by_automaton(&mut self, conjunct: &Conjunct<'_>, otherwise: Entry) -> Option<()> {
        // A larger count would be refused only after its diagram was built.
        let nodes = conjunct.prop.nodes();
        let mut counting = 0;
        for node in conjunct.nodes.iter().map(|&node| &nodes[node]) {
            counting += node.counting_states() * node.parts().len();
            (node.counting_states() <= STATE_LIMIT && counting <= COUNTING_LIMIT).then_some(())?;
        }

        let mut variables = Vec::new();
        let mut ranks = FxHashMap::default();
        for &Read { variable, .. } in &conjunct.reads {
            ranks.entry(variable).or_insert_with(|| {
                variables.push(variable);
                variables.len() - 1
            });
        }
        let mut reads = conjunct.reads.clone();
        reads.sort_by_key(|read| ranks[&read.variable]);

        let order = reads.iter().map(|read| read.indicator as u32);
        let budget = DIAGRAM_STEPS + 64 * conjunct.nodes.len() + 2 * counting;
        let clock = Some(self.meter.clock);
        let (bdd, roots) = compile_in_order(
            conjunct.prop,
            &[conjunct.root],
            order.collect(),
            budget,
            clock,
        )
        .ok()?;
        self.spend(nodes.len() / 4 + 16 * bdd.len())?;

        let step = |mut state: Edge, place: usize, value: u32| {
            while let Some((_, high, low)) = bdd.split(state) {
                let read = reads[bdd.level(state) as usize];
                if read.variable != variables[place] {
                    break;
                }
                state = if read.value == value { high } else { low };
            }
            state
        };
        let last = |state| {
            if state == Edge::TRUE {
                Entry::Holds
            } else {
                otherwise
            }
        };
        self.automaton(&variables, roots[0], step, last)
    }

    /// Requires that an automaton accepts these variables. `step` takes a state, a place among the
    /// variables, and that one's value. `last` gives the entry of a final state.
    pub fn automaton<S: Copy + Eq + Hash>(
        &mut self,
        variables: &[u32],
        start: S,
        step: impl Fn(S, usize, u32) -> S,
        last: impl Fn(S) -> Entry,
    ) -> Option<()> {
        let mut states = vec![start];
        let mut scope = Scope::new();
        for (place, &variable) in variables.iter().enumerate() {
            let values = 0..self.graph.size(variable) as u32;
            let steps = states
                .iter()
                .flat_map(|&state| values.clone().map(move |value| (state, value)));
            let reached: Vec<S> = steps
                .map(|(state, value)| step(state, place, value))
                .collect();
            scope.push(variable);

            if place + 1 == variables.len() {
                let table = Table::Entries(reached.into_iter().map(last).collect());
                self.graph.factors.push(Factor { scope, table });
                break;
            }

            let mut numbers = FxHashMap::default();
            states.clear();
            let number = |state: S| {
                *numbers.entry(state).or_insert_with(|| {
                    states.push(state);
                    states.len() as u32 - 1
                })
            };
            let next: Vec<u32> = reached.into_iter().map(number).collect();
            (states.len() <= STATE_LIMIT).then_some(())?;
            self.bytes += size_of_val(&next[..]) + states.len() * size_of::<Value>();
            self.spend(8 * next.len())?;

            let table = Table::Steps {
                next,
                values: states.len(),
            };
            let state = self.graph.values.len() as u32;
            self.graph
                .values
                .push(smallvec![Value::State; states.len()]);
            scope.push(state);
            let scope = std::mem::replace(&mut scope, smallvec![state]);
            self.graph.factors.push(Factor { scope, table });
        }
        Some(())
    }
}
