//! Grounds sentences into a [`Network`].
//!
//! A grounding is split at its outermost conjunctions, and each form of conjunct is compiled once.
//! Without inner quantifiers a grounding is fixed by which of its atoms coincide or are certain, so
//! each such outline is grounded once and then copied.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::coins::{Coins, Meaning};
use super::network::{Lists, Network};
use crate::base::{Clock, Meter};
use crate::data::instance::{GroundAtom, Instance};
use crate::ground::Grounder;
use crate::lang::theory::{Atom, Formula, Sentence, Term};
use crate::logic::{Circuit, Edge, Effort, Lit, Node, Prop, compile};
use crate::query::each_candidate;

/// The most bytes that the ground theory may take.
pub(crate) const MEMORY_LIMIT: usize = 256 << 20;

pub(crate) enum Grounded {
    /// Some grounding cannot hold.
    Impossible,
    Whole {
        network: Network,
        /// The most groundings that read one coin.
        degree: u32,
        /// By coin.
        atoms: Vec<GroundAtom>,
    },
    /// The groundings that fitted the limits.
    Part(Network),
}

enum Halt {
    Impossible,
    Limit,
}

/// A conjunct's shape and the local variable at each position, or its constant value.
type Compiled = Result<(u32, Vec<u32>), bool>;

/// A grounding's constraints: each one's shape, and its coins as an atom of the sentence and a rank
/// in its draw.
type Template = Vec<(u32, Vec<(u32, u32)>)>;

struct Builder<'a> {
    instance: &'a Instance<'a>,
    clock: &'a Clock,
    meter: Meter<'a>,
    coins: Coins<'a>,
    shapes: Vec<Circuit>,
    compiled: FxHashMap<Vec<u32>, Compiled>,
    kinds: Vec<u32>,
    scopes: Lists<u32>,
    /// For each coin, how many groundings read it, and the last of them.
    reads: Vec<(u32, u32)>,
    /// The size of shapes, templates and their keys.
    bytes: usize,
}

pub(crate) fn ground(instance: &Instance<'_>, sentences: &[&Sentence], clock: &Clock) -> Grounded {
    let mut builder = Builder {
        instance,
        clock,
        meter: Meter::new(clock),
        coins: Coins::new(instance),
        shapes: Vec::new(),
        compiled: FxHashMap::default(),
        kinds: Vec::new(),
        scopes: Lists::default(),
        reads: Vec::new(),
        bytes: 0,
    };
    // The short sentences go first, so that a long one cannot crowd them out.
    let mut sentences = sentences.to_vec();
    sentences.sort_by_key(|sentence| sentence.variables.len());
    let mut whole = true;
    for sentence in sentences {
        match builder.sentence(sentence) {
            Ok(()) => {}
            Err(Halt::Impossible) => return Grounded::Impossible,
            Err(Halt::Limit) => whole = false,
        }
        if !whole && clock.expired() {
            break;
        }
    }
    let Builder {
        coins:
            Coins {
                chances,
                objects,
                atoms,
                ..
            },
        shapes,
        kinds,
        scopes,
        reads,
        ..
    } = builder;
    let network = Network {
        shapes: Arc::new(shapes),
        chances,
        objects,
        kinds,
        scopes,
    };
    let degree = reads.iter().map(|&(count, _)| count).fold(1, u32::max);
    if whole {
        Grounded::Whole {
            network,
            degree,
            atoms,
        }
    } else {
        Grounded::Part(network)
    }
}

