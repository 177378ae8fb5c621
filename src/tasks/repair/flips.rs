//! Which beliefs a solution goes against.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use crate::data::instance::{GroundAtom, Instance};
use crate::engine::Worst;
use crate::infer::optimise::belief;

/// An atom whose value in the model is not its likelier one.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Flip {
    /// The relation's name.
    pub relation: String,
    /// The names of its arguments.
    pub objects: Vec<String>,
    /// Its value in the model.
    pub value: bool,
    /// The belief that it is true.
    pub belief: f64,
    /// If it is an outcome that a categorical variable leaves, the label that the variable takes: an
    /// object, or a relation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub becomes: Option<String>,
    /// Whether it is the outcome that another flip becomes.
    #[serde(skip)]
    pub(crate) is_label: bool,
}

/// The atoms of the theory's own relations that the model changes. `flips` are those that the
/// search changed.
pub(super) fn differing(
    instance: &Instance<'_>,
    model: &Instance<'_>,
    mut flips: Vec<GroundAtom>,
) -> Vec<GroundAtom> {
    let relations = instance.theory.relations();
    flips.retain(|atom| {
        relations
            .get(atom.relation)
            .is_some_and(|relation| relation.parent.is_none())
    });
    for relation in (0..relations.len()).filter(|&relation| relations[relation].parent.is_some()) {
        let atoms = instance.tables[relation]
            .entries()
            .map(|(offset, _)| GroundAtom { relation, offset });
        flips.extend(atoms.filter(|&atom| instance.is_true(atom) != model.is_true(atom)));
    }
    flips.retain(|&atom| !instance.is_alias(atom));
    flips.par_sort_unstable();
    flips
}

/// The changes that cost something. The search breaks ties one way, but the other is no flip.
pub(super) fn without_ties(instance: &Instance<'_>, changes: &[GroundAtom]) -> Vec<GroundAtom> {
    let logit = |atom: GroundAtom| belief(instance, atom).logit();
    // A categorical variable changes two outcomes: the one that it leaves, and the one that it
    // takes.
    let mut categoricals: FxHashMap<GroundAtom, Vec<f64>> = FxHashMap::default();
    for (&atom, key) in changes
        .iter()
        .filter_map(|atom| Some((atom, instance.categorical_key(*atom)?)))
    {
        categoricals.entry(key).or_default().push(logit(atom));
    }
    let is_tie = |atom: GroundAtom| match instance.categorical_key(atom) {
        Some(key) => matches!(categoricals[&key][..], [a, b] if (a - b).abs() < 1e-12),
        None => logit(atom) == 0.0,
    };
    changes
        .par_iter()
        .copied()
        .filter(|&atom| !is_tie(atom))
        .collect()
}

/// How many variables the `changed` atoms are, and their flips. If there are more than `listed`, just
/// so many variables are named: those that were believed most firmly.
pub(super) fn describe(
    instance: &Instance<'_>,
    changed: &[GroundAtom],
    listed: usize,
) -> (usize, Vec<Flip>) {
    let outcomes = changed
        .iter()
        .filter_map(|&atom| Some((instance.categorical_key(atom)?, atom)));
    let (left, taken): (Vec<_>, Vec<_>) = outcomes.partition(|own| instance.is_true(own.1));
    let taken = FxHashMap::from_iter(taken);
    let successors: FxHashMap<GroundAtom, GroundAtom> = left
        .iter()
        .filter_map(|(key, atom)| Some((*atom, *taken.get(key)?)))
        .collect();
    let labels: FxHashSet<GroundAtom> = successors.values().copied().collect();

    let mut shown = changed.to_vec();
    if listed < changed.len() {
        let mut firmest = Worst::new(listed);
        for &atom in changed.iter().filter(|atom| !labels.contains(atom)) {
            firmest.offer(0.5 + (instance.marginal(atom) - 0.5).abs(), || atom);
        }
        shown = firmest.items.into_iter().map(|(_, atom)| atom).collect();
    }

    let flip = |atom: &GroundAtom| Flip {
        relation: instance.theory.relations[atom.relation].name().to_owned(),
        objects: instance.names(atom.relation, &instance.args(*atom)),
        value: !instance.is_true(*atom),
        belief: instance.marginal(*atom),
        becomes: successors.get(atom).map(|&own| label(instance, own)),
        is_label: labels.contains(atom),
    };
    (
        changed.len() - labels.len(),
        shown.par_iter().map(flip).collect(),
    )
}

/// What tells an outcome from its rivals.
fn label(instance: &Instance<'_>, outcome: GroundAtom) -> String {
    let theory = instance.theory;
    match theory.outcome_position(outcome.relation) {
        Some(position) => instance
            .names(outcome.relation, &instance.args(outcome))
            .swap_remove(position),
        None => theory.relations[outcome.relation].name().to_owned(),
    }
}
