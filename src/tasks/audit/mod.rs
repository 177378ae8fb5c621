//! An audit of pairwise judges: whether the order matters, whether they go round in circles, and
//! what they rank first.
//!
//! ```no_run
//! use congruo::audit::{AuditOptions, audit};
//!
//! for judge in audit(&["battles.jsonl"], &AuditOptions::default())?.judges {
//!     println!("{}: {} of {} triangles are cycles", judge.name, judge.cycles.count, judge.cycles.of);
//! }
//! # Ok::<(), congruo::Error>(())
//! ```

mod aggregation;
mod agreement;
mod bootstrap;
mod bradley_terry;
mod chebyshev;
mod cholesky;
mod components;
mod conjugate_gradients;
mod cycles;
mod gating;
mod graph;
mod lanes;
mod laplacian;
mod next;
mod order;
mod position;
mod preconditioner;
mod ranking;
mod rates;
mod report;
mod rows;
mod sandwich;
mod spectrum;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use rayon::prelude::*;

use crate::base::{Clock, json};
use crate::data::instance::{Access, Instance};
use crate::data::io::votes::{Judge, Judges, Log, Pair};
use crate::data::io::{ReadOptions, Source};
use crate::engine::{Engine, Slices};
use crate::gate::Limits;
use crate::{CheckOptions, Monitor, Rate, Result, ShippedTheory, Theory};
use ranking::{Intervals, Ranking};
use rates::{Share, capped_rate};
pub use report::{
    Agreement, Audit, Circles, Commands, ConsistentOrder, Directions, JudgeAudit, Next, Question,
    Ranked,
};

/// The sentences of `judging` that are about pairs and triangles, in the theory's order.
const RULES: [&str; 4] = ["swaps", "both_first", "both_second", "cycles"];

/// How to run an [`audit`].
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AuditOptions {
    /// Of these, `question`, `args`, `outcome`, `map`, `filter`, `encoding` and `max_inflated`
    /// apply.
    pub reading: ReadOptions,
    /// The column that names the judges. Without it, one such as `judge` is looked for, or else
    /// each file is a judge.
    pub by: Option<String>,
    /// Take the scores' intervals from so many resamples of the questions, and not from the
    /// sandwich estimator.
    pub bootstrap: usize,
    /// Seeds the resamples, and the estimate of the intervals past 2,000 answers.
    pub seed: u64,
    /// The most share of the pairs asked in both orders whose verdict may change.
    pub max_swaps: Option<f64>,
    /// The most share of the triangles that may be cycles.
    pub max_cycles: Option<f64>,
    /// How far from a half the first position's share of the wins may be.
    pub max_bias: Option<f64>,
    /// Limits on both swaps and cycles. Coverage is the share of verdicts that did not fail.
    pub limits: Limits,
    /// Can stop the work.
    pub monitor: Option<Arc<dyn Monitor>>,
}

/// Audits each judge in the files.
pub fn audit(files: &[impl AsRef<str>], options: &AuditOptions) -> Result<Audit> {
    Audit::new(
        files
            .iter()
            .map(|file| Source::Path(file.as_ref()))
            .collect(),
        options,
    )
}

impl Audit {
    pub(crate) fn new(sources: Vec<Source<'_>>, options: &AuditOptions) -> Result<Self> {
        options.validate()?;
        let files: Vec<Option<String>> = sources
            .iter()
            .map(|source| source.path().map(str::to_owned))
            .collect();
        let judges = options.by.as_deref().map_or(Judges::Found, Judges::By);
        let log = Log::read(sources, &options.reading, judges)?;
        Self::of(&log, &files, options)
    }

    fn of(log: &Log, files: &[Option<String>], options: &AuditOptions) -> Result<Self> {
        let clock = Clock::new(&options.monitor);
        let theory = ShippedTheory::named("judging")
            .expect("it is shipped")
            .theory()
            .only(&RULES)?;
        let audit_one = |judge| {
            Auditor {
                log,
                judge,
                options,
                clock: &clock,
            }
            .run(&theory, files)
        };
        let judges: Vec<JudgeAudit> = log
            .judges
            .par_iter()
            .map(audit_one)
            .collect::<Result<_>>()?;

        let mut notes = log.notes.clone();
        if log.has_one_cluster() {
            let note = "there is one question, so the intervals take its verdicts to be \
                        independent; if a column tells the questions, name it";
            notes.push(note.to_owned());
        }
        let agreement = agreement::between(log, &mut notes);

        let mut warnings = Vec::new();
        for judge in &judges {
            warnings.extend(
                judge
                    .warnings
                    .iter()
                    .map(|warning| format!("{}: {warning}", judge.name)),
            );
        }

        let gate = gating::gate(&judges, options)?;
        options.limits.allow(&warnings)?;
        Ok(Self {
            format: json::FORMAT,
            judges,
            agreement,
            gate,
            warnings,
            notes,
        })
    }
}

