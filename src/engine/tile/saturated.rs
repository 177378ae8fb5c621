//! The sweep of a clause in double precision, which saturated beliefs need.
//!
//! Such beliefs also make many rows idle, since their x is next to 0. So the rows that matter are
//! listed once for a block, and every strip goes down that list.
//!
//! Where failures are common, their sum needs no small q to be precise. The sweep is then *coarse*:
//! it takes q as 1 − p, and so reads only one of Z's two planes.

use pulp::Simd;

use super::cells::{Cells, Sweep};
use super::pack::Block;
use super::shape::prefetch_next;
use super::sweep::{Run, clause};
use super::{Tiling, WIDTH};
use crate::engine::vector::{Lanes, Real};

/// Strips of Z in a panel. Only some are read for each outer assignment, so it is larger than others.
const PANEL_STRIPS: usize = 128;
/// The factors between two renormalisations. To have room for them, a product is kept 2^`LIFT` times
/// too large.
const FACTORS: usize = 4;
const LIFT: usize = 1000;
/// A coarse sum of q is off by up to 4e-15 for each grounding. That is harmless once an x of this
/// size is, since the bar for leaving one out is so strict.
const COARSE_FROM: f64 = 1e-16;
/// The list is made again once so many times larger an x could be left out.
const OUTDATED: f64 = 1e3;

#[derive(Clone, Copy)]
struct ActiveRow<T> {
    row: usize,
    x: T,
    not_x: T,
}

/// What a sweep may leave out.
#[derive(Clone, Copy)]
pub(super) struct Leeway {
    /// The largest x of a row that does not count.
    negligible: f64,
    is_coarse: bool,
}

impl Leeway {
    /// Only a sweep [by p](Sweep::by_p) can rank its cells without q.
    pub fn new(negligible: f64, by_p: bool) -> Self {
        Self {
            negligible,
            is_coarse: by_p && negligible >= COARSE_FROM,
        }
    }

    /// Rows in a panel.
    fn panel(self) -> usize {
        let planes = if self.is_coarse { 1 } else { 2 };
        PANEL_STRIPS / planes
    }
}

/// The rows of a block whose x is not negligible.
pub(super) struct ActiveRows<T> {
    /// By panel and outer assignment. Each list is padded to a multiple of [`FACTORS`].
    rows: Vec<ActiveRow<T>>,
    starts: Vec<usize>,
    /// The number of the block, and the leeway that its rows were listed with.
    number: Option<u64>,
    leeway: Leeway,
}

impl<T: Real> ActiveRows<T> {
    pub fn new() -> Self {
        Self {
            rows: Vec::new(),
            starts: Vec::new(),
            number: None,
            leeway: Leeway::new(0.0, false),
        }
    }

    /// Makes sure that the list for block `number` takes no more than this `leeway`.
    pub fn update(&mut self, tiling: &Tiling, block: &Block<'_, T>, number: u64, leeway: Leeway) {
        let bar = self.leeway.negligible;
        let serves = self.number == Some(number)
            && self.leeway.is_coarse == leeway.is_coarse
            && (bar..=bar * OUTDATED).contains(&leeway.negligible);
        if serves {
            return;
        }
        self.number = Some(number);
        self.leeway = leeway;
        self.rows.clear();
        self.starts.clear();

        let height = tiling.rows();
        for first in (0..height).step_by(leeway.panel()) {
            for planes in block.x.chunks(2 * height) {
                self.starts.push(self.rows.len());
                self.list(planes.split_at(height), first);
            }
        }
        self.starts.push(self.rows.len());
    }

    /// Lists the panel that begins at the row `first`.
    fn list(&mut self, (x, not_x): (&[T], &[T]), first: usize) {
        let negligible = T::of(self.leeway.negligible);
        let harmless = ActiveRow {
            row: first,
            x: T::ZERO,
            not_x: T::ONE,
        };

        // Which rows are idle cannot be predicted, so each is written and perhaps overwritten.
        let mut kept = [harmless; PANEL_STRIPS + 1];
        let mut len = 0;
        for row in first..x.len().min(first + self.leeway.panel()) {
            kept[len] = ActiveRow {
                row,
                x: x[row],
                not_x: not_x[row],
            };
            len += usize::from(x[row] > negligible);
        }
        kept[len] = harmless;
        self.rows.extend(&kept[..len.next_multiple_of(FACTORS)]);
    }

    fn of(&self, list: usize) -> &[ActiveRow<T>] {
        &self.rows[self.starts[list]..self.starts[list + 1]]
    }
}

