//! TPTP's `fof` and `cnf` formulas, where they have no function symbols.

use super::draft::{Draft, Title};
use crate::base::text::printable;
use crate::lang::theory::{Atom, Formula, Quantifier, Term};
use crate::{Error, Result};

const SYMBOLS: [&str; 7] = ["<=>", "<~>", "=>", "<=", "~|", "~&", "!="];
/// Within what a theory allows, even where one connective becomes two.
const DEPTH_LIMIT: usize = 90;
const VARIABLE_LIMIT: usize = 64;

pub(super) fn starts(line: &str) -> bool {
    line.split_once('(').is_some_and(|(word, _)| {
        ["fof", "cnf", "tff", "thf", "tcf", "include"].contains(&word.trim())
    })
}

/// Each token with its line.
fn tokens(mut text: &str) -> Result<Vec<(&str, usize)>> {
    let (mut tokens, mut line) = (Vec::new(), 1);
    while let Some(first) = text.chars().next() {
        let is_letter = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
        let mut escaped = false;
        let closes = |c: char| {
            let was = escaped;
            escaped = c == '\\' && !was;
            c == first && !was
        };
        let length = match first {
            '%' => text.find('\n').or(Some(text.len())),
            '/' if text.starts_with("/*") => text[2..].find("*/").map(|end| end + 4),
            '\'' | '"' => text[1..].find(closes).map(|end| end + 2),
            _ if is_letter(first) => text.find(|c| !is_letter(c)).or(Some(text.len())),
            _ => Some(
                SYMBOLS
                    .iter()
                    .find(|symbol| text.starts_with(**symbol))
                    .map_or(first.len_utf8(), |symbol| symbol.len()),
            ),
        };
        let length = length.ok_or_else(|| {
            Error::data(format!("line {line}: a quote or a comment is never closed"))
                .help("close it")
        })?;
        let token;
        (token, text) = text.split_at(length);
        tokens.extend(
            (!first.is_whitespace() && first != '%' && !token.starts_with("/*"))
                .then_some((token, line)),
        );
        line += token.matches('\n').count();
    }
    Ok(tokens)
}

fn unquoted(token: &str) -> String {
    match token.strip_prefix(['\'', '"']) {
        Some(inner) => inner[..inner.len() - 1]
            .split("\\\\")
            .map(|part| part.replace('\\', ""))
            .collect::<Vec<_>>()
            .join("\\"),
        None => token.to_owned(),
    }
}

