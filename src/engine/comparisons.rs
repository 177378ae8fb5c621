//! What the comparisons of unknown numbers mean, in linear arithmetic.
//!
//! To the grounder each is a free atom. Here that atom is tied to bounds on sums of the unknowns.
//! What is not linear becomes one more unknown, which allows more than the numbers do. So "no world"
//! is always right, and a world must be confirmed.

use std::collections::BTreeMap;
use std::fmt;

use num_traits::{One, Signed, Zero};

use crate::data::instance::{GroundAtom, Instance};
use crate::data::structure::Number;
use crate::ground::Clauses;
use crate::lang::theory::{Operator, Origin, Test, Value};
use crate::logic::sat::Literal;
use crate::logic::sat::arithmetic::{Arithmetic, Bounds, Linear, Rational, decimal};

/// Why the solver's numbers may not bear out its world.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Inexact {
    Product,
    Division,
    Lookup,
    Rounding,
}

impl fmt::Display for Inexact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Product => "a product of two unknown numbers is not linear",
            Self::Division => "`div` and `mod` of unknown numbers are not linear",
            Self::Lookup => "an argument that is computed from unknown numbers is not linear",
            Self::Rounding => {
                "the numbers that were found are lost to rounding in double precision"
            }
        })
    }
}

/// The arithmetic of a ground theory.
pub(super) struct Comparisons {
    pub bounds: Bounds,
    /// The atoms of `number` relations that the comparisons read.
    pub unknowns: BTreeMap<GroundAtom, Linear>,
    pub nonlinear: Option<Inexact>,
}

enum Term {
    /// Computed as the evaluator would. NaN stands for no value.
    Known(f64),
    Unknown(Linear),
    /// It may or may not have a value, so its comparison stays a free atom.
    Opaque,
}

impl Term {
    fn has_no_value(&self) -> bool {
        matches!(self, Self::Known(value) if value.is_nan())
    }

    fn linear(self) -> Option<Linear> {
        match self {
            Self::Known(value) => decimal(value).map(Linear::constant),
            Self::Unknown(linear) => Some(linear),
            Self::Opaque => None,
        }
    }
}

/// A function that is not linear, with its arguments. Equal ones share an unknown.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Application {
    Absolute(Linear),
    Product([Linear; 2]),
    Quotient(Linear, Rational),
    /// An atom of facts that nothing fixes, as 0 or 1.
    Indicator(GroundAtom),
}

/// The objects that a comparison is about, and their sorts.
#[derive(Clone, Copy)]
struct Arguments<'a> {
    objects: &'a [u32],
    sorts: &'a [usize],
}

struct Encoder<'a, 'b> {
    instance: &'a Instance<'a>,
    ground: &'a mut Clauses<'b>,
    arithmetic: Arithmetic,
    unknowns: BTreeMap<GroundAtom, Linear>,
    applications: BTreeMap<Application, Linear>,
    nonlinear: Option<Inexact>,
}

/// Gives every open comparison in `ground` its meaning. `None` if the theory has none.
pub(super) fn encode(instance: &Instance<'_>, ground: &mut Clauses<'_>) -> Option<Comparisons> {
    if !instance.theory.has_open_comparisons() {
        return None;
    }

    let atoms = ground.atoms.clone();
    let mut encoder = Encoder {
        instance,
        ground,
        arithmetic: Arithmetic::default(),
        unknowns: BTreeMap::new(),
        applications: BTreeMap::new(),
        nonlinear: None,
    };
    for (atom, var) in atoms {
        let relation = &instance.theory.relations[atom.relation];
        if let Origin::OpenTest(test) = &relation.origin {
            let arguments = Arguments {
                objects: &instance.args(atom),
                sorts: &relation.sorts,
            };
            encoder.define(Literal::new(var, true), test, arguments);
        }
    }

    Some(Comparisons {
        bounds: encoder.arithmetic.finish(&mut encoder.ground.constraints),
        unknowns: encoder.unknowns,
        nonlinear: encoder.nonlinear,
    })
}

