//! Closures. A closure's table lists the paths that can exist, and its crisp table those that count
//! as true.
//!
//! Where the edges are certain that is all there is to know. Otherwise the closure is *open*: the
//! number in its table means nothing, and the grounder or a sample of worlds must look at the
//! edges.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use petgraph::graph::DiGraph;

use super::Instance;
use super::tables::empty;
use crate::base::option;
use crate::base::text::{printable, thousands};
use crate::data::structure::Table;
use crate::{Belief, Error, Result};

/// The most edges, and the most pairs that paths may join.
const PAIR_LIMIT: usize = 30_000_000;

pub(crate) struct Graph {
    /// Where each object's edges begin, and one entry more for the end.
    starts: Vec<usize>,
    pub targets: Vec<u32>,
    /// By object, its strongly connected component. An edge never leads to a later one.
    pub component: Vec<u32>,
    members: Vec<Vec<u32>>,
}

pub(crate) struct Paths {
    /// The relation of the edges.
    pub of: usize,
    /// The edges whose belief is above 0, and those that count as true.
    pub possible: Arc<Graph>,
    pub crisp: Arc<Graph>,
    pub is_open: bool,
}

/// The offsets of the atoms whose beliefs `keep` takes, ascending. `None` past the limit.
fn edge_offsets(table: &Table<'_>, keep: impl Fn(Belief) -> bool) -> Option<Vec<u64>> {
    let is_edge = |value: f64| !value.is_nan() && keep(table.as_belief(value));
    let offsets: Vec<u64> = if table.is_sparse() && is_edge(table.fill) {
        (0..table.cells())
            .filter(|&offset| is_edge(table.raw(&table.args(offset))))
            .take(PAIR_LIMIT + 1)
            .collect()
    } else {
        table
            .entries()
            .filter(|&(_, value)| is_edge(value))
            .map(|(offset, _)| offset)
            .take(PAIR_LIMIT + 1)
            .collect()
    };
    (offsets.len() <= PAIR_LIMIT).then_some(offsets)
}

/// Whether every edge is certainly there, certainly absent, or skipped.
fn is_certain(table: &Table<'_>) -> bool {
    let listed = table.entries().map(|(_, value)| value);
    let unlisted = table.sparse().map(|_| table.fill);
    listed
        .chain(unlisted)
        .all(|value| value.is_nan() || table.as_belief(value).certain().is_some())
}

impl Graph {
    /// Of the atoms whose beliefs `keep` takes. `None` past the limit.
    fn new(table: &Table<'_>, keep: impl Fn(Belief) -> bool) -> Option<Self> {
        let size = table.shape[0];
        let offsets = edge_offsets(table, keep)?;
        let edges = || {
            offsets
                .iter()
                .map(|offset| ((offset / size as u64) as u32, (offset % size as u64) as u32))
        };

        let mut graph = DiGraph::<(), ()>::with_capacity(size, offsets.len());
        for _ in 0..size {
            graph.add_node(());
        }
        graph.extend_with_edges(edges());

        let members: Vec<Vec<u32>> = petgraph::algo::kosaraju_scc(&graph)
            .into_iter()
            .map(|nodes| nodes.into_iter().map(|node| node.index() as u32).collect())
            .collect();
        let mut component = vec![0; size];
        for (objects, number) in members.iter().zip(0..) {
            for &object in objects {
                component[object as usize] = number;
            }
        }

        // The offsets ascend, so the edges are grouped by their source already.
        let mut starts = vec![0; size + 1];
        for (from, _) in edges() {
            starts[from as usize + 1] += 1;
        }
        for object in 0..size {
            starts[object + 1] += starts[object];
        }

        Some(Self {
            starts,
            targets: edges().map(|(_, to)| to).collect(),
            component,
            members,
        })
    }

    /// The places in `targets` of an object's edges.
    pub fn edges(&self, from: u32) -> Range<usize> {
        self.starts[from as usize]..self.starts[from as usize + 1]
    }

    pub fn next(&self, from: u32) -> &[u32] {
        &self.targets[self.edges(from)]
    }

    fn is_on_cycle(&self, object: u32) -> bool {
        self.members[self.component[object as usize] as usize].len() > 1
            || self.next(object).contains(&object)
    }

    /// The offsets of a closure with so many arguments. `None` past the limit.
    fn closure(&self, arity: usize) -> Option<Vec<u64>> {
        let size = self.component.len();
        if arity == 1 {
            return Some(
                (0..size as u32)
                    .filter(|&object| self.is_on_cycle(object))
                    .map(u64::from)
                    .collect(),
            );
        }

        let reached = self.reached()?;
        let row = |from: usize| {
            reached[self.component[from] as usize]
                .iter()
                .map(move |&to| from as u64 * size as u64 + u64::from(to))
        };
        Some((0..size).flat_map(row).collect())
    }