/// Why a formula was not read.
enum Stop {
    Untranslated(&'static str),
    Expected(&'static str),
}

struct Parser<'a, 'b> {
    tokens: &'a [(&'a str, usize)],
    at: usize,
    draft: &'b mut Draft,
    /// The variables in scope with their numbers. The free ones come first.
    scope: Vec<(&'a str, usize)>,
    count: usize,
}

pub(super) fn read(text: &str, draft: &mut Draft) -> Result<()> {
    let tokens = tokens(text)?;
    let (mut depth, mut start) = (0, 0);
    for (end, &(token, _)) in tokens.iter().enumerate() {
        depth += i64::from(token == "(") - i64::from(token == ")");
        if token == "." && depth == 0 || end + 1 == tokens.len() {
            let tokens = &tokens[std::mem::replace(&mut start, end + 1)..=end];
            let mut parser = Parser {
                tokens,
                at: 0,
                draft,
                scope: Vec::new(),
                count: 0,
            };
            match (parser.annotated(), tokens[parser.at.min(tokens.len() - 1)]) {
                (Ok(()), _) => {}
                (Err(Stop::Untranslated(kind)), _) => {
                    draft.skip(kind, format!("line {}", tokens[0].1))
                }
                (Err(Stop::Expected(what)), (found, line)) => {
                    return Err(Error::data(format!(
                        "line {line}: expected {what} at `{}`",
                        printable(found)
                    ))
                    .help("a formula is written `fof(name, axiom, ! [X] : (p(X) => q(X))).`"));
                }
            }
        }
    }
    Ok(())
}

impl<'a> Parser<'a, '_> {
    fn peek(&self) -> &'a str {
        self.tokens.get(self.at).map_or("", |token| token.0)
    }

    fn take(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, token: &'static str) -> Result<(), Stop> {
        if self.take(token) {
            Ok(())
        } else {
            Err(Stop::Expected(token))
        }
    }

    fn name(&mut self) -> Result<&'a str, Stop> {
        let token = Some(self.peek())
            .filter(|token| token.starts_with(|c: char| c.is_alphanumeric() || "$'\"".contains(c)));
        self.at += usize::from(token.is_some());
        token.ok_or(Stop::Expected("a name"))
    }

    fn annotated(&mut self) -> Result<(), Stop> {
        match self.peek() {
            "fof" | "cnf" => self.at += 1,
            "include" => return Err(Stop::Untranslated("import, which is not fetched")),
            "tff" | "thf" | "tcf" => return Err(Stop::Untranslated("typed formula")),
            _ => return Err(Stop::Expected("`fof` or `cnf`")),
        }
        let (_, name, _, role, _) = (
            self.expect("(")?,
            self.name()?,
            self.expect(",")?,
            self.name()?,
            self.expect(",")?,
        );
        if ["conjecture", "negated_conjecture", "question"].contains(&role) {
            return Err(Stop::Untranslated("conjecture"));
        }
        let mut body = self.formula(0)?;
        if !self.take(",") {
            self.expect(")").and_then(|()| self.expect("."))?;
        }
        while let Formula::Quantified(inner) = &body
            && inner.quantifier == Quantifier::Forall
        {
            body = inner.body.clone();
        }
        self.draft.add(Title::Own(unquoted(name)), body);
        Ok(())
    }

    fn formula(&mut self, depth: usize) -> Result<Formula, Stop> {
        let (first, symbol) = (self.unit(depth)?, self.peek());
        if symbol == "&" || symbol == "|" {
            let mut parts = vec![first];
            while self.take(symbol) {
                parts.push(self.unit(depth)?);
            }
            return Ok(if symbol == "&" {
                Formula::And(parts)
            } else {
                Formula::Or(parts)
            });
        } else if !SYMBOLS[..6].contains(&symbol) {
            return Ok(first);
        }
        self.at += 1;
        let second = self.unit(depth)?;
        Ok(match symbol {
            "=>" => first.implies(second),
            "<=" => second.implies(first),
            "<=>" => Formula::Iff(Box::new(first), Box::new(second)),
            "<~>" => Formula::Xor(vec![first, second]),
            "~|" => Formula::Or(vec![first, second]).negated(),
            _ => Formula::And(vec![first, second]).negated(),
        })
    }

    fn unit(&mut self, depth: usize) -> Result<Formula, Stop> {
        let symbol = self.peek();
        if depth > DEPTH_LIMIT || self.scope.len() > VARIABLE_LIMIT {
            Err(Stop::Untranslated("formula past the limits of a theory"))
        } else if self.take("~") {
            Ok(self.unit(depth + 1)?.negated())
        } else if self.take("(") {
            let inner = self.formula(depth + 1)?;
            self.expect(")").map(|()| inner)
        } else if self.take("!") || self.take("?") {
            self.expect("[")?;
            let mut variables = Vec::new();
            while variables.is_empty() || self.take(",") {
                let name = self.name()?;
                self.scope.push((name, self.count));
                variables.push(self.count);
                self.count += 1;
            }
            let body = self
                .expect("]")
                .and_then(|()| self.expect(":"))
                .and_then(|()| self.unit(depth + 1))?;
            self.scope.truncate(self.scope.len() - variables.len());
            Ok(Formula::quantified(
                if symbol == "!" {
                    Quantifier::Forall
                } else {
                    Quantifier::Exists
                },
                variables,
                body,
            ))
        } else {
            self.atom()
        }
    }

    fn atom(&mut self) -> Result<Formula, Stop> {
        if self
            .tokens
            .get(self.at + 1)
            .is_some_and(|next| next.0 == "=" || next.0 == "!=")
        {
            let (a, equal) = (self.term()?, self.peek() == "=");
            self.at += 1;
            let same = Formula::Equal(a, self.term()?);
            return Ok(if equal { same } else { same.negated() });
        }
        let (name, mut args) = (self.name()?, Vec::new());
        match name {
            "$true" | "$false" => return Ok(Formula::Const(name == "$true")),
            _ if name.starts_with('$') => {
                return Err(Stop::Untranslated("formula with a built-in predicate"));
            }
            _ if self.take("(") => {
                while args.is_empty() || self.take(",") {
                    args.push(self.term()?);
                }
                self.expect(")")?;
            }
            _ => {}
        }
        if ["=", "!="].contains(&self.peek()) {
            return Err(Stop::Untranslated("formula with a function"));
        }
        let name = unquoted(name);
        Ok(Formula::Atom(Atom {
            relation: self.draft.symbol(&name, &name, args.len()),
            args,
        }))
    }

    fn term(&mut self) -> Result<Term, Stop> {
        let name = self.name()?;
        if self.peek() == "(" {
            return Err(Stop::Untranslated("formula with a function"));
        } else if !name.starts_with(|c: char| c.is_uppercase()) {
            let name = unquoted(name);
            return Ok(self.draft.constant(&name, &name));
        } else if let Some(&(_, variable)) = self.scope.iter().rfind(|known| known.0 == name) {
            return Ok(Term::Variable(variable));
        }
        self.scope.insert(0, (name, self.count));
        self.count += 1;
        Ok(Term::Variable(self.count - 1))
    }
}
