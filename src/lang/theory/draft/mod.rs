//! A theory that is being written: all that can be told of it, errors and all.

mod mentions;

use std::ops::Range;
use std::path::{Path, PathBuf};

pub(crate) use self::mentions::{Kind, Mention, Role};
use super::Theory;
use super::imports::{Failure, Loader, Origin, Reader};
use super::resolve::{STANDARD, resolve_partly};
use super::shipped::{PATTERNS, ShippedTheory};
use crate::Result;
use crate::lang::syntax::ast::{Item, Name};
use crate::lang::syntax::lexical::KEYWORDS;
use crate::lang::syntax::{Diagnostic, Parsed, Reparser, Source, Span, read_text};

/// Where a source is kept.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Home {
    /// By its canonical path.
    File(PathBuf),
    Shipped(&'static str),
    /// A buffer that was never saved.
    Nowhere,
}

impl From<&Origin> for Home {
    fn from(origin: &Origin) -> Self {
        match origin {
            Origin::File { canonical, .. } => Self::File(canonical.clone()),
            &Origin::Shipped(name) => Self::Shipped(name),
            Origin::Inline => Self::Nowhere,
        }
    }
}

/// A source, before its line ends and accents were normalised.
pub(crate) struct Written {
    pub home: Home,
    pub text: String,
    /// The `import` of the main file that led to it.
    pub imported_at: Option<Span>,
}

/// Source 0 is the main file.
pub(crate) struct Draft {
    pub sources: Vec<Source>,
    /// By source.
    pub written: Vec<Written>,
    pub errors: Vec<Diagnostic>,
    pub warnings: Vec<(Span, String)>,
    pub mentions: Vec<Mention>,
    /// Each sentence's name, and where it is made.
    pub rules: Vec<(String, Span)>,
    /// If there is no error.
    pub theory: Option<Theory>,
}

/// Takes a file's text from the editor if it is open there, and goes past every error.
struct Forgiving<'a> {
    reparser: &'a mut Reparser,
    open_text: &'a dyn Fn(&Path) -> Option<String>,
    written: Vec<Written>,
    /// The text that was last asked for, whose items come next.
    last_text: String,
    errors: Vec<Diagnostic>,
    skipped: Vec<Span>,
    lacks_import: bool,
}

impl Reader for Forgiving<'_> {
    fn text(&mut self, path: &Path) -> Result<String> {
        let open = path
            .canonicalize()
            .ok()
            .and_then(|path| (self.open_text)(&path));
        self.last_text = open.map_or_else(|| read_text(path), Ok)?;
        Ok(self.last_text.clone())
    }

    fn items(
        &mut self,
        source: &Source,
        file: usize,
        origin: &Origin,
    ) -> Result<Vec<Item>, Diagnostic> {
        if file > STANDARD {
            let text = match origin {
                Origin::File { .. } => std::mem::take(&mut self.last_text),
                _ => source.text.clone(),
            };
            self.written.push(Written {
                home: origin.into(),
                text,
                imported_at: None,
            });
        }

        let Parsed {
            items,
            errors,
            skipped,
        } = self.reparser.parse(&source.text, file);
        self.errors.extend(errors);
        self.skipped.extend(skipped);
        Ok(items)
    }

    fn imported(
        &mut self,
        name: &Name,
        files: Range<usize>,
        outcome: Result<(), Failure>,
    ) -> Result<(), Failure> {
        // A source past the size limit is added, and never parsed.
        self.written.resize_with(files.end, || Written {
            home: Home::Nowhere,
            text: String::new(),
            imported_at: None,
        });
        // The outermost import is told last.
        for written in &mut self.written[files] {
            written.imported_at = Some(name.span);
        }

        if let Err(failure) = outcome {
            self.fail(name.span, failure);
        }
        Ok(())
    }
}

impl Forgiving<'_> {
    fn fail(&mut self, span: Span, failure: Failure) {
        self.lacks_import = true;
        self.errors.push(match failure {
            Failure::Placed(error) => error,
            Failure::Whole(error) => Diagnostic::new(span, error.to_string()),
        });
    }

    /// Whether the error may only follow from another, as where a broken line declares the name.
    fn may_explain(&self, error: &Diagnostic, sources: &[Source]) -> bool {
        let text = |span: &Span| &sources[span.file].text[span.start..span.end];
        let name = text(&error.labels[0].0);
        let declares = |skipped: &str| {
            let mut words = skipped
                .split(|c: char| !c.is_alphanumeric() && c != '_')
                .filter(|word| !word.is_empty());
            let is_declaration = words.next().is_some_and(|word| KEYWORDS.contains(&word));
            is_declaration
                && (words.any(|word| word == name)
                    || (name.starts_with('"') && skipped.contains(name)))
        };
        self.lacks_import || self.skipped.iter().map(text).any(declares)
    }
}

