//! What a search maximises: above all the logarithm of a grounding's q, as a function of its
//! points.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};

use super::unary;
use crate::data::instance::{GroundAtom, Instance};
use crate::ground::Grounder;
use crate::lang::theory::Origin;
use crate::logic::{Circuit, Lit};
use crate::onnx::network::{AffineExpr, Network, Node, UnaryOp};
use crate::{Belief, Result};

/// Added to a probability that may be 0 before its logarithm is taken. It can only raise q.
const FLOOR: f64 = 1.0 / (1u64 << 34) as f64;

/// A Bernoulli variable, as ln(1 − p) and ln p. `None` stands for the logarithm of 0.
type LnBernoulli = [Option<AffineExpr>; 2];

fn from_logit(network: &mut Network, logit: &AffineExpr) -> LnBernoulli {
    [logit.negated(), logit.clone()].map(|lead| Some(network.ln_sigmoid(&lead)))
}

/// The ReLU changes no probability, but keeps a loose lower bound from being negative.
fn ln(network: &mut Network, probability: &AffineExpr, floor: f64) -> AffineExpr {
    let positive = network.unary(UnaryOp::Relu, probability);
    let raised = network.plus(&positive, &AffineExpr::constant(floor));
    network.unary(UnaryOp::Ln, &raised)
}

fn from_probability(network: &mut Network, probability: &AffineExpr) -> LnBernoulli {
    if let Some(logit) = network.logit(probability) {
        return from_logit(network, &logit);
    }
    let complement = network.minus(&AffineExpr::constant(1.0), probability);
    [&complement, probability].map(|side| Some(ln(network, side, FLOOR)))
}

/// The logarithm of an outcome's weight in its categorical variable.
fn ln_weight(network: &mut Network, output: &AffineExpr, logits: bool) -> AffineExpr {
    match network.logit(output) {
        _ if logits => output.clone(),
        Some(logit) => network.ln_sigmoid(&logit),
        None => ln(network, output, 0.0),
    }
}

/// The atoms whose beliefs a ground formula depends on: its own, and their rivals in categorical
/// variables.
pub(super) fn atoms_read(instance: &Instance<'_>, grounder: &Grounder<'_>) -> Vec<GroundAtom> {
    let with_rivals = |&atom: &GroundAtom| {
        instance
            .categorical_key(atom)
            .map_or(vec![atom], |_| instance.outcomes(atom))
    };
    let mut seen = FxHashSet::default();
    let atoms = grounder.atoms().iter().flat_map(with_rivals);
    atoms
        .filter(|atom| {
            instance.theory.relations[atom.relation].origin == Origin::Data && seen.insert(*atom)
        })
        .collect()
}

/// The variables of a grounding's circuit, in the order of the grounder's atoms.
fn circuit_variables(
    network: &mut Network,
    outputs: &FxHashMap<GroundAtom, AffineExpr>,
    logits: bool,
    instance: &Instance<'_>,
    grounder: &mut Grounder<'_>,
) -> Vec<LnBernoulli> {
    let atoms = grounder.atoms().to_vec();
    let variable = |atom: &GroundAtom| match outputs.get(atom) {
        Some(output) if logits => from_logit(network, output),
        Some(output) => from_probability(network, output),
        // The strength of a soft rule has no decoder.
        None => {
            let logit = instance
                .belief(atom.relation, &instance.args(*atom))
                .map_or(0.0, Belief::logit);
            from_logit(network, &AffineExpr::constant(logit))
        }
    };
    let mut variables: Vec<LnBernoulli> = atoms.iter().map(variable).collect();

    // Stick-breaking, as in the circuit: an outcome's variable is its chance against the outcomes
    // that come after it.
    for categorical in grounder.categoricals() {
        let outcomes = instance.outcomes(atoms[categorical[0]]).into_iter();
        let mut weights: FxHashMap<_, _> = outcomes
            .map(|atom| (atom, ln_weight(network, &outputs[&atom], logits)))
            .collect();
        let mentioned: Vec<AffineExpr> = categorical
            .iter()
            .flat_map(|&variable| weights.remove(&atoms[variable]))
            .collect();

        let mut later = weights.into_values().reduce(|a, b| network.ln_add(&a, &b));
        for (&variable, weight) in categorical.iter().zip(mentioned).rev() {
            let lead = later.as_ref().map(|later| network.minus(&weight, later));
            variables[variable] = lead.map_or([None, Some(AffineExpr::default())], |lead| {
                from_logit(network, &lead)
            });
            later =
                Some(later.map_or_else(|| weight.clone(), |later| network.ln_add(&weight, &later)));
        }
    }
    variables
}

/// ln q of a grounding of the instance's only sentence. `None` if the formula always holds.
///
/// `outputs` has the decoder's output for each of [`atoms_read`].
pub(super) fn ln_violation(
    network: &mut Network,
    outputs: &FxHashMap<GroundAtom, AffineExpr>,
    logits: bool,
    instance: &Instance<'_>,
    grounder: &mut Grounder<'_>,
    formula: Lit,
) -> Result<Option<AffineExpr>> {
    let variables = circuit_variables(network, outputs, logits, instance, grounder);
    let (circuit, _) = grounder.circuit(&instance.theory.sentences[0], formula)?;

    // By node of the circuit, the logarithm of the chance of reaching false. Two are the leaves.
    let mut ln_failure = vec![None; 2];
    ln_failure[Circuit::FALSE as usize] = Some(AffineExpr::default());
    for node in &circuit.nodes[2..] {
        let through = |side: usize| {
            let ln_chance = variables[node.var as usize][side].as_ref()?;
            Some(network.plus(ln_chance, ln_failure[node.next[side] as usize].as_ref()?))
        };
        ln_failure.push(
            [0, 1]
                .map(through)
                .into_iter()
                .flatten()
                .reduce(|a, b| network.ln_add(&a, &b)),
        );
    }
    Ok(ln_failure.swap_remove(circuit.root() as usize))
}

/// The inputs, and then the nodes that `root` reads, the furthest from it first.
pub(super) struct Objective {
    pub nodes: Vec<Node>,
    pub inputs: usize,
    pub root: AffineExpr,
    /// Where each distance from the root begins, the nearest first.
    pub levels: Vec<usize>,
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
            nodes,
            inputs,
            root,
            levels,
        }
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
