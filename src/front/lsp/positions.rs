//! Between the parser's offsets and the editor's positions.
//!
//! The parser counts bytes of a text whose line ends and accents are normalised. The editor counts
//! UTF-16 units of the text as it was written. The two have the same lines.

use lsp_types::{Position, Range};
use unicode_normalization::UnicodeNormalization;

use crate::lang::syntax::{Source, Span};
use crate::lang::theory::draft::Draft;

pub(super) struct Positions<'a> {
    source: &'a Source,
    /// As written, without their ends.
    lines: Vec<&'a str>,
}

/// A byte-order mark is dropped, though an editor that sends one counts it.
fn normalised_length(text: &str) -> usize {
    text.trim_start_matches('\u{feff}')
        .nfc()
        .map(char::len_utf8)
        .sum()
}

impl<'a> Positions<'a> {
    pub fn new(draft: &'a Draft, file: usize) -> Self {
        let text = &draft.written[file].text;
        let lines = text.split("\r\n").flat_map(|part| part.split(['\r', '\n']));
        Self {
            source: &draft.sources[file],
            lines: lines.collect(),
        }
    }

    fn position(&self, offset: usize) -> Position {
        let number = self.source.line_of(offset);
        let normalised = self.source.line(number);
        let length = offset - normalised.start;
        let line = self.lines.get(number - 1).copied().unwrap_or_default();

        let end = if line == &self.source.text[normalised] {
            line.floor_char_boundary(length)
        } else {
            let ends = Vec::from_iter(line.char_indices().map(|(at, _)| at).chain([line.len()]));
            ends[ends.partition_point(|&end| normalised_length(&line[..end]) <= length) - 1]
        };
        Position::new(number as u32 - 1, line[..end].encode_utf16().count() as u32)
    }

    pub fn range(&self, span: Span) -> Range {
        Range::new(self.position(span.start), self.position(span.end))
    }

    /// A position past the end of its line, or of the text, is that end.
    pub fn offset(&self, position: Position) -> usize {
        let Some(line) = self.lines.get(position.line as usize) else {
            return self.source.text.len();
        };
        let mut units = 0;
        let mut characters = line.char_indices();
        let after = characters.find(|(_, c)| {
            units += c.len_utf16();
            units > position.character as usize
        });

        let before = &line[..after.map_or(line.len(), |(at, _)| at)];
        let normalised = self.source.line(position.line as usize + 1);
        let offset = (normalised.start + normalised_length(before)).min(normalised.end);
        self.source.text.floor_char_boundary(offset)
    }
}
