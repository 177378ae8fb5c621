//! The values of options, from their text.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use crate::Missing;

/// Joins a key to its value where neither was typed, as in a Python mapping. Either may then
/// contain `=`, and no command line can contain this.
pub(crate) const KEY_END: char = '\0';

pub(crate) fn probability(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|value| (0.0..=1.0).contains(value))
        .ok_or("give a number from 0 to 1")
}

/// A probability, or a percentage with its sign.
pub(crate) fn share(text: &str) -> Result<f64, &'static str> {
    probability(&text.replace('%', "e-2"))
        .map_err(|_| "give a share from 0 to 1, such as 0.05 or 5%")
}

/// A whole number, which may be written as `1e6` or `1_000_000`.
pub(crate) fn count(text: &str) -> Result<u64, &'static str> {
    let text = text.replace('_', "");
    let rounded = || {
        text.parse::<f64>()
            .ok()
            .filter(|value| value.fract() == 0.0 && (0.0..1e19).contains(value))
    };
    text.parse()
        .ok()
        .or_else(|| rounded().map(|value| value as u64))
        .ok_or("give a whole number")
}

/// A length of time above 0, which may be infinite.
#[derive(Clone, Copy)]
pub(crate) struct Seconds(pub f64);

impl Seconds {
    pub fn duration(self) -> Duration {
        Duration::try_from_secs_f64(self.0).unwrap_or(Duration::MAX)
    }
}

impl From<Duration> for Seconds {
    fn from(duration: Duration) -> Self {
        Self(duration.as_secs_f64())
    }
}

impl FromStr for Seconds {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse()
            .ok()
            .filter(|&value| value > 0.0)
            .map(Self)
            .ok_or("give a number of seconds above 0")
    }
}

impl fmt::Display for Seconds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// `KEY=VALUE`.
pub(crate) fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text
        .split_once(KEY_END)
        .or(text.split_once('='))
        .ok_or("join the two parts with `=`")?;
    Ok((key.to_owned(), value.to_owned()))
}

/// `LOW,HIGH`.
pub(crate) fn range(text: &str) -> Result<(f64, f64), &'static str> {
    let ends = text
        .split_once(',')
        .and_then(|(low, high)| low.trim().parse().ok().zip(high.trim().parse().ok()));
    ends.filter(|(low, high)| low <= high)
        .ok_or("give two numbers, the lower first, as in -1,1")
}

/// `VALUE` for every relation or sort, or `NAME=VALUE` for one.
#[derive(Clone)]
pub(crate) struct Setting<T> {
    pub name: Option<String>,
    pub value: T,
}

impl<T: Copy> Setting<T> {
    fn parse(text: &str, value: impl Fn(&str) -> Option<T>) -> Option<Self> {
        Some(match text.rsplit_once([KEY_END, '=']) {
            Some((name, text)) => Self {
                name: Some(name.to_owned()),
                value: value(text)?,
            },
            None => Self {
                name: None,
                value: value(text)?,
            },
        })
    }

    /// The last value that was given without a name.
    pub fn for_all(settings: &[Self]) -> Option<T> {
        settings
            .iter()
            .rfind(|setting| setting.name.is_none())
            .map(|setting| setting.value)
    }

    pub fn by_name(settings: &[Self]) -> Vec<(String, T)> {
        settings
            .iter()
            .filter_map(|setting| Some((setting.name.clone()?, setting.value)))
            .collect()
    }
}

pub(crate) fn size(text: &str) -> Result<Setting<usize>, &'static str> {
    let positive = |text: &str| text.parse().ok().filter(|&size| size > 0);
    Setting::parse(text, positive)
        .ok_or("give a number of objects from 1 up, for all sorts or for one")
}

/// `LOW,HIGH` for every axis, or `NAME=LOW,HIGH` for one.
pub(crate) fn side(text: &str) -> Result<Setting<(f64, f64)>, &'static str> {
    Setting::parse(text, |text| range(text).ok())
        .ok_or("give two numbers, the lower first, as in -1,1")
}

pub(crate) fn missing(text: &str) -> Result<Setting<Missing>, &'static str> {
    let value = |text: &str| match text {
        "skip" => Some(Missing::Skip),
        _ => probability(text).ok().map(Missing::Probability),
    };
    Setting::parse(text, value).ok_or("give a probability from 0 to 1, or `skip`")
}
