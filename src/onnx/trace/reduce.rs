//! The operators that work along axes: reductions, softmax and normalisations.

use super::layout::{unsqueeze, without_axes};
use super::step::Step;
use super::tensor::{Element, Refusal, Tensor, Traced, resolve_index};
use crate::onnx::network::{AffineExpr, Network, UnaryOp};
use crate::onnx::proto::NodeExt;

/// Replaces each block of `axes` by what `map` makes of it: as many numbers, or one.
fn map_blocks(
    x: &Tensor,
    axes: &[usize],
    map: impl FnMut(&[AffineExpr]) -> Vec<AffineExpr>,
) -> Traced<Tensor> {
    if x.batch_axis.is_some_and(|axis| axes.contains(&axis)) {
        return Err(Refusal::MixesRows);
    }

    // With these axes last, each block is one run of elements.
    let order: Vec<usize> = (0..x.rank())
        .filter(|axis| !axes.contains(axis))
        .chain(axes.iter().copied())
        .collect();
    if order.len() != x.rank() || x.elements.is_empty() {
        return Err(Refusal::Unsupported);
    }
    let moved = x.permuted(&order);
    let reals = moved
        .elements
        .iter()
        .map(|element| element.as_real().cloned())
        .collect::<Traced<Vec<_>>>()?;
    let block_size = axes.iter().map(|&axis| x.shape()[axis]).product();
    let mapped: Vec<AffineExpr> = reals.chunks(block_size).flat_map(map).collect();

    let mut shape = moved.shape().to_vec();
    if mapped.len() < reals.len() {
        shape[x.rank() - axes.len()..].fill(1);
    }
    let back: Vec<usize> = (0..x.rank())
        .filter_map(|axis| order.iter().position(|&other| other == axis))
        .collect();
    Ok(Tensor::new(
        &shape,
        mapped.into_iter().map(Element::Real),
        moved.batch_axis,
    )?
    .permuted(&back))
}

/// The sums over some axes, which are left with a size of 1.
pub(super) fn sum_over(x: &Tensor, axes: &[usize], network: &mut Network) -> Traced<Tensor> {
    map_blocks(x, axes, |block| vec![network.sum(block)])
}

pub(super) fn cumulative_sum(step: &Step<'_>, network: &mut Network) -> Traced<Tensor> {
    let x = step.input(0)?;
    let [axis] = step.input(1)?.integers()?[..] else {
        return Err(Refusal::Unsupported);
    };
    let skipped = usize::from(step.node.flag("exclusive"));
    let is_reversed = step.node.flag("reverse");

    map_blocks(x, &[x.inner_axis(axis)?], |block| {
        let part = |at: usize| {
            if is_reversed {
                &block[at + skipped..]
            } else {
                &block[..at + 1 - skipped]
            }
        };
        (0..block.len()).map(|at| network.sum(part(at))).collect()
    })
}

fn sum_of(op: UnaryOp, network: &mut Network, block: &[AffineExpr]) -> AffineExpr {
    let parts: Vec<AffineExpr> = block.iter().map(|x| network.unary(op, x)).collect();
    network.sum(&parts)
}

fn l1_norm(network: &mut Network, block: &[AffineExpr]) -> AffineExpr {
    sum_of(UnaryOp::Abs, network, block)
}

fn l2_norm(network: &mut Network, block: &[AffineExpr]) -> AffineExpr {
    let squares = sum_of(UnaryOp::Square, network, block);
    network.unary(UnaryOp::Sqrt, &squares)
}

fn mean(network: &mut Network, block: &[AffineExpr]) -> AffineExpr {
    let sum = network.sum(block);
    network.divide(&sum, &AffineExpr::constant(block.len() as f64))
}

/// Folds a block that is not empty.
fn fold(
    block: &[AffineExpr],
    mut combine: impl FnMut(&AffineExpr, &AffineExpr) -> AffineExpr,
) -> AffineExpr {
    block[1..]
        .iter()
        .fold(block[0].clone(), |so_far, next| combine(&so_far, next))
}

pub(super) fn reduce(step: &Step<'_>, network: &mut Network) -> Traced<Tensor> {
    let reduction: fn(&mut Network, &[AffineExpr]) -> AffineExpr = match step.operator {
        "ReduceSum" => Network::sum,
        "ReduceMean" => mean,
        "ReduceL1" => l1_norm,
        "ReduceL2" => l2_norm,
        "ReduceSumSquare" => |network, block| sum_of(UnaryOp::Square, network, block),
        "ReduceLogSumExp" => |network, block| fold(block, |a, b| network.ln_add(a, b)),
        "ReduceProd" => |network, block| fold(block, |a, b| network.times(a, b)),
        "ReduceMax" => |network, block| fold(block, |a, b| network.max(a, b)),
        "ReduceMin" => |network, block| fold(block, |a, b| network.min(a, b)),
        _ => return Err(Refusal::Unsupported),
    };

    let x = step.input(0)?;
    let mut axes = step.inner_axes()?;
    if axes.is_empty() && !step.node.flag("noop_with_empty_axes") {
        axes.extend(0..x.rank());
    }

    let reduced = map_blocks(x, &axes, |block| vec![reduction(network, block)])?;
    if step.integer("keepdims", 1) == 0 {
        without_axes(&reduced, &axes)
    } else {
        Ok(reduced)
    }
}

