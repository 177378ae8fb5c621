//! Asks a knowledge-graph model for just the triples that a theory needs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::base::text::thousands;
use crate::base::{Clock, option};
use crate::data::instance::{Access, GroundAtom, Instance};
use crate::data::structure::Table;
use crate::ground::Grounder;
use crate::lang::theory::{Formula, Sentence};
use crate::query::each_candidate;
use crate::{Beliefs, Error, Missing, Monitor, Result, Scale, Theory};

/// A head, a relation and a tail.
pub type Triple = (String, String, String);

/// How [`score_needed`] works.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NeededOptions {
    /// Triples to score in any case, such as the model's best guesses.
    pub also: Vec<Triple>,
    /// The belief in every triple that is not scored. It must be below 0.5, and is 0 by default.
    pub missing: f64,
    /// The most triples to score; a million by default.
    pub limit: usize,
    /// Can stop the work.
    pub monitor: Option<Arc<dyn Monitor>>,
}

impl Default for NeededOptions {
    fn default() -> Self {
        Self {
            also: Vec::new(),
            missing: 0.0,
            limit: 1_000_000,
            monitor: None,
        }
    }
}

/// Beliefs in the triples that the rules need, without an array of all of them.
///
/// `facts` get belief 1. `score` gives the probability of each of some triples. It is asked for
/// those that a rule concludes from the believed ones, until no more are concluded. So no violation
/// comes from a triple that was not scored. A rule that concludes `exists z. R(x,z)` needs every
/// such triple, for each x where it fails.
///
/// ```
/// use congruo::needed::{NeededOptions, score_needed};
/// use congruo::{SoftStructure, Theory};
///
/// let theory = Theory::parse("isa is transitive")?;
/// let facts = [("dog", "mammal"), ("mammal", "animal")].map(|(a, b)| (a.into(), "isa".into(), b.into()));
/// let beliefs = score_needed(&theory, &facts, |triples| vec![0.8; triples.len()], &NeededOptions::default())?;
/// // The objects are in alphabetical order, so this is isa(dog, animal).
/// assert_eq!(beliefs.belief("isa", &[1, 0]).probability(), 0.8);
/// # Ok::<(), congruo::Error>(())
/// ```
pub fn score_needed(
    theory: &Theory,
    facts: &[Triple],
    mut score: impl FnMut(&[Triple]) -> Vec<f64>,
    options: &NeededOptions,
) -> Result<Beliefs<'static>> {
    let mut scoring = Scoring::new(theory, facts, options)?;
    while let Some(triples) = scoring.wanted(&options.monitor)? {
        scoring.learn(&score(&triples))?;
    }
    Ok(scoring.beliefs(options.missing))
}

/// The same work in steps, for a caller whose model can fail.
pub(crate) struct Scoring<'a> {
    theory: &'a Theory,
    /// Ascending.
    objects: Vec<String>,
    /// By relation, the name that the triples call it.
    names: Vec<String>,
    beliefs: BTreeMap<GroundAtom, f64>,
    /// The atoms that the model is to be asked for next.
    pending: BTreeSet<GroundAtom>,
    limit: usize,
    scored: usize,
}

impl<'a> Scoring<'a> {
    pub fn new(theory: &'a Theory, facts: &[Triple], options: &NeededOptions) -> Result<Self> {
        if theory.sorts().len() > 1
            || theory
                .relations()
                .iter()
                .any(|relation| relation.sorts().len() != 2)
        {
            return Err(Error::usage(
                "triples need a theory of one sort, whose relations take two arguments",
            ));
        }
        if !(0.0..0.5).contains(&options.missing) {
            let error = Error::usage(format!(
                "{} is too high or too low",
                option("missing").of(options.missing)
            ));
            return Err(error.help("give a probability below 0.5"));
        }

        let triples = || facts.iter().chain(&options.also);
        let objects: BTreeSet<&String> =
            triples().flat_map(|(head, _, tail)| [head, tail]).collect();
        let mut names: Vec<String> = theory
            .relations()
            .iter()
            .map(|relation| relation.names()[0].clone())
            .collect();
        for (_, name, _) in triples() {
            if let Some(relation) = theory.relation_named(name) {
                names[relation].clone_from(name);
            }
        }

        let mut scoring = Self {
            theory,
            objects: objects.into_iter().cloned().collect(),
            names,
            beliefs: BTreeMap::new(),
            pending: BTreeSet::new(),
            limit: options.limit,
            scored: 0,
        };
        scoring.beliefs = facts
            .iter()
            .filter_map(|fact| Some((scoring.atom(fact)?, 1.0)))
            .collect();
        let guesses = options
            .also
            .iter()
            .filter_map(|triple| scoring.atom(triple));
        scoring.pending = guesses
            .filter(|atom| !scoring.beliefs.contains_key(atom))
            .collect();

        if scoring.beliefs.is_empty() && scoring.pending.is_empty() {
            let error = Error::data("no triple has a relation of the theory");
            return Err(error.help("give each as head, relation and tail"));
        }
        Ok(scoring)
    }

