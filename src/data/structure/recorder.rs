//! Decoders that answer in batches, as a structure for sampled work.
//!
//! The seeded categorical variables do not depend on beliefs. So the work is run with even odds for
//! the atoms that are not yet known, which are noted and then asked all at once, until a run meets
//! no unknown atom: as a rule, the second.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::text::{printable, thousands};
use crate::{Belief, Beliefs, Error, Result, Scale, SoftStructure};

/// The most atoms of one relation that are noted in one run.
const MOST_ATOMS: usize = 1 << 26;

/// What is known of one decoder, by row-major offset.
struct Answers {
    shape: Vec<usize>,
    known: FxHashMap<u64, f64>,
    wanted: Mutex<FxHashSet<u64>>,
}

pub(crate) struct Recorder<'a> {
    theory: &'a crate::Theory,
    /// Every sort's objects, and the relations that have no decoder.
    pub stored: Beliefs<'a>,
    decoders: BTreeMap<String, Answers>,
    scale: Scale,
}

impl<'a> Recorder<'a> {
    /// `shapes` has the relations that decoders answer for.
    pub fn new(
        theory: &'a crate::Theory,
        stored: Beliefs<'a>,
        shapes: BTreeMap<String, Vec<usize>>,
        scale: Scale,
    ) -> Result<Self> {
        if stored.clamp.is_some() && !theory.categoricals.is_empty() {
            return Err(Error::usage(
                "a sample of decoders cannot clamp the outcomes of a categorical variable",
            )
            .help("have the decoders give logits, or clamp in them"));
        }
        let answers = |(name, shape)| {
            (
                name,
                Answers {
                    shape,
                    known: FxHashMap::default(),
                    wanted: Mutex::default(),
                },
            )
        };
        Ok(Self {
            theory,
            stored,
            decoders: shapes.into_iter().map(answers).collect(),
            scale,
        })
    }

    /// By relation, the offsets of the atoms that the last run met and that are not known.
    pub fn wanted(&mut self) -> Result<Vec<(String, Vec<u64>)>> {
        let mut all = Vec::new();
        for (name, answers) in &mut self.decoders {
            let mut offsets = Vec::from_iter(std::mem::take(
                answers
                    .wanted
                    .get_mut()
                    .unwrap_or_else(PoisonError::into_inner),
            ));
            if offsets.len() > MOST_ATOMS {
                let name = printable(name);
                let most = thousands(MOST_ATOMS as u128);
                return Err(Error::limit(format!(
                    "the sample reads more than {most} atoms of `{name}`"
                ))
                .help("draw fewer groundings"));
            }
            offsets.sort_unstable();
            all.extend((!offsets.is_empty()).then(|| (name.clone(), offsets)));
        }
        Ok(all)
    }

    pub fn learn(&mut self, relation: &str, answers: impl Iterator<Item = (u64, f64)>) {
        if let Some(own) = self.decoders.get_mut(relation) {
            own.known.extend(answers);
        }
    }

    fn is_given(&self, relation: &str) -> bool {
        self.theory
            .relation_named(relation)
            .is_some_and(|index| self.theory.relations[index].given)
    }

    fn unclamped(&self, relation: &str, objects: &[usize]) -> Belief {
        let Some(answers) = self.decoders.get(relation) else {
            let unlisted = !self.stored.tables.contains_key(relation) && self.is_given(relation);
            return if unlisted {
                false.into()
            } else {
                self.stored.belief(relation, objects)
            };
        };
        let offset = objects
            .iter()
            .zip(&answers.shape)
            .fold(0, |offset, (&at, &size)| offset * size as u64 + at as u64);
        if let Some(&value) = answers.known.get(&offset) {
            return Belief {
                value,
                scale: self.scale,
            };
        }
        let mut wanted = answers
            .wanted
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        if wanted.len() <= MOST_ATOMS {
            wanted.insert(offset);
        }
        Belief::from_logit(0.0)
    }
}

impl SoftStructure for Recorder<'_> {
    fn size(&self, sort: &str) -> usize {
        self.stored.size(sort)
    }

    fn names(&self, sort: &str) -> Option<Vec<String>> {
        self.stored.names(sort)
    }

    fn belief(&self, relation: &str, objects: &[usize]) -> Belief {
        let belief = self.unclamped(relation, objects);
        match self.stored.clamp.filter(|_| !self.is_given(relation)) {
            Some(margin) => {
                let bound = -Belief::from_probability(margin).logit();
                Belief::from_logit(belief.logit().clamp(-bound, bound))
            }
            None => belief,
        }
    }
}