/// `Softmax` and `LogSoftmax`.
pub(super) fn softmax(step: &Step<'_>, network: &mut Network) -> Traced<Tensor> {
    let x = step.input(0)?;
    let axes = if step.opset < 13 {
        Vec::from_iter(resolve_index(step.integer("axis", 1), x.rank())?..x.rank())
    } else {
        vec![resolve_index(step.integer("axis", -1), x.rank())?]
    };
    let is_log = step.operator == "LogSoftmax";

    // An outcome's share is the sigmoid of its lead over the others together, which has tighter
    // bounds than a quotient of exponentials.
    let mut share = |block: &[AffineExpr], at: usize| {
        let others = [&block[..at], &block[at + 1..]].concat();
        if others.is_empty() {
            let zero = network.minus(&block[at], &block[at]);
            return network.plus(&zero, &AffineExpr::constant(if is_log { 0.0 } else { 1.0 }));
        }
        let others = fold(&others, |a, b| network.ln_add(a, b));
        let lead = network.minus(&block[at], &others);
        if is_log {
            network.ln_sigmoid(&lead)
        } else {
            network.unary(UnaryOp::Sigmoid, &lead)
        }
    };
    map_blocks(x, &axes, |block| {
        (0..block.len()).map(|at| share(block, at)).collect()
    })
}

pub(super) fn lp_normalization(step: &Step<'_>, network: &mut Network) -> Traced<Tensor> {
    let norm = match step.integer("p", 2) {
        1 => l1_norm,
        2 => l2_norm,
        _ => return Err(Refusal::Unsupported),
    };
    let x = step.input(0)?;
    map_blocks(x, &[x.inner_axis(step.integer("axis", -1))?], |block| {
        let norm = norm(network, block);
        block.iter().map(|x| network.divide(x, &norm)).collect()
    })
}

/// centred / √(variance + ε).
fn standardise(
    step: &Step<'_>,
    network: &mut Network,
    centred: &AffineExpr,
    variance: &AffineExpr,
) -> AffineExpr {
    let raised = network.plus(variance, &AffineExpr::constant(step.real("epsilon", 1e-5)));
    let deviation = network.unary(UnaryOp::Sqrt, &raised);
    network.divide(centred, &deviation)
}

/// The last step of a normalisation.
fn scale_and_shift(
    network: &mut Network,
    x: &Tensor,
    scale: &Tensor,
    bias: Option<&Tensor>,
) -> Traced<Tensor> {
    let scaled = x.zip_reals(scale, |x, scale| network.times(x, scale))?;
    match bias {
        Some(bias) => scaled.zip_reals(bias, |x, bias| network.plus(x, bias)),
        None => Ok(scaled),
    }
}

/// `LayerNormalization`, and `RMSNormalization`, which does not centre.
pub(super) fn layer_normalization(step: &Step<'_>, network: &mut Network) -> Traced<Tensor> {
    let x = step.input(0)?;
    let axes = Vec::from_iter(resolve_index(step.integer("axis", -1), x.rank())?..x.rank());
    let standard = map_blocks(x, &axes, |block| {
        let is_centred = step.operator == "LayerNormalization";
        let mean = if is_centred {
            mean(network, block)
        } else {
            AffineExpr::default()
        };
        let centred: Vec<AffineExpr> = block.iter().map(|x| network.minus(x, &mean)).collect();
        let squares = sum_of(UnaryOp::Square, network, &centred);
        let variance = network.divide(&squares, &AffineExpr::constant(block.len() as f64));
        centred
            .iter()
            .map(|x| standardise(step, network, x, &variance))
            .collect()
    })?;
    scale_and_shift(network, &standard, step.input(1)?, step.optional_input(2))
}

/// In evaluation mode, since a file in training mode does not load.
pub(super) fn batch_normalization(step: &Step<'_>, network: &mut Network) -> Traced<Tensor> {
    let x = step.input(0)?;
    // The channels are the second axis, so each parameter needs an axis of 1 for each later one.
    let later_axes = Vec::from_iter(1..x.rank() as i64 - 1);
    let [scale, bias, mean, variance] =
        [1, 2, 3, 4].map(|place| unsqueeze(step.input(place)?, &later_axes));

    let centred = x.zip_reals(&mean?, |x, mean| network.minus(x, mean))?;
    let standard = centred.zip_reals(&variance?, |x, variance| {
        standardise(step, network, x, variance)
    })?;
    scale_and_shift(network, &standard, &scale?, Some(&bias?))
}
