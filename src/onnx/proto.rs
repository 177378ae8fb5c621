//! ONNX's messages: the attributes of a node, and the numbers of a constant.

use rten_onnx::onnx::{
    AttributeProto, AttributeType, DataType, ModelProto, NodeProto, TensorProto,
};

use crate::Error;
use crate::base::text::printable;

pub(super) fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::data(format!(
        "this is not a whole ONNX model: {}",
        printable(&cause.to_string())
    ))
    .help("export it again")
}

fn is_standard(domain: Option<&str>) -> bool {
    matches!(domain, None | Some("" | "ai.onnx"))
}

/// The version of the standard operators that the model asks for.
pub(super) fn opset(model: &ModelProto) -> Option<i64> {
    model
        .opset_import
        .iter()
        .find(|set| is_standard(set.domain.as_deref()))?
        .version
}

pub(super) trait NodeExt {
    /// The name of its operator, if that is a standard one.
    fn operator(&self) -> Option<&str>;

    /// How a message refers to it.
    fn label(&self) -> String;

    fn attribute(&self, name: &str) -> Option<&AttributeProto>;

    /// Protobuf leaves out a number that is 0, so an attribute with no value is 0.
    fn integer(&self, name: &str) -> Option<i64> {
        self.attribute(name)
            .map(|attribute| attribute.i.unwrap_or(0))
    }

    fn real(&self, name: &str) -> Option<f32> {
        self.attribute(name)
            .map(|attribute| attribute.f.unwrap_or(0.0))
    }

    fn text(&self, name: &str) -> Option<&str> {
        self.attribute(name)?.s.as_deref()
    }

    fn flag(&self, name: &str) -> bool {
        self.integer(name).is_some_and(|value| value != 0)
    }

    /// The α and γ of a `Selu`.
    fn selu_scales(&self) -> [f32; 2] {
        [
            self.real("alpha").unwrap_or(1.673_263_2),
            self.real("gamma").unwrap_or(1.050_701),
        ]
    }

    /// The type that a `Cast` gives.
    fn target_type(&self) -> Option<DataType> {
        self.integer("to").map(|to| DataType(to as i32))
    }
}

impl NodeExt for NodeProto {
    fn operator(&self) -> Option<&str> {
        self.op_type
            .as_deref()
            .filter(|_| is_standard(self.domain.as_deref()))
    }

    fn label(&self) -> String {
        let name = self
            .name
            .iter()
            .chain(&self.output)
            .find(|name| !name.is_empty());
        let operator = self.op_type.as_deref().unwrap_or_default();
        printable(&format!(
            "the {operator} node `{}`",
            name.map_or("", String::as_str)
        ))
    }

    fn attribute(&self, name: &str) -> Option<&AttributeProto> {
        self.attribute
            .iter()
            .find(|attribute| attribute.name.as_deref() == Some(name))
    }
}

/// The numbers that a tensor keeps as bytes, `N` to each.
fn raw<T, const N: usize>(tensor: &TensorProto, decode: impl Fn([u8; N]) -> T) -> Option<Vec<T>> {
    let bytes = tensor.raw_data.as_ref()?.borrow();
    Some(bytes.as_chunks().0.iter().copied().map(decode).collect())
}

/// The numbers of a tensor in single precision.
pub(super) fn floats(tensor: &TensorProto) -> Option<Vec<f32>> {
    let read = || raw(tensor, f32::from_le_bytes).unwrap_or_else(|| tensor.float_data.clone());
    (tensor.data_type == Some(DataType::FLOAT)).then(read)
}

/// The numbers of a tensor of Booleans, or of signed integers of 32 or 64 bits.
pub(super) fn integers(tensor: &TensorProto) -> Option<Vec<i64>> {
    let narrow = || tensor.int32_data.iter().copied().map(i64::from).collect();
    Some(match tensor.data_type? {
        DataType::INT64 => {
            raw(tensor, i64::from_le_bytes).unwrap_or_else(|| tensor.int64_data.clone())
        }
        DataType::INT32 => {
            raw(tensor, |bytes| i32::from_le_bytes(bytes).into()).unwrap_or_else(narrow)
        }
        DataType::BOOL => raw(tensor, |[byte]| i64::from(byte != 0)).unwrap_or_else(narrow),
        _ => return None,
    })
}

pub(super) fn integer_tensor(shape: &[usize], values: &[i64]) -> TensorProto {
    TensorProto {
        dims: shape.iter().map(|&size| size as i64).collect(),
        data_type: Some(DataType::INT64),
        int64_data: values.to_vec(),
        ..Default::default()
    }
}

pub(super) fn real_tensor(value: f32) -> TensorProto {
    TensorProto {
        data_type: Some(DataType::FLOAT),
        float_data: vec![value],
        ..Default::default()
    }
}

pub(super) fn integer_attribute(name: &str, value: i64) -> AttributeProto {
    let name = Some(name.to_owned());
    AttributeProto {
        name,
        i: Some(value),
        r#type: Some(AttributeType::INT),
        ..Default::default()
    }
}

pub(super) fn real_attribute(name: &str, value: f32) -> AttributeProto {
    let name = Some(name.to_owned());
    AttributeProto {
        name,
        f: Some(value),
        r#type: Some(AttributeType::FLOAT),
        ..Default::default()
    }
}

pub(super) fn tensor_attribute(name: &str, value: TensorProto) -> AttributeProto {
    let name = Some(name.to_owned());
    AttributeProto {
        name,
        t: Some(value),
        r#type: Some(AttributeType::TENSOR),
        ..Default::default()
    }
}
