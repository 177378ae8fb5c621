//! `check`: a theory's loss on a soft-structure, with its counts and its worst groundings.

mod exact;
pub mod gate;
mod part;
mod report;
mod sampled;
mod shard;
mod slices;
mod warnings;

use std::sync::Arc;
use std::time::Duration;

use exact::exact;
use gate::Limits;
pub use report::{Baseline, Check, GroupCheck, Premise, SentenceCheck, Unavoidable};
use sampled::sampled;
use shard::merged;
pub use shard::{Shard, merge};
pub use slices::{Rate, Slice, Sliced};

use crate::base::{Clock, option};
use crate::data::instance::{Access, Evidence, Instance, Scope};
use crate::engine::{Engine, Fault, find_fault};
use crate::{Error, Monitor, Result, SoftStructure, Theory};

/// How long to look for a proof that an infinite loss is the theory's fault. The search is bounded
/// in size too, and nearly always ends far sooner.
const FAULT_TIME: Duration = Duration::from_secs(2);

/// The most groundings of one sentence that are reported.
const WITNESS_LIMIT: usize = 10_000;

/// How to run a [`check`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CheckOptions {
    /// Treat atoms that are written differently as independent even where they coincide, as the
    /// paper's Equations 23 and 24 do.
    pub columns: bool,
    /// Draw this many groundings of each sentence, and give intervals.
    pub sample: Option<u64>,
    /// Seeds the sample, the baseline, and the worlds in which paths are looked for.
    pub seed: u64,
    /// How many of each sentence's worst groundings to report: 5 by default, and at most 10,000.
    pub witnesses: usize,
    /// Whether to find the violation that no dependence between the atoms could avoid, which takes
    /// a second pass. By default, only if that pass is very short.
    pub unavoidable: Option<bool>,
    /// Also score the same beliefs, shuffled.
    pub baseline: bool,
    /// Refuse work that is expected to take one core more seconds than this: 3,600 by default.
    pub limit: f64,
    /// Also count the violations by the objects of this sort. A [comparison](crate::compare()) is
    /// then a paired test.
    pub cluster: Option<String>,
    /// The limits of the [gate](Check::gate), beside those that the theory sets.
    pub limits: Limits,
    /// Follows the work, and may stop it.
    pub monitor: Option<Arc<dyn Monitor>>,
}

impl Default for CheckOptions {
    fn default() -> Self {
        Self {
            columns: false,
            sample: None,
            seed: 0,
            witnesses: 5,
            unavoidable: None,
            baseline: false,
            limit: 3600.0,
            cluster: None,
            limits: Limits::default(),
            monitor: None,
        }
    }
}

/// Scores a soft-structure against every sentence of a theory, on the threads of the current rayon
/// pool.
///
/// ```
/// use congruo::{Beliefs, CheckOptions, Theory, check};
///
/// let theory = Theory::parse("transitive: G(i, j) & G(j, k) -> G(i, k)")?;
/// let coin_flips = Beliefs::new().probabilities("G", &[3, 3], vec![0.5; 9]);
/// let report = check(&theory, &coin_flips, &CheckOptions::default())?;
/// assert!((report.loss - 0.059347286).abs() < 1e-9);
/// # Ok::<(), congruo::Error>(())
/// ```
pub fn check(
    theory: &Theory,
    structure: &dyn SoftStructure,
    options: &CheckOptions,
) -> Result<Check> {
    Check::ungated(theory, structure, options)?.gated(&options.limits)
}

impl Check {
    /// As [`check`], for callers that judge several together.
    pub(crate) fn ungated(
        theory: &Theory,
        structure: &dyn SoftStructure,
        options: &CheckOptions,
    ) -> Result<Self> {
        // The counts by object take a pass of their own.
        let unclustered = CheckOptions {
            cluster: None,
            ..options.clone()
        };
        let mut check = merged([check_shard(theory, structure, &unclustered, 0, 1)?])?;

        if let Some(sort) = &options.cluster {
            check.slice(theory, structure, sort, options)?;
        }
        Ok(check)
    }
}

/// Does part `index`, from 0, of `count` parts of a [`check`]. [`merge`] puts them together.
pub fn check_shard(
    theory: &Theory,
    structure: &dyn SoftStructure,
    options: &CheckOptions,
    index: u64,
    count: u64,
) -> Result<Shard> {
    options.validate_for_shard(index, count)?;
    let access = if options.sample.is_some() {
        Access::Lazy
    } else {
        Access::Tabulate
    };
    let instance = Instance::new(theory, structure, access)?;
    options.validate_sample(count)?;

    let clock = Clock::new(&options.monitor);
    let engine = Engine {
        columns: options.columns,
        witnesses: options.witnesses,
        seed: options.seed,
        ..Engine::new(&instance, &clock)
    };
    let mut shard = match options.sample {
        Some(size) => sampled(engine, options, size, structure.as_beliefs().is_some())?,
        None => exact(engine, options, index, count)?,
    };

    // Every shard has the same data, so only the first describes it.
    if index == 0 {
        shard.evidence = Evidence::new(theory, structure);
        shard.scope = Some(Arc::new(Scope::of(&instance)));
        let on_data = [instance.warnings(), warnings::of_relations(&instance)].concat();
        shard.warnings.splice(0..0, on_data);
        shard.notes.splice(0..0, instance.notes.iter().cloned());
    }
    if shard.has_infinite_loss() {
        shard.fault = warnings::of_facts(theory)
            .or_else(|| find_fault(&instance, &clock.lasting(FAULT_TIME)).map(Fault::into_message));
    }

    clock.poll()?;
    Ok(shard)
}

impl CheckOptions {
    fn validate_for_shard(&self, index: u64, count: u64) -> Result<()> {
        self.limits.validate()?;

        if self.witnesses > WITNESS_LIMIT {
            let message =
                format!("at most {WITNESS_LIMIT} of the worst groundings can be reported");
            return Err(Error::limit(message).help("ask for fewer"));
        }
        if self.cluster.is_some() {
            return Err(Error::usage("a shard cannot be counted object by object")
                .help(format!("leave out {}", option("cluster"))));
        }
        if index >= count {
            return Err(Error::usage(format!(
                "there is no shard {index} among {count}, counted from 0"
            )));
        }
        Ok(())
    }

    fn validate_sample(&self, shards: u64) -> Result<()> {
        match self.sample {
            Some(0) => Err(Error::usage("a sample of 0 groundings tells nothing")
                .help(format!("pass {}, say", option("sample").of(10000)))),
            Some(_) if shards > 1 || self.baseline || self.unavoidable == Some(true) => {
                let message =
                    "a sample cannot be sharded, or give a baseline or the unavoidable violation";
                Err(Error::usage(message).help(format!("leave out {}", option("sample"))))
            }
            _ => Ok(()),
        }
    }
}
