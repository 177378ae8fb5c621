//! Runs an ONNX graph on one tuple of unknown points, which gives its [`Network`].
//!
//! The tuple stands for any row of a batch of any size. Each tensor knows its batch axis, and a
//! node that would read across that axis is refused, as is any node with no exact model here.

mod constants;
mod einsum;
mod elementwise;
mod layout;
mod logic;
mod matmul;
mod reduce;
mod step;
mod tensor;

use rten_onnx::onnx::{GraphProto, NodeProto};
use rustc_hash::{FxHashMap, FxHashSet};

use super::file::File;
use super::network::{AffineExpr, Network};
use super::proto::{self, NodeExt};
use crate::base::Clock;
use crate::base::text::{printable, thousands};
use crate::{Error, Result};
use step::Step;
use tensor::{Element, Layout, OrUnsupported, Refusal, Tensor, Traced, resolve_index};

/// The most weights of a model that is traced.
const MOST_WEIGHTS: usize = 2_000_000;

/// The operators that a proof can pass through. Any other may still compute a constant.
#[rustfmt::skip]
pub(crate) const BOUNDED: &[&str] = &[
    "Abs", "Add", "And", "BatchNormalization", "Cast", "CastLike", "Celu", "Clip", "Concat",
    "Constant", "ConstantOfShape", "Cos", "CumSum", "Div", "Dropout", "Einsum", "Elu", "Equal",
    "Erf", "Exp", "Expand", "Flatten", "Gather", "Gelu", "Gemm", "Greater", "GreaterOrEqual",
    "HardSigmoid", "HardSwish", "Identity", "IsNaN", "LayerNormalization", "LeakyRelu", "Less",
    "LessOrEqual", "Log", "LogSoftmax", "LpNormalization", "MatMul", "Max", "Min", "Mish", "Mod",
    "Mul", "Neg", "Not", "Or", "PRelu", "Pow", "RMSNormalization", "Reciprocal", "ReduceL1",
    "ReduceL2", "ReduceLogSumExp", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceProd",
    "ReduceSum", "ReduceSumSquare", "Relu", "Reshape", "Selu", "SequenceAt", "Shape", "Sigmoid",
    "Sign", "Sin", "Slice", "Softmax", "Softplus", "Softsign", "Split", "SplitToSequence", "Sqrt",
    "Squeeze", "Sub", "Sum", "Swish", "Tanh", "Tile", "Transpose", "Unsqueeze", "Where", "Xor",
];

/// The nodes that some outputs need, and their constants.
pub(crate) struct Tracer<'a> {
    file: &'a File,
    nodes: Vec<NodeProto>,
    constants: FxHashMap<String, Tensor>,
    opset: i64,
}

/// By name, the tensors that a trace has met so far.
type Values<'a> = FxHashMap<&'a str, Tensor>;

/// Whether it is certain that each tuple's outputs depend on that tuple alone.
pub(super) fn keeps_rows_apart(file: &File, outputs: &[usize], widths: &[usize]) -> bool {
    Tracer::new(file, outputs).is_ok_and(|tracer| tracer.trace_layouts(outputs, widths).is_ok())
}

impl<'a> Tracer<'a> {
    pub fn new(file: &'a File, outputs: &[usize]) -> Result<Self> {
        let model = file.proto()?;
        let opset = proto::opset(&model).unwrap_or(i64::MAX);
        let GraphProto {
            node: all_nodes,
            initializer: mut weights,
            ..
        } = model.graph.unwrap_or_default();

        let mut needed: FxHashSet<String> = outputs
            .iter()
            .map(|&output| file.outputs[output].clone())
            .collect();
        let mut nodes = Vec::new();
        for node in all_nodes.into_iter().rev() {
            if node.output.iter().any(|name| needed.contains(name)) {
                needed.extend(node.input.iter().filter(|name| !name.is_empty()).cloned());
                nodes.push(node);
            }
        }
        nodes.reverse();

        weights.retain(|tensor| {
            tensor
                .name
                .as_ref()
                .is_some_and(|name| needed.contains(name))
        });
        let size: f64 = weights
            .iter()
            .map(|tensor| tensor.dims.iter().map(|&size| size as f64).product::<f64>())
            .sum();
        if size > MOST_WEIGHTS as f64 {
            let limit = thousands(MOST_WEIGHTS as u128);
            return Err(Error::limit(format!(
                "the decoder has more than the limit of {limit} weights for a proof"
            )));
        }
        let folded = constants::fold(file, &mut nodes, MOST_WEIGHTS).unwrap_or_default();

        // A weight of another type is left out, so that the node which reads it is refused.
        let constants = weights
            .iter()
            .filter_map(|tensor| Some((tensor.name.clone()?, Tensor::read(tensor).ok()?)));
        Ok(Self {
            file,
            nodes,
            constants: constants.chain(folded).collect(),
            opset,
        })
    }

