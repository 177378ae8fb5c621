//! Encodes the ground theory as a [`Network`]: each conjunct of a grounding is one constraint.

use std::sync::Arc;

use super::coins::Coins;
use super::network::{Lists, Network};
use super::shapes::{Compiled, Shapes, Slot};
use crate::base::{Clock, Meter};
use crate::data::instance::{GroundAtom, Instance};
use crate::ground::{GroundTheory, Grounding};
use crate::infer::Value;
use crate::lang::theory::Sentence;
use crate::query::each_candidate;

/// The most bytes that the ground theory may take.
pub(crate) const MEMORY_LIMIT: usize = 256 << 20;

pub(crate) enum Grounded {
    /// Some grounding cannot hold.
    Impossible,
    Whole {
        network: Network,
        /// The most groundings that read one coin.
        degree: u32,
        /// By coin.
        atoms: Vec<GroundAtom>,
    },
    /// The groundings that fitted the limits.
    Part(Network),
}

enum Halt {
    Impossible,
    Limit,
}

/// A grounding's constraints: each one's shape, and its coins.
type Template = Vec<(u32, Vec<Slot>)>;

struct Builder<'a> {
    meter: Meter<'a>,
    coins: Coins<'a>,
    shapes: Shapes<'a>,
    /// By form.
    templates: Vec<Option<Template>>,
    kinds: Vec<u32>,
    scopes: Lists<u32>,
    /// For each coin, how many groundings read it, and the last of them.
    reads: Vec<(u32, u32)>,
    /// The size of the ground theory's variables, and that of the templates.
    theory_bytes: usize,
    template_bytes: usize,
}

pub(crate) fn ground<'a>(
    instance: &'a Instance<'a>,
    sentences: &[&'a Sentence],
    clock: &'a Clock,
) -> Grounded {
    let mut theory = GroundTheory::whole(instance, true).within(clock);
    let mut builder = Builder::new(instance, clock);
    let outcome = builder.add_sentences(instance, &mut theory, sentences, clock);
    builder.finish(outcome)
}

/// The whole network of the instance's theory, and the values of the variables behind its coins. `None`
/// if a limit is passed, or some grounding cannot hold.
pub(super) fn ground_with_values(
    instance: &Instance<'_>,
    keeps_certain: bool,
    clock: &Clock,
) -> Option<(Network, Vec<Vec<Value>>)> {
    let sentences = Vec::from_iter(&instance.theory.sentences);
    let mut theory = GroundTheory::whole(instance, keeps_certain).within(clock);
    let mut builder = Builder::new(instance, clock);
    let outcome = builder.add_sentences(instance, &mut theory, &sentences, clock);

    let values = builder.coins.values(&theory.variables);
    match builder.finish(outcome) {
        Grounded::Whole { network, .. } => Some((network, values)),
        _ => None,
    }
}

impl<'a> Builder<'a> {
    fn new(instance: &'a Instance<'a>, clock: &'a Clock) -> Self {
        Self {
            meter: Meter::new(clock),
            coins: Coins::new(instance),
            shapes: Shapes::new(clock),
            templates: Vec::new(),
            kinds: Vec::new(),
            scopes: Lists::default(),
            reads: Vec::new(),
            theory_bytes: 0,
            template_bytes: 0,
        }
    }

