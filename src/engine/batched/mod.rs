//! The loss of a batch of small structures, as one program whose inputs are the logits, the facts
//! and the mask.
//!
//! Every sentence is grounded once for the structures' shape. Groundings whose formulas have one
//! [form](form) share a circuit, whatever their sentences, and differ only in the *slots* that they
//! read. So vector lanes can run across the batch, or across groundings, and a framework can run the
//! same lists as its own operations on any device.
//!
//! An item's slots are its logits, then its facts, then the comparisons of those, and last its mask.

mod boxes;
mod comparisons;
mod form;
mod grounding;
mod run;
mod templates;
#[cfg(test)]
mod tests;
mod tuples;
mod weights;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use boxes::BoxTerm;
pub(crate) use comparisons::{Comparisons, Token};
pub(crate) use form::{Diagram, Form, Forms};
pub(crate) use run::Inputs;

use super::Engine;
use crate::Result;
use crate::data::instance::{GroundAtom, Instance};
use crate::lang::theory::Sentence;
use grounding::Lister;
use tuples::TupleRule;

/// How the arrays of one item are laid out, and how large the program may grow.
#[derive(Clone)]
pub(crate) struct Layout {
    /// By relation of the theory, where its atoms begin: in a row of logits, or of facts if it is
    /// `given`. A fact that has no place is a constant of the program.
    pub starts: Vec<Option<usize>>,
    /// The lengths of those two rows.
    pub logits: usize,
    pub facts: usize,
    pub is_masked: bool,
    /// The most atoms that the listed groundings may mention in all.
    pub limit: usize,
    /// Whether a sentence past that limit may become [boxes](boxes), which only a framework runs.
    pub allows_boxes: bool,
}

/// Why there is no program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unsuited {
    Closure,
    NestedCategorical,
    /// A number that is an input says which atom is read.
    ComputedArgument,
    TooLarge,
}

/// The groundings of one form.
#[derive(Clone)]
pub(crate) struct Term {
    pub form: Arc<Form>,
    /// By grounding, the slot of each of the form's leaves.
    pub slots: Vec<u32>,
    /// By grounding.
    pub sentences: Vec<u32>,
}

/// The categorical variables of one declaration.
#[derive(Clone)]
pub(crate) struct Softmax {
    pub outcomes: usize,
    /// By variable, the slot of each outcome.
    pub slots: Vec<u32>,
}

pub(crate) struct Batched {
    pub layout: Layout,
    /// The slots of the atoms that are Bernoulli variables.
    pub sigmoids: Vec<Range<usize>>,
    pub softmaxes: Vec<Softmax>,
    /// The places, among the facts, of those that must be 0 or 1.
    pub truths: Vec<Range<usize>>,
    pub comparisons: Vec<Comparisons>,
    /// The slot of the first logit's mask.
    pub mask_start: usize,
    pub terms: Vec<Term>,
    pub boxes: Vec<BoxTerm>,
    /// By sentence: its weight in the loss, and how many of its groundings count whatever the
    /// inputs are.
    pub weights: Vec<f64>,
    pub fixed_counts: Vec<f64>,
    tuple_rules: Arc<[TupleRule]>,
    /// So many terms come before those of the tuples.
    fixed_terms: usize,
    /// Whether just those rules read the facts that are no inputs.
    is_relistable: bool,
}

impl Batched {
    /// The engine's instance gives the shape, and the facts that are constants. Circuits are taken
    /// from `forms`, and added to them.
    pub fn new(
        engine: &Engine<'_>,
        layout: Layout,
        forms: &Forms,
    ) -> Result<Result<Self, Unsuited>> {
        let instance = engine.instance;
        let theory = instance.theory;
        let is_nested = |relation: usize| theory.relations[relation].parent.is_some();
        let used = theory.used_relations();
        if (0..used.len()).any(|relation| used[relation] && is_nested(relation)) {
            return Ok(Err(Unsuited::NestedCategorical));
        }

        let mut lister = Lister::new(engine, &layout, forms);
        let mut boxed = Vec::new();
        let sentences: Vec<Sentence> = theory
            .sentences
            .iter()
            .map(|own| own.flattened(theory))
            .collect();
        for (number, sentence) in sentences.iter().enumerate() {
            match lister.add(number, sentence)? {
                Ok(true) => {}
                Ok(false) if layout.allows_boxes => boxed.push((number, sentence)),
                Ok(false) => return Ok(Err(Unsuited::TooLarge)),
                Err(reason) => return Ok(Err(reason)),
            }
        }

        let mut batched = lister.finish();
        for (number, sentence) in boxed {
            if batched.add_boxes(engine, forms, number, sentence).is_none() {
                return engine.poll().map(|()| Err(Unsuited::TooLarge));
            }
        }
        batched.lay_out_inputs(instance);

        for rule in Arc::clone(&batched.tuple_rules).iter() {
            let entries = instance.tables[rule.relation].entries();
            let offsets =
                Vec::from_iter(entries.filter(|entry| entry.1 == 1.0).map(|entry| entry.0));
            batched.fixed_counts[rule.sentence] = rule.list(&offsets, &mut batched.terms);
        }
        Ok(Ok(batched))
    }

