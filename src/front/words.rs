//! Phrases that the command and the language server share.

use crate::base::text::printable;

/// The domains, in words.
pub(super) fn domains(sizes: &[(String, usize)]) -> String {
    match sizes {
        [(_, 1)] => "1 object".to_owned(),
        [(_, size)] => format!("{size} objects"),
        sizes => sizes
            .iter()
            .map(|(sort, size)| format!("{size} of {}", printable(sort)))
            .collect::<Vec<_>>()
            .join(", "),
    }
}
