//! Bounds on how badly a decoder can break each sentence, over every finite set of points in a region.
//!
//! ```no_run
//! use congruo::prove::{ProveOptions, Space, Verdict, prove};
//!
//! let (theory, decoder) = (congruo::Theory::parse("G is transitive")?, congruo::onnx::Decoder::load("model.onnx")?);
//! let mut options = ProveOptions::default();
//! options.epsilon = 0.05;
//! assert_eq!(prove(&theory, &decoder, &Space::Box(-1.0, 1.0), &options)?.verdict, Verdict::Proved);
//! # Ok::<(), congruo::Error>(())
//! ```

mod bounds;
mod curves;
mod objective;
mod search;
mod sentence;
mod simplex;
mod space;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::base::{Clock, json};
use crate::lang::theory::Origin;
use crate::onnx::trace::Tracer;
use crate::onnx::{Decoder, lone_thread};
use crate::{Error, Monitor, Result, Sentence, Theory};
use sentence::{Prover, Setting, obstacle};
pub use space::Space;

/// What [`prove`] asks, and for how long.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProveOptions {
    /// The most that the probability q of breaking a sentence may be, at any grounding; 0.05 by default.
    pub epsilon: f64,
    /// Whether the decoder gives logits, and not probabilities.
    pub logits: bool,
    /// The time for all the sentences together; 30 seconds by default.
    pub budget: Duration,
    /// May stop the work.
    pub monitor: Option<Arc<dyn Monitor>>,
}

impl Default for ProveOptions {
    fn default() -> Self {
        Self { epsilon: 0.05, logits: false, budget: Duration::from_secs(30), monitor: None }
    }
}

/// How a sentence, or the theory, stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// No grounding in the region has a q above ε.
    Proved,
    /// The bounds lie on both sides of ε.
    Unknown,
    /// The witness has a q above ε.
    Refuted,
}

/// What [`prove`] finds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Proof {
    format: u32,
    /// The worst of the sentences' verdicts.
    pub verdict: Verdict,
    /// As it was asked.
    pub epsilon: f64,
    /// In the theory's order.
    pub sentences: Vec<SentenceProof>,
}

/// The bounds of one sentence.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SentenceProof {
    /// The sentence's name.
    pub name: String,
    /// The sentence as it was written.
    pub text: String,
    /// How it stands.
    pub verdict: Verdict,
    /// The q of the witness, and one that no grounding passes.
    pub worst_q_bounds: [f64; 2],
    /// Each variable's point, at the worst grounding that was found.
    pub witness: Option<BTreeMap<String, Vec<f64>>>,
    /// The variables that are one object there. Others are different objects, even at the same point.
    pub coinciding: Vec<Vec<String>>,
    /// What the real model believes there.
    pub beliefs: Vec<AtomBelief>,
    /// How many parts of the region were bounded.
    pub cells: u64,
    /// Why the sentence was not examined, if it was not.
    pub obstacle: Option<String>,
}

/// A belief at a witness.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct AtomBelief {
    /// With variables for its objects.
    pub atom: String,
    /// Its probability.
    pub belief: f64,
}

impl SentenceProof {
    fn open(sentence: &Sentence, obstacle: Option<String>) -> Self {
        let (name, text, (witness, coinciding, beliefs, cells)) =
            (sentence.name.clone(), sentence.text.clone(), Default::default());
        Self {
            name,
            text,
            verdict: Verdict::Unknown,
            worst_q_bounds: [0.0, 1.0],
            witness,
            coinciding,
            beliefs,
            cells,
            obstacle,
        }
    }
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(["proved", "unknown", "refuted"][*self as usize])
    }
}

/// Bounds each sentence's largest q over every grounding of every finite set of points in `space`.
///
/// The upper bounds are certain for the network in real arithmetic. A witness has been run through the real model.
pub fn prove(theory: &Theory, decoder: &Decoder, space: &Space, options: &ProveOptions) -> Result<Proof> {
    if !(0.0..=1.0).contains(&options.epsilon) {
        return Err(Error::usage(format!("epsilon is {}", options.epsilon)).help("give a probability from 0 to 1"));
    }
    let clock = Clock::new(&options.monitor).lasting(options.budget);
    let mut sentences: Vec<SentenceProof> =
        theory.sentences.iter().map(|own| SentenceProof::open(own, obstacle(theory, own))).collect();
    let examined = Vec::from_iter((0..sentences.len()).filter(|&at| sentences[at].obstacle.is_none()));
    let alone: Vec<Theory> =
        examined.iter().map(|&at| Theory { sentences: vec![theory.sentences[at].clone()], ..theory.clone() }).collect();
    let setting = setting(&alone, decoder, space, options)?;
    let mut provers = Vec::new();
    for theory in &alone {
        provers.push((Duration::ZERO, Prover::new(&setting, theory, &clock)?));
        provers.last_mut().map(|(_, prover)| prover.advance(&clock.share(1.0 / alone.len() as f64))).transpose()?;
    }
    while let Some((spent, prover)) =
        provers.iter_mut().filter(|(_, prover)| !prover.is_done() && !clock.expired()).min_by_key(|(spent, _)| *spent)
    {
        let start = Instant::now();
        prover.advance(&clock)?;
        *spent += start.elapsed();
    }
    clock.poll()?;
    examined.into_iter().zip(provers).for_each(|(at, (_, prover))| sentences[at] = prover.finish());
    let verdict = sentences.iter().map(|own| own.verdict).max().unwrap_or(Verdict::Unknown);
    Ok(Proof { format: json::FORMAT, verdict, epsilon: options.epsilon, sentences })
}

fn setting<'a>(
    theories: &[Theory],
    decoder: &'a Decoder,
    space: &Space,
    options: &'a ProveOptions,
) -> Result<Setting<'a>> {
    let (mut tracers, mut trees) = (FxHashMap::default(), FxHashMap::default());
    for theory in theories {
        let used = theory.used_relations();
        for (at, relation) in theory.relations().iter().enumerate() {
            if !used[at] || relation.origin != Origin::Data || tracers.contains_key(&at) {
                continue;
            }
            let (output, mut arguments) = (decoder.output(relation)?, Vec::new());
            for (place, (&sort, (_, width))) in relation.sorts.iter().zip(&output.file.inputs).enumerate() {
                if let std::collections::hash_map::Entry::Vacant(entry) = trees.entry(sort) {
                    entry.insert(space.tree(&theory.sorts[sort], *width)?);
                }
                let sides = &trees[&sort].sides;
                let spread = |at: usize| {
                    sides[at % sides.len()][0]
                        + bounds::width(sides[at % sides.len()]) * ((at * 3 + place + 1) as f64 * 0.618).fract()
                };
                arguments.push(Vec::from_iter((0..4 * sides.len()).map(|at| spread(at) as f32)));
            }
            output.file.probe(output.place, &arguments, 4)?;
            tracers.insert(at, Tracer::new(output)?);
        }
    }
    // A variable that no atom reads has a point of no width.
    for variable in theories.iter().flat_map(|theory| &theory.sentences[0].variables) {
        trees.entry(variable.sort).or_insert(space::Tree { sides: Vec::new(), boxes: 1, halves: None });
    }
    Ok(Setting { options, tracers, trees, runtime: lone_thread() })
}
