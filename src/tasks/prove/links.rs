//! The few numbers through which a case's objective depends on its points, such as each atom's
//! logit, or the distance that the logit is made from.

use std::sync::Arc;

use super::bounds::{Bounds, Part, size};
use super::climb::{Guard, Terrain};
use super::excerpt::{Block, node_count};
use super::frontier::{Decision, Frontier};
use super::measure::{Measure, TracedCase};
use super::objective::Objective;
use super::polytope::{Halfspace, Polytope, dot};
use super::search::Search;
use super::tree::Tree;
use super::unary::Range;
use crate::base::Clock;
use crate::onnx::network::{AffineExpr, Network, Node};

const MOST_LINKS: usize = 8;
/// A block with more inputs is too wide to be sampled on a grid.
const NARROW_BLOCK: usize = 6;
/// The most points of a block's grid.
const GRID_POINTS: f64 = 1000.0;
/// A search over the links that needs more cells than this counts as failed.
const MOST_CELLS: u64 = 400;

pub(super) struct Links {
    /// The case's network, with the links in it, and the sides of its inputs.
    network: Network,
    exprs: Vec<AffineExpr>,
    sides: Vec<Range>,
    /// By link, the inputs of its atom, in the order of the arguments.
    inputs: Vec<Vec<u32>>,
    /// The objective as a function of the links, and a box that has all their values.
    outer: Network,
    root: AffineExpr,
    region: Tree,
    /// If the links are sums over narrow blocks: by block, its share of each link at each point of a
    /// grid. Otherwise empty.
    samples: Vec<Vec<Vec<f64>>>,
}

/// The expression below the functions of one number that lead to `output`, and those steps from
/// the top down.
fn descend<'n>(
    network: &'n Network,
    mut output: &'n AffineExpr,
) -> (&'n AffineExpr, Vec<&'n AffineExpr>) {
    let mut steps = Vec::new();
    while let [(at, _)] = output.terms[..]
        && let Node::Unary(_, [arg]) = &network.nodes[at as usize]
    {
        steps.push(output);
        output = arg;
    }
    (output, steps)
}

impl Links {
    /// `None` if no link is much simpler than the whole case.
    pub fn new(traced: TracedCase<'_, '_>, measure: Measure, clock: &Clock) -> Option<Self> {
        traced.placement.excesses.is_empty().then_some(())?;
        let network = &traced.network;
        let descents = Vec::from_iter(traced.outputs.iter().map(|own| descend(network, own)));

        let mut exprs: Vec<AffineExpr> = Vec::new();
        let mut inputs = Vec::new();
        for (atom, &(link, _)) in traced.case.atoms.iter().zip(&descents) {
            if !link.terms.is_empty() && !exprs.contains(link) {
                let points = atom
                    .objects
                    .iter()
                    .map(|&own| &traced.placement.points[own]);
                inputs.push(points.flatten().filter_map(AffineExpr::as_node).collect());
                exprs.push(link.clone());
            }
        }
        (1..=MOST_LINKS).contains(&exprs.len()).then_some(())?;

        let mut outer = Network::default();
        let variables = outer.inputs(exprs.len());
        let mut outputs = Vec::new();
        for (link, steps) in &descents {
            let place = exprs.iter().position(|own| own == *link);
            let mut output = place.map_or(*link, |place| &variables[place]).clone();
            for step in steps.iter().rev() {
                let (at, factor) = step.terms[0];
                let Node::Unary(op, _) = network.nodes[at as usize] else {
                    unreachable!("a step is a function of one number")
                };
                let value = outer.unary(op, &output);
                let constant = AffineExpr::constant(step.constant);
                output = outer.combine(&[(factor, &value), (1.0, &constant)]);
            }
            outputs.push(output);
        }
        let logits = traced.setting.options.logits;
        let root = measure.objective(&mut outer, traced.case, &outputs, &[], logits)?;

        let regions = traced.placement.terrain.regions.iter();
        let part = Part {
            inputs: regions.flat_map(|own| own.sides.clone()).collect(),
            ..Part::default()
        };
        let range = |link: &AffineExpr| {
            let objective = Objective::new(network, link);
            let bounds = Bounds::new(&objective, &part, false, clock).ok()?;
            Some(bounds.interval(&objective.root).0).filter(|&range| size(range) < 1e30)
        };
        let region = Tree::leaf(exprs.iter().map(range).collect::<Option<_>>()?);

        let mut links = Self {
            network: traced.network,
            exprs,
            sides: part.inputs,
            inputs,
            outer,
            root,
            region,
            samples: Vec::new(),
        };
        links.samples = links.sample(clock).unwrap_or_default();
        (links.are_separable() || links.are_smaller_apart()).then_some(links)
    }

    pub fn len(&self) -> usize {
        self.exprs.len()
    }

    pub fn are_separable(&self) -> bool {
        !self.samples.is_empty()
    }

    /// Whether each link needs well under all of the nodes.
    fn are_smaller_apart(&self) -> bool {
        let whole = node_count(&self.network, &self.exprs);
        let mut apart = self.exprs.chunks(1);
        apart.all(|link| 5 * node_count(&self.network, link) <= 3 * whole)
    }

