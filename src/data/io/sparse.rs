//! The archives of `scipy.sparse.save_npz`, in each of its five formats.

use super::archive::Archive;
use super::input::damaged;
use super::tensor::Tensor;
use crate::data::structure::{Values, cells};
use crate::{Error, Result};

/// A row-major offset, and the value there.
type Entry = (u64, f64);

/// The stored entries of an array.
pub(super) struct Stored {
    pub shape: Vec<usize>,
    /// Ascending.
    pub entries: Vec<Entry>,
    pub boolean: bool,
}

/// `None` if the archive is of another kind.
pub(super) fn read(archive: &mut dyn Archive) -> Result<Option<Stored>> {
    let mut arrays = Members {
        names: archive.names(),
        archive,
    };
    let [Some(format), Some(_), Some(data)] =
        ["format", "shape", "data"].map(|name| arrays.place(name))
    else {
        return Ok(None);
    };
    let format = arrays.archive.read(format)?;
    let data = arrays.archive.read(data)?;
    let Tensor::Names(format) = format else {
        return Ok(None);
    };
    let Tensor::Numbers {
        shape: layout,
        values,
        boolean,
    } = data
    else {
        return Ok(None);
    };

    let format = format.first().map_or("", String::as_str);
    let shape = arrays.shape()?;
    let matrix = Matrix {
        // Except as coordinates, a vector is stored as a matrix of one row.
        sizes: match shape[..] {
            [length] if format != "coo" => vec![1, length],
            _ => shape.clone(),
        },
        values,
    };
    let mut entries = match (format, &layout[..]) {
        ("coo", [_]) => matrix.coordinates(&mut arrays)?,
        ("dia", &[_, length]) => matrix.diagonals(&mut arrays, length)?,
        ("csr", &[count]) => matrix.compressed(&mut arrays, count, Compressed::Rows)?,
        ("csc", &[count]) => matrix.compressed(&mut arrays, count, Compressed::Columns)?,
        ("bsr", &[count, height, width]) => matrix.compressed(
            &mut arrays,
            count,
            Compressed::Blocks(height as i64, width as i64),
        )?,
        _ => return Err(wrong()),
    };

    add_up_repeats(&mut entries, boolean);
    Ok(Some(Stored {
        shape,
        entries,
        boolean,
    }))
}

fn wrong() -> Error {
    damaged("the arrays of the sparse matrix do not fit together")
}

/// Sorts the entries. As in SciPy, those at one place add up.
fn add_up_repeats(entries: &mut Vec<Entry>, boolean: bool) {
    entries.sort_by_key(|&(offset, _)| offset);
    entries.dedup_by(|(offset, value), (kept_offset, kept)| {
        let is_repeat = offset == kept_offset;
        if is_repeat {
            *kept = if boolean {
                kept.max(*value)
            } else {
                *kept + *value
            };
        }
        is_repeat
    });
}

/// The arrays of an archive, by name.
struct Members<'a> {
    archive: &'a mut dyn Archive,
    names: Vec<String>,
}

impl Members<'_> {
    fn place(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|known| known == name)
    }

    fn integers(&mut self, name: &str) -> Result<Vec<i64>> {
        let place = self.place(name).ok_or_else(wrong)?;
        let Tensor::Numbers { values, .. } = self.archive.read(place)? else {
            return Err(wrong());
        };
        Ok((0..values.len()).map(|at| values.get(at) as i64).collect())
    }

    fn shape(&mut self) -> Result<Vec<usize>> {
        let size = |size: i64| usize::try_from(size).ok().filter(|&size| size < 1 << 31);
        let shape: Option<Vec<usize>> = self.integers("shape")?.into_iter().map(size).collect();
        shape
            .filter(|shape| cells(shape).is_some())
            .ok_or_else(wrong)
    }
}

/// What `indptr` runs over.
#[derive(Clone, Copy, PartialEq)]
enum Compressed {
    Rows,
    Columns,
    /// Rows of dense blocks, of this height and width.
    Blocks(i64, i64),
}

struct Matrix {
    sizes: Vec<usize>,
    values: Values<'static>,
}

impl Matrix {
    /// `None` outside the matrix.
    fn offset(&self, at: &[i64]) -> Option<u64> {
        if at.len() != self.sizes.len() {
            return None;
        }
        at.iter()
            .zip(&self.sizes)
            .try_fold(0, |offset, (&at, &size)| {
                let is_inside = (0..size as i64).contains(&at);
                is_inside.then(|| offset * size as u64 + at as u64)
            })
    }

    fn coordinates(&self, arrays: &mut Members) -> Result<Vec<Entry>> {
        let coordinates = if arrays.place("coords").is_some() {
            arrays.integers("coords")?
        } else {
            [arrays.integers("row")?, arrays.integers("col")?].concat()
        };
        let count = self.values.len();
        let axes: Vec<&[i64]> = coordinates.chunks(count.max(1)).collect();
        // The rows of a vector are all 0.
        let axes = &axes[axes.len().saturating_sub(self.sizes.len())..];

        let entry = |entry: usize| {
            let at = axes.iter().map(|axis| axis.get(entry).copied());
            let at: smallvec::SmallVec<[i64; 4]> = at.collect::<Option<_>>()?;
            Some((self.offset(&at)?, self.values.get(entry)))
        };
        (0..count)
            .map(entry)
            .collect::<Option<_>>()
            .ok_or_else(wrong)
    }

    /// Each diagonal has `length` values, by column. Those outside the matrix are padding.
    fn diagonals(&self, arrays: &mut Members, length: usize) -> Result<Vec<Entry>> {
        let diagonals = arrays.integers("offsets")?;
        let mut entries = Vec::new();
        for entry in (0..self.values.len()).filter(|&entry| self.values.get(entry) != 0.0) {
            let diagonal = *diagonals.get(entry / length).ok_or_else(wrong)?;
            let column = (entry % length) as i64;
            if let Some(offset) = self.offset(&[column.saturating_sub(diagonal), column]) {
                entries.push((offset, self.values.get(entry)));
            }
        }
        Ok(entries)
    }

    /// There are `count` blocks. In CSR and CSC a block is one value.
    fn compressed(
        &self,
        arrays: &mut Members,
        count: usize,
        kind: Compressed,
    ) -> Result<Vec<Entry>> {
        let starts = arrays.integers("indptr")?;
        let indices = arrays.integers("indices")?;
        let spans_all = starts.first() == Some(&0) && starts.last() == Some(&(count as i64));
        if !spans_all || !starts.is_sorted() || indices.len() != count {
            return Err(wrong());
        }

        let (height, width) = match kind {
            Compressed::Blocks(height, width) => (height, width),
            _ => (1, 1),
        };
        let blocks = (0i64..)
            .zip(starts.windows(2))
            .flat_map(|(line, ends)| (ends[0]..ends[1]).map(move |block| (line, block)));

        let mut entries = Vec::with_capacity(self.values.len());
        for (line, block) in blocks {
            let first_across = indices[block as usize].saturating_mul(width);
            for within in 0..height * width {
                let mut at = [
                    line * height + within / width,
                    first_across.saturating_add(within % width),
                ];
                if kind == Compressed::Columns {
                    at.reverse();
                }
                let offset = self.offset(&at).ok_or_else(wrong)?;
                let value = self.values.get((block * height * width + within) as usize);
                // The zeros of a block only fill it up.
                if value != 0.0 || !matches!(kind, Compressed::Blocks(..)) {
                    entries.push((offset, value));
                }
            }
        }
        Ok(entries)
    }
}
