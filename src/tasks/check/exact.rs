//! A check of every grounding, or one shard's share of them.

use super::part::note_on_estimate;
use super::shard::{Part, Shard};
use super::{Baseline, CheckOptions, Unavoidable};
use crate::data::structure::Table;
use crate::engine::{DENSE_LEAF, Engine, Plan, is_clause};
use crate::lang::theory::Sentence;
use crate::{ErrorKind, Result};

/// Unless it is asked for, the unavoidable violation is found only if it takes no more than this,
/// on one core.
const CHEAP_SECONDS: f64 = 0.02;

/// Does shard `index` of `count`. The baseline and the unavoidable violation fall to the first.
pub(super) fn exact(
    mut engine: Engine<'_>,
    options: &CheckOptions,
    index: u64,
    count: u64,
) -> Result<Shard> {
    let instance = engine.instance;
    let is_first = index == 0;

    let shuffled = (is_first && options.baseline)
        .then(|| instance.shuffled(options.seed))
        .transpose()?;
    let mut baseline_engine = shuffled.as_ref().map(|instance| Engine {
        instance,
        witnesses: 0,
        ..engine.clone()
    });
    let mut bound_engine = engine.plain();
    bound_engine.tuning.lumps = false;
    bound_engine.strengths = false;

    // All three passes are planned first, so that the limit and the progress cover them all.
    let plans = engine.plans()?;
    let baseline_plans = baseline_engine
        .as_ref()
        .map_or(Ok(Vec::new()), Engine::plans)?;
    let bound_plans = if is_first {
        plan_bounds(&bound_engine, options, &plans)?
    } else {
        Vec::new()
    };
    let whole = seconds(&plans) / count as f64 + seconds(&baseline_plans) + seconds(&bound_plans);
    engine.announce(
        &[&plans[..], &baseline_plans, &bound_plans],
        whole,
        options.limit,
    )?;

    engine.whole = whole;
    bound_engine.whole = whole;
    if let Some(baseline_engine) = &mut baseline_engine {
        baseline_engine.whole = whole;
    }

    let tasks = match count {
        1 => Vec::new(),
        _ => plans.iter().map(|plan| plan.tasks(&engine)).collect(),
    };
    let mut shard = Shard::new(instance, options, (index, count), &tasks);
    // Each sentence starts on another shard, so that sentences with one task do not all fall to the
    // first.
    let partials = engine.run(&plans, |number, task| {
        (task + number as u64) % count == index
    })?;
    for (number, (plan, partial)) in plans.iter().zip(partials).enumerate() {
        let mut part = Part::new(&engine, &plan.sentence, partial.tally.worst.items, is_first)?;
        part.sums = partial.sums;
        part.interval = partial.tally.interval;
        part.count_premises(&engine, plan, options, is_first)?;

        if let Some(bound) = bound_plans.get(number).filter(|bound| !bound.is_estimate) {
            match bound.unavoidable(&bound_engine) {
                Ok(excess) => {
                    let exact = is_attained(&bound_engine, bound, &plan.sentence);
                    part.unavoidable = Some(Unavoidable {
                        violations: excess.sum,
                        exact,
                    });
                    part.incoherent = Some(excess.incoherent);
                    part.name_incoherent(&engine, &plan.sentence, excess.worst.items)?;
                }
                // Its circuit may be too large where the loss needs none.
                Err(error)
                    if error.kind() == ErrorKind::Limit && wanted(&engine, options).is_none() => {}
                Err(error) => return Err(error),
            }
        }
        if let Some((engine, plan)) = baseline_engine.as_ref().zip(baseline_plans.get(number)) {
            part.baseline = Some(baseline(engine, plan)?);
        }

        if is_first && plan.is_estimate {
            shard.notes.push(note_on_estimate(&plan.sentence));
        }
        shard.parts.push(part);
    }
    Ok(shard)
}

fn seconds(plans: &[Plan]) -> f64 {
    plans.iter().map(Plan::seconds).sum()
}

/// Whether the unavoidable violation is asked for. A limit on incoherence needs it.
fn wanted(engine: &Engine<'_>, options: &CheckOptions) -> Option<bool> {
    let limits = |sentence: &Sentence| sentence.attributes.or(options.limits.for_sentences());
    let mut sentences = engine.instance.theory.sentences.iter();
    let is_limited = sentences.any(|sentence| limits(sentence).max_incoherent.is_some());
    is_limited.then_some(true).or(options.unavoidable)
}

/// The plans that find the unavoidable violations; none if those are not to be found.
fn plan_bounds(
    engine: &Engine<'_>,
    options: &CheckOptions,
    loss_plans: &[Plan],
) -> Result<Vec<Plan>> {
    let is_cheap = |plans: &[Plan]| seconds(plans) < CHEAP_SECONDS;
    match wanted(engine, options) {
        Some(true) => engine.plans(),
        // Nobody asked for it, so a failure to plan is no error.
        None if is_cheap(loss_plans) && !unrolls_dearly(engine) => Ok(engine
            .plans()
            .ok()
            .filter(|plans| is_cheap(plans))
            .unwrap_or_default()),
        _ => Ok(Vec::new()),
    }
}

/// Whether some quantifier reads so many atoms that even the plan for its bound would be wasted. The
/// bound reads them one by one.
fn unrolls_dearly(engine: &Engine<'_>) -> bool {
    let instance = engine.instance;
    instance.theory.sentences.iter().any(|sentence| {
        let reads = instance.ground_size_of(sentence);
        sentence.body.has_quantifier()
            && !instance.reads(sentence, Table::is_sparse)
            && reads * DENSE_LEAF >= CHEAP_SECONDS
    })
}

/// The bound is reached only by a clause whose atoms may depend on each other in any way.
fn is_attained(engine: &Engine<'_>, bound: &Plan, sentence: &Sentence) -> bool {
    let instance = engine.instance;
    let reads_categoricals = sentence
        .atoms()
        .iter()
        .any(|atom| instance.theory.categorical_of(atom.relation).is_some());

    is_clause(&bound.sentence) && !reads_categoricals && !instance.reads_derived(sentence)
}

fn baseline(engine: &Engine<'_>, plan: &Plan) -> Result<Baseline> {
    let totals = plan.run(engine)?.totals;
    Ok(Baseline {
        loss: totals.loss(),
        violations: totals.violations,
    })
}
