//! The ways to cover a sentence's groundings, among which a [plan](super::plan) chooses.
//!
//! Costs are estimates, never timings, so that every machine makes the same plan.

use super::compiled::Compiled;
use super::fold::Fold;
use super::job::{Job, Work, total_seconds};
use super::kernel::{Kernel, Part};
use super::pattern::Patterns;
use super::route::Kernels;
use super::scan::Scan;
use super::search::{JoinSearch, Joins};
use super::tile::{Factorisation, Tiling};
use super::{Engine, Method, cost};
use crate::data::instance::Instance;
use crate::data::structure::Table;
use crate::ground::{ATOM_LIMIT, too_large};
use crate::lang::theory::{Formula, Quantifier, Sentence};
use crate::query::Catalog;
use crate::query::separate::has_independent_instances;
use crate::{Result, Scale};

/// The most atoms that one kernel may mention, and that all of a sentence's may.
const KERNEL_LIMIT: f64 = 2e5;
const KERNELS_LIMIT: f64 = 2e6;
/// From this many objects, folding a quantifier is known to beat expanding it.
const FOLD_FROM: usize = 128;

/// A sentence to be planned.
pub(super) struct Problem<'a> {
    pub engine: &'a Engine<'a>,
    pub catalog: &'a Catalog<'a>,
    pub sentence: &'a Sentence,
}

pub(super) enum Cover {
    /// A fold or a sweep, which evaluates every assignment.
    Exhaustive(Vec<Job>),
    Joined(Joins),
}

/// What evaluates one grounding of the whole sentence.
pub(super) enum Evaluator {
    Kernels(Kernels),
    /// The grounder, which takes about so long for each.
    Grounder {
        seconds: f64,
    },
    /// The quantifier is too long to expand, but it can be folded.
    OnlyFolded,
}

impl Evaluator {
    pub fn kernels(&self) -> Option<&Kernels> {
        match self {
            Self::Kernels(kernels) => Some(kernels),
            Self::Grounder { .. } | Self::OnlyFolded => None,
        }
    }

    pub fn into_kernels(self) -> Option<Kernels> {
        match self {
            Self::Kernels(kernels) => Some(kernels),
            Self::Grounder { .. } | Self::OnlyFolded => None,
        }
    }
}

/// Why a sentence has no kernels.
pub(super) enum NoKernels {
    /// They would mention too many atoms, so none was tried.
    TooManyAtoms,
    /// One was tried, and passed the limit on its size or on the time.
    CompilingStopped,
}

impl<'a> Problem<'a> {
    /// The patterns of equal variables, if kernels can read the sentence's atoms.
    pub fn patterns(&self) -> Option<Patterns> {
        let needs_grounder = self.engine.unfolds(self.sentence) || self.reads(Table::is_lazy);
        Patterns::new(self.engine.instance, self.sentence).filter(|_| !needs_grounder)
    }

    /// Compiling a pattern costs as much as grounding a few times.
    pub fn repays_compiling(&self, patterns: &Patterns, search: &JoinSearch) -> bool {
        let tuning = self.engine.tuning;
        match tuning.method {
            Some(forced) => !matches!(forced, Method::Direct | Method::Background),
            None => search.uses() * tuning.runs > 2.0 * patterns.all.len() as f64,
        }
    }

