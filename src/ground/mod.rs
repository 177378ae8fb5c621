//! Grounding: from a sentence and an assignment of objects to a propositional formula.

mod concrete;
mod expand;

pub(crate) use concrete::Grounder;
pub(crate) use expand::{Column, Expander, Reader, break_sticks, too_large};
