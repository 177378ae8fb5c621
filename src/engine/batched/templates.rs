//! Groundings that are listed without being expanded.
//!
//! If a sentence's body reads only logits, and has no quantifier, its form depends on nothing but
//! which of its objects are equal. Its slots are then affine in the objects. So one grounding of each
//! such pattern is expanded, and the facts of a large graph cost little to list again.

use rustc_hash::FxHashMap;

use super::Layout;
use crate::data::instance::Instance;
use crate::data::structure::Args;
use crate::lang::theory::{Atom, Formula, Sentence, Term};

/// Each variable's first equal takes four bits of a pattern.
const VARIABLE_LIMIT: usize = 16;

/// What becomes of the groundings of one pattern.
pub(super) struct Template {
    pub term: usize,
    /// By leaf, its slot where every object is 0, and what each variable's object is multiplied by.
    leaves: Vec<(u32, Vec<u32>)>,
}

impl Template {
    pub fn slots<'t>(&'t self, objects: &'t [u32]) -> impl Iterator<Item = u32> + 't {
        self.leaves.iter().map(move |(base, strides)| {
            let steps = strides
                .iter()
                .zip(objects)
                .map(|(stride, object)| stride * object);
            base + steps.sum::<u32>()
        })
    }
}

pub(super) struct Templates<'a> {
    instance: &'a Instance<'a>,
    layout: &'a Layout,
    sentence: &'a Sentence,
    by_pattern: FxHashMap<u64, Template>,
}

impl<'a> Templates<'a> {
    /// `None` if the sentence has none. `varies` tells the relations that depend on the inputs.
    pub fn new(
        instance: &'a Instance<'a>,
        layout: &'a Layout,
        sentence: &'a Sentence,
        varies: &[bool],
    ) -> Option<Self> {
        let is_logit = |atom: &&Atom| {
            layout
                .starts
                .get(atom.relation)
                .is_some_and(Option::is_some)
                && !instance.theory.relations[atom.relation].given
        };
        let suits = sentence.leading <= VARIABLE_LIMIT
            && !layout.is_masked
            && !sentence.body.has_quantifier()
            && sentence
                .body
                .terms()
                .iter()
                .all(|term| term.variable().is_some())
            && sentence.body.atoms().iter().all(is_logit)
            && is_plain(&sentence.guard, varies);

        suits.then(|| Self {
            instance,
            layout,
            sentence,
            by_pattern: FxHashMap::default(),
        })
    }

    /// Whether the objects pass the guard.
    pub fn admits(&self, objects: &[u32]) -> bool {
        self.holds(&self.sentence.guard, objects)
    }

    fn holds(&self, guard: &Formula, objects: &[u32]) -> bool {
        let object = |term: &Term| term.object(objects, &self.instance.constants);
        match guard {
            Formula::Atom(atom) => self.instance.holds(
                atom.relation,
                &atom.args.iter().map(object).collect::<Args>(),
            ),
            Formula::Equal(a, b) => object(a) == object(b),
            Formula::Not(part) => !self.holds(part, objects),
            Formula::And(parts) => parts.iter().all(|part| self.holds(part, objects)),
            _ => *guard == Formula::Const(true),
        }
    }

    fn pattern(&self, objects: &[u32]) -> u64 {
        let variables = &self.sentence.variables;
        (0..objects.len()).fold(0, |pattern, own| {
            let is_equal = |&other: &usize| {
                objects[other] == objects[own] && variables[other].sort == variables[own].sort
            };
            pattern << 4 | (0..own).find(is_equal).unwrap_or(own) as u64
        })
    }

    pub fn get(&self, objects: &[u32]) -> Option<&Template> {
        self.by_pattern.get(&self.pattern(objects))
    }

    /// Keeps what the expansion of one grounding gave, if each of its `slots` is that of a written
    /// atom.
    pub fn learn(&mut self, objects: &[u32], term: usize, slots: &[u32]) {
        let written = self.sentence.body.atoms();
        let written = Template {
            term,
            leaves: written.iter().map(|atom| self.affine(atom)).collect(),
        };
        let at_objects = Vec::from_iter(written.slots(objects));
        let leaf = |slot: &u32| {
            Some(written.leaves[at_objects.iter().position(|own| own == slot)?].clone())
        };

        if let Some(leaves) = slots.iter().map(leaf).collect() {
            self.by_pattern
                .insert(self.pattern(objects), Template { term, leaves });
        }
    }

    fn affine(&self, atom: &Atom) -> (u32, Vec<u32>) {
        let shape = &self.instance.tables[atom.relation].shape;
        let mut strides = vec![0; self.sentence.leading];
        let mut stride = 1;
        for (term, &size) in atom.args.iter().zip(shape).rev() {
            if let Term::Variable(variable) = *term {
                strides[variable] += stride;
            }
            stride *= size as u32;
        }
        (
            self.layout.starts[atom.relation].unwrap_or(0) as u32,
            strides,
        )
    }
}

/// Whether [`Templates::holds`] can evaluate the guard, and no input changes it.
fn is_plain(guard: &Formula, varies: &[bool]) -> bool {
    match guard {
        Formula::Const(_) | Formula::Equal(..) => true,
        Formula::Atom(atom) => !varies[atom.relation],
        Formula::Not(_) | Formula::And(_) => {
            guard.parts().iter().all(|part| is_plain(part, varies))
        }
        _ => false,
    }
}
