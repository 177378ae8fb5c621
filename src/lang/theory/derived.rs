//! Derived relations: closures, and the definitions that cannot be put in where they are used. They
//! have no beliefs of their own, since the other atoms of a world decide theirs.

use std::borrow::Cow;

use super::rewrite::NEARLY_EVEN;
use super::{Formula, Origin, Sentence, Theory};

/// A definition that uses itself, or whose closure is read.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Definition {
    /// Its leading variables are the parameters. It has no guard.
    pub sentence: Sentence,
    pub recursion: Option<Recursion>,
}

/// The argument that moves the same way wherever a definition uses itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Recursion {
    pub position: usize,
    /// Whether an atom depends on those with a smaller number there, and not a larger one.
    pub descends: bool,
}

impl Theory {
    pub(crate) fn definition(&self, relation: usize) -> Option<&Definition> {
        match &self.relations[relation].origin {
            Origin::Defined(definition) => Some(definition),
            _ => None,
        }
    }

    /// The relation that an atom is a path of, if that holds beliefs.
    pub(crate) fn doubtful_paths(&self, relation: usize) -> Option<usize> {
        let relation = &self.relations[relation];
        match relation.origin {
            Origin::Paths(of) if !relation.given => Some(of),
            _ => None,
        }
    }

    /// Whether it is a derived relation that depends on beliefs.
    pub(crate) fn is_derived(&self, relation: usize) -> bool {
        let relation = &self.relations[relation];
        !relation.given && matches!(relation.origin, Origin::Paths(_) | Origin::Defined(_))
    }

    pub(crate) fn reads_derived(&self, sentence: &Sentence) -> bool {
        sentence
            .atoms()
            .iter()
            .any(|atom| self.is_derived(atom.relation))
    }

    /// The relations that another is computed from, at any remove. It is not among them.
    pub(crate) fn all_inputs(&self, relation: usize) -> Vec<usize> {
        let mut found = Vec::new();
        let mut open = self.relations[relation].inputs();
        while let Some(input) = open.pop() {
            if input != relation && !found.contains(&input) {
                found.push(input);
                open.extend(self.relations[input].inputs());
            }
        }
        found
    }

    /// Whether the relation is a definition, or is computed from one.
    pub(crate) fn reads_definition(&self, relation: usize) -> bool {
        let mut relations = self.all_inputs(relation).into_iter().chain([relation]);
        relations.any(|own| self.definition(own).is_some())
    }

    /// The named relations whose beliefs decide an atom of this one: itself, unless it is derived.
    pub(crate) fn beliefs_behind(&self, relation: usize) -> Vec<usize> {
        let mut relations = vec![relation];
        if self.is_derived(relation) {
            relations = self.all_inputs(relation);
        }
        relations.retain(|&own| !self.relations[own].given && !self.relations[own].is_hidden());
        relations
    }

    /// The sentences, and then those of the definitions that they read.
    pub(crate) fn sentences_and_definitions(&self) -> impl Iterator<Item = &Sentence> {
        let used = self.used_relations();
        let definitions = (0..self.relations.len())
            .filter(move |&relation| used[relation])
            .filter_map(|relation| self.definition(relation));
        self.sentences
            .iter()
            .chain(definitions.map(|own| &own.sentence))
    }

    /// The same solutions, with each definition of beliefs as an auxiliary relation and a rule.
    pub(crate) fn without_definitions(&self) -> Cow<'_, Self> {
        let mut theory = Cow::Borrowed(self);
        for (relation, is_used) in self.used_relations().into_iter().enumerate() {
            let Some(definition) = self.definition(relation) else {
                continue;
            };
            if !is_used || self.relations[relation].given {
                continue;
            }

            let mut rule = definition.sentence.clone();
            let head = Formula::atom(relation, 0..rule.leading);
            rule.body = Formula::Iff(Box::new(head), Box::new(rule.body));

            let theory = theory.to_mut();
            theory.relations[relation].origin = Origin::Bernoulli(NEARLY_EVEN);
            theory.sentences.push(rule);
        }
        theory
    }
}
