//! Theories that fall apart by sets of objects, counted without being grounded.
//!
//! If every uncertain atom of every sentence mentions all the sentence's variables, groundings
//! share atoms only when they are about the same set of objects: a pair, say. All sets of one size
//! have the same ground theory, so it is compiled once, on stand-in objects, and the circuit is run
//! over the sets.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::Result;
use crate::base::{Chance, Wide};
use crate::base::{Clock, Meter};
use crate::data::instance::Instance;
use crate::ground::{Expander, Reader, break_sticks};
use crate::lang::theory::{Atom, Origin, Sentence};
use crate::logic::{Circuit, Effort, Lit, Prop, compile};
use crate::query::separate::splits_by_sets;
use crate::{Belief, Scale};

/// The most variables in a sentence, since each way to map them onto a set is grounded.
const VARIABLE_LIMIT: usize = 4;
/// With fewer sets of objects than this, a search of each is safer than one circuit for all.
const FEW_SETS: f64 = 32.0;
/// Below this, a result in `f64` may have lost terms to underflow.
const SMALLEST_PLAIN: f64 = 1e-250;

/// A set of objects in the abstract: the sort of each member, ascending.
type Sorts = Vec<usize>;

/// A variable of the circuit. Its arguments are members of the set.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Input {
    relation: usize,
    members: Vec<u32>,
    /// Whether it stands for the atom being listed, and not for its truth.
    listed: bool,
}

struct Block {
    sorts: Sorts,
    inputs: Vec<Input>,
    /// The inputs that are outcomes of one categorical variable.
    categoricals: Vec<Vec<usize>>,
    circuit: Circuit,
}

pub(crate) struct Sets<'a> {
    instance: &'a Instance<'a>,
    blocks: Vec<Block>,
}

/// Each way to make the sentence's variables the members of a set, all of them used.
fn placements(sentence: &Sentence) -> BTreeSet<(Sorts, Vec<u32>)> {
    let count = sentence.leading;
    let placement = |code: usize| {
        let object = |variable: usize| {
            (
                sentence.variables[variable].sort,
                code / count.pow(variable as u32) % count,
            )
        };
        let set: BTreeSet<_> = (0..count).map(object).collect();
        let members = (0..count)
            .map(|variable| set.range(..object(variable)).count() as u32)
            .collect();
        (set.iter().map(|&(sort, _)| sort).collect(), members)
    };
    (0..count.pow(count as u32)).map(placement).collect()
}

impl<'a> Sets<'a> {
    /// `None` if the sentences do not fall apart, or their data is so sparse that joins will do
    /// better. Compiling may take a quarter of the time that is left.
    pub fn new(instance: &'a Instance<'a>, sentences: &[&Sentence], clock: &Clock) -> Option<Self> {
        let sparse = |sentence: &Sentence| {
            let tables = sentence
                .atoms()
                .into_iter()
                .filter(|atom| {
                    !matches!(
                        instance.theory.relations[atom.relation].origin,
                        Origin::Bernoulli(_)
                    )
                })
                .map(|atom| &instance.tables[atom.relation]);
            tables
                .filter_map(|table| Some((table.sparse()?.offsets.len() as u64, table.cells())))
                .any(|(listed, cells)| cells > 1 << 23 && cells / 32 > listed)
        };
        if !sentences
            .iter()
            .any(|sentence| instance.assignments(sentence) >= FEW_SETS)
            || !sentences.iter().all(|sentence| {
                sentence.leading <= VARIABLE_LIMIT
                    && splits_by_sets(instance.theory, sentence)
                    && !sparse(sentence)
            })
        {
            return None;
        }
        let mut groundings: BTreeMap<Sorts, Vec<(&Sentence, Vec<u32>)>> = BTreeMap::new();
        for &sentence in sentences {
            for (sorts, members) in placements(sentence) {
                groundings
                    .entry(sorts)
                    .or_default()
                    .push((sentence, members));
            }
        }
        groundings.retain(|sorts, _| {
            sorts
                .chunk_by(|a, b| a == b)
                .all(|run| run.len() <= instance.size(run[0]))
        });
        let blocks = groundings.into_iter().map(|(sorts, groundings)| {
            Block::new(instance, sorts, &groundings, &clock.share(0.25))
        });
        Some(Self {
            instance,
            blocks: blocks.collect::<Option<_>>()?,
        })
    }

