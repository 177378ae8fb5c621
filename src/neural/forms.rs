//! Decoders beyond the paper's: other arities of its families, and the shapes of a cycle and of a
//! partition.

use std::sync::Arc;

use candle_core::{Device, Result, Tensor};

use super::batch::{Batch, Formula, exactly};
use super::symbol::{Symbol, SymbolicBeliefs};
use super::{LnBeliefs, Parameter, RelationDecoder};

/// Added to a squared length, so that a point near the centre of the circle has a direction with a
/// finite slope.
const CORE: f32 = 1e-2;
/// Added to a squared distance, so that its root has a finite slope at 0.
const ROUNDING: f32 = 1e-6;
/// Points are multiplied by this before their softmax, so that the prior's spread is enough to
/// choose a part.
const SHARPNESS: f32 = 2.0;
/// What the names of the parameters of a chain's two links start with.
const LINKS: [&str; 2] = ["first.", "second."];

/// A decoder of pairs at another arity. One object is paired with a learned anchor, and three are
/// two links of a chain.
#[derive(Debug)]
pub(super) struct Derived<F> {
    pub pairs: F,
    pub arity: usize,
}

impl<F: Formula + RelationDecoder> RelationDecoder for Derived<F> {
    fn name(&self) -> String {
        self.pairs.name()
    }

