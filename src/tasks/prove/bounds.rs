//! Ranges and planes for every node over a part of the region, by linear bounds that are carried
//! backwards: CROWN (Zhang et al., 2018).
//!
//! Pairs are indexed by side: 0 is below and 1 is above.

use super::objective::Objective;
use super::unary::{self, Hull, Range, widened};
use crate::base::Clock;
use crate::onnx::network::{AffineExpr, Node};

/// By side, the direction that is outwards.
pub(super) const SIGNS: [f64; 2] = [-1.0, 1.0];

/// A product of two values beyond this could overflow.
const LARGEST_VALUE: f64 = 1e150;

/// The largest absolute value in a range.
pub(super) fn size([low, high]: Range) -> f64 {
    low.abs().max(high.abs())
}

pub(super) fn width([low, high]: Range) -> f64 {
    high - low
}

pub(super) fn middle([low, high]: Range) -> f64 {
    low.midpoint(high)
}

/// A linear function of a node's arguments.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Plane {
    pub slopes: [f64; 2],
    pub offset: f64,
}

impl Plane {
    fn at(self, args: [f64; 2]) -> f64 {
        self.offset + self.slopes[0] * args[0] + self.slopes[1] * args[1]
    }
}

/// What is certain of one node.
#[derive(Clone, Debug, Default)]
pub(super) struct NodeBounds {
    pub value: Range,
    pub args: [Range; 2],
    /// The sum of the sizes of each argument's terms, which bounds their rounding.
    pub masses: [f64; 2],
    /// By side, for a unary node.
    hulls: [Hull; 2],
    /// By side, the plane that is nearest at the middle.
    pub planes: [Plane; 2],
}

/// The range to which a branch has confined an argument of a node.
#[derive(Clone, Copy, Debug)]
pub(super) struct Constraint {
    pub node: usize,
    pub slot: usize,
    pub range: Range,
}

pub(super) enum Failure {
    /// No point meets the constraints.
    Empty,
    /// A node may be undefined or overflow, or the time is up.
    Unbounded,
}

impl NodeBounds {
    /// How the hull on a side stands at the arguments `at`, before rounding is allowed for.
    pub fn hull_at(&self, node: &Node, at: [f64; 2], side: usize) -> f64 {
        let hull = self.hulls[side];
        match node {
            Node::Unary(op, _) if hull.touches(at[0]) => unary::value(*op, at[0]),
            // The plane of the chord is often the one that is stored, and is slow to find again.
            Node::Unary(..) if self.planes[side].slopes[0] == hull.chord_slope => {
                self.planes[side].at(at)
            }
            _ => self.plane(node, at, side).at(at),
        }
    }

    /// The plane on a side that is nearest at the arguments `at`.
    pub fn plane(&self, node: &Node, at: [f64; 2], side: usize) -> Plane {
        let [a, b] = self.args;
        let sign = SIGNS[side];
        if let Node::Unary(op, _) = node {
            let hull = self.hulls[side];
            let slope = if hull.touches(at[0]) {
                unary::slope(*op, at[0])
            } else {
                hull.chord_slope
            };
            return Plane {
                slopes: [slope, 0.0],
                offset: unary::offset(*op, a, slope, sign),
            };
        }

        // McCormick's planes, through two opposite corners.
        let [first, second] = [(a[0], b[side]), (a[1], b[1 - side])].map(|(x, y)| Plane {
            slopes: [y, x],
            offset: widened(-x * y, (x * y).abs(), sign),
        });
        if sign * first.at(at) <= sign * second.at(at) {
            first
        } else {
            second
        }
    }
}

/// The interval product, rounded outwards.
fn product_range(a: Range, b: Range) -> Range {
    let corners = [a[0] * b[0], a[0] * b[1], a[1] * b[0], a[1] * b[1]];
    let [low, high] = SIGNS.map(|sign| {
        sign * corners
            .iter()
            .map(|&corner| sign * widened(corner, corner.abs(), sign))
            .fold(f64::MIN, f64::max)
    });
    // Rounding outwards must not make a root or a logarithm of it undefined.
    [
        if a[0] >= 0.0 && b[0] >= 0.0 {
            low.max(0.0)
        } else {
            low
        },
        high,
    ]
}

pub(super) struct Bounds<'a> {
    pub objective: &'a Objective,
    pub nodes: Vec<NodeBounds>,
    /// By node, its coefficient in a backward pass. All are 0 between passes.
    factors: Vec<f64>,
}

