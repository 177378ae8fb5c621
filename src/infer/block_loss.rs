//! The exact loss of parts that share one decision diagram, and its gradient, a part to a vector lane.

use rayon::prelude::*;

use super::ConstraintForm;
use super::logits::logit_at;
use crate::base::{Chance, Clock, Doubled};
use crate::engine::{Real, vectorised};
use crate::logic::Circuit;

const LANES: usize = 16;
type Lanes = [f64; LANES];
/// About how many nodes one task evaluates, in each lane.
const TASK_NODES: usize = 1 << 12;
/// Below this, a chance in `f64` may have lost terms to underflow.
const SMALLEST: f64 = 1e-250;

/// The parts of one form.
pub(crate) struct Block {
    circuit: Circuit,
    #[cfg(feature = "python")]
    pub smooth: Option<Circuit>,
    pub vars: usize,
    /// For each part in turn, the place of each variable's logit: among the inputs, or past them
    /// among the constants.
    pub slots: Vec<u32>,
}

impl Block {
    #[cfg_attr(not(feature = "python"), expect(unused_variables))]
    pub(super) fn new(
        form: &ConstraintForm,
        circuit: &Circuit,
        slots: Vec<u32>,
        clock: &Clock,
    ) -> Self {
        Self {
            circuit: circuit.clone(),
            #[cfg(feature = "python")]
            smooth: form.smooth(clock).cloned(),
            vars: form.constraints.vars(),
            slots,
        }
    }

    /// How many nodes one item takes.
    pub(super) fn nodes(&self) -> usize {
        self.circuit.nodes.len() * self.slots.len() / self.vars.max(1)
    }

    /// The weight of all its parts for one item, given each slot's weight when false and when true.
    pub(super) fn doubled_weight(&self, weights: &[[Doubled; 2]]) -> Doubled {
        let mut values = Vec::new();
        self.slots
            .chunks(self.vars)
            .fold(Doubled::ONE, |all, slots| {
                let of = |var: usize| weights[slots[var] as usize];
                all * self.circuit.fold(true, of, &mut values)
            })
    }

    /// Evaluates every part for every item. The results are added in order, whatever
    /// the number of threads.
    pub(super) fn evaluate(
        &self,
        logits: &[f64],
        inputs: usize,
        constants: &[f64],
        derivatives: bool,
        losses: &mut [f64],
        slopes: &mut [f64],
    ) {
        let copies = self.slots.len() / self.vars;
        let total = losses.len() * copies;
        let per_task = LANES * (TASK_NODES / self.circuit.nodes.len()).max(1);
        let item_and_slots = |number: usize| {
            let slots = &self.slots[number % copies * self.vars..][..self.vars];
            (number / copies, slots)
        };

        let run = |task: usize| {
            let mut work = Work::new(self, derivatives);
            for first in (task * per_task..total.min((task + 1) * per_task)).step_by(LANES) {
                let len = LANES.min(total - first);
                for (lane, (item, slots)) in (first..first + len).map(item_and_slots).enumerate() {
                    let row = &logits[item * inputs..][..inputs];
                    for (lanes, &slot) in work.logits.iter_mut().zip(slots) {
                        lanes[lane] = logit_at(row, constants, slot);
                    }
                }
                work.run(len);
            }
            (work.losses, work.slopes)
        };
        let results: Vec<_> = (0..total.div_ceil(per_task))
            .into_par_iter()
            .map(run)
            .collect();

        for (task, (by_part, by_var)) in results.into_iter().enumerate() {
            for (place, loss) in by_part.into_iter().enumerate() {
                let (item, slots) = item_and_slots(task * per_task + place);
                losses[item] += loss;

                // No two parts share an atom, so each derivative is written once.
                let lanes = by_var.iter().skip(place / LANES * self.vars);
                for (&slot, lanes) in slots.iter().zip(lanes) {
                    if (slot as usize) < inputs {
                        slopes[item * inputs + slot as usize] = lanes[place % LANES];
                    }
                }
            }
        }
    }
}

/// One task's passes over a block, a part to a lane.
struct Work<'a> {
    circuit: &'a Circuit,
    derivatives: bool,
    logits: Vec<Lanes>,
    coins: Vec<[Lanes; 2]>,
    below: Vec<Lanes>,
    above: Vec<Lanes>,
    /// By part, and by pass and variable.
    losses: Vec<f64>,
    slopes: Vec<Lanes>,
}

