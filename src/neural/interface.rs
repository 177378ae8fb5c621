//! What a relation decoder must provide.

use std::fmt::Debug;
use std::sync::Arc;

use candle_core::{Result, Tensor, bail};

use super::LnBeliefs;
use super::symbol::{Symbol, SymbolicBeliefs};

/// The form of a relation decoder. Each relation has its own copy of the parameters.
///
/// ```
/// use congruo::neural::candle::{Result, Tensor};
/// use congruo::neural::{LnBeliefs, Parameter, RelationDecoder};
///
/// #[derive(Debug)]
/// struct Difference;
///
/// impl RelationDecoder for Difference {
///     fn name(&self) -> String {
///         "difference".into()
///     }
///
///     fn parameters(&self, latent: usize) -> Vec<Parameter> {
///         vec![Parameter::uniform("direction", &[latent, 1], 0.1)]
///     }
///
///     fn decode(&self, parameters: &[Tensor], z: &[Tensor]) -> Result<LnBeliefs> {
///         LnBeliefs::from_logits(&(&z[0] - &z[1])?.matmul(&parameters[0])?)
///     }
/// }
/// ```
pub trait RelationDecoder: Debug + Send + Sync {
    /// The name that checkpoints know it by.
    fn name(&self) -> String;

    /// What one relation learns, for embeddings of `latent` numbers.
    fn parameters(&self, latent: usize) -> Vec<Parameter>;

    /// The beliefs in a batch of tuples. `arguments` has a matrix for each place, with a row for
    /// each tuple.
    ///
    /// The tensors are all `f32` in training, and all `f64` when a model is scored.
    fn decode(&self, parameters: &[Tensor], arguments: &[Tensor]) -> Result<LnBeliefs>;

    /// The form of the same family for relations of 1 or 3 arguments, if it has one. This one
    /// serves those of 2.
    fn for_arity(&self, _arity: usize) -> Option<Arc<dyn RelationDecoder>> {
        None
    }

    /// Writes the same formula into an ONNX graph. Only the built-in decoders can.
    #[doc(hidden)]
    fn to_onnx<'a>(
        &self,
        _parameters: &[Tensor],
        _arguments: &[Symbol<'a>],
    ) -> Result<SymbolicBeliefs<'a>> {
        bail!("only the built-in decoders have one")
    }
}

/// The shape and first values of one of a decoder's parameters.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name within the relation.
    pub name: String,
    /// Its shape.
    pub shape: Vec<usize>,
    /// The middle of the range that its first values are drawn from.
    pub centre: f32,
    /// Half the width of that range.
    pub spread: f32,
}

impl Parameter {
    /// A parameter that starts uniform in ±`spread`.
    pub fn uniform(name: &str, shape: &[usize], spread: f32) -> Self {
        Self {
            name: name.to_owned(),
            shape: shape.to_vec(),
            centre: 0.0,
            spread,
        }
    }

    /// A parameter that starts at `value`.
    pub fn constant(name: &str, shape: &[usize], value: f32) -> Self {
        Self {
            centre: value,
            ..Self::uniform(name, shape, 0.0)
        }
    }
}
