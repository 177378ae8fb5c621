//! What the cells of a column of verdicts mean.

use super::Outcome;
use crate::base::option;
use crate::data::io::ReadOptions;
use crate::data::io::columns::{alike, is_absent};
use crate::data::io::frame::Frame;
use crate::data::io::names::{fold, quoted};
use crate::data::io::number::number_in;
use crate::{Error, Result};

/// What a cell says of the answer that its row has first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Meaning {
    Given(Outcome),
    Failed,
    Skipped,
}

pub(super) const WINS: Meaning = Meaning::Given(Outcome::Win);
pub(super) const TIES: Meaning = Meaning::Given(Outcome::Tie);
pub(super) const LOSES: Meaning = Meaning::Given(Outcome::Loss);

impl Meaning {
    /// What it says of the other answer.
    pub fn reversed(self) -> Self {
        match self {
            WINS => LOSES,
            LOSES => WINS,
            other => other,
        }
    }
}

/// What the map says of a cell.
#[derive(Clone, Copy)]
enum Mapping {
    To(Meaning),
    /// It is the winning answer's name.
    Name,
}

/// How the numbers of a column stand for verdicts.
#[derive(Clone, Copy)]
enum Numbers {
    /// AlpacaEval's: from 1 for the first answer to 2 for the second, with 1.5 or 0 for a tie.
    Preference,
    /// 1, 0 and −1.
    Signed,
    /// 1 or 2 for the winner, and 3 for a tie.
    Places,
}

/// A column of verdicts, beside those of the two answers.
pub(super) struct VerdictColumn<'a> {
    frame: &'a Frame,
    column: usize,
    sides: [usize; 2],
    /// Both are by the number of a cell's text.
    mapped: Vec<Option<Mapping>>,
    usual: Vec<Option<Meaning>>,
}

impl<'a> VerdictColumn<'a> {
    pub fn new(
        frame: &'a Frame,
        column: usize,
        sides: [usize; 2],
        options: &ReadOptions,
    ) -> Result<Self> {
        let Frame { sheet, rows, .. } = frame;
        let present = rows.distinct(column, &sheet.names);
        let numbers = if fold(&sheet.header[column]) == "preference" {
            Numbers::Preference
        } else if present
            .iter()
            .any(|&id| number_in(sheet.names.get(id)) == Some(-1.0))
        {
            Numbers::Signed
        } else {
            Numbers::Places
        };

        let headers = sides.map(|side| sheet.header[side].as_str());
        let mut mapped = vec![None; sheet.names.len()];
        let mut usual = vec![None; sheet.names.len()];
        for id in present {
            let cell = sheet.names.get(id);
            mapped[id as usize] = mapping(cell, options)?;
            usual[id as usize] = usual_meaning(cell, numbers, headers);
        }
        Ok(Self {
            frame,
            column,
            sides,
            mapped,
            usual,
        })
    }

    /// Reads each cell as a side, such as `left` or `A>B`.
    pub fn read_as_sides(&self, rows: &[usize]) -> Result<Vec<Meaning>> {
        rows.iter()
            .map(|&row| self.meaning(row, self.as_side(row)))
            .collect()
    }

    /// Reads the cells as the winners' names if they all can be, and else as sides.
    pub fn read(&self, rows: &[usize], notes: &mut Vec<String>) -> Result<Vec<Meaning>> {
        let sheet = &self.frame.sheet;
        let all_rows = || 0..self.frame.rows.lines.len();
        let can_be_name =
            |row| self.as_name(row).is_some() || !matches!(self.as_side(row), Some(WINS | LOSES));
        if fold(&sheet.header[self.column]) == "score" || !all_rows().all(can_be_name) {
            return self.read_as_sides(rows);
        }

        let readings_differ = |&&row: &&usize| {
            let readings = self.as_name(row).zip(self.as_side(row));
            self.mapped[self.cell(row)].is_none()
                && readings.is_some_and(|(name, side)| name != side)
        };
        if let Some(&row) = rows.iter().find(readings_differ) {
            // Read as names, a judge that always says `A` would seem perfectly consistent.
            let is_surely_name = |row| {
                self.as_name(row).is_some() && !matches!(self.as_side(row), Some(WINS | LOSES))
            };
            if !all_rows().any(is_surely_name) {
                return Err(self.ambiguous(row));
            }
            notes.push(format!(
                "took {} to name the winning answer, and not its place",
                sheet.column(self.column)
            ));
        }
        rows.iter()
            .map(|&row| self.meaning(row, self.as_name(row).or(self.as_side(row))))
            .collect()
    }

    fn cell(&self, row: usize) -> usize {
        self.frame.rows.columns[self.column].ids()[row] as usize
    }

    fn as_side(&self, row: usize) -> Option<Meaning> {
        self.usual[self.cell(row)]
    }

    fn as_name(&self, row: usize) -> Option<Meaning> {
        let is_named =
            |side: &usize| self.frame.rows.columns[*side].ids()[row] as usize == self.cell(row);
        self.sides
            .iter()
            .position(is_named)
            .map(|side| [WINS, LOSES][side])
    }

