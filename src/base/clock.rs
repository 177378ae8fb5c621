//! The one clock: a budget, a count of the work done, and the monitor that follows the work and may
//! stop it.

use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::option;
use super::text::thousands;
use crate::{Error, Result};

const SHORT_PASS: Duration = Duration::from_millis(500);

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

    /// Return `true` to end the work with
    /// [`ErrorKind::Interrupted`](crate::ErrorKind::Interrupted).
    fn interrupted(&self) -> bool {
        false
    }

    /// The time by which budgets are kept. Tests put a count of work in its place.
    #[doc(hidden)]
    fn now(&self) -> Instant {
        Instant::now()
    }
}

/// Why a search ended with no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StopReason {
    /// The clock [expired](Clock::expired).
    OutOfTime,
    /// It passed a limit on size, so more time would not help.
    TooLarge,
}

/// Clocks made from one another have their own deadlines, and share all else.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clock {
    deadline: Option<Instant>,
    /// How long past the deadline the work may go on that an answer cannot do without.
    overtime: Duration,
    run: Arc<Run>,
}

#[derive(Debug, Default)]
struct Run {
    monitor: Option<Arc<dyn Monitor>>,
    /// A monitor may ask to stop only once, so the request is remembered.
    stopped: AtomicBool,
    work: AtomicU64,
}

impl Clock {
    /// A clock with no deadline.
    pub fn new(monitor: &Option<Arc<dyn Monitor>>) -> Self {
        Self {
            deadline: None,
            overtime: Duration::ZERO,
            run: Arc::new(Run {
                monitor: monitor.clone(),
                ..Run::default()
            }),
        }
    }

    /// A clock that runs out `budget` from now, whenever this one does.
    pub fn lasting(&self, budget: Duration) -> Self {
        Self {
            deadline: self.now().checked_add(budget),
            ..self.clone()
        }
    }

    pub fn with_overtime(&self, overtime: Duration) -> Self {
        Self {
            overtime,
            ..self.clone()
        }
    }

    /// A clock that runs out at the end of this one's overtime.
    pub fn extended(&self) -> Self {
        Self {
            deadline: self.deadline.and_then(|own| own.checked_add(self.overtime)),
            ..self.with_overtime(Duration::ZERO)
        }
    }

    /// A clock that runs out after `share` of the time that is left.
    pub fn share(&self, share: f64) -> Self {
        self.lasting(
            Duration::try_from_secs_f64(self.left().as_secs_f64() * share).unwrap_or(Duration::MAX),
        )
    }

    /// A clock that runs out when this one does, or after `least` if that is later.
    pub fn at_least(&self, least: Duration) -> Self {
        self.lasting(self.left().max(least))
    }

    /// A clock that runs out `margin` sooner.
    pub fn sooner(&self, margin: Duration) -> Self {
        self.lasting(self.left().saturating_sub(margin))
    }

    pub fn now(&self) -> Instant {
        self.run
            .monitor
            .as_ref()
            .map_or_else(Instant::now, |monitor| monitor.now())
    }

    pub fn left(&self) -> Duration {
        self.deadline.map_or(Duration::MAX, |deadline| {
            deadline.saturating_duration_since(self.now())
        })
    }

    /// Whether the time is up, or the monitor has asked to stop.
    pub fn expired(&self) -> bool {
        self.poll().is_err() || self.left().is_zero()
    }

    /// Why a search must stop now, if it must. Size comes first, since time would not cure it.
    pub fn reason_to_stop(&self, is_too_large: bool) -> Option<StopReason> {
        if is_too_large {
            Some(StopReason::TooLarge)
        } else {
            self.expired().then_some(StopReason::OutOfTime)
        }
    }

    /// An error if the monitor has ever asked to stop.
    pub fn poll(&self) -> Result<()> {
        if self
            .run
            .monitor
            .as_ref()
            .is_some_and(|monitor| monitor.interrupted())
        {
            self.run.stopped.store(true, Ordering::Relaxed);
        }
        if self.run.stopped.load(Ordering::Relaxed) {
            Err(Error::interrupted())
        } else {
            Ok(())
        }
    }

    /// An error if the clock has [expired](Self::expired), for work that has no partial answer.
    pub fn in_time(&self) -> Result<()> {
        if self.expired() {
            Err(Error::interrupted())
        } else {
            Ok(())
        }
    }

    /// Whether a pass over so many `atoms`, which cannot be stopped halfway, would end within the
    /// overtime. A short one is always allowed.
    pub fn allows_pass(&self, atoms: usize, each: Duration) -> bool {
        let needed = each.mul_f64(atoms as f64);
        needed <= SHORT_PASS || needed <= self.extended().left()
    }

    /// An error unless it [allows the pass](Self::allows_pass). `what` names the result of that.
    pub fn afford(&self, what: &str, atoms: usize, each: Duration) -> Result<()> {
        if self.allows_pass(atoms, each) {
            return Ok(());
        }
        let message = format!(
            "{what} of {} beliefs would take about {:.1} s more, so it cannot be had within the budget",
            thousands(atoms as u128),
            each.as_secs_f64() * atoms as f64
        );
        Err(Error::limit(message).help(format!(
            "give a larger {}, or fewer objects",
            option("budget")
        )))
    }

    /// Records work, in units of about one visit to a literal. Searches divide their effort by this
    /// count, which unlike the time is the same on every run.
    pub fn spend(&self, work: u64) {
        self.run.work.fetch_add(work, Ordering::Relaxed);
    }

    pub fn spent(&self) -> u64 {
        self.run.work.load(Ordering::Relaxed)
    }

    pub fn announce(&self, workload: Workload) {
        self.run
            .monitor
            .iter()
            .for_each(|monitor| monitor.start(&workload));
    }

    pub fn advance(&self, share: f64) {
        self.run
            .monitor
            .iter()
            .for_each(|monitor| monitor.advance(share));
    }
}

/// One thread's view of a clock: it counts small steps, and looks at the time only now and then.
pub(crate) struct Meter<'a> {
    pub clock: &'a Clock,
    next_look: usize,
    pub steps: usize,
}

impl<'a> Meter<'a> {
    const STRIDE: usize = 1 << 14;

    pub fn new(clock: &'a Clock) -> Self {
        Self {
            clock,
            next_look: Self::STRIDE,
            steps: 0,
        }
    }

    /// `None` if the clock has run out.
    pub fn look(&self) -> Option<()> {
        (!self.clock.expired()).then_some(())
    }

    /// `None` from soon after the clock has run out.
    #[inline]
    pub fn spend(&mut self, steps: usize) -> Option<()> {
        self.steps += steps;
        if self.steps >= self.next_look {
            self.look()?;
            self.next_look = self.steps + Self::STRIDE;
        }
        Some(())
    }
}
