//! Keeps a name that looks like a formula from being run by a spreadsheet.
//!
//! Such a name is written after an apostrophe, which marks a cell as text, and is read without it.

use std::borrow::Cow;

/// Apostrophes are passed over, so that a name that has its own gets one more and keeps them.
fn looks_like_formula(cell: &str) -> bool {
    let cell = cell.trim_start_matches('\'').trim_start();
    cell.starts_with(['=', '+', '-', '@']) && cell.len() > 1 && cell.parse::<f64>().is_err()
}

/// The cell to write for this text.
pub(super) fn as_text(text: &str) -> Cow<'_, str> {
    if looks_like_formula(text) {
        format!("'{text}").into()
    } else {
        text.into()
    }
}

/// The text of a cell that [`as_text`] may have written.
pub(super) fn text_of(cell: &str) -> &str {
    cell.strip_prefix('\'')
        .filter(|rest| looks_like_formula(rest))
        .unwrap_or(cell)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_reads_back_and_none_is_a_formula() {
        for name in [
            "=1+1", "+a", "-x", "@SUM(A1)", "'=1+1", "''@a", "'tis", "-1", "+2.5e3", "-", "", "a=b",
        ] {
            assert_eq!(text_of(&as_text(name)), name);
        }
        assert_eq!(
            ["=1+1", "-x", "-1", "'tis"].map(as_text),
            ["'=1+1", "'-x", "-1", "'tis"]
        );
    }
}
