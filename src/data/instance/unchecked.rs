//! Large arrays whose numbers are checked as a scan reads them, and not in a pass of their own.
//!
//! Whoever binds an instance so must call [`Instance::check_remaining`] before it trusts a result.

use std::sync::atomic::Ordering;

use super::Instance;
use crate::Result;
use crate::data::structure::Store;

/// A smaller array is still in the cache when it is read again.
const LEAST_CELLS: u64 = 1 << 16;

impl Instance<'_> {
    /// Whether nothing is computed from the relation's numbers before the work begins.
    pub(super) fn may_check_later(&self, index: usize) -> bool {
        let theory = self.theory;
        let table = &self.tables[index];
        let feeds = |other: &crate::Relation| {
            other.parent == Some(index) || other.inputs().contains(&index)
        };

        matches!(table.store, Store::Dense(_))
            && table.cells() >= LEAST_CELLS
            && !theory.relations[index].given
            && theory.categorical_of(index).is_none()
            && theory.mirrors.is_empty()
            && !theory.relations.iter().any(feeds)
    }

    /// Records that every number of the relation was seen to be in range.
    pub fn mark_checked(&self, relation: usize) {
        if let Ok(place) = self.unchecked.binary_search_by_key(&relation, |own| own.0) {
            self.unchecked[place].1.store(true, Ordering::Relaxed);
        }
    }

    /// Checks the numbers that have not been yet.
    pub fn check_remaining(&self) -> Result<()> {
        for (relation, is_checked) in &self.unchecked {
            if !is_checked.load(Ordering::Relaxed) {
                self.check_numbers(*relation)
                    .map_err(|error| error.noting(&self.notes))?;
                is_checked.store(true, Ordering::Relaxed);
            }
        }
        Ok(())
    }
}
