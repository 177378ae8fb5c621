//! Builds an ONNX graph, node by node.

use rten_onnx::onnx::{
    AttributeProto, AttributeType, DataType, Dimension, GraphProto, ModelProto, NodeProto,
    OperatorSetIdProto, TensorProto, TensorShapeProto, TypeProto, TypeProtoTensor, ValueInfoProto,
};

use super::proto::integer_attribute;

/// Each method adds to the graph, and gives the name of the value that it made.
#[derive(Default)]
pub(crate) struct Writer(std::cell::RefCell<GraphProto>);

fn batch_of(name: &str, shape: &[usize]) -> ValueInfoProto {
    let fixed = shape.iter().map(|&size| Dimension {
        dim_value: Some(size as i64),
        dim_param: None,
    });
    let dim = [Dimension {
        dim_value: None,
        dim_param: Some("batch".to_owned()),
    }]
    .into_iter()
    .chain(fixed)
    .collect();
    let tensor = TypeProtoTensor {
        elem_type: Some(DataType::FLOAT),
        shape: Some(TensorShapeProto { dim }),
    };
    ValueInfoProto {
        name: Some(name.to_owned()),
        r#type: Some(TypeProto {
            tensor_type: Some(tensor),
            sequence: None,
        }),
    }
}

impl Writer {
    /// `shape` is that of one item of the batch.
    pub fn input(&self, name: &str, shape: &[usize]) -> String {
        self.0.borrow_mut().input.push(batch_of(name, shape));
        name.to_owned()
    }

    pub fn output(&self, name: &str, shape: &[usize], value: &str) {
        let graph = &mut *self.0.borrow_mut();
        graph.output.push(batch_of(name, shape));
        graph.node.push(NodeProto {
            op_type: Some("Identity".to_owned()),
            input: vec![value.to_owned()],
            output: vec![name.to_owned()],
            ..Default::default()
        });
    }

    fn tensor(&self, shape: &[usize], kind: DataType, bytes: Vec<u8>) -> String {
        let tensors = &mut self.0.borrow_mut().initializer;
        let name = format!("constant.{}", tensors.len());
        tensors.push(TensorProto {
            name: Some(name.clone()),
            dims: shape.iter().map(|&size| size as i64).collect(),
            data_type: Some(kind),
            raw_data: Some(bytes.into()),
            ..Default::default()
        });
        name
    }

    pub fn floats(&self, shape: &[usize], values: &[f32]) -> String {
        self.tensor(
            shape,
            DataType::FLOAT,
            values
                .iter()
                .flat_map(|value| value.to_le_bytes())
                .collect(),
        )
    }

    pub fn integers(&self, values: &[i64]) -> String {
        self.tensor(
            &[values.len()],
            DataType::INT64,
            values
                .iter()
                .flat_map(|value| value.to_le_bytes())
                .collect(),
        )
    }

    pub fn apply(&self, kind: &str, inputs: &[&str]) -> String {
        self.apply_with(kind, inputs, &[])
    }

    /// An attribute with one number is a number, and any other a list.
    pub fn apply_with(&self, kind: &str, inputs: &[&str], attributes: &[(&str, &[i64])]) -> String {
        let attribute = |&(name, numbers): &(&str, &[i64])| match *numbers {
            [number] => integer_attribute(name, number),
            _ => AttributeProto {
                name: Some(name.to_owned()),
                ints: numbers.to_vec(),
                r#type: Some(AttributeType::INTS),
                ..Default::default()
            },
        };
        let nodes = &mut self.0.borrow_mut().node;
        let name = format!("{kind}.{}", nodes.len());
        nodes.push(NodeProto {
            op_type: Some(kind.to_owned()),
            input: inputs.iter().map(|&input| input.to_owned()).collect(),
            output: vec![name.clone()],
            attribute: attributes.iter().map(attribute).collect(),
            ..Default::default()
        });
        name
    }

    pub fn finish(self) -> ModelProto {
        ModelProto {
            ir_version: Some(8),
            graph: Some(self.0.into_inner()),
            opset_import: vec![OperatorSetIdProto {
                domain: Some(String::new()),
                version: Some(17),
            }],
            producer_name: Some("congruo".to_owned()),
            ..Default::default()
        }
    }
}
