//! The lines and stanzas of an OBO file.

use rustc_hash::FxHashMap;

use crate::{Error, Result};

pub(super) struct Line<'a> {
    pub number: usize,
    pub tag: &'a str,
    /// All that follows the tag, up to any comment.
    pub text: &'a str,
}

/// Every line about one identifier. A file may spread them over several stanzas.
pub(super) struct Stanza<'a> {
    /// Such as `Term`.
    pub kind: &'a str,
    pub id: &'a str,
    pub lines: Vec<Line<'a>>,
}

pub(super) struct Document<'a> {
    pub header: Vec<Line<'a>>,
    pub stanzas: Vec<Stanza<'a>>,
}

/// The parts of `text` round the first `mark` that is neither escaped nor within quotes.
fn split_at_mark(text: &str, mark: char) -> (&str, Option<&str>) {
    let mut quoted = false;
    let mut chars = text.char_indices();
    while let Some((place, c)) = chars.next() {
        match c {
            '\\' => _ = chars.next(),
            '"' => quoted = !quoted,
            _ if c == mark && !quoted => return (&text[..place], Some(&text[place + 1..])),
            _ => {}
        }
    }
    (text, None)
}

impl<'a> Line<'a> {
    /// Without the qualifiers.
    pub fn words(&self) -> Vec<&'a str> {
        split_at_mark(self.text, '{').0.split_whitespace().collect()
    }

    /// The value of `name` in `{name="value", …}`.
    pub fn qualifier(&self, name: &str) -> Option<&'a str> {
        let mut rest = split_at_mark(self.text, '{')
            .1
            .map(|inside| split_at_mark(inside, '}').0);
        while let Some(pairs) = rest {
            let (pair, others) = split_at_mark(pairs, ',');
            match pair.split_once('=') {
                Some((key, value)) if key.trim() == name => {
                    return Some(value.trim().trim_matches('"'));
                }
                _ => rest = others,
            }
        }
        None
    }

    pub fn fault(&self, what: &str) -> Error {
        Error::data(format!("line {}: `{}` {what}", self.number, self.tag))
            .help("see the OBO format's guide")
    }

    pub fn malformed(&self) -> Error {
        self.fault("has the wrong number of identifiers")
    }
}

impl Stanza<'_> {
    /// Whether it has the line `flag: true`.
    pub fn is(&self, flag: &str) -> bool {
        self.lines
            .iter()
            .any(|line| line.tag == flag && line.words() == ["true"])
    }
}

/// A stanza as it stands in the file.
struct Block<'a> {
    kind: &'a str,
    number: usize,
    lines: Vec<Line<'a>>,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let mut header = Vec::new();
        let mut blocks: Vec<Block<'a>> = Vec::new();

        for (number, line) in (1..).zip(text.lines().map(str::trim)) {
            if line.is_empty() || line.starts_with('!') {
                continue;
            }
            if let Some((kind, _)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
                blocks.push(Block {
                    kind,
                    number,
                    lines: Vec::new(),
                });
                continue;
            }

            let (tag, text) = line.split_once(':').ok_or_else(|| {
                Error::data(format!(
                    "line {number}: this is neither `tag: value` nor the start of a stanza"
                ))
                .help("join a broken line")
            })?;
            let line = Line {
                number,
                tag: tag.trim(),
                text: split_at_mark(text, '!').0.trim(),
            };
            blocks
                .last_mut()
                .map_or(&mut header, |block| &mut block.lines)
                .push(line);
        }

        Ok(Self {
            header,
            stanzas: merge(blocks)?,
        })
    }
}

fn merge(blocks: Vec<Block<'_>>) -> Result<Vec<Stanza<'_>>> {
    let mut stanzas: Vec<Stanza<'_>> = Vec::new();
    let mut places = FxHashMap::default();

    for Block {
        kind,
        number,
        lines,
    } in blocks
    {
        let id = lines
            .iter()
            .find(|line| line.tag == "id")
            .and_then(|line| line.words().first().copied());
        let id = id.ok_or_else(|| {
            Error::data(format!("line {number}: the stanza has no `id`")).help("add one")
        })?;

        let place = *places.entry((kind, id)).or_insert(stanzas.len());
        match stanzas.get_mut(place) {
            Some(stanza) => stanza.lines.extend(lines),
            None => stanzas.push(Stanza { kind, id, lines }),
        }
    }
    Ok(stanzas)
}
