//! Sentences of three or more variables, evaluated the way a matrix product is.
//!
//! One variable runs down the rows of a tile and one along its lanes. Each leaf then belongs to one
//! of three sides: X does not read the lane, Y does not read the row, and Z reads both. Any
//! function of the leaves is a sum of terms x·z·y, each factor a function of one side. The factors
//! are computed once, which costs as much as reading the data, and each grounding then takes a few
//! multiplications in registers. For a clause there is one term.

mod bits;
mod cells;
mod factor;
mod pack;
mod quick;
mod rows;
mod run;
mod saturated;
mod shape;
mod split;
mod sweep;
mod walker;

pub(crate) use factor::Factorisation;
pub(crate) use pack::Shared;
pub(crate) use rows::{Line, STEP, TileRows};
pub(crate) use split::Tiling;

use shape::{BLOCK, CELL, PANEL, Strip, WIDTH};
