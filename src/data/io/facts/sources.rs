//! Opening the sources of facts, and finding the relations that they hold.

use std::path::Path;

use super::arrays::{Array, FactArrays, arrays_in};
use super::declared::relation_for;
use super::one_relation::OneRelationReader;
use super::survey::{Survey, Surveyed};
use super::table::FactReader;
use crate::data::io::Source;
use crate::data::io::arrays::LABELS;
use crate::data::io::belief_table::BeliefTable;
use crate::data::io::columns::Context;
use crate::data::io::input::{origin, stem};
use crate::data::io::names::some_of;
use crate::data::io::open::{Contents, Opener, TableFile, files_in, has_extension, split_source};
use crate::{DEFAULT_SORT, Error, Result};

/// What the tables in a folder end in. Its other files may be anything.
const TABLE_EXTENSIONS: &[&str] = &["csv", "tsv", "json", "jsonl", "ndjson", "parquet"];

pub(super) struct Sources<'a> {
    /// It has no relations yet.
    context: Context<'a>,
    opener: Opener<'a>,
    notes: &'a mut Vec<String>,
    pub found: Found,
}

#[derive(Default)]
pub(super) struct Found {
    pub survey: Survey,
    pub tables: Vec<Surveyed>,
    /// The tables that hold one relation, each with the name that it was given.
    pub named_tables: Vec<(String, BeliefTable)>,
    pub arrays: FactArrays,
    /// The names of arrays and of sources, which the map may rename.
    pub names: Vec<String>,
}

impl<'a> Sources<'a> {
    pub fn new(context: Context<'a>, notes: &'a mut Vec<String>) -> Self {
        Self {
            context,
            opener: Opener::new(context.options),
            notes,
            found: Found::default(),
        }
    }

    pub fn add(&mut self, source: Source<'_>) -> Result<()> {
        match source {
            Source::Path(source) => match split_source(source) {
                (None, path) if path.is_dir() => self.add_folder(path),
                (name, path) => self
                    .add_file(name, path)
                    .map_err(|error| error.at(origin(path))),
            },
            #[cfg(feature = "python")]
            Source::Frame(frame, _) => {
                let origin = frame.sheet.origin.clone();
                let table = self.found.survey.add(self.context, *frame, None);
                self.found
                    .tables
                    .push(table.map_err(|error| error.at(origin))?);
                Ok(())
            }
        }
    }

    /// `name` is the one in `NAME=FILE`.
    fn add_file(&mut self, name: Option<&str>, path: &Path) -> Result<()> {
        let file = self.opener.open(path)?;
        self.found.names.extend(name.map(str::to_owned));
        match name {
            Some(DEFAULT_SORT) => return self.found.arrays.add_objects(DEFAULT_SORT, file.list()?),
            Some(name) if relation_for(self.context, name).is_none() => return Ok(()),
            _ => {}
        }

        let own_name = name.map_or_else(|| stem(path), str::to_owned);
        let arrays = match file.contents()? {
            Contents::Table(table) if name.is_some() => {
                return self.add_named_table(own_name, table);
            }
            Contents::Table(table) => return self.add_table(&own_name, table),
            Contents::Array(tensor) => vec![(own_name, Array::Dense(tensor))],
            Contents::Archive(mut archive) => arrays_in(&mut *archive, &own_name)?,
        };

        match name {
            Some(name) => self.found.arrays.add_named(name, arrays, &origin(path)),
            None => self.add_arrays(arrays, &origin(path)),
        }
    }

    fn add_table(&mut self, file_name: &str, table: TableFile<'_>) -> Result<()> {
        let frame = FactReader::new(self.context).read(table, self.notes)?;
        let table = self
            .found
            .survey
            .add(self.context, frame, Some(file_name))?;
        self.found.tables.push(table);
        Ok(())
    }

    fn add_named_table(&mut self, name: String, table: TableFile<'_>) -> Result<()> {
        let mut reader = OneRelationReader {
            context: self.context,
            name: &name,
        };
        let read = table.read(&mut reader, self.notes)?;

        self.found.survey.declare(self.context, &name, read.arity)?;
        self.found.named_tables.push((name, read.table));
        Ok(())
    }

    fn add_arrays(&mut self, arrays: Vec<(String, Array)>, origin: &str) -> Result<()> {
        let context = self.context;
        let names = arrays.iter().map(|(name, _)| name.clone());
        self.found.names.extend(names);

        let is_skipped = |name: &str| relation_for(context, name).is_none();
        self.found
            .arrays
            .add_group(arrays, origin, context.options, is_skipped)
    }

    /// A folder is an archive of its `.npy` files and lists of names. Each of its tables holds the
    /// relation that it is named after.
    fn add_folder(&mut self, path: &Path) -> Result<()> {
        let files = files_in(path)?;
        let mut arrays = Vec::new();
        let mut ignored = Vec::new();
        for file in &files {
            let name = stem(file);
            let in_file = |error: Error| error.at(origin(file));
            let is_list = name == DEFAULT_SORT || LABELS.contains(&name.as_str());

            if is_list || has_extension(file, &["npy"]) {
                let tensor = self.opener.open(file).and_then(|file| file.list());
                arrays.push((name, Array::Dense(tensor.map_err(in_file)?)));
            } else if has_extension(file, TABLE_EXTENSIONS) {
                self.add_file(Some(&name), file).map_err(in_file)?;
            } else {
                ignored.push(origin(file));
            }
        }

        if ignored.len() == files.len() {
            let error = Error::data("the folder holds no .npy array, and no table");
            return Err(error.at(origin(path)).help("give its files one by one"));
        }
        if !ignored.is_empty() {
            self.notes.push(format!("ignored {}", some_of(&ignored)));
        }
        self.add_arrays(arrays, &origin(path))
            .map_err(|error| error.at(origin(path)))
    }
}
