//! The format of AnyBURL, which PyClause and SAFRAN share: the number of predictions, how many
//! were right, the confidence, and then `r(X,Y) <= p(X,A), q(A,Y)`.

use super::syntax::{Argument, Condition, Confidence, Mined, Triple};
use super::syntax::{bad_confidence, datalog_atom, figure, malformed, split_atoms};
use crate::Result;

/// Stands for the other argument of its atom.
const ITSELF: &str = "me_myself_i";

pub(super) fn is_rule(line: &str) -> bool {
    line.contains(") <=")
}

pub(super) fn parse(line: &str) -> Result<Mined<'_>> {
    let (figures, rule) = leading_figures(line);
    let (head, body) = rule
        .split_once(" <=")
        .filter(|_| !rule.contains('\t'))
        .ok_or_else(malformed)?;

    // Such as `9,7,0.77,r`, where the columns have another separator.
    let head = atom(head).filter(|head| !head.relation.contains([',', ';']) || !figures.is_empty());
    let head = head.ok_or_else(malformed)?;
    let atoms: Vec<Triple<'_>> = split_atoms(body, ", ")
        .into_iter()
        .map(atom)
        .collect::<Option<_>>()
        .ok_or_else(malformed)?;

    let inequalities = object_identity(head, &atoms);
    let body = atoms
        .into_iter()
        .map(Condition::Holds)
        .chain(inequalities)
        .collect();
    Ok(Mined {
        head,
        body,
        confidence: confidence(&figures)?,
    })
}

/// The numbers at the start of a line, and the rest of it.
fn leading_figures(line: &str) -> (Vec<f64>, &str) {
    let mut figures = Vec::new();
    let mut rest = line.trim();
    while let Some((word, after)) = rest.split_once(['\t', ' '])
        && let Some(value) = figure(word)
    {
        figures.push(value);
        rest = after.trim_start();
    }
    (figures, rest)
}

fn confidence(figures: &[f64]) -> Result<Option<Confidence>> {
    let value = match *figures {
        [] => return Ok(None),
        // PyClause reads only the two counts, so its files may have 0 in the third place.
        [predicted, right, 0.0] if predicted > 0.0 => right / predicted,
        [.., last] => last,
    };
    if (0.0..=1.0).contains(&value) {
        Ok(Some(Confidence::Standard(value)))
    } else {
        Err(bad_confidence())
    }
}

fn argument(term: &str) -> Argument<'_> {
    let is_variable = term.len() == 1 && term.starts_with(|c: char| c.is_ascii_uppercase());
    if is_variable {
        Argument::Variable(term)
    } else {
        Argument::Entity(term)
    }
}

fn atom(text: &str) -> Option<Triple<'_>> {
    let triple = datalog_atom(text, argument)?;
    Some(match triple.args {
        [Argument::Entity(ITSELF), other] | [other, Argument::Entity(ITSELF)] => Triple {
            args: [other; 2],
            ..triple
        },
        _ => triple,
    })
}

/// AnyBURL counts only the groundings in which different terms stand for different entities.
fn object_identity<'a>(head: Triple<'a>, atoms: &[Triple<'a>]) -> Vec<Condition<'a>> {
    let mut terms = Vec::new();
    for term in head
        .args
        .into_iter()
        .chain(atoms.iter().flat_map(|atom| atom.args))
    {
        if !terms.contains(&term) {
            terms.push(term);
        }
    }
    terms.sort_by_key(|term| matches!(term, Argument::Entity(_)));

    let mut inequalities = Vec::new();
    for (place, &variable) in terms
        .iter()
        .enumerate()
        .filter(|(_, term)| matches!(term, Argument::Variable(_)))
    {
        inequalities.extend(
            terms[place + 1..]
                .iter()
                .map(|&other| Condition::Different([variable, other])),
        );
    }
    inequalities
}
