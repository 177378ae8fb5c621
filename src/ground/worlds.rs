//! Random worlds, 64 to a word, for the sentences whose paths have no small circuit.
//!
//! An atom's values depend only on the seed and on the atom, so every grounding sees the same
//! worlds.

use std::collections::VecDeque;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustc_hash::FxHashMap;

use super::Grounder;
use crate::Result;
use crate::data::instance::{GroundAtom, Instance, Paths};
use crate::lang::theory::Sentence;
use crate::logic::{Lit, Node};

/// The fewest and the most words of worlds, and how many words all the edges may take where there
/// is a choice.
const WORDS: [usize; 2] = [4, 64];
const EDGE_WORDS: usize = 1 << 20;
/// The most words that are kept of atoms, and of the ends of paths.
const KEPT_WORDS: usize = 1 << 22;

pub(crate) struct Worlds<'a> {
    instance: &'a Instance<'a>,
    grounder: Grounder<'a>,
    seed: u64,
    words: usize,
    /// By the relation of the edges, those of its possible graph in order.
    edges: FxHashMap<usize, Vec<u64>>,
    atoms: FxHashMap<GroundAtom, Vec<u64>>,
    /// About how many operations on words it has done.
    pub work: usize,
}

impl<'a> Worlds<'a> {
    pub fn new(instance: &'a Instance<'a>, seed: u64) -> Self {
        let edges = instance
            .paths
            .values()
            .filter(|paths| paths.is_open)
            .map(|paths| paths.possible.targets.len())
            .max();
        let words = (EDGE_WORDS / edges.unwrap_or(1).max(1)).clamp(WORDS[0], WORDS[1]);
        let mut grounder = Grounder::new(instance);
        grounder.follows_paths = false;
        Self {
            instance,
            grounder,
            seed,
            words,
            edges: FxHashMap::default(),
            atoms: FxHashMap::default(),
            work: 0,
        }
    }

    pub fn count(&self) -> usize {
        64 * self.words
    }

    /// The atoms of the last grounding, a closure's among them.
    pub fn last_atoms(&self) -> &[GroundAtom] {
        self.grounder.atoms()
    }

    /// The worlds in which an atom that is no closure's is true.
    pub fn draw(&self, atom: GroundAtom) -> Vec<u64> {
        let instance = self.instance;
        let atom = instance.canonical(atom);
        let key = instance.categorical_key(atom).unwrap_or(atom);
        let chance = |atom: GroundAtom| {
            instance
                .chance(atom.relation, &instance.args(atom))
                .p
                .to_f64()
        };
        let low: f64 = instance
            .outcomes(atom)
            .into_iter()
            .take_while(|&outcome| outcome != atom)
            .map(chance)
            .sum();
        let range = (low * 2f64.powi(32)) as u64..((low + chance(atom)) * 2f64.powi(32)) as u64;
        let mut seed = [0; 32];
        seed.copy_from_slice(
            [self.seed, key.relation as u64, key.offset, 0]
                .map(u64::to_le_bytes)
                .as_flattened(),
        );
        let mut random = ChaCha8Rng::from_seed(seed);
        (0..self.words)
            .map(|_| {
                (0..64).fold(0, |word, bit| {
                    word | u64::from(range.contains(&random.random::<u32>().into())) << bit
                })
            })
            .collect()
    }

    /// By object, the worlds in which a path leads to it from `from`. For `cycles`, only within its
    /// component.
    fn reach(&mut self, paths: &Paths, from: u32, cycles: bool) -> FxHashMap<u32, Vec<u64>> {
        self.draw_edges(paths);
        let graph = &paths.possible;
        let words = self.words;
        let edges = &self.edges[&paths.of];
        let mut reached = FxHashMap::<u32, Vec<u64>>::default();

        // The worlds in which each waiting object has been reached since its edges were last
        // followed.
        let mut queue = VecDeque::from([from]);
        let mut news = FxHashMap::from_iter([(from, vec![u64::MAX; words])]);
        while let Some((object, fresh)) = queue
            .pop_front()
            .and_then(|object| news.remove_entry(&object))
        {
            self.work += graph.edges(object).len() * (words + 32);
            for (edge, next) in graph
                .edges(object)
                .map(|edge| (edge, graph.targets[edge]))
                .filter(|&(_, next)| {
                    !cycles || graph.component[next as usize] == graph.component[from as usize]
                })
            {
                let known = reached.entry(next).or_insert_with(|| vec![0; words]);
                let present = &edges[edge * words..][..words];
                if (0..words).any(|word| fresh[word] & present[word] & !known[word] != 0) {
                    let waiting = news.entry(next).or_insert_with(|| {
                        queue.push_back(next);
                        vec![0; words]
                    });
                    for word in 0..words {
                        waiting[word] |= fresh[word] & present[word] & !known[word];
                        known[word] |= waiting[word];
                    }
                }
            }
        }
        reached
    }

