//! What a search maximises: a function of a grounding's points, such as the logarithm of its q.

use std::cmp::Reverse;

use super::unary;
use crate::onnx::network::{AffineExpr, Network, Node};

/// The inputs, and then the nodes that `root` reads, the furthest from it first.
#[derive(Clone)]
pub(super) struct Objective {
    pub nodes: Vec<Node>,
    pub inputs: usize,
    pub root: AffineExpr,
    /// Where each distance from the root begins, the nearest first.
    pub levels: Vec<usize>,
    /// The nodes by their distance from the inputs, the nearest first. No node reads its own layer.
    pub layers: Vec<Vec<usize>>,
    /// More than the relative rounding of any sum over these nodes.
    pub rounding: f64,
}

/// By node, the length of its longest path to the root. `None` if the root does not read it.
fn depths(nodes: &[Node], root: &AffineExpr) -> Vec<Option<usize>> {
    let mut depths = vec![None; nodes.len()];
    for &(node, _) in &root.terms {
        depths[node as usize] = Some(1);
    }
    for (at, node) in nodes.iter().enumerate().rev() {
        let Some(depth) = depths[at] else { continue };
        for &(read, _) in node.args().iter().flat_map(|arg| &arg.terms) {
            depths[read as usize] = depths[read as usize].max(Some(depth + 1));
        }
    }
    depths
}

fn layers(nodes: &[Node], inputs: usize) -> Vec<Vec<usize>> {
    let mut heights = vec![0; nodes.len()];
    let mut layers: Vec<Vec<usize>> = Vec::new();
    for (at, node) in nodes.iter().enumerate().skip(inputs) {
        let reads = node.args().iter().flat_map(|arg| &arg.terms);
        let below = reads
            .map(|term| heights[term.0 as usize])
            .max()
            .unwrap_or(0);
        heights[at] = below + 1;
        layers.resize(layers.len().max(below + 1), Vec::new());
        layers[below].push(at);
    }
    layers
}

/// No sum has more parts than an expression has terms, or than a node has readers, or than three
/// for each node.
fn relative_rounding(nodes: &[Node], root: &AffineExpr) -> f64 {
    let exprs = nodes.iter().flat_map(Node::args).chain([root]);
    let mut readers = vec![0; nodes.len()];
    for &(node, _) in exprs.clone().flat_map(|expr| &expr.terms) {
        readers[node as usize] += 1;
    }
    let longest = exprs
        .map(|expr| expr.terms.len())
        .chain(readers)
        .max()
        .unwrap_or(0);
    (3 * nodes.len() + longest + 8) as f64 * f64::EPSILON
}

impl Objective {
    pub fn new(network: &Network, root: &AffineExpr) -> Self {
        let inputs = network
            .nodes
            .iter()
            .take_while(|node| matches!(node, Node::Input))
            .count();
        let mut depths = depths(&network.nodes, root);
        // The inputs stay first and in order, whether or not they are read.
        depths[..inputs].fill(Some(usize::MAX));

        let mut order = Vec::from_iter((0..depths.len()).filter(|&at| depths[at].is_some()));
        order.sort_by_key(|&at| Reverse(depths[at]));
        let starts_level =
            |&place: &usize| place == 0 || depths[order[place]] != depths[order[place - 1]];
        let levels = (0..order.len()).rev().filter(starts_level).collect();

        let mut new_places = vec![0; depths.len()];
        for (&at, place) in order.iter().zip(0..) {
            new_places[at] = place;
        }
        let renumber = |expr: &AffineExpr| AffineExpr {
            terms: expr
                .terms
                .iter()
                .map(|&(node, factor)| (new_places[node as usize], factor))
                .collect(),
            constant: expr.constant,
        };
        let nodes = Vec::from_iter(order.iter().map(|&at| match &network.nodes[at] {
            Node::Input => Node::Input,
            Node::Unary(op, args) => Node::Unary(*op, args.each_ref().map(renumber)),
            Node::Product(args) => Node::Product(args.each_ref().map(renumber)),
        }));
        let root = renumber(root);

        Self {
            rounding: relative_rounding(&nodes, &root),
            layers: layers(&nodes, inputs),
            nodes,
            inputs,
            root,
            levels,
        }
    }

    /// How many terms the nodes have in all.
    pub fn terms(&self) -> usize {
        let args = self.nodes.iter().flat_map(Node::args);
        args.map(|arg| arg.terms.len()).sum()
    }

    /// Each node's value at a point.
    pub fn values(&self, point: &[f64]) -> Vec<f64> {
        let mut values = point.to_vec();
        for node in &self.nodes {
            match node {
                Node::Input => {}
                Node::Unary(op, [x]) => values.push(unary::value(*op, x.at(&values))),
                Node::Product([a, b]) => values.push(a.at(&values) * b.at(&values)),
            }
        }
        values
    }

    pub fn at(&self, point: &[f64]) -> f64 {
        self.root.at(&self.values(point))
    }

    /// By reverse-mode differentiation.
    pub fn gradient(&self, point: &[f64]) -> Vec<f64> {
        let values = self.values(point);
        let mut adjoints = vec![0.0; self.nodes.len()];
        let spread = |adjoints: &mut [f64], expr: &AffineExpr, adjoint: f64| {
            for &(node, factor) in &expr.terms {
                adjoints[node as usize] += adjoint * factor;
            }
        };

        spread(&mut adjoints, &self.root, 1.0);
        for (at, node) in self.nodes.iter().enumerate().rev() {
            let adjoint = adjoints[at];
            match node {
                Node::Unary(op, [x]) if adjoint != 0.0 => {
                    spread(&mut adjoints, x, adjoint * unary::slope(*op, x.at(&values)));
                }
                Node::Product([a, b]) => {
                    spread(&mut adjoints, a, adjoint * b.at(&values));
                    spread(&mut adjoints, b, adjoint * a.at(&values));
                }
                _ => {}
            }
        }
        adjoints.truncate(self.inputs);
        adjoints
    }

    /// An estimate of how far single precision can move the value at a point, by running error
    /// analysis. It is infinite or NaN where that could overflow, or leave an operator's domain.
    pub fn single_precision_error(&self, point: &[f64]) -> f64 {
        let rounding = |size: f64| match size {
            _ if size > f32::MAX.into() => f64::INFINITY,
            _ => 4.0 * f64::from(f32::EPSILON) * size + f64::from(f32::MIN_POSITIVE),
        };
        let values = self.values(point);
        let error_of = |expr: &AffineExpr, errors: &[f64]| {
            let terms = expr
                .terms
                .iter()
                .map(|&(node, factor)| factor.abs() * errors[node as usize]);
            terms.sum::<f64>() + rounding(expr.constant.abs())
        };

        let mut errors = Vec::new();
        for (node, &value) in self.nodes.iter().zip(&values) {
            let inherited = match node {
                Node::Input => 0.0,
                Node::Unary(op, [x]) => {
                    let error = error_of(x, &errors);
                    let moved = |step: f64| (unary::value(*op, x.at(&values) + step) - value).abs();
                    moved(error) + moved(-error)
                }
                Node::Product([a, b]) => {
                    let [error_a, error_b] = [a, b].map(|factor| error_of(factor, &errors));
                    a.at(&values).abs() * error_b
                        + b.at(&values).abs() * error_a
                        + error_a * error_b
                }
            };
            errors.push(inherited + rounding(value.abs()));
        }
        error_of(&self.root, &errors)
    }
}
