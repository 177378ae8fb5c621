//! A mined rule as it is written, and the pieces of notation that the miners share.

use crate::Error;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Argument<'a> {
    Variable(&'a str),
    Entity(&'a str),
}

#[derive(Clone, Copy)]
pub(super) struct Triple<'a> {
    pub relation: &'a str,
    pub args: [Argument<'a>; 2],
}

pub(super) enum Condition<'a> {
    Holds(Triple<'a>),
    Equal([Argument<'a>; 2]),
    Different([Argument<'a>; 2]),
}

#[derive(Clone, Copy)]
pub(super) enum Confidence {
    Standard(f64),
    /// Under the partial completeness assumption.
    Pca(f64),
}

impl Confidence {
    pub fn value(self) -> f64 {
        let (Self::Standard(value) | Self::Pca(value)) = self;
        value
    }
}

pub(super) struct Mined<'a> {
    pub head: Triple<'a>,
    pub body: Vec<Condition<'a>>,
    pub confidence: Option<Confidence>,
}

pub(super) fn malformed() -> Error {
    Error::data("the rule cannot be read")
        .help("give the file as the miner wrote it, with tabs between its columns")
}

pub(super) fn bad_confidence() -> Error {
    Error::data("the confidence is not between 0 and 1")
        .help("keep the miner's own columns, in their order")
}

/// A figure, which Java may have written with a decimal comma.
pub(super) fn figure(cell: &str) -> Option<f64> {
    cell.trim().replace(',', ".").parse().ok()
}

/// Reads `relation(a,b)`. An entity's name may have commas and brackets, and a variable's has none.
pub(super) fn datalog_atom<'a>(
    text: &'a str,
    argument: fn(&'a str) -> Argument<'a>,
) -> Option<Triple<'a>> {
    let text = text.trim();
    let text = text.strip_suffix(')')?;
    let is_variable = |term: &'a str| matches!(argument(term.trim()), Argument::Variable(_));

    let variable_first = text.match_indices('(').find_map(|(open, _)| {
        let (first, second) = text[open + 1..].split_once(',')?;
        is_variable(first).then_some((&text[..open], first, second))
    });
    let (relation, first, second) = variable_first.or_else(|| {
        let (relation, args) = text.split_once('(')?;
        let (first, second) = args.rsplit_once(',')?;
        Some((relation, first, second))
    })?;

    let is_whole = [relation, first, second]
        .iter()
        .all(|part| !part.trim().is_empty());
    is_whole.then(|| Triple {
        relation,
        args: [argument(first.trim()), argument(second.trim())],
    })
}

/// The atoms of a body, each of which ends in a bracket that `separator` follows.
pub(super) fn split_atoms<'a>(mut body: &'a str, separator: &str) -> Vec<&'a str> {
    let boundary = format!("){separator}");
    let mut atoms = Vec::new();
    while let Some(end) = body.find(&boundary) {
        atoms.push(&body[..=end]);
        body = &body[end + boundary.len()..];
    }
    atoms.extend(Some(body).filter(|rest| !rest.trim().is_empty()));
    atoms
}
