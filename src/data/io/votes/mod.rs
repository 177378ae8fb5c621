//! The logs of pairwise judges: which of two answers won, as the field's tools write it.

mod columns;
mod facts;
mod games;
mod meaning;
mod pair;
mod reader;
mod table;

use std::ops::Range;

use rayon::prelude::*;

use super::names::{Names, natural_order};
use super::open::Opener;
use super::{ReadOptions, Source};
use crate::base::option;
use crate::{Error, Result};
pub(crate) use pair::{Outcome, Pair, Tally};
use reader::LogReader;

pub(crate) struct Judge {
    pub name: String,
    /// By question, then by answers.
    pub pairs: Vec<Pair>,
    /// How many verdicts are missing or say that the judge failed.
    pub failed: u64,
    /// The column that has its name, if one does.
    pub column: Option<String>,
    /// The places of the sources that have its verdicts.
    pub sources: Vec<usize>,
    /// Whether all of those say which answer it saw first.
    pub order_is_logged: bool,
}

pub(crate) struct Log {
    /// These three are in natural order.
    pub judges: Vec<Judge>,
    pub answers: Vec<String>,
    pub questions: Vec<String>,
    /// By question, ascending. The turns of one conversation are separate questions, but one
    /// cluster.
    pub clusters: Vec<u32>,
    pub notes: Vec<String>,
}

/// Who the judges are.
#[derive(Clone, Copy)]
pub(crate) enum Judges<'a> {
    /// The values of a column for judges, or else the files.
    Found,
    By(&'a str),
    /// All the verdicts are one judge's.
    Pooled,
}

impl<'a> Judges<'a> {
    fn column(self) -> Option<&'a str> {
        match self {
            Self::By(column) => Some(column),
            Self::Found | Self::Pooled => None,
        }
    }
}

/// One verdict. Its fields are numbers in the pool of names, until they are renumbered.
#[derive(Clone, Copy)]
struct Vote {
    judge: u32,
    question: u32,
    turn: u32,
    /// In the order shown.
    answers: [u32; 2],
    /// None if the judge failed.
    outcome: Option<Outcome>,
}

impl Vote {
    fn sorted_answers(&self) -> [u32; 2] {
        let [first, second] = self.answers;
        [first.min(second), first.max(second)]
    }
}

/// The votes of all the sources.
struct Votes {
    votes: Vec<Vote>,
    names: Names,
    notes: Vec<String>,
}

/// What one source gave.
struct Origin {
    votes: Range<usize>,
    judge_column: Option<String>,
    order_is_logged: bool,
}

impl Log {
    pub fn read<'a>(
        sources: impl IntoIterator<Item = Source<'a>>,
        options: &ReadOptions,
        judges: Judges<'_>,
    ) -> Result<Self> {
        let mut all = Votes {
            votes: Vec::new(),
            names: Names::new(),
            notes: Vec::new(),
        };
        let mut origins = Vec::new();
        let mut opener = Opener::new(options);
        for source in sources {
            let mut reader = LogReader { options, judges };
            let table = reader.read(source, &mut opener, &mut all.notes)?;
            origins.push(
                table
                    .add_to(&mut all, options, judges)
                    .map_err(|error| error.at(table.origin()))?,
            );
        }

        if all.votes.iter().all(|vote| vote.outcome.is_none()) {
            return Err(Error::data("the log has no verdict").help(format!(
                "look at the step that wrote it, and at {}",
                option("where")
            )));
        }
        Ok(Self::tally(all, &origins))
    }

    /// Whether the log has a single question, or the turns of a single conversation.
    pub fn has_one_cluster(&self) -> bool {
        self.clusters.first() == self.clusters.last()
    }

    fn tally(
        Votes {
            mut votes,
            names,
            notes,
        }: Votes,
        origins: &[Origin],
    ) -> Self {
        let answers = renumber(&names, &mut votes, |vote| &mut vote.answers);
        let judges = renumber(&names, &mut votes, |vote| {
            std::slice::from_mut(&mut vote.judge)
        });
        let conversations = renumber(&names, &mut votes, |vote| {
            std::slice::from_mut(&mut vote.question)
        });
        let turns = renumber(&names, &mut votes, |vote| {
            std::slice::from_mut(&mut vote.turn)
        });

        let mut judges: Vec<Judge> = judges.into_iter().map(Judge::new).collect();
        for (source, origin) in origins.iter().enumerate() {
            for vote in &votes[origin.votes.clone()] {
                judges[vote.judge as usize].add_source(source, origin);
            }
        }

        votes.par_sort_unstable_by_key(|vote| (vote.question, vote.turn, vote.sorted_answers()));
        let mut questions = Vec::new();
        let mut clusters = Vec::new();
        for same in votes.chunk_by(|a, b| (a.question, a.turn) == (b.question, b.turn)) {
            for vote in same {
                judges[vote.judge as usize].count(questions.len() as u32, vote);
            }
            let Vote { question, turn, .. } = same[0];
            let name = &conversations[question as usize];
            questions.push(if turns.len() > 1 {
                format!("{name}/{}", turns[turn as usize])
            } else {
                name.clone()
            });
            clusters.push(question);
        }
        Self {
            judges,
            answers,
            questions,
            clusters,
            notes,
        }
    }
}

impl Judge {
    /// A judge with no verdicts yet.
    pub fn new(name: String) -> Self {
        Self {
            name,
            pairs: Vec::new(),
            failed: 0,
            column: None,
            sources: Vec::new(),
            order_is_logged: true,
        }
    }

    /// The pairs of each question.
    pub fn questions(&self) -> impl Iterator<Item = &[Pair]> {
        self.pairs.chunk_by(|a, b| a.question == b.question)
    }

    fn add_source(&mut self, source: usize, origin: &Origin) {
        if self.sources.last() != Some(&source) {
            self.sources.push(source);
            self.column.clone_from(&origin.judge_column);
            self.order_is_logged &= origin.order_is_logged;
        }
    }

    /// The votes must come in the order of `pairs`.
    fn count(&mut self, question: u32, vote: &Vote) {
        let Some(outcome) = vote.outcome else {
            self.failed += 1;
            return;
        };
        let answers = vote.sorted_answers();
        if self
            .pairs
            .last()
            .is_none_or(|last| (last.question, last.answers) != (question, answers))
        {
            self.pairs.push(Pair {
                question,
                answers,
                orders: Default::default(),
            });
        }

        let last = self.pairs.len() - 1;
        let shown_first = usize::from(vote.answers != answers);
        self.pairs[last].orders[shown_first].add(outcome);
    }
}

/// Numbers the names in some fields from 0, in natural order, and gives them.
fn renumber(
    names: &Names,
    votes: &mut [Vote],
    fields: impl Fn(&mut Vote) -> &mut [u32],
) -> Vec<String> {
    let mut is_used = vec![false; names.len()];
    for id in votes.iter_mut().flat_map(&fields) {
        is_used[*id as usize] = true;
    }
    let ids: Vec<u32> = (0..names.len() as u32)
        .filter(|&id| is_used[id as usize])
        .collect();
    let used: Vec<&str> = ids.iter().map(|&id| names.get(id)).collect();
    let order = natural_order(&used);

    let mut numbers = vec![0; names.len()];
    for (number, &place) in (0..).zip(&order) {
        numbers[ids[place as usize] as usize] = number;
    }
    for id in votes.iter_mut().flat_map(&fields) {
        *id = numbers[*id as usize];
    }
    order
        .into_iter()
        .map(|place| used[place as usize].to_owned())
        .collect()
}
