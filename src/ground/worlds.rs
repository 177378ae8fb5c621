//! Random worlds, 64 to a word, for the sentences whose derived atoms have no small circuit.
//!
//! An atom's values depend only on the seed and on the atom, so every grounding sees the same
//! worlds.

use std::collections::{BTreeSet, VecDeque};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustc_hash::FxHashMap;

use super::recursion::dependencies_first;
use super::{Grounder, Unfolding, too_large};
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
    /// Those of definitions are kept apart, since a recursion needs them until it ends.
    defined: FxHashMap<GroundAtom, Vec<u64>>,
    /// The atoms that the definitions so far have read.
    pub behind: BTreeSet<GroundAtom>,
    last_atoms: Vec<GroundAtom>,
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
        grounder.unfolding = Unfolding::Nothing;
        Self {
            instance,
            grounder,
            seed,
            words,
            edges: FxHashMap::default(),
            atoms: FxHashMap::default(),
            defined: FxHashMap::default(),
            behind: BTreeSet::new(),
            last_atoms: Vec::new(),
            work: 0,
        }
    }

    pub fn count(&self) -> usize {
        64 * self.words
    }

    /// The atoms of the last grounding, derived ones among them.
    pub fn last_atoms(&self) -> &[GroundAtom] {
        &self.last_atoms
    }

    /// The worlds in which an atom that is not derived is true.
    pub fn draw(&self, atom: GroundAtom) -> Vec<u64> {
        let instance = self.instance;
        let atom = instance.canonical(atom);
        let key = instance.categorical_key(atom).unwrap_or(atom);
        let chance = |atom: GroundAtom| instance.chance_of(atom).p.to_f64();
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
    fn draw_edges(&mut self, paths: &Paths) -> Result<()> {
        use rayon::prelude::*;

        if self.edges.contains_key(&paths.of) {
            return Ok(());
        }
        let graph = &paths.possible;
        if self.instance.open_definition(paths.of).is_some() {
            let mut edges = Vec::new();
            for a in 0..graph.component.len() as u32 {
                for &b in graph.next(a) {
                    edges.extend(self.values(self.instance.atom(paths.of, &[a, b]))?);
                }
            }
            self.edges.insert(paths.of, edges);
            return Ok(());
        }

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
        Ok(())
    }

    /// The worlds in which an atom whose definition is `body` is true.
    fn unfold(&mut self, body: &'a Sentence, atom: GroundAtom) -> Result<Vec<u64>> {
        let instance = self.instance;
        let is_done = |own| self.defined.contains_key(&own);
        let order = dependencies_first(instance, atom, true, KEPT_WORDS, is_done)?;

        for own in order.ok_or_else(|| too_large(body))? {
            let values = self.evaluate(body, &instance.args(own))?;
            self.behind.extend(&self.last_atoms);
            self.defined
                .insert(own, values.unwrap_or_else(|| vec![0; self.words]));
        }
        Ok(self.defined[&atom].clone())
    }

    fn values(&mut self, atom: GroundAtom) -> Result<Vec<u64>> {
        if let Some(values) = self.atoms.get(&atom).or(self.defined.get(&atom)) {
            return Ok(values.clone());
        }
        if let Some(definition) = self.instance.open_definition(atom.relation) {
            return self.unfold(&definition.sentence, atom);
        }
        if let Some(paths) = self.instance.open_paths(atom.relation) {
            self.draw_edges(paths)?;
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
        let values = self.atoms.entry(atom);
        Ok(values.or_insert_with(|| vec![0; self.words]).clone())
    }

    /// The worlds in which the sentence holds of `objects`; `None` if they are not one of its
    /// groundings.
    pub fn holding(&mut self, sentence: &'a Sentence, objects: &[u32]) -> Result<Option<Vec<u64>>> {
        if self.defined.len() * self.words > 4 * KEPT_WORDS {
            self.defined.clear();
        }
        self.evaluate(sentence, objects)
    }

    fn evaluate(&mut self, sentence: &'a Sentence, objects: &[u32]) -> Result<Option<Vec<u64>>> {
        self.grounder.clear();
        let Some(root) = self.grounder.ground(sentence, objects)? else {
            return Ok(None);
        };

        // A defined atom needs the grounder for its own body.
        let prop = std::mem::take(&mut self.grounder.prop);
        let read = self.grounder.atoms().to_vec();
        let atoms = read.iter().map(|&atom| self.values(atom));
        let atoms: Vec<Vec<u64>> = atoms.collect::<Result<_>>()?;
        self.last_atoms = read;

        let nodes = &prop.nodes()[..=root.node()];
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
