//! One ONNX file: its checks, and single calls of the runtime.

use std::path::Path;
use std::sync::Arc;

use rten::{
    LoadError, LoadErrorKind, Model, ModelOptions, RunOptions, ThreadPool, Value, ValueView,
};
use rten_onnx::onnx::{DataType, GraphProto, ModelProto, ValueInfoProto};
use rustc_hash::FxHashMap;

use super::conform::conform;
use super::proto::damaged;
use super::tuples::Tuples;
use super::{external, sources};
use crate::base::text::printable;
use crate::{Error, Result};

pub(crate) struct File {
    /// How a message refers to it.
    pub origin: String,
    model: Model,
    /// The model as it was written, with its external data put in.
    bytes: Vec<u8>,
    pub inputs: Vec<Input>,
    pub outputs: Vec<String>,
    /// By output, how many of the inputs it takes.
    arities: Vec<usize>,
}

pub(crate) struct Input {
    pub name: String,
    /// How many numbers a point has, if the model says.
    pub width: Option<usize>,
    /// Whether its batch size is fixed at 1, as is usual in networks made for verification.
    takes_one_row: bool,
    /// Whether it has an axis for the batch.
    is_batched: bool,
    /// The axes that a point's numbers fill, unless they are just one.
    axes: Option<Vec<usize>>,
}

/// The elements of a tensor. The runtime keeps Booleans as integers.
pub(super) enum Numbers {
    Reals(Vec<f32>),
    Integers(Vec<i32>),
}

impl std::fmt::Debug for File {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("File")
            .field("origin", &self.origin)
            .finish_non_exhaustive()
    }
}

/// A runtime thread for one worker, so that workers do not wait for each other.
pub(crate) fn lone_thread() -> Arc<ThreadPool> {
    Arc::new(ThreadPool::with_num_threads(1))
}

impl File {
    pub fn load(path: &Path) -> Result<Self> {
        let load = || {
            let bytes = std::fs::read(path)
                .map_err(|error| Error::data(format!("cannot read it: {error}")))?;
            let mut proto = ModelProto::parse_buf(&bytes).map_err(damaged)?;
            if let Some(graph) = &mut proto.graph {
                external::inline(graph, path)?;
                sources::name_nodes(graph, &bytes);
            }
            Self::new(proto, printable(&path.display().to_string()))
        };
        load().map_err(|error| error.at(path.display()))
    }

    pub fn new(mut proto: ModelProto, origin: String) -> Result<Self> {
        let graph = proto
            .graph
            .as_ref()
            .ok_or_else(|| damaged("it has no graph"))?;
        // Older files list their weights among the inputs.
        let is_free = |input: &&ValueInfoProto| {
            graph
                .initializer
                .iter()
                .all(|tensor| tensor.name != input.name)
        };
        let inputs = graph
            .input
            .iter()
            .filter(is_free)
            .map(Input::read)
            .collect::<Result<Vec<_>>>()?;
        let outputs: Vec<String> = graph
            .output
            .iter()
            .map(|output| output.name.clone().unwrap_or_default())
            .collect();
        let arities = arities(graph, &inputs, &outputs);
        let bytes = proto.write_buf().map_err(damaged)?;

        conform(&mut proto)?;
        // The runtime's optimiser changes results: it matches constants only roughly, and fuses
        // nodes without regard to broadcasting.
        let model = ModelOptions::with_all_ops()
            .enable_optimization(false)
            .prepack_weights(true)
            .load(proto.write_buf().map_err(damaged)?)
            .map_err(not_loaded)?;
        if model.input_ids().len() != inputs.len() || model.output_ids().len() != outputs.len() {
            return Err(damaged("its inputs or outputs repeat"));
        }
        Ok(Self {
            origin,
            model,
            bytes,
            inputs,
            outputs,
            arities,
        })
    }

    /// An output reads the inputs up to the last that it depends on. Where it is alone, it takes
    /// them all.
    pub fn arity(&self, output: usize) -> usize {
        if self.outputs.len() == 1 {
            self.inputs.len()
        } else {
            self.arities[output]
        }
    }

    pub fn proto(&self) -> Result<ModelProto> {
        ModelProto::parse_buf(&self.bytes).map_err(damaged)
    }