    fn atom(&self, (head, relation, tail): &Triple) -> Option<GroundAtom> {
        let number = |name: &String| {
            self.objects
                .binary_search(name)
                .ok()
                .map(|number| number as u64)
        };
        let offset = number(head)? * self.objects.len() as u64 + number(tail)?;
        Some(GroundAtom {
            relation: self.theory.relation_named(relation)?,
            offset,
        })
    }

    fn triple(&self, atom: &GroundAtom) -> Triple {
        let size = self.objects.len() as u64;
        let name = |number: u64| self.objects[number as usize].clone();
        (
            name(atom.offset / size),
            self.names[atom.relation].clone(),
            name(atom.offset % size),
        )
    }

    /// The triples to score next; `None` when the rules need no more.
    pub fn wanted(&mut self, monitor: &Option<Arc<dyn Monitor>>) -> Result<Option<Vec<Triple>>> {
        if self.pending.is_empty() {
            self.pending = self.concluded(&Clock::new(monitor))?;
        }
        if self.scored + self.pending.len() > self.limit {
            let error = Error::limit(format!(
                "the rules need more than {} triples",
                thousands(self.limit as u128)
            ));
            return Err(error.help(format!("raise {}, or use fewer rules", option("limit"))));
        }
        Ok((!self.pending.is_empty())
            .then(|| self.pending.iter().map(|atom| self.triple(atom)).collect()))
    }

    /// Takes the probabilities of the triples that were last wanted.
    pub fn learn(&mut self, probabilities: &[f64]) -> Result<()> {
        if probabilities.len() != self.pending.len()
            || !probabilities.iter().all(|&p| Scale::Probability.admits(p))
        {
            let error = Error::data("the model must give one probability for each triple");
            return Err(error.help("put logits through a sigmoid"));
        }
        self.scored += probabilities.len();
        self.beliefs.extend(
            std::mem::take(&mut self.pending)
                .into_iter()
                .zip(probabilities.iter().copied()),
        );
        Ok(())
    }

    /// The unscored atoms of the violated groundings. It stops once they pass the limit.
    fn concluded(&self, clock: &Clock) -> Result<BTreeSet<GroundAtom>> {
        let beliefs = self.beliefs(0.0);
        let instance = Instance::new(self.theory, &beliefs, Access::Tabulate)?;
        let mut grounder = Grounder::new(&instance);
        grounder.fold_certain = false;

        let mut found = BTreeSet::new();
        let mut outcome = Ok(());
        for sentence in &self.theory.sentences {
            let helpful = self.helpful_relations(sentence);
            if helpful.is_empty() {
                continue;
            }
            let is_wanted = |atom: &&GroundAtom| {
                helpful.contains(&atom.relation) && !self.beliefs.contains_key(atom)
            };

            each_candidate(&instance, sentence, &mut |objects| {
                grounder.clear();
                match clock
                    .poll()
                    .and_then(|()| grounder.ground(sentence, objects))
                {
                    Ok(Some(root)) if !grounder.holds(root) => {
                        found.extend(grounder.atoms().iter().filter(is_wanted));
                    }
                    Ok(_) => {}
                    Err(error) => outcome = Err(error),
                }
                outcome.is_ok() && self.scored + found.len() <= self.limit
            });
        }
        outcome.map(|()| found)
    }

    /// The relations of which a triple can mend a violation by being believed. An unscored triple
    /// of any other is not to blame.
    fn helpful_relations(&self, sentence: &Sentence) -> BTreeSet<usize> {
        let mut relations = BTreeSet::new();
        sentence.body.walk_signed(Some(true), &mut |part, helps| {
            if let Formula::Atom(atom) = part
                && (helps != Some(false) || self.theory.reads_definition(atom.relation))
            {
                relations.extend(self.theory.beliefs_behind(atom.relation));
            }
        });
        relations
    }

    /// The beliefs so far, with `missing` for every other triple.
    pub fn beliefs(&self, missing: f64) -> Beliefs<'static> {
        let mut beliefs = Beliefs::new()
            .objects(&self.theory.sorts()[0], &self.objects)
            .missing(Missing::Probability(missing));
        for (index, relation) in self.theory.relations().iter().enumerate() {
            let first = |relation| GroundAtom {
                relation,
                offset: 0,
            };
            let own = self.beliefs.range(first(index)..first(index + 1));
            let (offsets, values) = own.map(|(atom, &belief)| (atom.offset, belief)).unzip();
            let table = Table::listed(
                vec![self.objects.len(); 2],
                offsets,
                values,
                Scale::Probability,
            );
            beliefs.tables.insert(relation.name().to_owned(), table);
        }
        beliefs
    }
}
