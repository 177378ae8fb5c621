//! Passes over a tiling of one product that need more than a sum: the unavoidable violation, and
//! the gradient.
//!
//! The factors are held as whole rows here, so that each inner loop is long and has one horizontal
//! sum.

use std::ops::Range;

use rayon::prelude::*;

use super::factor::{Factorisation, Side};
use super::shape::BLOCK;
use super::{Tiling, walker::Walker};
use crate::Result;
use crate::engine::Engine;
use crate::engine::kernel::Kernel;
use crate::engine::least::{Excess, INCOHERENT};
use crate::engine::vector::Batch;
use crate::engine::vector::{LANES, Real, reduce, vectorised};

/// Values that a loop takes at once.
pub(crate) const STEP: usize = 16;
/// Rows of Z that share each line of Y while it is in the nearest cache.
const BAND: usize = 4;

/// A side's factor and its complement along one variable, padded with lanes that cannot fail.
pub(crate) struct Line<T> {
    pub yes: Vec<T>,
    pub no: Vec<T>,
}

impl Line<f64> {
    #[inline(always)]
    fn highest(&self) -> f64 {
        reduce(&self.yes, Real::larger)
    }
}

impl<T: Real> Line<T> {
    pub fn new(
        walker: &mut Walker<'_, T>,
        side: &Side,
        objects: &[u32],
        variable: usize,
        size: usize,
    ) -> Self {
        let padded = size.next_multiple_of(STEP);
        let mut line = Self {
            yes: vec![T::ZERO; padded],
            no: vec![T::ONE; padded],
        };
        let mut objects = objects.to_vec();
        for first in (0..size).step_by(LANES) {
            let len = walker.run(&side.soft, &mut objects, variable, first);
            line.yes[first..first + len]
                .copy_from_slice(&walker.machine.soft(&side.soft, 0)[..len]);
            line.no[first..first + len].copy_from_slice(&walker.machine.soft(&side.soft, 1)[..len]);
        }
        line
    }
}

/// Z, by shared assignment and row.
pub(crate) struct TileRows<'a, T> {
    pub engine: &'a Engine<'a>,
    pub kernel: &'a Kernel,
    pub tiling: &'a Tiling,
    pub z: Vec<Line<T>>,
    least: bool,
}

impl<'a, T: Real> TileRows<'a, T> {
    /// With `least`, the factors are Fréchet's bounds. A tautology has no rows.
    pub fn new(
        engine: &'a Engine<'a>,
        kernel: &'a Kernel,
        tiling: &'a Tiling,
        least: bool,
    ) -> Self {
        let mut rows = Self {
            engine,
            kernel,
            tiling,
            z: Vec::new(),
            least,
        };
        let line = |walker: &mut Walker<'_, T>, number: usize| {
            let mut objects = tiling.shared_objects(number / tiling.rows());
            objects[tiling.row] = (number % tiling.rows()) as u32;
            Line::new(walker, &tiling.z, &objects, tiling.lane, tiling.lanes())
        };
        if let Factorisation::Product = tiling.form {
            let numbers = 0..tiling.assignments(&tiling.shared) as usize * tiling.rows();
            rows.z = numbers
                .into_par_iter()
                .with_min_len(32)
                .map_init(|| rows.walker(), line)
                .collect();
        }
        rows
    }

    pub fn walker(&self) -> Walker<'a, T> {
        let mut walker = Walker::new(self.engine, self.kernel);
        walker.machine.least = self.least;
        walker
    }

    /// X and Y at one outer assignment.
    pub fn sides(&self, walker: &mut Walker<'_, T>, objects: &[u32]) -> (Line<T>, Line<T>) {
        let tiling = self.tiling;
        (
            Line::new(walker, &tiling.x, objects, tiling.row, tiling.rows()),
            Line::new(walker, &tiling.y, objects, tiling.lane, tiling.lanes()),
        )
    }
}

