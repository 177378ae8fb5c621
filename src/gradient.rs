//! The theory loss as a training loss.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::eval::{Derivatives, Engine, Plan, Tally};
use crate::instance::{Access, Instance};
use crate::structure::Store;
use crate::{Monitor, Result, SoftStructure, Theory, Values};

/// How to find a [`gradient`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GradientOptions {
    /// As [`CheckOptions::columns`](crate::CheckOptions::columns).
    pub columns: bool,
    /// May stop the work.
    pub monitor: Option<Arc<dyn Monitor>>,
}

/// The theory loss L, and its derivatives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Gradient {
    /// The sum of the groups' losses.
    pub loss: f64,
    /// By [`Relation::name`](crate::Relation::name), ∂L/∂logit for each stored atom in row-major order. For the
    /// outcomes of a draw it is by the inputs of the softmax. `given` and unused relations are left out.
    pub relations: BTreeMap<String, Vec<f64>>,
}

/// The theory loss and its exact gradient, in memory the size of the beliefs.
///
/// It is finite for all finite logits. A grounding of probability 0 adds nothing to it. Arrays in double precision
/// are worked on in double precision throughout, as a check by finite differences needs.
///
/// ```
/// use congruo::{Beliefs, GradientOptions, Theory, gradient};
///
/// let theory = Theory::parse("reflexive: R(x, x)")?;
/// let beliefs = Beliefs::new().logits("R", &[2, 2], vec![0.0; 4]);
/// let found = gradient(&theory, &beliefs, &GradientOptions::default())?;
/// assert_eq!(found.relations["R"], [-0.25, 0.0, 0.0, -0.25]);
/// # Ok::<(), congruo::Error>(())
/// ```
pub fn gradient(theory: &Theory, structure: &dyn SoftStructure, options: &GradientOptions) -> Result<Gradient> {
    let instance = Instance::new(theory, structure, Access::Tabulate)?;
    let mut engine = Engine::new(&instance, &options.monitor).plain();
    engine.columns = options.columns;
    let mut tables = structure.as_beliefs().into_iter().flat_map(|beliefs| beliefs.tables.values());
    if !tables.any(|table| matches!(table.store, Store::Dense(Values::F32(_)))) {
        engine.tuning.single = Some(false);
    }
    let (loss, derivatives) = differentiate(&engine, &engine.plans()?)?;
    let relations = theory.relations.iter().zip(derivatives).zip(theory.used_relations());
    let relations = relations.filter(|((relation, _), used)| *used && !relation.given);
    Ok(Gradient {
        loss,
        relations: relations.map(|((relation, slopes), _)| (relation.name().to_owned(), slopes)).collect(),
    })
}

/// Each sentence's weight in the theory loss: one over the size of its group.
pub(crate) fn weights(theory: &Theory) -> Vec<f64> {
    let mut sizes: BTreeMap<&str, f64> = BTreeMap::new();
    theory.sentences.iter().for_each(|sentence| *sizes.entry(&sentence.group).or_default() += 1.0);
    theory.sentences.iter().map(|sentence| 1.0 / sizes[sentence.group.as_str()]).collect()
}

pub(crate) fn zeros(instance: &Instance<'_>) -> Derivatives {
    instance.tables.iter().map(|table| vec![0.0; table.entries().size_hint().0]).collect()
}

/// Adds `weight` times the derivatives of a sentence's mean loss, and gives that loss. The engine must be plain.
pub(crate) fn add_sentence(engine: &Engine<'_>, plan: &Plan<'_>, weight: f64, sums: &mut Derivatives) -> Result<f64> {
    let engine = Engine { witnesses: 1, ..engine.clone() };
    let tally: Tally = plan.run(&engine)?;
    let groundings = tally.totals.groundings.max(1) as f64;
    plan.differentiate(&engine, &tally, weight / groundings, sums)?;
    Ok(tally.totals.loss_sum / groundings)
}

pub(crate) fn differentiate(engine: &Engine<'_>, plans: &[Plan<'_>]) -> Result<(f64, Derivatives)> {
    let (mut loss, mut sums) = (0.0, zeros(engine.instance));
    for (plan, weight) in plans.iter().zip(weights(engine.instance.theory)) {
        loss += weight * add_sentence(engine, plan, weight, &mut sums)?;
    }
    Ok((loss, sums))
}
