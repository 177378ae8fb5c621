//! Theories from ontologies, hierarchies of labels, mined rules and TPTP.
//!
//! ```no_run
//! use congruo::import::{ImportOptions, import};
//!
//! let imported = import("pizza.owl", &ImportOptions::default())?;
//! println!("{} rules, and {} kinds of statement left out", imported.theory()?.sentences().len(), imported.skipped.len());
//! # Ok::<(), congruo::Error>(())
//! ```

mod axioms;
mod draft;
mod focus;
mod hierarchy;
mod matching;
mod mined;
mod obo;
mod owl;
mod print;
mod simplify;
mod tptp;

use std::path::Path;

use serde::Serialize;

use crate::base::text::listed;
use crate::base::{json, option};
use crate::data::io::rdf::{Syntax, Triples};
use crate::data::io::{self, ReadOptions, Repeats, Source};
use crate::lang::syntax::TEXT_LIMIT;
use crate::{Error, Result, Theory};
use draft::Draft;

const CLOSED: &str = "The axioms are read over a closed, finite domain: the objects are those of \
                      the data, each with one name.";
const STRENGTHS: &str = "Each rule has its confidence as its strength.";

/// How to [`import`] a file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// Keep only what the source says about the relations and labels of these tables, or lists of
    /// labels.
    pub for_data: Vec<String>,
    /// In a hierarchy, at most one of the children of a label holds, and at most one root.
    pub exclusive_siblings: bool,
    /// Leave out the mined rules of a lower confidence.
    pub min_confidence: f64,
    /// How to read the files. Those that name or choose columns are for `for_data`, and `logits`
    /// and `repeats` are refused, since no belief is read.
    pub reading: ReadOptions,
}

impl ImportOptions {
    fn validate(&self, has_data: bool) -> Result<()> {
        if !(0.0..=1.0).contains(&self.min_confidence) {
            let message = format!("{} is no share", option("min-confidence"));
            return Err(Error::usage(message).help("give a number in [0, 1]"));
        }

        let reading = &self.reading;
        let for_beliefs = [
            ("logits", reading.logits),
            ("repeats", reading.repeats != Repeats::Error),
        ];
        if let Some(name) = first_given(for_beliefs) {
            let message = format!("{} is for beliefs, and an import reads none", option(name));
            return Err(Error::usage(message).help("leave it out"));
        }

        let for_tables = [
            ("args", !reading.args.is_empty()),
            ("value", reading.value.is_some()),
            ("outcome", reading.outcome.is_some()),
            ("map", !reading.map.is_empty()),
            ("where", !reading.filter.is_empty()),
        ];
        if let Some(name) = first_given(for_tables).filter(|_| !has_data) {
            let message = format!("{} says how to read data, and there is none", option(name));
            let cure = format!("give the data with {}, or leave it out", option("for"));
            return Err(Error::usage(message).help(cure));
        }
        Ok(())
    }
}

fn first_given(options: impl IntoIterator<Item = (&'static str, bool)>) -> Option<&'static str> {
    options
        .into_iter()
        .find_map(|(name, is_given)| is_given.then_some(name))
}

/// A theory made from another format. It serialises as `congruo import --json` prints it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Imported {
    format: u32,
    /// The text of a `.thy` file.
    pub text: String,
    /// How many sentences it has.
    pub rules: usize,
    /// What has no translation, by kind.
    pub skipped: Vec<Skipped>,
    /// What may not be meant.
    pub warnings: Vec<String>,
    /// What was left out or assumed.
    pub notes: Vec<String>,
}

/// The statements of one kind that were not translated.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Skipped {
    /// Such as `SWRL rule`.
    pub kind: String,
    /// Each statement in short, or its line.
    pub items: Vec<String>,
}

impl Imported {
    /// The text, parsed.
    pub fn theory(&self) -> Result<Theory> {
        Theory::parse(&self.text)
    }
}

/// Translates a file, whose format is told from its text. `docs/import.md` lists them.
pub fn import(path: impl AsRef<Path>, options: &ImportOptions) -> Result<Imported> {
    Imported::new(
        path.as_ref(),
        options
            .for_data
            .iter()
            .map(|path| Source::Path(path))
            .collect(),
        options,
    )
}

