//! Tables in text: finding the separator and the header, then parsing on every core.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::frame::{Column, Frame, Kind, Preview, Rows, SAMPLE, Sheet};
use super::framing::{self, CAFA_END, Framing};
use super::input::unreadable;
use super::names::{Names, clean};
use super::number::{Notation, has_decimal_comma, number_in};
use super::records::{Cell, Dialect, PIECE, Pieces, Records, count, last_boundary};
use crate::{Error, Result};

/// How many rows of title may stand above a header.
const TITLE_ROWS: usize = 30;
/// Each thread keeps its own copy of the names, so more would cost memory for little time.
const MOST_THREADS: usize = 8;

/// One of the first records.
struct Row {
    cells: Vec<String>,
    /// Where the search for it began, and on which line.
    from: (usize, u64),
    line: u64,
}

/// A table of which only the start has been read.
pub(super) struct Delimited<'a> {
    pub preview: Preview,
    /// How many rows stand above the table.
    pub title: usize,
    framing: Framing,
    pieces: Pieces<'a>,
    /// Where the first and the second row start, and on which lines.
    starts: [(usize, u64); 2],
}

impl<'a> Delimited<'a> {
    /// `is_header` tells from a row and the one below it whether it surely names the columns.
    pub fn open(
        stream: &'a mut (dyn Read + Send),
        is_header: &dyn Fn(&[String], &[String]) -> bool,
    ) -> Result<Self> {
        Self::open_mixed(stream, is_header, &|_| false)
    }

    /// As [`Self::open`], for rows of several lengths. A short one that `is_data` is no title.
    pub fn open_mixed(
        stream: &'a mut (dyn Read + Send),
        is_header: &dyn Fn(&[String], &[String]) -> bool,
        is_data: &dyn Fn(&[String]) -> bool,
    ) -> Result<Self> {
        let mut text = Vec::new();
        let whole = Read::take(&mut *stream, PIECE as u64)
            .read_to_end(&mut text)
            .map_err(unreadable)?
            < PIECE;
        let preamble = framing::blank_cafa_preamble(&mut text);
        let is_submission = preamble > 0;

        let newline = if text.contains(&b'\r') && !text.contains(&b'\n') {
            b'\r'
        } else {
            b'\n'
        };
        let mut readings = b"\t;|, ".map(|delimiter| {
            let dialect = Dialect { delimiter, newline };
            let end = if whole {
                None
            } else {
                last_boundary(&text, dialect)
            };
            let (mut rows, after) = first_rows(&text[..end.unwrap_or(text.len())], dialect);
            rows.retain(|row| !(is_submission && row.cells.concat() == CAFA_END));
            let (width, count) = usual_width(&rows);
            // Spaces split titles and names too, so they separate only where nothing else does.
            let fit = if width < 2 {
                0
            } else {
                2 * count + if delimiter == b' ' { 0 } else { rows.len() }
            };
            (std::cmp::Reverse(fit), dialect, rows, after)
        });
        readings.sort_by_key(|reading| reading.0);
        let header_in = |rows: &[Row]| {
            let below = |place: usize| rows.get(place + 1).map_or(&[][..], |row| &row.cells);
            let least = usual_width(rows).0.div_ceil(2).min(2);
            let names = |&place: &usize| {
                rows[place].cells.len() >= least && is_header(&rows[place].cells, below(place))
            };
            (0..rows.len().min(TITLE_ROWS)).find(names)
        };
        let found = readings
            .iter()
            .enumerate()
            .find_map(|(which, reading)| Some((which, header_in(&reading.2)?)));
        let (_, dialect, rows, after) = &mut readings[found.map_or(0, |found| found.0)];
        let title = found.map_or_else(|| first_full(rows, is_data), |found| found.1);
        let mut rows = rows.drain(title..);
        let Some(mut first) = rows.next() else {
            after.clone()?;
            return Err(Error::data("the file has no rows").help("look at the step that wrote it"));
        };
        let rows: Vec<Row> = rows.collect();
        let starts = [
            first.from,
            rows.first()
                .map_or_else(|| after.clone(), |row| Ok(row.from))?,
        ];
        if found.is_some() && first.cells[0].starts_with("# ") {
            first.cells[0].drain(..2);
        }
        // R leaves out the corner above its row names.
        let named_row = |row: &Row| {
            let corner_fits =
                row.cells[0].parse::<u64>().is_ok() || first.cells.contains(&row.cells[0]);
            corner_fits
                && row.cells.len() == first.cells.len() + 1
                && !row.cells[first.cells.len()].is_empty()
        };
        let is_words = first.cells.iter().all(|cell| number_in(cell).is_none());
        if is_words && !rows.is_empty() && rows.iter().all(named_row) && dialect.delimiter != b',' {
            first.cells.insert(0, String::new());
        }

        let mut rows: Vec<Vec<String>> = rows.into_iter().map(|row| row.cells).collect();
        let mut all_rows: Vec<&mut Vec<String>> =
            [&mut first.cells].into_iter().chain(&mut rows).collect();
        let has_full_stops = framing::strip_full_stops(&mut all_rows);

        Ok(Self {
            preview: Preview {
                first: first.cells,
                rows,
                line: first.line,
                headed: found.is_some(),
            },
            title: preamble + title,
            framing: Framing {
                is_submission,
                has_full_stops,
            },
            pieces: Pieces {
                stream,
                dialect: *dialect,
                pending: text,
                line: 1,
            },
            starts,
        })
    }

