//! The values of a trace: tensors of expressions, which remember where their batch axis is.

use ndarray::{ArrayD, IxDyn};
use rten_onnx::onnx::TensorProto;

use crate::onnx::network::AffineExpr;
use crate::onnx::proto;

/// Why a node is not traced.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Refusal {
    /// The tracer has no exact model of this use of the operator.
    Unsupported,
    /// A tuple's result could depend on the other tuples of its batch, or on their number.
    MixesRows,
    TooLarge,
}

pub(super) type Traced<T> = Result<T, Refusal>;

pub(super) trait OrUnsupported<T> {
    fn or_unsupported(self) -> Traced<T>;
}

impl<T> OrUnsupported<T> for Option<T> {
    fn or_unsupported(self) -> Traced<T> {
        self.ok_or(Refusal::Unsupported)
    }
}

#[derive(Clone, Debug)]
pub(super) enum Element {
    Real(AffineExpr),
    /// A size, an index or a Boolean. It never depends on the points.
    Integer(i64),
    /// A Boolean that depends on the points, as 0 or 1.
    Truth(AffineExpr),
    /// The batch size times this positive number, as `Shape` gives it.
    PerRow(i64),
}

impl Element {
    pub fn real(value: f32) -> Self {
        Self::Real(AffineExpr::constant(value.into()))
    }

    pub fn truth(expr: AffineExpr) -> Self {
        match expr.as_constant() {
            Some(known) => Self::Integer(known as i64),
            None => Self::Truth(expr),
        }
    }

    pub fn as_truth(&self) -> Traced<AffineExpr> {
        match self {
            Self::Truth(expr) => Ok(expr.clone()),
            _ => Ok(AffineExpr::constant((self.as_integer()? != 0).into())),
        }
    }

    pub fn as_real(&self) -> Traced<&AffineExpr> {
        match self {
            // No proof can allow for an infinite weight.
            Self::Real(expr) if expr.constant.is_finite() => Ok(expr),
            Self::PerRow(_) => Err(Refusal::MixesRows),
            _ => Err(Refusal::Unsupported),
        }
    }

    pub fn as_integer(&self) -> Traced<i64> {
        match *self {
            Self::Integer(value) => Ok(value),
            Self::PerRow(_) => Err(Refusal::MixesRows),
            Self::Real(_) | Self::Truth(_) => Err(Refusal::Unsupported),
        }
    }
}

/// One tuple's part of a tensor.
#[derive(Clone)]
pub(super) struct Tensor {
    pub elements: ArrayD<Element>,
    /// The axis along which the real tensor has such a part for each tuple, one after another.
    /// `None` if all the tuples share the whole.
    pub batch_axis: Option<usize>,
    /// How many times the batch axis goes through all the tuples. It is above 1 only in the matrix
    /// that attention makes of its [tokens, batch, width], for a linear layer.
    pub passes: usize,
}

impl Tensor {
    pub fn of(elements: ArrayD<Element>, batch_axis: Option<usize>) -> Self {
        Self {
            elements,
            batch_axis,
            passes: 1,
        }
    }

    pub fn new(
        shape: &[usize],
        elements: impl IntoIterator<Item = Element>,
        batch_axis: Option<usize>,
    ) -> Traced<Self> {
        let elements = ArrayD::from_shape_vec(shape, elements.into_iter().collect())
            .ok()
            .or_unsupported()?;
        Ok(Self::of(elements, batch_axis))
    }

    pub fn scalar(element: Element) -> Self {
        Self::of(ndarray::arr0(element).into_dyn(), None)
    }

    pub fn read(tensor: &TensorProto) -> Traced<Self> {
        let shape = Vec::from_iter(tensor.dims.iter().map(|&size| size as usize));
        match proto::floats(tensor) {
            Some(floats) => Self::new(&shape, floats.into_iter().map(Element::real), None),
            None => Self::new(
                &shape,
                proto::integers(tensor)
                    .or_unsupported()?
                    .into_iter()
                    .map(Element::Integer),
                None,
            ),
        }
    }

    pub fn shape(&self) -> &[usize] {
        self.elements.shape()
    }

    pub fn rank(&self) -> usize {
        self.elements.ndim()
    }

    pub fn is_real(&self) -> bool {
        matches!(self.elements.first(), Some(Element::Real(_)))
    }

    pub fn integers(&self) -> Traced<Vec<i64>> {
        if self.batch_axis.is_some() {
            return Err(Refusal::MixesRows);
        }
        self.elements.iter().map(Element::as_integer).collect()
    }

