//! Ranges and planes for every node over a part of the region, by linear bounds that are carried
//! backwards: CROWN (Zhang et al., 2018).
//!
//! Pairs are indexed by side: 0 is below and 1 is above.

use std::sync::Arc;

use super::objective::Objective;
use super::polytope::{Halfspace, Polytope};
use super::relaxation::{NodeBounds, is_flat};
use super::unary::Range;
use crate::base::Clock;
use crate::onnx::network::{AffineExpr, Node, UnaryOp};

/// By side, the direction that is outwards.
pub(super) const SIGNS: [f64; 2] = [-1.0, 1.0];

/// How many bounds one backward pass carries, side by side in vector lanes.
const LANES: usize = 8;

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

pub(super) fn overlap(a: Range, b: Range) -> Range {
    [a[0].max(b[0]), a[1].min(b[1])]
}

/// The range to which an argument of a node is confined.
#[derive(Clone, Copy, Debug)]
pub(super) struct Constraint {
    pub node: usize,
    pub slot: usize,
    pub range: Range,
}

/// What is known of the points that a cell has yet to account for.
#[derive(Clone, Default)]
pub(super) struct Part {
    pub inputs: Vec<Range>,
    pub constraints: Vec<Constraint>,
    pub cuts: Vec<Arc<Halfspace>>,
    /// By node, a range of its first argument that was found for a larger part, if any is kept.
    pub ranges: Option<Arc<[[f32; 2]]>>,
}

pub(super) enum Failure {
    /// No point meets the constraints.
    Empty,
    /// A node may be undefined or overflow, or the time is up.
    Unbounded,
}

/// A linear function of the inputs that some expression never passes.
#[derive(Clone, Default)]
pub(super) struct LinearBound {
    pub slopes: Vec<f64>,
    pub constant: f64,
}

impl LinearBound {
    /// Has every point at which the expression is at least `least`.
    pub fn reaching(&self, least: f64) -> Arc<Halfspace> {
        Arc::new(Halfspace {
            slopes: self.slopes.iter().map(|slope| -slope).collect(),
            limit: (self.constant - least).next_up(),
        })
    }

    pub fn most(&self, polytope: &mut Polytope) -> f64 {
        let most = (self.constant + polytope.maximise(&self.slopes)).next_up();
        if most.is_nan() { f64::INFINITY } else { most }
    }
}

/// One end of the range of one argument.
#[derive(Clone, Copy, PartialEq)]
struct End {
    node: usize,
    slot: usize,
    side: usize,
}

/// A node as a backward pass meets it.
pub(super) struct Live {
    pub node: usize,
    /// By argument, the place of its terms, and its constant.
    args: [(std::ops::Range<usize>, f64); 2],
}

pub(super) struct Bounds<'a> {
    pub objective: &'a Objective,
    pub nodes: Vec<NodeBounds>,
    pub polytope: Polytope,
    /// The cuts that constraints after the first layer gave, which came too late for earlier layers.
    pub late_cuts: Vec<Arc<Halfspace>>,
    /// The nodes that are bounded so far, in order, less those that are 0 throughout.
    pub live: Vec<Live>,
    /// The terms of their arguments, also less those nodes.
    terms: Vec<(u32, f64)>,
    /// By node and then by lane, its coefficient in the last backward pass.
    pub factors: Vec<f64>,
    /// By node and then by input, how steeply its arguments' bounds rise. Empty if not asked for.
    pub leanings: Vec<f64>,
}

impl<'a> Bounds<'a> {
    pub fn new(
        objective: &'a Objective,
        part: &Part,
        keeps_leanings: bool,
        clock: &Clock,
    ) -> Result<Self, Failure> {
        let count = objective.nodes.len();
        if part.inputs.iter().any(|[low, high]| low > high) {
            return Err(Failure::Empty);
        }
        let mut nodes = Vec::from_iter(part.inputs.iter().copied().map(NodeBounds::of_input));
        nodes.resize(count, NodeBounds::default());
        let mut bounds = Self {
            objective,
            nodes,
            polytope: Polytope::new(part.inputs.clone()),
            late_cuts: Vec::new(),
            live: Vec::new(),
            terms: Vec::new(),
            factors: Vec::new(),
            leanings: vec![
                0.0;
                if keeps_leanings {
                    count * objective.inputs
                } else {
                    0
                }
            ],
        };
        for cut in &part.cuts {
            bounds.polytope.cut(cut);
        }

        for (depth, layer) in objective.layers.iter().enumerate() {
            for &at in layer {
                bounds.start_node(at, part);
            }
            bounds.impose(layer, &part.constraints, depth > 0);
            for group in bounds.loose_ends(layer, depth).chunks(LANES) {
                if bounds.terms.len() > 100_000 && clock.expired() {
                    return Err(Failure::Unbounded);
                }
                bounds.tighten(group);
            }
            for &at in layer {
                bounds.finish_node(at)?;
            }
        }
        Ok(bounds)
    }

