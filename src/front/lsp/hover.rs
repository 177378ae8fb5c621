//! What the name under the pointer means.

use lsp_types::{Hover, HoverContents, HoverParams, MarkupContent, MarkupKind};

use super::documents::{Document, Documents};
use super::positions::Positions;
use crate::base::text::printable;
use crate::lang::syntax::lexical::spell;
use crate::lang::theory::draft::{Kind, Mention, Role};
use crate::{Sentence, ShippedTheory, Theory, TruthTable};

/// A truth table is shown for a sentence with at most so many different atoms.
const MOST_COLUMNS: usize = 4;
/// With more atoms than this, it is not worth making the table to count them.
const MOST_ATOMS: usize = 12;

pub(super) fn describe(documents: &Documents, asked: &HoverParams) -> Option<Hover> {
    let (document, mention) = documents.mention(&asked.text_document_position_params)?;
    let blocks = match (&mention.role, mention.kind) {
        (_, Kind::Import) => vec![fenced(
            "text",
            ShippedTheory::named(&mention.name)?.summary(),
        )],
        (Role::Applied(line), _) => {
            expansion(document, line).or_else(|| Some(vec![declaration(document, mention)?]))?
        }
        (_, Kind::Rule) => {
            rule(document, &mention.name).or_else(|| Some(vec![declaration(document, mention)?]))?
        }
        _ => vec![declaration(document, mention)?],
    };

    let contents = MarkupContent {
        kind: MarkupKind::Markdown,
        value: blocks.join("\n\n"),
    };
    Some(Hover {
        contents: HoverContents::Markup(contents),
        range: Some(Positions::new(&document.draft, 0).range(mention.span)),
    })
}

/// A block of code, in which a name cannot become markup.
fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}")
}

fn declaration(document: &Document, mention: &Mention) -> Option<String> {
    let draft = &document.draft;
    if let Some(text) = draft.declaration_of(mention)?.declaration() {
        return Some(fenced("congruo", text));
    }

    let used = draft
        .mentions_of(mention.kind, &mention.name)
        .find_map(|other| match other.role {
            Role::Atom(arity) => Some(arity),
            _ => None,
        });
    let known = || {
        let theory = document.theory.as_ref()?;
        Some(
            theory.relations()[theory.relation_named(&mention.name)?]
                .sorts()
                .len(),
        )
    };
    let text = format!(
        "relation {}/{}  # inferred from its use",
        spell(&mention.name),
        used.or_else(known)?
    );
    Some(fenced("congruo", &text))
}

/// The sentences that `line`, such as `G is transitive`, stands for.
fn expansion(document: &Document, line: &str) -> Option<Vec<String>> {
    // Most patterns need nothing but each other, and then an error elsewhere does not matter.
    let patterns = document.draft.own_patterns().chain([line]);
    let alone = Theory::parse(&Vec::from_iter(patterns).join(";\n")).ok();
    let theory = alone.or_else(|| document.theory.as_ref()?.claim(line).ok())?;

    Some(
        theory
            .sentences()
            .iter()
            .flat_map(|sentence| with_table(&theory, sentence))
            .collect(),
    )
}

/// While the text has errors, the last theory may say something else.
fn rule(document: &Document, name: &str) -> Option<Vec<String>> {
    let theory = document
        .theory
        .as_ref()
        .filter(|_| document.draft.errors.is_empty())?;
    let sentence = theory
        .sentences()
        .iter()
        .find(|sentence| sentence.name() == name)?;
    Some(with_table(theory, sentence))
}

fn with_table(theory: &Theory, sentence: &Sentence) -> Vec<String> {
    let text = format!("{}: {}", spell(sentence.name()), sentence.text());
    let table = truth_table(theory, sentence).map(|table| fenced("text", &table));
    std::iter::once(fenced("congruo", &text))
        .chain(table)
        .collect()
}

fn truth_table(theory: &Theory, sentence: &Sentence) -> Option<String> {
    let leaves = sentence.guard.leaves().len() + sentence.body.leaves().len();
    let table = (leaves <= MOST_ATOMS).then(|| TruthTable::new(theory, sentence.name()).ok())??;
    let columns = Vec::from_iter(table.columns().iter().map(|column| printable(column)));
    if !(2..=MOST_COLUMNS).contains(&columns.len()) {
        return None;
    }

    let mut text = columns.join("  ");
    for row in (0..table.rows()).rev() {
        text.push('\n');
        for (place, column) in columns.iter().enumerate() {
            let letter = if table.value(row, place) { 'T' } else { 'F' };
            text += &format!("{letter:<0$}", column.chars().count() + 2);
        }
        text += if table.is_valid(row) {
            "holds"
        } else {
            "fails"
        };
    }
    Some(text)
}
