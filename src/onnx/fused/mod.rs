//! A decoder on every tuple of some objects, without the runtime.
//!
//! What depends on the last argument alone is computed once for each object, and what depends on
//! the others alone once for each row. A linear layer on joined arguments splits so too. The rest
//! runs layer after layer on a few tuples at a time, which stay in the first cache.

mod stage;

use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use stage::{Stage, Tile, VECTORS};

use super::embeddings::Rows;
use super::file::File;
use super::network::{AffineExpr, Network, Node};
use super::trace::Tracer;
use crate::Result;
use crate::base::Clock;
use crate::engine::Lanes;

/// The operators that the tracer leaves as they are written, up to the order of sums. It spells
/// others, such as a quotient or a maximum, in ways that round differently.
const OPERATORS: [&str; 22] = [
    "Abs",
    "Add",
    "Concat",
    "Constant",
    "Dropout",
    "Flatten",
    "Gather",
    "Gemm",
    "Identity",
    "MatMul",
    "Mul",
    "Neg",
    "ReduceSum",
    "Relu",
    "Reshape",
    "Shape",
    "Sigmoid",
    "Slice",
    "Squeeze",
    "Sub",
    "Transpose",
    "Unsqueeze",
];

/// Bits that say what a node depends on: an argument before the last, and the last.
const EARLIER: u8 = 1;
const LAST: u8 = 2;

pub(super) struct Fused<'a> {
    rows: &'a [&'a Rows],
    /// Their results are the shares that their arguments have in each sum of the `mixed` stage.
    earlier: Stage,
    last: Stage,
    mixed: Stage,
}

impl<'a> Fused<'a> {
    /// `rows` has the points of each argument. `None` if the graph does not suit.
    pub fn new(
        file: &File,
        outputs: &[usize],
        rows: &'a [&'a Rows],
        clock: &Clock,
    ) -> Option<Self> {
        let tracer = Tracer::new(file, outputs).ok()?;
        let is_kept = |operator: Option<&str>| operator.is_some_and(|own| OPERATORS.contains(&own));
        (rows.len() >= 2 && tracer.operators().all(is_kept)).then_some(())?;

        let mut network = Network::default();
        let points: Vec<_> = rows.iter().map(|rows| network.inputs(rows.width)).collect();
        let arguments: Vec<&[AffineExpr]> = points.iter().map(Vec::as_slice).collect();
        let trace = |&output: &usize| tracer.trace(output, &mut network, &arguments, clock).ok();
        let results: Vec<AffineExpr> = outputs.iter().map(trace).collect::<Option<_>>()?;

        let first_of_last = points[..points.len() - 1].iter().map(Vec::len).sum();
        let mut sides: Vec<u8> = Vec::new();
        for (number, node) in network.nodes.iter().enumerate() {
            let terms = node.args().iter().flat_map(|arg| &arg.terms);
            sides.push(match node {
                Node::Input if number < first_of_last => EARLIER,
                Node::Input => LAST,
                // A constant may be of any side.
                _ => terms
                    .fold(0, |all, term| all | sides[term.0 as usize])
                    .max(EARLIER),
            });
        }

        let (mixed, sums) = Stage::new(&network, &results, |node| sides[node] == EARLIER | LAST)?;
        let share = |side: u8| {
            let part = |sum: &AffineExpr| {
                let own = sum
                    .terms
                    .iter()
                    .filter(|term| sides[term.0 as usize] == side);
                AffineExpr {
                    terms: own.copied().collect(),
                    constant: 0.0,
                }
            };
            let parts: Vec<AffineExpr> = sums.iter().map(part).collect();
            Stage::new(&network, &parts, |node| sides[node] == side).map(|(stage, _)| stage)
        };
        Some(Self {
            rows,
            earlier: share(EARLIER)?,
            last: share(LAST)?,
            mixed,
        })
    }

    /// About how long one core takes for a tuple.
    pub fn seconds_each(&self) -> f64 {
        self.mixed.multiplications() as f64 * 4e-11
    }

    /// By output, the number of every tuple in row-major order.
    pub fn run(&self, arch: Arch, clock: &Clock) -> Result<Vec<Vec<f32>>> {
        let count: usize = self.rows.iter().map(|rows| rows.objects.len()).product();
        let mut columns = vec![vec![0.0; count]; self.mixed.results.len()];
        let (lanes, by_object) = arch.dispatch(ByObject(self));

        // A task takes as many rows as a tile has lanes.
        let each = lanes * self.width();
        let mut pieces: Vec<_> = columns.iter_mut().map(|own| own.chunks_mut(each)).collect();
        let tasks: Vec<Vec<&mut [f32]>> = (0..count.div_ceil(each))
            .map(|_| pieces.iter_mut().flat_map(Iterator::next).collect())
            .collect();
        tasks
            .into_par_iter()
            .enumerate()
            .try_for_each(|(task, pieces)| {
                let share = pieces[0].len() as f64 / count as f64;
                arch.dispatch(ByRow {
                    fused: self,
                    by_object: &by_object,
                    first: task * lanes,
                    pieces,
                    clock,
                })
                .map(|()| clock.advance(share))
            })?;
        Ok(columns)
    }

    /// How many objects the last argument has.
    fn width(&self) -> usize {
        self.rows[self.rows.len() - 1].objects.len()
    }

    /// Puts the points of some arguments into their input nodes. The lanes have the tuples of those
    /// arguments from `first` on, and then the first tuples again.
    #[inline(always)]
    fn fill<S: Simd>(
        &self,
        arguments: std::ops::Range<usize>,
        first: usize,
        nodes: &mut [Tile<S>],
    ) {
        for lane in 0..VECTORS * f32::count::<S>() {
            let mut tuple = first + lane;
            for argument in arguments.clone().rev() {
                let rows = self.rows[argument];
                let start: usize = self.rows[..argument].iter().map(|rows| rows.width).sum();
                for (node, &value) in nodes[start..]
                    .iter_mut()
                    .zip(rows.row(tuple % rows.objects.len()))
                {
                    f32::numbers_mut::<S>(node)[lane] = value;
                }
                tuple /= rows.objects.len();
            }
        }
    }
}

