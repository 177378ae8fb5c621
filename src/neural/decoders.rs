//! Relation decoders: from the embeddings of a tuple to a belief (Section 5 and Appendix D.2 of the
//! paper).

use std::sync::Arc;

use candle_core::{Result, Tensor};

use super::batch::{Batch, Formula, exactly};
use super::forms::{Derived, Rotation, Shape, Shaped};
use super::stable::ln_softmax;
use super::symbol::{Symbol, SymbolicBeliefs};
use super::{LnBeliefs, Parameter, RelationDecoder};
use crate::Error;
use crate::base::text::printable;

/// The built-in decoder called `dc`, `nn`, `ntn`, `transr`, `hole`, `rotation`, `cycle` or
/// `partition`. `ntn:K` is an NTN with K slices.
pub fn decoder(name: &str) -> crate::Result<Arc<dyn RelationDecoder>> {
    let slices = name
        .strip_prefix("ntn:")
        .and_then(|slices| slices.parse().ok())
        .filter(|k| (1..=1024).contains(k));
    Ok(match (name, slices) {
        ("dc", _) => Arc::new(DynamicComparator),
        ("nn", _) => Arc::new(Feedforward),
        ("transr", _) => Arc::new(TransR),
        ("hole", _) => Arc::new(HolE),
        ("rotation", _) => Arc::new(Rotation { arity: 2 }),
        ("cycle", _) => Arc::new(Shaped {
            shape: Shape::Cycle,
            arity: 2,
        }),
        ("partition", _) => Arc::new(Shaped {
            shape: Shape::Partition,
            arity: 2,
        }),
        ("ntn", _) | (_, Some(_)) => Arc::new(Ntn::new(2, slices.unwrap_or(1))),
        _ => {
            return Err(
                Error::usage(format!("there is no decoder called `{}`", printable(name))).help(
                    "choose dc, nn, ntn, transr, hole, rotation, cycle or partition; ntn:K has K \
                     slices, from 1 to 1024",
                ),
            );
        }
    })
}

/// A weight or bias of a layer with so many inputs.
fn linear(name: &str, shape: &[usize], inputs: usize) -> Parameter {
    Parameter::uniform(name, shape, (inputs as f32).sqrt().recip())
}

/// A mixture of a distance mode and a step mode, on the axes that a mask selects (Equations 12 to
/// 14).
#[derive(Clone, Copy, Debug)]
pub struct DynamicComparator;

impl RelationDecoder for DynamicComparator {
    fn name(&self) -> String {
        "dc".into()
    }

    fn for_arity(&self, arity: usize) -> Option<Arc<dyn RelationDecoder>> {
        Some(Arc::new(Derived {
            pairs: *self,
            arity,
        }))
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
        self.beliefs(parameters, arguments)
    }

    fn to_onnx<'a>(
        &self,
        parameters: &[Tensor],
        arguments: &[Symbol<'a>],
    ) -> Result<SymbolicBeliefs<'a>> {
        self.beliefs(parameters, arguments)
    }
}

impl Formula for DynamicComparator {
    fn beliefs<B: Batch>(&self, parameters: &[Tensor], arguments: &[B]) -> Result<B::Beliefs> {
        let [
            mask,
            modes,
            distance_offset,
            ln_distance_scale,
            step_offset,
            step_scale,
        ] = exactly(parameters)?;
        let [first, second] = exactly(arguments)?;
        let mask = ln_softmax(mask)?.exp()?.unsqueeze(1)?;
        let difference = first.minus(second)?;

        let squares = difference
            .plus_offset(distance_offset)?
            .square()?
            .times_matrix(&mask.sqr()?)?;
        // The norm has no gradient at 0.
        let norm = squares.affine(1.0, 1e-24)?.sqrt()?;
        let distance = norm.times_matrix(&ln_distance_scale.exp()?.unsqueeze(0)?)?;

        let step = difference
            .plus_offset(step_offset)?
            .times_matrix(&mask.broadcast_mul(step_scale)?)?;
        B::mixture(&ln_softmax(modes)?, [distance.exp_neg()?, step.sigmoid()?])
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
        Some(Arc::new(Derived {
            pairs: *self,
            arity,
        }))
    }

    fn parameters(&self, latent: usize) -> Vec<Parameter> {
        vec![
            linear("projection", &[latent, latent], latent),
            linear("translation", &[latent], latent),
        ]
    }

    fn decode(&self, parameters: &[Tensor], arguments: &[Tensor]) -> Result<LnBeliefs> {
        self.beliefs(parameters, arguments)
    }

    fn to_onnx<'a>(
        &self,
        parameters: &[Tensor],
        arguments: &[Symbol<'a>],
    ) -> Result<SymbolicBeliefs<'a>> {
        self.beliefs(parameters, arguments)
    }
}

