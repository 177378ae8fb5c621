//! The derivative of a sentence's loss by every stored atom's logit, in reverse mode.
//!
//! Tasks write lists of contributions, which are added in the tasks' order: the result does not
//! depend on the number of threads, and memory stays the size of the data.

mod backward;
mod estimated;
mod sink;
mod tiled;

use rayon::prelude::*;

use backward::{Backward, tape};
pub(crate) use sink::Derivatives;
use sink::Sink;

use super::compiled::Compiled;
use super::job::{Job, Work};
use super::plan::Plan;
use super::score::SINGLE_FROM;

use super::tile::TileRows;
use super::vector::{Batch, LANES, Real, Row};
use super::{Engine, Sums, Tally, Visitor};
use crate::Result;
use crate::data::instance::{GroundAtom, Instance};
use crate::ground::Grounder;
use crate::lang::theory::Sentence;

/// About how long the loss of one task's groundings takes. It bounds the length of a task's list.
const TASK_SECONDS: f64 = 3e-4;

pub(crate) fn zeros(instance: &Instance<'_>) -> Derivatives {
    instance
        .tables
        .iter()
        .map(|table| vec![0.0; table.stored()])
        .collect()
}

impl Engine<'_> {
    /// The theory loss and its derivatives, from a plan for each sentence and the sentences'
    /// `weights`.
    pub fn differentiate(&self, plans: &[Plan], weights: &[f64]) -> Result<(f64, Derivatives)> {
        let mut loss = 0.0;
        let mut sums = zeros(self.instance);
        for (plan, &weight) in plans.iter().zip(weights) {
            loss += weight * plan.differentiate(self, weight, &mut sums)?;
        }
        Ok((loss, sums))
    }
}

impl Plan {
    /// Gives the sentence's mean loss, and adds `weight` times its derivatives. For an outcome of a
    /// categorical variable they are by the input of the softmax. The plan must have been made by
    /// [`Engine::plain`].
    pub fn differentiate(
        &self,
        engine: &Engine<'_>,
        weight: f64,
        sums: &mut Derivatives,
    ) -> Result<f64> {
        if self.is_estimate {
            return estimated::differentiate(engine, &self.sentence, weight, sums);
        }
        // The worst grounding says which precision the pass back needs.
        let tally = self.run(&Engine {
            witnesses: 1,
            sums: Sums::Soft,
            ..engine.clone()
        })?;
        self.go_back(
            engine,
            &tally,
            weight / tally.totals.groundings.max(1) as f64,
            sums,
        )?;
        sums[engine.instance.theory.relations().len()..]
            .iter_mut()
            .for_each(|hidden| hidden.fill(0.0));
        Ok(tally.totals.loss())
    }

    fn go_back(
        &self,
        engine: &Engine<'_>,
        tally: &Tally,
        weight: f64,
        sums: &mut Derivatives,
    ) -> Result<()> {
        // The least p of any grounding. The way back divides by p, so it decides the precision.
        let least = tally
            .worst
            .items
            .first()
            .map_or(1.0, |worst| (-worst.0).exp());
        let shallow = self
            .kernels
            .iter()
            .flat_map(|kernels| &kernels.compiled)
            .all(|compiled| compiled.shallow);
        let single = self.single(engine)
            && shallow
            && least > f32::FLOOR.wide()
            && tally.totals.expected_violations > SINGLE_FROM;

        for job in &self.jobs {
            match &job.work {
                Work::Tile(kernel, tiling) if least > f64::FLOOR => {
                    let kernel = &self.compiled(*kernel).kernel;
                    if single {
                        TileRows::<f32>::new(engine, kernel, tiling, false)
                            .differentiate(weight, sums)?;
                    } else {
                        TileRows::<f64>::new(engine, kernel, tiling, false)
                            .differentiate(weight, sums)?;
                    }
                }
                // A tile cannot go back from a p that underflows, so its groundings are streamed.
                Work::Tile(kernel, _) => {
                    let compiled = self.compiled(*kernel);
                    let job = Job::streamed(
                        *kernel,
                        &compiled.kernel,
                        compiled.kernel.volume() * compiled.seconds(engine.instance),
                    );
                    self.visit_all::<f64>(engine, &job, weight, sums)?;
                }
                // A class may stand for more groundings than single precision can hold.
                Work::Join(found) if found.idle.is_some() => {
                    self.visit_all::<f64>(engine, job, weight, sums)?
                }
                _ if single => self.visit_all::<f32>(engine, job, weight, sums)?,
                _ => self.visit_all::<f64>(engine, job, weight, sums)?,
            }
            engine.advance(job.seconds);
        }
        Ok(())
    }

