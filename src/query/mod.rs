//! Which groundings matter, and how to find or count them without visiting the rest.
//!
//! The [analysis](condition) turns a formula into cubes of facts, the [join](join) finds the
//! assignments that satisfy a cube, and the [counter](count) counts them. [`classes`] groups the
//! groundings that must have one value, and [`separate`] says which of them share no atom.

mod catalog;
mod classes;
mod condition;
mod count;
mod estimate;
mod groundings;
mod join;
pub(crate) mod separate;
#[cfg(test)]
mod tests;

pub(crate) use catalog::{Catalog, Derived, ListedJoin};
pub(crate) use classes::{Class, classes};
pub(crate) use condition::{Analysis, Cube, Fact, Inner, Reading};
pub(crate) use count::Counter;
pub(crate) use estimate::Estimate;
pub(crate) use groundings::{
    Instances, Wanted, counter, cubes, derive, each_candidate, each_tuple,
};
pub(crate) use join::{Facts, Indexer, Join, Row};
