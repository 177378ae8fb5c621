//! Decoders beyond the paper's: other arities of its families, and the shapes of a cycle and of a partition.

use std::sync::Arc;

use candle_core::{Result, Tensor};

use super::decoders::exactly;
use super::stable::{ln_add, ln_softmax};
use super::{LnBeliefs, Parameter, RelationDecoder};

/// Added to a squared length, so that a point near the centre of the circle has a direction with a finite slope.
pub(super) const CORE: f32 = 1e-2;
/// Added to a squared distance, so that its root has a finite slope at 0.
pub(super) const ROUNDING: f32 = 1e-6;
/// Points are multiplied by this before their softmax, so that the prior's spread is enough to choose a part.
pub(super) const SHARPNESS: f32 = 2.0;
/// What the names of the parameters of a chain's two links start with.
pub(super) const LINKS: [&str; 2] = ["first.", "second."];

/// A decoder of pairs at another arity. One object is paired with a learned anchor, and three are two links of a chain.
#[derive(Debug)]
pub(super) struct Derived {
    pub pairs: Arc<dyn RelationDecoder>,
    pub arity: usize,
}

impl RelationDecoder for Derived {
    fn name(&self) -> String {
        self.pairs.name()
    }

    fn parameters(&self, latent: usize) -> Vec<Parameter> {
        let own = self.pairs.parameters(latent);
        if self.arity == 1 {
            return [Parameter::uniform("anchor", &[1, latent], 1.0)].into_iter().chain(own).collect();
        }
        LINKS
            .iter()
            .flat_map(|link| {
                own.iter().map(move |one| Parameter { name: format!("{link}{}", one.name), ..one.clone() })
            })
            .collect()
    }

    fn decode(&self, parameters: &[Tensor], arguments: &[Tensor]) -> Result<LnBeliefs> {
        if let [point] = arguments {
            return self
                .pairs
                .decode(&parameters[1..], &[point.clone(), point.zeros_like()?.broadcast_add(&parameters[0])?]);
        }
        let ((first, second), points) = (parameters.split_at(parameters.len() / 2), exactly::<3>(arguments)?);
        let (a, b) = (self.pairs.decode(first, &points[..2])?, self.pairs.decode(second, &points[1..])?);
        Ok(LnBeliefs { disbelief: ln_add(&a.disbelief, &(&a.belief + b.disbelief)?)?, belief: (a.belief + b.belief)? })
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Shape {
    /// A point is its direction on the first two axes. A pair has the cosine and sine of its angle, and three points the
    /// signed area of their triangle.
    Cycle,
    /// A point is a softmax over its axes. Several points have the chance that they all choose the same.
    Partition,
}

/// A linear function of a few features. These have no parameters, so all relations agree on what a point means.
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
        let [weights, bias, ln_scale] = exactly(parameters)?;
        let read = |point: &Tensor| match self.shape {
            Shape::Cycle => {
                let plane = plane(point)?;
                plane.broadcast_div(&(total(plane.sqr()?)? + f64::from(CORE))?.sqrt()?)
            }
            Shape::Partition => ln_softmax(&(point * f64::from(SHARPNESS))?)?.exp(),
        };
        let points = arguments.iter().map(read).collect::<Result<Vec<_>>>()?;
        let sine = |a: &Tensor, b: &Tensor| total((quarter_turn(a)? * b)?);
        let features = match (self.shape, &points[..]) {
            (_, [point]) => point.clone(),
            (Shape::Cycle, [a, b]) => Tensor::cat(&[total((a * b)?)?, sine(a, b)?], 1)?,
            (Shape::Cycle, [a, b, c]) => sine(&(b - a)?, &(c - a)?)?,
            _ => total(points[1..].iter().try_fold(points[0].clone(), |all, point| all * point)?)?,
        };
        LnBeliefs::from_logits(&features.matmul(weights)?.broadcast_add(bias)?.broadcast_mul(&ln_scale.exp()?)?)
    }
}

/// A relation of pairs is a turn of the plane of the first two axes, as in RotatE (Sun et al., 2019).
///
/// Its belief falls with the distance of the second point from where the turn puts the first. That tells neighbours on a
/// circle apart, where a cosine is flat.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rotation {
    pub arity: usize,
}

impl Rotation {
    /// One object, or three, are read as directions.
    fn directions(self) -> Option<Shaped> {
        (self.arity != 2).then_some(Shaped { shape: Shape::Cycle, arity: self.arity })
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
            // Triples that have an orientation from the first step keep the cycle from winding twice.
            own[0].centre = if self.arity == 3 { 2.0 } else { 0.0 };
            return own;
        }
        vec![
            // From a small angle the cycle goes round once. From a large one it winds, and loses its order.
            Parameter::constant("angle", &[1], 0.0),
            Parameter::constant("radius", &[1], 0.5),
            Parameter::constant("ln_scale", &[1], 0.0),
        ]
    }

    fn decode(&self, parameters: &[Tensor], arguments: &[Tensor]) -> Result<LnBeliefs> {
        if let Some(form) = self.directions() {
            return form.decode(parameters, arguments);
        }
        let ([angle, radius, ln_scale], [a, b]) = (exactly(parameters)?, exactly(arguments)?);
        let a = plane(a)?;
        let turned = (a.broadcast_mul(&angle.cos()?)? + quarter_turn(&a)?.broadcast_mul(&angle.sin()?)?)?;
        let distance = (total((turned - plane(b)?)?.sqr()?)? + f64::from(ROUNDING))?.sqrt()?;
        LnBeliefs::from_logits(&radius.broadcast_sub(&distance)?.broadcast_mul(&ln_scale.exp()?)?)
    }
}

fn plane(points: &Tensor) -> Result<Tensor> {
    points.narrow(1, 0, 2)?.contiguous()
}

fn quarter_turn(points: &Tensor) -> Result<Tensor> {
    points.matmul(&Tensor::new(&[[0f32, 1.0], [-1.0, 0.0]], points.device())?.to_dtype(points.dtype())?)
}

/// The sum of each row. Sums across a tensor are slow in candle, so it is a product with ones.
fn total(rows: Tensor) -> Result<Tensor> {
    rows.matmul(&Tensor::ones((rows.dim(1)?, 1), rows.dtype(), rows.device())?)
}
