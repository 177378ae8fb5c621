//! Arithmetic circuits: a decision diagram laid out as straight-line code.
//!
//! Each gate is `belief × high + disbelief × low`. Nothing is subtracted, so an output keeps its relative precision
//! however small it is. The probability that a function fails is the output for its negation.

use super::{Bdd, Chance, Edge, Wide};

/// Its fields are slots; the disbelief's is one more than the belief's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gate {
    pub belief: u32,
    pub high: u32,
    pub low: u32,
}

/// Slots hold 0, 1, then each variable's belief and disbelief, then the gates in order.
#[derive(Clone, Debug)]
pub(crate) struct Circuit {
    pub vars: usize,
    pub gates: Vec<Gate>,
    /// One slot for each root.
    pub outputs: Vec<u32>,
}

impl Circuit {
    pub const ZERO: u32 = 0;
    pub const ONE: u32 = 1;

    /// The slot of a variable's belief.
    pub fn slot(var: usize) -> usize {
        2 + 2 * var
    }

    pub fn new(bdd: &Bdd, roots: &[Edge], vars: usize) -> Self {
        const UNUSED: u32 = u32::MAX;
        let mut slots = vec![UNUSED; 2 * bdd.len()];
        roots.iter().for_each(|root| slots[root.index()] = Self::ZERO);
        for index in (2..slots.len()).rev() {
            if let Some((_, high, low)) = bdd.split(Edge::from_index(index)).filter(|_| slots[index] != UNUSED) {
                (slots[high.index()], slots[low.index()]) = (Self::ZERO, Self::ZERO);
            }
        }
        (slots[Edge::TRUE.index()], slots[Edge::FALSE.index()]) = (Self::ONE, Self::ZERO);
        let mut gates = Vec::new();
        for index in 2..slots.len() {
            if let Some((var, high, low)) = bdd.split(Edge::from_index(index)).filter(|_| slots[index] != UNUSED) {
                let belief = Self::slot(var as usize) as u32;
                slots[index] = match (slots[high.index()], slots[low.index()]) {
                    (Self::ONE, Self::ZERO) => belief,
                    (Self::ZERO, Self::ONE) => belief + 1,
                    (high, low) => {
                        gates.push(Gate { belief, high, low });
                        (Self::slot(vars) + gates.len() - 1) as u32
                    }
                };
            }
        }
        Self { vars, gates, outputs: roots.iter().map(|root| slots[root.index()]).collect() }
    }

    pub fn slots(&self) -> usize {
        Self::slot(self.vars) + self.gates.len()
    }

    /// Every slot's value, one grounding at a time and with no underflow.
    pub fn evaluate(&self, chances: &[Chance]) -> Vec<Wide> {
        let mut values = Vec::with_capacity(self.slots());
        values.extend([Wide::ZERO, Wide::ONE]);
        values.extend(chances.iter().flat_map(|chance| [chance.p, chance.q]));
        for gate in &self.gates {
            let (belief, disbelief) = (values[gate.belief as usize], values[gate.belief as usize + 1]);
            values.push(belief * values[gate.high as usize] + disbelief * values[gate.low as usize]);
        }
        values
    }

    /// The chance of a function whose first two outputs are itself and its negation.
    pub fn chance(&self, values: &[Wide]) -> Chance {
        Chance { p: values[self.outputs[0] as usize], q: values[self.outputs[1] as usize] }
    }

    /// The derivative of −ln p by each variable's logit, for outputs as in [`Self::chance`]. Zero where p is.
    ///
    /// It goes back through the smaller of p and q, since the derivatives of the larger nearly cancel.
    pub fn gradient(&self, values: &[Wide]) -> Vec<f64> {
        let Chance { p, q } = self.chance(values);
        if p.is_zero() {
            return vec![0.0; self.vars];
        }
        let (output, sign) = if p < q { (self.outputs[0], -1.0) } else { (self.outputs[1], 1.0) };
        let mut adjoints = vec![Wide::ZERO; values.len()];
        adjoints[output as usize] = Wide::ONE / p;
        for (index, gate) in self.gates.iter().enumerate().rev() {
            let adjoint = adjoints[Self::slot(self.vars) + index];
            for (weight, branch) in [(gate.belief, gate.high), (gate.belief + 1, gate.low)] {
                let (weight, branch) = (weight as usize, branch as usize);
                adjoints[weight] = adjoints[weight] + adjoint * values[branch];
                adjoints[branch] = adjoints[branch] + adjoint * values[weight];
            }
        }
        (0..self.vars)
            .map(Self::slot)
            .map(|slot| {
                let slope = values[slot] * values[slot + 1];
                sign * ((adjoints[slot] * slope).to_f64() - (adjoints[slot + 1] * slope).to_f64())
            })
            .collect()
    }
}
