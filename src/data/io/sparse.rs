//! The archives of `scipy.sparse.save_npz`, in each of its five formats.

use super::archive::Archive;
use super::input::damaged;
use super::tensor::Tensor;
use crate::Result;
use crate::data::structure::cells;

/// The stored entries of an array.
pub(super) struct Stored {
    pub shape: Vec<usize>,
    /// By row-major offset, ascending.
    pub entries: Vec<(u64, f64)>,
    pub boolean: bool,
}

/// `None` if the archive is of another kind.
pub(super) fn read(archive: &mut dyn Archive) -> Result<Option<Stored>> {
    let names = archive.names();
    let place = |name: &str| names.iter().position(|known| known == name);
    let (Some(format), Some(_), Some(data)) = (place("format"), place("shape"), place("data"))
    else {
        return Ok(None);
    };
    let (
        Tensor::Names(format),
        Tensor::Numbers {
            shape: layout,
            values,
            boolean,
        },
    ) = (archive.read(format)?, archive.read(data)?)
    else {
        return Ok(None);
    };
    let wrong = || damaged("the arrays of the sparse matrix do not fit together");
    let mut integers = |name: &str| match archive.read(place(name).ok_or_else(wrong)?)? {
        Tensor::Numbers { values, .. } => Ok((0..values.len())
            .map(|at| values.get(at) as i64)
            .collect::<Vec<i64>>()),
        Tensor::Names(_) => Err(wrong()),
    };
    let shape: Vec<usize> = integers("shape")?
        .into_iter()
        .map(|size| usize::try_from(size).map_err(|_| wrong()))
        .collect::<Result<_>>()?;
    let (count, mut entries) = (values.len(), Vec::with_capacity(values.len()));
    cells(&shape)
        .filter(|_| shape.iter().all(|&size| size < 1 << 31))
        .ok_or_else(wrong)?;
    // A vector is stored as a matrix of one row.
    let sizes = if shape.len() == 1 && format != ["coo"] {
        vec![1, shape[0]]
    } else {
        shape.clone()
    };
    let offset = |at: &[i64]| {
        let step = |offset: u64, (&at, &size): (&i64, &usize)| {
            (0..size as i64)
                .contains(&at)
                .then(|| offset * size as u64 + at as u64)
        };
        at.iter()
            .zip(&sizes)
            .try_fold(0, step)
            .filter(|_| at.len() == sizes.len())
    };
    match (format.first().map_or("", String::as_str), &layout[..]) {
        ("coo", [_]) => {
            let axes = if place("coords").is_some() {
                integers("coords")?
            } else {
                [integers("row")?, integers("col")?].concat()
            };
            let axes: Vec<&[i64]> = axes.chunks(count.max(1)).collect();
            for entry in 0..count {
                // The rows of a vector are all 0.
                let at = axes
                    .iter()
                    .skip(axes.len().saturating_sub(sizes.len()))
                    .map(|axis| axis.get(entry).copied());
                let at: Option<smallvec::SmallVec<[i64; 4]>> = at.collect();
                entries.push((
                    at.and_then(|at| offset(&at)).ok_or_else(wrong)?,
                    values.get(entry),
                ));
            }
        }
        ("dia", &[_, length]) => {
            let diagonals = integers("offsets")?;
            for entry in (0..count).filter(|&entry| values.get(entry) != 0.0) {
                let (column, diagonal) = (
                    (entry % length) as i64,
                    diagonals.get(entry / length).ok_or_else(wrong)?,
                );
                entries.extend(
                    offset(&[column.saturating_sub(*diagonal), column])
                        .map(|offset| (offset, values.get(entry))),
                );
            }
        }
        (kind @ ("csr" | "csc"), [_]) | (kind @ "bsr", [_, _, _]) => {
            let (height, width) = if kind == "bsr" {
                (layout[1] as i64, layout[2] as i64)
            } else {
                (1, 1)
            };
            let (starts, others) = (integers("indptr")?, integers("indices")?);
            if starts.first() != Some(&0)
                || !starts.is_sorted()
                || starts.last() != Some(&(others.len() as i64))
                || others.len() != layout[0]
            {
                return Err(wrong());
            }
            for (line, block) in (0i64..)
                .zip(starts.windows(2))
                .flat_map(|(line, ends)| (ends[0]..ends[1]).map(move |block| (line, block)))
            {
                for within in 0..height * width {
                    let at = [
                        line * height + within / width,
                        others[block as usize]
                            .saturating_mul(width)
                            .saturating_add(within % width),
                    ];
                    let value = values.get((block * height * width + within) as usize);
                    let offset = offset(&if kind == "csc" { [at[1], at[0]] } else { at })
                        .ok_or_else(wrong)?;
                    // The zeros of a block only fill it up.
                    entries.extend((kind != "bsr" || value != 0.0).then_some((offset, value)));
                }
            }
        }
        _ => return Err(wrong()),
    }
    entries.sort_by_key(|&(offset, _)| offset);
    // As in SciPy, entries at one place add up.
    entries.dedup_by(|next, first| {
        if next.0 == first.0 {
            first.1 = if boolean {
                first.1.max(next.1)
            } else {
                first.1 + next.1
            };
        }
        next.0 == first.0
    });
    Ok(Some(Stored {
        shape,
        entries,
        boolean,
    }))
}
