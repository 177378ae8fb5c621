//! Branch and bound over one pattern of coinciding variables, and the climb to a witness.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::bounds::{Bounds, Confined, Failure, size, width};
use super::curves::{self, Range};
use super::objective::Objective;
use super::simplex::{Solution, solve};
use super::space::Tree;
use crate::base::Clock;
use crate::onnx::network::{Curve, Node};

/// With at most so many inputs, halving one is the better guess where neither kind of branch shows a gain.
const FEW_INPUTS: usize = 8;

/// A part of the region.
#[derive(Clone)]
pub(super) struct Cell<'a> {
    /// No point of it has a larger ln q.
    pub bound: f64,
    pub depth: usize,
    /// By object.
    trees: Vec<&'a Tree>,
    inputs: Vec<Range>,
    confined: Vec<Confined>,
    branches: Vec<Branch>,
}

#[derive(Clone, Copy)]
enum Branch {
    Input(usize),
    /// Between the halves of an object's tree.
    Object(usize),
    /// An argument of a node, at a number.
    Node(usize, usize, f64),
}

/// A point of the region, with its ln q.
pub(super) type Candidate = (f64, Vec<f64>);

pub(super) struct Search<'a> {
    pub objective: Objective,
    /// By object.
    pub trees: Vec<&'a Tree>,
    /// A cell whose bound is at most this is done with.
    pub enough: f64,
}

/// The nearest number in single precision within the range, since the model reads no others; if there is one.
fn snapped(x: f64, [low, high]: Range) -> f64 {
    let near = x.max(low).min(high) as f32;
    [near, near.next_up(), near.next_down()]
        .into_iter()
        .map(f64::from)
        .find(|x| (low..=high).contains(x))
        .unwrap_or(low)
}

fn best(scores: impl Iterator<Item = f64>) -> Option<usize> {
    scores.enumerate().filter(|(_, score)| *score > 0.0).max_by(|a, b| a.1.total_cmp(&b.1)).map(|(place, _)| place)
}

impl<'a> Search<'a> {
    pub fn whole(&self, clock: &Clock) -> (Cell<'a>, Option<Candidate>) {
        let inputs = self.trees.iter().flat_map(|tree| tree.sides.clone()).collect();
        let mut cell = Cell {
            bound: 0.0,
            depth: 0,
            trees: self.trees.clone(),
            inputs,
            confined: Vec::new(),
            branches: Vec::new(),
        };
        let found = self.examine(&mut cell, clock);
        (cell, found)
    }