impl<'a> Work<'a> {
    fn new(Block { circuit, vars, .. }: &'a Block, derivatives: bool) -> Self {
        let mut below = vec![[0.0; LANES]; circuit.nodes.len()];
        let logits = vec![[0.0; LANES]; *vars];
        let coins = vec![[[0.0; LANES]; 2]; *vars];
        let above = below.clone();
        below[Circuit::TRUE as usize] = [1.0; LANES];
        Self {
            circuit,
            derivatives,
            logits,
            coins,
            below,
            above,
            losses: Vec::new(),
            slopes: Vec::new(),
        }
    }

    fn run(&mut self, len: usize) {
        let first = self.slopes.len();
        self.slopes.resize(
            first + self.logits.len() * usize::from(self.derivatives),
            [0.0; LANES],
        );
        let chances = vectorised!(pulp::Arch::new(), |FUSED| self.sweep::<FUSED>(first));
        for (lane, &chance) in chances[..len].iter().enumerate() {
            if chance > SMALLEST {
                self.losses.push(-chance.ln());
                continue;
            }

            // The lane may have underflowed, so it is recomputed with an unbounded exponent.
            let coins: Vec<Chance> = self
                .logits
                .iter()
                .map(|lanes| Chance::from_logit(lanes[lane]))
                .collect();
            self.losses.push(
                self.circuit
                    .chance(|var| coins[var], &mut Vec::new())
                    .loss(),
            );
            self.slopes[first..]
                .iter_mut()
                .zip(self.circuit.gradient(&coins))
                .for_each(|(lanes, slope)| lanes[lane] = slope);
        }
    }

    #[inline(always)]
    fn sweep<const FUSED: bool>(&mut self, first: usize) -> Lanes {
        let Self {
            circuit,
            logits,
            coins,
            below,
            above,
            ..
        } = self;
        for ([no, yes], logits) in coins.iter_mut().zip(logits.iter()) {
            for lane in 0..LANES {
                (yes[lane], no[lane]) = logits[lane].sigmoid::<FUSED>();
            }
        }

        // Upwards: the chance that each node is true.
        for (number, node) in circuit.nodes.iter().enumerate().skip(2) {
            let [no, yes] = &coins[node.var as usize];
            let low = below[node.next[0] as usize];
            let high = below[node.next[1] as usize];
            let mut own = [0.0; LANES];
            for lane in 0..LANES {
                own[lane] = yes[lane].madd::<FUSED>(high[lane], no[lane] * low[lane]);
            }
            below[number] = own;
        }

        // Downwards: the derivative of the loss by each node, and so by each chance.
        let chances = below[circuit.root() as usize];
        let slopes = &mut self.slopes[first..];
        above[circuit.root() as usize] = chances.map(|chance| -1.0 / chance.max(SMALLEST));
        for (number, node) in circuit
            .nodes
            .iter()
            .enumerate()
            .skip(2)
            .rev()
            .take_while(|_| self.derivatives)
        {
            let own = std::mem::replace(&mut above[number], [0.0; LANES]);
            let [low, high] = node.next.map(|next| next as usize);
            let mut slope = slopes[node.var as usize];
            let mut sides = [above[low], above[high]];
            let [no, yes] = &coins[node.var as usize];
            let when_false = &below[low];
            let when_true = &below[high];
            for lane in 0..LANES {
                slope[lane] =
                    own[lane].madd::<FUSED>(when_true[lane] - when_false[lane], slope[lane]);
                sides[0][lane] = own[lane].madd::<FUSED>(no[lane], sides[0][lane]);
                sides[1][lane] = own[lane].madd::<FUSED>(yes[lane], sides[1][lane]);
            }
            (slopes[node.var as usize], above[low], above[high]) = (slope, sides[0], sides[1]);
        }

        // From the chances to their logits.
        for (slope, [no, yes]) in slopes.iter_mut().zip(coins.iter()) {
            for lane in 0..LANES {
                slope[lane] *= no[lane] * yes[lane];
            }
        }
        chances
    }
}
