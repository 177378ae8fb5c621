//! NumPy's `.npy` format, versions 1 to 3.

use std::io::Read;

use super::input::{Input, PICKLE_CURE, damaged, unreadable};
use super::names::quoted;
use super::tensor::{Element, Header, Tensor, unknown_type};
use crate::{Error, Result};

/// The longest header that is read. NumPy itself refuses more than 10,000 bytes.
const HEADER_LIMIT: u64 = 1 << 16;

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
    let (mut start, mut size) = ([0; 8], [0; 4]);
    data.read_exact(&mut start).map_err(unreadable)?;
    let size_bytes = match start.strip_prefix(b"\x93NUMPY") {
        Some([1, _]) => 2,
        Some([2 | 3, _]) => 4,
        _ => {
            return Err(Error::data("this is not an .npy array of version 1 to 3")
                .help("save it with np.save"));
        }
    };
    data.read_exact(&mut size[..size_bytes])
        .map_err(unreadable)?;
    let size = u64::from(u32::from_le_bytes(size));
    let left = len
        .checked_sub(8 + size_bytes as u64 + size)
        .filter(|_| size <= HEADER_LIMIT);
    let left = left.ok_or_else(|| damaged(format!("it promises a header of {size} bytes")))?;
    let mut text = vec![0; size as usize];
    data.read_exact(&mut text).map_err(unreadable)?;
    Ok((
        parse(&String::from_utf8_lossy(&text).replace('"', "'"))?,
        left,
    ))
}

/// Parses a Python dictionary such as `{'descr': '<f4', 'fortran_order': False, 'shape': (3, 3),
/// }`.
fn parse(text: &str) -> Result<Header> {
    let bad = |key: &str| damaged(format!("its header has no valid `{key}`"));
    let after = |key: &str| {
        let rest = text
            .split_once(&format!("'{key}'"))
            .and_then(|(_, rest)| rest.trim_start().strip_prefix(':'));
        rest.map(str::trim_start).ok_or_else(|| bad(key))
    };
    let between = |key: &str, open: char, close: char| {
        after(key)?
            .strip_prefix(open)
            .and_then(|rest| Some(rest.split_once(close)?.0))
            .ok_or_else(|| bad(key))
    };
    if after("descr")?.starts_with('[') {
        return Err(unknown_type("records"));
    }
    let descr = between("descr", '\'', '\'')?;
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
    let width = digits
        .parse::<u16>()
        .ok()
        .filter(|&width| width > 0)
        .ok_or_else(|| bad("descr"))?;
    // Python 2 wrote sizes as `3L`.
    let sizes = between("shape", '(', ')')?
        .split(',')
        .map(|size| size.trim().trim_end_matches('L'));
    let shape: Option<Vec<usize>> = sizes
        .filter(|size| !size.is_empty())
        .map(|size| size.parse().ok())
        .collect();
    Ok(Header {
        element,
        width: usize::from(width) * unit,
        big_endian: descr.starts_with('>'),
        fortran: match after("fortran_order")? {
            order if order.starts_with("True") => true,
            order if order.starts_with("False") => false,
            _ => return Err(bad("fortran_order")),
        },
        shape: shape
            .filter(|shape| shape.len() <= 64)
            .ok_or_else(|| bad("shape"))?,
    })
}
