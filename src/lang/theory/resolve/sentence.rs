//! One sentence: its leading variables and their guard, its body, and the warnings about them.

use rustc_hash::FxHashSet;

use super::errors::Result;
use super::resolver::{BareName, Resolver};
use super::scope::{Local, Scope, Substitution};
use crate::lang::syntax::ast::{Expr, Name};
use crate::lang::theory::{Attributes, Constant, Formula, Quantifier, Sentence, Term, Variable};

/// A formula without the `forall`s that it begins with.
struct Matrix {
    guard: Formula,
    body: Formula,
    /// The variables of those `forall`s that came from a definition.
    unfolded: Vec<usize>,
}

impl Resolver<'_> {
    /// The sentence that `expr` states, still without name, group or text.
    pub(super) fn sentence(
        &mut self,
        name: &Name,
        expr: &Expr,
        substitution: &Substitution,
    ) -> Result<Sentence> {
        let mut scope = Scope::new(self, substitution, name.span);
        let Matrix {
            mut guard,
            mut body,
            unfolded,
        } = scope.matrix(expr)?;
        for pair in std::mem::take(&mut scope.equalities) {
            scope.equate(pair)?;
        }

        let objects = scope.read_objects([&mut guard, &mut body]);
        scope.warn(name);
        scope.warn_of_negation(name, &guard, &body);
        scope.note_words();

        // The leading variables come first.
        let Scope {
            locals,
            bound,
            free,
            ..
        } = scope;
        let mut order = [bound, free, unfolded].concat();
        let leading = order.len();
        let inner: Vec<usize> = (0..locals.len())
            .filter(|local| !order.contains(local) && !objects.contains(local))
            .collect();
        order.extend(inner);

        let mut place = vec![0; locals.len()];
        for (new, &old) in order.iter().enumerate() {
            place[old] = new;
        }
        guard.renumber(&place);
        body.renumber(&place);

        Ok(Sentence {
            name: String::new(),
            group: String::new(),
            variables: named_apart(&locals, &order, leading),
            leading,
            determined: 0,
            attributes: Attributes::default(),
            guard,
            body,
            text: Default::default(),
            origin: self.sources[name.span.file].place(name.span.start),
        })
    }
}

/// The `locals` in `order`, renamed where they must be: reports tell the leading variables apart by
/// name, and in print no variable may capture another.
pub(super) fn named_apart(locals: &[Local], order: &[usize], leading: usize) -> Vec<Variable> {
    let written = locals.iter().filter(|local| !local.made);
    let mut taken: FxHashSet<String> = written.map(|local| local.name.text.clone()).collect();

    let mut variables: Vec<Variable> = Vec::new();
    for (index, &old) in order.iter().enumerate() {
        let local = &locals[old];
        let own = &local.name.text;
        let repeats = index < leading && variables.iter().any(|other| other.name == *own);

        let name = if local.made || repeats {
            let primed = (0..4).map(|primes| own.clone() + &"'".repeat(primes));
            let numbered = (index..).map(|number| format!("{own}{number}"));
            primed
                .chain(numbered)
                .find(|name| taken.insert(name.clone()))
                .expect("there is no end to the numbers")
        } else {
            own.clone()
        };
        variables.push(Variable {
            name,
            sort: local.slot,
        });
    }
    variables
}

impl<'a> Scope<'a, '_> {
    fn matrix(&mut self, mut expr: &'a Expr) -> Result<Matrix> {
        let mut guards = Vec::new();
        while let Expr::Quantified(binding) = expr
            && binding.quantifier == Quantifier::Forall
        {
            guards.push(self.enter(binding)?.1);
            expr = &binding.body;
        }

        // A definition may begin with `forall`.
        let mut body = self.formula(expr)?;
        let mut unfolded = Vec::new();
        while let Formula::Quantified(inner) = &mut body
            && inner.quantifier == Quantifier::Forall
        {
            unfolded.append(&mut inner.variables);
            guards.push(inner.guard.take());
            body = inner.body.take();
        }

        guards.retain(|guard| *guard != Formula::Const(true));
        Ok(Matrix {
            guard: Formula::all(guards),
            body,
            unfolded,
        })
    }

    /// Records the free variables that the data may show to have been meant as objects.
    fn note_words(&mut self) {
        for &variable in &self.free {
            let Local { name, slot, .. } = &self.locals[variable];

            // `x` and `y2` are variables, whatever the objects are called.
            let letters = name.text.chars().filter(|c| c.is_alphabetic()).count();
            if letters > 1 || name.text.starts_with(char::is_uppercase) {
                let place = self.resolver.sources[name.span.file].place(name.span.start);
                let word = Variable {
                    name: name.text.clone(),
                    sort: *slot,
                };
                self.resolver.words.push((place, word));
            }
        }
    }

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
        let (variable, cure) = match body {
            Formula::Not(part) if matches!(**part, Formula::Implies(..) | Formula::Iff(..)) => (
                self.free.first().copied(),
                "to say that the rule has an exception, write `!forall",
            ),
            Formula::Implies(premise, _) if !self.free.is_empty() => (
                self.only_under_negation(premise, guard, body),
                "to say that there is none, write `!exists",
            ),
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

    /// A free variable that the sentence mentions only within one negated conjunct of its `premise`.
    fn only_under_negation(
        &self,
        premise: &Formula,
        guard: &Formula,
        body: &Formula,
    ) -> Option<usize> {
        let uses = |formula: &Formula, variable| {
            formula
                .terms()
                .iter()
                .filter(|&&term| term == Term::Variable(variable))
                .count()
        };
        let only_in = |part: &Formula| {
            let is_within =
                |&v: &usize| uses(part, v) > 0 && uses(part, v) == uses(body, v) + uses(guard, v);
            self.free.iter().copied().find(is_within)
        };

        let conjuncts = match premise {
            Formula::And(parts) => &parts[..],
            _ => std::slice::from_ref(premise),
        };
        conjuncts
            .iter()
            .filter(|part| matches!(part, Formula::Not(inner) if !inner.atoms().is_empty()))
            .find_map(only_in)
    }
}
