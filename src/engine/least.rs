//! The violation that no dependence between the atoms could avoid.
//!
//! Whatever the joint distribution, `a & b` has probability at least P(a) + P(b) − 1 (Fréchet).
//! Applied gate by gate to the circuit for "the grounding fails", whose paths are disjoint, this
//! bounds q from below. For a clause the bound is max(0, 1 − the sum of its literals' beliefs), and
//! some distribution attains it.

use std::ops::Range;

use rayon::prelude::*;

use super::compiled::{Compiled, FAILS};
use super::job::Work;
use super::plan::Plan;
use super::tile::TileRows;
use super::vector::{Batch, Machine};
use super::{Engine, Visitor};
use crate::Result;
use crate::ground::Grounder;

use crate::lang::theory::{Formula, Sentence};

/// Whether the body is a disjunction of literals, so that the bound is attained.
pub(crate) fn is_clause(sentence: &Sentence) -> bool {
    fn disjunction(formula: &Formula, positive: bool) -> bool {
        match (formula, positive) {
            (Formula::Const(_) | Formula::Atom(_) | Formula::Equal(..), _) => true,
            (Formula::Not(part), _) => disjunction(part, !positive),
            (Formula::Or(parts), true) | (Formula::And(parts), false) => {
                parts.iter().all(|part| disjunction(part, positive))
            }
            (Formula::Implies(a, b), true) => disjunction(a, false) && disjunction(b, true),
            _ => false,
        }
    }
    disjunction(&sentence.body, true)
}

impl Plan {
    /// The sum of the bound over all groundings. The plan must have been made by [`Engine::plain`].
    pub fn unavoidable(&self, engine: &Engine<'_>) -> Result<f64> {
        let mut total = 0.0;
        for job in &self.jobs {
            let rows = match &job.work {
                Work::Tile(kernel, tiling) => Some(TileRows::new(
                    engine,
                    &self.compiled(*kernel).kernel,
                    tiling,
                    true,
                )),
                _ => None,
            };
            let tasks = job.tasks(engine);
            let share = job.seconds / tasks.len() as f64;
            let run = |units: Range<u64>| {
                let mut visitor = Least {
                    engine,
                    sentence: &self.sentence,
                    machine: Machine::new(engine.tuning.arch),
                    grounder: engine.grounder(),
                    sum: 0.0,
                };
                visitor.machine.least = true;
                visitor.grounder.lumps_from = None;
                match &rows {
                    Some(rows) => visitor.sum = rows.unavoidable(units)?,
                    None => self.visit(engine, job, units, &mut visitor)?,
                }
                engine.advance(share);
                Ok(visitor.sum)
            };
            total += tasks
                .into_par_iter()
                .map(run)
                .collect::<Result<Vec<f64>>>()?
                .into_iter()
                .sum::<f64>();
        }
        Ok(total)
    }
}

struct Least<'a> {
    engine: &'a Engine<'a>,
    sentence: &'a Sentence,
    machine: Machine<f64>,
    grounder: Grounder<'a>,
    sum: f64,
}

impl Visitor for Least<'_> {
    fn batch(&mut self, Compiled { kernel, tape, .. }: &Compiled, batch: &Batch) -> Result<()> {
        self.machine.run(self.engine.instance, kernel, tape, batch);
        let bounds = self.machine.soft(tape, FAILS);
        self.sum += (0..batch.len)
            .map(|lane| bounds[lane] * batch.weight(lane))
            .sum::<f64>();
        Ok(())
    }

    fn single(&mut self, objects: &[u32], weight: u128) -> Result<()> {
        self.grounder.clear();
        let Some(root) = self.grounder.ground(self.sentence, objects)? else {
            return Ok(());
        };
        let (circuit, chances) = self.grounder.circuit(self.sentence, !root)?;
        let both = |own: f64, other: f64, branch: f64| {
            if branch == 1.0 {
                own
            } else {
                (branch - other).max(0.0)
            }
        };
        let step = |var: usize, [low, high]: [f64; 2]| {
            let (p, q) = (chances[var].p.to_f64(), chances[var].q.to_f64());
            both(p, q, high) + both(q, p, low)
        };
        self.sum += weight as f64 * circuit.walk([0.0, 1.0], &mut Vec::new(), step);
        Ok(())
    }
}
