//! Columns as a Parquet file.

use std::sync::Arc;

use chrono::{DateTime, NaiveDate, NaiveDateTime, NaiveTime};
use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::data_type::{
    BoolType, ByteArray, ByteArrayType, DataType, DoubleType, Int32Type, Int64Type,
};
use parquet::errors::Result;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;

use crate::data::io::ValueType;
use crate::data::io::out_column::OutColumn;

/// `types` may be shorter than `columns`.
pub(in crate::data::io) fn encode(
    header: &[String],
    columns: &[OutColumn],
    types: &[ValueType],
) -> Result<Vec<u8>> {
    let typed = |(place, cells)| Typed::new(cells, types.get(place).copied().unwrap_or_default());
    let columns = Vec::from_iter(columns.iter().enumerate().map(typed));

    let mut fields = Vec::new();
    for (name, cells) in header.iter().zip(&columns) {
        fields.push(Arc::new(cells.field(name)?));
    }
    let schema = Type::group_type_builder("schema")
        .with_fields(fields)
        .build()?;

    let mut file = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::default())?;
    let mut group = file.next_row_group()?;
    for cells in columns {
        let Some(mut column) = group.next_column()? else {
            break;
        };
        cells.put(&mut column)?;
        column.close()?;
    }
    group.close()?;
    file.into_inner()
}

/// A column in one of Parquet's types. NaN and empty text are written as nulls.
enum Typed<'a> {
    Text(&'a OutColumn),
    Doubles(&'a [f64]),
    Booleans(Vec<Option<bool>>),
    Integers(Vec<Option<i64>>),
    /// Days since 1970.
    Dates(Vec<Option<i32>>),
    /// Units since 1970, and whether that is in UTC.
    Timestamps(Vec<Option<i64>>, TimeUnit, bool),
}

impl<'a> Typed<'a> {
    /// In the `wanted` type, unless some cell would be changed by it.
    fn new(cells: &'a OutColumn, wanted: ValueType) -> Self {
        match cells {
            OutColumn::Numbers(values) => {
                Self::of_numbers(values, wanted).unwrap_or(Self::Doubles(values))
            }
            _ => Self::of_text(cells, wanted).unwrap_or(Self::Text(cells)),
        }
    }

    fn of_numbers(values: &[f64], wanted: ValueType) -> Option<Self> {
        let cells = values.iter().map(|&own| (!own.is_nan()).then_some(own));
        let truth = |value: f64| (value == 0.0 || value == 1.0).then_some(value == 1.0);
        let whole = |value: f64| (value as i64 as f64 == value).then_some(value as i64);

        match wanted {
            ValueType::Boolean => converted(cells, truth).map(Self::Booleans),
            ValueType::Integer => converted(cells, whole).map(Self::Integers),
            _ => None,
        }
    }

    fn of_text(column: &OutColumn, wanted: ValueType) -> Option<Self> {
        let cell = |row: usize| Some(column.text(row)).filter(|text| !text.is_empty());
        let cells = (0..column.len()).map(cell);
        let truth = |text: &str| match text {
            "true" | "1" => Some(true),
            "false" | "0" => Some(false),
            _ => None,
        };
        let whole = |text: &str| {
            text.parse()
                .ok()
                .filter(|own: &i64| own.to_string() == text)
        };
        let days = |text: &str| text.parse().ok().map(|own: NaiveDate| own.to_epoch_days());

        match wanted {
            ValueType::Text => None,
            ValueType::Other if cells.clone().all(|cell| cell.is_none()) => None,
            ValueType::Other | ValueType::Integer => converted(cells, whole).map(Self::Integers),
            ValueType::Boolean => converted(cells, truth).map(Self::Booleans),
            ValueType::Date => converted(cells, days).map(Self::Dates),
            ValueType::Timestamp => Self::of_moments(&converted(cells, moment)?),
        }
    }

    /// Nanoseconds reach only from 1677 to 2262, so they are for the moments that need them.
    fn of_moments(moments: &[Option<(NaiveDateTime, bool)>]) -> Option<Self> {
        let is_utc = moments.iter().flatten().any(|own| own.1);
        let cells = moments.iter().map(|own| own.map(|own| own.0.and_utc()));

        let mut known = cells.clone().flatten();
        Some(
            if known.all(|own| own.timestamp_subsec_nanos() % 1000 == 0) {
                let counts = converted(cells, |own| Some(own.timestamp_micros()))?;
                Self::Timestamps(counts, TimeUnit::MICROS, is_utc)
            } else {
                let counts = converted(cells, |own| own.timestamp_nanos_opt())?;
                Self::Timestamps(counts, TimeUnit::NANOS, is_utc)
            },
        )
    }

    fn field(&self, name: &str) -> Result<Type> {
        let (physical, logical) = match self {
            Self::Text(_) => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
            Self::Doubles(_) => (Physical::DOUBLE, None),
            Self::Booleans(_) => (Physical::BOOLEAN, None),
            Self::Integers(_) => (Physical::INT64, None),
            Self::Dates(_) => (Physical::INT32, Some(LogicalType::Date)),
            Self::Timestamps(_, unit, is_utc) => (
                Physical::INT64,
                Some(LogicalType::timestamp(*is_utc, *unit)),
            ),
        };
        Type::primitive_type_builder(name, physical)
            .with_repetition(Repetition::OPTIONAL)
            .with_logical_type(logical)
            .build()
    }

    fn put(self, column: &mut SerializedColumnWriter<'_>) -> Result<usize> {
        match self {
            Self::Text(cells) => {
                let text = |row: usize| Some(cells.text(row)).filter(|cell| !cell.is_empty());
                let bytes = |row: usize| text(row).map(ByteArray::from);
                put::<ByteArrayType>(column, (0..cells.len()).map(bytes))
            }
            Self::Doubles(values) => {
                let number = |&value: &f64| (!value.is_nan()).then_some(value);
                put::<DoubleType>(column, values.iter().map(number))
            }
            Self::Booleans(cells) => put::<BoolType>(column, cells),
            Self::Dates(cells) => put::<Int32Type>(column, cells),
            Self::Integers(cells) | Self::Timestamps(cells, ..) => put::<Int64Type>(column, cells),
        }
    }
}

/// `None` if some cell that is not empty cannot be converted.
fn converted<A, B>(
    cells: impl Iterator<Item = Option<A>>,
    convert: impl Fn(A) -> Option<B>,
) -> Option<Vec<Option<B>>> {
    cells
        .map(|cell| cell.map_or(Some(None), |cell| convert(cell).map(Some)))
        .collect()
}

/// A timestamp as the readers spell it, and whether it has an offset. It is then in UTC.
fn moment(text: &str) -> Option<(NaiveDateTime, bool)> {
    if let Ok(zoned) = DateTime::parse_from_str(text, "%F %T%.f%:z") {
        return Some((zoned.naive_utc(), true));
    }
    let midnight = |day: NaiveDate| day.and_time(NaiveTime::MIN);
    let local = NaiveDateTime::parse_from_str(text, "%F %T%.f");
    Some((local.or_else(|_| text.parse().map(midnight)).ok()?, false))
}

fn put<T: DataType>(
    column: &mut SerializedColumnWriter<'_>,
    cells: impl IntoIterator<Item = Option<T::T>>,
) -> Result<usize> {
    let mut levels = Vec::new();
    let values: Vec<T::T> = cells
        .into_iter()
        .inspect(|cell| levels.push(i16::from(cell.is_some())))
        .flatten()
        .collect();
    column
        .typed::<T>()
        .write_batch(&values, Some(&levels), None)
}
