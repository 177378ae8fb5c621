//! Grounding: from a sentence and an assignment of objects to a propositional formula.

mod concrete;
mod expand;

pub(crate) use concrete::{Grounder, anchor};
pub(crate) use expand::{ATOM_LIMIT, Column, Expander, Reader, break_sticks, too_large};
