//! Makes the runtime give what the ONNX specification says.
//!
//! Where rten departs from the specification, a node is rewritten with operators that it gets
//! right, or else refused. `python/tests/test_onnx_operators.py` looks for such departures.

mod values;

use rten_onnx::onnx::{AttributeProto, DataType, GraphProto, ModelProto, NodeProto};
use rustc_hash::FxHashSet;

use super::proto::{
    self, NodeExt, damaged, integer_attribute, integer_tensor, real_attribute, real_tensor,
    tensor_attribute,
};
use crate::{Error, Result};
use values::Values;

/// Before this, operators had other rules for broadcasting and for training mode.
const OLDEST_OPSET: i64 = 7;

pub(super) fn conform(model: &mut ModelProto) -> Result<()> {
    // A model whose operators are all of other domains need name no version, and the runtime will
    // refuse those.
    let opset = proto::opset(model).unwrap_or(i64::MAX);
    if opset < OLDEST_OPSET {
        return Err(
            Error::data(format!("the model has opset {opset}, which is too old"))
                .help(format!("export it with opset {OLDEST_OPSET} or later")),
        );
    }
    let graph = model
        .graph
        .as_mut()
        .ok_or_else(|| damaged("it has no graph"))?;
    Rewriter {
        opset,
        values: Values::default(),
        nodes: Vec::new(),
        prefix: "congruo".to_owned(),
    }
    .rewrite(graph)
}

/// The names that a graph or any of its subgraphs reads.
fn names_read(graph: &GraphProto) -> FxHashSet<String> {
    let mut names: FxHashSet<String> = graph
        .output
        .iter()
        .filter_map(|output| output.name.clone())
        .collect();
    for node in &graph.node {
        names.extend(node.input.iter().cloned());
        names.extend(
            node.attribute
                .iter()
                .filter_map(|attribute| attribute.g.as_ref())
                .flat_map(names_read),
        );
    }
    names
}

fn in_training_mode(node: &NodeProto) -> Error {
    Error::data(format!(
        "{} is in training mode, so a tuple has no belief of its own",
        node.label()
    ))
    .help("export the model in evaluation mode: in PyTorch, call model.eval() first")
}

fn unsupported(node: &NodeProto, usage: &str) -> Error {
    Error::data(format!("{} is not supported{usage}", node.label())).help(
        "export the model without it, or compute the beliefs with another runtime and give them \
         as an array",
    )
}

fn remove_attribute(node: &mut NodeProto, name: &str) {
    node.attribute
        .retain(|attribute| attribute.name.as_deref() != Some(name));
}

fn set_integer(node: &mut NodeProto, name: &str, value: i64) {
    remove_attribute(node, name);
    node.attribute.push(integer_attribute(name, value));
}

/// Rewrites one graph.
struct Rewriter {
    opset: i64,
    values: Values,
    nodes: Vec<NodeProto>,
    /// What the names of new values start with, which differs between a graph and its subgraphs.
    prefix: String,
}

impl Rewriter {
    fn rewrite(mut self, graph: &mut GraphProto) -> Result<()> {
        let read = names_read(graph);
        self.values.enter(graph);

        for mut node in std::mem::take(&mut graph.node) {
            for subgraph in node
                .attribute
                .iter_mut()
                .filter_map(|attribute| attribute.g.as_mut())
            {
                let prefix = format!("{}.{}", self.prefix, self.nodes.len());
                Self {
                    opset: self.opset,
                    values: self.values.clone(),
                    nodes: Vec::new(),
                    prefix,
                }
                .rewrite(subgraph)?;
            }
            self.values.record(&node);
            self.refuse_if_unsupported(&node)?;

            // The runtime lacks these operators' optional outputs, even where nothing reads them.
            let has_extras = matches!(
                node.operator(),
                Some("Dropout" | "LayerNormalization" | "MaxPool")
            );
            if has_extras
                && !node
                    .output
                    .iter()
                    .skip(1)
                    .any(|name| !name.is_empty() && read.contains(name))
            {
                node.output.truncate(1);
            }
            self.replace(node);
        }

        graph.node = self.nodes;
        Ok(())
    }

    fn refuse_if_unsupported(&self, node: &NodeProto) -> Result<()> {
        for value in node.output.iter().map(|name| self.values.get(name)) {
            // The runtime would compute in single precision, and say nothing.
            if value.depends_on_inputs
                && matches!(value.data_type, Some(DataType::DOUBLE | DataType::FLOAT16))
            {
                return Err(Error::data(format!(
                    "{} computes in half or double precision",
                    node.label()
                ))
                .help("export a model that computes in single precision (float32) throughout"));
            }
        }

        let has_input = |place: usize| node.input.get(place).is_some_and(|name| !name.is_empty());
        let is_known_zero = |place| self.values.input(node, place).is_zero;
        let has_text = |name, text| node.text(name) == Some(text);
        match node.operator() {
            // Before opset 14, the only sign of training is that the running statistics come out.
            Some("BatchNormalization")
                if node.flag("training_mode")
                    || node.output.iter().skip(1).any(|name| !name.is_empty()) =>
            {
                Err(in_training_mode(node))
            }
            // Its inputs after the data are the share to drop, and whether it is training.
            Some("Dropout") if has_input(2) && !is_known_zero(1) && !is_known_zero(2) => {
                Err(in_training_mode(node))
            }
            Some("BitCast" | "DynamicQuantizeLinear" | "NonMaxSuppression") => {
                Err(unsupported(node, ""))
            }
            Some("Resize") if has_text("mode", "cubic") => Err(unsupported(node, " in cubic mode")),
            _ if has_text("auto_pad", "SAME_LOWER") => {
                Err(unsupported(node, " with auto_pad=SAME_LOWER"))
            }
            _ => Ok(()),
        }
    }

