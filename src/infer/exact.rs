//! Compiles a theory for the exact loss −ln Γ: the semantic loss of Xu and others (2018).
//! [`exact_loss`](super::exact_loss) runs the result.

use std::ops::RangeInclusive;

use super::block_loss::Block;
use super::count::{Linear, Trace};
use super::count_loss::CountLoss;
use super::estimated::Estimated;
use super::order_loss::OrderLoss;
use super::read_once::{Extent, ReadOnce};
use super::trace_loss::TraceLoss;
use super::tree_loss::TreeLoss;
use super::{ConstraintForm, JunctionTrees, Parts, Pieces, Reach};
use crate::base::Clock;
use crate::data::instance::{GroundAtom, Instance};
use crate::logic::Circuit;
use crate::{Belief, Error, Result};

/// An order of these sizes has no small circuit, and gets a pass over its subsets. With a budget the
/// pass must be short.
const LONG_ORDERS: RangeInclusive<usize> = 12..=22;
const QUICK_ORDERS: RangeInclusive<usize> = 12..=16;
/// The most steps of a search whose trace is kept. With a budget it must be short.
const TRACE_STEPS: usize = 1 << 28;
const QUICK_TRACE_STEPS: usize = 1 << 22;
/// The most nodes for each input in a circuit that counts as small.
const SMALL_NODES: usize = 1000;

/// How hard to try.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    /// Only a small circuit will do, and no search is made for one.
    Small,
    /// Only narrow junction trees and the distributions of counts will do. They have far fewer layers
    /// than a decision diagram.
    Shallow,
    Exact,
    /// A part that is out of reach is sampled.
    OrEstimated,
}

pub(crate) struct Exact {
    /// By relation of the theory, where its stored atoms begin among the inputs; and one entry more
    /// for the end.
    pub starts: Vec<usize>,
    /// The first is the 0 of the variables that are no atoms, and so have a weight of 1 either way.
    pub constants: Vec<f64>,
    /// The inputs of each softmax that matters.
    pub(super) categoricals: Vec<Vec<u32>>,
    pub blocks: Vec<Block>,
    /// The forms that have no small circuit, if an estimate will do for them.
    pub(super) estimated: Vec<Estimated>,
    /// How many variables are no atoms.
    pub(super) auxiliary: usize,
    /// It takes the place of all the above, if some part has no small decision diagram.
    pub trees: Option<TreeLoss>,
    /// It takes their place, if there is no junction tree either.
    pub trace: Option<TraceLoss>,
    /// The long counts, which share no input with the rest.
    pub counts: CountLoss,
    /// The long orders, which share none either.
    pub orders: Vec<OrderLoss>,
}

impl Exact {
    /// It serves any beliefs of the instance's [shape](crate::data::instance::Shape).
    pub fn new(original: &Instance<'_>, effort: Effort, clock: &Clock) -> Result<Self> {
        let exact = Self::compile(original, effort, clock)?;
        if effort == Effort::Small && exact.nodes() > SMALL_NODES * exact.inputs() {
            return Err(out_of_reach(false));
        }
        Ok(exact)
    }

    /// How many nodes one item takes.
    fn nodes(&self) -> usize {
        let trees = self.trees.iter().flat_map(|loss| {
            (0..loss.trees.len()).map(|part| loss.trees.tree(part).circuit.size())
        });
        self.blocks.iter().map(Block::nodes).chain(trees).sum()
    }

    fn compile(original: &Instance<'_>, effort: Effort, clock: &Clock) -> Result<Self> {
        let weighed = original.theory.weighed();
        let plain = weighed.without_nested_categoricals();
        let instance = original.under(&plain)?;

        let mut exact = Self {
            starts: input_starts(original),
            constants: vec![0.0],
            categoricals: Vec::new(),
            blocks: Vec::new(),
            estimated: Vec::new(),
            auxiliary: 0,
            trees: None,
            trace: None,
            counts: CountLoss::default(),
            orders: Vec::new(),
        };

        let suits = |size: usize| match effort {
            Effort::Small | Effort::Shallow => false,
            Effort::Exact => LONG_ORDERS.contains(&size),
            Effort::OrEstimated => QUICK_ORDERS.contains(&size),
        };
        let long_order = |own: &Instance<'_>| {
            Linear::recognise(own, &Vec::from_iter(&own.theory.sentences), suits)
        };
        let sentences = Vec::from_iter(&plain.sentences);
        let pieces = Pieces::new(&instance, &sentences, |own| long_order(own).is_some());
        let apart = pieces.as_ref().map(|pieces| pieces.instances(&instance));

