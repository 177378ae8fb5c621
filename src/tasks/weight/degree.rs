//! Finner's D, the most groundings that read one atom or categorical variable, from the sentences
//! and the domains' sizes alone.
//!
//! Atoms with the same pattern of equal arguments are read equally often, so it is enough to count
//! for one of each. Constants and `given` facts are taken to match always, which can only make D
//! larger.

use std::collections::BTreeMap;

use crate::data::instance::Instance;
use crate::lang::theory::{Categorical, Formula, Sentence, Term};

/// The most arguments and leading variables, together, whose patterns are gone through.
const PATTERN_LIMIT: usize = 9;

/// An atom as written: the leading variable, if any, at each argument that tells one atom or
/// categorical variable from another.
type Mention = Vec<Option<usize>>;

/// The mentions of one relation or categorical variable, by sentence, and the sorts of their
/// arguments.
#[derive(Default)]
struct Mentions {
    sorts: Vec<usize>,
    by_sentence: BTreeMap<usize, Vec<Mention>>,
}

pub(super) fn degree(instance: &Instance<'_>, sentences: &[&Sentence]) -> f64 {
    let theory = instance.theory;
    let mut all: BTreeMap<usize, Mentions> = BTreeMap::new();
    for (index, sentence) in sentences.iter().enumerate() {
        for atom in sentence
            .atoms()
            .into_iter()
            .filter(|atom| !theory.relations[atom.relation].given)
        {
            let categorical = theory
                .categorical_of(atom.relation)
                .map(|categorical| &theory.categoricals[categorical]);
            let telling = (0..atom.args.len())
                .filter(|&arg| !matches!(categorical, Some(&Categorical::Argument { position, .. }) if position == arg));
            let leading = |arg: usize| match atom.args[arg] {
                Term::Variable(variable) if variable < sentence.leading => Some(variable),
                _ => None,
            };
            let mentions = all
                .entry(categorical.map_or(atom.relation, |categorical| categorical.relations()[0]))
                .or_default();
            mentions.sorts = telling
                .clone()
                .map(|arg| theory.relations[atom.relation].sorts[arg])
                .collect();
            mentions
                .by_sentence
                .entry(index)
                .or_default()
                .push(telling.map(leading).collect());
        }
    }
    let mut most: f64 = 1.0;
    for Mentions { sorts, by_sentence } in all.values_mut() {
        for mentions in by_sentence.values_mut() {
            mentions.sort_unstable();
            mentions.dedup();
        }
        let each = || {
            by_sentence
                .iter()
                .map(|(&index, mentions)| (sentences[index], &mentions[..]))
        };
        if each().all(|(sentence, _)| sorts.len() + sentence.leading <= PATTERN_LIMIT) {
            patterns(instance, sorts, &mut Vec::new(), 1.0, &mut |atom, _| {
                most = most.max(
                    each()
                        .map(|(sentence, mentions)| reads(instance, sentence, mentions, atom))
                        .sum(),
                );
            });
        } else {
            most = most.max(
                each()
                    .map(|(sentence, mentions)| reads_at_most(instance, sentence, mentions))
                    .sum(),
            );
        }
    }
    most
}

/// A sort, and a label that tells its objects apart.
type Object = (usize, usize);

/// Extends `chosen` by one object of each of `sorts` in every pattern, and gives how many tuples
/// have the pattern.
fn patterns(
    instance: &Instance<'_>,
    sorts: &[usize],
    chosen: &mut Vec<Object>,
    tuples: f64,
    visit: &mut dyn FnMut(&[Object], f64),
) {
    let Some((&sort, rest)) = sorts.split_first() else {
        return visit(chosen, tuples);
    };
    let used = chosen
        .iter()
        .filter(|object| object.0 == sort)
        .map(|object| object.1 + 1)
        .max()
        .unwrap_or(0);
    for label in 0..instance.size(sort).min(used + 1) {
        let ways = if label < used {
            1
        } else {
            instance.size(sort) - used
        };
        chosen.push((sort, label));
        patterns(instance, rest, chosen, tuples * ways as f64, visit);
        chosen.pop();
    }
}

/// How many of the sentence's groundings may read `atom`.
fn reads(
    instance: &Instance<'_>,
    sentence: &Sentence,
    mentions: &[Mention],
    atom: &[Object],
) -> f64 {
    let sorts: Vec<usize> = sentence.variables[..sentence.leading]
        .iter()
        .map(|variable| variable.sort)
        .collect();
    let mut count = 0.0;
    patterns(
        instance,
        &sorts,
        &mut atom.to_vec(),
        1.0,
        &mut |chosen, tuples| {
            let objects = &chosen[atom.len()..];
            let fits = |mention: &Mention| {
                mention
                    .iter()
                    .zip(atom)
                    .all(|(v, arg)| v.is_none_or(|v| objects[v] == *arg))
            };
            if mentions.iter().any(fits) && decide(&sentence.guard, objects) != Some(false) {
                count += tuples;
            }
        },
    );
    count
}

/// As [`reads`], for any atom, and counting a grounding once for each mention that fits.
fn reads_at_most(instance: &Instance<'_>, sentence: &Sentence, mentions: &[Mention]) -> f64 {
    let sizes = instance.sizes(sentence);
    let free = |mention: &Mention| -> f64 {
        (0..sizes.len())
            .filter(|&v| !mention.contains(&Some(v)))
            .map(|v| sizes[v] as f64)
            .product()
    };
    mentions
        .iter()
        .map(free)
        .sum::<f64>()
        .min(free(&Vec::new()))
}

/// The guard's value, if equalities between variables settle it.
fn decide(guard: &Formula, objects: &[Object]) -> Option<bool> {
    let settled_by = |parts: &[Formula], value: bool| {
        let values: Vec<_> = parts.iter().map(|part| decide(part, objects)).collect();
        if values.contains(&Some(value)) {
            Some(value)
        } else {
            (!values.contains(&None)).then_some(!value)
        }
    };
    match guard {
        Formula::Const(truth) => Some(*truth),
        &Formula::Equal(Term::Variable(a), Term::Variable(b)) => Some(objects[a] == objects[b]),
        Formula::Not(part) => decide(part, objects).map(|truth| !truth),
        Formula::And(parts) => settled_by(parts, false),
        Formula::Or(parts) => settled_by(parts, true),
        _ => None,
    }
}
