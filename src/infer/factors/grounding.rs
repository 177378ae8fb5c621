//! Chooses the groundings of a factor graph, and hands them to its [encoder](super::encoding).

use super::encoding::Encoder;
use super::graph::{Entry, Graph};
use crate::base::Clock;
use crate::data::instance::Instance;
use crate::data::structure::Args;
use crate::ground::{GroundTheory, Unfolding};
use crate::infer::special::{Link, Monotone};
use crate::lang::theory::Sentence;
use crate::logic::Lit;
use crate::query::{each_candidate, each_tuple};

/// Its methods give `None` once a limit is passed, or the time is up.
pub(super) struct Builder<'a> {
    /// Whether some grounding cannot hold.
    pub is_contradictory: bool,
    instance: &'a Instance<'a>,
    theory: GroundTheory<'a>,
    encoder: Encoder<'a>,
}

impl<'a> Builder<'a> {
    /// With `keeps_certain`, a belief of 0 or 1 is a fact.
    pub fn new(instance: &'a Instance<'a>, keeps_certain: bool, clock: &'a Clock) -> Self {
        Self {
            is_contradictory: false,
            instance,
            theory: GroundTheory::new(instance, keeps_certain, Unfolding::Nothing).within(clock),
            encoder: Encoder::new(instance, clock),
        }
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
        self.encoder.spend(64)?;
        let Some(grounding) = self.theory.ground(sentence, objects).ok()? else {
            return Some(());
        };
        self.is_contradictory |= grounding.root == Lit::FALSE;
        self.encoder.add(&grounding, Entry::Fails)
    }

    /// Ties each defined atom that the sentences have read to its body, which may read others.
    pub fn finish(mut self) -> Option<Graph> {
        while let Some(atom) = self.encoder.undefined.pop() {
            let definition = self.instance.open_definition(atom.relation)?;
            let grounding = self.theory.definition(&definition.sentence, atom).ok()??;
            self.encoder.add(&grounding, Entry::Excluded)?;
        }
        Some(self.encoder.graph)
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
            let variables = &mut self.theory.variables;
            let variables = Vec::from_iter(chain.iter().map(|&(atom, _)| {
                let indicator = variables.indicator(atom);
                self.encoder.variable(variables, indicator.variable)
            }));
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
            self.encoder
                .automaton(&variables, Seen::Nothing, step, last)?;
        }
        Some(())
    }
}