/// Gives the lanes of a tile, and by tile of the last argument's objects their share in each sum.
struct ByObject<'a>(&'a Fused<'a>);

impl WithSimd for ByObject<'_> {
    type Output = (usize, Vec<f32>);

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        let Fused { rows, last, .. } = self.0;
        let lanes = VECTORS * f32::count::<S>();
        let mut memory = last.memory(simd);
        let mut shares = Vec::new();
        for first in (0..self.0.width()).step_by(lanes) {
            self.0
                .fill::<S>(rows.len() - 1..rows.len(), first, &mut memory.nodes);
            last.run(simd, &mut memory, |_| None);
            for &sum in &last.results {
                shares.extend_from_slice(f32::numbers_mut::<S>(&mut memory.sums[sum]));
            }
        }
        (lanes, shares)
    }
}

/// Fills each output's piece, which has the rows from `first` on.
struct ByRow<'a> {
    fused: &'a Fused<'a>,
    by_object: &'a [f32],
    first: usize,
    pieces: Vec<&'a mut [f32]>,
    clock: &'a Clock,
}

impl WithSimd for ByRow<'_> {
    type Output = Result<()>;

    #[inline(always)]
    fn with_simd<S: Simd>(mut self, simd: S) -> Result<()> {
        let Fused {
            rows,
            earlier,
            mixed,
            ..
        } = self.fused;
        let lanes = VECTORS * f32::count::<S>();
        let width = self.fused.width();
        let sums = earlier.results.len();

        let mut memory = earlier.memory(simd);
        self.fused
            .fill::<S>(0..rows.len() - 1, self.first, &mut memory.nodes);
        earlier.run(simd, &mut memory, |_| None);
        let by_row: Vec<f32> = (0..lanes * sums)
            .map(|at| {
                f32::numbers_mut::<S>(&mut memory.sums[earlier.results[at % sums]])[at / sums]
            })
            .collect();

        let mut memory = mixed.memory(simd);
        let tiles: &[Tile<S>] = f32::vectors::<S>(self.by_object).as_chunks().0;
        for (first, of_objects) in (0..width).step_by(lanes).zip(tiles.chunks(sums)) {
            self.clock.poll()?;
            let len = lanes.min(width - first);
            for (row, of_row) in by_row
                .chunks(sums)
                .take(self.pieces[0].len() / width)
                .enumerate()
            {
                mixed.run(
                    simd,
                    &mut memory,
                    #[inline(always)]
                    |sum| Some((of_row[sum], &of_objects[sum])),
                );
                for (piece, &sum) in self.pieces.iter_mut().zip(&mixed.results) {
                    let numbers = f32::numbers_mut::<S>(&mut memory.sums[sum]);
                    piece[row * width + first..][..len].copy_from_slice(&numbers[..len]);
                }
            }
        }
        Ok(())
    }
}