impl Encoder<'_, '_> {
    /// Makes `atom` hold just when the comparison does.
    fn define(&mut self, atom: Literal, test: &Test, arguments: Arguments<'_>) {
        let [left, right] = test.sides.each_ref().map(|side| self.term(side, arguments));
        if left.has_no_value() || right.has_no_value() {
            return self.require([!atom]);
        }
        let Some((left, right)) = left.linear().zip(right.linear()) else {
            return;
        };

        let below = self.is_negative(&left.minus(&right));
        let above = self.is_negative(&right.minus(&left));
        let [if_below, if_equal, if_above] =
            test.order.allows().map(|is_allowed| atom.flip(!is_allowed));
        self.require([!below, if_below]);
        self.require([!above, if_above]);
        self.require([below, above, if_equal]);
    }

    fn term(&mut self, value: &Value, arguments: Arguments<'_>) -> Term {
        match value {
            &Value::Literal(value) => Term::Known(value),
            &Value::Object(place) => {
                let domain = &self.instance.domains[arguments.sorts[place]];
                let name = domain.name(arguments.objects[place] as usize);
                Term::Known(name.parse().unwrap_or(f64::NAN))
            }
            Value::Read(relation, args) => self.read(*relation, args, arguments),
            Value::Absolute(part) => match self.term(part, arguments) {
                Term::Known(value) => Term::Known(value.abs()),
                Term::Unknown(value) => Term::Unknown(self.absolute(value)),
                Term::Opaque => Term::Opaque,
            },
            Value::Binary(operator, sides) => {
                let [left, right] = sides.each_ref().map(|side| self.term(side, arguments));
                self.binary(*operator, left, right)
            }
        }
    }

    fn read(&mut self, index: usize, args: &[Value], arguments: Arguments<'_>) -> Term {
        let instance = self.instance;
        let relation = &instance.theory.relations[index];

        let mut objects = Vec::new();
        for (arg, &sort) in args.iter().zip(&relation.sorts) {
            let object = match *arg {
                Value::Object(place) if arguments.sorts[place] == sort => {
                    Some(arguments.objects[place])
                }
                _ => match self.term(arg, arguments) {
                    Term::Known(number) => object_with_value(instance, sort, number),
                    _ => return self.opaque(Inexact::Lookup),
                },
            };
            let Some(object) = object else {
                return Term::Known(f64::NAN);
            };
            objects.push(object);
        }

        let atom = instance.atom(index, &objects);
        if relation.unknown {
            let entry = self.unknowns.entry(atom);
            Term::Unknown(entry.or_insert_with(|| self.arithmetic.unknown()).clone())
        } else if relation.given {
            Term::Known(instance.tables[index].raw(&objects))
        } else if relation.is_hidden() {
            self.opaque(Inexact::Lookup)
        } else {
            Term::Unknown(self.indicator(atom))
        }
    }

    fn binary(&mut self, operator: Operator, left: Term, right: Term) -> Term {
        if let (&Term::Known(left), &Term::Known(right)) = (&left, &right) {
            let sides = [left, right].map(Number::Literal);
            let [value] = Number::Binary(operator, Box::new(sides)).at(&[]);
            return Term::Known(value);
        }
        if left.has_no_value() || right.has_no_value() {
            return Term::Known(f64::NAN);
        }
        let Some((left, right)) = left.linear().zip(right.linear()) else {
            return Term::Opaque;
        };

        Term::Unknown(match (operator, right.as_constant()) {
            (Operator::Plus, _) => left.plus(&right),
            (Operator::Minus, _) => left.minus(&right),
            (Operator::Times, _) => self.product(left, right),
            (Operator::Div | Operator::Mod, None) => return self.opaque(Inexact::Division),
            (_, Some(divisor)) if divisor.is_zero() => return Term::Known(f64::NAN),
            (Operator::Div, Some(divisor)) => self.quotient(&left, divisor),
            (Operator::Mod, Some(divisor)) => {
                left.minus(&self.quotient(&left, divisor).times(divisor))
            }
        })
    }

