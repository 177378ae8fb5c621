//! What `prove` finds.

use std::collections::BTreeMap;

use serde::Serialize;

use super::ProveOptions;
use crate::Sentence;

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

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(["proved", "unknown", "refuted"][*self as usize])
    }
}

/// What [`prove`] finds.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Proof {
    pub(super) format: u32,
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
    /// The same for the unavoidable violation, if that is what ε limits.
    pub worst_unavoidable_bounds: Option<[f64; 2]>,
    /// Each variable's point, at the worst grounding that was found.
    pub witness: Option<BTreeMap<String, Vec<f64>>>,
    /// For each variable whose point's axes are named by `number` relations, those names in order.
    pub columns: BTreeMap<String, Vec<String>>,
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
    /// The bounds on what ε limits.
    pub(super) fn judged_bounds(&self) -> [f64; 2] {
        self.worst_unavoidable_bounds.unwrap_or(self.worst_q_bounds)
    }

    pub(super) fn open(
        sentence: &Sentence,
        options: &ProveOptions,
        obstacle: Option<String>,
    ) -> Self {
        Self {
            name: sentence.name.clone(),
            text: sentence.text.clone(),
            verdict: Verdict::Unknown,
            worst_q_bounds: [0.0, 1.0],
            worst_unavoidable_bounds: options.unavoidable.then_some([0.0, 1.0]),
            witness: None,
            columns: BTreeMap::new(),
            coinciding: Vec::new(),
            beliefs: Vec::new(),
            cells: 0,
            obstacle,
        }
    }
}