    /// Bounds a node's arguments by interval arithmetic, and by what was found before.
    fn start_node(&mut self, at: usize, part: &Part) {
        for (slot, arg) in self.objective.nodes[at].args().iter().enumerate() {
            (self.nodes[at].args[slot], self.nodes[at].masses[slot]) = self.interval(arg);
        }
        if let Some(ranges) = &part.ranges {
            let own = &mut self.nodes[at].args[0];
            *own = overlap(*own, ranges[at].map(f64::from));
        }
    }

    /// Applies the constraints on a layer, both to the nodes' ranges and as cuts of the inputs.
    fn impose(&mut self, layer: &[usize], constraints: &[Constraint], is_late: bool) {
        let mut limits: Vec<(End, f64)> = Vec::new();
        for &Constraint { node, slot, range } in constraints {
            if layer.binary_search(&node).is_err() {
                continue;
            }
            let own = &mut self.nodes[node].args[slot];
            *own = overlap(*own, range);

            for side in (0..2).filter(|&side| range[side].abs() < f64::MAX) {
                // The lower limit is met only where the upper bound reaches it, and the other way.
                let end = End {
                    node,
                    slot,
                    side: 1 - side,
                };
                let least = -SIGNS[side] * range[side];
                match limits.iter_mut().find(|limit| limit.0 == end) {
                    Some(limit) => limit.1 = limit.1.max(least),
                    None => limits.push((end, least)),
                }
            }
        }

        for group in limits.chunks(LANES) {
            let linear = self.linear_bounds(group.iter().map(|limit| limit.0));
            for (bound, &(_, least)) in linear.iter().zip(group) {
                let cut = bound.reaching(least);
                if self.polytope.cut(&cut) && is_late {
                    self.late_cuts.push(cut);
                }
            }
        }
    }

    /// The ends in a layer that a backward pass could improve to some purpose.
    fn loose_ends(&self, layer: &[usize], depth: usize) -> Vec<End> {
        let mut ends = Vec::new();
        if depth == 0 && self.polytope.is_box() && self.leanings.is_empty() {
            return ends;
        }
        for &node in layer {
            let kind = &self.objective.nodes[node];
            let is_settled = match *kind {
                Node::Unary(UnaryOp::DivideBy(_), _) => false,
                Node::Unary(op, _) => is_flat(op, self.nodes[node].args[0]),
                _ => false,
            };
            for slot in (0..kind.args().len()).filter(|_| !is_settled) {
                ends.extend([0, 1].map(|side| End { node, slot, side }));
            }
        }
        ends
    }

    fn tighten(&mut self, ends: &[End]) {
        for (bound, end) in self.linear_bounds(ends.iter().copied()).iter().zip(ends) {
            let sign = SIGNS[end.side];
            let own = &mut self.nodes[end.node].args[end.slot][end.side];
            *own = sign * (sign * *own).min(bound.most(&mut self.polytope));

            let leanings = self.leanings.iter_mut().skip(end.node * bound.slopes.len());
            leanings
                .zip(&bound.slopes)
                .for_each(|(sum, slope)| *sum += slope.abs());
        }
    }

    /// Relaxes a node whose arguments are bounded.
    fn finish_node(&mut self, at: usize) -> Result<(), Failure> {
        let node = &self.objective.nodes[at];
        let NodeBounds { args, masses, .. } = self.nodes[at];
        if !args
            .as_flattened()
            .iter()
            .chain(&masses)
            .all(|end| end.is_finite())
        {
            return Err(Failure::Unbounded);
        } else if args.iter().any(|[low, high]| low > high) {
            return Err(Failure::Empty);
        }
        self.nodes[at] = NodeBounds::new(node, args, masses).ok_or(Failure::Unbounded)?;

        if self.nodes[at].value != [0.0; 2] {
            let mut args = [(0..0, 0.0), (0..0, 0.0)];
            for (own, arg) in args.iter_mut().zip(node.args()) {
                let first = self.terms.len();
                let is_live = |term: &&(u32, f64)| self.nodes[term.0 as usize].value != [0.0; 2];
                self.terms.extend(arg.terms.iter().filter(is_live));
                *own = (first..self.terms.len(), arg.constant);
            }
            self.live.push(Live { node: at, args });
        }
        Ok(())
    }

