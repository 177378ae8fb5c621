//! The quickest sweep: in single precision, with each p taken as 1 − q.
//!
//! That halves the multiplications, but a p near 0 then loses its digits. So
//! [`Summary::doubt`](super::sweep::Summary) bounds the error, and a strip with too much of it is
//! recomputed keeping both p and q.

use pulp::Simd;

use super::cells::{Cells, Sweep};
use super::factor::Term;
use super::shape::prefetch_next;
use super::{Strip, WIDTH};
use crate::engine::vector::Lanes;

/// The most terms of a sum that stay in registers.
pub(super) const TERMS: usize = 4;
/// Rows go to this many products in turn, so that no multiplication waits for the last.
const CHAINS: usize = 4;

/// What a sweep is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Tally,
    /// Every uncertain atom of a fold reads the row, so y is 0 or 1. A fold also needs no sum of q,
    /// and may get a smaller number for it, which is right only where it is tiny.
    Fold,
}

/// Sweeps the cells, whose groundings fail with the sum of `terms`. Gives how often each product
/// was renormalised.
#[inline(always)]
pub(super) fn sweep<S: Simd>(
    simd: S,
    cells: &mut Cells<f32>,
    sweep: &Sweep<'_, f32>,
    terms: &[Term],
    purpose: Purpose,
) -> usize {
    // A lone term has so little arithmetic that it waits for its chains, unless two vectors go down
    // together. Only the widest instructions have the registers for that.
    let is_wide = f32::count::<S>() == WIDTH / 2;
    let is_fold = purpose == Purpose::Fold;
    match *terms {
        [a] if is_wide && is_fold => panels::<S, 1, 2, true>(simd, cells, sweep, [a], 32),
        [a] if is_wide => panels::<S, 1, 2, false>(simd, cells, sweep, [a], 32),
        [a] if is_fold => panels::<S, 1, 1, true>(simd, cells, sweep, [a], 32),
        [a] => panels::<S, 1, 1, false>(simd, cells, sweep, [a], 32),
        // A sum of terms tends to fail more often, and its products to underflow sooner.
        [a, b] => panels::<S, 2, 1, false>(simd, cells, sweep, [a, b], 16),
        [a, b, c] => panels::<S, 3, 1, false>(simd, cells, sweep, [a, b, c], 16),
        [a, b, c, d] => panels::<S, TERMS, 1, false>(simd, cells, sweep, [a, b, c, d], 16),
        _ => unreachable!("a longer sum keeps both p and q"),
    }
}

/// For `K` terms, with `V` vectors abreast.
#[inline(always)]
fn panels<S: Simd, const K: usize, const V: usize, const FOLD: bool>(
    simd: S,
    cells: &mut Cells<f32>,
    sweep: &Sweep<'_, f32>,
    terms: [Term; K],
    factors: usize,
) -> usize {
    let Sweep {
        tiling,
        block,
        column,
        strip,
        ..
    } = *sweep;
    let height = tiling.rows();
    let strips = tiling.lanes().div_ceil(WIDTH);
    let panel = CHAINS * factors;
    let x_planes = tiling.x.planes();
    let y_planes = tiling.y.planes();

    for first in sweep.rows.clone().step_by(panel) {
        let rows = panel.min(sweep.rows.end - first);
        for outer in 0..block.len {
            // Each term's planes. The empty slices are only there to be overwritten.
            let mut x = [&block.x[..0]; K];
            let mut z = [&column[..0]; K];
            let mut y = [&block.y[0]; K];
            for (k, term) in terms.iter().enumerate() {
                x[k] = &block.x[(outer * x_planes + term[0]) * height + first..][..rows];
                z[k] = &column[term[1] * height + first..][..rows];
                y[k] = &block.y[(outer * strips + strip) * y_planes + term[2]];
                prefetch_next(z[k], 0, panel, outer);
            }

            for lane in (0..WIDTH).step_by(V * f32::count::<S>()) {
                descend::<S, K, V, FOLD>(simd, cells, outer * WIDTH, lane, (x, z, y));
            }
        }
    }

    // The number of renormalisations.
    CHAINS * sweep.rows.len().div_ceil(panel)
}

