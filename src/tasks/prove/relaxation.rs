//! What is certain of one node, given the ranges of its arguments: its own range, and planes below
//! and above it.
//!
//! Pairs are indexed by side: 0 is below and 1 is above.

use super::bounds::{SIGNS, middle, size};
use super::unary::{self, Hull, Range, widened};
use super::waves;
use crate::onnx::network::{Node, UnaryOp};

/// A product of two values beyond this could overflow.
const LARGEST_VALUE: f64 = 1e150;

/// A linear function of a node's arguments.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Plane {
    pub slopes: [f64; 2],
    pub offset: f64,
}

impl Plane {
    pub fn at(self, args: [f64; 2]) -> f64 {
        self.offset + self.slopes[0] * args[0] + self.slopes[1] * args[1]
    }
}

/// The planes that a node can be bounded by, on each side.
#[derive(Clone, Debug, Default)]
enum Envelope {
    /// The node is linear on these ranges, so there is no choice.
    #[default]
    Flat,
    Curve(UnaryOp, [Hull; 2]),
    Planes(Box<[[Plane; 3]; 2]>),
}

#[derive(Clone, Debug, Default)]
pub(super) struct NodeBounds {
    pub value: Range,
    pub args: [Range; 2],
    /// The sum of the sizes of each argument's terms, which bounds their rounding.
    pub masses: [f64; 2],
    /// By side. At first each is the one that is nearest at the middle.
    pub planes: [Plane; 2],
    envelope: Envelope,
}

impl NodeBounds {
    pub fn of_input(value: Range) -> Self {
        Self {
            value,
            ..Self::default()
        }
    }

    /// `None` if the node may be undefined or overflow.
    pub fn new(node: &Node, args: [Range; 2], masses: [f64; 2]) -> Option<Self> {
        let [a, b] = args;
        let value = match *node {
            Node::Unary(op, _) => unary::image(op, a)?,
            _ => product_range(a, b),
        };
        let mut known = Self {
            value,
            args,
            masses,
            ..Self::default()
        };

        let all = |slopes: [[[f64; 2]; 3]; 2]| {
            let planes = |side: usize| slopes[side].map(|own| known.plane_with(node, own, side));
            Envelope::Planes(Box::new([0, 1].map(planes)))
        };
        known.envelope =
            match *node {
                Node::Unary(op, _) if is_flat(op, a) => {
                    let slopes = [unary::slope(op, middle(a)), 0.0];
                    known.planes = [0, 1].map(|side| known.plane_with(node, slopes, side));
                    Envelope::Flat
                }
                Node::Unary(op, _) => match waves::lines(op, a) {
                    Some(slopes) => all(slopes.map(|side| side.map(|slope| [slope, 0.0]))),
                    None => Envelope::Curve(op, SIGNS.map(|sign| unary::hull(op, a, sign))),
                },
                // McCormick's planes through two opposite corners, and the one that is halfway.
                _ => all([0, 1]
                    .map(|side| [[b[side], a[0]], [b[1 - side], a[1]], [middle(b), middle(a)]])),
            };
        if !known.is_flat() {
            known.planes = [0, 1].map(|side| known.plane(node, args.map(middle), side));
        }
        (size(value) <= LARGEST_VALUE).then_some(known)
    }

    pub fn is_flat(&self) -> bool {
        matches!(self.envelope, Envelope::Flat)
    }

    /// How the hull on a side stands at the arguments `at`, before rounding is allowed for.
    pub fn hull_at(&self, node: &Node, at: [f64; 2], side: usize) -> f64 {
        match self.envelope {
            Envelope::Curve(op, hulls) if hulls[side].touches(at[0]) => unary::value(op, at[0]),
            _ => self.plane(node, at, side).at(at),
        }
    }

    /// The plane on a side that is nearest at the arguments `at`.
    pub fn plane(&self, node: &Node, at: [f64; 2], side: usize) -> Plane {
        match &self.envelope {
            Envelope::Flat => self.planes[side],
            Envelope::Planes(planes) => {
                let height = |plane: &Plane| SIGNS[side] * plane.at(at);
                let nearer = |a: Plane, b: Plane| if height(&a) < height(&b) { a } else { b };
                let [first, second, third] = planes[side];
                nearer(nearer(first, second), third)
            }
            &Envelope::Curve(op, hulls) => {
                let slope = if hulls[side].touches(at[0]) {
                    unary::slope(op, at[0])
                } else {
                    hulls[side].chord_slope
                };
                // The plane of the chord is often the one that is stored, and is slow to find again.
                let is_stored = slope != 0.0 && slope == self.planes[side].slopes[0];
                if is_stored {
                    self.planes[side]
                } else {
                    self.plane_with(node, [slope, 0.0], side)
                }
            }
        }
    }

    /// Tilts the plane on a side by this `share` of the way to the one that is nearest at `at`.
    pub fn tilt(&mut self, node: &Node, at: [f64; 2], side: usize, share: f64) {
        let [from, to] = [self.planes[side], self.plane(node, at, side)].map(|plane| plane.slopes);
        if from != to {
            let slopes = [0, 1].map(|slot| from[slot] + share * (to[slot] - from[slot]));
            self.planes[side] = self.plane_with(node, slopes, side);
        }
    }

    /// Any slopes will do, since it is the offset that makes a plane sound.
    fn plane_with(&self, node: &Node, slopes: [f64; 2], side: usize) -> Plane {
        let [a, b] = self.args;
        let sign = SIGNS[side];
        let offset = match *node {
            Node::Unary(op, _) => unary::offset(op, a, slopes[0], sign),
            // A product less a plane has its extremes at the corners.
            _ => outermost_corner(a, b, sign, |x, y| {
                let parts = [x * y, -slopes[0] * x, -slopes[1] * y];
                widened(
                    parts.iter().sum(),
                    parts.iter().map(|part| part.abs()).sum(),
                    sign,
                )
            }),
        };
        Plane { slopes, offset }
    }
}

/// Whether the operator is linear on the range, and would be on any part of it.
pub(super) fn is_flat(op: UnaryOp, [low, high]: Range) -> bool {
    match op {
        UnaryOp::DivideBy(_) => true,
        UnaryOp::Relu | UnaryOp::Abs => low >= 0.0 || high <= 0.0,
        UnaryOp::Step => low > 0.0 || high <= 0.0,
        _ => false,
    }
}

fn outermost_corner(a: Range, b: Range, sign: f64, height: impl Fn(f64, f64) -> f64) -> f64 {
    let mut most = f64::MIN;
    for (x, y) in [(a[0], b[0]), (a[0], b[1]), (a[1], b[0]), (a[1], b[1])] {
        let own = sign * height(x, y);
        most = if own.is_nan() {
            f64::INFINITY
        } else {
            most.max(own)
        };
    }
    sign * most
}

/// The interval product, rounded outwards.
fn product_range(a: Range, b: Range) -> Range {
    if a == [0.0; 2] || b == [0.0; 2] {
        return [0.0; 2];
    }
    let [low, high] =
        SIGNS.map(|sign| outermost_corner(a, b, sign, |x, y| widened(x * y, (x * y).abs(), sign)));
    // Rounding outwards must not make a root or a logarithm of it undefined.
    let is_positive = a[0] >= 0.0 && b[0] >= 0.0;
    [if is_positive { low.max(0.0) } else { low }, high]
}