impl TileRows<'_, f64> {
    /// Σ max(0, x + z + y − 2) over some blocks.
    pub fn unavoidable(&self, blocks: Range<u64>) -> Result<Excess> {
        let mut walker = self.walker();
        let mut total = Excess::new(self.engine);
        for number in blocks.take_while(|_| !self.z.is_empty()) {
            let (shared, assignments) = self.tiling.block(number);
            let sides: Vec<_> = assignments
                .iter()
                .map(|objects| self.sides(&mut walker, objects))
                .collect();
            let highest_y = Vec::from_iter(sides.iter().map(|(_, y)| y.highest()));
            let plane = &self.z[shared * self.tiling.rows()..][..self.tiling.rows()];
            // The highest bounds, by row of a band, outer assignment and lane.
            let mut tops = [[[0.0; STEP]; BLOCK]; BAND];

            for (first, band) in (0..).step_by(BAND).zip(plane.chunks(BAND)) {
                self.engine.poll()?;
                let (lanes, highest) = vectorised!(self.engine.tuning.arch, |FUSED| {
                    let mut highest_z = [0.0; BAND];
                    for (highest, z) in highest_z.iter_mut().zip(band) {
                        *highest = z.highest();
                    }

                    let mut lanes = Excesses::default();
                    for (outer, (x, y)) in sides.iter().enumerate() {
                        for (row, (z, x)) in band.iter().zip(&x.yes[first..]).enumerate() {
                            let bar = 2.0 - x;
                            tops[row][outer] = if highest_z[row] + highest_y[outer] > bar {
                                lanes.add::<FUSED>(bar, &z.yes, &y.yes)
                            } else {
                                [0.0; STEP]
                            };
                        }
                    }
                    let all_tops = tops[..band.len()].as_flattened().as_flattened();
                    (lanes, reduce(all_tops, Real::larger))
                });

                total.sum += reduce(&lanes.sums, |a, b| a + b);
                total.incoherent += u128::from(lanes.counts.iter().sum::<u64>());
                if highest <= total.threshold() {
                    continue;
                }
                for ((row, z), tops) in (first..).zip(band).zip(&tops) {
                    for ((objects, sides), top) in assignments.iter().zip(&sides).zip(tops) {
                        if reduce(top, Real::larger) > total.threshold() {
                            self.offer(&mut total, objects, row, sides, z);
                        }
                    }
                }
            }
        }
        Ok(total)
    }

    /// Offers the incoherent groundings of one row, at one outer assignment.
    fn offer(
        &self,
        total: &mut Excess,
        objects: &[u32],
        row: usize,
        (x, y): &(Line<f64>, Line<f64>),
        z: &Line<f64>,
    ) {
        for lane in 0..self.tiling.lanes() {
            let bound = z.yes[lane] + y.yes[lane] - (2.0 - x.yes[row]);
            if bound <= total.threshold() {
                continue;
            }

            let mut objects = objects.to_vec();
            objects[self.tiling.row] = row as u32;
            objects[self.tiling.lane] = lane as u32;
            let mut batch = Batch::new(self.kernel);
            batch.push(&objects);
            total.worst.offer(bound, || batch.grounding(self.kernel, 0));
        }
    }
}

/// The bounds of some groundings, lane by lane.
#[derive(Default)]
struct Excesses {
    sums: [f64; STEP],
    counts: [u64; STEP],
}

impl Excesses {
    /// Adds a line's bounds, and gives the highest in each lane.
    #[inline(always)]
    fn add<const FUSED: bool>(&mut self, bar: f64, z: &[f64], y: &[f64]) -> [f64; STEP] {
        let mut highest = [0.0; STEP];
        // The adders are the bottleneck, so two of the sums go to the multipliers. The compiler would
        // turn them back if it could see the factor.
        let one = if FUSED {
            std::hint::black_box(1.0)
        } else {
            1.0
        };
        for (z, y) in z.as_chunks::<STEP>().0.iter().zip(y.as_chunks::<STEP>().0) {
            for lane in 0..STEP {
                let both = z[lane].madd::<FUSED>(one, y[lane]);
                let bound = both.madd::<FUSED>(one, -bar);
                self.sums[lane] += bound.larger(0.0);
                highest[lane] = highest[lane].larger(bound);
                self.counts[lane] += u64::from(bound > INCOHERENT);
            }
        }
        highest
    }
}
