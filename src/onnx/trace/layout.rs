//! The operators that only make constants, or move elements about.

use ndarray::{Axis, Slice};

use super::step::Step;
use super::tensor::{Element, Layout, OrUnsupported, Refusal, Tensor, Traced, resolve_index};
use crate::onnx::proto::NodeExt;

/// A place from either end, kept within `0..=size`.
fn clamp_index(index: i64, size: usize) -> usize {
    let index = if index < 0 {
        index.saturating_add(size as i64)
    } else {
        index
    };
    index.clamp(0, size as i64) as usize
}

pub(super) fn constant(step: &Step<'_>) -> Traced<Tensor> {
    let value = step.node.attribute.first().or_unsupported()?;
    match value.name.as_deref().unwrap_or_default() {
        "value" => Tensor::read(value.t.as_ref().or_unsupported()?),
        "value_float" => Ok(Tensor::scalar(Element::real(value.f.unwrap_or(0.0)))),
        "value_int" => Ok(Tensor::scalar(Element::Integer(value.i.unwrap_or(0)))),
        "value_floats" => Tensor::new(
            &[value.floats.len()],
            value.floats.iter().copied().map(Element::real),
            None,
        ),
        "value_ints" => Tensor::new(
            &[value.ints.len()],
            value.ints.iter().copied().map(Element::Integer),
            None,
        ),
        _ => Err(Refusal::Unsupported),
    }
}

pub(super) fn shape(step: &Step<'_>) -> Traced<Tensor> {
    let x = step.input(0)?;
    let start = clamp_index(step.integer("start", 0), x.rank());
    let end = clamp_index(step.integer("end", i64::MAX), x.rank());
    let sizes = (start..end).map(|axis| {
        let size = x.shape()[axis] as i64;
        if Some(axis) == x.batch_axis {
            Element::PerRow(size)
        } else {
            Element::Integer(size)
        }
    });
    Tensor::new(&[sizes.len()], sizes, None)
}

pub(super) fn constant_of_shape(step: &Step<'_>) -> Traced<Tensor> {
    let fill = match step.node.attribute("value") {
        Some(value) => Tensor::read(value.t.as_ref().or_unsupported()?)?
            .elements
            .first()
            .cloned()
            .or_unsupported()?,
        None => Element::real(0.0),
    };
    expand(&Tensor::scalar(fill), step.input(0)?)
}

pub(super) fn expand(x: &Tensor, sizes: &Tensor) -> Traced<Tensor> {
    let layout = Layout::broadcast(&[x.layout(), Layout::from_sizes(sizes)?])?;
    let elements = x
        .elements
        .broadcast(layout.shape)
        .or_unsupported()?
        .to_owned();
    Ok(Tensor::of(elements, layout.batch_axis))
}

/// Each tuple keeps its own elements only if as many blocks come before the batch axis as before.
fn regroup(x: &Tensor, layout: &Layout) -> Traced<Tensor> {
    let blocks = |layout: &Layout| {
        layout
            .batch_axis
            .map(|axis| layout.shape[..axis].iter().product::<usize>())
    };
    let before = blocks(&x.layout()).map(|own| own * x.passes);

    let passes = match (before, &layout.shape[..]) {
        _ if before == blocks(layout) => 1,
        // Each row still belongs to one tuple, though a tuple's rows no longer lie together.
        (Some(passes @ 2..), [rows, _]) if layout.batch_axis == Some(0) && rows % passes == 0 => {
            passes
        }
        _ => return Err(Refusal::MixesRows),
    };
    Ok(Tensor {
        passes,
        ..x.reshaped(&layout.shape, layout.batch_axis)?
    })
}

