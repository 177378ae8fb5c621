//! Reading one source of a log into a table whose columns have roles.

use std::io::Read;
use std::path::Path;

use super::Judges;
use super::columns::{Roles, may_have_role};
use super::games::Flattened;
use super::meaning::is_verdict;
use super::table::VoteTable;
use crate::data::io::delimited::Delimited;
use crate::data::io::frame::{Frame, Kind, Preview};
use crate::data::io::input::{origin, stem};
use crate::data::io::names::quoted;
use crate::data::io::open::{Contents, Opener, TableReader, split_source};
use crate::data::io::{ReadOptions, Source, json};
use crate::{Error, Result};

/// What the judge of a table in memory is called, if no column says.
const UNNAMED_JUDGE: &str = "judge";

pub(super) struct LogReader<'a> {
    pub options: &'a ReadOptions,
    pub judges: Judges<'a>,
}

impl LogReader<'_> {
    pub fn read(
        &mut self,
        source: Source<'_>,
        opener: &mut Opener<'_>,
        notes: &mut Vec<String>,
    ) -> Result<VoteTable> {
        match source {
            Source::Path(source) => {
                let (name, path) = split_source(source);
                self.read_file(name, path, opener, notes)
                    .map_err(|error| error.at(origin(path)))
            }
            #[cfg(feature = "python")]
            Source::Frame(frame, _) => self
                .take_frame(*frame)
                .map_err(|error| error.at("the data frame")),
        }
    }

    /// `name` is the judge's, in `NAME=FILE`.
    fn read_file(
        &mut self,
        name: Option<&str>,
        path: &Path,
        opener: &mut Opener<'_>,
        notes: &mut Vec<String>,
    ) -> Result<VoteTable> {
        let not_a_table = || {
            Error::data("this is not a table of verdicts")
                .help("give CSV, JSON, JSON Lines or Parquet")
        };
        if path.is_dir() {
            return Err(not_a_table().help("give the folder's files one by one"));
        }
        let Contents::Table(table) = opener.open(path)?.contents()? else {
            return Err(not_a_table());
        };
        let table = table.read(self, notes)?;

        if let (Some(name), Some(_)) = (name, table.roles.judge) {
            let message = format!(
                "the log is given as {}, but has a column of judges",
                quoted(name)
            );
            return Err(Error::usage(message).help("give the file without NAME="));
        }
        Ok(VoteTable {
            name: name.map_or_else(|| stem(path), str::to_owned),
            ..table
        })
    }

    fn roles(&self, header: &[String], unread: &[String]) -> Result<Roles> {
        Roles::find(header, unread, self.options, self.judges)
    }

    /// The names of the columns of a text, and a note if they were assumed.
    fn header(&self, preview: &Preview) -> (Vec<String>, Option<String>) {
        match &preview.first[..] {
            row if preview.headed => (row.to_vec(), None),
            row if self.options.names_columns_by_number() => (
                (1..=row.len()).map(|number| number.to_string()).collect(),
                None,
            ),
            // Three columns that end in a verdict need no header.
            [first, second, verdict]
                if is_verdict(verdict) || verdict == first || verdict == second =>
            {
                let note = "read without a header, as the first answer, the second and the verdict";
                let header = ["first", "second", "winner"].map(str::to_owned);
                (header.into(), Some(note.to_owned()))
            }
            row => (row.to_vec(), None),
        }
    }
}

impl TableReader for LogReader<'_> {
    type Output = VoteTable;

    fn is_header(&self, row: &[String], _below: &[String]) -> bool {
        // A row of data may hold the very numbers that the options give. pandas' header is 0,1,2,….
        let counts_columns = || {
            let names = row.iter().filter(|name| !name.is_empty());
            names
                .zip(0..)
                .all(|(name, number)| name.parse() == Ok(number))
        };
        self.roles(row, &[]).is_ok()
            && (!self.options.names_columns_by_number() || counts_columns())
    }

    /// MT-Bench's `judge` is a list of a model and its prompt.
    #[cfg(feature = "parquet")]
    fn wants_list(&self, name: &str) -> bool {
        name == "judge"
    }

    fn parse_json(&self, text: &mut dyn Read, origin: &str) -> Result<Frame> {
        let is_wanted = |key: &str| may_have_role(key, self.options, self.judges);
        json::read(&mut Flattened::new(text), origin, Some(&is_wanted))
    }

    fn take_text(&mut self, table: Delimited<'_>, origin: &str) -> Result<VoteTable> {
        let (header, assumed) = self.header(&table.preview);
        let roles = self.roles(&header, &[])?;
        let notes = table.title_note().into_iter().chain(assumed).collect();

        let headed = table.preview.headed;
        Ok(VoteTable {
            frame: table.load(origin, headed, &kinds(&roles, header.len()))?,
            roles,
            name: UNNAMED_JUDGE.to_owned(),
            notes,
        })
    }

    fn take_frame(&mut self, mut frame: Frame) -> Result<VoteTable> {
        let roles = self.roles(&frame.sheet.header, &frame.unread)?;
        frame.convert(&kinds(&roles, frame.sheet.header.len()))?;
        Ok(VoteTable {
            frame,
            roles,
            name: UNNAMED_JUDGE.to_owned(),
            notes: Vec::new(),
        })
    }
}

/// Only the columns that have a role are read.
fn kinds(roles: &Roles, width: usize) -> Vec<Kind> {
    let mut kinds = vec![Kind::Unread; width];
    for column in roles.columns() {
        kinds[column] = Kind::Names;
    }
    kinds
}