    /// Each node's; `None` for one outside the standard set.
    pub fn operators(&self) -> impl Iterator<Item = Option<&str>> {
        self.nodes.iter().map(NodeExt::operator)
    }

    /// An output's number for one tuple, given the point of each argument.
    pub fn trace(
        &self,
        output: usize,
        network: &mut Network,
        arguments: &[&[AffineExpr]],
        clock: &Clock,
    ) -> Result<AffineExpr> {
        if self.file.takes_one_row() {
            return self.trace_with(None, output, network, arguments, clock);
        }
        let in_batch = self.trace_with(Some(0), output, network, arguments, clock)?;

        // This one node treats a batch of one row differently: it drops the batch axis too.
        let drops_batch_axis = self.nodes.iter().find(|node| {
            node.operator() == Some("Squeeze")
                && node.attribute.is_empty()
                && node.input.get(1).is_none_or(String::is_empty)
        });
        match drops_batch_axis {
            Some(node) if self.trace_with(None, output, network, arguments, clock)? != in_batch => {
                Err(explain(Refusal::MixesRows, &node.label()))
            }
            _ => Ok(in_batch),
        }
    }

    /// `batch_axis` is that of the inputs, or `None` if the batch is known to have one row.
    fn trace_with(
        &self,
        batch_axis: Option<usize>,
        output: usize,
        network: &mut Network,
        arguments: &[&[AffineExpr]],
        clock: &Clock,
    ) -> Result<AffineExpr> {
        let mut values = self.inputs(arguments, batch_axis);
        for node in &self.nodes {
            clock.poll()?;
            let outputs = self.outputs(node, &values, |step| apply(step, network));
            let outputs = outputs.map_err(|refusal| explain(refusal, &node.label()))?;
            values.extend(node.output.iter().map(String::as_str).zip(outputs));
        }

        self.result(output, &values, batch_axis).map_err(|refusal| {
            explain(
                refusal,
                &format!("output `{}`", printable(&self.file.outputs[output])),
            )
        })
    }

    /// Follows only the shapes and batch axes, with 0 for every real number. That is quick, and
    /// passes through more operators than a proof does.
    fn trace_layouts(&self, outputs: &[usize], widths: &[usize]) -> Traced<()> {
        let points: Vec<_> = widths
            .iter()
            .map(|&width| vec![AffineExpr::default(); width])
            .collect();
        let mut values = self.inputs(&Vec::from_iter(points.iter().map(Vec::as_slice)), Some(0));

        for node in &self.nodes {
            let results = self.outputs(node, &values, apply_to_layouts)?;
            values.extend(node.output.iter().map(String::as_str).zip(results));
        }
        outputs
            .iter()
            .try_for_each(|&output| self.result(output, &values, Some(0)).map(drop))
    }

    fn inputs(&self, arguments: &[&[AffineExpr]], batch_axis: Option<usize>) -> Values<'_> {
        let inputs = self.file.inputs.iter().zip(arguments);
        let tensors = inputs.filter_map(|(input, point)| {
            let elements = point.iter().cloned().map(Element::Real);
            let tensor = Tensor::new(&input.shape(1, point.len()), elements, batch_axis);
            Some((input.name.as_str(), tensor.ok()?))
        });
        tensors.collect()
    }

    /// A node's outputs, by `apply`. A sequence is never stored: each part is cut when it is read.
    fn outputs(
        &self,
        node: &NodeProto,
        values: &Values<'_>,
        apply: impl FnOnce(&Step<'_>) -> Traced<Vec<Tensor>>,
    ) -> Traced<Vec<Tensor>> {
        match (node.operator(), &node.input[..]) {
            (Some("SplitToSequence"), _) => Ok(Vec::new()),
            (Some("SequenceAt"), [sequence, place]) => {
                let is_source = |own: &&NodeProto| {
                    own.operator() == Some("SplitToSequence") && own.output.contains(sequence)
                };
                let source = self.nodes.iter().find(is_source).or_unsupported()?;
                let mut parts = layout::sequence(&self.step(source, values)?)?;
                let place = *self
                    .value(place, values)?
                    .integers()?
                    .first()
                    .or_unsupported()?;
                Ok(vec![parts.swap_remove(resolve_index(place, parts.len())?)])
            }
            _ => apply(&self.step(node, values)?),
        }
    }

    fn value<'b>(&'b self, name: &str, values: &'b Values<'_>) -> Traced<&'b Tensor> {
        values
            .get(name)
            .or_else(|| self.constants.get(name))
            .or_unsupported()
    }

    fn step<'b>(&'b self, node: &'b NodeProto, values: &'b Values<'_>) -> Traced<Step<'b>> {
        let inputs = node.input.iter().map(|name| {
            (!name.is_empty())
                .then(|| self.value(name, values))
                .transpose()
        });
        let inputs: Vec<Option<&Tensor>> = inputs.collect::<Traced<_>>()?;

        // These alone allow for several passes through the batch, in their first input.
        let allowed = matches!(node.operator(), Some("Gemm" | "Reshape" | "Shape"));
        if inputs
            .iter()
            .skip(allowed.into())
            .flatten()
            .any(|input| input.passes > 1)
        {
            return Err(Refusal::MixesRows);
        }
        Ok(Step {
            node,
            operator: node.operator().or_unsupported()?,
            inputs,
            opset: self.opset,
        })
    }

    fn result(
        &self,
        output: usize,
        values: &Values<'_>,
        batch_axis: Option<usize>,
    ) -> Traced<AffineExpr> {
        let tensor = self.value(&self.file.outputs[output], values)?;
        if tensor.batch_axis != batch_axis {
            return Err(Refusal::MixesRows);
        }
        tensor
            .elements
            .first()
            .filter(|_| tensor.elements.len() == 1)
            .or_unsupported()?
            .as_real()
            .cloned()
    }
}

