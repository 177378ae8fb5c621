//! Finite model finding: a world of a given size in which some sentences hold and another fails.
//!
//! The solver's arithmetic is exact and linear, and that of a theory is rounded and need not be
//! linear. Every world is therefore confirmed by the evaluator.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::comparisons::Inexact;
use super::context::Engine;
use super::numbers;
use super::questions::{Questions, Setup};
use crate::base::{Clock, StopReason};
use crate::data::instance::{Access, Blank, Instance};
use crate::query::each_tuple;
use crate::{Beliefs, ErrorKind, Result, Theory};

/// What a world must do, by the numbers of the theory's sentences.
#[derive(Clone)]
pub(crate) struct Query {
    /// Shared, since a theory is held in a query for each sentence of a claim.
    pub held: Arc<[usize]>,
    pub broken: Option<usize>,
}

impl Query {
    pub fn solution_of(sentences: Range<usize>) -> Self {
        Self {
            held: sentences.collect(),
            broken: None,
        }
    }
}

pub(crate) struct FoundWorld {
    /// The place of the query that it answers.
    pub query: usize,
    pub world: Beliefs<'static>,
}

pub(crate) enum WorldSearch {
    Found(Box<FoundWorld>),
    NoWorld,
    /// The solver has a world, but no numbers were found that bear it out.
    Unconfirmed(Inexact),
    Stopped(StopReason),
}

/// A theory that is grounded at one size, for any number of questions.
pub(crate) struct Finder<'a> {
    theory: &'a Theory,
    blank: &'a Blank<'a>,
    sizes: Vec<usize>,
    grounded: Result<(Beliefs<'a>, Questions<'a>), StopReason>,
    clock: &'a Clock,
}

/// A world that answers one of the `queries`. See [`Finder::new`].
pub(crate) fn find_world(
    theory: &Theory,
    blank: &Blank<'_>,
    sizes: &[usize],
    queries: &[Query],
    clock: &Clock,
) -> Result<WorldSearch> {
    Finder::new(theory, blank, sizes, clock)?.find(queries)
}

impl<'a> Finder<'a> {
    /// `blank` was made from `theory`, and `sizes` are by sort.
    pub fn new(
        theory: &'a Theory,
        blank: &'a Blank<'a>,
        sizes: &[usize],
        clock: &'a Clock,
    ) -> Result<Self> {
        let ground = || -> Result<_> {
            let beliefs = blank.beliefs(sizes, &theory.used_relations())?;
            let instance = Instance::new(&blank.theory, &beliefs, Access::Tabulate)?;
            let all = Vec::from_iter(0..blank.theory.sentences.len());
            let setup = Setup {
                start: Some(&[]),
                first_interchangeable: Some(&blank.first_interchangeable()),
                ..Setup::default()
            };
            let questions = Questions::new(&instance, &all, setup, clock)?;
            drop(instance);
            Ok(questions.map(|questions| (beliefs, questions)))
        };
        let grounded = match ground() {
            Err(error) if error.kind() == ErrorKind::Limit => Err(StopReason::TooLarge),
            grounded => grounded?,
        };

        Ok(Self {
            theory,
            blank,
            sizes: sizes.to_vec(),
            grounded,
            clock,
        })
    }

    /// A world that answers one of the `queries`.
    pub fn find(&mut self, queries: &[Query]) -> Result<WorldSearch> {
        let search = self.solve(queries)?;
        let (WorldSearch::Unconfirmed(_), Ok((beliefs, _))) = (&search, &self.grounded) else {
            return Ok(search);
        };
        let used = self.theory.used_relations();
        if !self.blank.open_numbers().any(|relation| used[relation]) {
            return Ok(search);
        }

        for attempt in 0..numbers::TRIES {
            let facts = numbers::drawn(self.theory, self.blank, beliefs, attempt);
            let fixed = Blank::new(self.theory, Some(&facts))?;
            let drawn =
                Finder::new(self.theory, &fixed, &self.sizes, self.clock)?.solve(queries)?;
            if matches!(drawn, WorldSearch::Found(_) | WorldSearch::Stopped(_)) {
                return Ok(drawn);
            }
        }
        Ok(search)
    }

    fn solve(&mut self, queries: &[Query]) -> Result<WorldSearch> {
        let (beliefs, questions) = match &mut self.grounded {
            Ok(grounded) => grounded,
            Err(reason) => return Ok(WorldSearch::Stopped(*reason)),
        };

        let mut search = WorldSearch::NoWorld;
        for (place, query) in queries.iter().enumerate() {
            let numbers = match questions.possible(&query.held, query.broken) {
                Ok(false) => continue,
                Ok(true) => questions.numbers(),
                Err(reason) => Err(reason),
            };
            let world = match numbers {
                Ok(numbers) => self.blank.world(beliefs, &questions.world(), &numbers),
                Err(reason) => return Ok(WorldSearch::Stopped(reason)),
            };

            if answers(self.theory, &world, query, self.clock)? {
                return Ok(WorldSearch::Found(Box::new(FoundWorld {
                    query: place,
                    world,
                })));
            }
            search = WorldSearch::Unconfirmed(questions.nonlinear.unwrap_or(Inexact::Rounding));
        }
        Ok(search)
    }
}

/// Whether the evaluator agrees with the solver.
fn answers(theory: &Theory, world: &Beliefs<'_>, query: &Query, clock: &Clock) -> Result<bool> {
    let instance = Instance::new(theory, world, Access::Tabulate)?;
    let clock = clock.lasting(Duration::MAX);
    let engine = Engine::new(&instance, &clock);

    for number in query.held.iter().copied().chain(query.broken) {
        let is_broken = engine.violations(&theory.sentences[number])? > 0;
        if is_broken != (Some(number) == query.broken) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The sizes from `least` to `most`, by sort, that are allowed with `level` objects at most and were
/// not with one fewer. The smallest in all come first. `None` if they are too many to try.
pub(crate) fn sizes_at_level(
    least: &[usize],
    most: &[usize],
    level: usize,
) -> Option<Vec<Vec<usize>>> {
    const LIMIT: usize = 1 << 20;
    let top = |level: usize| {
        least
            .iter()
            .zip(most)
            .map(move |(&least, &most)| most.min(level).max(least))
    };
    let widths = Vec::from_iter(top(level).zip(least).map(|(top, least)| top - least + 1));

    let mut all: Vec<Vec<usize>> = Vec::new();
    _ = each_tuple(&widths, |steps| {
        let sizes = Vec::from_iter(
            steps
                .iter()
                .zip(least)
                .map(|(&step, least)| least + step as usize),
        );
        if level == 1
            || sizes
                .iter()
                .zip(top(level - 1))
                .any(|(&size, top)| size > top)
        {
            all.push(sizes);
        }
        Ok(all.len() < LIMIT)
    });
    all.sort_by_key(|sizes| sizes.iter().sum::<usize>());
    (all.len() < LIMIT).then_some(all)
}
