//! The gradient of a tiling whose groundings fail with probability x·z·y.
//!
//! The derivative of −ln p by each factor is the product of the other two, over p. These are summed
//! for every entry of X, Z and Y, and only then taken back through the sides' own circuits.

use rayon::prelude::*;

use super::Derivatives;
use super::backward::{Backward, tape};
use super::sink::Sink;
use crate::Result;
use crate::engine::tile::{Line, STEP, TileRows};
use crate::engine::vector::{Batch, LANES, Real, Tape, reduce, vectorised};

/// Rows that one task takes.
const CHUNK: usize = 32;

/// Lines whose derivatives are held before they are added.
const WAVE: usize = 256;

impl<T: Real> TileRows<'_, T> {
    pub(super) fn differentiate(&self, weight: f64, sums: &mut Derivatives) -> Result<()> {
        let (tiling, Some(first)) = (self.tiling, self.z.first()) else {
            return Ok(());
        };
        let height = tiling.rows();
        let width = first.yes.len();
        let [x_tape, y_tape] =
            [&tiling.x, &tiling.y].map(|side| tape(&side.backward, &side.circuit));

        // Every block adds to the derivatives by Z, so that side goes back last.
        let mut by_z = vec![vec![T::ZERO; width]; self.z.len()];
        for number in 0..tiling.blocks() {
            self.engine.poll()?;
            let (shared, assignments) = tiling.block(number);
            let sides: Vec<_> = assignments
                .par_iter()
                .with_min_len(8)
                .map_init(
                    || self.walker(),
                    |walker, objects| self.sides(walker, objects),
                )
                .collect();

            // A task takes a few rows. It has their derivatives by X, and its share of those by Y.
            let rows = shared * height..(shared + 1) * height;
            let chunks = self.z[rows.clone()]
                .par_chunks(CHUNK)
                .zip(by_z[rows].par_chunks_mut(CHUNK))
                .enumerate();
            let parts: Vec<_> = chunks
                .map(|(chunk, (z, by_z))| self.chunk(&sides, chunk * CHUNK, z, by_z))
                .collect();

            let outer = |backward: &mut Backward<T>, (outer, objects): (usize, &Vec<u32>)| {
                let by_x: Vec<T> = parts.iter().flat_map(|(by_x, _)| by_x[outer]).collect();
                let mut by_y = vec![T::ZERO; width];
                for (_, part) in &parts {
                    by_y.iter_mut()
                        .zip(&part[outer * width..])
                        .for_each(|(sum, &slope)| *sum = *sum + slope);
                }

                let mut sink = Sink::new(self.engine.instance);
                self.back(backward, x_tape, objects, tiling.row, &by_x, &mut sink);
                self.back(backward, y_tape, objects, tiling.lane, &by_y, &mut sink);
                sink
            };
            let sinks: Vec<_> = assignments
                .par_iter()
                .enumerate()
                .with_min_len(8)
                .map_init(|| Backward::new(self.engine), outer)
                .collect();
            sinks
                .into_iter()
                .for_each(|mut sink| sink.drain_into(weight, sums));
        }

        self.back_through_z(&by_z, weight, sums);
        Ok(())
    }

    /// `by_z` has the derivatives by each line of Z.
    fn back_through_z(&self, by_z: &[Vec<T>], weight: f64, sums: &mut Derivatives) {
        let tiling = self.tiling;
        let height = tiling.rows();
        let z_tape = tape(&tiling.z.backward, &tiling.z.circuit);

        for (wave, lines) in by_z.chunks(WAVE).enumerate() {
            let line = |backward: &mut Backward<T>, (place, seeds): (usize, &Vec<T>)| {
                let number = wave * WAVE + place;
                let mut objects = tiling.shared_objects(number / height);
                let mut sink = Sink::new(self.engine.instance);
                objects[tiling.row] = (number % height) as u32;
                self.back(backward, z_tape, &objects, tiling.lane, seeds, &mut sink);
                sink
            };

            let sinks: Vec<_> = lines
                .par_iter()
                .enumerate()
                .with_min_len(16)
                .map_init(|| Backward::new(self.engine), line)
                .collect();
            sinks
                .into_iter()
                .for_each(|mut sink| sink.drain_into(weight, sums));
        }
    }

    /// Adds to the derivatives by some rows of Z, and gives those by X and Y for each outer
    /// assignment.
    fn chunk(
        &self,
        sides: &[(Line<T>, Line<T>)],
        first: usize,
        z: &[Line<T>],
        by_z: &mut [Vec<T>],
    ) -> (Vec<[T; CHUNK]>, Vec<T>) {
        let width = z[0].yes.len();
        let mut by_x = vec![[T::ZERO; CHUNK]; sides.len()];
        let mut by_y = vec![T::ZERO; sides.len() * width];
        vectorised!(self.engine.tuning.arch, |FUSED| {
            for (((x, y), by_x), by_y) in sides.iter().zip(&mut by_x).zip(by_y.chunks_mut(width)) {
                for (row, (z, by_z)) in z.iter().zip(by_z.iter_mut()).enumerate() {
                    let x = (x.yes[first + row], x.no[first + row]);
                    by_x[row] = along::<T, FUSED>(x, &z.yes, &z.no, &y.yes, &y.no, by_z, by_y);
                }
            }
        });
        (by_x, by_y)
    }

    /// Takes the derivatives by a side's factor along one variable back to its atoms.
    fn back(
        &self,
        backward: &mut Backward<T>,
        tape: &Tape,
        objects: &[u32],
        variable: usize,
        seeds: &[T],
        sink: &mut Sink<'_>,
    ) {
        let mut batch = Batch::new(self.kernel);
        let mut objects = objects.to_vec();
        let size = self.tiling.sizes[variable];
        for first in (0..size).step_by(LANES) {
            objects[variable] = first as u32;
            batch.set_run(&objects, variable, LANES.min(size - first));
            let mut lanes = [T::ZERO; LANES];
            lanes[..batch.len].copy_from_slice(&seeds[first..first + batch.len]);
            backward
                .machine
                .run(self.engine.instance, self.kernel, tape, &batch);
            backward.run(self.kernel, tape, &batch, &lanes, sink);
        }
    }
}

