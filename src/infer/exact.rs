//! The exact loss −ln Γ and its gradient, for batches of logits: the semantic loss of Xu and others
//! (2018).
//!
//! Every variable of a circuit is taken as a coin with its logit. An outcome of a categorical
//! variable has the logarithm of its share as that logit, and a constraint lets just one be true,
//! so Γ differs from the circuit's chance by a known factor.

use std::borrow::Cow;
use std::f64::consts::LN_2;
use std::ops::RangeInclusive;
use std::time::Duration;

use rayon::prelude::*;

use super::block_loss::Block;
use super::count::{Linear, Trace};
use super::count_loss::CountLoss;
use super::estimated::Estimated;
use super::logits::softmax_term;
use super::order_loss::OrderLoss;
use super::read_once::{Extent, ReadOnce};
use super::trace_loss::TraceLoss;
use super::tree_loss::TreeLoss;
use super::{ConstraintForm, JunctionTrees, Parts, Pieces, Reach};
use crate::base::{Chance, Clock, Doubled, Wide};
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
/// Each logit may add a rounding error to Γ. A loss below so much for each is found again, with more
/// digits.
const TINY_LOSS: f64 = 1e-10;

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
    categoricals: Vec<Vec<u32>>,
    pub blocks: Vec<Block>,
    /// The forms that have no small circuit, if an estimate will do for them.
    estimated: Vec<Estimated>,
    /// How many variables are no atoms.
    auxiliary: usize,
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

    /// For `items` rows of inputs: each one's loss and, if they are wanted, its derivatives by
    /// them. The parts that are sampled share the `budget`.
    pub fn evaluate(
        &self,
        logits: &[f64],
        items: usize,
        derivatives: bool,
        budget: Duration,
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        let (mut losses, mut slopes) = match (&self.trees, &self.trace) {
            (Some(trees), _) => trees.evaluate(logits, &self.constants, items, derivatives),
            (_, Some(trace)) => trace.evaluate(logits, &self.constants, items, derivatives),
            _ => self.evaluate_forms(logits, items, derivatives, budget)?,
        };
        if self.estimated.is_empty() {
            self.refine_tiny_losses(logits, &mut losses);
        }

        let of_counts = (!self.counts.is_empty())
            .then(|| {
                self.counts
                    .evaluate(logits, &self.constants, items, derivatives)
            })
            .transpose()?;
        let orders = self.orders.iter();
        let of_orders = orders.map(|own| own.evaluate(logits, &self.constants, items, derivatives));
        for own in of_orders.chain(of_counts) {
            for (sums, terms) in [(&mut losses, own.0), (&mut slopes, own.1)] {
                sums.iter_mut()
                    .zip(terms)
                    .for_each(|(sum, term)| *sum += term);
            }
        }
        Ok((losses, slopes))
    }

    fn refine_tiny_losses(&self, logits: &[f64], losses: &mut [f64]) {
        let inputs = self.inputs();
        let bar = TINY_LOSS * (inputs + self.constants.len()) as f64;
        let tiny = Vec::from_iter((0..).zip(losses).filter(|(_, loss)| **loss < bar));
        tiny.into_par_iter().for_each(|(item, loss)| {
            let row = &logits[item * inputs..][..inputs];
            let weight = match (&self.trees, &self.trace) {
                (Some(trees), _) => trees.doubled_weight(row, &self.constants),
                (_, Some(trace)) => trace.doubled_weight(row, &self.constants),
                _ => self.doubled_weight_of_blocks(row),
            };
            *loss = weight.loss();
        });
    }

    /// Every solution tests the outcomes and the variables that are no atoms, so here they need not be
    /// coins.
    fn doubled_weight_of_blocks(&self, row: &[f64]) -> Doubled {
        if self.blocks.is_empty() {
            return Doubled::ONE;
        }

        let coin = |&logit: &f64| Doubled::sides(Chance::from_logit(logit));
        let mut weights = Vec::from_iter(row.iter().chain(&self.constants).map(coin));
        weights[row.len()] = [Doubled::ONE; 2];

        for categorical in &self.categoricals {
            let logits = categorical.iter().map(|&slot| row[slot as usize]);
            let top = logits.clone().fold(f64::MIN, f64::max);
            let terms = logits.map(|logit| softmax_term(logit, top));
            let total = terms.clone().fold(Wide::ZERO, |sum, term| sum + term);
            let shares = Vec::from_iter(terms.map(|term| term / total));
            for (&slot, share) in categorical.iter().zip(Doubled::distribution(&shares)) {
                weights[slot as usize] = [Doubled::ONE, share];
            }
        }

        let of_blocks = self.blocks.iter().map(|own| own.doubled_weight(&weights));
        of_blocks.fold(Doubled::ONE, |all, own| all * own)
    }

    /// As [`Self::evaluate`], for the blocks and the parts that are sampled.
    fn evaluate_forms(
        &self,
        logits: &[f64],
        items: usize,
        derivatives: bool,
        budget: Duration,
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        let inputs = self.inputs();
        let mut logits = Cow::Borrowed(logits);
        // A variable that is no atom is a fair coin in the circuit, which halves its chance.
        let mut losses = vec![0.0 - self.auxiliary as f64 * LN_2; items];
        let mut slopes = vec![0.0; logits.len() * usize::from(derivatives)];

        if !self.categoricals.is_empty() {
            let rows = logits.to_mut().par_chunks_mut(inputs).zip(&mut losses);
            rows.with_min_len(64).for_each(|(row, loss)| {
                let factors = self
                    .categoricals
                    .iter()
                    .map(|categorical| to_shares(row, categorical));
                *loss -= factors.sum::<f64>();
            });
        }

        for block in &self.blocks {
            block.evaluate(
                &logits,
                inputs,
                &self.constants,
                derivatives,
                &mut losses,
                &mut slopes,
            );
        }
        for (item, loss) in losses.iter_mut().enumerate() {
            for form in &self.estimated {
                let row = item * inputs..(item + 1) * inputs;
                let own = slopes.get_mut(row.clone()).unwrap_or_default();
                let share = budget.div_f64((items * self.estimated.len()) as f64);
                *loss += form.loss(&logits[row], &self.constants, own, share)?;
            }
        }

        if !self.categoricals.is_empty() {
            let rows = slopes.par_chunks_mut(inputs).zip(logits.par_chunks(inputs));
            rows.with_min_len(64).for_each(|(slopes, row)| {
                for categorical in &self.categoricals {
                    through_softmax(slopes, row, categorical);
                }
            });
        }

        // Rounding may have taken a loss of 0 below it.
        losses.iter_mut().for_each(|loss| *loss = loss.max(0.0));
        Ok((losses, slopes))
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

/// Makes the inputs of a softmax the logarithms of their shares, and gives the logarithm of the
/// categorical variable's factor.
fn to_shares(row: &mut [f64], categorical: &[u32]) -> f64 {
    let top = categorical
        .iter()
        .map(|&slot| row[slot as usize])
        .fold(f64::MIN, f64::max);
    let shifted = |logit: f64| if logit == top { 0.0 } else { logit - top };
    let total: f64 = categorical
        .iter()
        .map(|&slot| shifted(row[slot as usize]).exp())
        .sum();
    let normalise = |&slot: &u32| {
        row[slot as usize] = shifted(row[slot as usize]) - total.ln();
        row[slot as usize].exp().ln_1p()
    };
    categorical.iter().map(normalise).sum()
}

/// From the derivatives by the outcomes as coins to those by the inputs of their softmax.
fn through_softmax(slopes: &mut [f64], row: &[f64], categorical: &[u32]) {
    let marginal =
        |slopes: &[f64], slot: usize| Belief::from_logit(row[slot]).probability() - slopes[slot];
    let drawn: f64 = categorical
        .iter()
        .map(|&slot| marginal(slopes, slot as usize))
        .sum();
    categorical
        .iter()
        .map(|&slot| slot as usize)
        .for_each(|slot| slopes[slot] = row[slot].exp() * drawn - marginal(slopes, slot));
}