    /// What to say if rows above the table were left out.
    pub fn title_note(&self) -> Option<String> {
        (self.title > 0).then(|| {
            format!(
                "took what stands above line {} for a title",
                self.preview.line
            )
        })
    }

    /// Reads every row. `kinds` has an entry for each column.
    pub fn load(mut self, origin: &str, headed: bool, kinds: &[Kind]) -> Result<Frame> {
        let (start, line) = self.starts[usize::from(headed)];
        self.pieces.pending.drain(..start);
        self.pieces.line = line;
        let header = if headed {
            self.preview.first.clone()
        } else {
            vec![String::new(); kinds.len()]
        };
        let mut sheet = Sheet::new(origin, "line", header);
        let is_number = |column: usize| matches!(kinds.get(column), Some(Kind::Numbers(_)));
        let mut cells = self
            .preview
            .rows
            .iter()
            .chain([&self.preview.first])
            .flat_map(|row| row.iter().enumerate());
        let comma = cells.any(|(column, cell)| is_number(column) && has_decimal_comma(cell));
        let parser = Parser {
            sheet: &sheet,
            kinds,
            dialect: self.pieces.dialect,
            framing: self.framing,
            comma,
            headed,
        };
        let (mut rows, spans, pools) = parser.parse_all(self.pieces)?;

        // The largest pool is kept if it can be, and the others and the header join it.
        let mut pools: Vec<Option<Names>> = pools.into_iter().map(Some).collect();
        let largest = pools
            .iter_mut()
            .max_by_key(|pool| pool.as_ref().map(Names::len));
        if let Some(names) = largest.and_then(|pool| pool.take_if(|pool| pool.is_clean())) {
            sheet.set_names(names);
        }
        let merged: Vec<Option<Vec<u32>>> = pools
            .into_iter()
            .map(|pool| Some(sheet.names.merge(&pool?)))
            .collect();
        rows.columns.par_iter_mut().for_each(|column| {
            let Column::Names(ids) = column else { return };
            let mut start = 0;
            for &(thread, count) in &spans {
                if let Some(merged) = &merged[thread] {
                    ids[start..start + count]
                        .iter_mut()
                        .for_each(|id| *id = merged[*id as usize]);
                }
                start += count;
            }
        });
        Ok(Frame {
            sheet,
            rows,
            unread: Vec::new(),
        })
    }
}

