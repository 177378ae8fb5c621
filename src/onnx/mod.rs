//! Relation decoders in ONNX files, as soft-structures over embeddings.
//!
//! A graph has one `float` input of shape [batch, d] for each argument, in order, and an output
//! of shape [batch] or [batch, 1] named after each relation.
//!
//! ```no_run
//! use congruo::onnx::{Decoder, DecodeOptions, Embeddings};
//!
//! let theory = congruo::Theory::parse("G is transitive")?;
//! let decoder = Decoder::load("model.onnx")?;
//! let embeddings = Embeddings::read("z.npy")?;
//! let beliefs = decoder.beliefs(&theory, &embeddings, &DecodeOptions::default())?;
//! println!("{}", congruo::check(&theory, &beliefs, &Default::default())?.loss);
//! # Ok::<(), congruo::Error>(())
//! ```

mod conform;
mod decode;
mod embeddings;
mod external;
mod file;
mod fused;
pub(crate) mod network;
mod proto;
mod runner;
mod sources;
pub(crate) mod trace;
mod tuples;
#[cfg(any(test, feature = "neural"))]
pub(crate) mod write;

use std::path::Path;
use std::sync::Arc;

pub use decode::DecodeOptions;
pub use embeddings::Embeddings;
#[cfg(feature = "cli")]
pub(crate) use embeddings::Rows;
pub(crate) use file::{File, lone_thread};
pub(crate) use runner::Runner;
pub(crate) use tuples::Tuples;

use crate::base::option;
use crate::base::text::{counted, listed, printable};
use crate::{Error, Relation, Result};

/// The decoders of some relations, from one file or from several.
#[derive(Clone, Debug, Default)]
pub struct Decoder {
    pub(crate) outputs: Vec<Output>,
}

#[derive(Clone, Debug)]
pub(crate) struct Output {
    pub relation: String,
    pub file: Arc<File>,
    /// Its place among the file's outputs.
    pub place: usize,
}

impl Output {
    /// Refuses a number that is no belief. `atom` names its place.
    pub(crate) fn accept(
        &self,
        value: f32,
        logits: bool,
        atom: impl FnOnce() -> String,
    ) -> Result<()> {
        let what = || {
            format!(
                "output `{}` is {value} for {}",
                self.file.outputs[self.place],
                atom()
            )
        };
        accept(value.into(), logits, what).map_err(|error| error.at(&self.file.origin))
    }
}

/// Refuses a number that is no belief. `what` says where it came from.
pub(crate) fn accept(value: f64, logits: bool, what: impl FnOnce() -> String) -> Result<()> {
    let help = if value.is_nan() {
        "look in the model for a division by zero, or a root or logarithm of a negative number"
            .to_owned()
    } else if !logits && !(0.0..=1.0).contains(&value) {
        format!("if the model gives logits, pass {}", option("logits"))
    } else {
        return Ok(());
    };
    Err(Error::data(printable(&what())).help(help))
}

impl Decoder {
    /// Reads a graph whose outputs are named after relations. External data must lie in its folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        File::load(path.as_ref()).map(Self::of)
    }

    /// Reads a graph whose only output is `relation`.
    pub fn load_as(relation: &str, path: impl AsRef<Path>) -> Result<Self> {
        let mut decoder = Self::load(&path)?;
        let [output] = &mut decoder.outputs[..] else {
            return Err(Error::data(format!(
                "the graph has {} outputs, so none is known to be `{}`",
                decoder.outputs.len(),
                printable(relation)
            ))
            .help("name the outputs after the relations, and give the file without NAME=")
            .at(path.as_ref().display()));
        };
        relation.clone_into(&mut output.relation);
        Ok(decoder)
    }

    pub(crate) fn of(file: File) -> Self {
        let file = Arc::new(file);
        let output = |(place, name): (usize, &String)| Output {
            relation: name.clone(),
            file: file.clone(),
            place,
        };
        Self {
            outputs: file.outputs.iter().enumerate().map(output).collect(),
        }
    }

    /// The relations of both.
    #[must_use]
    pub fn and(mut self, other: Self) -> Self {
        self.outputs.extend(other.outputs);
        self
    }

    pub(crate) fn has(&self, relation: &Relation) -> bool {
        self.outputs
            .iter()
            .any(|output| relation.names.contains(&output.relation))
    }

    pub(crate) fn output(&self, relation: &Relation) -> Result<&Output> {
        let name = printable(relation.name());
        let arity = relation.sorts.len();
        match Vec::from_iter(
            self.outputs
                .iter()
                .filter(|output| relation.names.contains(&output.relation)),
        )[..]
        {
            [output] if output.file.arity(output.place) == arity && arity > 0 => Ok(output),
            [output] => Err(Error::data(format!(
                "`{name}` takes {}, but its output reads {}",
                counted(arity, "argument"),
                counted(output.file.arity(output.place), "input")
            ))
            .help("export the decoder with one input for each argument, in order")
            .at(&output.file.origin)),
            [] => {
                let names: Vec<&str> = self
                    .outputs
                    .iter()
                    .map(|output| output.relation.as_str())
                    .collect();
                Err(Error::data(format!(
                    "no output of the model is called `{name}`: it has {}",
                    listed(&names)
                ))
                .help(format!(
                    "export it with output_names=[\"{name}\"], or give it as {name}=FILE.onnx"
                )))
            }
            _ => Err(Error::usage(format!("`{name}` has two decoders")).help("keep one")),
        }
    }
}
