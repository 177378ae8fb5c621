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
        let differ = patterns.all_differ(objects);
        let number = if differ { 0 } else { patterns.find(objects, self.constants, &mut self.scratch) };
        let batch = self.batches[number].get_or_insert_with(|| Batch::new(&compiled[number].kernel));
        let full = if differ {
            batch.push(objects)
        } else {
            let is_own = |&variable: &usize| patterns.all[number][variable] == Term::Variable(variable);
            batch.push(&(0..objects.len()).filter(is_own).map(|variable| objects[variable]).collect::<Vec<_>>())
        };
        if full {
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
