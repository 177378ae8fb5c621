//! Shares the loss among atoms, objects and relations.

use super::{Blame, Culprit};
use crate::Result;
use crate::engine::{Derivatives, Engine, Worst, zeros};

use crate::base::text::listed;
use crate::data::instance::{GroundAtom, Instance};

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
        let (engine, instance) = (
            Engine {
                whole: engine.whole / 2.0,
                ..engine.plain()
            },
            engine.instance,
        );
        let (mut atoms, mut gradient, mut slopes) =
            (zeros(instance), zeros(instance), zeros(instance));
        let mut infinite = Vec::new();
        let plans = engine.plans()?;
        for (plan, weight) in plans.iter().zip(instance.theory.weights()) {
            let loss = weight * plan.differentiate(&engine, weight, &mut slopes)?;
            let mut read = vec![false; slopes.len()];
            for atom in plan.sentence.atoms() {
                instance
                    .theory
                    .family(
                        instance
                            .theory
                            .doubtful_paths(atom.relation)
                            .unwrap_or(atom.relation),
                    )
                    .iter()
                    .for_each(|&relation| read[relation] = true);
            }
            let read: Vec<usize> = (0..read.len()).filter(|&relation| read[relation]).collect();
            let size: f64 = read
                .iter()
                .flat_map(|&relation| &slopes[relation])
                .map(|slope| slope.abs())
                .sum();
            let scale = if loss.is_finite() && size > 0.0 {
                loss / size
            } else {
                0.0
            };
            infinite.extend((!loss.is_finite()).then_some(plan.sentence.name.as_str()));
            for relation in read {
                for ((slope, blame), sum) in slopes[relation]
                    .iter_mut()
                    .zip(&mut atoms[relation])
                    .zip(&mut gradient[relation])
                {
                    *blame += slope.abs() * scale;
                    *sum += std::mem::take(slope);
                }
            }
        }
        let softened = softened.then(|| {
            format!(
                "the loss is infinite, so blame is found with the beliefs clamped at {MARGIN:e}"
            )
        });
        let infinite = (!infinite.is_empty()).then(|| {
            format!(
                "no blame is given for {}, whose loss stays infinite",
                listed(&infinite)
            )
        });
        Ok(Self {
            atoms,
            gradient,
            notes: softened.into_iter().chain(infinite).collect(),
        })
    }

    pub fn summary(&self, instance: &Instance<'_>, top: usize) -> Blame {
        let mut objects: Vec<Vec<f64>> = instance
            .domains
            .iter()
            .map(|domain| vec![0.0; domain.len()])
            .collect();
        let (mut relations, mut atoms, mut total) = (Worst::new(top), Worst::new(top), 0.0);
        for (relation, (table, blames)) in instance.tables.iter().zip(&self.atoms).enumerate() {
            let sorts = &instance.theory.relations[relation].sorts;
            for ((offset, _), &blame) in table
                .entries()
                .zip(blames)
                .filter(|&(_, &blame)| blame > 0.0)
            {
                atoms.offer(blame, || GroundAtom { relation, offset });
                let mut rest = offset;
                for (&sort, &size) in sorts.iter().zip(&table.shape).rev() {
                    objects[sort][(rest % size as u64) as usize] += blame / sorts.len() as f64;
                    rest /= size as u64;
                }
            }
            let sum = blames.iter().sum();
            relations.offer(sum, || relation);
            total += sum;
        }
        let mut worst = Worst::new(top);
        for (sort, blames) in objects.iter().enumerate() {
            blames
                .iter()
                .enumerate()
                .for_each(|(object, &blame)| worst.offer(blame, || (sort, object)));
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
