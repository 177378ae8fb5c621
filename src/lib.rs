//! Congruo measures how consistent a model's beliefs are with a first-order theory.

mod error;
pub mod io;
mod structure;
mod syntax;
mod text;
mod theory;

pub use error::{Error, ErrorKind, Result};
pub use structure::{Belief, Beliefs, Missing, Scale, SoftStructure, Values, from_fn};
pub use theory::{DEFAULT_SORT, Relation, Sentence, Theory};
