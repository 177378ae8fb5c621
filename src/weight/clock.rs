//! The budget, and the caller's wish to stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::{Error, Monitor, Result};

#[derive(Clone, Debug)]
pub(super) struct Clock {
    deadline: Instant,
    monitor: Option<Arc<dyn Monitor>>,
    /// A monitor may ask to stop only once, so the request is remembered.
    stopped: Arc<AtomicBool>,
}

impl Clock {
    pub fn new(deadline: Instant, monitor: Option<Arc<dyn Monitor>>) -> Self {
        Self { deadline, monitor, stopped: Arc::default() }
    }

    /// A clock that starts now.
    pub fn start(budget: Duration, monitor: &Option<Arc<dyn Monitor>>) -> Self {
        const YEARS: Duration = Duration::from_secs(1 << 28);
        Self::new(Instant::now() + budget.min(YEARS), monitor.clone())
    }

    /// A clock that runs out after `share` of the time that is left.
    pub fn share(&self, share: f64) -> Self {
        Self { deadline: Instant::now() + self.left().mul_f64(share), ..self.clone() }
    }

    /// A clock that runs out `margin` sooner.
    pub fn sooner(&self, margin: Duration) -> Self {
        Self { deadline: self.deadline.checked_sub(margin).unwrap_or_else(Instant::now), ..self.clone() }
    }

    pub fn left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    pub fn expired(&self) -> bool {
        self.poll().is_err() || Instant::now() >= self.deadline
    }

    /// An error if the monitor has asked to stop.
    pub fn poll(&self) -> Result<()> {
        if self.monitor.as_ref().is_some_and(|monitor| monitor.interrupted()) {
            self.stopped.store(true, Ordering::Relaxed);
        }
        if self.stopped.load(Ordering::Relaxed) { Err(Error::interrupted()) } else { Ok(()) }
    }
}

impl Monitor for Clock {
    fn interrupted(&self) -> bool {
        self.expired()
    }
}

/// Counts small steps, and looks at the clock only now and then.
pub(super) struct Meter<'a> {
    clock: &'a Clock,
    next_look: usize,
    pub steps: usize,
}

impl<'a> Meter<'a> {
    pub fn new(clock: &'a Clock) -> Self {
        Self { clock, next_look: 1 << 14, steps: 0 }
    }

    /// `None` if the clock has run out.
    pub fn look(&self) -> Option<()> {
        (!self.clock.expired()).then_some(())
    }

    /// `None` soon after the clock has run out.
    #[inline]
    pub fn spend(&mut self, steps: usize) -> Option<()> {
        self.steps += steps;
        if self.steps >= self.next_look {
            self.look()?;
            self.next_look = self.steps + (1 << 14);
        }
        Some(())
    }
}