/// The first records, and where the next would start.
fn first_rows(text: &[u8], dialect: Dialect) -> (Vec<Row>, Result<(usize, u64)>) {
    let (mut records, mut rows) = (Records::new(text, dialect, 1), Vec::new());
    let mut cells = Vec::new();
    loop {
        let from = (records.at, records.line);
        match records.next(&mut cells) {
            Ok(Some(line)) if rows.len() < SAMPLE => {
                let cells = cells
                    .iter()
                    .map(|cell| clean(&cell.bytes(text)).into_owned())
                    .collect();
                rows.push(Row { cells, from, line });
            }
            result => return (rows, result.map(|_| from)),
        }
    }
}

/// The commonest number of cells, and how many rows have it.
fn usual_width(rows: &[Row]) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    rows.iter()
        .for_each(|row| *counts.entry(row.cells.len()).or_insert(0) += 1);
    counts
        .into_iter()
        .max_by_key(|&(_, count)| count)
        .unwrap_or((0, 0))
}

/// The first row that is not a title or a comment.
fn first_full(rows: &[Row], is_data: &dyn Fn(&[String]) -> bool) -> usize {
    let filled = |row: &Row| row.cells.iter().filter(|cell| !cell.is_empty()).count();
    let (width, most) = (
        usual_width(rows).0,
        rows.iter().map(filled).max().unwrap_or(0),
    );
    let is_full = |row: &Row| {
        let corner = usize::from(row.cells[0].is_empty());
        let comment = row.cells[0].starts_with('#') && row.cells.len() != width;
        (filled(row) + corner >= most.min(width).min(3) || is_data(&row.cells)) && !comment
    };
    rows.iter().take(TITLE_ROWS).position(is_full).unwrap_or(0)
}

struct Parser<'a> {
    sheet: &'a Sheet,
    kinds: &'a [Kind],
    dialect: Dialect,
    framing: Framing,
    comma: bool,
    headed: bool,
}

/// Which thread parsed each run of rows, and how many rows it has.
type Spans = Vec<(usize, usize)>;

/// Pieces joined in the file's order, so that neither the rows nor the first error depend on the
/// threads.
struct Joined {
    rows: Result<Rows>,
    spans: Spans,
    early: BTreeMap<usize, (usize, Result<Rows>)>,
}

impl Joined {
    fn add(&mut self, place: usize, thread: usize, piece: Result<Rows>) {
        self.early.insert(place, (thread, piece));
        while let Ok(rows) = &mut self.rows
            && let Some((thread, piece)) = self.early.remove(&self.spans.len())
        {
            match piece {
                Ok(piece) => {
                    self.spans.push((thread, piece.lines.len()));
                    rows.append(piece);
                }
                Err(error) => self.rows = Err(error),
            }
        }
    }
}