pub(super) fn reshape(step: &Step<'_>) -> Traced<Tensor> {
    let x = step.input(0)?;
    let mut sizes = step.input(1)?.clone();

    // A size of 0 copies the input's, and a size of −1 takes what the others leave.
    let mut inferred_axis = None;
    for (axis, size) in sizes.elements.iter_mut().enumerate() {
        match size {
            Element::Integer(0) if !step.node.flag("allowzero") => {
                let copied = *x.shape().get(axis).or_unsupported()? as i64;
                *size = if Some(axis) == x.batch_axis {
                    Element::PerRow(copied)
                } else {
                    Element::Integer(copied)
                };
            }
            Element::Integer(-1) => {
                inferred_axis = Some(axis);
                *size = Element::Integer(1);
            }
            _ => {}
        }
    }

    let mut layout = Layout::from_sizes(&sizes)?;
    if let Some(axis) = inferred_axis {
        layout.shape[axis] = x
            .elements
            .len()
            .checked_div(layout.len())
            .or_unsupported()?;
        layout.batch_axis = layout.batch_axis.or(x.batch_axis.and(inferred_axis));
    }
    regroup(x, &layout)
}

pub(super) fn flatten(step: &Step<'_>) -> Traced<Tensor> {
    let x = step.input(0)?;
    let split = clamp_index(step.integer("axis", 1), x.rank());
    let (before, after) = x.shape().split_at(split);
    let shape = vec![before.iter().product(), after.iter().product()];
    regroup(
        x,
        &Layout {
            shape,
            batch_axis: x.batch_axis.map(|axis| usize::from(axis >= split)),
        },
    )
}

/// Drops some axes of size 1.
pub(super) fn without_axes(x: &Tensor, axes: &[usize]) -> Traced<Tensor> {
    let kept: Vec<usize> = (0..x.rank()).filter(|axis| !axes.contains(axis)).collect();
    let shape: Vec<usize> = kept.iter().map(|&axis| x.shape()[axis]).collect();
    x.reshaped(
        &shape,
        kept.iter().position(|&axis| Some(axis) == x.batch_axis),
    )
}

pub(super) fn squeeze(step: &Step<'_>) -> Traced<Tensor> {
    let x = step.input(0)?;
    let mut axes = step.inner_axes()?;
    if axes.is_empty() {
        axes.extend(
            (0..x.rank()).filter(|&axis| x.shape()[axis] == 1 && Some(axis) != x.batch_axis),
        );
    }
    without_axes(x, &axes)
}

/// Adds axes of size 1, at these places of the result.
pub(super) fn unsqueeze(x: &Tensor, axes: &[i64]) -> Traced<Tensor> {
    let rank = x.rank() + axes.len();
    let added = axes
        .iter()
        .map(|&axis| resolve_index(axis, rank))
        .collect::<Traced<Vec<_>>>()?;
    let kept: Vec<usize> = (0..rank).filter(|axis| !added.contains(axis)).collect();

    let mut shape = vec![1; rank];
    for (&axis, &size) in kept.iter().zip(x.shape()) {
        shape[axis] = size;
    }
    x.reshaped(&shape, x.batch_axis.map(|axis| kept[axis]))
}

pub(super) fn transpose(step: &Step<'_>) -> Traced<Tensor> {
    let x = step.input(0)?;
    let order: Vec<usize> = match step.node.attribute("perm") {
        Some(order) => order
            .ints
            .iter()
            .map(|&axis| resolve_index(axis, x.rank()))
            .collect::<Traced<_>>()?,
        None => (0..x.rank()).rev().collect(),
    };
    let is_permutation = order.len() == x.rank() && (0..x.rank()).all(|axis| order.contains(&axis));
    is_permutation.then(|| x.permuted(&order)).or_unsupported()
}

pub(super) fn concat(step: &Step<'_>) -> Traced<Tensor> {
    let first = step.input(0)?;
    let axis = first.inner_axis(step.integer("axis", 0))?;

    let mut parts = Vec::new();
    for part in step.inputs.iter().flatten() {
        if part.batch_axis != first.batch_axis {
            return Err(Refusal::MixesRows);
        }
        parts.push(part.elements.view());
    }
    let elements = ndarray::concatenate(Axis(axis), &parts)
        .ok()
        .or_unsupported()?;
    Ok(Tensor::of(elements, first.batch_axis))
}

pub(super) fn gather(step: &Step<'_>) -> Traced<Tensor> {
    let x = step.input(0)?;
    let indices = step.input(1)?;
    let axis = x.inner_axis(step.integer("axis", 0))?;
    let taken = indices
        .integers()?
        .into_iter()
        .map(|index| resolve_index(index, x.shape()[axis]));
    let elements = x
        .elements
        .select(Axis(axis), &taken.collect::<Traced<Vec<_>>>()?);

    // The axes of the indices take the place of the axis that they index.
    let shape = [&x.shape()[..axis], indices.shape(), &x.shape()[axis + 1..]].concat();
    let batch_axis = x.batch_axis.map(|batch| {
        if batch > axis {
            batch + indices.rank() - 1
        } else {
            batch
        }
    });
    Tensor::new(&shape, elements, batch_axis)
}

