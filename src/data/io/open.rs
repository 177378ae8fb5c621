//! The one opener of data. `check`, `suggest`, `audit` and `import --for` all go through it, so
//! they take the same formats, compression, encodings, separators and titles.
//!
//! What a table *means* differs by task, and is left to a [`TableReader`].

use std::io::Read;
use std::path::{Path, PathBuf};

use super::archive::{Archive, Npz, Safetensors};
use super::delimited::Delimited;
use super::frame::Frame;
use super::input::{Format, Input, origin, stem};
use super::lists::read_list;
use super::notes::placed;
use super::options::ReadOptions;
use super::rdf::{Syntax, Triples};
use super::tensor::Tensor;
use super::{json, npy};
use crate::{Error, Result};

/// Opens the files of one set of data.
pub(super) struct Opener<'a> {
    options: &'a ReadOptions,
    /// How many RDF files it has opened. Each has blank nodes of its own.
    graphs: usize,
}

/// A file of which only the first bytes have been read.
pub(super) struct DataFile<'a> {
    input: Input,
    format: Format,
    /// For RDF, its syntax and its number among the graphs, from 1.
    graph: Option<(Syntax, usize)>,
    origin: String,
    options: &'a ReadOptions,
}

pub(super) enum Contents<'a> {
    Array(Tensor),
    Archive(Box<dyn Archive>),
    Table(TableFile<'a>),
}

/// A table that waits for its reader.
pub(super) struct TableFile<'a>(DataFile<'a>);

/// What a task makes of a table, and what it knows that helps to find the table in a file.
pub(super) trait TableReader {
    type Output;

    /// Whether `row` of a text, which stands above `below`, surely names the columns.
    fn is_header(&self, row: &[String], below: &[String]) -> bool;

    /// Whether a short row at the top of a text is data, and no title.
    fn is_data(&self, _row: &[String]) -> bool {
        false
    }

    /// Whether an IRI, or the word `type`, is a relation's name as it stands.
    fn is_relation(&self, _name: &str) -> bool {
        false
    }

    /// Whether to read a list in Parquet that no option names.
    #[cfg(feature = "parquet")]
    fn wants_list(&self, name: &str) -> bool {
        name == "args"
    }

    /// Whether a Parquet table makes no sense without the one list that it has besides.
    #[cfg(feature = "parquet")]
    fn lacks_columns(&self, _frame: &Frame) -> bool {
        false
    }

    fn parse_json(&self, text: &mut dyn Read, origin: &str) -> Result<Frame> {
        json::read(text, origin, None)
    }

    /// Takes delimited text before its rows are parsed, so that only the columns that have a role
    /// need be.
    fn take_text(&mut self, table: Delimited<'_>, origin: &str) -> Result<Self::Output>;

    /// Takes a table of any other format, or one from memory.
    fn take_frame(&mut self, frame: Frame) -> Result<Self::Output>;
}

impl<'a> Opener<'a> {
    pub fn new(options: &'a ReadOptions) -> Self {
        Self { options, graphs: 0 }
    }

    /// Opens a file, or standard input for `-`.
    pub fn open(&mut self, path: &Path) -> Result<DataFile<'a>> {
        let input = Input::open(path, self.options)?;
        let format = match input.format()? {
            Format::Text if is_called_json(path) => Format::Json,
            format => format,
        };

        // Turtle may start with a bracket, as JSON does.
        let syntax =
            Syntax::of_name(path).filter(|_| matches!(format, Format::Text | Format::Json));
        self.graphs += usize::from(syntax.is_some());

        Ok(DataFile {
            input,
            format,
            graph: syntax.map(|syntax| (syntax, self.graphs)),
            origin: origin(path),
            options: self.options,
        })
    }
}

impl<'a> DataFile<'a> {
    pub fn is_array(&self) -> bool {
        self.format == Format::Npy
    }

    pub fn is_table(&self) -> bool {
        matches!(self.format, Format::Text | Format::Json | Format::Parquet)
    }

    /// The file as a list of names.
    pub fn list(self) -> Result<Tensor> {
        read_list(self.input)
    }

