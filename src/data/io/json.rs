//! JSON Lines, and a JSON list of records.
//!
//! Each key is a column. The keys of an object within a record are columns too, and a list `args`
//! gives the columns `args1`, `args2`, ….

use std::io::{BufRead, BufReader, Read};

use rustc_hash::FxHashMap;
use serde_json::Value;

use super::frame::{Column, Frame};
use super::input::unreadable;
use super::names::{EMPTY, quoted};
use super::number::BLANK;
use crate::base::text::printable;
use crate::{Error, Result};

/// Every row costs a cell in every column, so records with keys of their own must not go on for
/// ever.
const COLUMN_LIMIT: usize = 10_000;

struct Builder<'a> {
    wanted: Wanted<'a>,
    /// Its answers so far.
    known: FxHashMap<String, bool>,
    frame: Frame,
    places: FxHashMap<String, usize>,
    /// The keys that the first record has in more than one of its objects. They go by their whole
    /// paths.
    shared: Vec<String>,
}

/// Tells which keys of a record to read.
type Wanted<'a> = Option<&'a dyn Fn(&str) -> bool>;

pub(super) fn read(stream: &mut dyn Read, origin: &str, wanted: Wanted<'_>) -> Result<Frame> {
    let mut builder = Builder {
        wanted,
        known: FxHashMap::default(),
        frame: Frame::new(origin, 0),
        places: FxHashMap::default(),
        shared: Vec::new(),
    };
    builder.read(BufReader::with_capacity(1 << 16, stream))?;

    let Frame { sheet, rows, .. } = &mut builder.frame;
    rows.columns
        .iter_mut()
        .for_each(|column| pad(column, rows.lines.len()));
    if rows.lines.is_empty() {
        return Err(Error::data(format!("the file has no {}s", sheet.unit)));
    }
    Ok(builder.frame)
}

fn malformed(first_line: u32, cause: &serde_json::Error) -> Error {
    let (line, text) = (
        first_line as usize + cause.line().saturating_sub(1),
        cause.to_string(),
    );
    let what = printable(
        text.rsplit_once(" at line ")
            .map_or(&text, |(what, _)| what),
    );
    Error::data(format!("line {line}, character {}: {what}", cause.column())).help(
        "write one JSON object on each line; JSON has no NaN or Infinity, so put `inf` in quotes",
    )
}

fn leaves<'a>(key: &'a str, value: &'a Value, keys: &mut Vec<&'a str>) {
    match value {
        Value::Object(fields) => fields
            .iter()
            .for_each(|(key, value)| leaves(key, value, keys)),
        _ => keys.push(key),
    }
}

fn pad(column: &mut Column, rows: usize) {
    match column {
        Column::Names(ids) => ids.resize(rows, EMPTY),
        Column::Numbers(values) => values.resize(rows, BLANK),
        Column::Unread => {}
    }
}

