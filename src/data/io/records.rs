//! The records of delimited text, as `csv_core` reads them.
//!
//! People also write by hand, so spaces around a cell do not count, even outside its quotes, and a
//! quote that is left open is an error. Both need the bytes that each cell came from, which
//! `csv_core` tells and `csv::Reader` does not.

use csv_core::{ReadFieldResult, Reader, ReaderBuilder, Terminator};

use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    /// A space stands for any run of spaces.
    pub delimiter: u8,
    pub newline: u8,
}

/// A place in a text.
#[derive(Clone, Copy)]
pub(super) struct Position {
    pub byte: usize,
    pub line: u64,
}

/// A cell that has been read. [`Records::bytes`] gives its content.
#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    start: u32,
    end: u32,
}

impl Cell {
    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }
}

/// The records of a text.
pub(super) struct Records<'a> {
    text: &'a [u8],
    newline: u8,
    reader: Reader,
    /// Where the search for the next record starts.
    pub position: Position,
    /// The cells so far, without their quotes, in the first `filled` bytes.
    contents: Vec<u8>,
    filled: usize,
}

impl<'a> Records<'a> {
    /// `text` starts with a record, on `line`.
    pub fn new(text: &'a [u8], dialect: Dialect, line: u64) -> Self {
        let mut reader = ReaderBuilder::new()
            .delimiter(dialect.delimiter)
            .terminator(Terminator::Any(dialect.newline))
            .build();
        // The reader treats a byte-order mark at its start apart. After a blank line it does not,
        // so it cannot matter where a file was cut into pieces.
        reader.read_field(&[dialect.newline], &mut [0]);

        Self {
            text,
            newline: dialect.newline,
            reader,
            position: Position { byte: 0, line },
            // No cell is longer than its source, so this never fills up.
            contents: vec![0; text.len() + 1],
            filled: 0,
        }
    }

    /// Puts the cells of the next record that is not blank in `cells`, and gives its line.
    #[inline]
    pub fn next(&mut self, cells: &mut Vec<Cell>) -> Result<Option<u64>> {
        loop {
            self.skip_spaces();
            let line = self.position.line;
            cells.clear();
            match self.text.get(self.position.byte) {
                None => return Ok(None),
                Some(&byte) if byte == self.newline => self.position.byte += 1,
                Some(_) => while self.read_cell(cells)? {},
            }
            self.position.line += 1;

            if !cells.iter().all(|cell| cell.is_empty()) {
                return Ok(Some(line));
            }
        }
    }

    #[inline]
    pub fn bytes(&self, cell: Cell) -> &[u8] {
        &self.contents[cell.start as usize..cell.end as usize]
    }

    /// Leaves out a full stop at the end of `cell`, and the spaces before that.
    pub fn strip_full_stop(&self, cell: &mut Cell) {
        if let Some(rest) = self.bytes(*cell).strip_suffix(b".") {
            cell.end = cell.start + rest.trim_ascii_end().len() as u32;
        }
    }

    #[inline]
    fn skip_spaces(&mut self) {
        while self.text.get(self.position.byte) == Some(&b' ') {
            self.position.byte += 1;
        }
    }

    /// Reads one cell, and tells whether the record goes on.
    #[inline]
    fn read_cell(&mut self, cells: &mut Vec<Cell>) -> Result<bool> {
        self.skip_spaces();
        let rest = &self.text[self.position.byte..];
        let start = self.filled;
        let (result, read, mut length) = self.reader.read_field(rest, &mut self.contents[start..]);
        self.position.byte += read;

        if rest.first() == Some(&b'"') {
            let has_separator = result != ReadFieldResult::InputEmpty;
            let source = &rest[..read - usize::from(has_separator)];
            length = self.check_quotes(source.trim_ascii_end(), length)?;
        }

        self.filled += self.contents[start..start + length].trim_ascii_end().len();
        cells.push(Cell {
            start: start as u32,
            end: self.filled as u32,
        });
        Ok(result == ReadFieldResult::Field { record_end: false })
    }

    /// Checks a cell whose `source` starts with a quote, and of which the reader made `length`
    /// bytes. Returns its true length.
    #[inline]
    fn check_quotes(&mut self, source: &[u8], length: usize) -> Result<usize> {
        let content = &mut self.contents[self.filled..];
        let quotes = count(source, b'"');
        let line_breaks = count(source, self.newline);

        // A well-formed cell has a quote at each end, and two for each in its content.
        if source.ends_with(b"\"") && quotes == 2 + 2 * count(&content[..length], b'"') {
            self.position.line += line_breaks as u64;
            return Ok(length);
        }

        let ends_text = self.position.byte == self.text.len();
        if line_breaks > 0 || ends_text && quotes % 2 == 1 {
            let line = self.position.line;
            return Err(
                Error::data(format!("line {line}: a quote is opened and not closed")).help(
                    "close it; to put a quote in a name, double it and put the name in quotes",
                ),
            );
        }

        // In a name such as `"Weird Al" Yankovic`, the quotes belong to it.
        content[..source.len()].copy_from_slice(source);
        Ok(source.len())
    }
}

/// How often `byte` occurs. Sums of single bytes are vectorised.
#[inline]
pub(super) fn count(text: &[u8], byte: u8) -> usize {
    text.chunks(192)
        .map(|run| {
            usize::from(
                run.iter()
                    .fold(0u8, |sum, &b| sum.wrapping_add(u8::from(b == byte))),
            )
        })
        .sum()
}