impl<'a> Bounds<'a> {
    pub fn new(
        objective: &'a Objective,
        inputs: &[Range],
        constraints: &[Constraint],
        clock: &Clock,
    ) -> Result<Self, Failure> {
        let nodes = inputs
            .iter()
            .map(|&value| NodeBounds {
                value,
                ..NodeBounds::default()
            })
            .collect();
        let mut bounds = Self {
            objective,
            nodes,
            factors: vec![0.0; objective.nodes.len()],
        };

        for at in objective.inputs..objective.nodes.len() {
            if at % 256 == 0 && clock.expired() {
                return Err(Failure::Unbounded);
            }
            let node = bounds.bound_node(at, constraints)?;
            bounds.nodes.push(node);
        }
        Ok(bounds)
    }

    /// The bounds of a node, given those of all before it.
    fn bound_node(&mut self, at: usize, constraints: &[Constraint]) -> Result<NodeBounds, Failure> {
        let node = &self.objective.nodes[at];
        let mut known = NodeBounds::default();

        for (slot, arg) in node.args().iter().enumerate() {
            let mut range = self.range(arg);
            for constraint in constraints
                .iter()
                .filter(|constraint| constraint.node == at && constraint.slot == slot)
            {
                range = [
                    range[0].max(constraint.range[0]),
                    range[1].min(constraint.range[1]),
                ];
            }
            if !range.iter().all(|end| end.is_finite()) {
                return Err(Failure::Unbounded);
            } else if range[0] > range[1] {
                return Err(Failure::Empty);
            }
            known.args[slot] = range;
            known.masses[slot] = self.mass(arg);
        }

        let [a, b] = known.args;
        if let Node::Unary(op, _) = node {
            known.value = unary::image(*op, a).ok_or(Failure::Unbounded)?;
            known.hulls = SIGNS.map(|sign| unary::hull(*op, a, sign));
        } else {
            known.value = product_range(a, b);
        }
        known.planes = [0, 1].map(|side| known.plane(node, known.args.map(middle), side));
        if size(known.value) > LARGEST_VALUE {
            Err(Failure::Unbounded)
        } else {
            Ok(known)
        }
    }

    /// The sum of the sizes of an expression's terms.
    pub fn mass(&self, expr: &AffineExpr) -> f64 {
        expr.terms
            .iter()
            .fold(expr.constant.abs(), |sum, &(node, factor)| {
                sum + factor.abs() * size(self.nodes[node as usize].value)
            })
    }

    /// The tighter of interval arithmetic and a backward pass, at each end.
    pub fn range(&mut self, expr: &AffineExpr) -> Range {
        let reads_only_inputs = expr
            .terms
            .iter()
            .all(|term| (term.0 as usize) < self.objective.inputs);
        SIGNS.map(|sign| {
            let most = self.interval_bound(expr, sign);
            // Where the backward bound is NaN, `min` takes the other.
            sign * if reads_only_inputs {
                most
            } else {
                most.min(self.backward_bound(expr, sign))
            }
        })
    }

    /// The most that `sign` times the expression can be, with each node anywhere in its range.
    fn interval_bound(&self, expr: &AffineExpr, sign: f64) -> f64 {
        let mut sum = sign * expr.constant;
        let mut mass = expr.constant.abs();
        for &(node, factor) in &expr.terms {
            let most =
                sign * factor * self.nodes[node as usize].value[usize::from(sign * factor > 0.0)];
            sum += most;
            mass += most.abs();
        }
        sum + mass * (expr.terms.len() + 2) as f64 * f64::EPSILON
    }

    /// The same, with each node replaced by one of its planes until only inputs are left.
    fn backward_bound(&mut self, expr: &AffineExpr, sign: f64) -> f64 {
        let mut sum = sign * expr.constant;
        let mut mass = self.mass(expr);
        for &(node, factor) in &expr.terms {
            self.factors[node as usize] += sign * factor;
        }

        for (at, (known, node)) in self
            .nodes
            .iter()
            .zip(&self.objective.nodes)
            .enumerate()
            .rev()
        {
            let factor = std::mem::take(&mut self.factors[at]);
            if factor == 0.0 {
                continue;
            }
            let side = usize::from(factor > 0.0);
            let Plane { slopes, offset } = known.planes[side];
            let constant = factor
                * if at < self.objective.inputs {
                    known.value[side]
                } else {
                    offset
                };
            sum += constant;
            mass += constant.abs();

            for (slot, arg) in node
                .args()
                .iter()
                .enumerate()
                .filter(|&(slot, _)| slopes[slot] != 0.0)
            {
                let scale = factor * slopes[slot];
                sum += scale * arg.constant;
                mass += scale.abs() * known.masses[slot];
                for &(read, factor) in &arg.terms {
                    self.factors[read as usize] += scale * factor;
                }
            }
        }
        if mass.is_finite() {
            sum + mass * self.objective.rounding
        } else {
            f64::NAN
        }
    }
}