        // At most one piece is no order.
        for piece in apart.as_deref().unwrap_or(std::slice::from_ref(&instance)) {
            match long_order(piece) {
                Some(order) => {
                    let slot = |atom: GroundAtom| exact.slot(original, piece, Some(atom));
                    let order = OrderLoss::new(piece, order, slot);
                    exact.orders.push(order);
                }
                None => exact.add_circuits(original, piece, effort, clock)?,
            }
        }
        Ok(exact)
    }

    /// `instance` is `original` under the theory that is to be compiled.
    fn add_circuits(
        &mut self,
        original: &Instance<'_>,
        instance: &Instance<'_>,
        effort: Effort,
        clock: &Clock,
    ) -> Result<()> {
        if effort == Effort::Shallow {
            let is_found = self.try_counts(original, instance, Extent::Wide, effort, clock)?
                || self.try_trees(original, instance, effort, clock)?;
            return is_found.then_some(()).ok_or_else(|| out_of_reach(false));
        }

        let may_count = effort != Effort::Small;
        if may_count && self.try_counts(original, instance, Extent::Deep, effort, clock)? {
            return Ok(());
        }

        // A junction tree has one variable for a defined atom, where a diagram must unfold it.
        let is_recursive = instance
            .theory
            .sentences
            .iter()
            .any(|own| instance.reads_derived(own));
        if is_recursive && self.try_trees(original, instance, effort, clock)? {
            return Ok(());
        }

        let parts = Parts::new(instance, false, clock)?.ok();
        let is_false = |form: &ConstraintForm| {
            form.circuit(clock)
                .is_some_and(|circuit| circuit.root() == Circuit::FALSE)
        };
        let is_impossible = |parts: &Parts| parts.contradictory || parts.forms.iter().any(is_false);
        if parts.as_ref().is_some_and(is_impossible) {
            return Err(no_solution());
        }

        let has_circuits =
            |parts: &Parts| parts.forms.iter().all(|form| form.circuit(clock).is_some());
        if !parts.as_ref().is_some_and(has_circuits) {
            if may_count && self.try_counts(original, instance, Extent::Long, effort, clock)?
                || !is_recursive && self.try_trees(original, instance, effort, clock)?
                || may_count && self.try_counts(original, instance, Extent::Any, effort, clock)?
                || may_count && self.try_trace(original, instance, effort, clock)?
            {
                return Ok(());
            }
            clock.poll()?;
            if effort != Effort::OrEstimated {
                return Err(out_of_reach(parts.is_some()));
            }
        }

        let parts = parts.ok_or_else(|| out_of_reach(false))?;
        let mut slots = vec![Vec::new(); parts.forms.len()];
        for (form, atoms) in (0..parts.len()).map(|part| parts.get(part)) {
            slots[form].extend(
                atoms
                    .into_iter()
                    .map(|atom| self.allot_slot(original, instance, atom)),
            );
        }
        for (form, slots) in parts.forms.into_iter().zip(slots) {
            match form.circuit(clock) {
                Some(circuit) => self.blocks.push(Block::new(&form, circuit, slots, clock)),
                None => self.estimated.push(Estimated {
                    constraints: form.constraints,
                    slots,
                }),
            }
        }
        Ok(())
    }

    /// Takes junction trees for its method, if every part has one.
    fn try_trees(
        &mut self,
        original: &Instance<'_>,
        instance: &Instance<'_>,
        effort: Effort,
        clock: &Clock,
    ) -> Result<bool> {
        let reach = match effort {
            Effort::Small | Effort::Shallow => Reach::Narrow,
            Effort::Exact | Effort::OrEstimated => Reach::Searched,
        };
        let Some(trees) = whole_trees(instance, reach, clock)? else {
            return Ok(false);
        };
        let slot = |atom: Option<GroundAtom>| self.slot(original, instance, atom);
        self.trees = Some(TreeLoss::new(trees, slot));
        Ok(true)
    }

    /// Takes the trace of the counting search for its method, if that ends.
    fn try_trace(
        &mut self,
        original: &Instance<'_>,
        instance: &Instance<'_>,
        effort: Effort,
        clock: &Clock,
    ) -> Result<bool> {
        let steps = match effort {
            Effort::OrEstimated => QUICK_TRACE_STEPS,
            _ => TRACE_STEPS,
        };
        let Some(trace) = Trace::new(instance, false, steps, clock) else {
            return Ok(false);
        };
        if !trace.circuit.has_solution() {
            return Err(no_solution());
        }
        let slot = |atom: Option<GroundAtom>| self.slot(original, instance, atom);
        self.trace = Some(TraceLoss::new(trace, slot));
        Ok(true)
    }

    /// Takes the distributions of counts for the pieces that read no atom twice, if there are any. The
    /// rest then gets circuits.
    fn try_counts(
        &mut self,
        original: &Instance<'_>,
        instance: &Instance<'_>,
        extent: Extent,
        effort: Effort,
        clock: &Clock,
    ) -> Result<bool> {
        if self.add_counts(original, instance, extent, clock)? {
            return Ok(true);
        }

        let is_count = |own: &Instance<'_>| ReadOnce::suits(own, extent, false, clock);
        let sentences = Vec::from_iter(&instance.theory.sentences);
        let Some(pieces) = Pieces::new(instance, &sentences, is_count) else {
            return Ok(false);
        };
        // At most one piece is no count.
        for piece in &pieces.instances(instance) {
            if !self.add_counts(original, piece, extent, clock)? {
                self.add_circuits(original, piece, effort, clock)?;
            }
        }
        Ok(true)
    }

    /// Whether the distributions of counts served the whole instance.
    fn add_counts(
        &mut self,
        original: &Instance<'_>,
        instance: &Instance<'_>,
        extent: Extent,
        clock: &Clock,
    ) -> Result<bool> {
        let sentences = Vec::from_iter(&instance.theory.sentences);
        let slot = |atom: GroundAtom| self.slot(original, instance, Some(atom));
        let counts = ReadOnce::new(instance, &sentences, extent);
        let found = counts.and_then(|counts| CountLoss::new(&counts, slot, clock));
        clock.poll()?;

        match found {
            Some(loss) if loss.is_impossible() => Err(no_solution()),
            Some(loss) => {
                self.counts.append(loss);
                Ok(true)
            }
            None => Ok(false),
        }
    }

    /// Whether no part is sampled.
    #[cfg(feature = "python")]
    pub fn is_exact(&self) -> bool {
        self.estimated.is_empty()
    }

    /// Where the logit of a circuit's variable is read. `instance` is `original` under the theory
    /// that was compiled.
    fn allot_slot(
        &mut self,
        original: &Instance<'_>,
        instance: &Instance<'_>,
        atom: Option<GroundAtom>,
    ) -> u32 {
        let input = self.slot(original, instance, atom);
        let Some(atom) = atom else {
            self.auxiliary += 1;
            return input;
        };

        // A softmax is recorded once, at its first outcome.
        if (input as usize) < self.inputs()
            && original.theory.categorical_of(atom.relation).is_some()
        {
            let outcomes = original.outcomes(atom).into_iter();
            let mut inputs = outcomes
                .filter_map(|outcome| self.input(original, outcome))
                .peekable();
            if inputs.peek() == Some(&input) {
                let inputs = inputs.collect();
                self.categoricals.push(inputs);
            }
        }
        input
    }

    /// The place of an atom's logit, which is added to the constants if it is no input.
    fn slot(
        &mut self,
        original: &Instance<'_>,
        instance: &Instance<'_>,
        atom: Option<GroundAtom>,
    ) -> u32 {
        let Some(atom) = atom else {
            return self.inputs() as u32;
        };
        self.input(original, atom).unwrap_or_else(|| {
            let belief = instance.belief_of(atom);
            self.constants.push(belief.map_or(0.0, Belief::logit));
            (self.inputs() + self.constants.len() - 1) as u32
        })
    }

    /// The atom's place among the inputs. `None` if it is not stored, or of a hidden relation.
    fn input(&self, original: &Instance<'_>, atom: GroundAtom) -> Option<u32> {
        if atom.relation >= original.theory.relations().len() {
            return None;
        }
        let entry = match original.tables.get(atom.relation)?.sparse() {
            Some(sparse) => sparse.offsets.binary_search(&atom.offset).ok()?,
            None => atom.offset as usize,
        };
        Some((self.starts[atom.relation] + entry) as u32)
    }

    pub fn inputs(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    /// The inputs that an instance has.
    pub fn logits(&self, instance: &Instance<'_>) -> Vec<f64> {
        let of = |relation: usize| {
            let table = &instance.tables[relation];
            let is_categorical = instance.theory.categorical_of(relation).is_some();
            let beliefs = table
                .entries()
                .take(self.starts[relation + 1] - self.starts[relation])
                .map(|(_, value)| Belief {
                    value,
                    scale: table.scale,
                });
            beliefs.map(move |belief| {
                if is_categorical {
                    belief.ln(true)
                } else {
                    belief.logit()
                }
            })
        };
        (0..self.starts.len() - 1).flat_map(of).collect()
    }
}

