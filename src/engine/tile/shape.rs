//! The sizes of a tile's parts.

use crate::engine::vector::{CACHE_LINE, prefetch};

/// Lanes in a strip.
pub(super) const WIDTH: usize = 32;

/// Outer assignments in a block. They share each panel of Z while it is in the cache.
pub(super) const BLOCK: usize = 32;

/// Rows in a panel. It is also the most factors whose product in single precision keeps the
/// promised accuracy.
pub(super) const PANEL: usize = 32;

/// Rows in a cell: the groundings of one lane that share a logarithm, and are searched together for
/// witnesses.
pub(super) const CELL: usize = 16 * PANEL;

#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Strip<T>(pub [T; WIDTH]);

/// Asks for one outer assignment's share of the panel after the one that begins at the row `first`.
/// Z seldom fits the cache, and the first to read a panel would else wait for it.
#[inline(always)]
pub(super) fn prefetch_next<T>(plane: &[Strip<T>], first: usize, panel: usize, outer: usize) {
    let share = panel / BLOCK * size_of::<Strip<T>>();
    let start = plane.as_ptr().wrapping_add(first + panel).addr() + outer * share;
    (start..start + share)
        .step_by(CACHE_LINE)
        .for_each(prefetch);
}
