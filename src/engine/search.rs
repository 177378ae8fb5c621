//! Covers a sentence by joins: only the groundings that can fail are visited, and the rest are
//! counted.
//!
//! Where many of those differ only in unlisted atoms, as under `--missing 0.001`, they are split
//! into [classes](crate::query::classes), and one grounding is visited for all that must have its
//! value.

use std::ops::Range;

use super::hub::Hub;
use super::pattern::Patterns;
use super::plan::{Job, Work};
use super::route::{Kernels, Router};
use super::vector::LANES;
use super::{Engine, Method, Visitor, Worst, cost};
use crate::Result;
use crate::data::structure::Table;
use crate::lang::theory::Sentence;
use crate::query::{
    Catalog, Class, Counter, Cube, Estimate, ListedJoin, Wanted, classes, counter, cubes,
};

/// About how long a grounding takes, before its kernel is known.
const GUESS: f64 = 3e-8;
/// A join that takes less time than this is not worth splitting into classes.
const SPLITTING: f64 = 2e-3;

/// The groundings of one cube, or of one class of it.
pub(crate) struct Found {
    pub join: ListedJoin,
    pub cube: Cube,
    estimate: Estimate,
    pub idle: Option<Idle>,
    pub hub: Option<Hub>,
    /// How long a full batch takes. A task that is shorter would leave lanes empty.
    pub batch_seconds: f64,
}

/// The variables of a class that its value does not depend on.
pub(crate) struct Idle {
    join: ListedJoin,
    counter: Counter,
    factors: Vec<u128>,
}

pub(super) struct Search {
    parts: Vec<Found>,
    /// Counts all the groundings, unless the parts cover them.
    counter: Option<Counter>,
    pub sees_premises: bool,
}

impl Search {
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
        let cover = |wanted: Wanted, sees_premises: bool| -> Result<Self> {
            let cubes = sparse.then(|| cubes(catalog, sentence, wanted)).flatten();
            let cubes = cubes
                .or_else(|| guard_cubes(catalog, sentence))
                .unwrap_or_else(|| vec![Vec::new()]);
            let split =
                |cube| Found::split(engine, catalog, sentence, cube, patterns.filter(|_| sparse));
            let parts = cubes.into_iter().map(split).collect::<Result<Vec<_>>>()?;
            Ok(Self {
                parts: parts.into_iter().flatten().collect(),
                counter: None,
                sees_premises,
            })
        };
        let mut search = cover(
            if counter.is_some() {
                Wanted::Premised
            } else {
                Wanted::Listed
            },
            true,
        )?;
        // The count of premises is given up where it would take much longer than all else.
        if counter.is_some() && search.found() > 1e6 {
            let narrow = cover(Wanted::Fallible, false)?;
            search = if search.found() > 4.0 * narrow.found() + 1e6 {
                narrow
            } else {
                search
            };
        }
        Ok(Self { counter, ..search })
    }

    /// About how many groundings are visited.
    pub fn found(&self) -> f64 {
        self.parts.iter().map(|part| part.estimate.found).sum()
    }

    /// How many groundings to compile for. An estimate may miss some, so a long search counts even
    /// if it finds none.
    pub fn uses(&self) -> f64 {
        self.found().max(
            self.parts
                .iter()
                .map(|part| part.estimate.steps)
                .sum::<f64>()
                / 1e3,
        )
    }

    /// About how long the grounder takes for one grounding, from the sizes of a few. It fails if
    /// one is too large.
    pub fn probe(
        &self,
        engine: &Engine<'_>,
        catalog: &Catalog<'_>,
        sentence: &Sentence,
    ) -> Result<f64> {
        const PROBES: u64 = 4;
        let largest = self
            .parts
            .iter()
            .max_by(|a, b| a.estimate.found.total_cmp(&b.estimate.found));
        let Some(part) = largest.filter(|_| self.found() > 2.0 * PROBES as f64) else {
            return Ok(1e-3);
        };
        let (mut grounder, mut size, width) = (engine.grounder(), 0, part.join.width(catalog));
        for start in (0..PROBES).map(|probe| width * (2 * probe + 1) / (2 * PROBES)) {
            let mut first = None;
            part.join.each_prefix(
                catalog,
                part.join.depth(),
                start..width.min(start + 64),
                |objects| first.replace(objects.to_vec()).is_some(),
            );
            let Some(objects) = first else { continue };
            grounder.clear();
            if let Some(root) = grounder
                .ground(sentence, &objects)?
                .filter(|root| root.constant().is_none())
            {
                size += grounder.circuit(sentence, root)?.0.nodes.len();
            }
            size += grounder.prop.nodes().len();
        }
        Ok(cost::GROUNDING + cost::GROUND_NODE * size as f64 / PROBES as f64)
    }

    /// A job for each part, given how long `each` grounding takes; and the counter.
    pub fn into_jobs(
        self,
        engine: &Engine<'_>,
        catalog: &Catalog<'_>,
        sentence: &Sentence,
        kernels: Option<&Kernels>,
        each: f64,
    ) -> (Vec<Job>, Option<Counter>) {
        let job = |mut part: Found| {
            let (
                plain,
                Estimate {
                    in_long_rows,
                    long_rows,
                    long_steps,
                    ..
                },
            ) = (part.seconds(each), part.estimate);
            let listed = sentence
                .atoms()
                .iter()
                .map(|atom| catalog.listed(atom.relation))
                .sum::<f64>();
            let spared = in_long_rows * each + long_steps * cost::JOIN_STEP;
            let summed = plain - spared
                + long_rows * cost::HUB_ROW
                + listed.min(in_long_rows) * cost::HUB_SPOKE;
            if !engine.tuning.plain
                && part.idle.is_none()
                && engine.tuning.prefers(Method::Hub, summed, plain)
            {
                part.hub =
                    kernels.and_then(|kernels| Hub::new(engine, catalog, sentence, kernels, &part));
            }
            part.batch_seconds = if kernels.is_some() {
                each * LANES as f64
            } else {
                0.0
            };
            let seconds = if part.hub.is_some() {
                summed.max(0.0)
            } else {
                plain
            };
            Job {
                units: part.join.width(catalog),
                seconds,
                work: Work::Join(Box::new(part)),
            }
        };
        (self.parts.into_iter().map(job).collect(), self.counter)
    }
}