impl Builder<'_> {
    fn sentence(&mut self, sentence: &Sentence) -> Result<(), Halt> {
        let instance = self.instance;
        let mut grounder = Grounder::new(instance);
        let mut outline = Outline::new(sentence).filter(|_| !instance.reads_derived(sentence));
        let mut templates: FxHashMap<Vec<u32>, Template> = FxHashMap::default();
        let mut add = |objects: &[u32]| {
            let start = self.kinds.len() as u32;
            match &mut outline {
                None => self.grounding(&mut grounder, sentence, objects)?,
                Some(outline) => {
                    outline.read(&mut self.coins, objects, &instance.constants);
                    if let Some(template) = templates.get(&outline.key) {
                        for (kind, slots) in template {
                            self.kinds.push(*kind);
                            self.scopes.push(
                                slots
                                    .iter()
                                    .map(|&(atom, rank)| outline.firsts[atom as usize] + rank),
                            );
                        }
                    } else {
                        self.grounding(&mut grounder, sentence, objects)?;
                        templates.insert(outline.key.clone(), self.template(outline, start));
                    }
                }
            }
            self.account(start)
        };
        let mut outcome = Ok(());
        each_candidate(instance, sentence, &mut |objects| {
            outcome = add(objects);
            outcome.is_ok()
        });
        outcome
    }

    /// The constraints from `start` on, in terms of the outline's atoms.
    fn template(&mut self, outline: &Outline<'_>, start: u32) -> Template {
        let slot = |&coin: &u32| {
            let firsts = outline
                .firsts
                .iter()
                .zip(0..)
                .filter(|&(&first, _)| first <= coin);
            firsts
                .map(|(first, atom)| (atom, coin - first))
                .min_by_key(|&(_, rank)| rank)
                .unwrap_or_default()
        };
        let constraint = |c: u32| {
            (
                self.kinds[c as usize],
                self.scopes.get(c).iter().map(slot).collect(),
            )
        };
        let template: Template = (start..self.kinds.len() as u32).map(constraint).collect();
        self.bytes += 96
            + 4 * outline.key.len()
            + template
                .iter()
                .map(|(_, s)| 48 + 8 * s.len())
                .sum::<usize>();
        template
    }

    /// Counts the reads of the grounding whose constraints begin at `start`, and checks the limits.
    fn account(&mut self, start: u32) -> Result<(), Halt> {
        self.reads.resize(self.coins.chances.len(), (0, u32::MAX));
        let mut steps = 4;
        for constraint in start..self.kinds.len() as u32 {
            for &coin in self.scopes.get(constraint) {
                let (count, last) = &mut self.reads[coin as usize];
                (*count, *last) = (*count + u32::from(*last != start), start);
                steps += 1;
            }
        }
        self.spend(steps)
    }

    fn spend(&mut self, steps: usize) -> Result<(), Halt> {
        let bytes =
            self.bytes + self.coins.bytes() + 8 * self.kinds.len() + 4 * self.scopes.items.len();
        self.meter
            .spend(steps)
            .filter(|()| bytes <= MEMORY_LIMIT)
            .ok_or(Halt::Limit)
    }

    fn grounding<'s>(
        &mut self,
        grounder: &mut Grounder<'s>,
        sentence: &'s Sentence,
        objects: &[u32],
    ) -> Result<(), Halt> {
        grounder.clear();
        let root = grounder
            .ground(sentence, objects)
            .map_err(|_| Halt::Limit)?
            .unwrap_or(Lit::TRUE);
        // An inner quantifier may have read many atoms, even if all were certain.
        let inner = sentence.variables[sentence.leading..]
            .iter()
            .map(|variable| self.instance.size(variable.sort));
        self.spend(inner.fold(16, usize::saturating_mul).min(1 << 20))?;
        for conjunct in grounder.prop.conjuncts(root) {
            let mut local = Local::default();
            let root = local.copy(grounder, conjunct, self.instance, &mut self.coins);
            let key = local.key(root);
            self.spend(key.len())?;
            let compiled = match self.compiled.get(&key) {
                Some(compiled) => compiled,
                None => {
                    let compiled = self.compile(&local, root, objects)?;
                    self.bytes += 96 + 8 * key.len();
                    self.compiled.entry(key).or_insert(compiled)
                }
            };
            match compiled {
                Ok((kind, vars)) => {
                    self.kinds.push(*kind);
                    self.scopes
                        .push(vars.iter().map(|&var| local.coins[var as usize]));
                }
                Err(true) => {}
                Err(false) => return Err(Halt::Impossible),
            }
        }
        Ok(())
    }

    fn compile(&mut self, local: &Local, root: Lit, leading: &[u32]) -> Result<Compiled, Halt> {
        let inner_object = |var: usize| {
            let coin = local.coins[var];
            (
                self.coins.objects[coin as usize]
                    .into_iter()
                    .find(|object| !leading.contains(object)),
                coin,
            )
        };
        let (bdd, edges) = compile(
            &local.prop,
            &[root],
            inner_object,
            Effort {
                clock: Some(self.clock),
                ..Effort::ANY
            },
        )
        .map_err(|_| Halt::Limit)?;
        self.spend(16 * bdd.len())?;
        if bdd.split(edges[0]).is_none() {
            return Ok(Err(edges[0] == Edge::TRUE));
        }
        let (shape, vars) = Circuit::compact(&bdd, edges[0]);
        self.bytes += size_of_val(&shape.nodes[..]);
        self.shapes.push(shape);
        Ok(Ok((self.shapes.len() as u32 - 1, vars)))
    }
}

/// One conjunct over coins, which are numbered in the order that it meets them.
#[derive(Default)]
struct Local {
    prop: Prop,
    coins: Vec<u32>,
    vars: FxHashMap<u32, usize>,
    copies: FxHashMap<usize, Lit>,
}

