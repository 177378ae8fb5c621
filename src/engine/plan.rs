//! Chooses how to evaluate a sentence.
//!
//! There are three ways to cover its groundings: fold its quantifier, sweep every assignment, or
//! search for those that can fail. Each is laid out as jobs with a [cost](super::cost), and
//! [`Plan::new`] takes the cheapest.

use super::fold::Fold;
use super::kernel::{Kernel, Part};
use super::pattern::Patterns;
use super::route::Kernels;
use super::search::{Found, Search};
use super::stream::Stream;
use super::tile::{Form, Tiling};
use super::{Engine, Method, Sums, compiled::Compiled, cost};
use crate::base::text::printable;
use crate::data::instance::Instance;
use crate::data::structure::Table;
use crate::ground::{ATOM_LIMIT, too_large};
use crate::lang::theory::{Formula, Quantifier, Sentence};
use crate::query::separate::has_independent_instances;
use crate::query::{Catalog, Counter, Derived, derive};
use crate::{Error, Result, Scale};

/// The most atoms that one kernel may mention, and that all of a sentence's may.
const KERNEL_LIMIT: f64 = 2e5;
const KERNELS_LIMIT: f64 = 2e6;
/// From this many objects, folding a quantifier is known to beat expanding it.
const FOLD_FROM: usize = 128;

pub(crate) enum Work {
    /// Every assignment of the kernel with this number.
    Stream(usize, Stream),
    Tile(usize, Box<Tiling>),
    Fold(Box<Fold>),
    /// Its groundings go to their kernels, or to the grounder if the plan has none.
    Join(Box<Found>),
}

pub(crate) struct Job {
    pub work: Work,
    /// How many pieces it can be cut into.
    pub units: u64,
    pub seconds: f64,
}

/// It serves any beliefs with the same sizes, constants, listed atoms and value for the unlisted
/// ones.
pub(crate) struct Plan {
    /// As it is run: [flattened](Sentence::flattened) and [softened](Sentence::softened).
    pub sentence: Sentence,
    /// The strength that it was softened by.
    pub strength: f64,
    /// Whether its paths have no small circuit. It then has no jobs, and its loss is
    /// [estimated](super::paths).
    pub is_estimate: bool,
    pub derived: Vec<Derived>,
    pub kernels: Option<Kernels>,
    pub jobs: Vec<Job>,
    /// Counts the groundings, where the jobs do not visit them all.
    pub counter: Option<Counter>,
    /// Whether the jobs visit every grounding in which the premise holds.
    pub sees_premises: bool,
    /// About how many assignments the jobs visit.
    pub visits: f64,
}

