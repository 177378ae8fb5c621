//! From the items of a theory's files to a [`Theory`]: names become indices, and everything gets a
//! sort.
//!
//! Declarations are read first, so their place in a file does not matter.

mod atoms;
mod categoricals;
mod claims;
mod definitions;
mod derived;
mod errors;
mod expectations;
mod facts;
mod finish;
mod formulas;
mod mirrors;
#[cfg(feature = "lsp")]
mod partial;
mod patterns;
mod resolver;
mod scope;
mod sentence;
mod signature;
mod sorts;

use self::errors::Result;
use self::resolver::Resolver;
use super::{Attributes, Sentence, Theory};
use crate::lang::syntax::ast::{Item, Name, Statement};
use crate::lang::syntax::{Diagnostic, Source};

#[cfg(feature = "lsp")]
pub(super) use self::partial::resolve_partly;
pub(super) use self::patterns::STANDARD;
pub(super) use self::scope::VARIABLE_LIMIT;

/// `items` are those of every file, imported ones first; source 0 is the main file.
pub(super) fn resolve(items: &[Item], sources: &[Source]) -> Result<Theory> {
    let mut resolver = Resolver::declare(items, sources)?;
    let title = resolver.read_sentences(items)?;
    resolver.finish(title, items)
}

impl Resolver<'_> {
    /// Gives the theory's name, if it has one.
    fn read_sentences<'i>(&mut self, items: &'i [Item]) -> Result<Option<&'i Name>> {
        let mut title: Option<&Name> = None;
        for item in items {
            let outcome = match item {
                Item::Theory(name) if name.span.file == 0 => match title.replace(name) {
                    Some(first) => Err(Diagnostic::new(name.span, "a file holds one theory")
                        .also(first.span, "named here")
                        .help("put the second in a file of its own, and `import` it")),
                    None => Ok(()),
                },
                Item::Group(name, attributes, statements) => {
                    self.group(name, *attributes, statements)
                }
                Item::Statement(statement) => self.statement(statement, None),
                _ => Ok(()),
            };
            self.tolerate(outcome)?;
        }
        Ok(title)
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
        for statement in statements {
            let outcome = self.statement(statement, Some(name));
            self.tolerate(outcome)?;
        }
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
}
