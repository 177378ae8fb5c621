//! A table in memory, by columns. Every table becomes one, whatever its format.

use super::ValueType;
use super::names::{EMPTY, Names, clean, quoted};
use super::number::{BLANK, Notation, is_blank};
use crate::{Error, Result, Scale};

/// How many rows are looked at to tell what the columns hold.
pub(super) const SAMPLE: usize = 200;

/// The start of a table, as text.
pub(super) struct Preview {
    /// The header, if there is one.
    pub first: Vec<String>,
    pub rows: Vec<Vec<String>>,
    /// The line of `first`.
    pub line: u64,
    /// Whether `first` is known to be a header.
    pub headed: bool,
}

/// What a column is read as.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    Names,
    Numbers(Scale),
    Unread,
}

#[derive(Clone, Default)]
pub(super) enum Column {
    /// Numbers in the sheet's [`Names`].
    Names(Vec<u32>),
    Numbers(Vec<f64>),
    #[default]
    Unread,
}

/// What all the rows of a table share.
pub(super) struct Sheet {
    pub origin: String,
    /// What a row is called: a line or a row.
    pub unit: &'static str,
    pub header: Vec<String>,
    /// The header's numbers in `names`.
    pub heads: Vec<u32>,
    pub names: Names,
    /// By column, as far as the source has types.
    pub types: Vec<ValueType>,
}

#[derive(Clone, Default)]
pub(super) struct Rows {
    /// Each row's number in the file.
    pub lines: Vec<u32>,
    pub columns: Vec<Column>,
}

/// Named columns of text or of numbers.
pub(crate) struct Frame {
    pub(super) sheet: Sheet,
    pub(super) rows: Rows,
    /// The columns that the source has besides, of lists or of a type that is not read.
    pub(super) unread: Vec<String>,
}

impl Sheet {
    pub fn new(origin: &str, unit: &'static str, header: Vec<String>) -> Self {
        let mut sheet = Self {
            origin: origin.to_owned(),
            unit,
            header,
            heads: Vec::new(),
            names: Names::new(),
            types: Vec::new(),
        };
        sheet.set_names(Names::new());
        sheet
    }

    pub fn set_names(&mut self, mut names: Names) {
        self.heads = self
            .header
            .iter()
            .map(|name| names.add_text(name.as_bytes()))
            .collect();
        self.names = names;
    }

    pub fn row(&self, line: u32) -> String {
        format!("{} {line}", self.unit)
    }

    pub fn column(&self, column: usize) -> String {
        match self.header.get(column).filter(|name| !name.is_empty()) {
            Some(name) => format!("column {}", quoted(name)),
            None => format!("column {}", column + 1),
        }
    }

    pub fn cell(&self, line: u32, column: usize) -> String {
        format!("{}, {}", self.row(line), self.column(column))
    }
}

impl Column {
    pub fn ids(&self) -> &[u32] {
        match self {
            Self::Names(ids) => ids,
            _ => &[],
        }
    }

    pub fn into_ids(self) -> Vec<u32> {
        match self {
            Self::Names(ids) => ids,
            _ => Vec::new(),
        }
    }

    pub fn into_numbers(self) -> Vec<f64> {
        match self {
            Self::Numbers(values) => values,
            _ => Vec::new(),
        }
    }

    /// Turns numbers into names: 7.0 is the object `7`.
    pub fn make_names(&mut self, names: &mut Names) {
        if let Self::Numbers(values) = self {
            *self = Self::Names(
                values
                    .iter()
                    .map(|&value| names.add(number_text(value).as_bytes()))
                    .collect(),
            );
        }
    }
}

fn number_text(value: f64) -> String {
    if value.is_nan() {
        String::new()
    } else {
        value.to_string()
    }
}

impl Rows {
    pub fn new(kinds: &[Kind], capacity: usize) -> Self {
        let column = |kind: &Kind| match kind {
            Kind::Names => Column::Names(Vec::with_capacity(capacity)),
            Kind::Numbers(_) => Column::Numbers(Vec::with_capacity(capacity)),
            Kind::Unread => Column::Unread,
        };
        Self {
            lines: Vec::with_capacity(capacity),
            columns: kinds.iter().map(column).collect(),
        }
    }

    pub fn append(&mut self, more: Self) {
        self.lines.extend(more.lines);
        for pair in self.columns.iter_mut().zip(more.columns) {
            match pair {
                (Column::Names(ids), Column::Names(more)) => ids.extend(more),
                (Column::Numbers(values), Column::Numbers(more)) => values.extend(more),
                _ => {}
            }
        }
    }

    /// Deals the rows into `count` parts by their name in `column`. `part_of` has an entry for each
    /// name; a row whose entry is `count` or more is dropped.
    pub fn deal(self, column: usize, part_of: &[u32], count: usize) -> Vec<Self> {
        let parts: Vec<u32> = self.columns[column]
            .ids()
            .iter()
            .map(|&id| part_of[id as usize])
            .collect();
        let mut sizes = vec![0; count];
        parts
            .iter()
            .filter(|&&part| (part as usize) < count)
            .for_each(|&part| sizes[part as usize] += 1);

        // Nothing need be copied if one part gets every row.
        if let Some(whole) = sizes
            .iter()
            .position(|&size| size == parts.len() && size > 0)
        {
            let empty = self.columns.iter().map(|_| Column::Unread).collect();
            let mut dealt = vec![
                Self {
                    lines: Vec::new(),
                    columns: empty
                };
                count
            ];
            dealt[whole] = self;
            return dealt;
        }

        let mut dealt: Vec<Self> = deal(self.lines, &parts, &sizes)
            .map(|lines| Self {
                lines,
                columns: Vec::new(),
            })
            .collect();
        for column in self.columns {
            let pieces: Vec<Column> = match column {
                Column::Names(ids) => deal(ids, &parts, &sizes).map(Column::Names).collect(),
                Column::Numbers(values) => {
                    deal(values, &parts, &sizes).map(Column::Numbers).collect()
                }
                Column::Unread => vec![Column::Unread; count],
            };
            dealt
                .iter_mut()
                .zip(pieces)
                .for_each(|(rows, piece)| rows.columns.push(piece));
        }
        dealt
    }

