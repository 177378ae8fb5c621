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
use super::{Engine, Visitor, Worst};
use crate::Result;
use crate::ground::Grounder;

use crate::lang::theory::{Formula, Sentence};

/// A grounding whose bound is above this is incoherent, and not just rounded.
pub(super) const INCOHERENT: f64 = 1e-6;

/// The bound over some groundings.
pub(crate) struct Excess {
    pub sum: f64,
    pub incoherent: u128,
    /// The incoherent groundings with the highest bounds.
    pub worst: Worst<Vec<u32>>,
}

impl Excess {
    pub(super) fn new(engine: &Engine<'_>) -> Self {
        Self {
            sum: 0.0,
            incoherent: 0,
            worst: Worst::new(engine.witnesses),
        }
    }

    /// What a grounding's bound must pass for it to be among the worst.
    pub(super) fn threshold(&self) -> f64 {
        self.worst.threshold().max(INCOHERENT)
    }

    fn add(&mut self, bound: f64, weight: u128) {
        self.sum += bound * weight as f64;
        self.incoherent += weight * u128::from(bound > INCOHERENT);
    }

    fn merge(mut self, other: Self) -> Self {
        self.sum += other.sum;
        self.incoherent += other.incoherent;
        self.worst.merge(other.worst);
        self
    }
}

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
    /// The bound over all groundings. The plan must have been made by [`Engine::plain`].
    pub fn unavoidable(&self, engine: &Engine<'_>) -> Result<Excess> {
        let mut total = Excess::new(engine);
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
                    excess: Excess::new(engine),
                };
                visitor.machine.least = true;
                visitor.grounder.lumps_from = None;
                match &rows {
                    Some(rows) => visitor.excess = rows.unavoidable(units)?,
                    None => self.visit(engine, job, units, &mut visitor)?,
                }
                engine.advance(share);
                Ok(visitor.excess)
            };
            total = tasks
                .into_par_iter()
                .map(run)
                .collect::<Result<Vec<Excess>>>()?
                .into_iter()
                .fold(total, Excess::merge);
        }
        Ok(total)
    }
}

struct Least<'a> {
    engine: &'a Engine<'a>,
    sentence: &'a Sentence,
    machine: Machine<f64>,
    grounder: Grounder<'a>,
    excess: Excess,
}

impl Visitor for Least<'_> {
    fn batch(&mut self, Compiled { kernel, tape, .. }: &Compiled, batch: &Batch) -> Result<()> {
        self.machine.run(self.engine.instance, kernel, tape, batch);
        let bounds = self.machine.soft(tape, FAILS);
        let bounds = &bounds[..batch.len];
        if batch.weights.is_empty() {
            self.excess.sum += bounds.iter().sum::<f64>();
            self.excess.incoherent +=
                bounds.iter().filter(|&&bound| bound > INCOHERENT).count() as u128;
        }
        for (&bound, &weight) in bounds.iter().zip(&batch.weights) {
            self.excess.add(bound, weight);
        }

        let threshold = self.excess.threshold();
        for (lane, &bound) in bounds.iter().enumerate().filter(|own| *own.1 > threshold) {
            if batch.weight(lane) > 0.0 {
                self.excess
                    .worst
                    .offer(bound, || batch.grounding(kernel, lane));
            }
        }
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
        let bound = circuit.walk([0.0, 1.0], &mut Vec::new(), step);
        self.excess.add(bound, weight);
        if bound > INCOHERENT && weight > 0 {
            self.excess.worst.offer(bound, || objects.to_vec());
        }
        Ok(())
    }
}
