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

use super::count::Linear;
use super::estimated::Estimated;
use super::logits::logit_at;
use super::order_loss::OrderLoss;
use super::tree_loss::TreeLoss;
use super::{ConstraintForm, JunctionTrees, Parts, Reach};
use crate::base::{Chance, Clock};
use crate::data::instance::{GroundAtom, Instance};
use crate::engine::{Real, vectorised};
use crate::logic::Circuit;
use crate::{Belief, Error, Result};

const LANES: usize = 16;
type Lanes = [f64; LANES];
/// About how many nodes one task evaluates, in each lane.
const TASK_NODES: usize = 1 << 12;
/// Below this, a chance in `f64` may have lost terms to underflow.
const SMALLEST: f64 = 1e-250;

/// An order of these sizes has no small circuit, and gets a pass over its subsets. With a budget the
/// pass must be short.
const LONG_ORDERS: RangeInclusive<usize> = 12..=22;
const QUICK_ORDERS: RangeInclusive<usize> = 12..=16;
/// The most nodes for each input in a circuit that counts as small.
const SMALL_NODES: usize = 1000;

/// How hard to try.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    /// Only a small circuit will do, and no search is made for one.
    Small,
    Exact,
    /// A part that is out of reach is sampled.
    OrEstimated,
}

/// The parts of one form.
pub(crate) struct Block {
    circuit: Circuit,
    #[cfg(feature = "python")]
    pub smooth: Option<Circuit>,
    pub vars: usize,
    /// For each part in turn, the place of each variable's logit: among the inputs, or past them
    /// among the constants.
    pub slots: Vec<u32>,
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
    /// And this, for a long order.
    pub order: Option<OrderLoss>,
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
        let of_block = |own: &Block| own.circuit.nodes.len() * own.slots.len() / own.vars.max(1);
        let trees = self.trees.iter().flat_map(|loss| {
            (0..loss.trees.len()).map(|part| loss.trees.tree(part).circuit.size())
        });
        self.blocks.iter().map(of_block).chain(trees).sum()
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
            order: None,
        };

        let sentences = Vec::from_iter(&plain.sentences);
        let suits = |size: usize| match effort {
            Effort::Small => false,
            Effort::Exact => LONG_ORDERS.contains(&size),
            Effort::OrEstimated => QUICK_ORDERS.contains(&size),
        };
        if let Some(order) = Linear::recognise(&instance, &sentences, suits) {
            let slot = |atom: GroundAtom| exact.slot(original, &instance, Some(atom));
            exact.order = Some(OrderLoss::new(&instance, order, slot));
            return Ok(exact);
        }

        // A junction tree has one variable for a defined atom, where a diagram must unfold it.
        let is_recursive = plain
            .sentences
            .iter()
            .any(|own| instance.reads_derived(own));
        if is_recursive && exact.try_trees(original, &instance, effort, clock)? {
            return Ok(exact);
        }

        let parts = Parts::new(&instance, false, clock)?.ok();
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
            if !is_recursive && exact.try_trees(original, &instance, effort, clock)? {
                return Ok(exact);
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
                    .map(|atom| exact.allot_slot(original, &instance, atom)),
            );
        }
        for (form, slots) in parts.forms.into_iter().zip(slots) {
            match form.circuit(clock) {
                Some(circuit) => exact.blocks.push(Block::new(&form, circuit, slots, clock)),
                None => exact.estimated.push(Estimated {
                    constraints: form.constraints,
                    slots,
                }),
            }
        }
        Ok(exact)
    }

    /// Takes junction trees for its method, if every part has one.
    fn try_trees(
        &mut self,
        original: &Instance<'_>,
        instance: &Instance<'_>,
        effort: Effort,
        clock: &Clock,
    ) -> Result<bool> {
        let reach = if effort == Effort::Small {
            Reach::Narrow
        } else {
            Reach::Searched
        };
        let Some(trees) = whole_trees(instance, reach, clock)? else {
            return Ok(false);
        };
        let slot = |atom: Option<GroundAtom>| self.slot(original, instance, atom);
        self.trees = Some(TreeLoss::new(trees, slot));
        Ok(true)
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
            let belief = instance.belief(atom.relation, &instance.args(atom));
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
        if let Some(order) = &self.order {
            return Ok(order.evaluate(logits, &self.constants, items, derivatives));
        }
        if let Some(trees) = &self.trees {
            return Ok(trees.evaluate(logits, &self.constants, items, derivatives));
        }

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
            self.add_block(block, &logits, derivatives, &mut losses, &mut slopes);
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

    /// Evaluates every part of the block for every item. The results are added in order, whatever
    /// the number of threads.
    fn add_block(
        &self,
        block: &Block,
        logits: &[f64],
        derivatives: bool,
        losses: &mut [f64],
        slopes: &mut [f64],
    ) {
        let inputs = self.inputs();
        let copies = block.slots.len() / block.vars;
        let total = losses.len() * copies;
        let per_task = LANES * (TASK_NODES / block.circuit.nodes.len()).max(1);
        let item_and_slots = |number: usize| {
            let slots = &block.slots[number % copies * block.vars..][..block.vars];
            (number / copies, slots)
        };

        let run = |task: usize| {
            let mut work = Work::new(block, derivatives);
            for first in (task * per_task..total.min((task + 1) * per_task)).step_by(LANES) {
                let len = LANES.min(total - first);
                for (lane, (item, slots)) in (first..first + len).map(item_and_slots).enumerate() {
                    let row = &logits[item * inputs..][..inputs];
                    for (lanes, &slot) in work.logits.iter_mut().zip(slots) {
                        lanes[lane] = logit_at(row, &self.constants, slot);
                    }
                }
                work.run(len);
            }
            (work.losses, work.slopes)
        };
        let results: Vec<_> = (0..total.div_ceil(per_task))
            .into_par_iter()
            .map(run)
            .collect();

        for (task, (by_part, by_var)) in results.into_iter().enumerate() {
            for (place, loss) in by_part.into_iter().enumerate() {
                let (item, slots) = item_and_slots(task * per_task + place);
                losses[item] += loss;

                // No two parts share an atom, so each derivative is written once.
                let lanes = by_var.iter().skip(place / LANES * block.vars);
                for (&slot, lanes) in slots.iter().zip(lanes) {
                    if (slot as usize) < inputs {
                        slopes[item * inputs + slot as usize] = lanes[place % LANES];
                    }
                }
            }
        }
    }
}

