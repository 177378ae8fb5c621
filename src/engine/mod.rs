//! The evaluator: sums over a sentence's groundings, and the probability of a whole theory.
//!
//! A sentence is expanded once for each [pattern](pattern) of equal variables into a
//! [kernel](kernel). Each [`Method`] of running the kernels gives its [cost](cost), and a
//! [plan](plan) takes the cheapest. A plan holds no beliefs, so it can be run again on others of
//! the same shape. What has no kernel goes to the grounder.

mod compiled;
mod cost;
pub(crate) mod count;
mod exact;
mod fault;
mod finder;
mod fold;
mod gradient;
mod hub;
mod kernel;
mod least;
mod numbers;
mod parts;
mod paths;
mod pattern;
mod plan;
mod questions;
mod route;
mod run;
mod sample;
mod score;
mod search;
mod slices;
mod stream;
mod tally;
#[cfg(test)]
mod tests;
mod thresholds;
mod tile;
mod vector;
mod witness;

pub(crate) use cost::refuse_past;
pub(crate) use exact::Exact;
pub(crate) use fault::{Fault, find_fault};
pub(crate) use finder::{Query, Search, find_world};
pub(crate) use gradient::{Derivatives, zeros};
pub(crate) use least::is_clause;
pub(crate) use parts::{Form, Parts};
pub(crate) use paths::holding_everywhere;
pub(crate) use plan::Plan;
pub(crate) use questions::Questions;
pub(crate) use sample::{Sample, Spread, sample};
pub(crate) use slices::Slices;
pub(crate) use tally::{Tally, Totals, Worst};
pub use witness::Witness;
pub(crate) use witness::describe;

use crate::Result;
use crate::base::Clock;
use crate::data::instance::Instance;
use crate::data::structure::Table;
use crate::ground::Grounder;
use crate::lang::theory::{Formula, Sentence};
use crate::query::{Catalog, Wanted, counter};

/// Fewer instances of a quantifier than this are as quick one by one.
const LUMPS_FROM: usize = 64;

/// What all the work of one run shares.
#[derive(Clone)]
pub(crate) struct Engine<'a> {
    pub instance: &'a Instance<'a>,
    /// Whether atoms that are written differently stay apart.
    pub columns: bool,
    /// How many of the worst groundings to keep.
    pub witnesses: usize,
    pub sums: Sums,
    /// Work ends with an error when it runs out.
    pub clock: &'a Clock,
    /// The estimated seconds that make up the whole of the monitor's progress; 0 to report none.
    pub whole: f64,
    /// Whether a soft rule is scored with its strength. If not, it is scored as a hard rule.
    pub strengths: bool,
    /// Seeds the worlds from which paths are estimated.
    pub seed: u64,
    pub tuning: Tuning,
}

/// Which [`Totals`] the caller will read, besides the number of groundings. A method may leave the
/// others out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sums {
    All,
    /// The loss, the expected violations and the witnesses.
    Soft,
    /// The violations and the premises.
    Crisp,
}

/// Which methods may be used. Tests force each in turn.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tuning {
    pub arch: pulp::Arch,
    /// It is used wherever it applies, whatever it costs.
    pub method: Option<Method>,
    /// Whether to try single precision. By default, on all but short work.
    pub single: Option<bool>,
    /// No folds or hubs, and tiles only of one product: what the gradient and the unavoidable
    /// violation can run.
    pub plain: bool,
    /// Whether [`Method::Background`] may be used. It takes atoms to be independent, as the
    /// unavoidable violation must not.
    pub lumps: bool,
    /// About how often a plan will be run, which says how much compiling is worth.
    pub runs: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    /// Each grounding that a join finds is grounded and compiled by itself.
    Direct,
    /// The same, with the instances of a quantifier that read only unlisted atoms taken together.
    Background,
    /// The groundings that a join finds go through the kernels.
    Join,
    /// One grounding stands for all that differ only in unlisted atoms; see [`search`].
    Classes,
    /// The long rows of a join are summed by a series; see [`hub`].
    Hub,
    /// Every assignment goes through the kernels; see [`stream`].
    Stream,
    /// Every assignment is evaluated as in a matrix product; see [`tile`].
    Tile,
    /// An inner quantifier becomes a product over its objects; see [`fold`].
    Fold,
    /// Paths are looked for in random worlds, and the loss is an estimate; see [`paths`].
    Worlds,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            arch: pulp::Arch::new(),
            method: None,
            single: None,
            plain: false,
            lumps: true,
            runs: 1.0,
        }
    }
}