    /// The same elements in the same order.
    pub fn reshaped(&self, shape: &[usize], batch_axis: Option<usize>) -> Traced<Self> {
        Self::new(shape, self.elements.iter().cloned(), batch_axis)
    }

    /// `order` must list each axis once.
    pub fn permuted(&self, order: &[usize]) -> Self {
        let batch_axis = order.iter().position(|&axis| Some(axis) == self.batch_axis);
        Self::of(self.elements.clone().permuted_axes(order), batch_axis)
    }

    /// An axis, counted from either end, that an operator may work along.
    pub fn inner_axis(&self, axis: i64) -> Traced<usize> {
        let axis = resolve_index(axis, self.rank())?;
        if Some(axis) == self.batch_axis {
            Err(Refusal::MixesRows)
        } else {
            Ok(axis)
        }
    }

    pub fn layout(&self) -> Layout {
        Layout {
            shape: self.shape().to_vec(),
            batch_axis: self.batch_axis,
        }
    }

    /// Combines the elements that meet when the tensors are broadcast together.
    pub fn zip<const N: usize>(
        tensors: [&Self; N],
        mut combine: impl FnMut([&Element; N]) -> Traced<Element>,
    ) -> Traced<Self> {
        let layout = Layout::broadcast(&tensors.map(Self::layout))?;
        let mut columns = Vec::new();
        for tensor in tensors {
            columns.push(Vec::from_iter(
                tensor
                    .elements
                    .broadcast(IxDyn(&layout.shape))
                    .or_unsupported()?,
            ));
        }

        let combined =
            (0..layout.len()).map(|at| combine(std::array::from_fn(|tensor| columns[tensor][at])));
        Self::new(
            &layout.shape,
            combined.collect::<Traced<Vec<_>>>()?,
            layout.batch_axis,
        )
    }

    /// The same, for tensors of reals.
    pub fn zip_reals(
        &self,
        other: &Self,
        mut combine: impl FnMut(&AffineExpr, &AffineExpr) -> AffineExpr,
    ) -> Traced<Self> {
        Self::zip([self, other], |[a, b]| {
            Ok(Element::Real(combine(a.as_real()?, b.as_real()?)))
        })
    }
}

/// A tensor without its elements.
#[derive(Clone, PartialEq)]
pub(super) struct Layout {
    pub shape: Vec<usize>,
    pub batch_axis: Option<usize>,
}

impl Layout {
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// Reads the sizes that an operator such as `Expand` is given.
    pub fn from_sizes(sizes: &Tensor) -> Traced<Self> {
        let mut layout = Self {
            shape: Vec::new(),
            batch_axis: None,
        };
        for (axis, size) in sizes.elements.iter().enumerate() {
            let size = match *size {
                Element::PerRow(size) if layout.batch_axis.is_none() => {
                    layout.batch_axis = Some(axis);
                    size
                }
                _ => size.as_integer()?,
            };
            layout
                .shape
                .push(usize::try_from(size).ok().or_unsupported()?);
        }
        if sizes.batch_axis.is_some() {
            Err(Refusal::MixesRows)
        } else {
            Ok(layout)
        }
    }

    /// NumPy's rule, in which a batch axis may meet only its like, or an axis that is really 1.
    pub fn broadcast(layouts: &[Self]) -> Traced<Self> {
        let rank = layouts
            .iter()
            .map(|layout| layout.shape.len())
            .max()
            .unwrap_or(0);
        let mut joint = Self {
            shape: vec![1; rank],
            batch_axis: None,
        };

        for layout in layouts {
            let offset = rank - layout.shape.len();
            for (axis, &size) in (offset..).zip(&layout.shape) {
                let is_batch = layout.batch_axis == Some(axis - offset);
                let meets_batch = joint.batch_axis == Some(axis);
                match (is_batch, meets_batch) {
                    (false, _) if size == 1 => {}
                    (false, false) if [1, size].contains(&joint.shape[axis]) => {
                        joint.shape[axis] = size
                    }
                    (false, false) => return Err(Refusal::Unsupported),
                    (true, true) if joint.shape[axis] == size => {}
                    (true, false) if joint.shape[axis] == 1 && joint.batch_axis.is_none() => {
                        joint.shape[axis] = size;
                        joint.batch_axis = Some(axis);
                    }
                    _ => return Err(Refusal::MixesRows),
                }
            }
        }
        Ok(joint)
    }
}

/// A place among `size`, counted from the end if it is negative.
pub(super) fn resolve_index(index: i64, size: usize) -> Traced<usize> {
    let index = if index < 0 {
        index + size as i64
    } else {
        index
    };
    usize::try_from(index)
        .ok()
        .filter(|&index| index < size)
        .or_unsupported()
}
