//! Opening a file or standard input, and telling its format from its first bytes.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, SeekFrom};
use std::path::Path;

use encoding_rs::Encoding;

use super::names::clean;
use super::options::ReadOptions;
use crate::base::encoding::{self, Text};
use crate::base::option;
use crate::base::text::{printable, thousands};
use crate::{Error, ErrorKind, Result};

/// How many bytes are looked at to tell a format.
const HEAD: u64 = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Npy,
    Npz,
    Safetensors,
    Parquet,
    Json,
    Text,
}

pub(super) type Stream = Box<dyn Read + Send>;

pub(super) trait Seekable: Read + Seek {}
impl<T: Read + Seek> Seekable for T {}

/// The bytes of one source, inflated if they were gzipped.
pub(super) struct Input {
    head: Vec<u8>,
    rest: Stream,
    /// The file itself, if it is an ordinary one that holds just these bytes.
    file: Option<File>,
    declared: Option<&'static Encoding>,
}

/// How messages name a path.
pub(crate) fn origin(path: &Path) -> String {
    if path == Path::new("-") {
        "standard input".to_owned()
    } else {
        printable(&path.to_string_lossy())
    }
}

/// A failure to read, which may be one of this crate's errors on its way through a reader.
pub(super) fn unreadable(cause: io::Error) -> Error {
    use io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
    match cause.downcast::<Error>() {
        Ok(error) if error.kind() == ErrorKind::Data => error.help(format!(
            "save the file as UTF-8, or name its encoding: {} reads what Excel saves as CSV in \
             Western Europe and America",
            option("encoding").of("windows-1252")
        )),
        Ok(error) => error,
        Err(cause) if matches!(cause.kind(), InvalidData | InvalidInput | UnexpectedEof) => {
            damaged(cause)
        }
        Err(cause) => Error::new(ErrorKind::Io, cause.to_string()),
    }
}

/// All of a text, in which lines that end in a lone carriage return end in a line feed.
pub(super) fn whole_text(stream: &mut dyn Read) -> Result<String> {
    let text = io::read_to_string(stream).map_err(unreadable)?;
    Ok(if text.contains('\n') {
        text
    } else {
        text.replace('\r', "\n")
    })
}

pub(super) fn damaged(cause: impl ToString) -> Error {
    Error::data(format!(
        "the file is damaged: {}",
        printable(&cause.to_string())
    ))
    .help("it may have been cut short: save or copy it again")
}

pub(super) fn too_inflated(limit: u64) -> Error {
    Error::limit(format!(
        "it inflates past the size limit of {} bytes",
        thousands(limit.into())
    ))
    .help(format!(
        "if you trust the file, raise the limit with {}, or store it uncompressed",
        option("max-inflated")
    ))
}

/// A reader that fails, and does not just end, past a limit.
struct Limited<R> {
    inner: R,
    read: u64,
    limit: u64,
}

impl<R: Read> Read for Limited<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.read += count as u64;
        if self.read > self.limit {
            Err(io::Error::other(too_inflated(self.limit)))
        } else {
            Ok(count)
        }
    }
}

impl Input {
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self> {
        let declared = options
            .encoding
            .as_deref()
            .map(encoding::named)
            .transpose()?;
        let open = || {
            if path == Path::new("-") {
                return Self::new(Box::new(io::stdin()), None);
            }
            let file = File::open(path)?;
            let seekable = file
                .metadata()?
                .is_file()
                .then(|| file.try_clone())
                .transpose()?;
            Self::new(Box::new(file), seekable)
        };
        let input = open()
            .and_then(|input| input.inflated(options.max_inflated))
            .map_err(unreadable)?;
        Ok(Self { declared, ..input })
    }

    pub fn new(mut rest: Stream, file: Option<File>) -> io::Result<Self> {
        let mut head = Vec::new();
        rest.by_ref().take(HEAD).read_to_end(&mut head)?;
        Ok(Self {
            head,
            rest,
            file,
            declared: None,
        })
    }

