//! What some formats put round the rows of a table, and is no part of them.

/// The words that start the lines above the predictions of a CAFA submission.
const CAFA_KEYWORDS: [&[u8]; 4] = [b"AUTHOR", b"MODEL", b"KEYWORDS", b"ACCURACY"];
/// The last line of such a submission.
pub(super) const CAFA_END: &str = "END";

/// What a table has besides its cells.
#[derive(Clone, Copy)]
pub(super) struct Framing {
    /// It is a CAFA submission, and so has a line [`CAFA_END`].
    pub is_submission: bool,
    /// Each row ends in a full stop, as in N-Triples. AMIE and AnyBURL accept such triples.
    pub has_full_stops: bool,
}

/// Turns the preamble of a CAFA submission into blank lines, so that the rows keep their numbers.
/// Returns how many lines it had, which is 0 for any other text.
pub(super) fn blank_cafa_preamble(text: &mut [u8]) -> usize {
    let lines = text
        .split_mut(|byte| b"\r\n".contains(byte))
        .filter(|line| !line.trim_ascii().is_empty());
    let mut preamble: Vec<&mut [u8]> = lines
        .take_while(|line| CAFA_KEYWORDS.contains(&first_word(line)))
        .collect();

    let starts_right = matches!(
        &preamble[..],
        [first, second, ..] if first_word(first) == b"AUTHOR" && first_word(second) == b"MODEL"
    );
    if !starts_right {
        return 0;
    }

    for line in &mut preamble {
        line.fill(b' ');
    }
    preamble.len()
}

fn first_word(line: &[u8]) -> &[u8] {
    line.trim_ascii()
        .split(u8::is_ascii_whitespace)
        .next()
        .unwrap_or_default()
}

/// Removes the full stop that ends every one of these triples, and tells whether there was one.
pub(super) fn strip_full_stops(rows: &mut [&mut Vec<String>]) -> bool {
    let ends: Option<Vec<&str>> = rows
        .iter()
        .map(|row| {
            row.iter()
                .skip(2)
                .rfind(|cell| !cell.is_empty())?
                .strip_suffix('.')
        })
        .collect();
    let Some(ends) = ends else { return false };

    // Names may end in a stop too, as `Acme Inc.` does. Some row must show that these do not.
    let stands_apart = |end: &&str| {
        end.is_empty() || end.ends_with(['>', '"', ' ']) || rows.iter().any(|row| row[0] == *end)
    };
    if !ends.iter().any(stands_apart) {
        return false;
    }

    for last in rows
        .iter_mut()
        .filter_map(|row| row.iter_mut().rfind(|cell| !cell.is_empty()))
    {
        last.pop();
        last.truncate(last.trim_end().len());
    }
    true
}
