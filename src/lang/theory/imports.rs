//! Reading a theory's items, and those of its imports.

use std::ops::Range;
use std::path::{Path, PathBuf};

use super::Theory;
use super::resolve::{STANDARD, resolve};
use super::shipped::{PATTERNS, ShippedTheory};
use crate::base::folder_of;
use crate::base::text::closest;
use crate::lang::syntax::ast::{Item, Name};
use crate::lang::syntax::{self, Diagnostic, Source, TEXT_LIMIT, read_text};
use crate::{Error, Result};

/// How long a chain of imports may be.
const IMPORT_LIMIT: usize = 32;

#[derive(Clone)]
pub(super) enum Origin {
    Inline,
    Shipped(&'static str),
    File { path: PathBuf, canonical: PathBuf },
}

impl Origin {
    pub fn file(path: &Path) -> Self {
        Self::File {
            path: path.to_owned(),
            canonical: path.canonicalize().unwrap_or_else(|_| path.to_owned()),
        }
    }

    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Shipped(a), Self::Shipped(b)) => a == b,
            (Self::File { canonical: a, .. }, Self::File { canonical: b, .. }) => a == b,
            _ => false,
        }
    }
}

pub(super) enum Failure {
    Placed(Diagnostic),
    /// A file as a whole cannot be read.
    Whole(Error),
}

/// What a command and an editor do differently as they read.
pub(super) trait Reader {
    fn text(&mut self, path: &Path) -> Result<String>;

    fn items(
        &mut self,
        source: &Source,
        file: usize,
        origin: &Origin,
    ) -> Result<Vec<Item>, Diagnostic>;

    /// Is told how the import at `name` went, and which sources it added. It may go past a failure.
    fn imported(
        &mut self,
        name: &Name,
        files: Range<usize>,
        outcome: Result<(), Failure>,
    ) -> Result<(), Failure>;
}

/// Reads from the disk, and stops at the first error.
pub(super) struct Strict;

impl Reader for Strict {
    fn text(&mut self, path: &Path) -> Result<String> {
        read_text(path)
    }

    fn items(
        &mut self,
        source: &Source,
        file: usize,
        origin: &Origin,
    ) -> Result<Vec<Item>, Diagnostic> {
        syntax::parse(&source.text, file, matches!(origin, Origin::Inline))
    }

    fn imported(
        &mut self,
        _: &Name,
        _: Range<usize>,
        outcome: Result<(), Failure>,
    ) -> Result<(), Failure> {
        outcome
    }
}

pub(super) struct Loader<R> {
    pub reader: R,
    pub sources: Vec<Source>,
    pub items: Vec<Item>,
    /// The chain of imports being read, each with the number of its source.
    open: Vec<(Origin, usize)>,
    done: Vec<Origin>,
}

impl Loader<Strict> {
    pub fn run(main: Source, origin: Origin) -> Result<Theory> {
        Self::run_beside(main, origin, None)
    }

    /// With the declarations of another theory, as if they were imported.
    pub fn run_beside(main: Source, origin: Origin, beside: Option<&Theory>) -> Result<Theory> {
        let mut loader = Self::new(Strict, main);
        match loader.read_all(origin, beside) {
            Ok(()) => resolve(&loader.items, &loader.sources)
                .map_err(|error| error.render(&loader.sources)),
            Err(Failure::Placed(error)) => Err(error.render(&loader.sources)),
            Err(Failure::Whole(error)) => Err(error),
        }
    }
}

impl<R: Reader> Loader<R> {
    pub fn new(reader: R, main: Source) -> Self {
        Self {
            reader,
            sources: vec![main, Source::new("<patterns>", PATTERNS)],
            items: Vec::new(),
            open: Vec::new(),
            done: Vec::new(),
        }
    }

    /// `origin` is that of the main source.
    pub fn read_all(&mut self, origin: Origin, beside: Option<&Theory>) -> Result<(), Failure> {
        self.read(STANDARD, Origin::Inline)?;
        if let Some(theory) = beside {
            self.sources
                .push(Source::new("<declarations>", &theory.prelude()));
            self.read(self.sources.len() - 1, Origin::Inline)?;
        }
        self.read(0, origin)
    }

