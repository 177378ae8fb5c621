//! Property tests for theories: proptest strategies, and a plain interpreter to compare with.
//!
//! It needs the cargo feature `testing`. `examples/property_test.rs` tests a theory of one's own
//! with it.

mod plain;
mod strategies;
#[cfg(test)]
pub(crate) mod ticks;

#[cfg(test)]
use crate::Monitor;
pub use plain::{PlainGrounding, plain_groundings};
pub use strategies::{
    SIGNATURE, crisp_structures, formulas, models, sparse_structures, structures, theories,
};