    /// By component, the objects that one or more steps lead to, ascending. `None` past the limit.
    fn reached(&self) -> Option<Vec<Vec<u32>>> {
        let mut reached: Vec<Vec<u32>> = Vec::new();
        // By object, the last component that was found to reach it.
        let mut stamps = vec![usize::MAX; self.component.len()];
        let mut pairs = 0;

        for (own, members) in self.members.iter().enumerate() {
            let mut successors: Vec<u32> = members
                .iter()
                .flat_map(|&member| self.next(member))
                .map(|&target| self.component[target as usize])
                .collect();
            // The nearest first: it has often reached the others already.
            successors.sort_unstable_by(|a, b| b.cmp(a));

            let mut objects = Vec::new();
            for other in successors.into_iter().map(|other| other as usize) {
                if stamps[self.members[other][0] as usize] == own {
                    continue;
                }
                let beyond = reached.get(other).into_iter().flatten();
                for &object in self.members[other].iter().chain(beyond) {
                    if stamps[object as usize] != own {
                        stamps[object as usize] = own;
                        objects.push(object);
                    }
                }
            }

            pairs += objects.len() * members.len();
            if pairs > PAIR_LIMIT {
                return None;
            }
            objects.sort_unstable();
            reached.push(objects);
        }
        Some(reached)
    }

    /// The edges of a shortest path of one or more steps.
    pub fn path(&self, from: u32, to: u32) -> Option<Vec<[u32; 2]>> {
        let mut before = rustc_hash::FxHashMap::default();
        let mut queue = VecDeque::from([from]);
        while !before.contains_key(&to) {
            let object = queue.pop_front()?;
            for &next in self
                .next(object)
                .iter()
                .filter(|&&next| self.component[next as usize] >= self.component[to as usize])
            {
                before.entry(next).or_insert_with(|| {
                    queue.push_back(next);
                    object
                });
            }
        }
        let back = |edge: &[u32; 2]| (edge[0] != from).then(|| [before[&edge[0]], edge[0]]);
        let mut edges: Vec<[u32; 2]> =
            std::iter::successors(Some([before[&to], to]), back).collect();
        edges.reverse();
        Some(edges)
    }
}

impl Instance<'_> {
    /// Fills in the tables of a closure. An edge that is skipped is absent.
    pub(super) fn trace(&mut self, relation: usize, of: usize) -> Result<()> {
        let edges = &self.tables[of];
        let shape = self.tables[relation].shape.clone();
        let is_certain = is_certain(edges);
        let graph = |table: &Table<'_>, keep: fn(Belief) -> bool| {
            Graph::new(table, keep).map(Arc::new).ok_or_else(|| {
                let zero = option("missing").of(0);
                self.too_many(of, "possible edges")
                    .help(format!("list fewer, and pass {zero} for the others"))
            })
        };

        let crisp = graph(self.crisp(of), Belief::holds)?;
        let possible = if is_certain {
            crisp.clone()
        } else {
            graph(edges, |belief| belief.certain() != Some(false))?
        };

        let held = crisp.closure(shape.len()).ok_or_else(|| {
            self.too_many(of, "pairs")
                .help("only `R+(a, a)`, as in `R is acyclic`, has no such limit")
        })?;
        let held = Table::of_facts(shape.clone(), held, 1.0);

        // If the possible paths are too many to list, every pair is taken to have one.
        let doubtful = (!is_certain).then(|| match possible.closure(shape.len()) {
            Some(offsets) => Table::of_facts(shape, offsets, 0.5),
            None => Table {
                fill: 0.5,
                ..empty(shape)
            },
        });
        let doubtful = doubtful.filter(|table| table.stored() > 0 || table.fill > 0.0);

        let is_open = doubtful.is_some();
        if let Some(doubtful) = doubtful {
            self.tables[relation] = doubtful;
            self.likeliest[relation] = Some(held);
        } else {
            self.tables[relation] = held;
            self.likeliest[relation] = None;
        }
        self.indexes[relation] = Default::default();
        self.paths.insert(
            relation,
            Arc::new(Paths {
                of,
                possible,
                crisp,
                is_open,
            }),
        );
        Ok(())
    }

    fn too_many(&self, edges: usize, what: &str) -> Error {
        let name = printable(self.theory.relations[edges].name());
        let limit = thousands(PAIR_LIMIT as u128);
        Error::limit(format!("`{name}+` passes the size limit of {limit} {what}"))
    }

    pub fn open_paths(&self, relation: usize) -> Option<&Paths> {
        self.paths
            .get(&relation)
            .map(Arc::as_ref)
            .filter(|paths| paths.is_open)
    }
}
