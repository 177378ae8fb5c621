//! From the items of a theory's files to a [`Theory`]: names become indices, and everything gets a
//! sort.
//!
//! Declarations are read first, so their place in a file does not matter.

mod atoms;
mod categoricals;
mod claims;
mod definitions;
mod errors;
mod expectations;
mod facts;
mod finish;
mod formulas;
mod mirrors;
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

pub(super) use self::patterns::STANDARD;
pub(super) use self::scope::VARIABLE_LIMIT;

/// `items` are those of every file, imported ones first; source 0 is the main file.
pub(super) fn resolve(items: &[Item], sources: &[Source]) -> Result<Theory> {
    let mut resolver = Resolver::declare(items, sources)?;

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

impl Resolver<'_> {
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
}
