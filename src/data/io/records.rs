//! The records of delimited text, as `csv_core` reads them.
//!
//! People also write by hand, so spaces around a cell do not count, even outside its quotes, and a
//! quote that is left open is an error. Both need the bytes that each cell came from, which
//! `csv_core` tells and `csv::Reader` does not.

use csv_core::{ReadFieldResult, ReadRecordResult, Reader, ReaderBuilder, Terminator};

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
    /// Without quotes or runs of spaces to mind, whole records are read, which is quicker.
    is_plain: bool,
    /// Where the reader reports the ends of a plain record's cells, some at a time.
    ends: [usize; 64],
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
            is_plain: dialect.delimiter != b' ' && memchr::memchr(b'"', text).is_none(),
            ends: [0; 64],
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
                Some(_) if self.is_plain => self.read_plain_record(cells),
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

    #[inline]
    fn read_plain_record(&mut self, cells: &mut Vec<Cell>) {
        let record_start = self.filled;
        let mut cell_start = record_start;
        loop {
            let (result, read, written, ended) = self.reader.read_record(
                &self.text[self.position.byte..],
                &mut self.contents[self.filled..],
                &mut self.ends,
            );
            self.position.byte += read;
            self.filled += written;

            for end in &self.ends[..ended] {
                let cell_end = record_start + end;
                let rest = self.contents[cell_start..cell_end].trim_ascii_start();
                let start = cell_end - rest.len();
                cells.push(Cell {
                    start: start as u32,
                    end: (start + rest.trim_ascii_end().len()) as u32,
                });
                cell_start = cell_end;
            }
            if matches!(result, ReadRecordResult::Record | ReadRecordResult::End) {
                return;
            }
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
            if !has_separator && self.is_in_quotes() {
                return Err(self.unclosed());
            }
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

        if line_breaks > 0 {
            // The quote that seemed to close it belongs to a later row.
            return Err(self.unclosed());
        }

        // In a name such as `"Weird Al" Yankovic`, the quotes belong to it.
        content[..source.len()].copy_from_slice(source);
        Ok(source.len())
    }

    /// Whether the text ended within quotes, where a line break would not end the cell.
    fn is_in_quotes(&mut self) -> bool {
        let (result, ..) = self.reader.read_field(&[self.newline], &mut [0]);
        result != ReadFieldResult::Field { record_end: true }
    }

    fn unclosed(&self) -> Error {
        let line = self.position.line;
        Error::data(format!("line {line}: a quote is opened and not closed"))
            .help("close it; to put a quote in a name, double it and put the name in quotes")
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_of_reading_agree_with_splitting_at_commas() {
        let wide: Vec<String> = (0..200).map(|cell| format!(" {cell} ")).collect();
        let text = format!("a, b ,\r\n\n ,\n{}\n,c", wide.join(","));
        let mut expected: Vec<(u64, Vec<&str>)> = (1..)
            .zip(
                text.lines()
                    .map(|row| row.split(',').map(str::trim).collect()),
            )
            .collect();
        expected.retain(|(_, cells)| !cells.concat().is_empty());

        for is_plain in [true, false] {
            let dialect = Dialect {
                delimiter: b',',
                newline: b'\n',
            };
            let mut records = Records {
                is_plain,
                ..Records::new(text.as_bytes(), dialect, 1)
            };
            let mut cells = Vec::new();
            for (line, row) in &expected {
                assert_eq!(records.next(&mut cells).unwrap(), Some(*line));
                let content = |&cell| str::from_utf8(records.bytes(cell)).unwrap();
                assert_eq!(&cells.iter().map(content).collect::<Vec<_>>(), row);
            }
            assert_eq!(records.next(&mut cells).unwrap(), None);
        }
    }
}
