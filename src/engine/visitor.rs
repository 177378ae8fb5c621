//! What a stream or a join hands its groundings to.

use super::compiled::Compiled;
use super::vector::Batch;
use crate::Result;

/// Takes groundings in batches, or one at a time where they have no kernel.
pub(crate) trait Visitor {
    fn batch(&mut self, compiled: &Compiled, batch: &Batch) -> Result<()>;

    /// The objects may fail the guard. If not, they stand for `weight` groundings.
    fn single(&mut self, objects: &[u32], weight: u128) -> Result<()>;
}