/// One row at one outer assignment. Gives the derivative by x.
#[inline(always)]
fn along<T: Real, const FUSED: bool>(
    (x, not_x): (T, T),
    z: &[T],
    not_z: &[T],
    y: &[T],
    not_y: &[T],
    by_z: &mut [T],
    by_y: &mut [T],
) -> T {
    let steps = z.len() / STEP;
    let [z, not_z, y, not_y] =
        [z, not_z, y, not_y].map(|values| &values.as_chunks::<STEP>().0[..steps]);
    let by_z = &mut by_z.as_chunks_mut::<STEP>().0[..steps];
    let by_y = &mut by_y.as_chunks_mut::<STEP>().0[..steps];
    let mut by_x = [T::ZERO; STEP];
    for step in 0..steps {
        // Copies tell the compiler that nothing read here is written here.
        let z = z[step];
        let not_z = not_z[step];
        let y = y[step];
        let not_y = not_y[step];
        let mut for_z = by_z[step];
        let mut for_y = by_y[step];
        for lane in 0..STEP {
            let inverse =
                T::ONE / x.madd::<FUSED>(z[lane].madd::<FUSED>(not_y[lane], not_z[lane]), not_x);
            let over_y = y[lane] * inverse;
            let over_z = z[lane] * inverse;
            by_x[lane] = z[lane].madd::<FUSED>(over_y, by_x[lane]);
            for_z[lane] = x.madd::<FUSED>(over_y, for_z[lane]);
            for_y[lane] = x.madd::<FUSED>(over_z, for_y[lane]);
        }
        (by_z[step], by_y[step]) = (for_z, for_y);
    }
    reduce(&by_x, |a, b| a + b)
}
