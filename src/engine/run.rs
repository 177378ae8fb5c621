//! Runs plans on all threads.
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
use super::tally::{Tally, Totals, Worst};
use super::tile::Shared;
use super::{Engine, Method, Visitor};
use crate::Result;

const TASK_SECONDS: f64 = 1e-3;
const TASK_LIMIT: u64 = 4096;

/// Shorter work than this gains nothing from single precision.
const SINGLE_SECONDS: f64 = 3e-4;

/// The most scans that go over one part of the arrays together.
const SHARED_SCANS: usize = 8;

/// The results of some of a plan's tasks.
#[derive(Clone, Debug)]
pub(crate) struct Partial {
    /// By the task's number in the plan.
    pub sums: Vec<(u64, Totals)>,
    /// The worst groundings and the methods, without totals.
    pub tally: Tally,
}

impl Partial {
    pub fn into_tally(self) -> Tally {
        Tally {
            totals: Totals::in_order(self.sums),
            ..self.tally
        }
    }
}

/// The tasks of one job that are to be run.
struct Share<'a> {
    /// The plan's number, and the plan.
    owner: usize,
    plan: &'a Plan,
    job: &'a Job,
    /// Each with its number in the plan.
    tasks: Vec<(Range<u64>, u64)>,
    /// How many the job has in all.
    whole: usize,
}

impl Job {
    /// Into how many tasks of about `seconds` it should be cut.
    pub fn pieces(&self, seconds: f64) -> u64 {
        match &self.work {
            Work::Join(part) => (self.seconds / seconds.max(part.batch_seconds)) as u64,
            _ => match self.scan() {
                Some(scan) => scan.pieces(),
                None => (self.seconds / seconds) as u64,
            },
        }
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

impl Engine<'_> {
    /// Runs the tasks that are `wanted`, by the number of the plan and their own. It leaves no
    /// number of the instance unchecked.
    pub fn run(&self, plans: &[Plan], wanted: impl Fn(usize, u64) -> bool) -> Result<Vec<Partial>> {
        let shares = plans
            .iter()
            .enumerate()
            .flat_map(|(owner, plan)| plan.shares(self, owner, |task| wanted(owner, task)));
        let (scans, others): (Vec<_>, Vec<_>) = shares.partition(|own| own.job.scan().is_some());

        // Scans go first, since they check the numbers as they read them.
        let mut tallies = self.run_scans(&scans)?;
        self.instance.check_remaining()?;
        for share in &others {
            tallies.push(share.run(self)?);
        }

        let empty = Partial {
            sums: Vec::new(),
            tally: Tally::new(self.witnesses),
        };
        let mut partials = vec![empty; plans.len()];
        for (share, tallies) in scans.iter().chain(&others).zip(tallies) {
            share.add_to(self, tallies, &mut partials[share.owner])?;
        }
        for (owner, (plan, partial)) in plans.iter().zip(&mut partials).enumerate() {
            plan.complete(self, partial, |task| wanted(owner, task))?;
        }
        Ok(partials)
    }

    /// By share, its tasks' tallies. The tasks with one place in their jobs run one after another,
    /// so that sentences which read the same arrays find them in the cache.
    fn run_scans(&self, scans: &[Share<'_>]) -> Result<Vec<Vec<Tally>>> {
        let mut order: Vec<(usize, usize)> = (0..scans.len())
            .flat_map(|share| (0..scans[share].tasks.len()).map(move |task| (task, share)))
            .collect();
        order.sort_unstable();
        let passes: Vec<&[(usize, usize)]> = order
            .chunk_by(|a, b| a.0 == b.0)
            .flat_map(|alike| alike.chunks(SHARED_SCANS))
            .collect();

        let (shared, hubs) = Default::default();
        let run = |&(task, share): &(usize, usize)| scans[share].task(self, &shared, &hubs, task);
        let found: Vec<Tally> = passes
            .into_par_iter()
            .with_max_len(1)
            .flat_map_iter(|pass| pass.iter().map(run))
            .collect::<Result<_>>()?;

        let mut tallies = vec![Vec::new(); scans.len()];
        for ((_, share), tally) in order.into_iter().zip(found) {
            tallies[share].push(tally);
        }
        for share in scans
            .iter()
            .filter(|share| share.tasks.len() == share.whole)
        {
            for &relation in share.job.scan().iter().flat_map(|scan| &scan.covered) {
                self.instance.mark_checked(relation);
            }
        }
        Ok(tallies)
    }
}

impl Share<'_> {
    /// Its tasks' tallies, in order.
    fn run(&self, engine: &Engine<'_>) -> Result<Vec<Tally>> {
        let single = self.plan.single(engine);
        let shared = match &self.job.work {
            Work::Tile(kernel, tiling) => {
                tiling.prepare(engine, self.plan.compiled(*kernel), single)
            }
            Work::Fold(fold) => fold.prepare(engine, single),
            Work::Stream(..) | Work::Scan(..) | Work::Join(_) => Shared::default(),
        };
        let hubs = Hubs::default();

        let tasks = (0..self.tasks.len()).into_par_iter().with_max_len(1);
        tasks
            .map(|task| self.task(engine, &shared, &hubs, task))
            .collect()
    }

    fn task(
        &self,
        engine: &Engine<'_>,
        shared: &Shared,
        hubs: &Hubs,
        task: usize,
    ) -> Result<Tally> {
        let units = self.tasks[task].0.clone();
        let mut tally = self.plan.tally(engine, self.job, shared, hubs, units)?;
        tally.mark(self.plan.method(self.job));
        engine.advance(self.job.seconds / self.whole as f64);
        Ok(tally)
    }

    fn add_to(
        &self,
        engine: &Engine<'_>,
        tallies: Vec<Tally>,
        partial: &mut Partial,
    ) -> Result<()> {
        let mut merged = Tally::new(engine.witnesses);
        for (mut tally, &(_, number)) in tallies.into_iter().zip(&self.tasks) {
            partial
                .sums
                .push((number, std::mem::take(&mut tally.totals)));
            merged.merge(tally);
        }

        if let Work::Scan(kernel, scan) = &self.job.work {
            let stretches = std::mem::replace(&mut merged.worst, Worst::new(0));
            let compiled = self.plan.compiled(*kernel);
            merged.worst = scan.witnesses(engine, &self.plan.sentence, compiled, stretches)?;
        }
        partial.tally.merge(merged);
        Ok(())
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
        let mut partials = engine.run(std::slice::from_ref(self), |_, _| true)?;
        Ok(partials.swap_remove(0).into_tally())
    }

    /// The units of each task, job after job.
    pub fn tasks(&self, engine: &Engine<'_>) -> Vec<Range<u64>> {
        self.jobs.iter().flat_map(|job| job.tasks(engine)).collect()
    }

    /// The jobs that have a task which is `wanted`. Tasks are numbered through all the jobs.
    fn shares(
        &self,
        engine: &Engine<'_>,
        owner: usize,
        wanted: impl Fn(u64) -> bool,
    ) -> Vec<Share<'_>> {
        let mut numbers = 0..;
        let shares = self.jobs.iter().map(|job| {
            let tasks = job.tasks(engine);
            let whole = tasks.len();
            let numbered = tasks.into_iter().zip(&mut numbers);
            Share {
                owner,
                plan: self,
                job,
                tasks: numbered.filter(|&(_, number)| wanted(number)).collect(),
                whole,
            }
        });
        shares.filter(|share| !share.tasks.is_empty()).collect()
    }