    /// The same program under other facts of the same shapes, among those that are no inputs.
    /// `true_atoms` gives a relation's offsets. `None` if they need a program of their own.
    pub fn relisted<'f>(&self, true_atoms: impl Fn(usize) -> Option<&'f [u64]>) -> Option<Self> {
        self.is_relistable.then_some(())?;
        let mut terms = self.terms[..self.fixed_terms].to_vec();
        let mut fixed_counts = self.fixed_counts.clone();

        let mut mentions: usize = terms.iter().map(|term| term.slots.len()).sum();
        for rule in self.tuple_rules.iter() {
            let offsets = true_atoms(rule.relation)?;
            mentions += offsets.len() * rule.mentions();
            (mentions <= self.layout.limit).then_some(())?;
            fixed_counts[rule.sentence] = rule.list(offsets, &mut terms);
        }

        Some(Self {
            terms,
            fixed_counts,
            layout: self.layout.clone(),
            sigmoids: self.sigmoids.clone(),
            softmaxes: self.softmaxes.clone(),
            truths: self.truths.clone(),
            comparisons: self.comparisons.clone(),
            boxes: self.boxes.clone(),
            weights: self.weights.clone(),
            tuple_rules: Arc::clone(&self.tuple_rules),
            ..*self
        })
    }

    fn lay_out_inputs(&mut self, instance: &Instance<'_>) {
        let theory = instance.theory;
        for (index, relation) in theory.relations().iter().enumerate() {
            let Some(start) = self.layout.starts[index] else {
                continue;
            };
            let places = start..start + instance.tables[index].cells() as usize;
            match theory.categorical_of(index) {
                _ if relation.number => {}
                _ if relation.given => self.truths.push(places),
                None => self.sigmoids.push(places),
                Some(own) if theory.categoricals[own].relations()[0] == index => {
                    let softmax = self.softmax(instance, index);
                    self.softmaxes.extend(softmax);
                }
                Some(_) => {}
            }
        }

        // Long runs suit the vector instructions, and each label of a table is a run of one.
        self.sigmoids.sort_by_key(|run| run.start);
        self.sigmoids.dedup_by(|later, earlier| {
            let adjoins = earlier.end == later.start;
            if adjoins {
                earlier.end = later.end;
            }
            adjoins
        });
    }

    /// `None` if it has no atoms.
    fn softmax(&self, instance: &Instance<'_>, relation: usize) -> Option<Softmax> {
        let atoms =
            (0..instance.tables[relation].cells()).map(|offset| GroundAtom { relation, offset });
        let keys = atoms.filter(|&atom| instance.categorical_key(atom) == Some(atom));
        let outcomes = keys.flat_map(|key| instance.outcomes(key));
        let slots = outcomes.map(|atom| self.layout.slot(instance, atom));

        let slots: Vec<u32> = slots.collect::<Option<_>>()?;
        (!slots.is_empty()).then(|| Softmax {
            outcomes: instance.outcome_count(relation),
            slots,
        })
    }

    /// How many slots an item has.
    pub fn slots(&self) -> usize {
        self.mask_start + self.layout.logits * usize::from(self.layout.is_masked)
    }
}

impl Layout {
    /// `None` if the atom is no input.
    fn slot(&self, instance: &Instance<'_>, atom: GroundAtom) -> Option<u32> {
        let start = (*self.starts.get(atom.relation)?)?;
        let is_fact = instance.theory.relations[atom.relation].given;
        let before = if is_fact { self.logits } else { 0 };
        Some((before + start) as u32 + atom.offset as u32)
    }

    /// Whether the relation's atoms depend on the inputs.
    fn varies(&self, instance: &Instance<'_>, relation: usize) -> bool {
        let is_input = |own: usize| self.starts.get(own).is_some_and(Option::is_some);
        is_input(relation)
            || instance
                .theory
                .all_inputs(relation)
                .into_iter()
                .any(is_input)
    }
}
