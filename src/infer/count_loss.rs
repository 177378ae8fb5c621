//! The exact loss of [long counts](super::read_once), and its gradient.

use super::logits::{evaluate_rows, logit_at};
use super::read_once::{ReadOnce, require_read_once};
use crate::base::{Chance, Clock};
use crate::data::instance::GroundAtom;
use crate::logic::{Lit, Prop};
use crate::{Error, Result};

/// For the gradient, a logit beyond this is taken to be this. A mask makes logits infinite.
const SURE: f64 = 2e4;

#[derive(Default)]
pub(crate) struct CountLoss(Vec<Formula>);

/// The formulas, for a framework. A literal is twice a node's number, and one more if the node must be
/// true. No node has the number 0.
#[cfg(feature = "python")]
#[derive(Default)]
pub(crate) struct Gates {
    /// A node and a slot.
    pub inputs: Vec<(usize, u32)>,
    /// A node, its [range](crate::logic::Node::range) and its parts, which come before it.
    pub gates: Vec<(usize, usize, usize, Vec<usize>)>,
    pub roots: Vec<usize>,
}

/// A grounding, with the slot of each of its variables.
struct Formula {
    prop: Prop,
    root: Lit,
    slots: Vec<u32>,
}

impl CountLoss {
    /// `slot` gives the place of an atom's logit. `None` if an atom is read twice.
    pub(super) fn new(
        counts: &ReadOnce<'_>,
        mut slot: impl FnMut(GroundAtom) -> u32,
        clock: &Clock,
    ) -> Option<Self> {
        let mut formulas = Vec::new();
        counts
            .each_grounding(false, clock, |grounding, atoms| {
                require_read_once(grounding)?;
                formulas.push(Formula {
                    prop: grounding.prop.clone(),
                    root: grounding.root,
                    slots: atoms.iter().copied().map(&mut slot).collect(),
                });
                Ok(())
            })
            .ok()?;
        Some(Self(formulas))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The two must share no atom.
    pub fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    #[cfg(feature = "python")]
    pub fn gates(&self) -> Gates {
        let mut all = Gates::default();
        let mut start = 0;
        for Formula { prop, root, slots } in self.0.iter().filter(|own| own.root != Lit::TRUE) {
            let literal = |lit: &Lit| 2 * (start + lit.node()) + usize::from(!lit.is_negated());
            for index in prop.postorder(&[*root]) {
                let node = &prop.nodes()[index];
                if let Some(var) = node.var() {
                    all.inputs.push((start + index, slots[var]));
                } else {
                    let (least, most) = node.range();
                    let parts = node.parts().iter().map(literal).collect();
                    all.gates.push((start + index, least, most, parts));
                }
            }
            all.roots.push(literal(root));
            start += prop.nodes().len();
        }
        all
    }

    pub fn is_impossible(&self) -> bool {
        self.0.iter().any(|formula| formula.root == Lit::FALSE)
    }

    /// For `items` rows of logits: each one's loss and, if they are wanted, its derivatives.
    pub fn evaluate(
        &self,
        logits: &[f64],
        constants: &[f64],
        items: usize,
        derivatives: bool,
    ) -> Result<(Vec<f64>, Vec<f64>)> {
        let (losses, slopes) = evaluate_rows(logits, items, derivatives, |row, slopes| {
            let of = |formula: &Formula| {
                let logit = |var: usize| logit_at(row, constants, formula.slots[var]);
                formula.loss(logit, slopes).unwrap_or(f64::NAN)
            };
            self.0.iter().map(of).sum()
        });

        if losses.iter().any(|loss| loss.is_nan()) {
            let error = Error::data("the logits under a count are too extreme for its gradient");
            return Err(error.help("clamp them"));
        }
        Ok((losses, slopes))
    }
}

impl Formula {
    /// It also sets the `slopes`, unless they are empty. `None` if they cannot be found.
    fn loss(&self, logit: impl Fn(usize) -> f64, slopes: &mut [f64]) -> Option<f64> {
        if !slopes.is_empty() {
            // The derivative by an atom's logit is its probability less its marginal.
            let coin = |var: usize| Chance::from_logit(logit(var).clamp(-SURE, SURE));
            for (var, marginal) in self.prop.read_once_posteriors(self.root, coin)? {
                if let Some(slope) = slopes.get_mut(self.slots[var] as usize) {
                    *slope = coin(var).p.to_f64() - marginal;
                }
            }
        }
        let chance = self
            .prop
            .read_once(self.root, |var| Chance::from_logit(logit(var)))?;
        Some(chance.loss())
    }
}
