//! The one cost model: about how many seconds one core takes for each kind of step.
//!
//! Plans depend on these figures and never on a timing, so that a result is the same on every
//! machine.

use super::kernel::{Kernel, Leaf};
use super::vector::{Op, Tape};
use crate::data::instance::Instance;
use crate::query::Counter;

/// One choice of a join, and putting a grounding that it finds in a batch.
pub(super) const JOIN_STEP: f64 = 1e-8;
pub(super) const ROUTE: f64 = 4e-9;
/// One join that counts the groundings that a class's member stands for.
pub(super) const COUNT: f64 = 5e-8;
/// Summing one long row by its series, and sorting one atom of such a row into its bucket.
pub(super) const HUB_ROW: f64 = 2e-6;
pub(super) const HUB_SPOKE: f64 = 3e-7;
/// The logarithm and the sums of one lane, and one gate in one lane.
pub(super) const LANE: f64 = 1e-9;
const GATE: f64 = 1e-10;
/// Loading an atom of a dense table into one lane.
pub(crate) const DENSE_LEAF: f64 = 1.5e-9;
/// In a tile: a grounding that fails in one way, one further term of a sum, and a grounding that is
/// only counted.
pub(super) const TILE_PRODUCT: f64 = 1.5e-10;
pub(super) const TILE_TERM: f64 = 6e-11;
pub(super) const TILE_BIT: f64 = 1e-11;
/// In a scan: reading one atom in place and across its rows, one node of the circuit, copying a
/// row, ending a stretch, and starting at all.
pub(super) const SCAN_LEAF: f64 = 2e-10;
pub(super) const SCAN_TRANSPOSED: f64 = 6e-10;
pub(super) const SCAN_NODE: f64 = 3e-11;
pub(super) const SCAN_ROW: f64 = 5e-9;
pub(super) const SCAN_STRETCH: f64 = 2.5e-7;
pub(super) const SCAN_START: f64 = 2e-5;
/// Planning a tiling, which shorter work would not repay.
pub(super) const TILING: f64 = 3e-4;
/// Starting on one grounding of a fold that is streamed.
pub(super) const FOLD_START: f64 = 5e-7;
/// The grounder: one grounding, and one node of its formula or circuit.
pub(super) const GROUNDING: f64 = 1e-6;
pub(super) const GROUND_NODE: f64 = 2e-7;

/// An estimate from random worlds, which stops after a fixed amount of work.
pub(super) const WORLDS: f64 = 1.0;
/// One object of one subset, in a sum over linear orders.
const SUBSET_STEP: f64 = 2e-8;

/// Whether to go through the subsets of so many objects, with so many seconds to spend. Below six,
/// a search is as quick as recognising the order.
pub(crate) fn suits_subsets(size: usize, seconds: f64) -> bool {
    size >= 6 && (size as f64 - 1.0).exp2() * size as f64 * SUBSET_STEP <= seconds
}

/// Running a tape for one assignment.
pub(super) fn of_tape(instance: &Instance<'_>, kernel: &Kernel, tape: &Tape) -> f64 {
    let of_op = |op: &Op| match *op {
        Op::Gate { .. } => GATE,
        Op::Load { leaf, .. } => of_leaf(instance, &kernel.leaves[leaf as usize]),
    };
    LANE + tape.ops.iter().map(of_op).sum::<f64>()
}

/// Loading a leaf for one assignment.
pub(super) fn of_leaf(instance: &Instance<'_>, leaf: &Leaf) -> f64 {
    match leaf {
        Leaf::Atom(site) | Leaf::Listed(site) if instance.tables[site.relation].is_sparse() => 1e-8,
        Leaf::Atom(_) | Leaf::Listed(_) => DENSE_LEAF,
        Leaf::Same(..) => 2e-10,
        Leaf::Coin { .. } => 1.5e-8,
        Leaf::Folded => 5e-9,
    }
}

/// Counting the groundings that a join does not visit.
pub(super) fn counting_seconds(counter: &Option<Counter>) -> f64 {
    counter
        .as_ref()
        .map_or(0.0, |counter| counter.steps * JOIN_STEP)
}
