//! Sparse data: the groundings that can fail are found by joins, and the rest are counted without being visited.

mod condition;
mod count;
mod join;

pub(crate) use condition::{Wanted, cubes};
pub(crate) use count::Counter;
pub(crate) use join::Join;
