//! Says how much work there is before long work, and shows a bar on a terminal.

use std::sync::{Arc, Mutex};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::output::complain;
use crate::base::text::{duration, rough};
use crate::{Monitor, Workload};

/// Work that is expected to take less than this goes by in silence.
const LONG_SECONDS: f64 = 2.0;

const STEPS: f64 = 1e9;

/// The bar is cleared when the next work starts, and when the monitor is dropped.
#[derive(Debug, Default)]
struct Progress(Mutex<Option<ProgressBar>>);

pub(super) fn monitor() -> Option<Arc<dyn Monitor>> {
    Some(Arc::new(Progress::default()))
}

impl Monitor for Progress {
    fn start(&self, workload: &Workload) {
        let Ok(mut bar) = self.0.lock() else { return };
        *bar = None;
        let seconds = workload.core_seconds / rayon::current_num_threads() as f64;
        if seconds >= LONG_SECONDS {
            complain(
                "note",
                &format!(
                    "{} groundings to visit, which should take about {}",
                    rough(workload.groundings),
                    duration(seconds)
                ),
            );
            let style = ProgressStyle::with_template("{wide_bar} {percent:>3}%, {eta} left")
                .expect("the template is valid");
            *bar = Some(
                ProgressBar::new(STEPS as u64)
                    .with_style(style)
                    .with_finish(ProgressFinish::AndClear),
            );
        }
    }

    fn advance(&self, share: f64) {
        if let Ok(Some(bar)) = self.0.lock().as_deref() {
            bar.inc((share * STEPS) as u64);
        }
    }
}
