//! One node of a trace, with its inputs.

use rten_onnx::onnx::NodeProto;

use super::tensor::{OrUnsupported, Tensor, Traced};
use crate::onnx::proto::NodeExt;

pub(super) struct Step<'a> {
    pub node: &'a NodeProto,
    pub operator: &'a str,
    /// `None` for an optional input that is left out.
    pub inputs: Vec<Option<&'a Tensor>>,
    pub opset: i64,
}

impl<'a> Step<'a> {
    pub fn optional_input(&self, place: usize) -> Option<&'a Tensor> {
        *self.inputs.get(place)?
    }

    pub fn input(&self, place: usize) -> Traced<&'a Tensor> {
        self.optional_input(place).or_unsupported()
    }

    pub fn integer(&self, name: &str, default: i64) -> i64 {
        self.node.integer(name).unwrap_or(default)
    }

    pub fn real(&self, name: &str, default: f32) -> f64 {
        self.node.real(name).unwrap_or(default).into()
    }

    /// A list that is an attribute in older opsets, and an input in newer ones. It is empty if
    /// absent.
    pub fn list(&self, name: &str, place: usize) -> Traced<Vec<i64>> {
        match self.optional_input(place) {
            Some(input) => input.integers(),
            None => Ok(self
                .node
                .attribute(name)
                .map(|list| list.ints.clone())
                .unwrap_or_default()),
        }
    }

    /// The axes of the first input that the attribute `axes`, or else the second input, names. The
    /// batch's axis is refused.
    pub fn inner_axes(&self) -> Traced<Vec<usize>> {
        let x = self.input(0)?;
        let axes = self.list("axes", 1)?;
        axes.into_iter().map(|axis| x.inner_axis(axis)).collect()
    }
}
