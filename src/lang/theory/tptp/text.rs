//! TPTP's names and connectives, and the counts and tables that it lacks.

use crate::base::option;
use crate::lang::theory::Count;
use crate::{Error, Result};

/// TPTP cannot count, and writing a count out takes space that grows quickly.
pub(super) const SIZE_LIMIT: usize = 16 << 20;

/// A name as TPTP spells it, which is in ASCII.
pub(super) fn spell(name: &str, quote: char) -> String {
    let is_word = name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_word && quote == '\'' {
        return name.to_owned();
    }
    let escaped = name.chars().map(|c| match c {
        c if c == quote || c == '\\' => format!("\\{c}"),
        ' '..='~' => c.to_string(),
        _ => format!("U+{:04X}", c as u32),
    });
    format!("{quote}{}{quote}", escaped.collect::<String>())
}

fn joined(parts: Vec<String>, symbol: &str, none: &str) -> String {
    match &parts[..] {
        [] => none.to_owned(),
        [only] => only.clone(),
        _ => format!("({})", parts.join(symbol)),
    }
}

pub(super) fn all(parts: Vec<String>) -> String {
    joined(parts, " & ", "$true")
}

pub(super) fn any(parts: Vec<String>) -> String {
    joined(parts, " | ", "$false")
}

pub(super) fn sized(text: String) -> Result<String> {
    match text.len() > SIZE_LIMIT {
        true => Err(Error::limit(
            "in TPTP, which cannot count, it passes the size limit of 16 MiB",
        )
        .help(format!("leave it out with {}", option("only")))),
        false => Ok(text),
    }
}

/// A count, from the formula that says "at least k".
pub(super) fn counted(
    count: Count,
    mut at_least: impl FnMut(usize) -> Result<String>,
) -> Result<String> {
    Ok(match count {
        Count::AtLeast(k) => at_least(k)?,
        Count::AtMost(k) => format!("~ {}", at_least(k.saturating_add(1))?),
        Count::Exactly(k) => format!("({} & ~ {})", at_least(k)?, at_least(k.saturating_add(1))?),
    })
}

/// Halving the parts keeps "at least two of n" near n log n in size.
pub(super) fn at_least(k: usize, parts: &[String]) -> Result<String> {
    let (left, right) = parts.split_at(parts.len() / 2);
    match k {
        0 => Ok("$true".to_owned()),
        1 => sized(any(parts.to_vec())),
        _ if k > parts.len() => Ok("$false".to_owned()),
        _ if k == parts.len() => sized(all(parts.to_vec())),
        _ => {
            let mut ways = Vec::new();
            let mut size = 0;
            for some in k.saturating_sub(right.len())..=k.min(left.len()) {
                let sides = [(some, left), (k - some, right)]
                    .into_iter()
                    .filter(|side| side.0 > 0);
                ways.push(all(sides
                    .map(|(k, parts)| at_least(k, parts))
                    .collect::<Result<_>>()?));
                size += ways[ways.len() - 1].len();
                if size > SIZE_LIMIT {
                    break;
                }
            }
            sized(any(ways))
        }
    }
}

/// TPTP's `<~>` takes just two operands. A balanced tree of them keeps the nesting shallow.
pub(super) fn odd(mut parts: Vec<String>) -> String {
    while parts.len() > 1 {
        parts = parts
            .chunks(2)
            .map(|two| joined(two.to_vec(), " <~> ", ""))
            .collect();
    }
    any(parts)
}

pub(super) fn some_row(columns: &[String], rows: &[Vec<bool>]) -> String {
    let cell = |(column, &holds): (&String, &bool)| {
        if holds {
            column.clone()
        } else {
            format!("~ {column}")
        }
    };
    let row = |row: &Vec<bool>| all(columns.iter().zip(row).map(cell).collect());
    any(rows.iter().map(row).collect())
}
