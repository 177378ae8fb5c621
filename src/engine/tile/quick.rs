//! The quickest sweep: in single precision, with each p taken as 1 − q.
//!
//! That halves the multiplications, but a p near 0 then loses its digits. So
//! [`Summary::doubt`](super::sweep::Summary) bounds the error, and a strip with too much of it is
//! recomputed keeping both p and q.

use pulp::Simd;

use super::cells::{Cells, Sweep};
use super::factor::Term;
use super::{Strip, WIDTH};
use crate::engine::vector::Lanes;

/// The most terms of a sum that stay in registers.
pub(super) const TERMS: usize = 4;
/// Rows go to this many products in turn, so that no multiplication waits for the last.
const CHAINS: usize = 4;

/// Sweeps the cells, whose groundings fail with the sum of `terms`. Gives how often each product
/// was renormalised.
#[inline(always)]
pub(super) fn sweep<S: Simd>(
    simd: S,
    cells: &mut Cells<f32>,
    sweep: &Sweep<'_, f32>,
    terms: &[Term],
) -> usize {
    match *terms {
        [a] => panels::<S, 1>(simd, cells, sweep, [a], 32),
        // A sum of terms tends to fail more often, and its products to underflow sooner.
        [a, b] => panels::<S, 2>(simd, cells, sweep, [a, b], 16),
        [a, b, c] => panels::<S, 3>(simd, cells, sweep, [a, b, c], 16),
        [a, b, c, d] => panels::<S, TERMS>(simd, cells, sweep, [a, b, c, d], 16),
        _ => unreachable!("a longer sum keeps both p and q"),
    }
}

#[inline(always)]
fn panels<S: Simd, const K: usize>(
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
            }

            for vector in 0..WIDTH / f32::count::<S>() {
                descend(
                    simd,
                    cells,
                    outer * WIDTH,
                    vector * f32::count::<S>(),
                    (x, z, y),
                );
            }
        }
    }

    // The number of renormalisations.
    CHAINS * sweep.rows.len().div_ceil(panel)
}

/// Each term's x and z by row, and its y.
type Factors<'a, Y, const K: usize> = ([&'a [f32]; K], [&'a [Strip<f32>]; K], [Y; K]);

/// One vector of cells down one panel.
#[inline(always)]
fn descend<S: Simd, const K: usize>(
    simd: S,
    cells: &mut Cells<f32>,
    first: usize,
    lane: usize,
    (x, z, y): Factors<'_, &Strip<f32>, K>,
) {
    let zero = simd.splat_f32s(0.0);
    let one = simd.splat_f32s(1.0);
    let at = first + lane;
    let mut ys = [zero; K];
    (0..K).for_each(|k| ys[k] = f32::load::<S>(&y[k].0, lane));
    // A lone term leaves y out of its sums, and puts it in at the end.
    let scale = if K == 1 { ys[0] } else { one };
    let mut run = Run::<S> {
        all_hold: [one; CHAINS],
        some_fails: [zero; CHAINS],
        sums: [zero; 2],
        most: bytemuck::cast(zero),
    };
    let rows = x[0].len();
    for step in 0..rows / CHAINS {
        let mut xs = x;
        let mut zs = z;
        (0..K).for_each(|k| {
            (xs[k], zs[k]) = (
                &x[k].as_chunks::<CHAINS>().0[step],
                &z[k].as_chunks::<CHAINS>().0[step],
            )
        });
        for chain in 0..CHAINS {
            run.add::<K>(
                simd,
                chain,
                failure::<S, K>(simd, (xs, zs, ys), chain, lane),
                scale,
            );
        }
    }
    for chain in 0..CHAINS - 1 {
        if chain < rows % CHAINS {
            run.add::<K>(
                simd,
                chain,
                failure::<S, K>(simd, (x, z, ys), rows / CHAINS * CHAINS + chain, lane),
                scale,
            );
        }
    }

    let mut mantissa = f32::load::<S>(&cells.mantissa.0, at);
    let mut exponent = f32::load::<S>(&cells.exponent.0, at);
    let mut floor = f32::load::<S>(&cells.floor.0, at);
    let mut some_fails = f32::load::<S>(&cells.some_fails.0, at);
    for chain in 0..CHAINS {
        let fails = simd.mul_f32s(run.some_fails[chain], scale);
        let holds = f32::if_less(
            simd,
            [fails, simd.splat_f32s(0.5)],
            simd.sub_f32s(one, fails),
            run.all_hold[chain],
        );
        (mantissa, floor) = (simd.mul_f32s(mantissa, holds), simd.min_f32s(floor, holds));
        f32::renormalise(simd, &mut mantissa, &mut exponent);
        some_fails = simd.mul_add_e_f32s(some_fails, holds, fails);
    }
    let sum = simd.mul_add_e_f32s(
        simd.add_f32s(run.sums[0], run.sums[1]),
        scale,
        f32::load::<S>(&cells.sum.0, at),
    );
    let most = simd.max_f32s(
        simd.mul_f32s(bytemuck::cast(run.most), scale),
        f32::load::<S>(&cells.most.0, at),
    );
    let Cells {
        mantissa: a,
        exponent: b,
        floor: c,
        some_fails: d,
        sum: e,
        most: f,
        ..
    } = cells;
    for (plane, value) in [
        (a, mantissa),
        (b, exponent),
        (c, floor),
        (d, some_fails),
        (e, sum),
        (f, most),
    ] {
        f32::store::<S>(&mut plane.0, at, value);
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

struct Run<S: Simd> {
    all_hold: [S::f32s; CHAINS],
    some_fails: [S::f32s; CHAINS],
    sums: [S::f32s; 2],
    /// Numbers of one sign are ordered as their bits are, and comparing those leaves the
    /// multipliers free.
    most: S::i32s,
}

impl<S: Simd> Run<S> {
    #[inline(always)]
    fn add<const K: usize>(&mut self, simd: S, chain: usize, q: S::f32s, scale: S::f32s) {
        let first_failure = simd.mul_f32s(self.all_hold[chain], q);
        self.some_fails[chain] = simd.add_f32s(self.some_fails[chain], first_failure);
        self.all_hold[chain] = match K {
            1 => simd.negate_mul_add_e_f32s(first_failure, scale, self.all_hold[chain]),
            _ => simd.sub_f32s(self.all_hold[chain], first_failure),
        };
        self.sums[chain % 2] = simd.add_f32s(self.sums[chain % 2], q);
        self.most = simd.max_i32s(self.most, bytemuck::cast(q));
    }
}
