//! Sending each source to the reader of its format.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::archive::{Archive, Npz, Safetensors};
use super::arrays::{Arrays, LABELS, names_in};
use super::columns::{Context, only};
use super::delimited::Delimited;
use super::frame::{Column, Frame, Kind};
use super::input::{Format, Input, origin, stem, unreadable};
use super::layout::{Layout, Target};
use super::listing::ignored_note;
use super::lists::read_list;
use super::names::{quoted, some_of};
use super::notes::placed;
use super::rdf::{Syntax, Triples};
use super::tensor::Tensor;
use super::wide::WideTable;
use super::{ReadOptions, Source, json, npy, sparse};
use crate::base::option;
use crate::base::text::plural;
use crate::{Error, Result};

/// The sources read so far.
pub(super) struct Loader<'a> {
    pub context: Context<'a>,
    pub arrays: Arrays,
    pub tables: Vec<(Frame, Layout)>,
    /// The last wide table, whole, if it is to be kept.
    pub wide: Option<WideTable>,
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

fn is_called_json(path: &Path) -> bool {
    path.extension()
        .is_some_and(|end| end == "json" || end == "jsonl" || end == "ndjson")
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

/// The error for a table that makes no sense without the columns that could not be read.
fn needs_unread_columns(cause: Option<Error>, unread: &[String]) -> Error {
    let error = cause.unwrap_or_else(|| Error::data("the table lacks arguments"));
    let columns = plural(unread.len(), "column");
    let unread = some_of(unread);
    error.help(format!(
        "the {columns} {unread} may hold lists, or a type that is not read: name a list with {} \
         or {}, and cast any other column to text",
        option("args"),
        option("value")
    ))
}

impl Loader<'_> {
    pub fn add_source(&mut self, source: Source<'_>) -> Result<()> {
        match source {
            Source::Path(path) => self.add_path(path),
            #[cfg(feature = "python")]
            Source::Frame(frame, relation) => {
                let origin = frame.sheet.origin.clone();
                let target = relation.map_or(Target::Unknown, Target::Named);
                self.add_frame(*frame, target)
                    .map_err(|error| error.at(origin))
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
        let input = Input::open(path, context.options)?;
        let format = match input.format()? {
            Format::Text if is_called_json(path) => Format::Json,
            format => format,
        };
        self.arrays.offered.extend(name.map(str::to_owned));
        self.arrays.others.push(stem(path));

        let target = match name {
            Some(name) => match context.relation(name) {
                Some(relation) => Target::Named(relation),
                None => return self.add_objects_or_ignore(name, input, format, &origin),
            },
            None => context
                .relation(&stem(path))
                .map_or(Target::Unknown, Target::Likely),
        };

        if let Some(syntax) = Syntax::of_name(path).filter(|_| format == Format::Text) {
            return self.add_rdf(input, syntax, target, &origin);
        }
        match format {
            Format::Npy => self.add_array(npy::read_input(input)?, target, path),
            Format::Text | Format::Json => self.add_text(input, format, target, &origin),
            #[cfg(feature = "parquet")]
            Format::Parquet => self.add_parquet(input, target, &origin),
            #[cfg(not(feature = "parquet"))]
            Format::Parquet => Err(Error::data("this build does not read Parquet")
                .help("build with the feature `parquet`")),
            Format::Npz => {
                let (data, len) = input.seekable()?;
                let mut archive = Npz::open(data, len, context.options.max_inflated)?;
                self.add_archive(&mut archive, target, &origin)
            }
            Format::Safetensors => {
                let (data, len) = input.seekable()?;
                self.add_archive(&mut Safetensors::open(data, len)?, target, &origin)
            }
        }
    }

    /// Reads `NAME=path` where the name is not that of a relation.
    fn add_objects_or_ignore(
        &mut self,
        name: &str,
        input: Input,
        format: Format,
        origin: &str,
    ) -> Result<()> {
        let context = self.context;
        if let Some(sort) = context.sort(name, &[]) {
            return self
                .arrays
                .add_objects(context, sort, read_list(input)?, origin);
        }
        if context.options.all_objects && format != Format::Npy {
            return Err(no_arguments(name));
        }

        let note = ignored_note(context, vec![name]);
        self.arrays.notes.extend(placed(origin, &note));
        Ok(())
    }

    fn add_rdf(
        &mut self,
        input: Input,
        syntax: Syntax,
        target: Target,
        origin: &str,
    ) -> Result<()> {
        let context = self.context;
        let mut stream = input.text();
        let text = std::io::read_to_string(&mut stream).map_err(unreadable)?;
        let note = stream.note(context.options.encoding.is_some());
        self.arrays.notes.extend(placed(origin, &note));

        let graph = Triples::parse(&text, syntax)?;
        let frame = graph.frame(origin, |name| context.relation(name).is_some())?;
        self.add_frame(frame, target)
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
            (Some(stored), Target::Unknown) if !context.labels.is_empty() => {
                self.arrays.add_sparse_labelled(context, stored, origin)
            }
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
        let Some(chosen) = only(0..names.len()).or_else(|| names.iter().position(is_relation))
        else {
            let message = format!(
                "the file has {} arrays, and none is called {}",
                names.len(),
                context.shown(relation)
            );
            return Err(Error::usage(message).help(format!(
                "give the file without NAME=, and rename an array with {}",
                option("map").pair("ARRAY", "RELATION")
            )));
        };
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

    fn add_text(
        &mut self,
        input: Input,
        format: Format,
        target: Target,
        origin: &str,
    ) -> Result<()> {
        let mut text = input.text();
        let added = match format {
            Format::Json => {
                json::read(&mut text, origin, None).and_then(|frame| self.add_frame(frame, target))
            }
            _ => self.add_delimited(&mut text, target, origin),
        };
        self.arrays.notes.extend(placed(
            origin,
            &text.note(self.context.options.encoding.is_some()),
        ));
        added
    }

    fn add_delimited(
        &mut self,
        text: &mut (dyn Read + Send),
        target: Target,
        origin: &str,
    ) -> Result<()> {
        let context = self.context;
        let table =
            Delimited::open_mixed(text, &|row, below| context.is_header(row, below), &|row| {
                context.is_atom(row)
            })?;
        let title = table.title_note();
        let mut layout = Layout::detect(context, &table.preview, target)
            .map_err(|error| error.noting(&placed(origin, &title)))?;
        layout.notes.extend(title);

        let keeps = WideTable::is_wanted(self.context, &layout);
        let kinds: Vec<Kind> = layout
            .kinds
            .iter()
            .map(|&kind| {
                if keeps && matches!(kind, Kind::Unread) {
                    Kind::Names
                } else {
                    kind
                }
            })
            .collect();
        let frame = table
            .load(origin, layout.headed, &kinds)
            .map_err(|error| error.noting(&placed(origin, &layout.notes)))?;
        self.wide = keeps.then(|| WideTable::new(self.context, &frame, &layout));
        self.tables.push((frame, layout));
        Ok(())
    }

    /// Lists are read if the options name them or they are called `args`, or else if the table
    /// needs its only one.
    #[cfg(feature = "parquet")]
    fn add_parquet(&mut self, input: Input, target: Target, origin: &str) -> Result<()> {
        let file =
            super::parquet::Parquet::open(input.bytes()?, self.context.options.max_inflated)?;
        let (mut named, others): (Vec<String>, Vec<String>) =
            file.lists().into_iter().partition(|list| {
                list == "args" || self.context.options.columns().any(|name| name == list)
            });
        let frame = file.frame(origin, &named)?;
        let lacks = || {
            !self
                .layout_of(&frame, target)
                .is_ok_and(|layout| layout.is_whole)
        };
        if others.len() == 1 && lacks() {
            named.extend(others);
            return self.add_frame(file.frame(origin, &named)?, target);
        }
        self.add_frame(frame, target)
    }

    fn layout_of(&self, frame: &Frame, target: Target) -> Result<Layout> {
        if frame.rows.columns.is_empty() {
            return Err(Error::data("the table has no column of text or numbers"));
        }
        // A list has become a column for each item.
        let header = &frame.sheet.header;
        let mut options = self.context.options.clone();
        let items = |name: &String| -> Vec<String> {
            (1..)
                .map(|item| format!("{name}{item}"))
                .take_while(|item| !header.contains(name) && header.contains(item))
                .collect()
        };
        options.args = options
            .args
            .iter()
            .flat_map(|name| {
                Some(items(name))
                    .filter(|items| !items.is_empty())
                    .unwrap_or_else(|| vec![name.clone()])
            })
            .collect();
        options.value.take_if(|name| !items(name).is_empty());
        Layout::detect(
            Context {
                options: &options,
                ..self.context
            },
            &frame.preview(),
            target,
        )
    }

    fn add_frame(&mut self, mut frame: Frame, target: Target) -> Result<()> {
        let layout = self.layout_of(&frame, target);
        if !frame.unread.is_empty() && !layout.as_ref().is_ok_and(|layout| layout.is_whole) {
            return Err(needs_unread_columns(layout.err(), &frame.unread));
        }

        let mut layout = layout?;
        if !frame.unread.is_empty() {
            let columns = plural(frame.unread.len(), "column");
            let unread = some_of(&frame.unread);
            layout
                .notes
                .push(format!("ignored the nested {columns} {unread}"));
        }

        let whole = WideTable::is_wanted(self.context, &layout).then(|| frame.rows.columns.clone());
        frame
            .convert(&layout.kinds)
            .map_err(|error| error.noting(&placed(&frame.sheet.origin, &layout.notes)))?;
        if let Some(whole) = whole {
            frame
                .rows
                .columns
                .iter_mut()
                .zip(whole)
                .filter(|(column, _)| matches!(column, Column::Unread))
                .for_each(|(column, was)| *column = was);
            self.wide = Some(WideTable::new(self.context, &frame, &layout));
        }
        self.tables.push((frame, layout));
        Ok(())
    }

    /// A folder is an archive of its `.npy` files and lists of names, with the tables that are
    /// named after a relation.
    fn add_folder(&mut self, path: &Path) -> Result<()> {
        let context = self.context;
        let paths = path
            .read_dir()
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> = paths.map_err(|cause| Error::io(path, &cause))?;
        paths.retain(|path| {
            path.is_file() && !stem(path).is_empty() && !stem(path).starts_with('.')
        });
        paths.sort();

        let tables_before = self.tables.len();
        let mut folder = Folder {
            paths: Vec::new(),
            options: context.options,
        };
        for file in paths {
            let is_array = file
                .to_string_lossy()
                .trim_end_matches(".gz")
                .ends_with(".npy");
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
