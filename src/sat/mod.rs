//! Ground theories as cardinality constraints, and a SAT solver to decide them.

mod clock;
mod constraints;
mod encode;
mod ground;
mod solver;

pub(crate) use clock::Clock;
pub(crate) use constraints::{Constraints, Literal};
pub(crate) use ground::{Ground, each_tuple};
pub(crate) use solver::Solver;
