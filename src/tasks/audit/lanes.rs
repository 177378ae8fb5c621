//! The values that several linear systems have at one vertex.

use std::array::from_fn;
use std::ops::{AddAssign, Mul, Sub};

/// How many systems are solved side by side, so that one pass over the edges serves them all.
pub(super) const LANES: usize = 8;

/// It fills one line of the cache, so that a visit to a neighbour misses at most once.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Lanes(pub [f64; LANES]);

impl Lanes {
    pub fn dot(self, other: Self) -> f64 {
        self.0.iter().zip(other.0).map(|(a, b)| a * b).sum()
    }
}

/// What a vector holds at a vertex: `f64` for one system, or [`Lanes`].
pub(super) trait Value:
    Copy + Default + AddAssign + Sub<Output = Self> + Mul<f64, Output = Self>
{
}

impl Value for f64 {}
impl Value for Lanes {}

/// Takes away the mean.
#[inline(always)]
pub(super) fn centre<T: Value>(vector: &mut [T]) {
    let mut sum = T::default();
    for &value in vector.iter() {
        sum += value;
    }
    let shift = sum * -(vector.len() as f64).recip();
    for value in vector {
        *value += shift;
    }
}

impl AddAssign for Lanes {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = Self(from_fn(|lane| self.0[lane] + other.0[lane]));
    }
}

impl Sub for Lanes {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(from_fn(|lane| self.0[lane] - other.0[lane]))
    }
}

impl Mul<f64> for Lanes {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f64) -> Self {
        Self(from_fn(|lane| self.0[lane] * factor))
    }
}
