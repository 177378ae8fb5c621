//! The second round: fresh seeds for what the grid left unclear. `docs/study.md` says how many each
//! test needs.

use super::design::{Arm, Cell, Decoder};
use super::results::Results;
use super::row::Row;

/// A decoder, and a value of β.
pub type Setting = (Decoder, usize);

/// The settings that the round compares, at the β where the grid found each.
pub const BEST_DC: Setting = (Decoder::Dc, 8);
pub const WORST_DC: Setting = (Decoder::Dc, 1);
pub const BEST_NN: Setting = (Decoder::Nn, 12);

/// Every decoder at a low β and at the usual one. The grid has the seeds before these.
pub fn survey(arm: Arm) -> Vec<Cell> {
    let at = |(beta, seed)| {
        Decoder::ALL.map(|decoder| Cell {
            arm,
            decoder,
            beta,
            seed,
        })
    };
    [(1, 3), (8, 4)].into_iter().flat_map(at).collect()
}

pub fn cells() -> Vec<Cell> {
    let mut cells = survey(Arm::Confirm);
    for ((decoder, beta), seeds) in [(WORST_DC, 5..12), (BEST_DC, 12..13), (BEST_NN, 5..13)] {
        cells.extend(seeds.map(|seed| Cell {
            arm: Arm::Confirm,
            decoder,
            beta,
            seed,
        }));
    }
    cells
}

/// The results of a second round that is complete. A part of one is never judged, or one could stop
/// at a good moment.
#[derive(Clone, Copy)]
pub struct Confirmation<'a>(&'a Results);

impl<'a> Confirmation<'a> {
    pub fn of(results: &'a Results) -> Option<Self> {
        cells()
            .into_iter()
            .all(|cell| results.get(cell).is_some())
            .then_some(Self(results))
    }

    /// A measure at each seed of a setting.
    pub fn values(self, setting: Setting, measure: impl Fn(&Row) -> f64) -> Vec<f64> {
        let own = cells()
            .into_iter()
            .filter(|cell| (cell.decoder, cell.beta) == setting);
        own.filter_map(|cell| self.0.get(cell))
            .map(measure)
            .collect()
    }
}