    fn product(&mut self, left: Linear, right: Linear) -> Linear {
        match (left.as_constant(), right.as_constant()) {
            (Some(factor), _) => right.times(factor),
            (_, Some(factor)) => left.times(factor),
            _ => {
                self.nonlinear.get_or_insert(Inexact::Product);
                let mut factors = [left, right];
                factors.sort();
                self.apply(Application::Product(factors), |_, _| {})
            }
        }
    }

    /// It is within 1 below the true ratio. That it is a whole number cannot be said.
    fn quotient(&mut self, dividend: &Linear, divisor: &Rational) -> Linear {
        self.nonlinear.get_or_insert(Inexact::Division);
        self.apply(
            Application::Quotient(dividend.clone(), divisor.clone()),
            |encoder, quotient| {
                let fraction = dividend.times(&divisor.recip()).minus(quotient);
                let is_negative = encoder.is_negative(&fraction);
                let is_below_one =
                    encoder.is_negative(&fraction.minus(&Linear::constant(Rational::one())));
                encoder.require([!is_negative]);
                encoder.require([is_below_one]);
            },
        )
    }

    fn absolute(&mut self, value: Linear) -> Linear {
        if let Some(constant) = value.as_constant() {
            return Linear::constant(constant.abs());
        }

        // |a − b| and |b − a| are one number.
        let negated = value.negated();
        self.apply(
            Application::Absolute(value.clone().min(negated.clone())),
            |encoder, absolute| {
                let is_negative = encoder.is_negative(&value);
                encoder.equal_if(is_negative, absolute, &negated);
                encoder.equal_if(!is_negative, absolute, &value);
            },
        )
    }

    fn indicator(&mut self, atom: GroundAtom) -> Linear {
        self.apply(Application::Indicator(atom), |encoder, number| {
            let holds = encoder.ground.literal(atom);
            encoder.equal_if(holds, number, &Linear::constant(Rational::one()));
            encoder.equal_if(!holds, number, &Linear::default());
        })
    }

    /// The unknown that stands for `application`. If it is new, `describe` says what is known of it.
    fn apply(
        &mut self,
        application: Application,
        describe: impl FnOnce(&mut Self, &Linear),
    ) -> Linear {
        if let Some(known) = self.applications.get(&application) {
            return known.clone();
        }
        let unknown = self.arithmetic.unknown();
        describe(self, &unknown);
        self.applications.insert(application, unknown.clone());
        unknown
    }

    fn opaque(&mut self, reason: Inexact) -> Term {
        self.nonlinear.get_or_insert(reason);
        Term::Opaque
    }

    fn equal_if(&mut self, condition: Literal, a: &Linear, b: &Linear) {
        for difference in [a.minus(b), b.minus(a)] {
            let is_negative = self.is_negative(&difference);
            self.require([!condition, !is_negative]);
        }
    }

    fn is_negative(&mut self, value: &Linear) -> Literal {
        self.arithmetic
            .is_negative(value, &mut self.ground.constraints)
    }

    fn require<const N: usize>(&mut self, clause: [Literal; N]) {
        self.ground.constraints.require(1, clause);
    }
}

/// The object of a sort of whole numbers that is `number`, if it has one.
fn object_with_value(instance: &Instance<'_>, sort: usize, number: f64) -> Option<u32> {
    let theory = instance.theory;
    let open = theory
        .is_open_range(sort)
        .then(|| (0, instance.size(sort) as i64 - 1));
    let (low, high) = theory.range(sort).or(open)?;
    if number.fract() != 0.0 || !(low as f64..=high as f64).contains(&number) {
        return None;
    }

    // The objects are in their order, unless the facts name them in another.
    let in_order = (number - low as f64) as usize;
    let mut objects = std::iter::once(in_order).chain(0..instance.size(sort));
    let object =
        objects.find(|&object| instance.domains[sort].name(object).parse() == Ok(number))?;
    Some(object as u32)
}
