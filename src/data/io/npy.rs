//! NumPy's `.npy` format, versions 1 to 3.

use std::io::Read;

use py_literal::Value;

use super::input::{Input, PICKLE_CURE, damaged, unreadable};
use super::names::quoted;
use super::tensor::{Element, Header, Tensor, unknown_type};
use crate::{Error, Result};

/// The longest header that is read. NumPy itself refuses more than 10,000 bytes.
const HEADER_LIMIT: u64 = 1 << 16;
/// The most axes that NumPy gives an array.
const MOST_AXES: usize = 64;

pub(super) fn read_input(input: Input) -> Result<Tensor> {
    let (mut data, len) = input.seekable()?;
    read(&mut data, len)
}

/// Reads the array in `data`, which has `len` bytes.
pub(super) fn read(data: &mut dyn Read, len: u64) -> Result<Tensor> {
    let (header, left) = header(data, len)?;
    header.read(data, left)
}

/// Reads the header, and tells how many bytes are left.
pub(super) fn header(data: &mut dyn Read, len: u64) -> Result<(Header, u64)> {
    let mut magic_and_version = [0; 8];
    data.read_exact(&mut magic_and_version)
        .map_err(unreadable)?;
    let size_bytes = match magic_and_version.strip_prefix(b"\x93NUMPY") {
        Some([1, _]) => 2,
        Some([2 | 3, _]) => 4,
        _ => {
            return Err(Error::data("this is not an .npy array of version 1 to 3")
                .help("save it with np.save"));
        }
    };

    let mut size = [0; 4];
    data.read_exact(&mut size[..size_bytes])
        .map_err(unreadable)?;
    let size = u64::from(u32::from_le_bytes(size));
    let left = len
        .checked_sub(8 + size_bytes as u64 + size)
        .filter(|_| size <= HEADER_LIMIT)
        .ok_or_else(|| damaged(format!("it promises a header of {size} bytes")))?;

    let mut text = vec![0; size as usize];
    data.read_exact(&mut text).map_err(unreadable)?;
    Ok((parse(&String::from_utf8_lossy(&text))?, left))
}

/// Parses a header such as `{'descr': '<f4', 'fortran_order': False, 'shape': (3, 3)}`.
fn parse(text: &str) -> Result<Header> {
    let entries = dictionary(text)?;
    let entry = |key: &str| {
        let is_key = |name: &Value| name.as_string().is_some_and(|name| name == key);
        let (_, value) = entries.iter().find(|(name, _)| is_key(name))?;
        Some(value)
    };

    let descr = entry("descr")
        .and_then(Value::as_string)
        .ok_or_else(|| invalid("descr"))?;
    let (element, width) = element_and_width(descr)?;
    Ok(Header {
        element,
        width,
        big_endian: descr.starts_with('>'),
        fortran: entry("fortran_order")
            .and_then(Value::as_boolean)
            .ok_or_else(|| invalid("fortran_order"))?,
        shape: entry("shape")
            .and_then(shape)
            .ok_or_else(|| invalid("shape"))?,
    })
}

fn dictionary(text: &str) -> Result<Vec<(Value, Value)>> {
    let no_dictionary = || damaged("its header is not a dictionary of an array's type and shape");

    // The parser's time is exponential in the depth of brackets. A plain array has two pairs, for
    // the dictionary and the shape, and only the fields of a record add a list.
    if text.contains('[') {
        return Err(unknown_type("records"));
    }
    if text.matches(['{', '(']).count() > 2 {
        return Err(no_dictionary());
    }

    // Python 2 wrote sizes as `3L`. No key or type has that letter.
    match text.trim().replace('L', "").parse() {
        Ok(Value::Dict(entries)) => Ok(entries),
        _ => Err(no_dictionary()),
    }
}

fn shape(value: &Value) -> Option<Vec<usize>> {
    let sizes = value.as_tuple().filter(|sizes| sizes.len() <= MOST_AXES)?;
    sizes
        .iter()
        .map(|size| usize::try_from(size.as_integer()?).ok())
        .collect()
}

/// The kind of element that a type such as `<f4` names, and how many bytes each takes.
fn element_and_width(descr: &str) -> Result<(Element, usize)> {
    let (kind, digits) = descr
        .trim_start_matches(['<', '>', '|', '='])
        .split_at_checked(1)
        .unwrap_or_default();
    let (element, unit) = match kind {
        "b" => (Element::Bool, 1),
        "i" => (Element::Signed, 1),
        "u" => (Element::Unsigned, 1),
        "f" => (Element::Float, 1),
        "S" => (Element::Bytes, 1),
        "U" => (Element::Unicode, 4),
        "O" => {
            return Err(
                Error::data("the array is a pickle, which can run code when it is read")
                    .help(PICKLE_CURE),
            );
        }
        "c" => return Err(unknown_type("complex numbers")),
        _ => return Err(unknown_type(&format!("elements of type {}", quoted(descr)))),
    };

    match digits.parse::<u16>() {
        Ok(units @ 1..) => Ok((element, usize::from(units) * unit)),
        _ => Err(invalid("descr")),
    }
}

fn invalid(key: &str) -> Error {
    damaged(format!("its header has no valid `{key}`"))
}
