//! Tables in text: finding the separator, the title and the header from the first rows.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Read;

use super::frame::{Frame, Kind, Preview, SAMPLE, Sheet};
use super::framing::{self, CAFA_END, Framing};
use super::names::clean;
use super::number::{has_decimal_comma, number_in};
use super::pieces::{PIECE, Pieces, last_boundary, read_more};
use super::records::{Dialect, Position, Records};
use super::row_parser::RowParser;
use crate::{Error, Result};

/// How many rows of title may stand above a header.
const TITLE_ROWS: usize = 30;
/// Of those that fit a table equally well, the first is taken.
const DELIMITERS: [u8; 5] = *b"\t;|, ";

/// A table of which only the start has been read.
pub(super) struct Delimited<'a> {
    pub preview: Preview,
    /// How many rows stand above the table.
    pub title: usize,
    framing: Framing,
    pieces: Pieces<'a>,
    first_row: Position,
    second_row: Position,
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
        let is_whole = read_more(stream, &mut text, PIECE)? < PIECE;
        let preamble = framing::blank_cafa_preamble(&mut text);
        let is_submission = preamble > 0;

        // A delimiter that shows a header is right, even if another fits the rows better.
        let mut samples = samples_by_fit(&text, is_whole, is_submission);
        let with_header = samples
            .iter()
            .position(|sample| sample.header(is_header).is_some());
        let mut sample = samples.swap_remove(with_header.unwrap_or(0));
        let header = sample.header(is_header);

        let title = header.unwrap_or_else(|| sample.first_full_row(is_data));
        let mut rows = sample.rows.split_off(title).into_iter();
        let Some(mut first) = rows.next() else {
            sample.end?;
            return Err(Error::data("the file has no rows").help("look at the step that wrote it"));
        };
        let second_row = match rows.as_slice().first() {
            Some(second) => second.start,
            None => sample.end?,
        };
        let mut rows: Vec<Vec<String>> = rows.map(|row| row.cells).collect();

        // NumPy writes a header as a comment.
        if header.is_some() && first.cells[0].starts_with("# ") {
            first.cells[0].drain(..2);
        }
        if sample.dialect.delimiter != b',' && lacks_corner(&first.cells, &rows) {
            first.cells.insert(0, String::new());
        }
        let mut all_rows: Vec<&mut Vec<String>> =
            [&mut first.cells].into_iter().chain(&mut rows).collect();
        let has_full_stops = framing::strip_full_stops(&mut all_rows);

        Ok(Self {
            preview: Preview {
                first: first.cells,
                rows,
                line: first.line,
                headed: header.is_some(),
            },
            title: preamble + title,
            framing: Framing {
                is_submission,
                has_full_stops,
            },
            pieces: Pieces {
                stream,
                dialect: sample.dialect,
                pending: text,
                line: 1,
            },
            first_row: first.start,
            second_row,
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
        let start = if headed {
            self.second_row
        } else {
            self.first_row
        };
        self.pieces.pending.drain(..start.byte);
        self.pieces.line = start.line;

        let header = if headed {
            self.preview.first.clone()
        } else {
            vec![String::new(); kinds.len()]
        };
        let mut sheet = Sheet::new(origin, "line", header);

        let parser = RowParser {
            sheet: &sheet,
            kinds,
            dialect: self.pieces.dialect,
            framing: self.framing,
            has_decimal_commas: self.shows_decimal_comma(kinds),
        };
        let rows = parser.parse_all(self.pieces)?.merge_into(&mut sheet);
        Ok(Frame {
            sheet,
            rows,
            unread: Vec::new(),
        })
    }

    /// Whether a number in the first rows has one.
    fn shows_decimal_comma(&self, kinds: &[Kind]) -> bool {
        let rows = self.preview.rows.iter().chain([&self.preview.first]);
        rows.flat_map(|row| row.iter().zip(kinds))
            .any(|(cell, kind)| matches!(kind, Kind::Numbers(_)) && has_decimal_comma(cell))
    }
}

/// Whether the header is one cell short because R left out the corner above its row names.
fn lacks_corner(header: &[String], rows: &[Vec<String>]) -> bool {
    let has_row_name = |row: &Vec<String>| {
        let is_name = row[0].parse::<u64>().is_ok() || header.contains(&row[0]);
        is_name && row.len() == header.len() + 1 && !row[header.len()].is_empty()
    };
    let is_words = header.iter().all(|cell| number_in(cell).is_none());
    is_words && !rows.is_empty() && rows.iter().all(has_row_name)
}