/// On dense data only a guard's equalities can narrow a search, so the analysis is spared where
/// there are none.
fn guard_cubes(catalog: &Catalog<'_>, sentence: &Sentence) -> Option<Vec<Cube>> {
    (!sentence.guard.terms().is_empty())
        .then(|| cubes(catalog, sentence, Wanted::Guarded))
        .flatten()
}

impl Found {
    /// The cube whole, or its classes if they are quicker.
    fn split(
        engine: &Engine<'_>,
        catalog: &Catalog<'_>,
        sentence: &Sentence,
        cube: Cube,
        patterns: Option<&Patterns>,
    ) -> Result<Vec<Self>> {
        let whole = Self::new(engine, catalog, sentence, Class::whole(sentence, cube))?
            .expect("nothing is idle");
        let prefers = |seconds: f64| {
            engine
                .tuning
                .prefers(Method::Classes, seconds, whole.seconds(GUESS))
        };
        let split = patterns
            .filter(|_| prefers(SPLITTING))
            .and_then(|patterns| classes(catalog, sentence, &whole.cube, &patterns.pairs()));
        let parts = split.map(|classes| {
            classes
                .into_iter()
                .map(|class| Self::new(engine, catalog, sentence, class))
                .collect()
        });
        let parts: Option<Vec<Self>> = parts.unwrap_or(Ok(None))?;
        Ok(parts
            .filter(|parts| prefers(parts.iter().map(|part| part.seconds(GUESS)).sum()))
            .unwrap_or_else(|| vec![whole]))
    }

    /// `None` if the idle variables cannot be counted.
    fn new(
        engine: &Engine<'_>,
        catalog: &Catalog<'_>,
        sentence: &Sentence,
        class: Class,
    ) -> Result<Option<Self>> {
        let sizes = engine.instance.sizes(sentence);
        let join = ListedJoin::new(catalog, &sizes, class.cube.clone(), &class.live);
        let mut found = Self {
            estimate: join.estimate(catalog),
            join,
            cube: class.cube,
            idle: None,
            hub: None,
            batch_seconds: 0.0,
        };
        if !class.idle.is_empty() {
            let Some(counter) =
                Counter::new(catalog, &sizes, vec![class.rest.clone()], &class.idle)
            else {
                return Ok(None);
            };
            let (join, factors) = (
                ListedJoin::new(catalog, &sizes, class.rest, &class.idle),
                counter.factors(catalog, engine.clock)?,
            );
            found.idle = Some(Idle {
                join,
                counter,
                factors,
            });
        }
        Ok(Some(found))
    }

    fn seconds(&self, each: f64) -> f64 {
        let counting = self.idle.as_ref().map_or(0.0, |idle| {
            (2 + idle.counter.open_joins()) as f64 * cost::COUNT
        });
        self.estimate.steps * cost::JOIN_STEP + self.estimate.found * (each + counting)
    }

    /// Routes the groundings under some of the join's first choices.
    pub fn route(
        &self,
        catalog: &Catalog<'_>,
        units: Range<u64>,
        router: &mut Router<'_, impl Visitor>,
    ) {
        let (window, objects) = (
            units.start as usize..units.end as usize,
            &mut vec![0; self.join.sizes.len()],
        );
        self.join.each_run(
            catalog,
            0,
            window,
            objects,
            &mut |objects, run| match (&self.idle, run) {
                (None, None) => router.push(objects, None),
                (None, Some((variable, row))) => router.push_run(objects, variable, row),
                (Some(idle), None) => idle.route(catalog, objects, router),
                (Some(idle), Some((variable, row))) => row.iter().all(|&object| {
                    objects[variable] = object;
                    idle.route(catalog, objects, router)
                }),
            },
        );
    }
}

impl Idle {
    /// Routes one of the groundings that have these live objects, with their number as its weight.
    fn route(
        &self,
        catalog: &Catalog<'_>,
        objects: &mut [u32],
        router: &mut Router<'_, impl Visitor>,
    ) -> bool {
        let (weight, mut go_on) = (
            self.counter.count_at(catalog, &self.factors, objects),
            router.tick(16),
        );
        if weight > 0 && go_on {
            self.join.each(catalog, objects, |objects| {
                go_on = router.push(objects, Some(weight));
                false
            });
        }
        go_on
    }

    /// Adds to the worst groundings the others that each stands for, as far as there is room.
    pub fn add_ties(&self, catalog: &Catalog<'_>, worst: &mut Worst<Vec<u32>>) {
        for (loss, mut objects) in worst.items.clone() {
            self.join.each(catalog, &mut objects, |objects| {
                worst.offer(loss, || objects.to_vec());
                loss > worst.threshold()
            });
        }
    }
}
