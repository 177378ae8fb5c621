//! Propositional logic: formulas, the circuit that they compile to, and a SAT solver. Nothing here
//! knows of theories.

mod bdd;
mod circuit;
mod compile;
mod counting;
pub(crate) mod order;
pub(crate) mod orders;
mod prop;
mod read_once;
mod read_once_models;
pub(crate) mod sat;
#[cfg(test)]
mod tests;
mod tilted;

pub(crate) use bdd::{Bdd, Edge, TooLarge};
pub(crate) use circuit::{Circuit, Decision, Semiring};
pub(crate) use compile::{Effort, STEP_LIMIT, compile, compile_in_order};
pub(crate) use prop::{Lit, Node, Prop, counting_states};
