//! Logs that keep a row's verdicts in a list of records, one record for each order of the answers.
//!
//! A table has no cell for a record, so each is replaced by its verdict as the JSON streams past.
//! The list `games` then gives the columns `games1` and `games2`, like any list of words.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use serde_json::Value;

/// The list's key and the verdict's: Arena-Hard's, then JudgeBench's.
pub(super) const LISTS: [(&str, &str); 2] = [("games", "score"), ("judgments", "decision")];

/// JSON Lines or a JSON list, with those records replaced. Every line of JSON Lines keeps its
/// number, and malformed text passes unchanged for the JSON reader to report.
pub(super) struct Flattened<R> {
    source: BufReader<R>,
    pending: Cursor<Vec<u8>>,
    has_begun: bool,
}

impl<R: Read> Flattened<R> {
    pub fn new(source: R) -> Self {
        Self {
            source: BufReader::with_capacity(1 << 16, source),
            pending: Cursor::default(),
            has_begun: false,
        }
    }

    /// Takes the next line, or the whole text if that is one list.
    fn refill(&mut self) -> io::Result<()> {
        self.pending.set_position(0);
        let text = self.pending.get_mut();
        text.clear();
        self.source.read_until(b'\n', text)?;

        if !self.has_begun && text.trim_ascii().starts_with(b"[") {
            self.source.read_to_end(text)?;
        }
        self.has_begun |= !text.trim_ascii().is_empty();

        // Most logs have no such list, and need not be parsed twice.
        let may_have_list = LISTS
            .iter()
            .any(|(list, _)| memchr::memmem::find(text, list.as_bytes()).is_some());
        if may_have_list && let Ok(mut value) = serde_json::from_slice::<Value>(text) {
            match &mut value {
                Value::Array(rows) => rows.iter_mut().for_each(flatten),
                row => flatten(row),
            }
            *text = format!("{value}\n").into_bytes();
        }
        Ok(())
    }
}

impl<R: Read> Read for Flattened<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.pending.fill_buf()?.is_empty() {
            self.refill()?;
        }
        self.pending.read(buffer)
    }
}

fn flatten(row: &mut Value) {
    for (list, verdict) in LISTS {
        let games = row.get_mut(list).and_then(Value::as_array_mut);
        for game in games.into_iter().flatten() {
            if let Some(verdict) = game.get_mut(verdict) {
                *game = verdict.take();
            }
        }
    }
}
