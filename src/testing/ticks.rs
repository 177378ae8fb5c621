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
    tick: Duration,
    looks: AtomicU32,
}

impl Monitor for Ticks {
    fn now(&self) -> Instant {
        self.start + self.tick * self.looks.fetch_add(1, Ordering::Relaxed)
    }
}

/// Gives `work` a monitor under which each look at the clock takes `tick`, on any machine. It runs
/// on one thread, so that the looks come in the same order every time.
pub fn ticking<T: Send>(tick: Duration, work: impl FnOnce(Arc<dyn Monitor>) -> T + Send) -> T {
    let ticks = Arc::new(Ticks {
        start: Instant::now(),
        tick,
        looks: AtomicU32::new(0),
    });
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build();
    pool.unwrap().install(|| work(ticks))
}
