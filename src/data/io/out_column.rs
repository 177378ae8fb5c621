//! A column on its way to a file.

/// A column to write. An empty cell is empty text, or NaN.
#[derive(Clone)]
pub(super) enum OutColumn {
    Text(Vec<String>),
    Numbers(Vec<f64>),
    /// Each cell as its place among a few names.
    Coded(Vec<String>, Vec<u32>),
}

impl OutColumn {
    pub fn len(&self) -> usize {
        match self {
            Self::Text(cells) => cells.len(),
            Self::Numbers(values) => values.len(),
            Self::Coded(_, codes) => codes.len(),
        }
    }

    /// Adds a cell: the text, or else the number.
    pub fn push(&mut self, text: String, number: f64) {
        match self {
            Self::Text(cells) => cells.push(text),
            Self::Numbers(values) => values.push(number),
            Self::Coded(names, codes) => {
                if names.last() != Some(&text) {
                    names.push(text);
                }
                codes.push(names.len() as u32 - 1);
            }
        }
    }

    /// The cell, if the column is of text.
    pub fn text(&self, row: usize) -> &str {
        match self {
            Self::Text(cells) => cells.get(row).map_or("", String::as_str),
            Self::Coded(names, codes) => &names[codes[row] as usize],
            Self::Numbers(_) => "",
        }
    }
}
