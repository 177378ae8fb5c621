//! Resolving as much as can be of a theory that is being written.

use super::resolver::Resolver;
use crate::Theory;
use crate::lang::syntax::ast::{Expectation, Expected, Item, Statement};
use crate::lang::syntax::{Diagnostic, Source, Span, parse_formula};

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
    let unknown_in_tests = resolver.unknown_in_tests(items);
    match title {
        Ok(title) if is_whole && found.errors.is_empty() => match resolver.finish(title, items) {
            Ok(theory) => found.theory = Some(theory),
            Err(error) => found.errors.push(error),
        },
        Ok(_) => {}
        Err(error) => found.errors.push(error),
    }
    found.errors.extend(unknown_in_tests);
    found
}

impl Resolver<'_> {
    /// The formula of a test is resolved only when it runs, but a misspelt name can be seen now.
    fn unknown_in_tests(&self, items: &[Item]) -> Vec<Diagnostic> {
        let claims = items.iter().flat_map(|item| match item {
            &Item::Expectation(Expectation {
                expected: Expected::Entails(_, span),
                ..
            }) if span.file == 0 => parse_formula(&self.sources[0].text, span),
            _ => Vec::new(),
        });

        let mut errors = Vec::new();
        for claim in claims {
            let Item::Statement(Statement::Sentence { formula, .. }) = claim else {
                continue;
            };
            formula.each_name(&mut |name| {
                if self.signature.lacks(name) && !self.definitions.contains_key(&*name.text) {
                    errors.push(self.signature.unknown(name));
                }
            });
        }
        errors
    }
}
