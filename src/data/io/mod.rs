//! Reading beliefs from files, as models and people save them.
//!
//! A format is told from a file's first bytes, and a table's layout from its header and the theory.
//! `docs/data.md` lists them all. Every task opens its files through `open`. What follows is the way
//! of beliefs; `facts` and `votes` read the same tables without a theory.
//!
//! ```text
//! .npy, .npz, safetensors, folder ─ tensor ─ arrays ─────────────────┬─ assemble ─ Beliefs
//! text ─ delimited ─┬─ frame (with its layout) ─ select ─ listing ───┘
//! JSON, Parquet ────┘
//! ```

mod archive;
mod arrays;
mod assemble;
mod belief_table;
#[cfg(all(feature = "cli", feature = "neural"))]
pub(crate) mod cells;
mod clusters;
mod columns;
mod delimited;
#[cfg(feature = "cli")]
mod destination;
pub(crate) mod facts;
mod filter;
mod formula;
mod frame;
mod framing;
mod input;
mod json;
mod kept;
mod layout;
mod listing;
mod lists;
mod names;
mod notes;
mod npy;
mod number;
mod open;
mod options;
mod out_column;
mod pages;
#[cfg(unix)]
mod parallel;
#[cfg(feature = "parquet")]
mod parquet;
mod pieces;
mod provenance;
pub(crate) mod rdf;
mod records;
mod refill;
mod row_parser;
mod save;
mod select;
mod source;
mod sparse;
mod tensor;
mod value_type;
mod verdicts;
pub(crate) mod votes;
mod write;

use std::path::Path;

use columns::Context;
#[cfg(feature = "cli")]
pub(crate) use destination::{Content, Destination, check_destinations};
#[cfg(feature = "python")]
pub(crate) use frame::Frame;
pub(crate) use input::origin;
pub use options::{ReadOptions, Repeats};
use provenance::source_files;
#[cfg(feature = "cli")]
pub(crate) use provenance::{refuse_input, source_paths};

pub(crate) use kept::KeptTable;
pub use save::Revised;
use source::Loader;
pub(crate) use value_type::ValueType;
pub use write::write_atomically;
#[cfg(feature = "cli")]
pub(crate) use write::write_npy_header;
#[cfg(all(feature = "cli", feature = "neural"))]
pub(crate) use write::{Array, write_npz};

use crate::base::text::counted;
use crate::{Beliefs, Result, Theory};

/// Where some of a structure's beliefs come from.
pub(crate) enum Source<'a> {
    /// As [`read`] takes them.
    Path(&'a str),
    /// A table in memory, which may have any layout that a file may, and the relation that it is
    /// said to hold.
    #[cfg(feature = "python")]
    Frame(Box<Frame>, Option<usize>),
}

impl Source<'_> {
    pub fn path(&self) -> Option<&str> {
        match self {
            Self::Path(path) => Some(path),
            #[cfg(feature = "python")]
            Self::Frame(..) => None,
        }
    }
}

/// Reads one soft-structure from `sources`.
///
/// Each source is a file, a folder of arrays, `-` for standard input, or `NAME=file` for one
/// relation or for the names of one sort's objects. Pass the whole theory, even to score a part of
/// it: its relations decide the domains.
///
/// ```no_run
/// # fn main() -> congruo::Result<()> {
/// # let theory: congruo::Theory = unimplemented!();
/// use congruo::{Missing, io};
///
/// let mut options = io::ReadOptions::default();
/// options.missing = Missing::Probability(0.0);
/// let beliefs = io::read(&theory, &["predictions.tsv"], &options)?;
/// # Ok(()) }
/// ```
pub fn read(
    theory: &Theory,
    sources: &[impl AsRef<str>],
    options: &ReadOptions,
) -> Result<Beliefs<'static>> {
    let sources = sources.iter().map(|source| Source::Path(source.as_ref()));
    Ok(read_sources(theory, sources, options, None)?
        .swap_remove(0)
        .1)
}

/// Reads one soft-structure for each value of the column `by`, in the natural order of the values.
///
/// Each has the objects that its own rows mention. A source without that column is a part of them
/// all.
pub fn read_split(
    theory: &Theory,
    sources: &[impl AsRef<str>],
    options: &ReadOptions,
    by: &str,
) -> Result<Vec<(String, Beliefs<'static>)>> {
    read_sources(
        theory,
        sources.iter().map(|source| Source::Path(source.as_ref())),
        options,
        Some(by),
    )
}

