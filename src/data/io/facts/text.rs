//! A small table whose cells are all text.

use crate::Result;
use crate::data::io::delimited::Delimited;
use crate::data::io::frame::{Frame, Kind};
use crate::data::io::names::fold;

pub(crate) struct TextTable {
    /// In lower case, with `_` between words.
    pub header: Vec<String>,
    /// Each row's line in the file.
    pub lines: Vec<u32>,
    pub columns: Vec<Vec<String>>,
    pub title_note: Option<String>,
}

impl TextTable {
    /// `None` unless the text has a header with one of each list of words.
    pub fn read(text: &str, words: [&[&str]; 2]) -> Result<Option<Self>> {
        let is_header = |row: &[String]| {
            words
                .iter()
                .all(|words| row.iter().any(|cell| words.contains(&fold(cell).as_str())))
        };
        let mut text = text.as_bytes();
        let table = match Delimited::open(&mut text, &|row, _| is_header(row)) {
            Ok(table) if is_header(&table.preview.first) => table,
            _ => return Ok(None),
        };

        let title_note = table.title_note();
        let kinds = vec![Kind::Names; table.preview.first.len()];
        let Frame { sheet, rows, .. } = table.load("", true, &kinds)?;

        let cells = |ids: &[u32]| {
            ids.iter()
                .map(|&id| sheet.names.get(id).to_owned())
                .collect()
        };
        Ok(Some(Self {
            header: sheet.header.iter().map(|name| fold(name)).collect(),
            columns: rows
                .columns
                .iter()
                .map(|column| cells(column.ids()))
                .collect(),
            lines: rows.lines,
            title_note,
        }))
    }
}
