//! The errors that every kind of declaration shares.

use rustc_hash::FxHashMap;

use crate::lang::syntax::ast::Name;
use crate::lang::syntax::{Diagnostic, Span};

pub(super) type Result<T> = std::result::Result<T, Diagnostic>;

/// The error for a second thing called `name`.
pub(super) fn twice(what: &str, name: &Name, first: Span) -> Diagnostic {
    let message = format!("the {what} `{}` is defined twice", name.text);
    Diagnostic::new(name.span, message)
        .label("again here")
        .also(first, "first here")
        .help("rename or remove one of them")
}

/// Refuses a list that has a name twice.
pub(super) fn distinct<'a>(what: &str, names: impl IntoIterator<Item = &'a Name>) -> Result<()> {
    let mut seen = FxHashMap::default();
    for name in names {
        if let Some(first) = seen.insert(&name.text, name.span) {
            return Err(twice(what, name, first));
        }
    }
    Ok(())
}
