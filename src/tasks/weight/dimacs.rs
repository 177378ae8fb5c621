//! The ground theory as weighted DIMACS, in the format of the Model Counting Competition.

use std::f64::consts::LN_10;
use std::fmt;
use std::sync::Arc;

use crate::base::Clock;
use crate::base::Wide;
use crate::base::option;
use crate::base::text::printable;
use crate::data::instance::{Access, Instance};
use crate::infer::count::{Grounded, MEMORY_LIMIT, ground};
use crate::infer::count::{Lists, Network};
use crate::logic::Circuit;
use crate::{Error, Monitor, Result, SoftStructure, Theory};

/// A ground theory in conjunctive normal form, whose weighted model count is Γ. It displays as a
/// DIMACS file.
///
/// Atoms that are certain, or that no grounding needs, have no variable. Comments name the atoms of
/// the others.
#[derive(Clone, Debug)]
pub struct Dimacs {
    network: Network,
    names: Vec<String>,
    /// By shape. Variables are numbered from 1: the positions, then any for the diagram's nodes.
    encodings: Vec<Encoding>,
}

#[derive(Clone, Debug)]
struct Encoding {
    clauses: Lists<i32>,
    extra: usize,
}

impl Dimacs {
    /// Grounds the theory. Fails if that takes more than 256 MiB, or if `monitor` asks to stop.
    pub fn new(
        theory: &Theory,
        structure: &dyn SoftStructure,
        monitor: Option<Arc<dyn Monitor>>,
    ) -> Result<Self> {
        let theory = &*theory.weighed();
        let instance = Instance::new(theory, structure, Access::Tabulate)?;
        let clock = Clock::new(&monitor);
        let resolved = instance.with_aliases_resolved(std::borrow::Cow::Borrowed(theory));
        let grounded = ground(
            &instance,
            &resolved.sentences.iter().collect::<Vec<_>>(),
            &clock,
        );
        clock.poll()?;
        let (network, atoms) = match grounded {
            Grounded::Whole { network, atoms, .. } => (network, atoms),
            Grounded::Impossible => return Ok(Self::contradiction()),
            Grounded::Part(_) => {
                let size = MEMORY_LIMIT >> 20;
                let message = format!(
                    "the ground theory passes the size limit: {size} MiB, and a circuit for each \
                     part"
                );
                return Err(Error::limit(message).help(format!(
                    "export some of the sentences with {}, or use fewer objects",
                    option("only")
                )));
            }
        };
        let names = atoms.into_iter().map(|atom| {
            let name = printable(&instance.show(atom.relation, &instance.args(atom)));
            if instance.categorical_key(atom).is_some() {
                name + ", if no earlier outcome of its categorical variable holds"
            } else {
                name
            }
        });
        Ok(Self {
            names: names.collect(),
            encodings: network.shapes.iter().map(Encoding::new).collect(),
            network,
        })
    }

    /// A variable that must be both true and false, since some counters refuse an empty clause.
    fn contradiction() -> Self {
        let (mut network, mut clauses) = (Network::default(), Lists::default());
        network.kinds.push(0);
        network.scopes.push([]);
        clauses.push([1]);
        clauses.push([-1]);
        Self {
            network,
            names: Vec::new(),
            encodings: vec![Encoding { clauses, extra: 1 }],
        }
    }
}

impl Encoding {
    /// One clause against each path to false, if those are few. Else a variable for each node,
    /// defined both ways so that the count stays the same.
    fn new(shape: &Circuit) -> Self {
        let mut paths = vec![1usize, 0];
        for node in &shape.nodes[2..] {
            paths.push(paths[node.next[0] as usize].saturating_add(paths[node.next[1] as usize]));
        }
        let (extra, mut clauses) = (shape.nodes.len() - 2, Lists::default());
        let unless = |position: u32, value: usize| (position as i32 + 1) * [1, -1][value];
        if paths[shape.root() as usize] <= (4 * extra).min(64) {
            let (mut open, mut clause) = (vec![(shape.root(), 0, None)], Vec::new());
            while let Some((node, depth, literal)) = open.pop() {
                clause.truncate(depth);
                clause.extend(literal);
                let decision = shape.nodes[node as usize];
                match node {
                    Circuit::FALSE => clauses.push(clause.iter().copied()),
                    Circuit::TRUE => {}
                    _ => open.extend([1, 0].map(|value| {
                        (
                            decision.next[value],
                            clause.len(),
                            Some(unless(decision.var, value)),
                        )
                    })),
                }
            }
            return Self { clauses, extra: 0 };
        }
        let width = shape.nodes[2..]
            .iter()
            .map(|node| node.var + 1)
            .max()
            .unwrap_or(0);
        let variable = |node: u32| (width + node - 1) as i32;
        for (node, decision) in (0..).zip(&shape.nodes).skip(2) {
            for (value, next) in decision.next.into_iter().enumerate() {
                let (other, own) = (unless(decision.var, value), variable(node));
                match next {
                    Circuit::FALSE => clauses.push([other, -own]),
                    Circuit::TRUE => clauses.push([other, own]),
                    _ => [1, -1]
                        .into_iter()
                        .for_each(|sign| clauses.push([other, sign * own, -sign * variable(next)])),
                }
            }
        }
        clauses.push([variable(shape.root())]);
        Self { clauses, extra }
    }
}

/// In decimal, even where an `f64` would underflow.
fn decimal(weight: Wide) -> String {
    match weight.to_f64() {
        plain if plain >= 1e-4 || weight.is_zero() => format!("{plain}"),
        plain if plain > 0.0 => format!("{plain:e}"),
        _ => {
            let power = weight.ln() / LN_10;
            format!("{}e{}", 10f64.powf(power - power.floor()), power.floor())
        }
    }
}

impl fmt::Display for Dimacs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let network = &self.network;
        let encodings = || {
            network
                .kinds
                .iter()
                .map(|&kind| &self.encodings[kind as usize])
        };
        let variables = network.coins() + encodings().map(|encoding| encoding.extra).sum::<usize>();
        let clauses: usize = encodings().map(|encoding| encoding.clauses.len()).sum();
        writeln!(f, "c t wmc\np cnf {variables} {clauses}")?;
        for (variable, (name, chance)) in (1..).zip(self.names.iter().zip(&network.chances)) {
            writeln!(f, "c atom {variable} {name}")?;
            writeln!(
                f,
                "c p weight {variable} {} 0\nc p weight -{variable} {} 0",
                decimal(chance.p),
                decimal(chance.q)
            )?;
        }
        for variable in network.coins() + 1..=variables {
            writeln!(f, "c p weight {variable} 1 0\nc p weight -{variable} 1 0")?;
        }
        let mut used = network.coins();
        for (constraint, encoding) in (0..).zip(encodings()) {
            let scope = network.scopes.get(constraint);
            for clause in 0..encoding.clauses.len() as u32 {
                for &literal in encoding.clauses.get(clause) {
                    let index = literal.unsigned_abs() as usize - 1;
                    let variable = scope
                        .get(index)
                        .map_or_else(|| used + index - scope.len(), |&coin| coin as usize);
                    write!(f, "{}{} ", if literal < 0 { "-" } else { "" }, variable + 1)?;
                }
                writeln!(f, "0")?;
            }
            used += encoding.extra;
        }
        Ok(())
    }
}
