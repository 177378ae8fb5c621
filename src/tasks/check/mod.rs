//! `check`: a theory's loss on a soft-structure, with its counts and its worst groundings.

pub mod gate;
mod report;
mod shard;
mod slices;
mod warnings;

use std::sync::Arc;
use std::time::Duration;

use rayon::prelude::*;

use gate::Limits;
use report::Basis;
pub use report::{Baseline, Check, GroupCheck, Premise, SentenceCheck, Unavoidable};
use shard::{Found, Part, merged};
pub use shard::{Shard, merge};
pub use slices::{Rate, Slice, Sliced};

use crate::base::text::{printable, rough};
use crate::base::{Clock, option};
use crate::data::instance::{Access, Evidence, Instance, Scope};
use crate::data::structure::Table;
use crate::engine::{
    Engine, Fault, Plan, Sample, Tally, describe, find_fault, is_clause, refuse_past, sample,
};
use crate::lang::theory::Sentence;
use crate::{Error, Monitor, Result, SoftStructure, Theory, Workload};

/// Unless it is asked for, the unavoidable violation is found only if it takes no more than this,
/// on one core.
const CHEAP_SECONDS: f64 = 0.02;

/// How long to look for a proof that an infinite loss is the theory's fault. The search is bounded
/// in size too, and nearly always ends far sooner.
const FAULT_TIME: Duration = Duration::from_secs(2);

/// How many assignments may be drawn for each grounding of a sample: at first, and once an exact
/// run is found to take longer than [`EXACT_SECONDS`].
const PATIENCE: [u64; 2] = [30, 3000];
const EXACT_SECONDS: f64 = 20.0;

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
        let mut check = merged([check_shard(
            theory,
            structure,
            &CheckOptions {
                cluster: None,
                ..options.clone()
            },
            0,
            1,
        )?])?;
        options
            .cluster
            .as_ref()
            .map(|sort| check.slice(theory, structure, sort, options))
            .transpose()?;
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
    options.limits.validate()?;
    if options.witnesses > WITNESS_LIMIT {
        return Err(Error::limit(format!(
            "at most {WITNESS_LIMIT} of the worst groundings can be reported"
        ))
        .help("ask for fewer"));
    } else if options.cluster.is_some() {
        return Err(Error::usage("a shard cannot be counted object by object")
            .help(format!("leave out {}", option("cluster"))));
    } else if index >= count {
        return Err(Error::usage(format!(
            "there is no shard {index} among {count}, counted from 0"
        )));
    }
    let instance = Instance::new(
        theory,
        structure,
        if options.sample.is_some() {
            Access::Lazy
        } else {
            Access::Tabulate
        },
    )?;
    let clock = Clock::new(&options.monitor);
    let mut engine = Engine::new(&instance, &clock);
    (engine.columns, engine.witnesses, engine.seed) =
        (options.columns, options.witnesses, options.seed);
    let mut shard = match options.sample {
        Some(0) => {
            return Err(Error::usage("a sample of 0 groundings tells nothing")
                .help(format!("pass {}, say", option("sample").of(10000))));
        }
        Some(_) if count > 1 || options.baseline || options.unavoidable == Some(true) => {
            return Err(Error::usage(
                "a sample cannot be sharded, or give a baseline or the unavoidable violation",
            )
            .help(format!("leave out {}", option("sample"))));
        }
        Some(size) => sampled(engine, options, size, structure.as_beliefs().is_some())?,
        None => exact(engine, options, index, count)?,
    };
    if index == 0 {
        shard.evidence = Evidence::new(theory, structure);
        shard.scope = Some(Arc::new(Scope::of(&instance)));
        shard.warnings.splice(
            0..0,
            instance
                .warnings()
                .into_iter()
                .chain(warnings::of_relations(&instance)),
        );
        shard.notes.splice(0..0, instance.notes.iter().cloned());
    }
    if shard
        .parts
        .iter()
        .flat_map(|part| &part.sums)
        .any(|(_, sums)| sums.loss_sum == f64::INFINITY)
    {
        shard.fault = warnings::of_facts(theory)
            .or_else(|| find_fault(&instance, &clock.lasting(FAULT_TIME)).map(Fault::into_message));
    }
    clock.poll().map(|()| shard)
}

