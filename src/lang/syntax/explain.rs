//! Turns a failure of the parser into what was expected, what was found, and the likely cure.

use pest::error::{ErrorVariant, InputLocation};

use super::formulas::too_deep;
use super::items::Reader;
use super::lexical::{KEYWORDS, code, prefix};
use super::{Diagnostic, NESTING_LIMIT, Rule};
use crate::base::text::closest;

type Failure = pest::error::Error<Rule>;

/// What other notations write, and the cure. A longer spelling comes before its prefixes.
const HABITS: &[(&[&str], &str)] = &[
    (&["<=>", "<-->", "iff"], "write `<->`"),
    (&["=>", "==>", "-->", "implies"], "write `->`"),
    (&["&&", "/\\", "AND"], "write `&` or `and`"),
    (&["||", "\\/", "OR"], "write `|` or `or`"),
    (
        &["^"],
        "write `&` for \"and\", or `xor` for \"exclusive or\"",
    ),
    (
        &["=="],
        "write `=` between objects, or `<->` between formulas",
    ),
    (&["<>", "/="], "write `!=`"),
    (
        &[":-", "<-", "←"],
        "write the premise first: `premise -> conclusion`",
    ),
    (&["//", "/*", "(*", "--", "%"], "a comment starts with `#`"),
    (
        &["“", "”", "„", "‘", "’", "«", "'", "`"],
        "quote names with straight double quotes: \"ann\"",
    ),
    (
        &["–", "—", "−"],
        "this is a typographic dash; write `->` with a plain hyphen",
    ),
    (
        &["[", "]"],
        "use round brackets; square ones follow the name of a sentence, as in `name \
         [max_violations 0]: …`",
    ),
    (
        &["<", ">", "≤", "≥"],
        "a comparison has one number on each side; write `a < b & b < c`",
    ),
    (
        &["/"],
        "divide with `div`, which rounds down, or multiply the other side",
    ),
    (
        &["-"],
        "negation is `!`; a name with a hyphen goes in double quotes",
    ),
];

pub(super) fn offset(failure: &Failure) -> usize {
    match failure.location {
        InputLocation::Pos(at) | InputLocation::Span((at, _)) => at,
    }
}

