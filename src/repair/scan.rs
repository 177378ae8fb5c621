//! Finds the groundings that a world violates, by joins over its true atoms.
//!
//! After a change only the groundings that read a changed atom are visited, as in semi-naive Datalog evaluation.

use rustc_hash::FxHashSet;

use super::join::{Join, UNBOUND, Way, Witnesses, unify};
use super::world::World;
use crate::instance::{GroundAtom, Instance};
use crate::sat::Clock;
use crate::theory::{Formula, Quantifier};

/// The most ways of failing that are searched one by one.
const WAYS_LIMIT: usize = 32;

/// Which groundings to look at.
pub(super) enum Seeds {
    All,
    /// Those that assign this sort and object to some variable.
    Object(usize, u32),
    /// Those that read one of these atoms.
    Atoms(Vec<GroundAtom>),
}

impl Seeds {
    /// Takes in the groundings that read `atom`.
    pub fn add(&mut self, atom: GroundAtom) {
        match self {
            Self::Atoms(atoms) => atoms.push(atom),
            Self::All | Self::Object(..) => *self = Self::All,
        }
    }
}

pub(super) struct Scanner<'a> {
    instance: &'a Instance<'a>,
    /// By sentence: a grounding that fails matches one of these.
    failures: Vec<Vec<Way<'a>>>,
    witnesses: Witnesses<'a>,
}

impl<'a> Scanner<'a> {
    pub fn new(instance: &'a Instance<'a>) -> Self {
        let (mut failures, mut witnesses) = (Vec::new(), Witnesses::default());
        for sentence in &instance.theory.sentences {
            failures.push(all_of([ways(&sentence.guard, true), ways(&sentence.body, false)]));
            sentence.body.walk(&mut |formula| {
                if let Formula::Quantified(inner) = formula {
                    let wanted = inner.quantifier != Quantifier::Forall;
                    let ways = all_of([ways(&inner.guard, true), ways(&inner.body, wanted)]);
                    let mut common = ways.first().cloned().unwrap_or_default();
                    common.retain(|check| ways.iter().all(|way| way.contains(check)));
                    witnesses.insert(std::ptr::from_ref(&**inner), common);
                }
            });
        }
        Self { instance, failures, witnesses }
    }

    /// Visits each violated grounding of a sentence once, among those whose objects are below their sorts' `limits`.
    /// Returns false if `visit` did, or if time ran out. Skipped atoms count as false here.
    pub fn violations(
        &self,
        index: usize,
        world: &World<'_>,
        limits: &[usize],
        seeds: &Seeds,
        clock: &Clock,
        visit: &mut dyn FnMut(&[u32]) -> bool,
    ) -> bool {
        let sentence = &self.instance.theory.sentences[index];
        let size =
            |(v, sort): (usize, usize)| if v < sentence.leading { limits[sort] } else { self.instance.size(sort) };
        let sizes: Vec<usize> = sentence.variables.iter().map(|variable| variable.sort).enumerate().map(size).collect();
        let join = Join::new(self.instance, world, &self.witnesses, &sizes, clock);
        let leading: Vec<usize> = (0..sentence.leading).collect();
        let mut seen = FxHashSet::default();
        let mut check = |objects: &mut [u32]| {
            let violated = join.holds(&sentence.guard, objects) && !join.holds(&sentence.body, objects);
            let grounding = &objects[..sentence.leading];
            !join.is_stopped() && (!violated || !seen.insert(grounding.to_vec()) || visit(grounding))
        };
        let mut search = |objects: &mut Vec<u32>| {
            self.failures[index].iter().all(|way| join.each(&leading, way, objects, &mut check))
        };
        self.bindings(index, &sizes, seeds).iter_mut().all(&mut search)
    }

    /// Partial assignments to the sentence's variables that cover the seeds' groundings.
    fn bindings(&self, index: usize, sizes: &[usize], seeds: &Seeds) -> Vec<Vec<u32>> {
        let sentence = &self.instance.theory.sentences[index];
        let blank = || vec![UNBOUND; sentence.variables.len()];
        let mut bindings = Vec::new();
        match seeds {
            Seeds::All => bindings.push(blank()),
            &Seeds::Object(sort, object) => {
                for variable in (0..sentence.leading).filter(|&variable| sentence.variables[variable].sort == sort) {
                    let mut objects = blank();
                    objects[variable] = object;
                    bindings.push(objects);
                }
            }
            Seeds::Atoms(atoms) => {
                for written in sentence.body.atoms() {
                    for &atom in atoms.iter().filter(|atom| atom.relation == written.relation) {
                        let mut objects = blank();
                        if unify(self.instance, written, &self.instance.args(atom), sizes, &mut objects) {
                            objects[sentence.leading..].fill(UNBOUND);
                            bindings.push(objects);
                        }
                    }
                }
                bindings.sort_unstable();
                bindings.dedup();
            }
        }
        bindings
    }
}

/// Conditions of which one is met whenever `formula` has `value`.
fn ways(formula: &Formula, value: bool) -> Vec<Way<'_>> {
    let differ =
        |a, b, differ: bool| any_of([true, false].map(|first| all_of([ways(a, first), ways(b, first != differ)])));
    match (formula, value) {
        (Formula::Atom(atom), _) => vec![vec![(atom, value)]],
        (Formula::Not(part), _) => ways(part, !value),
        (Formula::And(parts), true) | (Formula::Or(parts), false) => all_of(parts.iter().map(|p| ways(p, value))),
        (Formula::And(parts), false) | (Formula::Or(parts), true) => any_of(parts.iter().map(|p| ways(p, value))),
        (Formula::Implies(a, b), false) => all_of([ways(a, true), ways(b, false)]),
        (Formula::Implies(a, b), true) => any_of([ways(a, false), ways(b, true)]),
        // Each side is visited twice, which nesting would make exponential.
        (Formula::Iff(a, b), _) if is_shallow(a) && is_shallow(b) => differ(a, b, !value),
        _ => vec![Vec::new()],
    }
}

fn is_shallow(formula: &Formula) -> bool {
    !matches!(formula, Formula::Iff(..)) && formula.parts().into_iter().all(is_shallow)
}

fn all_of<'a>(parts: impl IntoIterator<Item = Vec<Way<'a>>>) -> Vec<Way<'a>> {
    parts.into_iter().fold(vec![Vec::new()], |mut ways, part| match &part[..] {
        [only] => {
            ways.iter_mut().for_each(|way| way.extend(only));
            ways
        }
        _ if ways.len() * part.len() > WAYS_LIMIT => ways,
        _ => ways.iter().flat_map(|way| part.iter().map(move |other| [&way[..], other].concat())).collect(),
    })
}

fn any_of<'a>(parts: impl IntoIterator<Item = Vec<Way<'a>>>) -> Vec<Way<'a>> {
    let ways: Vec<Way<'a>> = parts.into_iter().flatten().collect();
    // A way with no true atom in it visits every grounding, so splitting would gain nothing.
    let joinable = ways.iter().all(|way| way.iter().any(|&(_, value)| value));
    if joinable && ways.len() <= WAYS_LIMIT { ways } else { vec![Vec::new()] }
}
