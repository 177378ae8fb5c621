//! Parquet's types as numbers or names. Dates, times and UUIDs become the text that a CSV file
//! would have.

use chrono::DateTime;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::data_type::{
    BoolType, ByteArrayType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type, Int64Type,
    Int96, Int96Type,
};
use parquet::schema::types::ColumnDescriptor;

use super::decimal;
use super::file::File;
use crate::Result;
use crate::data::io::ValueType;
use crate::data::io::frame::Column;
use crate::data::io::names::Names;
use crate::data::io::number::BLANK;

const SECOND: i128 = 1_000_000_000;
const DAY: i128 = 86_400 * SECOND;

/// `None` for a type that can be neither. `starts` is as for [`File::cells`].
pub(super) fn read(
    file: &File,
    place: usize,
    starts: &mut Vec<usize>,
    names: &mut Names,
) -> Result<Option<Column>> {
    let column = &*file.metadata.file_metadata().schema_descr().column(place);
    let half = |bytes: &[u8]| {
        bytes
            .try_into()
            .map_or(f64::NAN, |bytes| half::f16::from_le_bytes(bytes).into())
    };

    let cells = match (column.physical_type(), column.logical_type_ref()) {
        _ if column.converted_type() == ConvertedType::DECIMAL => {
            decimal::read(file, place, starts, names)?
        }
        (Type::INT32 | Type::INT64 | Type::INT96, _) => {
            of_integers(column, &integers(file, place, starts, column)?, names)
        }
        (Type::BOOLEAN, _) => of_ids(file.cells::<BoolType, _>(place, starts, |&x| {
            names.add(if x { b"true" } else { b"false" })
        })?),
        (Type::FLOAT, _) => of_numbers(file.cells::<FloatType, _>(place, starts, |&x| x.into())?),
        (Type::DOUBLE, _) => of_numbers(file.cells::<DoubleType, _>(place, starts, |&x| x)?),
        (Type::BYTE_ARRAY, _) => {
            of_ids(file.cells::<ByteArrayType, _>(place, starts, |x| names.add_text(x.data()))?)
        }
        (_, Some(LogicalType::Float16)) => {
            of_numbers(file.cells::<FixedLenByteArrayType, _>(place, starts, |x| half(x.data()))?)
        }
        _ if column.converted_type() == ConvertedType::INTERVAL => return Ok(None),
        _ => of_ids(file.cells::<FixedLenByteArrayType, _>(place, starts, |x| {
            names.add(hexadecimal(x.data()).as_bytes())
        })?),
    };
    Ok(Some(cells))
}

pub(super) fn type_of(column: &ColumnDescriptor) -> ValueType {
    use ConvertedType::{DATE, DECIMAL, TIMESTAMP_MICROS, TIMESTAMP_MILLIS};

    let (logical, converted) = (column.logical_type_ref(), column.converted_type());
    match (column.physical_type(), logical, converted) {
        (_, _, DECIMAL) => ValueType::Other,
        (_, _, DATE) => ValueType::Date,
        (Type::INT96, ..)
        | (_, Some(LogicalType::Timestamp(_)), _)
        | (_, _, TIMESTAMP_MILLIS | TIMESTAMP_MICROS) => ValueType::Timestamp,
        (Type::INT32 | Type::INT64, ..) => ValueType::Integer,
        (Type::BOOLEAN, ..) => ValueType::Boolean,
        (Type::BYTE_ARRAY, ..) => ValueType::Text,
        _ => ValueType::Other,
    }
}

fn of_numbers(cells: Vec<Option<f64>>) -> Column {
    Column::Numbers(
        cells
            .into_iter()
            .map(|cell| cell.unwrap_or(BLANK))
            .collect(),
    )
}

fn of_ids(cells: Vec<Option<u32>>) -> Column {
    Column::Names(cells.into_iter().map(Option::unwrap_or_default).collect())
}

