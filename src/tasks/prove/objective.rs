//! The logarithm of a grounding's q, as a function of its points.

use rustc_hash::FxHashMap;

use super::curves;
use crate::data::instance::{GroundAtom, Instance};
use crate::ground::Grounder;
use crate::lang::theory::Origin;
use crate::logic::Circuit;
use crate::onnx::network::{Curve, Form, Network, Node};
use crate::{Belief, Result, Sentence};

/// Added to a probability that may be 0 before its logarithm is taken. It can only raise q.
const FLOOR: f64 = 1.0 / (1u64 << 34) as f64;

/// The inputs, and then the nodes that `root` reads, the furthest from it first.
pub(super) struct Objective {
    pub nodes: Vec<Node>,
    pub inputs: usize,
    pub root: Form,
    /// Where each distance from the root begins, the nearest first.
    pub levels: Vec<usize>,
    /// More than the relative rounding of any sum over these nodes.
    pub rounding: f64,
}

/// ln(1 − p) and ln p. `None` stands for the logarithm of 0.
type Sides = [Option<Form>; 2];

fn sides(network: &mut Network, logit: &Form) -> Sides {
    [logit.clone(), logit.negated()].map(|against| Some(network.curve(Curve::Softplus, &against).negated()))
}

fn ln(network: &mut Network, probability: &Form, floor: f64) -> Form {
    let positive = network.curve(Curve::Relu, probability);
    let raised = network.plus(&positive, &Form::of(floor));
    network.curve(Curve::Ln, &raised)
}

/// The atoms whose beliefs a ground formula depends on: its own, and their rivals in draws.
pub(super) fn read(instance: &Instance<'_>, grounder: &Grounder<'_>) -> Vec<GroundAtom> {
    let with_rivals = |&atom: &GroundAtom| instance.draw_key(atom).map_or(vec![atom], |_| instance.outcomes(atom));
    let mut seen = rustc_hash::FxHashSet::default();
    let atoms = grounder.atoms().iter().flat_map(with_rivals);
    atoms.filter(|atom| instance.theory.relations[atom.relation].origin == Origin::Data && seen.insert(*atom)).collect()
}

