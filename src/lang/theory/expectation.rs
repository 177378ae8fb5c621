//! What a theory's `test` lines expect of it.

use crate::lang::syntax::Source;

#[derive(Clone, Debug)]
pub(crate) struct Expectation {
    pub name: String,
    /// `file:line`.
    pub origin: String,
    pub size: Option<usize>,
    pub expected: Expected,
}

#[derive(Clone, Debug)]
pub(crate) enum Expected {
    /// A world, and the sentences or groups that it must break. With none, it must be a solution.
    World(Vec<WorldAtom>, Vec<String>),
    /// Whether the claim follows.
    Entails(bool, Excerpt),
    /// The number of solutions, in digits.
    Models(String),
}

/// A relation, the names of its arguments, and its number: 0 or 1 unless the relation is of
/// numbers.
pub(crate) type WorldAtom = (usize, Vec<String>, f64);

/// A formula that is resolved only when its test runs, so that it adds no relation or constant to
/// the theory.
#[derive(Clone, Debug)]
pub(crate) struct Excerpt {
    file: String,
    /// How many lines and characters come before it, for errors to point to the right place.
    lines: usize,
    columns: usize,
    text: String,
}

impl Excerpt {
    pub(super) fn new(source: &Source, start: usize, end: usize) -> Self {
        let line = source.line_of(start);
        let columns = source.text[source.line(line).start..start].chars().count();
        Self {
            file: source.name.clone(),
            lines: line - 1,
            columns,
            text: source.text[start..end].to_owned(),
        }
    }

    /// The text, padded so that it stands where it does in its file.
    pub(super) fn source(&self) -> Source {
        let text = "\n".repeat(self.lines) + &" ".repeat(self.columns) + &self.text;
        Source::new(&self.file, &text)
    }
}
