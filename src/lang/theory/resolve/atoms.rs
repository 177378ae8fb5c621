//! Atoms, comparisons and their arguments.
//!
//! A comparison, and a closure, becomes an atom of a hidden relation. An argument such as `a + b`
//! becomes a variable that is quantified around its atom: `exists n where a + b = n. sum(x, y, n)`.

use super::definitions::{check_arity, uses_itself};
use super::derived::{Derived, shifted};
use super::errors::Result;
use super::resolver::{BareName, HIDDEN, ITSELF, NumberUse};
use super::scope::{Mention, Scope, substitute};
use super::sorts::Slot;
use crate::lang::syntax::ast::{Name, Operand, OperandKind};
use crate::lang::syntax::{Diagnostic, NESTING_LIMIT, Span};
use crate::lang::theory::{
    Atom, Constant, Formula, Order, Origin, Quantified, Quantifier, Relation, Term, Test, Value,
};

impl<'a> Scope<'a, '_> {
    fn mention(&mut self, term: Term, slot: Slot, name: Name) -> Value {
        self.mentions.push(Mention { term, slot, name });
        Value::Object(self.mentions.len() - 1)
    }

    fn constant(&mut self, name: Name) -> Value {
        let slot = self.resolver.sorts.open(name.span);
        // Until the sorts are settled, the constant's `sort` holds its slot.
        self.resolver.constants.push((
            Constant {
                name: name.text.clone(),
                sort: slot,
            },
            name.span,
        ));
        self.mention(
            Term::Constant(self.resolver.constants.len() - 1),
            slot,
            name,
        )
    }

    fn is_number(&self, name: &Name) -> bool {
        self.resolver
            .signature
            .find(name)
            .is_some_and(|index| self.resolver.signature.entries[index].relation.number)
    }

    /// What a name stands for. In order: a constant if it is quoted, a bound variable, a definition's
    /// parameter, a number with no arguments, and last an object or a free variable.
    fn named(&mut self, name: &'a Name) -> Result<Value> {
        self.resolver.grow(1 + name.text.len() / 16, self.span)?;
        if name.quoted {
            return Ok(self.constant(name.clone()));
        }

        // A definition cannot see the variables that are bound where it is used.
        let visible = &self.bound[self.frame.as_ref().map_or(0, |frame| frame.outside)..];
        let is_it = |&variable: &usize| self.locals[variable].name.text == name.text;
        if let Some(variable) = visible.iter().copied().rfind(is_it) {
            return Ok(self.use_variable(variable, name));
        }

        let mut parameters = self.frame.iter().flat_map(|frame| &frame.parameters);
        if let Some((_, value)) = parameters.find(|parameter| parameter.0 == name.text) {
            let value = value.clone();
            let mut size = 0;
            value.walk(&mut |_| size += 1);
            return self.resolver.grow(size, self.span).map(|()| value);
        }

        if self.is_scalar(name) {
            return self.call(name, &[]);
        }

        // A definition has no free variables, so there the name can only be that of a listed object.
        if let Some(frame) = &self.frame {
            if self.resolver.sorts.any_lists(&name.text) {
                return Ok(self.bare_object(name));
            }
            let message = format!(
                "`{}` is not a parameter of `{}`",
                name.text, frame.name.text
            );
            return Err(Diagnostic::new(name.span, message)
                .help("add it to the parameters, or quantify it; a constant needs quotes"));
        }

        let variable = match self.free.iter().copied().find(is_it) {
            Some(variable) => variable,
            None => {
                let variable = self.declare(name, None)?;
                self.free.push(variable);
                variable
            }
        };
        Ok(self.use_variable(variable, name))
    }

    fn is_scalar(&self, name: &Name) -> bool {
        let signature = &self.resolver.signature;
        signature.find(name).is_some_and(|index| {
            let relation = &signature.entries[index].relation;
            relation.number && relation.sorts.is_empty()
        })
    }

    pub(super) fn use_variable(&mut self, variable: usize, name: &Name) -> Value {
        self.locals[variable].used = true;
        self.mention(
            Term::Variable(variable),
            self.locals[variable].slot,
            name.clone(),
        )
    }

    /// An object named without quotes. Whether its sort lists it is checked once the sort is known.
    fn bare_object(&mut self, name: &Name) -> Value {
        let object = self.constant(name.clone());
        let slot = self.mentions[self.mentions.len() - 1].slot;
        self.resolver.bare_names.push(BareName {
            name: name.clone(),
            slot,
            is_object: true,
        });
        object
    }

    pub(super) fn value(&mut self, operand: &'a Operand) -> Result<Value> {
        let value = match &operand.form {
            OperandKind::Name(name) => return self.named(name),
            OperandKind::Literal(value) => Value::Literal(*value),
            OperandKind::Call(name, args) => {
                self.call(substitute(self.substitution, name), args)?
            }
            OperandKind::Binary(operator, sides) => Value::Binary(
                *operator,
                Box::new([self.number(&sides[0])?, self.number(&sides[1])?]),
            ),
        };
        // Definitions may put one term inside another, again and again.
        if self.frame.is_some() && value.height() > NESTING_LIMIT {
            return Err(Diagnostic::limit(
                operand.span,
                format!("this term passes the nesting limit of {NESTING_LIMIT} levels"),
            ));
        }
        self.resolver.grow(1, self.span).map(|()| value)
    }

    fn number(&mut self, operand: &'a Operand) -> Result<Value> {
        let value = self.value(operand)?;
        self.require_number(&value, operand.span);
        Ok(value)
    }

    fn require_number(&mut self, value: &Value, span: Span) {
        if let Value::Object(mention) = *value {
            self.resolver
                .numbers
                .push((self.mentions[mention].slot, span, NumberUse::Operand));
        }
    }

    fn call(&mut self, name: &Name, args: &'a [Operand]) -> Result<Value> {
        let signature = &self.resolver.signature;
        match args {
            _ if self.is_number(name) => {
                let relation =
                    self.resolver
                        .signature
                        .apply(name, args.len(), &mut self.resolver.sorts)?;
                let slots = self.resolver.signature.entries[relation]
                    .relation
                    .sorts
                    .clone();
                Ok(Value::Read(relation, self.arguments(args, &slots)?))
            }
            [only] if name.text == "abs" => Ok(Value::Absolute(Box::new(self.number(only)?))),
            _ if name.text == "abs" && signature.find(name).is_none() => {
                let message = format!("`abs` takes 1 argument, not {}", args.len());
                Err(Diagnostic::new(name.span, message).help("a distance is `abs(a - b)`"))
            }
            _ if signature.find(name).is_some() => Err(Diagnostic::new(
                name.span,
                format!("`{}` is true or false, and not a number", name.text),
            )
            .help(
                "between formulas write `<->` or `xor`; known values are declared with `number`",
            )),
            _ => {
                let numbers = signature
                    .entries
                    .iter()
                    .filter(|entry| entry.relation.number)
                    .map(|entry| entry.relation.name());
                Err(Diagnostic::new(
                    name.span,
                    format!("`{}` is not a `number` relation", name.text),
                )
                .help(
                    "there are no other functions: declare known values with `number`, and \
                     between formulas write `<->` or `xor`",
                )
                .suggest(&name.text, numbers.chain(["abs"])))
            }
        }
    }

    /// Whether the value is an object of the `wanted` sort as it stands. If not, it must be a
    /// number that names one.
    pub(super) fn fit(&mut self, value: &Value, span: Span, wanted: Slot) -> Result<bool> {
        match value {
            &Value::Object(mention)
                if !self
                    .resolver
                    .sorts
                    .are_distinct_number_sorts(self.mentions[mention].slot, wanted) =>
            {
                let Mention { slot, name, .. } = &self.mentions[mention];
                self.resolver
                    .sorts
                    .unify(name, *slot, wanted)
                    .map(|()| true)
            }
            _ => {
                self.resolver
                    .numbers
                    .push((wanted, span, NumberUse::Argument));
                Ok(false)
            }
        }
    }

    fn arguments(&mut self, written: &'a [Operand], slots: &[Slot]) -> Result<Vec<Value>> {
        let argument = |(arg, &wanted): (&'a Operand, &Slot)| {
            let mut value = self.value(arg)?;
            // A number that the sort lists is a constant, which spares `P(3)` a quantifier.
            if let Value::Literal(number) = value
                && self
                    .resolver
                    .sorts
                    .members_of(wanted)
                    .is_some_and(|members| members.contains(&number.to_string()))
            {
                value = self.constant(Name {
                    text: number.to_string(),
                    quoted: true,
                    span: arg.span,
                });
            }
            self.fit(&value, arg.span, wanted).map(|_| value)
        };
        written.iter().zip(slots).map(argument).collect()
    }

    fn hide(&mut self, relation: Relation) -> usize {
        self.resolver.hidden.push(relation);
        HIDDEN + self.resolver.hidden.len() - 1
    }

    /// The atom of a comparison. Its arguments are the objects that it mentions, from left to
    /// right.
    fn test(&mut self, order: Order, mut sides: [Value; 2]) -> Formula {
        let mut args = Vec::new();
        let mut slots = Vec::new();

        // Until here a `Value::Object` is the number of a mention. From here it is a place in `args`.
        let mut to_argument = |value: &mut Value| {
            let Value::Object(number) = value else { return };
            let Mention { term, slot, .. } = self.mentions[*number];
            *number = args
                .iter()
                .position(|&known| known == term)
                .unwrap_or_else(|| {
                    args.push(term);
                    slots.push(slot);
                    args.len() - 1
                });
        };
        for side in &mut sides {
            side.transform(&mut to_argument);
        }

        let relation = self.hide(Relation {
            given: true,
            origin: Origin::Test(Test { order, sides }),
            ..Relation::new("a comparison".to_owned(), slots)
        });
        Formula::Atom(Atom { relation, args })
    }

    pub(super) fn compare(&mut self, order: Order, written: &'a [Operand; 2]) -> Result<Formula> {
        let sides = [self.value(&written[0])?, self.value(&written[1])?];
        self.related(order, sides, written.each_ref().map(|side| side.span))
    }

    fn related(&mut self, order: Order, sides: [Value; 2], spans: [Span; 2]) -> Result<Formula> {
        let (Order::Equal | Order::Unequal, &[Value::Object(a), Value::Object(b)]) =
            (order, &sides)
        else {
            sides
                .iter()
                .zip(spans)
                .for_each(|(side, span)| self.require_number(side, span));
            return Ok(self.test(order, sides));
        };
        // Whole numbers of two sorts may be compared, so their sorts must first be found from the
        // rest of the sentence.
        let sorts = &self.resolver.sorts;
        let listed_sorts = sorts.members.iter().flatten().count() + sorts.open_ranges.len();
        if listed_sorts > 1 {
            self.equalities.push([a, b])
        } else {
            self.equate([a, b])?
        }
        let same = Formula::Equal(self.mentions[a].term, self.mentions[b].term);
        Ok(if order == Order::Equal {
            same
        } else {
            same.negated()
        })
    }

    pub(super) fn equate(&mut self, [a, b]: [usize; 2]) -> Result<()> {
        let sorts = &mut self.resolver.sorts;
        let a = &self.mentions[a];
        let b = &self.mentions[b];
        if sorts.are_distinct_number_sorts(a.slot, b.slot) {
            Ok(())
        } else {
            sorts.unify(&b.name, b.slot, a.slot)
        }
    }

    fn distinct(&mut self, written: &'a [Operand]) -> Result<Formula> {
        let values = written
            .iter()
            .map(|arg| self.value(arg))
            .collect::<Result<Vec<_>>>()?;
        let mut pairs = Vec::new();
        for (a, b) in (0..values.len()).flat_map(|b| (0..b).map(move |a| (a, b))) {
            self.resolver.grow(4, self.span)?;
            pairs.push(self.related(
                Order::Unequal,
                [values[a].clone(), values[b].clone()],
                [written[a].span, written[b].span],
            )?);
        }
        Ok(Formula::all(pairs))
    }

    /// With `closure`, an atom of the relation's closure.
    pub(super) fn atom(
        &mut self,
        name: &'a Name,
        written: &'a [Operand],
        closure: bool,
    ) -> Result<Formula> {
        let name = substitute(self.substitution, name);
        let (mut relation, slots) = match self.resolver.definitions.get(&*name.text) {
            Some(&definition) => {
                check_arity(name, definition, written.len())?;
                if !closure && !uses_itself(definition) {
                    return self.defined(name, definition, written);
                }
                let derived = self.resolver.derived(definition)?;
                self.check_derived_use(name, &derived, closure)?;
                (derived.relation, derived.slots)
            }
            None if !closure && self.is_built_in_distinct(name) => return self.distinct(written),
            None => {
                let resolver = &mut *self.resolver;
                let relation =
                    resolver
                        .signature
                        .apply(name, written.len(), &mut resolver.sorts)?;
                self.check_use(name, relation)?;
                (relation, self.resolver.relation(relation).sorts.clone())
            }
        };
        if closure {
            self.check_closure(name, &slots)?;
        }
        self.resolver.grow(name.text.len() / 16, self.span)?;

        let mut values = self.arguments(written, &slots)?;
        if closure {
            relation = self.closure_of(name, relation, &mut values, &slots);
        }

        // A guard has no quantifier, so there an atom with a computed argument becomes a test.
        let is_computed = |(value, &slot): (&Value, &Slot)| self.as_term(value, slot).is_none();
        if self.in_guard && values.iter().zip(&slots).any(is_computed) {
            let sides = [Value::Read(relation, values), Value::Literal(1.0)];
            return Ok(self.test(Order::Equal, sides));
        }
        self.atom_at(relation, values, slots, written)
    }

    /// A theory that declares nothing may have a relation of this name, though not in a guard.
    fn is_built_in_distinct(&self, name: &Name) -> bool {
        let signature = &self.resolver.signature;
        name.text == "distinct"
            && if signature.closed {
                signature.find(name).is_none()
            } else {
                self.in_guard
            }
    }

    /// Refuses a relation that cannot stand here as an atom.
    fn check_use(&self, name: &Name, relation: usize) -> Result<()> {
        let relation = &self.resolver.signature.entries[relation].relation;
        let Name { text, span, .. } = name;

        if relation.number {
            let message = format!("`{text}` is a number, and not true or false");
            return Err(
                Diagnostic::new(*span, message).help(format!("compare it, as in `{text}(…) > 0`"))
            );
        }
        if self.in_guard && !relation.given {
            let message = format!("a guard cannot read the beliefs of `{text}`");
            return Err(Diagnostic::new(*span, message)
                .label("not a `given` relation")
                .help(
                    "declare it with `given` if it holds known facts, or move it after the dot as \
                     a premise",
                ));
        }
        Ok(())
    }

    fn check_derived_use(&self, name: &Name, derived: &Derived, closure: bool) -> Result<()> {
        let Name { text, span, .. } = name;
        if closure && derived.relation == ITSELF {
            let message = format!("the definition of `{text}` uses its own closure");
            return Err(Diagnostic::new(*span, message)
                .help("define one step, and put `+` after its name where it is used"));
        }
        if self.in_guard && !derived.given {
            let message = format!("a guard cannot read `{text}`, which is not known beforehand");
            return Err(Diagnostic::new(*span, message).help("move it after the dot"));
        }
        Ok(())
    }

    fn check_closure(&mut self, name: &Name, slots: &[Slot]) -> Result<()> {
        if slots.len() != 2 || self.resolver.sorts.unify(name, slots[0], slots[1]).is_err() {
            return Err(
                Diagnostic::new(name.span, format!("`{}` has no closure", name.text))
                    .help("`R+` needs a relation of two arguments, both of one sort"),
            );
        }
        Ok(())
    }

    /// The term that `value` is, unless it must be computed or converted to the sort of `slot`.
    fn as_term(&self, value: &Value, slot: Slot) -> Option<Term> {
        let Value::Object(mention) = *value else {
            return None;
        };
        let mention = &self.mentions[mention];
        (!self
            .resolver
            .sorts
            .are_distinct_number_sorts(mention.slot, slot))
        .then_some(mention.term)
    }

    /// The hidden relation for `R+`. If both `ends` are one object, it takes just one: the objects
    /// that lie on cycles are found in linear time, and the pairs that paths join are not.
    fn closure_of(
        &mut self,
        name: &Name,
        relation: usize,
        ends: &mut Vec<Value>,
        slots: &[Slot],
    ) -> usize {
        let [from, to] = [0, 1].map(|end| self.as_term(&ends[end], slots[end]));
        if from.is_some() && from == to {
            ends.truncate(1);
        }

        if relation < HIDDEN {
            self.resolver.closures.push((relation, name.span));
        }
        let edges = self.resolver.relation(relation);
        let paths = Relation {
            given: edges.given,
            origin: Origin::Paths(relation),
            ..Relation::new(format!("{}+", edges.name()), slots[..ends.len()].to_vec())
        };
        self.hide(paths)
    }

    /// In `define carry(i): A(i - 1, a) …`, nothing else may say that `i` is a place.
    fn note_fallback_sort(&mut self, value: &Value, wanted: Slot) {
        if let Some((mention, _)) = shifted(value)
            && let Mention { term, slot, name } = &self.mentions[mention]
            && term.variable().is_some_and(|own| own < self.parameters)
        {
            self.resolver
                .fallback_sorts
                .push((name.clone(), *slot, wanted));
        }
    }

    /// A computed argument gets a variable: `P(x + 1)` is `exists n where x + 1 = n. P(n)`.
    fn atom_at(
        &mut self,
        relation: usize,
        values: Vec<Value>,
        slots: Vec<Slot>,
        written: &[Operand],
    ) -> Result<Formula> {
        let mut args = Vec::new();
        let mut computed = Vec::new();
        for ((value, slot), arg) in values.into_iter().zip(slots).zip(written) {
            if let Some(term) = self.as_term(&value, slot) {
                args.push(term);
                continue;
            }

            self.note_fallback_sort(&value, slot);

            let name = Name {
                text: "n".to_owned(),
                quoted: false,
                span: arg.span,
            };
            let (variable, slot) = self.make_variable(&name, slot)?;
            let own = self.mention(Term::Variable(variable), slot, name);
            computed.push((variable, self.test(Order::Equal, [value, own])));
            args.push(Term::Variable(variable));
        }

        let mut formula = Formula::Atom(Atom { relation, args });
        for (variable, guard) in computed {
            formula = Formula::Quantified(Box::new(Quantified {
                quantifier: Quantifier::Exists,
                variables: vec![variable],
                guard,
                body: formula,
            }));
        }
        Ok(formula)
    }
}
