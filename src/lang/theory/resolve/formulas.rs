//! One sentence: its variables and their scopes, its guards, and its connectives.

use super::atoms::Mention;
use super::definitions::Frame;
use super::sorts::Slot;
use super::{BareName, Resolver, Result, distinct};
use crate::lang::syntax::ast::{Binding, Connective, Expr, Name};
use crate::lang::syntax::{Diagnostic, NESTING_LIMIT, Span};
use crate::lang::theory::{Constant, Formula, Quantified, Quantifier, Sentence, Term, Variable};

/// How many variables may have a value at once. Grounding recurses once for each.
pub(in crate::lang::theory) const VARIABLE_LIMIT: usize = 64;

/// A pattern's parameters, each with the relation that it stands for.
pub(super) type Substitution<'a> = [(&'a str, Name)];

pub(super) fn substitute<'a>(substitution: &'a Substitution, name: &'a Name) -> &'a Name {
    substitution
        .iter()
        .find(|(parameter, _)| *parameter == name.text)
        .map_or(name, |(_, relation)| relation)
}

pub(super) struct Local {
    pub name: Name,
    pub slot: Slot,
    pub used: bool,
    /// Whether it comes from a definition or a computed argument, and so must give way to another
    /// of its name.
    made: bool,
}

pub(super) struct Scope<'a, 'r: 'a> {
    pub resolver: &'a mut Resolver<'r>,
    pub substitution: &'a Substitution<'a>,
    /// Where to report a fault that has no place of its own.
    pub span: Span,
    pub locals: Vec<Local>,
    /// The quantified variables in scope, innermost last.
    pub bound: Vec<usize>,
    pub free: Vec<usize>,
    pub in_guard: bool,
    pub mentions: Vec<Mention>,
    /// Pairs of mentions whose sorts must still be matched.
    pub equalities: Vec<[usize; 2]>,
    pub frame: Option<Frame<'a>>,
    depth: usize,
}

impl Resolver<'_> {
    /// The sentence that `expr` states, still without name, group or text.
    pub(super) fn sentence(
        &mut self,
        name: &Name,
        mut expr: &Expr,
        substitution: &Substitution,
    ) -> Result<Sentence> {
        let (locals, bound, free, mentions, equalities, frame, depth) = Default::default();
        let mut scope = Scope {
            resolver: self,
            substitution,
            span: name.span,
            locals,
            bound,
            free,
            in_guard: false,
            mentions,
            equalities,
            frame,
            depth,
        };
        let mut guards = Vec::new();
        while let Expr::Quantified(binding) = expr
            && binding.quantifier == Quantifier::Forall
        {
            guards.push(scope.enter(binding)?.1);
            expr = &binding.body;
        }
        let (mut body, mut unfolded) = (scope.formula(expr)?, Vec::new());
        // A definition may begin with `forall`.
        while let Formula::Quantified(inner) = &mut body
            && inner.quantifier == Quantifier::Forall
        {
            unfolded.append(&mut inner.variables);
            guards.push(inner.guard.take());
            body = inner.body.take();
        }
        guards.retain(|guard| *guard != Formula::Const(true));
        let mut guard = Formula::all(guards);
        std::mem::take(&mut scope.equalities)
            .into_iter()
            .try_for_each(|pair| scope.equate(pair))?;
        let objects = scope.read_objects([&mut guard, &mut body]);
        scope.warn(name);
        scope.warn_of_negation(name, &guard, &body);

        let Scope {
            locals,
            bound,
            free,
            resolver,
            ..
        } = scope;
        for &Local { ref name, slot, .. } in free.iter().map(|&variable| &locals[variable]) {
            // `x` and `y2` are variables, whatever the objects are called.
            if name.text.chars().filter(|c| c.is_alphabetic()).count() > 1
                || name.text.starts_with(char::is_uppercase)
            {
                resolver.words.push((
                    resolver.sources[name.span.file].place(name.span.start),
                    Variable {
                        name: name.text.clone(),
                        sort: slot,
                    },
                ));
            }
        }
        let mut order = [bound, free, unfolded].concat();
        let leading = order.len();
        let inner: Vec<usize> = (0..locals.len())
            .filter(|local| !order.contains(local) && !objects.contains(local))
            .collect();
        order.extend(inner);
        let mut place = vec![0; locals.len()];
        order
            .iter()
            .enumerate()
            .for_each(|(new, &old)| place[old] = new);
        guard.renumber(&place);
        body.renumber(&place);
        let variable = |&old: &usize| Variable {
            name: locals[old].name.text.clone(),
            sort: locals[old].slot,
        };
        let mut variables: Vec<Variable> = order.iter().map(variable).collect();
        // Reports tell the leading variables apart by name, and in print no variable may capture
        // another.
        let mut taken: rustc_hash::FxHashSet<String> = locals
            .iter()
            .filter(|local| !local.made)
            .map(|local| local.name.text.clone())
            .collect();
        for (index, &old) in order.iter().enumerate() {
            if locals[old].made
                || index < leading
                    && variables[..index]
                        .iter()
                        .any(|other| other.name == variables[index].name)
            {
                let name = &locals[old].name.text;
                let mut names = (0..4)
                    .map(|primes| name.clone() + &"'".repeat(primes))
                    .chain((index..).map(|number| format!("{name}{number}")));
                variables[index].name = names
                    .find(|name| taken.insert(name.clone()))
                    .expect("there is no end to the numbers");
            }
        }
        let origin = self.sources[name.span.file].place(name.span.start);
        let (name, group, text, attributes) = Default::default();
        Ok(Sentence {
            name,
            group,
            variables,
            leading,
            determined: 0,
            attributes,
            guard,
            body,
            text,
            origin,
        })
    }
}

