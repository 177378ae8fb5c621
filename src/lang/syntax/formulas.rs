//! Precedence climbing over the flat list of operands and connectives that the grammar gives.

use std::iter::Peekable;

use pest::iterators::Pairs;

use super::ast::{Binding, Connective, Expr};
use super::ast::{Count, Quantifier};
use super::items::{Reader, child, children};
use super::{Diagnostic, NESTING_LIMIT, Pair, Rule, Span};
use crate::base::text::counted;

pub(super) type Tokens<'a> = Peekable<Pairs<'a, Rule>>;

/// A formula, and how many operators deep it is.
type Tree = Result<(Expr, usize), Diagnostic>;

pub(super) fn too_deep(span: Span) -> Diagnostic {
    Diagnostic::limit(
        span,
        format!("this formula passes the nesting limit of {NESTING_LIMIT} levels"),
    )
    .help("split it into several sentences; a flat chain of `&`, `|` or `xor` may have any length")
}

fn connective(pair: &Pair) -> Option<Connective> {
    Some(match pair.as_rule() {
        Rule::and => Connective::And,
        Rule::xor => Connective::Xor,
        Rule::or => Connective::Or,
        Rule::implies => Connective::Implies,
        Rule::iff => Connective::Iff,
        _ => return None,
    })
}

impl Reader<'_> {
    pub fn formula(&self, pair: Pair) -> Result<Expr, Diagnostic> {
        Ok(self.nested(pair, 0)?.0)
    }

    /// `depth` counts the operators known to lie above, and so bounds the recursion.
    fn nested(&self, pair: Pair, depth: usize) -> Tree {
        self.climb(&mut pair.into_inner().peekable(), 0, depth)
    }

    /// One more than `levels`, if the operator `at` may go that deep.
    pub fn deeper(&self, levels: usize, at: &Pair) -> Result<usize, Diagnostic> {
        if levels < NESTING_LIMIT {
            Ok(levels + 1)
        } else {
            Err(too_deep(self.span_of(at)))
        }
    }

    /// Reads operands for as long as their connectives bind at least as tightly as `least`.
    fn climb(&self, tokens: &mut Tokens, least: u8, depth: usize) -> Tree {
        let (mut left, mut height) = self.operand(tokens, depth)?;
        while let Some(op) = tokens
            .peek()
            .and_then(connective)
            .filter(|&op| op as u8 >= least)
        {
            let mut parts = vec![left];
            let mut below = height;
            while let Some(token) = tokens.next_if(|token| connective(token) == Some(op)) {
                let tighter = op as u8 + u8::from(op != Connective::Implies);
                let (right, right_height) =
                    self.climb(tokens, tighter, self.deeper(depth, &token)?)?;
                parts.push(right);
                below = below.max(right_height);
                height = self.deeper(below, &token)?;
                if op == Connective::Iff {
                    break;
                }
            }
            left = Expr::Join(op, parts);
        }
        Ok((left, height))
    }

    fn operand(&self, tokens: &mut Tokens, depth: usize) -> Tree {
        let token = tokens.next().expect("the grammar requires an operand");
        match token.as_rule() {
            Rule::not => {
                let (part, height) = self.operand(tokens, self.deeper(depth, &token)?)?;
                Ok((Expr::Not(Box::new(part)), self.deeper(height, &token)?))
            }
            Rule::bracket => self.nested(
                child(&token, Rule::formula).expect("a bracket has a formula"),
                depth,
            ),
            Rule::quantifier => self.quantified(&token, tokens, depth),
            Rule::count | Rule::table => self.list(&token, depth),
            Rule::truth => Ok((Expr::Const(matches!(token.as_str(), "true" | "⊤")), 0)),
            _ => Ok((self.leaf(&token)?, 0)),
        }
    }

    fn count(&self, token: &Pair) -> Result<Option<Count>, Diagnostic> {
        let (Some(bound), Some(number)) = (child(token, Rule::bound), child(token, Rule::number))
        else {
            return Ok(None);
        };
        let k = self.number(&number)?;
        Ok(Some(match bound.as_str() {
            "exactly" => Count::Exactly(k),
            "atmost" => Count::AtMost(k),
            _ => Count::AtLeast(k),
        }))
    }

    fn quantified(&self, head: &Pair, tokens: &mut Tokens, depth: usize) -> Tree {
        let keyword = head
            .clone()
            .into_inner()
            .next()
            .expect("a quantifier has a keyword");
        let quantifier = match keyword.as_rule() {
            Rule::forall => Quantifier::Forall,
            _ => self
                .count(head)?
                .map_or(Quantifier::Exists, Quantifier::Counting),
        };
        let depth = self.deeper(depth, &keyword)?;
        let (guard, guard_height) = match child(head, Rule::guard) {
            Some(guard) => self.nested(guard, depth)?,
            None => (Expr::Const(true), 0),
        };
        let (body, height) = self.climb(tokens, 0, depth)?;
        let binders = children(head, Rule::binder)
            .map(|binder| self.name(&binder))
            .collect();
        let binding = Binding {
            quantifier,
            keyword: self.span_of(&keyword),
            binders,
            guard,
            body,
        };
        Ok((
            Expr::Quantified(Box::new(binding)),
            self.deeper(height.max(guard_height), &keyword)?,
        ))
    }

    /// A count or a table.
    fn list(&self, token: &Pair, depth: usize) -> Tree {
        let mut parts = Vec::new();
        let mut height = 0;
        for formula in children(token, Rule::formula) {
            let (part, part_height) = self.nested(formula, self.deeper(depth, token)?)?;
            parts.push(part);
            height = height.max(part_height);
        }
        let expr = match self.count(token)? {
            Some(count) => Expr::Count(count, parts),
            None => {
                let rows = children(token, Rule::row).map(|row| self.row(&row, parts.len()));
                let rows = rows.collect::<Result<_, _>>()?;
                Expr::Table(parts, rows)
            }
        };
        Ok((expr, self.deeper(height, token)?))
    }

    fn row(&self, row: &Pair, columns: usize) -> Result<Vec<bool>, Diagnostic> {
        let letters = row.as_str();
        let fault = if !letters.bytes().all(|letter| matches!(letter, b'T' | b'F')) {
            "a row of a table has only the letters T and F".to_owned()
        } else if letters.len() != columns {
            format!(
                "this row has {}, but the table has {}",
                counted(letters.len(), "value"),
                counted(columns, "column")
            )
        } else {
            return Ok(letters.bytes().map(|letter| letter == b'T').collect());
        };
        Err(Diagnostic::new(self.span_of(row), fault)
            .help("write one letter per column, without spaces: `TFF, FTF`"))
    }
}
