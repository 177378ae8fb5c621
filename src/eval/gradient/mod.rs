//! The derivative of a sentence's loss by every stored atom's logit, in reverse mode.
//!
//! Tasks write lists of contributions, which are added in the tasks' order: the result does not depend on the number
//! of threads, and memory stays the size of the data.

mod backward;
mod sink;
mod tiled;

use rayon::prelude::*;

use backward::Backward;
use sink::Sink;

use super::compiled::Compiled;
use super::plan::{Job, Plan, Work};
use super::score::SINGLE_FROM;
use super::stream::Stream;
use super::tile::Rows;
use super::vector::{Batch, LANES, Program, Real, Row};
use super::{Engine, Tally, Visitor};
use crate::Result;
use crate::ground::Grounder;
use crate::instance::GroundAtom;
use crate::theory::Sentence;

/// By relation, one number for each stored atom, in the order of its table's entries.
pub(crate) type Derivatives = Vec<Vec<f64>>;

/// About how long the loss of one task's groundings takes. It bounds the length of a task's list.
const TASK_SECONDS: f64 = 3e-4;

impl Plan<'_> {
    /// Adds `weight` times the derivative of Σ −ln p. For an outcome of a draw it is by the input of the softmax.
    ///
    /// The plan must have been made by [`Engine::plain`], and `tally` be its result, with a witness.
    pub fn differentiate(&self, engine: &Engine<'_>, tally: &Tally, weight: f64, sums: &mut Derivatives) -> Result<()> {
        let least = tally.worst.items.first().map_or(1.0, |worst| (-worst.0).exp());
        let shallow = self.kernels.iter().flat_map(|kernels| &kernels.compiled).all(|compiled| compiled.shallow);
        let single = self.single(engine)
            && shallow
            && least > f32::FLOOR.wide()
            && tally.totals.expected_violations > SINGLE_FROM;
        let programs = self
            .kernels
            .iter()
            .flat_map(|kernels| &kernels.compiled)
            .map(|compiled| Backward::<f64>::program(&compiled.circuit));
        let programs: Vec<Program> = programs.collect();
        for job in &self.jobs {
            match &job.work {
                Work::Tile(kernel, tiling) if least > f64::FLOOR => {
                    let kernel = &self.compiled(*kernel).kernel;
                    if single {
                        Rows::<f32>::new(engine, kernel, tiling, false).differentiate(weight, sums)?;
                    } else {
                        Rows::<f64>::new(engine, kernel, tiling, false).differentiate(weight, sums)?;
                    }
                }
                Work::Tile(kernel, _) => {
                    let compiled = self.compiled(*kernel);
                    let (stream, seconds) =
                        (Stream::new(&compiled.kernel), compiled.kernel.volume() * compiled.seconds(engine.instance));
                    let job = Job { units: stream.batches(), seconds, work: Work::Stream(*kernel, stream) };
                    self.visit_all::<f64>(engine, &job, &programs, weight, sums)?;
                }
                _ if single => self.visit_all::<f32>(engine, job, &programs, weight, sums)?,
                _ => self.visit_all::<f64>(engine, job, &programs, weight, sums)?,
            }
            engine.advance(job.seconds);
        }
        Ok(())
    }

    fn visit_all<T: Real>(
        &self,
        engine: &Engine<'_>,
        job: &Job<'_>,
        programs: &[Program],
        weight: f64,
        sums: &mut Derivatives,
    ) -> Result<()> {
        let each = job.units.div_ceil(((job.seconds / TASK_SECONDS) as u64).max(1)).max(1);
        let compiled = self.kernels.as_ref().map_or(&[][..], |kernels| &kernels.compiled);
        let workers = (4 * rayon::current_num_threads() as u64).min(job.units.div_ceil(each));
        let worker = |_| Worker::<T> {
            engine,
            sentence: self.sentence,
            compiled,
            programs,
            backward: Backward::new(engine),
            sink: Sink::new(engine.instance),
            grounder: engine.grounder(),
        };
        let mut workers: Vec<_> = (0..workers).map(worker).collect();
        let mut first = 0;
        while first < job.units {
            workers.par_iter_mut().enumerate().try_for_each(|(task, worker)| {
                let start = first + task as u64 * each;
                self.visit(engine, job, start..job.units.min(start + each), worker)
            })?;
            workers.iter_mut().for_each(|worker| worker.sink.drain_into(weight, sums));
            first += workers.len() as u64 * each;
            engine.poll()?;
        }
        Ok(())
    }
}

struct Worker<'a, T> {
    engine: &'a Engine<'a>,
    sentence: &'a Sentence,
    compiled: &'a [Compiled],
    /// By kernel.
    programs: &'a [Program],
    backward: Backward<T>,
    sink: Sink<'a>,
    grounder: Grounder<'a>,
}

impl<T: Real> Visitor for Worker<'_, T> {
    fn batch(&mut self, compiled: &Compiled, batch: &Batch) -> Result<()> {
        let (instance, Compiled { kernel, circuit, .. }) = (self.engine.instance, compiled);
        let number = self.compiled.iter().position(|known| std::ptr::eq(known, compiled));
        let program = &self.programs[number.expect("batches are of the plan's kernels")];
        self.backward.machine.run(instance, kernel, program, batch);
        let holds = *self.backward.machine.soft(program, 0);
        let mut seeds = Row([T::ZERO; LANES]);
        for (seed, &p) in seeds.0.iter_mut().zip(&holds[..batch.len]) {
            *seed = if p < T::FLOOR { T::ZERO } else { -T::ONE / p };
        }
        self.backward.run(kernel, program, batch, &seeds.0, &mut self.sink);
        for lane in (0..batch.len).filter(|&lane| holds[lane] < T::FLOOR) {
            let slopes = circuit.gradient(&circuit.evaluate(&kernel.chances(instance, batch, lane)));
            self.sink.push_lane(kernel, batch, lane, &slopes);
        }
        Ok(())
    }

    fn single(&mut self, objects: &[u32]) -> Result<()> {
        let grounder = &mut self.grounder;
        grounder.clear();
        let Some(root) = grounder.ground(self.sentence, objects)?.filter(|root| root.constant().is_none()) else {
            return Ok(());
        };
        let (circuit, chances) = grounder.circuit(self.sentence, root)?;
        let mut slopes = circuit.gradient(&circuit.evaluate(&chances));
        for vars in grounder.draws() {
            let outcomes: Vec<GroundAtom> = vars.iter().map(|&var| grounder.atoms()[var]).collect();
            let coins: Vec<f64> = vars.iter().map(|&var| std::mem::take(&mut slopes[var])).collect();
            self.sink.push_draw(&outcomes, &coins);
        }
        grounder.atoms().iter().zip(slopes).for_each(|(&atom, slope)| self.sink.push_coin(atom, slope));
        Ok(())
    }
}
