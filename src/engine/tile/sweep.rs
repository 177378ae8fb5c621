//! The innermost loops: one strip of lanes, down the rows of a cell, for every outer assignment of
//! a block.
//!
//! ```text
//!                 lanes: a strip has WIDTH of them
//!                 y[outer, lane]
//!               +----------------+ -+
//! x[outer, row] | z[row, lane]   |  | a panel: PANEL rows, which stay in the cache
//!               +----------------+ -+
//!               | ...            |
//! ```
//!
//! An *outer* assignment binds every variable but the row's and the lane's, and a *block* is up to
//! `BLOCK` of them. A *cell* is one lane under one outer assignment, taken down the rows. A side has
//! one *plane* for each of its factors, and a [`Term`] names a plane of x, of z and of y.
//!
//! A cell takes one logarithm, of the product of its p. In single precision that product cannot
//! tell small losses from none, so the chance that some grounding fails is kept beside it:
//! `Q += P·q; P *= p`.

use pulp::{Arch, Simd, WithSimd};

use super::cells::{Cells, Plane, Sweep};
use super::factor::{Factorisation, Term};
use super::quick::Purpose;
use super::{BLOCK, PANEL, Strip, WIDTH, quick, saturated};
use crate::engine::vector::{Lanes, Real};
use crate::engine::vector::{reduce, vectorised};

/// In double precision several factors are taken between renormalisations, so each must be at least
/// this.
const DOUBLE_FLOOR: f64 = 1e-150;

/// A cell whose q sum to less than this has that sum for its loss.
const LINEAR: f64 = 1e-7;

/// What a strip's cells come to.
pub(super) struct Summary {
    /// Without the cells that underflowed, which the caller must score again.
    pub loss: f64,
    /// Σ q, over all the cells.
    pub sum: f64,
    /// The largest q. It means nothing after a sweep [by p](Sweep::by_p).
    pub most: f64,
    /// The least p. In single precision it means something only after a sweep by p.
    pub least: f64,
    pub underflow: bool,
    /// Σ q / p, at most, if no q is within 1e-9 of 1 and the sweep was not by p. A
    /// [quick](super::quick) sweep errs by a few roundings of this.
    pub doubt: f64,
}

impl<T: Lanes> Cells<T> {
    pub fn new() -> Box<Self> {
        let plane = || Plane([T::ZERO; (BLOCK + 1) * WIDTH]);
        let panel = [Strip([T::ZERO; WIDTH]); PANEL];
        Box::new(Self {
            loss: plane(),
            sum: plane(),
            most: plane(),
            least: plane(),
            floor: plane(),
            mantissa: plane(),
            exponent: plane(),
            some_fails: plane(),
            biases: [0; BLOCK],
            holds: panel,
            fails: panel,
        })
    }

    #[inline(always)]
    pub fn underflowed(floor: T) -> bool {
        floor
            < if T::SINGLE {
                T::FLOOR
            } else {
                T::of(DOUBLE_FLOOR)
            }
    }

    #[inline(never)]
    pub fn sweep(&mut self, arch: Arch, sweep: &Sweep<'_, T>) -> Summary {
        self.clear(sweep);
        arch.dispatch(Call(self, sweep));
        vectorised!(arch, |FUSED| self.finish::<FUSED>(sweep))
    }

    fn clear(&mut self, sweep: &Sweep<'_, T>) {
        let used = sweep.block.len * WIDTH;
        [&mut self.sum, &mut self.exponent, &mut self.some_fails]
            .into_iter()
            .for_each(|plane| plane.0[..used].fill(T::ZERO));
        [&mut self.mantissa, &mut self.floor]
            .into_iter()
            .for_each(|plane| plane.0[..used].fill(T::ONE));
        if sweep.by_p {
            self.least.0[..used].fill(T::ONE)
        } else {
            self.most.0[..used].fill(T::ZERO)
        }
    }

    /// A cell's share of [`Summary::doubt`].
    #[inline(always)]
    fn doubt(&self, cell: usize) -> T {
        self.sum.0[cell] / (T::ONE - self.most.0[cell]).larger(T::of(1e-9))
    }