    /// The chance that the sets that were reached in time all hold, and whether that is all of
    /// them.
    pub fn count(&self, clock: &Clock) -> (Chance, bool) {
        let (mut chance, mut whole) = (Chance::TRUE, true);
        for block in &self.blocks {
            // A task takes the sets whose first member is in a range that does not depend on the
            // number of threads.
            let firsts = block
                .sorts
                .first()
                .map_or(1, |&sort| self.instance.size(sort));
            let stride = if block.sorts.len() > 1 {
                firsts.div_ceil(1 << 16)
            } else {
                1 << 10
            };
            let task = |task: usize| {
                let mut run = Run::new(self.instance, block, clock);
                let range = task * stride..firsts.min((task + 1) * stride);
                let finished = run.meter.look().and_then(|()| run.sets(range)).is_some();
                (run.chance, finished)
            };
            for (part, finished) in (0..firsts.div_ceil(stride))
                .into_par_iter()
                .map(task)
                .collect::<Vec<_>>()
            {
                (chance, whole) = (Chance::and(chance, part), whole && finished);
            }
        }
        (chance, whole || chance.p.is_zero())
    }
}

/// Reads every atom, known or not, as a variable.
struct Symbols<'a> {
    instance: &'a Instance<'a>,
    inputs: Vec<Input>,
    numbers: FxHashMap<Input, usize>,
    /// What must hold for the grounding in hand not to be skipped.
    premises: Vec<Lit>,
}

impl Reader for Symbols<'_> {
    fn atom(&mut self, prop: &mut Prop, atom: &Atom, args: &[u32], _guards: &[Lit]) -> Result<Lit> {
        let mut var = |listed: bool| {
            let input = Input {
                relation: atom.relation,
                members: args.to_vec(),
                listed,
            };
            prop.var(*self.numbers.entry(input).or_insert_with_key(|input| {
                self.inputs.push(input.clone());
                self.inputs.len() - 1
            }))
        };
        if self.instance.tables[atom.relation].skips() {
            self.premises.push(var(true));
        }
        Ok(var(false))
    }

    fn size(&self, _sort: usize) -> usize {
        unreachable!("a sentence that falls apart has no inner quantifier")
    }

    fn reads_all(&self) -> bool {
        true
    }
}

impl Block {
    fn new(
        instance: &Instance<'_>,
        sorts: Sorts,
        groundings: &[(&Sentence, Vec<u32>)],
        clock: &Clock,
    ) -> Option<Self> {
        let mut prop = Prop::default();
        let mut symbols = Symbols {
            instance,
            inputs: Vec::new(),
            numbers: FxHashMap::default(),
            premises: Vec::new(),
        };
        let mut parts = Vec::new();
        for (sentence, members) in groundings {
            let mut expander = Expander::new(sentence, members, &[], &mut prop, &mut symbols);
            let (guard, body) = (
                expander.expand(&sentence.guard).ok()?,
                expander.expand(&sentence.body).ok()?,
            );
            symbols.premises.push(guard);
            let premise = prop.and(std::mem::take(&mut symbols.premises));
            parts.push(prop.implies(premise, body));
        }
        let inputs = symbols.inputs;
        let mut categoricals: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (var, input) in inputs.iter().enumerate().filter(|(_, input)| !input.listed) {
            if let Some(categorical) = instance.theory.categorical_of(input.relation) {
                categoricals
                    .entry((categorical, &input.members))
                    .or_default()
                    .push(var);
            }
        }
        let categoricals: Vec<Vec<usize>> = categoricals
            .into_values()
            .map(|vars| vars.into_iter().rev().collect())
            .collect();
        let root = prop.and(parts);
        let roots = break_sticks(&mut prop, &[root], &categoricals);
        let rank = |var: usize| (&inputs[var].members, inputs[var].relation);
        let (bdd, edges) = compile(
            &prop,
            &roots,
            rank,
            Effort {
                smallest: true,
                clock: Some(clock),
                ..Effort::ANY
            },
        )
        .ok()?;
        Some(Self {
            sorts,
            circuit: Circuit::new(&bdd, &edges),
            inputs,
            categoricals,
        })
    }
}

