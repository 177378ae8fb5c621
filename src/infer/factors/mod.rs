//! Exact inference where the treewidth is small: chains, trees, carries and narrow grids.
//!
//! The theory is [grounded](grounding) into a [factor graph](graph). Each of its components gets an
//! [order](order) of its variables, in which they are [eliminated](eliminate), and that is kept as a
//! [circuit](circuit). If the theory constrains each row of a table by itself, just one row is
//! grounded, and all share its circuits.

mod automaton;
mod backtrack;
mod circuit;
mod conjunct;
mod eliminate;
mod encoding;
mod graph;
mod grounding;
#[cfg(feature = "python")]
mod levels;
mod order;

use std::collections::BTreeSet;

use rayon::prelude::*;

use backtrack::backtrack;
pub(super) use circuit::SumProduct;
use eliminate::eliminate;
use graph::Graph;
pub(crate) use graph::Value;
use grounding::Builder;
#[cfg(feature = "python")]
pub(crate) use levels::Level;
use order::elimination_order;

use super::Monotone;
use super::optimise::{Failure, Found, Prices};
use crate::base::{Chance, Clock, Meter, Wide};
use crate::data::instance::{GroundAtom, Instance};
use crate::engine::Engine;
use crate::lang::theory::Sentence;
use crate::query::separate::Separator;

/// The most entries of a component's tables: for each of its variables, and in all. Past the first,
/// a search that propagates is usually quicker.
const ENTRIES_EACH: f64 = 2e5;
const ENTRY_LIMIT: f64 = 1e8;
/// The most steps that grounding may take.
const STEP_LIMIT: usize = 1 << 27;
/// The most atoms that the groundings of one row may mention.
const ROW_LIMIT: f64 = 1e9;
/// The most assignments to a sentence's leading variables in a row that is grounded by itself.
const UNLIKE_ROW_LIMIT: f64 = 1e4;
/// Such rows are grounded in so many groups side by side, each within the limits of one graph.
const ROW_GROUPS: usize = 8;
/// With more groundings than this for each of a sentence's atoms, the treewidth is not small.
const GROUNDINGS_EACH: f64 = 20.0;

type Marginals = Vec<(GroundAtom, f64)>;

/// Which components get a circuit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    /// Those whose treewidth is small.
    Narrow,
    /// Also those that have few solutions. Their chance may then not be known to full precision.
    Searched,
    #[cfg(test)]
    OnlySearched,
}

/// One component of the first row.
pub(crate) struct Tree {
    pub circuit: SumProduct,
    graph: Graph,
    /// Empty if the circuit comes from a search.
    order: Vec<u32>,
}

/// A *part* is one tree in one row. They are numbered row by row.
pub(crate) struct JunctionTrees {
    trees: Vec<Tree>,
    /// Whether every component has a tree. If not, nothing here speaks of the others.
    pub is_whole: bool,
    /// Whether some grounding cannot hold.
    pub is_contradictory: bool,
    /// The sort whose objects are the rows, if there is one. If not, all is one row.
    pub sort: Option<usize>,
    rows: usize,
    /// By relation, how far apart two rows' atoms are.
    strides: Vec<u64>,
}

impl JunctionTrees {
    /// With `keep_certain`, a belief of 0 or 1 may be taken as a fact. `None` if the groundings are
    /// too many or too crowded, or the time is up.
    pub fn new<'a>(
        instance: &'a Instance<'a>,
        sentences: &[&'a Sentence],
        keep_certain: bool,
        reach: Reach,
        clock: &'a Clock,
    ) -> Option<Self> {
        if sentences.iter().any(|own| is_unsuited(instance, own)) {
            return None;
        }

        let separator = separator(instance, sentences);
        let mut builder = Builder::new(instance, keep_certain && separator.is_none(), clock);
        for (number, &sentence) in sentences.iter().enumerate() {
            let has_certain_fill = instance.reads(sentence, |own| own.certain_fill().is_some());
            if let Some(separator) = &separator {
                builder.add_row(sentence, separator.variables[number], 0)?;
            } else if let Some(monotone) = Monotone::new(instance, sentence) {
                builder.add_monotone(&monotone)?;
            } else if keep_certain || !has_certain_fill {
                builder.add_candidates(sentence)?;
            } else {
                builder.add_all(sentence)?;
            }
        }

        let mut trees = Self::of_graph(builder, reach, clock)?;
        if let Some(separator) = separator {
            trees.sort = Some(separator.sort);
            trees.rows = instance.size(separator.sort);
            trees.strides = separator.strides(instance);
        }
        Some(trees)
    }