impl Imported {
    pub(crate) fn new(path: &Path, data: Vec<Source<'_>>, options: &ImportOptions) -> Result<Self> {
        options.validate(!data.is_empty())?;

        let mut draft = Draft::default();
        let format = translate(path, data, options, &mut draft)
            .map_err(|error| error.noting(&[&draft.notes[..], &draft.warnings].concat()))?;

        let file_name = path.file_name().filter(|name| *name != "-");
        let source = file_name.map_or(io::origin(path), |name| name.to_string_lossy().into_owned());
        let text = print::text(&draft, &source, !format.has_own_order());

        let Draft {
            rules,
            skipped,
            mut warnings,
            notes,
            ..
        } = draft;
        if text.len() > TEXT_LIMIT {
            warnings.push(format!(
                "the theory passes the size limit of {} MiB; import only the part that your data \
                 needs",
                TEXT_LIMIT >> 20
            ));
        }
        let skipped = skipped
            .into_iter()
            .map(|(kind, items)| Skipped { kind, items })
            .collect();
        Ok(Self {
            format: json::FORMAT,
            text,
            rules: rules.len(),
            skipped,
            warnings,
            notes,
        })
    }
}

/// Fills the draft with the rules of the file, or with those that bear on the `data`.
fn translate(
    path: &Path,
    data: Vec<Source<'_>>,
    options: &ImportOptions,
    draft: &mut Draft,
) -> Result<Format> {
    let format = read(path, options, draft).map_err(|error| error.at(io::origin(path)))?;
    if !data.is_empty() {
        matching::restrict(draft, data, &options.reading)?;
    }
    Ok(format)
}

fn read(path: &Path, options: &ImportOptions, draft: &mut Draft) -> Result<Format> {
    let text = io::read_text(path, &options.reading, &mut draft.notes)?;
    let format = Format::of(path, &text)?;
    format.check_options(options)?;

    draft.preamble.extend(format.preamble());
    match format {
        Format::Rdf(syntax) => owl::read(&Triples::parse(&text, syntax)?, draft),
        Format::Obo => obo::read(&text, draft)?,
        Format::Tptp => tptp::read(&text, draft)?,
        Format::Mined => mined::read(&text, options.min_confidence, draft)?,
        Format::Hierarchy => hierarchy::read(&text, options.exclusive_siblings, draft)?,
    }
    print::tidy(draft);
    draft.drop_ambiguous_aliases();

    if draft.rules.is_empty() {
        let kinds: Vec<&str> = draft.skipped.keys().map(String::as_str).collect();
        let help = match kinds[..] {
            [] => "it may hold only names".to_owned(),
            _ => format!("all that it has is {}", listed(&kinds)),
        };
        return Err(Error::data("nothing in it can be stated as a rule").help(help));
    }
    Ok(format)
}

#[derive(Clone, Copy)]
enum Format {
    Rdf(Syntax),
    Obo,
    Tptp,
    Mined,
    Hierarchy,
}

impl Format {
    fn of(path: &Path, text: &str) -> Result<Self> {
        let has = |test: fn(&str) -> bool| text.lines().take(2000).map(str::trim).any(test);
        let is_other_owl = |line: &str| {
            ["Prefix(", "Ontology(", "Prefix: ", "<Ontology "]
                .iter()
                .any(|start| line.starts_with(start))
        };

        if has(is_other_owl) && !text.contains("<rdf:RDF") {
            Err(Error::data("this is OWL in a syntax that is not RDF")
                .help("save it as Turtle or RDF/XML, as `robot convert` and Protégé do"))
        } else if let Some(syntax) = Syntax::of_text(text).or(Syntax::of_name(path)) {
            Ok(Self::Rdf(syntax))
        } else if has(|line| {
            line == "[Term]" || line == "[Typedef]" || line.starts_with("format-version:")
        }) {
            Ok(Self::Obo)
        } else if has(tptp::starts) {
            Ok(Self::Tptp)
        } else if has(mined::is_rule) {
            Ok(Self::Mined)
        } else {
            Ok(Self::Hierarchy)
        }
    }

    fn check_options(self, options: &ImportOptions) -> Result<()> {
        let misplaced = if options.min_confidence > 0.0 && !matches!(self, Self::Mined) {
            format!(
                "{} is only for the rules of AMIE and AnyBURL",
                option("min-confidence")
            )
        } else if options.exclusive_siblings && !matches!(self, Self::Hierarchy) {
            format!(
                "{} is only for a hierarchy of labels",
                option("exclusive-siblings")
            )
        } else {
            return Ok(());
        };
        Err(Error::usage(misplaced).help("leave it out"))
    }

    /// What the reader of the theory should know.
    fn preamble(self) -> Option<&'static str> {
        match self {
            Self::Rdf(_) | Self::Obo | Self::Tptp => Some(CLOSED),
            Self::Mined => Some(STRENGTHS),
            Self::Hierarchy => None,
        }
    }

    /// Whether the order of its rules means something, and so is kept.
    fn has_own_order(self) -> bool {
        matches!(self, Self::Tptp | Self::Mined)
    }
}
