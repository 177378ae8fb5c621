//! Relation decoders: from the embeddings of a tuple to a belief (Section 5 and Appendix D.2 of the paper).

use std::fmt::Debug;
use std::sync::Arc;

use candle_core::{Result, Tensor, bail};

use super::forms::{Derived, Rotation, Shape, Shaped};
use super::stable::{ln_add, ln_one_minus_decay, ln_sigmoids, ln_softmax};
use crate::Error;
use crate::base::text::printable;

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

    /// The beliefs in a batch of tuples. `arguments` has a matrix for each place, with a row for each tuple.
    ///
    /// The tensors are all `f32` in training, and all `f64` when a model is scored.
    fn decode(&self, parameters: &[Tensor], arguments: &[Tensor]) -> Result<LnBeliefs>;

    /// The form of the same family for relations of 1 or 3 arguments, if it has one. This one serves those of 2.
    fn for_arity(&self, _arity: usize) -> Option<Arc<dyn RelationDecoder>> {
        None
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
        Self { name: name.to_owned(), shape: shape.to_vec(), centre: 0.0, spread }
    }

    /// A parameter that starts at `value`.
    pub fn constant(name: &str, shape: &[usize], value: f32) -> Self {
        Self { centre: value, ..Self::uniform(name, shape, 0.0) }
    }
}

/// Two vectors with a number for each tuple. Kept apart, neither saturates.
#[derive(Clone, Debug)]
pub struct LnBeliefs {
    /// ln φ.
    pub belief: Tensor,
    /// ln(1 − φ).
    pub disbelief: Tensor,
}

impl LnBeliefs {
    /// The beliefs that are the sigmoids of `logits`.
    pub fn from_logits(logits: &Tensor) -> Result<Self> {
        let (belief, disbelief) = ln_sigmoids(&logits.flatten_all()?)?;
        Ok(Self { belief, disbelief })
    }
}

/// The built-in decoder called `dc`, `nn`, `ntn`, `transr`, `hole`, `rotation`, `cycle` or `partition`. `ntn:K` is an NTN with K slices.
pub fn decoder(name: &str) -> crate::Result<Arc<dyn RelationDecoder>> {
    let slices = name.strip_prefix("ntn:").and_then(|slices| slices.parse().ok()).filter(|k| (1..=1024).contains(k));
    Ok(match (name, slices) {
        ("dc", _) => Arc::new(DynamicComparator),
        ("nn", _) => Arc::new(Feedforward),
        ("transr", _) => Arc::new(TransR),
        ("hole", _) => Arc::new(HolE),
        ("rotation", _) => Arc::new(Rotation { arity: 2 }),
        ("cycle", _) => Arc::new(Shaped { shape: Shape::Cycle, arity: 2 }),
        ("partition", _) => Arc::new(Shaped { shape: Shape::Partition, arity: 2 }),
        ("ntn", _) | (_, Some(_)) => Arc::new(Ntn::new(2, slices.unwrap_or(1))),
        _ => {
            return Err(Error::usage(format!("there is no decoder called `{}`", printable(name))).help(
                "choose dc, nn, ntn, transr, hole, rotation, cycle or partition; ntn:K has K slices, from 1 to 1024",
            ));
        }
    })
}

pub(super) fn exactly<const N: usize>(tensors: &[Tensor]) -> Result<&[Tensor; N]> {
    match tensors.try_into() {
        Ok(tensors) => Ok(tensors),
        Err(_) => bail!("the decoder takes {N} tensors here, not {}", tensors.len()),
    }
}

/// A weight or bias of a layer with so many inputs.
fn linear(name: &str, shape: &[usize], inputs: usize) -> Parameter {
    Parameter::uniform(name, shape, (inputs as f32).sqrt().recip())
}

/// A mixture of a distance mode and a step mode, on the axes that a mask selects (Equations 12 to 14).
#[derive(Clone, Copy, Debug)]
pub struct DynamicComparator;

impl RelationDecoder for DynamicComparator {
    fn name(&self) -> String {
        "dc".into()
    }

    fn for_arity(&self, arity: usize) -> Option<Arc<dyn RelationDecoder>> {
        Some(Arc::new(Derived { pairs: Arc::new(*self), arity }))
    }

