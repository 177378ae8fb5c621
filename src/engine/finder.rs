//! Finite model finding: a world of a given size in which some sentences hold and another fails.
//!
//! The SAT solver takes a comparison of unknown numbers as a free atom, so its world may need
//! numbers that do not exist. Every world is therefore confirmed by the evaluator, with real ones.

use std::ops::Range;
use std::time::Duration;

use super::{Engine, Questions, numbers};
use crate::base::{Clock, StopReason};
use crate::data::instance::{Access, Blank, Instance};
use crate::{Beliefs, ErrorKind, Result, Theory};

/// What a world must do, by the numbers of the theory's sentences.
#[derive(Clone)]
pub(crate) struct Query {
    pub held: Range<usize>,
    pub broken: Option<usize>,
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
    Unconfirmed,
    Stopped(StopReason),
}

/// A world that answers one of the `queries`. `blank` was made from `theory`; `sizes` are by sort.
pub(crate) fn find_world(
    theory: &Theory,
    blank: &Blank<'_>,
    sizes: &[usize],
    queries: &[Query],
    clock: &Clock,
) -> Result<WorldSearch> {
    let used = theory.used_relations();
    let beliefs = match blank.beliefs(sizes, &used) {
        Err(error) if error.kind() == ErrorKind::Limit => {
            return Ok(WorldSearch::Stopped(StopReason::TooLarge));
        }
        beliefs => beliefs?,
    };

    let search = solve(theory, blank, &beliefs, queries, clock)?;
    if !matches!(search, WorldSearch::Unconfirmed)
        || !blank.open_numbers().any(|relation| used[relation])
    {
        return Ok(search);
    }

    for attempt in 0..numbers::TRIES {
        let facts = numbers::drawn(theory, blank, &beliefs, attempt);
        let fixed = Blank::new(theory, Some(&facts))?;
        let search = solve(
            theory,
            &fixed,
            &fixed.beliefs(sizes, &used)?,
            queries,
            clock,
        )?;
        if matches!(search, WorldSearch::Found(_) | WorldSearch::Stopped(_)) {
            return Ok(search);
        }
    }
    Ok(WorldSearch::Unconfirmed)
}

fn solve(
    theory: &Theory,
    blank: &Blank<'_>,
    beliefs: &Beliefs<'_>,
    queries: &[Query],
    clock: &Clock,
) -> Result<WorldSearch> {
    let instance = Instance::new(&blank.theory, beliefs, Access::Tabulate)?;
    let all: Vec<usize> = (0..blank.theory.sentences.len()).collect();
    let sizes = |sentence: &_| instance.sizes(sentence);
    let mut questions = match Questions::new(
        &instance,
        &all,
        sizes,
        (&[], Some(&[])),
        Questions::LITERAL_LIMIT,
        clock,
    ) {
        Ok(Ok(questions)) => questions,
        Ok(Err(reason)) => return Ok(WorldSearch::Stopped(reason)),
        Err(error) if error.kind() != ErrorKind::Limit => return Err(error),
        Err(_) => return Ok(WorldSearch::Stopped(StopReason::TooLarge)),
    };

    let mut search = WorldSearch::NoWorld;
    for (place, query) in queries.iter().enumerate() {
        match questions.possible(&all[query.held.clone()], query.broken) {
            Err(reason) => return Ok(WorldSearch::Stopped(reason)),
            Ok(false) => continue,
            Ok(true) => {}
        }

        let world = blank.world(beliefs, &questions.world());
        if answers(theory, &world, query, clock)? {
            return Ok(WorldSearch::Found(Box::new(FoundWorld {
                query: place,
                world,
            })));
        }
        search = WorldSearch::Unconfirmed;
    }
    Ok(search)
}

/// Whether the evaluator agrees with the solver.
fn answers(theory: &Theory, world: &Beliefs<'_>, query: &Query, clock: &Clock) -> Result<bool> {
    let instance = Instance::new(theory, world, Access::Tabulate)?;
    let clock = clock.lasting(Duration::MAX);
    let engine = Engine::new(&instance, &clock);

    for number in query.held.clone().chain(query.broken) {
        let is_broken = engine.violations(&theory.sentences[number])? > 0;
        if is_broken != (Some(number) == query.broken) {
            return Ok(false);
        }
    }
    Ok(true)
}
