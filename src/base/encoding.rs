//! Bytes into text, in one encoding for the whole file.

use std::io::{self, BufRead, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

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

/// The encoding that a file's first bytes show: by a byte-order mark, or by the zeros that UTF-16
/// puts beside ASCII.
pub(crate) fn shown(head: &[u8]) -> Option<&'static Encoding> {
    match head {
        [9..=126, 0, 9..=126, 0, ..] => Some(UTF_16LE),
        [0, 9..=126, 0, 9..=126, ..] => Some(UTF_16BE),
        _ => Encoding::for_bom(head).map(|(encoding, _)| encoding),
    }
}

/// A stream as UTF-8. Bytes that are not text in its encoding are an error.
///
/// Where the encoding is not known, the first character beyond ASCII tells UTF-8 from Windows-1252,
/// in which spreadsheets save. A pipe cannot be read twice, so the choice waits until then.
pub(crate) struct Text<R> {
    source: R,
    decoder: Option<Decoder>,
    /// What has been decoded and not yet read.
    ready: io::Cursor<Vec<u8>>,
    line: usize,
    ended: bool,
}

impl<R: Read> Text<R> {
    pub fn new(source: R, encoding: Option<&'static Encoding>) -> Self {
        let decoder = encoding.map(Encoding::new_decoder_with_bom_removal);
        Self {
            source,
            decoder,
            ready: Default::default(),
            line: 1,
            ended: false,
        }
    }

    /// What to say if the encoding was a guess.
    pub fn note(&self, declared: bool) -> Option<String> {
        let is_legacy = self
            .decoder
            .as_ref()
            .is_some_and(|decoder| decoder.encoding() == WINDOWS_1252);
        (is_legacy && !declared).then(|| {
            "read as Windows-1252, since it is not UTF-8; --encoding names another".to_owned()
        })
    }

    fn refill(&mut self) -> io::Result<()> {
        const PIECE: usize = 1 << 16;
        let mut bytes = Vec::with_capacity(PIECE + 3);
        self.ended = self
            .source
            .by_ref()
            .take(PIECE as u64)
            .read_to_end(&mut bytes)?
            < PIECE;
        let plain = if self.decoder.is_none() {
            Encoding::ascii_valid_up_to(&bytes)
        } else {
            bytes.len()
        };
        if plain < bytes.len() {
            self.source.by_ref().take(3).read_to_end(&mut bytes)?;
            let encoding = if Encoding::utf8_valid_up_to(&bytes[plain..]) > 0 {
                UTF_8
            } else {
                WINDOWS_1252
            };
            self.decoder = Some(encoding.new_decoder_without_bom_handling());
        }
        let mut fault = None;
        if let Some(decoder) = &mut self.decoder {
            let mut text = vec![
                0;
                decoder
                    .max_utf8_buffer_length_without_replacement(bytes.len())
                    .unwrap_or(0)
            ];
            let (result, _, written) =
                decoder.decode_to_utf8_without_replacement(&bytes, &mut text, self.ended);
            text.truncate(written);
            (bytes, fault) = (
                text,
                (result != DecoderResult::InputEmpty).then(|| decoder.encoding().name()),
            );
        }
        self.line += memchr::memchr_iter(b'\n', &bytes).count();
        self.ready = io::Cursor::new(bytes);
        fault.map_or(Ok(()), |name| {
            let error = Error::data(format!("line {} is not valid {name}", self.line));
            Err(io::Error::other(error.help("save the file as UTF-8")))
        })
    }
}

impl<R: Read> Read for Text<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.ready.fill_buf()?.is_empty() && !self.ended {
            self.refill()?;
        }
        self.ready.read(buffer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> io::Result<String> {
        io::read_to_string(Text::new(bytes, shown(bytes)))
    }

    #[test]
    fn a_character_may_lie_across_two_pieces() {
        for length in 65_530..65_540 {
            let text = "a".repeat(length) + "😀é";
            assert_eq!(read(text.as_bytes()).unwrap(), text);
            let legacy = [&text.as_bytes()[..length], b"\xe9\x80!"].concat();
            assert_eq!(read(&legacy).unwrap(), "a".repeat(length) + "é€!");
        }
    }

    #[test]
    fn a_file_has_one_encoding() {
        let error = read(b"zo\xc3\xab\nann\nzo\xeb\n").unwrap_err().to_string();
        assert!(error.contains("line 3 is not valid UTF-8"), "{error}");
    }
}