    #[inline(always)]
    fn finish<const FUSED: bool>(&mut self, sweep: &Sweep<'_, T>) -> Summary {
        // The `min` changes nothing, but lets the compiler drop the checks of bounds.
        let cells = sweep.block.len.min(BLOCK) * WIDTH;
        self.blank_spare_lanes(sweep, cells);
        let underflow = self.take_logarithms::<FUSED>(cells);

        let mut doubts = [T::ZERO; WIDTH];
        for outer in 0..cells / WIDTH {
            for (lane, doubt) in doubts.iter_mut().enumerate() {
                *doubt = *doubt + self.doubt(outer * WIDTH + lane);
            }
        }

        Summary {
            doubt: reduce(&doubts, |a, b| a + b).wide(),
            loss: reduce(&self.loss.0[..cells], |a, b| a + b).wide(),
            sum: reduce(&self.sum.0[..cells], |a, b| a + b).wide(),
            most: reduce(&self.most.0[..cells], T::larger).wide(),
            least: reduce(&self.least.0[..cells], T::smaller).wide(),
            underflow,
        }
    }

    /// Makes the lanes past the tile's edge count for nothing. Their products can stay, since a
    /// cell whose q sum to 0 has that for its loss.
    #[inline(always)]
    fn blank_spare_lanes(&mut self, sweep: &Sweep<'_, T>, cells: usize) {
        let lanes = sweep.tiling.lanes() - sweep.strip * WIDTH;
        if lanes >= WIDTH {
            return;
        }
        for first in (0..cells).step_by(WIDTH) {
            for (plane, nothing) in [
                (&mut self.sum, T::ZERO),
                (&mut self.most, T::ZERO),
                (&mut self.least, T::ONE),
                (&mut self.floor, T::ONE),
            ] {
                plane.0[first + lanes..first + WIDTH].fill(nothing);
            }
        }
    }

    /// Turns each cell's product into its loss. Returns whether any underflowed, and so was given 0.
    #[inline(always)]
    fn take_logarithms<const FUSED: bool>(&mut self, cells: usize) -> bool {
        let mut floors = [T::ONE; WIDTH];
        for outer in 0..cells / WIDTH {
            let bias = T::of(self.biases[outer] as f64);
            for (lane, floor) in floors.iter_mut().enumerate() {
                let cell = outer * WIDTH + lane;
                self.loss.0[cell] = self.cell_loss::<FUSED>(cell, bias);
                *floor = floor.smaller(self.floor.0[cell]);
            }
        }
        Self::underflowed(reduce(&floors, T::smaller))
    }

    #[inline(always)]
    fn cell_loss<const FUSED: bool>(&self, cell: usize, bias: T) -> T {
        let exponent = self.exponent.0[cell].exponent() - bias;
        // Double precision keeps no such chance. With 1 in its place, the product is used.
        let some_fails = if T::SINGLE {
            self.some_fails.0[cell]
        } else {
            T::ONE
        };
        let loss = T::loss::<FUSED>(self.mantissa.0[cell], exponent, some_fails);

        let sum = self.sum.0[cell];
        let loss = if sum < T::of(LINEAR) { sum } else { loss };
        if Self::underflowed(self.floor.0[cell]) {
            T::ZERO
        } else {
            loss
        }
    }
}

impl Cells<f32> {
    /// A bound on a cell's Σ q / p that needs no sum of q. As a multiple of a grounding's loss, q / p
    /// is largest at the worst grounding.
    #[inline(always)]
    pub fn doubt_by_loss<const FUSED: bool>(&self, cell: usize) -> f32 {
        let q = self.most.0[cell].larger(f32::EPSILON);
        let p = 1.0 - q;
        self.loss.0[cell] * q / (p * f32::loss::<FUSED>(p, 0.0, q))
    }

    /// `terms` are those of q, and `sweep` must not ask for the least p.
    #[inline(never)]
    pub fn sweep_quickly(
        &mut self,
        arch: Arch,
        sweep: &Sweep<'_, f32>,
        terms: &[Term],
        purpose: Purpose,
    ) -> Summary {
        struct Quick<'a>(&'a mut Cells<f32>, &'a Sweep<'a, f32>, &'a [Term], Purpose);

        impl WithSimd for Quick<'_> {
            type Output = usize;

            #[inline(always)]
            fn with_simd<S: Simd>(self, simd: S) -> usize {
                quick::sweep(simd, self.0, self.1, self.2, self.3)
            }
        }

