//! What a sweep reads, and the running sums and products that it writes.

use std::ops::Range;

use super::pack::Block;
use super::saturated::ActiveRows;
use super::split::Tiling;
use super::{BLOCK, PANEL, Strip, WIDTH};

/// One number for each cell, by outer assignment and lane. Without the spare strip, planes would
/// lie a multiple of 4 KiB apart, and a load from one would wait for a store to another.
#[repr(align(64))]
pub(super) struct Plane<T>(pub [T; (BLOCK + 1) * WIDTH]);

/// The cells of one strip.
pub(super) struct Cells<T> {
    pub loss: Plane<T>,
    /// Σ q.
    pub sum: Plane<T>,
    /// The largest q and the least p. A sweep sets at least the one that was asked for.
    pub most: Plane<T>,
    pub least: Plane<T>,
    /// The least product between renormalisations; in double precision, the least p.
    pub floor: Plane<T>,
    pub mantissa: Plane<T>,
    pub exponent: Plane<T>,
    pub some_fails: Plane<T>,
    /// By outer assignment, how much too large its exponents are. Each renormalisation adds a float's
    /// exponent field as it is stored, bias and all.
    pub biases: [usize; BLOCK],
    /// A panel's p and q, where they are sums of terms.
    pub holds: [Strip<T>; PANEL],
    pub fails: [Strip<T>; PANEL],
}

pub(super) struct Sweep<'a, T> {
    pub tiling: &'a Tiling,
    pub block: &'a Block<'a, T>,
    pub column: &'a [Strip<T>],
    pub strip: usize,
    pub rows: Range<usize>,
    /// Whether to find each cell's least p, and not its largest q, which near 1 cannot rank cells.
    pub by_p: bool,
    /// The rows of a clause that are swept in double precision.
    pub active: &'a ActiveRows<T>,
}