    /// Draws, once, the worlds in which each possible edge is present.
    fn draw_edges(&mut self, paths: &Paths) {
        use rayon::prelude::*;

        if self.edges.contains_key(&paths.of) {
            return;
        }
        let graph = &paths.possible;
        let worlds = &*self;
        let row = |a: u32| {
            graph
                .next(a)
                .iter()
                .flat_map(move |&b| worlds.draw(worlds.instance.atom(paths.of, &[a, b])))
        };
        let edges = (0..graph.component.len() as u32)
            .into_par_iter()
            .flat_map_iter(row)
            .collect();
        self.edges.insert(paths.of, edges);
    }

    fn values(&mut self, atom: GroundAtom) -> Vec<u64> {
        if let Some(values) = self.atoms.get(&atom) {
            return values.clone();
        }
        if self.atoms.len() * self.words > KEPT_WORDS {
            self.atoms.clear();
        }
        let instance = self.instance;
        let args = self.instance.args(atom);
        match instance.open_paths(atom.relation) {
            Some(paths) if args.len() == 1 => {
                let back = self.reach(paths, args[0], true).remove(&args[0]);
                self.atoms.extend(back.map(|values| (atom, values)));
            }
            Some(paths) => {
                let reached = self.reach(paths, args[0], false);
                self.atoms.extend(
                    reached
                        .into_iter()
                        .map(|(to, values)| (instance.atom(atom.relation, &[args[0], to]), values)),
                );
            }
            None => {
                self.work += 2 * self.count();
                self.atoms.insert(atom, self.draw(atom));
            }
        }
        self.atoms
            .entry(atom)
            .or_insert_with(|| vec![0; self.words])
            .clone()
    }

    /// The worlds in which the sentence holds of `objects`; `None` if they are not one of its
    /// groundings.
    pub fn holding(&mut self, sentence: &'a Sentence, objects: &[u32]) -> Result<Option<Vec<u64>>> {
        self.grounder.clear();
        let Some(root) = self.grounder.ground(sentence, objects)? else {
            return Ok(None);
        };
        let atoms: Vec<Vec<u64>> = (0..self.grounder.atoms().len())
            .map(|var| self.values(self.grounder.atoms()[var]))
            .collect();
        let nodes = &self.grounder.prop.nodes()[..=root.node()];
        self.work += self.words * nodes.len() * 4 + 1000;
        let mut values = Vec::with_capacity(nodes.len());
        let in_word = |word: usize| {
            let signed = |values: &[u64], lit: &Lit| {
                if lit.is_negated() {
                    !values[lit.node()]
                } else {
                    values[lit.node()]
                }
            };
            values.clear();
            for node in nodes {
                let parts = || node.parts().iter().map(|part| signed(&values, part));
                values.push(match *node {
                    Node::Var(var) => atoms[var as usize][word],
                    Node::True | Node::And(_) => parts().fold(u64::MAX, |all, part| all & part),
                    Node::Xor(_) => parts().fold(0, |odd, part| odd ^ part),
                    Node::Count { least, most, .. } => (0..64)
                        .filter(|bit| {
                            (least..=most)
                                .contains(&parts().filter(|part| part >> bit & 1 == 1).count())
                        })
                        .fold(0, |word, bit| word | 1 << bit),
                });
            }
            signed(&values, &root)
        };
        Ok(Some((0..self.words).map(in_word).collect()))
    }
}
