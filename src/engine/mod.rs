//! The evaluator: sums over a sentence's groundings.
//!
//! A sentence is expanded once for each [pattern](pattern) of equal variables into a
//! [kernel](kernel). Each [`Method`] of running the kernels gives its [cost](cost), and a
//! [plan](plan) takes the cheapest. A plan holds no beliefs, so it can be run again on others of
//! the same shape. What has no kernel goes to the grounder.

#[cfg(any(test, feature = "python"))]
#[cfg_attr(not(feature = "python"), allow(dead_code, unused_imports))]
pub(crate) mod batched;
mod candidates;
mod census;
mod comparisons;
mod compiled;
mod context;
mod cost;
mod fault;
mod finder;
mod fold;
mod gradient;
mod hub;
mod job;
mod join_part;
mod kernel;
mod least;
mod numbers;
mod paths;
mod pattern;
mod plan;
mod questions;
mod route;
mod run;
mod sample;
mod scan;
mod score;
mod search;
mod slices;
mod stream;
mod tally;
#[cfg(test)]
mod tests;
mod tile;
mod vector;
mod visitor;
mod witness;
mod workload;

pub(crate) use comparisons::Inexact;
#[cfg(test)]
pub(crate) use context::Tuning;
pub(crate) use context::{Engine, Method, Sums};
pub(crate) use cost::{DENSE_LEAF, suits_subsets};
pub(crate) use fault::{Fault, find_fault};
pub(crate) use finder::{Finder, Query, WorldSearch, find_world, sizes_at_level};
pub(crate) use gradient::{Derivatives, zeros};
pub(crate) use least::is_clause;
pub(crate) use paths::holding_everywhere;
pub(crate) use plan::Plan;
pub(crate) use questions::{Questions, Setup};
pub(crate) use sample::{NoSample, Sample, Spread, sample};
pub(crate) use slices::Slices;
pub(crate) use tally::{Tally, Totals, Worst};
#[cfg(feature = "onnx")]
pub(crate) use vector::Lanes;
pub(crate) use vector::{Real, once, vectorised};
pub(crate) use visitor::Visitor;
pub use witness::Witness;
pub(crate) use witness::describe;
pub(crate) use workload::refuse_past;
