//! Matrix products.

use ndarray::IxDyn;

use super::layout::{unsqueeze, without_axes};
use super::step::Step;
use super::tensor::{Element, Layout, OrUnsupported, Refusal, Tensor, Traced};
use crate::onnx::network::{AffineExpr, Network};
use crate::onnx::proto::NodeExt;

/// The most multiplications of one product, for one tuple.
const MOST_MULTIPLICATIONS: usize = 20_000_000;

/// α·A·B + β·C, where A and B may be transposed first.
pub(super) fn gemm(step: &Step<'_>, network: &mut Network) -> Traced<Tensor> {
    let matrix = |place, transposed| {
        let matrix = Some(step.input(place)?)
            .filter(|matrix| matrix.rank() == 2)
            .or_unsupported()?;
        Ok(matrix.permuted(if step.node.flag(transposed) {
            &[1, 0]
        } else {
            &[0, 1]
        }))
    };
    let product = matmul(network, &matrix(0, "transA")?, &matrix(1, "transB")?)?;

    let [alpha, beta] = ["alpha", "beta"].map(|name| step.real(name, 1.0));
    if !(alpha + beta).is_finite() {
        return Err(Refusal::Unsupported);
    }
    let zero = Tensor::scalar(Element::real(0.0));
    let bias = step.optional_input(2).unwrap_or(&zero);
    let passes = step.input(0)?.passes;
    if passes > 1 && (step.node.flag("transA") || bias.batch_axis.is_some()) {
        return Err(Refusal::MixesRows);
    }

    let sum = product.zip_reals(bias, |product, bias| {
        network.combine(&[(alpha, product), (beta, bias)])
    })?;
    Ok(Tensor { passes, ..sum })
}

/// As in NumPy, a vector stands for a row on the left and for a column on the right.
pub(super) fn matmul(network: &mut Network, a: &Tensor, b: &Tensor) -> Traced<Tensor> {
    match [a.rank(), b.rank()] {
        [0, _] | [_, 0] => Err(Refusal::Unsupported),
        [_, 1] => {
            let product = matmul(network, a, &unsqueeze(b, &[1])?)?;
            without_axes(&product, &[product.rank() - 1])
        }
        [1, _] => {
            let product = matmul(network, &unsqueeze(a, &[0])?, b)?;
            without_axes(&product, &[product.rank() - 2])
        }
        _ => stacked_product(network, a, b),
    }
}

/// The product of two stacks of matrices.
fn stacked_product(network: &mut Network, a: &Tensor, b: &Tensor) -> Traced<Tensor> {
    // Without the axis that is summed over, the two broadcast to the shape of the result.
    let mut layouts = [a.layout(), b.layout()];
    let inner = std::mem::replace(&mut layouts[0].shape[a.inner_axis(-1)?], 1);
    layouts[1].shape[b.inner_axis(-2)?] = 1;
    let result = Layout::broadcast(&layouts)?;
    if result.len().saturating_mul(inner) > MOST_MULTIPLICATIONS {
        return Err(Refusal::TooLarge);
    }

    let (stack, &[rows, columns]) = result
        .shape
        .split_last_chunk()
        .filter(|_| inner > 0)
        .or_unsupported()?;
    let left = reals(a, &[stack, &[rows, inner]].concat())?;
    let right = reals(b, &[stack, &[inner, columns]].concat())?;

    let mut elements = Vec::new();
    for (number, row) in left.chunks(inner).enumerate() {
        let matrix = &right[number / rows * inner * columns..];
        for column in 0..columns {
            let pairs = row.iter().zip(matrix[column..].iter().step_by(columns));
            elements.push(Element::Real(dot(network, pairs.map(|(&a, &b)| [a, b]))));
        }
    }
    Tensor::new(&result.shape, elements, result.batch_axis)
}

/// The elements of a tensor that is broadcast to `shape`, in row-major order.
fn reals<'a>(tensor: &'a Tensor, shape: &[usize]) -> Traced<Vec<&'a AffineExpr>> {
    tensor
        .elements
        .broadcast(IxDyn(shape))
        .or_unsupported()?
        .into_iter()
        .map(Element::as_real)
        .collect()
}

fn dot<'a>(network: &mut Network, pairs: impl Iterator<Item = [&'a AffineExpr; 2]>) -> AffineExpr {
    let mut products = Vec::new();
    let mut parts = Vec::new();
    for [a, b] in pairs {
        match (a.as_constant(), b.as_constant()) {
            (_, Some(weight)) => parts.push((weight, a)),
            (Some(weight), _) => parts.push((weight, b)),
            _ => products.push(network.times(a, b)),
        }
    }
    parts.extend(products.iter().map(|product| (1.0, product)));
    network.combine(&parts)
}
