//! An equivalence on a sparse table whose unlisted pairs are no evidence either way, as a matcher's
//! candidate pairs are. The best clustering is then a minimum multicut of the listed pairs.

use std::cell::RefCell;

use petgraph::unionfind::UnionFind;
use rustc_hash::{FxHashMap, FxHashSet};

use super::multicut::{Edge, MayJoin, multicut};
use super::{has_constants, holds_in};
use crate::base::Clock;
use crate::data::instance::{Access, GroundAtom, Instance, Unchanged, rewrite};
use crate::data::structure::Table;
use crate::ground::Grounder;
use crate::infer::optimise::Failure;
use crate::infer::optimise::branch::TOLERANCE;
use crate::lang::theory::{Atom, Sentence};
use crate::logic::Lit;
use crate::query::each_candidate;
use crate::{Beliefs, Missing, Result};

/// Two objects, the smaller first.
type Pair = [u32; 2];

pub(crate) struct Linkage<'a> {
    instance: &'a Instance<'a>,
    pub relation: usize,
    /// The sentences beside those of the equivalence. Each speaks of one pair at a time.
    side: Vec<&'a Sentence>,
}

/// A clustering.
pub(crate) struct Linked {
    /// Ascending, without those of one object.
    pub clusters: Vec<Vec<u32>>,
    /// By how much it may cost more than the best. `None` if it is the best.
    pub gap: Option<f64>,
}

impl<'a> Linkage<'a> {
    pub fn new(instance: &'a Instance<'a>) -> Option<Self> {
        let theory = instance.theory;
        let read = theory
            .sentences
            .iter()
            .flat_map(|own| theory.beliefs_read(own));
        let [relation] = Vec::from_iter(FxHashSet::from_iter(read))[..] else {
            return None;
        };
        let table = &instance.tables[relation];
        let is_plain = |sentence: &Sentence| {
            sentence.strength() == 1.0
                && sentence.variables.len() == sentence.leading
                && !instance.reads_derived(sentence)
        };
        let suits = matches!(theory.relations[relation].sorts[..], [a, b] if a == b)
            && theory.categorical_of(relation).is_none()
            && table.is_sparse()
            && !instance.any_skips
            && table.as_belief(table.fill).logit() == 0.0
            && theory.sentences.iter().all(is_plain);
        suits.then_some(())?;

        let sort = theory.relations[relation].sorts[0];
        let is_core = |sentence: &&Sentence| {
            sentence.leading <= 3
                && sentence.variables.iter().all(|own| own.sort == sort)
                && sentence.atoms().iter().all(|own| own.relation == relation)
                && !has_constants(sentence)
        };
        let (core, side): (Vec<_>, Vec<_>) = theory.sentences.iter().partition(is_core);
        let is_of_a_pair = |sentence: &&Sentence| {
            let atoms = sentence.atoms();
            let mut terms = atoms
                .iter()
                .filter(|own| own.relation == relation)
                .flat_map(|own| &own.args);
            sentence.leading == 0
                || sentence.leading == 2
                    && sentence.variables.iter().all(|own| own.sort == sort)
                    && terms.all(|term| term.variable().is_some())
        };
        (side.iter().all(is_of_a_pair) && means_equivalence(&core)?).then_some(Self {
            instance,
            relation,
            side,
        })
    }

    /// `None` if a side rule ties two pairs together.
    pub fn cheapest(&self, clock: &Clock) -> Result<Option<Result<Linked, Failure>>> {
        let size = self.instance.tables[self.relation].shape[0];
        if self.side.is_empty() {
            let nodes = Vec::from_iter(0..size as u32);
            return Ok(Some(Ok(self.cluster(&nodes, None, clock)?)));
        }

        let singles = self.world(&[]);
        let apart = Instance::new(self.instance.theory, &singles, Access::Tabulate)?;
        let mut rules = SideRules::new(&apart, self.relation, &self.side);
        match rules.note_violations() {
            Some(true) => {}
            Some(false) => return Ok(Some(Err(Failure::Impossible))),
            None => return Ok(None),
        }

        // Objects that must be together are one node.
        let mut sets = UnionFind::<u32>::new(size);
        rules
            .together
            .iter()
            .for_each(|&[a, b]| _ = sets.union(a, b));
        let nodes = sets.into_labeling();
        let mut members = vec![Vec::new(); size];
        (0..size as u32).for_each(|object| members[nodes[object as usize] as usize].push(object));

        let rules = RefCell::new(rules);
        let may_join = |a: u32, b: u32| {
            let others = &members[b as usize];
            let mut rules = rules.borrow_mut();
            members[a as usize].iter().all(|&a| {
                others
                    .iter()
                    .all(|&b| a == b || rules.allows_together(a, b))
            })
        };
        if !(0..size as u32).all(|node| may_join(node, node)) {
            return Ok(Some(Err(Failure::Impossible)));
        }

        Ok(Some(Ok(self.cluster(&nodes, Some(&may_join), clock)?)))
    }

