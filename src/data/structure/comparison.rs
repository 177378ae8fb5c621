//! A comparison of numbers, as a relation whose atoms are computed when they are read.

use super::Table;
use crate::lang::theory::Operator;

/// A number that depends on an atom's arguments. It is NaN where it has no value.
pub(crate) enum Number {
    Literal(f64),
    /// By the object at a place among the arguments.
    Of(usize, Vec<f64>),
    /// The object of a sort that has this value: the least value, and the object for each from
    /// there on.
    Object(Box<Number>, f64, Vec<f64>),
    /// An entry of a table, at these objects.
    Read(Table<'static>, Vec<Number>),
    Absolute(Box<Number>),
    Binary(Operator, Box<[Number; 2]>),
}

pub(crate) struct Comparison {
    /// Whether it holds where the left side is below the right, equal to it, and above it.
    pub allows: [bool; 3],
    pub sides: [Number; 2],
}

/// With the sign of the divisor, as in Python.
fn modulo(a: f64, b: f64) -> f64 {
    let rest = a % b;
    if rest != 0.0 && (rest < 0.0) != (b < 0.0) {
        rest + b
    } else {
        rest
    }
}

impl Number {
    /// Sets each of `left` to the operator's value on it and on its fellow in `right`.
    #[inline(always)]
    pub fn apply<const N: usize>(operator: Operator, left: &mut [f64; N], right: &[f64; N]) {
        let pairs = left.iter_mut().zip(right);
        match operator {
            Operator::Plus => pairs.for_each(|(a, b)| *a += b),
            Operator::Minus => pairs.for_each(|(a, b)| *a -= b),
            Operator::Times => pairs.for_each(|(a, b)| *a *= b),
            Operator::Div => pairs.for_each(|(a, &b)| *a = ((*a - modulo(*a, b)) / b).round()),
            Operator::Mod => pairs.for_each(|(a, &b)| *a = modulo(*a, b)),
        }
    }

    /// For `N` atoms at once, from a column of objects for each argument. Objects out of range do
    /// no harm.
    pub fn at<const N: usize>(&self, columns: &[[u32; N]]) -> [f64; N] {
        let entry = |values: &[f64], place: usize| values.get(place).copied().unwrap_or(f64::NAN);
        match self {
            Self::Literal(value) => [*value; N],
            Self::Of(place, values) => columns[*place].map(|object| entry(values, object as usize)),
            Self::Object(value, low, objects) => value.at(columns).map(|value| {
                if value >= *low && value.fract() == 0.0 {
                    entry(objects, (value - low) as usize)
                } else {
                    f64::NAN
                }
            }),
            Self::Read(table, args) => {
                let args: Vec<[f64; N]> = args.iter().map(|arg| arg.at(columns)).collect();
                std::array::from_fn(|lane| {
                    let objects: Option<super::Args> = args
                        .iter()
                        .map(|arg| (arg[lane] >= 0.0).then_some(arg[lane] as u32))
                        .collect();
                    objects.map_or(f64::NAN, |objects| table.raw(&objects))
                })
            }
            Self::Absolute(part) => part.at(columns).map(f64::abs),
            Self::Binary(operator, sides) => {
                let mut left = sides[0].at(columns);
                let right = sides[1].at(columns);
                Self::apply(*operator, &mut left, &right);
                left
            }
        }
    }
}

impl Comparison {
    /// 1 where it holds and 0 elsewhere; see [`Number::at`].
    #[inline(always)]
    pub fn at<const N: usize>(&self, columns: &[[u32; N]]) -> [f64; N] {
        let (mut left, right, [below, equal, above]) = (
            self.sides[0].at(columns),
            self.sides[1].at(columns),
            self.allows,
        );
        for (a, &b) in left.iter_mut().zip(&right) {
            *a = if below & (*a < b) | equal & (*a == b) | above & (*a > b) {
                1.0
            } else {
                0.0
            };
        }
        left
    }
}