/// The audit of one judge.
#[derive(Clone, Copy)]
struct Auditor<'a> {
    log: &'a Log,
    judge: &'a Judge,
    options: &'a AuditOptions,
    clock: &'a Clock,
}

impl Auditor<'_> {
    fn run(self, theory: &Theory, files: &[Option<String>]) -> Result<JudgeAudit> {
        let Self { log, judge, .. } = self;
        let (violations, ranking) = rayon::join(
            || self.count_violations(theory),
            || Ranking::new(self, &judge.pairs, Intervals::Wanted),
        );
        let [swaps, both_first, both_second, triangles] = violations?;
        let ranking = ranking?;

        let swaps = self.broken_share(&swaps);
        let first = self.broken_share(&both_first);
        let second = self.broken_share(&both_second);
        let cycles = cycles::find(self, &triangles.by_object);

        let consistent = consistent_pairs(&judge.pairs, &cycles.on_cycle);
        let consistent_ranking = (consistent.len() < judge.pairs.len())
            .then(|| Ranking::new(self, &consistent, Intervals::Skipped))
            .transpose()?;

        let mut warnings = ranking.warnings(log);
        if judge.pairs.is_empty() {
            warnings.push("every verdict failed".to_owned());
        }

        let audit = JudgeAudit {
            name: judge.name.clone(),
            verdicts: verdict_count(&judge.pairs),
            ties: judge.pairs.iter().map(|pair| u64::from(pair.ties())).sum(),
            failed: judge.failed,
            questions: judge.questions().count(),
            first_wins: position::first_wins(log, judge),
            position_bias: position::bias(log, judge),
            swaps,
            directions: Directions {
                first,
                second,
                with_tie: swaps.count - first.count - second.count,
            },
            cycles: self.broken_share(&triangles),
            circles: cycles.report,
            ranking: ranking.report(self, consistent_ranking.as_ref().unwrap_or(&ranking)),
            inconsistent: verdict_count(&judge.pairs) - verdict_count(&consistent),
            order: order::fewest_overturned(self, &ranking),
            next: next::comparisons(self, &ranking),
            commands: Commands::new(judge, files, &self.options.reading),
            warnings,
        };
        // A search that was told to stop returns what it has, which must not pass for a result.
        self.clock.poll()?;
        Ok(audit)
    }

    /// The engine's counts by question, for each of [`RULES`].
    fn count_violations(self, theory: &Theory) -> Result<[Slices; 4]> {
        // An arena asks most questions once, and those have no swap and no triangle.
        let can_violate =
            |pairs: &&[Pair]| pairs.len() >= 3 || pairs.iter().any(Pair::has_both_orders);
        let pairs = self
            .judge
            .questions()
            .filter(can_violate)
            .flatten()
            .copied()
            .collect();
        let judge = Judge {
            pairs,
            ..Judge::new(self.judge.name.clone())
        };

        let beliefs = self.log.beliefs(&judge, theory, false)?;
        let instance = Instance::new(theory, &beliefs, Access::Tabulate)?;
        let slices = Engine::new(&instance, self.clock).slices(0, CheckOptions::default().limit)?;
        Ok(slices
            .try_into()
            .ok()
            .expect("the theory has just those rules"))
    }

    fn broken_share(self, slices: &Slices) -> Rate {
        // The triangles of one question share their pairs, and can be worth no more trials than
        // those.
        let pairs = self
            .judge
            .pairs
            .iter()
            .filter(|pair| pair.is_proper())
            .count();
        let shares = (0..)
            .zip(&slices.by_object)
            .map(|(question, &[count, of])| Share {
                question,
                count,
                of,
            });
        capped_rate(self.log, shares, pairs as u64)
    }
}

/// The pairs that neither change with their order nor lie on a cycle.
fn consistent_pairs(pairs: &[Pair], on_cycle: &[bool]) -> Vec<Pair> {
    let kept = pairs
        .iter()
        .zip(on_cycle)
        .filter(|&(pair, &on_cycle)| !on_cycle && !pair.changes_with_order());
    kept.map(|(pair, _)| *pair).collect()
}

fn verdict_count(pairs: &[Pair]) -> u64 {
    pairs.iter().map(|pair| u64::from(pair.verdicts())).sum()
}
