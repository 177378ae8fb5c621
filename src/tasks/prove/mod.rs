//! Bounds on how badly a decoder can break each sentence, over every finite set of points in a
//! region.
//!
//! ```no_run
//! use congruo::prove::{ProveOptions, Space, Verdict, prove};
//!
//! let theory = congruo::Theory::parse("G is transitive")?;
//! let decoder = congruo::onnx::Decoder::load("model.onnx")?;
//! let mut options = ProveOptions::default();
//! options.epsilon = 0.05;
//! let proof = prove(&theory, &decoder, &Space::Box(-1.0, 1.0), &options)?;
//! assert_eq!(proof.verdict, Verdict::Proved);
//! # Ok::<(), congruo::Error>(())
//! ```

mod bounds;
mod decoder;
mod frontier;
mod objective;
mod search;
mod sentence;
mod simplex;
mod space;
#[cfg(test)]
mod tests;
mod unary;
mod validity;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::base::{Clock, json};
use crate::onnx::Decoder;
use crate::{Error, Monitor, Result, Sentence, Theory};
use decoder::Setting;
use sentence::{Prover, obstacle};
pub use space::Space;
use validity::ValidityCheck;

/// What [`prove`] asks, and for how long.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ProveOptions {
    /// The most that the probability q of breaking a sentence may be, at any grounding; 0.05 by
    /// default.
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
        Self {
            epsilon: 0.05,
            logits: false,
            budget: Duration::from_secs(30),
            monitor: None,
        }
    }
}

/// How a sentence, or the theory, stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "python", schemars(rename = "ProofVerdict"))]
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
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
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
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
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
    /// The variables that are one object there. Others are different objects, even at the same
    /// point.
    pub coinciding: Vec<Vec<String>>,
    /// What the real model believes there.
    pub beliefs: Vec<AtomBelief>,
    /// How many parts of the region were bounded.
    pub cells: u64,
    /// Why the sentence is left unknown, unless it is only for want of time.
    pub obstacle: Option<String>,
}

/// A belief at a witness.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct AtomBelief {
    /// With variables for its objects.
    pub atom: String,
    /// Its probability.
    pub belief: f64,
}

impl SentenceProof {
    fn open(sentence: &Sentence, obstacle: Option<String>) -> Self {
        Self {
            name: sentence.name.clone(),
            text: sentence.text.clone(),
            verdict: Verdict::Unknown,
            worst_q_bounds: [0.0, 1.0],
            witness: None,
            coinciding: Vec::new(),
            beliefs: Vec::new(),
            cells: 0,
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
/// The upper bounds are certain for the network in real arithmetic. A witness has been run through
/// the real model.
pub fn prove(
    theory: &Theory,
    decoder: &Decoder,
    space: &Space,
    options: &ProveOptions,
) -> Result<Proof> {
    if !(0.0..=1.0).contains(&options.epsilon) {
        return Err(Error::usage(format!("epsilon is {}", options.epsilon))
            .help("give a probability from 0 to 1"));
    }
    let clock = Clock::new(&options.monitor).lasting(options.budget);
    let mut sentences: Vec<SentenceProof> = theory
        .sentences
        .iter()
        .map(|sentence| SentenceProof::open(sentence, obstacle(theory, sentence)))
        .collect();
    let examined =
        Vec::from_iter((0..sentences.len()).filter(|&at| sentences[at].obstacle.is_none()));
    let single_sentences: Vec<Theory> = examined
        .iter()
        .map(|&at| Theory {
            sentences: vec![theory.sentences[at].clone()],
            ..theory.clone()
        })
        .collect();
    let setting = Setting::new(&single_sentences, decoder, space, options, &clock)?;

    // Each search has one round at once, however small the budget.
    let first_round = || clock.share(1.0 / examined.len() as f64);
    let mut checks = Vec::new();
    for decoder in setting.decoders.values() {
        let mut check = ValidityCheck::new(&setting, decoder, &clock)?;
        check.advance(&first_round())?;
        checks.push(check);
    }
    let mut provers = Vec::new();
    for theory in &single_sentences {
        let mut prover = Prover::new(&setting, theory, &clock)?;
        prover.advance(&first_round())?;
        provers.push(prover);
    }
    share_budget(&mut provers, &mut checks, &clock)?;

    for (at, prover) in examined.iter().zip(provers) {
        let doubt = checks
            .iter()
            .filter(|check| prover.reads(check.relation()))
            .find_map(ValidityCheck::doubt);
        sentences[*at] = prover.finish(doubt);
    }
    let verdict = sentences
        .iter()
        .map(|sentence| sentence.verdict)
        .max()
        .unwrap_or(Verdict::Unknown);
    Ok(Proof {
        format: json::FORMAT,
        verdict,
        epsilon: options.epsilon,
        sentences,
    })
}

/// Keeps advancing whichever unfinished search has had the least time.
fn share_budget(
    provers: &mut [Prover<'_>],
    checks: &mut [ValidityCheck<'_>],
    clock: &Clock,
) -> Result<()> {
    let mut spent = vec![Duration::ZERO; provers.len() + checks.len()];
    while !clock.expired() {
        // A witness stands whatever the decoder does elsewhere.
        let is_needed = |check: &ValidityCheck<'_>| {
            provers
                .iter()
                .any(|prover| !prover.is_refuted() && prover.reads(check.relation()))
        };
        let open_provers = provers.iter().map(|prover| !prover.is_done());
        let open_checks = checks
            .iter()
            .map(|check| !check.is_done() && is_needed(check));
        let open = open_provers
            .chain(open_checks)
            .enumerate()
            .filter_map(|(at, is_open)| is_open.then_some(at));
        let Some(next) = open.min_by_key(|&at| spent[at]) else {
            break;
        };

        let start = Instant::now();
        match next.checked_sub(provers.len()) {
            None => provers[next].advance(clock)?,
            Some(check) => checks[check].advance(clock)?,
        }
        spent[next] += start.elapsed();
    }
    clock.poll()
}
