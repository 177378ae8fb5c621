//! `check`: a theory's loss on a soft-structure, with its counts and its worst groundings.

mod exact;
pub mod gate;
mod options;
mod part;
mod report;
mod sampled;
mod shard;
mod slices;
mod warnings;

use std::sync::Arc;
use std::time::Duration;

use exact::exact;
pub use options::CheckOptions;
pub use report::{Baseline, Check, GroupCheck, Incoherent, Premise, SentenceCheck, Unavoidable};
use sampled::sampled;
use shard::merged;
pub use shard::{Shard, merge};
pub use slices::{Rate, Slice, Sliced};

use crate::base::{Clock, option};
use crate::data::instance::{Access, Evidence, Instance, Scope};
use crate::engine::{Engine, Fault, find_fault};
use crate::{Error, Result, SoftStructure, Theory};

/// How long to look for a proof that an infinite loss is the theory's fault. The search is bounded
/// in size too, and nearly always ends far sooner.
const FAULT_TIME: Duration = Duration::from_secs(2);

/// The most groundings of one sentence that are reported.
const WITNESS_LIMIT: usize = 10_000;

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
    } else if options.baseline {
        Access::Tabulate
    } else {
        Access::Unchecked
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
