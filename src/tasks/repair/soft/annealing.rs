//! Cheap solutions for a part that is a clustering or an order.

use super::variables::Flips;
use crate::base::Clock;
use crate::data::instance::GroundAtom;
use crate::infer::Pairwise;
use crate::infer::optimise::Failure;

/// So many calls get the shortest run.
const QUICK_CALLS: u32 = 64;

/// Finds cheap clusterings or orders for the variables of a part, with no bound.
pub(super) struct Annealing<'a> {
    pairwise: &'a Pairwise<'a>,
    /// By relation and offset, the variable of each atom that has one.
    vars: Vec<Vec<Option<u32>>>,
    calls: u32,
}

impl<'a> Annealing<'a> {
    /// `atoms` has that of each variable. The table spans whole relations, however few the atoms, so
    /// it is made only for a part that needs it.
    pub fn new(pairwise: &'a Pairwise<'a>, atoms: &[Option<GroundAtom>]) -> Self {
        let mut vars: Vec<Vec<Option<u32>>> = Vec::new();
        for (var, atom) in (0..).zip(atoms) {
            let Some(GroundAtom { relation, offset }) = *atom else {
                continue;
            };
            vars.resize(vars.len().max(relation + 1), Vec::new());
            let own = &mut vars[relation];
            own.resize(own.len().max(offset as usize + 1), None);
            own[offset as usize] = Some(var);
        }
        Self {
            pairwise,
            vars,
            calls: 0,
        }
    }

    fn var(&self, atom: GroundAtom) -> Option<usize> {
        let var = (*self.vars.get(atom.relation)?.get(atom.offset as usize)?)?;
        Some(var as usize)
    }

    /// If it `is_patient`, the runs grow longer. A mixture's error falls with its steps, until that
    /// of the solutions is what holds it up.
    pub fn flips(&mut self, prices: &[(bool, f64)], is_patient: bool, clock: &Clock) -> Flips {
        self.calls += 1;
        // Twice as long for every four times as many calls.
        let doublings = (self.calls / QUICK_CALLS).max(1).ilog2() / 2;
        let round = if is_patient { doublings } else { 0 };

        let price = |atom: GroundAtom| self.var(atom).map_or((false, 0.0), |var| prices[var]);
        let values = self
            .pairwise
            .cheap_under(price, self.calls.into(), round, clock)
            .ok_or(Failure::Exhausted)?;
        let flipped = |(atom, value): (GroundAtom, bool)| {
            self.var(atom).filter(|&var| prices[var].0 != value)
        };
        Ok((
            values.into_iter().filter_map(flipped).collect(),
            f64::INFINITY,
        ))
    }
}