/// The first rows as each delimiter splits them, with the likeliest first. `text` is the start of
/// a file, or the whole.
fn samples_by_fit(text: &[u8], is_whole: bool, is_submission: bool) -> Vec<Sample> {
    let has_only_returns = text.contains(&b'\r') && !text.contains(&b'\n');
    let newline = if has_only_returns { b'\r' } else { b'\n' };

    let mut samples = Vec::new();
    for delimiter in DELIMITERS {
        let dialect = Dialect { delimiter, newline };
        let end = if is_whole {
            text.len()
        } else {
            last_boundary(text, dialect).unwrap_or(text.len())
        };
        let mut sample = Sample::read(&text[..end], dialect);
        if is_submission {
            sample.rows.retain(|row| row.cells.concat() != CAFA_END);
        }
        samples.push(sample);
    }

    samples.sort_by_cached_key(|sample| Reverse(sample.fit()));
    samples
}

/// The first rows of a text, in one dialect.
struct Sample {
    dialect: Dialect,
    rows: Vec<SampleRow>,
    /// Where the next row would start, or why it cannot be read.
    end: Result<Position>,
}

struct SampleRow {
    cells: Vec<String>,
    /// Where the search for it began, which may be on a blank line above it.
    start: Position,
    line: u64,
}

impl Sample {
    fn read(text: &[u8], dialect: Dialect) -> Self {
        let mut records = Records::new(text, dialect, 1);
        let mut rows = Vec::new();
        let mut cells = Vec::new();

        let end = loop {
            let start = records.position;
            match records.next(&mut cells) {
                Ok(Some(line)) if rows.len() < SAMPLE => {
                    let cleaned = |&cell| clean(records.bytes(cell)).into_owned();
                    let cells = cells.iter().map(cleaned).collect();
                    rows.push(SampleRow { cells, start, line });
                }
                result => break result.map(|_| start),
            }
        };
        Self { dialect, rows, end }
    }

    /// The commonest number of cells, and how many rows have it.
    fn usual_width(&self) -> (usize, usize) {
        let mut counts = BTreeMap::new();
        for row in &self.rows {
            *counts.entry(row.cells.len()).or_insert(0) += 1;
        }
        counts
            .into_iter()
            .max_by_key(|&(_, count)| count)
            .unwrap_or((0, 0))
    }

    /// How well the delimiter suits the text: more for more rows of one width.
    fn fit(&self) -> usize {
        let (width, regular_rows) = self.usual_width();
        if width < 2 {
            0
        } else if self.dialect.delimiter == b' ' {
            // Spaces split titles and names too, so they separate only where nothing else does.
            2 * regular_rows
        } else {
            2 * regular_rows + self.rows.len()
        }
    }

    /// The first row that surely names the columns.
    fn header(&self, is_header: &dyn Fn(&[String], &[String]) -> bool) -> Option<usize> {
        let (width, _) = self.usual_width();
        let fewest_cells = width.div_ceil(2).min(2);

        (0..self.rows.len().min(TITLE_ROWS)).find(|&place| {
            let row = &self.rows[place].cells;
            let below = self.rows.get(place + 1).map_or(&[][..], |row| &row.cells);
            row.len() >= fewest_cells && is_header(row, below)
        })
    }

    /// The first row that is not a title or a comment.
    fn first_full_row(&self, is_data: &dyn Fn(&[String]) -> bool) -> usize {
        let filled = |row: &SampleRow| row.cells.iter().filter(|cell| !cell.is_empty()).count();
        let (width, _) = self.usual_width();
        let most_filled = self.rows.iter().map(filled).max().unwrap_or(0);
        let enough = most_filled.min(width).min(3);

        let is_full = |row: &SampleRow| {
            let empty_corner = usize::from(row.cells[0].is_empty());
            let is_comment = row.cells[0].starts_with('#') && row.cells.len() != width;
            (filled(row) + empty_corner >= enough || is_data(&row.cells)) && !is_comment
        };
        self.rows
            .iter()
            .take(TITLE_ROWS)
            .position(is_full)
            .unwrap_or(0)
    }
}
