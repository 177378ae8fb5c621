//! The pieces of a plan.

use super::fold::Fold;
use super::join_part::JoinPart;
use super::kernel::Kernel;
use super::scan::Scan;
use super::stream::Stream;
use super::tile::Tiling;

pub(crate) enum Work {
    /// Every assignment of the kernel with this number.
    Stream(usize, Stream),
    Scan(usize, Box<Scan>),
    Tile(usize, Box<Tiling>),
    Fold(Box<Fold>),
    /// Its groundings go to their kernels, or to the grounder if the plan has none.
    Join(Box<JoinPart>),
}

pub(crate) struct Job {
    pub work: Work,
    /// How many pieces it can be cut into.
    pub units: u64,
    pub seconds: f64,
}

impl Job {
    /// The scan that does most of its work, if one does.
    pub fn scan(&self) -> Option<&Scan> {
        match &self.work {
            Work::Scan(_, scan) => Some(scan),
            Work::Fold(fold) => fold.scan(),
            Work::Stream(..) | Work::Tile(..) | Work::Join(_) => None,
        }
    }

    pub fn streamed(number: usize, kernel: &Kernel, seconds: f64) -> Self {
        let stream = Stream::new(kernel);
        Self {
            units: stream.batches(),
            seconds,
            work: Work::Stream(number, stream),
        }
    }
}

pub(super) fn total_seconds(jobs: &[Job]) -> f64 {
    jobs.iter().map(|job| job.seconds).sum()
}
