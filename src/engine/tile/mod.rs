//! Sentences of three or more variables, evaluated the way a matrix product is.
//!
//! One variable runs down the rows of a tile and one along its lanes. Each leaf then belongs to one
//! of three sides: X does not read the lane, Y does not read the row, and Z reads both. Any
//! function of the leaves is a sum of terms x·z·y, each factor a function of one side. The factors
//! are computed once, which costs as much as reading the data, and each grounding then takes a few
//! multiplications in registers. For a clause there is one term.

mod bits;
mod factor;
mod lanes;
mod pack;
mod quick;
mod rows;
mod run;
mod split;
mod sweep;

pub(crate) use factor::Form;
pub(crate) use pack::Shared;
pub(crate) use rows::{Line, Rows, STEP};
pub(crate) use split::Tiling;

/// Lanes in a strip.
const WIDTH: usize = 32;

/// Outer assignments in a block. They share each panel of Z while it is in the cache.
const BLOCK: usize = 32;

/// Rows in a panel. It is also the most factors whose product in single precision keeps the
/// promised accuracy.
const PANEL: usize = 32;

/// Rows in a cell: the groundings of one lane that share a logarithm, and are searched together for
/// witnesses.
const CELL: usize = 16 * PANEL;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Strip<T>([T; WIDTH]);
