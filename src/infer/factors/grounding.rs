//! Grounds sentences into a factor graph.
//!
//! The constraints on a few variables share one table. A constraint on many, such as a count, is
//! read by an automaton, whose states are variables too and so keep the factors small. An atom of
//! a recursive definition is such a variable as well.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::graph::{Entry, Factor, Graph, Scope, Value};
use crate::base::{Clock, Meter};
use crate::data::instance::{GroundAtom, Instance};
use crate::data::structure::Args;
use crate::ground::{Grounder, Unfolding};
use crate::infer::special::{Link, Monotone};
use crate::lang::theory::Sentence;
use crate::logic::{Edge, Lit, Node, Prop, compile_in_order};
use crate::query::{each_candidate, each_tuple};

/// The most entries of a table over at most four variables, and of any other.
const NARROW_TABLE: usize = 1 << 20;
const WIDE_TABLE: usize = 1 << 8;
/// The most entries in all, and the most steps that grounding may take.
const ENTRY_LIMIT: usize = 1 << 27;
const STEP_LIMIT: usize = 1 << 27;
/// The most states that an automaton has at one place.
const STATE_LIMIT: usize = 1 << 9;
/// With more factors than this for each variable, the treewidth cannot be small.
const CROWDED: usize = 48;

/// Its methods give `None` once a limit is passed, or the time is up.
pub(super) struct Builder<'a> {
    pub graph: Graph,
    /// Whether some grounding cannot hold.
    pub is_contradictory: bool,
    instance: &'a Instance<'a>,
    grounder: Grounder<'a>,
    meter: Meter<'a>,
    keeps_certain: bool,
    /// Each atom's variable, and the value at which it is true.
    places: FxHashMap<GroundAtom, (u32, u32)>,
    tables: FxHashMap<Scope, usize>,
    entries: usize,
    /// The defined atoms that have a variable, but no factor for their body yet.
    undefined: Vec<GroundAtom>,
}

/// One conjunct of a grounding.
struct Conjunct<'p> {
    prop: &'p Prop,
    root: Lit,
    /// Those that it depends on, each after its parts.
    nodes: Vec<usize>,
    /// Each atom's node, variable and value, in the order of writing.
    reads: Vec<(usize, u32, u32)>,
    /// The entry where it is false.
    otherwise: Entry,
}

impl<'a> Builder<'a> {
    /// With `keeps_certain`, a belief of 0 or 1 is a fact.
    pub fn new(instance: &'a Instance<'a>, keeps_certain: bool, clock: &'a Clock) -> Self {
        let mut grounder = Grounder::new(instance);
        grounder.fold_certain = keeps_certain;
        grounder.unfolding = Unfolding::Nothing;

        Self {
            grounder,
            graph: Graph::default(),
            is_contradictory: false,
            instance,
            meter: Meter::new(clock),
            keeps_certain,
            places: FxHashMap::default(),
            tables: FxHashMap::default(),
            entries: 0,
            undefined: Vec::new(),
        }
    }

    fn spend(&mut self, steps: usize) -> Option<()> {
        self.meter.spend(steps)?;
        let is_crowded = self.graph.factors.len() > CROWDED * self.graph.values.len() + 1024;
        (self.meter.steps <= STEP_LIMIT && self.entries <= ENTRY_LIMIT && !is_crowded).then_some(())
    }

    /// The groundings that can fail.
    pub fn add_candidates(&mut self, sentence: &'a Sentence) -> Option<()> {
        let mut is_within = true;
        each_candidate(self.instance, sentence, &mut |objects| {
            is_within = self.add(sentence, objects).is_some();
            is_within
        });
        is_within.then_some(())
    }

    pub fn add_all(&mut self, sentence: &'a Sentence) -> Option<()> {
        let sizes = self.instance.sizes(sentence);
        let is_done = each_tuple(&sizes, |objects| Ok(self.add(sentence, objects).is_some()));
        is_done.ok()?.then_some(())
    }

    /// The groundings in which `variable` is the object `row`.
    pub fn add_row(&mut self, sentence: &'a Sentence, variable: usize, row: u32) -> Option<()> {
        let mut sizes = self.instance.sizes(sentence);
        sizes[variable] = 1;
        let is_done = each_tuple(&sizes, |objects| {
            let mut objects = Args::from_slice(objects);
            objects[variable] = row;
            Ok(self.add(sentence, &objects).is_some())
        });
        is_done.ok()?.then_some(())
    }

    fn add(&mut self, sentence: &'a Sentence, objects: &[u32]) -> Option<()> {
        self.grounder.clear();
        let root = self.grounder.ground(sentence, objects).ok()?;
        let root = root.unwrap_or(Lit::TRUE);
        self.is_contradictory |= root == Lit::FALSE;
        self.add_formula(root, Entry::Fails)
    }

