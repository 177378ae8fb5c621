//! Arithmetic. Each comparison in a theory becomes a hidden `given` relation, of the objects that
//! it speaks of.

pub(crate) use crate::lang::syntax::ast::{Operator, Order};

/// A number that depends on the arguments of a [`Test`].
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Literal(f64),
    /// The argument at this place: an object, which is a number if its sort is of whole numbers.
    Object(usize),
    /// An atom of a `number` relation; or of a `given` one, as 0 or 1.
    Read(usize, Vec<Value>),
    Absolute(Box<Value>),
    Binary(Operator, Box<[Value; 2]>),
}

/// A comparison. It is false where a side has no value, as after a division by 0.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Test {
    pub order: Order,
    pub sides: [Value; 2],
}

impl Value {
    pub fn parts(&self) -> &[Self] {
        match self {
            Self::Literal(_) | Self::Object(_) => &[],
            Self::Read(_, args) => args,
            Self::Absolute(part) => std::slice::from_ref(part),
            Self::Binary(_, sides) => &sides[..],
        }
    }

    pub fn walk(&self, visit: &mut impl FnMut(&Self)) {
        visit(self);
        self.parts().iter().for_each(|part| part.walk(visit));
    }

    pub fn transform(&mut self, change: &mut impl FnMut(&mut Self)) {
        match self {
            Self::Literal(_) | Self::Object(_) => {}
            Self::Read(_, args) => args.iter_mut().for_each(|arg| arg.transform(change)),
            Self::Absolute(part) => part.transform(change),
            Self::Binary(_, sides) => sides.iter_mut().for_each(|side| side.transform(change)),
        }
        change(self);
    }

    /// The places of the arguments that it depends on, as often as they are written.
    pub fn places(&self) -> Vec<usize> {
        let mut places = Vec::new();
        self.walk(&mut |part| {
            if let Self::Object(place) = *part {
                places.push(place)
            }
        });
        places
    }

    pub fn height(&self) -> usize {
        1 + self.parts().iter().map(Self::height).max().unwrap_or(0)
    }

    /// Bounds on it, if it is sure to be a whole number. `range` has those of the arguments.
    pub fn bounds(&self, range: &impl Fn(usize) -> Option<(i64, i64)>) -> Option<(i64, i64)> {
        const EXACT: i64 = 1 << 53;
        let (low, high) = match self {
            Self::Literal(value) => {
                (value.fract() == 0.0).then_some((*value as i64, *value as i64))?
            }
            Self::Object(place) => range(*place)?,
            Self::Read(..) => return None,
            Self::Absolute(part) => part
                .bounds(range)
                .map(|(low, high)| (low.max(-high).max(0), high.max(-low)))?,
            Self::Binary(operator, sides) => {
                let (a, b) = sides[0].bounds(range)?;
                let (c, d) = sides[1].bounds(range)?;
                let corners = |of: fn(i64, i64) -> i64| {
                    let corners = [of(a, c), of(a, d), of(b, c), of(b, d)];
                    Some((*corners.iter().min()?, *corners.iter().max()?))
                };
                match operator {
                    Operator::Plus => (a + c, b + d),
                    Operator::Minus => (a - d, b - c),
                    Operator::Times => corners(i64::saturating_mul)?,
                    Operator::Div | Operator::Mod if c <= 0 => return None,
                    Operator::Div => corners(i64::div_euclid)?,
                    Operator::Mod => (0, d - 1),
                }
            }
        };
        (low > -EXACT && high < EXACT).then_some((low, high))
    }

    /// As a theory writes it, in brackets if it binds less tightly than `least`: 0 for a sum, and 1
    /// for a product.
    fn write(
        &self,
        least: u8,
        args: &[String],
        atom: &dyn Fn(usize, &[String]) -> String,
    ) -> String {
        match self {
            Self::Literal(value) => value.to_string(),
            Self::Object(place) => args[*place].clone(),
            Self::Read(relation, own) => atom(
                *relation,
                &own.iter()
                    .map(|arg| arg.write(0, args, atom))
                    .collect::<Vec<_>>(),
            ),
            Self::Absolute(part) => format!("abs({})", part.write(0, args, atom)),
            Self::Binary(operator, sides) => {
                let level = u8::from(operator.is_tight());
                let text = format!(
                    "{} {} {}",
                    sides[0].write(level, args, atom),
                    operator.symbol(),
                    sides[1].write(level + 1, args, atom)
                );
                if level < least {
                    format!("({text})")
                } else {
                    text
                }
            }
        }
    }
}

impl Test {
    /// The relations whose atoms it reads.
    pub fn reads(&self) -> Vec<usize> {
        let mut relations = Vec::new();
        self.sides.iter().for_each(|side| {
            side.walk(&mut |part| {
                if let Value::Read(relation, _) = *part {
                    relations.push(relation)
                }
            })
        });
        relations
    }

    pub fn renumber(&mut self, place: impl Fn(usize) -> usize) {
        self.sides.iter_mut().for_each(|side| {
            side.transform(&mut |part| {
                if let Value::Read(relation, _) = part {
                    *relation = place(*relation)
                }
            })
        });
    }

    /// Its two sides as a theory writes them. `atom` writes a relation with its arguments.
    pub fn write(&self, args: &[String], atom: &dyn Fn(usize, &[String]) -> String) -> [String; 2] {
        self.sides.each_ref().map(|side| side.write(0, args, atom))
    }
}