impl Objective {
    /// `outputs` has the decoder's output for each atom that is [`read`]. `None` if the formula always holds.
    pub fn new(
        mut network: Network,
        outputs: &FxHashMap<GroundAtom, Form>,
        logits: bool,
        instance: &Instance<'_>,
        (grounder, sentence, root): (&mut Grounder<'_>, &Sentence, crate::logic::Lit),
    ) -> Result<Option<Self>> {
        let (net, atoms) = (&mut network, grounder.atoms().to_vec());
        let coin = |atom: &GroundAtom| match outputs.get(atom) {
            Some(output) if logits => sides(net, output),
            Some(output) => match net.logit(output) {
                Some(logit) => sides(net, &logit),
                None => [net.minus(&Form::of(1.0), output), output.clone()].map(|own| Some(ln(net, &own, FLOOR))),
            },
            None => {
                sides(net, &Form::of(instance.belief(atom.relation, &instance.args(*atom)).map_or(0.0, Belief::logit)))
            }
        };
        let mut coins: Vec<Sides> = atoms.iter().map(coin).collect();
        for vars in grounder.draws() {
            let mut weights = FxHashMap::default();
            for atom in instance.outcomes(atoms[vars[0]]) {
                let weight = match net.logit(&outputs[&atom]) {
                    _ if logits => outputs[&atom].clone(),
                    Some(logit) => net.curve(Curve::Softplus, &logit.negated()).negated(),
                    None => ln(net, &outputs[&atom], 0.0),
                };
                weights.insert(atom, weight);
            }
            let own: Vec<Form> = vars.iter().flat_map(|&var| weights.remove(&atoms[var])).collect();
            // As in the circuit, an outcome's coin is its chance against the outcomes that come after it.
            let mut rest = weights.into_values().reduce(|a, b| net.ln_add(&a, &b));
            for (&var, weight) in vars.iter().zip(own).rev() {
                let lead = rest.as_ref().map(|rest| net.minus(&weight, rest));
                coins[var] = lead.map_or([None, Some(Form::default())], |lead| sides(net, &lead));
                rest = Some(rest.map_or_else(|| weight.clone(), |rest| net.ln_add(&weight, &rest)));
            }
        }
        let (circuit, _) = grounder.circuit(sentence, root)?;
        let mut failing = vec![None; 2];
        failing[Circuit::FALSE as usize] = Some(Form::default());
        for node in &circuit.nodes[2..] {
            let way = |side: usize| {
                Some(net.plus(coins[node.var as usize][side].as_ref()?, failing[node.next[side] as usize].as_ref()?))
            };
            failing.push([0, 1].map(way).into_iter().flatten().reduce(|a, b| net.ln_add(&a, &b)));
        }
        Ok(failing.swap_remove(circuit.root() as usize).map(|root| Self::of(network.nodes, root)))
    }

    fn of(nodes: Vec<Node>, root: Form) -> Self {
        let (inputs, mut depths) =
            (nodes.iter().take_while(|node| matches!(node, Node::Input)).count(), vec![0; nodes.len()]);
        root.terms.iter().for_each(|term| depths[term.0 as usize] = 1);
        for at in (0..nodes.len()).rev() {
            for term in nodes[at].args().iter().flat_map(|arg| &arg.terms).filter({
                let is_read = depths[at] > 0;
                move |_| is_read
            }) {
                depths[term.0 as usize] = depths[term.0 as usize].max(depths[at] + 1);
            }
        }
        depths[..inputs].fill(usize::MAX);
        let (mut order, mut places) =
            (Vec::from_iter((0..nodes.len()).filter(|&at| depths[at] > 0)), vec![0; nodes.len()]);
        order.sort_by_key(|&at| std::cmp::Reverse(depths[at]));
        order.iter().zip(0..).for_each(|(&at, place)| places[at] = place);
        let moved = |form: &Form| Form {
            terms: form.terms.iter().map(|&(node, factor)| (places[node as usize], factor)).collect(),
            ..*form
        };
        let node = |&at: &usize| match &nodes[at] {
            Node::Input => Node::Input,
            Node::Curve(curve, args) => Node::Curve(*curve, args.each_ref().map(moved)),
            Node::Product(args) => Node::Product(args.each_ref().map(moved)),
        };
        let levels = (0..order.len())
            .rev()
            .filter(|&place| place == 0 || depths[order[place]] != depths[order[place - 1]])
            .collect();
        let (nodes, root) = (Vec::from_iter(order.iter().map(node)), moved(&root));
        // No sum has more parts than a form has terms, or than a node has readers, or than three for each node.
        let (mut readers, forms) = (vec![0; nodes.len()], nodes.iter().flat_map(Node::args).chain([&root]));
        forms.clone().flat_map(|form| &form.terms).for_each(|term| readers[term.0 as usize] += 1);
        let longest = forms.map(|form| form.terms.len()).chain(readers).max().unwrap_or(0);
        Self { rounding: (3 * nodes.len() + longest + 8) as f64 * f64::EPSILON, nodes, inputs, root, levels }
    }

    /// Each node's value at a point.
    pub fn values(&self, point: &[f64]) -> Vec<f64> {
        let mut values = point.to_vec();
        for node in &self.nodes[self.inputs..] {
            let product = node.args().iter().map(|arg| arg.at(&values)).product();
            values.push(if let Node::Curve(curve, _) = node { curves::value(*curve, product) } else { product });
        }
        values
    }

    pub fn at(&self, point: &[f64]) -> f64 {
        self.root.at(&self.values(point))
    }

    pub fn gradient(&self, point: &[f64]) -> Vec<f64> {
        let (values, mut slopes) = (self.values(point), vec![0.0; self.nodes.len()]);
        let spread = |slopes: &mut [f64], form: &Form, slope: f64| {
            form.terms.iter().for_each(|&(node, factor)| slopes[node as usize] += slope * factor)
        };
        spread(&mut slopes, &self.root, 1.0);
        for (at, node) in self.nodes.iter().enumerate().rev() {
            let own = slopes[at];
            match node {
                Node::Curve(curve, [x]) if own != 0.0 => {
                    spread(&mut slopes, x, own * curves::slope(*curve, x.at(&values)))
                }
                Node::Product([a, b]) => {
                    [(a, b), (b, a)].into_iter().for_each(|(x, other)| spread(&mut slopes, x, own * other.at(&values)))
                }
                _ => {}
            }
        }
        slopes.truncate(self.inputs);
        slopes
    }
}