impl Tuning {
    /// Whether to take `method`, which costs `seconds`, in place of one that costs `otherwise`.
    fn prefers(self, method: Method, seconds: f64, otherwise: f64) -> bool {
        self.method
            .map_or(seconds < otherwise, |forced| forced == method)
    }
}

impl<'a> Engine<'a> {
    pub fn new(instance: &'a Instance<'a>, clock: &'a Clock) -> Self {
        Self {
            instance,
            columns: false,
            witnesses: 0,
            sums: Sums::All,
            clock,
            whole: 0.0,
            strengths: true,
            seed: 0,
            tuning: Tuning::default(),
        }
    }

    /// The same, making plans that the gradient and the unavoidable violation can run.
    pub fn plain(&self) -> Self {
        Self {
            tuning: Tuning {
                plain: true,
                ..self.tuning
            },
            ..self.clone()
        }
    }

    /// A plan for each sentence.
    pub fn plans(&self) -> Result<Vec<Plan>> {
        // A stop cuts compiling short, and the plan that is then made must not be kept.
        let plan = |sentence| Plan::new(self, sentence).and_then(|plan| self.poll().and(Ok(plan)));
        self.instance.theory.sentences.iter().map(plan).collect()
    }

    pub fn grounder(&self) -> Grounder<'a> {
        let mut grounder = Grounder::new(self.instance);
        (grounder.columns, grounder.clock, grounder.follows_paths) =
            (self.columns, Some(self.clock), self.sums != Sums::Crisp);
        grounder.lumps_from = match self.tuning.method {
            _ if !self.tuning.lumps => usize::MAX,
            None => LUMPS_FROM,
            Some(Method::Background) => 1,
            Some(_) => usize::MAX,
        };
        grounder
    }

    /// A mirror is written differently, so it stays apart where such atoms do.
    pub fn resolve_aliases(&self, sentence: Sentence) -> Sentence {
        if self.columns {
            sentence
        } else {
            self.instance.resolve_aliases(sentence)
        }
    }

    fn poll(&self) -> Result<()> {
        self.clock.in_time()
    }

    fn advance(&self, seconds: f64) {
        if self.whole > 0.0 {
            self.clock.advance(seconds / self.whole);
        }
    }

    /// How many groundings are not skipped.
    pub fn groundings(&self, sentence: &Sentence) -> Result<u128> {
        let catalog = Catalog::new(self.instance);
        let countable =
            !(sentence.body.has_quantifier() && self.instance.reads(sentence, Table::skips));
        match countable
            .then(|| counter(&catalog, sentence, Wanted::Listed))
            .flatten()
        {
            Some(counter) => counter.count(&catalog, self.clock),
            None => self.crisp_totals(sentence).map(|totals| totals.groundings),
        }
    }

    /// In how many groundings of an implication the premise holds, found from those in which it
    /// fails.
    pub fn premises(&self, sentence: &Sentence) -> Result<u128> {
        let Formula::Implies(premise, conclusion) = &sentence.body else {
            return self.groundings(sentence);
        };
        // The conclusion is still mentioned, so that the same groundings are skipped.
        let body = Formula::Or(vec![
            *premise.clone(),
            Formula::And(vec![Formula::Const(false), *conclusion.clone()]),
        ]);
        self.crisp_totals(&Sentence {
            body,
            ..sentence.clone()
        })
        .map(|totals| totals.groundings - totals.violations)
    }

    /// How many groundings are false when a belief of 0.5 or more counts as true.
    pub fn violations(&self, sentence: &Sentence) -> Result<u128> {
        self.crisp_totals(sentence).map(|totals| totals.violations)
    }

    fn crisp_totals(&self, sentence: &Sentence) -> Result<Totals> {
        let engine = Self {
            sums: Sums::Crisp,
            witnesses: 0,
            whole: 0.0,
            ..self.clone()
        };
        Ok(Plan::new(&engine, sentence)?.run(&engine)?.totals)
    }

    /// How many assignments pass the guard, if they can be counted.
    pub fn guarded(&self, sentence: &Sentence) -> Result<Option<u128>> {
        let catalog = Catalog::new(self.instance);
        counter(&catalog, sentence, Wanted::Guarded)
            .map(|counter| counter.count(&catalog, self.clock))
            .transpose()
    }
}

/// Takes groundings in batches, or one at a time where they have no kernel.
pub(crate) trait Visitor {
    fn batch(&mut self, compiled: &compiled::Compiled, batch: &vector::Batch) -> Result<()>;

    /// The objects may fail the guard. If not, they stand for `weight` groundings.
    fn single(&mut self, objects: &[u32], weight: u128) -> Result<()>;
}
