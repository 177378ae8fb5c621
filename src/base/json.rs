//! JSON has no infinity, so reports write it as a string.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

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

pub(crate) fn optional_real<S: Serializer>(
    value: &Option<f64>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    value.map(Real).serialize(serializer)
}

pub(crate) fn interval<S: Serializer>(ends: &[f64; 2], serializer: S) -> Result<S::Ok, S::Error> {
    ends.map(Real).serialize(serializer)
}

pub(crate) fn optional_interval<S: Serializer>(
    ends: &Option<[f64; 2]>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    ends.map(|ends| ends.map(Real)).serialize(serializer)
}

/// Pairs as an object, in their order.
pub(crate) fn pairs<S: Serializer>(
    pairs: &[(String, impl Serialize)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(key, value)| (key, value)))
}

/// Reads what [`real`] wrote.
pub(crate) fn read_real<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(text) if text == "inf" => Ok(f64::INFINITY),
        Value::String(text) if text == "-inf" => Ok(f64::NEG_INFINITY),
        value => value
            .as_f64()
            .ok_or_else(|| D::Error::custom("expected a number")),
    }
}

/// Reads what [`pairs`] wrote.
pub(crate) fn read_pairs<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    deserializer: D,
) -> Result<Vec<(String, T)>, D::Error> {
    let pair = |(key, value)| {
        Ok((
            key,
            serde_json::from_value(value).map_err(D::Error::custom)?,
        ))
    };
    Map::deserialize(deserializer)?
        .into_iter()
        .map(pair)
        .collect()
}

/// The names in a JSON list, in an object from their numbers or to them, or under `id2label` as in
/// a model's configuration. The numbers must count up from 0 or 1.
pub(crate) fn names(value: &Value) -> Option<Vec<String>> {
    let name = |value: &Value| {
        value
            .as_str()
            .map(str::to_owned)
            .or_else(|| value.as_number().map(ToString::to_string))
    };
    let fields = match value {
        Value::Array(items) => return items.iter().map(name).collect(),
        value => value.as_object()?,
    };
    if let Some(inner) = ["id2label", "label2id", "labels", "names", "classes"]
        .iter()
        .find_map(|key| names(fields.get(*key)?))
    {
        return Some(inner);
    }
    let numbered = |(key, value): (&String, &Value)| match value.as_u64() {
        Some(number) => Some((number, key.clone())),
        None => Some((key.parse().ok()?, name(value)?)),
    };
    let mut pairs: Vec<(u64, String)> = fields.iter().map(numbered).collect::<Option<_>>()?;
    pairs.sort_unstable();
    let first = pairs.first()?.0.min(1);
    pairs
        .into_iter()
        .zip(first..)
        .map(|((number, name), place)| (number == place).then_some(name))
        .collect()
}

/// What [`pairs`] writes, for a schema.
#[cfg(feature = "python")]
pub(crate) type Object<T> = std::collections::BTreeMap<String, T>;
