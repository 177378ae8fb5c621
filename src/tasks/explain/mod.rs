//! From a loss to its causes: who is to blame, how each rule fails, and what to change first.

mod blame;
mod change;
mod focus;
mod rows;

use std::sync::Arc;

use serde::Serialize;

pub(crate) use blame::Blames;

use crate::base::Clock;
use crate::base::json;
use crate::data::instance::{Access, Instance};
use crate::engine::{Engine, Plan, describe};
use crate::{CheckOptions, Monitor, Result, Sentence, SoftStructure, Theory, Witness};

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

/// What [`explain`] finds. It serialises as `congruo explain --json` prints it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Explanation {
    format: u32,
    /// The object that it is about, if any. Every figure is then over the groundings that bind it.
    pub object: Option<String>,
    /// The theory loss.
    #[serde(serialize_with = "json::real")]
    pub loss: f64,
    /// What carries the loss.
    pub blame: Blame,
    /// The best change to one belief, among those that the gradient points to.
    pub best_change: Option<Change>,
    /// In the theory's order.
    pub sentences: Vec<SentenceExplanation>,
    /// What was left out or assumed.
    pub notes: Vec<String>,
}

/// Each sentence's part of the loss, shared among atoms by the size of its derivative by their
/// logits.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Blame {
    /// A relation has the blame of its atoms. Largest first, as in the other lists.
    pub relations: Vec<Culprit>,
    /// An atom's blame is split evenly among its arguments.
    pub objects: Vec<Culprit>,
    /// The atoms with the most blame.
    pub atoms: Vec<Culprit>,
}

/// A relation, object or atom, and its blame.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Culprit {
    /// As reports write it.
    pub name: String,
    /// Its share of all the blame, from 0 to 1.
    pub share: f64,
    /// An atom's belief.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub belief: Option<f64>,
}

/// A change to one belief, with all others kept.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Change {
    /// The atom.
    pub atom: String,
    /// Its belief.
    pub from: f64,
    /// The belief that gives the least loss.
    pub to: f64,
    /// By how much the theory loss would fall.
    pub gain: f64,
}

/// How one sentence fails.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SentenceExplanation {
    /// The sentence's name.
    pub name: String,
    /// The rule as written.
    pub text: String,
    /// How many groundings it has.
    pub groundings: u128,
    /// The mean of −ln p.
    #[serde(serialize_with = "json::real")]
    pub loss: f64,
    /// How many groundings are false when a belief of 0.5 or more counts as true.
    pub violations: u128,
    /// The columns of its body's truth table.
    pub columns: Vec<String>,
    /// The invalid rows that hold the most probability.
    pub rows: Vec<FailingRow>,
    /// The groundings with the least p, worst first.
    pub worst: Vec<Witness>,
}

/// An invalid row of a truth table.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct FailingRow {
    /// A `T` or an `F` for each column.
    pub values: String,
    /// The row's probability, summed over the groundings.
    pub expected_violations: f64,
    /// That as a share of the sentence's expected violations.
    pub share: f64,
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