fn exact(mut engine: Engine<'_>, options: &CheckOptions, index: u64, count: u64) -> Result<Shard> {
    let (instance, first) = (engine.instance, index == 0);
    let shuffled = (first && options.baseline)
        .then(|| instance.shuffled(options.seed))
        .transpose()?;
    let mut other = shuffled.as_ref().map(|instance| Engine {
        instance,
        witnesses: 0,
        ..engine.clone()
    });
    let mut plain = engine.plain();
    (plain.tuning.lumps, plain.strengths) = (false, false);
    let plans = engine.plans()?;
    let others = other.as_ref().map_or(Ok(Vec::new()), Engine::plans)?;
    let seconds = |plans: &[Plan]| plans.iter().map(Plan::seconds).sum::<f64>();
    let bounds = match options.unavoidable {
        Some(true) if first => plain.plans()?,
        None if first && seconds(&plans) < CHEAP_SECONDS => plain
            .plans()
            .ok()
            .filter(|plans| seconds(plans) < CHEAP_SECONDS)
            .unwrap_or_default(),
        _ => Vec::new(),
    };
    let whole = seconds(&plans) / count as f64 + seconds(&others) + seconds(&bounds);
    engine.announce(&[&plans[..], &others, &bounds], whole, options.limit)?;
    (engine.whole, plain.whole) = (whole, whole);
    other.iter_mut().for_each(|other| other.whole = whole);

    let tasks: Vec<usize> = plans
        .iter()
        .filter(|_| count > 1)
        .map(|plan| plan.task_count(&engine))
        .collect();
    let mut shard = Shard::new(instance, options, (index, count), &tasks);
    for (number, plan) in plans.iter().enumerate() {
        let sentence = &plan.sentence;
        // Each sentence starts on another shard, so that sentences with one task do not all fall to
        // the first.
        let partial = plan.run_some(&engine, |task| (task + number as u64) % count == index)?;
        let mut part = part(&engine, sentence, partial.tally.worst.items, first)?;
        (part.sums, part.interval) = (partial.sums, partial.tally.interval);
        shard
            .notes
            .extend((first && plan.is_estimate).then(|| estimated(sentence)));
        count_premises(&engine, plan, options, first, &mut part)?;
        if let Some(bound) = bounds.get(number).filter(|bound| !bound.is_estimate) {
            let draws = sentence
                .atoms()
                .iter()
                .any(|atom| instance.theory.categorical_of(atom.relation).is_some());
            part.unavoidable = Some(Unavoidable {
                violations: bound.unavoidable(&plain)?,
                exact: is_clause(&bound.sentence) && !draws && !instance.has_open_paths(sentence),
            });
        }
        if let Some((engine, plan)) = other.as_ref().zip(others.get(number)) {
            let totals = plan.run(engine)?.totals;
            part.baseline = Some(Baseline {
                loss: totals.loss(),
                violations: totals.violations,
            });
        }
        shard.parts.push(part);
    }
    Ok(shard)
}

