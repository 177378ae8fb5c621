//! Runs an ONNX graph on one tuple of unknown points, which gives its [`Network`].

use ndarray::{ArrayD, Axis, IxDyn};
use rten_onnx::onnx::NodeProto;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Output;
use super::network::{Curve, Form, Network};
use super::shapes::{Step, Tensor, axis, joint, reshaped};
use crate::base::Clock;
use crate::base::text::{printable, thousands};
use crate::{Error, Result};

/// The most weights of a model that is traced.
const MOST_WEIGHTS: usize = 2_000_000;

/// The nodes that one output needs, and their constants.
pub(crate) struct Tracer<'a> {
    pub output: &'a Output,
    nodes: Vec<NodeProto>,
    constants: FxHashMap<String, Tensor>,
    opset: i64,
}

impl<'a> Tracer<'a> {
    pub fn new(output: &'a Output) -> Result<Self> {
        let (graph, opset) = output.file.graph()?;
        let (mut needed, mut nodes) = (FxHashSet::from_iter([output.file.outputs[output.place].clone()]), Vec::new());
        for node in graph.node.into_iter().rev() {
            if node.output.iter().any(|name| needed.contains(name)) {
                needed.extend(node.input.iter().filter(|name| !name.is_empty()).cloned());
                nodes.push(node);
            }
        }
        nodes.reverse();
        let weights =
            graph.initializer.iter().filter(|tensor| tensor.name.as_ref().is_some_and(|name| needed.contains(name)));
        if weights.clone().map(|tensor| tensor.dims.iter().map(|&size| size as f64).product::<f64>()).sum::<f64>()
            > MOST_WEIGHTS as f64
        {
            return Err(Error::limit(format!(
                "the decoder has more than the limit of {} weights for a proof",
                thousands(MOST_WEIGHTS as u128)
            ))
            .help("sample its region with `check --region`")
            .at(&output.file.origin));
        }
        let constants = weights.filter_map(|tensor| Some((tensor.name.clone()?, Tensor::read(tensor)?))).collect();
        Ok(Self { output, nodes, constants, opset })
    }

    /// The output for one tuple.
    pub fn trace(&self, network: &mut Network, arguments: &[&[Form]], clock: &Clock) -> Result<Form> {
        let (file, mut values) = (&self.output.file, FxHashMap::default());
        for ((name, _), forms) in file.inputs.iter().zip(arguments) {
            values.insert(
                name.as_str(),
                Tensor { forms: ndarray::aview1(forms).insert_axis(Axis(0)).into_dyn().to_owned(), whole: false },
            );
        }
        let is_finite = |tensor: &Tensor| tensor.forms.iter().all(|form| form.constant.is_finite());
        for node in &self.nodes {
            clock.poll()?;
            let inputs: Vec<_> =
                node.input.iter().map(|name| values.get(name.as_str()).or_else(|| self.constants.get(name))).collect();
            let is_read = inputs.iter().zip(&node.input).all(|(found, name)| found.map_or(name.is_empty(), is_finite));
            let (step, kind) = (Step { node, inputs, opset: self.opset }, node.op_type.as_deref().unwrap_or_default());
            let is_covered = is_read && matches!(node.domain.as_deref(), None | Some("" | "ai.onnx"));
            let outputs =
                is_covered.then(|| step.moved(kind).or_else(|| Some(vec![computed(&step, kind, network)?]))).flatten();
            let outputs = outputs.ok_or_else(|| {
                let name = node.name.as_ref().filter(|name| !name.is_empty()).or(node.output.first()).cloned().unwrap_or_default();
                Error::data(printable(&format!("a proof cannot pass through node `{name}`, which is this use of {kind}")))
                    .help("it takes linear layers, ReLU, sigmoid, tanh, softmax, products, sums and norms, with finite weights in single precision")
                    .at(&file.origin)
            })?;
            values.extend(node.output.iter().map(String::as_str).zip(outputs));
        }
        let name = &file.outputs[self.output.place];
        let found = values.get(name.as_str()).and_then(|tensor| tensor.forms.first().cloned());
        found.ok_or_else(|| {
            Error::data(format!("no node gives output `{}`", printable(name)))
                .help("export the model again")
                .at(&file.origin)
        })
    }
}

