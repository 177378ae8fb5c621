//! What `explain` finds.

use serde::Serialize;

use crate::Witness;
use crate::base::json;

/// What [`explain`] finds. It serialises as `congruo explain --json` prints it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Explanation {
    pub(super) format: u32,
    /// The object that it is about, if any. Every figure is then over the groundings that bind it.
    pub object: Option<String>,
    /// The theory loss.
    #[serde(serialize_with = "json::real")]
    pub loss: f64,
    /// What carries the loss.
    pub blame: Blame,
    /// The best change to one belief, among those that the gradient points to.
    pub best_change: Option<Change>,
    /// In the theory's order.
    pub sentences: Vec<SentenceExplanation>,
    /// What was left out or assumed.
    pub notes: Vec<String>,
}

/// Each sentence's part of the loss, shared among atoms by the size of its derivative by their
/// logits.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Blame {
    /// A relation has the blame of its atoms. Largest first, as in the other lists.
    pub relations: Vec<Culprit>,
    /// An atom's blame is split evenly among its arguments.
    pub objects: Vec<Culprit>,
    /// The atoms with the most blame.
    pub atoms: Vec<Culprit>,
}

/// A relation, object or atom, and its blame.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Culprit {
    /// As reports write it.
    pub name: String,
    /// Its share of all the blame, from 0 to 1.
    pub share: f64,
    /// An atom's belief.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub belief: Option<f64>,
}

/// A change to one belief, with all others kept.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Change {
    /// The atom.
    pub atom: String,
    /// Its belief.
    pub from: f64,
    /// The belief that gives the least loss.
    pub to: f64,
    /// By how much the theory loss would fall.
    pub gain: f64,
}

/// How one sentence fails.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SentenceExplanation {
    /// The sentence's name.
    pub name: String,
    /// The rule as written.
    pub text: String,
    /// How many groundings it has.
    pub groundings: u128,
    /// The mean of −ln p.
    #[serde(serialize_with = "json::real")]
    pub loss: f64,
    /// How many groundings are false when a belief of 0.5 or more counts as true.
    pub violations: u128,
    /// The columns of its body's truth table.
    pub columns: Vec<String>,
    /// The invalid rows that hold the most probability.
    pub rows: Vec<FailingRow>,
    /// The groundings with the least p, worst first.
    pub worst: Vec<Witness>,
}

/// An invalid row of a truth table.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FailingRow {
    /// A `T` or an `F` for each column.
    pub values: String,
    /// The row's probability, summed over the groundings.
    pub expected_violations: f64,
    /// That as a share of the sentence's expected violations.
    pub share: f64,
}