fn sampled(
    mut engine: Engine<'_>,
    options: &CheckOptions,
    size: u64,
    stored: bool,
) -> Result<Shard> {
    let sentences = &engine.instance.theory.sentences;
    let mut shard = Shard::new(engine.instance, options, (0, 1), &[]);
    let groundings = size as f64 * sentences.len() as f64;
    let workload = Workload {
        groundings,
        core_seconds: groundings * if stored { 1e-7 } else { 3e-6 },
    };
    if workload.core_seconds > options.limit {
        return Err(Error::limit(format!(
            "a sample of {} groundings passes the limit on work",
            rough(groundings)
        ))
        .help(format!("draw fewer, or raise {}", option("limit"))));
    }
    engine.clock.announce(workload);
    engine.whole = sentences.len() as f64;
    for (number, sentence) in sentences.iter().enumerate() {
        let draw = |patience: u64| {
            sample(
                &engine,
                sentence,
                size,
                [options.seed, number as u64],
                patience,
            )
        };
        let (mut sample, quiet) = (
            draw(PATIENCE[0])?,
            Engine {
                whole: 0.0,
                ..engine.clone()
            },
        );
        let plan = sample
            .is_none()
            .then(|| Plan::new(&quiet, sentence))
            .transpose()?;
        if plan
            .as_ref()
            .is_some_and(|plan| plan.seconds() > EXACT_SECONDS)
        {
            sample = draw(PATIENCE[1])?;
        }
        let name = printable(&sentence.name);
        let (
            Tally {
                totals,
                worst,
                interval,
                ..
            },
            sample,
            is_estimate,
        ) = match (sample, &plan) {
            (
                Some(Sample {
                    tally,
                    groundings: (groundings, exact),
                    spread,
                }),
                _,
            ) => {
                shard.notes.extend(
                    (!exact)
                        .then(|| format!("the number of groundings of `{name}` is an estimate")),
                );
                (tally, Some((groundings, spread)), !exact)
            }
            (None, plan) => {
                let plan = plan
                    .as_ref()
                    .expect("there is a plan where there is no sample");
                let advice = "its groundings are too rare to sample";
                refuse_past(
                    &[std::slice::from_ref(plan)],
                    plan.seconds(),
                    options.limit,
                    advice,
                )?;
                shard.notes.push(if plan.is_estimate {
                    estimated(sentence)
                } else {
                    format!("`{name}` has too few groundings to sample, and was scored exactly")
                });
                (plan.run(&quiet)?, None, false)
            }
        };
        let softened = engine.resolve_aliases(sentence.clone().softened(engine.instance.theory));
        let mut part = Part {
            sums: vec![(0, totals)],
            sample,
            interval,
            ..part(&engine, &softened, worst.items, true)?
        };
        part.basis.estimated = is_estimate;
        if let Some(plan) = plan.filter(|_| sample.is_none()) {
            count_premises(&quiet, &plan, options, true, &mut part)?;
        }
        shard.parts.push(part);
    }
    Ok(shard)
}

fn estimated(sentence: &Sentence) -> String {
    format!(
        "the loss of `{}` is an estimate from random worlds, as its paths have no small circuit; \
         its violations are exact",
        printable(&sentence.name)
    )
}

/// Where the plan does not meet every grounding whose premise holds, they are counted apart if a
/// limit needs them.
fn count_premises(
    engine: &Engine<'_>,
    plan: &Plan,
    options: &CheckOptions,
    first: bool,
    part: &mut Part,
) -> Result<()> {
    let is_needed = first
        && plan
            .sentence
            .attributes
            .max_broken
            .or(options.limits.max_broken)
            .is_some();
    if part.has_premise && !plan.sees_premises {
        part.premises = is_needed
            .then(|| engine.premises(&plan.sentence))
            .transpose()?;
        part.has_premise = is_needed;
    }
    Ok(())
}

fn part(
    engine: &Engine<'_>,
    sentence: &Sentence,
    worst: Vec<(f64, Vec<u32>)>,
    first: bool,
) -> Result<Part> {
    let found = |(rank, objects): (f64, Vec<u32>)| {
        Ok(describe(engine, sentence, &objects)?.map(|witness| Found {
            rank,
            objects,
            witness,
        }))
    };
    let skips = first && engine.instance.reads(sentence, Table::skips);
    let guarded = if skips {
        engine.guarded(sentence)?
    } else {
        None
    };
    let (attributes, unconditional) = (sentence.attributes, sentence.premise().is_none());
    Ok(Part {
        name: sentence.name.clone(),
        group: sentence.group.clone(),
        text: sentence.text.clone(),
        found: worst
            .into_par_iter()
            .map(found)
            .filter_map(Result::transpose)
            .collect::<Result<_>>()?,
        has_premise: sentence.premise().is_some(),
        guarded,
        basis: Basis {
            attributes,
            unconditional,
            uncounted: skips && guarded.is_none(),
            listed_edges: listed_edges(engine.instance, sentence),
            relations: engine.instance.theory.beliefs_read(sentence),
            ..Basis::default()
        },
        ..Part::default()
    })
}

/// The least share of edges that the data lists, among the closures whose other edges are skipped.
fn listed_edges(instance: &Instance<'_>, sentence: &Sentence) -> Option<f64> {
    let edges = sentence
        .atoms()
        .into_iter()
        .filter_map(|atom| instance.theory.doubtful_paths(atom.relation));
    let skipping = edges
        .map(|relation| &instance.tables[relation])
        .filter(|table| table.skips());
    skipping
        .map(|table| table.stored() as f64 / table.cells() as f64)
        .reduce(f64::min)
}
