//! Congruo measures how consistent a model's beliefs are with a first-order theory.
//!
//! A [`Theory`] is a list of named rules. A [`SoftStructure`] gives each ground atom a belief: use
//! [`Beliefs`] for arrays, [`from_fn`] for a closure, [`io::read`] for files, or implement the
//! trait for any decoder.
//!
//! ```
//! use congruo::{Belief, CheckOptions, Theory, check, from_fn};
//!
//! let theory = Theory::parse("beats is transitive")?;
//! // Rock, paper, scissors: each beats the next, with 90% confidence.
//! let model = from_fn(3, |_, pair| Belief::from_probability(if (pair[0] + 1) % 3 == pair[1] { 0.9 } else { 0.1 }));
//! let report = check(&theory, &model, &CheckOptions::default())?;
//! assert_eq!(report.sentences[0].violations, 3);
//! # Ok::<(), congruo::Error>(())
//! ```
//!
//! | To learn | Call |
//! |---|---|
//! | The loss, the violations and the worst groundings | [`check()`], or [`check_shard`] and [`merge`] |
//! | Whether it keeps limits | [`CheckOptions::limits`], and the [`gate`] of the result |
//! | The loss and its derivatives, for training | [`gradient()`], or a [`Program`] that is compiled once |
//! | What carries the loss, and what got worse | [`explain::explain`], [`compare()`] |
//! | The probability of the whole theory | [`weight::weight`], [`weight::coherence`] |
//! | The likeliest world that obeys it | [`repair::repair`] |
//! | Whether a pairwise judge is consistent, and its ranking | [`audit::audit`] |
//! | Rules from an ontology, or from facts | [`import::import`], [`suggest::suggest`] |
//! | Facts about the theory alone | [`lint::lint`], [`entails::entails`], [`models::models`], [`expectations::test`], [`TruthTable`] |
//!
//! Work runs on the current rayon pool. Nothing here prints: a [`Monitor`] follows long work, and
//! may stop it.

// The layers, from the bottom. Each imports only from those before it, and `tests/layers.rs` holds
// them to that.
mod base;

mod logic;

mod lang;

mod data;

mod query;

mod ground;

mod engine;

mod infer;

#[cfg(feature = "onnx")]
pub mod onnx;

mod tasks;

#[cfg(feature = "neural")]
pub mod neural;

#[cfg(feature = "cli")]
mod front;

#[cfg(any(test, feature = "testing"))]
pub mod testing;

pub use base::error::{Error, ErrorKind, Result};
pub use base::{Monitor, NamedOption, Workload};
pub use data::io;
pub use data::structure::{Belief, Beliefs, Missing, Scale, SoftStructure, Values, from_fn};
pub use engine::Witness;
#[cfg(feature = "cli")]
pub use front::cli;
pub use infer::Inference;
pub use lang::theory::{DEFAULT_SORT, Relation, Sentence, ShippedTheory, Theory};
pub use tasks::check::gate;
pub use tasks::check::{
    Baseline, Check, CheckOptions, GroupCheck, Incoherent, Premise, Rate, SentenceCheck, Shard,
    Slice, Sliced, Unavoidable, check, check_shard, merge,
};
pub use tasks::compare::{Comparison, Difference, Paired, compare};
pub use tasks::program::{Gradient, GradientOptions, Program, gradient};
#[cfg(feature = "onnx")]
pub use tasks::prove;
pub use tasks::support::log_support;
pub use tasks::truth::{GroundTensor, TruthTable};
pub use tasks::{
    audit, entails, expectations, explain, import, lint, models, needed, regions, repair, suggest,
    weight,
};
