//! Every assignment of a kernel, a batch at a time.

use std::ops::Range;

use super::kernel::{Arg, Kernel};
use super::vector::{Batch, LANES};
use crate::Result;

/// Below this many objects, a batch along one variable would be mostly empty.
const LEAST_RUN: usize = 48;

/// How many rows are taken together where an atom is transposed, so that a cache line is read once.
const TRANSPOSED_ROWS: u64 = 64;

/// An order of a kernel's assignments, in numbered batches.
pub(crate) struct Stream {
    /// The variable along the lanes. With none, a batch is the next assignments in row-major order.
    run: Option<usize>,
    /// The other variables, the fastest first.
    others: Vec<usize>,
    rows: u64,
    block: u64,
    /// Batches in a row.
    chunks: u64,
}

impl Stream {
    pub fn new(kernel: &Kernel) -> Self {
        let sites = || {
            kernel
                .leaves
                .iter()
                .flat_map(|leaf| kernel.sites(leaf).first())
        };

        // The lanes run along the variable that is the last argument of the most atoms, since those
        // are then read from consecutive memory.
        let ends = |variable: usize| {
            sites()
                .filter(|site| site.args.last() == Some(&Arg::Variable(variable)))
                .count()
        };
        let mut others: Vec<usize> = (0..kernel.sizes.len()).rev().collect();
        others.sort_by_cached_key(|&variable| std::cmp::Reverse(ends(variable)));
        let run = others
            .iter()
            .position(|&variable| kernel.sizes[variable] >= LEAST_RUN)
            .map(|place| others.remove(place));
        let rows = others.iter().fold(1u64, |rows, &variable| {
            rows.saturating_mul(kernel.sizes[variable] as u64)
        });

        // An atom with that variable in an earlier place is read across its rows. Taking a few rows
        // together uses the whole of each cache line.
        let transposed = run.is_some_and(|run| {
            sites().any(|site| {
                site.args
                    .iter()
                    .rev()
                    .skip(1)
                    .any(|&arg| arg == Arg::Variable(run))
            })
        });
        let block = if transposed {
            TRANSPOSED_ROWS.min(rows).max(1)
        } else {
            1
        };

        Self {
            run,
            others,
            rows,
            block,
            chunks: run.map_or(1, |run| kernel.sizes[run].div_ceil(LANES) as u64),
        }
    }

    pub fn batches(&self) -> u64 {
        match self.run {
            Some(_) => self
                .rows
                .div_ceil(self.block)
                .saturating_mul(self.block * self.chunks),
            None => self.rows.div_ceil(LANES as u64),
        }
    }

    pub fn each(
        &self,
        kernel: &Kernel,
        batches: Range<u64>,
        mut visit: impl FnMut(&Batch) -> Result<()>,
    ) -> Result<()> {
        let mut batch = Batch::new(kernel);
        let mut objects = vec![0; kernel.sizes.len()];
        for number in batches {
            if let Some(run) = self.run {
                let blocks = number / self.block;
                let within = number % self.block;
                let row = blocks / self.chunks * self.block + within;
                let first = (blocks % self.chunks) as usize * LANES;
                if row >= self.rows {
                    continue;
                }
                assign(&mut objects, &self.others, &kernel.sizes, row);
                objects[run] = first as u32;
                batch.set_run(&objects, run, LANES.min(kernel.sizes[run] - first));
            } else {
                let first = number * LANES as u64;
                assign(&mut objects, &self.others, &kernel.sizes, first);
                batch.len = 0;
                for _ in first..self.rows.min(first + LANES as u64) {
                    batch.push(&objects);
                    advance(&mut objects, &self.others, &kernel.sizes);
                }
            }
            visit(&batch)?;
        }
        Ok(())
    }
}

/// Sets `variables`, the fastest first, to their assignment with this number.
#[inline]
pub(crate) fn assign(objects: &mut [u32], variables: &[usize], sizes: &[usize], mut number: u64) {
    for &variable in variables {
        objects[variable] = (number % sizes[variable] as u64) as u32;
        number /= sizes[variable] as u64;
    }
}

#[inline]
fn advance(objects: &mut [u32], variables: &[usize], sizes: &[usize]) {
    for &variable in variables {
        objects[variable] += 1;
        if (objects[variable] as usize) < sizes[variable] {
            return;
        }
        objects[variable] = 0;
    }
}
