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
use super::bind::empty;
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

impl Graph {
    /// Of the atoms whose beliefs `keep` takes. `None` past the limit.
    fn new(table: &Table<'_>, keep: impl Fn(Belief) -> bool) -> Option<Self> {
        let (size, keep) = (table.shape[0], |value: f64| {
            !value.is_nan()
                && keep(Belief {
                    value,
                    scale: table.scale,
                })
        });
        let offsets: Vec<u64> = match table.is_sparse() && keep(table.fill) {
            true => (0..table.cells())
                .filter(|&offset| keep(table.raw(&table.args(offset))))
                .take(PAIR_LIMIT + 1)
                .collect(),
            false => table
                .entries()
                .filter(|entry| keep(entry.1))
                .map(|entry| entry.0)
                .take(PAIR_LIMIT + 1)
                .collect(),
        };
        (offsets.len() <= PAIR_LIMIT).then_some(())?;
        let edges = || {
            offsets
                .iter()
                .map(|offset| ((offset / size as u64) as u32, (offset % size as u64) as u32))
        };
        let mut graph = DiGraph::<(), ()>::with_capacity(size, offsets.len());
        (0..size).for_each(|_| _ = graph.add_node(()));
        graph.extend_with_edges(edges());
        let members: Vec<Vec<u32>> = petgraph::algo::kosaraju_scc(&graph)
            .into_iter()
            .map(|nodes| nodes.into_iter().map(|node| node.index() as u32).collect())
            .collect();
        let (mut component, mut starts) = (vec![0; size], vec![0; size + 1]);
        members.iter().zip(0..).for_each(|(objects, number)| {
            objects
                .iter()
                .for_each(|&object| component[object as usize] = number)
        });
        edges().for_each(|(from, _)| starts[from as usize + 1] += 1);
        (0..size).for_each(|object| starts[object + 1] += starts[object]);
        Some(Self {
            starts,
            targets: edges().map(|edge| edge.1).collect(),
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
        let (mut reached, mut stamps, mut pairs) =
            (Vec::<Vec<u32>>::new(), vec![usize::MAX; size], 0);
        for (own, members) in self.members.iter().enumerate() {
            let mut next: Vec<u32> = members
                .iter()
                .flat_map(|&member| self.next(member))
                .map(|&target| self.component[target as usize])
                .collect();
            // The nearest first: it has often reached the others already.
            next.sort_unstable_by(|a, b| b.cmp(a));
            let mut all = Vec::new();
            for other in next.into_iter().map(|other| other as usize) {
                if stamps[self.members[other][0] as usize] != own {
                    let beyond = self.members[other]
                        .iter()
                        .chain(reached.get(other).into_iter().flatten());
                    all.extend(beyond.filter(|&&object| {
                        std::mem::replace(&mut stamps[object as usize], own) != own
                    }));
                }
            }
            pairs = Some(pairs + all.len() * members.len()).filter(|&pairs| pairs <= PAIR_LIMIT)?;
            all.sort_unstable();
            reached.push(all);
        }
        let row = |from: usize| {
            reached[self.component[from] as usize]
                .iter()
                .map(move |&to| from as u64 * size as u64 + u64::from(to))
        };
        Some((0..size).flat_map(row).collect())
    }

    /// The edges of a shortest path of one or more steps.
    pub fn path(&self, from: u32, to: u32) -> Option<Vec<[u32; 2]>> {
        let (mut before, mut queue) = (rustc_hash::FxHashMap::default(), VecDeque::from([from]));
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
        let (table, shape) = (&self.tables[of], self.tables[relation].shape.clone());
        let too_many = |what: &str, help: &str| {
            let (name, limit) = (
                printable(self.theory.relations[of].name()),
                thousands(PAIR_LIMIT as u128),
            );
            Error::limit(format!("`{name}+` passes the size limit of {limit} {what}")).help(help)
        };
        let graph = |table: &Table<'_>, keep: fn(Belief) -> bool| {
            Graph::new(table, keep).map(Arc::new).ok_or_else(|| {
                too_many(
                    "possible edges",
                    &format!(
                        "list fewer, and pass {} for the others",
                        option("missing").of(0)
                    ),
                )
            })
        };
        let numbers = || {
            table
                .entries()
                .map(|entry| entry.1)
                .chain(table.sparse().map(|_| table.fill))
        };
        let is_certain = numbers().all(|value| {
            value.is_nan()
                || Belief {
                    value,
                    scale: table.scale,
                }
                .certain()
                .is_some()
        });

        let crisp = graph(self.crisp(of), Belief::holds)?;
        let possible = if is_certain {
            crisp.clone()
        } else {
            graph(table, |belief| belief.certain() != Some(false))?
        };
        let held = crisp.closure(shape.len()).ok_or_else(|| {
            too_many(
                "pairs",
                "only `R+(a, a)`, as in `R is acyclic`, has no such limit",
            )
        })?;
        let held = Table::of_facts(shape.clone(), held, 1.0);
        let doubtful = (!is_certain).then(|| match possible.closure(shape.len()) {
            Some(offsets) => Table::of_facts(shape, offsets, 0.5),
            None => Table {
                fill: 0.5,
                ..empty(shape)
            },
        });
        (self.tables[relation], self.likeliest[relation]) =
            match doubtful.filter(|table| table.stored() > 0 || table.fill > 0.0) {
                Some(table) => (table, Some(held)),
                None => (held, None),
            };
        self.indexes[relation] = Default::default();
        self.paths.insert(
            relation,
            Arc::new(Paths {
                of,
                possible,
                crisp,
                is_open: self.likeliest[relation].is_some(),
            }),
        );
        Ok(())
    }

    /// After the beliefs have changed.
    pub(super) fn retrace(&mut self) -> Result<()> {
        self.paths
            .clone()
            .into_iter()
            .try_for_each(|(relation, paths)| self.trace(relation, paths.of))
    }

    pub fn open_paths(&self, relation: usize) -> Option<&Paths> {
        self.paths
            .get(&relation)
            .map(Arc::as_ref)
            .filter(|paths| paths.is_open)
    }

    pub fn has_open_paths(&self, sentence: &crate::Sentence) -> bool {
        !self.paths.is_empty()
            && sentence
                .atoms()
                .iter()
                .any(|atom| self.open_paths(atom.relation).is_some())
    }

    /// The same beliefs, as if just the paths that count as true were certain to exist.
    pub fn with_crisp_paths(&self) -> Instance<'_> {
        let mut instance = self.view(self.theory, self.constants.clone());
        for (relation, _) in instance.paths.drain() {
            (instance.tables[relation], instance.likeliest[relation]) =
                (self.crisp(relation).borrowed(), None);
        }
        instance
    }
}