    fn parameters(&self, latent: usize) -> Vec<Parameter> {
        vec![
            // Masks that start alike tend to settle on the same axis, which transfer depends on.
            Parameter::constant("mask", &[latent], 0.0),
            Parameter::constant("modes", &[2], 0.0),
            Parameter::constant("distance_offset", &[latent], 0.0),
            Parameter::constant("ln_distance_scale", &[1], 0.0),
            Parameter::constant("step_offset", &[latent], 0.0),
            Parameter::uniform("step_scale", &[1], 0.01),
        ]
    }

    fn decode(&self, parameters: &[Tensor], arguments: &[Tensor]) -> Result<LnBeliefs> {
        let [mask, modes, distance_offset, ln_distance_scale, step_offset, step_scale] = exactly(parameters)?;
        let [first, second] = exactly(arguments)?;
        let mask = ln_softmax(mask)?.exp()?.unsqueeze(1)?;
        let difference = (first - second)?;
        // Sums across a tensor are slow in candle, in both directions, so offsets are spread by a product.
        let ones = Tensor::ones((first.dim(0)?, 1), first.dtype(), first.device())?;
        let spread = |row: &Tensor| ones.matmul(&row.unsqueeze(0)?);
        let squares = (&difference + spread(distance_offset)?)?.sqr()?.matmul(&mask.sqr()?)?;
        // The norm has no gradient at 0.
        let distance = (squares + 1e-24)?.sqrt()?.matmul(&ln_distance_scale.exp()?.unsqueeze(0)?)?;
        let step = (difference + spread(step_offset)?)?.matmul(&mask.broadcast_mul(step_scale)?)?;
        let (step_belief, step_disbelief) = ln_sigmoids(&step)?;
        let modes = ln_softmax(modes)?;
        let (near, beyond) = (spread(&modes.narrow(0, 0, 1)?)?, spread(&modes.narrow(0, 1, 1)?)?);
        Ok(LnBeliefs {
            belief: ln_add(&(&near - &distance)?, &(&beyond + step_belief)?)?.flatten_all()?,
            disbelief: ln_add(&(near + ln_one_minus_decay(&distance)?)?, &(beyond + step_disbelief)?)?.flatten_all()?,
        })
    }
}

/// σ(10 − ‖M zᵢ + r − M zⱼ‖²).
#[derive(Clone, Copy, Debug)]
pub struct TransR;

impl RelationDecoder for TransR {
    fn name(&self) -> String {
        "transr".into()
    }

    fn for_arity(&self, arity: usize) -> Option<Arc<dyn RelationDecoder>> {
        Some(Arc::new(Derived { pairs: Arc::new(*self), arity }))
    }

    fn parameters(&self, latent: usize) -> Vec<Parameter> {
        vec![linear("projection", &[latent, latent], latent), linear("translation", &[latent], latent)]
    }

    fn decode(&self, parameters: &[Tensor], arguments: &[Tensor]) -> Result<LnBeliefs> {
        let ([projection, translation], [first, second]) = (exactly(parameters)?, exactly(arguments)?);
        let gap = (first - second)?.matmul(&projection.t()?)?.broadcast_add(translation)?;
        LnBeliefs::from_logits(&gap.sqr()?.sum(1)?.affine(-1.0, 10.0)?)
    }
}

/// The neural tensor network σ(uᵀ tanh(zᵀ M z + V z + b)), where z joins the arguments (Equation 16).
#[derive(Clone, Copy, Debug)]
pub struct Ntn {
    arity: usize,
    slices: usize,
}

impl Ntn {
    /// A network for relations of `arity` arguments. The paper has one slice.
    pub fn new(arity: usize, slices: usize) -> Self {
        Self { arity, slices }
    }
}

impl RelationDecoder for Ntn {
    fn name(&self) -> String {
        if self.slices == 1 { "ntn".into() } else { format!("ntn:{}", self.slices) }
    }

    fn for_arity(&self, arity: usize) -> Option<Arc<dyn RelationDecoder>> {
        Some(Arc::new(Self { arity, ..*self }))
    }

