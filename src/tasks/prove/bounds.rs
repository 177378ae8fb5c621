//! Ranges and planes for every node over a part of the region, by linear bounds carried backwards (CROWN).

use super::curves::{self, Range, widened};
use super::objective::Objective;
use crate::base::Clock;
use crate::onnx::network::{Form, Node};

/// A linear function of a node's arguments.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Plane {
    pub slopes: [f64; 2],
    pub offset: f64,
}

/// What is certain of one node.
#[derive(Clone, Debug, Default)]
pub(super) struct Known {
    pub value: Range,
    pub args: [Range; 2],
    /// The sum of the sizes of each argument's terms, which bounds their rounding.
    pub masses: [f64; 2],
    /// Below and above: for a curve, its [hull](curves::hull).
    hulls: [(Range, f64); 2],
    /// Below and above, the planes that are nearest at the middle.
    pub planes: [Plane; 2],
}

/// The range to which a branch has confined an argument of a node.
#[derive(Clone, Copy, Debug)]
pub(super) struct Confined {
    pub node: usize,
    pub slot: usize,
    pub range: Range,
}

pub(super) enum Failure {
    /// No point meets the branches' conditions.
    Empty,
    /// A node may be undefined or overflow, or the time is up.
    Unbounded,
}

pub(super) const SIDES: [f64; 2] = [-1.0, 1.0];

pub(super) fn size([low, high]: Range) -> f64 {
    low.abs().max(high.abs())
}

pub(super) fn width([low, high]: Range) -> f64 {
    high - low
}

impl Known {
    /// How the hull on a side, 0 or 1, stands at the arguments `at`, before rounding is allowed for.
    pub fn hull_at(&self, node: &Node, at: [f64; 2], side: usize) -> f64 {
        let of = |plane: Plane| plane.offset + plane.slopes[0] * at[0] + plane.slopes[1] * at[1];
        match node {
            Node::Curve(curve, _) if (self.hulls[side].0[0]..=self.hulls[side].0[1]).contains(&at[0]) => {
                curves::value(*curve, at[0])
            }
            Node::Curve(..) if self.planes[side].slopes[0] == self.hulls[side].1 => of(self.planes[side]),
            _ => of(self.plane(node, at, side)),
        }
    }

    /// The plane on a side that is nearest at the arguments `at`.
    pub fn plane(&self, node: &Node, at: [f64; 2], side: usize) -> Plane {
        let ([a, b], sign) = (self.args, SIDES[side]);
        if let Node::Curve(curve, _) = node {
            let ([from, to], chord) = self.hulls[side];
            let slope = if (from..=to).contains(&at[0]) { curves::slope(*curve, at[0]) } else { chord };
            return Plane { slopes: [slope, 0.0], offset: curves::offset(*curve, a, slope, sign) };
        }
        // McCormick's planes, through two opposite corners.
        let [first, second] = [(a[0], b[side]), (a[1], b[1 - side])]
            .map(|(x, y)| Plane { slopes: [y, x], offset: widened(-x * y, (x * y).abs(), sign) });
        let height = |plane: Plane| sign * (plane.offset + plane.slopes[0] * at[0] + plane.slopes[1] * at[1]);
        if height(first) <= height(second) { first } else { second }
    }
}

pub(super) struct Bounds<'a> {
    pub objective: &'a Objective,
    pub known: Vec<Known>,
    /// All 0 between uses.
    factors: Vec<f64>,
}

