//! Chooses how to evaluate a sentence, by estimates that depend only on the sentence and the data.

use std::collections::BTreeSet;

use super::compiled::Compiled;
use super::fold::{Fold, foldable};
use super::kernel::{Kernel, Part};
use super::pattern::Patterns;
use super::route::Kernels;
use super::sparse::{Counter, Join, Wanted, cubes};
use super::stream::Stream;
use super::tile::{Shape, Tiling};
use super::{Engine, Method, STEP_SECONDS};
use crate::ground::too_large;
use crate::instance::Instance;
use crate::structure::Store;
use crate::text::printable;
use crate::theory::{Formula, Sentence};
use crate::{Error, Result, Scale};

/// The most atoms that one kernel may mention, and that all of a sentence's may.
const KERNEL_LIMIT: f64 = 2e5;
const KERNELS_LIMIT: f64 = 2e6;

/// From this many objects, folding a quantifier is known to beat expanding it.
const FOLD_FROM: usize = 128;

pub(crate) enum Work<'a> {
    /// Every assignment of the kernel with this number.
    Stream(usize, Stream),
    Tile(usize, Box<Tiling>),
    Fold(Box<Fold>),
    /// Its groundings go to their kernels, or to the grounder if the plan has none.
    Join(Join<'a>),
}

pub(crate) struct Job<'a> {
    pub work: Work<'a>,
    /// How many pieces it can be cut into.
    pub units: u64,
    pub seconds: f64,
}

pub(crate) struct Plan<'a> {
    pub sentence: &'a Sentence,
    pub kernels: Option<Kernels>,
    pub jobs: Vec<Job<'a>>,
    /// Counts the groundings, where the jobs do not visit them all.
    pub counter: Option<Counter<'a>>,
    /// Whether the jobs visit every grounding in which the premise holds.
    pub sees_premises: bool,
    /// About how many assignments the jobs visit.
    pub visits: f64,
}

/// Joins, and what they are expected to find and to take.
struct Search<'a> {
    joins: Vec<(Join<'a>, f64, f64)>,
    found: f64,
    steps: f64,
}

impl<'a> Search<'a> {
    fn new(instance: &'a Instance<'a>, sentence: &Sentence, wanted: Wanted) -> Self {
        let joins = joins(instance, sentence, wanted).into_iter().map(|join| {
            let (found, steps) = join.estimate();
            (join, found, steps)
        });
        let joins: Vec<_> = joins.collect();
        Self { found: joins.iter().map(|join| join.1).sum(), steps: joins.iter().map(|join| join.2).sum(), joins }
    }
}

/// Joins that find what is wanted, and perhaps more.
pub(crate) fn joins<'a>(instance: &'a Instance<'a>, sentence: &Sentence, wanted: Wanted) -> Vec<Join<'a>> {
    let (sizes, variables) = (instance.sizes(sentence), (0..sentence.leading).collect::<Vec<_>>());
    let cubes = cubes(instance, sentence, wanted).unwrap_or_else(|| vec![Vec::new()]);
    cubes.into_iter().map(|cube| Join::new(instance, &sizes, cube, &variables)).collect()
}

/// The number of assignments to the leading variables.
pub(crate) fn volume(instance: &Instance<'_>, sentence: &Sentence) -> Result<u128> {
    let sizes = instance.sizes(sentence);
    let volume =
        sizes.iter().try_fold(u128::from(!sizes.contains(&0)), |product, &size| product.checked_mul(size as u128));
    volume.ok_or_else(|| {
        Error::limit(format!("sentence `{}` passes the size limit of 2^128 groundings", printable(&sentence.name)))
            .at(&sentence.origin)
            .help("use fewer variables")
    })
}

pub(crate) fn is_sparse(instance: &Instance<'_>, sentence: &Sentence) -> bool {
    sentence.atoms().iter().any(|atom| instance.tables[atom.relation].sparse().is_some())
}

pub(crate) fn skips(instance: &Instance<'_>, sentence: &Sentence) -> bool {
    sentence.atoms().iter().any(|atom| instance.tables[atom.relation].skips())
}

/// Whether the sentence reads a decoder that was not tabulated. Only the grounder can.
pub(crate) fn is_lazy(instance: &Instance<'_>, sentence: &Sentence) -> bool {
    sentence.atoms().iter().any(|atom| matches!(instance.tables[atom.relation].store, Store::Lazy(..)))
}

pub(crate) fn counter<'a>(instance: &'a Instance<'a>, sentence: &Sentence, wanted: Wanted) -> Option<Counter<'a>> {
    Counter::new(instance, &instance.sizes(sentence), cubes(instance, sentence, wanted)?)
}