    /// The map overrules what the cell would mean by `default`.
    fn meaning(&self, row: usize, default: Option<Meaning>) -> Result<Meaning> {
        match self.mapped[self.cell(row)] {
            Some(Mapping::To(meaning)) => Ok(meaning),
            Some(Mapping::Name) => self.as_name(row).ok_or_else(|| {
                let error = self.error(row, "is the name of neither answer");
                error.help("correct the row, or map the verdict to win, tie or lose")
            }),
            None => default.ok_or_else(|| {
                self.error(row, "has no clear meaning").help(format!(
                    "say what each means for the first answer, as in {}; or map it to failed or \
                     skip",
                    option("map").of("1=win,0=lose,0.5=tie")
                ))
            }),
        }
    }

    fn ambiguous(&self, row: usize) -> Error {
        let Frame { sheet, rows, .. } = self.frame;
        let mut as_sides = Vec::new();
        let mut as_names = Vec::new();
        for id in rows.distinct(self.column, &sheet.names) {
            let word = match self.usual[id as usize] {
                Some(WINS) => "win",
                Some(LOSES) => "lose",
                _ => continue,
            };
            as_sides.push(format!("{}={word}", sheet.names.get(id)));
            as_names.push(format!("{}=name", sheet.names.get(id)));
        }
        self.error(row, "may be a position or the name of an answer")
            .help(format!(
                "for positions, pass {}; for names, pass {}",
                option("map").of(as_sides.join(",")),
                option("map").of(as_names.join(","))
            ))
    }

    fn error(&self, row: usize, fault: &str) -> Error {
        let Frame { sheet, rows, .. } = self.frame;
        let verdict = quoted(sheet.names.get(self.cell(row) as u32));
        Error::data(format!(
            "{}: the verdict {verdict} {fault}",
            sheet.cell(rows.lines[row], self.column)
        ))
    }
}

/// Whether a cell reads as a verdict with no header to go by.
pub(super) fn is_verdict(cell: &str) -> bool {
    usual_meaning(cell, Numbers::Places, [""; 2]).is_some()
}

fn mapping(cell: &str, options: &ReadOptions) -> Result<Option<Mapping>> {
    let Some((_, word)) = options.map.iter().find(|(from, _)| alike(from, cell)) else {
        return Ok(None);
    };
    Ok(Some(match word.as_str() {
        "win" => Mapping::To(WINS),
        "tie" => Mapping::To(TIES),
        "lose" => Mapping::To(LOSES),
        "failed" => Mapping::To(Meaning::Failed),
        "skip" => Mapping::To(Meaning::Skipped),
        "name" => Mapping::Name,
        _ => {
            let error = Error::usage(format!("a verdict cannot stand for {}", quoted(word)));
            return Err(error.help("map it to win, tie, lose, name, failed or skip"));
        }
    }))
}

/// `headers` are the names of the two answers' columns.
fn usual_meaning(cell: &str, numbers: Numbers, headers: [&str; 2]) -> Option<Meaning> {
    let word = fold(cell.trim_matches(['[', ']']));
    if is_absent(cell) || ["error", "failed", "invalid", "none"].contains(&&*word) {
        return Some(Meaning::Failed);
    }
    let number = number_in(cell).filter(|_| !cell.starts_with(char::is_alphabetic));
    let by_header = || {
        headers
            .iter()
            .position(|header| fold(header) == word)
            .map(|side| [WINS, LOSES][side])
    };
    number
        .and_then(|number| of_number(number, numbers))
        .or_else(by_header)
        .or_else(|| of_word(&word))
}

fn of_number(number: f64, numbers: Numbers) -> Option<Meaning> {
    match (numbers, number) {
        (Numbers::Preference, 0.0 | 1.5) | (Numbers::Signed, 0.0) | (Numbers::Places, 3.0) => {
            Some(TIES)
        }
        (Numbers::Preference, 1.0..1.5) | (_, 1.0) => Some(WINS),
        (Numbers::Preference, 1.5..=2.0) | (Numbers::Signed, -1.0) | (Numbers::Places, 2.0) => {
            Some(LOSES)
        }
        (Numbers::Preference, -1.0) => Some(Meaning::Failed),
        _ => None,
    }
}

fn of_word(word: &str) -> Option<Meaning> {
    match word {
        "win" | "a" | "left" | "first" | "model_a" | "model_1" => Some(WINS),
        "a>b" | "a>>b" | "b<a" | "b<<a" => Some(WINS),
        "lose" | "loss" | "b" | "right" | "second" | "model_b" | "model_2" => Some(LOSES),
        "b>a" | "b>>a" | "a<b" | "a<<b" => Some(LOSES),
        "tie" | "draw" | "equal" | "c" | "a=b" | "b=a" | "both_bad" | "bothbad"
        | "inconsistent" => Some(TIES),
        _ if word.starts_with("tie_(") || word.starts_with("tie(") => Some(TIES),
        _ => None,
    }
}
