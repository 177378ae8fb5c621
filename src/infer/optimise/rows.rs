//! Theories that constrain each row of a table by itself, and whose rows have small circuits.

use rayon::prelude::*;

use super::branch::Failure;
use super::prices::Prices;
use super::search::Found;
use crate::Result;
use crate::base::Clock;
use crate::data::instance::{GroundAtom, Instance};
use crate::infer::Parts;

/// With fewer rows, compiling takes longer than searching.
const FEWEST_ROWS: usize = 32;
/// The most atoms that one row's groundings may mention.
const ROW_LIMIT: f64 = 50_000.0;

pub(crate) struct Rows(Parts);

impl Rows {
    pub fn new(instance: &Instance<'_>, clock: &Clock) -> Result<Option<Self>> {
        let is_quick = |parts: &Parts| {
            parts.rows >= FEWEST_ROWS
                && parts.forms.iter().all(|form| form.circuit(clock).is_some())
        };
        Ok(Parts::of_rows(instance, ROW_LIMIT, clock)?
            .filter(is_quick)
            .map(Self))
    }

    pub fn repair(&self, prices: &Prices<'_>, clock: &Clock) -> Result<Found, Failure> {
        (!self.0.contradictory)
            .then_some(())
            .ok_or(Failure::Impossible)?;
        let part = |part: usize| {
            let (form, atoms) = self.0.get(part);
            let circuit = self.0.forms[form]
                .circuit(clock)
                .filter(|_| !clock.expired())
                .ok_or(Failure::Exhausted)?;
            let prices: Vec<_> = atoms
                .iter()
                .map(|atom| atom.map_or((false, 0.0), |atom| prices.of(atom)))
                .collect();
            Ok(circuit
                .cheapest(&prices)
                .ok_or(Failure::Impossible)?
                .into_iter()
                .filter_map(|var| atoms[var])
                .collect())
        };
        let parts: Vec<Vec<GroundAtom>> = (0..self.0.len())
            .into_par_iter()
            .map(part)
            .collect::<Result<_, Failure>>()?;
        let mut flips = parts.concat();
        flips.par_sort_unstable();
        Ok(Found { flips, gap: None })
    }
}
