//! Comparisons in TPTP's typed form, with its reals.
//!
//! Objects stay of the one type `$i`. A term that TPTP has no function for, or that may have no
//! value, becomes a variable with a condition. Where that cannot be met, the comparison is false.

use super::text::{all, spell};
use crate::base::option;
use crate::lang::theory::{Notation, Operator, Order, Origin, Relation, Value};
use crate::{Error, Result, Theory};

/// A real needs a point, or it would be an integer. cvc5 does not read exponents.
pub(super) fn real(number: f64) -> String {
    if number.fract() == 0.0 {
        format!("{number:.1}")
    } else {
        number.to_string()
    }
}

/// Writes one comparison.
pub(super) struct Numbers<'a> {
    theory: &'a Theory,
    sort_predicates: &'a [String],
    value_function: &'a str,
    /// With their types.
    variables: Vec<String>,
    conditions: Vec<String>,
}

fn no_closures() -> Error {
    Error::theory(
        "this rule has a closure or a recursion, which TPTP's first-order logic cannot state",
    )
    .help(format!("leave it out with {}", option("only")))
}

impl<'a> Numbers<'a> {
    pub fn new(theory: &'a Theory, sort_predicates: &'a [String], value_function: &'a str) -> Self {
        Self {
            theory,
            sort_predicates,
            value_function,
            variables: Vec::new(),
            conditions: Vec::new(),
        }
    }

    /// An atom of a hidden relation.
    pub fn comparison(mut self, hidden: &Relation, args: &[String]) -> Result<String> {
        let Origin::Test(test) = &hidden.origin else {
            return Err(no_closures());
        };
        let left = self.term(&test.sides[0], hidden, args)?;
        let right = self.term(&test.sides[1], hidden, args)?;
        self.conditions.push(match test.order {
            Order::Equal => format!("({left} = {right})"),
            Order::Unequal => format!("({left} != {right})"),
            Order::Less => format!("$less({left}, {right})"),
            Order::AtMost => format!("$lesseq({left}, {right})"),
            Order::Greater => format!("$greater({left}, {right})"),
            Order::AtLeast => format!("$greatereq({left}, {right})"),
        });

        let body = all(self.conditions);
        Ok(if self.variables.is_empty() {
            body
        } else {
            format!("? [{}] : {body}", self.variables.join(", "))
        })
    }

    fn variable(&mut self, of_type: &str) -> String {
        let name = format!("N{}", self.variables.len() + 1);
        self.variables.push(format!("{name}: {of_type}"));
        name
    }

    /// A variable that is `then` if the condition holds, and else `otherwise`.
    fn choice(&mut self, condition: &str, then: &str, otherwise: &str) -> String {
        let name = self.variable("$real");
        self.conditions.push(format!(
            "(({condition} & {name} = {then}) | (~ {condition} & {name} = {otherwise}))"
        ));
        name
    }

    fn term(&mut self, value: &Value, hidden: &Relation, args: &[String]) -> Result<String> {
        Ok(match value {
            &Value::Literal(number) => real(number),
            &Value::Object(place) => format!("{}({})", self.value_function, args[place]),
            Value::Read(relation, own) => {
                self.read(&self.theory.relations[*relation], own, hidden, args)?
            }
            Value::Absolute(part) => {
                let part = self.term(part, hidden, args)?;
                self.choice(
                    &format!("$less({part}, 0.0)"),
                    &format!("$uminus({part})"),
                    &part,
                )
            }
            Value::Binary(operator, sides) => {
                let left = self.term(&sides[0], hidden, args)?;
                let right = self.term(&sides[1], hidden, args)?;
                self.binary(*operator, &left, &right)
            }
        })
    }

    fn binary(&mut self, operator: Operator, left: &str, right: &str) -> String {
        let quotient = format!("$floor($quotient({left}, {right}))");
        if matches!(operator, Operator::Div | Operator::Mod) {
            self.conditions.push(format!("({right} != 0.0)"));
        }
        match operator {
            Operator::Plus => format!("$sum({left}, {right})"),
            Operator::Minus => format!("$difference({left}, {right})"),
            Operator::Times => format!("$product({left}, {right})"),
            Operator::Div => quotient,
            Operator::Mod => format!("$difference({left}, $product({right}, {quotient}))"),
        }
    }

    fn read(
        &mut self,
        relation: &Relation,
        own: &[Value],
        hidden: &Relation,
        args: &[String],
    ) -> Result<String> {
        if relation.is_hidden() {
            return Err(no_closures());
        }

        let mut objects = Vec::new();
        for (arg, &sort) in own.iter().zip(&relation.sorts) {
            objects.push(match *arg {
                Value::Object(place) if hidden.sorts[place] == sort => args[place].clone(),
                _ => {
                    let number = self.term(arg, hidden, args)?;
                    self.object_with_value(sort, &number)
                }
            });
        }

        let atom = Notation::applied(&spell(relation.name(), '\''), &objects);
        Ok(if relation.number {
            atom
        } else {
            self.choice(&atom, "1.0", "0.0")
        })
    }

    fn object_with_value(&mut self, sort: usize, number: &str) -> String {
        let object = self.variable("$i");
        let is_of_sort = self
            .sort_predicates
            .get(sort)
            .map(|sort| format!("{sort}({object})"));
        self.conditions.extend(is_of_sort);
        self.conditions
            .push(format!("({}({object}) = {number})", self.value_function));
        object
    }
}
