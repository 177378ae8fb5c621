//! Names for the relations and sentences of a theory that a program writes.

use rustc_hash::FxHashMap;

/// `text` as a word that needs no quotes.
pub(crate) fn word(text: &str) -> String {
    let parts: Vec<&str> = text
        .split(|c: char| !pest::unicode::XID_CONTINUE(c))
        .filter(|part| !part.is_empty())
        .collect();
    let word = parts.join("_");
    // At the start of a line, a connective would continue the rule above.
    let reserved = [
        "not", "and", "or", "xor", "true", "false", "forall", "exists", "is", "are", "as", "in",
        "where",
    ];
    match word.starts_with(|c| c == '_' || pest::unicode::XID_START(c))
        && !reserved.contains(&&*word)
    {
        true => word,
        false => format!("_{word}"),
    }
}

/// The names that are taken, each with the last number that was put after it.
#[derive(Default)]
pub(crate) struct Taken(FxHashMap<String, usize>);

impl Taken {
    /// Takes the name, if it is free.
    pub fn claim(&mut self, name: &str) -> bool {
        !self.0.contains_key(name) && self.0.insert(name.to_owned(), 1).is_none()
    }

    /// Takes the name, or else the name with a number.
    pub fn fresh(&mut self, name: &str) -> String {
        let mut own = name.to_owned();
        while !self.claim(&own) {
            let number = self.0.entry(name.to_owned()).or_default();
            *number += 1;
            own = format!("{name}_{number}");
        }
        own
    }
}
