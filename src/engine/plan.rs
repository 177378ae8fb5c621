//! Chooses how to evaluate a sentence.
//!
//! There are three ways to cover its groundings: fold its quantifier, sweep every assignment, or
//! search for those that can fail. Each is laid out as jobs with a [cost](super::cost), and
//! [`Plan::new`] takes the cheapest.

use super::candidates::{Cover, Problem};
use super::compiled::Compiled;
use super::cost::{self, counting_seconds};
use super::job::{Job, total_seconds};
use super::route::Kernels;
use super::search::JoinSearch;
use super::{Engine, Method, Sums};
use crate::base::text::printable;
use crate::data::instance::Instance;
use crate::lang::theory::Sentence;
use crate::query::{Catalog, Counter, Derived, derive, each_candidate};
use crate::{Error, Result};

/// The most nodes of formulas and circuits that an exact loss over derived atoms may take in all.
const EXACT_DERIVED_NODES: usize = 4_000_000;

/// It serves any beliefs with the same sizes, constants, listed atoms and value for the unlisted
/// ones.
pub(crate) struct Plan {
    /// As it is run: [flattened](Sentence::flattened) and [softened](Sentence::softened).
    pub sentence: Sentence,
    /// The strength that it was softened by.
    pub strength: f64,
    /// Whether its derived atoms have no small circuit. It then has no jobs, and its loss is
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

impl Engine<'_> {
    /// A plan for each sentence.
    pub fn plans(&self) -> Result<Vec<Plan>> {
        // A stop cuts compiling short, and the plan that is then made must not be kept.
        let plan = |sentence| Plan::new(self, sentence).and_then(|plan| self.poll().and(Ok(plan)));
        self.instance.theory.sentences.iter().map(plan).collect()
    }
}

impl Plan {
    pub fn new(engine: &Engine<'_>, sentence: &Sentence) -> Result<Self> {
        let plan = Self::without_jobs(engine, sentence)?;
        if plan.visits == 0.0 || plan.is_estimate {
            return Ok(plan);
        }

        let catalog = plan.catalog(engine);
        let problem = Problem {
            engine,
            catalog: &catalog,
            sentence: &plan.sentence,
        };
        let patterns = problem.patterns();
        let search = JoinSearch::new(engine, &catalog, &plan.sentence, patterns.as_ref())?;
        let patterns = patterns.filter(|patterns| problem.repays_compiling(patterns, &search));

        let folded = patterns
            .as_ref()
            .and_then(|patterns| problem.fold(patterns));
        let evaluator = problem.evaluator(patterns, &search, folded.is_some())?;
        let swept = evaluator.kernels().map(|kernels| problem.sweep(kernels));
        let joined = problem.join(search, &evaluator);

        let cheapest = problem.cheapest(folded, swept, joined);
        Ok(plan.covered_by(cheapest, evaluator.into_kernels()))
    }

    /// Puts the sentence in the form in which it is run.
    fn without_jobs(engine: &Engine<'_>, sentence: &Sentence) -> Result<Self> {
        let instance = engine.instance;
        let mut sentence = engine.resolve_aliases(sentence.flattened(instance.theory));
        let mut strength = 1.0;
        if sentence.strength() < 1.0 && engine.strengths && engine.sums != Sums::Crisp {
            strength = sentence.strength();
            sentence = sentence.softened(instance.theory);
        }

        let visits = volume(instance, &sentence)? as f64;
        let derived = derive(instance, &sentence);
        let is_estimate = engine.unfolds(&sentence)
            && visits > 0.0
            && (engine.tuning.method == Some(Method::Worlds)
                || !unfolds_cheaply(engine, &sentence));

        Ok(Self {
            sentence,
            strength,
            is_estimate,
            derived,
            kernels: None,
            jobs: Vec::new(),
            counter: None,
            sees_premises: true,
            visits,
        })
    }

    fn covered_by(self, cover: Cover, kernels: Option<Kernels>) -> Self {
        match cover {
            Cover::Exhaustive(jobs) => Self {
                kernels,
                jobs,
                ..self
            },
            Cover::Joined(joins) => Self {
                kernels,
                jobs: joins.jobs,
                counter: joins.counter,
                sees_premises: joins.sees_premises,
                visits: joins.visits,
                ..self
            },
        }
    }

    /// About how long one core takes.
    pub fn seconds(&self) -> f64 {
        if self.is_estimate {
            cost::WORLDS
        } else {
            total_seconds(&self.jobs) + counting_seconds(&self.counter)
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

/// Whether the circuits of all the groundings are small enough for an exact loss.
fn unfolds_cheaply(engine: &Engine<'_>, sentence: &Sentence) -> bool {
    let mut grounder = engine.grounder();
    let mut nodes_of = |objects: &[u32]| -> Result<usize> {
        grounder.clear();
        let decisions = match grounder.ground(sentence, objects)? {
            Some(root) => grounder.circuit(sentence, root)?.0.nodes.len(),
            None => 0,
        };
        Ok(10 + grounder.prop.nodes().len() + 10 * decisions)
    };

    let mut spent = 0;
    let mut cheap = true;
    each_candidate(engine.instance, sentence, &mut |objects| {
        match nodes_of(objects) {
            Ok(nodes) if spent + nodes <= EXACT_DERIVED_NODES => spent += nodes,
            _ => cheap = false,
        }
        cheap
    });
    cheap
}
