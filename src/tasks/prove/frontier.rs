//! Best-first branch and bound on the largest value of several objectives.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::climb::Candidate;
use super::search::{Cell, Search, Split};
use crate::base::Clock;

/// The most numbers that the open cells hold.
const MOST_HELD: usize = 20_000_000;
/// How many climbs each search gets in the first round. It gets one in each later round.
const FIRST_CLIMBS: usize = 8;
/// How many cells each thread splits in a round.
const CELLS_PER_THREAD: usize = 16;

/// A cell whose bound is still above its search's target. The largest bound comes first.
struct OpenCell<'a> {
    search: usize,
    cell: Cell<'a>,
}

impl Ord for OpenCell<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.cell
            .bound
            .total_cmp(&other.cell.bound)
            .then(self.cell.depth.cmp(&other.cell.depth))
    }
}

impl PartialOrd for OpenCell<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for OpenCell<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for OpenCell<'_> {}

pub(super) struct Frontier<'a> {
    pub searches: Vec<Search<'a>>,
    /// How many cells have been bounded.
    pub cells: u64,
    open: BinaryHeap<OpenCell<'a>>,
    /// The largest bound of a cell that has met its target, or that cannot be split.
    closed_bound: f64,
    /// Whether a cell that has not met its target could not be split.
    is_stuck: bool,
    rounds: u64,
}

impl<'a> Frontier<'a> {
    /// Nothing is known until the first [`branch`](Self::branch).
    pub fn new(searches: Vec<Search<'a>>) -> Self {
        Self {
            searches,
            cells: 0,
            open: BinaryHeap::new(),
            closed_bound: f64::NEG_INFINITY,
            is_stuck: false,
            rounds: 0,
        }
    }

    /// No objective passes this anywhere in its region.
    pub fn upper_bound(&self) -> f64 {
        if self.rounds == 0 {
            return f64::INFINITY;
        }
        self.open.peek().map_or(self.closed_bound, |open| {
            open.cell.bound.max(self.closed_bound)
        })
    }

    /// Whether each objective is shown to be at most its target.
    pub fn meets_targets(&self) -> bool {
        self.rounds > 0 && self.open.is_empty() && !self.is_stuck
    }

    /// Whether no cell is left to split, or there is no memory for more.
    pub fn is_exhausted(&self) -> bool {
        let is_full = |top: &OpenCell<'_>| {
            let cell_size =
                3 * self.searches[top.search].objective.inputs + 2 * top.cell.depth + 32;
            self.open.len() * cell_size > MOST_HELD
        };
        self.rounds > 0 && self.open.peek().is_none_or(is_full)
    }

    /// Climbs from random points. Gives the end of each climb with its search, the highest first.
    pub fn restart(&self, clock: &Clock) -> Vec<(usize, Candidate)> {
        let count = self.searches.len();
        let climbs = count * if self.rounds == 0 { FIRST_CLIMBS } else { 1 };
        let climb = |number: usize| {
            // A seed for each climb keeps the result the same on any number of threads.
            let mut random = ChaCha8Rng::seed_from_u64(self.rounds << 32 | number as u64);
            let search = number % count;
            (number < count || !clock.expired())
                .then(|| (search, self.searches[search].restart(&mut random)))
        };

        let mut candidates: Vec<_> = (0..climbs).into_par_iter().filter_map(climb).collect();
        candidates.sort_by(|(_, a), (_, b)| b.height.total_cmp(&a.height));
        candidates
    }

    /// Bounds each whole region in the first round, and later splits the cells with the largest
    /// bounds. For each of these it gives the search, and the best point that the bounds suggested.
    pub fn branch(&mut self, clock: &Clock) -> Vec<(usize, Option<Candidate>)> {
        let splits: Vec<(usize, Split<'a>)> = if self.rounds == 0 {
            self.searches
                .par_iter()
                .map(|search| search.start(clock))
                .enumerate()
                .collect()
        } else {
            let size = CELLS_PER_THREAD * rayon::current_num_threads();
            let batch: Vec<_> = std::iter::from_fn(|| self.open.pop()).take(size).collect();
            let split =
                |OpenCell { search, cell }| (search, self.searches[search].split(&cell, clock));
            batch.into_par_iter().with_max_len(1).map(split).collect()
        };
        self.rounds += 1;

        let mut candidates = Vec::new();
        for (search, split) in splits {
            self.is_stuck |= split.unsplit_bound.is_some();
            self.closed_bound = self
                .closed_bound
                .max(split.unsplit_bound.unwrap_or(f64::NEG_INFINITY));
            for mut cell in split.cells {
                self.cells += 1;
                // These only save time, and take the most room.
                if self.open.len() * self.searches[search].objective.nodes.len() > MOST_HELD {
                    cell.part.ranges = None;
                }
                if cell.bound > self.searches[search].target {
                    self.open.push(OpenCell { search, cell });
                } else {
                    self.closed_bound = self.closed_bound.max(cell.bound);
                }
            }
            candidates.push((search, split.candidate));
        }
        candidates
    }
}