    fn parameters(&self, latent: usize) -> Vec<Parameter> {
        let own = self.pairs.parameters(latent);
        if self.arity == 1 {
            return [Parameter::uniform("anchor", &[1, latent], 1.0)]
                .into_iter()
                .chain(own)
                .collect();
        }
        LINKS
            .iter()
            .flat_map(|link| {
                own.iter().map(move |one| Parameter {
                    name: format!("{link}{}", one.name),
                    ..one.clone()
                })
            })
            .collect()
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

impl<F: Formula> Formula for Derived<F> {
    fn beliefs<B: Batch>(&self, parameters: &[Tensor], arguments: &[B]) -> Result<B::Beliefs> {
        if let [point] = arguments {
            let anchor = point.zeros_like()?.plus_row(&parameters[0])?;
            return self
                .pairs
                .beliefs(&parameters[1..], &[point.clone(), anchor]);
        }
        let points: &[B; 3] = exactly(arguments)?;
        let (first, second) = parameters.split_at(parameters.len() / 2);
        B::both(
            self.pairs.beliefs(first, &points[..2])?,
            self.pairs.beliefs(second, &points[1..])?,
        )
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    /// A point is its direction on the first two axes. A pair has the cosine and sine of its angle,
    /// and three points the signed area of their triangle.
    Cycle,
    /// A point is a softmax over its axes. Several points have the chance that they all choose the
    /// same.
    Partition,
}

/// A linear function of a few features. These have no parameters, so all relations agree on what a
/// point means.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shaped {
    pub shape: Shape,
    pub arity: usize,
}

impl RelationDecoder for Shaped {
    fn name(&self) -> String {
        format!("{:?}", self.shape).to_lowercase()
    }

    fn for_arity(&self, arity: usize) -> Option<Arc<dyn RelationDecoder>> {
        Some(Arc::new(Self { arity, ..*self }))
    }

    fn parameters(&self, latent: usize) -> Vec<Parameter> {
        let features = match (self.shape, self.arity) {
            (Shape::Cycle, 1 | 2) => 2,
            (Shape::Partition, 1) => latent,
            _ => 1,
        };
        vec![
            Parameter::uniform("weights", &[features, 1], 0.1),
            Parameter::constant("bias", &[1], 0.0),
            Parameter::constant("ln_scale", &[1], 0.0),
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

impl Formula for Shaped {
    fn beliefs<B: Batch>(&self, parameters: &[Tensor], arguments: &[B]) -> Result<B::Beliefs> {
        let [weights, bias, ln_scale] = exactly(parameters)?;
        let read = |point: &B| match self.shape {
            Shape::Cycle => {
                let plane = plane(point)?;
                plane.over(&smooth_norm(&plane, CORE)?)
            }
            Shape::Partition => point.affine(SHARPNESS.into(), 0.0)?.softmax(),
        };
        let points = arguments.iter().map(read).collect::<Result<Vec<_>>>()?;

        let sine = |a: &B, b: &B| quarter_turn(a)?.times(b)?.row_totals();
        let features = match (self.shape, &points[..]) {
            (_, [point]) => point.clone(),
            (Shape::Cycle, [a, b]) => B::concat(&[a.times(b)?.row_totals()?, sine(a, b)?])?,
            (Shape::Cycle, [a, b, c]) => sine(&b.minus(a)?, &c.minus(a)?)?,
            _ => points[1..]
                .iter()
                .try_fold(points[0].clone(), |all, point| all.times(point))?
                .row_totals()?,
        };
        features
            .times_matrix(weights)?
            .plus_row(bias)?
            .times_row(&ln_scale.exp()?)?
            .sigmoid()
    }
}

/// A relation of pairs is a turn of the plane of the first two axes, as in RotatE (Sun et al.,
/// 2019).
///
/// Its belief falls with the distance of the second point from where the turn puts the first. That
/// tells neighbours on a circle apart, where a cosine is flat.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rotation {
    pub arity: usize,
}

impl Rotation {
    /// One object, or three, are read as directions.
    fn directions(self) -> Option<Shaped> {
        (self.arity != 2).then_some(Shaped {
            shape: Shape::Cycle,
            arity: self.arity,
        })
    }
}

impl RelationDecoder for Rotation {
    fn name(&self) -> String {
        "rotation".into()
    }

    fn for_arity(&self, arity: usize) -> Option<Arc<dyn RelationDecoder>> {
        Some(Arc::new(Self { arity }))
    }

    fn parameters(&self, latent: usize) -> Vec<Parameter> {
        if let Some(mut own) = self.directions().map(|form| form.parameters(latent)) {
            // Triples that have an orientation from the first step keep the cycle from winding
            // twice.
            own[0].centre = if self.arity == 3 { 2.0 } else { 0.0 };
            return own;
        }
        vec![
            // From a small angle the cycle goes round once. From a large one it winds, and loses
            // its order.
            Parameter::constant("angle", &[1], 0.0),
            Parameter::constant("radius", &[1], 0.5),
            Parameter::constant("ln_scale", &[1], 0.0),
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

impl Formula for Rotation {
    fn beliefs<B: Batch>(&self, parameters: &[Tensor], arguments: &[B]) -> Result<B::Beliefs> {
        if let Some(form) = self.directions() {
            return form.beliefs(parameters, arguments);
        }
        let [angle, radius, ln_scale] = exactly(parameters)?;
        let [a, b] = exactly(arguments)?;

        let a = plane(a)?;
        let turned = a
            .times_row(&angle.cos()?)?
            .plus(&quarter_turn(&a)?.times_row(&angle.sin()?)?)?;
        let distance = smooth_norm(&turned.minus(&plane(b)?)?, ROUNDING)?;
        distance
            .affine(-1.0, 0.0)?
            .plus_row(radius)?
            .times_row(&ln_scale.exp()?)?
            .sigmoid()
    }
}

fn plane<B: Batch>(points: &B) -> Result<B> {
    points.first_columns(2)
}

fn quarter_turn<B: Batch>(points: &B) -> Result<B> {
    points.times_matrix(&Tensor::new(&[[0f32, 1.0], [-1.0, 0.0]], &Device::Cpu)?)
}

/// √(‖x‖² + `floor`) for each row.
fn smooth_norm<B: Batch>(rows: &B, floor: f32) -> Result<B> {
    rows.square()?
        .row_totals()?
        .affine(1.0, floor.into())?
        .sqrt()
}
