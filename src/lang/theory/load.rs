//! Finding a theory's text, and that of its imports.

use std::path::{Path, PathBuf};

use super::expectation::Excerpt;
use super::resolve::{STANDARD, resolve};
use super::shipped::{PATTERNS, ShippedTheory};
use super::{Theory, dimacs};
use crate::base::folder_of;
use crate::base::text::{closest, printable};
use crate::lang::syntax::ast::{Item, Name};
use crate::lang::syntax::{self, Diagnostic, Source, TEXT_LIMIT, lexical, read_text};
use crate::{Error, ErrorKind, Result};

/// How long a chain of imports may be.
const IMPORT_LIMIT: usize = 32;

impl Theory {
    /// Reads the text of a `.thy` file, or one rule without a name, which is then called `rule`.
    ///
    /// Imported files are found from the working directory.
    ///
    /// ```
    /// let theory = congruo::Theory::parse("G is transitive, asymmetric")?;
    /// assert_eq!(theory.sentences()[1].name(), "G_asymmetric");
    /// assert_eq!(theory.sentences()[1].text(), "forall i, j. G(i, j) -> !G(j, i)");
    /// # Ok::<(), congruo::Error>(())
    /// ```
    pub fn parse(text: &str) -> Result<Self> {
        Loader::run(Source::new("<theory>", text), Origin::Inline)
    }

    /// Reads a `.thy` file, or a DIMACS CNF file as [`load_dimacs`](Self::load_dimacs) does.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::load_beside(path.as_ref(), None)
    }

    fn load_beside(path: &Path, beside: Option<&Self>) -> Result<Self> {
        let source = Source::new(&path.to_string_lossy(), &read_text(path)?);
        if dimacs::is_dimacs(path, &source.text) {
            return dimacs::read(source, None);
        }
        let name = source.name.clone();
        Loader::run_beside(source, Origin::file(path), beside)?.with_sentences(&name)
    }

    /// Reads what a command line calls a theory: a path, or else a shipped theory's name, or else a
    /// rule.
    pub fn resolve(theory: &str) -> Result<Self> {
        Self::find(theory, None)
    }

    /// Reads a claim about this theory, for [`entails`](crate::entails::entails): a path, a shipped
    /// theory's name, or a rule.
    ///
    /// The claim need not declare again this theory's sorts, relations, definitions and patterns.
    pub fn claim(&self, claim: &str) -> Result<Self> {
        // Its own declarations may differ in form, as by a second name.
        Self::find(claim, Some(self)).or_else(|error| {
            Self::resolve(claim)
                .ok()
                .filter(|own| own.is_declared)
                .ok_or(error)
        })
    }

    fn find(theory: &str, beside: Option<&Self>) -> Result<Self> {
        let path = Path::new(theory);
        if path.exists() && !path.is_dir() {
            Self::load_beside(path, beside)
        } else if let Some(shipped) = ShippedTheory::named(theory) {
            Ok(shipped.theory())
        } else if path.is_dir() {
            Err(
                Error::usage(format!("{} is a folder, not a theory", printable(theory)))
                    .help("give the theory first and the data after it"),
            )
        } else if is_rule(theory) {
            Loader::run_beside(Source::new("<rule>", theory), Origin::Inline, beside)?
                .with_sentences("<rule>")
        } else {
            Err(not_found(theory))
        }
    }

    /// An empty theory would pass every check.
    pub(super) fn with_sentences(self, source: &str) -> Result<Self> {
        if self.sentences.is_empty() {
            return Err(
                Error::theory(format!("{source}: the theory has no sentences"))
                    .help("a sentence is a name and a rule: `asymmetric: G(i, j) -> !G(j, i)`"),
            );
        }
        Ok(self)
    }
}

impl ShippedTheory {
    /// The theory itself.
    pub fn theory(&self) -> Theory {
        Loader::run(self.text(), Origin::Shipped(self.name()))
            .expect("shipped theories are well formed")
    }
}

impl Excerpt {
    pub fn claim(&self, theory: &Theory) -> Result<Theory> {
        Loader::run_beside(self.source(), Origin::Inline, Some(theory))
    }
}