    /// Past a limit, it still adds what fits of the other sentences.
    fn add_sentences(
        &mut self,
        instance: &Instance<'_>,
        theory: &mut GroundTheory<'a>,
        sentences: &[&'a Sentence],
        clock: &Clock,
    ) -> Result<(), Halt> {
        // The short sentences go first, so that a long one cannot crowd them out.
        let mut sentences = sentences.to_vec();
        sentences.sort_by_key(|sentence| sentence.variables.len());

        let mut outcome = Ok(());
        for sentence in sentences {
            match self.add_sentence(instance, theory, sentence) {
                Ok(()) => {}
                Err(Halt::Impossible) => return Err(Halt::Impossible),
                Err(Halt::Limit) => outcome = Err(Halt::Limit),
            }
            if outcome.is_err() && clock.expired() {
                break;
            }
        }
        outcome
    }

    fn add_sentence(
        &mut self,
        instance: &Instance<'_>,
        theory: &mut GroundTheory<'a>,
        sentence: &'a Sentence,
    ) -> Result<(), Halt> {
        // An inner quantifier may read many atoms, even if all are certain.
        let inner = sentence.variables[sentence.leading..].iter();
        let sizes = inner.map(|variable| instance.size(variable.sort));
        let steps = sizes.fold(4, usize::saturating_mul).min(1 << 20);

        let mut add = |objects: &[u32]| {
            let start = self.kinds.len() as u32;
            if let Some(grounding) = theory.ground(sentence, objects).map_err(|_| Halt::Limit)? {
                self.add(&grounding, objects)?;
            }
            self.theory_bytes = theory.bytes();
            let reads = self.count_reads(start);
            self.spend(steps + reads)
        };

        let mut outcome = Ok(());
        each_candidate(instance, sentence, &mut |objects| {
            outcome = add(objects);
            outcome.is_ok()
        });
        outcome
    }

    fn add(&mut self, grounding: &Grounding<'_>, objects: &[u32]) -> Result<(), Halt> {
        let known = grounding
            .form
            .and_then(|form| self.templates.get(form)?.as_ref());
        if let Some(template) = known {
            for (kind, slots) in template {
                self.kinds.push(*kind);
                self.scopes.push(
                    slots
                        .iter()
                        .map(|slot| slot.coin(grounding, &mut self.coins)),
                );
            }
            return Ok(());
        }

        let mut template = Template::new();
        for conjunct in grounding.prop.conjuncts(grounding.root) {
            let compiled = self
                .shapes
                .compile(grounding, conjunct, objects, &mut self.coins);
            match compiled.ok_or(Halt::Limit)? {
                Compiled::Constant(true) => {}
                Compiled::Constant(false) => return Err(Halt::Impossible),
                Compiled::Shape(kind, slots) => {
                    self.kinds.push(kind);
                    self.scopes.push(
                        slots
                            .iter()
                            .map(|slot| slot.coin(grounding, &mut self.coins)),
                    );
                    template.extend(grounding.form.map(|_| (kind, slots)));
                }
            }
            self.spend(1)?;
        }

        if let Some(form) = grounding.form {
            let bytes = template
                .iter()
                .map(|(_, slots)| 48 + size_of_val(&slots[..]));
            self.template_bytes += bytes.sum::<usize>();
            self.templates
                .resize(self.templates.len().max(form + 1), None);
            self.templates[form] = Some(template);
        }
        Ok(())
    }

    /// For the grounding whose constraints begin at `start`. Gives how many reads they make.
    fn count_reads(&mut self, start: u32) -> usize {
        self.reads.resize(self.coins.chances.len(), (0, u32::MAX));
        let mut reads = 0;
        for constraint in start..self.kinds.len() as u32 {
            for &coin in self.scopes.get(constraint) {
                let (count, last) = &mut self.reads[coin as usize];
                *count += u32::from(*last != start);
                *last = start;
                reads += 1;
            }
        }
        reads
    }

    fn spend(&mut self, steps: usize) -> Result<(), Halt> {
        let constraints = 8 * self.kinds.len() + 4 * self.scopes.items.len();
        let compiled = self.shapes.bytes + self.template_bytes;
        let bytes = self.theory_bytes + self.coins.bytes() + compiled + constraints;
        let is_within = self.meter.spend(steps).is_some() && bytes <= MEMORY_LIMIT;
        is_within.then_some(()).ok_or(Halt::Limit)
    }

    fn finish(self, outcome: Result<(), Halt>) -> Grounded {
        let network = Network {
            shapes: Arc::new(self.shapes.circuits),
            chances: self.coins.chances,
            objects: self.coins.objects,
            kinds: self.kinds,
            scopes: self.scopes,
        };
        match outcome {
            Ok(()) => {}
            Err(Halt::Impossible) => return Grounded::Impossible,
            Err(Halt::Limit) => return Grounded::Part(network),
        }

        Grounded::Whole {
            network,
            degree: self.reads.iter().map(|&(count, _)| count).fold(1, u32::max),
            atoms: self.coins.atoms,
        }
    }
}