    /// For a theory of rows that differ in their facts: just the rows whose likeliest values break a
    /// rule. That is all that the best solution needs.
    pub fn of_violated_rows<'a>(
        instance: &'a Instance<'a>,
        keep_certain: bool,
        clock: &'a Clock,
    ) -> Option<Self> {
        let sentences = &instance.theory.sentences;
        let separator =
            Separator::of_unlike_rows(instance).filter(|_| Separator::find(instance).is_none())?;
        let rows = instance.size(separator.sort);
        let is_small = |own: &Sentence| {
            let tuples: f64 = instance
                .sizes(own)
                .iter()
                .map(|&size| size as f64)
                .product();
            tuples <= UNLIKE_ROW_LIMIT * rows as f64
        };
        if rows < 2 || !sentences.iter().all(is_small) {
            return None;
        }

        let violated = Engine::new(instance, clock).violated_groundings().ok()?;
        let by_sentence = violated.iter().zip(&separator.variables);
        let rows = by_sentence.flat_map(|(own, &row)| own.iter().map(move |objects| objects[row]));

        let rows = Vec::from_iter(BTreeSet::from_iter(rows));

        let of_group = |group: &[u32]| {
            let mut builder = Builder::new(instance, keep_certain, clock);
            for &row in group {
                for (sentence, &variable) in sentences.iter().zip(&separator.variables) {
                    builder.add_row(sentence, variable, row)?;
                }
            }
            Self::of_graph(builder, Reach::Narrow, clock)
        };
        let groups = rows.par_chunks(rows.len().div_ceil(ROW_GROUPS).max(1));
        let mut all = of_group(&[])?;
        for own in groups.map(of_group).collect::<Option<Vec<_>>>()? {
            all.trees.extend(own.trees);
            all.is_whole &= own.is_whole;
            all.is_contradictory |= own.is_contradictory;
        }
        Some(all)
    }

    /// As one row.
    fn of_graph(builder: Builder<'_>, reach: Reach, clock: &Clock) -> Option<Self> {
        let is_contradictory = builder.is_contradictory;
        let components = builder.finish()?.components();
        let count = components.len();
        let trees: Vec<Tree> = components
            .into_par_iter()
            .filter_map(|graph| Tree::new(graph, reach, clock))
            .collect();

        (!clock.expired()).then(|| Self {
            is_whole: trees.len() == count,
            trees,
            is_contradictory,
            sort: None,
            rows: 1,
            strides: Vec::new(),
        })
    }

    /// Whether it is known that no world is a solution, whatever the beliefs that were not taken as
    /// facts.
    pub fn is_impossible(&self) -> bool {
        self.is_contradictory || self.trees.iter().any(|tree| !tree.circuit.has_solution())
    }

    /// How many parts there are.
    pub fn len(&self) -> usize {
        self.rows * self.trees.len()
    }

    /// How many parts one row has.
    #[cfg(feature = "python")]
    pub fn in_row(&self) -> usize {
        self.trees.len()
    }

    pub fn tree(&self, part: usize) -> &Tree {
        &self.trees[part % self.trees.len()]
    }

    /// The values of a part's variables, as its circuit numbers them.
    pub fn values(&self, part: usize) -> Vec<Value> {
        let row = (part / self.trees.len()) as u64;
        let shifted = |atom: GroundAtom| GroundAtom {
            offset: atom.offset
                + self
                    .strides
                    .get(atom.relation)
                    .map_or(0, |stride| row * stride),
            ..atom
        };
        let own = |value: &Value| match *value {
            Value::Truth(atom, truth) => Value::Truth(shifted(atom), truth),
            Value::Outcome(atom) => Value::Outcome(shifted(atom)),
            Value::State => Value::State,
        };
        self.tree(part)
            .graph
            .values
            .iter()
            .flatten()
            .map(own)
            .collect()
    }

    /// Every atom that some part has.
    pub fn atoms(&self) -> impl Iterator<Item = GroundAtom> {
        (0..self.len())
            .flat_map(|part| self.values(part))
            .filter_map(Value::atom)
    }

    /// What to call a part: by its row, or else by its first atom.
    pub fn name(&self, instance: &Instance<'_>, part: usize) -> String {
        if let Some(sort) = self.sort {
            return instance.domains[sort]
                .name(part / self.trees.len())
                .into_owned();
        }
        let first = self.values(part).into_iter().filter_map(Value::atom).min();
        first.map_or_else(String::new, |atom| {
            instance.show(atom.relation, &instance.args(atom))
        })
    }

    fn weights(&self, instance: &Instance<'_>, part: usize) -> Vec<Wide> {
        let values = self.values(part).into_iter();
        values.map(|value| value.weight(instance)).collect()
    }

    /// What `answer` gives for each part, in order. `None` if the time runs out.
    fn each<T: Send>(&self, clock: &Clock, answer: impl Fn(usize) -> T + Sync) -> Option<Vec<T>> {
        // The clock is asked once for a run of small parts.
        let answer = |part: usize| {
            let is_due = part.is_multiple_of(64) || self.tree(part).circuit.size() > 1 << 10;
            (!(is_due && clock.expired())).then(|| answer(part))
        };
        (0..self.len()).into_par_iter().map(answer).collect()
    }

    /// The chance that every part holds, with both p and q to full relative precision.
    pub fn chance(&self, instance: &Instance<'_>, clock: &Clock) -> Option<Chance> {
        if self.is_contradictory {
            return Some(Chance::FALSE);
        }
        let weights = self.each(clock, |part| {
            self.tree(part)
                .circuit
                .weight(&self.weights(instance, part))
        })?;
        let p = weights.into_iter().fold(Wide::ONE, |all, own| all * own);

        // Each variable may have added a rounding error to p.
        let variables = self
            .trees
            .iter()
            .map(|tree| tree.graph.values.len())
            .sum::<usize>()
            * self.rows;
        let q = 1.0 - p.to_f64();
        if q > (1e-3 + 1e-6 * variables as f64).min(0.5) {
            return Some(Chance { p, q: Wide::new(q) });
        }

        let with_failures =
            |tree: &Tree| eliminate(&tree.graph, &tree.order, true, &mut Meter::new(clock));
        let circuits: Vec<SumProduct> = self
            .trees
            .par_iter()
            .map(with_failures)
            .collect::<Option<_>>()?;
        let chances = self.each(clock, |part| {
            circuits[part % circuits.len()].chance(&self.weights(instance, part))
        })?;
        Some(chances.into_iter().fold(Chance::TRUE, Chance::and))
    }

    /// By part, each atom's probability given that the part holds; or `None` if it cannot hold.
    pub fn marginals(
        &self,
        instance: &Instance<'_>,
        clock: &Clock,
    ) -> Option<Vec<Option<Marginals>>> {
        self.each(clock, |part| {
            let (_, shares) = self
                .tree(part)
                .circuit
                .marginals(&self.weights(instance, part))?;
            let pairs = self.values(part).into_iter().zip(shares);
            Some(
                pairs
                    .filter_map(|(value, share)| Some((value.atom()?, share.min(1.0))))
                    .collect(),
            )
        })
    }

    pub fn cheapest(&self, prices: &Prices<'_>, clock: &Clock) -> Result<Found, Failure> {
        let parts = self.each(clock, |part| self.cheapest_of(part, prices));
        let parts = parts
            .ok_or(Failure::Exhausted)?
            .into_iter()
            .collect::<Option<Vec<_>>>();
        let mut flips = parts
            .filter(|_| !self.is_contradictory)
            .ok_or(Failure::Impossible)?
            .concat();
        flips.par_sort_unstable();
        Ok(Found { flips, gap: None })
    }

    /// The atoms that a part's cheapest solution flips.
    fn cheapest_of(&self, part: usize, prices: &Prices<'_>) -> Option<Vec<GroundAtom>> {
        let values = self.values(part);
        // By value, the cost of taking it, if that is a flip. A tie goes to the fewest flips.
        let price = |value: &Value| {
            let (atom, truth) = match *value {
                Value::Truth(atom, truth) => (atom, truth),
                Value::Outcome(atom) => (atom, true),
                Value::State => return 0.0,
            };
            let (likelier, cost) = prices.of(atom);
            if truth == likelier {
                0.0
            } else {
                cost.max(1e-13)
            }
        };
        let costs: Vec<f64> = values.iter().map(price).collect();

        let mut is_taken = vec![false; values.len()];
        for value in self.tree(part).circuit.cheapest(&costs)?.0 {
            is_taken[value] = true;
        }
        let flipped = |((value, is_taken), cost): ((Value, bool), f64)| match value {
            Value::Truth(atom, _) if is_taken && cost > 0.0 => Some(atom),
            Value::Outcome(atom) if is_taken == (cost > 0.0) => Some(atom),
            _ => None,
        };
        Some(
            values
                .into_iter()
                .zip(is_taken)
                .zip(costs)
                .filter_map(flipped)
                .collect(),
        )
    }
}

