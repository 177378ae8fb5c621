//! Runs a decoder in batches, and refuses one whose result for a tuple depends on the other tuples.
//!
//! For most graphs the tracer shows that it cannot. Any other graph is tested on the data itself:
//! each batch is run a second time, in another order and among other tuples.

use std::sync::Arc;

use rten::ThreadPool;

use super::file::{File, lone_thread};
use super::trace::keeps_rows_apart;
use super::tuples::Tuples;
use crate::base::text::printable;
use crate::{Error, Result};

/// Some outputs of one file.
pub(crate) struct Runner {
    file: Arc<File>,
    outputs: Vec<usize>,
    /// The tuples to add to each second run. `None` if no second run is needed.
    companions: Option<Tuples>,
}

impl Runner {
    /// The places of a sample that is spread over `count` tuples.
    pub fn sample_places(count: usize) -> impl ExactSizeIterator<Item = usize> {
        const SIZE: usize = 64;
        let size = count.min(SIZE);
        // Even steps could keep meeting the same last argument, so each has its own shift.
        let step = count / size;
        (0..size).map(move |at| at * step + at % step)
    }

    /// `sample` should be spread over all the tuples that will be run.
    pub fn new(file: &Arc<File>, outputs: &[usize], sample: Tuples) -> Result<Self> {
        let pool = lone_thread();
        // The runtime goes first, since it best explains a graph that cannot run at all.
        let together = file.run(outputs, &sample, &pool)?;
        let mut runner = Self {
            file: file.clone(),
            outputs: outputs.to_vec(),
            companions: None,
        };

        let widths: Vec<usize> = sample.arguments().map(|(_, width)| width).collect();
        if !file.takes_one_row() && !keeps_rows_apart(file, outputs, &widths) {
            let alone = file.run_singly(outputs, &sample, &pool)?;
            runner.compare(&alone, &together, ["alone", "in a batch"])?;
            runner.companions = Some(sample);
        }
        Ok(runner)
    }

    /// By output, a number for each tuple.
    pub fn run(&self, tuples: &Tuples, pool: &Arc<ThreadPool>) -> Result<Vec<Vec<f32>>> {
        let first = self.file.run(&self.outputs, tuples, pool)?;
        if let Some(companions) = &self.companions {
            let rearranged = companions.followed_by(&tuples.select((0..tuples.len()).rev()));
            let mut second = self.file.run(&self.outputs, &rearranged, pool)?;
            second.iter_mut().for_each(|column| column.reverse());
            self.compare(&first, &second, ["in one batch", "in another"])?;
        }
        Ok(first)
    }

    fn compare(
        &self,
        first: &[Vec<f32>],
        second: &[Vec<f32>],
        [here, there]: [&str; 2],
    ) -> Result<()> {
        for ((&output, first), second) in self.outputs.iter().zip(first).zip(second) {
            if let Some((a, b)) = first.iter().zip(second).find(|&(&a, &b)| !is_close(a, b)) {
                let name = printable(&self.file.outputs[output]);
                return Err(Error::data(format!(
                    "output `{name}` is {a} for a tuple {here}, and {b} {there}"
                ))
                .help(
                    "export the model in evaluation mode, with no indexing, softmax or sum across \
                     the batch",
                )
                .at(&self.file.origin));
            }
        }
        Ok(())
    }
}

/// The order of a sum's terms, and so its rounding, can change with the size of the batch.
fn is_close(a: f32, b: f32) -> bool {
    a == b || a.is_nan() && b.is_nan() || (a - b).abs() <= 1e-4 + 1e-3 * a.abs().min(b.abs())
}
