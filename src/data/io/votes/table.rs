//! One source of a log: its table, and the votes in its rows.

use super::columns::{Roles, Verdicts};
use super::meaning::{LOSES, Meaning, TIES, VerdictColumn, WINS};
use super::{Judges, Origin, Vote, Votes};
use crate::base::text::counted;
use crate::data::io::ReadOptions;
use crate::data::io::filter::passing_names;
use crate::data::io::frame::Frame;
use crate::data::io::names::{EMPTY, quoted, some_of};
use crate::data::io::number::number_in;
use crate::{Error, Result};

/// A judge column with more names than this is one of voters, each with too few votes to be
/// audited.
const JUDGE_LIMIT: usize = 50;

pub(super) struct VoteTable {
    pub frame: Frame,
    pub roles: Roles,
    /// What the judge is called if no column says.
    pub name: String,
    pub notes: Vec<String>,
}

/// The verdicts that the rows have for one order of their answers.
struct Game {
    /// The columns of the answer shown first, and of the other.
    sides: [usize; 2],
    /// For the answer shown first, by chosen row.
    meanings: Vec<Meaning>,
}

impl VoteTable {
    pub fn origin(&self) -> &str {
        &self.frame.sheet.origin
    }

    fn ids(&self, column: usize) -> &[u32] {
        self.frame.rows.columns[column].ids()
    }

    pub fn add_to(
        &self,
        all: &mut Votes,
        options: &ReadOptions,
        judges: Judges<'_>,
    ) -> Result<Origin> {
        let Self {
            frame: Frame { sheet, .. },
            roles,
            ..
        } = self;
        let mut notes = [&self.notes[..], &roles.notes].concat();

        let rows = self.chosen_rows(options)?;
        let judge = self.judge_column(&rows, judges, &mut notes);
        for column in roles.sides.into_iter().chain(roles.question).chain(judge) {
            self.check_filled(column, &rows)?;
        }
        let games = self.games(options, &rows, &mut notes)?;

        let pooled_ids = all.names.merge(&sheet.names);
        let id = |column: usize, row: usize| pooled_ids[self.ids(column)[row] as usize];
        let sole_judge = all.names.add_text(
            if matches!(judges, Judges::Pooled) {
                "all"
            } else {
                &self.name
            }
            .as_bytes(),
        );
        // A turn means nothing without its conversation.
        let turn = roles.question.and(roles.turn);

        let start = all.votes.len();
        let mut skipped = 0;
        for Game { sides, meanings } in games {
            for (&row, meaning) in rows.iter().zip(meanings) {
                let outcome = match meaning {
                    Meaning::Given(outcome) => Some(outcome),
                    Meaning::Failed => None,
                    Meaning::Skipped => {
                        skipped += 1_usize;
                        continue;
                    }
                };
                all.votes.push(Vote {
                    judge: judge.map_or(sole_judge, |column| id(column, row)),
                    question: roles.question.map_or(EMPTY, |column| id(column, row)),
                    turn: turn.map_or(EMPTY, |column| id(column, row)),
                    answers: sides.map(|column| id(column, row)),
                    outcome,
                });
            }
        }

        if skipped > 0 {
            notes.push(format!(
                "left out {} mapped to skip",
                counted(skipped, "verdict")
            ));
        }
        all.notes
            .extend(notes.iter().map(|note| format!("{}: {note}", sheet.origin)));
        Ok(Origin {
            votes: start..all.votes.len(),
            judge_column: judge.map(|column| match sheet.header[column].as_str() {
                "" => (column + 1).to_string(),
                name => name.to_owned(),
            }),
            order_is_logged: roles.order_is_logged,
        })
    }