fn of_integers(column: &ColumnDescriptor, cells: &[Option<i128>], names: &mut Names) -> Column {
    let mut named = |text: &dyn Fn(i128) -> String| {
        of_ids(
            cells
                .iter()
                .map(|cell| cell.map(|x| names.add(text(x).as_bytes())))
                .collect(),
        )
    };
    // A float cannot hold every whole number that may name an object.
    let is_huge = |x: &i128| x.unsigned_abs() >= 1 << 53;

    match Moment::of(column, cells) {
        Some(moment) => named(&|x| moment.text(x)),
        None if cells.iter().flatten().any(is_huge) => named(&|x| x.to_string()),
        None => of_numbers(cells.iter().map(|cell| cell.map(|x| x as f64)).collect()),
    }
}

/// Sixteen bytes are grouped as a UUID is.
fn hexadecimal(bytes: &[u8]) -> String {
    let dash = |place: usize| {
        if bytes.len() == 16 && [4, 6, 8, 10].contains(&place) {
            "-"
        } else {
            ""
        }
    };
    bytes
        .iter()
        .enumerate()
        .map(|(place, byte)| format!("{}{byte:02x}", dash(place)))
        .collect()
}

fn integers(
    file: &File,
    place: usize,
    starts: &mut Vec<usize>,
    column: &ColumnDescriptor,
) -> Result<Vec<Option<i128>>> {
    let unsigned = matches!(
        column.converted_type(),
        ConvertedType::UINT_32 | ConvertedType::UINT_64
    );
    match column.physical_type() {
        Type::INT32 => file.cells::<Int32Type, _>(place, starts, |&x| {
            if unsigned {
                (x as u32).into()
            } else {
                x.into()
            }
        }),
        Type::INT64 => file.cells::<Int64Type, _>(place, starts, |&x| {
            if unsigned {
                (x as u64).into()
            } else {
                x.into()
            }
        }),
        _ => file.cells::<Int96Type, _>(place, starts, nanoseconds),
    }
}

/// The time since 1970 of a Julian day and a time of day. It may not fit 64 bits.
fn nanoseconds(moment: &Int96) -> i128 {
    const JULIAN_1970: i128 = 2_440_588;
    let words = moment.data();
    let days = i128::from(words[2] as i32) - JULIAN_1970;
    days * DAY + (i128::from(words[1] as i32) << 32) + i128::from(words[0])
}

/// How the integers of a column stand for dates or times.
struct Moment {
    nanoseconds: i128,
    format: &'static str,
}

impl Moment {
    fn of(column: &ColumnDescriptor, cells: &[Option<i128>]) -> Option<Self> {
        let length = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 1_000_000,
            TimeUnit::MICROS => 1000,
            TimeUnit::NANOS => 1,
        };
        let (date, time, stamp) = ("%F", "%T%.f", "%F %T%.f");
        let (nanoseconds, format) = match (column.logical_type_ref(), column.converted_type()) {
            (Some(LogicalType::Timestamp(kind)), _) if kind.is_adjusted_to_u_t_c => {
                (length(&kind.unit), "%F %T%.f+00:00")
            }
            (Some(LogicalType::Timestamp(kind)), _) => (length(&kind.unit), stamp),
            (Some(LogicalType::Time(kind)), _) => (length(&kind.unit), time),
            (_, ConvertedType::DATE) => (DAY, date),
            (_, ConvertedType::TIMESTAMP_MILLIS) => (1_000_000, stamp),
            (_, ConvertedType::TIMESTAMP_MICROS) => (1000, stamp),
            _ if column.physical_type() == Type::INT96 => (1, stamp),
            _ => return None,
        };
        // pandas keeps dates as midnights, and writes them to CSV without a time.
        let is_dates = format == stamp
            && cells
                .iter()
                .flatten()
                .all(|x| x.wrapping_mul(nanoseconds) % DAY == 0);
        Some(Self {
            nanoseconds,
            format: if is_dates { date } else { format },
        })
    }

    fn text(&self, count: i128) -> String {
        let since = count.saturating_mul(self.nanoseconds);
        let seconds = i64::try_from(since.div_euclid(SECOND)).ok();
        let moment = seconds
            .and_then(|seconds| DateTime::from_timestamp(seconds, since.rem_euclid(SECOND) as u32));
        moment.map_or_else(
            || count.to_string(),
            |moment| moment.format(self.format).to_string(),
        )
    }
}
