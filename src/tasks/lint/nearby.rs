//! Whether one sentence of a large theory follows from the rest, asked of just the sentences near
//! it.
//!
//! Starting from a solution of all, the sentence is made to fail. Any other that fails with it
//! joins the question, which is asked again. Either no other fails, and the sentence adds
//! something, or those that have joined imply it.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::Clock;
use crate::data::instance::{GroundAtom, Instance};
use crate::engine::{Questions, Setup};
use crate::ground::Grounder;
use crate::logic::{Lit, Prop};
use crate::query::each_tuple;
use crate::{Result, Theory};

/// With no more sentences than this, the whole theory is as quick to ask.
const FEW_SENTENCES: usize = 32;
/// Past this many rounds, the whole theory is as quick to ask.
const ROUNDS: usize = 32;

pub(super) struct Nearby<'a> {
    instance: &'a Instance<'a>,
    /// The true atoms of a solution, ascending.
    solution: Vec<GroundAtom>,
    /// By sentence: the conjunction of its groundings, and the atom of each variable.
    grounded: Vec<(Prop, Lit, Vec<GroundAtom>)>,
    readers: FxHashMap<GroundAtom, Vec<usize>>,
}

pub(super) enum Answer<'a> {
    /// Some world fails just this sentence.
    Needed,
    /// These others imply it, and the solver has just said so.
    Follows(Box<Questions<'a>>, Vec<usize>),
    Unknown,
}

/// Whether it pays to ask nearby. A comparison of unknowns cannot be changed by itself, as other
/// atoms can.
pub(super) fn is_worthwhile(theory: &Theory) -> bool {
    theory.sentences.len() > FEW_SENTENCES && !theory.has_open_comparisons()
}

impl<'a> Nearby<'a> {
    /// The first `rules` of the sentences are the theory. Any sentence can be asked about.
    pub fn new(
        instance: &'a Instance<'a>,
        rules: usize,
        solution: Vec<GroundAtom>,
    ) -> Result<Self> {
        let mut nearby = Self {
            instance,
            solution,
            grounded: Vec::new(),
            readers: FxHashMap::default(),
        };
        for (number, sentence) in instance.theory.sentences[..rules].iter().enumerate() {
            let mut grounder = Grounder::new(instance);
            let mut parts = Vec::new();
            each_tuple(&instance.sizes(sentence), |objects| {
                parts.extend(grounder.ground(sentence, objects)?);
                Ok(true)
            })?;

            let root = grounder.prop.and(parts);
            let atoms = grounder.atoms().to_vec();
            atoms
                .iter()
                .for_each(|&atom| nearby.readers.entry(atom).or_default().push(number));
            nearby.grounded.push((grounder.prop, root, atoms));
        }
        Ok(nearby)
    }

    pub fn ask(&self, sentence: usize, clock: &'a Clock) -> Result<Answer<'a>> {
        let instance = self.instance;
        let setup = Setup {
            start: Some(&self.solution),
            ..Setup::default()
        };

        let mut asked = vec![sentence];
        for _ in 0..ROUNDS {
            let Ok(mut questions) = Questions::new(instance, &asked, setup, clock)? else {
                break;
            };
            match questions.possible(&asked[1..], Some(sentence)) {
                Ok(true) => {}
                Ok(false) => return Ok(Answer::Follows(Box::new(questions), asked.split_off(1))),
                Err(_) => break,
            }

            let world = questions.world();
            let changed: FxHashSet<GroundAtom> = questions
                .atoms()
                .filter(|atom| world.binary_search(atom).is_ok() != self.was_true(atom))
                .collect();
            let failing = self.others_failing(sentence, &changed);
            if failing.is_empty() {
                return Ok(Answer::Needed);
            }
            asked.extend(failing);
        }
        Ok(Answer::Unknown)
    }

    fn was_true(&self, atom: &GroundAtom) -> bool {
        self.solution.binary_search(atom).is_ok()
    }

    /// The sentences besides `sentence` that fail when the solution's `changed` atoms are flipped.
    fn others_failing(&self, sentence: usize, changed: &FxHashSet<GroundAtom>) -> Vec<usize> {
        let mut readers: Vec<usize> = changed
            .iter()
            .filter_map(|atom| self.readers.get(atom))
            .flatten()
            .copied()
            .collect();
        readers.sort_unstable();
        readers.dedup();

        let is_true = |atom: &GroundAtom| self.was_true(atom) != changed.contains(atom);
        readers.retain(|&other| {
            let (prop, root, atoms) = &self.grounded[other];
            other != sentence && !prop.evaluate(*root, |variable| is_true(&atoms[variable]))
        });
        readers
    }
}