impl Formula for TransR {
    fn beliefs<B: Batch>(&self, parameters: &[Tensor], arguments: &[B]) -> Result<B::Beliefs> {
        let [projection, translation] = exactly(parameters)?;
        let [first, second] = exactly(arguments)?;
        let gap = first
            .minus(second)?
            .times_matrix(&projection.t()?)?
            .plus_row(translation)?;
        gap.square()?.sum_last()?.affine(-1.0, 10.0)?.sigmoid()
    }
}

/// The neural tensor network σ(uᵀ tanh(zᵀ M z + V z + b)), where z joins the arguments (Equation
/// 16).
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
        if self.slices == 1 {
            "ntn".into()
        } else {
            format!("ntn:{}", self.slices)
        }
    }

    fn for_arity(&self, arity: usize) -> Option<Arc<dyn RelationDecoder>> {
        Some(Arc::new(Self { arity, ..*self }))
    }

    fn parameters(&self, latent: usize) -> Vec<Parameter> {
        let width = self.arity * latent;
        let slices = self.slices;
        vec![
            linear("bilinear", &[width, slices, width], width * width),
            linear("linear", &[width, slices], width),
            Parameter::constant("bias", &[slices], 0.0),
            Parameter::constant("output", &[slices, 1], (slices as f32).sqrt().recip()),
        ]
    }

    fn decode(&self, parameters: &[Tensor], arguments: &[Tensor]) -> Result<LnBeliefs> {
        self.beliefs(parameters, arguments)
    }

    fn to_onnx<'a>(
        &self,
        parameters: &[Tensor],
        arguments: &[Symbol<'a>],
    ) -> Result<SymbolicBeliefs<'a>> {
        self.beliefs(parameters, arguments)
    }
}

impl Formula for Ntn {
    fn beliefs<B: Batch>(&self, parameters: &[Tensor], arguments: &[B]) -> Result<B::Beliefs> {
        let [bilinear, linear, bias, output] = exactly(parameters)?;
        let joined = B::concat(arguments)?;

        // zᵀM for each slice, and then its product with z.
        let halves = joined
            .times_matrix(&bilinear.flatten_from(1)?)?
            .split_rows(self.slices)?;
        let forms = halves.times(&joined.split_rows(1)?)?.sum_last()?;

        let hidden = forms
            .plus(&joined.times_matrix(linear)?)?
            .plus_row(bias)?
            .tanh()?;
        hidden.times_matrix(output)?.sigmoid()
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
        Some(Arc::new(Derived {
            pairs: *self,
            arity,
        }))
    }

    fn parameters(&self, latent: usize) -> Vec<Parameter> {
        vec![linear("relation", &[latent], latent)]
    }

    fn decode(&self, parameters: &[Tensor], arguments: &[Tensor]) -> Result<LnBeliefs> {
        self.beliefs(parameters, arguments)
    }

    fn to_onnx<'a>(
        &self,
        parameters: &[Tensor],
        arguments: &[Symbol<'a>],
    ) -> Result<SymbolicBeliefs<'a>> {
        self.beliefs(parameters, arguments)
    }
}

impl Formula for HolE {
    fn beliefs<B: Batch>(&self, parameters: &[Tensor], arguments: &[B]) -> Result<B::Beliefs> {
        let [relation] = exactly(parameters)?;
        let [first, second] = exactly(arguments)?;

        // The score is a bilinear form whose matrix is the circulant of r.
        let width = relation.dim(0)? as u32;
        let shifts = (0..width * width).map(|at| (at % width + width - at / width) % width);
        let circulant = relation.index_select(&Tensor::from_iter(shifts, relation.device())?, 0)?;
        first
            .times_matrix(&circulant.reshape((width as usize, ()))?)?
            .times(second)?
            .sum_last()?
            .sigmoid()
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
        self.beliefs(parameters, arguments)
    }

    fn to_onnx<'a>(
        &self,
        parameters: &[Tensor],
        arguments: &[Symbol<'a>],
    ) -> Result<SymbolicBeliefs<'a>> {
        self.beliefs(parameters, arguments)
    }
}

impl Formula for Feedforward {
    fn beliefs<B: Batch>(&self, parameters: &[Tensor], arguments: &[B]) -> Result<B::Beliefs> {
        let [w1, b1, w2, b2, w3, b3] = exactly(parameters)?;
        let hidden = B::concat(arguments)?
            .times_matrix(w1)?
            .plus_row(b1)?
            .relu()?;
        let hidden = hidden.times_matrix(w2)?.plus_row(b2)?.relu()?;
        hidden.times_matrix(w3)?.plus_row(b3)?.sigmoid()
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
        (1..)
            .zip([
                (self.0 * latent, 2 * latent),
                (2 * latent, latent),
                (latent, 1),
            ])
            .flat_map(layer)
            .collect()
    }

    fn decode(&self, parameters: &[Tensor], arguments: &[Tensor]) -> Result<LnBeliefs> {
        Feedforward.beliefs(parameters, arguments)
    }

    fn to_onnx<'a>(
        &self,
        parameters: &[Tensor],
        arguments: &[Symbol<'a>],
    ) -> Result<SymbolicBeliefs<'a>> {
        Feedforward.beliefs(parameters, arguments)
    }
}
