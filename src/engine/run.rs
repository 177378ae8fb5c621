//! Runs a plan on all threads.
//!
//! Each job is cut into tasks by its estimated cost alone, and their sums are added in order. So
//! the result is the same to the last bit however many threads, or machines, share the tasks.

use std::ops::Range;

use rayon::prelude::*;

use super::cost::counting_seconds;
use super::hub::Hubs;
use super::job::{Job, Work};
use super::paths::Trials;
use super::plan::Plan;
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
        let least = if let Work::Join(part) = &self.work {
            part.batch_seconds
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
            partial.tally = Trials::run(engine, &self.sentence, |_, _| {})?.tally;
            partial
                .sums
                .push((0, std::mem::take(&mut partial.tally.totals)));
            engine.advance(self.seconds());
        }

        // Tasks are numbered through all the jobs.
        let mut numbers = 0..;
        for job in &self.jobs {
            let tasks = job.tasks(engine);
            let seconds_each = job.seconds / tasks.len() as f64;
            let numbered = tasks.into_iter().zip(&mut numbers);
            let tasks: Vec<_> = numbered.filter(|&(_, number)| wanted(number)).collect();

            for (number, mut tally) in self.run_tasks(engine, job, tasks, seconds_each)? {
                partial
                    .sums
                    .push((number, std::mem::take(&mut tally.totals)));
                partial.tally.merge(tally);
            }
        }

        // Softening scaled each q by the strength.
        for (_, sum) in &mut partial.sums {
            sum.expected_violations /= self.strength;
        }

        // The counter is one more task, whose count replaces those of the jobs.
        if let Some(counter) = &self.counter {
            for (_, sum) in &mut partial.sums {
                sum.groundings = 0;
            }
            if wanted(numbers.start) {
                let groundings = counter.count(&self.catalog(engine), engine.clock)?;
                let totals = Totals {
                    groundings,
                    ..Totals::default()
                };
                partial.sums.push((numbers.start, totals));
                engine.advance(counting_seconds(&self.counter));
            }
        }
        Ok(partial)
    }

    /// Runs some numbered tasks of one job on all threads, and gives their tallies in order.
    fn run_tasks(
        &self,
        engine: &Engine<'_>,
        job: &Job,
        tasks: Vec<(Range<u64>, u64)>,
        seconds_each: f64,
    ) -> Result<Vec<(u64, Tally)>> {
        if tasks.is_empty() {
            return Ok(Vec::new());
        }

        let single = self.single(engine);
        let shared = match &job.work {
            Work::Tile(kernel, tiling) => tiling.prepare(engine, self.compiled(*kernel), single),
            Work::Fold(fold) => fold.prepare(engine, single),
            Work::Stream(..) | Work::Join(_) => Shared::default(),
        };
        let hubs = Hubs::default();

        let run = |(units, number): (Range<u64>, u64)| {
            let mut tally = self.tally(engine, job, &shared, &hubs, units)?;
            tally.mark(self.method(job));
            engine.advance(seconds_each);
            Ok((number, tally))
        };
        tasks.into_par_iter().with_max_len(1).map(run).collect()
    }

    fn method(&self, job: &Job) -> Method {
        match &job.work {
            Work::Tile(..) => Method::Tile,
            Work::Fold(_) => Method::Fold,
            Work::Stream(..) => Method::Stream,
            Work::Join(part) if part.idle.is_some() => Method::Classes,
            Work::Join(_) if self.kernels.is_some() => Method::Join,
            Work::Join(_) => Method::Direct,
        }
    }

    /// One task. All those of a job have the same `shared` and `hubs`.
    fn tally(
        &self,
        engine: &Engine<'_>,
        job: &Job,
        shared: &Shared,
        hubs: &Hubs,
        units: Range<u64>,
    ) -> Result<Tally> {
        let scorer = || {
            let mut scorer = Scorer::new(engine, &self.sentence);
            scorer.single = self.single(engine);
            scorer
        };

        match &job.work {
            Work::Tile(kernel, tiling) => tiling.tally(
                engine,
                &self.sentence,
                self.compiled(*kernel),
                shared,
                units,
            ),
            Work::Fold(fold) => fold.tally(engine, &self.sentence, shared, units),
            Work::Stream(..) => {
                let mut scorer = scorer();
                self.visit(engine, job, units, &mut scorer)?;
                Ok(scorer.tally)
            }
            Work::Join(part) => {
                let catalog = self.catalog(engine);
                let mut scorer = scorer();
                let mut router = Router::new(engine, self.kernels.as_ref(), &mut scorer);
                match &part.hub {
                    Some(hub) => hub.score(&catalog, &part.join, hubs, units, &mut router),
                    None => part.route(&catalog, units, &mut router),
                }
                router.finish()?;

                if let Some(idle) = &part.idle {
                    idle.add_ties(&catalog, &mut scorer.tally.worst);
                }
                Ok(scorer.tally)
            }
        }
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
                let compiled = self.compiled(*kernel);
                let mut work = usize::MAX / 2;
                stream.each(&compiled.kernel, units, |batch| {
                    work += compiled.tape.ops.len() + 4;
                    if work > 1024 {
                        work = 0;
                        engine.poll()?;
                    }
                    visitor.batch(compiled, batch)
                })
            }
            Work::Join(part) => {
                let mut router = Router::new(engine, self.kernels.as_ref(), visitor);
                part.route(&self.catalog(engine), units, &mut router);
                router.finish()
            }
            Work::Tile(..) | Work::Fold(_) => {
                unreachable!("plans that are visited are made without tiles and folds")
            }
        }
    }
}
