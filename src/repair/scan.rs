//! Finds the groundings that a world violates, by joins over its true atoms.
//!
//! After a change only the groundings that read a changed atom are visited, as in semi-naive Datalog evaluation.

use std::cell::Cell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::world::World;
use crate::instance::{GroundAtom, Instance};
use crate::sat::Clock;
use crate::theory::{Atom, Formula, Quantified, Quantifier, Term};

const UNBOUND: u32 = u32::MAX;
/// The most ways of failing that are searched one by one.
const WAYS_LIMIT: usize = 32;
/// How many steps pass between two looks at the clock, and the work that one step counts as.
const STRIDE: u32 = 1024;
const STEP_WORK: u64 = 10;

/// Atoms, each with the value that it must have.
type Way<'a> = Vec<(&'a Atom, bool)>;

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
    /// By the address of an inner quantifier: what an object must match to matter to it.
    witnesses: FxHashMap<*const Quantified, Way<'a>>,
}

impl<'a> Scanner<'a> {
    pub fn new(instance: &'a Instance<'a>) -> Self {
        let (mut failures, mut witnesses) = (Vec::new(), FxHashMap::default());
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

    /// Visits each violated grounding once, among those whose objects are below their sorts' `limits`. Returns false
    /// if `visit` did, or if time ran out. Skipped atoms count as false here.
    pub fn violations(
        &self,
        world: &World<'_>,
        limits: &[usize],
        seeds: &Seeds,
        clock: &Clock,
        visit: &mut dyn FnMut(usize, &[u32]) -> bool,
    ) -> bool {
        let sizes: Vec<usize> = self.instance.domains.iter().map(|domain| domain.len()).collect();
        let steps = Cell::new(0);
        let whole = self.instance.theory.sentences.iter().enumerate().all(|(index, sentence)| {
            let bound = |(v, sort): (usize, usize)| if v < sentence.leading { limits[sort] } else { sizes[sort] };
            let sizes: Vec<usize> = sentence.variables.iter().map(|v| v.sort).enumerate().map(bound).collect();
            let join = Join { scanner: self, world, sizes: &sizes, clock, steps: &steps, stopped: Cell::new(false) };
            let leading: Vec<usize> = (0..sentence.leading).collect();
            let mut seen = FxHashSet::default();
            let mut check = |objects: &mut [u32]| {
                let violated = join.holds(&sentence.guard, objects) && !join.holds(&sentence.body, objects);
                let grounding = &objects[..sentence.leading];
                !join.stopped.get() && (!violated || !seen.insert(grounding.to_vec()) || visit(index, grounding))
            };
            self.bindings(index, &sizes, seeds)
                .iter_mut()
                .all(|objects| self.failures[index].iter().all(|way| join.each(&leading, way, objects, &mut check)))
        });
        clock.spend(u64::from(steps.get()) * STEP_WORK);
        whole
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

/// Binds the atom's unbound variables so that it has `args`, if that is possible.
#[inline]
fn unify(instance: &Instance<'_>, atom: &Atom, args: &[u32], sizes: &[usize], objects: &mut [u32]) -> bool {
    atom.args.iter().zip(args).all(|(&term, &arg)| match term {
        Term::Constant(constant) => instance.constants[constant] == arg,
        Term::Variable(variable) if objects[variable] == UNBOUND => {
            objects[variable] = arg;
            (arg as usize) < sizes[variable]
        }
        Term::Variable(variable) => objects[variable] == arg,
    })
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

/// The search through one sentence's assignments.
struct Join<'a> {
    scanner: &'a Scanner<'a>,
    world: &'a World<'a>,
    /// By variable.
    sizes: &'a [usize],
    clock: &'a Clock,
    steps: &'a Cell<u32>,
    stopped: Cell<bool>,
}

impl Join<'_> {
    #[inline]
    fn object(&self, term: Term, objects: &[u32]) -> u32 {
        match term {
            Term::Variable(variable) => objects[variable],
            Term::Constant(constant) => self.scanner.instance.constants[constant],
        }
    }

    /// The atom's value, if all its variables are bound.
    #[inline]
    fn value(&self, atom: &Atom, objects: &[u32]) -> Option<bool> {
        let mut offset = 0;
        for (&term, &size) in atom.args.iter().zip(&self.scanner.instance.tables[atom.relation].shape) {
            let object = Some(self.object(term, objects)).filter(|&object| object != UNBOUND)?;
            offset = offset * size as u64 + u64::from(object);
        }
        Some(self.world.holds(GroundAtom { relation: atom.relation, offset }))
    }

    /// Whether there is time for another step.
    #[inline]
    fn step(&self) -> bool {
        self.steps.set((self.steps.get() + 1) % STRIDE);
        if self.steps.get() == 0 {
            self.clock.spend(u64::from(STRIDE) * STEP_WORK);
            self.stopped.set(self.clock.expired());
        }
        !self.stopped.get()
    }

    /// Visits the ways to bind the rest of `variables` that match `way`. False if it was stopped.
    fn each(
        &self,
        variables: &[usize],
        way: &[(&Atom, bool)],
        objects: &mut [u32],
        visit: &mut dyn FnMut(&mut [u32]) -> bool,
    ) -> bool {
        if !self.step() {
            return false;
        }
        if way.iter().rev().any(|&(atom, value)| self.value(atom, objects) == Some(!value)) {
            return true;
        }
        let open: Vec<usize> = variables.iter().copied().filter(|&variable| objects[variable] == UNBOUND).collect();
        let Some(&first) = open.first() else { return visit(objects) };
        let reads = |atom: &Atom, variable: usize| atom.args.contains(&Term::Variable(variable));
        let anchors = || way.iter().filter(|&&(atom, value)| value && open.iter().any(|&v| reads(atom, v)));
        let lists = anchors().flat_map(|&(atom, _)| {
            let bound = atom.args.iter().map(|&term| self.object(term, objects)).enumerate();
            let bound = bound.filter(|&(_, object)| object != UNBOUND);
            bound
                .filter_map(move |(position, object)| Some((atom, self.world.tuples(atom.relation, position, object)?)))
        });
        let release = |objects: &mut [u32]| open.iter().for_each(|&variable| objects[variable] = UNBOUND);
        let whole = if let Some((atom, tuples)) = lists.min_by_key(|(_, tuples)| tuples.len()) {
            tuples.chunks_exact(atom.args.len()).all(|tuple| {
                release(objects);
                !unify(self.scanner.instance, atom, tuple, self.sizes, objects) || self.each(&open, way, objects, visit)
            })
        } else {
            let next = open.iter().copied().find(|&v| anchors().any(|&(atom, _)| reads(atom, v))).unwrap_or(first);
            (0..self.sizes[next] as u32).all(|object| {
                objects[next] = object;
                self.each(&open, way, objects, visit)
            })
        };
        release(objects);
        whole
    }

    /// Meaningless once the search is stopped.
    fn holds(&self, formula: &Formula, objects: &mut [u32]) -> bool {
        let within = |(least, most): (usize, usize), count: usize| (least..=most).contains(&count);
        match formula {
            Formula::Const(truth) => *truth,
            Formula::Atom(atom) => self.value(atom, objects) == Some(true),
            Formula::Equal(a, b) => self.object(*a, objects) == self.object(*b, objects),
            Formula::Not(part) => !self.holds(part, objects),
            Formula::And(parts) => parts.iter().all(|part| self.holds(part, objects)),
            Formula::Or(parts) => parts.iter().any(|part| self.holds(part, objects)),
            Formula::Xor(parts) => parts.iter().fold(false, |odd, part| odd != self.holds(part, objects)),
            Formula::Implies(a, b) => !self.holds(a, objects) || self.holds(b, objects),
            Formula::Iff(a, b) => self.holds(a, objects) == self.holds(b, objects),
            Formula::Count(count, parts) => {
                within(count.range(), parts.iter().filter(|part| self.holds(part, objects)).count())
            }
            Formula::Table { columns, rows } => {
                rows.contains(&columns.iter().map(|column| self.holds(column, objects)).collect())
            }
            Formula::Quantified(inner) => {
                // A `forall` counts its counterexamples.
                let (wanted, (least, most)) = match inner.quantifier {
                    Quantifier::Forall => (false, (0, 0)),
                    Quantifier::Exists => (true, (1, usize::MAX)),
                    Quantifier::Counting(count) => (true, count.range()),
                };
                let enough = if most == usize::MAX { least } else { most + 1 };
                let mut count = 0;
                let way = &self.scanner.witnesses[&std::ptr::from_ref(&**inner)];
                self.each(&inner.variables, way, objects, &mut |objects| {
                    count +=
                        usize::from(self.holds(&inner.guard, objects) && self.holds(&inner.body, objects) == wanted);
                    count < enough
                });
                within((least, most), count)
            }
        }
    }
}