    /// `nodes` has each object's node in the graph.
    fn cluster(&self, nodes: &[u32], may_join: MayJoin<'_>, clock: &Clock) -> Result<Linked> {
        let size = nodes.len();
        let cut = multicut(size, &self.edges(nodes), may_join, clock);
        clock.poll()?;

        let mut clusters = vec![Vec::new(); size];
        for (object, &node) in (0..).zip(nodes) {
            clusters[cut.labels[node as usize] as usize].push(object);
        }
        clusters.retain(|cluster| cluster.len() > 1);
        clusters.sort_unstable();
        let gap = Some(cut.cost - cut.bound).filter(|&gap| gap > TOLERANCE * (1.0 + cut.cost));
        Ok(Linked { clusters, gap })
    }

    /// A certain belief gains more than all the others together.
    fn edges(&self, nodes: &[u32]) -> Vec<Edge> {
        let table = &self.instance.tables[self.relation];
        let logits = || {
            table
                .entries()
                .map(|(offset, value)| (offset, table.as_belief(value).logit()))
        };
        let certain = 1.0
            + logits()
                .map(|own| own.1.abs())
                .filter(|own| own.is_finite())
                .sum::<f64>();

        let edge = |(offset, logit): (u64, f64)| {
            let atom = GroundAtom {
                relation: self.relation,
                offset,
            };
            let args = table.args(offset);
            let [a, b] = [0, 1].map(|place| nodes[args[place] as usize]);
            (a != b && !self.instance.is_alias(atom)).then(|| Edge {
                ends: [a.min(b), a.max(b)],
                gain: logit.clamp(-certain, certain),
            })
        };
        let mut edges: Vec<Edge> = logits().filter_map(edge).collect();
        edges.sort_by_key(|edge| edge.ends);
        edges.dedup_by(|later, first| {
            let is_same = later.ends == first.ends;
            first.gain += if is_same { later.gain } else { 0.0 };
            is_same
        });
        edges
    }

    /// The world of these clusters. It lists every pair that is true or has a belief.
    pub fn world(&self, clusters: &[Vec<u32>]) -> Beliefs<'static> {
        let table = &self.instance.tables[self.relation];
        let alone = (0..table.shape[0] as u32).map(|object| [object, object]);
        let pairs = clusters.iter().flat_map(|own| {
            own.iter()
                .flat_map(move |&a| own.iter().map(move |&b| [a, b]))
        });

        // The sort is stable, so a true pair comes before its listing.
        let mut entries: Vec<(u64, f64)> = alone
            .chain(pairs)
            .map(|args| (table.offset(&args), 1.0))
            .collect();
        for (offset, _) in table.entries() {
            let args = table.args(offset);
            entries.extend([(offset, 0.0), (table.offset(&[args[1], args[0]]), 0.0)]);
        }
        entries.sort_by_key(|entry| entry.0);
        entries.dedup_by_key(|entry| entry.0);
        let (offsets, values) = entries.into_iter().unzip();

        let name = self.instance.theory.relations[self.relation].name();
        let mut world = rewrite(self.instance, Unchanged::Rounded, &[]);
        let listed = Table::listed(
            table.shape.clone(),
            offsets,
            values,
            crate::Scale::Probability,
        );
        world.tables.insert(
            name.to_owned(),
            Table {
                fill: 0.0,
                ..listed
            },
        );
        world.mirrored.clear();
        world.missing(Missing::Probability(0.0))
    }
}

