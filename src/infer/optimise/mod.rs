//! The best solution of any theory, as weighted MaxSAT: flipping an atom from its likelier value
//! costs the size of its logit.

pub(crate) mod branch;
mod linear;
mod local;
mod occurrences;
mod prices;
mod propagate;
mod ranked;
mod relaxation;
mod rows;
mod scan;
mod search;
mod uniform;
mod wander;
mod world;

pub(crate) use branch::Failure;
pub(crate) use linear::Point;
pub(crate) use local::LocalSearch;
pub(crate) use prices::{Prices, belief};
pub(crate) use propagate::Assignment;
pub(super) use rows::Rows;
pub(super) use search::prove;
pub(crate) use search::{Found, search};
pub(crate) use uniform::uniform_model;
#[cfg(test)]
pub(super) use wander::wander;
