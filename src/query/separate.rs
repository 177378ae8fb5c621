//! Which groundings share no uncertain atom.
//!
//! A variable is a root of a formula if every uncertain atom mentions it, and not as the outcome of
//! a categorical variable or the end of a path, which may read any edge. Then the instances at two
//! objects can share an atom only if one of the objects also stands elsewhere in it.

use crate::data::instance::Instance;
use crate::data::structure::Table;
use crate::lang::theory::{Atom, Formula, Quantified, Sentence, Term, Theory};

/// The positions at which `variable` tells an atom from others, for each uncertain atom of
/// `formula`.
fn positions<'f>(
    theory: &Theory,
    formula: &'f Formula,
    variable: usize,
) -> impl Iterator<Item = (&'f Atom, Vec<usize>)> {
    formula
        .atoms()
        .into_iter()
        .filter(|atom| !theory.relations[atom.relation].given)
        .map(move |atom| {
            let telling = |&at: &usize| {
                atom.args[at] == Term::Variable(variable)
                    && theory.outcome_position(atom.relation) != Some(at)
                    && !theory.is_derived(atom.relation)
            };
            (atom, (0..atom.args.len()).filter(telling).collect())
        })
}

fn is_root(theory: &Theory, formula: &Formula, variable: usize) -> bool {
    positions(theory, formula, variable).all(|(_, positions)| !positions.is_empty())
}

/// Whether the quantifier is the sentence's only one, and its instances at objects that are not
/// bound share no atom with each other or with the rest.
pub(crate) fn has_independent_instances(
    theory: &Theory,
    sentence: &Sentence,
    quantified: &Quantified,
) -> bool {
    // With a categorical variable, the objects that are not bound are not all alike to the atoms
    // around the quantifier.
    let categoricals = quantified
        .body
        .atoms()
        .iter()
        .any(|atom| theory.categorical_of(atom.relation).is_some());
    sentence.variables.len() == sentence.leading + 1
        && !categoricals
        && is_root(theory, &quantified.body, sentence.leading)
}

/// Whether two groundings share atoms only if they are about the same set of objects.
pub(crate) fn splits_by_sets(theory: &Theory, sentence: &Sentence) -> bool {
    !sentence.body.has_quantifier()
        && [&sentence.guard, &sentence.body]
            .iter()
            .all(|part| part.terms().iter().all(|term| term.variable().is_some()))
        && sentence
            .atoms()
            .iter()
            .all(|atom| theory.outcome_position(atom.relation).is_none())
        && (0..sentence.leading).all(|variable| is_root(theory, &sentence.body, variable))
}

/// A sort whose objects are rows: no two share an atom, and all have the same ground theory.
pub(crate) struct Separator {
    pub sort: usize,
    /// By sentence, the root that names the row.
    pub variables: Vec<usize>,
    /// By relation, the position of the row.
    pub positions: Vec<Option<usize>>,
}

impl Separator {
    /// The one with the most rows.
    pub fn find(instance: &Instance<'_>) -> Option<Self> {
        let sorts = (0..instance.domains.len()).filter(|_| !instance.any_skips);
        sorts
            .filter_map(|sort| Self::of(instance.theory, sort))
            .max_by_key(|found| instance.size(found.sort))
    }

    /// `None` if the objects of this sort are no rows.
    pub fn of(theory: &Theory, sort: usize) -> Option<Self> {
        Self::with(theory, sort, true)
    }

    /// As [`Self::find`], but facts and skipped atoms may give each row a ground theory of its own.
    pub fn of_unlike_rows(instance: &Instance<'_>) -> Option<Self> {
        (0..instance.domains.len())
            .filter_map(|sort| Self::with(instance.theory, sort, false))
            .max_by_key(|found| instance.size(found.sort))
    }

    /// By relation, how far apart two rows' atoms are.
    pub fn strides(&self, instance: &Instance<'_>) -> Vec<u64> {
        let stride = |(position, table): (&Option<usize>, &Table<'_>)| {
            let later = position.map_or(&[][..], |at| &table.shape[at + 1..]);
            later.iter().map(|&size| size as u64).product()
        };
        self.positions
            .iter()
            .zip(&instance.tables)
            .map(stride)
            .collect()
    }

    fn with(theory: &Theory, sort: usize, alike: bool) -> Option<Self> {
        let mut found = Self {
            sort,
            variables: Vec::new(),
            positions: vec![None; theory.relations.len()],
        };
        for sentence in &theory.sentences {
            let mut candidates =
                (0..sentence.leading).filter(|&variable| sentence.variables[variable].sort == sort);
            let variable =
                candidates.find(|&variable| found.admit(theory, sentence, variable, alike))?;
            found.variables.push(variable);
        }
        Some(found)
    }

    /// Records the positions of `variable` if it can name the sentence's row. For rows that are
    /// `alike`, equalities and given facts must not mention it.
    fn admit(
        &mut self,
        theory: &Theory,
        sentence: &Sentence,
        variable: usize,
        alike: bool,
    ) -> bool {
        let mut placed = rustc_hash::FxHashMap::default();
        let mut mentions = 0;
        for (atom, positions) in positions(theory, &sentence.body, variable) {
            let [only] = positions[..] else { return false };
            for relation in theory.family(atom.relation) {
                if *placed
                    .entry(relation)
                    .or_insert(self.positions[relation].unwrap_or(only))
                    != only
                {
                    return false;
                }
            }
            mentions += 1;
        }
        let terms = [sentence.guard.terms(), sentence.body.terms()].concat();
        let fits = !alike
            || terms
                .iter()
                .filter(|&&term| term == Term::Variable(variable))
                .count()
                == mentions;
        placed
            .into_iter()
            .filter(|_| fits)
            .for_each(|(relation, only)| self.positions[relation] = Some(only));
        fits
    }
}
