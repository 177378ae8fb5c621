//! Computes the sides' factors, and lays them out in the order that a sweep reads them.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::bits::Bits;
use super::split::Tiling;
use super::walker::Walker;
use super::{Strip, WIDTH};
use crate::engine::Engine;
use crate::engine::kernel::Kernel;
use crate::engine::vector::{LANES, Real};

/// Strips in a batch.
const STRIPS: usize = LANES / WIDTH;

/// Z, which all blocks share. Each form is made when it is first needed.
#[derive(Default)]
pub(crate) struct Shared {
    pub(super) singles: OnceLock<Panels<f32>>,
    pub(super) doubles: OnceLock<Panels<f64>>,
    pub(super) bits: OnceLock<Bits>,
}

impl Shared {
    /// For a task that finds single precision too coarse.
    pub(super) fn late_doubles(
        &self,
        engine: &Engine<'_>,
        kernel: &Kernel,
        tiling: &Tiling,
    ) -> &Panels<f64> {
        let panels = self.doubles.get_or_init(|| Panels::empty(tiling));
        panels.complete(engine, kernel, tiling);
        panels
    }
}

/// The strips of one strip of lanes, by plane and row.
type Column<T> = Vec<Strip<T>>;

/// Z's planes: a column for each shared assignment and strip of lanes.
pub(super) struct Panels<T> {
    /// By shared assignment and batch of lanes.
    batches: Vec<OnceLock<Vec<Column<T>>>>,
    per_shared: usize,
    /// How many of them some thread has begun.
    begun: AtomicUsize,
}

impl<T: Real> Panels<T> {
    /// It must not be called inside a task: a thread that waited here might steal a task that waits
    /// for this one.
    pub fn new(engine: &Engine<'_>, kernel: &Kernel, tiling: &Tiling) -> Self {
        let panels = Self::empty(tiling);
        let threads = 0..rayon::current_num_threads();
        threads
            .into_par_iter()
            .for_each(|_| panels.complete(engine, kernel, tiling));
        panels
    }

    fn empty(tiling: &Tiling) -> Self {
        let per_shared = tiling.lanes().div_ceil(LANES);
        let batches = tiling.assignments(&tiling.shared) as usize * per_shared;
        Self {
            batches: (0..batches).map(|_| OnceLock::new()).collect(),
            per_shared,
            begun: AtomicUsize::new(0),
        }
    }

    /// Makes the batches that are missing. The threads that call it together share that work.
    fn complete(&self, engine: &Engine<'_>, kernel: &Kernel, tiling: &Tiling) {
        let make = |number: usize| {
            self.batches[number].get_or_init(|| {
                let objects = tiling.shared_objects(number / self.per_shared);
                pack(
                    engine,
                    kernel,
                    tiling,
                    objects,
                    number % self.per_shared * LANES,
                )
            });
        };
        let claims = std::iter::repeat_with(|| self.begun.fetch_add(1, Ordering::Relaxed));
        claims
            .take_while(|&number| number < self.batches.len())
            .for_each(make);
        // This waits for those that other threads have begun.
        (0..self.batches.len()).for_each(make);
    }

    pub fn column(&self, shared: usize, strip: usize) -> &[Strip<T>] {
        let batch = self.batches[shared * self.per_shared + strip / STRIPS].get();
        &batch.expect("panels are complete before they are read")[strip % STRIPS]
    }
}

/// The columns of the batch that begins at the lane `first`, under these shared `objects`.
fn pack<T: Real>(
    engine: &Engine<'_>,
    kernel: &Kernel,
    tiling: &Tiling,
    mut objects: Vec<u32>,
    first: usize,
) -> Vec<Column<T>> {
    let strips = STRIPS.min((tiling.lanes() - first).div_ceil(WIDTH));
    let empty = |_| vec![Strip([T::ZERO; WIDTH]); tiling.rows() * tiling.z.planes()];
    let mut columns: Vec<_> = (0..strips).map(empty).collect();

    let mut walker = Walker::<T>::new(engine, kernel);
    for row in 0..tiling.rows() {
        objects[tiling.row] = row as u32;
        let len = walker.run(&tiling.z.soft, &mut objects, tiling.lane, first);
        for (strip, column) in columns.iter_mut().enumerate() {
            for plane in 0..tiling.z.planes() {
                column[plane * tiling.rows() + row] =
                    cut(walker.machine.soft(&tiling.z.soft, plane), strip, len);
            }
        }
    }
    columns
}

/// One strip of a batch. Spare lanes repeat the last, so that they cannot underflow where no real
/// lane does.
#[inline]
fn cut<T: Real>(values: &[T; LANES], strip: usize, len: usize) -> Strip<T> {
    let mut cut = Strip(values.as_chunks::<WIDTH>().0[strip]);
    if len < (strip + 1) * WIDTH {
        cut.0[len - strip * WIDTH..].fill(values[len - 1]);
    }
    cut
}

/// X and Y for the outer assignments of one block.
pub(super) struct Block<'a, T> {
    /// By outer assignment, plane and row.
    pub x: Vec<T>,
    /// By outer assignment, strip and plane.
    pub y: Vec<Strip<T>>,
    pub len: usize,
    number: Option<u64>,
    walker: Walker<'a, T>,
}

impl<'a, T: Real> Block<'a, T> {
    pub fn new(engine: &Engine<'a>, kernel: &'a Kernel) -> Self {
        Self {
            x: Vec::new(),
            y: Vec::new(),
            len: 0,
            number: None,
            walker: Walker::new(engine, kernel),
        }
    }

    pub fn prepare(&mut self, tiling: &Tiling, number: u64, assignments: &[Vec<u32>]) {
        if self.number.replace(number) == Some(number) {
            return;
        }
        let Tiling { x, y, .. } = tiling;
        let rows = tiling.rows();
        self.len = assignments.len();
        self.x.resize(self.len * x.planes() * rows, T::ZERO);
        self.y.clear();
        for (objects, planes) in assignments.iter().zip(self.x.chunks_mut(x.planes() * rows)) {
            let mut objects = objects.clone();
            for first in (0..rows).step_by(LANES) {
                let len = self.walker.run(&x.soft, &mut objects, tiling.row, first);
                for (plane, values) in planes.chunks_mut(rows).enumerate() {
                    values[first..first + len]
                        .copy_from_slice(&self.walker.machine.soft(&x.soft, plane)[..len]);
                }
            }
            for first in (0..tiling.lanes()).step_by(LANES) {
                let len = self.walker.run(&y.soft, &mut objects, tiling.lane, first);
                for strip in 0..len.div_ceil(WIDTH) {
                    self.y
                        .extend((0..y.planes()).map(|plane| {
                            cut(self.walker.machine.soft(&y.soft, plane), strip, len)
                        }));
                }
            }
        }
    }
}