    /// The names that `column` holds, each once.
    pub fn distinct(&self, column: usize, names: &Names) -> Vec<u32> {
        let mut seen = vec![false; names.len()];
        self.columns[column]
            .ids()
            .iter()
            .for_each(|&id| seen[id as usize] = true);
        (0..names.len() as u32)
            .filter(|&id| seen[id as usize])
            .collect()
    }
}

impl Frame {
    /// A table of `rows` rows and no columns yet. Messages call it `origin`.
    pub(crate) fn new(origin: &str, rows: u32) -> Self {
        let rows = Rows {
            lines: (1..=rows).collect(),
            columns: Vec::new(),
        };
        Self {
            sheet: Sheet::new(origin, "row", Vec::new()),
            rows,
            unread: Vec::new(),
        }
    }

    /// Adds a column of text. `None` is an empty cell.
    #[cfg(any(feature = "parquet", feature = "python"))]
    pub(crate) fn push_text<T: AsRef<[u8]>>(
        &mut self,
        name: &str,
        cells: impl IntoIterator<Item = Option<T>>,
    ) {
        let ids = cells
            .into_iter()
            .map(|cell| cell.map_or(EMPTY, |cell| self.sheet.names.add_text(cell.as_ref())));
        let column = Column::Names(ids.collect());
        self.push(name, column);
    }

    /// Adds a column of numbers. `None` is an empty cell.
    pub(crate) fn push_numbers(
        &mut self,
        name: &str,
        cells: impl IntoIterator<Item = Option<f64>>,
    ) {
        self.push(
            name,
            Column::Numbers(
                cells
                    .into_iter()
                    .map(|cell| cell.unwrap_or(BLANK))
                    .collect(),
            ),
        );
    }

    /// Adds a column, with empty cells at its end if it is short.
    pub(super) fn push(&mut self, name: &str, mut column: Column) {
        match &mut column {
            Column::Names(ids) => ids.resize(self.rows.lines.len(), EMPTY),
            Column::Numbers(values) => values.resize(self.rows.lines.len(), BLANK),
            Column::Unread => {}
        }
        self.sheet.header.push(clean(name.as_bytes()).into_owned());
        self.sheet
            .heads
            .push(self.sheet.names.add_text(name.as_bytes()));
        self.rows.columns.push(column);
    }

    /// Records the type that the column last added had in its source.
    #[cfg(any(feature = "parquet", feature = "python"))]
    pub(crate) fn set_last_type(&mut self, own: ValueType) {
        let types = &mut self.sheet.types;
        types.resize(self.rows.columns.len() - 1, ValueType::Other);
        types.push(own);
    }

    pub(super) fn preview(&self) -> Preview {
        let cell = |row: usize, column: &Column| match column {
            Column::Names(ids) => self.sheet.names.get(ids[row]).to_owned(),
            Column::Numbers(values) if values[row].is_nan() && !is_blank(values[row]) => {
                "NaN".to_owned()
            }
            Column::Numbers(values) => number_text(values[row]),
            Column::Unread => String::new(),
        };
        let row = |row: usize| {
            self.rows
                .columns
                .iter()
                .map(|column| cell(row, column))
                .collect()
        };
        let rows = (0..self.rows.lines.len().min(SAMPLE)).map(row).collect();
        Preview {
            first: self.sheet.header.clone(),
            rows,
            line: 0,
            headed: true,
        }
    }

    /// Makes each column of the kind that is wanted.
    pub(super) fn convert(&mut self, kinds: &[Kind]) -> Result<()> {
        for (place, (column, &kind)) in self.rows.columns.iter_mut().zip(kinds).enumerate() {
            match (kind, &*column) {
                (Kind::Unread, _) => *column = Column::Unread,
                (Kind::Names, _) => column.make_names(&mut self.sheet.names),
                (Kind::Numbers(scale), Column::Names(ids)) => {
                    let parse = |(&id, &line): (&u32, &u32)| {
                        let number = Notation {
                            scale,
                            comma: false,
                        }
                        .parse(self.sheet.names.bytes(id));
                        number.map_err(|error: Error| error.at(self.sheet.cell(line, place)))
                    };
                    *column = Column::Numbers(
                        ids.iter()
                            .zip(&self.rows.lines)
                            .map(parse)
                            .collect::<Result<_>>()?,
                    );
                }
                (Kind::Numbers(_), _) => {}
            }
        }
        Ok(())
    }
}

/// Deals `items` by their `parts`, which have these `sizes`.
fn deal<T>(items: Vec<T>, parts: &[u32], sizes: &[usize]) -> impl Iterator<Item = Vec<T>> + use<T> {
    let mut dealt: Vec<Vec<T>> = sizes.iter().map(|&size| Vec::with_capacity(size)).collect();
    for (item, &part) in items.into_iter().zip(parts) {
        if let Some(part) = dealt.get_mut(part as usize) {
            part.push(item);
        }
    }
    dealt.into_iter()
}
