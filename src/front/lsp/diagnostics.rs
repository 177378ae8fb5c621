//! Errors, warnings and findings as the editor shows them, and their quick fixes.

use lsp_types::{
    CodeAction, CodeActionKind, CodeActionParams, DiagnosticSeverity as Severity, TextEdit,
    WorkspaceEdit,
};
use rustc_hash::FxHashMap;

use super::background::Subject;
use super::documents::{Document, Documents};
use super::positions::Positions;
use crate::lang::syntax::lexical::spell;
use crate::lang::syntax::{Diagnostic, Span};
use crate::lang::theory::draft::{Draft, Kind};

pub(super) fn of(document: &Document) -> Vec<lsp_types::Diagnostic> {
    let draft = &document.draft;
    let errors = draft.errors.iter().map(|error| {
        let (span, message) = placed(draft, error);
        (span, Severity::ERROR, message)
    });
    let warnings = draft.warnings.iter().filter(|(span, _)| span.file == 0);
    let warnings = warnings.map(|(span, message)| (*span, Severity::WARNING, message.clone()));

    let positions = Positions::new(draft, 0);
    let shown = |(span, severity, message)| lsp_types::Diagnostic {
        range: positions.range(span),
        severity: Some(severity),
        source: Some("congruo".to_owned()),
        message,
        ..Default::default()
    };
    errors
        .chain(warnings)
        .chain(findings(document))
        .map(shown)
        .collect()
}

/// An error in another file stands at its part in this one, or else at the import that brought it.
fn placed(draft: &Draft, error: &Diagnostic) -> (Span, String) {
    let fault = error.labels[0].0;
    let mut message = error.message.clone();
    if fault.file != 0 {
        message = format!(
            "{}: {message}",
            draft.sources[fault.file].place(fault.start)
        );
    }
    for (span, label) in &error.labels[1..] {
        message += &format!("\n{}: {label}", draft.sources[span.file].place(span.start));
    }
    if let Some(help) = &error.help {
        message += &format!("\nhelp: {help}");
    }

    let mut spans = error.labels.iter().map(|(span, _)| *span);
    let span = spans
        .find(|span| span.file == 0)
        .or(draft.written[fault.file].imported_at);
    (span.unwrap_or(Span::start_of(0)), message)
}

/// What is found in an imported file is shown at the import, unless it is only a hint.
fn findings(document: &Document) -> Vec<(Span, Severity, String)> {
    let draft = &document.draft;
    if document.findings.is_empty() {
        return Vec::new();
    }

    let sentences: FxHashMap<&str, Span> = draft
        .rules
        .iter()
        .map(|(name, span)| (&**name, *span))
        .collect();
    let first_mentions = |kind: Kind| {
        let mut spans = FxHashMap::default();
        for mention in draft.mentions.iter().filter(|mention| mention.kind == kind) {
            let span = spans.entry(&*mention.name).or_insert(mention.span);
            if mention.declaration().is_some() {
                *span = mention.span;
            }
        }
        spans
    };
    let relations = first_mentions(Kind::Relation);
    let tests = first_mentions(Kind::Test);

    let placed = document.findings.iter().filter_map(|finding| {
        let (spans, name) = match &finding.subject {
            Subject::Sentence(name) => (&sentences, name),
            Subject::Relation(name) => (&relations, name),
            Subject::Test(name) => (&tests, name),
            Subject::File => {
                return Some((Span::start_of(0), finding.severity, finding.message.clone()));
            }
        };
        let span = *spans.get(&**name)?;
        if span.file == 0 {
            return Some((span, finding.severity, finding.message.clone()));
        }

        let import = draft.written[span.file]
            .imported_at
            .filter(|_| finding.severity != Severity::HINT)?;
        Some((
            import,
            finding.severity,
            format!("`{name}`: {}", finding.message),
        ))
    });
    placed.collect()
}

/// The names that were probably meant, on the lines that were asked about.
pub(super) fn fixes(documents: &Documents, asked: &CodeActionParams) -> Vec<CodeAction> {
    let Some(document) = documents.get(&asked.text_document.uri) else {
        return Vec::new();
    };
    let positions = Positions::new(&document.draft, 0);

    let fix = |(span, meant): &(Span, String)| {
        let edit = TextEdit::new(positions.range(*span), spell(meant).into_owned());
        let is_asked =
            (asked.range.start.line..=asked.range.end.line).contains(&edit.range.start.line);
        is_asked.then(|| CodeAction {
            title: format!("Change to `{}`", edit.new_text),
            kind: Some(CodeActionKind::QUICKFIX),
            edit: Some(WorkspaceEdit::new(
                [(document.uri.clone(), vec![edit])].into(),
            )),
            is_preferred: Some(true),
            ..CodeAction::default()
        })
    };
    let meant = document
        .draft
        .errors
        .iter()
        .filter_map(|error| error.meant.as_deref());
    meant
        .filter(|(span, _)| span.file == 0)
        .filter_map(fix)
        .collect()
}
