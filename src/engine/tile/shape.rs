//! The sizes of a tile's parts.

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
