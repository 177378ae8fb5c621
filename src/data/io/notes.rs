//! The notes on how files were read.

use crate::Error;

/// The error with the notes below it. A guess about a file is often the cause of what fails later.
pub(crate) fn with_notes(error: Error, notes: &[String]) -> Error {
    let lines: String = notes.iter().map(|note| format!("\n  note: {note}")).collect();
    Error::new(error.kind(), format!("{error}{lines}"))
}

/// The notes, each after the name of its file.
pub(super) fn placed<'a>(origin: &str, notes: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    notes.into_iter().map(|note| format!("{origin}: {note}")).collect()
}