    /// The rows that pass the filter. Values for one column are alternatives.
    fn chosen_rows(&self, options: &ReadOptions) -> Result<Vec<usize>> {
        let mut rows = Vec::from_iter(0..self.frame.rows.lines.len());
        for &column in &self.roles.filters {
            let filters = self.roles.filters.iter().zip(&options.filter);
            let values: Vec<&str> = filters
                .filter(|&(&own, _)| own == column)
                .map(|(_, (_, value))| value.as_str())
                .collect();
            let passes = passing_names(&self.frame.sheet, &self.frame.rows, column, &values)?;
            rows.retain(|&row| passes[self.ids(column)[row] as usize]);
        }
        Ok(rows)
    }

    /// The column that tells the judges apart. There is none if they count as one.
    fn judge_column(
        &self,
        rows: &[usize],
        judges: Judges<'_>,
        notes: &mut Vec<String>,
    ) -> Option<usize> {
        let column = self.roles.judge?;
        if let Judges::By(_) = judges {
            return Some(column);
        }

        let sheet = &self.frame.sheet;
        let mut ids: Vec<u32> = rows.iter().map(|&row| self.ids(column)[row]).collect();
        ids.sort_unstable();
        ids.dedup();
        let names: Vec<&str> = ids.into_iter().map(|id| sheet.names.get(id)).collect();

        let is_crowd =
            names.len() > JUDGE_LIMIT || names.iter().all(|name| name.starts_with("arena_user"));
        if matches!(judges, Judges::Found) && !is_crowd {
            return Some(column);
        }
        if names.len() > 1 {
            notes.push(format!(
                "took the {} names in {} ({}) as one judge; split by that column to keep them \
                 apart",
                names.len(),
                quoted(&sheet.header[column]),
                some_of(&names[..2])
            ));
        }
        None
    }

    fn check_filled(&self, column: usize, rows: &[usize]) -> Result<()> {
        let Some(&row) = rows.iter().find(|&&row| self.ids(column)[row] == EMPTY) else {
            return Ok(());
        };
        let place = self.frame.sheet.cell(self.frame.rows.lines[row], column);
        Err(Error::data(format!("{place}: the cell is empty"))
            .help("fill it in, or remove the row"))
    }

    fn games(
        &self,
        options: &ReadOptions,
        rows: &[usize],
        notes: &mut Vec<String>,
    ) -> Result<Vec<Game>> {
        let sides = self.roles.sides;
        let swapped = [sides[1], sides[0]];
        let open = |column: usize, sides| VerdictColumn::new(&self.frame, column, sides, options);

        match &self.roles.verdicts {
            &Verdicts::One(column) => Ok(vec![Game {
                sides,
                meanings: open(column, sides)?.read(rows, notes)?,
            }]),
            &Verdicts::BothOrders([first, second]) => {
                let first = open(first, sides)?.read(rows, notes)?;
                let second = open(second, sides)?
                    .read(rows, notes)?
                    .into_iter()
                    .map(Meaning::reversed)
                    .collect();
                Ok(vec![
                    Game {
                        sides,
                        meanings: first,
                    },
                    Game {
                        sides: swapped,
                        meanings: second,
                    },
                ])
            }
            Verdicts::Games(columns) => {
                let game = |(&column, sides)| {
                    Ok(Game {
                        sides,
                        meanings: open(column, sides)?.read_as_sides(rows)?,
                    })
                };
                columns.iter().zip([sides, swapped]).map(game).collect()
            }
            &Verdicts::OneHot(columns) => Ok(vec![Game {
                sides,
                meanings: rows.iter().map(|&row| self.one_hot(columns, row)).collect(),
            }]),
        }
    }

    fn one_hot(&self, columns: [usize; 3], row: usize) -> Meaning {
        let is_set = |column: usize| {
            number_in(self.frame.sheet.names.get(self.ids(column)[row])) == Some(1.0)
        };
        match columns.map(is_set) {
            [true, false, false] => WINS,
            [false, true, false] => TIES,
            [false, false, true] => LOSES,
            _ => Meaning::Failed,
        }
    }
}
