//! Parsing the rows of a delimited table on every core.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::frame::{Column, Kind, Rows, Sheet};
use super::framing::{CAFA_END, Framing};
use super::names::Names;
use super::number::{Notation, number_in};
use super::pieces::Pieces;
use super::records::{Cell, Dialect, Records, count};
use crate::base::text::counted;
use crate::{Error, Result};

/// Each thread keeps its own copy of the names, so more would cost memory for little time.
const MOST_THREADS: usize = 8;

pub(super) struct RowParser<'a> {
    pub sheet: &'a Sheet,
    /// An entry for each column.
    pub kinds: &'a [Kind],
    pub dialect: Dialect,
    pub framing: Framing,
    pub has_decimal_commas: bool,
}

/// A run of rows that one thread parsed.
struct Run {
    thread: usize,
    rows: usize,
}

/// Rows whose names are still numbered by the pool of the thread that met them.
pub(super) struct ParsedRows {
    rows: Rows,
    runs: Vec<Run>,
    /// By thread.
    pools: Vec<Names>,
}

impl ParsedRows {
    /// The rows, with their names moved to `sheet` and numbered as they are there.
    pub fn merge_into(mut self, sheet: &mut Sheet) -> Rows {
        // The largest pool is kept if it can be, and the others and the header join it.
        let mut pools: Vec<Option<Names>> = self.pools.into_iter().map(Some).collect();
        let largest = pools
            .iter_mut()
            .max_by_key(|pool| pool.as_ref().map(Names::len));
        if let Some(names) = largest.and_then(|pool| pool.take_if(|pool| pool.is_clean())) {
            sheet.set_names(names);
        }
        let new_ids: Vec<Option<Vec<u32>>> = pools
            .into_iter()
            .map(|pool| Some(sheet.names.merge(&pool?)))
            .collect();

        self.rows.columns.par_iter_mut().for_each(|column| {
            let Column::Names(ids) = column else { return };
            let mut start = 0;
            for run in &self.runs {
                if let Some(new_ids) = &new_ids[run.thread] {
                    for id in &mut ids[start..start + run.rows] {
                        *id = new_ids[*id as usize];
                    }
                }
                start += run.rows;
            }
        });
        self.rows
    }
}

/// Pieces joined in the file's order, so that neither the rows nor the first error depend on the
/// threads.
struct JoinedPieces {
    rows: Result<Rows>,
    runs: Vec<Run>,
    /// The pieces that came before their turn, by their place, each with its thread.
    early: BTreeMap<usize, (usize, Result<Rows>)>,
}

impl JoinedPieces {
    fn add(&mut self, place: usize, thread: usize, piece: Result<Rows>) {
        self.early.insert(place, (thread, piece));
        while let Ok(rows) = &mut self.rows
            && let Some((thread, piece)) = self.early.remove(&self.runs.len())
        {
            match piece {
                Ok(piece) => {
                    self.runs.push(Run {
                        thread,
                        rows: piece.lines.len(),
                    });
                    rows.append(piece);
                }
                Err(error) => self.rows = Err(error),
            }
        }
    }
}

