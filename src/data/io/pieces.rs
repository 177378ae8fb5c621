//! Cutting delimited text into pieces of whole records, so that threads can parse them apart.

use std::io::Read;

use memchr::{memchr, memrchr};

use super::input::unreadable;
use super::records::{Dialect, count};
use crate::{Error, Result};

/// About how many bytes a thread parses at a time.
pub(super) const PIECE: usize = 1 << 20;
/// The most bytes of one record.
const RECORD_LIMIT: usize = 64 << 20;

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
        let end = self.fill(piece)?;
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

    /// Adds to `piece` until it has a whole record, and tells where its last one ends.
    fn fill(&mut self, piece: &mut Vec<u8>) -> Result<usize> {
        loop {
            let wanted = PIECE.max(piece.len());
            if read_more(self.stream, piece, wanted)? < wanted {
                return Ok(piece.len());
            }
            if let Some(end) = last_boundary(piece, self.dialect) {
                return Ok(end);
            }
            if piece.len() > RECORD_LIMIT {
                let line = self.line;
                return Err(Error::limit(format!(
                    "line {line}: the row passes the size limit of 64 MiB"
                ))
                .help("look for a quote that is not closed"));
            }
        }
    }
}

/// Adds `wanted` bytes to `text`, or fewer if the stream ends, and tells how many.
pub(super) fn read_more(stream: &mut dyn Read, text: &mut Vec<u8>, wanted: usize) -> Result<usize> {
    text.reserve(wanted);
    stream
        .take(wanted as u64)
        .read_to_end(text)
        .map_err(unreadable)
}

/// The end of the last whole record of `text`, which starts with a record.
///
/// Only one thread at a time can do this, so it jumps from quote to quote and reads no cells.
pub(super) fn last_boundary(text: &[u8], dialect: Dialect) -> Option<usize> {
    let mut boundary = None;
    let mut at = 0;
    loop {
        let quote = memchr(b'"', &text[at..]).map(|offset| at + offset);
        let unquoted = &text[at..quote.unwrap_or(text.len())];
        if let Some(offset) = memrchr(dialect.newline, unquoted) {
            boundary = Some(at + offset + 1);
        }

        let Some(quote) = quote else { return boundary };
        at = quote + 1;
        if starts_cell(&text[..quote], dialect) {
            let Some(close) = closing_quote(text, quote) else {
                return boundary;
            };
            at = close + 1;
        }
    }
}

/// Whether a cell starts after `before`. Only there does a quote count.
fn starts_cell(before: &[u8], Dialect { delimiter, newline }: Dialect) -> bool {
    let last = before
        .iter()
        .rfind(|&&byte| byte != b' ' || delimiter == b' ');
    last.is_none_or(|&byte| byte == delimiter || byte == newline)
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