    fn visit_all<T: Real>(
        &self,
        engine: &Engine<'_>,
        job: &Job,
        weight: f64,
        sums: &mut Derivatives,
    ) -> Result<()> {
        let each = job.units.div_ceil(job.pieces(TASK_SECONDS).max(1)).max(1);

        let workers = (4 * rayon::current_num_threads() as u64).min(job.units.div_ceil(each));
        let worker = |_| Worker::<T> {
            engine,
            sentence: &self.sentence,
            backward: Backward::new(engine),
            sink: Sink::new(engine.instance),
            grounder: engine.grounder(),
        };
        let mut workers: Vec<_> = (0..workers).map(worker).collect();
        let mut first = 0;
        while first < job.units {
            workers
                .par_iter_mut()
                .enumerate()
                .try_for_each(|(task, worker)| {
                    let start = first + task as u64 * each;
                    self.visit(engine, job, start..job.units.min(start + each), worker)
                })?;
            workers
                .iter_mut()
                .for_each(|worker| worker.sink.drain_into(weight, sums));
            first += workers.len() as u64 * each;
            engine.poll()?;
        }
        Ok(())
    }
}

struct Worker<'a, T> {
    engine: &'a Engine<'a>,
    sentence: &'a Sentence,

    backward: Backward<T>,
    sink: Sink<'a>,
    grounder: Grounder<'a>,
}

impl<T: Real> Visitor for Worker<'_, T> {
    fn batch(&mut self, compiled: &Compiled, batch: &Batch) -> Result<()> {
        let instance = self.engine.instance;
        let Compiled {
            kernel, circuit, ..
        } = compiled;
        let tape = tape(&compiled.backward, circuit);
        self.backward.machine.run(instance, kernel, tape, batch);
        let holds = *self.backward.machine.soft(tape, 0);
        let mut seeds = Row([T::ZERO; LANES]);
        for (seed, &p) in seeds.0.iter_mut().zip(&holds[..batch.len]) {
            *seed = if p < T::FLOOR { T::ZERO } else { -T::ONE / p };
        }
        seeds
            .0
            .iter_mut()
            .zip(&batch.weights)
            .for_each(|(seed, &weight)| *seed = *seed * T::of(weight as f64));
        self.backward
            .run(kernel, tape, batch, &seeds.0, &mut self.sink);
        for lane in (0..batch.len).filter(|&lane| holds[lane] < T::FLOOR) {
            let mut slopes = circuit.gradient(&kernel.chances(instance, batch, lane));
            slopes
                .iter_mut()
                .for_each(|slope| *slope *= batch.weight(lane));
            self.sink.push_lane(kernel, batch, lane, &slopes);
        }
        Ok(())
    }

    fn single(&mut self, objects: &[u32], weight: u128) -> Result<()> {
        let grounder = &mut self.grounder;
        grounder.clear();
        let Some(root) = grounder
            .ground(self.sentence, objects)?
            .filter(|root| root.constant().is_none())
        else {
            return Ok(());
        };
        let (circuit, chances) = grounder.circuit(self.sentence, root)?;
        let mut slopes = circuit.gradient(&chances);
        slopes.iter_mut().for_each(|slope| *slope *= weight as f64);
        for vars in grounder.categoricals() {
            let outcomes: Vec<GroundAtom> = vars.iter().map(|&var| grounder.atoms()[var]).collect();
            let coins: Vec<f64> = vars
                .iter()
                .map(|&var| std::mem::take(&mut slopes[var]))
                .collect();
            self.sink.push_draw(&outcomes, &coins);
        }
        grounder
            .atoms()
            .iter()
            .zip(slopes)
            .for_each(|(&atom, slope)| self.sink.push_coin(atom, slope));
        Ok(())
    }
}
