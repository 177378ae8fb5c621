//! Signs that a good score is empty, or that a bad one has a dull cause.

use super::SentenceCheck;
use crate::base::text::{listed, printable, thousands};
use crate::data::instance::Instance;

/// Up to this many sentences without groundings have a warning each.
const APART: usize = 8;

/// Relations whose atoms all count as true, or all as false.
pub(super) fn of_relations(instance: &Instance<'_>) -> Vec<String> {
    let mut is_read = vec![false; instance.tables.len()];
    for atom in instance
        .theory
        .sentences
        .iter()
        .flat_map(|sentence| sentence.atoms())
    {
        is_read[atom.relation] = true;
    }

    let mut constant = [Vec::new(), Vec::new()];
    for (index, relation) in instance.theory.relations().iter().enumerate() {
        if is_read[index]
            && !relation.given
            && let Some(truth) = constant_truth(instance, index)
        {
            constant[usize::from(truth)].push(relation.name());
        }
    }

    let warn = |(names, truth): (&Vec<&str>, bool)| {
        format!(
            "every atom of {} counts as {truth}: a constant relation satisfies many rules for \
             nothing",
            listed(names)
        )
    };
    constant
        .iter()
        .zip([false, true])
        .filter(|(names, _)| !names.is_empty())
        .map(warn)
        .collect()
}

/// What all of a relation's atoms count as, if there are several and they agree.
fn constant_truth(instance: &Instance<'_>, relation: usize) -> Option<bool> {
    let table = &instance.tables[relation];
    if table.cells() <= 1 || table.stored() == 0 {
        return None;
    }

    let crisp = instance.crisp(relation);
    let threshold = crisp.scale.threshold();
    let unlisted = (table.sparse().is_some() && !table.skips()).then_some(crisp.fill >= threshold);
    if unlisted != Some(true) && crisp.within(f32::NEG_INFINITY, threshold as f32, true) {
        Some(false)
    } else if unlisted != Some(false) && crisp.within(threshold as f32, f32::INFINITY, false) {
        Some(true)
    } else {
        None
    }
}

/// What to say of an infinite loss where the rules are about `given` facts alone, so that no model
/// can be to blame.
pub(super) fn of_facts(theory: &crate::Theory) -> Option<String> {
    let is_known = |sentence: &crate::Sentence| {
        let atoms = sentence.body.atoms();
        !atoms.is_empty()
            && atoms
                .iter()
                .all(|atom| theory.relations[atom.relation].given)
    };
    theory.sentences.iter().all(is_known).then(|| {
        "the rules read only given facts, so one violation makes a loss infinite: read the counts"
            .to_owned()
    })
}

pub(super) fn of_sentences(sentences: &[SentenceCheck], fault: Option<String>) -> Vec<String> {
    let names = |keep: fn(&SentenceCheck) -> bool| {
        sentences
            .iter()
            .filter(|s| keep(s))
            .map(|s| s.name.as_str())
            .collect::<Vec<_>>()
    };
    let mut warnings = without_groundings(sentences);

    let idle = names(SentenceCheck::is_idle);
    if !idle.is_empty() {
        warnings.push(format!(
            "the premise never holds in {}, so nothing could violate it",
            listed(&idle)
        ));
    }

    let infinite = names(|sentence| sentence.loss == f64::INFINITY);
    if let Some(fault) = fault {
        warnings.push(fault);
    } else if !infinite.is_empty() {
        warnings.push(format!(
            "the loss of {} is infinite, as a grounding has probability 0. Read the violations \
             instead; if the model saturates, pass its logits or clamp its beliefs at 1e-7",
            listed(&infinite)
        ));
    }
    warnings
}

fn without_groundings(sentences: &[SentenceCheck]) -> Vec<String> {
    let empty: Vec<&SentenceCheck> = sentences
        .iter()
        .filter(|sentence| sentence.groundings == 0)
        .collect();
    if empty.len() > APART {
        let names: Vec<&str> = empty
            .iter()
            .map(|sentence| sentence.name.as_str())
            .collect();
        return vec![format!(
            "{} have no groundings, so their loss of 0 says nothing",
            listed(&names)
        )];
    }

    let warn = |sentence: &SentenceCheck| {
        let cause = match sentence.skipped {
            0 => String::new(),
            skipped => format!(
                " (all {} mention an atom that the data does not list)",
                thousands(skipped)
            ),
        };
        format!(
            "`{}` has no groundings{cause}, so its loss of 0 says nothing",
            printable(&sentence.name)
        )
    };
    empty.into_iter().map(warn).collect()
}
