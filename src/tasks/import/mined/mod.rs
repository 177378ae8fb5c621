//! The rule files of AMIE and AnyBURL.

mod amie;
mod anyburl;

use rustc_hash::FxHashMap;

use super::draft::{Draft, Rule, Title};
use crate::base::text::counted;
use crate::data::io::rdf::short;
use crate::lang::theory::{Atom, Formula, Term};
use crate::{Error, Result};

/// The most atoms of a rule's body.
const BODY_LIMIT: usize = 30;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Argument<'a> {
    Variable(&'a str),
    Entity(&'a str),
}

#[derive(Clone, Copy)]
struct Triple<'a> {
    relation: &'a str,
    args: [Argument<'a>; 2],
}

enum Condition<'a> {
    Holds(Triple<'a>),
    Equal([Argument<'a>; 2]),
    Different([Argument<'a>; 2]),
}

#[derive(Clone, Copy)]
enum Confidence {
    Standard(f64),
    /// Under the partial completeness assumption.
    Pca(f64),
}

impl Confidence {
    fn value(self) -> f64 {
        let (Self::Standard(value) | Self::Pca(value)) = self;
        value
    }
}

struct Mined<'a> {
    head: Triple<'a>,
    body: Vec<Condition<'a>>,
    confidence: Option<Confidence>,
}

pub(super) fn is_rule(line: &str) -> bool {
    amie::is_rule(line) || anyburl::is_rule(line)
}

/// Adds the rules whose confidence is at least `least`.
pub(super) fn read(text: &str, least: f64, draft: &mut Draft) -> Result<()> {
    let mut columns = amie::Columns::default();
    let mut by_pca = 0;

    for (number, line) in (1..)
        .zip(text.lines())
        .filter(|(_, line)| !line.trim().is_empty())
    {
        let place = format!("line {number}");
        let parsed = if amie::is_header(line) {
            columns = amie::Columns::of_header(line).map_err(|error| error.at(&place))?;
            continue;
        } else if amie::is_rule(line) {
            amie::parse(line, columns)
        } else if anyburl::is_rule(line) {
            anyburl::parse(line)
        } else {
            draft.skip("line without a rule", place);
            continue;
        };

        let mined = parsed.map_err(|error| error.at(&place))?;
        match mined.reason_to_skip(least) {
            Some(kind) => draft.skip(kind, place),
            None => {
                by_pca += u128::from(matches!(mined.confidence, Some(Confidence::Pca(_))));
                mined.add_to(draft);
            }
        }
    }

    keep_entities_apart(draft);
    if by_pca > 0 {
        let count = counted(by_pca, "rule");
        draft.notes.push(format!(
            "took the PCA confidence as the strength of {count} without a standard confidence"
        ));
    }
    Ok(())
}

fn malformed() -> Error {
    Error::data("the rule cannot be read")
        .help("give the file as the miner wrote it, with tabs between its columns")
}

fn bad_confidence() -> Error {
    Error::data("the confidence is not between 0 and 1")
        .help("keep the miner's own columns, in their order")
}

/// A figure, which Java may have written with a decimal comma.
fn figure(cell: &str) -> Option<f64> {
    cell.trim().replace(',', ".").parse().ok()
}

/// Reads `relation(a,b)`. An entity's name may have commas and brackets, and a variable's has none.
fn datalog_atom<'a>(text: &'a str, argument: fn(&'a str) -> Argument<'a>) -> Option<Triple<'a>> {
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
fn split_atoms<'a>(mut body: &'a str, separator: &str) -> Vec<&'a str> {
    let boundary = format!("){separator}");
    let mut atoms = Vec::new();
    while let Some(end) = body.find(&boundary) {
        atoms.push(&body[..=end]);
        body = &body[end + boundary.len()..];
    }
    atoms.extend(Some(body).filter(|rest| !rest.trim().is_empty()));
    atoms
}

/// The IRI in `<http://…>`.
fn iri(name: &str) -> Option<&str> {
    name.strip_prefix('<')?
        .strip_suffix('>')
        .filter(|iri| iri.contains("://"))
}

/// Entities whose IRIs end alike go by the whole of them, as they do in RDF data.
fn keep_entities_apart(draft: &mut Draft) {
    let mut uses = FxHashMap::<String, usize>::default();
    for constant in &draft.constants {
        *uses.entry(constant.name.clone()).or_default() += 1;
    }
    for constant in draft
        .constants
        .iter_mut()
        .filter(|constant| uses[&constant.name] > 1)
    {
        constant.name.clone_from(&constant.whole);
    }
}

impl<'a> Mined<'a> {
    fn reason_to_skip(&self, least: f64) -> Option<&'static str> {
        let atoms = self
            .body
            .iter()
            .filter(|condition| matches!(condition, Condition::Holds(_)))
            .count();
        let confidence = self.confidence.map(Confidence::value);
        if atoms == 0 {
            Some("rule without a body")
        } else if atoms > BODY_LIMIT {
            Some("rule past the limits of a theory")
        } else if confidence.is_some_and(|confidence| confidence < least || confidence == 0.0) {
            Some("rule below the least confidence")
        } else {
            None
        }
    }

    fn add_to(&self, draft: &mut Draft) {
        let mut writer = Writer {
            draft,
            variables: Vec::new(),
        };
        let head = writer.atom(self.head);
        let premise = Formula::all(
            self.body
                .iter()
                .map(|condition| writer.condition(condition))
                .collect(),
        );

        draft.rules.push(Rule {
            title: Title::Of(head.relation, "rule"),
            body: premise.implies(Formula::Atom(head)),
            strength: self.confidence.map(Confidence::value),
        });
    }
}

/// Turns the parts of one rule into formulas.
struct Writer<'a, 'b> {
    draft: &'b mut Draft,
    /// In the order in which they were met.
    variables: Vec<&'a str>,
}

impl<'a> Writer<'a, '_> {
    fn term(&mut self, argument: Argument<'a>) -> Term {
        match argument {
            Argument::Entity(name) => match iri(name) {
                Some(iri) => self.draft.constant(iri, &short(iri)),
                None => self.draft.constant(name, name),
            },
            Argument::Variable(name) => {
                let known = self.variables.iter().position(|known| *known == name);
                Term::Variable(known.unwrap_or_else(|| {
                    self.variables.push(name);
                    self.variables.len() - 1
                }))
            }
        }
    }

    fn atom(&mut self, Triple { relation, args }: Triple<'a>) -> Atom {
        let relation = match iri(relation) {
            Some(iri) => {
                // RDF data has the IRI's end, and the miner's own triples have it as it is written.
                let symbol = self.draft.symbol(iri, &short(iri), 2);
                self.draft.alias(symbol, relation);
                symbol
            }
            None => self.draft.symbol(relation, relation, 2),
        };
        Atom {
            relation,
            args: args.map(|argument| self.term(argument)).to_vec(),
        }
    }

    fn condition(&mut self, condition: &Condition<'a>) -> Formula {
        match *condition {
            Condition::Holds(triple) => Formula::Atom(self.atom(triple)),
            Condition::Equal([a, b]) => Formula::Equal(self.term(a), self.term(b)),
            Condition::Different([a, b]) => Formula::Equal(self.term(a), self.term(b)).negated(),
        }
    }
}
