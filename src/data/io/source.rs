//! Collecting the arrays and tables of each source of beliefs.

use std::path::{Path, PathBuf};

use super::archive::Archive;
use super::arrays::{Arrays, LABELS, names_in, no_array_called};
use super::belief_table::{BeliefReader, BeliefTable};
use super::columns::{Context, only};
use super::frame::Frame;
use super::input::{Format, Input, origin, stem};
use super::kept::KeptTable;
use super::layout::{Layout, Target};
use super::listing::ignored_note;
use super::lists::read_list;
use super::names::quoted;
use super::notes::placed;
use super::open::{Contents, DataFile, Opener, files_in, has_extension, split_source};
use super::tensor::Tensor;
use super::{ReadOptions, Source, npy, sparse};
use crate::base::option;
use crate::{Error, Result};

/// The sources read so far.
pub(super) struct Loader<'a> {
    pub context: Context<'a>,
    pub arrays: Arrays,
    pub tables: Vec<(Frame, Layout)>,
    /// The last table, whole, if it is to be kept.
    pub wide: Option<KeptTable>,
    opener: Opener<'a>,
}

fn unnamed(kind: &str, origin: &str) -> Error {
    Error::usage(format!("{kind} does not say which relation it holds")).help(format!(
        "write NAME={origin}; for a matrix with a column for each label, name the columns with {}",
        option("labels")
    ))
}

fn no_arguments(name: &str) -> Error {
    Error::usage(format!(
        "{} cannot tell which columns of {} hold objects",
        option("domain").of("all"),
        quoted(name)
    ))
    .help("declare the relation in the theory; no sentence need use it")
}