    /// Adds the work that is in no job.
    fn complete(
        &self,
        engine: &Engine<'_>,
        partial: &mut Partial,
        wanted: impl Fn(u64) -> bool,
    ) -> Result<()> {
        if self.is_estimate && wanted(0) {
            partial.tally = Trials::run(engine, &self.sentence, |_, _| {})?.tally;
            partial
                .sums
                .push((0, std::mem::take(&mut partial.tally.totals)));
            engine.advance(self.seconds());
        }
        partial.sums.sort_by_key(|&(number, _)| number);

        // Softening scaled each q by the strength.
        for (_, sum) in &mut partial.sums {
            sum.expected_violations /= self.strength;
        }

        // The counter is one more task, whose count replaces those of the jobs.
        if let Some(counter) = &self.counter {
            for (_, sum) in &mut partial.sums {
                sum.groundings = 0;
            }
            let number = self.tasks(engine).len() as u64;
            if wanted(number) {
                let groundings = counter.count(&self.catalog(engine), engine.clock)?;
                let totals = Totals {
                    groundings,
                    ..Totals::default()
                };
                partial.sums.push((number, totals));
                engine.advance(counting_seconds(&self.counter));
            }
        }
        Ok(())
    }

    fn method(&self, job: &Job) -> Method {
        match &job.work {
            Work::Tile(..) => Method::Tile,
            Work::Fold(_) => Method::Fold,
            Work::Stream(..) => Method::Stream,
            Work::Scan(..) => Method::Scan,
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
            Work::Scan(kernel, scan) => {
                scan.tally(engine, &self.sentence, self.compiled(*kernel), units)
            }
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
            Work::Scan(..) | Work::Tile(..) | Work::Fold(_) => {
                unreachable!("plans that are visited are made without scans, tiles and folds")
            }
        }
    }
}
