//! One source of a log: its table, and the votes in its rows.

use std::path::Path;

use super::columns::{Roles, Verdicts, may_have_role};
use super::games::Flattened;
use super::meaning::{LOSES, Meaning, TIES, VerdictColumn, WINS, is_verdict};
use super::{Judges, Origin, Vote, Votes};
use crate::base::text::counted;
use crate::data::io::columns::alike;
use crate::data::io::delimited::Delimited;
use crate::data::io::frame::{Frame, Kind};
use crate::data::io::input::stem;
use crate::data::io::input::{Format, Input, origin};
use crate::data::io::names::{EMPTY, quoted, some_of};
use crate::data::io::number::number_in;
use crate::data::io::{ReadOptions, Source, json};
use crate::{Error, Result};

/// A judge column with more names than this is one of voters, each with too few votes to be
/// audited.
const JUDGE_LIMIT: usize = 50;

pub(super) struct VoteTable {
    frame: Frame,
    roles: Roles,
    /// What the judge is called if no column says.
    name: String,
    notes: Vec<String>,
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

    pub fn open(source: Source<'_>, options: &ReadOptions, judges: Judges<'_>) -> Result<Self> {
        match source {
            Source::Path(path) => {
                let path = Path::new(path);
                Self::read(path, options, judges).map_err(|error| error.at(origin(path)))
            }
            #[cfg(feature = "python")]
            Source::Frame(frame, _) => Self::of_frame(*frame, "judge", options, judges)
                .map_err(|error| error.at("the data frame")),
        }
    }

    fn read(path: &Path, options: &ReadOptions, judges: Judges<'_>) -> Result<Self> {
        let input = Input::open(path, options)?;
        let origin = origin(path);
        let name = stem(path);

        let frame = match input.format()? {
            Format::Json => {
                let is_wanted = |key: &str| may_have_role(key, options, judges);
                json::read(&mut Flattened::new(input.text()), &origin, Some(&is_wanted))?
            }
            #[cfg(feature = "parquet")]
            Format::Parquet => {
                crate::data::io::parquet::Parquet::open(input.bytes()?, options.max_inflated)?
                    .frame(&origin, &["judge".to_owned()])?
            }
            Format::Text => return Self::of_text(input, &origin, name, options, judges),
            _ => {
                let error = Error::data("this is not a table of verdicts");
                return Err(error.help("give CSV, JSON, JSON Lines or Parquet"));
            }
        };
        Self::of_frame(frame, &name, options, judges)
    }

    fn of_frame(
        mut frame: Frame,
        name: &str,
        options: &ReadOptions,
        judges: Judges<'_>,
    ) -> Result<Self> {
        let roles = Roles::find(&frame.sheet.header, &frame.unread, options, judges)?;
        frame.convert(&kinds(&roles, frame.sheet.header.len()))?;
        Ok(Self {
            frame,
            roles,
            name: name.to_owned(),
            notes: Vec::new(),
        })
    }

    fn of_text(
        input: Input,
        origin: &str,
        name: String,
        options: &ReadOptions,
        judges: Judges<'_>,
    ) -> Result<Self> {
        let mut text = input.text();
        let table = Delimited::open(&mut text, &|row, _| {
            Roles::find(row, &[], options, judges).is_ok()
        })?;
        let first_row = &table.preview.first;
        let headed = table.preview.headed;
        let mut notes = Vec::from_iter(table.title_note());

        // Three columns that end in a verdict need no header.
        let is_bare = match &first_row[..] {
            [first, second, verdict] if !headed => {
                is_verdict(verdict) || verdict == first || verdict == second
            }
            _ => false,
        };
        let roles = if is_bare {
            notes.push(
                "read without a header, as the first answer, the second and the verdict".to_owned(),
            );
            Roles::find(
                &["first", "second", "winner"].map(str::to_owned),
                &[],
                options,
                judges,
            )?
        } else {
            Roles::find(first_row, &[], options, judges)?
        };

        let kinds = kinds(&roles, first_row.len());
        let frame = table.load(origin, headed, &kinds)?;
        notes.extend(text.note(options.encoding.is_some()));
        Ok(Self {
            frame,
            roles,
            name,
            notes,
        })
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
            judge_column: judge.map(|column| sheet.header[column].clone()),
            order_is_logged: roles.order_is_logged,
        })
    }

    /// The rows that pass the filter. Values for one column are alternatives.
    fn chosen_rows(&self, options: &ReadOptions) -> Result<Vec<usize>> {
        let mut rows = Vec::from_iter(0..self.frame.rows.lines.len());
        for &column in &self.roles.filters {
            let mut is_wanted = vec![false; self.frame.sheet.names.len()];
            let filters = self.roles.filters.iter().zip(&options.filter);
            for (_, (_, value)) in filters.filter(|&(&own, _)| own == column) {
                for id in self.cells_like(value, column)? {
                    is_wanted[id as usize] = true;
                }
            }
            rows.retain(|&row| is_wanted[self.ids(column)[row] as usize]);
        }
        Ok(rows)
    }

    /// The cell that is `value`, or else those that differ from it only in how they are written.
    fn cells_like(&self, value: &str, column: usize) -> Result<Vec<u32>> {
        let Frame { sheet, rows, .. } = &self.frame;
        let present = rows.distinct(column, &sheet.names);
        if let Some(&exact) = present.iter().find(|&&id| sheet.names.get(id) == value) {
            return Ok(vec![exact]);
        }

        let similar: Vec<u32> = present
            .iter()
            .copied()
            .filter(|&id| alike(sheet.names.get(id), value))
            .collect();
        if similar.is_empty() {
            let present: Vec<&str> = present.iter().map(|&id| sheet.names.get(id)).collect();
            let error = Error::data(format!(
                "no row has {} in {}",
                quoted(value),
                sheet.column(column)
            ));
            return Err(error.help(format!("it holds {}", some_of(&present))));
        }
        Ok(similar)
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

fn kinds(roles: &Roles, width: usize) -> Vec<Kind> {
    let read = roles.columns();
    (0..width)
        .map(|column| {
            if read.contains(&column) {
                Kind::Names
            } else {
                Kind::Unread
            }
        })
        .collect()
}