    /// Ties each defined atom that the sentences have read to its body, which may read others.
    pub fn add_definitions(&mut self) -> Option<()> {
        while let Some(atom) = self.undefined.pop() {
            let definition = self.instance.open_definition(atom.relation)?;
            let grounder = &mut self.grounder;
            grounder.clear();
            let body = grounder.ground(&definition.sentence, &self.instance.args(atom));
            let body = body.ok()??;
            let head = grounder.variable(atom);
            let agrees = !grounder.prop.xor(body, head);
            self.add_formula(agrees, Entry::Excluded)?;
        }
        Some(())
    }

    /// Of the grounder's formula `root`.
    fn add_formula(&mut self, root: Lit, otherwise: Entry) -> Option<()> {
        // The formula is lent out, since the factors are added through `self`.
        let prop = std::mem::take(&mut self.grounder.prop);
        let outcome = self.add_conjuncts(&prop, root, otherwise);
        self.grounder.prop = prop;
        outcome
    }

    fn add_conjuncts(&mut self, prop: &Prop, root: Lit, otherwise: Entry) -> Option<()> {
        self.spend(64 + 8 * prop.nodes().len())?;
        if root.constant().is_some() {
            return Some(());
        }

        for root in prop.conjuncts(root) {
            let nodes = prop.postorder(&[root]);
            self.spend(prop.nodes().len() / 16 + nodes.len())?;
            let atoms = nodes
                .iter()
                .filter_map(|&node| Some((node, prop.nodes()[node].var()?)));
            let reads = atoms.map(|(node, var)| {
                let (variable, value) = self.place(self.grounder.atoms()[var]);
                (node, variable, value)
            });
            let reads = reads.collect();
            self.require(&Conjunct {
                prop,
                root,
                nodes,
                reads,
                otherwise,
            })?;
        }
        Some(())
    }

    /// The first outcome of a categorical variable to be met brings the others with it.
    fn place(&mut self, atom: GroundAtom) -> (u32, u32) {
        if let Some(&place) = self.places.get(&atom) {
            return place;
        }
        let instance = self.instance;
        if instance.open_definition(atom.relation).is_some() {
            let place = (self.graph.values.len() as u32, 1);
            self.graph.values.push(smallvec![Value::State; 2]);
            self.places.insert(atom, place);
            self.undefined.push(atom);
            return place;
        }

        let mut outcomes = instance.outcomes(atom);
        outcomes.retain(|&outcome| {
            let belief = instance.belief(outcome.relation, &instance.args(outcome));
            belief.is_some_and(|belief| !self.keeps_certain || belief.certain() != Some(false))
        });
        let values = match outcomes[..] {
            [] => smallvec![Value::Truth(atom, false), Value::Truth(atom, true)],
            _ => outcomes.into_iter().map(Value::Outcome).collect(),
        };

        let variable = self.graph.values.len() as u32;
        self.graph.values.push(values);
        for (value, number) in self.graph.values[variable as usize].iter().zip(0..) {
            self.places
                .extend(value.atom().map(|atom| (atom, (variable, number))));
        }
        self.places[&atom]
    }

    fn require(&mut self, conjunct: &Conjunct<'_>) -> Option<()> {
        let mut scope: Scope = conjunct.reads.iter().map(|read| read.1).collect();
        scope.sort_unstable();
        scope.dedup();

        let sizes = scope.iter().map(|&variable| self.graph.size(variable));
        let limit = if scope.len() <= 4 {
            NARROW_TABLE
        } else {
            WIDE_TABLE
        };
        if sizes.fold(1, usize::saturating_mul) <= limit {
            self.tabulate(conjunct, scope)
        } else {
            self.by_automaton(conjunct)
        }
    }

    /// The number of the factor on these variables, which ascend.
    fn table(&mut self, scope: Scope) -> usize {
        *self.tables.entry(scope).or_insert_with_key(|scope| {
            let entries = scope
                .iter()
                .map(|&variable| self.graph.size(variable))
                .product();
            self.entries += entries;
            self.graph.factors.push(Factor {
                scope: scope.clone(),
                table: vec![Entry::Holds; entries],
            });
            self.graph.factors.len() - 1
        })
    }

    /// The values that the conjunct does not mention are alike to it, so it is evaluated once for
    /// all of them.
    fn tabulate(&mut self, conjunct: &Conjunct<'_>, scope: Scope) -> Option<()> {
        let classes_of = |&variable: &u32| {
            let is_read = |value: &u32| {
                conjunct
                    .reads
                    .iter()
                    .any(|read| (read.1, read.2) == (variable, *value))
            };
            let (read, unread): (Scope, Scope) =
                (0..self.graph.size(variable) as u32).partition(is_read);
            let singles = read.into_iter().map(|value| smallvec![value]);
            Vec::from_iter(singles.chain(Some(unread).filter(|unread| !unread.is_empty())))
        };
        let classes: Vec<Vec<Scope>> = scope.iter().map(classes_of).collect();
        let counts: Vec<usize> = classes.iter().map(Vec::len).collect();
        let positions: Vec<usize> = conjunct
            .reads
            .iter()
            .map(|read| scope.partition_point(|&variable| variable < read.1))
            .collect();

        let sizes: Vec<usize> = scope
            .iter()
            .map(|&variable| self.graph.size(variable))
            .collect();
        let factor = self.table(scope);
        let mut truths = vec![true; conjunct.root.node() + 1];
        let mut visit = |choice: &[u32]| {
            let class = |position: usize| &classes[position][choice[position] as usize][..];
            for (&(node, _, value), &position) in conjunct.reads.iter().zip(&positions) {
                truths[node] = class(position)[0] == value;
            }

            let mut marked = 0;
            if !conjunct.holds(&mut truths) {
                let classes: smallvec::SmallVec<[_; 8]> = (0..sizes.len()).map(class).collect();
                let table = &mut self.graph.factors[factor].table;
                marked = mark(table, &sizes, &classes, conjunct.otherwise);
            }
            self.spend(conjunct.nodes.len() + marked)
        };
        let is_done = each_tuple(&counts, |choice| Ok(visit(choice).is_some()));
        is_done.ok()?.then_some(())
    }

