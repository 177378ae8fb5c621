//! Grounding: from a sentence and an assignment of objects to a propositional formula, a circuit or
//! clauses.

mod background;
mod clauses;
mod concrete;
mod expand;
mod paths;
mod reasons;
mod recursion;
mod worlds;

pub(crate) use clauses::Clauses;
pub(crate) use concrete::{Grounder, Unfolding};
pub(crate) use expand::{ATOM_LIMIT, Column, Expander, Reader, break_sticks, too_large};
pub(crate) use reasons::reason;
pub(crate) use worlds::Worlds;
