//! A small table with known columns, read as tolerantly as a table of beliefs.

use std::path::Path;

use super::delimited::Delimited;
use super::frame::{Frame, Kind};
use super::input::{Input, origin};
use super::names::quoted;
use super::number::Notation;
use super::options::ReadOptions;
use crate::{Error, Result, Scale};

/// One row of a table.
pub(crate) struct Cells<'a> {
    frame: &'a Frame,
    row: usize,
}

/// Reads each row of the table whose header has a column called `key`. Errors name the file.
pub(crate) fn read<T>(
    path: &Path,
    key: &str,
    each: impl Fn(&Cells<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    let rows = || parse(Input::open(path, &ReadOptions::default())?, key, each);
    rows().map_err(|error| error.at(origin(path)))
}

/// The same for a table that is built into the program.
pub(crate) fn read_text<T>(
    text: &'static str,
    key: &str,
    each: impl Fn(&Cells<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    parse(
        Input::new(Box::new(text.as_bytes()), None).map_err(super::input::unreadable)?,
        key,
        each,
    )
}

fn parse<T>(input: Input, key: &str, each: impl Fn(&Cells<'_>) -> Result<T>) -> Result<Vec<T>> {
    let mut text = input.text();
    let table = Delimited::open(&mut text, &|row, _| {
        row.iter().any(|name| is_called(name, key))
    })?;
    if !table.preview.headed {
        return Err(no_column(key));
    }
    let kinds = vec![Kind::Names; table.preview.first.len()];
    let frame = table.load("", true, &kinds)?;
    (0..frame.rows.lines.len())
        .map(|row| each(&Cells { frame: &frame, row }))
        .collect()
}

fn is_called(header: &str, name: &str) -> bool {
    header.trim().to_lowercase().replace(' ', "_") == name.to_lowercase()
}

fn no_column(name: &str) -> Error {
    Error::data(format!("there is no column `{name}`"))
        .help("give the table as Congruo wrote it, with its header")
}

impl Cells<'_> {
    pub fn text(&self, column: &str) -> Result<&str> {
        let Frame { sheet, rows, .. } = self.frame;
        let mut places = (0..sheet.header.len()).filter(|&at| is_called(&sheet.header[at], column));
        match (places.next(), places.next()) {
            (Some(at), None) => Ok(sheet.names.get(rows.columns[at].ids()[self.row])),
            (None, _) => Err(no_column(column)),
            _ => Err(Error::data(format!("two columns are called `{column}`")).help("remove one")),
        }
    }

    /// An error that says that the cell is not what is `wanted`.
    pub fn fault(&self, column: &str, wanted: &str) -> Error {
        let found = quoted(self.text(column).unwrap_or_default());
        Error::data(format!(
            "line {}, column `{column}`: {found} is not {wanted}",
            self.frame.rows.lines[self.row]
        ))
        .help("mend the cell, or remove the row")
    }

    /// A finite number from 0 to `most`.
    pub fn number(&self, column: &str, most: f64) -> Result<f64> {
        // On the scale of logits, a comma that may mark thousands is refused and not guessed at.
        let scale = if most <= 1.0 {
            Scale::Probability
        } else {
            Scale::Logit
        };
        let value = Notation {
            scale,
            comma: false,
        }
        .parse(self.text(column)?.as_bytes())
        .ok();
        value
            .filter(|value| value.is_finite() && (0.0..=most).contains(value))
            .ok_or_else(|| match most.is_finite() {
                true => self.fault(column, &format!("a number from 0 to {most}")),
                false => self.fault(column, "a number of 0 or more"),
            })
    }

    pub fn whole(&self, column: &str) -> Result<usize> {
        // A point may mark thousands too, as in 2.000.
        let is_plain = Notation {
            scale: Scale::Logit,
            comma: true,
        }
        .parse(self.text(column)?.as_bytes())
        .is_ok();
        let value = self
            .number(column, u32::MAX.into())
            .ok()
            .filter(|value| is_plain && value.fract() == 0.0);
        value
            .map(|value| value as usize)
            .ok_or_else(|| self.fault(column, "a whole number without separators"))
    }

    /// The choice whose name the cell holds.
    pub fn choice<T: Copy + std::fmt::Display>(&self, column: &str, choices: &[T]) -> Result<T> {
        let text = self.text(column)?;
        let names = || {
            choices
                .iter()
                .map(T::to_string)
                .collect::<Vec<_>>()
                .join(", ")
        };
        let found = choices
            .iter()
            .find(|choice| choice.to_string().eq_ignore_ascii_case(text));
        found
            .copied()
            .ok_or_else(|| self.fault(column, &format!("one of {}", names())))
    }
}