/// Whether `text` is meant as logic, and not as a path or a name.
fn is_rule(text: &str) -> bool {
    let extension = text
        .rsplit_once('.')
        .map_or("", |(_, extension)| extension)
        .to_ascii_lowercase();
    let code: String = lexical::code(text).map(|(_, c)| c).collect();
    // In a theory a slash comes only before an arity, or in `/\` and `\/` written by mistake.
    let has_folder =
        (code.split(['/', '\\']).skip(1)).any(|after| after.starts_with(char::is_alphabetic));
    let is_keyword = |word| matches!(word, "is" | "are" | "and" | "or" | "not" | "xor" | "import");
    let has_logic = code.contains(|c| "(:&|!<>=≤≥¬∧∨⊕⊻→⇒↔⇔∀∃≠".contains(c))
        || code.split_whitespace().any(is_keyword);
    has_logic
        && !has_folder
        && !matches!(
            &*extension,
            "thy" | "congruo" | "cnf" | "dimacs" | "txt" | "csv" | "npy" | "npz"
        )
}

/// The file beside `path` whose name is most like it.
fn similar_file(path: &Path) -> Option<PathBuf> {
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

fn shipped_names() -> impl Iterator<Item = &'static str> {
    ShippedTheory::all().iter().map(ShippedTheory::name)
}

fn not_found(theory: &str) -> Error {
    let file = similar_file(Path::new(theory)).map(|path| path.to_string_lossy().into_owned());
    let shipped = || closest(theory.trim_end_matches(".thy"), shipped_names()).map(str::to_owned);
    let help = match file.or_else(shipped) {
        Some(meant) => format!("did you mean `{}`?", printable(&meant)),
        None => format!(
            "give a file, a rule such as 'G(i,j) -> !G(j,i)', or one of: {}",
            shipped_names().collect::<Vec<_>>().join(", ")
        ),
    };
    Error::new(
        ErrorKind::Io,
        format!(
            "no file or shipped theory is called `{}`",
            printable(theory)
        ),
    )
    .help(help)
}

#[derive(Clone)]
pub(super) enum Origin {
    Inline,
    Shipped(&'static str),
    File { path: PathBuf, canonical: PathBuf },
}

impl Origin {
    fn file(path: &Path) -> Self {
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

pub(super) struct Loader {
    sources: Vec<Source>,
    items: Vec<Item>,
    /// The chain of imports being read, each with the number of its source.
    open: Vec<(Origin, usize)>,
    done: Vec<Origin>,
}

impl Loader {
    pub fn run(main: Source, origin: Origin) -> Result<Theory> {
        Self::run_beside(main, origin, None)
    }

    /// With the declarations of another theory, as if they were imported.
    pub fn run_beside(main: Source, origin: Origin, beside: Option<&Theory>) -> Result<Theory> {
        let sources = vec![main, Source::new("<patterns>", PATTERNS)];
        let mut loader = Self {
            sources,
            items: Vec::new(),
            open: Vec::new(),
            done: Vec::new(),
        };
        loader.read(STANDARD, Origin::Inline)?;
        if let Some(theory) = beside {
            loader
                .sources
                .push(Source::new("<declarations>", &theory.prelude()));
            loader.read(loader.sources.len() - 1, Origin::Inline)?;
        }
        loader.read(0, origin)?;
        resolve(&loader.items, &loader.sources).map_err(|error| error.render(&loader.sources))
    }

    fn read(&mut self, file: usize, origin: Origin) -> Result<()> {
        if self
            .sources
            .iter()
            .map(|source| source.text.len())
            .sum::<usize>()
            > TEXT_LIMIT + PATTERNS.len()
        {
            let message = format!(
                "the theory passes the size limit of {} MiB",
                TEXT_LIMIT >> 20
            );
            return Err(Error::limit(message).at(&self.sources[file].name));
        }
        let items = syntax::parse(
            &self.sources[file].text,
            file,
            matches!(origin, Origin::Inline),
        )
        .map_err(|error| error.render(&self.sources))?;
        self.open.push((origin, file));
        for item in &items {
            if let Item::Import(names) = item {
                names.iter().try_for_each(|name| self.import(name))?;
            }
        }
        self.items.extend(items);
        self.done.extend(self.open.pop().map(|(origin, _)| origin));
        Ok(())
    }

    fn import(&mut self, name: &Name) -> Result<()> {
        let origin = self
            .locate(name)
            .map_err(|error| error.render(&self.sources))?;
        if self.done.iter().any(|done| done.is(&origin)) {
            return Ok(());
        }
        self.sources.push(match &origin {
            Origin::File { path, .. } => Source::new(&path.to_string_lossy(), &read_text(path)?),
            _ => ShippedTheory::named(&name.text)
                .expect("it was just located")
                .text(),
        });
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
