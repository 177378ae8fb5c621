//! Encodes groundings as factors.
//!
//! The constraints on a few variables share one table, and one on many gets an
//! [automaton](super::automaton). An atom of a recursive definition is a variable that the others
//! decide.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::STEP_LIMIT;
use super::conjunct::{Conjunct, Nogoods, Read};
use super::graph::{Entry, Factor, Graph, Scope, Table, Value};
use crate::base::{Clock, Meter};
use crate::data::instance::{GroundAtom, Instance};
use crate::ground::{Grounding, Variable, Variables};
use crate::logic::Lit;

/// The most entries of a table over at most four variables, and of any other.
const NARROW_TABLE: usize = 1 << 20;
const WIDE_TABLE: usize = 1 << 8;
/// The most bytes in all.
const MEMORY_LIMIT: usize = 1 << 27;
/// With more factors than this for each variable, the treewidth cannot be small.
const CROWDED: usize = 48;

/// Its methods give `None` once a limit is passed, or the time is up.
pub(super) struct Encoder<'a> {
    pub graph: Graph,
    /// Of all the tables, and of the states of automata.
    pub bytes: usize,
    /// The defined atoms that have a variable, but no factor for their body yet.
    pub undefined: Vec<GroundAtom>,
    pub meter: Meter<'a>,
    instance: &'a Instance<'a>,
    /// By variable of the ground theory, that of the graph.
    variables: Vec<Option<u32>>,
    tables: FxHashMap<Scope, usize>,
    /// Those of each conjunct, for the forms that need no automaton.
    by_form: FxHashMap<usize, Rc<[Nogoods]>>,
}

impl<'a> Encoder<'a> {
    pub fn new(instance: &'a Instance<'a>, clock: &'a Clock) -> Self {
        Self {
            graph: Graph::default(),
            bytes: 0,
            undefined: Vec::new(),
            meter: Meter::new(clock),
            instance,
            variables: Vec::new(),
            tables: FxHashMap::default(),
            by_form: FxHashMap::default(),
        }
    }

    pub fn spend(&mut self, steps: usize) -> Option<()> {
        self.meter.spend(steps)?;
        let is_crowded = self.graph.factors.len() > CROWDED * self.graph.values.len() + 1024;
        (self.meter.steps <= STEP_LIMIT && self.bytes <= MEMORY_LIMIT && !is_crowded).then_some(())
    }

    /// The graph's variable for one of the ground theory's.
    pub fn variable(&mut self, variables: &Variables<'_>, variable: u32) -> u32 {
        if let Some(&Some(own)) = self.variables.get(variable as usize) {
            return own;
        }

        let values = match variables.get(variable) {
            Variable::Bernoulli(atom) if self.instance.open_definition(atom.relation).is_some() => {
                self.undefined.push(atom);
                smallvec![Value::State; 2]
            }
            Variable::Bernoulli(atom) => {
                smallvec![Value::Truth(atom, false), Value::Truth(atom, true)]
            }
            Variable::Categorical(outcomes) => {
                outcomes.iter().copied().map(Value::Outcome).collect()
            }
        };
        let own = self.graph.values.len() as u32;
        self.graph.values.push(values);

        self.variables.resize(variables.len(), None);
        self.variables[variable as usize] = Some(own);
        own
    }

    /// `otherwise` is the entry where the grounding is false.
    pub fn add(&mut self, grounding: &Grounding<'_>, otherwise: Entry) -> Option<()> {
        self.spend(8 * grounding.prop.nodes().len())?;
        if grounding.root.constant().is_some() {
            return Some(());
        }
        if let Some(known) = grounding
            .form
            .and_then(|form| self.by_form.get(&form))
            .cloned()
        {
            return known
                .iter()
                .try_for_each(|nogoods| self.forbid(grounding, nogoods, otherwise));
        }

        let mut kept = grounding.form.map(|form| (form, Vec::new()));
        for root in grounding.prop.conjuncts(grounding.root) {
            let conjunct = self.conjunct(grounding, root)?;
            let Some(variables) = self.few_variables(&conjunct) else {
                self.by_automaton(&conjunct, otherwise)?;
                kept = None;
                continue;
            };

            let nogoods = conjunct.nogoods(&variables, &mut self.meter)?;
            self.forbid(grounding, &nogoods, otherwise)?;
            if let Some((_, kept)) = &mut kept {
                kept.push(nogoods);
            }
        }
        self.by_form
            .extend(kept.map(|(form, kept)| (form, kept.into())));
        Some(())
    }

    fn conjunct<'g>(&mut self, grounding: &Grounding<'g>, root: Lit) -> Option<Conjunct<'g>> {
        let prop = grounding.prop;
        let nodes = prop.postorder(&[root]);
        self.spend(prop.nodes().len() / 16 + nodes.len())?;

        let read = |&node: &usize| {
            let indicator = prop.nodes()[node].var()?;
            let own = grounding.indicators[indicator];
            Some(Read {
                node,
                indicator,
                variable: self.variable(grounding.variables, own.variable),
                value: own.value,
            })
        };
        Some(Conjunct {
            prop,
            root,
            reads: nodes.iter().filter_map(read).collect(),
            nodes,
        })
    }

    /// The first read of each variable, and how many values it has, if they fit in one table.
    fn few_variables(&self, conjunct: &Conjunct<'_>) -> Option<Vec<(Read, usize)>> {
        let mut variables: Vec<(Read, usize)> = Vec::new();
        let mut entries = 1usize;
        for &read in &conjunct.reads {
            if variables
                .iter()
                .any(|(own, _)| own.variable == read.variable)
            {
                continue;
            }
            let size = self.graph.size(read.variable);
            variables.push((read, size));

            entries = entries.saturating_mul(size);
            let limit = if variables.len() <= 4 {
                NARROW_TABLE
            } else {
                WIDE_TABLE
            };
            (entries <= limit).then_some(())?;
        }
        Some(variables)
    }

    fn forbid(&mut self, grounding: &Grounding<'_>, nogoods: &Nogoods, entry: Entry) -> Option<()> {
        let variable = |&indicator: &usize| {
            self.variable(
                grounding.variables,
                grounding.indicators[indicator].variable,
            )
        };
        let variables: Scope = nogoods.indicators.iter().map(variable).collect();

        let mut order: SmallVec<[usize; 8]> = (0..variables.len()).collect();
        order.sort_unstable_by_key(|&position| variables[position]);
        let scope: Scope = order.iter().map(|&position| variables[position]).collect();
        let sizes: SmallVec<[usize; 8]> = scope.iter().map(|&own| self.graph.size(own)).collect();

        let factor = self.table(scope);
        let Table::Entries(table) = &mut self.graph.factors[factor].table else {
            unreachable!("only an automaton makes steps")
        };
        let marked = nogoods.mark(table, &order, &sizes, entry);
        self.spend(marked)
    }

    /// The number of the factor on these variables, which ascend.
    fn table(&mut self, scope: Scope) -> usize {
        *self.tables.entry(scope).or_insert_with_key(|scope| {
            let entries = scope
                .iter()
                .map(|&variable| self.graph.size(variable))
                .product();
            self.bytes += entries;
            self.graph.factors.push(Factor {
                scope: scope.clone(),
                table: Table::Entries(vec![Entry::Holds; entries]),
            });
            self.graph.factors.len() - 1
        })
    }
}
