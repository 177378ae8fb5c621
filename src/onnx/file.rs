//! One ONNX file: its checks, and batches through the runtime.

use std::cell::RefCell;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;

use rten::{LoadErrorKind, Model, ModelOptions, RunOptions, ThreadPool, ValueView};
use rten_onnx::onnx::{DataLocation, DataType, GraphProto, ModelProto, TensorProto, ValueInfoProto};
use rustc_hash::FxHashMap;

use crate::base::text::printable;
use crate::{Error, Result};

pub(crate) struct File {
    pub origin: String,
    model: Model,
    /// The model with its external data put in.
    bytes: Vec<u8>,
    /// Each input's name, and its width if that is fixed.
    pub inputs: Vec<(String, Option<usize>)>,
    pub outputs: Vec<String>,
    /// By output, how many of the inputs it takes.
    arities: Vec<usize>,
}

impl std::fmt::Debug for File {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("File").field("origin", &self.origin).finish_non_exhaustive()
    }
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::data(format!("this is not a whole ONNX model: {}", printable(&cause.to_string()))).help("export it again")
}

/// A runtime thread for one worker, so that workers do not wait for each other.
pub(crate) fn lone_thread() -> Arc<ThreadPool> {
    Arc::new(ThreadPool::with_num_threads(1))
}

impl File {
    pub fn load(path: &Path) -> Result<Self> {
        let load = || {
            let bytes = std::fs::read(path).map_err(|error| Error::data(format!("cannot read it: {error}")))?;
            let mut proto = ModelProto::parse_buf(&bytes).map_err(damaged)?;
            let graph = proto.graph.as_mut().ok_or_else(|| damaged("it has no graph"))?;
            let attributes = graph.node.iter_mut().flat_map(|node| &mut node.attribute);
            let mut tensors = graph.initializer.iter_mut().chain(attributes.filter_map(|own| own.t.as_mut()));
            tensors.try_for_each(|tensor| put_in(tensor, path))?;
            Self::new(&proto, printable(&path.display().to_string()))
        };
        load().map_err(|error| error.at(path.display()))
    }

    pub fn new(proto: &ModelProto, origin: String) -> Result<Self> {
        let graph = proto.graph.as_ref().ok_or_else(|| damaged("it has no graph"))?;
        let is_free = |input: &&ValueInfoProto| graph.initializer.iter().all(|tensor| tensor.name != input.name);
        let inputs = graph.input.iter().filter(is_free).map(input).collect::<Result<Vec<_>>>()?;
        let outputs: Vec<String> = graph.output.iter().map(|output| output.name.clone().unwrap_or_default()).collect();
        let bytes = proto.write_buf().map_err(damaged)?;
        let model =
            ModelOptions::with_all_ops().prepack_weights(true).load(bytes.clone()).map_err(|error| {
                match error.kind() {
                    LoadErrorKind::OperatorInvalid => Error::data(printable(&error.to_string())).help(
                        "export the model with standard operators alone; skl2onnx does so for those in black_op=",
                    ),
                    _ => damaged(error),
                }
            })?;
        if model.input_ids().len() != inputs.len() || model.output_ids().len() != outputs.len() {
            return Err(damaged("its inputs or outputs repeat"));
        }
        let arities = arities(graph, &inputs, &outputs);
        Ok(Self { origin, model, bytes, inputs, outputs, arities })
    }

    /// An output reads the inputs up to the last that it depends on. Where it is alone, it takes them all.
    pub fn arity(&self, output: usize) -> usize {
        if self.outputs.len() == 1 { self.inputs.len() } else { self.arities[output] }
    }

    pub fn graph(&self) -> Result<(GraphProto, i64)> {
        let proto = ModelProto::parse_buf(&self.bytes).map_err(damaged)?;
        let standard =
            proto.opset_import.iter().find(|set| matches!(set.domain.as_deref(), None | Some("" | "ai.onnx")));
        Ok((proto.graph.unwrap_or_default(), standard.and_then(|set| set.version).unwrap_or(13)))
    }

    /// The numbers of `outputs` for `count` tuples. Each of `arguments` has a row for each tuple.
    pub fn run(
        &self,
        outputs: &[usize],
        arguments: &[Vec<f32>],
        count: usize,
        pool: &Arc<ThreadPool>,
    ) -> Result<Vec<Vec<f32>>> {
        let fault = |what: String, help: &str| Error::data(printable(&what)).help(help).at(&self.origin);
        let mut inputs = Vec::new();
        for ((&id, (name, fixed)), rows) in self.model.input_ids().iter().zip(&self.inputs).zip(arguments) {
            let width = rows.len() / count;
            if let Some(fixed) = fixed.filter(|&fixed| fixed != width) {
                let what = format!("input `{name}` takes {fixed} numbers, but the embeddings have {width}");
                return Err(fault(what, "give the embeddings that the model was trained with"));
            }
            inputs.push((id, ValueView::from_shape([count, width], rows).map_err(damaged)?.into()));
        }
        let ids: Vec<_> = outputs.iter().map(|&output| self.model.output_ids()[output]).collect();
        let options = RunOptions::default().with_thread_pool(Some(pool.clone()));
        let values = self.model.run(inputs, &ids, Some(options)).map_err(|error| {
            fault(error.to_string(), "check the embeddings' width, and that the export left the batch size open")
        })?;
        let numbers = |(value, &output): (rten::Value, &usize)| {
            let flat = value.clone().into_shape_vec::<f32, 1>().map(|(shape, values)| ([shape[0], 1], values));
            match flat.or_else(|_| value.into_shape_vec::<f32, 2>()) {
                Ok((shape, values)) if shape == [count, 1] => Ok(values),
                _ => Err(fault(
                    format!("output `{}` does not have one float for each tuple", self.outputs[output]),
                    "export it with shape [batch] or [batch, 1]",
                )),
            }
        };
        values.into_iter().zip(outputs).map(numbers).collect()
    }

