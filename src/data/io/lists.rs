//! Lists of names, for the objects of a sort or the columns of a matrix.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use serde_json::Value;

use super::input::{Format, Input, unreadable};
use super::names::{clean, fold, quoted};
use super::npy;
use super::tensor::Tensor;
use crate::base::json;
use crate::base::text::may_head_list;
use crate::{Error, Result};

/// What a table may call its column of names.
const NAMES: &[&str] = &[
    "label",
    "name",
    "label_name",
    "class_name",
    "display_name",
    "category",
    "entity",
];

/// An `.npy` array; or names, in JSON, one a line, or under a header `label` or `name` in a table.
pub(super) fn read_list(input: Input) -> Result<Tensor> {
    match input.format()? {
        Format::Npy => return npy::read_input(input),
        Format::Text | Format::Json => {}
        _ => {
            return Err(
                Error::data("this is not a list of names").help("write one name on each line")
            );
        }
    }

    let mut text = Vec::new();
    input.text().read_to_end(&mut text).map_err(unreadable)?;
    if let Ok(value @ (Value::Array(_) | Value::Object(_))) = serde_json::from_slice(&text) {
        return in_json(&value).map(Tensor::Names);
    }

    let lines = text
        .split(|byte| b"\r\n".contains(byte))
        .map(clean)
        .filter(|line| !line.is_empty());
    let lines: Vec<String> = lines.map(Into::into).collect();
    if let Some(names) = numbered(&lines) {
        return Ok(Tensor::Names(names));
    }
    match lines.first().and_then(|header| column_of_names(header)) {
        Some((delimiter, column)) => in_column(&text, delimiter, column).map(Tensor::Names),
        None => one_on_each_line(lines),
    }
}

fn in_json(value: &Value) -> Result<Vec<String>> {
    let names = json::names(value).ok_or_else(|| {
        Error::data("the JSON is not a list of names")
            .help(r#"write ["cat", "dog"], or {"0": "cat", "1": "dog"} with no number left out"#)
    })?;
    Ok(names
        .iter()
        .map(|name| clean(name.as_bytes()).into_owned())
        .collect())
}

/// The delimiter and the column of names, if the line is the header of a table that has one.
fn column_of_names(header: &str) -> Option<(char, usize)> {
    let heads_names = |cell: &str| NAMES.contains(&fold(cell.trim_matches('"')).as_str());
    ['\t', ';', ',']
        .into_iter()
        .filter(|&delimiter| header.contains(delimiter))
        .find_map(|delimiter| Some((delimiter, header.split(delimiter).position(heads_names)?)))
}

fn in_column(text: &[u8], delimiter: char, column: usize) -> Result<Vec<String>> {
    let mut reader = csv::ReaderBuilder::new()
        .delimiter(delimiter as u8)
        .from_reader(text);
    let name = |record: csv::ByteRecord| clean(record.get(column).unwrap_or_default()).into_owned();
    let names: csv::Result<Vec<String>> = reader
        .byte_records()
        .map(|record| record.map(name))
        .collect();
    names.map_err(|cause| Error::data(cause.to_string()))
}

fn one_on_each_line(lines: Vec<String>) -> Result<Tensor> {
    if let Some(line) = lines.iter().find(|line| line.contains('\t')) {
        return Err(Error::data(format!(
            "{} has several columns, and none is known to hold the names",
            quoted(line)
        ))
        .help(
            "number distinct names from 0 or 1 with no number left out, or add a header that has \
             `name`",
        ));
    }
    Ok(Tensor::Names(lines.into_iter().map(unquoted).collect()))
}

/// A line of a CSV file that has one column.
fn unquoted(line: String) -> String {
    let inner = line
        .strip_prefix('"')
        .and_then(|line| line.strip_suffix('"'));
    inner
        .filter(|inner| !inner.replace("\"\"", "").contains('"'))
        .map_or(line.clone(), |inner| inner.replace("\"\"", "\""))
}

/// The labels of `width` columns, without the header that their list may have.
pub(super) fn fitted(labels: &[String], width: usize) -> &[String] {
    match labels {
        [first, rest @ ..]
            if rest.len() == width
                && may_head_list(first)
                && rest.first().is_none_or(|next| next != "1") =>
        {
            rest
        }
        _ => labels,
    }
}

/// Where the lines of a list have their numbers.
#[derive(Clone, Copy)]
enum Numbering {
    Before(char),
    After(char),
}

impl Numbering {
    /// A number after a space is part of a name, as in `Apollo 1`.
    const ALL: [Self; 7] = [
        Self::Before('\t'),
        Self::Before(','),
        Self::Before(';'),
        Self::Before(' '),
        Self::After('\t'),
        Self::After(','),
        Self::After(';'),
    ];

    fn separator(self) -> char {
        let (Self::Before(separator) | Self::After(separator)) = self;
        separator
    }

    /// The number and the name of a line that has just these.
    fn split(self, line: &str) -> Option<(usize, String)> {
        let separator = self.separator();
        let line = line.trim_end_matches(separator);
        let (number, name) = match self {
            Self::Before(_) => line.split_once(separator)?,
            Self::After(_) => line
                .rsplit_once(separator)
                .map(|(name, number)| (number, name))?,
        };

        let name = name.trim();
        let bare = unquoted(name.to_owned());
        let has_more_columns = match separator {
            ' ' => name.contains(['\t', ',', ';', '"']),
            _ => bare == name && name.contains(separator),
        };
        let number = number
            .trim()
            .trim_matches('"')
            .trim_end_matches(".0")
            .parse()
            .ok()?;
        (!has_more_columns).then_some((number, bare))
    }

    /// The names by their numbers, if those count up from 0 or 1.
    fn names(self, lines: &[String]) -> Option<Vec<String>> {
        let (first, rest) = lines.split_first()?;
        let is_header = first.contains(self.separator()) && self.split(first).is_none();
        // OpenKE starts a list with its length.
        let is_length = first.parse() == Ok(rest.len());
        let lines = if is_header || is_length { rest } else { lines };

        let names: BTreeMap<usize, String> = lines
            .iter()
            .map(|line| self.split(line))
            .collect::<Option<_>>()?;
        let lowest = *names.first_key_value()?.0;
        let highest = *names.last_key_value()?.0;
        let distinct = names.values().collect::<BTreeSet<_>>().len() == lines.len();
        (lowest <= 1 && highest - lowest == lines.len() - 1 && distinct)
            .then(|| names.into_values().collect())
    }
}

/// The names of lines such as `2 Car` or `Car,2`, in the order of their numbers.
fn numbered(lines: &[String]) -> Option<Vec<String>> {
    // One line shows no pattern, unless it has a tab.
    let may_apply = |numbering: &Numbering| lines.len() > 1 || numbering.separator() == '\t';
    Numbering::ALL
        .into_iter()
        .filter(may_apply)
        .find_map(|numbering| numbering.names(lines))
}