fn explain(refusal: Refusal, place: &str) -> Error {
    match refusal {
        Refusal::Unsupported => Error::data(format!("a proof cannot pass through {place}")),
        Refusal::MixesRows => Error::data(format!(
            "{place} may make a tuple's belief depend on the rest of its batch"
        )),
        Refusal::TooLarge => Error::limit(format!("{place} is too large for a proof")),
    }
}

/// The outputs of one node.
fn apply(step: &Step<'_>, network: &mut Network) -> Traced<Vec<Tensor>> {
    let output = match step.operator {
        operator if !BOUNDED.contains(&operator) => return Err(Refusal::Unsupported),
        // A file with dropout in training mode does not load.
        "Identity" | "Dropout" => step.input(0)?.clone(),
        "Constant" => layout::constant(step)?,
        "ConstantOfShape" => layout::constant_of_shape(step)?,
        "Shape" => layout::shape(step)?,
        "Expand" => layout::expand(step.input(0)?, step.input(1)?)?,
        "Reshape" => layout::reshape(step)?,
        "Flatten" => layout::flatten(step)?,
        "Squeeze" => layout::squeeze(step)?,
        "Unsqueeze" => layout::unsqueeze(step.input(0)?, &step.list("axes", 1)?)?,
        "Transpose" => layout::transpose(step)?,
        "Concat" => layout::concat(step)?,
        "Gather" => layout::gather(step)?,
        "Slice" => layout::slice(step)?,
        "Split" => return layout::split(step),
        "Tile" => layout::tile(step)?,
        "Einsum" => einsum::einsum(step, network)?,
        "CumSum" => reduce::cumulative_sum(step, network)?,
        "MatMul" => matmul::matmul(network, step.input(0)?, step.input(1)?)?,
        "Gemm" => matmul::gemm(step, network)?,
        "Softmax" | "LogSoftmax" => reduce::softmax(step, network)?,
        "LpNormalization" => reduce::lp_normalization(step, network)?,
        "LayerNormalization" | "RMSNormalization" => reduce::layer_normalization(step, network)?,
        "BatchNormalization" => reduce::batch_normalization(step, network)?,
        operator if operator.starts_with("Reduce") => reduce::reduce(step, network)?,
        _ => elementwise::apply(step, network)?,
    };
    Ok(vec![output])
}

/// The outputs of one node, with 0 for every number that is not a known integer.
fn apply_to_layouts(step: &Step<'_>) -> Traced<Vec<Tensor>> {
    let inputs = || step.inputs.iter().flatten();
    if elementwise::OPERATORS.contains(&step.operator) && inputs().any(|input| input.is_real()) {
        if inputs()
            .flat_map(|input| &input.elements)
            .any(|element| matches!(element, Element::PerRow(_)))
        {
            return Err(Refusal::MixesRows);
        }
        let layout = Layout::broadcast(&Vec::from_iter(inputs().map(|input| input.layout())))?;
        return Ok(vec![Tensor::new(
            &layout.shape,
            vec![Element::real(0.0); layout.len()],
            layout.batch_axis,
        )?]);
    }

    let mut outputs = apply(step, &mut Network::default())?;
    for output in outputs.iter_mut().filter(|output| output.is_real()) {
        output.elements.fill(Element::real(0.0));
    }
    Ok(outputs)
}