pub(super) fn slice(step: &Step<'_>) -> Traced<Tensor> {
    let x = step.input(0)?;
    let axes = step.list("axes", 3)?;
    let strides = step.list("steps", 4)?;

    let mut view = x.elements.view();
    for (at, (start, end)) in step
        .list("starts", 1)?
        .into_iter()
        .zip(step.list("ends", 2)?)
        .enumerate()
    {
        let stride = strides.get(at).copied().unwrap_or(1);
        // Exporters write `x[:, 0]` with such a slice of the whole batch.
        if start == 0 && end >= i32::MAX.into() && stride == 1 {
            continue;
        }
        let axis = x.inner_axis(axes.get(at).copied().unwrap_or(at as i64))?;
        let size = view.shape()[axis];
        let stride = (stride != 0).then_some(stride as isize).or_unsupported()?;
        let [first, past] = if stride > 0 {
            [start, end].map(|index| clamp_index(index, size))
        } else {
            // Backwards, the range has its start and not its end.
            let after = |index: i64| {
                if index == -1 {
                    size
                } else {
                    clamp_index(index.saturating_add(1), size)
                }
            };
            [after(end), after(start).max(1).min(size)]
        };
        view.slice_axis_inplace(
            Axis(axis),
            Slice::from(first..past.max(first)).step_by(stride),
        );
    }
    Ok(Tensor::of(view.to_owned(), x.batch_axis))
}

pub(super) fn split(step: &Step<'_>) -> Traced<Vec<Tensor>> {
    let x = step.input(0)?;
    let axis = x.inner_axis(step.integer("axis", 0))?;
    let size = x.shape()[axis];

    let mut lengths = step.list("split", 1)?;
    if lengths.is_empty() {
        let parts = step.node.output.len();
        lengths = vec![size.div_ceil(parts) as i64; parts];
    }

    Ok(cut(x, axis, lengths))
}

/// Parts of these lengths, of which the last may fall short.
fn cut(x: &Tensor, axis: usize, lengths: Vec<i64>) -> Vec<Tensor> {
    let size = x.shape()[axis];
    let mut start: usize = 0;
    let mut parts = Vec::new();
    for length in lengths {
        let end = start.saturating_add(length as usize).min(size);
        let elements = x
            .elements
            .slice_axis(Axis(axis), (start..end).into())
            .to_owned();
        parts.push(Tensor::of(elements, x.batch_axis));
        start = end;
    }
    parts
}

/// The parts of a `SplitToSequence`.
pub(super) fn sequence(step: &Step<'_>) -> Traced<Vec<Tensor>> {
    let x = step.input(0)?;
    let axis = x.inner_axis(step.integer("axis", 0))?;
    let size = x.shape()[axis];

    let Some(lengths) = step.optional_input(1) else {
        let dropped = if step.integer("keepdims", 1) == 0 {
            vec![axis]
        } else {
            Vec::new()
        };
        return cut(x, axis, vec![1; size])
            .iter()
            .map(|part| without_axes(part, &dropped))
            .collect();
    };
    Ok(match (lengths.rank(), lengths.integers()?) {
        (0, each) if each[0] > 0 => cut(x, axis, vec![each[0]; size.div_ceil(each[0] as usize)]),
        (_, lengths) => cut(x, axis, lengths),
    })
}

pub(super) fn tile(step: &Step<'_>) -> Traced<Tensor> {
    let mut x = step.input(0)?.clone();
    for (axis, copies) in (0..)
        .zip(step.input(1)?.integers()?)
        .filter(|own| own.1 != 1)
    {
        let axis = x.inner_axis(axis)?;
        let size = x.shape()[axis];
        let places = (0..copies).flat_map(|_| 0..size);
        x.elements = x.elements.select(Axis(axis), &Vec::from_iter(places));
    }
    Ok(x)
}
