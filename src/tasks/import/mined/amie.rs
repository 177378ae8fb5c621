//! AMIE's output: a rule and then its figures, with tabs between them. It has three notations.
//!
//! ```text
//! ?a  p  ?h  ?h  q  ?b   => ?a  r  ?b
//! p(?a,?h) q(?h,?b)  => r(?a,?b)
//! r(?a,?b) <= p(?a,?h), q(?h,?b)
//! ```

use super::syntax::{Argument, Condition, Confidence, Mined, Triple};
use super::syntax::{bad_confidence, datalog_atom, figure, malformed, split_atoms};
use crate::Result;

/// Where the confidences are. AMIE's options may leave either out.
#[derive(Clone, Copy)]
pub(super) struct Columns {
    standard: Option<usize>,
    pca: Option<usize>,
}

impl Default for Columns {
    fn default() -> Self {
        Self {
            standard: Some(2),
            pca: Some(3),
        }
    }
}

impl Columns {
    pub fn of_header(line: &str) -> Result<Self> {
        if !line.contains('\t') {
            return Err(malformed());
        }

        // Each version spells them in its own way.
        let letters = |cell: &str| {
            cell.to_lowercase()
                .replace(|c: char| !c.is_alphabetic(), "")
        };
        let find = |names: &[&str]| {
            line.split('\t')
                .position(|cell| names.contains(&letters(cell).as_str()))
        };
        Ok(Self {
            standard: find(&["stdconfidence", "standardconfidence"]),
            pca: find(&["pcaconfidence"]),
        })
    }

    /// The standard confidence if AMIE computed it, and else the PCA confidence.
    fn confidence(self, cells: &[&str]) -> Result<Option<Confidence>> {
        let cell = |column: Option<usize>| {
            cells
                .get(column?)
                .copied()
                .filter(|cell| !cell.trim().is_empty())
        };
        // A figure that was not computed is the support over a size of −1, or of 0.
        let computed = |column| {
            cell(column)
                .and_then(figure)
                .filter(|value| value.is_finite() && value.is_sign_positive())
        };

        let found = computed(self.standard)
            .map(Confidence::Standard)
            .or(computed(self.pca).map(Confidence::Pca));
        match found {
            Some(confidence) if confidence.value() <= 1.0 => Ok(found),
            None if cell(self.standard).or(cell(self.pca)).is_none() => Ok(None),
            _ => Err(bad_confidence()),
        }
    }
}

pub(super) fn is_header(line: &str) -> bool {
    let line = line.trim_start_matches([' ', '"']).to_lowercase();
    line.starts_with("rule") && line.contains("coverage") && !is_rule(&line)
}

pub(super) fn is_rule(line: &str) -> bool {
    let rule = line.split('\t').next().unwrap_or_default();
    rule.contains("=> ") && rule.contains('?') || rule.contains(") <=") && is_datalog(rule)
}

fn is_datalog(text: &str) -> bool {
    text.contains("(?") || text.contains(",?")
}

pub(super) fn parse(line: &str, columns: Columns) -> Result<Mined<'_>> {
    let cells: Vec<&str> = line.split('\t').collect();
    let rule = cells[0].trim();
    let rule = rule
        .strip_prefix('"')
        .and_then(|rule| rule.strip_suffix('"'))
        .unwrap_or(rule);

    let (head, body) = match rule.split_once("=> ") {
        Some((body, head)) if is_datalog(head) => datalog(head, &split_atoms(body, " ")),
        Some((body, head)) => triples(head, body),
        None => rule
            .split_once(" <=")
            .and_then(|(head, body)| datalog(head, &split_atoms(body, ", "))),
    }
    .ok_or_else(malformed)?;

    // Such as `?b,0.5`, where the columns have another separator.
    if head
        .args
        .iter()
        .any(|argument| matches!(argument, Argument::Entity(name) if name.starts_with('?')))
    {
        return Err(malformed());
    }
    Ok(Mined {
        head,
        body,
        confidence: columns.confidence(&cells)?,
    })
}

fn argument(term: &str) -> Argument<'_> {
    match term.strip_prefix('?') {
        Some(name) if !name.is_empty() && name.chars().all(char::is_alphanumeric) => {
            Argument::Variable(term)
        }
        _ => Argument::Entity(term),
    }
}

/// Two relations are built into AMIE.
fn condition(triple: Triple<'_>) -> Condition<'_> {
    match triple.relation {
        "differentFrom" => Condition::Different(triple.args),
        "equals" => Condition::Equal(triple.args),
        _ => Condition::Holds(triple),
    }
}

/// Moves each `?a!=?b` from the start of `text` to the body, and gives the rest.
fn take_inequalities<'a>(text: &'a str, body: &mut Vec<Condition<'a>>) -> &'a str {
    let mut text = text.trim();
    loop {
        let (word, rest) = text.split_once(' ').unwrap_or((text, ""));
        let Some((a, b)) = word.split_once("!=").filter(|_| word.contains('?')) else {
            return text;
        };
        body.push(Condition::Different([argument(a), argument(b)]));
        text = rest.trim_start();
    }
}

fn datalog<'a>(head: &'a str, atoms: &[&'a str]) -> Option<(Triple<'a>, Vec<Condition<'a>>)> {
    let mut body = Vec::new();
    for atom in atoms {
        let atom = take_inequalities(atom, &mut body);
        if !atom.is_empty() {
            body.push(condition(datalog_atom(atom, argument)?));
        }
    }
    Some((datalog_atom(head, argument)?, body))
}

fn triples<'a>(head: &'a str, atoms: &'a str) -> Option<(Triple<'a>, Vec<Condition<'a>>)> {
    // AMIE puts two spaces between terms, so one may be within a name. People type only one.
    let separator = if head.trim().contains("  ") {
        "  "
    } else {
        " "
    };
    let triple = |&[a, relation, b]: &[&'a str; 3]| Triple {
        relation,
        args: [argument(a), argument(b)],
    };

    let mut inequalities = Vec::new();
    let terms = atoms
        .split(separator)
        .map(|term| take_inequalities(term, &mut inequalities));
    let terms: Vec<&str> = terms.filter(|term| !term.is_empty()).collect();
    let (atoms, []) = terms.as_chunks() else {
        return None;
    };
    let body = atoms
        .iter()
        .map(triple)
        .map(condition)
        .chain(inequalities)
        .collect();

    let head: Vec<&str> = head
        .split(separator)
        .map(str::trim)
        .filter(|term| !term.is_empty())
        .collect();
    Some((triple(head.as_slice().try_into().ok()?), body))
}
