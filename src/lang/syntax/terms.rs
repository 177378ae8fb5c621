//! Arguments and arithmetic.

use super::ast::{Expr, Operand, OperandKind, Operator, Order};
use super::items::{Reader, child, children};
use super::{Diagnostic, Pair, Rule, Span};

/// An operand, and how many operators deep it is.
type Tree = Result<(Operand, usize), Diagnostic>;

fn joined(operator: Operator, left: Operand, right: Operand) -> Operand {
    let span = Span {
        end: right.span.end,
        ..left.span
    };
    Operand {
        form: OperandKind::Binary(operator, Box::new([left, right])),
        span,
    }
}

impl Reader<'_> {
    /// An atom, an equality or a comparison.
    pub fn leaf(&self, token: &Pair) -> Result<Expr, Diagnostic> {
        if token.as_rule() == Rule::comparison {
            return self.comparison(token);
        }

        Ok(match self.name(token) {
            (relation, None) => {
                let args = child(token, Rule::terms)
                    .map_or(Ok((Vec::new(), 0)), |terms| self.operands(&terms))?
                    .0;
                if child(token, Rule::closure).is_some() {
                    Expr::Closure(relation, args)
                } else {
                    Expr::Atom(relation, args)
                }
            }
            (a, Some(b)) => {
                let order = if child(token, Rule::equal).is_some() {
                    Order::Equal
                } else {
                    Order::Unequal
                };
                Expr::Compare(
                    order,
                    Box::new([a, b].map(|name| Operand {
                        span: name.span,
                        form: OperandKind::Name(name),
                    })),
                )
            }
        })
    }

    fn comparison(&self, token: &Pair) -> Result<Expr, Diagnostic> {
        let symbol = child(token, Rule::order)
            .map_or("", |order| order.as_str())
            .replace('≤', "<=")
            .replace('≥', ">=")
            .replace('≠', "!=");
        let order = Order::ALL
            .into_iter()
            .find(|order| order.symbol() == symbol)
            .expect("the grammar has these alone");

        let (sides, _) = self.operands(token)?;
        Ok(Expr::Compare(
            order,
            sides.try_into().expect("a comparison has two sides"),
        ))
    }

    pub fn decimal(&self, pair: &Pair) -> Result<f64, Diagnostic> {
        let value = pair
            .as_str()
            .parse()
            .ok()
            .filter(|value: &f64| value.is_finite());
        value.ok_or_else(|| {
            Diagnostic::limit(
                self.span_of(pair),
                "this number is too large for double precision",
            )
        })
    }

    fn operands(&self, owner: &Pair) -> Result<(Vec<Operand>, usize), Diagnostic> {
        let trees = children(owner, Rule::term)
            .map(|term| self.term(&term))
            .collect::<Result<Vec<_>, _>>()?;
        let height = trees.iter().map(|tree| tree.1).max().unwrap_or(0);
        Ok((trees.into_iter().map(|tree| tree.0).collect(), height))
    }

    /// A sum of products. Both group to the left.
    fn term(&self, term: &Pair) -> Tree {
        let mut tokens = term.clone().into_inner().peekable();
        let join = |operator, (left, a): (Operand, usize), (right, b): (Operand, usize)| {
            Ok((joined(operator, left, right), self.deeper(a.max(b), term)?))
        };
        let mut sum = None;
        let mut product = self.factor(&mut tokens)?;
        loop {
            let operator = tokens.next().and_then(|token| {
                Operator::ALL
                    .into_iter()
                    .find(|operator| operator.symbol() == token.as_str())
            });
            if let Some(tight) = operator.filter(|operator| operator.is_tight()) {
                product = join(tight, product, self.factor(&mut tokens)?)?;
                continue;
            }
            let so_far = match sum {
                Some((left, pending)) => join(pending, left, product)?,
                None => product,
            };
            let Some(operator) = operator else {
                return Ok(so_far);
            };
            (sum, product) = (Some((so_far, operator)), self.factor(&mut tokens)?);
        }
    }

    fn factor(&self, tokens: &mut super::formulas::Tokens) -> Tree {
        let signs: Vec<Pair> =
            std::iter::from_fn(|| tokens.next_if(|token| token.as_rule() == Rule::minus)).collect();
        let (operand, height) = self.unsigned_factor(tokens)?;

        // Minus signs cancel in pairs.
        let Some(first) = signs.first().filter(|_| signs.len() % 2 == 1) else {
            return Ok((operand, height));
        };
        let sign = self.span_of(first);
        if let OperandKind::Literal(value) = operand.form {
            // Taken from 0, so that `-0` is not a negative zero.
            let form = OperandKind::Literal(0.0 - value);
            let span = Span {
                end: operand.span.end,
                ..sign
            };
            return Ok((Operand { form, span }, 0));
        }

        let minus_one = Operand {
            form: OperandKind::Literal(-1.0),
            span: sign,
        };
        Ok((
            joined(Operator::Times, minus_one, operand),
            self.deeper(height, first)?,
        ))
    }

    /// A name, a call, a number, or a term in brackets.
    fn unsigned_factor(&self, tokens: &mut super::formulas::Tokens) -> Tree {
        let token = tokens.next().expect("the grammar requires a factor");
        let mut span = self.span_of(&token);
        let (form, height) = match self.name_of(&token) {
            Some(name) => match tokens.next_if(|next| next.as_rule() == Rule::terms) {
                Some(terms) => {
                    let (args, height) = self.operands(&terms)?;
                    span.end = self.span_of(&terms).end;
                    (OperandKind::Call(name, args), self.deeper(height, &terms)?)
                }
                None => (OperandKind::Name(name), 0),
            },
            None if token.as_rule() == Rule::decimal => {
                (OperandKind::Literal(self.decimal(&token)?), 0)
            }
            None => {
                let (inner, height) = self.term(&tokens.next().expect("a bracket holds a term"))?;
                span.end = tokens
                    .next()
                    .map_or(span.end, |close| self.span_of(&close).end);
                (inner.form, height)
            }
        };
        Ok((Operand { form, span }, height))
    }
}
