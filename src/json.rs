//! JSON has no infinity, so reports write it as a string.

use serde::{Serialize, Serializer};

/// The version of every report's JSON.
pub(crate) const FORMAT: u32 = 1;

/// A number that may be infinite.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Real(pub f64);

impl Serialize for Real {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            f64::INFINITY => serializer.serialize_str("inf"),
            f64::NEG_INFINITY => serializer.serialize_str("-inf"),
            // Adding zero turns -0 into 0.
            value => serializer.serialize_f64(value + 0.0),
        }
    }
}

pub(crate) fn real<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    Real(*value).serialize(serializer)
}

pub(crate) fn optional_real<S: Serializer>(value: &Option<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    value.map(Real).serialize(serializer)
}

pub(crate) fn interval<S: Serializer>(ends: &[f64; 2], serializer: S) -> Result<S::Ok, S::Error> {
    ends.map(Real).serialize(serializer)
}

pub(crate) fn optional_interval<S: Serializer>(ends: &Option<[f64; 2]>, serializer: S) -> Result<S::Ok, S::Error> {
    ends.map(|ends| ends.map(Real)).serialize(serializer)
}

/// Pairs as an object, in their order.
pub(crate) fn pairs<S: Serializer>(pairs: &[(String, String)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(key, value)| (key, value)))
}