        self.clear(sweep);
        let renormalisations = arch.dispatch(Quick(self, sweep, terms, purpose));
        self.biases.fill(renormalisations * f32::BIAS);
        vectorised!(arch, |FUSED| self.finish::<FUSED>(sweep))
    }
}

struct Call<'a, T>(&'a mut Cells<T>, &'a Sweep<'a, T>);

impl<T: Lanes> WithSimd for Call<'_, T> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(cells, sweep) = self;
        let used = sweep.block.len * WIDTH;
        let is_saturated = !T::SINGLE && matches!(sweep.tiling.form, Factorisation::Product);
        match (is_saturated, sweep.by_p) {
            (true, _) => saturated::sweep(simd, cells, sweep),
            (false, true) => panels::<T, S, true>(simd, cells, sweep),
            (false, false) => panels::<T, S, false>(simd, cells, sweep),
        }

        // In double precision the floor is the least p.
        if !T::SINGLE {
            cells.least.0[..used].copy_from_slice(&cells.floor.0[..used]);
        }
    }
}

#[inline(always)]
fn panels<T: Lanes, S: Simd, const BY_P: bool>(
    simd: S,
    cells: &mut Cells<T>,
    sweep: &Sweep<'_, T>,
) {
    let Sweep {
        tiling,
        block,
        column,
        strip,
        ..
    } = *sweep;
    let height = tiling.rows();
    let strips = tiling.lanes().div_ceil(WIDTH);
    let count = T::count::<S>();
    let x_planes = tiling.x.planes();
    let y_planes = tiling.y.planes();

    // As `descend` and `Run::end` make them. `PANEL` is even, so only the last pair is short.
    let renormalisations = sweep.rows.len().div_ceil(if T::SINGLE { PANEL } else { 2 });
    cells.biases.fill(renormalisations * T::BIAS);

    for first in sweep.rows.clone().step_by(PANEL) {
        let rows = PANEL.min(sweep.rows.end - first);
        let z = &column[first..];
        for outer in 0..block.len {
            let x = &block.x[outer * x_planes * height + first..];
            let y = &block.y[(outer * strips + strip) * y_planes..][..y_planes];
            if let Factorisation::Sum { holds, fails } = &tiling.form {
                add_terms::<T, S>(simd, &mut cells.holds[..rows], holds, (x, height), z, y);
                add_terms::<T, S>(simd, &mut cells.fails[..rows], fails, (x, height), z, y);
            }

            // Two vectors go down together, so that neither waits for its own multiplications.
            for pair in 0..WIDTH / (2 * count) {
                let lanes = [2 * pair * count, (2 * pair + 1) * count];
                let at = [outer * WIDTH + lanes[0], outer * WIDTH + lanes[1]];
                let mut runs = [
                    Run::<T, S>::begin(simd, cells, at[0]),
                    Run::<T, S>::begin(simd, cells, at[1]),
                ];

                // A clause's y is the same in every row, so its q is scaled by y only at the end.
                let mut scales = [T::splat(simd, T::ONE); 2];
                if T::SINGLE && matches!(tiling.form, Factorisation::Product) {
                    scales = [
                        T::load::<S>(&y[0].0, lanes[0]),
                        T::load::<S>(&y[0].0, lanes[1]),
                    ];
                    let not_y = [
                        T::load::<S>(&y[1].0, lanes[0]),
                        T::load::<S>(&y[1].0, lanes[1]),
                    ];
                    let source = Product {
                        x: &x[..rows],
                        not_x: &x[height..][..rows],
                        z: &z[..rows],
                        not_z: &z[height..][..rows],
                        not_y,
                        lanes,
                    };
                    descend::<T, S, BY_P>(simd, &mut runs, rows, &source);
                } else {
                    let source = Summed {
                        holds: &cells.holds[..rows],
                        fails: &cells.fails[..rows],
                        lanes,
                    };
                    descend::<T, S, BY_P>(simd, &mut runs, rows, &source);
                }

                let [left, right] = runs;
                left.end::<BY_P>(simd, cells, at[0], scales[0]);
                right.end::<BY_P>(simd, cells, at[1], scales[1]);
            }
        }
    }
}

