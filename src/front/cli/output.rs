//! Results to standard output and files; warnings and errors to standard error.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use crate::base::text::{printable, thousands};
use crate::data::io::{Content, Destination};
use crate::front::request::write_text;
use crate::{Error, Result};

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub(super) struct OutputArgs {
    /// Print one JSON object and no table
    #[arg(long)]
    pub json: bool,

    /// Also write the JSON to a file
    #[arg(long, value_name = "FILE", value_parser = Content::Json)]
    pub report: Option<Destination>,
}

impl OutputArgs {
    /// Prints the result as JSON or as `text`, and writes the report if one was asked for.
    pub fn emit(&self, result: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        let json =
            || serde_json::to_string_pretty(result).expect("results have only string keys") + "\n";
        if let Some(path) = &self.report {
            write_text(path, &json())?;
        }
        print(&if self.json { json() } else { text() })
    }

    /// As [`Self::emit`], but the text of a theory that went to a file is not printed too.
    pub fn emit_theory(&self, result: &impl Serialize, text: &str, is_written: bool) -> Result<()> {
        self.emit(result, || if is_written { "" } else { text }.to_owned())
    }
}

/// For a command that shortens long tables.
#[derive(clap::Args)]
pub(super) struct LongOutputArgs {
    #[command(flatten)]
    output: OutputArgs,

    /// Print everything, and not only the first rows of a long list
    #[arg(long, help_heading = "Output")]
    pub all: bool,
}

impl LongOutputArgs {
    pub fn emit(&self, result: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        self.output.emit(result, text)
    }
}

/// Writes to standard output. A reader that has stopped reading is no error.
pub(super) fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::io(Path::new("standard output"), &error))
        }
        _ => Ok(()),
    }
}

/// Writes `kind: message` to standard error, where `kind` is `error`, `warning` or `note`.
pub(super) fn complain(kind: &str, message: &str) {
    let coloured = io::stderr().is_terminal()
        && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let kind = match kind {
        "error" if coloured => "\x1b[1;31merror\x1b[0m",
        "warning" if coloured => "\x1b[1;33mwarning\x1b[0m",
        plain => plain,
    };
    let lines: Vec<String> = message.lines().map(printable).collect();
    _ = writeln!(io::stderr(), "{kind}: {}", lines.join("\n"));
}

pub(super) fn warn(notes: &[String], warnings: &[String]) {
    const SHOWN: usize = 20;
    for (kind, messages) in [("note", notes), ("warning", warnings)] {
        messages
            .iter()
            .take(SHOWN)
            .for_each(|message| complain(kind, message));
        if messages.len() > SHOWN {
            complain(
                kind,
                &format!(
                    "and {} more; --json lists them all",
                    thousands((messages.len() - SHOWN) as u128)
                ),
            );
        }
    }
}

/// The notes and warnings of one of several checks.
pub(super) fn warn_of(name: &str, check: &crate::Check) {
    let placed = |messages: &[String]| {
        messages
            .iter()
            .map(|message| format!("{name}: {message}"))
            .collect::<Vec<_>>()
    };
    warn(&placed(&check.notes), &placed(&check.warnings));
}

/// Rows of cells in aligned columns. Columns that are empty below the header are left out.
pub(super) struct Table {
    rows: Vec<Vec<String>>,
    /// How many columns, from the first, are text. The others are numbers, and are aligned to the
    /// right.
    text_columns: usize,
}

impl Table {
    pub fn new(header: &[&str], text_columns: usize) -> Self {
        Self {
            rows: vec![header.iter().map(|title| printable(title)).collect()],
            text_columns,
        }
    }

    /// Adds a row, which may be short. Its cells may hold users' text.
    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        let mut row: Vec<String> = cells
            .into_iter()
            .map(|cell| printable(cell.as_ref()))
            .collect();
        row.resize(self.rows[0].len(), String::new());
        self.rows.push(row);
    }
}

impl std::fmt::Display for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let used = (0..self.rows[0].len())
            .filter(|&column| self.rows[1..].iter().any(|row| !row[column].is_empty()));
        let width = |column: usize| {
            self.rows
                .iter()
                .map(|row| row[column].width())
                .max()
                .unwrap_or(0)
        };
        let columns: Vec<(usize, usize)> = used.map(|column| (column, width(column))).collect();
        for row in &self.rows {
            let cell = |&(column, width): &(usize, usize)| {
                let (text, padding) = (&row[column], " ".repeat(width - row[column].width()));
                if column < self.text_columns {
                    format!("{text}{padding}")
                } else {
                    format!("{padding}{text}")
                }
            };
            writeln!(
                f,
                "{}",
                columns
                    .iter()
                    .map(cell)
                    .collect::<Vec<_>>()
                    .join("  ")
                    .trim_end()
            )?;
        }
        Ok(())
    }
}

/// How many of `count` rows a table shows. A long table is cut well short, so that it never hides
/// just a few.
pub(super) fn rows_shown(count: usize, all: bool) -> usize {
    const LONGEST_WHOLE: usize = 40;
    const CUT_TO: usize = 20;

    if all || count <= LONGEST_WHOLE {
        count
    } else {
        CUT_TO
    }
}
