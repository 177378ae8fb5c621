//! Connectives, quantifiers and the uses of definitions.

use super::errors::{Result, distinct};
use super::scope::{Frame, Scope};
use crate::lang::syntax::ast::{Binding, Connective, Definition, Expr, Name, Operand};
use crate::lang::syntax::{Diagnostic, NESTING_LIMIT};
use crate::lang::theory::{Formula, Quantified};

impl<'a> Scope<'a, '_> {
    /// Brings a quantifier's variables into scope, and gives them and its guard.
    pub(super) fn enter(&mut self, binding: &'a Binding) -> Result<(Vec<usize>, Formula)> {
        if self.in_guard {
            return Err(
                Diagnostic::new(binding.keyword, "a guard cannot have a quantifier")
                    .help("make it a premise: `forall x. (exists y. R(x, y)) -> ...`"),
            );
        }
        distinct("variable", binding.binders.iter().map(|(name, _)| name))?;
        let outer = self.bound.len();
        for (name, sort) in &binding.binders {
            let variable = self.declare(name, sort.as_ref())?;
            self.bound.push(variable);
        }
        self.in_guard = true;
        let guard = self.formula(&binding.guard)?;
        self.in_guard = false;
        Ok((self.bound[outer..].to_vec(), guard))
    }

    fn quantified(&mut self, binding: &'a Binding) -> Result<Formula> {
        let (variables, guard) = self.enter(binding)?;
        let body = self.formula(&binding.body)?;
        self.bound.truncate(self.bound.len() - variables.len());
        Ok(Formula::Quantified(Box::new(Quantified {
            quantifier: binding.quantifier,
            variables,
            guard,
            body,
        })))
    }

    fn each(&mut self, parts: &'a [Expr]) -> Result<Vec<Formula>> {
        let mut formulas = Vec::with_capacity(parts.len());
        for part in parts {
            formulas.push(self.formula(part)?);
        }
        Ok(formulas)
    }

    fn join(&mut self, connective: Connective, parts: &'a [Expr]) -> Result<Formula> {
        Ok(match connective {
            Connective::And => Formula::And(self.each(parts)?),
            Connective::Xor => Formula::Xor(self.each(parts)?),
            Connective::Or => Formula::Or(self.each(parts)?),
            Connective::Implies => Formula::Implies(self.boxed(&parts[0])?, self.boxed(&parts[1])?),
            Connective::Iff => Formula::Iff(self.boxed(&parts[0])?, self.boxed(&parts[1])?),
        })
    }

    fn boxed(&mut self, expr: &'a Expr) -> Result<Box<Formula>> {
        self.formula(expr).map(Box::new)
    }

    pub(super) fn formula(&mut self, expr: &'a Expr) -> Result<Formula> {
        self.resolver.grow(1, self.span)?;
        if self.frame.is_some() && self.depth > NESTING_LIMIT {
            return Err(Diagnostic::limit(
                self.span,
                format!(
                    "with its definitions put in, this passes the nesting limit of \
                     {NESTING_LIMIT} levels"
                ),
            ));
        }
        self.depth += 1;
        let formula = match expr {
            Expr::Const(value) => Ok(Formula::Const(*value)),
            Expr::Atom(name, args) => self.atom(name, args, false),
            Expr::Closure(name, args) => self.atom(name, args, true),
            Expr::Compare(order, sides) => self.compare(*order, sides),
            Expr::Not(part) => self.boxed(part).map(Formula::Not),
            Expr::Join(connective, parts) => self.join(*connective, parts),
            Expr::Count(count, parts) => {
                self.each(parts).map(|parts| Formula::Count(*count, parts))
            }
            Expr::Table(columns, rows) => {
                self.resolver.grow(rows.len() * columns.len(), self.span)?;
                self.each(columns).map(|columns| Formula::Table {
                    columns,
                    rows: rows.clone(),
                })
            }
            Expr::Quantified(binding) => self.quantified(binding),
        };
        self.depth -= 1;
        formula
    }

    /// A use of a definition that is no relation: its body, with the parameters bound to the arguments.
    pub(super) fn defined(
        &mut self,
        name: &Name,
        definition: &'a Definition,
        args: &'a [Operand],
    ) -> Result<Formula> {
        let mut parameters = Vec::new();
        for ((parameter, sort), arg) in definition.parameters.iter().zip(args) {
            let value = self.value(arg)?;
            if let Some(sort) = sort {
                let wanted = self.resolver.sorts.named(sort)?;
                self.fit(&value, arg.span, wanted)?;
            }
            parameters.push((&*parameter.text, value));
        }

        // The body sees neither the variables nor the pattern that surround its use.
        let outer = self.frame.replace(Frame {
            name: &definition.name,
            parameters,
            outside: self.bound.len(),
        });
        let substitution = std::mem::take(&mut self.substitution);
        let body = self.formula(&definition.body);
        let is_outermost = outer.is_none();
        (self.frame, self.substitution) = (outer, substitution);
        body.map_err(|error| {
            if is_outermost {
                error.also(name.span, "in this use")
            } else {
                error
            }
        })
    }
}
