//! Splits a theory into pieces that share no relation of beliefs.
//!
//! A special method must recognise all of the theory that it is given. So each piece that has one
//! is set apart. The others stay together, since the general methods find components by themselves.

use std::collections::BTreeMap;

use petgraph::unionfind::UnionFind;

use crate::Theory;
use crate::base::Clock;
use crate::data::instance::Instance;
use crate::lang::theory::Sentence;

/// With more pieces than this that could be special, they would have too little time each.
const PIECE_LIMIT: usize = 32;

/// Theories with the signature of the whole: the special ones, and then any rest.
pub(crate) struct Pieces(Vec<Theory>);

impl Pieces {
    /// `None` if the sentences, whose aliases must be resolved, are best taken whole.
    pub(super) fn new(
        instance: &Instance<'_>,
        sentences: &[&Sentence],
        is_special: impl Fn(&Instance<'_>) -> bool,
    ) -> Option<Self> {
        let sets = independent_sets(instance.theory, sentences);
        // Sentences about one object at a time have no special method.
        let relates = |own: &&Sentence| own.variables.len() > own.leading.min(1);
        let relates_objects = |set: &[&Sentence]| set.iter().any(relates);
        let candidates = sets.iter().filter(|set| relates_objects(set)).count();
        if sets.len() < 2 || candidates > PIECE_LIMIT {
            return None;
        }

        let theory_of = |set: &[&Sentence]| {
            let mut theory = instance.theory.clone();
            theory.sentences = set.iter().map(|&sentence| sentence.clone()).collect();
            theory
        };
        let mut pieces = Vec::new();
        let mut rest = Vec::new();
        for set in sets {
            let theory = relates_objects(&set).then(|| theory_of(&set));
            match theory.filter(|theory| is_special(&view(instance, theory))) {
                Some(theory) => pieces.push(theory),
                None => rest.extend(set),
            }
        }

        if pieces.is_empty() {
            return None;
        }
        pieces.extend((!rest.is_empty()).then(|| theory_of(&rest)));
        Some(Self(pieces))
    }

    /// The instance under each piece.
    pub fn instances<'p>(&'p self, whole: &'p Instance<'_>) -> Vec<Instance<'p>> {
        self.0.iter().map(|theory| view(whole, theory)).collect()
    }
}

/// Each piece with a clock, which gets an even share of the time that is left when its turn comes.
pub(crate) fn in_turns<T>(
    pieces: impl ExactSizeIterator<Item = T>,
    clock: &Clock,
) -> impl Iterator<Item = (T, Clock)> {
    let count = pieces.len();
    let with_clock = move |(done, piece)| (piece, clock.share(1.0 / (count - done) as f64));
    pieces.enumerate().map(with_clock)
}

fn view<'p>(whole: &'p Instance<'_>, theory: &'p Theory) -> Instance<'p> {
    whole.view(theory, whole.constants.clone())
}

fn independent_sets<'s>(theory: &Theory, sentences: &[&'s Sentence]) -> Vec<Vec<&'s Sentence>> {
    // The relations come first among the nodes, and then the sentences.
    let relations = theory.relations.len();
    let mut sets = UnionFind::<usize>::new(relations + sentences.len());
    for (number, sentence) in sentences.iter().enumerate() {
        for atom in sentence.atoms() {
            let read = theory
                .all_inputs(atom.relation)
                .into_iter()
                .chain([atom.relation]);
            for relation in read.filter(|&own| !theory.relations[own].given) {
                sets.union(relations + number, relation);
            }
        }
    }
    for categorical in &theory.categoricals {
        for &relation in categorical.relations() {
            sets.union(categorical.relations()[0], relation);
        }
    }

    let mut by_root: BTreeMap<usize, Vec<&Sentence>> = BTreeMap::new();
    for (number, &sentence) in sentences.iter().enumerate() {
        by_root
            .entry(sets.find(relations + number))
            .or_default()
            .push(sentence);
    }
    by_root.into_values().collect()
}
