//! The cases of a sentence: each way in which its variables can coincide and its comparisons can
//! come out, such that it may fail.

use super::comparisons::Comparison;
use super::decoder::Setting;
use super::violation::{Formula, Variable};
use crate::base::text::printable;
use crate::data::instance::{GroundAtom, Instance};
use crate::ground::Grounder;
use crate::lang::theory::Origin;
use crate::{Result, Sentence};

/// The most ways in which the comparisons of one grounding may come out.
const MOST_OUTCOMES: usize = 64;

#[derive(Clone)]
pub(super) struct Case {
    /// By variable. Objects are numbered in the order of their first variables.
    pub objects: Vec<u32>,
    /// By object.
    pub sorts: Vec<usize>,
    /// The atoms that the decoders are asked for.
    pub atoms: Vec<Atom>,
    pub comparisons: Vec<Comparison>,
    /// With the comparisons settled.
    pub formula: Formula,
}

#[derive(Clone)]
pub(super) struct Atom {
    pub relation: usize,
    pub objects: Vec<usize>,
}

impl Atom {
    fn of(instance: &Instance<'_>, atom: GroundAtom) -> Self {
        let objects = instance
            .args(atom)
            .iter()
            .map(|&object| object as usize)
            .collect();
        Self {
            relation: atom.relation,
            objects,
        }
    }
}

/// Each way to give the variables objects, up to renaming: the partitions that keep sorts apart.
fn patterns(sentence: &Sentence) -> Vec<Vec<u32>> {
    sentence
        .variables
        .iter()
        .fold(vec![Vec::new()], |patterns, variable| {
            let extend = |pattern: Vec<u32>| {
                let new_object = pattern.iter().max().map_or(0, |last| last + 1);
                let has_the_sort = |object: &u32| {
                    let mut earlier = pattern.iter().zip(&sentence.variables);
                    earlier.all(|(taken, other)| taken != object || other.sort == variable.sort)
                };
                let choices = (0..=new_object).rev().filter(has_the_sort);
                Vec::from_iter(choices.map(|object| [&pattern[..], &[object]].concat()))
            };
            patterns.into_iter().flat_map(extend).collect()
        })
}

/// The cases of the instance's only sentence, or else why it is left unknown.
pub(super) fn cases(
    setting: &Setting<'_>,
    instance: &Instance<'_>,
) -> Result<Result<Vec<Case>, String>> {
    let sentence = &instance.theory.sentences[0];
    let mut cases = Vec::new();
    for objects in patterns(sentence) {
        let mut grounder = Grounder::new(instance);
        let Some(root) = grounder.ground(sentence, &objects)? else {
            continue;
        };
        let (formula, atoms) = Formula::new(instance, &mut grounder, root)?;

        let mut sorts = Vec::new();
        for (&object, variable) in objects.iter().zip(&sentence.variables) {
            if object as usize == sorts.len() {
                sorts.push(variable.sort);
            }
        }
        let atoms = atoms
            .into_iter()
            .map(|atom| Atom::of(instance, atom))
            .collect();
        let open = Case {
            objects,
            sorts,
            atoms,
            comparisons: Vec::new(),
            formula,
        };

        let Some(settled) = open.settled(instance) else {
            return Ok(Err(format!(
                "its comparisons can break it in more than the limit of {MOST_OUTCOMES} ways"
            )));
        };
        cases.extend(settled);
    }
    Ok(cases
        .iter()
        .find_map(|case| case.obstacle(setting, instance))
        .map_or(Ok(cases), Err))
}

impl Case {
    /// A case for each outcome of the comparisons that can break the formula, unless they are too
    /// many.
    fn settled(self, instance: &Instance<'_>) -> Option<Vec<Self>> {
        let mut settled = Vec::new();
        let mut open = vec![self];
        while let Some(case) = open.pop().filter(|_| settled.len() <= MOST_OUTCOMES) {
            if !case.formula.can_fail() {
                continue;
            }
            let Some((variable, atom)) = case.formula.open_comparison() else {
                settled.push(case);
                continue;
            };
            let Origin::OpenTest(test) = &instance.theory.relations[atom.relation].origin else {
                return None;
            };

            for holds in [false, true] {
                for comparison in Comparison::ways(test, &Atom::of(instance, atom).objects, holds) {
                    let mut own = case.clone();
                    own.formula.variables[variable] = Variable::Comparison(atom, Some(holds));
                    own.comparisons.push(comparison);
                    open.push(own);
                }
            }
        }
        (settled.len() <= MOST_OUTCOMES).then_some(settled)
    }

    fn obstacle(&self, setting: &Setting<'_>, instance: &Instance<'_>) -> Option<String> {
        if setting.options.unavoidable && self.formula.clause().is_none() {
            return Some(
                "its unavoidable violation has no bound, since it is not one hard clause over \
                 independent beliefs"
                    .to_owned(),
            );
        }

        let mut compared = self.comparisons.iter().flat_map(|own| own.test.reads());
        let relation =
            &instance.theory.relations[compared.find(|&own| setting.column(own).is_none())?];
        Some(format!(
            "`{}` is not a column of the points: that takes a box, and one `number` of `{}` for each \
             axis of a decoder's input",
            printable(relation.name()),
            printable(&instance.theory.sorts[relation.sorts[0]])
        ))
    }
}
