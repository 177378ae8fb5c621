//! Renaming, in a file, in those that it imports, and in the open files that import those.
//!
//! The edits are tried on a copy of each theory first, and are given only if none gains an error.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use lsp_types::{RenameParams, TextEdit, Uri, WorkspaceEdit};
use unicode_normalization::UnicodeNormalization;

use super::Refusal;
use super::definition::uri_of;
use super::documents::{Document, Documents};
use super::positions::Positions;
use crate::lang::syntax::Span;
use crate::lang::syntax::lexical::spell;
use crate::lang::theory::draft::{Draft, Home, Kind, Mention};

/// A name's place in a draft, and what it becomes.
type Change = (Span, String);

pub(super) fn edits(documents: &Documents, asked: &RenameParams) -> Result<WorkspaceEdit, Refusal> {
    let nothing = "there is no relation, sort, pattern or rule here to rename";
    let (document, mention) = documents
        .mention(&asked.text_document_position)
        .ok_or(nothing)?;
    document.draft.declaration_of(mention).ok_or(nothing)?;
    let new_name: String = asked.new_name.trim().trim_matches('"').nfc().collect();
    if new_name.is_empty() {
        return Err("the new name is empty".to_owned());
    }

    // Two theories may read one file, so its edits are kept by their places.
    let mut by_file: BTreeMap<String, (Uri, Vec<TextEdit>)> = BTreeMap::new();
    for reader in affected(documents, document, mention) {
        let mut changes = changes(documents, reader, mention, &new_name)?;
        changes.sort_by_key(|(span, _)| span.file);
        for in_file in changes.chunk_by(|a, b| a.0.file == b.0.file) {
            let file = in_file[0].0.file;
            let uri = uri_of(documents, reader, file)?.ok_or("a file's path is not valid text")?;
            let positions = Positions::new(&reader.draft, file);
            let (_, edits) = by_file
                .entry(uri.as_str().to_owned())
                .or_insert((uri, Vec::new()));
            edits.extend(
                in_file
                    .iter()
                    .map(|(span, text)| TextEdit::new(positions.range(*span), text.clone())),
            );
            edits.sort_by_key(|edit| edit.range.start);
            edits.dedup();
        }
    }
    Ok(WorkspaceEdit::new(by_file.into_values().collect()))
}

/// `first`, and the open documents that read a file in which one of these has the name.
fn affected<'a>(documents: &'a Documents, first: &'a Document, old: &Mention) -> Vec<&'a Document> {
    let mut found = vec![first];
    if matches!(old.kind, Kind::Parameter(_)) {
        return found;
    }

    let mut done = 0;
    while let Some(draft) = found.get(done).map(|document| &document.draft) {
        let files = BTreeSet::from_iter(
            draft
                .mentions_of(old.kind, &old.name)
                .map(|own| own.span.file),
        );
        let homes = files.into_iter().map(|file| &draft.written[file].home);
        for home in homes.filter(|home| matches!(home, Home::File(_))) {
            for other in documents.all().filter(|other| other.reads(home)) {
                if found.iter().all(|known| known.uri != other.uri) {
                    found.push(other);
                }
            }
        }
        done += 1;
    }
    found
}

/// The changes to one theory.
fn changes(
    documents: &Documents,
    document: &Document,
    old: &Mention,
    new_name: &str,
) -> Result<Vec<Change>, Refusal> {
    let draft = &document.draft;
    check_renamable(draft, old, new_name)?;

    let mut changes = Vec::from_iter(replacements(draft, old.kind, &old.name, new_name));
    let mut renamed = with_changes(documents, document, &changes);
    if is_captured(draft, &renamed) {
        return Err(format!(
            "`{new_name}` would be confused with a parameter or a variable"
        ));
    }

    let in_tests = renamed_sentences(draft, &renamed);
    if old.kind != Kind::Rule && !in_tests.is_empty() {
        changes.extend(in_tests);
        renamed = with_changes(documents, document, &changes);
    }

    match renamed.errors.first() {
        Some(error) => Err(format!(
            "that name would break the theory: {}",
            error.message
        )),
        None => Ok(changes),
    }
}

fn check_renamable(draft: &Draft, old: &Mention, new_name: &str) -> Result<(), Refusal> {
    if let Some(error) = draft.errors.first() {
        let span = error.labels[0].0;
        let place = draft.sources[span.file].place(span.start);
        return Err(format!(
            "mend the error at {place} first, or a use of the name may be missed"
        ));
    }
    if old.name != new_name && draft.mentions_of(old.kind, new_name).next().is_some() {
        return Err(format!("the name `{new_name}` is in use already"));
    }

    for mention in draft.mentions_of(old.kind, &old.name) {
        if let Home::Shipped(theory) = draft.written[mention.span.file].home {
            return Err(format!(
                "`{}` belongs to the shipped theory `{theory}`",
                old.name
            ));
        }
    }
    Ok(())
}

fn replacements<'a>(
    draft: &'a Draft,
    kind: Kind,
    old: &'a str,
    new: &'a str,
) -> impl Iterator<Item = Change> {
    draft
        .mentions_of(kind, old)
        .map(move |mention| (mention.span, spell(new).into_owned()))
}

/// Whether some name has come to mean another kind of thing.
fn is_captured(before: &Draft, after: &Draft) -> bool {
    let kind = |mention: &Mention| std::mem::discriminant(&mention.kind);
    !before
        .mentions
        .iter()
        .map(kind)
        .eq(after.mentions.iter().map(kind))
}

/// A pattern names its sentences after their relations, and a test may name those sentences.
fn renamed_sentences(before: &Draft, after: &Draft) -> Vec<Change> {
    let names = before.rules.iter().zip(&after.rules);
    names
        .filter(|((old, _), (new, _))| old != new)
        .flat_map(|((old, _), (new, _))| replacements(before, Kind::Rule, old, new))
        .collect()
}

fn with_changes(documents: &Documents, document: &Document, changes: &[Change]) -> Draft {
    let draft = &document.draft;
    let changed = |file: usize| {
        let mut own = Vec::from_iter(changes.iter().filter(|(span, _)| span.file == file));
        own.sort_by_key(|(span, _)| span.start);

        let old = &draft.sources[file].text;
        let mut new = String::new();
        let mut done = 0;
        for (span, name) in own {
            new.extend([&old[done..span.start], name]);
            done = span.end;
        }
        new + &old[done..]
    };
    let open_text = |path: &Path| {
        let home = Home::File(path.to_owned());
        let file = draft
            .written
            .iter()
            .position(|written| written.home == home);
        file.map(changed).or_else(|| documents.open_text(path))
    };
    Draft::new(
        &changed(0),
        document.path.as_deref(),
        &open_text,
        &mut document.reparser.clone(),
    )
}
