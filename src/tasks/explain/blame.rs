//! Shares the loss among atoms, objects and relations.

use super::{Blame, Culprit};
use crate::base::text::listed;
use crate::data::instance::{GroundAtom, Instance};
use crate::engine::{Derivatives, Engine, Worst, zeros};
use crate::{Result, Sentence, Theory};

/// How far beliefs are kept from 0 and 1 where the loss is infinite, and so has no derivative.
const MARGIN: f64 = 1e-6;

/// The same beliefs without certainties, if the loss is infinite.
pub(super) fn softened<'a>(instance: &'a Instance<'_>, loss: f64) -> Result<Option<Instance<'a>>> {
    (loss == f64::INFINITY)
        .then(|| instance.clamped(MARGIN))
        .transpose()
}

pub(crate) struct Blames {
    /// By relation and stored atom. They sum to the loss, save for what only `given` or unlisted
    /// atoms carry.
    pub atoms: Derivatives,
    /// The derivatives of the theory loss.
    pub gradient: Derivatives,
    pub notes: Vec<String>,
}

impl Blames {
    pub(super) fn new(engine: &Engine<'_>, softened: bool) -> Result<Self> {
        let instance = engine.instance;
        let engine = Engine {
            whole: engine.whole / 2.0,
            ..engine.plain()
        };
        let mut blames = Self {
            atoms: zeros(instance),
            gradient: zeros(instance),
            notes: Vec::new(),
        };

        let mut slopes = zeros(instance);
        let mut infinite = Vec::new();
        let plans = engine.plans()?;
        for (plan, weight) in plans.iter().zip(instance.theory.weights()) {
            let loss = weight * plan.differentiate(&engine, weight, &mut slopes)?;
            blames.share(
                loss,
                &relations_read(instance.theory, &plan.sentence),
                &mut slopes,
            );
            if !loss.is_finite() {
                infinite.push(plan.sentence.name.as_str());
            }
        }

        if softened {
            blames.notes.push(format!(
                "the loss is infinite, so blame is found with the beliefs clamped at {MARGIN:e}"
            ));
        }
        if !infinite.is_empty() {
            blames.notes.push(format!(
                "no blame is given for {}, whose loss stays infinite",
                listed(&infinite)
            ));
        }
        Ok(blames)
    }

    /// Shares one sentence's loss among the atoms of `relations`, by the size of their `slopes`.
    /// Those are left at 0, for the next sentence.
    fn share(&mut self, loss: f64, relations: &[usize], slopes: &mut Derivatives) {
        let size: f64 = relations
            .iter()
            .flat_map(|&relation| &slopes[relation])
            .map(|slope| slope.abs())
            .sum();
        let scale = if loss.is_finite() && size > 0.0 {
            loss / size
        } else {
            0.0
        };

        for &relation in relations {
            let totals = self.atoms[relation]
                .iter_mut()
                .zip(&mut self.gradient[relation]);
            for (slope, (blame, derivative)) in slopes[relation].iter_mut().zip(totals) {
                *blame += slope.abs() * scale;
                *derivative += std::mem::take(slope);
            }
        }
    }

    /// The `top` relations, objects and atoms.
    pub fn summary(&self, instance: &Instance<'_>, top: usize) -> Blame {
        let mut objects: Vec<Vec<f64>> = instance
            .domains
            .iter()
            .map(|domain| vec![0.0; domain.len()])
            .collect();
        let mut relations = Worst::new(top);
        let mut atoms = Worst::new(top);
        let mut total = 0.0;

        for (relation, (table, blames)) in instance.tables.iter().zip(&self.atoms).enumerate() {
            let sorts = &instance.theory.relations[relation].sorts;
            for ((offset, _), &blame) in table.entries().zip(blames) {
                if blame > 0.0 {
                    atoms.offer(blame, || GroundAtom { relation, offset });
                    split_among_arguments(blame, offset, sorts, &mut objects);
                }
            }

            let sum = blames.iter().sum();
            relations.offer(sum, || relation);
            total += sum;
        }

        let mut worst = Worst::new(top);
        for (sort, blames) in objects.iter().enumerate() {
            for (object, &blame) in blames.iter().enumerate() {
                worst.offer(blame, || (sort, object));
            }
        }

        let culprit = |name: String, blame: f64, belief| Culprit {
            name,
            share: blame / total,
            belief,
        };
        let object = |&(blame, (sort, object)): &(f64, (usize, usize))| {
            let name = instance.domains[sort].name(object);
            let name = if objects.len() > 1 {
                format!("{name} ({})", instance.theory.sorts[sort])
            } else {
                name.into_owned()
            };
            culprit(name, blame, None)
        };
        let atom = |&(blame, atom): &(f64, GroundAtom)| {
            let args = instance.args(atom);
            culprit(
                instance.show(atom.relation, &args),
                blame,
                instance
                    .belief(atom.relation, &args)
                    .map(|belief| belief.probability()),
            )
        };
        let relation = |&(blame, relation): &(f64, usize)| {
            culprit(
                instance.theory.relations[relation].name().to_owned(),
                blame,
                None,
            )
        };
        Blame {
            relations: relations.items.iter().map(relation).collect(),
            objects: worst.items.iter().map(object).collect(),
            atoms: atoms.items.iter().map(atom).collect(),
        }
    }
}

/// The relations whose beliefs a sentence depends on, ascending. Those include those behind a derived
/// atom, and an outcome's rivals.
fn relations_read(theory: &Theory, sentence: &Sentence) -> Vec<usize> {
    let mut relations: Vec<usize> = sentence
        .atoms()
        .iter()
        .flat_map(|atom| theory.beliefs_behind(atom.relation))
        .flat_map(|relation| theory.family(relation))
        .collect();
    relations.sort_unstable();
    relations.dedup();
    relations
}

/// Adds the blame of the atom at `offset` to its arguments', which `objects` has by sort.
fn split_among_arguments(blame: f64, offset: u64, sorts: &[usize], objects: &mut [Vec<f64>]) {
    let mut rest = offset;
    for &sort in sorts.iter().rev() {
        let size = objects[sort].len() as u64;
        objects[sort][(rest % size) as usize] += blame / sorts.len() as f64;
        rest /= size;
    }
}
