//! Numbers as people write them.

use super::names::{clean, quoted};
use crate::base::option;
use crate::{Error, Result, Scale};

/// An empty cell. It is a NaN that no model or parser produces, so that a real NaN is still an
/// error.
pub(super) const BLANK: f64 = f64::from_bits(0x7ff8_0000_b1a2_0001);

pub(super) fn is_blank(value: f64) -> bool {
    value.to_bits() == BLANK.to_bits()
}

/// How the numbers of a column are written.
#[derive(Clone, Copy, Default)]
pub(super) struct Notation {
    pub scale: Scale,
    /// Whether the table is known to use decimal commas.
    pub comma: bool,
}

impl Notation {
    #[inline]
    pub fn parse(self, cell: &[u8]) -> Result<f64> {
        match plain_decimal(cell) {
            Some(value) if !self.comma => Ok(value),
            _ => self.parse_any(cell),
        }
    }

    fn parse_any(self, cell: &[u8]) -> Result<f64> {
        if !self.comma
            && let Some(value) = str::from_utf8(cell).ok().and_then(|text| text.parse().ok())
        {
            return Ok(value);
        }

        let cell = clean(cell);
        let text = cell
            .trim_start_matches('\'')
            .replace('−', "-")
            .to_lowercase();
        let fault = |what: &str, help: &str| {
            Err(Error::data(format!("{} {what}", quoted(&cell))).help(help))
        };

        let percentage = text.strip_suffix('%').map(str::trim_end);
        match (text.as_str(), self.scale) {
            ("" | "na" | "n/a" | "#n/a" | "<na>" | "null" | "none", _) => return Ok(BLANK),
            ("true" | "yes", Scale::Probability) => return Ok(1.0),
            ("false" | "no", Scale::Probability) => return Ok(0.0),
            (_, Scale::Logit) if percentage.is_some() => {
                return fault(
                    "is a percentage, not a logit",
                    &format!(
                        "call the column `p`, or leave out {}; write a `number` without the sign",
                        option("logits")
                    ),
                );
            }
            (_, Scale::Logit) if may_be_thousands(&text, if self.comma { '.' } else { ',' }) => {
                let help = "write it with a decimal point, and no separator of thousands";
                return fault(
                    "is ambiguous: its separator may mark decimals or thousands",
                    help,
                );
            }
            _ => {}
        }

        let digits = percentage.unwrap_or(&text).replacen(',', ".", 1);
        let value = match percentage {
            Some(_) => hundredths(&digits),
            None => digits.parse().ok(),
        };
        match value {
            Some(value) => Ok(value),
            None => fault("is not a number", "write a belief as 0.25, 2.5e-1 or 25%"),
        }
    }
}

/// Up to 15 digits with a point and a sign. They and the power of ten are exact, so one division
/// rounds rightly.
#[inline]
fn plain_decimal(cell: &[u8]) -> Option<f64> {
    const POWERS: [f64; 16] = [
        1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
    ];
    let digits = cell.strip_prefix(b"-").unwrap_or(cell);
    if digits.len() > 15 || !digits.first()?.is_ascii_digit() {
        return None;
    }
    let (mut mantissa, mut decimals) = (0i64, None);
    for (place, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' => mantissa = mantissa * 10 + i64::from(byte - b'0'),
            b'.' if decimals.is_none() => decimals = Some(digits.len() - place - 1),
            _ => return None,
        }
    }
    let value = mantissa as f64 / POWERS[decimals.unwrap_or(0)];
    Some(if digits.len() < cell.len() {
        -value
    } else {
        value
    })
}

fn may_be_thousands(text: &str, separator: char) -> bool {
    let digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    text.trim_start_matches(['-', '+'])
        .split_once(separator)
        .is_some_and(|(whole, rest)| {
            (1..=3).contains(&whole.len())
                && !whole.starts_with('0')
                && rest.len() == 3
                && digits(whole)
                && digits(rest)
        })
}

/// The cell's number, if it has one, for telling what a column holds.
pub(super) fn number_in(cell: &str) -> Option<f64> {
    Notation::default()
        .parse(cell.as_bytes())
        .ok()
        .filter(|&value| !is_blank(value))
}

/// Whether the cell is a number whose comma can only be a decimal one.
pub(super) fn has_decimal_comma(cell: &str) -> bool {
    cell.contains(',') && !may_be_thousands(cell, ',') && number_in(cell).is_some()
}

/// Shifting the exponent gives the very number that the fraction would: dividing by 100 rounds
/// twice, and so is left for digits that have an exponent of their own.
fn hundredths(digits: &str) -> Option<f64> {
    let shifted = format!("{digits}e-2").parse().ok();
    shifted.or_else(|| Some(digits.parse::<f64>().ok()? / 100.0))
}