/// One task's pass over sets of objects.
struct Run<'a> {
    instance: &'a Instance<'a>,
    block: &'a Block,
    meter: Meter<'a>,
    chance: Chance,
    set: Vec<u32>,
    args: Vec<u32>,
    beliefs: Vec<Belief>,
    /// Each input's chance and each node's, with their complements.
    coins: Vec<[f64; 2]>,
    values: Vec<[f64; 2]>,
}

impl<'a> Run<'a> {
    fn new(instance: &'a Instance<'a>, block: &'a Block, clock: &'a Clock) -> Self {
        let (set, args, beliefs, coins, values) = Default::default();
        Self {
            instance,
            block,
            meter: Meter::new(clock),
            chance: Chance::TRUE,
            set,
            args,
            beliefs,
            coins,
            values,
        }
    }

    /// Takes in every set that extends the present one with a member from `range`.
    fn sets(&mut self, range: std::ops::Range<usize>) -> Option<()> {
        let (sorts, depth) = (&self.block.sorts, self.set.len());
        if depth == sorts.len() {
            let chance = self.evaluate();
            self.chance = Chance::and(self.chance, chance);
            return self
                .meter
                .spend(self.block.circuit.nodes.len() + 2 * self.beliefs.len());
        }
        for object in range {
            self.set.push(object as u32);
            self.sets(match sorts.get(depth + 1) {
                Some(&next) if next == sorts[depth] => object + 1..self.instance.size(next),
                Some(&next) => 0..self.instance.size(next),
                None => 0..0,
            })?;
            self.set.pop();
        }
        Some(())
    }

    fn evaluate(&mut self) -> Chance {
        let Block {
            inputs,
            categoricals,
            circuit,
            ..
        } = self.block;
        self.beliefs.clear();
        for input in inputs {
            self.args.clear();
            self.args.extend(
                input
                    .members
                    .iter()
                    .map(|&member| self.set[member as usize]),
            );
            let belief = self.instance.belief(input.relation, &self.args);
            self.beliefs.push(
                belief
                    .filter(|_| !input.listed)
                    .unwrap_or(belief.is_some().into()),
            );
        }
        if let Some(chance) = categoricals
            .is_empty()
            .then(|| self.evaluate_plainly())
            .flatten()
        {
            return chance;
        }
        let mut chances: Vec<Chance> = self.beliefs.iter().map(|&belief| belief.into()).collect();
        for vars in categoricals {
            let atom = |&var: &usize| {
                let args: Vec<u32> = inputs[var]
                    .members
                    .iter()
                    .map(|&member| self.set[member as usize])
                    .collect();
                self.instance.atom(inputs[var].relation, &args)
            };
            let coins = self
                .instance
                .sticks(&vars.iter().map(atom).collect::<Vec<_>>());
            vars.iter()
                .zip(coins)
                .for_each(|(&var, coin)| chances[var] = coin);
        }
        circuit.chance(|var| chances[var], &mut Vec::new())
    }

    /// The circuit in `f64`, unless that underflows.
    fn evaluate_plainly(&mut self) -> Option<Chance> {
        self.coins.clear();
        for &Belief { value, scale } in &self.beliefs {
            self.coins.push(match scale {
                Scale::Probability => [value, 1.0 - value],
                Scale::Logit => {
                    let odds = (-value.abs()).exp();
                    let likelier = 1.0 / (1.0 + odds);
                    if value >= 0.0 {
                        [likelier, odds * likelier]
                    } else {
                        [odds * likelier, likelier]
                    }
                }
            });
        }
        let step = |var: usize, [low, high]: [[f64; 2]; 2]| {
            [0, 1].map(|side| self.coins[var][0] * high[side] + self.coins[var][1] * low[side])
        };
        let [p, q] = self
            .block
            .circuit
            .walk([[0.0, 1.0], [1.0, 0.0]], &mut self.values, step);
        let trusted = p.min(q) > SMALLEST_PLAIN
            || self.beliefs.iter().all(|belief| belief.certain().is_some());
        trusted.then(|| Chance {
            p: Wide::new(p),
            q: Wide::new(q),
        })
    }
}
