//! The evaluator: sums over a sentence's groundings.
//!
//! A sentence is expanded once for each [pattern](pattern) of equal variables into a [kernel](kernel), and a
//! [plan](plan) picks the cheapest way to run the kernels: [streamed](stream) through a [vector](vector)
//! interpreter, in [tiles](tile), with an inner quantifier [folded](fold), or on just the groundings that
//! [joins](sparse) find. What has no kernel goes to the grounder, one grounding at a time.

mod compiled;
mod fold;
mod gradient;
mod kernel;
mod least;
mod pattern;
mod plan;
mod route;
mod run;
mod sample;
mod score;
mod sparse;
mod stream;
mod tally;
#[cfg(test)]
mod tests;
mod tile;
mod vector;

use std::sync::Arc;

pub(crate) use gradient::Derivatives;
pub(crate) use least::is_clause;
pub(crate) use plan::{Plan, mentions, skips};
pub(crate) use sample::{Sample, Spread, sample};
pub(crate) use tally::{Tally, Totals, Worst};

use crate::ground::Grounder;
use crate::instance::Instance;
use crate::theory::{Formula, Sentence};
use crate::{Monitor, Result};

/// About how long one step of a join takes.
const STEP_SECONDS: f64 = 1e-8;

/// What all the work of one run shares.
#[derive(Clone)]
pub(crate) struct Engine<'a> {
    pub instance: &'a Instance<'a>,
    /// Whether atoms that are written differently stay apart.
    pub columns: bool,
    /// How many of the worst groundings to keep.
    pub witnesses: usize,
    pub monitor: Option<Arc<dyn Monitor>>,
    /// The estimated seconds that make up the whole of the monitor's progress; 0 to report none.
    pub whole: f64,
    pub tuning: Tuning,
}

/// Which methods may be used. Tests force each in turn.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tuning {
    pub arch: pulp::Arch,
    pub method: Option<Method>,
    /// Whether to try single precision. By default, on all but short work.
    pub single: Option<bool>,
    /// No folds, and tiles only of one product: what the passes other than the loss can run.
    pub plain: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(test), allow(dead_code))]
pub(crate) enum Method {
    Direct,
    Join,
    Stream,
    Tile,
}

impl Default for Tuning {
    fn default() -> Self {
        Self { arch: pulp::Arch::new(), method: None, single: None, plain: false }
    }
}

impl Tuning {
    fn prefers_tiles(self, tiled_seconds: f64, streamed_seconds: f64) -> bool {
        self.method.map_or(tiled_seconds < streamed_seconds, |method| method == Method::Tile)
    }
}

impl<'a> Engine<'a> {
    pub fn new(instance: &'a Instance<'a>, monitor: &Option<Arc<dyn Monitor>>) -> Self {
        Self { instance, columns: false, witnesses: 0, monitor: monitor.clone(), whole: 0.0, tuning: Tuning::default() }
    }

    /// The same, making plans that the gradient and the unavoidable violation can run.
    pub fn plain(&self) -> Self {
        Self { tuning: Tuning { plain: true, ..self.tuning }, ..self.clone() }
    }

    /// A plan for each sentence.
    pub fn plans(&self) -> Result<Vec<Plan<'a>>> {
        self.instance
            .theory
            .sentences
            .iter()
            .map(|sentence| self.poll().and_then(|()| Plan::new(self, sentence)))
            .collect()
    }

    pub fn grounder(&self) -> Grounder<'a> {
        let mut grounder = Grounder::new(self.instance);
        grounder.columns = self.columns;
        grounder
    }

    fn poll(&self) -> Result<()> {
        crate::monitor::poll(&self.monitor)
    }

    fn advance(&self, seconds: f64) {
        if let Some(monitor) = self.monitor.as_ref().filter(|_| self.whole > 0.0) {
            monitor.advance(seconds / self.whole);
        }
    }

    /// How many assignments pass the guard, if they can be counted.
    pub fn guarded(&self, sentence: &Sentence) -> Result<Option<u128>> {
        let counter = plan::counter(self.instance, sentence, sparse::Wanted::Guarded);
        counter.map(|counter| counter.count(self)).transpose()
    }
}

/// Takes groundings in batches, or one at a time where they have no kernel.
pub(crate) trait Visitor {
    fn batch(&mut self, compiled: &compiled::Compiled, batch: &vector::Batch) -> Result<()>;

    /// The objects may fail the guard.
    fn single(&mut self, objects: &[u32]) -> Result<()>;
}

/// The left side of a sentence that is an implication.
pub(crate) fn premise(sentence: &Sentence) -> Option<&Formula> {
    if let Formula::Implies(premise, _) = &sentence.body { Some(premise) } else { None }
}

/// The sums over all of a sentence's groundings. The monitor is asked only whether to stop.
pub(crate) fn totals(
    instance: &Instance<'_>,
    sentence: &Sentence,
    monitor: &Option<Arc<dyn Monitor>>,
) -> Result<Totals> {
    let engine = Engine::new(instance, monitor);
    Ok(Plan::new(&engine, sentence)?.run(&engine)?.totals)
}

/// About how long [`totals`] would take on one core.
pub(crate) fn core_seconds(instance: &Instance<'_>, sentence: &Sentence) -> Result<f64> {
    Ok(Plan::new(&Engine::new(instance, &None), sentence)?.seconds())
}

/// Visits at least every grounding that can fail, once each, until `visit` returns false.
pub(crate) fn each_candidate(instance: &Instance<'_>, sentence: &Sentence, visit: &mut dyn FnMut(&[u32]) -> bool) {
    let mut visit = |objects: &[u32]| if visit(objects) { Ok(()) } else { Err(()) };
    let joins = plan::joins(instance, sentence, sparse::Wanted::Fallible);
    _ = joins.iter().try_for_each(|join| join.each(0..join.width(), &mut visit));
}
