//! Variable elimination (Dechter, 1999), kept as a circuit so that it is done only once.
//!
//! Each variable in turn is summed out of the factors and messages that read it, which leaves a
//! message on their other variables. Here a message's entries are nodes of the circuit. Those that
//! no solution has are left out, and those that are the same sum are one.

use std::hash::BuildHasher;

use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::circuit::SumProduct;
use super::graph::{Entry, Graph, Scope, Table};
use crate::base::Meter;

/// The most numbers in a circuit, which keeps it within 256 MiB.
const SIZE_LIMIT: usize = 1 << 26;

struct Message {
    scope: Scope,
    /// In row-major order.
    nodes: Vec<u32>,
}

/// What is multiplied before a variable is summed out.
#[derive(Default)]
struct Bucket {
    factors: Vec<usize>,
    messages: Vec<Message>,
}

/// The graph must be connected. With `failures`, the circuit has the worlds that are no solutions
/// too, each with a factor [`SumProduct::FAILURE`].
pub(super) fn eliminate(
    graph: &Graph,
    order: &[u32],
    failures: bool,
    meter: &mut Meter<'_>,
) -> Option<SumProduct> {
    let mut ranks = vec![0; order.len()];
    for (rank, &variable) in order.iter().enumerate() {
        ranks[variable as usize] = rank;
    }
    let first_of = |scope: &Scope| scope.iter().map(|&own| ranks[own as usize]).min();
    let mut buckets: Vec<Bucket> = order.iter().map(|_| Bucket::default()).collect();
    for (number, factor) in graph.factors.iter().enumerate() {
        buckets[first_of(&factor.scope)?].factors.push(number);
    }

    let first_values = graph.first_values();
    let mut summer = Summer {
        graph,
        failures,
        circuit: SumProduct::new(),
        known: HashTable::new(),
    };
    for (rank, &variable) in order.iter().enumerate() {
        let bucket = std::mem::take(&mut buckets[rank]);
        let message = summer.sum_out(
            variable,
            first_values[variable as usize] as u32,
            &bucket,
            meter,
        )?;
        match first_of(&message.scope) {
            Some(later) => buckets[later].messages.push(message),
            None => return Some(summer.circuit.rooted_at(message.nodes[0])),
        }
    }
    None
}

struct Summer<'a> {
    graph: &'a Graph,
    failures: bool,
    circuit: SumProduct,
    /// The nodes of the message in hand, by their terms.
    known: HashTable<u32>,
}

/// A place in a table that moves with the assignment.
struct Cursor {
    place: usize,
    /// For each variable of the message, and then for the one that is summed out.
    strides: Vec<usize>,
}

impl Summer<'_> {
    fn sum_out(
        &mut self,
        variable: u32,
        first_value: u32,
        bucket: &Bucket,
        meter: &mut Meter<'_>,
    ) -> Option<Message> {
        let graph = self.graph;
        let factors = bucket
            .factors
            .iter()
            .map(|&factor| &graph.factors[factor].scope);
        let scopes = factors.chain(bucket.messages.iter().map(|message| &message.scope));
        let mut scope: Scope = scopes
            .clone()
            .flatten()
            .copied()
            .filter(|&own| own != variable)
            .collect();
        scope.sort_unstable();
        scope.dedup();

        let cursor = |own: &Scope| {
            let stride = |wanted: &u32| {
                let later = own
                    .iter()
                    .position(|other| other == wanted)
                    .map(|at| &own[at + 1..]);
                later.map_or(0, |later| {
                    later.iter().map(|&other| graph.size(other)).product()
                })
            };
            Cursor {
                place: 0,
                strides: scope.iter().chain([&variable]).map(stride).collect(),
            }
        };
        let mut cursors: Vec<Cursor> = scopes.map(cursor).collect();
        let sizes: Vec<usize> = scope.iter().map(|&own| graph.size(own)).collect();
        let mut assignment = vec![0; sizes.len()];

        // A step of an automaton leaves its next state only one value.
        let steps = bucket
            .factors
            .iter()
            .enumerate()
            .find_map(|(number, &factor)| {
                let factor = &graph.factors[factor];
                match &factor.table {
                    Table::Steps { next, .. } if factor.decided() == Some(variable) => {
                        Some((number, next))
                    }
                    _ => None,
                }
            });

        self.known.clear();
        let mut nodes = Vec::new();
        let mut terms = Vec::new();
        for _ in 0..sizes.iter().product() {
            let values = match steps {
                Some((number, next)) => {
                    let only = next[cursors[number].place / graph.size(variable)] as usize;
                    only..only + 1
                }
                None => 0..graph.size(variable),
            };
            meter.spend(values.len() * cursors.len() / 4 + 1)?;
            terms.clear();
            for value in values {
                self.add_term(bucket, &cursors, value, first_value, &mut terms);
            }
            nodes.push(self.node(&terms, bucket.messages.len() + usize::from(self.failures)));
            advance(&mut assignment, &sizes, &mut cursors);
        }
        (self.circuit.size() <= SIZE_LIMIT).then_some(Message { scope, nodes })
    }

    /// Adds the product for one value of the variable, unless it is 0.
    #[inline]
    fn add_term(
        &self,
        bucket: &Bucket,
        cursors: &[Cursor],
        value: usize,
        first_value: u32,
        terms: &mut Vec<u32>,
    ) {
        let mut places = cursors
            .iter()
            .map(|own| own.place + value * own.strides[own.strides.len() - 1]);
        let mut entry = Entry::Holds;
        for (&factor, place) in bucket.factors.iter().zip(places.by_ref()) {
            entry = entry.max(self.graph.factors[factor].table.get(place));
        }
        if entry == Entry::Excluded || entry == Entry::Fails && !self.failures {
            return;
        }

        let start = terms.len();
        terms.push(first_value + value as u32);
        for (message, place) in bucket.messages.iter().zip(places) {
            if message.nodes[place] == SumProduct::ZERO {
                return terms.truncate(start);
            }
            terms.push(message.nodes[place]);
        }
        if self.failures {
            terms.push(if entry == Entry::Fails {
                SumProduct::FAILURE
            } else {
                SumProduct::ONE
            });
        }
    }

    fn node(&mut self, terms: &[u32], children: usize) -> u32 {
        if terms.is_empty() {
            return SumProduct::ZERO;
        }
        let circuit = &mut self.circuit;
        let hash = FxBuildHasher.hash_one(terms);
        if let Some(&node) = self
            .known
            .find(hash, |&node| circuit.numbers_of(node) == terms)
        {
            return node;
        }

        let node = circuit.push(terms, children);
        self.known.insert_unique(hash, node, |&node| {
            FxBuildHasher.hash_one(circuit.numbers_of(node))
        });
        node
    }
}

/// Moves on to the next assignment in row-major order.
fn advance(assignment: &mut [usize], sizes: &[usize], cursors: &mut [Cursor]) {
    for position in (0..sizes.len()).rev() {
        assignment[position] += 1;
        if assignment[position] < sizes[position] {
            cursors
                .iter_mut()
                .for_each(|own| own.place += own.strides[position]);
            return;
        }
        assignment[position] = 0;
        cursors
            .iter_mut()
            .for_each(|own| own.place -= own.strides[position] * (sizes[position] - 1));
    }
}