    /// The shapes and the elements of some values that depend on no input.
    pub(super) fn constants(&self, names: &[&str]) -> Option<Vec<(Vec<usize>, Numbers)>> {
        let ids: Vec<_> = names
            .iter()
            .map(|name| self.model.find_node(name))
            .collect::<Option<_>>()?;
        let options = RunOptions::default().with_thread_pool(Some(lone_thread()));
        let values = self.model.run(Vec::new(), &ids, Some(options)).ok()?;
        values.iter().map(unpack).collect()
    }

    /// Whether each tuple is run by itself.
    pub fn takes_one_row(&self) -> bool {
        self.inputs.iter().any(|input| input.takes_one_row)
    }

    /// By output, a number for each tuple. Nothing here checks that the tuples leave each other
    /// alone: that is the job of [`Runner`](super::Runner).
    pub fn run(
        &self,
        outputs: &[usize],
        tuples: &Tuples,
        pool: &Arc<ThreadPool>,
    ) -> Result<Vec<Vec<f32>>> {
        if self.takes_one_row() {
            self.run_singly(outputs, tuples, pool)
        } else {
            self.run_batch(outputs, tuples, pool)
        }
    }

    /// The same, with each tuple in a batch of its own.
    pub fn run_singly(
        &self,
        outputs: &[usize],
        tuples: &Tuples,
        pool: &Arc<ThreadPool>,
    ) -> Result<Vec<Vec<f32>>> {
        let mut columns = vec![Vec::new(); outputs.len()];
        for row in 0..tuples.len() {
            let numbers = self.run_batch(outputs, &tuples.select([row]), pool)?;
            for (column, number) in columns.iter_mut().zip(numbers) {
                column.extend(number);
            }
        }
        Ok(columns)
    }

    fn run_batch(
        &self,
        outputs: &[usize],
        tuples: &Tuples,
        pool: &Arc<ThreadPool>,
    ) -> Result<Vec<Vec<f32>>> {
        let fault =
            |what: String, help: &str| Error::data(printable(&what)).help(help).at(&self.origin);

        let mut inputs = Vec::new();
        for ((&id, input), (rows, width)) in self
            .model
            .input_ids()
            .iter()
            .zip(&self.inputs)
            .zip(tuples.arguments())
        {
            if let Some(fixed) = input.width.filter(|&fixed| fixed != width) {
                let what = format!(
                    "input `{}` takes {fixed} numbers, but the embeddings have {width}",
                    input.name
                );
                return Err(fault(
                    what,
                    "give the embeddings that the model was trained with",
                ));
            }
            inputs.push((
                id,
                ValueView::from_shape(&input.shape(tuples.len(), width)[..], rows)
                    .map_err(damaged)?
                    .into(),
            ));
        }

        let ids: Vec<_> = outputs
            .iter()
            .map(|&output| self.model.output_ids()[output])
            .collect();
        let options = RunOptions::default().with_thread_pool(Some(pool.clone()));
        let values = self
            .model
            .run(inputs, &ids, Some(options))
            .map_err(|error| {
                fault(
                    error.to_string(),
                    "check the embeddings' width, and that the export left the batch size open",
                )
            })?;

        let columns = values.into_iter().zip(outputs).map(|(value, &output)| {
            column(&value, tuples.len()).ok_or_else(|| {
                let what = format!(
                    "output `{}` does not have one float for each tuple",
                    self.outputs[output]
                );
                fault(what, "export it with shape [batch] or [batch, 1]")
            })
        });
        columns.collect()
    }
}

fn not_loaded(error: LoadError) -> Error {
    match error.kind() {
        LoadErrorKind::OperatorInvalid => Error::data(printable(&error.to_string())).help(
            "export the model with standard operators alone; skl2onnx does so for those in \
             black_op=",
        ),
        _ => damaged(error),
    }
}

