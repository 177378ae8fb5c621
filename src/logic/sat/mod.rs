//! Formulas as cardinality constraints, and a SAT solver with linear arithmetic to decide them.

pub(crate) mod arithmetic;
mod components;
mod constraints;
mod encode;
mod solver;

pub(crate) use components::{Component, Components};
pub(crate) use constraints::{Constraints, Literal};
pub(crate) use encode::Encoder;
pub(crate) use solver::Solver;
