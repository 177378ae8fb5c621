//! Columns of text or numbers as a Parquet file.

use std::sync::Arc;

use parquet::basic::{LogicalType, Repetition, Type as Physical};
use parquet::data_type::{ByteArray, ByteArrayType, DataType, DoubleType, Int64Type};
use parquet::errors::Result;
use parquet::file::writer::{SerializedColumnWriter, SerializedFileWriter};
use parquet::schema::types::Type;

use crate::data::io::out_column::OutColumn;

/// The cells as whole numbers, if that loses nothing.
fn integers(cells: &OutColumn) -> Option<Vec<Option<i64>>> {
    let integer = |cell: &str| {
        if cell.is_empty() {
            Some(None)
        } else {
            cell.parse()
                .ok()
                .filter(|number: &i64| number.to_string() == *cell)
                .map(Some)
        }
    };
    (0..cells.len())
        .map(|row| integer(cells.text(row)))
        .collect::<Option<Vec<_>>>()
        .filter(|numbers| numbers.iter().any(Option::is_some))
}

fn put<T: DataType>(
    column: &mut SerializedColumnWriter<'_>,
    cells: impl Iterator<Item = Option<T::T>>,
) -> Result<usize> {
    let mut levels = Vec::new();
    let values: Vec<T::T> = cells
        .inspect(|cell| levels.push(i16::from(cell.is_some())))
        .flatten()
        .collect();
    column
        .typed::<T>()
        .write_batch(&values, Some(&levels), None)
}

pub(in crate::data::io) fn encode(header: &[String], columns: &[OutColumn]) -> Result<Vec<u8>> {
    let whole: Vec<_> = columns.iter().map(integers).collect();
    let mut fields = Vec::new();
    for ((name, cells), whole) in header.iter().zip(columns).zip(&whole) {
        fields.push(Arc::new(field(name, cells, whole.is_some())?));
    }
    let schema = Type::group_type_builder("schema")
        .with_fields(fields)
        .build()?;

    let mut file = SerializedFileWriter::new(Vec::new(), Arc::new(schema), Arc::default())?;
    let mut group = file.next_row_group()?;
    for (cells, whole) in columns.iter().zip(whole) {
        let Some(mut column) = group.next_column()? else {
            break;
        };
        put_cells(&mut column, cells, whole)?;
        column.close()?;
    }
    group.close()?;
    file.into_inner()
}

fn field(name: &str, cells: &OutColumn, is_whole: bool) -> Result<Type> {
    let (physical, logical) = match cells {
        OutColumn::Numbers(_) => (Physical::DOUBLE, None),
        _ if is_whole => (Physical::INT64, None),
        _ => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
    };
    Type::primitive_type_builder(name, physical)
        .with_repetition(Repetition::OPTIONAL)
        .with_logical_type(logical)
        .build()
}

/// NaN and empty text are written as nulls.
fn put_cells(
    column: &mut SerializedColumnWriter<'_>,
    cells: &OutColumn,
    whole: Option<Vec<Option<i64>>>,
) -> Result<usize> {
    let number = |&value: &f64| Some(value).filter(|value| !value.is_nan());
    let text = |row: usize| {
        Some(cells.text(row))
            .filter(|cell| !cell.is_empty())
            .map(ByteArray::from)
    };

    match (cells, whole) {
        (OutColumn::Numbers(values), _) => put::<DoubleType>(column, values.iter().map(number)),
        (_, Some(whole)) => put::<Int64Type>(column, whole.into_iter()),
        _ => put::<ByteArrayType>(column, (0..cells.len()).map(text)),
    }
}
