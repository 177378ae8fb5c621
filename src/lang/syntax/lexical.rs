//! Words, quoted names and comments.

use std::borrow::Cow;
use std::fmt::Write;

use pest::Parser;

use super::{Grammar, Rule};

/// The words that begin a declaration.
pub(crate) const KEYWORDS: [&str; 11] = [
    "theory",
    "import",
    "sort",
    "relation",
    "given",
    "number",
    "exclusive",
    "pattern",
    "define",
    "group",
    "test",
];

/// The start of `text` that `rule` matches.
pub(super) fn prefix(rule: Rule, text: &str) -> Option<&str> {
    // On failure pest copies the line, which may be very long.
    let end = text
        .char_indices()
        .nth(4096)
        .map_or(text.len(), |(end, _)| end);
    Some(Grammar::parse(rule, &text[..end]).ok()?.next()?.as_str())
}

/// Whether `text` begins as a file does, and not as a rule without a name.
pub(super) fn starts_item(text: &str) -> bool {
    let start = code(text)
        .find(|(_, c)| !c.is_whitespace())
        .map_or(0, |(at, _)| at);
    let text = &text[start..];
    let second = text.split_whitespace().nth(1);
    prefix(Rule::label, text).is_some()
        || starts_declaration(text)
        || matches!(second, Some("is" | "are"))
}

/// Whether `text` begins with one of the [`KEYWORDS`], and not with a name that is spelt like one.
pub(super) fn starts_declaration(text: &str) -> bool {
    [
        Rule::keyword,
        Rule::kw_number,
        Rule::kw_define,
        Rule::kw_test,
    ]
    .into_iter()
    .any(|rule| prefix(rule, text).is_some())
}

/// The characters of `text` outside comments, with their offsets, and whether each is inside
/// quotes.
fn scan(text: &str) -> impl Iterator<Item = (usize, char, bool)> {
    let mut comment = false;
    let mut quoted = false;
    let mut escaped = false;
    text.char_indices().filter_map(move |(at, c)| {
        let was_quoted = quoted;
        match c {
            '\n' => (comment, quoted) = (false, false),
            '#' if !quoted => comment = true,
            '"' if !comment && !escaped => quoted = !quoted,
            _ => {}
        }
        escaped = quoted && c == '\\' && !escaped;
        (!comment).then_some((at, c, was_quoted && quoted))
    })
}

/// The characters of `text` outside comments and quotes, with their offsets.
pub(crate) fn code(text: &str) -> impl Iterator<Item = (usize, char)> {
    scan(text)
        .filter(|&(.., quoted)| !quoted)
        .map(|(at, c, _)| (at, c))
}

/// `text` without comments, and with single spaces between its tokens.
pub(super) fn one_line(text: &str) -> String {
    let mut line = String::new();
    for (_, c, quoted) in scan(text) {
        if quoted || !c.is_whitespace() {
            line.push(c);
        } else if !line.ends_with(' ') {
            line.push(' ');
        }
    }
    line
}

/// The name that a string token spells. A backslash that starts no escape stands for itself, as in
/// a Windows path.
pub(super) fn unquote(token: &str) -> String {
    let mut rest = &token[1..token.len() - 1];
    let mut name = String::new();
    while let Some((before, after)) = rest.split_once('\\') {
        let numbered = || {
            let digits = after.strip_prefix("u{")?;
            let end = digits.bytes().take(7).position(|byte| byte == b'}')?;
            Some((
                char::from_u32(u32::from_str_radix(&digits[..end], 16).ok()?)?,
                end + 3,
            ))
        };
        let (c, length) = match after.chars().next() {
            Some(c @ ('"' | '\\')) => (c, 1),
            _ => numbered().unwrap_or(('\\', 0)),
        };
        name.push_str(before);
        name.push(c);
        rest = &after[length..];
    }
    name + rest
}

/// The string token that spells `name`.
pub(crate) fn quote(name: &str) -> String {
    let mut token = String::from('"');
    for c in name.chars() {
        match c {
            '"' | '\\' => token.extend(['\\', c]),
            _ if c.is_control() => {
                write!(token, "{}", c.escape_unicode()).expect("writing to a string")
            }
            _ => token.push(c),
        }
    }
    token + "\""
}

/// `name` as a theory has to write it: in quotes unless it is a word that cannot be misread.
pub(crate) fn spell(name: &str) -> Cow<'_, str> {
    let mut chars = name.chars();
    let is_word = chars
        .next()
        .is_some_and(|c| c == '_' || pest::unicode::XID_START(c))
        && chars.all(|c| c == '\'' || pest::unicode::XID_CONTINUE(c));
    let special = matches!(
        name,
        "not" | "true" | "false" | "forall" | "exists" | "is" | "are"
    );
    if is_word && !special {
        name.into()
    } else {
        quote(name).into()
    }
}
