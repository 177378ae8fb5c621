//! How badly a grounding is broken, as a function of its decoders' outputs.

use rustc_hash::FxHashSet;

use crate::data::instance::{GroundAtom, Instance};
use crate::ground::Grounder;
use crate::lang::theory::Origin;
use crate::logic::{Circuit, Decision, Lit};
use crate::onnx::network::{AffineExpr, Network, UnaryOp};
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
fn atoms_read(instance: &Instance<'_>, grounder: &Grounder<'_>) -> Vec<GroundAtom> {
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

/// What a variable of a grounding's circuit stands for.
#[derive(Clone, Copy)]
pub(super) enum Variable {
    /// The atom at this place among those that the decoders are asked for.
    Decoded(usize),
    /// The strength of a soft rule, as a logit.
    Strength(f64),
    /// With whether it holds, once that is settled.
    Comparison(GroundAtom, Option<bool>),
}

#[derive(Clone)]
struct Categorical {
    /// The variables of the outcomes that the formula mentions, each with its atom's place.
    mentioned: Vec<(usize, usize)>,
    /// The places of the other outcomes' atoms.
    others: Vec<usize>,
}

/// A ground formula.
#[derive(Clone)]
pub(super) struct Formula {
    circuit: Circuit,
    pub variables: Vec<Variable>,
    categoricals: Vec<Categorical>,
}

impl Formula {
    /// `root` is a grounding of the instance's only sentence. Also gives the atoms that the decoders
    /// must be asked for.
    pub fn new(
        instance: &Instance<'_>,
        grounder: &mut Grounder<'_>,
        root: Lit,
    ) -> Result<(Self, Vec<GroundAtom>)> {
        let decoded = atoms_read(instance, grounder);
        let place = |atom: GroundAtom| decoded.iter().position(|&own| own == atom);
        let atoms = grounder.atoms().to_vec();

        let variable = |&atom: &GroundAtom| match (
            place(atom),
            &instance.theory.relations[atom.relation].origin,
        ) {
            (Some(place), _) => Variable::Decoded(place),
            (None, Origin::OpenTest(_)) => Variable::Comparison(atom, None),
            (None, _) => {
                let belief = instance.belief_of(atom);
                Variable::Strength(belief.map_or(0.0, Belief::logit))
            }
        };
        let categorical = |variables: Vec<usize>| {
            let mut others = instance.outcomes(atoms[variables[0]]);
            others.retain(|&outcome| variables.iter().all(|&own| atoms[own] != outcome));
            Categorical {
                mentioned: variables
                    .iter()
                    .filter_map(|&own| Some((own, place(atoms[own])?)))
                    .collect(),
                others: others.into_iter().filter_map(place).collect(),
            }
        };

        let formula = Self {
            variables: atoms.iter().map(variable).collect(),
            categoricals: grounder
                .categoricals()
                .into_iter()
                .map(categorical)
                .collect(),
            circuit: grounder.circuit(&instance.theory.sentences[0], root)?.0,
        };
        Ok((formula, decoded))
    }

    /// Whether a comparison holds, if that is settled.
    pub fn truth(&self, comparison: GroundAtom) -> Option<bool> {
        self.variables.iter().find_map(|own| match *own {
            Variable::Comparison(atom, truth) if atom == comparison => truth,
            _ => None,
        })
    }

    /// The sides by which a node can lead to false, given by node whether each before it can.
    fn failing_sides(&self, node: Decision, can_fail: &[bool]) -> impl Iterator<Item = usize> {
        let is_open = move |side: usize| match self.variables[node.var as usize] {
            Variable::Comparison(_, Some(holds)) => usize::from(holds) == side,
            _ => true,
        };
        (0..2).filter(move |&side| is_open(side) && can_fail[node.next[side] as usize])
    }

    /// By node, whether it can lead to false.
    fn failing_nodes(&self) -> Vec<bool> {
        let mut can_fail = vec![false; 2];
        can_fail[Circuit::FALSE as usize] = true;
        for &node in &self.circuit.nodes[2..] {
            let own = self.failing_sides(node, &can_fail).next().is_some();
            can_fail.push(own);
        }
        can_fail
    }

    pub fn can_fail(&self) -> bool {
        self.failing_nodes()[self.circuit.root() as usize]
    }

    /// A comparison that is on some way to false and is not settled, with its variable.
    pub fn open_comparison(&self) -> Option<(usize, GroundAtom)> {
        let can_fail = self.failing_nodes();
        let mut is_reached = vec![false; can_fail.len()];
        is_reached[self.circuit.root() as usize] = true;

        for (at, &node) in self.circuit.nodes.iter().enumerate().skip(2).rev() {
            if !is_reached[at] {
                continue;
            } else if let Variable::Comparison(atom, None) = self.variables[node.var as usize] {
                return Some((node.var as usize, atom));
            }
            for side in self.failing_sides(node, &can_fail) {
                is_reached[node.next[side] as usize] = true;
            }
        }
        None
    }

    /// If the formula fails in just one way, the place of each atom with the value that it then has.
    pub fn clause(&self) -> Option<Vec<(usize, bool)>> {
        self.categoricals.is_empty().then_some(())?;
        let can_fail = self.failing_nodes();
        let mut literals = Vec::new();
        let mut at = self.circuit.root();

        while at != Circuit::FALSE {
            let node = self.circuit.nodes[at as usize];
            let [side] = Vec::from_iter(self.failing_sides(node, &can_fail))[..] else {
                return None;
            };
            match self.variables[node.var as usize] {
                Variable::Decoded(place) => literals.push((place, side == 1)),
                Variable::Strength(_) => return None,
                Variable::Comparison(..) => {}
            }
            at = node.next[side];
        }
        Some(literals)
    }

    /// 1 less the beliefs in a [clause](Self::clause)'s literals, whose positive part is its
    /// unavoidable violation.
    pub fn shortfall(&self, network: &mut Network, beliefs: &[AffineExpr]) -> Option<AffineExpr> {
        let clause = self.clause()?;
        let denied = clause.iter().filter(|literal| literal.1).count();
        let constant = AffineExpr::constant(1.0 - denied as f64);

        let sign = |fails_if_true: bool| if fails_if_true { 1.0 } else { -1.0 };
        let parts = clause
            .iter()
            .map(|&(place, value)| (sign(value), &beliefs[place]));
        Some(network.combine(&Vec::from_iter(parts.chain([(1.0, &constant)]))))
    }

    /// Each variable as the circuit has it, given the decoders' outputs.
    fn bernoullis(
        &self,
        network: &mut Network,
        outputs: &[AffineExpr],
        logits: bool,
    ) -> Vec<LnBernoulli> {
        let certain = |value: bool| [!value, value].map(|own| own.then(AffineExpr::default));
        let bernoulli = |variable: &Variable| match *variable {
            Variable::Decoded(place) if logits => from_logit(network, &outputs[place]),
            Variable::Decoded(place) => from_probability(network, &outputs[place]),
            Variable::Strength(logit) => from_logit(network, &AffineExpr::constant(logit)),
            // One that is not settled is on no way to false.
            Variable::Comparison(_, truth) => certain(truth.unwrap_or(true)),
        };
        let mut variables: Vec<LnBernoulli> = self.variables.iter().map(bernoulli).collect();

        // Stick-breaking, as in the circuit: an outcome's variable is its chance against the outcomes
        // that come after it.
        for Categorical { mentioned, others } in &self.categoricals {
            let others = Vec::from_iter(
                others
                    .iter()
                    .map(|&place| ln_weight(network, &outputs[place], logits)),
            );
            let mut later = others.into_iter().reduce(|a, b| network.ln_add(&a, &b));
            for &(variable, place) in mentioned.iter().rev() {
                let weight = ln_weight(network, &outputs[place], logits);
                let lead = later.as_ref().map(|later| network.minus(&weight, later));
                variables[variable] = lead.map_or(certain(true), |lead| from_logit(network, &lead));
                later = Some(
                    later.map_or_else(|| weight.clone(), |later| network.ln_add(&weight, &later)),
                );
            }
        }
        variables
    }

    /// ln q, given the decoders' outputs. `None` if the formula always holds.
    pub fn ln_q(
        &self,
        network: &mut Network,
        outputs: &[AffineExpr],
        logits: bool,
    ) -> Option<AffineExpr> {
        let variables = self.bernoullis(network, outputs, logits);

        // By node of the circuit, the logarithm of the chance of reaching false. Two are the leaves.
        let mut ln_failure = vec![None; 2];
        ln_failure[Circuit::FALSE as usize] = Some(AffineExpr::default());
        for node in &self.circuit.nodes[2..] {
            let through = |side: usize| {
                let ln_chance = variables[node.var as usize][side].as_ref()?;
                Some(network.plus(ln_chance, ln_failure[node.next[side] as usize].as_ref()?))
            };
            let sides = [0, 1].map(through).into_iter().flatten();
            ln_failure.push(sides.reduce(|a, b| network.ln_add(&a, &b)));
        }
        ln_failure.swap_remove(self.circuit.root() as usize)
    }
}
