//! The second round: fresh seeds for what the grid left unclear. `docs/study.md` says how many each
//! test needs.

use super::design::{Setting, second_round};
use super::results::Results;
use super::row::Row;

/// The results of a second round that is complete. A part of one is never judged, or one could stop
/// at a good moment.
#[derive(Clone, Copy)]
pub struct Confirmation<'a>(&'a Results);

impl<'a> Confirmation<'a> {
    pub fn of(results: &'a Results) -> Option<Self> {
        second_round()
            .into_iter()
            .all(|cell| results.get(cell).is_some())
            .then_some(Self(results))
    }

    /// A measure at each seed of a setting.
    pub fn values(self, setting: Setting, measure: impl Fn(&Row) -> f64) -> Vec<f64> {
        let own = second_round()
            .into_iter()
            .filter(|cell| (cell.decoder, cell.beta) == setting);
        own.filter_map(|cell| self.0.get(cell))
            .map(measure)
            .collect()
    }
}