impl Tree {
    fn new(graph: Graph, reach: Reach, clock: &Clock) -> Option<Self> {
        let limit = match reach {
            Reach::Narrow | Reach::Searched => {
                ENTRY_LIMIT.min(ENTRIES_EACH * graph.values.len() as f64)
            }
            #[cfg(test)]
            Reach::OnlySearched => 0.0,
        };
        let order = elimination_order(&graph, limit, &mut Meter::new(clock));
        let circuit = match &order {
            Some(order) => eliminate(&graph, order, false, &mut Meter::new(clock))?,
            None if reach == Reach::Narrow => return None,
            None => backtrack(&graph, &mut Meter::new(clock))?,
        };
        Some(Self {
            circuit,
            graph,
            order: order.unwrap_or_default(),
        })
    }

    /// How many values each variable has.
    pub fn sizes(&self) -> impl Iterator<Item = usize> {
        self.graph.values.iter().map(|values| values.len())
    }
}

fn is_unsuited(instance: &Instance<'_>, sentence: &Sentence) -> bool {
    is_hopeless(instance, sentence) || has_paths(instance, sentence)
}

/// Whether the sentence reads a closure of uncertain edges, through a definition or not.
fn has_paths(instance: &Instance<'_>, sentence: &Sentence) -> bool {
    let is_open = |relation: usize| instance.open_paths(relation).is_some();
    sentence.atoms().iter().any(|atom| {
        is_open(atom.relation)
            || instance
                .theory
                .all_inputs(atom.relation)
                .into_iter()
                .any(is_open)
    })
}

