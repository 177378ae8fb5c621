//! Numbers the independent coins behind ground atoms, as they are met.
//!
//! A draw of k possible outcomes is k − 1 coins, by stick-breaking: an outcome is true when its
//! coin is the first true one, and the last outcome when none is.

use rustc_hash::FxHashMap;

use super::network::Objects;
use crate::base::Chance;
use crate::data::instance::{GroundAtom, Instance};

/// The most atoms, over all relations, that are looked up in arrays and not by hashing.
const DENSE_LIMIT: u64 = 1 << 23;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Meaning {
    Certain(bool),
    Skipped,
    /// The `rank` coins from `first` on are false and, unless it is the `last` outcome, the next is
    /// true.
    Outcome {
        first: u32,
        rank: u32,
        last: bool,
    },
}

pub(crate) struct Coins<'a> {
    instance: &'a Instance<'a>,
    /// By relation; empty for those that are hashed.
    dense: Vec<Vec<Option<Meaning>>>,
    hashed: FxHashMap<GroundAtom, Meaning>,
    pub chances: Vec<Chance>,
    pub objects: Vec<Objects>,
    pub atoms: Vec<GroundAtom>,
}

impl<'a> Coins<'a> {
    pub fn new(instance: &'a Instance<'a>) -> Self {
        let mut room = DENSE_LIMIT;
        let dense = instance.tables.iter().map(|table| {
            let cells = if table.sparse().is_none() && table.cells() <= room {
                table.cells()
            } else {
                0
            };
            room -= cells;
            vec![None; cells as usize]
        });
        let (hashed, chances, objects, atoms) = Default::default();
        Self {
            instance,
            dense: dense.collect(),
            hashed,
            chances,
            objects,
            atoms,
        }
    }

    pub fn bytes(&self) -> usize {
        self.chances.len() * size_of::<(Chance, Objects, GroundAtom)>()
            + self.hashed.capacity() * 32
    }

    #[inline]
    pub fn meaning(&mut self, relation: usize, args: &[u32]) -> Meaning {
        let atom = self.instance.atom(relation, args);
        match self.dense[relation].get(atom.offset as usize) {
            Some(&Some(meaning)) => meaning,
            _ => self.look_up(atom, args),
        }
    }

    fn look_up(&mut self, atom: GroundAtom, args: &[u32]) -> Meaning {
        let instance = self.instance;
        let Some(belief) = instance.belief(atom.relation, args) else {
            return Meaning::Skipped;
        };
        if let Some(truth) = belief.certain() {
            return Meaning::Certain(truth);
        } else if let Some(&meaning) = self.hashed.get(&atom) {
            return meaning;
        }
        let first = self.chances.len() as u32;
        let mut outcomes = instance.outcomes(atom);
        let mut meaning = Meaning::Outcome {
            first,
            rank: 0,
            last: false,
        };
        if outcomes.is_empty() {
            self.chances.push(belief.into());
            self.atoms.push(atom);
            self.store(atom, meaning);
        } else {
            outcomes.retain(|&o| {
                o == atom || !instance.chance(o.relation, &instance.args(o)).p.is_zero()
            });
            self.chances
                .extend(&instance.sticks(&outcomes)[..outcomes.len() - 1]);
            self.atoms.extend(&outcomes[..outcomes.len() - 1]);
            for (rank, &outcome) in outcomes.iter().enumerate() {
                let its = Meaning::Outcome {
                    first,
                    rank: rank as u32,
                    last: rank + 1 == outcomes.len(),
                };
                self.store(outcome, its);
                meaning = if outcome == atom { its } else { meaning };
            }
        }
        let objects =
            std::array::from_fn(|position| args.get(position).copied().unwrap_or(u32::MAX));
        self.objects.resize(self.chances.len(), objects);
        meaning
    }

    fn store(&mut self, atom: GroundAtom, meaning: Meaning) {
        match self.dense[atom.relation].get_mut(atom.offset as usize) {
            Some(slot) => *slot = Some(meaning),
            None => drop(self.hashed.insert(atom, meaning)),
        }
    }
}
