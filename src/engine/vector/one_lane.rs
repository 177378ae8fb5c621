//! Reads a kernel's leaves in one lane of a batch, without vectors and without underflow.

use super::Batch;
use crate::base::Chance;
use crate::data::instance::{GroundAtom, Instance};
use crate::engine::kernel::{Kernel, Leaf, Site};

impl Kernel {
    pub fn outcomes(
        &self,
        instance: &Instance<'_>,
        categorical: usize,
        batch: &Batch,
        lane: usize,
    ) -> Vec<GroundAtom> {
        self.categoricals[categorical]
            .iter()
            .map(|site| instance.atom(site.relation, &batch.args(self, site, lane)))
            .collect()
    }

    /// Every leaf's chance in one lane, with no underflow.
    pub fn chances(&self, instance: &Instance<'_>, batch: &Batch, lane: usize) -> Vec<Chance> {
        let coins: Vec<Vec<Chance>> = (0..self.categoricals.len())
            .map(|categorical| instance.sticks(&self.outcomes(instance, categorical, batch, lane)))
            .collect();
        let chance = |leaf: &Leaf| match *leaf {
            Leaf::Coin { categorical, place } => coins[categorical][place],
            _ => self.read(instance, leaf, batch, lane).0,
        };
        self.leaves.iter().map(chance).collect()
    }

    /// A leaf's chance and crisp value in one lane. For a coin they are those of its outcome.
    pub fn read(
        &self,
        instance: &Instance<'_>,
        leaf: &Leaf,
        batch: &Batch,
        lane: usize,
    ) -> (Chance, bool) {
        let certain = |truth: bool| (Chance::TRUE.of(truth), truth);
        let atom = |site: &Site| {
            let args = batch.args(self, site, lane);
            (
                instance.chance(site.relation, &args),
                instance.holds(site.relation, &args),
            )
        };
        match *leaf {
            Leaf::Atom(ref site) => atom(site),
            Leaf::Coin { categorical, place } => atom(&self.categoricals[categorical][place]),
            Leaf::Listed(ref site) => certain(
                instance
                    .belief(site.relation, &batch.args(self, site, lane))
                    .is_some(),
            ),
            Leaf::Same(variable, other) => {
                certain(batch.columns[variable][lane] == batch.object(self, other, lane))
            }
            Leaf::Folded => unreachable!("a fold leaves the lanes that underflow to the grounder"),
        }
    }
}
