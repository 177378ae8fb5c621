//! Writing files whole or not at all, and arrays as NumPy reads them.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};

use zip::write::SimpleFileOptions;

use crate::{Error, Result, Values};

/// Writes a file whole or not at all: `fill` writes beside `path`, and the result then takes its
/// place.
///
/// A device or a pipe, such as `/dev/stdout`, is written in place.
pub fn write_atomically(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    static WRITTEN: AtomicU32 = AtomicU32::new(0);
    let filled = |file: File| {
        let mut writer = BufWriter::new(file);
        fill(&mut writer)?;
        writer.into_inner().map_err(io::IntoInnerError::into_error)
    };
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return File::create(path)
            .and_then(filled)
            .map(drop)
            .map_err(|cause| Error::io(path, &cause));
    }
    // A link keeps pointing at the file.
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let count = WRITTEN.fetch_add(1, Ordering::Relaxed);
    let draft = target.with_file_name(format!(".congruo-{}-{count}.tmp", std::process::id()));
    let file = File::create_new(&draft).map_err(|cause| Error::io(path, &cause))?;
    let done = filled(file).and_then(|file| {
        old.map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
        file.sync_all()?;
        drop(file);
        fs::rename(&draft, &target)
    });
    done.map_err(|cause| {
        let _ = fs::remove_file(&draft);
        Error::io(path, &cause)
    })
}

/// An array to write.
pub(crate) enum Array<'a> {
    /// A shape and its row-major numbers.
    Numbers(&'a [usize], Values<'a>),
    Names(&'a [String]),
}

/// Writes the start of an `.npy` file. Row-major data of NumPy's type `descr`, such as `<f8`, must
/// follow.
pub(crate) fn write_npy_header(
    out: &mut dyn Write,
    descr: &str,
    shape: &[usize],
) -> io::Result<()> {
    let axes: String = shape.iter().map(|size| format!("{size}, ")).collect();
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({axes}), }}");
    // NumPy starts the data at a multiple of 64 bytes.
    let padded = (10 + header.len() + 1).next_multiple_of(64) - 10;
    out.write_all(b"\x93NUMPY\x01\x00")?;
    out.write_all(
        &u16::try_from(padded)
            .map_err(io::Error::other)?
            .to_le_bytes(),
    )?;
    writeln!(out, "{header:width$}", width = padded - 1)
}

fn write_npy(out: &mut dyn Write, array: &Array<'_>) -> io::Result<()> {
    let order = if cfg!(target_endian = "big") {
        '>'
    } else {
        '<'
    };
    let mut write = |kind: &str, shape: &[usize], data: &[u8]| {
        write_npy_header(out, &format!("{order}{kind}"), shape)?;
        out.write_all(data)
    };
    match array {
        Array::Numbers(shape, Values::F32(values)) => {
            write("f4", shape, bytemuck::cast_slice(values))
        }
        Array::Numbers(shape, Values::F64(values)) => {
            write("f8", shape, bytemuck::cast_slice(values))
        }
        Array::Names(names) => {
            let width = names
                .iter()
                .map(|name| name.chars().count())
                .max()
                .unwrap_or(0)
                .max(1);
            let padded = names
                .iter()
                .flat_map(|name| name.chars().chain(std::iter::repeat('\0')).take(width));
            let points: Vec<u32> = padded.map(u32::from).collect();
            write(
                &format!("U{width}"),
                &[names.len()],
                bytemuck::cast_slice(&points),
            )
        }
    }
}

/// Writes an uncompressed `.npz` archive. The same arrays give the same bytes.
pub(crate) fn write_npz(out: &mut dyn Write, arrays: &[(&str, Array<'_>)]) -> io::Result<()> {
    let mut archive = zip::ZipWriter::new_stream(out);
    let options = SimpleFileOptions::DEFAULT
        .compression_method(zip::CompressionMethod::Stored)
        .large_file(true);
    for (name, array) in arrays {
        archive.start_file(format!("{name}.npy"), options)?;
        write_npy(&mut archive, array)?;
    }
    archive.finish()?;
    Ok(())
}
