//! The names that may come at the cursor.
//!
//! The line does not parse while it is typed, so its words so far tell what kind of name is wanted.

use std::collections::BTreeMap;

use lsp_types::{CompletionItem, CompletionItemKind as Icon, CompletionParams, TextEdit};

use super::documents::Documents;
use super::positions::Positions;
use crate::ShippedTheory;
use crate::lang::syntax::Span;
use crate::lang::syntax::lexical::{KEYWORDS, code, spell};
use crate::lang::theory::draft::{Draft, Kind, Role};

const FORMULA_WORDS: [&str; 8] = [
    "forall", "exists", "where", "exactly", "atmost", "atleast", "table", "is",
];

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Wanted {
    /// A declaration, or the subject of `is`.
    Opening,
    Formula,
    Sort,
    Pattern,
    Rule,
    Theory,
    Nothing,
}

fn is_letter(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '\''
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_letter(c))
        .filter(|word| !word.is_empty())
}

/// `before` is the line up to the name that is being typed.
fn wanted(before: &str) -> Wanted {
    // A name in a comment is no code.
    let marked = format!("{before}_");
    if code(&marked).last() != Some((before.len(), '_')) {
        return Wanted::Nothing;
    }
    let code = &String::from_iter(code(before).map(|(_, c)| c));

    let has = |text: &str, any: &[&str]| words(text).any(|word| any.contains(&word));
    let is_in_brackets = code.matches('(').count() > code.matches(')').count();
    let since_dot = code.rsplit('.').next().unwrap_or_default();
    let follows_colon = code.trim_end().ends_with(':');

    match words(code).next() {
        None if code.trim().is_empty() => Wanted::Opening,
        Some("import") => Wanted::Theory,
        Some("relation" | "given" | "number") if is_in_brackets => Wanted::Sort,
        Some("theory" | "sort" | "relation" | "given" | "number") if !code.contains(':') => {
            Wanted::Nothing
        }
        Some("define") if is_in_brackets && follows_colon => Wanted::Sort,
        Some("test") if has(code, &["breaks"]) && !code.contains('{') => Wanted::Rule,
        _ if follows_colon
            && (has(since_dot, &["forall", "exists"]) || since_dot.contains(['∀', '∃'])) =>
        {
            Wanted::Sort
        }
        _ if has(code, &["is", "are"]) && !is_in_brackets => Wanted::Pattern,
        _ => Wanted::Formula,
    }
}

/// Where the name that ends `line` begins. A name in quotes begins at its quote.
fn start_of_name(line: &str) -> usize {
    let quotes = Vec::from_iter(code(line).filter(|&(_, c)| c == '"'));
    match quotes.last() {
        Some(&(at, _)) if quotes.len() % 2 == 1 => at,
        _ => line.trim_end_matches(is_letter).len(),
    }
}

/// Each name of a kind with what to show beside it. What is only used counts where nothing is
/// declared.
fn names(draft: &Draft, kind: Kind) -> BTreeMap<&str, String> {
    let is_inferred = kind == Kind::Relation && !draft.declares_relations();
    let mut names = BTreeMap::new();
    for mention in draft.mentions.iter().filter(|mention| mention.kind == kind) {
        match &mention.role {
            Role::Declares(text) => _ = names.insert(&*mention.name, text.clone()),
            Role::Atom(arity) if is_inferred => {
                _ = names
                    .entry(&*mention.name)
                    .or_insert_with(|| format!("{}/{arity}", spell(&mention.name)))
            }
            _ if is_inferred => _ = names.entry(&*mention.name).or_default(),
            _ => {}
        }
    }
    names
}

pub(super) fn complete(documents: &Documents, asked: &CompletionParams) -> Vec<CompletionItem> {
    let at = &asked.text_document_position;
    let Some(draft) = documents
        .get(&at.text_document.uri)
        .map(|document| &document.draft)
    else {
        return Vec::new();
    };
    let positions = Positions::new(draft, 0);
    let end = positions.offset(at.position);
    let source = &draft.sources[0];
    let line_start = source.line(source.line_of(end)).start;
    let start = line_start + start_of_name(&source.text[line_start..end]);

    let range = positions.range(Span {
        file: 0,
        start,
        end,
    });
    let item = |icon: Icon, label: String, detail: String| CompletionItem {
        text_edit: Some(TextEdit::new(range, label.clone()).into()),
        label,
        kind: Some(icon),
        detail: Some(detail).filter(|detail| !detail.is_empty()),
        ..CompletionItem::default()
    };
    let named = |kind, icon| {
        Vec::from_iter(
            names(draft, kind)
                .into_iter()
                .map(|(name, detail)| item(icon, spell(name).into_owned(), detail)),
        )
    };
    let keywords = |words: &[&str]| {
        Vec::from_iter(
            words
                .iter()
                .map(|&word| item(Icon::KEYWORD, word.to_owned(), String::new())),
        )
    };

    match wanted(&source.text[line_start..start]) {
        Wanted::Opening => [named(Kind::Relation, Icon::FUNCTION), keywords(&KEYWORDS)].concat(),
        Wanted::Formula => [
            named(Kind::Relation, Icon::FUNCTION),
            keywords(&FORMULA_WORDS),
        ]
        .concat(),
        Wanted::Sort => named(Kind::Sort, Icon::CLASS),
        Wanted::Pattern => named(Kind::Pattern, Icon::INTERFACE),
        Wanted::Rule => {
            let rule = |(name, _): &(String, Span)| {
                item(Icon::REFERENCE, spell(name).into_owned(), String::new())
            };
            draft.rules.iter().map(rule).collect()
        }
        Wanted::Theory => {
            let theory = |own: &ShippedTheory| {
                item(
                    Icon::MODULE,
                    own.name().to_owned(),
                    own.summary().to_owned(),
                )
            };
            ShippedTheory::all().iter().map(theory).collect()
        }
        Wanted::Nothing => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::{Wanted, start_of_name, wanted};

    #[test]
    fn the_line_so_far_tells_what_is_wanted() {
        for (line, expected) in [
            ("  rel", Wanted::Opening),
            ("s: li", Wanted::Formula),
            ("s: P(x) & \"/film/se", Wanted::Formula),
            ("  & li", Wanted::Formula),
            ("s: forall a: Pe", Wanted::Sort),
            ("s: forall a: Person. li", Wanted::Formula),
            ("relation likes(Person, Fi", Wanted::Sort),
            ("relation lik", Wanted::Nothing),
            ("define adult(a: Pe", Wanted::Sort),
            ("define adult(a: Person): a", Wanted::Formula),
            ("G, L are transitive, as", Wanted::Pattern),
            ("S is inverse_of(", Wanted::Formula),
            ("import ord", Wanted::Theory),
            ("test t: breaks G_", Wanted::Rule),
            ("test t: breaks G_serial { G", Wanted::Formula),
            ("s: P(x)  # what is tr", Wanted::Nothing),
        ] {
            assert_eq!(wanted(&line[..start_of_name(line)]), expected, "{line}");
        }
    }
}
