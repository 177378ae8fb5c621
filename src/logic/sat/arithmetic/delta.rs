//! Rationals with a multiple of δ, a positive number that is smaller than any that matters. They
//! make a strict bound a weak one: `x < 3` is `x ≤ 3 − δ`.

use num_traits::{One, Signed, Zero};

use super::linear::Rational;

/// The derived order is the numeric one, since δ only breaks ties.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct DeltaRational {
    pub real: Rational,
    deltas: Rational,
}

impl DeltaRational {
    pub fn exactly(real: Rational) -> Self {
        Self {
            real,
            deltas: Rational::zero(),
        }
    }

    pub fn just_below(mut self) -> Self {
        self.deltas -= Rational::one();
        self
    }

    pub fn just_above(mut self) -> Self {
        self.deltas += Rational::one();
        self
    }

    pub fn minus(&self, other: &Self) -> Self {
        Self {
            real: &self.real - &other.real,
            deltas: &self.deltas - &other.deltas,
        }
    }

    pub fn times(&self, factor: &Rational) -> Self {
        Self {
            real: &self.real * factor,
            deltas: &self.deltas * factor,
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.real += &other.real;
        self.deltas += &other.deltas;
    }

    pub fn at(&self, delta: &Rational) -> Rational {
        &self.real + &self.deltas * delta
    }

    /// Halves `delta` until this number, which is not negative, stays so with it.
    pub fn shrink(&self, delta: &mut Rational) {
        while self.at(delta).is_negative() {
            *delta /= Rational::from_integer(2.into());
        }
    }
}
