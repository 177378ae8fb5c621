//! Options, as errors name them. The command writes `--missing 0` where Python writes `missing=0`.
//!
//! A message is put together with `format!`, so an option travels in it between two
//! noncharacters, which Unicode keeps for such use. Only an [`Error`](crate::Error) takes them out
//! again: notes and warnings name no options.

use std::fmt;

const OPEN: char = '\u{fdd0}';
const NEXT: char = '\u{fdd1}';
const CLOSE: char = '\u{fdd2}';

/// An option that an error names, perhaps with the value that it advises.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NamedOption {
    /// Its long flag without the dashes, such as `max-violations`.
    pub name: String,
    /// What the value is for, if the option has one for each relation, column or sort.
    pub key: Option<String>,
    /// The value. One in capitals stands for any.
    pub value: Option<String>,
}

/// An option to put into an error's message or help.
pub(crate) struct Mention(NamedOption);

pub(crate) fn option(name: &str) -> Mention {
    Mention(NamedOption {
        name: name.to_owned(),
        key: None,
        value: None,
    })
}

impl Mention {
    /// With a value, as in `--missing 0`.
    pub fn of(self, value: impl fmt::Display) -> Self {
        Self(NamedOption {
            value: Some(value.to_string()),
            ..self.0
        })
    }

    /// With a value for one key, as in `--missing tie=0`.
    pub fn pair(self, key: impl fmt::Display, value: impl fmt::Display) -> Self {
        Self(NamedOption {
            key: Some(key.to_string()),
            ..self.of(value).0
        })
    }
}

impl fmt::Display for Mention {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{OPEN}{}", self.0.name)?;
        for part in self.0.key.iter().chain(&self.0.value) {
            write!(f, "{NEXT}{part}")?;
        }
        write!(f, "{CLOSE}")
    }
}

impl NamedOption {
    /// As the command line has it.
    pub fn flag(&self) -> String {
        let name = &self.name;
        match (&self.key, &self.value) {
            (Some(key), Some(value)) => format!("--{name} {key}={value}"),
            (_, Some(value)) => format!("--{name} {value}"),
            (_, None) => format!("--{name}"),
        }
    }
}

/// `text`, with each option that it mentions as `spell` writes it.
pub(super) fn spelled(text: &str, spell: &mut dyn FnMut(&NamedOption) -> String) -> String {
    let mut out = String::new();
    let mut rest = text;
    while let Some((before, inside)) = rest.split_once(OPEN)
        && let Some((mention, after)) = inside.split_once(CLOSE)
    {
        let mut parts = mention.split(NEXT).map(str::to_owned);
        let name = parts.next().unwrap_or_default();
        let value = parts.next_back();
        let key = parts.next();

        out += before;
        out += &spell(&NamedOption { name, key, value });
        rest = after;
    }
    out + rest
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;

    #[test]
    fn an_error_spells_its_options_and_leaves_users_text_alone() {
        let cure = format!(
            "pass {} or {}",
            option("map").pair("--a", "b"),
            option("missing").of(0)
        );
        let error = Error::data(format!("`--a` needs {}", option("logits"))).help(cure);

        assert_eq!(
            error.to_string(),
            "`--a` needs --logits\n  help: pass --map --a=b or --missing 0"
        );
        assert_eq!(
            error.spelled(|option| option.name.to_uppercase()),
            "`--a` needs LOGITS\n  help: pass MAP or MISSING"
        );
        assert_eq!(error.options()[1].key.as_deref(), Some("--a"));
    }
}
