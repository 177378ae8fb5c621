//! Bounding and branching on one objective, and the climb to a witness.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::bounds::{Bounds, Constraint, Failure, NodeBounds, middle, size, width};
use super::objective::Objective;
use super::simplex::{Solution, solve};
use super::space::Tree;
use super::unary::{self, Range};
use crate::base::Clock;
use crate::onnx::network::{Node, UnaryOp};

/// With at most so many inputs, halving one is the better guess where neither kind of branch shows
/// a gain.
const FEW_INPUTS: usize = 8;
/// The most steps of one climb.
const CLIMB_STEPS: usize = 60;

/// A part of the region.
#[derive(Clone)]
pub(super) struct Cell<'a> {
    /// The objective is no larger at any point of it.
    pub bound: f64,
    pub depth: usize,
    /// By object.
    regions: Vec<&'a Tree>,
    inputs: Vec<Range>,
    constraints: Vec<Constraint>,
    /// The ways to split it, the most promising first.
    branches: Vec<Branch>,
}

#[derive(Clone, Copy)]
enum Branch {
    /// At the middle of an input's range.
    Input(usize),
    /// Between the halves of an object's tree.
    Object(usize),
    /// At a value of one argument of a node.
    Node { node: usize, slot: usize, at: f64 },
}

/// A point of the region, with the objects' points one after another.
pub(super) struct Candidate {
    /// The objective there. It is infinite where that is undefined, so that the runtime is shown
    /// the point and can say what is wrong.
    pub height: f64,
    pub point: Vec<f64>,
}

/// What takes the place of a cell.
pub(super) struct Split<'a> {
    pub cells: Vec<Cell<'a>>,
    /// The cell's own bound, if it has no branch.
    pub unsplit_bound: Option<f64>,
    pub candidate: Option<Candidate>,
}

pub(super) struct Search<'a> {
    pub objective: Objective,
    /// By object.
    pub regions: Vec<&'a Tree>,
    /// A cell whose bound is at most this is done with.
    pub target: f64,
    /// What the objective is known not to pass, before any work.
    pub ceiling: f64,
}

/// The nearest number in single precision within the range, since the model reads no others; if
/// there is one.
pub(super) fn snap(x: f64, [low, high]: Range) -> f64 {
    let nearest = x.max(low).min(high) as f32;
    let neighbours = [nearest, nearest.next_up(), nearest.next_down()].map(f64::from);
    neighbours
        .into_iter()
        .find(|x| (low..=high).contains(x))
        .unwrap_or(low)
}

/// The place of the largest score, if any is positive.
fn argmax(scores: impl Iterator<Item = f64>) -> Option<usize> {
    scores
        .enumerate()
        .filter(|(_, score)| *score > 0.0)
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map(|(place, _)| place)
}