/// `None` unless every part has a junction tree.
fn whole_trees(
    instance: &Instance<'_>,
    reach: Reach,
    clock: &Clock,
) -> Result<Option<JunctionTrees>> {
    let sentences = Vec::from_iter(&instance.theory.sentences);
    match JunctionTrees::new(instance, &sentences, false, reach, clock) {
        Some(trees) if trees.is_impossible() => Err(no_solution()),
        trees => Ok(trees.filter(|trees| trees.is_whole)),
    }
}

fn no_solution() -> Error {
    Error::theory("no world on these objects satisfies the theory, so the exact loss is infinite")
        .help("`congruo lint` examines a theory by itself")
}

fn out_of_reach(could_estimate: bool) -> Error {
    let help = if could_estimate {
        "give `ExactLoss` a budget for an estimate, use the proxy loss, or give fewer objects"
    } else {
        "use the proxy loss, or fewer objects"
    };
    Error::limit(
        "the theory has no small circuit on these objects, so the exact loss is out of reach",
    )
    .help(help)
}

/// See [`Exact::starts`]. Facts are no inputs.
fn input_starts(instance: &Instance<'_>) -> Vec<usize> {
    let mut starts = vec![0];
    let mut end = 0;
    for (relation, table) in instance.theory.relations().iter().zip(&instance.tables) {
        if !relation.given {
            end += table.stored();
        }
        starts.push(end);
    }
    starts
}