fn pairwise(
    a: &ArrayD<Form>,
    b: &ArrayD<Form>,
    mut each: impl FnMut(&Form, &Form) -> Option<Form>,
) -> Option<ArrayD<Form>> {
    let shape = IxDyn(&joint(a.shape(), b.shape()));
    let forms = a
        .broadcast(shape.clone())?
        .iter()
        .zip(&b.broadcast(shape.clone())?)
        .map(|(a, b)| each(a, b))
        .collect::<Option<_>>()?;
    ArrayD::from_shape_vec(shape, forms).ok()
}

/// Replaces each block of `axes` by what `each` makes of it: as many numbers, or one.
fn blockwise(
    forms: &ArrayD<Form>,
    axes: &[usize],
    mut each: impl FnMut(&[Form]) -> Option<Vec<Form>>,
) -> Option<ArrayD<Form>> {
    let order: Vec<usize> = (0..forms.ndim()).filter(|own| !axes.contains(own)).chain(axes.iter().copied()).collect();
    let moved =
        (order.len() == forms.ndim() && !forms.is_empty()).then(|| forms.view().permuted_axes(order.clone()))?;
    let (all, mut shape) = (Vec::from_iter(moved.iter().cloned()), moved.shape().to_vec());
    let found = all
        .chunks(axes.iter().map(|&own| forms.shape()[own]).product())
        .map(&mut each)
        .collect::<Option<Vec<_>>>()?
        .concat();
    if found.len() < all.len() {
        shape[order.len() - axes.len()..].fill(1);
    }
    let back: Vec<usize> = (0..order.len()).flat_map(|own| order.iter().position(|&other| other == own)).collect();
    Some(ArrayD::from_shape_vec(shape, found).ok()?.permuted_axes(back))
}

fn product(network: &mut Network, a: &ArrayD<Form>, b: &ArrayD<Form>) -> Option<ArrayD<Form>> {
    let (mut left, mut right) = (a.view(), b.view());
    if a.ndim() == 1 {
        left.insert_axis_inplace(Axis(0));
    }
    if b.ndim() == 1 {
        right.insert_axis_inplace(Axis(1));
    }
    let ((before, &[rows, inner]), (after, &[_, columns])) =
        (left.shape().split_last_chunk()?, right.shape().split_last_chunk()?);
    let mut shape = joint(before, after);
    let (left, right) = (
        left.broadcast([&shape[..], &[rows, inner]].concat())?,
        right.broadcast([&shape[..], &[inner, columns]].concat())?,
    );
    let (left, right, mut forms): (Vec<&Form>, Vec<&Form>, _) =
        (left.iter().collect(), right.iter().collect(), Vec::new());
    for (number, row) in left.chunks((inner > 0).then_some(inner)?).enumerate() {
        for column in 0..columns {
            let (mut linear, mut products) = (Vec::new(), Vec::new());
            for (&a, &b) in row.iter().zip(right[number / rows * inner * columns + column..].iter().step_by(columns)) {
                match (a.known(), b.known()) {
                    (_, Some(scale)) => linear.push((scale, a)),
                    (Some(scale), _) => linear.push((scale, b)),
                    _ => products.push(network.times(a, b)),
                }
            }
            linear.extend(products.iter().map(|form| (1.0, form)));
            forms.push(network.combine(&linear));
        }
    }
    shape.extend([(a, rows), (b, columns)].into_iter().filter(|(own, _)| own.ndim() > 1).map(|(_, size)| size));
    ArrayD::from_shape_vec(shape, forms).ok()
}

