//! A clock that counts work, for tests whose search must run out of budget part of the way.
//!
//! The tests of `weight` and `repair` include this file by its path.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use super::Monitor;

/// Time that moves on by a tick whenever a search looks at it, and not otherwise.
#[derive(Debug)]
struct Ticks {
    start: Instant,
    first_ticks: (u32, Duration),
    tick: Duration,
    looks: AtomicU32,
}

impl Monitor for Ticks {
    fn now(&self) -> Instant {
        let looks = self.looks.fetch_add(1, Ordering::Relaxed);
        let (count, first_tick) = self.first_ticks;
        self.start + first_tick * looks.min(count) + self.tick * looks.saturating_sub(count)
    }
}

/// Gives `work` a monitor under which each look at the clock takes `tick`, on any machine. It runs
/// on one thread, so that the looks come in the same order every time.
pub fn ticking<T: Send>(tick: Duration, work: impl FnOnce(Arc<dyn Monitor>) -> T + Send) -> T {
    ticking_after((0, tick), tick, work)
}

/// The same, after so many looks that each take another time. One search may do far more work between
/// two looks than the next does.
pub fn ticking_after<T: Send>(
    first_ticks: (u32, Duration),
    tick: Duration,
    work: impl FnOnce(Arc<dyn Monitor>) -> T + Send,
) -> T {
    let ticks = Arc::new(Ticks {
        start: Instant::now(),
        first_ticks,
        tick,
        looks: AtomicU32::new(0),
    });
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build();
    pool.unwrap().install(|| work(ticks))
}
