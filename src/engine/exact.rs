//! The exact loss −ln Γ and its gradient, for batches of logits: the semantic loss of Xu and others
//! (2018).
//!
//! Every variable of a circuit is taken as a coin with its logit. An outcome of a categorical
//! variable has the logarithm of its share as that logit, and a constraint lets just one be true,
//! so Γ differs from the circuit's chance by a known factor.

use rayon::prelude::*;

use super::Parts;
use super::vector::{Real, vectorised};
use crate::base::{Chance, Clock};
use crate::data::instance::{GroundAtom, Instance};
use crate::logic::Circuit;
use crate::{Belief, Error, Result};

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

pub(crate) struct Exact {
    /// By relation of the theory, where its stored atoms begin among the inputs; and one entry more
    /// for the end.
    pub starts: Vec<usize>,
    /// The first is the 0 of the variables that are no atoms, and so have a weight of 1 either way.
    pub constants: Vec<f64>,
    /// The inputs of each softmax that matters.
    categoricals: Vec<Vec<u32>>,
    pub blocks: Vec<Block>,
    /// How many variables are no atoms.
    auxiliary: usize,
}

impl Exact {
    /// It serves any beliefs of the instance's [shape](crate::data::instance::Shape).
    pub fn new(original: &Instance<'_>, clock: &Clock) -> Result<Self> {
        let (relations, weighed) = (original.theory.relations(), original.theory.weighed());
        let plain = weighed.without_nested_categoricals();
        let instance = original.under(&plain)?;
        let too_large = || {
            clock.poll().err().unwrap_or_else(|| {
                Error::limit(
                    "the theory has no small circuit on these objects, so the exact loss is out \
                     of reach",
                )
                .help("use the proxy loss, or fewer objects")
            })
        };
        let parts = Parts::new(&instance, false, clock)?.ok_or_else(too_large)?;
        if parts.contradictory
            || parts.forms.iter().any(|form| {
                form.circuit(clock)
                    .is_some_and(|circuit| circuit.root() == Circuit::FALSE)
            })
        {
            return Err(Error::theory(
                "no world on these objects satisfies the theory, so the exact loss is infinite",
            )
            .help("`congruo lint` examines a theory by itself"));
        }
        let mut starts = vec![0];
        relations
            .iter()
            .zip(&original.tables)
            .for_each(|(relation, table)| {
                starts.push(
                    starts[starts.len() - 1] + if relation.given { 0 } else { table.stored() },
                )
            });
        let input = |atom: GroundAtom| {
            let table = original
                .tables
                .get(atom.relation)
                .filter(|_| atom.relation < relations.len())?;
            Some(
                (starts[atom.relation]
                    + table
                        .sparse()
                        .map_or(Ok(atom.offset as usize), |sparse| {
                            sparse.offsets.binary_search(&atom.offset)
                        })
                        .ok()?) as u32,
            )
        };
        let block = |form: &super::Form| {
            Some(Block {
                circuit: form.circuit(clock)?.clone(),
                #[cfg(feature = "python")]
                smooth: form.smooth(clock).cloned(),
                vars: form.constraints.vars(),
                slots: Vec::new(),
            })
        };
        let mut blocks: Vec<Block> = parts
            .forms
            .iter()
            .map(block)
            .collect::<Option<_>>()
            .ok_or_else(too_large)?;
        let (mut constants, mut categoricals, mut auxiliary, inputs) =
            (vec![0.0], Vec::new(), 0, starts[relations.len()]);
        for (form, atoms) in (0..parts.len()).map(|part| parts.get(part)) {
            for atom in atoms {
                auxiliary += usize::from(atom.is_none());
                blocks[form].slots.push(atom.map_or(inputs as u32, |atom| {
                    input(atom).unwrap_or_else(|| {
                        constants.push(
                            instance
                                .belief(atom.relation, &instance.args(atom))
                                .map_or(0.0, Belief::logit),
                        );
                        (inputs + constants.len() - 1) as u32
                    })
                }));
                let Some(atom) = atom.filter(|&atom| {
                    input(atom).is_some() && original.theory.categorical_of(atom.relation).is_some()
                }) else {
                    continue;
                };
                let mut outcomes = original
                    .outcomes(atom)
                    .into_iter()
                    .filter_map(input)
                    .peekable();
                if outcomes.peek().copied() == input(atom) {
                    categoricals.push(outcomes.collect());
                }
            }
        }
        Ok(Self {
            starts,
            constants,
            categoricals,
            blocks,
            auxiliary,
        })
    }