impl RowParser<'_> {
    pub fn parse_all(&self, pieces: Pieces<'_>) -> Result<ParsedRows> {
        let numbered_pieces = Mutex::new((pieces, 0..));
        let take_piece = |text: &mut Vec<u8>| {
            let (pieces, places) = &mut *numbered_pieces
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            places.next().zip(pieces.next(text).transpose())
        };
        let joined = Mutex::new(JoinedPieces {
            rows: Ok(Rows::new(self.kinds, 0)),
            runs: Vec::new(),
            early: BTreeMap::new(),
        });

        let work = |thread: usize| {
            let mut names = Names::new();
            let mut text = Vec::new();
            while let Some((place, line)) = take_piece(&mut text) {
                let piece = line.and_then(|line| self.parse(&text, line, &mut names));
                let failed = piece.is_err();

                let mut joined = joined.lock().unwrap_or_else(PoisonError::into_inner);
                joined.add(place, thread, piece);
                if failed || joined.rows.is_err() {
                    break;
                }
            }
            names
        };
        let threads = rayon::current_num_threads().min(MOST_THREADS);
        let pools = (0..threads).into_par_iter().map(work).collect();

        let joined = joined.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok(ParsedRows {
            rows: joined.rows?,
            runs: joined.runs,
            pools,
        })
    }

    /// Parses one piece, which starts on `line`.
    fn parse(&self, text: &[u8], line: u64, names: &mut Names) -> Result<Rows> {
        let expected = count(text, self.dialect.newline).min(text.len() / self.kinds.len()) + 1;
        let mut rows = Rows::new(self.kinds, expected);
        // Names are looked up a column at a time, which is quicker than one by one.
        let room = |kind: &Kind| match kind {
            Kind::Names => Vec::with_capacity(expected),
            _ => Vec::new(),
        };
        let mut name_cells: Vec<Vec<Cell>> = self.kinds.iter().map(room).collect();

        let first_name = self.sheet.header.iter().position(|name| !name.is_empty());
        let mut records = Records::new(text, self.dialect, line);
        let mut cells = Vec::new();
        while let Some(line) = records.next(&mut cells)? {
            if self.framing.has_full_stops
                && let Some(last) = cells.iter_mut().rfind(|cell| !cell.is_empty())
            {
                records.strip_full_stop(last);
            }
            if self.ends_submission(&records, &cells)
                || first_name.is_some_and(|column| self.repeats_header(&records, &cells, column))
            {
                continue;
            }
            if cells.len() != self.kinds.len() {
                self.check_width(&cells, line)?;
            }

            for (column, (kind, values)) in self.kinds.iter().zip(&mut rows.columns).enumerate() {
                let cell = cells.get(column).copied().unwrap_or_default();
                match (kind, values) {
                    (&Kind::Numbers(scale), Column::Numbers(values)) => {
                        let notation = Notation {
                            scale,
                            comma: self.has_decimal_commas,
                        };
                        let placed = |error: Error| error.at(self.sheet.cell(line as u32, column));
                        values.push(notation.parse(records.bytes(cell)).map_err(placed)?);
                    }
                    (Kind::Names, _) => name_cells[column].push(cell),
                    _ => {}
                }
            }
            rows.lines.push(line as u32);
        }

        for (cells, column) in name_cells.iter().zip(&mut rows.columns) {
            if let Column::Names(ids) = column {
                names.add_all(cells.iter().map(|&cell| records.bytes(cell)), ids);
            }
        }
        Ok(rows)
    }

    /// Whether this is the line that ends a CAFA submission.
    #[inline]
    fn ends_submission(&self, records: &Records<'_>, cells: &[Cell]) -> bool {
        self.framing.is_submission
            && records.bytes(cells[0]) == CAFA_END.as_bytes()
            && cells[1..].iter().all(|cell| cell.is_empty())
    }

    /// Files that were joined with `cat` have their header more than once. The column
    /// `first_name` is compared first, since it tells nearly every row from the header.
    #[inline]
    fn repeats_header(&self, records: &Records<'_>, cells: &[Cell], first_name: usize) -> bool {
        let header = &self.sheet.header;
        let same = |column: usize| records.bytes(cells[column]) == header[column].as_bytes();
        let is_word = |name: &String| !name.is_empty() && number_in(name).is_none();

        cells.len() == header.len()
            && same(first_name)
            && (0..header.len()).all(same)
            && header.iter().any(is_word)
            && header.len() > 2
    }

    /// A row may leave out names at its end, or have empty cells to spare.
    fn check_width(&self, cells: &[Cell], line: u64) -> Result<()> {
        let mut spare = cells.iter().skip(self.kinds.len());
        let mut left_out = self.kinds.iter().skip(cells.len());
        let help = if spare.any(|cell| !cell.is_empty()) {
            "a name that has the separator in it needs quotes, and so does a number with a decimal \
             comma"
        } else if left_out.any(|kind| matches!(kind, Kind::Numbers(_))) {
            "give every row a cell for each column, and remove any notes below the table"
        } else {
            return Ok(());
        };

        let cells = counted(cells.len(), "cell");
        let columns = counted(self.kinds.len(), "column");
        let message = format!("line {line}: the row has {cells}, but the table has {columns}");
        Err(Error::data(message).help(help))
    }
}