impl<'a> Loader<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Self {
            context,
            arrays: Arrays::default(),
            tables: Vec::new(),
            wide: None,
            opener: Opener::new(context.options),
        }
    }

    pub fn add_source(&mut self, source: Source<'_>) -> Result<()> {
        match source {
            Source::Path(path) => self.add_path(path),
            #[cfg(feature = "python")]
            Source::Frame(frame, relation) => {
                let origin = frame.sheet.origin.clone();
                let target = relation.map_or(Target::Unknown, Target::Named);
                let mut reader = BeliefReader {
                    context: self.context,
                    target,
                };
                let table = super::open::TableReader::take_frame(&mut reader, *frame);
                self.add_table(table.map_err(|error| error.at(origin))?);
                Ok(())
            }
        }
    }

    /// How the sources so far were read.
    pub fn notes(&self) -> Vec<String> {
        let of_tables = self
            .tables
            .iter()
            .flat_map(|(frame, layout)| placed(&frame.sheet.origin, &layout.notes));
        self.arrays.notes.iter().cloned().chain(of_tables).collect()
    }

    /// Reads a path, `-`, or `NAME=path`.
    fn add_path(&mut self, source: &str) -> Result<()> {
        let (name, path) = split_source(source);
        match name {
            None if path.is_dir() => self.add_folder(path),
            _ => self
                .add_file(name, path)
                .map_err(|error| error.at(origin(path))),
        }
    }

    fn add_file(&mut self, name: Option<&str>, path: &Path) -> Result<()> {
        let context = self.context;
        let origin = origin(path);
        let file = self.opener.open(path)?;
        self.arrays.offered.extend(name.map(str::to_owned));
        self.arrays.others.push(stem(path));

        let target = match name {
            Some(name) => match context.relation(name) {
                Some(relation) => Target::Named(relation),
                None => return self.add_objects_or_ignore(name, file, &origin),
            },
            None => context
                .relation(&stem(path))
                .map_or(Target::Unknown, Target::Likely),
        };

        match file.contents()? {
            Contents::Array(tensor) => self.add_array(tensor, target, path),
            Contents::Archive(mut archive) => self.add_archive(&mut *archive, target, &origin),
            Contents::Table(table) => {
                let mut reader = BeliefReader { context, target };
                let table = table.read(&mut reader, &mut self.arrays.notes)?;
                self.add_table(table);
                Ok(())
            }
        }
    }

    fn add_table(&mut self, table: BeliefTable) {
        self.wide = table.wide;
        self.tables.push((table.frame, table.layout));
    }

    /// Reads `NAME=path` where the name is not that of a relation.
    fn add_objects_or_ignore(
        &mut self,
        name: &str,
        file: DataFile<'_>,
        origin: &str,
    ) -> Result<()> {
        let context = self.context;
        if let Some(sort) = context.sort(name, &[]) {
            return self.arrays.add_objects(context, sort, file.list()?, origin);
        }
        if context.options.all_objects && !file.is_array() {
            return Err(no_arguments(name));
        }

        let note = ignored_note(context, vec![name]);
        self.arrays.notes.extend(placed(origin, &note));
        Ok(())
    }

    fn add_archive(
        &mut self,
        archive: &mut dyn Archive,
        target: Target,
        origin: &str,
    ) -> Result<()> {
        let context = self.context;
        match (sparse::read(archive)?, target) {
            (Some(stored), Target::Named(relation) | Target::Likely(relation)) => {
                self.arrays.add_sparse(context, relation, stored, origin)
            }
            (Some(stored), Target::Unknown) if !context.labels.is_empty() => self
                .arrays
                .add_sparse_labelled(context, context.labels, stored, origin),
            (Some(_), Target::Unknown) => Err(unnamed("a sparse matrix", origin)),
            (None, Target::Named(relation)) => self.add_one_array(archive, relation, origin),
            (None, _) => self.arrays.add_archive(context, archive, origin),
        }
    }

    /// Takes from an archive only the array of `relation`, and any names of objects.
    fn add_one_array(
        &mut self,
        archive: &mut dyn Archive,
        relation: usize,
        origin: &str,
    ) -> Result<()> {
        let context = self.context;
        let names = archive.names();
        let is_relation = |name: &String| context.relation(name) == Some(relation);
        let chosen = only(0..names.len())
            .or_else(|| names.iter().position(is_relation))
            .ok_or_else(|| no_array_called(&context.shown(relation), names.len()))?;
        self.arrays
            .add_relation(context, relation, archive.read(chosen)?, origin)?;

        for (entry, name) in names.iter().enumerate() {
            if entry != chosen
                && let Some(sort) = context.sort(name, &names)
            {
                self.arrays
                    .add_objects(context, sort, archive.read(entry)?, origin)?;
            }
        }
        Ok(())
    }

    fn add_array(&mut self, tensor: Tensor, target: Target, path: &Path) -> Result<()> {
        let context = self.context;
        let origin = origin(path);
        match (target, context.sort(&stem(path), &[])) {
            (Target::Named(r) | Target::Likely(r), _) => {
                self.arrays.add_relation(context, r, tensor, &origin)
            }
            (_, Some(sort)) => self.arrays.add_objects(context, sort, tensor, &origin),
            _ if !context.labels.is_empty() => {
                self.arrays
                    .add_labelled(context, context.labels, tensor, &origin)
            }
            _ => Err(unnamed("an .npy file", &origin)),
        }
    }

    /// A folder is an archive of its `.npy` files and lists of names, with the tables that are
    /// named after a relation.
    fn add_folder(&mut self, path: &Path) -> Result<()> {
        let context = self.context;
        let tables_before = self.tables.len();
        let mut folder = Folder {
            paths: Vec::new(),
            options: context.options,
        };
        for file in files_in(path)? {
            let is_array = has_extension(&file, &["npy"]);
            match stem(&file).as_str() {
                name if !is_array && context.relation(name).is_some() => {
                    self.add_file(None, &file)
                        .map_err(|error| error.at(origin(&file)))?;
                }
                name if is_array || context.sort(name, &[]).is_some() || LABELS.contains(&name) => {
                    folder.paths.push(file)
                }
                name if context.options.all_objects
                    && file
                        .extension()
                        .is_some_and(|end| end == "csv" || end == "tsv") =>
                {
                    return Err(no_arguments(name).at(origin(&file)));
                }
                name => self.arrays.offered.push(name.to_owned()),
            }
        }

        if folder.paths.is_empty() && self.tables.len() == tables_before {
            return Err(Error::data(
                "the folder holds no .npy array, and no table that is named after a relation",
            )
            .at(origin(path))
            .help("give its files one by one"));
        }
        self.arrays
            .add_archive(context, &mut folder, &origin(path))
            .map_err(|error| error.at(origin(path)))
    }
}

struct Folder<'a> {
    paths: Vec<PathBuf>,
    options: &'a ReadOptions,
}

impl Archive for Folder<'_> {
    fn names(&self) -> Vec<String> {
        self.paths.iter().map(|path| stem(path)).collect()
    }

    fn shape(&mut self, entry: usize) -> Option<Vec<usize>> {
        let input = Input::open(&self.paths[entry], self.options).ok()?;
        if input.format().ok()? != Format::Npy {
            return Some(vec![names_in(read_list(input).ok()?).ok()?.len()]);
        }
        let (mut data, len) = input.seekable().ok()?;
        Some(npy::header(&mut data, len).ok()?.0.shape)
    }

    fn read(&mut self, entry: usize) -> Result<Tensor> {
        read_list(Input::open(&self.paths[entry], self.options)?)
    }
}