    /// Adds the node, or others that together give its output.
    fn replace(&mut self, mut node: NodeProto) {
        let (Some(x), [output]) = (node.input.first().cloned(), &node.output.clone()[..]) else {
            return self.nodes.push(node);
        };
        let result = self.values.get(output);
        let second = self.values.input(&node, 1);

        let replacement = match node.operator().unwrap_or_default() {
            "Dropout" => x,
            "Sign" => self.sign(&x),
            // The runtime lacks these three.
            "Mish" => self.mish(&x),
            "Selu" => {
                let [alpha, gamma] = node.selu_scales();
                self.scaled_elu(&x, alpha, gamma)
            }
            "Celu" => {
                let alpha = node.real("alpha").unwrap_or(1.0);
                let reciprocal = self.real(alpha.recip());
                let scaled = self.add("Mul", &[&x, &reciprocal], []);
                self.scaled_elu(&scaled, 1.0, alpha)
            }
            "Cast" | "CastLike" if result.data_type == Some(DataType::BOOL) => self.is_nonzero(&x),
            "ArgMax" | "ArgMin" => self.arg_extreme(node, &x),
            "Softmax" | "LogSoftmax" if self.opset < 13 => self.flattened_softmax(node, &x),
            "Relu" | "Clip" if result.may_be_nan && result.data_type == Some(DataType::FLOAT) => {
                self.keeping_nan(node, &x)
            }
            "MatMul" | "MatMulInteger"
                if node.input.len() > 1 && second.rank.is_none_or(|rank| rank == 1) =>
            {
                self.product_with_vector(node)
            }
            "Div" if node.input.len() == 2 => self.quotient(node),
            "Pow" if node.input.len() == 2 => self.power(node),
            // The runtime's extremes of no Booleans are the smallest and the largest integer.
            "ReduceMax" | "ReduceMin" if result.data_type == Some(DataType::BOOL) => {
                let extreme = self.add_node(node);
                let zero = self.constant(&[], 0);
                self.add("Greater", &[&extreme, &zero], [])
            }
            // The runtime's default is the last axis.
            "QuantizeLinear" if node.attribute("axis").is_none() => {
                set_integer(&mut node, "axis", 1);
                self.add_node(node)
            }
            _ => return self.nodes.push(node),
        };

        // The result takes the name of the old output, so that its readers need no change.
        self.add("Identity", &[&replacement], []);
        if let Some(last) = self.nodes.last_mut() {
            last.output = vec![output.clone()];
        }
    }

    fn mish(&mut self, x: &str) -> String {
        let soft = self.add("Softplus", &[x], []);
        let gate = self.add("Tanh", &[&soft], []);
        self.add("Mul", &[x, &gate], [])
    }

    fn scaled_elu(&mut self, x: &str, alpha: f32, scale: f32) -> String {
        let elu = self.add("Elu", &[x], [real_attribute("alpha", alpha)]);
        let scale = self.real(scale);
        self.add("Mul", &[&elu, &scale], [])
    }

    /// The runtime takes the sign of 0 to be 1.
    fn sign(&mut self, x: &str) -> String {
        let zero = self.constant(&[], 0);
        let zero = self.add("CastLike", &[&zero, x], []);
        let is_zero = self.add("Equal", &[x, &zero], []);
        let sign = self.add("Sign", &[x], []);
        self.add("Where", &[&is_zero, &zero, &sign], [])
    }

    /// The runtime keeps Booleans as integers, so its cast would truncate 0.5 and leave 2 alone.
    fn is_nonzero(&mut self, x: &str) -> String {
        let zero = self.constant(&[], 0);
        let [x, zero] = [x, &zero].map(|value| self.cast_to_float(value));
        let is_zero = self.add("Equal", &[&x, &zero], []);
        self.add("Not", &[&is_zero], [])
    }

    /// Among ties the runtime picks the last, so the first is found from the other end.
    fn arg_extreme(&mut self, mut node: NodeProto, x: &str) -> String {
        let wants_last = node.flag("select_last_index");
        remove_attribute(&mut node, "select_last_index");
        if wants_last {
            return self.add_node(node);
        }

        // A slice from the last element, backwards, to before the first, reverses the axis.
        let axis = node.integer("axis").unwrap_or(0);
        let [minus_one, past_first, axes] =
            [-1, i32::MIN.into(), axis].map(|value| self.constant(&[1], value));
        node.input[0] = self.add(
            "Slice",
            &[x, &minus_one, &past_first, &axes, &minus_one],
            [],
        );
        let from_end = self.add_node(node);

        let [axis, one] = [axis, 1].map(|value| self.constant(&[], value));
        let shape = self.add("Shape", &[x], []);
        let size = self.add("Gather", &[&shape, &axis], []);
        let last = self.add("Sub", &[&size, &one], []);
        self.add("Sub", &[&last, &from_end], [])
    }

