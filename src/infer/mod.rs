//! Questions about a whole ground theory: its weight, its marginals, its best solution, and the
//! gradient of its weight.
//!
//! A question goes to [`choose`], which recognises the theory's structure by what its sentences
//! mean, and takes the first [`Inference`] that applies.

mod block_loss;
mod choose;
mod contradictions;
pub(crate) mod count;
mod count_loss;
mod draws;
mod estimated;
mod exact;
mod exact_loss;
mod factors;
mod independent;
mod logits;
mod marginals;
pub(crate) mod optimise;
mod order_loss;
mod parts;
mod read_once;
pub(crate) mod sampled;
mod solutions;
mod special;
#[cfg(test)]
mod tests;
mod trace_loss;
mod tree_loss;

pub use choose::Inference;
pub(crate) use choose::{
    Projectable, Weighed, best_solution, marginals, pieces_to_project, projectable, solutions,
    weigh,
};
#[cfg(feature = "python")]
pub(crate) use count_loss::Gates;
pub(crate) use draws::draw_unevenly;
pub(crate) use exact::{Effort, Exact};
#[cfg(feature = "python")]
pub(crate) use factors::Level;
pub(crate) use factors::{JunctionTrees, Reach, Tree, Value};
pub(crate) use independent::{Pieces, in_turns};
#[cfg(feature = "python")]
pub(crate) use order_loss::States;
pub(crate) use parts::{ConstraintForm, Parts};
pub(crate) use special::{Linkage, Monotone, Pairwise};