fn unpack(value: &Value) -> Option<(Vec<usize>, Numbers)> {
    // The runtime gives a tensor's shape only to a caller that names its rank.
    macro_rules! by_rank {
        ($($rank:literal)*) => {$(
            if let Ok((shape, reals)) = value.clone().into_shape_vec::<f32, $rank>() {
                return Some((shape.to_vec(), Numbers::Reals(reals)));
            } else if let Ok((shape, integers)) = value.clone().into_shape_vec::<i32, $rank>() {
                return Some((shape.to_vec(), Numbers::Integers(integers)));
            }
        )*};
    }
    by_rank!(2 1 0 3 4 5);
    None
}

/// The numbers of an output, if it has one float for each of `count` tuples.
fn column(value: &Value, count: usize) -> Option<Vec<f32>> {
    let (shape, Numbers::Reals(numbers)) = unpack(value)? else {
        return None;
    };
    // A final `squeeze()` takes the batch axis too from a batch of one.
    (numbers.len() == count && shape.first().is_none_or(|&rows| rows == count)).then_some(numbers)
}

/// By output, the place of the last input that it depends on, counted from 1.
fn arities(graph: &GraphProto, inputs: &[Input], outputs: &[String]) -> Vec<usize> {
    let mut last_read: FxHashMap<&str, usize> = inputs
        .iter()
        .map(|input| input.name.as_str())
        .zip(1..)
        .collect();
    for node in &graph.node {
        let last = node
            .input
            .iter()
            .filter_map(|name| last_read.get(name.as_str()).copied())
            .max()
            .unwrap_or(0);
        last_read.extend(
            node.output
                .iter()
                .filter(|name| !name.is_empty())
                .map(|name| (name.as_str(), last)),
        );
    }
    outputs
        .iter()
        .map(|name| last_read.get(name.as_str()).copied().unwrap_or(0))
        .collect()
}

impl Input {
    /// The shape of a batch of `count` points.
    pub fn shape(&self, count: usize, width: usize) -> Vec<usize> {
        let axes = self.axes.clone().unwrap_or_else(|| vec![width]);
        self.is_batched
            .then_some(count)
            .into_iter()
            .chain(axes)
            .collect()
    }

    fn read(info: &ValueInfoProto) -> Result<Self> {
        let name = info.name.clone().unwrap_or_default();
        let refuse = |what: &str, help: &str| {
            Error::data(format!("input `{}` {what}", printable(&name))).help(help)
        };

        let tensor = info
            .r#type
            .as_ref()
            .and_then(|kind| kind.tensor_type.as_ref());
        let tensor = tensor
            .filter(|tensor| tensor.elem_type == Some(DataType::FLOAT))
            .ok_or_else(|| {
                refuse(
                    "is not of type float",
                    "export a decoder that takes embeddings in single precision",
                )
            })?;
        let fixed_sizes: Vec<Option<i64>> = match &tensor.shape {
            Some(shape) => shape
                .dim
                .iter()
                .map(|dim| dim.dim_value.filter(|&size| size > 0))
                .collect(),
            None => vec![None; 2],
        };

        // A network for one point may have no axis for the batch.
        let (batch, axes) = match fixed_sizes[..] {
            [Some(_)] => (Some(1), &fixed_sizes[..]),
            [batch, _, ..] => (batch, &fixed_sizes[1..]),
            _ => {
                return Err(refuse(
                    "has no axis for a point's numbers",
                    "export it with shape [batch, d]",
                ));
            }
        };
        if let Some(batch @ 2..) = batch {
            return Err(refuse(
                &format!("has a fixed batch size of {batch}"),
                "export it with the first axis open: dynamic_shapes= or dynamic_axes= in PyTorch, \
                 None in skl2onnx",
            ));
        }

        let sizes: Option<Vec<usize>> = axes
            .iter()
            .map(|size| size.map(|size| size as usize))
            .collect();
        let product = |sizes: &Vec<usize>| {
            sizes
                .iter()
                .try_fold(1, |all: usize, &own| all.checked_mul(own))
        };
        let width = sizes.as_ref().and_then(product);
        if width.is_none() && axes.len() > 1 {
            return Err(refuse(
                "has open axes after the first",
                "export it with shape [batch, d]",
            ));
        }
        Ok(Self {
            width,
            takes_one_row: batch.is_some(),
            is_batched: fixed_sizes.len() > 1,
            axes: sizes.filter(|sizes| sizes.len() > 1),
            name,
        })
    }
}
