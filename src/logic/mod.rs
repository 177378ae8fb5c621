//! Propositional logic, and the arithmetic of its probabilities. Nothing here knows of theories or data.

mod bdd;
mod circuit;
mod compile;
mod prop;
#[cfg(test)]
mod tests;
mod wide;

pub(crate) use bdd::{Bdd, Edge, TooLarge};
pub(crate) use circuit::{Circuit, Gate};
pub(crate) use compile::{Effort, STEP_LIMIT, compile, compile_in_order, compile_within};
pub(crate) use prop::{Lit, Node, Prop};
pub(crate) use wide::{Chance, Wide, epsilon};
