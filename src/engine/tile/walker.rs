//! Evaluates one side of a tiling, a batch at a time.

use crate::data::instance::Instance;
use crate::engine::Engine;
use crate::engine::kernel::Kernel;
use crate::engine::vector::{Batch, LANES, Machine, Real, Tape};

/// Runs a side's tape along one variable.
pub(crate) struct Walker<'a, T> {
    instance: &'a Instance<'a>,
    kernel: &'a Kernel,
    pub machine: Machine<T>,
    pub batch: Batch,
}

impl<'a, T: Real> Walker<'a, T> {
    pub fn new(engine: &Engine<'a>, kernel: &'a Kernel) -> Self {
        Self {
            instance: engine.instance,
            kernel,
            machine: Machine::new(engine.tuning.arch),
            batch: Batch::new(kernel),
        }
    }

    /// Evaluates the batch that begins at object `first` of `variable`, and gives its length.
    pub fn run(
        &mut self,
        tape: &Tape,
        objects: &mut [u32],
        variable: usize,
        first: usize,
    ) -> usize {
        objects[variable] = first as u32;
        self.batch.set_run(
            objects,
            variable,
            LANES.min(self.kernel.sizes[variable] - first),
        );
        self.machine
            .run(self.instance, self.kernel, tape, &self.batch);
        self.batch.len
    }
}