/// Refuses deep brackets before the parser recurses into them.
pub(super) fn check_nesting(reader: &Reader) -> Result<(), Diagnostic> {
    let mut depth = 0usize;
    for (at, c) in code(reader.text) {
        match c {
            // The innermost pair may be an atom's.
            '(' if depth > NESTING_LIMIT => return Err(too_deep(reader.span(at, at + 1))),
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

pub(super) fn explain(reader: &Reader, failure: &Failure) -> Diagnostic {
    let text = reader.text;
    let mut at = offset(failure);
    if let Some(diagnostic) = other_kind_of_file(reader) {
        return diagnostic;
    }
    let ErrorVariant::ParsingError { positives, .. } = &failure.variant else {
        return Diagnostic::limit(
            reader.span(at, at),
            "this formula nests too deeply for the thread's stack",
        );
    };

    // The first half of `&&` or `||` was read as a connective.
    let splits = |half| text[..at].ends_with(half) && text[at..].starts_with(half);
    if splits('&') || splits('|') {
        at -= 1;
    }

    let wants = |rule| positives.contains(&rule);
    if text[at..].starts_with(':') && wants(Rule::equal) && !wants(Rule::and) {
        let start = text[..at].trim_end().len() - last_word(&text[..at]).len();
        return Diagnostic::new(
            reader.span(start, at + 1),
            "expected a formula, found a sentence's name",
        )
        .help("the sentence before this one is unfinished");
    }
    if wants(Rule::attribute) || wants(Rule::amount) || wants(Rule::close_square) {
        return Diagnostic::new(
            reader.span(at, at),
            "expected an attribute with its number, or `]`",
        )
        .help("write `name [max_violations 0, max_broken 5%]: …`; arguments go in round brackets");
    }
    unexpected_token(reader, at, positives)
}

fn other_kind_of_file(reader: &Reader) -> Option<Diagnostic> {
    let text = reader.text;
    if let Some(header) = isabelle_header(text) {
        let span = reader.span(header, header + "theory".len());
        return Some(Diagnostic::new(span, "this is an Isabelle theory").help(
            "Congruo's .thy files are another language, with rules such as `name: G(i,j) -> \
             !G(j,i)`",
        ));
    }

    is_data(text).then(|| {
        let first_line = reader.span(0, text.lines().next().map_or(0, str::len));
        Diagnostic::new(first_line, "this is data, not a theory")
            .help("give the theory first and the data after it")
    })
}

/// The spelling from another language that `rest` starts with, and what to write in its place.
fn habit(rest: &str) -> Option<(&'static str, &'static str)> {
    let is_whole = |spelling: &str| prefix(Rule::word, rest).is_none_or(|word| word == spelling);
    HABITS.iter().find_map(|(spellings, cure)| {
        let mut spellings = spellings.iter();
        let spelling =
            spellings.find(|spelling| rest.starts_with(**spelling) && is_whole(spelling))?;
        Some((*spelling, *cure))
    })
}

fn first_token(rest: &str) -> &str {
    let first_character = &rest[..rest.chars().next().map_or(0, char::len_utf8)];
    [Rule::string, Rule::row, Rule::implies]
        .into_iter()
        .find_map(|rule| prefix(rule, rest))
        .unwrap_or(first_character)
}

/// A character that may be invisible, or look like another, is given with its code point.
fn described(token: &str) -> String {
    match token.chars().next() {
        None => "the end of the text".to_owned(),
        Some(c) if token.len() == c.len_utf8() && !c.is_ascii_graphic() && !c.is_alphanumeric() => {
            format!("`{c}` (U+{:04X})", u32::from(c))
        }
        Some(_) => format!("`{token}`"),
    }
}

fn unexpected_token(reader: &Reader, at: usize, positives: &[Rule]) -> Diagnostic {
    let (before, rest) = reader.text.split_at(at);
    let habit = habit(rest);
    let token = habit.map_or_else(|| first_token(rest), |(spelling, _)| spelling);

    let span = if rest.is_empty() {
        // The place to show is after the last code, and not after the comments that follow it.
        let last = code(reader.text).filter(|(_, c)| !c.is_whitespace()).last();
        let end = last.map_or(0, |(at, c)| at + c.len_utf8());
        reader.span(end, end)
    } else {
        reader.span(at, at + token.len())
    };
    if token == "\"" {
        return Diagnostic::new(span, "this quote is never closed")
            .help("end the name with `\"` on the same line");
    }

    let message = format!(
        "expected {}, found {}",
        expected(positives),
        described(token)
    );
    let mut diagnostic = Diagnostic::new(span, message);
    if let Some((_, cure)) = habit {
        return diagnostic.help(cure);
    }

    let may_lack_bracket = rest.is_empty() || positives.contains(&Rule::close) && token != "(";
    if may_lack_bracket && let Some(open) = unclosed(before) {
        diagnostic = diagnostic.also(reader.span(open, open + 1), "this is still open");
    }
    match advice(before, token, positives) {
        Some(Advice::Words(words)) => diagnostic.help(words),
        Some(Advice::Keyword(keyword)) => {
            let end = before.trim_end().len();
            diagnostic.correct(reader.span(end - last_word(before).len(), end), keyword)
        }
        None => diagnostic,
    }
}

enum Advice {
    Words(String),
    /// The word before the fault is this one, misspelt.
    Keyword(&'static str),
}

/// Where `theory Name imports ... begin` starts.
fn isabelle_header(text: &str) -> Option<usize> {
    let start = text
        .match_indices("theory")
        .map(|(at, _)| at)
        .find(|&at| at == 0 || text[..at].ends_with('\n'))?;
    let mut words = text[start..]
        .split_whitespace()
        .skip(2)
        .take(200)
        .peekable();
    (matches!(words.peek(), Some(&("imports" | "begin"))) && words.any(|word| word == "begin"))
        .then_some(start)
}

/// Whether `text` starts as JSON does, or as a table: two lines of as many plain fields.
fn is_data(text: &str) -> bool {
    let lines: Vec<&str> = text.lines().take(2).collect();
    let is_table = |separator: char| {
        let fields = |line: &str| line.trim().matches(separator).count();
        matches!(lines[..], [a, b] if fields(a) > 0 && fields(a) == fields(b) && !a.contains([':', '(', '#', ' ']))
    };
    text.starts_with(['{', '[']) || [',', ';', '\t'].into_iter().any(is_table)
}

fn last_word(text: &str) -> &str {
    text.trim_end()
        .rsplit(|c: char| !c.is_alphanumeric() && c != '_')
        .next()
        .unwrap_or("")
}

/// The innermost bracket that `text` leaves open.
fn unclosed(text: &str) -> Option<usize> {
    let mut open = Vec::new();
    for (at, c) in code(text) {
        match c {
            '(' | '{' => open.push(at),
            ')' | '}' => drop(open.pop()),
            _ => {}
        }
    }
    open.pop()
}

fn expected(rules: &[Rule]) -> String {
    let has = |rule| rules.contains(&rule);
    if has(Rule::binder) {
        return "a variable".to_owned();
    } else if has(Rule::formula) || has(Rule::atom) || has(Rule::guard) {
        return "a formula".to_owned();
    }

    let wanted = choices(rules);
    match wanted.split_last() {
        None => "a formula".to_owned(),
        Some((only, [])) => (*only).to_owned(),
        Some((last, others)) => format!("{} or {last}", others.join(", ")),
    }
}

/// The grammar's rules in a user's words. What could come, but is seldom meant, is left out.
fn choices(rules: &[Rule]) -> Vec<&'static str> {
    let has = |rule| rules.contains(&rule);
    let between_items = has(Rule::file) || has(Rule::EOI) || has(Rule::claim);

    let choices = [
        (has(Rule::and) && has(Rule::or), "a connective"),
        (between_items, "a named sentence"),
        (has(Rule::file) || has(Rule::kw_sort), "a declaration"),
        (
            has(Rule::word)
                || has(Rule::signature)
                || has(Rule::sort)
                || has(Rule::term)
                || has(Rule::fact)
                || has(Rule::literal),
            "a name",
        ),
        (has(Rule::property), "a pattern such as `transitive`"),
        (has(Rule::number) || has(Rule::signed), "a number"),
        (has(Rule::range), "a range such as `0..9`"),
        (has(Rule::to), "`..`"),
        (has(Rule::kw_missing), "`missing`"),
        (
            has(Rule::kw_allows),
            "`allows`, `breaks`, `entails` or `models`",
        ),
        (has(Rule::row), "a row such as `TFF`"),
        (
            has(Rule::open) && !has(Rule::equal) && !between_items,
            "`(`",
        ),
        (
            has(Rule::comma) && !has(Rule::kw_is) && !between_items,
            "`,`",
        ),
        (has(Rule::colon) && !has(Rule::dot), "`:`"),
        (
            has(Rule::kw_is) && has(Rule::colon) && !has(Rule::and) && !has(Rule::dot),
            "`is`",
        ),
        (has(Rule::kw_where), "`where`"),
        (has(Rule::dot), "`.`"),
        (has(Rule::close), "`)`"),
        (
            has(Rule::open_brace) || has(Rule::facts) || has(Rule::world),
            "`{`",
        ),
        (has(Rule::close_brace), "`}`"),
    ];

    choices
        .into_iter()
        .filter_map(|(wanted, words)| wanted.then_some(words))
        .collect()
}

/// The likely cure, from the text before the fault, the token there and what was expected.
fn advice(before: &str, token: &str, rules: &[Rule]) -> Option<Advice> {
    let has = |rule| rules.contains(&rule);
    let last_word = last_word(before);
    let opener = before
        .lines()
        .next_back()
        .and_then(|line| line.split_whitespace().next());
    let quantifies = matches!(last_word, "forall" | "exists");
    // The parser took the last word for the name of a sentence, and wants its `:` or `is`.
    let wants_label = has(Rule::kw_is) && !quantifies && !has(Rule::and) && !has(Rule::dot);
    let is_last = |words: &[&str]| {
        words
            .iter()
            .any(|word| word.eq_ignore_ascii_case(last_word))
    };

    // The first that fits is given, so the surer signs come first.
    let advice = if opener == Some("import") {
        "a file's path goes in quotes: `import \"base.thy\"`"
    } else if opener == Some("exclusive") {
        "write `exclusive win, tie, lose` for relations, or `exclusive c in class(x, c)` for an \
         argument"
    } else if wants_label && KEYWORDS.contains(&last_word) {
        "a group holds only sentences; close it with `}` before a declaration"
    } else if let Some(keyword) =
        closest(last_word, KEYWORDS).filter(|_| wants_label && token != "(")
    {
        return Some(Advice::Keyword(keyword));
    } else if wants_label && is_last(&["implies", "iff", "and", "or", "then"]) {
        "the connectives are `!`, `&`, `xor`, `|`, `->` and `<->`, or `not`, `and` and `or` in \
         lower case"
    } else if wants_label {
        "each sentence starts with its name, as in `mutual: knows(a, b) -> knows(b, a)`; or is a \
         connective missing?"
    } else if quantifies && before.split_whitespace().nth_back(1) == Some("where") {
        "a guard cannot have a quantifier; make it a premise"
    } else if has(Rule::dot) || has(Rule::binder) || quantifies {
        "a quantifier lists its variables with commas and ends in a dot: `forall x, y where x != \
         y. R(x, y)`"
    } else if token.starts_with(|c: char| c.is_ascii_digit())
        && (has(Rule::word) || has(Rule::file) || has(Rule::sort) || has(Rule::term))
    {
        return Some(Advice::Words(format!(
            "a name that starts with a digit goes in quotes: \"{token}\""
        )));
    } else if matches!(token, "=" | "!") && has(Rule::and) {
        "`=` and `!=` compare objects; between formulas write `<->` or `xor`"
    } else if token == "," && has(Rule::and) {
        "join formulas with `&`, and end a sentence with `;` or nothing"
    } else if matches!(token, ")" | "}") && unclosed(before).is_none() {
        "this closes nothing"
    } else {
        return None;
    };
    Some(Advice::Words(advice.to_owned()))
}