impl Plan {
    pub fn new(engine: &Engine<'_>, sentence: &Sentence) -> Result<Self> {
        let (instance, forced) = (engine.instance, engine.tuning.method);
        let (mut sentence, mut strength) = (
            engine.resolve_aliases(sentence.flattened(instance.theory)),
            1.0,
        );
        if sentence.strength() < 1.0 && engine.strengths && engine.sums != Sums::Crisp {
            (strength, sentence) = (sentence.strength(), sentence.softened(instance.theory));
        }
        let (visits, derived) = (
            volume(instance, &sentence)? as f64,
            derive(instance, &sentence),
        );
        let follows_paths = engine.sums != Sums::Crisp && instance.has_open_paths(&sentence);
        let is_estimate = follows_paths
            && visits > 0.0
            && (forced == Some(Method::Worlds) || !super::paths::are_cheap(engine, &sentence));
        let mut plan = Self {
            sentence,
            strength,
            is_estimate,
            derived,
            kernels: None,
            jobs: Vec::new(),
            counter: None,
            sees_premises: true,
            visits,
        };
        if visits == 0.0 || is_estimate {
            return Ok(plan);
        }
        let (sentence, catalog) = (
            &plan.sentence,
            Catalog {
                instance,
                derived: &plan.derived,
            },
        );
        let patterns = Patterns::new(instance, sentence)
            .filter(|_| !follows_paths && !instance.reads(sentence, Table::is_lazy));
        let search = Search::new(engine, &catalog, sentence, patterns.as_ref())?;
        // Compiling a pattern costs as much as grounding a few times.
        let repays = |patterns: &Patterns| {
            search.uses() * engine.tuning.runs > 2.0 * patterns.all.len() as f64
        };
        let patterns = patterns.filter(|patterns| {
            forced.map_or(repays(patterns), |method| {
                !matches!(method, Method::Direct | Method::Background)
            })
        });

        let folded = patterns
            .as_ref()
            .and_then(|patterns| fold(engine, sentence, patterns));
        if folded.is_none() && is_hopeless(instance, sentence) {
            return Err(too_large(sentence));
        }
        // On sparse data the grounder follows the listed atoms, where a kernel would read all the
        // others too.
        let follows = forced.is_none()
            && sentence.body.has_quantifier()
            && instance.reads(sentence, Table::is_sparse);
        let direct = match follows
            .then(|| search.probe(engine, &catalog, sentence))
            .transpose()
        {
            Err(_) if folded.is_some() => Some(f64::MAX),
            direct => direct?,
        };
        let expanded = instance.mentions(sentence, &sentence.body) * cost::JOIN_STEP;
        let kernels = match patterns.filter(|_| direct.is_none_or(|direct| direct >= expanded)) {
            Some(patterns) => expand(engine, sentence, patterns, search.uses(), folded.is_some())?,
            None => None,
        };
        let swept = kernels.as_ref().map(|kernels| sweep(engine, kernels));
        let dense = [folded, swept]
            .into_iter()
            .flatten()
            .reduce(|folded, swept| {
                if engine
                    .tuning
                    .prefers(Method::Fold, seconds(&folded), seconds(&swept))
                {
                    folded
                } else {
                    swept
                }
            });
        let each = match (&kernels, direct) {
            (Some(kernels), _) => cost::ROUTE + kernels.compiled[0].seconds(instance),
            (None, Some(direct)) => direct,
            (None, None) if dense.is_some() => f64::MAX,
            (None, None) => search.probe(engine, &catalog, sentence)?,
        };
        let (found, sees_premises) = (search.found(), search.sees_premises);
        let (joined, counter) =
            search.into_jobs(engine, &catalog, sentence, kernels.as_ref(), each);
        let is_cheaper =
            |dense: &Vec<Job>| seconds(dense) <= seconds(&joined) + counting_seconds(&counter);
        let is_dense = |method| matches!(method, Method::Stream | Method::Tile | Method::Fold);
        match dense.filter(|dense| forced.map_or(is_cheaper(dense), is_dense)) {
            Some(dense) => plan.jobs = dense,
            None => {
                (plan.jobs, plan.counter, plan.sees_premises, plan.visits) =
                    (joined, counter, sees_premises, found)
            }
        }
        plan.kernels = kernels;
        Ok(plan)
    }

    /// About how long one core takes.
    pub fn seconds(&self) -> f64 {
        if self.is_estimate {
            cost::WORLDS
        } else {
            seconds(&self.jobs) + counting_seconds(&self.counter)
        }
    }

    pub fn catalog<'a>(&'a self, engine: &Engine<'a>) -> Catalog<'a> {
        Catalog {
            instance: engine.instance,
            derived: &self.derived,
        }
    }

    pub fn compiled(&self, kernel: usize) -> &Compiled {
        &self
            .kernels
            .as_ref()
            .expect("a job that names a kernel is planned from the kernels")
            .compiled[kernel]
    }
}

fn seconds(jobs: &[Job]) -> f64 {
    jobs.iter().map(|job| job.seconds).sum()
}

pub(super) fn counting_seconds(counter: &Option<Counter>) -> f64 {
    counter
        .as_ref()
        .map_or(0.0, |counter| counter.steps * cost::JOIN_STEP)
}

/// The number of assignments to the leading variables.
pub(super) fn volume(instance: &Instance<'_>, sentence: &Sentence) -> Result<u128> {
    let sizes = instance.sizes(sentence);
    let volume = sizes
        .iter()
        .try_fold(u128::from(!sizes.contains(&0)), |product, &size| {
            product.checked_mul(size as u128)
        });
    volume.ok_or_else(|| {
        Error::limit(format!(
            "sentence `{}` passes the size limit of 2^128 groundings",
            printable(&sentence.name)
        ))
        .at(&sentence.origin)
        .help("use fewer variables")
    })
}

/// A job for each pattern, if the sentence has a quantifier that can be folded.
fn fold(engine: &Engine<'_>, sentence: &Sentence, patterns: &Patterns) -> Option<Vec<Job>> {
    let Formula::Quantified(quantified) = sentence
        .body
        .leaves()
        .into_iter()
        .find(|leaf| leaf.has_quantifier())?
    else {
        return None;
    };
    let allowed = !engine.tuning.plain
        && !matches!(quantified.quantifier, Quantifier::Counting(_))
        && !engine.instance.reads(sentence, Table::skips);
    (allowed && has_independent_instances(engine.instance.theory, sentence, quantified))
        .then_some(())?;
    let job = |pattern| {
        let fold = Fold::new(engine, sentence, patterns, pattern, quantified)?;
        Some(Job {
            units: fold.units(),
            seconds: fold.seconds,
            work: Work::Fold(Box::new(fold)),
        })
    };
    patterns.all.iter().map(job).collect()
}

