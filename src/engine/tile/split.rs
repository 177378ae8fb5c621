//! Chooses which of a kernel's variables runs down the rows and which along the lanes, and numbers
//! the blocks.

use super::factor::{Factorisation, Factors, Side, Term};
use super::{BLOCK, WIDTH};
use crate::data::instance::Instance;
use crate::engine::cost;
use crate::engine::kernel::{Arg, Kernel};
use crate::engine::stream::assign;
use crate::engine::vector::LANES;

const LEAF_LIMIT: usize = 256;
/// The most entries of Z beyond twice the largest table, so that memory stays in proportion to the
/// data.
const SHARED_LIMIT: f64 = 3e7;

pub(crate) struct Tiling {
    pub row: usize,
    pub lane: usize,
    /// The other variables that Z reads, and those that it does not.
    pub shared: Vec<usize>,
    pub outer: Vec<usize>,
    pub sizes: Vec<usize>,
    pub x: Side,
    pub z: Side,
    pub y: Side,
    pub form: Factorisation,
    /// Disjoint crisp terms for the groundings that are violated, counted, and have their premise
    /// hold.
    pub counts: [Vec<Term>; 3],
    /// About how long it all takes.
    pub seconds: f64,
}

impl Tiling {
    /// The cheapest tiling, with `row` down the rows if one is given.
    pub fn new(instance: &Instance<'_>, kernel: &Kernel, row: Option<usize>) -> Option<Self> {
        let variables = kernel.sizes.len();
        (variables >= 3 && kernel.leaves.len() <= LEAF_LIMIT).then_some(())?;
        let reads: Vec<Vec<usize>> = kernel
            .leaves
            .iter()
            .map(|leaf| kernel.reads(leaf))
            .collect::<Option<_>>()?;
        let rows = (0..variables).filter(|&variable| row.is_none_or(|row| row == variable));
        let pairs = rows.flat_map(|row| {
            (0..variables)
                .filter(move |&lane| lane != row)
                .map(move |lane| (row, lane))
        });
        pairs
            .filter_map(|(row, lane)| Self::with(instance, kernel, &reads, row, lane))
            .min_by(|a, b| a.seconds.total_cmp(&b.seconds))
    }

    /// `reads` has each leaf's variables. `None` if no entry of Z would be used twice, or Z would
    /// be too large.
    fn with(
        instance: &Instance<'_>,
        kernel: &Kernel,
        reads: &[Vec<usize>],
        row: usize,
        lane: usize,
    ) -> Option<Self> {
        let side = |leaf: usize| {
            if !reads[leaf].contains(&lane) {
                0
            } else {
                2 - usize::from(reads[leaf].contains(&row))
            }
        };
        let leaves = [0, 1, 2].map(|wanted| {
            (0..reads.len())
                .filter(|&leaf| side(leaf) == wanted)
                .collect::<Vec<_>>()
        });
        let others = (0..kernel.sizes.len())
            .rev()
            .filter(|&variable| variable != row && variable != lane);
        let (shared, outer): (Vec<usize>, Vec<usize>) = others
            .partition(|variable| leaves[1].iter().any(|&leaf| reads[leaf].contains(variable)));
        let reuse: f64 = outer
            .iter()
            .map(|&variable| kernel.sizes[variable] as f64)
            .product();
        let largest = instance
            .tables
            .iter()
            .map(|table| table.stored())
            .max()
            .unwrap_or(0);
        (!outer.is_empty() && kernel.volume() / reuse <= SHARED_LIMIT + 2.0 * largest as f64)
            .then_some(())?;

        let Factors {
            form,
            sides: [x, z, y],
            counts,
        } = Factors::new(kernel, &leaves)?;
        let height = kernel.sizes[row] as f64;
        let width = kernel.sizes[lane] as f64;
        let sweep =
            grounding_seconds(&form) * kernel.sizes[lane].next_multiple_of(WIDTH) as f64 / width;
        let pack =
            |side: usize, along: usize| factor_seconds(instance, kernel, &leaves[side], along);
        let seconds = kernel.volume()
            * (sweep
                + pack(0, row) / width
                + pack(1, lane) / reuse
                + (pack(2, lane) + 2.0 * cost::LANE) / height);
        Some(Self {
            row,
            lane,
            shared,
            outer,
            sizes: kernel.sizes.clone(),
            x,
            z,
            y,
            form,
            counts,
            seconds,
        })
    }

    pub fn rows(&self) -> usize {
        self.sizes[self.row]
    }

    pub fn lanes(&self) -> usize {
        self.sizes[self.lane]
    }

    pub fn assignments(&self, variables: &[usize]) -> u64 {
        variables.iter().fold(1, |product: u64, &variable| {
            product.saturating_mul(self.sizes[variable] as u64)
        })
    }

    /// How many blocks there are.
    pub fn blocks(&self) -> u64 {
        self.assignments(&self.shared)
            .saturating_mul(self.assignments(&self.outer).div_ceil(BLOCK as u64))
    }

    /// The number of a block's assignment to the shared variables, and its assignments to all but
    /// row and lane.
    pub fn block(&self, number: u64) -> (usize, Vec<Vec<u32>>) {
        let outers = self.assignments(&self.outer);
        let per_shared = outers.div_ceil(BLOCK as u64);
        let shared = number / per_shared;
        let first = number % per_shared * BLOCK as u64;
        let objects = |outer: u64| {
            let mut objects = self.shared_objects(shared as usize);
            assign(&mut objects, &self.outer, &self.sizes, outer);
            objects
        };
        (
            shared as usize,
            (first..outers.min(first + BLOCK as u64))
                .map(objects)
                .collect(),
        )
    }

    pub fn shared_objects(&self, shared: usize) -> Vec<u32> {
        let mut objects = vec![0; self.sizes.len()];
        assign(&mut objects, &self.shared, &self.sizes, shared as u64);
        objects
    }
}

fn grounding_seconds(form: &Factorisation) -> f64 {
    match form {
        Factorisation::Tautology => cost::TILE_BIT,
        Factorisation::Product => cost::TILE_PRODUCT,
        Factorisation::Sum { holds, fails } => {
            cost::TILE_PRODUCT + cost::TILE_TERM * (holds.len() + fails.len()) as f64
        }
    }
}

/// About how long one entry of a side takes, when it is computed `along` a variable.
fn factor_seconds(instance: &Instance<'_>, kernel: &Kernel, leaves: &[usize], along: usize) -> f64 {
    let load = |&leaf: &usize| {
        // A leaf that runs across its table's rows is slower to read.
        let mut early = kernel
            .sites(&kernel.leaves[leaf])
            .iter()
            .flat_map(|site| site.args.iter().rev().skip(1));
        cost::of_leaf(instance, &kernel.leaves[leaf])
            * if early.any(|&arg| arg == Arg::Variable(along)) {
                2.0
            } else {
                1.0
            }
    };
    let padding = kernel.sizes[along].next_multiple_of(LANES) as f64 / kernel.sizes[along] as f64;
    (2.0 * cost::LANE + leaves.iter().map(load).sum::<f64>()) * padding
}
