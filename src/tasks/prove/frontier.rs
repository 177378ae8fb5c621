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
/// The most cells that each thread splits in a round, and about the most terms in their objectives.
const CELLS_PER_THREAD: usize = 16;
const TERMS_PER_THREAD: usize = 20_000;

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

pub(super) enum Decision {
    /// Every objective is at most its target.
    Within,
    /// At this point, one is not.
    Passes(Vec<f64>),
    Unknown,
}

pub(super) struct Frontier<'a> {
    pub searches: Vec<Search<'a>>,
    /// How many cells have been bounded.
    pub cells: u64,
    /// Whether other work takes turns with it, so that a round of large cells must be short. Short
    /// rounds leave more of the time to climbs, and less to splits.
    pub takes_turns: bool,
    open: BinaryHeap<OpenCell<'a>>,
    /// The largest bound of a cell that has met its target, or that cannot be split.
    closed_bound: f64,
    /// By search, whether a cell that has not met its target could not be split, or was given up.
    is_stuck: Vec<bool>,
    rounds: u64,
}

impl<'a> Frontier<'a> {
    /// Nothing is known until the first [`branch`](Self::branch).
    pub fn new(searches: Vec<Search<'a>>) -> Self {
        Self {
            is_stuck: vec![false; searches.len()],
            searches,
            cells: 0,
            takes_turns: true,
            open: BinaryHeap::new(),
            closed_bound: f64::NEG_INFINITY,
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
        self.rounds > 0 && self.open.is_empty() && !self.is_stuck.contains(&true)
    }

    /// By search, whether it is not yet shown to be at most its target.
    pub fn unmet(&self) -> Vec<bool> {
        if self.rounds == 0 {
            return vec![true; self.searches.len()];
        }
        let mut unmet = self.is_stuck.clone();
        self.open.iter().for_each(|own| unmet[own.search] = true);
        unmet
    }

    /// Ends a search whose objective has been shown in another way to be at most its target.
    pub fn settle(&mut self, search: usize) {
        self.open.retain(|own| own.search != search);
        self.closed_bound = self.closed_bound.max(self.searches[search].target);
    }

    /// Ends some searches where they stand.
    pub fn abandon(&mut self, is_chosen: impl Fn(usize) -> bool) {
        self.open.retain(|own| {
            if is_chosen(own.search) {
                self.is_stuck[own.search] = true;
                self.closed_bound = self.closed_bound.max(own.cell.bound);
            }
            !is_chosen(own.search)
        });
    }

    /// Searches until the targets are met or one is passed, within about `most_cells`.
    pub fn decide(&mut self, most_cells: u64, clock: &Clock) -> Decision {
        loop {
            let mut found = self.restart(clock);
            let suggested = self.branch(clock).into_iter();
            found.extend(suggested.filter_map(|(search, own)| Some((search, own?))));
            let passing = found
                .into_iter()
                .filter(|(search, own)| own.height > self.searches[*search].target)
                .max_by(|a, b| a.1.height.total_cmp(&b.1.height));

            if self.meets_targets() {
                return Decision::Within;
            } else if let Some((search, candidate)) = passing {
                return Decision::Passes(self.searches[search].improve(candidate).point);
            } else if self.is_exhausted() || self.cells > most_cells || clock.expired() {
                return Decision::Unknown;
            }
        }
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
            let terms = |own: &OpenCell<'_>| self.searches[own.search].objective.terms();
            let top = self.open.peek().filter(|_| self.takes_turns);
            let affordable = TERMS_PER_THREAD / top.map_or(1, terms).max(1);
            let size = affordable.clamp(1, CELLS_PER_THREAD) * rayon::current_num_threads();
            let batch: Vec<_> = std::iter::from_fn(|| self.open.pop()).take(size).collect();
            let split =
                |OpenCell { search, cell }| (search, self.searches[search].split(&cell, clock));
            batch.into_par_iter().with_max_len(1).map(split).collect()
        };
        self.rounds += 1;

        let mut candidates = Vec::new();
        for (search, split) in splits {
            self.is_stuck[search] |= split.unsplit_bound.is_some();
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
