//! What is known of each value of a graph before it runs.

use rten_onnx::onnx::{DataType, GraphProto, NodeProto, TensorProto};
use rustc_hash::FxHashMap;

use crate::onnx::proto::{self, NodeExt};

/// The operators that can turn finite numbers into NaN, or into an infinity that leads to one.
const PARTIAL: [&str; 11] = [
    "Acos",
    "Acosh",
    "Asin",
    "Atanh",
    "Div",
    "Exp",
    "Log",
    "Mod",
    "Pow",
    "Reciprocal",
    "Sqrt",
];

#[derive(Clone, Copy, Default)]
pub(super) struct Value {
    pub data_type: Option<DataType>,
    /// Known only for a constant.
    pub rank: Option<usize>,
    pub depends_on_inputs: bool,
    pub may_be_nan: bool,
    /// Whether it is a constant scalar that is 0 or false.
    pub is_zero: bool,
}

impl Value {
    fn of_constant(tensor: &TensorProto) -> Self {
        let is_zero = tensor.dims.iter().all(|&size| size == 1)
            && (proto::integers(tensor) == Some(vec![0])
                || proto::floats(tensor) == Some(vec![0.0]));
        Self {
            data_type: tensor.data_type,
            rank: Some(tensor.dims.len()),
            is_zero,
            ..Self::default()
        }
    }
}

/// By name. A subgraph sees the values of the graphs around it.
#[derive(Clone, Default)]
pub(super) struct Values(FxHashMap<String, Value>);

impl Values {
    pub fn get(&self, name: &str) -> Value {
        self.0.get(name).copied().unwrap_or_default()
    }

    pub fn input(&self, node: &NodeProto, place: usize) -> Value {
        node.input
            .get(place)
            .map(|name| self.get(name))
            .unwrap_or_default()
    }

    /// Learns the inputs and the weights of a graph.
    pub fn enter(&mut self, graph: &GraphProto) {
        for input in &graph.input {
            let data_type = input
                .r#type
                .as_ref()
                .and_then(|kind| kind.tensor_type.as_ref()?.elem_type);
            let value = Value {
                data_type,
                depends_on_inputs: true,
                ..Value::default()
            };
            self.0.insert(input.name.clone().unwrap_or_default(), value);
        }
        for tensor in &graph.initializer {
            self.0.insert(
                tensor.name.clone().unwrap_or_default(),
                Value::of_constant(tensor),
            );
        }
    }

    /// Learns the outputs of a node.
    pub fn record(&mut self, node: &NodeProto) {
        let operator = node.operator().unwrap_or_default();
        let inputs = || node.input.iter().map(|name| self.get(name));
        // A subgraph may read any value, without listing it as an input.
        let has_subgraph = node.attribute.iter().any(|attribute| attribute.g.is_some());

        let common = match (
            operator,
            node.attribute("value").and_then(|value| value.t.as_ref()),
        ) {
            ("Constant", Some(tensor)) => Value::of_constant(tensor),
            ("Identity", _) => self.input(node, 0),
            _ => Value {
                data_type: None,
                rank: None,
                depends_on_inputs: has_subgraph || inputs().any(|input| input.depends_on_inputs),
                may_be_nan: has_subgraph
                    || PARTIAL.contains(&operator)
                    || inputs().any(|input| input.may_be_nan),
                is_zero: false,
            },
        };
        for (place, name) in node
            .output
            .iter()
            .enumerate()
            .filter(|(_, name)| !name.is_empty())
        {
            let data_type = self.output_type(node, place);
            self.0.insert(
                name.clone(),
                Value {
                    data_type,
                    ..common
                },
            );
        }
    }

    fn output_type(&self, node: &NodeProto, place: usize) -> Option<DataType> {
        let input_type = |place| self.input(node, place).data_type;
        match (node.operator()?, place) {
            ("Cast", _) => node.target_type(),
            ("CastLike" | "Where" | "DequantizeLinear", _) => input_type(1),
            ("OneHot", _) => input_type(2),
            ("QuantizeLinear", _) => input_type(2).or(Some(DataType::UINT8)),
            ("MatMulInteger" | "ConvInteger", _) => Some(DataType::INT32),
            (
                "Equal" | "Greater" | "GreaterOrEqual" | "Less" | "LessOrEqual" | "IsNaN" | "IsInf",
                _,
            ) => Some(DataType::BOOL),
            ("Shape" | "Size" | "ArgMax" | "ArgMin" | "NonZero" | "SequenceLength", _)
            | ("TopK" | "MaxPool", 1) => Some(DataType::INT64),
            ("Constant" | "ConstantOfShape", _) => match node.attribute.first() {
                Some(attribute) if attribute.t.is_some() => attribute.t.as_ref()?.data_type,
                Some(attribute) if attribute.name.as_ref()?.starts_with("value_int") => {
                    Some(DataType::INT64)
                }
                _ => Some(DataType::FLOAT),
            },
            ("If" | "Loop", _) => {
                let subgraph = node
                    .attribute
                    .iter()
                    .find_map(|attribute| attribute.g.as_ref())?;
                // The body of a loop gives its condition first.
                let output = subgraph
                    .output
                    .get(place + usize::from(node.operator()? == "Loop"))?;
                output.r#type.as_ref()?.tensor_type.as_ref()?.elem_type
            }
            _ => node
                .integer("dtype")
                .map(|to| DataType(to as i32))
                .or(input_type(0)),
        }
    }
}
