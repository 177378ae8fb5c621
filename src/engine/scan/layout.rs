//! How a scan's groundings are cut up.
//!
//! A *band* is some rows, and a *span* some lanes. What they share is a *unit*, which is summed a
//! *stretch* at a time. A stretch has a fixed cost, so short rows are joined into one.

use super::stretch::STRETCH;
use super::{Strided, skips_rows};
use crate::data::structure::Args;
use crate::engine::cost;
use crate::engine::kernel::{Arg, Kernel};
use crate::engine::stream::assign;
use crate::logic::Circuit;

/// The fewest rows in a band. A transposed atom is read across them, two cache lines at a time.
const BAND: usize = 32;
/// The widest span with a transposed atom, whose band must stay in the second cache.
const TRANSPOSED_SPAN: usize = 4096;
/// The most groundings in a snippet.
const SNIPPET: usize = 1024;

/// How rows become stretches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rows {
    /// Each has sums of its own.
    Apart,
    /// Short ones are summed together.
    Joined,
    /// Each begins at the diagonal, because the sentence is [symmetric](super::symmetry) in the lane
    /// and this variable.
    Halved { down: usize },
}

pub(super) struct Layout {
    /// The variable along the lanes.
    pub lane: usize,
    /// The other variables, the fastest first. A band runs along the first.
    others: Vec<usize>,
    pub sizes: Vec<usize>,
    span: usize,
    /// The most rows in a stretch. A band is a whole number of stretches.
    pub stretch_rows: usize,
    pub is_halved: bool,
}

/// Some rows of a span.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    /// The objects of its first lane.
    pub first: Args,
    pub rows: usize,
    pub len: usize,
}

impl Layout {
    pub fn new(
        kernel: &Kernel,
        leaves: &[Strided],
        unequal: &[(usize, Arg)],
        lane: usize,
        rows: Rows,
    ) -> Self {
        // A band runs along the variable by which the most transposed atoms lie side by side.
        let is_transposed = |leaf: &&Strided| leaf.strides[lane] > 1;
        let mut others: Vec<usize> = (0..kernel.sizes.len()).rev().collect();
        others.retain(|&variable| variable != lane);
        others.sort_by_key(|&variable| {
            let transposed = leaves.iter().filter(is_transposed);
            std::cmp::Reverse(
                transposed
                    .filter(|leaf| leaf.strides[variable] == 1)
                    .count(),
            )
        });

        if let Rows::Halved { down } = rows {
            others.sort_by_key(|&variable| variable != down);
        }

        let span = match leaves.iter().find(is_transposed) {
            Some(_) => TRANSPOSED_SPAN,
            None => STRETCH,
        };
        let len = kernel.sizes[lane].max(1);
        let may_join = rows == Rows::Joined;
        let joins = may_join && len <= span && !others.is_empty() && !skips_rows(unequal, lane);

        Self {
            lane,
            others,
            sizes: kernel.sizes.clone(),
            span,
            stretch_rows: if joins {
                1 << (STRETCH / len).ilog2()
            } else {
                1
            },
            is_halved: matches!(rows, Rows::Halved { .. }),
        }
    }

    /// The share of the assignments that it visits.
    fn share(&self) -> f64 {
        if self.is_halved { 0.5 } else { 1.0 }
    }

    /// About how many assignments it visits.
    pub fn visits(&self) -> f64 {
        let volume: f64 = self.sizes.iter().map(|&size| size as f64).product();
        self.share() * volume
    }

    /// About how long a scan of these leaves takes.
    pub fn seconds(&self, leaves: &[Strided], circuit: &Circuit) -> f64 {
        let len = self.sizes[self.lane].min(self.span);
        let of_leaf = |leaf: &Strided| match self.steps(leaf) {
            [1, down] if down == len => cost::SCAN_LEAF,
            [0 | 1, _] => cost::SCAN_LEAF + cost::SCAN_ROW / len as f64,
            _ => cost::SCAN_TRANSPOSED,
        };
        let rows = self.stretch_rows.min(self.rows_down());
        let each = leaves.iter().map(of_leaf).sum::<f64>()
            + circuit.nodes.len() as f64 * cost::SCAN_NODE
            + cost::SCAN_STRETCH / (self.share() * (rows * len) as f64);
        cost::SCAN_START + self.visits() * each
    }