    /// The states are the nodes of a decision diagram that reads the variables as they are written.
    fn by_automaton(&mut self, conjunct: &Conjunct<'_>) -> Option<()> {
        let mut variables = Vec::new();
        let mut ranks = FxHashMap::default();
        for &(_, variable, _) in &conjunct.reads {
            ranks.entry(variable).or_insert_with(|| {
                variables.push(variable);
                variables.len() - 1
            });
        }
        let mut reads = conjunct.reads.clone();
        reads.sort_by_key(|read| ranks[&read.1]);

        let nodes = conjunct.prop.nodes();
        let order = reads
            .iter()
            .filter_map(|read| Some(nodes[read.0].var()? as u32));
        let budget = 64 * STATE_LIMIT + 64 * conjunct.nodes.len();
        let (bdd, roots) =
            compile_in_order(conjunct.prop, &[conjunct.root], order.collect(), budget).ok()?;
        self.spend(nodes.len() / 4 + 16 * bdd.len())?;

        let step = |mut state: Edge, place: usize, value: u32| {
            while let Some((_, high, low)) = bdd.split(state) {
                let (_, variable, own) = reads[bdd.level(state) as usize];
                if variable != variables[place] {
                    break;
                }
                state = if own == value { high } else { low };
            }
            state
        };
        let last = |state| {
            if state == Edge::TRUE {
                Entry::Holds
            } else {
                conjunct.otherwise
            }
        };
        self.automaton(&variables, roots[0], step, last)
    }

    /// Requires that an automaton accepts these variables. `step` takes a state, a place among the
    /// variables, and that one's value. `last` gives the entry of a final state.
    fn automaton<S: Copy + Eq + Hash>(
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
                let table = reached.into_iter().map(last).collect();
                self.graph.factors.push(Factor { scope, table });
                break;
            }

            let mut numbers = FxHashMap::default();
            states.clear();
            for &state in &reached {
                numbers.entry(state).or_insert_with(|| {
                    states.push(state);
                    states.len() - 1
                });
            }
            (states.len() <= STATE_LIMIT).then_some(())?;
            self.entries += reached.len() * states.len();
            self.spend(8 * reached.len() + reached.len() * states.len() / 16)?;

            let mut table = vec![Entry::Excluded; reached.len() * states.len()];
            for (row, state) in table.chunks_mut(states.len()).zip(&reached) {
                row[numbers[state]] = Entry::Holds;
            }
            let next = self.graph.values.len() as u32;
            self.graph
                .values
                .push(smallvec![Value::State; states.len()]);
            scope.push(next);
            let scope = std::mem::replace(&mut scope, smallvec![next]);
            self.graph.factors.push(Factor { scope, table });
        }
        Some(())
    }

    /// A monotone rule has a grounding for every pair, but one pass along its order checks them all.
    pub fn add_monotone(&mut self, monotone: &Monotone) -> Option<()> {
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        enum Seen {
            Nothing,
            /// A true atom among those that tie with this one.
            Level,
            /// One further down the order.
            Below,
            Violation,
        }

        for chain in monotone.chains() {
            let variables: Vec<u32> = chain.iter().map(|&(atom, _)| self.place(atom).0).collect();
            let step = |seen: Seen, place: usize, value: u32| {
                let is_tied = chain[place].1 == Link::Tied;
                let must_equal = is_tied && !monotone.is_strict;
                match (seen, value == 1) {
                    (Seen::Violation, _) => Seen::Violation,
                    (Seen::Nothing, false) => Seen::Nothing,
                    (Seen::Nothing, true) if must_equal => Seen::Violation,
                    (Seen::Nothing, true) => Seen::Level,
                    (Seen::Level, _) if is_tied && monotone.is_strict => Seen::Level,
                    (_, true) => Seen::Below,
                    (_, false) => Seen::Violation,
                }
            };
            let last = |seen| match seen {
                Seen::Violation => Entry::Fails,
                _ => Entry::Holds,
            };
            self.automaton(&variables, Seen::Nothing, step, last)?;
        }
        Some(())
    }
}

impl Conjunct<'_> {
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
