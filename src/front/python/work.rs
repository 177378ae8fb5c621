//! Running the engine without the interpreter lock, so that other threads go on and Ctrl-C is
//! heard.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::import_exception;
use pyo3::prelude::*;
use rayon::ThreadPool;
use serde::Serialize;

use super::keyword::as_keyword;
use crate::base::thread_pool;
use crate::{Error, ErrorKind, Monitor, Result};

/// How often the waiting thread lets Python handle its signals.
const LISTEN: Duration = Duration::from_millis(50);

import_exception!(congruo._errors, TheoryError);
import_exception!(congruo._errors, DataError);
import_exception!(congruo._errors, UsageError);
import_exception!(congruo._errors, LimitError);
import_exception!(congruo._errors, FileError);

/// 0 stands for one on each core.
static THREADS: AtomicUsize = AtomicUsize::new(0);

/// The pool, with the process and the number of threads that it was made for.
static POOL: Mutex<Option<(u32, usize, Arc<ThreadPool>)>> = Mutex::new(None);

pub(super) type Watcher = Option<Arc<dyn Monitor>>;

#[derive(Debug, Default)]
struct Stop(AtomicBool);

impl Monitor for Stop {
    fn interrupted(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

#[pyfunction]
pub(super) fn set_threads(threads: usize) {
    THREADS.store(threads, Ordering::Relaxed);
}

/// The interpreter lock is held, so no fork can happen while the mutex is.
fn pool(_: Python<'_>) -> Result<Arc<ThreadPool>> {
    let (process, threads) = (std::process::id(), THREADS.load(Ordering::Relaxed));
    let mut slot = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    let pool = match slot.take() {
        Some((owner, size, pool)) if (owner, size) == (process, threads) => pool,
        old => {
            // A forked child has the pool's locks but none of its threads, and must not touch it.
            std::mem::forget(old.filter(|&(owner, ..)| owner != process));
            Arc::new(
                thread_pool(threads)
                    .map_err(|error| error.help("ask for fewer with set_threads"))?,
            )
        }
    };
    *slot = Some((process, threads, pool.clone()));
    Ok(pool)
}

/// Does `work` on the pool. If a signal handler raises, the work is stopped and that exception is
/// given.
pub(super) fn run<T: Send>(
    py: Python<'_>,
    work: impl FnOnce(Watcher) -> Result<T> + Send,
) -> PyResult<T> {
    run_with_caller(py, |monitor, _| work(monitor))
}

type Errand = Box<dyn FnOnce(Python<'_>) -> PyResult<()> + Send>;

/// The thread that waits for some work. A user's function is run there, so that it keeps that
/// thread's state.
#[derive(Clone)]
pub(super) struct Caller(Sender<Errand>);

impl Caller {
    /// If `errand` raises, the work is stopped and that exception is given.
    pub fn ask<T: Send + 'static>(
        &self,
        errand: impl FnOnce(Python<'_>) -> PyResult<T> + Send + 'static,
    ) -> Result<T> {
        let (sender, answer) = channel();
        _ = self.0.send(Box::new(move |py| {
            errand(py).map(|own| _ = sender.send(own))
        }));
        answer.recv().map_err(|_| Error::interrupted())
    }
}

/// As [`run`], for work that has errands for the caller's thread.
pub(super) fn run_with_caller<T: Send>(
    py: Python<'_>,
    work: impl FnOnce(Watcher, Caller) -> Result<T> + Send,
) -> PyResult<T> {
    let (pool, stop) = (pool(py).map_err(raise)?, Arc::new(Stop::default()));
    let mut outcome = Err(Error::interrupted());
    py.detach(|| {
        pool.in_place_scope(|scope| {
            let (sender, errands) = channel::<Errand>();
            let monitor: Watcher = Some(stop.clone());
            let outcome = &mut outcome;
            scope.spawn(move |_| *outcome = work(monitor, Caller(sender.clone())));
            loop {
                let heard = match errands.recv_timeout(LISTEN) {
                    Ok(errand) => Python::attach(errand),
                    // The work has ended. If it panicked, the scope passes that on.
                    Err(RecvTimeoutError::Disconnected) => return PyResult::Ok(()),
                    Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals()),
                };
                heard.inspect_err(|_| stop.0.store(true, Ordering::Relaxed))?;
            }
        })
    })?;
    outcome.map_err(raise)
}

pub(super) fn raise(error: Error) -> PyErr {
    let message = error.spelled(as_keyword);
    match error.kind() {
        ErrorKind::Theory => TheoryError::new_err(message),
        ErrorKind::Data => DataError::new_err(message),
        ErrorKind::Usage => UsageError::new_err(message),
        ErrorKind::Limit => LimitError::new_err(message),
        ErrorKind::Io => FileError::new_err(message),
        ErrorKind::Interrupted => PyKeyboardInterrupt::new_err(()),
    }
}

pub(super) fn json(report: &impl Serialize) -> String {
    serde_json::to_string(report).expect("reports have only string keys")
}
