//! What every form of hierarchy is read into.

/// That one label is directly below another. Both are places among the draft's symbols.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Edge {
    pub child: usize,
    pub parent: usize,
}
