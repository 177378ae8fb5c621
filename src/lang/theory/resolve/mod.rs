//! From the items of a theory's files to a [`Theory`]: names become indices, and everything gets a
//! sort.
//!
//! Declarations are read first, so their place in a file does not matter.

mod atoms;
mod categoricals;
mod definitions;
mod facts;
mod finish;
mod formulas;
mod mirrors;
mod patterns;
mod signature;
mod sorts;

use rustc_hash::FxHashMap;

use self::definitions::Definitions;
use self::patterns::Patterns;
use self::signature::Signature;
use self::sorts::{Slot, Sorts};
use super::{Attributes, Constant, Relation, Sentence, Theory, Variable};
use crate::base::text::{printable, thousands};
use crate::lang::syntax::ast::{Item, Name, Statement};
use crate::lang::syntax::{Diagnostic, Source, Span};

pub(super) use self::formulas::VARIABLE_LIMIT;
pub(super) use self::patterns::STANDARD;

type Result<T> = std::result::Result<T, Diagnostic>;

/// How many names, atoms, operators and table cells a theory may have once its patterns are
/// expanded.
const SIZE_LIMIT: usize = 5_000_000;

/// Until the end, when all the others are known, hidden relations are numbered from here.
const HIDDEN: usize = usize::MAX / 2;

/// A name without quotes that no quantifier binds, and how it was read.
struct BareName {
    name: Name,
    slot: Slot,
    is_object: bool,
}

/// Until [`Resolver::finish`], the `sort` of each variable and constant is a [`Slot`].
struct Resolver<'a> {
    sources: &'a [Source],
    sorts: Sorts,
    signature: Signature,
    patterns: Patterns<'a>,
    definitions: Definitions<'a>,
    /// One for each occurrence, as with the next three.
    constants: Vec<(Constant, Span)>,
    hidden: Vec<Relation>,
    /// The slots that must be of whole numbers, with whether each is that of a relation's argument.
    numbers: Vec<(Slot, Span, bool)>,
    /// The relations whose closures are read.
    closures: Vec<(usize, Span)>,
    sentences: Vec<Sentence>,
    sentence_names: FxHashMap<String, Span>,
    group_names: FxHashMap<String, Span>,
    warnings: Vec<String>,
    words: Vec<(String, Variable)>,
    bare_names: Vec<BareName>,
    size: usize,
}

/// `items` are those of every file, imported ones first; source 0 is the main file.
pub(super) fn resolve(items: &[Item], sources: &[Source]) -> Result<Theory> {
    let mut sorts = Sorts::declare(items)?;
    let signature = Signature::declare(items, &mut sorts)?;
    let mut resolver = Resolver {
        sources,
        definitions: definitions::declare(items, &signature)?,
        signature,
        hidden: Vec::new(),
        numbers: Vec::new(),
        closures: Vec::new(),
        sorts,
        patterns: Patterns::declare(items)?,
        constants: Vec::new(),
        sentences: Vec::new(),
        sentence_names: FxHashMap::default(),
        group_names: FxHashMap::default(),
        warnings: Vec::new(),
        words: Vec::new(),
        bare_names: Vec::new(),
        size: 0,
    };
    let mut title: Option<&Name> = None;
    for item in items {
        match item {
            Item::Theory(name) if name.span.file == 0 => {
                if let Some(first) = title.replace(name) {
                    let error = Diagnostic::new(name.span, "a file holds one theory")
                        .also(first.span, "named here");
                    return Err(error.help("put the second in a file of its own, and `import` it"));
                }
            }
            Item::Group(name, attributes, statements) => {
                resolver.group(name, *attributes, statements)?
            }
            Item::Statement(statement) => resolver.statement(statement, None)?,
            _ => {}
        }
    }
    resolver.finish(title, items)
}

/// The error for a second thing called `name`.
fn twice(what: &str, name: &Name, first: Span) -> Diagnostic {
    Diagnostic::new(
        name.span,
        format!("the {what} `{}` is defined twice", name.text),
    )
    .label("again here")
    .also(first, "first here")
    .help("rename or remove one of them")
}

/// Refuses a list that has a name twice.
fn distinct<'a>(what: &str, names: impl IntoIterator<Item = &'a Name>) -> Result<()> {
    let mut seen = FxHashMap::default();
    names
        .into_iter()
        .try_for_each(|name| match seen.insert(&name.text, name.span) {
            Some(first) => Err(twice(what, name, first)),
            None => Ok(()),
        })
}

impl Resolver<'_> {
    fn warn(&mut self, span: Span, warning: &str) {
        self.warnings.push(format!(
            "{}: {}",
            self.sources[span.file].place(span.start),
            printable(warning)
        ));
    }

    fn grow(&mut self, by: usize, span: Span) -> Result<()> {
        self.size += by;
        if self.size <= SIZE_LIMIT {
            return Ok(());
        }
        let limit = thousands(SIZE_LIMIT as u128);
        Err(Diagnostic::limit(
            span,
            format!("with its patterns expanded, the theory passes the size limit of {limit}"),
        ))
    }

    fn open_group(&mut self, name: &Name) -> Result<()> {
        let known = self.group_names.insert(name.text.clone(), name.span);
        match known.or_else(|| self.sentence_names.get(&name.text).copied()) {
            Some(first) => Err(twice("name", name, first)),
            None => Ok(()),
        }
    }

    fn group(
        &mut self,
        name: &Name,
        attributes: Attributes,
        statements: &[Statement],
    ) -> Result<()> {
        self.open_group(name)?;
        if statements.is_empty() {
            self.warn(name.span, &format!("the group `{}` is empty", name.text));
        }
        let first = self.sentences.len();
        statements
            .iter()
            .try_for_each(|statement| self.statement(statement, Some(name)))?;
        for sentence in &mut self.sentences[first..] {
            sentence.attributes = Attributes {
                group_weight: attributes.weight,
                ..sentence.attributes.or(Attributes {
                    weight: None,
                    ..attributes
                })
            };
        }
        Ok(())
    }

    fn statement(&mut self, statement: &Statement, group: Option<&Name>) -> Result<()> {
        match statement {
            Statement::Sentence {
                name,
                attributes,
                formula,
                text,
            } => {
                let sentence = self.sentence(name, formula, &[])?;
                self.add(
                    Sentence {
                        text: text.clone(),
                        attributes: *attributes,
                        ..sentence
                    },
                    name,
                    group,
                )
            }
            Statement::Claim(claim) => self.claim(claim, group),
        }
    }

    fn add(&mut self, mut sentence: Sentence, name: &Name, group: Option<&Name>) -> Result<()> {
        let namesake = self
            .group_names
            .get(&name.text)
            .filter(|_| group.is_none_or(|group| group.text != name.text));
        if let Some(first) = self
            .sentence_names
            .insert(name.text.clone(), name.span)
            .or(namesake.copied())
        {
            return Err(twice("name", name, first));
        }
        if group.is_none() {
            sentence.attributes.group_weight = sentence.attributes.weight;
        }
        let group = group.unwrap_or(name).text.clone();
        self.grow(group.len() / 16, name.span)?;
        self.sentences.push(Sentence {
            name: name.text.clone(),
            group,
            ..sentence
        });
        Ok(())
    }
}
