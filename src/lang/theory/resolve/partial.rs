//! Resolving as much as can be of a theory that is being written.

use super::resolver::Resolver;
use crate::Theory;
use crate::lang::syntax::ast::Item;
use crate::lang::syntax::{Diagnostic, Source, Span};

/// More errors than this are of no use at once, and each may search all names for a likely one.
const MOST_ERRORS: usize = 50;

#[derive(Default)]
pub(in crate::lang::theory) struct Resolution {
    pub errors: Vec<Diagnostic>,
    pub warnings: Vec<(Span, String)>,
    /// Each sentence's name, and where it is made.
    pub rules: Vec<(String, Span)>,
    /// If there is no error.
    pub theory: Option<Theory>,
}

/// As [`resolve`](super::resolve). Unless the `items` are all that was written, it leaves out the
/// last step, whose errors might follow from what is lacking.
pub(in crate::lang::theory) fn resolve_partly(
    items: &[Item],
    sources: &[Source],
    is_whole: bool,
) -> Resolution {
    let mut resolver = match Resolver::declare(items, sources) {
        Ok(resolver) => resolver,
        Err(error) => {
            return Resolution {
                errors: vec![error],
                ..Resolution::default()
            };
        }
    };
    resolver.tolerance = MOST_ERRORS - 1;
    let title = resolver.read_sentences(items);

    let names = resolver.sentences.iter().map(|sentence| &sentence.name);
    let mut found = Resolution {
        rules: names
            .map(|name| (name.clone(), resolver.sentence_names[name]))
            .collect(),
        errors: std::mem::take(&mut resolver.passed_errors),
        warnings: resolver.warnings.clone(),
        theory: None,
    };
    match title {
        Ok(title) if is_whole && found.errors.is_empty() => match resolver.finish(title, items) {
            Ok(theory) => found.theory = Some(theory),
            Err(error) => found.errors.push(error),
        },
        Ok(_) => {}
        Err(error) => found.errors.push(error),
    }
    found
}