fn unary(step: &Step<'_>, kind: &str, network: &mut Network, x: &Form) -> Option<Form> {
    let curve = match kind {
        "Neg" => return Some(x.negated()),
        "Relu" => Curve::Relu,
        "Abs" => Curve::Abs,
        "Sqrt" => Curve::Sqrt,
        "Reciprocal" => Curve::Reciprocal,
        "Exp" => Curve::Exp,
        "Log" => Curve::Ln,
        "Sigmoid" => Curve::Sigmoid,
        "Softplus" => Curve::Softplus,
        "Tanh" => {
            let double = network.combine(&[(2.0, x)]);
            let sigmoid = network.curve(Curve::Sigmoid, &double);
            return Some(network.combine(&[(2.0, &sigmoid), (-1.0, &Form::of(1.0))]));
        }
        "LeakyRelu" => return binary("PRelu", false, network, x, &Form::of(step.real("alpha", 0.01))),
        "Clip" => {
            let side = |name, place| {
                step.input(place).map_or(step.attribute(name).map(|_| Form::of(step.real(name, 0.0))), |own| {
                    own.forms.first().cloned()
                })
            };
            let raised = side("min", 1).map_or_else(|| x.clone(), |least| network.max(x, &least));
            return side("max", 2).map_or(Some(raised.clone()), |most| binary("Min", false, network, &raised, &most));
        }
        _ => return None,
    };
    Some(network.curve(curve, x))
}

fn binary(kind: &str, whole: bool, network: &mut Network, a: &Form, b: &Form) -> Option<Form> {
    Some(match kind {
        "Add" | "Sum" => network.plus(a, b),
        "Sub" => network.minus(a, b),
        "Mul" => network.times(a, b),
        "Div" if whole => Form::of((a.known()? / b.known()?).trunc()),
        "Div" => network.over(a, b),
        "Equal" => Form::of(f64::from(a.known()? == b.known()?)),
        "Max" => network.max(a, b),
        "Min" => network.max(&a.negated(), &b.negated()).negated(),
        "PRelu" => {
            let above = network.curve(Curve::Relu, a);
            let below = network.minus(a, &above);
            let leak = network.times(b, &below);
            network.plus(&above, &leak)
        }
        "Pow" => match b.known()? {
            1.0 => a.clone(),
            2.0 => network.curve(Curve::Square, a),
            0.5 => network.curve(Curve::Sqrt, a),
            -1.0 => network.curve(Curve::Reciprocal, a),
            3.0 => {
                let square = network.curve(Curve::Square, a);
                network.times(&square, a)
            }
            _ => return None,
        },
        _ => return None,
    })
}

fn reduced(kind: &str, network: &mut Network, block: &[Form]) -> Option<Form> {
    let mut sum_of = |curve| {
        let parts: Vec<Form> = block.iter().map(|x| network.curve(curve, x)).collect();
        network.sum(&parts)
    };
    Some(match kind {
        "ReduceL1" => sum_of(Curve::Abs),
        "ReduceSumSquare" => sum_of(Curve::Square),
        "ReduceL2" => {
            let squares = sum_of(Curve::Square);
            network.curve(Curve::Sqrt, &squares)
        }
        "ReduceSum" => network.sum(block),
        "ReduceMean" => {
            let sum = network.sum(block);
            network.over(&sum, &Form::of(block.len() as f64))
        }
        "ReduceLogSumExp" => block.iter().cloned().reduce(|a, b| network.ln_add(&a, &b))?,
        "ReduceMax" | "ReduceMin" => block[1..]
            .iter()
            .try_fold(block[0].clone(), |a, b| binary(&kind["Reduce".len()..], false, network, &a, b))?,
        _ => return None,
    })
}

/// (x − mean) / √(variance + ε).
fn standardised(network: &mut Network, centred: &Form, variance: &Form, epsilon: f64) -> Form {
    let raised = network.plus(variance, &Form::of(epsilon));
    let deviation = network.curve(Curve::Sqrt, &raised);
    network.over(centred, &deviation)
}