    fn parameters(&self, latent: usize) -> Vec<Parameter> {
        let (width, slices) = (self.arity * latent, self.slices);
        vec![
            linear("bilinear", &[width, slices, width], width * width),
            linear("linear", &[width, slices], width),
            Parameter::constant("bias", &[slices], 0.0),
            Parameter::constant("output", &[slices, 1], (slices as f32).sqrt().recip()),
        ]
    }

    fn decode(&self, parameters: &[Tensor], arguments: &[Tensor]) -> Result<LnBeliefs> {
        let [bilinear, linear, bias, output] = exactly(parameters)?;
        let joined = Tensor::cat(arguments, 1)?;
        let halves = joined.matmul(&bilinear.flatten_from(1)?)?.reshape((joined.dim(0)?, self.slices, ()))?;
        let forms = halves.broadcast_mul(&joined.unsqueeze(1)?)?.sum(2)?;
        LnBeliefs::from_logits(&(forms + joined.matmul(linear)?)?.broadcast_add(bias)?.tanh()?.matmul(output)?)
    }
}

/// Holographic embeddings: σ(rᵀ(zᵢ ⋆ zⱼ)), where ⋆ is circular correlation.
#[derive(Clone, Copy, Debug)]
pub struct HolE;

impl RelationDecoder for HolE {
    fn name(&self) -> String {
        "hole".into()
    }

    fn for_arity(&self, arity: usize) -> Option<Arc<dyn RelationDecoder>> {
        Some(Arc::new(Derived { pairs: Arc::new(*self), arity }))
    }

    fn parameters(&self, latent: usize) -> Vec<Parameter> {
        vec![linear("relation", &[latent], latent)]
    }

    fn decode(&self, parameters: &[Tensor], arguments: &[Tensor]) -> Result<LnBeliefs> {
        let ([relation], [first, second]) = (exactly(parameters)?, exactly(arguments)?);
        // The score is a bilinear form whose matrix is the circulant of r.
        let width = relation.dim(0)? as u32;
        let shifts = (0..width * width).map(|at| (at % width + width - at / width) % width);
        let circulant = relation.index_select(&Tensor::from_iter(shifts, relation.device())?, 0)?;
        LnBeliefs::from_logits(&(first.matmul(&circulant.reshape((width as usize, ()))?)? * second)?.sum(1)?)
    }
}

/// The paper's NN: layers of 2d, 2d, d and 1 units with ReLU between, for embeddings of d numbers.
#[derive(Clone, Copy, Debug)]
pub struct Feedforward;

impl RelationDecoder for Feedforward {
    fn name(&self) -> String {
        "nn".into()
    }

    fn for_arity(&self, arity: usize) -> Option<Arc<dyn RelationDecoder>> {
        Some(Arc::new(Layers(arity)))
    }

    fn parameters(&self, latent: usize) -> Vec<Parameter> {
        Layers(2).parameters(latent)
    }

    fn decode(&self, parameters: &[Tensor], arguments: &[Tensor]) -> Result<LnBeliefs> {
        Layers(2).decode(parameters, arguments)
    }
}

/// [`Feedforward`] for so many arguments.
#[derive(Debug)]
struct Layers(usize);

impl RelationDecoder for Layers {
    fn name(&self) -> String {
        Feedforward.name()
    }

    fn parameters(&self, latent: usize) -> Vec<Parameter> {
        let layer = |(at, (inputs, outputs))| {
            [
                linear(&format!("weights{at}"), &[inputs, outputs], inputs),
                linear(&format!("biases{at}"), &[outputs], inputs),
            ]
        };
        (1..).zip([(self.0 * latent, 2 * latent), (2 * latent, latent), (latent, 1)]).flat_map(layer).collect()
    }

    fn decode(&self, parameters: &[Tensor], arguments: &[Tensor]) -> Result<LnBeliefs> {
        let [w1, b1, w2, b2, w3, b3] = exactly(parameters)?;
        let hidden = Tensor::cat(arguments, 1)?.matmul(w1)?.broadcast_add(b1)?.relu()?;
        let hidden = hidden.matmul(w2)?.broadcast_add(b2)?.relu()?;
        LnBeliefs::from_logits(&hidden.matmul(w3)?.broadcast_add(b3)?)
    }
}