    /// Functions of different inputs, each with its box, that add up to the links times `direction`.
    pub fn shares(&self, direction: &[f64]) -> Vec<(Objective, Vec<Range>)> {
        let used = Vec::from_iter((0..self.len()).filter(|&link| direction[link] != 0.0));
        let sums = Vec::from_iter(used.iter().map(|&link| self.exprs[link].clone()));
        let factors = Vec::from_iter(used.iter().map(|&link| direction[link]));
        let order = Vec::from_iter(used.iter().flat_map(|&link| self.inputs[link].clone()));

        let share = |block: Block| {
            let objective = block.share(&self.network, &sums, &factors);
            (objective, self.sides_of(&block))
        };
        let blocks = Block::split(&self.network, &sums, &order);
        blocks.into_iter().map(share).collect()
    }

    fn sides_of(&self, block: &Block) -> Vec<Range> {
        let inputs = block.inputs.iter();
        inputs.map(|&input| self.sides[input as usize]).collect()
    }

    fn sample(&self, clock: &Clock) -> Option<Vec<Vec<Vec<f64>>>> {
        let blocks = Block::split(&self.network, &self.exprs, &self.inputs.concat());
        let are_narrow = blocks.iter().all(|own| own.inputs.len() <= NARROW_BLOCK);
        (blocks.len() > 1 && are_narrow).then_some(())?;

        let of_block = |block: &Block| {
            (!clock.expired()).then_some(())?;
            let links = self.exprs.chunks(1);
            let shares = Vec::from_iter(links.map(|own| block.share(&self.network, own, &[1.0])));
            let at = |point: Vec<f64>| {
                let finite = |share: &Objective| Some(share.at(&point)).filter(|x| x.is_finite());
                shares.iter().map(finite).collect()
            };
            grid(&self.sides_of(block)).map(at).collect()
        };
        blocks.iter().map(of_block).collect()
    }

    /// The sampled values of the links that lie furthest in a direction.
    fn furthest(&self, direction: &[f64]) -> Vec<f64> {
        let mut sum = vec![0.0; self.len()];
        for block in &self.samples {
            let heights = block.iter().map(|shares| (dot(direction, shares), shares));
            for (_, shares) in heights.max_by(|a, b| a.0.total_cmp(&b.0)).into_iter() {
                sum.iter_mut()
                    .zip(shares)
                    .for_each(|(sum, own)| *sum += own);
            }
        }
        sum
    }

    /// The direction in which `values` lie furthest beyond every sample, by Kelley's cutting planes.
    /// `None` if they are within the samples' convex hull.
    pub fn separate(&self, values: &[f64]) -> Option<Vec<f64>> {
        // The unknowns are the direction, and how far the samples reach in it.
        let reach: f64 = self.region.sides.iter().copied().map(size).sum();
        let mut sides = vec![[-1.0, 1.0]; self.len()];
        sides.push([-reach, reach]);
        let mut directions = Polytope::new(sides);
        let less_reach = |values: &[f64]| [values, &[-1.0]].concat();

        let mut best = None;
        let mut best_depth = 1e-6;
        for _ in 0..60 {
            if 0.98 * directions.maximise(&less_reach(values)) <= best_depth {
                break;
            }
            let direction = directions.optimum[..self.len()].to_vec();
            let sample = self.furthest(&direction);
            let depth = dot(&direction, values) - dot(&direction, &sample);
            if depth > best_depth {
                best_depth = depth;
                best = Some(direction);
            }
            directions.cut(&Arc::new(Halfspace {
                slopes: less_reach(&sample),
                limit: 0.0,
            }));
        }
        best
    }

    /// Whether the objective stays within `target` wherever the links obey these cuts.
    pub fn decide(&mut self, cuts: &[Halfspace], target: f64, clock: &Clock) -> Decision {
        let excess = |cut: &Halfspace| AffineExpr {
            terms: (0..).zip(cut.slopes.iter().copied()).collect(),
            constant: -cut.limit,
        };
        let excesses = Vec::from_iter(cuts.iter().map(excess));
        let guard = |excess: &AffineExpr| Guard {
            excess: Objective::new(&self.outer, excess),
            is_strict: false,
        };
        let terrain = Terrain {
            regions: vec![&self.region],
            guards: excesses.iter().map(guard).collect(),
            pins: Vec::new(),
        };

        let search = Search::guarded(&mut self.outer, &self.root, &excesses, terrain, target);
        Frontier::new(vec![search]).decide(MOST_CELLS, clock)
    }
}

/// Evenly spaced points of a box, with its corners.
fn grid(sides: &[Range]) -> impl Iterator<Item = Vec<f64>> {
    let steps = (GRID_POINTS.powf(1.0 / sides.len() as f64) as usize).clamp(3, 33);
    (0..steps.pow(sides.len() as u32)).map(move |mut number| {
        let mut coordinate = |&[low, high]: &Range| {
            let share = (number % steps) as f64 / (steps - 1) as f64;
            number /= steps;
            (low + share * (high - low)).min(high)
        };
        sides.iter().map(&mut coordinate).collect()
    })
}