impl Draft {
    /// `open_text` gives the editor's text of a file, by its canonical path.
    pub fn new(
        text: &str,
        path: Option<&Path>,
        open_text: &dyn Fn(&Path) -> Option<String>,
        reparser: &mut Reparser,
    ) -> Self {
        let origin = path.map_or(Origin::Inline, Origin::file);
        let written = |home, text: &str| Written {
            home,
            text: text.to_owned(),
            imported_at: None,
        };

        reparser.next_round();
        let reader = Forgiving {
            reparser,
            open_text,
            written: vec![
                written(Home::from(&origin), text),
                written(Home::Shipped("patterns"), PATTERNS),
            ],
            last_text: String::new(),
            errors: Vec::new(),
            skipped: Vec::new(),
            lacks_import: false,
        };
        let name = path.map_or("<theory>".into(), Path::to_string_lossy);
        let mut loader = Loader::new(reader, Source::new(&name, text));
        if let Err(failure) = loader.read_all(origin, None) {
            loader.reader.fail(Span::start_of(0), failure);
        }

        let Loader {
            reader,
            sources,
            items,
            ..
        } = loader;
        let is_whole = reader.errors.is_empty();
        let (mut resolution, mentions) = rayon::join(
            || resolve_partly(&items, &sources, is_whole),
            || mentions::find(&items, &sources),
        );
        resolution
            .errors
            .retain(|error| !reader.may_explain(error, &sources));
        Self {
            mentions,
            sources,
            written: reader.written,
            errors: [reader.errors, resolution.errors].concat(),
            warnings: resolution.warnings,
            rules: resolution.rules,
            theory: resolution.theory,
        }
    }

    /// The name that touches `offset` in the main file.
    pub fn mention_at(&self, offset: usize) -> Option<&Mention> {
        let touches = |span: Span| span.file == 0 && (span.start..=span.end).contains(&offset);
        self.mentions.iter().find(|mention| touches(mention.span))
    }

    /// Every mention of one thing. A theory's own pattern hides a standard one of its name.
    pub fn mentions_of<'a>(
        &'a self,
        kind: Kind,
        name: &'a str,
    ) -> impl Iterator<Item = &'a Mention> {
        let all = self
            .mentions
            .iter()
            .filter(move |mention| mention.kind == kind && mention.name == name);
        let is_own = all
            .clone()
            .any(|mention| mention.span.file != STANDARD && mention.declaration().is_some());
        all.filter(move |mention| !is_own || mention.span.file != STANDARD)
    }

    /// Where a name is declared. A relation that nothing declares is known by its first use.
    pub fn declaration_of<'a>(&'a self, mention: &'a Mention) -> Option<&'a Mention> {
        let all = || self.mentions_of(mention.kind, &mention.name);
        let is_inferred = || mention.kind == Kind::Relation && !self.declares_relations();
        all()
            .find(|other| other.declaration().is_some())
            .or_else(|| all().next().filter(|_| is_inferred()))
    }

    /// The text of each pattern that is not a standard one.
    pub fn own_patterns(&self) -> impl Iterator<Item = &str> {
        let patterns = self
            .mentions
            .iter()
            .filter(|mention| mention.kind == Kind::Pattern);
        patterns
            .filter(|mention| mention.span.file != STANDARD)
            .filter_map(Mention::declaration)
    }

    pub fn declares_relations(&self) -> bool {
        let is_signature = |text: &str| !text.starts_with("define");
        let mut relations = self
            .mentions
            .iter()
            .filter(|mention| mention.kind == Kind::Relation);
        relations.any(|mention| mention.declaration().is_some_and(is_signature))
    }

    /// The source that an `import` of the main file names.
    pub fn imported_source(&self, import: &Mention) -> Option<usize> {
        let beside_main = match &self.written[0].home {
            Home::File(path) => path.with_file_name(&import.name),
            _ => PathBuf::from(&import.name),
        };
        let file = beside_main.canonicalize().ok().map(Home::File);
        let shipped = ShippedTheory::named(&import.name).map(|theory| Home::Shipped(theory.name()));
        let place = |home: Home| self.written.iter().position(|written| written.home == home);
        file.into_iter().chain(shipped).find_map(place)
    }
}
