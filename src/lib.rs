//! Congruo measures how consistent a model's beliefs are with a first-order theory.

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
#[cfg(feature = "cli")]
mod page;
#[cfg(feature = "python")]
mod python;
#[cfg(feature = "neural")]
pub mod neural;
pub mod regions;
pub mod repair;
mod sat;
mod structure;
mod support;
mod syntax;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
mod text;
mod theory;
mod truth;
pub mod weight;

pub use check::{Baseline, Check, CheckOptions, GroupCheck, Premise, SentenceCheck, Shard, Unavoidable, Witness, check, check_shard, merge};
pub use compare::{Comparison, Difference, compare};
pub use error::{Error, ErrorKind, Result};
pub use gradient::{Gradient, GradientOptions, gradient};
pub use support::log_support;
pub use truth::{GroundTensor, TruthTable};
pub use monitor::{Monitor, Workload};
pub use structure::{Belief, Beliefs, Missing, Scale, SoftStructure, Values, from_fn};
pub use theory::{DEFAULT_SORT, Relation, Sentence, ShippedTheory, Theory};
