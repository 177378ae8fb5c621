//! Bounding and branching on one objective.

use rand_chacha::ChaCha8Rng;

use super::bounds::{Bounds, Constraint, Failure, Part, middle, overlap, size, width};
use super::climb::{CLIMB_STEPS, Candidate, Terrain};
use super::objective::Objective;
use super::relaxation::NodeBounds;
use super::simplex::{Solution, solve};
use super::slopes;
use super::tree::Tree;
use super::unary::{self, Range};
use crate::base::Clock;
use crate::onnx::network::{AffineExpr, Network, Node, UnaryOp};

/// With at most so many inputs, halving one is the better guess where neither kind of branch shows
/// a gain.
const FEW_INPUTS: usize = 12;
/// With few inputs and more nodes than this, more cells cost less than a linear programme for each.
const MANY_NODES: usize = 120;
/// How many cuts a cell hands down, the latest first.
const KEPT_CUTS: usize = 8;

/// A part of the region.
#[derive(Clone)]
pub(super) struct Cell<'a> {
    /// The objective is no larger at any point of it.
    pub bound: f64,
    pub depth: usize,
    /// By object.
    regions: Vec<&'a Tree>,
    /// It has every point of the cell at which the objective passes the target.
    pub part: Part,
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
    /// At the jump of a step.
    Step(usize),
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
    pub terrain: Terrain<'a>,
    /// The terrain's guards, as they bear on the objective's nodes.
    pub constraints: Vec<Constraint>,
    /// A cell whose bound is at most this is done with.
    pub target: f64,
    /// What the objective is known not to pass, before any work.
    pub ceiling: f64,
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
    /// A search of whole regions, with no guards.
    pub fn over(regions: &[&'a Tree], objective: Objective, target: f64) -> Self {
        Self {
            objective,
            terrain: Terrain {
                regions: regions.to_vec(),
                ..Terrain::default()
            },
            constraints: Vec::new(),
            target,
            ceiling: f64::INFINITY,
        }
    }

    /// A search of the terrain. `excesses` has what each of its guards keeps at most 0.
    pub fn guarded(
        network: &mut Network,
        root: &AffineExpr,
        excesses: &[AffineExpr],
        terrain: Terrain<'a>,
        target: f64,
    ) -> Self {
        // Each guard gets a node, which the root keeps by a coefficient of 0.
        let mut whole = root.clone();
        for excess in excesses {
            let copy = network.unary(UnaryOp::DivideBy(1.0), excess);
            whole.terms.extend(copy.as_node().map(|node| (node, 0.0)));
        }
        let objective = Objective::new(network, &whole);
        let guard = |&(node, _): &(u32, f64)| Constraint {
            node: node as usize,
            slot: 0,
            range: [f64::MIN, 0.0],
        };

        Self {
            constraints: objective.root.terms[root.terms.len()..]
                .iter()
                .map(guard)
                .collect(),
            objective,
            terrain,
            target,
            ceiling: f64::INFINITY,
        }
    }

    /// The whole region as one cell.
    pub fn start(&self, clock: &Clock) -> Split<'a> {
        let regions = self.terrain.regions.clone();
        let mut part = Part {
            inputs: regions
                .iter()
                .flat_map(|region| region.sides.clone())
                .collect(),
            constraints: self.constraints.clone(),
            ..Part::default()
        };
        // Nothing reads a pinned input, so it must never be split.
        for &(input, _) in &self.terrain.pins {
            part.inputs[input] = [middle(part.inputs[input]); 2];
        }

        let mut cell = Cell {
            bound: self.ceiling,
            depth: 0,
            regions,
            part,
            branches: Vec::new(),
        };
        let candidate = self.examine(&mut cell, clock);
        // No point is set aside until the objective is known to be defined there.
        if cell.part.ranges.is_some() {
            cell.part.constraints.extend(self.implied_constraints());
        }
        Split {
            cells: vec![cell],
            unsplit_bound: None,
            candidate,
        }
    }

    /// Where ln q is a sum of logarithms of beliefs, it passes the target only if each of them does.
    fn implied_constraints(&self) -> Vec<Constraint> {
        let Objective { nodes, root, .. } = &self.objective;
        let constraint = |&(node, factor): &(u32, f64)| {
            let node = node as usize;
            let most = (root.constant - self.target) / -factor * (1.0 + 1e-12);
            // The inverse of the softplus.
            let limit = most + (-(-most).exp_m1()).ln();
            let is_ln_belief =
                factor < 0.0 && matches!(nodes[node], Node::Unary(UnaryOp::Softplus, _));
            let range = [f64::MIN, limit + 1e-12 * (1.0 + limit.abs())];
            (is_ln_belief && limit.is_finite()).then_some(Constraint {
                node,
                slot: 0,
                range,
            })
        };
        let terms = root.terms.iter().filter(|term| term.1 != 0.0);
        terms
            .map(constraint)
            .collect::<Option<_>>()
            .unwrap_or_default()
    }

    /// Strong branching: tries each branch, and keeps the one that leaves the least to prove.
    pub fn split(&self, cell: &Cell<'a>, clock: &Clock) -> Split<'a> {
        let mut best: Option<(f64, [Cell<'a>; 2])> = None;
        let mut candidates = Vec::new();

        for &branch in &cell.branches {
            let mut halves = [0, 1].map(|side| cell.half(branch, side));
            for half in &mut halves {
                #[cfg(test)]
                let before = half.part.clone();
                candidates.extend(self.examine(half, clock));
                // Its bound says nothing of the points that were cut away for being below the target.
                half.bound = half.bound.max(self.target);
                #[cfg(test)]
                super::tests::audit(self, &before, half);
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

    fn is_deep(&self) -> bool {
        self.objective.inputs <= FEW_INPUTS && self.objective.nodes.len() > MANY_NODES
    }

    /// Lowers the cell's bound. If that is not enough, chooses its branches and gives a point.
    fn examine(&self, cell: &mut Cell<'a>, clock: &Clock) -> Option<Candidate> {
        let is_narrow = self.objective.inputs <= FEW_INPUTS;
        let mut bounds = match Bounds::new(&self.objective, &cell.part, is_narrow, clock) {
            Ok(bounds) => bounds,
            Err(Failure::Empty) => {
                cell.bound = f64::NEG_INFINITY;
                return None;
            }
            Err(Failure::Unbounded) => {
                cell.branches = Vec::from_iter(cell.region_branch(&[], false));
                let centre: Vec<f64> = cell.part.inputs.iter().copied().map(middle).collect();
                return Some(
                    self.terrain
                        .climb(&self.objective, &centre, &cell.regions, 0),
                );
            }
        };

        let (linear, mut solution) = slopes::optimise(&mut bounds, self.target);
        let by_intervals = bounds.interval(&self.objective.root).0[1];
        cell.bound = cell.bound.min(by_intervals).min(solution.bound);
        if cell.bound > self.target && (cell.depth == 0 || !self.is_deep()) {
            solution = solve(&bounds, self.target, clock);
            cell.bound = cell.bound.min(solution.bound);
        }
        if cell.bound <= self.target {
            return None;
        }

        let optimum = &solution.values[..self.objective.inputs];
        let candidate = self
            .terrain
            .climb(&self.objective, optimum, &cell.regions, 0);
        let mut moves = optimum.iter().zip(&candidate.point).zip(&cell.part.inputs);
        let is_outside = moves.any(|((from, to), &side)| (from - to).abs() > 1e-6 * size(side));

        // The halves start from what was learnt here.
        let cut = linear.reaching(self.target);
        let part = &mut cell.part;
        part.ranges = Some(bounds.ranges());
        part.cuts.append(&mut bounds.late_cuts);
        if bounds.polytope.cut(&cut) {
            part.cuts.push(cut);
        }
        part.cuts.drain(..part.cuts.len().saturating_sub(KEPT_CUTS));
        if is_narrow && let Some(sides) = bounds.polytope.bounding_box() {
            part.inputs = sides;
        }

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
        // In a deep network, the split of a late node does little for the nodes before it.
        let is_worth_trying = |node: &usize| {
            !self.is_deep() || cell.depth % 8 == 7 || self.objective.layers[0].contains(node)
        };
        let at_node = argmax(costs.iter().copied())
            .filter(is_worth_trying)
            .and_then(|node| self.node_branch(node, cell, bounds, solution));
        let of_region = cell.region_branch(
            &self.blame_inputs(costs, bounds, &cell.part.inputs),
            is_outside,
        );

        // The first wins a tie. Each kind is sometimes first, so that neither is starved.
        let prefers_region =
            self.objective.inputs <= FEW_INPUTS || matches!(of_region, Some(Branch::Object(_)));
        let is_region_first = if prefers_region {
            cell.depth % 4 != 3 || self.is_deep()
        } else {
            cell.depth % 8 == 7
        };
        let order = if is_region_first {
            [of_region, at_node]
        } else {
            [at_node, of_region]
        };
        order.into_iter().flatten().collect()
    }

    /// By node, how much of the bound is owed to the gap between its relaxation and its true value.
    fn relaxation_costs(&self, bounds: &Bounds<'_>, solution: &Solution) -> Vec<f64> {
        let cost = |(at, (node, known)): (usize, (&Node, &NodeBounds))| {
            if known.is_flat() {
                return 0.0;
            }
            let arg = |slot: usize| {
                node.args()[slot]
                    .at(&solution.values)
                    .max(known.args[slot][0])
                    .min(known.args[slot][1])
            };
            let exact = match node {
                Node::Input => return 0.0,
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
            cell.part
                .constraints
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
            Node::Unary(UnaryOp::Step, _) => return Some(Branch::Step(node)),
            Node::Unary(UnaryOp::Sin | UnaryOp::Cos | UnaryOp::Square | UnaryOp::Exp, _) => false,
            Node::Unary(..) => low < -1.0 && 1.0 < high,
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

    /// Shares each node's cost among the inputs, by how much each moves it. Where that was not kept,
    /// the cost is passed back to what the node reads, in proportion to their widths.
    fn blame_inputs(&self, mut costs: Vec<f64>, bounds: &Bounds<'_>, sides: &[Range]) -> Vec<f64> {
        if !bounds.leanings.is_empty() {
            let mut blame = vec![0.0; sides.len()];
            for (leanings, cost) in bounds.leanings.chunks(sides.len()).zip(costs) {
                let shares = || {
                    leanings
                        .iter()
                        .zip(sides)
                        .map(|(own, &side)| own * width(side))
                };
                let scale = cost / shares().sum::<f64>().max(1e-300);
                blame
                    .iter_mut()
                    .zip(shares())
                    .for_each(|(sum, share)| *sum += scale * share);
            }
            return blame;
        }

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

    /// Climbs from a random point.
    pub fn restart(&self, random: &mut ChaCha8Rng) -> Candidate {
        let (point, boxes) = self.terrain.sample(random);
        self.terrain
            .climb(&self.objective, &point, &boxes, CLIMB_STEPS)
    }

    pub fn improve(&self, start: Candidate) -> Candidate {
        self.terrain.improve(&self.objective, start)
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
                    .zip(&self.part.inputs)
                    .map(|(&score, &side)| if can_halve(side) { score } else { 0.0 }),
            )
        };
        let input = best_input(blame)
            .or_else(|| best_input(&Vec::from_iter(self.part.inputs.iter().copied().map(width))))?;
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
            Branch::Input(input) => {
                half.part.inputs[input][1 - side] = middle(self.part.inputs[input])
            }
            Branch::Object(object) => {
                let whole = self.regions[object];
                let part = whole.halves.as_ref().map_or(whole, |halves| &halves[side]);
                half.regions[object] = part;
                let inputs = half.part.inputs[self.first_input(object)..].iter_mut();
                inputs
                    .zip(&part.sides)
                    .for_each(|(own, &side)| *own = overlap(*own, side));
            }
            Branch::Node { node, slot, at } => {
                let range = [[f64::MIN, at], [at, f64::MAX]][side];
                half.part.constraints.push(Constraint { node, slot, range });
            }
            Branch::Step(node) => {
                // The least number above 0 is far within the rounding that every bound allows for.
                let range = [[f64::MIN, 0.0], [0f64.next_up(), f64::MAX]][side];
                half.part.constraints.push(Constraint {
                    node,
                    slot: 0,
                    range,
                });
            }
        }
        half
    }
}