impl<'a> Plan<'a> {
    pub fn new(engine: &Engine<'a>, sentence: &'a Sentence) -> Result<Self> {
        let instance = engine.instance;
        let volume = volume(instance, sentence)? as f64;
        let mut plan =
            Self { sentence, kernels: None, jobs: Vec::new(), counter: None, sees_premises: true, visits: volume };
        if volume == 0.0 {
            return Ok(plan);
        }
        let sparse = is_sparse(instance, sentence);
        let counter =
            (sparse && !skips(instance, sentence)).then(|| counter(instance, sentence, Wanted::Guarded)).flatten();
        let mut search =
            Search::new(instance, sentence, if counter.is_some() { Wanted::Premised } else { Wanted::Listed });
        let mut sees_premises = true;
        if counter.is_some() {
            let narrow = Search::new(instance, sentence, Wanted::Fallible);
            if search.found > 4.0 * narrow.found + 1e6 {
                (search, sees_premises) = (narrow, false);
            }
        }

        let forced = engine.tuning.method;
        // An estimate may miss a hub, so a long search gets kernels even if it is expected to find little.
        let uses = search.found.max(search.steps / 1e3);
        let patterns = Patterns::new(instance, sentence).filter(|_| !is_lazy(instance, sentence)).filter(|patterns| {
            forced.map_or(uses > 2.0 * patterns.all.len() as f64, |method| method != Method::Direct)
        });
        let folds = patterns.as_ref().and_then(|patterns| folds(engine, sentence, patterns));
        let inner = sentence.variables.get(sentence.leading).map_or(0, |variable| instance.size(variable.sort));
        // On sparse data the grounder follows the listed atoms, where a kernel would read all the others too.
        let direct = (sparse && sentence.body.has_quantifier()).then(|| probe(engine, sentence, &search)).transpose();
        let expanded = mentions(instance, sentence, &sentence.body) * 1e-8;
        let grounder_wins =
            forced.is_none() && direct.as_ref().is_ok_and(|direct| direct.is_some_and(|direct| direct < expanded));
        if !grounder_wins && (folds.is_none() || inner < FOLD_FROM) {
            let patterns = patterns.filter(|patterns| fits(instance, sentence, patterns));
            let tried = patterns.is_some();
            plan.kernels = patterns.and_then(|patterns| kernels(engine, sentence, patterns, uses));
            // Without certain atoms to fold away, the grounder would only fail at the same formula.
            if tried && plan.kernels.is_none() && folds.is_none() && all_uncertain(instance, sentence) {
                return Err(too_large(sentence));
            }
        }

        let dense = [folds, plan.kernels.as_ref().map(|kernels| dense_jobs(engine, kernels))];
        let seconds = |jobs: &[Job<'_>]| jobs.iter().map(|job| job.seconds).sum::<f64>();
        let mut dense = dense.into_iter().flatten();
        let dense =
            if forced.is_some() { dense.next() } else { dense.min_by(|a, b| seconds(a).total_cmp(&seconds(b))) };
        let each = match (&plan.kernels, direct) {
            (Some(kernels), _) => 1e-8 + kernels.compiled.first().map_or(0.0, |compiled| compiled.seconds(instance)),
            (None, Ok(Some(direct))) => direct,
            (None, _) if dense.is_some() => f64::MAX,
            (None, Err(error)) => return Err(error),
            (None, Ok(None)) => probe(engine, sentence, &search)?,
        };
        let job = |(join, found, steps): (Join<'a>, f64, f64)| Job {
            units: join.width(),
            seconds: steps * STEP_SECONDS + found * each,
            work: Work::Join(join),
        };
        let joined: Vec<Job<'a>> = search.joins.into_iter().map(job).collect();
        let joined_seconds = seconds(&joined) + counter.as_ref().map_or(0.0, |counter| counter.seconds);
        match dense.filter(|dense| forced.map_or(seconds(dense) <= joined_seconds, |method| method != Method::Join)) {
            Some(dense) => plan.jobs = dense,
            None => {
                (plan.jobs, plan.counter, plan.sees_premises, plan.visits) =
                    (joined, counter, sees_premises, search.found)
            }
        }
        Ok(plan)
    }

    /// About how long one core takes.
    pub fn seconds(&self) -> f64 {
        self.jobs.iter().map(|job| job.seconds).sum::<f64>()
            + self.counter.as_ref().map_or(0.0, |counter| counter.seconds)
    }

    pub fn compiled(&self, kernel: usize) -> &Compiled {
        &self.kernels.as_ref().expect("a job that names a kernel is planned from the kernels").compiled[kernel]
    }
}

/// A kernel for each pattern, if they can be had within the limits. `uses` is about how many groundings they serve.
pub(crate) fn kernels(engine: &Engine<'_>, sentence: &Sentence, patterns: Patterns, uses: f64) -> Option<Kernels> {
    if !fits(engine.instance, sentence, &patterns) {
        return None;
    }
    let compile = |pattern| {
        let kernel = Kernel::new(engine, sentence, &patterns, pattern, Part::Whole).ok()?;
        let uses = uses.min(kernel.volume());
        Compiled::new(engine.instance, kernel, uses)
    };
    Some(Kernels { compiled: patterns.all.iter().map(compile).collect::<Option<_>>()?, patterns })
}

fn fits(instance: &Instance<'_>, sentence: &Sentence, patterns: &Patterns) -> bool {
    let size = mentions(instance, sentence, &sentence.body);
    size <= KERNEL_LIMIT && size * patterns.all.len() as f64 <= KERNELS_LIMIT
}

fn all_uncertain(instance: &Instance<'_>, sentence: &Sentence) -> bool {
    let read: BTreeSet<usize> = sentence.atoms().iter().map(|atom| atom.relation).collect();
    read.into_iter().map(|relation| &instance.tables[relation]).all(|table| {
        let (least, most) =
            if table.scale == Scale::Logit { (f32::MIN, f32::INFINITY) } else { (f32::MIN_POSITIVE, 1.0) };
        table.sparse().is_none() && table.within(least, most, true)
    })
}

fn dense_jobs<'a>(engine: &Engine<'_>, kernels: &Kernels) -> Vec<Job<'a>> {
    let job = |(number, compiled): (usize, &Compiled)| {
        let seconds = compiled.kernel.volume() * compiled.seconds(engine.instance);
        let worth_trying = engine.tuning.prefers_tiles(3e-4, seconds);
        let tiling = worth_trying.then(|| Tiling::new(engine.instance, &compiled.kernel, None)).flatten();
        let tiling = tiling.filter(|tiling| !engine.tuning.plain || !matches!(tiling.shape, Shape::Sum { .. }));
        match tiling.filter(|tiling| engine.tuning.prefers_tiles(tiling.seconds, seconds)) {
            Some(tiling) => {
                Job { units: tiling.blocks(), seconds: tiling.seconds, work: Work::Tile(number, Box::new(tiling)) }
            }
            None => {
                let stream = Stream::new(&compiled.kernel);
                Job { units: stream.batches(), seconds, work: Work::Stream(number, stream) }
            }
        }
    };
    kernels.compiled.iter().enumerate().map(job).collect()
}