/// The kernels of the whole sentence, unless they are too large, or a fold is known to be quicker.
fn expand(
    engine: &Engine<'_>,
    sentence: &Sentence,
    patterns: Patterns,
    uses: f64,
    can_fold: bool,
) -> Result<Option<Kernels>> {
    let (instance, free) = (engine.instance, engine.tuning.method.is_none());
    let is_long = || instance.size(sentence.variables[sentence.leading].sort) >= FOLD_FROM;
    if !fits(instance, sentence, &patterns) || free && can_fold && is_long() {
        return Ok(None);
    }
    match kernels(engine, sentence, patterns, uses) {
        // Without certain atoms to fold away, the grounder would only fail at the same formula.
        None if !can_fold && !instance.reads(sentence, has_certain_atoms) => {
            engine.poll().and(Err(too_large(sentence)))
        }
        kernels => Ok(kernels),
    }
}

/// A kernel for each pattern, if they can be had within the limits. `uses` is about how many
/// groundings they serve.
pub(super) fn kernels(
    engine: &Engine<'_>,
    sentence: &Sentence,
    patterns: Patterns,
    uses: f64,
) -> Option<Kernels> {
    fits(engine.instance, sentence, &patterns).then_some(())?;
    let compile = |pattern| {
        let kernel = Kernel::new(engine, sentence, &patterns, pattern, Part::Whole).ok()?;
        let uses = uses.min(kernel.volume());
        Compiled::new(engine, kernel, uses)
    };
    Some(Kernels {
        compiled: patterns.all.iter().map(compile).collect::<Option<_>>()?,
        patterns,
    })
}

fn fits(instance: &Instance<'_>, sentence: &Sentence, patterns: &Patterns) -> bool {
    let size = instance.mentions(sentence, &sentence.body);
    size <= KERNEL_LIMIT && size * patterns.all.len() as f64 <= KERNELS_LIMIT
}

/// Whether the grounder is sure to pass its limit, since nothing lets it leave an atom out.
fn is_hopeless(instance: &Instance<'_>, sentence: &Sentence) -> bool {
    let mut narrows = false;
    sentence
        .body
        .walk(&mut |part| narrows |= matches!(part, Formula::Equal(..) | Formula::Const(false)));
    let is_long = instance.mentions(sentence, &sentence.body) > 2.0 * ATOM_LIMIT as f64;
    is_long
        && !narrows
        && !instance.reads(sentence, |table| {
            table.is_lazy() || has_certain_atoms(table)
        })
}

fn has_certain_atoms(table: &Table<'_>) -> bool {
    let (least, most) = if table.scale == Scale::Logit {
        (f32::MIN, f32::INFINITY)
    } else {
        (f32::MIN_POSITIVE, 1.0)
    };
    table.is_sparse() || !table.within(least, most, true)
}

/// A job for each kernel, over all its assignments.
fn sweep(engine: &Engine<'_>, kernels: &Kernels) -> Vec<Job> {
    let job = |(number, compiled): (usize, &Compiled)| {
        let seconds = compiled.kernel.volume() * compiled.seconds(engine.instance);
        let prefers = |tiled: f64| engine.tuning.prefers(Method::Tile, tiled, seconds);
        let tiling = prefers(cost::TILING)
            .then(|| Tiling::new(engine.instance, &compiled.kernel, None))
            .flatten();
        let allowed =
            |tiling: &Tiling| !engine.tuning.plain || !matches!(tiling.form, Form::Sum { .. });
        match tiling.filter(|tiling| allowed(tiling) && prefers(tiling.seconds)) {
            Some(tiling) => Job {
                units: tiling.blocks(),
                seconds: tiling.seconds,
                work: Work::Tile(number, Box::new(tiling)),
            },
            None => Job::streamed(number, &compiled.kernel, seconds),
        }
    };
    kernels.compiled.iter().enumerate().map(job).collect()
}

impl Job {
    pub fn streamed(number: usize, kernel: &Kernel, seconds: f64) -> Self {
        let stream = Stream::new(kernel);
        Self {
            units: stream.batches(),
            seconds,
            work: Work::Stream(number, stream),
        }
    }
}
