//! Congruo measures how consistent a model's beliefs are with a first-order theory.
//!
//! A [`Theory`] is a list of named rules. A [`SoftStructure`] gives each ground atom a belief: use [`Beliefs`] for
//! arrays, [`from_fn`] for a closure, [`io::read`] for files, or implement the trait for any decoder.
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
//! | The loss's derivatives, for training | [`gradient()`] |
//! | What carries the loss, and what got worse | [`explain::explain`], [`compare()`] |
//! | The probability of the whole theory | [`weight::weight`], [`weight::coherence`] |
//! | The likeliest world that obeys it | [`repair::repair`] |
//! | Facts about the theory alone | [`lint::lint`], [`TruthTable`] |
//!
//! Work runs on the current rayon pool. Nothing here prints: a [`Monitor`] follows long work, and may stop it.

mod check;
#[cfg(feature = "cli")]
pub mod cli;
mod compare;
mod error;
mod eval;
pub mod explain;
mod gradient;
mod ground;
mod instance;
pub mod io;
mod json;
pub mod lint;
mod logic;
mod monitor;
#[cfg(feature = "neural")]
pub mod neural;
#[cfg(feature = "cli")]
mod page;
#[cfg(feature = "python")]
mod python;
pub mod regions;
pub mod repair;
mod sat;
mod structure;
#[cfg(all(feature = "cli", feature = "neural"))]
mod study;
mod support;
mod syntax;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
mod text;
mod theory;
mod truth;
pub mod weight;

pub use check::{
    Baseline, Check, CheckOptions, GroupCheck, Premise, SentenceCheck, Shard, Unavoidable, Witness, check, check_shard,
    merge,
};
pub use compare::{Comparison, Difference, compare};
pub use error::{Error, ErrorKind, Result};
pub use gradient::{Gradient, GradientOptions, gradient};
pub use monitor::{Monitor, Workload};
pub use structure::{Belief, Beliefs, Missing, Scale, SoftStructure, Values, from_fn};
pub use support::log_support;
pub use theory::{DEFAULT_SORT, Relation, Sentence, ShippedTheory, Theory};
pub use truth::{GroundTensor, TruthTable};
