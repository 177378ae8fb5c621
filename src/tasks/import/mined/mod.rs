//! The rule files of AMIE and AnyBURL.

mod amie;
mod anyburl;
mod syntax;

use rustc_hash::FxHashMap;

use super::draft::{Draft, Rule, Title};
use crate::Result;
use crate::base::text::counted;
use crate::data::io::rdf::short;
use crate::lang::theory::{Atom, Formula, Term};
use syntax::{Argument, Condition, Confidence, Mined, Triple};

/// The most atoms of a rule's body.
const BODY_LIMIT: usize = 30;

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