    fn inflated(mut self, limit: u64) -> io::Result<Self> {
        if !self.head.starts_with(b"\x1f\x8b") {
            return Ok(self);
        }
        // The last four bytes give the size modulo 2^32, unless the file was cut: deflate's best
        // ratio tells.
        if let Some(file) = self.file.as_mut().filter(|_| self.head.len() >= 4) {
            let (mut size, len) = ([0; 4], file.seek(SeekFrom::End(-4))?);
            file.read_exact(&mut size)?;
            file.seek(SeekFrom::Start(self.head.len() as u64))?;
            let size = u64::from(u32::from_le_bytes(size));
            if size > limit && size / 1032 <= len {
                return Err(io::Error::other(too_inflated(limit)));
            }
        }
        Self::new(
            Box::new(Limited {
                inner: flate2::read::MultiGzDecoder::new(self.stream()),
                read: 0,
                limit,
            }),
            None,
        )
    }

    fn stream(self) -> Stream {
        Box::new(Cursor::new(self.head).chain(self.rest))
    }

    pub fn format(&self) -> Result<Format> {
        let refuse =
            |what: &str, help: &str| Err(Error::data(format!("this is {what}")).help(help));
        let export = "save it as CSV, Parquet or .npz";

        match self.head.as_slice() {
            [] => Err(Error::data("the file is empty").help("look at the step that wrote it")),
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Ok(Format::Npy),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Ok(Format::Npz),
            [b'P', b'A', b'R', b'1', 0x15, ..] => Ok(Format::Parquet),
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Ok(Format::Safetensors),
            [0x80, 2..=5, ..] => {
                refuse("a pickle, which can run code when it is read", PICKLE_CURE)
            }
            [0x89, b'H', b'D', b'F', ..] => refuse("an HDF5 file", export),
            [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] => refuse("an Arrow file", export),
            [0xd0, 0xcf, 0x11, 0xe0, ..] => refuse("an Excel workbook", "save the sheet as CSV"),
            [0x28, 0xb5, 0x2f, 0xfd, ..]
            | [0xfd, b'7', b'z', ..]
            | [b'B', b'Z', b'h', _, b'1', b'A', ..] => refuse(
                "compressed, but not with gzip",
                "inflate it into a pipe, and give `-` as the file",
            ),
            head => {
                // A byte-order mark overrules the option, which is the same for every file.
                let encoding = encoding::shown(head).or(self.declared);
                if encoding.is_none_or(Encoding::is_ascii_compatible) && head.contains(&0) {
                    let utf16 = option("encoding").of("utf-16le");
                    return refuse(
                        "no known format of arrays, and has a NUL byte, so it is not text",
                        &format!("{export}; for UTF-16 without a byte-order mark, pass {utf16}"),
                    );
                }
                Ok(text_format(head))
            }
        }
    }

    /// The bytes with their number, for the formats that are not read from start to end.
    pub fn seekable(mut self) -> Result<(Box<dyn Seekable>, u64)> {
        if let Some(mut file) = self.file.take() {
            let len = file
                .rewind()
                .and_then(|()| file.metadata())
                .map_err(unreadable)?
                .len();
            #[cfg(unix)]
            let file = super::parallel::ParallelFile(file);
            return Ok((Box::new(file), len));
        }
        let bytes = self.bytes()?;
        let len = bytes.len() as u64;
        Ok((Box::new(Cursor::new(bytes)), len))
    }

    pub fn bytes(mut self) -> Result<Vec<u8>> {
        self.rest.read_to_end(&mut self.head).map_err(unreadable)?;
        Ok(self.head)
    }

    /// The bytes as UTF-8.
    pub fn text(self) -> Text<Stream> {
        let declared = self.declared;
        Text::new(self.stream(), declared)
    }
}

/// JSON starts with a record or a list of them. A table's first cell may start with one bracket.
fn text_format(head: &[u8]) -> Format {
    let mut marks = head.iter().filter(|byte| byte.is_ascii_graphic());
    match (marks.next(), marks.next()) {
        (Some(b'{'), Some(b'"' | b'}')) | (Some(b'['), Some(b'{' | b'[' | b']')) => Format::Json,
        _ => Format::Text,
    }
}

pub(super) const PICKLE_CURE: &str = "save plain arrays: np.savez(\"beliefs.npz\", \
                                      G=np.asarray(G, dtype=float), objects=np.asarray(names, \
                                      dtype=str))";

/// A file's name without any of its extensions that tell a format.
pub(super) fn stem(path: &Path) -> String {
    let name = clean(path.file_name().unwrap_or_default().as_encoded_bytes());
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    name.rsplit_once('.')
        .map_or(name, |(stem, _)| stem)
        .to_owned()
}
