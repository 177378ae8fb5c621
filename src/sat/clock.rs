//! When a search must end.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crate::{Monitor, Result, monitor};

/// A deadline, and a count of the work done. Searches divide their effort by the count, which unlike the time is the
/// same on every run.
pub(crate) struct Clock {
    pub deadline: Instant,
    pub monitor: Option<Arc<dyn Monitor>>,
    work: AtomicU64,
}

impl Clock {
    pub fn until(deadline: Instant, monitor: Option<Arc<dyn Monitor>>) -> Self {
        Self { deadline, monitor, work: AtomicU64::new(0) }
    }

    pub fn start(budget: Duration, monitor: Option<Arc<dyn Monitor>>) -> Self {
        // A longer budget could overflow an `Instant`.
        const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
        Self::until(Instant::now() + budget.min(YEAR), monitor)
    }

    /// Whether the time is up, or the monitor wants the work to end.
    pub fn expired(&self) -> bool {
        Instant::now() >= self.deadline || self.poll().is_err()
    }

    /// An error if the monitor wants the work to end.
    pub fn poll(&self) -> Result<()> {
        monitor::poll(&self.monitor)
    }

    /// Records work, in units of about one visit to a literal.
    pub fn spend(&self, work: u64) {
        self.work.fetch_add(work, Ordering::Relaxed);
    }

    pub fn spent(&self) -> u64 {
        self.work.load(Ordering::Relaxed)
    }
}
