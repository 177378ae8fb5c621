//! Sums of unknowns with rational coefficients.

use std::collections::BTreeMap;

use num_traits::{One, Zero};

pub(crate) type Rational = num_rational::BigRational;

/// The shortest decimal that reads as `number`, which is what its author wrote: 0.2 and 0.8 then make
/// 1, as the doubles nearest to them do not. `None` unless it is finite.
pub(crate) fn decimal(number: f64) -> Option<Rational> {
    let text = number.to_string();
    let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
    format!("{whole}{fraction}/1{}", "0".repeat(fraction.len()))
        .parse()
        .ok()
}

/// By variable, its coefficient. None is 0.
pub(super) type Terms = BTreeMap<usize, Rational>;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Linear {
    pub(super) terms: Terms,
    pub(super) constant: Rational,
}

/// Adds `factor` times `other` to `terms`.
pub(super) fn add_scaled(terms: &mut Terms, factor: &Rational, other: &Terms) {
    for (&variable, coefficient) in other {
        let sum = terms.entry(variable).or_default();
        *sum += factor * coefficient;
        if sum.is_zero() {
            terms.remove(&variable);
        }
    }
}

impl Linear {
    pub fn constant(constant: Rational) -> Self {
        Self {
            terms: Terms::new(),
            constant,
        }
    }

    pub(super) fn variable(variable: usize) -> Self {
        Self {
            terms: Terms::from([(variable, Rational::one())]),
            constant: Rational::zero(),
        }
    }

    /// Its value, if it has no unknown.
    pub fn as_constant(&self) -> Option<&Rational> {
        self.terms.is_empty().then_some(&self.constant)
    }

    pub fn times(&self, factor: &Rational) -> Self {
        Self::default().plus_times(factor, self)
    }

    pub fn negated(&self) -> Self {
        self.times(&-Rational::one())
    }

    pub fn plus(&self, other: &Self) -> Self {
        self.clone().plus_times(&Rational::one(), other)
    }

    pub fn minus(&self, other: &Self) -> Self {
        self.clone().plus_times(&-Rational::one(), other)
    }

    fn plus_times(mut self, factor: &Rational, other: &Self) -> Self {
        add_scaled(&mut self.terms, factor, &other.terms);
        self.constant += factor * &other.constant;
        self
    }

    /// `values` are by variable.
    pub fn at(&self, values: &[Rational]) -> Rational {
        let products = self
            .terms
            .iter()
            .map(|(&variable, coefficient)| coefficient * &values[variable]);
        products.sum::<Rational>() + &self.constant
    }
}
