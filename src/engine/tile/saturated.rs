//! The sweep of a clause in double precision, which saturated beliefs need.
//!
//! Such beliefs also make many rows idle, since their x is next to 0. So the rows that matter are
//! listed once for a block, and every strip goes down that list.

use pulp::Simd;

use super::cells::{Cells, Sweep};
use super::pack::Block;
use super::shape::prefetch_next;
use super::sweep::{Run, clause};
use super::{Tiling, WIDTH};
use crate::engine::vector::{Lanes, Real};

/// Rows in a panel. Only some are read for each outer assignment, so it is taller than others.
const PANEL: usize = 64;
/// The list is made again once so many times larger an x could be left out.
const OUTDATED: f64 = 1e3;

#[derive(Clone, Copy)]
struct ActiveRow<T> {
    row: usize,
    x: T,
    not_x: T,
}

/// The rows of a block whose x is not negligible.
pub(super) struct ActiveRows<T> {
    /// By panel and outer assignment. Each list has an even length, as a product is renormalised
    /// after every pair.
    rows: Vec<ActiveRow<T>>,
    starts: Vec<usize>,
    /// The number of the block, and the largest x that was left out.
    listed_for: Option<(u64, f64)>,
}

impl<T: Real> ActiveRows<T> {
    pub fn new() -> Self {
        Self {
            rows: Vec::new(),
            starts: Vec::new(),
            listed_for: None,
        }
    }

    /// Makes sure that no row of block `number` is left out whose x is above `negligible`.
    pub fn update(&mut self, tiling: &Tiling, block: &Block<'_, T>, number: u64, negligible: f64) {
        let serves = |(listed, bar): (u64, f64)| {
            listed == number && (bar..=bar * OUTDATED).contains(&negligible)
        };
        if self.listed_for.is_some_and(serves) {
            return;
        }
        self.listed_for = Some((number, negligible));
        self.rows.clear();
        self.starts.clear();

        let height = tiling.rows();
        for first in (0..height).step_by(PANEL) {
            for planes in block.x.chunks(2 * height) {
                self.starts.push(self.rows.len());
                self.list(planes.split_at(height), first, T::of(negligible));
            }
        }
        self.starts.push(self.rows.len());
    }

    /// Lists the panel that begins at the row `first`.
    fn list(&mut self, (x, not_x): (&[T], &[T]), first: usize, negligible: T) {
        let harmless = ActiveRow {
            row: first,
            x: T::ZERO,
            not_x: T::ONE,
        };

        // Which rows are idle cannot be predicted, so each is written and perhaps overwritten.
        let mut kept = [harmless; PANEL + 1];
        let mut len = 0;
        for row in first..x.len().min(first + PANEL) {
            kept[len] = ActiveRow {
                row,
                x: x[row],
                not_x: not_x[row],
            };
            len += usize::from(x[row] > negligible);
        }
        kept[len] = harmless;
        self.rows.extend(&kept[..len.next_multiple_of(2)]);
    }

    fn pairs(&self, list: usize) -> &[[ActiveRow<T>; 2]] {
        self.rows[self.starts[list]..self.starts[list + 1]]
            .as_chunks()
            .0
    }
}

#[inline(always)]
pub(super) fn sweep<T: Lanes, S: Simd, const BY_P: bool>(
    simd: S,
    cells: &mut Cells<T>,
    sweep: &Sweep<'_, T>,
) {
    // Only the widest instructions have the registers for four vectors.
    if T::count::<S>() == WIDTH / 4 {
        panels::<T, S, BY_P, 4>(simd, cells, sweep)
    } else {
        panels::<T, S, BY_P, 2>(simd, cells, sweep)
    }
}

/// With `V` vectors abreast.
#[inline(always)]
fn panels<T: Lanes, S: Simd, const BY_P: bool, const V: usize>(
    simd: S,
    cells: &mut Cells<T>,
    sweep: &Sweep<'_, T>,
) {
    let outers = sweep.block.len;
    let (z, not_z) = sweep.column.split_at(sweep.tiling.rows());
    cells.renormalisations.fill(0);

    for panel in sweep.rows.start / PANEL..sweep.rows.end.div_ceil(PANEL) {
        for outer in 0..outers {
            let pairs = sweep.active.pairs(panel * outers + outer);
            cells.renormalisations[outer] += pairs.len();
            for plane in [z, not_z] {
                prefetch_next(plane, panel * PANEL, PANEL, outer);
            }
            for lane in (0..WIDTH).step_by(V * T::count::<S>()) {
                descend::<T, S, BY_P, V>(simd, cells, sweep, outer, lane, pairs);
            }
        }
    }
}

#[inline(always)]
fn descend<T: Lanes, S: Simd, const BY_P: bool, const V: usize>(
    simd: S,
    cells: &mut Cells<T>,
    sweep: &Sweep<'_, T>,
    outer: usize,
    first_lane: usize,
    pairs: &[[ActiveRow<T>; 2]],
) {
    let strips = sweep.tiling.lanes().div_ceil(WIDTH);
    let y = &sweep.block.y[2 * (outer * strips + sweep.strip)..][..2];
    let (z, not_z) = sweep.column.split_at(sweep.tiling.rows());
    let lane = |vector: usize| first_lane + vector * T::count::<S>();

    let mut runs = [Run::<T, S>::begin(simd, cells, outer * WIDTH + first_lane); V];
    let mut not_y = [T::splat(simd, T::ZERO); V];
    for vector in 0..V {
        runs[vector] = Run::begin(simd, cells, outer * WIDTH + lane(vector));
        not_y[vector] = T::load::<S>(&y[1].0, lane(vector));
    }

    for pair in pairs {
        for active in pair {
            let x = [T::splat(simd, active.x), T::splat(simd, active.not_x)];
            let strips = [&z[active.row], &not_z[active.row]];
            for vector in 0..V {
                let chances = clause(simd, x, strips, lane(vector), not_y[vector]);
                runs[vector].add::<BY_P>(simd, chances);
            }
        }
        for run in &mut runs {
            run.renormalise(simd);
        }
    }

    for (vector, run) in runs.into_iter().enumerate() {
        let scale = T::load::<S>(&y[0].0, lane(vector));
        run.end::<BY_P>(simd, cells, outer * WIDTH + lane(vector), scale);
    }
}
