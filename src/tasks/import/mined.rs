//! The rule files of AMIE and AnyBURL.

use super::draft::{Draft, Rule, Title};
use crate::data::io::rdf::short;
use crate::lang::theory::{Atom, Formula, Term};
use crate::{Error, Result};

/// A subject, a relation and an object.
type Triple<'a> = [&'a str; 3];

struct Mined<'a> {
    body: Vec<Triple<'a>>,
    head: Triple<'a>,
    confidence: Option<f64>,
    is_variable: fn(&str) -> bool,
}

pub(super) fn is_amie(line: &str) -> bool {
    line.contains(" => ") && line.contains('?')
}

pub(super) fn is_anyburl(line: &str) -> bool {
    line.contains(") <=")
}

/// `?a p ?h  ?h q ?b => ?a r ?b`, then the head coverage and the confidence.
fn amie(line: &str) -> Option<Mined<'_>> {
    let mut cells = line.split('\t');
    let (body, head) = cells.next()?.split_once("=>")?;
    let [body, head] = [body, head].map(|side| side.split_whitespace().collect::<Vec<_>>());
    let (body, []) = body.as_chunks() else { return None };
    // AMIE writes its figures in the user's locale.
    let confidence = cells.nth(1).map(|cell| cell.trim().replace(',', ".").parse()).transpose().ok()?;
    Some(Mined {
        body: body.to_vec(),
        head: head.try_into().ok()?,
        confidence,
        is_variable: |term| term.starts_with('?'),
    })
}

/// The premises, the support, the confidence, then `r(X,Y) <= p(X,A), q(A,Y)`.
fn anyburl<'a>(line: &'a str) -> Option<Mined<'a>> {
    let is_variable = |term: &str| term.len() == 1 && term.starts_with(|c: char| c.is_ascii_uppercase());
    let mut cells = line.rsplit('\t');
    let (head, body) = cells.next()?.split_once(" <=")?;
    let atom = |text: &'a str| {
        let (relation, args) = text.trim().split_once('(')?;
        // An entity's name may have a comma in it, and a variable's has none.
        let (a, b) = args.split_once(',').filter(|(a, _)| is_variable(a)).or_else(|| args.rsplit_once(','))?;
        Some([a.trim(), relation, b.trim()])
    };
    let body = match body.trim() {
        "" => Vec::new(),
        body => body.strip_suffix(')')?.split("), ").map(atom).collect::<Option<_>>()?,
    };
    let confidence = cells.next().map(|cell| cell.trim().parse()).transpose().ok()?;
    Some(Mined { body, head: atom(head.trim().strip_suffix(')')?)?, confidence, is_variable })
}

pub(super) fn read(text: &str, least: f64, draft: &mut Draft) -> Result<()> {
    for (number, line) in
        (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty() && !line.starts_with("Rule\t"))
    {
        let place = format!("line {number}");
        let mined = match (is_amie(line), is_anyburl(line)) {
            (true, _) => amie(line),
            (_, true) => anyburl(line),
            _ => {
                draft.skip("line without a rule", place);
                continue;
            }
        };
        let malformed = || {
            Error::data(format!("{place}: the rule cannot be read"))
                .help("give the file as the miner wrote it, with tabs between its columns")
        };
        let Mined { body, head, confidence, is_variable } =
            mined.filter(|mined| mined.body.len() < 30).ok_or_else(malformed)?;
        if confidence.is_some_and(|confidence| !(0.0..=1.0).contains(&confidence)) {
            return Err(Error::data(format!("{place}: the confidence is not between 0 and 1"))
                .help("keep the miner's own columns, in their order"));
        } else if body.is_empty() || confidence.is_some_and(|confidence| confidence < least || confidence == 0.0) {
            draft.skip(if body.is_empty() { "rule without a body" } else { "rule below the least confidence" }, place);
            continue;
        }
        let bare = |name: &str| {
            name.strip_prefix('<')
                .and_then(|name| name.strip_suffix('>'))
                .filter(|iri| iri.contains("://"))
                .map_or(name.to_owned(), short)
        };
        let mut variables = Vec::new();
        let mut atom = |[a, relation, b]: Triple<'_>| {
            let args = [a, b].map(|term| match term {
                // AnyBURL's name for the object itself.
                _ if !is_variable(term) && term != "me_myself_i" => draft.constant(&bare(term)),
                _ => {
                    let term = if term == "me_myself_i" { if is_variable(a) { a } else { b } } else { term };
                    variables.extend((!variables.iter().any(|known| known == term)).then(|| term.to_owned()));
                    Term::Variable(variables.iter().position(|known| known == term).unwrap_or(0))
                }
            });
            Atom { relation: draft.symbol(relation, &bare(relation), 2), args: args.to_vec() }
        };
        let head = atom(head);
        let (title, body) = (
            Title::Of(head.relation, "rule"),
            Formula::all(body.into_iter().map(&mut atom).map(Formula::Atom).collect()),
        );
        draft.rules.push(Rule { title, body: body.implies(Formula::Atom(head)), strength: confidence });
    }
    Ok(())
}