impl<'a> Scope<'a, '_> {
    /// Turns each free variable into the object of its name, if its sort lists one. Gives those.
    fn read_objects(&mut self, mut formulas: [&mut Formula; 2]) -> Vec<usize> {
        let mut objects = Vec::new();
        for &variable in &self.free {
            let Local { name, slot, .. } = &self.locals[variable];
            if !self.resolver.sorts.lists(*slot, &name.text) {
                self.resolver.bare_names.push(BareName {
                    name: name.clone(),
                    slot: *slot,
                    is_object: false,
                });
                continue;
            }

            let object = Term::Constant(self.resolver.constants.len());
            self.resolver.constants.push((
                Constant {
                    name: name.text.clone(),
                    sort: *slot,
                },
                name.span,
            ));
            for formula in &mut formulas {
                formula.rename(&|term| {
                    if term == Term::Variable(variable) {
                        object
                    } else {
                        term
                    }
                });
            }
            objects.push(variable);
        }
        self.free.retain(|variable| !objects.contains(variable));
        objects
    }

    fn warn(&mut self, sentence: &Name) {
        for (index, Local { name, used, .. }) in self.locals.iter().enumerate() {
            let fault = if !used {
                "is never used, but still ranges over its domain"
            } else if self.free.contains(&index) && !self.bound.is_empty() {
                "is not listed after `forall`, and is taken as universal too; a constant needs \
                 quotes"
            } else if self.free.contains(&index)
                && self
                    .locals
                    .iter()
                    .filter(|l| !l.made && l.name.text == name.text)
                    .count()
                    > 1
            {
                "is also used outside its quantifier, where it is another, universal variable"
            } else {
                continue;
            };
            let sentence: String = sentence.text.chars().take(80).collect();
            self.resolver.warn(
                name.span,
                &format!("in `{sentence}`, the variable `{}` {fault}", name.text),
            );
        }
    }

    /// A free variable is universal over the whole sentence, so a `!` does not reach it. That
    /// misleads in two places.
    fn warn_of_negation(&mut self, sentence: &Name, guard: &Formula, body: &Formula) {
        let uses = |formula: &Formula, variable| {
            formula
                .terms()
                .iter()
                .filter(|&&t| t == Term::Variable(variable))
                .count()
        };
        let (variable, cure) = match body {
            Formula::Not(part) if matches!(**part, Formula::Implies(..) | Formula::Iff(..)) => (
                self.free.first().copied(),
                "to say that the rule has an exception, write `!forall",
            ),
            Formula::Implies(premise, _) if !self.free.is_empty() => {
                let parts = if let Formula::And(parts) = &**premise {
                    &parts[..]
                } else {
                    std::slice::from_ref(&**premise)
                };
                let mut negated = parts.iter().filter(
                    |part| matches!(part, Formula::Not(inner) if !inner.atoms().is_empty()),
                );
                let only_in = |part: &Formula| {
                    let is_within = |&v: &usize| {
                        uses(part, v) > 0 && uses(part, v) == uses(body, v) + uses(guard, v)
                    };
                    self.free.iter().copied().find(is_within)
                };
                (
                    negated.find_map(only_in),
                    "to say that there is none, write `!exists",
                )
            }
            _ => return,
        };
        if let Some(Name { text, span, .. }) = variable.map(|variable| &self.locals[variable].name)
        {
            let sentence: String = sentence.text.chars().take(80).collect();
            let fault = format!(
                "`!` stands over the free variable `{text}`, which is still universal outside it"
            );
            self.resolver.warn(
                *span,
                &format!("in `{sentence}`, {fault}; {cure} {text}. …`"),
            );
        }
    }

    pub(super) fn declare(&mut self, name: &Name, sort: Option<&Name>) -> Result<usize> {
        if self.bound.len() + self.free.len() >= VARIABLE_LIMIT {
            return Err(Diagnostic::limit(
                name.span,
                format!("more than the limit of {VARIABLE_LIMIT} variables"),
            ));
        }
        self.resolver.grow(1 + name.text.len() / 16, self.span)?;
        let slot = match sort {
            Some(sort) => self.resolver.sorts.named(sort)?,
            None => self.resolver.sorts.open(name.span),
        };
        self.locals.push(Local {
            name: name.clone(),
            slot,
            used: false,
            made: self.frame.is_some(),
        });
        Ok(self.locals.len() - 1)
    }

    /// A variable that no formula names, of the sort of `slot`; and its own slot.
    pub(super) fn make_variable(&mut self, name: &Name, slot: Slot) -> Result<(usize, Slot)> {
        let slot = self.resolver.sorts.alike(name, slot)?;
        self.locals.push(Local {
            name: name.clone(),
            slot,
            used: true,
            made: true,
        });
        Ok((self.locals.len() - 1, slot))
    }

    /// Brings a quantifier's variables into scope, and gives them and its guard.
    fn enter(&mut self, binding: &'a Binding) -> Result<(Vec<usize>, Formula)> {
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
}
