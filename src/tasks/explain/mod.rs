//! From a loss to its causes: who is to blame, how each rule fails, and what to change first.

mod blame;
mod change;
mod focus;
mod report;
mod rows;

use std::sync::Arc;

pub(crate) use blame::Blames;
pub use report::{Blame, Change, Culprit, Explanation, FailingRow, SentenceExplanation};

use crate::base::Clock;
use crate::base::json;
use crate::data::instance::{Access, Instance};
use crate::engine::{Engine, Plan, describe};
use crate::{CheckOptions, Monitor, Result, Sentence, SoftStructure, Theory};

/// How to [`explain`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ExplainOptions {
    /// Look only at the groundings that bind the object of this name.
    pub object: Option<String>,
    /// How long each list is: 5 by default.
    pub top: usize,
    /// As [`CheckOptions::limit`].
    pub limit: f64,
    /// Follows the work, and may stop it.
    pub monitor: Option<Arc<dyn Monitor>>,
}

impl Default for ExplainOptions {
    fn default() -> Self {
        Self {
            object: None,
            top: 5,
            limit: CheckOptions::default().limit,
            monitor: None,
        }
    }
}

/// Explains a theory's loss on a soft-structure. For one sentence, pass [`Theory::only`] that one.
pub fn explain(
    theory: &Theory,
    structure: &dyn SoftStructure,
    options: &ExplainOptions,
) -> Result<Explanation> {
    let whole = Instance::new(theory, structure, Access::Tabulate)?;
    let focus = match &options.object {
        Some(name) => focus::Focus::on_object(&whole, name)?,
        None => focus::Focus::all(&whole),
    };
    let instance = focus.instance(&whole);

    let clock = Clock::new(&options.monitor);
    let mut engine = Engine {
        witnesses: options.top.max(rows::WITNESSES),
        ..Engine::new(&instance, &clock)
    };
    let plans = engine.plans()?;
    // The blame takes a pass forwards and a slower one backwards.
    engine.whole = 5.0 * plans.iter().map(Plan::seconds).sum::<f64>();
    engine.announce(&[&plans], engine.whole, options.limit)?;

    let sentences: Vec<SentenceExplanation> = plans
        .iter()
        .zip(&instance.theory.sentences)
        .map(|(plan, written)| explain_sentence(&engine, plan, written, options.top))
        .collect::<Result<_>>()?;
    let loss = sentences
        .iter()
        .zip(instance.theory.weights())
        .fold(0.0, |sum, (sentence, weight)| sum + weight * sentence.loss);

    let softened = blame::softened(&instance, loss)?;
    let engine = Engine {
        whole: engine.whole * 0.8,
        ..Engine::new(softened.as_ref().unwrap_or(&instance), &clock)
    };
    let blames = Blames::new(&engine, softened.is_some())?;

    let mut notes = [whole.remarks(), blames.notes.clone()].concat();
    let best_change = if plans.iter().any(|plan| plan.is_estimate) {
        notes.push(
            "the figures of rules with a closure are estimates from random worlds".to_owned(),
        );
        None
    } else {
        let groundings: Vec<u128> = sentences
            .iter()
            .map(|sentence| sentence.groundings)
            .collect();
        let theory = instance.with_aliases_resolved(std::borrow::Cow::Borrowed(instance.theory));
        let resolved = engine.instance.view(&theory, instance.constants.clone());
        change::best(
            &Engine {
                instance: &resolved,
                ..engine
            },
            &blames,
            &groundings,
        )?
    };

    Ok(Explanation {
        format: json::FORMAT,
        object: options.object.clone(),
        loss,
        blame: blames.summary(&instance, options.top),
        best_change,
        sentences,
        notes,
    })
}

/// The truth table is that of the sentence as `written`, and not as the plan has rewritten it.
fn explain_sentence(
    engine: &Engine<'_>,
    plan: &Plan,
    written: &Sentence,
    top: usize,
) -> Result<SentenceExplanation> {
    let sentence = &plan.sentence;
    let tally = plan.run(engine)?;

    let (columns, mut rows) = rows::failing(engine, written, plan, &tally)?;
    rows.truncate(top);
    let worst = tally
        .worst
        .items
        .iter()
        .take(top)
        .filter_map(|(_, objects)| describe(engine, sentence, objects).transpose())
        .collect::<Result<_>>()?;

    Ok(SentenceExplanation {
        name: sentence.name.clone(),
        text: sentence.text.clone(),
        groundings: tally.totals.groundings,
        loss: tally.totals.loss(),
        violations: tally.totals.violations,
        columns,
        rows,
        worst,
    })
}

/// The blame of every stored atom, and the instance that they are of, for a theory whose loss is
/// known.
#[cfg(feature = "cli")]
pub(crate) fn with_blames<T>(
    theory: &Theory,
    structure: &dyn SoftStructure,
    loss: f64,
    options: &CheckOptions,
    read: impl FnOnce(&Instance<'_>, Option<&Blames>) -> T,
) -> Result<T> {
    let instance = Instance::new(theory, structure, Access::Tabulate)?;
    let softened = blame::softened(&instance, loss)?;
    let clock = Clock::new(&options.monitor);
    let mut engine = Engine {
        columns: options.columns,
        ..Engine::new(softened.as_ref().unwrap_or(&instance), &clock)
    };
    let plain = engine.plain();
    let affordable = plain
        .plans()
        .ok()
        .filter(|_| options.sample.is_none())
        .and_then(|plans| {
            engine.whole = 4.0 * plans.iter().map(Plan::seconds).sum::<f64>();
            engine.announce(&[&plans], engine.whole, options.limit).ok()
        });
    let blames = affordable
        .map(|()| Blames::new(&engine, softened.is_some()))
        .transpose()?;
    Ok(read(&instance, blames.as_ref()))
}