    fn read(&mut self, file: usize, origin: Origin) -> Result<(), Failure> {
        let size: usize = self.sources.iter().map(|source| source.text.len()).sum();
        if size > TEXT_LIMIT + PATTERNS.len() {
            let message = format!(
                "the theory passes the size limit of {} MiB",
                TEXT_LIMIT >> 20
            );
            return Err(Failure::Whole(
                Error::limit(message).at(&self.sources[file].name),
            ));
        }

        let items = self
            .reader
            .items(&self.sources[file], file, &origin)
            .map_err(Failure::Placed)?;
        self.open.push((origin, file));
        for item in &items {
            let Item::Import(names) = item else {
                continue;
            };
            for name in names {
                let first = self.sources.len();
                let outcome = self.import(name);
                self.reader
                    .imported(name, first..self.sources.len(), outcome)?;
            }
        }

        self.items.extend(items);
        self.done.extend(self.open.pop().map(|(origin, _)| origin));
        Ok(())
    }

    fn import(&mut self, name: &Name) -> Result<(), Failure> {
        let origin = self.locate(name).map_err(Failure::Placed)?;
        if self.done.iter().any(|done| done.is(&origin)) {
            return Ok(());
        }

        let source = match &origin {
            Origin::File { path, .. } => {
                let text = self.reader.text(path).map_err(Failure::Whole)?;
                Source::new(&path.to_string_lossy(), &text)
            }
            _ => ShippedTheory::named(&name.text)
                .expect("it was just located")
                .text(),
        };
        self.sources.push(source);
        self.read(self.sources.len() - 1, origin)
    }

    /// What `import name` means, if it can be read next.
    fn locate(&self, name: &Name) -> Result<Origin, Diagnostic> {
        let path = match self.open.last() {
            Some((Origin::File { path, .. }, _)) => path.with_file_name(&name.text),
            _ => PathBuf::from(&name.text),
        };
        let origin = match ShippedTheory::named(&name.text) {
            _ if name.quoted && path.is_file() => Origin::file(&path),
            Some(shipped) => Origin::Shipped(shipped.name()),
            None if name.quoted => return Err(no_such_file(name, &path)),
            None => return Err(not_shipped(name)),
        };

        if let Some(start) = self.open.iter().position(|(open, _)| open.is(&origin)) {
            let chain = self.open[start..].iter().chain([&self.open[start]]);
            let chain: Vec<&str> = chain.map(|&(_, file)| &*self.sources[file].name).collect();
            return Err(Diagnostic::new(
                name.span,
                format!("the imports form a cycle: {}", chain.join(" -> ")),
            )
            .help("move what the files share into one that imports neither"));
        }
        if self.open.len() > IMPORT_LIMIT {
            return Err(Diagnostic::limit(
                name.span,
                format!("imports pass the nesting limit of {IMPORT_LIMIT}"),
            ));
        }
        Ok(origin)
    }
}

fn no_such_file(name: &Name, path: &Path) -> Diagnostic {
    let error = Diagnostic::new(name.span, format!("there is no file {}", path.display()));
    match similar_file(path).as_deref().and_then(Path::file_name) {
        Some(meant) => error.help(format!("did you mean `{}`?", meant.display())),
        None => error.help("a path starts from the folder of the file that imports it"),
    }
}

fn not_shipped(name: &Name) -> Diagnostic {
    let Name { text, span, .. } = name;
    Diagnostic::new(*span, format!("no shipped theory is called `{text}`"))
        .help(format!(
            "to import a file, quote its path: `import \"{text}.thy\"`"
        ))
        .suggest(text, shipped_names())
}

/// The file beside `path` whose name is most like it.
pub(super) fn similar_file(path: &Path) -> Option<PathBuf> {
    let folder = folder_of(path);
    let entries = std::fs::read_dir(folder).ok()?.flatten().take(10_000);
    let mut names: Vec<String> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    names.sort_unstable();
    let wanted = path.file_name()?.to_str()?;
    let near = |wanted: &str| closest(wanted, names.iter().map(String::as_str));
    let completed = names
        .iter()
        .map(String::as_str)
        .find(|name| matches!(name.strip_prefix(wanted), Some(".thy" | ".congruo")));
    Some(path.with_file_name(completed.or_else(|| near(wanted))?))
}

pub(super) fn shipped_names() -> impl Iterator<Item = &'static str> {
    ShippedTheory::all().iter().map(ShippedTheory::name)
}