/// Whether the sentences hold of just the equivalences on three objects, and so on any number.
fn means_equivalence(sentences: &[&Sentence]) -> Option<bool> {
    let triples = || (0..27).map(|at| [at / 9, at / 3 % 3, at % 3]);
    for world in 0..1u32 << 9 {
        let has = |a: u32, b: u32| world >> (3 * a + b) & 1 == 1;
        let is_equivalence =
            triples().all(|[a, b, c]| has(a, a) && (!(has(a, b) && has(a, c)) || has(b, c)));

        let mut holds = true;
        for (sentence, objects) in sentences
            .iter()
            .flat_map(|own| triples().map(move |objects| (own, objects)))
        {
            let truth = |_: &Atom, args: &[u32]| has(args[0], args[1]);
            holds = holds && holds_in(sentence, &objects[..sentence.leading], 3, truth)?;
        }
        if holds != is_equivalence {
            return Some(false);
        }
    }
    Some(true)
}

/// What the side rules say of pairs. They are grounded in the world where every object is alone.
struct SideRules<'a> {
    apart: &'a Instance<'a>,
    relation: usize,
    sentences: &'a [&'a Sentence],
    grounder: Grounder<'a>,
    together: Vec<Pair>,
    /// Whether a pair may be together, once that is known.
    allowed: FxHashMap<Pair, bool>,
}

impl<'a> SideRules<'a> {
    fn new(apart: &'a Instance<'a>, relation: usize, sentences: &'a [&'a Sentence]) -> Self {
        let mut grounder = Grounder::new(apart);
        grounder.fold_certain = false;
        Self {
            apart,
            relation,
            sentences,
            grounder,
            together: Vec::new(),
            allowed: FxHashMap::default(),
        }
    }

    /// Finds the pairs that must be together. False if some grounding cannot hold.
    fn note_violations(&mut self) -> Option<bool> {
        let mut outcome = Some(true);
        for sentence in self.sentences {
            let apart = self.apart;
            let mut note = |objects: &[u32]| {
                outcome =
                    outcome.and_then(|can_hold| Some(can_hold && self.note(sentence, objects)?));
                outcome == Some(true)
            };
            match sentence.leading {
                0 => _ = note(&[]),
                _ => each_candidate(apart, sentence, &mut note),
            }
        }
        outcome
    }

    fn note(&mut self, sentence: &'a Sentence, objects: &[u32]) -> Option<bool> {
        for (pair, [if_apart, if_together]) in self.conjuncts(sentence, objects)? {
            match pair {
                Some(pair) if !if_apart && if_together => self.together.push(pair),
                Some(pair) if if_apart && !if_together => _ = self.allowed.insert(pair, false),
                _ if !if_apart => return Some(false),
                _ => {}
            }
        }
        Some(true)
    }

    /// For each conjunct of a grounding, its pair, and whether it holds if they are apart and if not.
    fn conjuncts(
        &mut self,
        sentence: &'a Sentence,
        objects: &[u32],
    ) -> Option<Vec<(Option<Pair>, [bool; 2])>> {
        self.grounder.clear();
        let root = self
            .grounder
            .ground(sentence, objects)
            .ok()?
            .unwrap_or(Lit::TRUE);
        let prop = &self.grounder.prop;
        let pair_of = |var: usize| {
            let args = self.apart.tables[self.relation].args(self.grounder.atoms()[var].offset);
            (args[0] != args[1]).then(|| [args[0].min(args[1]), args[0].max(args[1])])
        };
        if let Some(holds) = root.constant() {
            return Some(vec![(None, [holds; 2])]);
        }

        let of = |conjunct: Lit| {
            let nodes = prop.postorder(&[conjunct]);
            let mut pairs = nodes
                .iter()
                .filter_map(|&node| pair_of(prop.nodes()[node].var()?));
            let pair = pairs.next();
            let holds =
                |together: bool| prop.evaluate(conjunct, |var| together || pair_of(var).is_none());
            pairs
                .all(|own| Some(own) == pair)
                .then(|| (pair, [false, true].map(holds)))
        };
        prop.conjuncts(root).into_iter().map(of).collect()
    }

    fn allows_together(&mut self, a: u32, b: u32) -> bool {
        let pair = [a.min(b), a.max(b)];
        if let Some(&known) = self.allowed.get(&pair) {
            return known;
        }
        let mut of_pairs = self.sentences.iter().filter(|own| own.leading == 2);
        let is_allowed = of_pairs.all(|sentence| {
            [[a, b], [b, a]].iter().all(|objects| {
                self.conjuncts(sentence, objects)
                    .is_some_and(|all| all.iter().all(|own| own.1[1]))
            })
        });
        self.allowed.insert(pair, is_allowed);
        is_allowed
    }
}