impl Parser<'_> {
    /// The rows, with the numbers that names have in the pool of the thread that met them.
    fn parse_all(&self, pieces: Pieces<'_>) -> Result<(Rows, Spans, Vec<Names>)> {
        let pieces = Mutex::new((pieces, 0..));
        let joined = Mutex::new(Joined {
            rows: Ok(Rows::new(self.kinds, 0)),
            spans: Vec::new(),
            early: BTreeMap::new(),
        });
        let work = |thread: usize| {
            let (mut names, mut text) = (Names::new(), Vec::new());
            loop {
                let (line, place) = {
                    let (pieces, places) =
                        &mut *pieces.lock().unwrap_or_else(PoisonError::into_inner);
                    (pieces.next(&mut text).transpose(), places.next())
                };
                let Some((line, place)) = line.zip(place) else {
                    return names;
                };
                let piece = line.and_then(|line| self.parse(&text, line, &mut names));
                let failed = piece.is_err();
                let mut joined = joined.lock().unwrap_or_else(PoisonError::into_inner);
                joined.add(place, thread, piece);
                if failed || joined.rows.is_err() {
                    return names;
                }
            }
        };
        let pools = (0..rayon::current_num_threads().min(MOST_THREADS))
            .into_par_iter()
            .map(work)
            .collect();
        let joined = joined.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok((joined.rows?, joined.spans, pools))
    }

    fn parse(&self, text: &[u8], line: u64, names: &mut Names) -> Result<Rows> {
        let expected = count(text, self.dialect.newline).min(text.len() / self.kinds.len()) + 1;
        let mut rows = Rows::new(self.kinds, expected);
        let (mut records, mut cells) = (Records::new(text, self.dialect, line), Vec::new());
        let room = |kind: &Kind| {
            Vec::with_capacity(if matches!(kind, Kind::Names) {
                expected
            } else {
                0
            })
        };
        let mut named: Vec<Vec<Cell>> = self.kinds.iter().map(room).collect();
        let first_name = self
            .sheet
            .header
            .iter()
            .position(|name| !name.is_empty())
            .filter(|_| self.headed);
        while let Some(line) = records.next(&mut cells)? {
            if self.framing.has_full_stops
                && let Some(last) = cells.iter_mut().rfind(|cell| !cell.is_empty())
            {
                last.strip_full_stop(text);
            }
            if self.is_end(text, &cells)
                || first_name.is_some_and(|column| self.repeats_header(text, &cells, column))
            {
                continue;
            } else if cells.len() != self.kinds.len() {
                self.check_width(&cells, line)?;
            }
            for (column, (kind, values)) in self.kinds.iter().zip(&mut rows.columns).enumerate() {
                match (kind, values) {
                    (&Kind::Numbers(scale), Column::Numbers(values)) => {
                        let number = Notation {
                            scale,
                            comma: self.comma,
                        }
                        .parse(&cells[column].bytes(text));
                        values.push(
                            number
                                .map_err(|error| error.at(self.sheet.cell(line as u32, column)))?,
                        );
                    }
                    (Kind::Names, _) => {
                        named[column].push(cells.get(column).copied().unwrap_or_default())
                    }
                    _ => {}
                }
            }
            rows.lines.push(line as u32);
        }
        for (cells, column) in named.iter().zip(&mut rows.columns) {
            if let Column::Names(ids) = column {
                names.add_all(cells.iter().map(|cell| cell.bytes(text)), ids);
            }
        }
        Ok(rows)
    }

    /// Whether this is the line that ends a CAFA submission.
    #[inline]
    fn is_end(&self, text: &[u8], cells: &[Cell]) -> bool {
        self.framing.is_submission
            && cells[0].bytes(text) == CAFA_END.as_bytes()
            && cells[1..].iter().all(|cell| cell.is_empty())
    }

    /// Files that were joined with `cat` have their header more than once.
    #[inline]
    fn repeats_header(&self, text: &[u8], cells: &[Cell], first_name: usize) -> bool {
        let same = |(cell, name): (&Cell, &String)| cell.bytes(text) == name.as_bytes();
        let header = &self.sheet.header;
        cells.len() == header.len()
            && same((&cells[first_name], &header[first_name]))
            && cells.iter().zip(header).all(same)
            && header
                .iter()
                .any(|name| !name.is_empty() && number_in(name).is_none())
            && header.len() > 2
    }

    /// A row may leave out names at its end, or have empty cells to spare.
    fn check_width(&self, cells: &[Cell], line: u64) -> Result<()> {
        let (found, width) = (cells.len(), self.kinds.len());
        let help = if cells.iter().skip(width).any(|cell| !cell.is_empty()) {
            "a name that has the separator in it needs quotes, and so does a number with a decimal \
             comma"
        } else if self
            .kinds
            .iter()
            .skip(found)
            .any(|kind| matches!(kind, Kind::Numbers(_)))
        {
            "give every row a cell for each column, and remove any notes below the table"
        } else {
            return Ok(());
        };
        Err(Error::data(format!(
            "line {line}: the row has {found} cell(s), but the table has {width} columns"
        ))
        .help(help))
    }
}
