//! What pandas says of a table in the footer. It stores the index after the other columns, or only
//! as a range.

use parquet::file::metadata::ParquetMetaData;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::Result;
use crate::data::io::frame::Frame;
use crate::data::io::input::damaged;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Footer {
    index_columns: Vec<Level>,
    /// One for each level of the header.
    column_indexes: Vec<IgnoredAny>,
    columns: Vec<Field>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Level {
    Stored(String),
    Range { name: Value, start: i64, step: i64 },
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Field {
    name: Value,
    field_name: Option<String>,
}

/// Python writes `NaN` and `Infinity`, which JSON lacks. They become `null`.
fn strict_json(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut in_string = false;

    for piece in text.split_inclusive('"') {
        if in_string {
            out += piece;
        } else {
            out += &piece
                .replace("-Infinity", "null")
                .replace("Infinity", "null")
                .replace("NaN", "null");
        }
        // A quote after an odd number of backslashes does not end its string.
        let backslashes = piece
            .bytes()
            .rev()
            .skip(1)
            .take_while(|&byte| byte == b'\\')
            .count();
        in_string = !in_string || backslashes % 2 == 1;
    }
    out
}

impl Footer {
    pub fn read(metadata: &ParquetMetaData) -> Result<Self> {
        let mut pairs = metadata
            .file_metadata()
            .key_value_metadata()
            .into_iter()
            .flatten();
        let text = pairs
            .find(|pair| pair.key == "pandas")
            .and_then(|pair| pair.value.as_deref());
        let read = |text| {
            serde_json::from_str(&strict_json(text))
                .map_err(|cause| damaged(format!("the footer of pandas: {cause}")))
        };
        text.map_or_else(|| Ok(Self::default()), read)
    }

    /// Where a column stands in the frame: the levels of the index in their order, then all the
    /// others.
    pub fn place(&self, path: &[String]) -> usize {
        let is_it =
            |level: &Level| matches!(level, Level::Stored(name) if path.first() == Some(name));
        self.index_columns
            .iter()
            .position(is_it)
            .unwrap_or(self.index_columns.len())
    }

    /// Adds an index that is a range, unless it only counts the rows.
    pub fn add_range(&self, frame: &mut Frame) {
        if let [Level::Range { name, start, step }] = &self.index_columns[..]
            && !(name.is_null() && (*start, *step) == (0, 1))
        {
            let cells = (0..frame.rows.lines.len() as i128)
                .map(|row| i128::from(*start) + row * i128::from(*step));
            let name = match name {
                Value::Null => "__index_level_0__".to_owned(),
                name => name
                    .as_str()
                    .map_or_else(|| name.to_string(), str::to_owned),
            };
            frame.push_text(&name, cells.map(|cell| Some(cell.to_string())));
        }
    }

    /// A column's name. Under a header of several levels it is stored as `('p', 'ann')`, and levels
    /// that are the same for every column say nothing.
    pub fn name(&self, stored: String) -> String {
        let is_index = |field: &&Field| {
            field.name.is_null()
                || self.place(field.field_name.as_slice()) < self.index_columns.len()
        };
        let levels = |name: &str| -> Option<Vec<String>> {
            let levels = name.strip_prefix('(')?.strip_suffix(')')?.split(", ");
            Some(
                levels
                    .map(|level| level.trim_matches(['\'', '"']).to_owned())
                    .collect(),
            )
        };
        let Some(mut own) =
            levels(&stored).filter(|own| own.len() > 1 && own.len() == self.column_indexes.len())
        else {
            return stored;
        };
        let mut others = self
            .columns
            .iter()
            .filter(|field| !is_index(field))
            .filter_map(|field| field.name.as_str());
        let last = own.pop().unwrap_or_default();
        let shared = format!("('{}', ", own.join("', '"));
        if others.all(|name| name.starts_with(&shared)) {
            last
        } else {
            stored
        }
    }
}
