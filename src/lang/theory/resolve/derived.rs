//! The definitions that become hidden relations: those that use themselves, and those whose closure
//! is read. Each is resolved once, at its first use.

use super::errors::Result;
use super::resolver::{HIDDEN, ITSELF, Resolver};
use super::scope::{Frame, Scope};
use super::sentence::named_apart;
use super::sorts::Slot;
use crate::lang::syntax::Diagnostic;
use crate::lang::syntax::ast;
use crate::lang::theory::{
    Atom, Definition, Formula, Operator, Order, Origin, Recursion, Relation, Sentence, Term, Test,
    Value,
};

/// The most such definitions that may be in the middle of being resolved.
const DEPTH_LIMIT: usize = 16;

/// What a use needs to know of the relation.
#[derive(Clone)]
pub(super) struct Derived {
    /// [`ITSELF`] while its body is being resolved.
    pub relation: usize,
    pub slots: Vec<Slot>,
    pub given: bool,
}

impl<'r> Resolver<'r> {
    pub(super) fn derived(&mut self, definition: &'r ast::Definition) -> Result<Derived> {
        let name = &definition.name;
        if let Some(derived) = self.derived.get(&*name.text) {
            return Ok(derived.clone());
        }
        let unfinished = self.derived.values().filter(|own| own.relation == ITSELF);
        if unfinished.count() >= DEPTH_LIMIT {
            let message = format!("definitions pass the limit of {DEPTH_LIMIT} recursions in one");
            return Err(Diagnostic::limit(name.span, message));
        }

        // After an error, the next use must not take it for resolved.
        let sentence = self.body_of(definition);
        let unfinished = self.derived.remove(&*name.text);
        let sentence = sentence?;
        let slots = unfinished.map(|own| own.slots).unwrap_or_default();

        let recursion = self.recursion(definition, &sentence)?;
        let is_known = |atom: &&Atom| atom.relation == ITSELF || self.relation(atom.relation).given;
        let given = sentence.atoms().iter().all(is_known);
        self.hidden.push(Relation {
            given,
            origin: Origin::Defined(Box::new(Definition {
                sentence,
                recursion,
            })),
            ..Relation::new(name.text.clone(), slots.clone())
        });

        let derived = Derived {
            relation: HIDDEN + self.hidden.len() - 1,
            slots,
            given,
        };
        self.derived.insert(&name.text, derived.clone());
        Ok(derived)
    }

    /// The body, with a leading variable for each parameter.
    fn body_of(&mut self, definition: &'r ast::Definition) -> Result<Sentence> {
        let name = &definition.name;
        let mut scope = Scope::new(self, &[], name.span);
        let mut parameters = Vec::new();
        for (parameter, sort) in &definition.parameters {
            let variable = scope.declare(parameter, sort.as_ref())?;
            parameters.push((&*parameter.text, scope.use_variable(variable, parameter)));
        }

        let unfinished = Derived {
            relation: ITSELF,
            slots: scope.locals.iter().map(|local| local.slot).collect(),
            given: false,
        };
        scope.resolver.derived.insert(&name.text, unfinished);
        scope.frame = Some(Frame {
            name,
            parameters,
            outside: 0,
        });
        scope.parameters = definition.parameters.len();

        let body = scope.formula(&definition.body)?;
        for pair in std::mem::take(&mut scope.equalities) {
            scope.equate(pair)?;
        }

        let order = Vec::from_iter(0..scope.locals.len());
        Ok(Sentence {
            variables: named_apart(&scope.locals, &order, scope.parameters),
            leading: scope.parameters,
            origin: self.sources[name.span.file].place(name.span.start),
            ..Sentence::made(name.text.clone(), &[], 0, body)
        })
    }

    /// `None` if the definition does not use itself. An error if nothing shows that it ends.
    fn recursion(
        &self,
        definition: &ast::Definition,
        sentence: &Sentence,
    ) -> Result<Option<Recursion>> {
        let mut uses = sentence.atoms();
        uses.retain(|atom| atom.relation == ITSELF);
        if uses.is_empty() {
            return Ok(None);
        }

        let steps = self.steps(&sentence.body);
        let ends = |recursion: &Recursion| {
            let parameter = Term::Variable(recursion.position);
            uses.iter().all(|atom| {
                let argument = atom.args[recursion.position];
                let step = if recursion.descends {
                    [argument, parameter]
                } else {
                    [parameter, argument]
                };
                steps.contains(&step)
            })
        };
        let either_way = |position| [true, false].map(|descends| Recursion { position, descends });
        let found = (0..sentence.leading).flat_map(either_way).find(ends);

        found.map(Some).ok_or_else(|| {
            let name = &definition.name;
            let message = format!("the definition of `{}` may never end", name.text);
            Diagnostic::new(name.span, message).help(
                "move one whole-number argument the same way at every use, as with `i - 1` or \
                 `exists j where j < i`; for a path of steps of R, write `R+(a, b)`",
            )
        })
    }

    /// The pairs of terms of which a quantifier's guard makes the first the smaller. One of the two
    /// is that quantifier's variable, so the guard holds wherever both are in sight.
    fn steps(&self, body: &Formula) -> Vec<[Term; 2]> {
        let mut steps = Vec::new();
        body.walk(&mut |part| {
            let Formula::Quantified(inner) = part else {
                return;
            };
            let conjuncts = match &inner.guard {
                Formula::And(parts) => &parts[..],
                guard => std::slice::from_ref(guard),
            };
            let is_own = |term: &Term| {
                term.variable()
                    .is_some_and(|own| inner.variables.contains(&own))
            };

            for conjunct in conjuncts {
                if let Formula::Atom(atom) = conjunct
                    && let Origin::Test(test) = &self.relation(atom.relation).origin
                    && let Some(step) = ascending(test).map(|pair| pair.map(|at| atom.args[at]))
                    && step.iter().any(is_own)
                {
                    steps.push(step);
                }
            }
        });
        steps
    }
}

/// The places of two arguments of which the comparison makes the first the smaller.
fn ascending(test: &Test) -> Option<[usize; 2]> {
    let (left, left_shift) = shifted(&test.sides[0])?;
    let (right, right_shift) = shifted(&test.sides[1])?;

    // The comparison is of `left - right` with this.
    let gap = right_shift - left_shift;
    match test.order {
        Order::Less if gap <= 0.0 => Some([left, right]),
        Order::AtMost | Order::Equal if gap < 0.0 => Some([left, right]),
        Order::Greater if gap >= 0.0 => Some([right, left]),
        Order::AtLeast | Order::Equal if gap > 0.0 => Some([right, left]),
        _ => None,
    }
}

/// The place of the argument and the constant, if the value is their sum.
pub(super) fn shifted(value: &Value) -> Option<(usize, f64)> {
    let Value::Binary(operator, sides) = value else {
        return match *value {
            Value::Object(place) => Some((place, 0.0)),
            _ => None,
        };
    };
    let (rest, shift) = match (operator, &**sides) {
        (Operator::Plus, [rest, Value::Literal(shift)] | [Value::Literal(shift), rest]) => {
            (rest, *shift)
        }
        (Operator::Minus, [rest, Value::Literal(shift)]) => (rest, -shift),
        _ => return None,
    };
    shifted(rest).map(|(place, inner)| (place, inner + shift))
}