impl Builder<'_> {
    /// Adds a record for each line, or for each item of a list.
    fn read(&mut self, mut reader: impl BufRead) -> Result<()> {
        self.frame.sheet.unit = "line";
        let mut text = Vec::new();
        for line in 1..u32::MAX {
            text.clear();
            if reader.read_until(b'\n', &mut text).map_err(unreadable)? == 0 {
                break;
            }
            if text.trim_ascii().is_empty() {
                continue;
            }

            if self.frame.rows.lines.is_empty() && text.trim_ascii().starts_with(b"[") {
                reader.read_to_end(&mut text).map_err(unreadable)?;
                return self.read_list(line, &text);
            }
            let record = serde_json::from_slice(text.trim_ascii_end())
                .map_err(|cause| malformed(line, &cause))?;
            self.record(line, &record)?;
        }
        Ok(())
    }

    fn read_list(&mut self, first_line: u32, text: &[u8]) -> Result<()> {
        self.frame.sheet.unit = "record";
        let records: Vec<Value> =
            serde_json::from_slice(text).map_err(|cause| malformed(first_line, &cause))?;
        (1..)
            .zip(&records)
            .try_for_each(|(place, record)| self.record(place, record))
    }

    fn record(&mut self, line: u32, record: &Value) -> Result<()> {
        if self.frame.rows.lines.is_empty() && self.wanted.is_none() {
            let mut keys = Vec::new();
            leaves("", record, &mut keys);
            keys.sort_unstable();
            // pandas, by default, writes each column as an object with a key for each row.
            let is_field = |key: &str| key.parse::<u64>().is_err();
            self.shared = keys
                .chunk_by(PartialEq::eq)
                .filter(|same| same.len() > 1 && is_field(same[0]))
                .map(|same| same[0].to_owned())
                .collect();
        }
        let added = match record {
            Value::Object(_) => self.add_within("", record),
            _ => Err(Error::data("a record must be an object")
                .help(r#"such as {"relation": "G", "args": ["a", "b"], "p": 0.9}"#)),
        };
        self.frame.rows.lines.push(line);
        added.map_err(|error| error.at(self.frame.sheet.row(line)))
    }

    fn is_wanted(&mut self, key: &str, value: &Value) -> bool {
        let Some(wanted) = self.wanted else {
            return true;
        };
        if self.known.len() < COLUMN_LIMIT && !self.known.contains_key(key) {
            self.known.insert(key.to_owned(), wanted(key));
        }
        !value.is_object() && self.known.get(key).copied().unwrap_or_else(|| wanted(key))
    }

    /// Adds the fields of the object at `path`.
    fn add_within(&mut self, path: &str, object: &Value) -> Result<()> {
        let whole = |key: &str| {
            if path.is_empty() {
                key.to_owned()
            } else {
                format!("{path}.{key}")
            }
        };
        object
            .as_object()
            .into_iter()
            .flatten()
            .try_for_each(|(key, value)| match value {
                _ if !self.is_wanted(key, value) => Ok(()),
                Value::Object(_) => self.add_within(&whole(key), value),
                _ if self.shared.binary_search(key).is_ok() => self.add(&whole(key), value),
                _ => self.add(key, value),
            })
    }

    /// A list is a column for each item that is not itself nested.
    fn add_items(&mut self, key: &str, items: &[Value]) -> Result<()> {
        let is_nested = |item: &Value| item.is_array() || item.is_object();
        let unread = &mut self.frame.unread;
        if items.iter().any(is_nested)
            && unread.len() < COLUMN_LIMIT
            && !unread.iter().any(|known| known == key)
        {
            unread.push(key.to_owned());
        }

        let mut scalars = (1..).zip(items).filter(|(_, item)| !is_nested(item));
        scalars.try_for_each(|(place, item)| self.add(&format!("{key}{place}"), item))
    }

    fn add(&mut self, key: &str, value: &Value) -> Result<()> {
        // A float cannot hold every whole number that may name an object.
        let exact = |number: &serde_json::Number| {
            number
                .as_f64()
                .filter(|x| number.is_f64() || x.abs() < 9e15)
        };
        let (number, text) = match value {
            Value::Object(_) => return self.add_within(key, value),
            Value::Array(items) => return self.add_items(key, items),
            Value::Null => (Some(BLANK), None),
            Value::Number(number) => (exact(number), None),
            Value::Bool(_) => (None, None),
            Value::String(text) => (None, Some(text.as_str())),
        };

        let place = self.place(key)?;
        let Frame { sheet, rows, .. } = &mut self.frame;
        let column = &mut rows.columns[place];
        let row = rows.lines.len();
        if matches!(column, Column::Names(ids) if ids.len() > row)
            || matches!(column, Column::Numbers(v) if v.len() > row)
        {
            return Err(
                Error::data(format!("the record has {} twice", quoted(key))).help(
                    "write one record for each row, as pandas does with orient=\"records\", with \
                     keys that differ",
                ),
            );
        }

        // A column holds numbers until its first name.
        pad(column, row);
        match (column, number) {
            (Column::Numbers(values), Some(number)) => values.push(number),
            (column, _) => {
                column.make_names(&mut sheet.names);
                let id = match (number, text) {
                    (Some(number), _) if number.is_nan() => EMPTY,
                    (Some(number), _) => sheet.names.add(number.to_string().as_bytes()),
                    (_, Some(text)) => sheet.names.add_text(text.as_bytes()),
                    _ => sheet.names.add(value.to_string().as_bytes()),
                };
                if let Column::Names(ids) = column {
                    ids.push(id);
                }
            }
        }
        Ok(())
    }

    fn place(&mut self, key: &str) -> Result<usize> {
        if let Some(&place) = self.places.get(key) {
            return Ok(place);
        } else if self.places.len() == COLUMN_LIMIT {
            return Err(
                Error::limit("the records pass the size limit of 10,000 different keys")
                    .help("write one record for each atom or example"),
            );
        }
        self.places.insert(key.to_owned(), self.places.len());
        self.frame.push_numbers(key, []);
        Ok(self.places.len() - 1)
    }
}
