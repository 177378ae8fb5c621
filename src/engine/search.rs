//! Covers a sentence by joins: only the groundings that can fail are visited, and the rest are
//! counted.
//!
//! Where many of those differ only in unlisted atoms, as under `--missing 0.001`, they are split
//! into [classes](crate::query::classes), and one grounding is visited for all that must have its
//! value.

use super::hub::Hub;
use super::job::{Job, Work, total_seconds};
use super::join_part::JoinPart;
use super::pattern::Patterns;
use super::route::Kernels;
use super::vector::LANES;
use super::{Engine, Method, cost};
use crate::Result;
use crate::data::structure::Table;
use crate::lang::theory::Sentence;
use crate::query::{Catalog, Counter, Cube, Wanted, counter, cubes};

/// So many groundings are always worth visiting for the count of premises.
const AFFORDABLE_VISITS: f64 = 1e6;
/// How many groundings are measured to find the grounder's cost.
const PROBES: u64 = 4;
/// The cost that is assumed for a grounding where there are too few to be worth measuring.
const UNPROBED_SECONDS: f64 = 1e-3;

/// The joins that cover a sentence, before it is known what evaluates their groundings.
pub(super) struct JoinSearch {
    parts: Vec<JoinPart>,
    /// Counts all the groundings, unless the parts cover them.
    counter: Option<Counter>,
    sees_premises: bool,
}

/// A search, laid out as jobs. The fields are those of a [`Plan`](super::Plan).
pub(super) struct Joins {
    pub jobs: Vec<Job>,
    pub counter: Option<Counter>,
    pub sees_premises: bool,
    pub visits: f64,
}

impl Joins {
    pub fn seconds(&self) -> f64 {
        total_seconds(&self.jobs) + cost::counting_seconds(&self.counter)
    }
}

impl JoinSearch {
    pub fn new(
        engine: &Engine<'_>,
        catalog: &Catalog<'_>,
        sentence: &Sentence,
        patterns: Option<&Patterns>,
    ) -> Result<Self> {
        let instance = engine.instance;
        let sparse = instance.reads(sentence, Table::is_sparse);
        let countable = sparse && !instance.reads(sentence, Table::skips);
        let counter = countable
            .then(|| counter(catalog, sentence, Wanted::Guarded))
            .flatten();

        // Classes differ only in unlisted atoms, which dense data does not have.
        let patterns = patterns.filter(|_| sparse);
        let cover = |wanted: Wanted| -> Result<Vec<JoinPart>> {
            let cubes = sparse.then(|| cubes(catalog, sentence, wanted)).flatten();
            let cubes = cubes
                .or_else(|| guard_cubes(catalog, sentence))
                .unwrap_or_else(|| vec![Vec::new()]);

            let mut parts = Vec::new();
            for cube in cubes {
                parts.extend(JoinPart::split(engine, catalog, sentence, cube, patterns)?);
            }
            Ok(parts)
        };

        // Without a counter, groundings are counted by visiting them all.
        let wanted = if counter.is_some() {
            Wanted::Premised
        } else {
            Wanted::Listed
        };
        let mut search = Self {
            parts: cover(wanted)?,
            counter,
            sees_premises: true,
        };

        // The count of premises is given up where it would take much longer than all else.
        if search.counter.is_some() && search.found() > AFFORDABLE_VISITS {
            let fallible = cover(Wanted::Fallible)?;
            if search.found() > 4.0 * found_by(&fallible) + AFFORDABLE_VISITS {
                search.parts = fallible;
                search.sees_premises = false;
            }
        }
        Ok(search)
    }

    /// About how many groundings are visited.
    pub fn found(&self) -> f64 {
        found_by(&self.parts)
    }

    /// How many groundings to compile for. An estimate may miss some, so a long search counts even
    /// if it finds none.
    pub fn uses(&self) -> f64 {
        let steps: f64 = self.parts.iter().map(|part| part.estimate.steps).sum();
        self.found().max(steps / 1e3)
    }

    /// About how long the grounder takes for one grounding, from the sizes of a few. It fails if
    /// one is too large.
    pub fn probe(
        &self,
        engine: &Engine<'_>,
        catalog: &Catalog<'_>,
        sentence: &Sentence,
    ) -> Result<f64> {
        let largest = self
            .parts
            .iter()
            .max_by(|a, b| a.estimate.found.total_cmp(&b.estimate.found));
        let Some(JoinPart { join, .. }) = largest.filter(|_| self.found() > 2.0 * PROBES as f64)
        else {
            return Ok(UNPROBED_SECONDS);
        };

        let width = join.width(catalog);
        let mut grounder = engine.grounder();
        let mut nodes = 0;
        for probe in 0..PROBES {
            // The probes are spread evenly over the join's first choices.
            let start = width * (2 * probe + 1) / (2 * PROBES);
            let window = start..width.min(start + 64);
            let mut first = None;
            join.each_prefix(catalog, join.depth(), window, |objects| {
                first.replace(objects.to_vec()).is_some()
            });
            let Some(objects) = first else { continue };

            grounder.clear();
            if let Some(root) = grounder.ground(sentence, &objects)?
                && root.constant().is_none()
            {
                nodes += grounder.circuit(sentence, root)?.0.nodes.len();
            }
            nodes += grounder.prop.nodes().len();
        }
        Ok(cost::GROUNDING + cost::GROUND_NODE * nodes as f64 / PROBES as f64)
    }

    /// A job for each part, given how long `each` grounding takes.
    pub fn into_jobs(
        self,
        engine: &Engine<'_>,
        catalog: &Catalog<'_>,
        sentence: &Sentence,
        kernels: Option<&Kernels>,
        each: f64,
    ) -> Joins {
        let atoms = sentence.atoms();
        let listed: f64 = atoms.iter().map(|atom| catalog.listed(atom.relation)).sum();

        let job = |mut part: JoinPart| {
            let visited = part.seconds(each);
            let summed = part.seconds_with_hub(each, listed);
            if let Some(kernels) = kernels {
                part.batch_seconds = each * LANES as f64;
                if !engine.tuning.plain
                    && part.idle.is_none()
                    && engine.tuning.prefers(Method::Hub, summed, visited)
                {
                    part.hub = Hub::new(engine, catalog, sentence, kernels, &part.join, &part.cube);
                }
            }

            Job {
                units: part.join.width(catalog),
                seconds: if part.hub.is_some() {
                    summed.max(0.0)
                } else {
                    visited
                },
                work: Work::Join(Box::new(part)),
            }
        };

        Joins {
            visits: self.found(),
            jobs: self.parts.into_iter().map(job).collect(),
            counter: self.counter,
            sees_premises: self.sees_premises,
        }
    }
}

fn found_by(parts: &[JoinPart]) -> f64 {
    parts.iter().map(|part| part.estimate.found).sum()
}

/// On dense data only a guard's equalities can narrow a search, so the analysis is spared where
/// there are none.
fn guard_cubes(catalog: &Catalog<'_>, sentence: &Sentence) -> Option<Vec<Cube>> {
    (!sentence.guard.terms().is_empty())
        .then(|| cubes(catalog, sentence, Wanted::Guarded))
        .flatten()
}