#[inline(always)]
fn add_terms<T: Lanes, S: Simd>(
    simd: S,
    sums: &mut [Strip<T>],
    terms: &[Term],
    (x, height): (&[T], usize),
    z: &[Strip<T>],
    y: &[Strip<T>],
) {
    for (index, term) in terms.iter().enumerate() {
        let [x_plane, z_plane, y_plane] = *term;
        let y = y[y_plane];
        for ((sum, &x), z) in sums
            .iter_mut()
            .zip(&x[x_plane * height..])
            .zip(&z[z_plane * height..])
        {
            let x = T::splat(simd, x);
            for vector in 0..WIDTH / T::count::<S>() {
                let lane = vector * T::count::<S>();
                let part = T::times(simd, x, T::load::<S>(&z.0, lane));
                let y = T::load::<S>(&y.0, lane);
                let total = if index == 0 {
                    T::times(simd, part, y)
                } else {
                    T::fused(simd, part, y, T::load::<S>(&sum.0, lane))
                };
                T::store::<S>(&mut sum.0, lane, total);
            }
        }
    }
}

/// Gives p, and q up to a factor that is the same in every row, for one of two vectors.
trait Source<T: Lanes, S: Simd> {
    fn at(&self, simd: S, row: usize, side: usize) -> (T::Vector<S>, T::Vector<S>);
}

struct Product<'a, T: Lanes, S: Simd> {
    x: &'a [T],
    not_x: &'a [T],
    z: &'a [Strip<T>],
    not_z: &'a [Strip<T>],
    not_y: [T::Vector<S>; 2],
    lanes: [usize; 2],
}

impl<T: Lanes, S: Simd> Source<T, S> for Product<'_, T, S> {
    #[inline(always)]
    fn at(&self, simd: S, row: usize, side: usize) -> (T::Vector<S>, T::Vector<S>) {
        let x = [T::splat(simd, self.x[row]), T::splat(simd, self.not_x[row])];
        let z = [&self.z[row], &self.not_z[row]];
        clause(simd, x, z, self.lanes[side], self.not_y[side])
    }
}

/// A clause's p, and its q without y. `x` and `z` each come with their complement.
#[inline(always)]
pub(super) fn clause<T: Lanes, S: Simd>(
    simd: S,
    [x, not_x]: [T::Vector<S>; 2],
    [z, not_z]: [&Strip<T>; 2],
    lane: usize,
    not_y: T::Vector<S>,
) -> (T::Vector<S>, T::Vector<S>) {
    let z = T::load::<S>(&z.0, lane);
    let not_z = T::load::<S>(&not_z.0, lane);

    // p = 1 − xzy = ¬x + x(¬z + z·¬y), in which nothing cancels.
    let holds = T::fused(simd, x, T::fused(simd, z, not_y, not_z), not_x);
    (holds, T::times(simd, x, z))
}

struct Summed<'a, T> {
    holds: &'a [Strip<T>],
    fails: &'a [Strip<T>],
    lanes: [usize; 2],
}

impl<T: Lanes, S: Simd> Source<T, S> for Summed<'_, T> {
    #[inline(always)]
    fn at(&self, _simd: S, row: usize, side: usize) -> (T::Vector<S>, T::Vector<S>) {
        (
            T::load::<S>(&self.holds[row].0, self.lanes[side]),
            T::load::<S>(&self.fails[row].0, self.lanes[side]),
        )
    }
}

#[inline(always)]
fn descend<T: Lanes, S: Simd, const BY_P: bool>(
    simd: S,
    runs: &mut [Run<T, S>; 2],
    rows: usize,
    source: &impl Source<T, S>,
) {
    let [left, right] = runs;
    let mut row = 0;
    while row < rows {
        left.add::<BY_P>(simd, source.at(simd, row, 0));
        right.add::<BY_P>(simd, source.at(simd, row, 1));
        row += 1;
        if !T::SINGLE {
            if row < rows {
                left.add::<BY_P>(simd, source.at(simd, row, 0));
                right.add::<BY_P>(simd, source.at(simd, row, 1));
                row += 1;
            }
            left.renormalise(simd);
            right.renormalise(simd);
        }
    }
}

