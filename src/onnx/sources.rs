//! Where in the user's own model each node came from, as PyTorch's newer exporter records it.

use rten_onnx::onnx::GraphProto;
use rten_onnx::protobuf::{
    DecodeMessage, Fields, OwnedValues, ProtobufError, ReadValue, ValueReader,
};

/// The numbers of the fields that lead from a model to its graph, to the nodes, and to their notes.
const GRAPH: u64 = 7;
const NODE: u64 = 1;
const METADATA: u64 = 9;

/// The messages in one field of another. The runtime's own reader drops a node's notes.
struct Field<T, const NUMBER: u64>(Vec<T>);

impl<T: DecodeMessage<Types = OwnedValues>, const NUMBER: u64> DecodeMessage for Field<T, NUMBER> {
    type Types = OwnedValues;

    fn decode_fields<R: ReadValue<Types = OwnedValues>>(
        mut fields: Fields<R>,
    ) -> Result<Self, ProtobufError> {
        let mut messages = Vec::new();
        while let Some(mut field) = fields.next()? {
            if field.number() == NUMBER {
                messages.push(T::decode_field(&mut field)?);
            } else {
                field.skip()?;
            }
        }
        Ok(Self(messages))
    }
}

type Notes = Field<rten_onnx::onnx::StringStringEntryProto, METADATA>;

/// Renames each node of the graph in `bytes` after its layer and line, so that messages show them.
pub(super) fn name_nodes(graph: &mut GraphProto, bytes: &[u8]) {
    let graphs = Field::<Field<Notes, NODE>, GRAPH>::decode(ValueReader::from_buf(bytes));
    let Some(Field(notes)) = graphs.ok().and_then(|mut graphs| graphs.0.pop()) else {
        return;
    };

    for (node, Field(entries)) in graph.node.iter_mut().zip(notes) {
        let note = |key: &str| {
            let entry = entries
                .iter()
                .find(|entry| entry.key.as_deref() == Some(key));
            entry?.value.as_deref()
        };
        let layer = note("pkg.torch.onnx.name_scopes").and_then(layer);
        let line = note("pkg.torch.onnx.stack_trace").and_then(line);
        let parts = Vec::from_iter(layer.into_iter().chain(line));
        if !parts.is_empty() {
            node.name = Some(parts.join(" at "));
        }
    }
}

/// The scopes are a list such as `['', 'head', 'head.1', 'elu']`, which ends with the operation.
fn layer(scopes: &str) -> Option<String> {
    let innermost = scopes.rsplit(',').nth(1)?.trim_matches(['[', ' ', '\'']);
    (!innermost.is_empty()).then(|| innermost.to_owned())
}

/// The innermost frame of a Python traceback that is in no installed package.
fn line(traceback: &str) -> Option<String> {
    let frames = traceback.lines().rev();
    let mut frames =
        frames.filter_map(|line| line.trim().strip_prefix("File \"")?.split_once("\", line "));
    let (path, rest) =
        frames.find(|(path, _)| !path.contains("-packages") && !path.starts_with("<eval"))?;
    Some(format!(
        "{}:{}",
        path.rsplit(['/', '\\']).next()?,
        rest.split(',').next()?
    ))
}