    /// The variable along which a band runs.
    pub fn down(&self) -> Option<usize> {
        self.others.first().copied()
    }

    /// The steps in a leaf's array from lane to lane, and from row to row.
    pub fn steps(&self, leaf: &Strided) -> [usize; 2] {
        let down = self.down().map_or(0, |variable| leaf.strides[variable]);
        [leaf.strides[self.lane], down]
    }

    fn rows_down(&self) -> usize {
        self.down().map_or(1, |variable| self.sizes[variable])
    }

    fn band_rows(&self) -> usize {
        BAND.max(self.stretch_rows)
    }

    pub fn bands(&self) -> u64 {
        let down = self.rows_down().div_ceil(self.band_rows()) as u64;
        let slower = self.others.iter().skip(1);
        slower.fold(down, |bands, &variable| {
            bands.saturating_mul(self.sizes[variable] as u64)
        })
    }

    pub fn spans(&self) -> u64 {
        self.sizes[self.lane].div_ceil(self.span) as u64
    }

    /// The units of a band are numbered in a row. One that lies before the diagonal of halved rows has
    /// no rows.
    pub fn unit(&self, number: u64) -> Place {
        let mut first = Args::from_elem(0, self.sizes.len());
        first[self.lane] = ((number % self.spans()) as usize * self.span) as u32;
        if let Some((&variable, slower)) = self.others.split_first() {
            let band = number / self.spans();
            let down = self.rows_down().div_ceil(self.band_rows()) as u64;
            first[variable] = ((band % down) as usize * self.band_rows()) as u32;
            assign(&mut first, slower, &self.sizes, band / down);
        }

        if let Some(down) = self.down().filter(|_| self.is_halved) {
            if first[self.lane] as usize + self.span <= first[down] as usize {
                return self.place(first, 0);
            }
            first[self.lane] = first[self.lane].max(first[down]);
        }
        self.place(first, self.band_rows())
    }

    /// How many lanes of a halved row are no groundings, as they lie on the diagonal or before it.
    pub fn lanes_to_diagonal(&self, place: &Place) -> usize {
        let diagonal = self.down().map_or(0, |down| place.first[down]);
        let lanes = (diagonal + 1).saturating_sub(place.first[self.lane]);
        place.len.min(lanes as usize)
    }

    /// The stretch that begins at these objects.
    pub fn stretch(&self, first: Args) -> Place {
        self.place(first, self.stretch_rows)
    }

    /// Cuts a stretch into parts that are soon searched for witnesses.
    pub fn snippets(&self, stretch: Place) -> Vec<Place> {
        let most_rows = (SNIPPET / stretch.len).max(1);
        let mut snippets = Vec::new();
        for row in (0..stretch.rows).step_by(most_rows) {
            for lane in (0..stretch.len).step_by(SNIPPET) {
                let mut first = self.below(&stretch.first, row);
                first[self.lane] += lane as u32;
                snippets.push(Place {
                    first,
                    rows: most_rows.min(stretch.rows - row),
                    len: SNIPPET.min(stretch.len - lane),
                });
            }
        }
        snippets
    }

    fn place(&self, first: Args, most_rows: usize) -> Place {
        let left = |variable: usize| self.sizes[variable] - first[variable] as usize;
        let rest_of_span = self.span - first[self.lane] as usize % self.span;
        Place {
            rows: most_rows.min(self.down().map_or(1, left)),
            len: rest_of_span.min(left(self.lane)),
            first,
        }
    }

    /// The objects so many `rows` below these.
    pub fn below(&self, first: &[u32], rows: usize) -> Args {
        let mut objects = Args::from_slice(first);
        if let Some(variable) = self.down() {
            objects[variable] += rows as u32;
        }
        objects
    }
}
