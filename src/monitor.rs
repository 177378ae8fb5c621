//! How a caller follows long work, and stops it.

use std::fmt::Debug;
use std::sync::Arc;

use crate::{Error, Result};

/// What an exact run is about to do.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Workload {
    /// How many groundings it will visit.
    pub groundings: f64,
    /// A rough guess at how long one core would take.
    pub core_seconds: f64,
}

/// Follows long work. Its methods are called from any thread, and often.
pub trait Monitor: Debug + Send + Sync {
    /// Called once the work is planned, before it begins.
    fn start(&self, _workload: &Workload) {}

    /// Called when a further `share` of the work, out of 1, is done.
    fn advance(&self, _share: f64) {}

    /// Return `true` to end the work with [`ErrorKind::Interrupted`](crate::ErrorKind::Interrupted).
    fn interrupted(&self) -> bool {
        false
    }
}

/// An error if the monitor wants the work to end.
pub(crate) fn poll(monitor: &Option<Arc<dyn Monitor>>) -> Result<()> {
    match monitor {
        Some(monitor) if monitor.interrupted() => Err(Error::interrupted()),
        _ => Ok(()),
    }
}
