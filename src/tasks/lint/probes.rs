//! Guards that no solution meets, and relations that have one value in every solution.
//!
//! Each is asked as a *probe*: a sentence that says so, put after the theory's own. It is a finding
//! if no solution breaks it.

use super::nearby::{self, Answer, Nearby};
use crate::base::{Clock, StopReason};
use crate::data::instance::{GroundAtom, Instance};
use crate::engine::{Questions, Setup};
use crate::lang::theory::{Formula, Sentence};
use crate::{Result, Theory};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Probe {
    GuardUnmet,
    AlwaysFalse,
    AlwaysTrue,
}

/// The probes that hold in every solution, each with the name of its sentence or relation.
#[derive(Default)]
pub(super) struct Findings {
    found: Vec<(Probe, String)>,
    pub stop: Option<StopReason>,
}

impl Findings {
    pub fn names(&self, kind: Probe) -> Vec<String> {
        let own = self.found.iter().filter(|(probe, _)| *probe == kind);
        own.map(|(_, name)| name.clone()).collect()
    }
}

/// `instance` is of the theory `written` with its facts left open. `solution` has the true atoms of
/// one of its solutions.
pub(super) fn run(
    written: &Theory,
    instance: &Instance<'_>,
    solution: &[GroundAtom],
    clock: &Clock,
) -> Result<Findings> {
    let (kinds, probes): (Vec<Probe>, Vec<Sentence>) = of_guards(written, instance.theory)
        .chain(of_relations(instance, solution))
        .unzip();
    let mut findings = Findings::default();
    if probes.is_empty() {
        return Ok(findings);
    }

    let mut theory = instance.theory.clone();
    let rules = Vec::from_iter(0..theory.sentences.len());
    theory.sentences.extend(probes);
    let view = instance.view(&theory, instance.constants.clone());
    let all = Vec::from_iter(0..theory.sentences.len());
    let mut questions = match Questions::new(&view, &all, Setup::default(), clock)? {
        Ok(questions) => questions,
        Err(reason) => {
            return Ok(Findings {
                stop: Some(reason),
                ..findings
            });
        }
    };
    let nearby = nearby::is_worthwhile(instance.theory)
        .then(|| Nearby::new(&view, rules.len(), solution.to_vec()))
        .transpose()?;

    for (probe, kind) in (rules.len()..).zip(kinds) {
        let answer = nearby.as_ref().map(|nearby| nearby.ask(probe, clock));
        let can_fail = match answer.transpose()? {
            Some(Answer::Needed) => Ok(true),
            Some(Answer::Follows(..)) => Ok(false),
            Some(Answer::Unknown) | None => questions.possible(&rules, Some(probe)),
        };
        // A guard that nothing could meet makes its sentence a tautology, which is reported as one.
        let is_finding = can_fail.and_then(|can_fail| {
            Ok(!can_fail && (kind != Probe::GuardUnmet || questions.possible(&[], Some(probe))?))
        });

        match is_finding {
            Ok(true) => findings
                .found
                .push((kind, theory.sentences[probe].name.clone())),
            Ok(false) => {}
            Err(reason) => {
                return Ok(Findings {
                    stop: Some(reason),
                    ..findings
                });
            }
        }
    }
    Ok(findings)
}

/// For the guards that read open facts.
fn of_guards(written: &Theory, opened: &Theory) -> impl Iterator<Item = (Probe, Sentence)> {
    let sentences = written.sentences.iter().zip(&opened.sentences);
    sentences
        .filter(|(written, opened)| written.guard != opened.guard)
        .map(|(written, opened)| {
            let probe = Sentence {
                body: Formula::negated(written.guard.clone()),
                ..opened.clone()
            };
            (Probe::GuardUnmet, probe)
        })
}

/// For the relations in use that are wholly false, or wholly true, in the `solution`.
fn of_relations(instance: &Instance<'_>, solution: &[GroundAtom]) -> Vec<(Probe, Sentence)> {
    let theory = instance.theory;
    let used = theory.used_relations();
    let mut true_atoms = vec![0; theory.relations.len()];
    for atom in solution {
        true_atoms[atom.relation] += 1;
    }

    let mut probes = Vec::new();
    for (index, relation) in theory.relations().iter().enumerate() {
        let holds = Formula::atom(index, 0..relation.sorts.len());
        let (kind, body) = match true_atoms[index] {
            _ if relation.given || !used[index] => continue,
            0 => (Probe::AlwaysFalse, holds.negated()),
            count if count == instance.tables[index].cells() => (Probe::AlwaysTrue, holds),
            _ => continue,
        };
        probes.push((
            kind,
            Sentence::made(relation.name().to_owned(), &relation.sorts, 0, body),
        ));
    }
    probes
}
