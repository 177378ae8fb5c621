//! The notes on how files were read.

/// The notes, each after the name of its file.
pub(super) fn placed<'a>(origin: &str, notes: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    notes
        .into_iter()
        .map(|note| format!("{origin}: {note}"))
        .collect()
}
