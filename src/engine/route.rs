//! Sorts groundings that come one at a time, or a row at a time, into batches by pattern.

use super::compiled::Compiled;
use super::pattern::{Pattern, Patterns};
use super::vector::{Batch, LANES};
use super::{Engine, Visitor};
use crate::lang::theory::Term;
use crate::{Error, Result};

/// How many lanes pass between two looks at the clock.
const STRIDE: usize = 8192;

/// A sentence's patterns, and the kernel of each.
pub(crate) struct Kernels {
    pub patterns: Patterns,
    pub compiled: Vec<Compiled>,
}

/// Its methods return false once there is an error, which [`Self::finish`] then gives.
pub(crate) struct Router<'a, V> {
    /// Without kernels, each grounding is handed on alone.
    pub kernels: Option<&'a Kernels>,
    pub visitor: &'a mut V,
    engine: &'a Engine<'a>,
    batches: Vec<Option<Batch>>,
    /// The pattern of the grounding in hand, and the objects that differ in it.
    scratch: Pattern,
    own: Vec<u32>,
    /// The work that is left until the next look at the clock.
    credit: usize,
    error: Option<Error>,
}

impl<'a, V: Visitor> Router<'a, V> {
    pub fn new(engine: &'a Engine<'a>, kernels: Option<&'a Kernels>, visitor: &'a mut V) -> Self {
        let batches = (0..kernels.map_or(0, |kernels| kernels.compiled.len()))
            .map(|_| None)
            .collect();
        Self {
            kernels,
            visitor,
            engine,
            batches,
            scratch: Vec::new(),
            own: Vec::new(),
            credit: 0,
            error: None,
        }
    }

    /// Records as much work as `lanes` take.
    #[inline]
    pub fn tick(&mut self, lanes: usize) -> bool {
        let credit = self.credit.checked_sub(lanes);
        self.credit = credit.unwrap_or(STRIDE);
        credit.is_some() || self.keep(self.engine.poll())
    }

    fn keep(&mut self, outcome: Result<()>) -> bool {
        outcome.map_err(|error| self.error = Some(error)).is_ok()
    }

    /// Either every grounding has a `weight`, the number that it stands for, or none has.
    #[inline]
    pub fn push(&mut self, objects: &[u32], weight: Option<u128>) -> bool {
        let Some(Kernels { patterns, compiled }) = self.kernels else {
            let outcome = self.visitor.single(objects, weight.unwrap_or(1));
            return self.keep(outcome) && self.tick(STRIDE / 16);
        };
        let differ = patterns.all_differ(objects);
        let number = if differ {
            0
        } else {
            patterns.find(objects, &self.engine.instance.constants, &mut self.scratch)
        };
        let batch =
            self.batches[number].get_or_insert_with(|| Batch::new(&compiled[number].kernel));
        batch.weights.extend(weight);
        if differ {
            batch.push(objects);
        } else {
            self.own.clear();
            for (variable, (&term, &object)) in self.scratch.iter().zip(objects).enumerate() {
                if term == Term::Variable(variable) {
                    self.own.push(object);
                }
            }
            batch.push(&self.own);
        }
        batch.len < LANES || self.flush(number)
    }

    /// The groundings in which `variable` takes each object of `row`.
    #[inline]
    pub fn push_run(&mut self, objects: &mut [u32], variable: usize, mut row: &[u32]) -> bool {
        while let Some(&next) = row.first() {
            objects[variable] = next;
            let patterns = self.kernels.map(|kernels| &kernels.patterns);
            let batch = self.batches.first_mut().and_then(Option::as_mut);
            let Some((patterns, batch)) = patterns
                .filter(|patterns| patterns.all_differ(objects))
                .zip(batch)
            else {
                row = &row[1..];
                if self.push(objects, None) {
                    continue;
                } else {
                    return false;
                }
            };
            let taken =
                patterns.differing(objects, variable, &row[..row.len().min(LANES - batch.len)]);
            batch.extend(objects, variable, &row[..taken]);
            row = &row[taken..];
            if batch.len == LANES && !self.flush(0) {
                return false;
            }
        }
        true
    }

    fn flush(&mut self, number: usize) -> bool {
        let Some((kernels, batch)) = self
            .kernels
            .zip(self.batches[number].as_mut().filter(|batch| batch.len > 0))
        else {
            return true;
        };
        let outcome = self.visitor.batch(&kernels.compiled[number], batch);
        let size = kernels.compiled[number].tape.ops.len();
        batch.clear();
        self.keep(outcome) && self.tick(LANES + size)
    }

    /// Hands on the batches that are not full.
    pub fn finish(mut self) -> Result<()> {
        _ = self.error.is_none() && (0..self.batches.len()).all(|number| self.flush(number));
        self.error.map_or(Ok(()), Err)
    }
}