impl Block {
    #[cfg_attr(not(feature = "python"), expect(unused_variables))]
    fn new(form: &ConstraintForm, circuit: &Circuit, slots: Vec<u32>, clock: &Clock) -> Self {
        Self {
            circuit: circuit.clone(),
            #[cfg(feature = "python")]
            smooth: form.smooth(clock).cloned(),
            vars: form.constraints.vars(),
            slots,
        }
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

/// One task's passes over a block, a part to a lane.
struct Work<'a> {
    circuit: &'a Circuit,
    derivatives: bool,
    logits: Vec<Lanes>,
    coins: Vec<[Lanes; 2]>,
    below: Vec<Lanes>,
    above: Vec<Lanes>,
    /// By part, and by pass and variable.
    losses: Vec<f64>,
    slopes: Vec<Lanes>,
}

impl<'a> Work<'a> {
    fn new(Block { circuit, vars, .. }: &'a Block, derivatives: bool) -> Self {
        let mut below = vec![[0.0; LANES]; circuit.nodes.len()];
        let logits = vec![[0.0; LANES]; *vars];
        let coins = vec![[[0.0; LANES]; 2]; *vars];
        let above = below.clone();
        below[Circuit::TRUE as usize] = [1.0; LANES];
        Self {
            circuit,
            derivatives,
            logits,
            coins,
            below,
            above,
            losses: Vec::new(),
            slopes: Vec::new(),
        }
    }

    fn run(&mut self, len: usize) {
        let first = self.slopes.len();
        self.slopes.resize(
            first + self.logits.len() * usize::from(self.derivatives),
            [0.0; LANES],
        );
        let chances = vectorised!(pulp::Arch::new(), |FUSED| self.sweep::<FUSED>(first));
        for (lane, &chance) in chances[..len].iter().enumerate() {
            if chance > SMALLEST {
                self.losses.push(-chance.ln());
                continue;
            }

            // The lane may have underflowed, so it is recomputed with an unbounded exponent.
            let coins: Vec<Chance> = self
                .logits
                .iter()
                .map(|lanes| Chance::from_logit(lanes[lane]))
                .collect();
            self.losses.push(
                self.circuit
                    .chance(|var| coins[var], &mut Vec::new())
                    .loss(),
            );
            self.slopes[first..]
                .iter_mut()
                .zip(self.circuit.gradient(&coins))
                .for_each(|(lanes, slope)| lanes[lane] = slope);
        }
    }

    #[inline(always)]
    fn sweep<const FUSED: bool>(&mut self, first: usize) -> Lanes {
        let Self {
            circuit,
            logits,
            coins,
            below,
            above,
            ..
        } = self;
        for ([no, yes], logits) in coins.iter_mut().zip(logits.iter()) {
            for lane in 0..LANES {
                (yes[lane], no[lane]) = logits[lane].sigmoid::<FUSED>();
            }
        }

        // Upwards: the chance that each node is true.
        for (number, node) in circuit.nodes.iter().enumerate().skip(2) {
            let [no, yes] = &coins[node.var as usize];
            let low = below[node.next[0] as usize];
            let high = below[node.next[1] as usize];
            let mut own = [0.0; LANES];
            for lane in 0..LANES {
                own[lane] = yes[lane].madd::<FUSED>(high[lane], no[lane] * low[lane]);
            }
            below[number] = own;
        }

        // Downwards: the derivative of the loss by each node, and so by each chance.
        let chances = below[circuit.root() as usize];
        let slopes = &mut self.slopes[first..];
        above[circuit.root() as usize] = chances.map(|chance| -1.0 / chance.max(SMALLEST));
        for (number, node) in circuit
            .nodes
            .iter()
            .enumerate()
            .skip(2)
            .rev()
            .take_while(|_| self.derivatives)
        {
            let own = std::mem::replace(&mut above[number], [0.0; LANES]);
            let [low, high] = node.next.map(|next| next as usize);
            let mut slope = slopes[node.var as usize];
            let mut sides = [above[low], above[high]];
            let [no, yes] = &coins[node.var as usize];
            let when_false = &below[low];
            let when_true = &below[high];
            for lane in 0..LANES {
                slope[lane] =
                    own[lane].madd::<FUSED>(when_true[lane] - when_false[lane], slope[lane]);
                sides[0][lane] = own[lane].madd::<FUSED>(no[lane], sides[0][lane]);
                sides[1][lane] = own[lane].madd::<FUSED>(yes[lane], sides[1][lane]);
            }
            (slopes[node.var as usize], above[low], above[high]) = (slope, sides[0], sides[1]);
        }

        // From the chances to their logits.
        for (slope, [no, yes]) in slopes.iter_mut().zip(coins.iter()) {
            for lane in 0..LANES {
                slope[lane] *= no[lane] * yes[lane];
            }
        }
        chances
    }
}