    pub fn contents(self) -> Result<Contents<'a>> {
        Ok(match self.format {
            Format::Npy => Contents::Array(npy::read_input(self.input)?),
            Format::Npz => {
                let (data, len) = self.input.seekable()?;
                Contents::Archive(Box::new(Npz::open(data, len, self.options.max_inflated)?))
            }
            Format::Safetensors => {
                let (data, len) = self.input.seekable()?;
                Contents::Archive(Box::new(Safetensors::open(data, len)?))
            }
            Format::Text | Format::Json | Format::Parquet => Contents::Table(TableFile(self)),
        })
    }
}

impl TableFile<'_> {
    /// Gives the table to `reader`. `notes` is told if the encoding was not the declared one.
    pub fn read<R: TableReader>(
        self,
        reader: &mut R,
        notes: &mut Vec<String>,
    ) -> Result<R::Output> {
        if self.0.format == Format::Parquet {
            return self.read_parquet(reader);
        }

        let DataFile {
            input,
            format,
            graph,
            origin,
            options,
        } = self.0;
        let mut text = input.text();
        let output = match graph {
            Some((syntax, number)) => Triples::read(&mut text, syntax)
                .and_then(|graph| graph.frame(&origin, number, |name| reader.is_relation(name)))
                .and_then(|frame| reader.take_frame(frame)),
            None if format == Format::Json => reader
                .parse_json(&mut text, &origin)
                .and_then(|frame| reader.take_frame(frame)),
            None => read_delimited(&mut text, &origin, reader),
        };

        notes.extend(placed(&origin, &text.note(options.encoding.is_some())));
        output
    }

    /// A list may be an embedding, which costs far more than the rest. So it is read only if the
    /// options name it, the reader wants it, or the table needs its only one.
    #[cfg(feature = "parquet")]
    fn read_parquet<R: TableReader>(self, reader: &mut R) -> Result<R::Output> {
        let DataFile {
            input,
            origin,
            options,
            ..
        } = self.0;
        let file = super::parquet::Parquet::open(input.bytes()?, options.max_inflated)?;
        let is_wanted =
            |list: &String| reader.wants_list(list) || options.columns().any(|name| name == list);
        let (mut lists, others): (Vec<String>, Vec<String>) =
            file.lists().into_iter().partition(is_wanted);

        let mut frame = file.frame(&origin, &lists)?;
        if others.len() == 1 && reader.lacks_columns(&frame) {
            lists.extend(others);
            frame = file.frame(&origin, &lists)?;
        }
        reader.take_frame(frame)
    }

    #[cfg(not(feature = "parquet"))]
    fn read_parquet<R: TableReader>(self, _: &mut R) -> Result<R::Output> {
        Err(Error::data("this build does not read Parquet")
            .help("build with the feature `parquet`"))
    }
}

fn read_delimited<R: TableReader>(
    text: &mut (dyn Read + Send),
    origin: &str,
    reader: &mut R,
) -> Result<R::Output> {
    let is_header = |row: &[String], below: &[String]| reader.is_header(row, below);
    let table = Delimited::open_mixed(text, &is_header, &|row| reader.is_data(row))?;
    reader.take_text(table, origin)
}

/// The two parts of `NAME=path`; or just the path, if there is no name or a file is called so.
pub(super) fn split_source(source: &str) -> (Option<&str>, &Path) {
    match source.split_once('=') {
        Some((name, path)) if !Path::new(source).exists() && !path.is_empty() => {
            (Some(name), Path::new(path))
        }
        _ => (None, Path::new(source)),
    }
}

/// The files of a folder that are not hidden, in the order of their names.
pub(super) fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths = folder
        .read_dir()
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = paths.map_err(|cause| Error::io(folder, &cause))?;

    paths.retain(|path| path.is_file() && !stem(path).is_empty() && !stem(path).starts_with('.'));
    paths.sort();
    Ok(paths)
}

/// Whether a file's name ends in one of `extensions`, perhaps before `.gz`.
pub(super) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.to_string_lossy()
        .trim_end_matches(".gz")
        .rsplit_once('.')
        .is_some_and(|(_, end)| extensions.contains(&end))
}

/// Such a file is refused as malformed JSON, which says more than a failure to read it as CSV.
fn is_called_json(path: &Path) -> bool {
    has_extension(path, &["json", "jsonl", "ndjson"])
}