    /// The range of an expression with each node anywhere in its own, and the sum of the sizes of
    /// its terms.
    pub fn interval(&self, expr: &AffineExpr) -> (Range, f64) {
        let [mut low, mut high] = [expr.constant; 2];
        let [mut low_mass, mut high_mass] = [expr.constant.abs(); 2];
        for &(node, factor) in &expr.terms {
            let [first, last] = self.nodes[node as usize].value;
            let (first, last) = (factor * first, factor * last);
            let (least, most) = if first < last {
                (first, last)
            } else {
                (last, first)
            };
            low += least;
            high += most;
            low_mass += least.abs();
            high_mass += most.abs();
        }

        let rounding = (expr.terms.len() + 2) as f64 * f64::EPSILON;
        let range = [low - low_mass * rounding, high + high_mass * rounding];
        (range, low_mass + high_mass)
    }

    /// For each of at most [`LANES`] ends, a bound on the argument times its outward sign.
    fn linear_bounds(&mut self, ends: impl Iterator<Item = End>) -> Vec<LinearBound> {
        let objective = self.objective;
        let signed = |end: End| {
            let arg = &objective.nodes[end.node].args()[end.slot];
            (arg, SIGNS[end.side], self.nodes[end.node].masses[end.slot])
        };
        let exprs = Vec::from_iter(ends.map(signed));
        pulp::Arch::new().dispatch(
            #[inline(always)]
            || self.backward::<LANES>(&exprs),
        )
    }

    /// A bound on the objective, by the planes as they stand.
    pub fn root_bound(&mut self) -> LinearBound {
        let root = &self.objective.root;
        let mass = self.interval(root).1;
        self.backward::<1>(&[(root, 1.0, mass)]).swap_remove(0)
    }

    /// Replaces each node by one of its planes until only inputs are left. Each expression comes
    /// with a sign to multiply it by, and with its mass.
    #[inline(always)]
    fn backward<const N: usize>(&mut self, exprs: &[(&AffineExpr, f64, f64)]) -> Vec<LinearBound> {
        self.factors.clear();
        self.factors.resize(N * self.nodes.len(), 0.0);
        let factors = self.factors.as_chunks_mut::<N>().0;

        let [mut sums, mut masses] = [[0.0; N]; 2];
        for (lane, &(expr, sign, mass)) in exprs.iter().enumerate() {
            sums[lane] = sign * expr.constant;
            masses[lane] = mass;
            for &(node, factor) in &expr.terms {
                factors[node as usize][lane] += sign * factor;
            }
        }

        for live in self.live.iter().rev() {
            let factor = factors[live.node];
            if factor == [0.0; N] {
                continue;
            }
            let known = &self.nodes[live.node];
            let [below, above] = known.planes;
            for lane in 0..N {
                let offset = if factor[lane] > 0.0 {
                    above.offset
                } else {
                    below.offset
                };
                sums[lane] += factor[lane] * offset;
                masses[lane] += (factor[lane] * offset).abs();
            }

            let arity = self.objective.nodes[live.node].args().len();
            for (slot, (terms, constant)) in live.args[..arity].iter().enumerate() {
                let mut scales = [0.0; N];
                for lane in 0..N {
                    let slope = if factor[lane] > 0.0 {
                        above.slopes[slot]
                    } else {
                        below.slopes[slot]
                    };
                    scales[lane] = factor[lane] * slope;
                    sums[lane] += scales[lane] * constant;
                    masses[lane] += scales[lane].abs() * known.masses[slot];
                }
                for &(read, weight) in &self.terms[terms.clone()] {
                    let own = &mut factors[read as usize];
                    for lane in 0..N {
                        own[lane] += scales[lane] * weight;
                    }
                }
            }
        }

        let bound = |lane: usize| {
            let constant = sums[lane] + masses[lane] * self.objective.rounding;
            LinearBound {
                slopes: factors[..self.objective.inputs]
                    .iter()
                    .map(|own| own[lane])
                    .collect(),
                constant: if constant.is_finite() {
                    constant
                } else {
                    f64::INFINITY
                },
            }
        };
        (0..exprs.len()).map(bound).collect()
    }

    /// The arguments of a live node, given the values of those before it.
    pub fn args_at(&self, live: &Live, values: &[f64]) -> [f64; 2] {
        live.args.each_ref().map(|(terms, constant)| {
            let terms = self.terms[terms.clone()].iter();
            terms.fold(*constant, |sum, &(node, factor)| {
                sum + factor * values[node as usize]
            })
        })
    }

    /// By node, the range of its first argument, rounded outwards.
    pub fn ranges(&self) -> Arc<[[f32; 2]]> {
        let rounded = |known: &NodeBounds| {
            let [low, high] = known.args[0];
            let [below, above] = [low as f32, high as f32];
            [
                if f64::from(below) > low {
                    below.next_down()
                } else {
                    below
                },
                if f64::from(above) < high {
                    above.next_up()
                } else {
                    above
                },
            ]
        };
        self.nodes.iter().map(rounded).collect()
    }
}
