//! Runs a plan on all threads.
//!
//! Each job is cut into tasks by its estimated cost alone, and their sums are added in order. So
//! the result is the same to the last bit however many threads, or machines, share the tasks.

use std::ops::Range;

use rayon::prelude::*;

use super::hub::Hubs;
use super::plan::{Job, Plan, Work, counting_seconds};
use super::route::Router;
use super::score::Scorer;
use super::tally::{Tally, Totals};
use super::tile::Shared;
use super::{Engine, Method, Visitor};
use crate::Result;

const TASK_SECONDS: f64 = 1e-3;
const TASK_LIMIT: u64 = 4096;

/// Shorter work than this gains nothing from single precision.
const SINGLE_SECONDS: f64 = 3e-4;

/// The results of some of a plan's tasks.
#[derive(Clone, Debug)]
pub(crate) struct Partial {
    /// By the task's number in the plan.
    pub sums: Vec<(u64, Totals)>,
    /// The worst groundings and the methods, without totals.
    pub tally: Tally,
}

impl Job {
    /// Into how many tasks of about `seconds` it should be cut.
    pub fn pieces(&self, seconds: f64) -> u64 {
        let least = if let Work::Join(found) = &self.work {
            found.batch_seconds
        } else {
            0.0
        };
        (self.seconds / seconds.max(least)) as u64
    }

    pub fn tasks(&self, engine: &Engine<'_>) -> Vec<Range<u64>> {
        let wanted = if engine.tuning.method.is_some() {
            3
        } else {
            self.pieces(TASK_SECONDS)
        };
        let tasks = wanted.clamp(1, TASK_LIMIT).min(self.units);
        let edge =
            |task: u64| (u128::from(self.units) * u128::from(task) / u128::from(tasks)) as u64;
        (0..tasks).map(|task| edge(task)..edge(task + 1)).collect()
    }
}

impl Plan {
    pub fn single(&self, engine: &Engine<'_>) -> bool {
        engine
            .tuning
            .single
            .unwrap_or(self.seconds() > SINGLE_SECONDS)
    }

    pub fn run(&self, engine: &Engine<'_>) -> Result<Tally> {
        let Partial { sums, tally } = self.run_some(engine, |_| true)?;
        Ok(Tally {
            totals: Totals::in_order(sums),
            ..tally
        })
    }

    pub fn task_count(&self, engine: &Engine<'_>) -> usize {
        self.jobs.iter().map(|job| job.tasks(engine).len()).sum()
    }

    /// Runs the tasks whose numbers are `wanted`.
    pub fn run_some(&self, engine: &Engine<'_>, wanted: impl Fn(u64) -> bool) -> Result<Partial> {
        let mut partial = Partial {
            sums: Vec::new(),
            tally: Tally::new(engine.witnesses),
        };
        if self.is_estimate && wanted(0) {
            let tally = super::paths::Trials::run(engine, &self.sentence, |_, _| {})?.tally;
            engine.advance(self.seconds());
            partial = Partial {
                sums: vec![(0, tally.totals)],
                tally: Tally {
                    totals: Totals::default(),
                    ..tally
                },
            };
        }
        let mut numbers = 0..;
        let single = self.single(engine);
        for job in &self.jobs {
            let tasks = job.tasks(engine);
            let share = job.seconds / tasks.len() as f64;
            let tasks: Vec<_> = tasks
                .into_iter()
                .zip(&mut numbers)
                .filter(|&(_, number)| wanted(number))
                .collect();
            let shared = match &job.work {
                _ if tasks.is_empty() => continue,
                Work::Tile(kernel, tiling) => {
                    tiling.prepare(engine, self.compiled(*kernel), single)
                }
                Work::Fold(fold) => fold.prepare(engine, single),
                Work::Stream(..) | Work::Join(_) => Shared::default(),
            };
            let hubs = Hubs::default();
            let run = |(units, number): (Range<u64>, u64)| {
                let tally = self.tally(engine, job, (&shared, &hubs), units)?;
                engine.advance(share);
                Ok((number, tally))
            };
            for (number, mut tally) in tasks
                .into_par_iter()
                .with_max_len(1)
                .map(run)
                .collect::<Result<Vec<_>>>()?
            {
                partial
                    .sums
                    .push((number, std::mem::take(&mut tally.totals)));
                partial.tally.merge(tally);
            }
        }
        partial
            .sums
            .iter_mut()
            .for_each(|(_, sum)| sum.expected_violations /= self.strength);
        if let Some(counter) = &self.counter {
            partial
                .sums
                .iter_mut()
                .for_each(|(_, sum)| sum.groundings = 0);
            if wanted(numbers.start) {
                partial.sums.push((
                    numbers.start,
                    Totals {
                        groundings: counter.count(&self.catalog(engine), engine.clock)?,
                        ..Totals::default()
                    },
                ));
                engine.advance(counting_seconds(&self.counter));
            }
        }
        Ok(partial)
    }

    /// One task. `shared` is what was prepared for its job.
    fn tally(
        &self,
        engine: &Engine<'_>,
        job: &Job,
        (z, hubs): (&Shared, &Hubs),
        units: Range<u64>,
    ) -> Result<Tally> {
        let scorer = || {
            let mut scorer = Scorer::new(engine, &self.sentence);
            scorer.single = self.single(engine);
            scorer
        };
        let (mut tally, method) = match &job.work {
            Work::Tile(kernel, tiling) => (
                tiling.tally(engine, &self.sentence, self.compiled(*kernel), z, units)?,
                Method::Tile,
            ),
            Work::Fold(fold) => (fold.tally(engine, &self.sentence, z, units)?, Method::Fold),
            Work::Stream(..) => {
                let mut scorer = scorer();
                self.visit(engine, job, units, &mut scorer)?;
                (scorer.tally, Method::Stream)
            }
            Work::Join(found) => {
                let (mut scorer, catalog) = (scorer(), self.catalog(engine));
                let mut router = Router::new(engine, self.kernels.as_ref(), &mut scorer);
                match &found.hub {
                    Some(hub) => hub.score(&catalog, &found.join, hubs, units, &mut router),
                    None => found.route(&catalog, units, &mut router),
                }
                router.finish()?;
                found
                    .idle
                    .iter()
                    .for_each(|idle| idle.add_ties(&catalog, &mut scorer.tally.worst));
                let plain = if self.kernels.is_some() {
                    Method::Join
                } else {
                    Method::Direct
                };
                (
                    scorer.tally,
                    if found.idle.is_some() {
                        Method::Classes
                    } else {
                        plain
                    },
                )
            }
        };
        tally.mark(method);
        Ok(tally)
    }

    /// Shows the visitor some of the groundings of a stream or a join.
    pub fn visit(
        &self,
        engine: &Engine<'_>,
        job: &Job,
        units: Range<u64>,
        visitor: &mut impl Visitor,
    ) -> Result<()> {
        match &job.work {
            Work::Stream(kernel, stream) => {
                let (compiled, mut work) = (self.compiled(*kernel), usize::MAX / 2);
                stream.each(&compiled.kernel, units, |batch| {
                    work += compiled.tape.ops.len() + 4;
                    if work > 1024 {
                        work = 0;
                        engine.poll()?;
                    }
                    visitor.batch(compiled, batch)
                })
            }
            Work::Join(found) => {
                let mut router = Router::new(engine, self.kernels.as_ref(), visitor);
                found.route(&self.catalog(engine), units, &mut router);
                router.finish()
            }
            Work::Tile(..) | Work::Fold(_) => {
                unreachable!("plans that are visited are made without tiles and folds")
            }
        }
    }
}