fn folds<'a>(engine: &Engine<'_>, sentence: &Sentence, patterns: &Patterns) -> Option<Vec<Job<'a>>> {
    let quantified = foldable(engine.instance, sentence).filter(|_| !engine.tuning.plain)?;
    let job = |pattern| {
        let fold = Fold::new(engine, sentence, patterns, pattern, quantified)?;
        Some(Job { units: fold.units(), seconds: fold.seconds, work: Work::Fold(Box::new(fold)) })
    };
    patterns.all.iter().map(job).collect()
}

/// How many atoms a formula mentions once its quantifiers are expanded.
pub(crate) fn mentions(instance: &Instance<'_>, sentence: &Sentence, formula: &Formula) -> f64 {
    let within: f64 = formula.parts().into_iter().map(|part| mentions(instance, sentence, part)).sum();
    match formula {
        Formula::Atom(_) | Formula::Equal(..) => 1.0,
        Formula::Quantified(quantified) => {
            let size = |&variable: &usize| instance.size(sentence.variables[variable].sort) as f64;
            within.max(1.0) * quantified.variables.iter().map(size).product::<f64>()
        }
        _ => within,
    }
}

/// About how long the grounder takes for one grounding, from the sizes of a few. It fails if one is too large.
fn probe(engine: &Engine<'_>, sentence: &Sentence, search: &Search<'_>) -> Result<f64> {
    const PROBES: u64 = 4;
    let Some((join, ..)) =
        search.joins.iter().max_by(|a, b| a.1.total_cmp(&b.1)).filter(|_| search.found > 2.0 * PROBES as f64)
    else {
        return Ok(1e-3);
    };
    let (mut grounder, mut size, width) = (engine.grounder(), 0, join.width());
    for start in (0..PROBES).map(|probe| width * (2 * probe + 1) / (2 * PROBES)) {
        let Err(objects) = join.each(start..width.min(start + 64), &mut |objects| Err(objects.to_vec())) else {
            continue;
        };
        grounder.clear();
        if let Some(root) = grounder.ground(sentence, &objects)?.filter(|root| root.constant().is_none()) {
            size += grounder.circuit(sentence, root)?.0.gates.len();
        }
        size += grounder.prop.nodes().len();
    }
    Ok(1e-6 + 2e-7 * size as f64 / PROBES as f64)
}
