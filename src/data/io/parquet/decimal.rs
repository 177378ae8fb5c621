//! Parquet's decimals, which may have more digits than any machine integer.

use num_bigint::BigInt;
use parquet::basic::Type;
use parquet::data_type::{ByteArrayType, FixedLenByteArrayType, Int32Type, Int64Type};
use parquet::schema::types::ColumnDescriptor;

use super::file::File;
use crate::data::io::frame::Column;
use crate::data::io::names::{EMPTY, Names};
use crate::data::io::number::BLANK;
use crate::{Error, Result};

/// Four times Arrow's widest decimal. The time to spell a number grows as the square of its length.
const BIT_LIMIT: u64 = 1024;
/// From here on, a float cannot hold every whole number.
const EXACT_LIMIT: f64 = (1u64 << 53) as f64;

/// The nearest floats; or the exact texts, if floats could make two objects one.
pub(super) fn read(
    file: &File,
    place: usize,
    starts: &mut Vec<usize>,
    names: &mut Names,
) -> Result<Column> {
    let column = &*file.metadata.file_metadata().schema_descr().column(place);
    let cells = unscaled(file, place, starts, column)?;
    if cells
        .iter()
        .flatten()
        .any(|digits| digits.bits() > BIT_LIMIT)
    {
        return Err(
            Error::limit("a decimal passes the size limit of 300 digits")
                .help("cast the column to floats"),
        );
    }

    // Parsing rounds once. A division by the power of ten would round three times.
    let scale = usize::try_from(column.type_scale()).unwrap_or(0);
    let nearest = |digits: &BigInt| {
        format!("{digits}e-{scale}")
            .parse()
            .expect("it is a number")
    };
    let values: Vec<f64> = cells
        .iter()
        .map(|cell| cell.as_ref().map_or(BLANK, nearest))
        .collect();
    if !values.iter().any(|value| value.abs() >= EXACT_LIMIT) {
        return Ok(Column::Numbers(values));
    }

    let name = |cell: &Option<BigInt>| {
        cell.as_ref()
            .map_or(EMPTY, |digits| names.add(exact(digits, scale).as_bytes()))
    };
    Ok(Column::Names(cells.iter().map(name).collect()))
}

fn unscaled(
    file: &File,
    place: usize,
    starts: &mut Vec<usize>,
    column: &ColumnDescriptor,
) -> Result<Vec<Option<BigInt>>> {
    match column.physical_type() {
        Type::INT32 => file.cells::<Int32Type, _>(place, starts, |&x| x.into()),
        Type::INT64 => file.cells::<Int64Type, _>(place, starts, |&x| x.into()),
        Type::BYTE_ARRAY => file
            .cells::<ByteArrayType, _>(place, starts, |x| BigInt::from_signed_bytes_be(x.data())),
        _ => file.cells::<FixedLenByteArrayType, _>(place, starts, |x| {
            BigInt::from_signed_bytes_be(x.data())
        }),
    }
}

/// The number with its decimal point, and no zeros at the end of its fraction.
fn exact(digits: &BigInt, scale: usize) -> String {
    let sign = if *digits < BigInt::ZERO { "-" } else { "" };
    let padded = format!(
        "{:0>width$}",
        digits.magnitude().to_string(),
        width = scale + 1
    );
    let (whole, fraction) = padded.split_at(padded.len() - scale);

    match fraction.trim_end_matches('0') {
        "" => format!("{sign}{whole}"),
        fraction => format!("{sign}{whole}.{fraction}"),
    }
}