impl<'a> Bounds<'a> {
    pub fn new(
        objective: &'a Objective,
        inputs: &[Range],
        confined: &[Confined],
        clock: &Clock,
    ) -> Result<Self, Failure> {
        let known = inputs.iter().map(|&value| Known { value, ..Known::default() }).collect();
        let mut bounds = Self { objective, known, factors: vec![0.0; objective.nodes.len()] };
        for (at, node) in objective.nodes.iter().enumerate().skip(objective.inputs) {
            let mut own = Known::default();
            for (slot, arg) in node.args().iter().enumerate() {
                let mut range = bounds.range(arg);
                for limit in confined.iter().filter(|limit| (limit.node, limit.slot) == (at, slot)) {
                    range = [range[0].max(limit.range[0]), range[1].min(limit.range[1])];
                }
                if !range.iter().all(|end| end.is_finite()) || at % 256 == 0 && clock.expired() {
                    return Err(Failure::Unbounded);
                } else if range[0] > range[1] {
                    return Err(Failure::Empty);
                }
                (own.args[slot], own.masses[slot]) = (range, bounds.mass(arg));
            }
            let [a, b] = own.args;
            if let Node::Curve(curve, _) = node {
                own.value = curves::image(*curve, a).ok_or(Failure::Unbounded)?;
                own.hulls = SIDES.map(|side| curves::hull(*curve, a, side));
            } else {
                let corners = [a[0] * b[0], a[0] * b[1], a[1] * b[0], a[1] * b[1]];
                let [low, high] = SIDES.map(|side| {
                    side * corners
                        .iter()
                        .map(|&corner| side * widened(corner, corner.abs(), side))
                        .fold(f64::MIN, f64::max)
                });
                own.value = [if a[0] >= 0.0 && b[0] >= 0.0 { low.max(0.0) } else { low }, high];
            }
            own.planes = [0, 1].map(|side| own.plane(node, own.args.map(|[low, high]| low.midpoint(high)), side));
            if size(own.value) > 1e150 {
                return Err(Failure::Unbounded);
            }
            bounds.known.push(own);
        }
        Ok(bounds)
    }

    pub fn mass(&self, form: &Form) -> f64 {
        form.terms.iter().fold(form.constant.abs(), |sum, &(node, factor)| {
            sum + factor.abs() * size(self.known[node as usize].value)
        })
    }

    pub fn range(&mut self, form: &Form) -> Range {
        let is_plain = form.terms.iter().all(|term| (term.0 as usize) < self.objective.inputs);
        SIDES.map(|side| {
            let (mut sum, mut mass) = (side * form.constant, form.constant.abs());
            for &(node, factor) in &form.terms {
                let most = side * factor * self.known[node as usize].value[usize::from(side * factor > 0.0)];
                (sum, mass) = (sum + most, mass + most.abs());
            }
            let most = sum + mass * (form.terms.len() + 2) as f64 * f64::EPSILON;
            // Where the backward bound is NaN, `min` takes the other.
            side * if is_plain { most } else { most.min(self.backwards(form, side)) }
        })
    }

    /// The most that `side` times the form can be, with each node replaced by one of its planes.
    fn backwards(&mut self, form: &Form, side: f64) -> f64 {
        let (mut sum, mut mass) = (side * form.constant, self.mass(form));
        form.terms.iter().for_each(|&(node, factor)| self.factors[node as usize] += side * factor);
        for (at, (known, node)) in self.known.iter().zip(&self.objective.nodes).enumerate().rev() {
            let factor = std::mem::take(&mut self.factors[at]);
            if factor == 0.0 {
                continue;
            }
            let Plane { slopes, offset } = known.planes[usize::from(factor > 0.0)];
            let own = factor * if at < self.objective.inputs { known.value[usize::from(factor > 0.0)] } else { offset };
            (sum, mass) = (sum + own, mass + own.abs());
            for ((arg, slope), own) in
                node.args().iter().zip(slopes).zip(known.masses).filter(|((_, slope), _)| *slope != 0.0)
            {
                let scale = factor * slope;
                (sum, mass) = (sum + scale * arg.constant, mass + scale.abs() * own);
                arg.terms.iter().for_each(|&(node, factor)| self.factors[node as usize] += scale * factor);
            }
        }
        if mass.is_finite() { sum + mass * self.objective.rounding } else { f64::NAN }
    }
}