    /// Tries each branch, and keeps the one whose cells are left with the least to prove. None may be possible.
    pub fn split(&self, cell: &Cell<'a>, clock: &Clock) -> (Option<Vec<Cell<'a>>>, Option<Candidate>) {
        let (mut chosen, mut found) = (None, Vec::new());
        for &branch in &cell.branches {
            let mut halves = cell.halves(branch);
            found.extend(halves.iter_mut().filter_map(|half| self.examine(half, clock)));
            #[cfg(test)]
            halves
                .iter()
                .for_each(|half| super::tests::audit(&self.objective, &half.inputs, &half.confined, half.bound));
            let left: f64 = halves.iter().map(|half| (half.bound - self.enough.max(-1e3)).max(0.0)).sum();
            if chosen.as_ref().is_none_or(|(least, _)| left < least - 1e-4) {
                chosen = Some((left, halves));
            }
            if left == 0.0 {
                break;
            }
        }
        (chosen.map(|(_, halves)| halves), found.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)))
    }

    /// Lowers the cell's bound, and chooses its branches.
    fn examine(&self, cell: &mut Cell<'a>, clock: &Clock) -> Option<Candidate> {
        let mut bounds = match Bounds::new(&self.objective, &cell.inputs, &cell.confined, clock) {
            Ok(bounds) => bounds,
            Err(Failure::Empty) => {
                cell.bound = f64::NEG_INFINITY;
                return None;
            }
            Err(Failure::Unbounded) => {
                cell.branches = Vec::from_iter(cell.of_region(&[], false));
                return Some(self.candidate(
                    &Vec::from_iter(cell.inputs.iter().map(|side| side[0].midpoint(side[1]))),
                    &cell.trees,
                    0,
                ));
            }
        };
        cell.bound = cell.bound.min(bounds.range(&self.objective.root)[1]);
        let solution = (cell.bound > self.enough).then(|| solve(&bounds, self.enough, clock))?;
        cell.bound = cell.bound.min(solution.bound);
        (cell.bound > self.enough).then_some(())?;
        let point = &solution.values[..self.objective.inputs];
        let found = self.candidate(point, &cell.trees, 0);
        let is_outside =
            point.iter().zip(&found.1).zip(&cell.inputs).any(|((a, b), &side)| (a - b).abs() > 1e-6 * size(side));
        let (node, blame) = self.blame(&bounds, &solution, cell);
        let region = cell.of_region(&blame, is_outside);
        let is_region_first = if self.objective.inputs <= FEW_INPUTS || matches!(region, Some(Branch::Object(_))) {
            cell.depth % 4 != 3
        } else {
            cell.depth % 8 == 7
        };
        cell.branches = if is_region_first { [region, node] } else { [node, region] }.into_iter().flatten().collect();
        Some(found)
    }

    /// The branch at the node whose hull costs the most, and how much of all that cost each input's width causes.
    fn blame(
        &self,
        bounds: &Bounds<'_>,
        Solution { values, stakes, .. }: &Solution,
        cell: &Cell<'_>,
    ) -> (Option<Branch>, Vec<f64>) {
        let nodes = &self.objective.nodes;
        let cost = |(at, node): (usize, &Node)| {
            let known = &bounds.known[at];
            let product = node
                .args()
                .iter()
                .zip(known.args)
                .map(|(arg, [low, high])| arg.at(values).max(low).min(high))
                .product();
            let gap = match node {
                Node::Input | Node::Curve(Curve::Over(_), _) => 0.0,
                Node::Curve(curve, _) => (values[at] - curves::value(*curve, product)).abs(),
                Node::Product(_) => (values[at] - product).abs(),
            };
            if gap > 1e-6 * width(known.value) + 1e-10 * size(known.value) {
                gap * (stakes[at] + 1e-9 / width(known.value))
            } else {
                0.0
            }
        };
        let mut costs: Vec<f64> = nodes.iter().enumerate().map(cost).collect();
        let branch = best(costs.iter().copied()).and_then(|at| {
            let (args, known) = (nodes[at].args(), &bounds.known[at]);
            let times = |slot: &usize| cell.confined.iter().filter(|own| (own.node, own.slot) == (at, *slot)).count();
            let slot = (0..args.len())
                .filter(|&slot| width(known.args[slot]) > 1e-9 * size(known.args[slot]))
                .min_by_key(times)?;
            let [low, high] = known.args[slot];
            let is_bent = low < 0.0
                && 0.0 < high
                && match nodes[at] {
                    Node::Curve(Curve::Relu | Curve::Abs, _) => true,
                    Node::Curve(Curve::Sigmoid | Curve::Softplus, _) => low < -1.0 && 1.0 < high,
                    _ => false,
                };
            let between = args[slot].at(values).max(low).min(high).midpoint(low.midpoint(high));
            Some(Branch::Node(at, slot, if is_bent { 0.0 } else { between }))
        });
        for (at, node) in nodes.iter().enumerate().rev() {
            let share = |&(node, factor): &(u32, f64)| factor.abs() * width(bounds.known[node as usize].value);
            let terms = node.args().iter().flat_map(|arg| &arg.terms);
            let scale = costs[at] / terms.clone().map(share).sum::<f64>().max(1e-300);
            terms.filter(|_| scale > 0.0).for_each(|term| costs[term.0 as usize] += scale * share(term));
        }
        costs.truncate(self.objective.inputs);
        (branch, costs)
    }

    /// Climbs from a random point.
    pub fn restart(&self, random: &mut ChaCha8Rng) -> Candidate {
        let boxes: Vec<&Tree> = self.trees.iter().map(|tree| tree.pick(random.random())).collect();
        let point: Vec<f64> = boxes
            .iter()
            .flat_map(|tree| &tree.sides)
            .map(|&side| side[0] + random.random::<f64>() * width(side))
            .collect();
        self.candidate(&point, &boxes, 60)
    }

    /// Moves a point into the region, and then takes at most `steps` steps up its gradient.
    pub fn candidate(&self, point: &[f64], trees: &[&Tree], steps: usize) -> Candidate {
        let mut sides: Vec<Range> = Vec::new();
        trees.iter().for_each(|tree| sides.extend(&tree.near(&point[sides.len()..]).sides));
        let mut point: Vec<f64> = point.iter().zip(&sides).map(|(&x, &side)| snapped(x, side)).collect();
        let (mut height, mut stride, mut slopes) = (self.objective.at(&point), 0.1, Vec::new());
        for _ in 0..steps {
            if slopes.is_empty() {
                let is_free =
                    |slope: f64, x: f64, side: Range| (x - snapped(side[usize::from(slope > 0.0)], side)) != 0.0;
                let scaled = |((slope, &x), &side): ((f64, &f64), &Range)| {
                    if is_free(slope, x, side) { slope * width(side) } else { 0.0 }
                };
                slopes = self.objective.gradient(&point).into_iter().zip(&point).zip(&sides).map(scaled).collect();
            }
            let steepest = slopes.iter().fold(0.0, |most: f64, slope| most.max(slope.abs()));
            if !steepest.is_normal() || stride < 1e-9 {
                break;
            }
            let next: Vec<f64> = point
                .iter()
                .zip(&slopes)
                .zip(&sides)
                .map(|((x, slope), &side)| snapped(x + stride * slope / steepest * width(side), side))
                .collect();
            match self.objective.at(&next) {
                higher if higher > height => {
                    (point, height, stride, slopes) = (next, higher, (2.0 * stride).min(1.0), Vec::new())
                }
                _ => stride /= 3.0,
            }
        }
        // The real model must see an undefined point, and say what is wrong there.
        (if height.is_nan() { f64::INFINITY } else { height }, point)
    }
}