/// Whether a sentence plainly ties each atom to too many others, so that grounding it would only
/// waste time. Facts, sparse tables and categorical variables can each leave it few factors.
fn is_hopeless(instance: &Instance<'_>, sentence: &Sentence) -> bool {
    let theory = instance.theory;
    let is_plain = |relation: usize| {
        let table = &instance.tables[relation];
        !theory.relations[relation].given
            && theory.categorical_of(relation).is_none()
            && !table.skips()
            && table.certain_fill().is_none()
    };
    let cells = theory
        .beliefs_read(sentence)
        .into_iter()
        .map(|own| instance.tables[own].cells() as f64);
    sentence.atoms().iter().all(|atom| is_plain(atom.relation))
        && instance.assignments(sentence) > GROUNDINGS_EACH * cells.sum::<f64>().max(64.0)
}

/// The rows, if the sentences are those of the theory and it has several.
fn separator(instance: &Instance<'_>, sentences: &[&Sentence]) -> Option<Separator> {
    let all = &instance.theory.sentences;
    let is_same =
        |(own, other): (&Sentence, &&Sentence)| own.body == other.body && own.guard == other.guard;
    (all.len() == sentences.len() && all.iter().zip(sentences).all(is_same)).then_some(())?;

    let separator = Separator::find(instance)?;
    let rows = instance.size(separator.sort);
    // The unlisted atoms of a sparse table are best left out, and differ from row to row.
    let is_sparse = |sentence: &Sentence| {
        let beliefs = instance.theory.beliefs_read(sentence).into_iter();
        beliefs
            .map(|relation| &instance.tables[relation])
            .any(|table| table.certain_fill().is_some())
    };
    let suits =
        rows > 1 && instance.ground_size() <= ROW_LIMIT * rows as f64 && !all.iter().any(is_sparse);
    suits.then_some(separator)
}
