//! Sorts groundings that come one at a time into batches, by pattern.

use super::Visitor;
use super::compiled::Compiled;
use super::pattern::{Pattern, Patterns};
use super::vector::Batch;
use crate::Result;
use crate::theory::Term;

/// A sentence's patterns, and the kernel of each.
pub(crate) struct Kernels {
    pub patterns: Patterns,
    pub compiled: Vec<Compiled>,
}

pub(crate) struct Router<'a, V> {
    /// Without kernels, each grounding is handed on alone.
    kernels: Option<&'a Kernels>,
    constants: &'a [u32],
    visitor: &'a mut V,
    batches: Vec<Option<Batch>>,
    scratch: Pattern,
}

impl<'a, V: Visitor> Router<'a, V> {
    pub fn new(kernels: Option<&'a Kernels>, constants: &'a [u32], visitor: &'a mut V) -> Self {
        let batches = (0..kernels.map_or(0, |kernels| kernels.compiled.len())).map(|_| None).collect();
        Self { kernels, constants, visitor, batches, scratch: Vec::new() }
    }

    #[inline]
    pub fn push(&mut self, objects: &[u32]) -> Result<()> {
        let Some(Kernels { patterns, compiled }) = self.kernels else { return self.visitor.single(objects) };
        let number = patterns.find(objects, self.constants, &mut self.scratch);
        let batch = self.batches[number].get_or_insert_with(|| Batch::new(&compiled[number].kernel));
        let terms = patterns.all[number].iter().enumerate();
        if batch.push(
            terms.filter(|&(variable, &term)| term == Term::Variable(variable)).map(|(variable, _)| objects[variable]),
        ) {
            self.visitor.batch(&compiled[number], batch)?;
            batch.len = 0;
        }
        Ok(())
    }

    /// Hands on the batches that are not full.
    pub fn finish(self) -> Result<()> {
        let compiled = self.kernels.map_or(&[][..], |kernels| &kernels.compiled);
        for (compiled, batch) in compiled.iter().zip(&self.batches) {
            if let Some(batch) = batch.as_ref().filter(|batch| batch.len > 0) {
                self.visitor.batch(compiled, batch)?;
            }
        }
        Ok(())
    }
}