/// One vector of cells on its way down a panel.
#[derive(Clone, Copy)]
pub(super) struct Run<T: Lanes, S: Simd> {
    pub all_hold: T::Vector<S>,
    pub exponent: T::Vector<S>,
    some_fails: T::Vector<S>,
    pub sum: T::Vector<S>,
    most: T::Vector<S>,
    least: T::Vector<S>,
}

impl<T: Lanes, S: Simd> Run<T, S> {
    #[inline(always)]
    pub fn begin(simd: S, cells: &Cells<T>, at: usize) -> Self {
        let zero = T::splat(simd, T::ZERO);
        let one = T::splat(simd, T::ONE);
        let all_hold = if T::SINGLE {
            one
        } else {
            T::load::<S>(&cells.mantissa.0, at)
        };
        Self {
            all_hold,
            exponent: T::load::<S>(&cells.exponent.0, at),
            some_fails: zero,
            sum: zero,
            most: zero,
            least: one,
        }
    }

    #[inline(always)]
    pub fn add<const BY_P: bool>(&mut self, simd: S, (p, q): (T::Vector<S>, T::Vector<S>)) {
        if T::SINGLE {
            self.some_fails = T::fused(simd, self.all_hold, q, self.some_fails);
        }
        self.all_hold = T::times(simd, self.all_hold, p);
        self.sum = T::plus(simd, self.sum, q);
        if BY_P || !T::SINGLE {
            self.least = T::least(simd, self.least, p);
        }
        if !BY_P {
            self.most = T::most(simd, self.most, q);
        }
    }

    #[inline(always)]
    fn renormalise(&mut self, simd: S) {
        T::renormalise(simd, T::ONE, &mut self.all_hold, &mut self.exponent);
    }

    #[inline(always)]
    pub fn end<const BY_P: bool>(
        mut self,
        simd: S,
        cells: &mut Cells<T>,
        at: usize,
        scale: T::Vector<S>,
    ) {
        let floor = if T::SINGLE {
            self.multiply_in_panel(simd, cells, at, scale)
        } else {
            self.least
        };
        T::store::<S>(&mut cells.mantissa.0, at, self.all_hold);
        T::store::<S>(&mut cells.exponent.0, at, self.exponent);

        let floor = T::least(simd, floor, T::load::<S>(&cells.floor.0, at));
        T::store::<S>(&mut cells.floor.0, at, floor);
        let sum = T::fused(simd, self.sum, scale, T::load::<S>(&cells.sum.0, at));
        T::store::<S>(&mut cells.sum.0, at, sum);

        if !BY_P {
            let most = T::most(
                simd,
                T::times(simd, self.most, scale),
                T::load::<S>(&cells.most.0, at),
            );
            T::store::<S>(&mut cells.most.0, at, most);
        } else if T::SINGLE {
            let least = T::least(simd, self.least, T::load::<S>(&cells.least.0, at));
            T::store::<S>(&mut cells.least.0, at, least);
        }
    }

    /// Single precision: joins the panel's product and chance of a failure to the cell's. Returns
    /// the panel's product.
    #[inline(always)]
    fn multiply_in_panel(
        &mut self,
        simd: S,
        cells: &mut Cells<T>,
        at: usize,
        scale: T::Vector<S>,
    ) -> T::Vector<S> {
        let some_fails = T::times(simd, self.some_fails, scale);
        let none_fails = T::minus(simd, T::splat(simd, T::ONE), some_fails);
        // Of the product and the chance of a failure, the one below a half is the more precise.
        let half = T::splat(simd, T::of(0.5));
        let product = T::if_less(simd, [some_fails, half], none_fails, self.all_hold);

        self.all_hold = T::times(simd, T::load::<S>(&cells.mantissa.0, at), product);
        self.renormalise(simd);

        let so_far = T::load::<S>(&cells.some_fails.0, at);
        let some_fails = T::fused(simd, so_far, none_fails, some_fails);
        T::store::<S>(&mut cells.some_fails.0, at, some_fails);
        product
    }
}
