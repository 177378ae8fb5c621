//! Bytes into text, in one encoding for the whole file.

use std::io::{self, BufReader, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_rw::{DecodingReader, MalformedError};

use crate::{Error, Result};

/// The encoding that a label such as `latin1` or `shift_jis` names.
pub(crate) fn named(label: &str) -> Result<&'static Encoding> {
    let find = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
    find(label)
        .or_else(|| find(&label.replace(['-', '_'], "")))
        .ok_or_else(|| {
            Error::usage(format!(
                "no encoding is called `{}`",
                super::text::printable(label)
            ))
            .help("give a name such as utf-8, utf-16le, windows-1250, shift_jis or gbk")
        })
}

/// The encoding that a byte-order mark shows, if these first bytes of a file have one.
pub(crate) fn shown(head: &[u8]) -> Option<&'static Encoding> {
    Encoding::for_bom(head).map(|(encoding, _)| encoding)
}

/// A stream as UTF-8. Bytes that are not text in its encoding are an error that names their line.
pub(crate) struct Text<R> {
    reader: DecodingReader<BufReader<R>>,
    expected: &'static Encoding,
    actual: &'static Encoding,
    line: usize,
}

impl<R: Read> Text<R> {
    /// A byte-order mark overrules `encoding`, which is UTF-8 by default.
    pub fn new(source: R, encoding: Option<&'static Encoding>) -> Self {
        let expected = encoding.unwrap_or(UTF_8);
        let source = BufReader::with_capacity(1 << 16, source);
        Self {
            reader: DecodingReader::new(source, expected.new_decoder()),
            expected,
            actual: expected,
            line: 1,
        }
    }

    /// What to say if the user declared an encoding, and the file was read in another.
    pub fn note(&self, declared: bool) -> Option<String> {
        let name = self.actual.name();
        (declared && self.actual != self.expected)
            .then(|| format!("read as {name}, as its byte-order mark says"))
    }

    fn malformed(&self) -> Error {
        let name = self.actual.name();
        Error::data(format!("line {} is not valid {name}", self.line))
            .help("save the file as UTF-8")
    }
}

impl<R: Read> Read for Text<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let result = self.reader.read(buffer);
        if let Some(decoder) = self.reader.decoder_ref() {
            self.actual = decoder.encoding();
        }

        let length = result.map_err(|cause| match MalformedError::wrapped_in(&cause) {
            Some(_) => io::Error::other(self.malformed()),
            None => cause,
        })?;
        self.line += memchr::memchr_iter(b'\n', &buffer[..length]).count();
        Ok(length)
    }
}
