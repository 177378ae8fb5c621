//! The concrete syntax of `.thy` files: text in, a tree of names with their spans out.

pub(crate) mod ast;
mod attributes;
mod diagnostic;
mod explain;
mod formulas;
mod grammar;
mod items;
pub(crate) mod lexical;
#[cfg(feature = "lsp")]
mod recovery;
#[cfg(feature = "lsp")]
mod relocate;
mod source;
mod terms;
mod worlds;

use pest::Parser;

pub(crate) use attributes::Attributes;
pub(crate) use diagnostic::Diagnostic;
#[cfg(feature = "lsp")]
pub(crate) use recovery::{Parsed, Reparser, parse_formula};
pub(crate) use source::{Source, Span, TEXT_LIMIT, read_text};

use self::grammar::{Grammar, Pair, Rule};

/// How deep brackets and formulas may nest. Everything that walks a formula recurses.
pub(crate) const NESTING_LIMIT: usize = 200;

/// Parses the source numbered `file`. With `allow_bare`, the whole text may be one rule without a
/// name.
pub(crate) fn parse(
    text: &str,
    file: usize,
    allow_bare: bool,
) -> Result<Vec<ast::Item>, Diagnostic> {
    let reader = items::Reader { text, file };
    explain::check_nesting(&reader)?;
    let mut failure = match Grammar::parse(Rule::file, text) {
        Ok(pairs) => return reader.items(pairs.flat_map(Pair::into_inner)),
        Err(failure) => failure,
    };
    if allow_bare {
        match Grammar::parse(Rule::bare, text) {
            Ok(pairs) => return reader.items(pairs.flat_map(Pair::into_inner)),
            Err(other) => {
                // Report the reading that got further; on a tie, one line without a colon is a
                // rule.
                let reach = explain::offset(&other) + usize::from(!text.contains([':', '\n']));
                if reach > explain::offset(&failure) && !lexical::starts_item(text) {
                    failure = other;
                }
            }
        }
    }
    Err(explain::explain(&reader, &failure))
}
