//! Parsing for an editor: past errors, and again after each keystroke.
//!
//! The text is cut into *pieces* at the lines that begin a statement or a declaration, and each goes
//! to the one parser. An error then costs only its piece, and a piece that is unchanged is not parsed
//! again. Within a group, a piece gets braces around it, so that it is a group by itself.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::ast::{Item, Statement};
use super::lexical::{code, prefix, starts_declaration, starts_item};
use super::relocate::{Placement, Relocate};
use super::{Diagnostic, Rule, Span, parse};

/// What goes before a piece that begins inside a group.
const GROUP_OPENING: &str = "group continued {";
/// A line such as `y: Person.` may look like a new sentence. So a piece that ends too soon is tried
/// with the next ones, up to so many.
const MOST_JOINED: usize = 256;
/// A piece that does not parse is tried without so many of its last lines.
const MOST_DROPPED: usize = 4;

#[derive(Default)]
pub(crate) struct Parsed {
    pub items: Vec<Item>,
    pub errors: Vec<Diagnostic>,
    /// The text that gave no items.
    pub skipped: Vec<Span>,
}

type Outcome = Rc<Result<Vec<Item>, Diagnostic>>;

/// Remembers the pieces that were used in this round, and in the one before.
#[derive(Clone, Default)]
pub(crate) struct Reparser {
    current: FxHashMap<String, Outcome>,
    previous: FxHashMap<String, Outcome>,
}

/// A line at which the text may be cut.
struct Cut {
    offset: usize,
    is_declaration: bool,
}

/// One file, as far as it has been read.
struct Reading<'a> {
    reparser: &'a mut Reparser,
    text: &'a str,
    file: usize,
    is_in_group: bool,
    parsed: Parsed,
}

impl Reparser {
    /// Forgets what the last round did not use.
    pub fn next_round(&mut self) {
        self.previous = std::mem::take(&mut self.current);
    }

    /// The items of the source numbered `file`.
    pub fn parse(&mut self, text: &str, file: usize) -> Parsed {
        let mut reading = Reading {
            reparser: self,
            text,
            file,
            is_in_group: false,
            parsed: Parsed::default(),
        };
        let cuts = cuts(text);
        let mut rest = &cuts[..];
        while rest.len() > 1 {
            rest = &rest[reading.read_piece(rest)..];
        }

        reading.end_group();
        reading.parsed
    }

    fn outcome(&mut self, piece: String) -> Outcome {
        let entry = self.current.entry(piece).or_insert_with_key(|piece| {
            self.previous
                .remove(piece)
                .unwrap_or_else(|| Rc::new(parse(piece, 0, false)))
        });
        entry.clone()
    }
}

/// The start of the text, each line that seems to begin an item, and the end.
fn cuts(text: &str) -> Vec<Cut> {
    let mut cuts = Vec::new();
    let mut offset = 0;
    for line in text.split_inclusive('\n') {
        let words = line.trim_start();
        // A relation may be called `and`, but a line that begins so continues a formula.
        let continues = || {
            [Rule::and, Rule::or, Rule::xor]
                .into_iter()
                .any(|rule| prefix(rule, words).is_some())
        };
        let is_labelled = prefix(Rule::label, words).is_some();
        if offset == 0
            || is_labelled
            || (!words.starts_with('#') && starts_item(words) && !continues())
        {
            cuts.push(Cut {
                offset,
                is_declaration: !is_labelled && starts_declaration(words),
            });
        }
        offset += line.len();
    }

    cuts.push(Cut {
        offset,
        is_declaration: true,
    });
    cuts
}

/// How many more braces `text` opens than it closes.
fn open_braces(text: &str) -> isize {
    code(text)
        .map(|(_, c)| isize::from(c == '{') - isize::from(c == '}'))
        .sum()
}

