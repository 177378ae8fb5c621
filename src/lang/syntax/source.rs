//! Source text, and places in it.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use unicode_normalization::UnicodeNormalization;

use crate::base::encoding;
use crate::base::text::printable;
use crate::{Error, Result};

/// How many bytes of text a theory may have, its imports included.
pub(crate) const TEXT_LIMIT: usize = 8 << 20;

/// A range of bytes in one of a theory's sources.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub file: usize,
    pub start: usize,
    pub end: usize,
}

#[cfg(feature = "lsp")]
impl Span {
    pub fn start_of(file: usize) -> Self {
        Self {
            file,
            start: 0,
            end: 0,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Source {
    /// What messages call it.
    pub name: String,
    /// Has no byte-order mark, and ends its lines in `\n`.
    pub text: String,
    line_starts: Vec<usize>,
}

impl Source {
    pub fn new(name: &str, text: &str) -> Self {
        let text = text
            .trim_start_matches('\u{feff}')
            .replace("\r\n", "\n")
            .replace('\r', "\n");
        // The readers of data compose accents too, so names that look alike are alike.
        let text = if text.is_ascii() {
            text
        } else {
            text.nfc().collect()
        };
        let line_starts = std::iter::once(0)
            .chain(text.match_indices('\n').map(|(at, _)| at + 1))
            .collect();
        Self {
            name: printable(name),
            text,
            line_starts,
        }
    }

    /// The number, from 1, of the line that holds `offset`.
    pub fn line_of(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|&start| start <= offset)
    }

    /// The bytes of a line, without its end.
    pub fn line(&self, number: usize) -> Range<usize> {
        self.line_starts[number - 1]
            ..self
                .line_starts
                .get(number)
                .map_or(self.text.len(), |next| next - 1)
    }

    /// `file:line`.
    pub fn place(&self, offset: usize) -> String {
        format!("{}:{}", self.name, self.line_of(offset))
    }
}

/// Reads a text file in UTF-8 or UTF-16, up to the size limit.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(TEXT_LIMIT as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::io(path, &cause))?;
    let name = printable(&path.to_string_lossy());
    if bytes.len() > TEXT_LIMIT {
        let message = format!(
            "{name}: larger than the size limit of {} MiB for a theory",
            TEXT_LIMIT >> 20
        );
        return Err(Error::limit(message)
            .help("if this is data, give the theory first and the data after it"));
    }
    decode(bytes).map_err(|error| error.at(name))
}

fn decode(bytes: Vec<u8>) -> Result<String> {
    let encoding = encoding::shown(&bytes).unwrap_or(encoding_rs::UTF_8);
    match std::io::read_to_string(encoding::Text::new(&bytes[..], Some(encoding))) {
        Ok(text) if !text.contains('\0') => Ok(text),
        Err(cause) if !bytes.contains(&0) => Err(Error::theory(cause.to_string())),
        _ => Err(Error::theory("not a text file").help(
            "save a theory as UTF-8; if this is data, give the theory first and the data after it",
        )),
    }
}