/// Reads names, such as [`ReadOptions::labels`].
///
/// The file has one on each line, perhaps beside its number; or is JSON, an `.npy` array, or a
/// table with a column `label` or `name`. A first line that may be a header is kept: the readers
/// drop it where there is one name too many.
pub fn read_names(path: &Path) -> Result<Vec<String>> {
    read_list(path, &ReadOptions::default())
}

pub(crate) fn read_list(path: &Path, options: &ReadOptions) -> Result<Vec<String>> {
    let list = input::Input::open(path, options).and_then(lists::read_list);
    list.and_then(arrays::names_in)
        .map_err(|error| error.at(input::origin(path)))
}

/// The whole of a text file, which may be gzipped.
pub(crate) fn read_text(
    path: &Path,
    options: &ReadOptions,
    notes: &mut Vec<String>,
) -> Result<String> {
    let input = input::Input::open(path, options)?;
    match input.format()? {
        input::Format::Text | input::Format::Json => {
            let mut stream = input.text();
            let text = input::whole_text(&mut stream)?;
            notes.extend(notes::placed(
                &origin(path),
                &stream.note(options.encoding.is_some()),
            ));
            Ok(text)
        }
        _ => Err(crate::Error::data("this is not a text file").help("save it as text")),
    }
}

/// At least one structure; without `by`, just one, whose key is empty.
pub(crate) fn read_sources<'a>(
    theory: &Theory,
    sources: impl IntoIterator<Item = Source<'a>>,
    options: &ReadOptions,
    by: Option<&str>,
) -> Result<Vec<(String, Beliefs<'static>)>> {
    let sources: Vec<Source<'a>> = sources.into_iter().collect();
    let files: Vec<_> = sources
        .iter()
        .filter_map(Source::path)
        .flat_map(|path| source_files(theory, path))
        .collect();
    let mut structures = match options.votes {
        true => read_votes(theory, sources, options, by)?,
        false => read_tables_and_arrays(theory, sources, options, by)?,
    };

    for (_, beliefs) in &mut structures {
        assemble::mirrors::fill(theory, beliefs);
        beliefs.states_scale = !options.logits;
        beliefs.files.clone_from(&files);
    }
    Ok(structures)
}

fn read_tables_and_arrays<'a>(
    theory: &Theory,
    sources: impl IntoIterator<Item = Source<'a>>,
    options: &ReadOptions,
    by: Option<&str>,
) -> Result<Vec<(String, Beliefs<'static>)>> {
    let variables: Vec<String> = theory
        .relations()
        .iter()
        .map(|relation| relation.name().to_owned())
        .collect();
    let labels = if options.labels.is_empty() && theory.is_dimacs {
        &variables
    } else {
        &options.labels
    };

    // A misspelt encoding is a mistake even if no file turns out to be text.
    options
        .encoding
        .as_deref()
        .map(crate::base::encoding::named)
        .transpose()?;
    let folded = &columns::folded_names(theory);

    let mut loader = Loader::new(Context {
        theory,
        options,
        by,
        labels,
        folded,
    });
    for source in sources {
        loader
            .add_source(source)
            .map_err(|error| error.noting(&loader.notes()))?;
    }
    loader.finish()
}

fn read_votes<'a>(
    theory: &Theory,
    sources: impl IntoIterator<Item = Source<'a>>,
    options: &ReadOptions,
    by: Option<&str>,
) -> Result<Vec<(String, Beliefs<'static>)>> {
    let log = votes::Log::read(
        sources,
        options,
        by.map_or(votes::Judges::Pooled, votes::Judges::By),
    )?;
    let structure = |judge: &votes::Judge| {
        let mut beliefs = log
            .beliefs(judge, theory, true)
            .map_err(|error| error.noting(&log.notes))?
            .missing(options.missing);
        beliefs
            .missing_for
            .extend(options.missing_for.iter().cloned());
        beliefs.notes.extend(
            log.notes.iter().cloned().chain(
                (judge.failed > 0)
                    .then(|| format!("left out {}", counted(judge.failed, "failed verdict"))),
            ),
        );

        Ok((by.map_or(String::new(), |_| judge.name.clone()), beliefs))
    };
    log.judges.iter().map(structure).collect()
}