impl Cell<'_> {
    fn start(&self, object: usize) -> usize {
        self.trees[..object].iter().map(|tree| tree.sides.len()).sum()
    }

    /// `is_outside` says that the best point of the relaxation is in no box of the region.
    fn of_region(&self, blame: &[f64], is_outside: bool) -> Option<Branch> {
        let can_halve = |side: Range| width(side) > 1e-14 * size(side) && width(side) > 1e-40;
        let among = |scores: &[f64]| {
            best(scores.iter().zip(&self.inputs).map(|(&score, &side)| if can_halve(side) { score } else { 0.0 }))
        };
        let crowded = best(self.trees.iter().map(|tree| if tree.halves.is_some() { tree.boxes as f64 } else { 0.0 }));
        if let Some(object) = crowded.filter(|_| is_outside || blame.is_empty()) {
            return Some(Branch::Object(object));
        }
        let input = among(blame).or_else(|| among(&Vec::from_iter(self.inputs.iter().map(|&side| width(side)))))?;
        let object = (0..self.trees.len()).rfind(|&object| self.start(object) <= input)?;
        Some(if self.trees[object].halves.is_some() { Branch::Object(object) } else { Branch::Input(input) })
    }

    fn halves(&self, branch: Branch) -> Vec<Self> {
        let half = |side: usize| {
            let mut half = Self { depth: self.depth + 1, branches: Vec::new(), ..self.clone() };
            match branch {
                Branch::Input(input) => {
                    half.inputs[input][1 - side] = self.inputs[input][0].midpoint(self.inputs[input][1])
                }
                Branch::Object(object) => {
                    half.trees[object] =
                        self.trees[object].halves.as_ref().map_or(self.trees[object], |halves| &halves[side]);
                    let sides = &half.trees[object].sides;
                    half.inputs[self.start(object)..][..sides.len()].copy_from_slice(sides);
                }
                Branch::Node(node, slot, at) => {
                    half.confined.push(Confined { node, slot, range: [[f64::MIN, at], [at, f64::MAX]][side] })
                }
            }
            half
        };
        vec![half(0), half(1)]
    }
}