    /// Before opset 13, a softmax is over all the axes from `axis` on, which is 1 by default.
    fn flattened_softmax(&mut self, mut node: NodeProto, x: &str) -> String {
        let axis = node.integer("axis").unwrap_or(1);
        node.input[0] = self.add("Flatten", &[x], [integer_attribute("axis", axis)]);
        set_integer(&mut node, "axis", 1);
        let flat = self.add_node(node);

        let shape = self.add("Shape", &[x], []);
        self.add("Reshape", &[&flat, &shape], [])
    }

    /// The runtime clamps NaN to a number, which would pass for a belief.
    fn keeping_nan(&mut self, node: NodeProto, x: &str) -> String {
        let clamped = self.add_node(node);
        let is_nan = self.add("IsNaN", &[x], []);
        self.add("Where", &[&is_nan, x, &clamped], [])
    }

    /// The runtime leaves an axis of size 1 after the product of a stack of matrices with a vector.
    fn product_with_vector(&mut self, node: NodeProto) -> String {
        // The shape of a shape is the rank.
        let [left_rank, right_rank] = [0, 1].map(|place| {
            let shape = self.add("Shape", &[&node.input[place]], []);
            self.add("Shape", &[&shape], [])
        });
        let [zero, one, all] = [0, 1, i32::MAX.into()].map(|value| self.constant(&[1], value));
        let is_vector = self.add("Equal", &[&right_rank, &one], []);
        let one_fewer = self.add("Sub", &[&left_rank, &one], []);
        let kept_axes = self.add("Where", &[&is_vector, &one_fewer, &all], []);

        let product = self.add_node(node);
        let shape = self.add("Shape", &[&product], []);
        let shape = self.add("Slice", &[&shape, &zero, &kept_axes], []);
        self.add("Reshape", &[&product, &shape], [])
    }

    /// The runtime takes a divisor of one element for a scalar, and loses its axes. It also
    /// multiplies by the reciprocal, so that 41 / 41 falls short of 1.
    fn quotient(&mut self, mut node: NodeProto) -> String {
        // Two copies, each in the quotient's shape, never have just one element.
        let divisor = self.expand_like(&node.input[1], &node.input[0]);
        let two = self.constant(&[1], 2);
        let shape = self.add("Shape", &[&divisor], []);
        let shape = self.add("Concat", &[&two, &shape], [integer_attribute("axis", 0)]);
        node.input[1] = self.add("Expand", &[&divisor, &shape], []);

        let quotients = self.add_node(node);
        let first = self.constant(&[], 0);
        self.add("Gather", &[&quotients, &first], [])
    }

    /// The runtime loses the axes of an exponent of one element, and raises a real number only to a
    /// real power.
    fn power(&mut self, mut node: NodeProto) -> String {
        let exponent = node.input[1].clone();
        if self.values.input(&node, 0).data_type == Some(DataType::FLOAT) {
            node.input[1] = self.cast_to_float(&exponent);
        }
        let power = self.add_node(node);
        self.expand_like(&power, &exponent)
    }

    /// `x` in the shape that it and `other` broadcast to.
    fn expand_like(&mut self, x: &str, other: &str) -> String {
        let shape = self.add("Shape", &[other], []);
        self.add("Expand", &[x, &shape], [])
    }

    fn cast_to_float(&mut self, x: &str) -> String {
        self.add(
            "Cast",
            &[x],
            [integer_attribute("to", DataType::FLOAT.0.into())],
        )
    }

    /// An integer, in a tensor whose `shape` has one element.
    fn constant(&mut self, shape: &[usize], value: i64) -> String {
        self.add(
            "Constant",
            &[],
            [tensor_attribute("value", integer_tensor(shape, &[value]))],
        )
    }

    fn real(&mut self, value: f32) -> String {
        self.add(
            "Constant",
            &[],
            [tensor_attribute("value", real_tensor(value))],
        )
    }

    fn add<const N: usize>(
        &mut self,
        operator: &str,
        inputs: &[&str],
        attributes: [AttributeProto; N],
    ) -> String {
        self.add_node(NodeProto {
            op_type: Some(operator.to_owned()),
            input: inputs.iter().map(|&input| input.to_owned()).collect(),
            attribute: attributes.into(),
            ..Default::default()
        })
    }

    /// Adds a node under a new name for its output, and gives that name.
    fn add_node(&mut self, node: NodeProto) -> String {
        let name = format!("{}:{}", self.prefix, self.nodes.len());
        self.nodes.push(NodeProto {
            output: vec![name.clone()],
            ..node
        });
        name
    }
}