impl<'a> Search<'a> {
    /// The whole region as one cell.
    pub fn start(&self, clock: &Clock) -> Split<'a> {
        let mut cell = Cell {
            bound: self.ceiling,
            depth: 0,
            regions: self.regions.clone(),
            inputs: self
                .regions
                .iter()
                .flat_map(|region| region.sides.clone())
                .collect(),
            constraints: Vec::new(),
            branches: Vec::new(),
        };
        let candidate = self.examine(&mut cell, clock);
        Split {
            cells: vec![cell],
            unsplit_bound: None,
            candidate,
        }
    }

    /// Strong branching: tries each branch, and keeps the one that leaves the least to prove.
    pub fn split(&self, cell: &Cell<'a>, clock: &Clock) -> Split<'a> {
        let mut best: Option<(f64, [Cell<'a>; 2])> = None;
        let mut candidates = Vec::new();

        for &branch in &cell.branches {
            let mut halves = [0, 1].map(|side| cell.half(branch, side));
            for half in &mut halves {
                candidates.extend(self.examine(half, clock));
                #[cfg(test)]
                super::tests::audit(&self.objective, &half.inputs, &half.constraints, half.bound);
            }

            // The target is −∞ where ε is 0, which would make all gaps alike.
            let gap: f64 = halves
                .iter()
                .map(|half| (half.bound - self.target.max(-1e3)).max(0.0))
                .sum();
            if best.as_ref().is_none_or(|(least, _)| gap < least - 1e-4) {
                best = Some((gap, halves));
            }
            if gap == 0.0 {
                break;
            }
        }

        Split {
            unsplit_bound: best.is_none().then_some(cell.bound),
            cells: best.into_iter().flat_map(|(_, halves)| halves).collect(),
            candidate: candidates
                .into_iter()
                .max_by(|a, b| a.height.total_cmp(&b.height)),
        }
    }

    /// Lowers the cell's bound. If that is not enough, chooses its branches and gives a point.
    fn examine(&self, cell: &mut Cell<'a>, clock: &Clock) -> Option<Candidate> {
        let mut bounds = match Bounds::new(&self.objective, &cell.inputs, &cell.constraints, clock)
        {
            Ok(bounds) => bounds,
            Err(Failure::Empty) => {
                cell.bound = f64::NEG_INFINITY;
                return None;
            }
            Err(Failure::Unbounded) => {
                cell.branches = Vec::from_iter(cell.region_branch(&[], false));
                let centre: Vec<f64> = cell.inputs.iter().copied().map(middle).collect();
                return Some(self.climb(&centre, &cell.regions, 0));
            }
        };

        cell.bound = cell.bound.min(bounds.range(&self.objective.root)[1]);
        if cell.bound <= self.target {
            return None;
        }
        let solution = solve(&bounds, self.target, clock);
        cell.bound = cell.bound.min(solution.bound);
        if cell.bound <= self.target {
            return None;
        }

        let optimum = &solution.values[..self.objective.inputs];
        let candidate = self.climb(optimum, &cell.regions, 0);
        let mut moves = optimum.iter().zip(&candidate.point).zip(&cell.inputs);
        let is_outside = moves.any(|((from, to), &side)| (from - to).abs() > 1e-6 * size(side));
        cell.branches = self.branches(cell, &bounds, &solution, is_outside);
        Some(candidate)
    }

    fn branches(
        &self,
        cell: &Cell<'_>,
        bounds: &Bounds<'_>,
        solution: &Solution,
        is_outside: bool,
    ) -> Vec<Branch> {
        let costs = self.relaxation_costs(bounds, solution);
        let at_node = argmax(costs.iter().copied())
            .and_then(|node| self.node_branch(node, cell, bounds, solution));
        let of_region = cell.region_branch(&self.blame_inputs(costs, bounds), is_outside);

        // The first wins a tie. Each kind is sometimes first, so that neither is starved.
        let prefers_region =
            self.objective.inputs <= FEW_INPUTS || matches!(of_region, Some(Branch::Object(_)));
        let is_region_first = if prefers_region {
            cell.depth % 4 != 3
        } else {
            cell.depth % 8 == 7
        };
        if is_region_first {
            [of_region, at_node]
        } else {
            [at_node, of_region]
        }
        .into_iter()
        .flatten()
        .collect()
    }

    /// By node, how much of the bound is owed to the gap between its relaxation and its true value.
    fn relaxation_costs(&self, bounds: &Bounds<'_>, solution: &Solution) -> Vec<f64> {
        let cost = |(at, (node, known)): (usize, (&Node, &NodeBounds))| {
            let arg = |slot: usize| {
                node.args()[slot]
                    .at(&solution.values)
                    .max(known.args[slot][0])
                    .min(known.args[slot][1])
            };
            let exact = match node {
                Node::Input | Node::Unary(UnaryOp::DivideBy(_), _) => return 0.0,
                Node::Unary(op, _) => unary::value(*op, arg(0)),
                Node::Product(_) => arg(0) * arg(1),
            };
            let gap = (solution.values[at] - exact).abs();
            let is_real_gap = gap > 1e-6 * width(known.value) + 1e-10 * size(known.value);
            if is_real_gap {
                gap * (solution.sensitivities[at] + 1e-9 / width(known.value))
            } else {
                0.0
            }
        };
        self.objective
            .nodes
            .iter()
            .zip(&bounds.nodes)
            .enumerate()
            .map(cost)
            .collect()
    }

    /// Splits the argument that has been split the least: at a bend if it has one, or else between
    /// its middle and the relaxation's optimum.
    fn node_branch(
        &self,
        node: usize,
        cell: &Cell<'_>,
        bounds: &Bounds<'_>,
        solution: &Solution,
    ) -> Option<Branch> {
        let args = self.objective.nodes[node].args();
        let ranges = bounds.nodes[node].args;
        let splits = |&slot: &usize| {
            cell.constraints
                .iter()
                .filter(|own| own.node == node && own.slot == slot)
                .count()
        };
        let slot = (0..args.len())
            .filter(|&slot| width(ranges[slot]) > 1e-9 * size(ranges[slot]))
            .min_by_key(splits)?;

        let [low, high] = ranges[slot];
        let has_bend = match self.objective.nodes[node] {
            Node::Unary(UnaryOp::Relu | UnaryOp::Abs, _) => low < 0.0 && 0.0 < high,
            Node::Unary(UnaryOp::Sigmoid | UnaryOp::Softplus, _) => low < -1.0 && 1.0 < high,
            _ => false,
        };
        let optimum = args[slot].at(&solution.values).max(low).min(high);
        let at = if has_bend {
            0.0
        } else {
            optimum.midpoint(middle(ranges[slot]))
        };
        Some(Branch::Node { node, slot, at })
    }

    /// Passes each node's cost back to what it reads, in proportion to their widths, and gives what
    /// reaches each input.
    fn blame_inputs(&self, mut costs: Vec<f64>, bounds: &Bounds<'_>) -> Vec<f64> {
        let share =
            |&(node, factor): &(u32, f64)| factor.abs() * width(bounds.nodes[node as usize].value);
        for (at, node) in self.objective.nodes.iter().enumerate().rev() {
            let terms = node.args().iter().flat_map(|arg| &arg.terms);
            let scale = costs[at] / terms.clone().map(share).sum::<f64>().max(1e-300);
            if scale > 0.0 {
                terms.for_each(|term| costs[term.0 as usize] += scale * share(term));
            }
        }
        costs.truncate(self.objective.inputs);
        costs
    }

    /// By object, its part of a candidate's point.
    pub fn points<'b>(&self, mut point: &'b [f64]) -> Vec<&'b [f64]> {
        self.regions
            .iter()
            .flat_map(|region| point.split_off(..region.sides.len()))
            .collect()
    }

    /// Climbs from a random point.
    pub fn restart(&self, random: &mut ChaCha8Rng) -> Candidate {
        let boxes: Vec<&Tree> = self
            .regions
            .iter()
            .map(|region| region.pick(random.random()))
            .collect();
        let point: Vec<f64> = boxes.iter().flat_map(|leaf| leaf.sample(random)).collect();
        self.climb(&point, &boxes, CLIMB_STEPS)
    }

    /// The higher of a candidate, and the end of a climb from it.
    pub fn improve(&self, start: Candidate) -> Candidate {
        if !start.height.is_finite() {
            return start;
        }
        let end = self.climb(&start.point, &self.regions, CLIMB_STEPS);
        if end.height > start.height {
            end
        } else {
            start
        }
    }

    /// Projected gradient ascent, within the box of each region that is near the starting point.
    fn climb(&self, start: &[f64], regions: &[&Tree], steps: usize) -> Candidate {
        let mut sides: Vec<Range> = Vec::new();
        for region in regions {
            sides.extend(&region.near(&start[sides.len()..]).sides);
        }
        let mut point: Vec<f64> = start
            .iter()
            .zip(&sides)
            .map(|(&x, &side)| snap(x, side))
            .collect();
        let mut height = self.objective.at(&point);

        // The stride is the longest move along any axis, as a share of that axis.
        let mut stride = 0.1;
        let mut cached_slopes = None;
        for _ in 0..steps {
            let slopes: &Vec<f64> =
                cached_slopes.get_or_insert_with(|| self.projected_gradient(&point, &sides));
            let steepest = slopes
                .iter()
                .fold(0.0, |most: f64, slope| most.max(slope.abs()));
            if !steepest.is_normal() || stride < 1e-9 {
                break;
            }

            let moves = point.iter().zip(slopes).zip(&sides);
            let next: Vec<f64> = moves
                .map(|((x, slope), &side)| snap(x + stride * slope / steepest * width(side), side))
                .collect();
            let next_height = self.objective.at(&next);
            if next_height > height {
                point = next;
                height = next_height;
                stride = (2.0 * stride).min(1.0);
                cached_slopes = None;
            } else {
                stride /= 3.0;
            }
        }
        Candidate {
            height: if height.is_nan() {
                f64::INFINITY
            } else {
                height
            },
            point,
        }
    }

    /// The gradient in units of each side, with 0 where it points out through a face.
    fn projected_gradient(&self, point: &[f64], sides: &[Range]) -> Vec<f64> {
        let project = |((slope, &x), &side): ((f64, &f64), &Range)| {
            let is_on_face = x == snap(side[usize::from(slope > 0.0)], side);
            if is_on_face { 0.0 } else { slope * width(side) }
        };
        self.objective
            .gradient(point)
            .into_iter()
            .zip(point)
            .zip(sides)
            .map(project)
            .collect()
    }
}