#[inline(always)]
pub(super) fn sweep<T: Lanes, S: Simd>(simd: S, cells: &mut Cells<T>, sweep: &Sweep<'_, T>) {
    match (sweep.by_p, sweep.active.leeway.is_coarse) {
        (true, true) => abreast::<T, S, true, true>(simd, cells, sweep),
        (true, false) => abreast::<T, S, true, false>(simd, cells, sweep),
        (false, _) => abreast::<T, S, false, false>(simd, cells, sweep),
    }
}

#[inline(always)]
fn abreast<T: Lanes, S: Simd, const BY_P: bool, const COARSE: bool>(
    simd: S,
    cells: &mut Cells<T>,
    sweep: &Sweep<'_, T>,
) {
    // Only the widest instructions have the registers for four vectors.
    if T::count::<S>() == WIDTH / 4 {
        panels::<T, S, BY_P, COARSE, 4>(simd, cells, sweep)
    } else {
        panels::<T, S, BY_P, COARSE, 2>(simd, cells, sweep)
    }
}

/// With `V` vectors abreast.
#[inline(always)]
fn panels<T: Lanes, S: Simd, const BY_P: bool, const COARSE: bool, const V: usize>(
    simd: S,
    cells: &mut Cells<T>,
    sweep: &Sweep<'_, T>,
) {
    let outers = sweep.block.len;
    let height = sweep.active.leeway.panel();
    let (z, not_z) = sweep.column.split_at(sweep.tiling.rows());
    cells.biases.fill(0);

    for panel in sweep.rows.start / height..sweep.rows.end.div_ceil(height) {
        for outer in 0..outers {
            let rows = sweep.active.of(panel * outers + outer);
            cells.biases[outer] += rows.len() / FACTORS * (T::BIAS + LIFT);
            prefetch_next(not_z, panel * height, height, outer);
            if !COARSE {
                prefetch_next(z, panel * height, height, outer);
            }
            for lane in (0..WIDTH).step_by(V * T::count::<S>()) {
                descend::<T, S, BY_P, COARSE, V>(simd, cells, sweep, outer, lane, rows);
            }
        }
    }
}

#[inline(always)]
fn descend<T: Lanes, S: Simd, const BY_P: bool, const COARSE: bool, const V: usize>(
    simd: S,
    cells: &mut Cells<T>,
    sweep: &Sweep<'_, T>,
    outer: usize,
    first_lane: usize,
    rows: &[ActiveRow<T>],
) {
    let strips = sweep.tiling.lanes().div_ceil(WIDTH);
    let planes = &sweep.block.y[2 * (outer * strips + sweep.strip)..][..2];
    let (z, not_z) = sweep.column.split_at(sweep.tiling.rows());
    let lane = |vector: usize| first_lane + vector * T::count::<S>();
    let [zero, one] = [T::ZERO, T::ONE].map(|value| T::splat(simd, value));
    let lift = T::of(2f64.powi(LIFT as i32));

    let mut runs = [Run::<T, S>::begin(simd, cells, outer * WIDTH + first_lane); V];
    let mut y = [zero; V];
    let mut not_y = [zero; V];
    for vector in 0..V {
        let mut run = Run::begin(simd, cells, outer * WIDTH + lane(vector));
        run.all_hold = T::times(simd, run.all_hold, T::splat(simd, lift));
        runs[vector] = run;
        y[vector] = T::load::<S>(&planes[0].0, lane(vector));
        not_y[vector] = T::load::<S>(&planes[1].0, lane(vector));
    }

    // One row at a time. Given a group of them, the compiler starts on all and runs out of registers.
    for (done, active) in (1..).zip(rows) {
        let x = [T::splat(simd, active.x), T::splat(simd, active.not_x)];
        let not_z = &not_z[active.row];
        for vector in 0..V {
            let chances = if COARSE {
                // p = ¬x + x(¬y + y·¬z), and the run sums that in place of q.
                let not_z = T::load::<S>(&not_z.0, lane(vector));
                let rest = T::fused(simd, y[vector], not_z, not_y[vector]);
                let holds = T::fused(simd, x[0], rest, x[1]);
                (holds, holds)
            } else {
                let strips = [&z[active.row], not_z];
                clause(simd, x, strips, lane(vector), not_y[vector])
            };
            runs[vector].add::<BY_P>(simd, chances);
        }

        if done % FACTORS == 0 {
            for run in &mut runs {
                T::renormalise(simd, lift, &mut run.all_hold, &mut run.exponent);
            }
        }
    }

    let count = T::splat(simd, T::of(rows.len() as f64));
    for (vector, mut run) in runs.into_iter().enumerate() {
        run.all_hold = T::times(simd, run.all_hold, T::splat(simd, T::ONE / lift));
        if COARSE {
            run.sum = T::most(simd, T::minus(simd, count, run.sum), zero);
        }
        let scale = if COARSE { one } else { y[vector] };
        run.end::<BY_P>(simd, cells, outer * WIDTH + lane(vector), scale);
    }
}