/// Each term's x and z by row, and its y.
type Factors<'a, Y, const K: usize> = ([&'a [f32]; K], [&'a [Strip<f32>]; K], [Y; K]);

/// `V` vectors of cells down one panel. The outer assignment's cells begin at `first`.
#[inline(always)]
fn descend<S: Simd, const K: usize, const V: usize, const FOLD: bool>(
    simd: S,
    cells: &mut Cells<f32>,
    first: usize,
    lane: usize,
    (x, z, y): Factors<'_, &Strip<f32>, K>,
) {
    let mut runs = [Run::<S, K, FOLD>::new(simd, lane, y); V];
    for (vector, run) in runs.iter_mut().enumerate().skip(1) {
        *run = Run::new(simd, lane + vector * f32::count::<S>(), y);
    }

    let rows = x[0].len();
    for step in 0..rows / CHAINS {
        let mut xs = x;
        let mut zs = z;
        for k in 0..K {
            xs[k] = &x[k].as_chunks::<CHAINS>().0[step];
            zs[k] = &z[k].as_chunks::<CHAINS>().0[step];
        }
        for chain in 0..CHAINS {
            for run in &mut runs {
                run.add(simd, chain, (xs, zs), chain);
            }
        }
    }
    for chain in 0..CHAINS - 1 {
        if chain < rows % CHAINS {
            for run in &mut runs {
                run.add(simd, chain, (x, z), rows / CHAINS * CHAINS + chain);
            }
        }
    }

    for run in &runs {
        run.end(simd, cells, first + run.lane);
    }
}

/// q in one row; for a lone term, without its y.
#[inline(always)]
fn failure<S: Simd, const K: usize>(
    simd: S,
    (x, z, y): Factors<'_, S::f32s, K>,
    row: usize,
    lane: usize,
) -> S::f32s {
    let mut sum = simd.splat_f32s(0.0);
    for k in 0..K {
        let part = simd.mul_f32s(
            simd.splat_f32s(x[k][row]),
            f32::load::<S>(&z[k][row].0, lane),
        );
        sum = if K == 1 {
            part
        } else {
            simd.mul_add_e_f32s(part, y[k], sum)
        };
    }
    sum
}

/// One vector of cells on its way down a panel.
#[derive(Clone, Copy)]
struct Run<S: Simd, const K: usize, const FOLD: bool> {
    lane: usize,
    y: [S::f32s; K],
    /// A lone term leaves y out of its sums, and puts it in at the end.
    scale: S::f32s,
    all_hold: [S::f32s; CHAINS],
    some_fails: [S::f32s; CHAINS],
    sums: [S::f32s; 2],
    /// Numbers of one sign are ordered as their bits are, and comparing those leaves the
    /// multipliers free.
    most: S::i32s,
}

impl<S: Simd, const K: usize, const FOLD: bool> Run<S, K, FOLD> {
    #[inline(always)]
    fn new(simd: S, lane: usize, strips: [&Strip<f32>; K]) -> Self {
        let zero = simd.splat_f32s(0.0);
        let one = simd.splat_f32s(1.0);
        let mut y = [zero; K];
        for k in 0..K {
            y[k] = f32::load::<S>(&strips[k].0, lane);
        }

        Self {
            lane,
            y,
            scale: if K == 1 { y[0] } else { one },
            all_hold: [one; CHAINS],
            some_fails: [zero; CHAINS],
            sums: [zero; 2],
            most: bytemuck::cast(zero),
        }
    }

    #[inline(always)]
    fn add(
        &mut self,
        simd: S,
        chain: usize,
        (x, z): ([&[f32]; K], [&[Strip<f32>]; K]),
        row: usize,
    ) {
        let q = failure::<S, K>(simd, (x, z, self.y), row, self.lane);
        let first_failure = simd.mul_f32s(self.all_hold[chain], q);
        self.some_fails[chain] = simd.add_f32s(self.some_fails[chain], first_failure);
        self.all_hold[chain] = match K {
            1 if !FOLD => {
                simd.negate_mul_add_e_f32s(first_failure, self.scale, self.all_hold[chain])
            }
            _ => simd.sub_f32s(self.all_hold[chain], first_failure),
        };

        if !FOLD {
            self.sums[chain % 2] = simd.add_f32s(self.sums[chain % 2], q);
        }
        self.most = simd.max_i32s(self.most, bytemuck::cast(q));
    }

    /// Joins the panel to the cells from `at` on.
    #[inline(always)]
    fn end(&self, simd: S, cells: &mut Cells<f32>, at: usize) {
        let one = simd.splat_f32s(1.0);
        let half = simd.splat_f32s(0.5);
        let mut mantissa = f32::load::<S>(&cells.mantissa.0, at);
        let mut exponent = f32::load::<S>(&cells.exponent.0, at);
        let mut floor = f32::load::<S>(&cells.floor.0, at);
        let mut some_fails = f32::load::<S>(&cells.some_fails.0, at);

        for chain in 0..CHAINS {
            // Of the product and the chance of a failure, the one below a half is the more precise.
            let fails = simd.mul_f32s(self.some_fails[chain], self.scale);
            let none_fails = simd.sub_f32s(one, fails);
            let holds = f32::if_less(simd, [fails, half], none_fails, self.all_hold[chain]);

            mantissa = simd.mul_f32s(mantissa, holds);
            f32::renormalise(simd, 1.0, &mut mantissa, &mut exponent);
            floor = simd.min_f32s(floor, holds);
            some_fails = simd.mul_add_e_f32s(some_fails, holds, fails);
        }
        f32::store::<S>(&mut cells.mantissa.0, at, mantissa);
        f32::store::<S>(&mut cells.exponent.0, at, exponent);
        f32::store::<S>(&mut cells.floor.0, at, floor);
        f32::store::<S>(&mut cells.some_fails.0, at, some_fails);

        let [a, b, c, d] = self.some_fails;
        let sum = match FOLD {
            true => simd.add_f32s(simd.add_f32s(a, b), simd.add_f32s(c, d)),
            false => simd.add_f32s(self.sums[0], self.sums[1]),
        };
        let sum = simd.mul_add_e_f32s(sum, self.scale, f32::load::<S>(&cells.sum.0, at));
        f32::store::<S>(&mut cells.sum.0, at, sum);

        let most = simd.mul_f32s(bytemuck::cast(self.most), self.scale);
        let most = simd.max_f32s(most, f32::load::<S>(&cells.most.0, at));
        f32::store::<S>(&mut cells.most.0, at, most);
    }
}
