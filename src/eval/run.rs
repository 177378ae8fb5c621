//! Runs a plan on all threads.
//!
//! Each job is cut into tasks by its estimated cost alone, and their sums are added in order. So the result is the
//! same to the last bit however many threads, or machines, share the tasks.

use std::ops::Range;

use rayon::prelude::*;

use super::plan::{Job, Plan, Work};
use super::route::Router;
use super::score::Scorer;
use super::tally::{Tally, Totals, Worst};
use super::tile::Shared;
use super::{Engine, Visitor};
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
    pub worst: Worst<Vec<u32>>,
}

impl Job<'_> {
    pub fn tasks(&self, engine: &Engine<'_>) -> Vec<Range<u64>> {
        let wanted = if engine.tuning.method.is_some() { 3 } else { (self.seconds / TASK_SECONDS) as u64 };
        let tasks = wanted.clamp(1, TASK_LIMIT).min(self.units);
        let edge = |task: u64| (u128::from(self.units) * u128::from(task) / u128::from(tasks)) as u64;
        (0..tasks).map(|task| edge(task)..edge(task + 1)).collect()
    }
}

impl Plan<'_> {
    pub fn single(&self, engine: &Engine<'_>) -> bool {
        engine.tuning.single.unwrap_or(self.seconds() > SINGLE_SECONDS)
    }

    pub fn run(&self, engine: &Engine<'_>) -> Result<Tally> {
        let Partial { sums, worst } = self.run_some(engine, |_| true)?;
        Ok(Tally { totals: Totals::in_order(sums), worst })
    }

    pub fn task_count(&self, engine: &Engine<'_>) -> usize {
        self.jobs.iter().map(|job| job.tasks(engine).len()).sum()
    }

    /// Runs the tasks whose numbers are `wanted`.
    pub fn run_some(&self, engine: &Engine<'_>, wanted: impl Fn(u64) -> bool) -> Result<Partial> {
        let mut partial = Partial { sums: Vec::new(), worst: Worst::new(engine.witnesses) };
        let mut numbers = 0..;
        let single = self.single(engine);
        for job in &self.jobs {
            let tasks = job.tasks(engine);
            let share = job.seconds / tasks.len() as f64;
            let tasks: Vec<_> = tasks.into_iter().zip(&mut numbers).filter(|&(_, number)| wanted(number)).collect();
            let shared = match &job.work {
                _ if tasks.is_empty() => continue,
                Work::Tile(kernel, tiling) => tiling.prepare(engine, self.compiled(*kernel), single),
                Work::Fold(fold) => fold.prepare(engine),
                Work::Stream(..) | Work::Join(_) => Shared::default(),
            };
            let run = |(units, number): (Range<u64>, u64)| {
                let tally = match &job.work {
                    Work::Tile(kernel, tiling) => {
                        tiling.tally(engine, self.sentence, self.compiled(*kernel), &shared, units)?
                    }
                    Work::Fold(fold) => fold.tally(engine, self.sentence, &shared, units)?,
                    Work::Stream(..) | Work::Join(_) => {
                        let mut scorer = Scorer::new(engine, self.sentence);
                        scorer.single = single;
                        self.visit(engine, job, units, &mut scorer)?;
                        scorer.tally
                    }
                };
                engine.advance(share);
                Ok((number, tally))
            };
            for (number, tally) in tasks.into_par_iter().with_max_len(1).map(run).collect::<Result<Vec<_>>>()? {
                partial.sums.push((number, tally.totals));
                partial.worst.merge(tally.worst);
            }
        }
        if let Some(counter) = &self.counter {
            partial.sums.iter_mut().for_each(|(_, sum)| sum.groundings = 0);
            if wanted(numbers.start) {
                partial.sums.push((numbers.start, Totals { groundings: counter.count(engine)?, ..Totals::default() }));
                engine.advance(counter.seconds);
            }
        }
        Ok(partial)
    }

    /// Shows the visitor some of the groundings of a stream or a join.
    pub fn visit(
        &self,
        engine: &Engine<'_>,
        job: &Job<'_>,
        units: Range<u64>,
        visitor: &mut impl Visitor,
    ) -> Result<()> {
        let mut calls = 0u32;
        let mut poll = |every: u32| {
            calls = calls.wrapping_add(1);
            if calls & (every - 1) == 1 { engine.poll() } else { Ok(()) }
        };
        match &job.work {
            Work::Stream(kernel, stream) => {
                let compiled = self.compiled(*kernel);
                stream.each(&compiled.kernel, units, |batch| poll(64).and_then(|()| visitor.batch(compiled, batch)))
            }
            Work::Join(join) => {
                let every = if self.kernels.is_some() { 8192 } else { 16 };
                let mut router = Router::new(self.kernels.as_ref(), &engine.instance.constants, visitor);
                join.each(units, &mut |objects| poll(every).and_then(|()| router.push(objects)))?;
                router.finish()
            }
            Work::Tile(..) | Work::Fold(_) => unreachable!("plans that are visited are made without tiles and folds"),
        }
    }
}
