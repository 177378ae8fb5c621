//! Cutting delimited text into pieces of whole records, and records into cells.
//!
//! A quote counts only at the start of a cell, as in every CSV reader. Spaces around a cell do not
//! count.

use std::borrow::Cow;
use std::io::Read;

use memchr::{memchr, memrchr};

use super::input::unreadable;
use crate::{Error, Result};

/// About how many bytes a thread parses at a time.
pub(super) const PIECE: usize = 1 << 20;
/// The most bytes of one record.
const RECORD_LIMIT: usize = 64 << 20;

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    /// A space stands for any run of spaces.
    pub delimiter: u8,
    pub newline: u8,
}

/// Where a cell lies in the text, without its quotes.
#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    start: u32,
    end: u32,
    /// Whether it has doubled quotes in it.
    escaped: bool,
}

impl Cell {
    #[inline]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    /// Leaves out a full stop at its end, and the spaces before that.
    pub fn strip_full_stop(&mut self, text: &[u8]) {
        if let Some(rest) = text[self.start as usize..self.end as usize].strip_suffix(b".") {
            self.end = self.start + rest.trim_ascii_end().len() as u32;
        }
    }

    #[inline]
    pub fn bytes(self, text: &[u8]) -> Cow<'_, [u8]> {
        let raw = &text[self.start as usize..self.end as usize];
        if self.escaped {
            unescaped(raw).into()
        } else {
            raw.into()
        }
    }
}

fn unescaped(raw: &[u8]) -> Vec<u8> {
    let mut second = true;
    let keep = |&byte: &u8| {
        second ^= byte == b'"';
        byte != b'"' || second
    };
    raw.iter().copied().filter(keep).collect()
}

/// The place of the quote that closes the one at `open`.
fn closing_quote(text: &[u8], open: usize) -> Option<usize> {
    let mut at = open + 1;
    loop {
        at += memchr(b'"', &text[at..])?;
        if text.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

/// The records of a text.
pub(super) struct Records<'a> {
    text: &'a [u8],
    dialect: Dialect,
    /// Where the next record starts, and on which line.
    pub at: usize,
    pub line: u64,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a [u8], dialect: Dialect, line: u64) -> Self {
        Self {
            text,
            dialect,
            at: 0,
            line,
        }
    }

    /// Puts the cells of the next record that is not blank in `cells`, and gives its line.
    #[inline]
    pub fn next(&mut self, cells: &mut Vec<Cell>) -> Result<Option<u64>> {
        while self.at < self.text.len() {
            let line = self.line;
            cells.clear();
            while self.cell(cells)? {}
            self.line += 1;
            if !cells.iter().all(|cell| cell.is_empty()) {
                return Ok(Some(line));
            }
        }
        Ok(None)
    }

    /// Reads one cell, and tells whether the record goes on.
    #[inline]
    fn cell(&mut self, cells: &mut Vec<Cell>) -> Result<bool> {
        let (text, Dialect { delimiter, newline }) = (self.text, self.dialect);
        let mut start = self.at;
        while text.get(start) == Some(&b' ') {
            start += 1;
        }
        let close = if text.get(start) == Some(&b'"') {
            Some(self.quoted(start)?)
        } else {
            None
        };
        let stop = find_either(
            text,
            close.map_or(start, |close| close + 1),
            delimiter,
            newline,
        );
        let mut end = stop;
        while end > start && text[end - 1].is_ascii_whitespace() {
            end -= 1;
        }
        cells.push(match close {
            Some(close) if close + 1 == end => Cell {
                start: start as u32 + 1,
                end: close as u32,
                escaped: text[start + 1..close].contains(&b'"'),
            },
            // Such as `"Weird Al" Yankovic`: the quotes are part of the name.
            Some(close) if text[start..close].contains(&newline) => {
                return Err(self.unclosed(start, close));
            }
            _ => Cell {
                start: start as u32,
                end: end as u32,
                escaped: false,
            },
        });
        self.at = (stop + 1).min(text.len());
        Ok(text.get(stop) == Some(&delimiter))
    }

    fn quoted(&mut self, open: usize) -> Result<usize> {
        let close = closing_quote(self.text, open).ok_or_else(|| self.unclosed(open, open))?;
        self.line += count(&self.text[open..close], self.dialect.newline) as u64;
        Ok(close)
    }

    /// The error for the quote at `open`, when the lines up to `counted` have been counted.
    fn unclosed(&self, open: usize, counted: usize) -> Error {
        let line = self.line - count(&self.text[open..counted], self.dialect.newline) as u64;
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

/// The first place from `at` that holds `a` or `b`, or else the end. Cells are too short for
/// `memchr2` to pay.
#[inline]
fn find_either(text: &[u8], mut at: usize, a: u8, b: u8) -> usize {
    const ONES: u64 = u64::MAX / 255;
    let zero_bytes = |word: u64| word.wrapping_sub(ONES) & !word & ONES << 7;
    while let Some(&bytes) = text[at..].first_chunk() {
        let word = u64::from_le_bytes(bytes);
        let found =
            zero_bytes(word ^ (ONES * u64::from(a))) | zero_bytes(word ^ (ONES * u64::from(b)));
        if found != 0 {
            return at + found.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    at + text[at..]
        .iter()
        .take_while(|&&byte| byte != a && byte != b)
        .count()
}

/// A stream, handed out in pieces that end where a record does.
pub(super) struct Pieces<'a> {
    pub stream: &'a mut (dyn Read + Send),
    pub dialect: Dialect,
    /// What has been read and not handed out, and the line on which it starts.
    pub pending: Vec<u8>,
    pub line: u64,
}

impl Pieces<'_> {
    /// Puts the next piece in `piece`, and gives the line on which it starts.
    pub fn next(&mut self, piece: &mut Vec<u8>) -> Result<Option<u64>> {
        piece.clear();
        piece.append(&mut self.pending);
        let end = loop {
            let wanted = PIECE.max(piece.len());
            piece.reserve(wanted);
            if Read::take(&mut *self.stream, wanted as u64)
                .read_to_end(piece)
                .map_err(unreadable)?
                < wanted
            {
                break piece.len();
            } else if let Some(end) = last_boundary(piece, self.dialect) {
                break end;
            } else if piece.len() > RECORD_LIMIT {
                return Err(Error::limit(format!(
                    "line {}: the row passes the size limit of 64 MiB",
                    self.line
                ))
                .help("look for a quote that is not closed"));
            }
        };
        self.pending.extend(piece.drain(end..));
        let line = self.line;
        self.line += count(piece, self.dialect.newline) as u64;
        if self.line >= u32::MAX.into() {
            return Err(Error::limit(
                "the table passes the size limit of 2^32 lines",
            ));
        }
        Ok((end > 0).then_some(line))
    }
}

/// The end of the last whole record of `text`, which starts with a record.
pub(super) fn last_boundary(text: &[u8], Dialect { delimiter, newline }: Dialect) -> Option<usize> {
    let (mut at, mut boundary) = (0, None);
    loop {
        let quote = memchr(b'"', &text[at..]).map(|place| at + place);
        boundary = memrchr(newline, &text[at..quote.unwrap_or(text.len())])
            .map(|place| at + place + 1)
            .or(boundary);
        let Some(quote) = quote else { return boundary };
        let before = text[..quote]
            .iter()
            .rev()
            .find(|&&byte| byte != b' ' || delimiter == b' ');
        at = match before.is_none_or(|&byte| byte == delimiter || byte == newline) {
            true => match closing_quote(text, quote) {
                Some(close) => close + 1,
                None => return boundary,
            },
            false => quote + 1,
        };
    }
}