impl Reading<'_> {
    fn span(&self, range: Range<usize>) -> Span {
        Span {
            file: self.file,
            start: range.start,
            end: range.end,
        }
    }

    /// Reads from the first of the `cuts` to a later one, and gives the place of that.
    fn read_piece(&mut self, cuts: &[Cut]) -> usize {
        let start = cuts[0].offset;
        if cuts[0].is_declaration {
            self.end_group();
        }

        let first = self.balanced_end(cuts);
        let Err(error) = self.accept(start..cuts[first].offset) else {
            return first;
        };
        let mut fault = error.labels[0].0.start;
        for end in (first + 1..cuts.len()).take(MOST_JOINED) {
            let rest = &self.text[fault..cuts[end - 1].offset];
            if !code(rest).all(|(_, c)| c.is_whitespace()) {
                break;
            }
            match self.accept(start..cuts[end].offset) {
                Ok(()) => return end,
                Err(further) => fault = further.labels[0].0.start,
            }
        }

        let end = cuts[first].offset;
        let kept = self.salvage(start..error.labels[0].0.start);
        self.parsed.errors.push(error);
        self.parsed.skipped.push(self.span(kept..end));
        self.skip(kept..end);
        first
    }

    /// The place of the first cut that is not inside a pattern's block, a list or a table.
    fn balanced_end(&self, cuts: &[Cut]) -> usize {
        let piece = |end: usize| &self.text[cuts[end - 1].offset..cuts[end].offset];
        let mut open = -isize::from(self.opens_group(piece(1)));
        for (end, cut) in cuts.iter().enumerate().skip(1) {
            open += open_braces(piece(end));
            if open <= 0 {
                return end;
            } else if cut.is_declaration {
                break;
            }
        }
        1
    }

    fn opens_group(&self, piece: &str) -> bool {
        !self.is_in_group && prefix(Rule::kw_group, piece.trim_start()).is_some()
    }

    fn ends_in_group(&self, piece: &str) -> bool {
        (self.is_in_group || self.opens_group(piece))
            && isize::from(self.is_in_group) + open_braces(piece) > 0
    }

    /// Adds the items of a piece, if it parses.
    fn accept(&mut self, range: Range<usize>) -> Result<(), Diagnostic> {
        let piece = &self.text[range.clone()];
        let ends_in_group = self.ends_in_group(piece);
        let opening = if self.is_in_group { GROUP_OPENING } else { "" };
        let closing = if ends_in_group { "\n}" } else { "" };

        let outcome = self.reparser.outcome([opening, piece, closing].concat());
        let placement = Placement {
            target: self.span(range.start..range.start + piece.trim_end().len()),
            prefix: opening.len(),
        };
        let mut items = (*outcome).clone().map_err(|mut error| {
            error.relocate(placement);
            error
        })?;
        items.relocate(placement);

        let mut items = items.into_iter();
        if self.is_in_group
            && let Some(Item::Group(_, _, statements)) = items.next()
        {
            self.continue_group(statements);
        }
        self.parsed.items.extend(items);
        self.is_in_group = ends_in_group;
        Ok(())
    }

    fn continue_group(&mut self, statements: Vec<Statement>) {
        match self.parsed.items.last_mut() {
            Some(Item::Group(_, _, earlier)) => earlier.extend(statements),
            // The group's first line has an error.
            _ => self
                .parsed
                .items
                .extend(statements.into_iter().map(Item::Statement)),
        }
    }

    /// Keeps the whole lines of `range` that parse, as those before a line that was just begun do.
    /// Gives their end.
    fn salvage(&mut self, range: Range<usize>) -> usize {
        let text = self.text;
        let line_ends = text[range.clone()]
            .rmatch_indices('\n')
            .map(|(at, _)| range.start + at);
        let mut ends = line_ends.take(MOST_DROPPED);
        ends.find(|&end| self.accept(range.start..end).is_ok())
            .unwrap_or(range.start)
    }

    /// Passes over text with an error, which may still open or close a group.
    fn skip(&mut self, range: Range<usize>) {
        self.is_in_group = self.ends_in_group(&self.text[range]);
    }

    /// Called where no group can be open.
    fn end_group(&mut self) {
        if std::mem::take(&mut self.is_in_group)
            && let Some(Item::Group(name, ..)) = self.parsed.items.last()
        {
            let error = Diagnostic::new(
                name.span,
                format!("the group `{}` is never closed", name.text),
            );
            self.parsed
                .errors
                .push(error.help("end it with `}`; a group holds only sentences"));
        }
    }
}

/// The formula of a test, which its item has only as a `span` of `text`.
pub(crate) fn parse_formula(text: &str, span: Span) -> Vec<Item> {
    let mut items = parse(&text[span.start..span.end], span.file, true).unwrap_or_default();
    items.relocate(Placement {
        target: span,
        prefix: 0,
    });
    items
}

#[cfg(test)]
mod tests {
    use super::{Reparser, parse};
    use crate::ShippedTheory;

    const AWKWARD: &str = "sort A, B\nnumber price(A) = {\n  tea: 2.5,\n  cake: 4\n}\n\
        long: forall x: A,\n  y: B,\n  z: B,\n  test: B. R(x, y)\n  and R(x, z)\n\
        pattern tree(p) {\n  p is asymmetric\n  rooted: exists r. p(r, r)\n}\n\
        group g [weight 2] { # a { brace\n  a: table(P, Q) {\n TF }\n  b: P }\nR, S are serial\n";

    fn texts() -> impl Iterator<Item = &'static str> {
        ShippedTheory::all()
            .iter()
            .map(ShippedTheory::source)
            .chain([AWKWARD])
    }

    #[test]
    fn pieces_give_what_the_whole_text_gives() {
        let mut reparser = Reparser::default();
        for text in texts() {
            // The second has the same pieces at other places.
            for text in [text.to_owned(), format!("theory moved\n{text}")] {
                let found = reparser.parse(&text, 3);
                assert!(found.errors.is_empty(), "{:?}", found.errors);
                assert_eq!(
                    format!("{:?}", found.items),
                    format!("{:?}", parse(&text, 3, false).unwrap())
                );
            }
        }
    }

    #[test]
    fn text_that_is_cut_short_has_an_error_just_when_the_whole_parse_does() {
        let mut reparser = Reparser::default();
        for end in 0..AWKWARD.len() {
            let text = &AWKWARD[..end];
            let has_errors = !reparser.parse(text, 0).errors.is_empty();
            assert_eq!(has_errors, parse(text, 0, false).is_err(), "{text}");
        }
    }
}