fn normalised(step: &Step<'_>, kind: &str, network: &mut Network, block: &[Form]) -> Option<Vec<Form>> {
    if kind == "LpNormalization" {
        let norm = reduced(&format!("ReduceL{}", step.integer("p", 2)), network, block)?;
        return Some(block.iter().map(|x| network.over(x, &norm)).collect());
    } else if kind == "LayerNormalization" {
        let mean = reduced("ReduceMean", network, block)?;
        let centred: Vec<Form> = block.iter().map(|x| network.minus(x, &mean)).collect();
        let squares = reduced("ReduceSumSquare", network, &centred)?;
        let variance = network.over(&squares, &Form::of(block.len() as f64));
        return Some(centred.iter().map(|x| standardised(network, x, &variance, step.real("epsilon", 1e-5))).collect());
    }
    // An outcome's share is the sigmoid of its lead over the others together.
    let share = |at: usize| {
        let Some(others) = reduced("ReduceLogSumExp", network, &[&block[..at], &block[at + 1..]].concat()) else {
            return Form::of(f64::from(kind == "Softmax"));
        };
        let lead = network.minus(&block[at], &others);
        if kind == "Softmax" {
            network.curve(Curve::Sigmoid, &lead)
        } else {
            network.curve(Curve::Softplus, &lead.negated()).negated()
        }
    };
    Some((0..block.len()).map(share).collect())
}

fn computed(step: &Step<'_>, kind: &str, network: &mut Network) -> Option<Tensor> {
    let Tensor { forms: x, whole } = step.input(0)?;
    let (rank, other) = (x.ndim(), |place| step.input(place).map(|own| &own.forms));
    let affine = |network: &mut Network, x: &ArrayD<Form>| {
        let scaled = pairwise(x, other(1)?, |x, scale| Some(network.times(x, scale)))?;
        other(2).map_or(Some(scaled.clone()), |bias| pairwise(&scaled, bias, |x, bias| Some(network.plus(x, bias))))
    };
    let forms = match kind {
        "MatMul" => product(network, x, other(1)?)?,
        "Gemm" => {
            let [a, b] = [(x, "transA"), (other(1)?, "transB")]
                .map(|(own, flag)| if step.integer(flag, 0) == 0 { own.clone() } else { own.t().to_owned() });
            let (found, [alpha, beta]) =
                (product(network, &a, &b)?, ["alpha", "beta"].map(|name| step.real(name, 1.0)));
            pairwise(&found, other(2).unwrap_or(&ndarray::arr0(Form::default()).into_dyn()), |x, c| {
                Some(network.combine(&[(alpha, x), (beta, c)]))
            })?
        }
        "BatchNormalization" if rank == 2 && step.integer("training_mode", 0) == 0 => {
            let (centred, epsilon) =
                (pairwise(x, other(3)?, |x, mean| Some(network.minus(x, mean)))?, step.real("epsilon", 1e-5));
            let standard =
                pairwise(&centred, other(4)?, |x, variance| Some(standardised(network, x, variance, epsilon)))?;
            affine(network, &standard)?
        }
        "Softmax" | "LogSoftmax" | "LpNormalization" | "LayerNormalization" => {
            let is_flattened = kind.ends_with("Softmax") && step.opset < 13;
            let first = axis(step.integer("axis", if is_flattened { 1 } else { -1 }), rank)?;
            let axes =
                Vec::from_iter(first..if is_flattened || kind == "LayerNormalization" { rank } else { first + 1 });
            let found = blockwise(x, &axes, |block| normalised(step, kind, network, block))?;
            if kind == "LayerNormalization" { affine(network, &found)? } else { found }
        }
        _ if kind.starts_with("Reduce") && !(*whole && kind == "ReduceMean") => {
            let mut axes: Vec<usize> =
                step.list("axes", 1)?.into_iter().map(|own| axis(own, rank)).collect::<Option<_>>()?;
            if axes.is_empty() && step.integer("noop_with_empty_axes", 0) == 0 {
                axes.extend(0..rank);
            }
            let found = blockwise(x, &axes, |block| Some(vec![reduced(kind, network, block)?]))?;
            let kept = (0..rank).filter(|own| step.integer("keepdims", 1) != 0 || !axes.contains(own));
            reshaped(&found, &Vec::from_iter(kept.map(|own| found.shape()[own])))?
        }
        _ if step.inputs.len() == 1 || kind == "Clip" => {
            ArrayD::from_shape_vec(x.shape(), x.iter().map(|x| unary(step, kind, network, x)).collect::<Option<_>>()?)
                .ok()?
        }
        _ => (1..step.inputs.len())
            .try_fold(x.clone(), |a, place| pairwise(&a, other(place)?, |a, b| binary(kind, *whole, network, a, b)))?,
    };
    Some(Tensor { forms, whole: *whole })
}
