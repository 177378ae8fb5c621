//! Grounding: from a sentence and an assignment of objects to a propositional formula or a circuit,
//! and to the [ground theory](theory) that inference works on.

mod background;
mod clauses;
mod concrete;
mod expand;
mod numbering;
mod outline;
mod paths;
mod reasons;
mod recursion;
mod theory;
mod variables;
mod worlds;

pub(crate) use clauses::Clauses;
pub(crate) use concrete::{Grounder, Unfolding, WEIGHING};
pub(crate) use expand::{ATOM_LIMIT, Column, Expander, Reader, break_sticks, too_large};
pub(crate) use reasons::reason;
pub(crate) use theory::{GroundTheory, Grounding};
pub(crate) use variables::{Indicator, Variable, Variables};
pub(crate) use worlds::Worlds;