impl Cell<'_> {
    fn first_input(&self, object: usize) -> usize {
        self.regions[..object]
            .iter()
            .map(|region| region.sides.len())
            .sum()
    }

    /// Splits the input with the most `blame`, or else the widest. `is_outside` says that the
    /// relaxation's optimum is in no box of the region, which only a split of a tree can mend.
    fn region_branch(&self, blame: &[f64], is_outside: bool) -> Option<Branch> {
        let boxes = self.regions.iter().map(|region| {
            if region.halves.is_some() {
                region.boxes as f64
            } else {
                0.0
            }
        });
        if let Some(object) = argmax(boxes).filter(|_| is_outside || blame.is_empty()) {
            return Some(Branch::Object(object));
        }

        let can_halve = |side: Range| width(side) > 1e-14 * size(side) && width(side) > 1e-40;
        let best_input = |scores: &[f64]| {
            argmax(
                scores
                    .iter()
                    .zip(&self.inputs)
                    .map(|(&score, &side)| if can_halve(side) { score } else { 0.0 }),
            )
        };
        let input = best_input(blame)
            .or_else(|| best_input(&Vec::from_iter(self.inputs.iter().copied().map(width))))?;
        let object = (0..self.regions.len()).rfind(|&object| self.first_input(object) <= input)?;
        Some(if self.regions[object].halves.is_some() {
            Branch::Object(object)
        } else {
            Branch::Input(input)
        })
    }

    /// `side` is 0 for the lower half, and 1 for the upper.
    fn half(&self, branch: Branch, side: usize) -> Self {
        let mut half = Self {
            depth: self.depth + 1,
            branches: Vec::new(),
            ..self.clone()
        };
        match branch {
            Branch::Input(input) => half.inputs[input][1 - side] = middle(self.inputs[input]),
            Branch::Object(object) => {
                let whole = self.regions[object];
                let part = whole.halves.as_ref().map_or(whole, |halves| &halves[side]);
                half.regions[object] = part;
                half.inputs[self.first_input(object)..][..part.sides.len()]
                    .copy_from_slice(&part.sides);
            }
            Branch::Node { node, slot, at } => {
                half.constraints.push(Constraint {
                    node,
                    slot,
                    range: [[f64::MIN, at], [at, f64::MAX]][side],
                });
            }
        }
        half
    }
}
