//! The exact loss of a linear order and its gradient, by a pass over the subsets of its objects.

use rustc_hash::FxHashMap;

use super::count::Linear;
use super::logits::{evaluate_rows, logit_at, softmax_term};
use crate::base::{Chance, Clock, Wide};
use crate::data::instance::{GroundAtom, Instance};

#[cfg(feature = "python")]
pub(crate) type States = Vec<Vec<Vec<(u32, bool)>>>;

pub(crate) struct OrderLoss {
    order: Linear,
    /// For each atom, the place of its logit; and for an outcome, those of its rivals.
    slots: FxHashMap<GroundAtom, (u32, Option<Vec<u32>>)>,
}

impl OrderLoss {
    /// `slot` gives the place of an atom's logit.
    pub(super) fn new(
        instance: &Instance<'_>,
        order: Linear,
        mut slot: impl FnMut(GroundAtom) -> u32,
    ) -> Self {
        let mut slots = FxHashMap::default();
        for atom in order.all_atoms() {
            let rivals = instance.categorical_key(atom).map(|_| {
                let others = instance
                    .outcomes(atom)
                    .into_iter()
                    .filter(|&own| own != atom);
                others.map(&mut slot).collect()
            });
            slots.insert(atom, (slot(atom), rivals));
        }
        Self { order, slots }
    }

    /// For `items` rows of logits: each one's loss and, if they are wanted, its derivatives.
    pub fn evaluate(
        &self,
        logits: &[f64],
        constants: &[f64],
        items: usize,
        derivatives: bool,
    ) -> (Vec<f64>, Vec<f64>) {
        const NEVER_STOPPED: &str = "nothing stops a clock without a budget or a monitor";
        let clock = Clock::new(&None);

        evaluate_rows(logits, items, derivatives, |row, slopes| {
            let chance = |atom: GroundAtom| self.chance(atom, row, constants);

            // The derivative by an atom's logit is its probability less its marginal.
            if derivatives {
                let marginals = self.order.marginals(&chance, &clock);
                for (atom, marginal) in marginals.expect(NEVER_STOPPED) {
                    if let Some(slope) = slopes.get_mut(self.slots[&atom].0 as usize) {
                        *slope = chance(atom).p.to_f64() - marginal;
                    }
                }
            }
            let is_order = self.order.chance(&chance, &clock);
            is_order.expect(NEVER_STOPPED).loss()
        })
    }

    /// By object, and then by pair of different objects in row-major order: for each state in which the object
    /// may be, or in which the first is ahead, each atom's slot and value.
    #[cfg(feature = "python")]
    pub fn states(&self) -> [States; 2] {
        let size = self.order.size;
        let of = |a: usize, b: usize| {
            let atoms = self.order.atoms(a, b);
            let values = |state: &usize| {
                let value = |(bit, atom)| (self.slots[atom].0, state >> bit & 1 == 1);
                atoms.iter().enumerate().map(value).collect()
            };
            self.order.leading(a, b).iter().map(values).collect()
        };
        let pairs = (0..size).flat_map(|a| (0..size).map(move |b| (a, b)));
        [
            (0..size).map(|a| of(a, a)).collect(),
            pairs
                .filter(|(a, b)| a != b)
                .map(|(a, b)| of(a, b))
                .collect(),
        ]
    }

    fn chance(&self, atom: GroundAtom, row: &[f64], constants: &[f64]) -> Chance {
        let logit = |&slot: &u32| logit_at(row, constants, slot);
        let (own, Some(rivals)) = &self.slots[&atom] else {
            return Chance::from_logit(logit(&self.slots[&atom].0));
        };

        let top = rivals
            .iter()
            .chain([own])
            .map(logit)
            .fold(f64::MIN, f64::max);
        let power = |slot: &u32| softmax_term(logit(slot), top);
        Chance::from_odds(
            power(own),
            rivals
                .iter()
                .fold(Wide::ZERO, |sum, slot| sum + power(slot)),
        )
    }
}
