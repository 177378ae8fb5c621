//! The files that are open in the editor, and what is known of each.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crossbeam_channel::Sender;
use lsp_types::{
    TextDocumentItem, TextDocumentPositionParams, Uri, VersionedTextDocumentIdentifier,
};

use super::background::{Finding, Job, Report};
use super::positions::Positions;
use super::uris;
use crate::Theory;
use crate::lang::syntax::Reparser;
use crate::lang::theory::draft::{Draft, Home, Mention};

pub(super) struct Document {
    pub uri: Uri,
    pub version: i32,
    pub path: Option<PathBuf>,
    pub draft: Draft,
    /// From the last text that had no error.
    pub theory: Option<Arc<Theory>>,
    /// What the tests and `lint` have said since the last edit.
    pub findings: Vec<Finding>,
    text: String,
    pub reparser: Reparser,
    /// Whether it, or a file that it imports, has changed since `draft` was made.
    is_stale: bool,
    checks: Checks,
}

enum Checks {
    Idle,
    Wanted,
    Started(Job),
}

impl Document {
    fn invalidate(&mut self) {
        self.is_stale = true;
        self.findings.clear();
        self.checks = Checks::Idle;
    }

    pub fn reads(&self, home: &Home) -> bool {
        self.draft
            .written
            .iter()
            .any(|written| written.home == *home)
    }

    fn home(&self) -> Option<Home> {
        Some(Home::File(self.path.as_ref()?.canonicalize().ok()?))
    }
}

/// By the text of their URIs.
#[derive(Default)]
pub(super) struct Documents(BTreeMap<String, Document>);

impl Documents {
    pub fn get(&self, uri: &Uri) -> Option<&Document> {
        self.0.get(uri.as_str())
    }

    pub fn all(&self) -> impl Iterator<Item = &Document> {
        self.0.values()
    }

    /// The document that is open on a file.
    pub fn at(&self, home: &Home) -> Option<&Document> {
        self.all()
            .find(|document| document.home().as_ref() == Some(home))
    }

    /// The editor's text of the file with this canonical path.
    pub fn open_text(&self, path: &Path) -> Option<String> {
        Some(self.at(&Home::File(path.to_owned()))?.text.clone())
    }

    /// The name under the cursor.
    pub fn mention(&self, at: &TextDocumentPositionParams) -> Option<(&Document, &Mention)> {
        let document = self.get(&at.text_document.uri)?;
        let offset = Positions::new(&document.draft, 0).offset(at.position);
        Some((document, document.draft.mention_at(offset)?))
    }

    pub fn open(&mut self, item: TextDocumentItem) {
        let mut reparser = Reparser::default();
        let document = Document {
            uri: item.uri.clone(),
            version: item.version,
            path: uris::to_path(&item.uri),
            draft: Draft::new("", None, &|_| None, &mut reparser),
            theory: None,
            findings: Vec::new(),
            text: item.text,
            reparser,
            is_stale: true,
            checks: Checks::Wanted,
        };
        self.0.insert(item.uri.as_str().to_owned(), document);
    }

    pub fn change(&mut self, changed: &VersionedTextDocumentIdentifier, text: String) {
        if let Some(document) = self.0.get_mut(changed.uri.as_str()) {
            document.text = text;
            document.version = changed.version;
        }
        self.invalidate(&changed.uri);
    }

    /// The files that it imports are read again too, since they may have changed on the disk.
    pub fn save(&mut self, uri: &Uri) {
        for document in self.invalidate(uri) {
            document.checks = Checks::Wanted;
        }
        // Another may have been waiting for this file to exist.
        for document in self.0.values_mut() {
            document.is_stale |= !document.draft.errors.is_empty();
        }
    }

    pub fn close(&mut self, uri: &Uri) {
        self.invalidate(uri);
        self.0.remove(uri.as_str());
    }

    /// Marks a document and those that import it, and gives them.
    fn invalidate(&mut self, uri: &Uri) -> Vec<&mut Document> {
        let home = self.get(uri).and_then(Document::home);
        let is_affected = |document: &&mut Document| {
            document.uri == *uri || home.as_ref().is_some_and(|home| document.reads(home))
        };
        let mut affected = Vec::from_iter(self.0.values_mut().filter(is_affected));
        affected
            .iter_mut()
            .for_each(|document| document.invalidate());
        affected
    }

    /// Reads each stale document again, and gives their URIs.
    pub fn refresh(&mut self) -> Vec<Uri> {
        let stale = self.all().filter(|document| document.is_stale);
        let uris = Vec::from_iter(stale.map(|document| document.uri.clone()));

        for uri in &uris {
            // Nothing imports itself, so it need not be among the others meanwhile.
            let (key, mut document) = self
                .0
                .remove_entry(uri.as_str())
                .expect("it was just listed");
            let open_text = |path: &Path| self.open_text(path);
            document.draft = Draft::new(
                &document.text,
                document.path.as_deref(),
                &open_text,
                &mut document.reparser,
            );
            document.theory = document
                .draft
                .theory
                .take()
                .map(Arc::new)
                .or(document.theory);
            document.is_stale = false;
            self.0.insert(key, document);
        }
        uris
    }

    /// Starts the tests and `lint` of the documents that were saved, unless they have errors.
    pub fn start_jobs(&mut self, reports: &Sender<Report>) {
        for document in self
            .0
            .values_mut()
            .filter(|document| matches!(document.checks, Checks::Wanted))
        {
            document.checks = match &document.theory {
                Some(theory) if document.draft.errors.is_empty() => {
                    Checks::Started(Job::start(theory.clone(), reports.clone()))
                }
                _ => Checks::Idle,
            };
        }
    }

    /// Gives the URI of the document that they are about, unless it has been edited since.
    pub fn add_findings(&mut self, report: Report) -> Option<Uri> {
        let is_waiting = |document: &&mut Document| matches!(&document.checks, Checks::Started(job) if job.sent(&report));
        let document = self.0.values_mut().find(is_waiting)?;
        document.findings.extend(report.findings);
        Some(document.uri.clone())
    }
}