    /// Refuses an output that depends on the other tuples of its batch, and so is no function of a tuple.
    pub fn probe(&self, output: usize, arguments: &[Vec<f32>], count: usize) -> Result<()> {
        let (pool, first) =
            (lone_thread(), Vec::from_iter(arguments.iter().map(|rows| rows[..rows.len() / count].to_vec())));
        let (alone, together) =
            (self.run(&[output], &first, 1, &pool)?[0][0], self.run(&[output], arguments, count, &pool)?[0][0]);
        if (alone - together).abs() > 1e-2 * (1e-1 + alone.abs()) {
            return Err(Error::data(format!(
                "output `{}` is {alone} for a tuple alone, and {together} in a batch",
                printable(&self.outputs[output])
            ))
            .help("export the model in evaluation mode, with no softmax or sum across the batch")
            .at(&self.origin));
        }
        Ok(())
    }
}

fn arities(graph: &GraphProto, inputs: &[(String, Option<usize>)], outputs: &[String]) -> Vec<usize> {
    let mut reads: FxHashMap<&str, usize> = inputs.iter().map(|input| input.0.as_str()).zip(1..).collect();
    for node in &graph.node {
        let last = node.input.iter().filter_map(|name| reads.get(name.as_str()).copied()).max().unwrap_or(0);
        reads.extend(node.output.iter().filter(|name| !name.is_empty()).map(|name| (name.as_str(), last)));
    }
    outputs.iter().map(|name| reads.get(name.as_str()).copied().unwrap_or(0)).collect()
}

fn input(info: &ValueInfoProto) -> Result<(String, Option<usize>)> {
    let name = info.name.clone().unwrap_or_default();
    let refuse = |what: String, help: &str| Err(Error::data(format!("input `{}` {what}", printable(&name))).help(help));
    let Some(tensor) = info
        .r#type
        .as_ref()
        .and_then(|kind| kind.tensor_type.as_ref())
        .filter(|tensor| tensor.elem_type == Some(DataType::FLOAT))
    else {
        return refuse("is not of type float".to_owned(), "export a decoder that takes embeddings in single precision");
    };
    let sizes = tensor
        .shape
        .as_ref()
        .map(|shape| Vec::from_iter(shape.dim.iter().map(|dim| dim.dim_value.filter(|&size| size > 0))));
    match sizes.as_deref() {
        None => Ok((name, None)),
        Some([None, width]) => Ok((name, width.map(|width| width as usize))),
        Some([Some(batch), _]) => refuse(
            format!("has a fixed batch size of {batch}"),
            "export it with the first axis open: dynamic_shapes= or dynamic_axes= in PyTorch, None in skl2onnx",
        ),
        Some(sizes) => refuse(format!("has {} axes", sizes.len()), "export it with shape [batch, d]"),
    }
}

/// Reads a tensor's external data, which must be a file of the model's own folder even after links are followed.
fn put_in(tensor: &mut TensorProto, model: &Path) -> Result<()> {
    if tensor.data_location.take() != Some(DataLocation::EXTERNAL) {
        return Ok(());
    }
    let entries = std::mem::take(&mut tensor.external_data);
    let entry = |key: &str| {
        entries.iter().find(|entry| entry.key.as_deref() == Some(key)).and_then(|entry| entry.value.as_deref())
    };
    let location = entry("location").unwrap_or_default();
    let refuse = |cause: &dyn std::fmt::Display| {
        Error::data(format!("cannot read the weights in `{}`: {cause}", printable(location)))
            .help("keep a model's external data beside it")
    };
    let folder = model.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let is_plain = Path::new(location).components().all(|part| matches!(part, std::path::Component::Normal(_)));
    let path = is_plain.then(|| folder.join(location).canonicalize()).transpose().map_err(|error| refuse(&error))?;
    // A download cache keeps both the model and its weights as links into one other folder.
    let folders =
        [folder.canonicalize().ok(), model.canonicalize().ok().and_then(|real| Some(real.parent()?.to_owned()))];
    let path = path
        .filter(|path| path.is_file() && folders.iter().flatten().any(|folder| path.starts_with(folder)))
        .ok_or_else(|| refuse(&"it is not a file in the model's folder"))?;
    let number = |key| entry(key).map(str::parse::<u64>).transpose().map_err(|error| refuse(&error));
    let (offset, length, mut bytes) = (number("offset")?.unwrap_or(0), number("length")?, Vec::new());
    let read = std::fs::File::open(path).and_then(|mut file| {
        file.seek(SeekFrom::Start(offset))?;
        file.take(length.unwrap_or(u64::MAX)).read_to_end(&mut bytes)
    });
    if length.is_some_and(|length| read.as_ref().is_ok_and(|&read| (read as u64) < length)) {
        return Err(refuse(&"the file is cut short"));
    }
    tensor.raw_data = Some(RefCell::new(read.map(|_| bytes).map_err(|error| refuse(&error))?));
    Ok(())
}