impl Local {
    fn copy(
        &mut self,
        from: &Grounder<'_>,
        lit: Lit,
        instance: &Instance<'_>,
        coins: &mut Coins<'_>,
    ) -> Lit {
        if let Some(copy) = self.copies.get(&lit.node()) {
            return copy.flip(lit.is_negated());
        }
        let node = &from.prop.nodes()[lit.node()];
        let parts: Vec<Lit> = node
            .parts()
            .iter()
            .map(|&part| self.copy(from, part, instance, coins))
            .collect();
        let copy = match *node {
            Node::True => Lit::TRUE,
            Node::And(_) => self.prop.and(parts),
            Node::Xor(_) => self.prop.xor(parts[0], parts[1]),
            Node::Count { least, most, .. } => self.prop.count((least, most), parts),
            Node::Var(var) => {
                let atom = from.atoms()[var as usize];
                match coins.meaning(atom.relation, &instance.args(atom)) {
                    Meaning::Outcome { first, rank, last } => {
                        let sticks = (0..rank + u32::from(!last))
                            .map(|t| self.coin(first + t).flip(t < rank));
                        let sticks = sticks.collect();
                        self.prop.and(sticks)
                    }
                    meaning => Lit::from(meaning == Meaning::Certain(true)),
                }
            }
        };
        self.copies.insert(lit.node(), copy);
        copy.flip(lit.is_negated())
    }

    fn coin(&mut self, coin: u32) -> Lit {
        let var = *self.vars.entry(coin).or_insert_with(|| {
            self.coins.push(coin);
            self.coins.len() - 1
        });
        self.prop.var(var)
    }

    /// The formula as numbers, equal for conjuncts of one form.
    fn key(&self, root: Lit) -> Vec<u32> {
        let code = |lit: &Lit| 2 * lit.node() as u32 + u32::from(lit.is_negated());
        let mut key = vec![code(&root)];
        for node in self.prop.nodes() {
            match *node {
                Node::True | Node::Var(_) => key.push(0),
                Node::Xor(_) => key.push(1),
                Node::And(ref parts) => key.extend([2, parts.len() as u32]),
                Node::Count {
                    least,
                    most,
                    ref parts,
                } => key.extend([3, least, most, parts.len()].map(|n| n as u32)),
            }
            key.extend(node.parts().iter().map(code));
        }
        key
    }
}

/// All that tells apart the groundings of a sentence without inner quantifiers.
struct Outline<'a> {
    atoms: Vec<&'a Atom>,
    equalities: Vec<[Term; 2]>,
    key: Vec<u32>,
    /// The first coin of each atom's draw; `u32::MAX` if it has none.
    firsts: Vec<u32>,
    args: Vec<u32>,
}

impl<'a> Outline<'a> {
    fn new(sentence: &'a Sentence) -> Option<Self> {
        let (mut atoms, mut equalities) = (sentence.atoms(), Vec::new());
        let mut seen = rustc_hash::FxHashSet::default();
        atoms.retain(|&atom| seen.insert(atom));
        for formula in [&sentence.guard, &sentence.body] {
            formula.walk(&mut |part| {
                if let Formula::Equal(a, b) = *part {
                    equalities.push([a, b]);
                }
            });
        }
        // Finding the atoms that coincide is quadratic.
        let suits = !sentence.body.has_quantifier() && atoms.len() <= 256;
        suits.then(|| Self {
            atoms,
            equalities,
            key: Vec::new(),
            firsts: Vec::new(),
            args: Vec::new(),
        })
    }

    fn read(&mut self, coins: &mut Coins<'_>, objects: &[u32], constants: &[u32]) {
        let object = |term: &Term| term.object(objects, constants);
        self.key.clear();
        self.firsts.clear();
        self.key.extend(
            self.equalities
                .iter()
                .map(|[a, b]| u32::from(object(a) == object(b))),
        );
        for atom in &self.atoms {
            self.args.clear();
            self.args.extend(atom.args.iter().map(object));
            let (first, code) = match coins.meaning(atom.relation, &self.args) {
                Meaning::Certain(truth) => (u32::MAX, u32::from(truth)),
                Meaning::Skipped => (u32::MAX, 2),
                Meaning::Outcome { first, rank, last } => (first, 3 + 2 * rank + u32::from(last)),
            };
            let twin = self
                .firsts
                .iter()
                .position(|&earlier| earlier == first)
                .unwrap_or(self.firsts.len());
            self.firsts.push(first);
            self.key.extend([code, twin as u32]);
        }
    }
}