    /// A job for each pattern, if the sentence has a quantifier that can be folded.
    pub fn fold(&self, patterns: &Patterns) -> Option<Vec<Job>> {
        let Self {
            engine, sentence, ..
        } = *self;
        let leaves = sentence.body.leaves();
        let Formula::Quantified(quantified) =
            leaves.into_iter().find(|leaf| leaf.has_quantifier())?
        else {
            return None;
        };

        let foldable = !engine.tuning.plain
            && !matches!(quantified.quantifier, Quantifier::Counting(_))
            && !self.reads(Table::skips)
            && has_independent_instances(engine.instance.theory, sentence, quantified);
        if !foldable {
            return None;
        }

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

    /// Kernels where they can be had and are quicker, and else the grounder. It is an error if
    /// neither can take a grounding and there is no fold.
    pub fn evaluator(
        &self,
        patterns: Option<Patterns>,
        search: &JoinSearch,
        can_fold: bool,
    ) -> Result<Evaluator> {
        let Self {
            engine,
            catalog,
            sentence,
        } = *self;
        if !can_fold && self.is_hopeless() {
            return Err(too_large(sentence));
        }

        // On sparse data the grounder follows the listed atoms, where a kernel would read all the
        // others too.
        let grounder_may_win = engine.tuning.method.is_none()
            && sentence.body.has_quantifier()
            && self.reads(Table::is_sparse);
        let probe = || {
            engine.instance.check_remaining()?;
            search.probe(engine, catalog, sentence)
        };
        let probed = match grounder_may_win.then(probe) {
            Some(Ok(seconds)) => Some(seconds),
            Some(Err(error)) if !can_fold => return Err(error),
            Some(Err(_)) | None => None,
        };

        let kernel_seconds = self.mentions() * cost::JOIN_STEP;
        if probed.is_none_or(|seconds| seconds >= kernel_seconds)
            && let Some(patterns) = patterns
            && let Some(kernels) = self.expand(patterns, search.uses(), can_fold)?
        {
            return Ok(Evaluator::Kernels(kernels));
        }

        Ok(match probed {
            Some(seconds) => Evaluator::Grounder { seconds },
            None if can_fold => Evaluator::OnlyFolded,
            None => Evaluator::Grounder { seconds: probe()? },
        })
    }

    /// The kernels of the whole sentence, unless they are too large, or a fold is known to be
    /// quicker.
    fn expand(&self, patterns: Patterns, uses: f64, can_fold: bool) -> Result<Option<Kernels>> {
        let Self {
            engine, sentence, ..
        } = *self;
        if can_fold && engine.tuning.method.is_none() {
            let inner = &sentence.variables[sentence.leading];
            if engine.instance.size(inner.sort) >= FOLD_FROM {
                return Ok(None);
            }
        }

        match compile_kernels(engine, sentence, patterns, uses) {
            Ok(kernels) => Ok(Some(kernels)),
            // Without certain atoms to simplify it, the grounder would fail at the same formula.
            Err(NoKernels::CompilingStopped) if !can_fold && !self.reads(has_certain_atoms) => {
                engine.poll()?;
                Err(too_large(sentence))
            }
            Err(NoKernels::CompilingStopped | NoKernels::TooManyAtoms) => Ok(None),
        }
    }

    /// A job for each kernel, over all its assignments.
    pub fn sweep(&self, kernels: &Kernels) -> Vec<Job> {
        let numbered = kernels.compiled.iter().enumerate();
        numbered
            .map(|(number, compiled)| self.sweep_one(number, compiled))
            .collect()
    }

    /// The cheapest of a stream, a scan and a tile.
    fn sweep_one(&self, number: usize, compiled: &Compiled) -> Job {
        let Engine {
            instance, tuning, ..
        } = *self.engine;
        let streamed = compiled.kernel.volume() * compiled.seconds(instance);
        let mut job = Job::streamed(number, &compiled.kernel, streamed);

        if !tuning.plain
            && tuning.prefers(Method::Scan, cost::SCAN_START, job.seconds)
            && let Some(scan) = Scan::new(self.engine, compiled, None)
            && tuning.prefers(Method::Scan, scan.seconds, job.seconds)
        {
            job = Job {
                units: scan.units(),
                seconds: scan.seconds,
                work: Work::Scan(number, Box::new(scan)),
            };
        }

        if tuning.prefers(Method::Tile, cost::TILING, job.seconds)
            && let Some(tiling) = Tiling::new(instance, &compiled.kernel, None)
            && !(tuning.plain && matches!(tiling.form, Factorisation::Sum { .. }))
            && tuning.prefers(Method::Tile, tiling.seconds, job.seconds)
        {
            job = Job {
                units: tiling.blocks(),
                seconds: tiling.seconds,
                work: Work::Tile(number, Box::new(tiling)),
            };
        }
        job
    }

    /// The jobs of the search. `None` if only a fold could evaluate the groundings that it finds.
    pub fn join(&self, search: JoinSearch, evaluator: &Evaluator) -> Option<Joins> {
        let Self {
            engine,
            catalog,
            sentence,
        } = *self;
        let is_forced = engine
            .tuning
            .method
            .is_some_and(|method| !method.is_exhaustive());

        let each = match evaluator {
            Evaluator::Kernels(kernels) => {
                cost::ROUTE + kernels.compiled[0].seconds(engine.instance)
            }
            Evaluator::Grounder { seconds } => *seconds,
            // The cost of a grounding does not matter if there is none, or no choice.
            Evaluator::OnlyFolded if search.found() == 0.0 || is_forced => 0.0,
            Evaluator::OnlyFolded => return None,
        };
        Some(search.into_jobs(engine, catalog, sentence, evaluator.kernels(), each))
    }

    /// The method that is forced, or else the cheapest. A tie goes to the sweep, and then the fold.
    pub fn cheapest(
        &self,
        folded: Option<Vec<Job>>,
        swept: Option<Vec<Job>>,
        joined: Option<Joins>,
    ) -> Cover {
        let tuning = self.engine.tuning;
        let exhaustive = match (folded, swept) {
            (Some(folded), Some(swept)) => {
                let scans = || folded.iter().any(|job| job.scan().is_some());
                let folds = tuning.method == Some(Method::Scan) && scans()
                    || tuning.prefers(Method::Fold, total_seconds(&folded), total_seconds(&swept));
                Some(if folds { folded } else { swept })
            }
            (folded, swept) => folded.or(swept),
        };

        let beats = |jobs: &[Job], joins: &Joins| match tuning.method {
            Some(forced) => forced.is_exhaustive(),
            None => total_seconds(jobs) <= joins.seconds(),
        };
        match (exhaustive, joined) {
            (Some(jobs), Some(joins)) if beats(&jobs, &joins) => Cover::Exhaustive(jobs),
            (_, Some(joins)) => Cover::Joined(joins),
            (Some(jobs), None) => Cover::Exhaustive(jobs),
            (None, None) => unreachable!("the join is left out only where there is a fold"),
        }
    }

    /// Whether the grounder is sure to pass its limit, since nothing lets it leave an atom out.
    fn is_hopeless(&self) -> bool {
        let mut narrows = false;
        self.sentence.body.walk(&mut |part| {
            narrows |= matches!(part, Formula::Equal(..) | Formula::Const(false));
        });

        self.mentions() > 2.0 * ATOM_LIMIT as f64
            && !narrows
            && !self.reads(|table| table.is_lazy() || has_certain_atoms(table))
    }

    /// How many atoms one grounding mentions, with its quantifiers expanded.
    fn mentions(&self) -> f64 {
        self.engine
            .instance
            .mentions(self.sentence, &self.sentence.body)
    }

    /// Whether the sentence reads a table that passes the `test`.
    fn reads(&self, test: impl Fn(&Table<'a>) -> bool) -> bool {
        self.engine.instance.reads(self.sentence, test)
    }
}

/// A kernel for each pattern. `uses` is about how many groundings they serve.
pub(super) fn compile_kernels(
    engine: &Engine<'_>,
    sentence: &Sentence,
    patterns: Patterns,
    uses: f64,
) -> Result<Kernels, NoKernels> {
    if !fits(engine.instance, sentence, &patterns) {
        return Err(NoKernels::TooManyAtoms);
    }

    let compile = |pattern| {
        let kernel = Kernel::new(engine, sentence, &patterns, pattern, Part::Whole).ok()?;
        let uses = uses.min(kernel.volume());
        Compiled::new(engine, kernel, uses)
    };
    let compiled: Option<Vec<Compiled>> = patterns.all.iter().map(compile).collect();
    let compiled = compiled.ok_or(NoKernels::CompilingStopped)?;
    Ok(Kernels { patterns, compiled })
}

fn fits(instance: &Instance<'_>, sentence: &Sentence, patterns: &Patterns) -> bool {
    let size = instance.mentions(sentence, &sentence.body);
    size <= KERNEL_LIMIT && size * patterns.all.len() as f64 <= KERNELS_LIMIT
}

fn has_certain_atoms(table: &Table<'_>) -> bool {
    let (least, most) = if table.scale == Scale::Logit {
        (f32::MIN, f32::INFINITY)
    } else {
        (f32::MIN_POSITIVE, 1.0)
    };
    table.is_sparse() || !table.within(least, most, true)
}