    pub fn inputs(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    /// The inputs that an instance has.
    pub fn logits(&self, instance: &Instance<'_>) -> Vec<f64> {
        let of = |relation: usize| {
            let (table, is_categorical) = (
                &instance.tables[relation],
                instance.theory.categorical_of(relation).is_some(),
            );
            let beliefs = table
                .entries()
                .take(self.starts[relation + 1] - self.starts[relation])
                .map(|(_, value)| Belief {
                    value,
                    scale: table.scale,
                });
            beliefs.map(move |belief| {
                if is_categorical {
                    belief.ln(true)
                } else {
                    belief.logit()
                }
            })
        };
        (0..self.starts.len() - 1).flat_map(of).collect()
    }

    /// For `items` rows of inputs: each one's loss and, if they are wanted, its derivatives by
    /// them.
    pub fn evaluate(
        &self,
        logits: &[f64],
        items: usize,
        derivatives: bool,
    ) -> (Vec<f64>, Vec<f64>) {
        let (inputs, mut logits) = (self.inputs(), std::borrow::Cow::Borrowed(logits));
        let (mut losses, mut slopes) = (
            vec![0.0 - self.auxiliary as f64 * std::f64::consts::LN_2; items],
            vec![0.0; logits.len() * usize::from(derivatives)],
        );
        if !self.categoricals.is_empty() {
            logits
                .to_mut()
                .par_chunks_mut(inputs)
                .zip(&mut losses)
                .with_min_len(64)
                .for_each(|(row, loss)| {
                    *loss -= self
                        .categoricals
                        .iter()
                        .map(|categorical| to_shares(row, categorical))
                        .sum::<f64>()
                });
        }
        for block in &self.blocks {
            let (copies, each) = (
                block.slots.len() / block.vars,
                LANES * (TASK_NODES / block.circuit.nodes.len()).max(1),
            );
            let slots = |number: usize| {
                (
                    number / copies,
                    &block.slots[number % copies * block.vars..][..block.vars],
                )
            };
            let task = |task: usize| {
                let mut work = Work::new(block, derivatives);
                for first in (task * each..(items * copies).min((task + 1) * each)).step_by(LANES) {
                    let len = LANES.min(items * copies - first);
                    for (lane, (item, slots)) in (first..first + len).map(slots).enumerate() {
                        let row = &logits[item * inputs..][..inputs];
                        work.logits
                            .iter_mut()
                            .zip(slots)
                            .for_each(|(lanes, &slot)| {
                                lanes[lane] = *row
                                    .get(slot as usize)
                                    .unwrap_or_else(|| &self.constants[slot as usize - inputs])
                            });
                    }
                    work.run(len);
                }
                (work.losses, work.slopes)
            };
            for (task, (own, by_var)) in (0..(items * copies).div_ceil(each))
                .into_par_iter()
                .map(task)
                .collect::<Vec<_>>()
                .into_iter()
                .enumerate()
            {
                for (place, (item, slots)) in (task * each..task * each + own.len())
                    .map(slots)
                    .enumerate()
                {
                    losses[item] += own[place];
                    let lanes = by_var.iter().skip(place / LANES * block.vars);
                    slots
                        .iter()
                        .zip(lanes)
                        .filter(|(slot, _)| (**slot as usize) < inputs)
                        .for_each(|(&slot, lanes)| {
                            slopes[item * inputs + slot as usize] = lanes[place % LANES]
                        });
                }
            }
        }
        if !self.categoricals.is_empty() {
            slopes
                .par_chunks_mut(inputs)
                .zip(logits.par_chunks(inputs))
                .with_min_len(64)
                .for_each(|(slopes, row)| {
                    self.categoricals
                        .iter()
                        .for_each(|categorical| through_softmax(slopes, row, categorical))
                });
        }
        losses.iter_mut().for_each(|loss| *loss = loss.max(0.0));
        (losses, slopes)
    }
}

/// Makes the inputs of a softmax the logarithms of their shares, and gives the logarithm of the
/// categorical variable's factor.
fn to_shares(row: &mut [f64], categorical: &[u32]) -> f64 {
    let top = categorical
        .iter()
        .map(|&slot| row[slot as usize])
        .fold(f64::MIN, f64::max);
    let shifted = |logit: f64| if logit == top { 0.0 } else { logit - top };
    let total: f64 = categorical
        .iter()
        .map(|&slot| shifted(row[slot as usize]).exp())
        .sum();
    let normalise = |&slot: &u32| {
        row[slot as usize] = shifted(row[slot as usize]) - total.ln();
        row[slot as usize].exp().ln_1p()
    };
    categorical.iter().map(normalise).sum()
}

/// From the derivatives by the outcomes as coins to those by the inputs of their softmax.
fn through_softmax(slopes: &mut [f64], row: &[f64], categorical: &[u32]) {
    let marginal =
        |slopes: &[f64], slot: usize| Belief::from_logit(row[slot]).probability() - slopes[slot];
    let drawn: f64 = categorical
        .iter()
        .map(|&slot| marginal(slopes, slot as usize))
        .sum();
    categorical
        .iter()
        .map(|&slot| slot as usize)
        .for_each(|slot| slopes[slot] = row[slot].exp() * drawn - marginal(slopes, slot));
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
        let (mut below, logits, coins) = (
            vec![[0.0; LANES]; circuit.nodes.len()],
            vec![[0.0; LANES]; *vars],
            vec![[[0.0; LANES]; 2]; *vars],
        );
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
        for (number, node) in circuit.nodes.iter().enumerate().skip(2) {
            let ([no, yes], low, high) = (
                &coins[node.var as usize],
                below[node.next[0] as usize],
                below[node.next[1] as usize],
            );
            let mut own = [0.0; LANES];
            for lane in 0..LANES {
                own[lane] = yes[lane].madd::<FUSED>(high[lane], no[lane] * low[lane]);
            }
            below[number] = own;
        }
        let (chances, slopes) = (below[circuit.root() as usize], &mut self.slopes[first..]);
        above[circuit.root() as usize] = chances.map(|chance| -1.0 / chance.max(SMALLEST));
        for (number, node) in circuit
            .nodes
            .iter()
            .enumerate()
            .skip(2)
            .rev()
            .take_while(|_| self.derivatives)
        {
            let (own, [low, high]) = (
                std::mem::replace(&mut above[number], [0.0; LANES]),
                node.next.map(|next| next as usize),
            );
            let (mut slope, mut sides, [no, yes]) = (
                slopes[node.var as usize],
                [above[low], above[high]],
                &coins[node.var as usize],
            );
            let (when_false, when_true) = (&below[low], &below[high]);
            for lane in 0..LANES {
                slope[lane] =
                    own[lane].madd::<FUSED>(when_true[lane] - when_false[lane], slope[lane]);
                sides[0][lane] = own[lane].madd::<FUSED>(no[lane], sides[0][lane]);
                sides[1][lane] = own[lane].madd::<FUSED>(yes[lane], sides[1][lane]);
            }
            (slopes[node.var as usize], above[low], above[high]) = (slope, sides[0], sides[1]);
        }
        for (slope, [no, yes]) in slopes.iter_mut().zip(coins.iter()) {
            for lane in 0..LANES {
                slope[lane] *= no[lane] * yes[lane];
            }
        }
        chances
    }
}
