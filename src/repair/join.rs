//! A backtracking join over a world's atoms, and the truth of a formula in that world.

use std::cell::Cell;

use bitvec::vec::BitVec;
use rustc_hash::FxHashMap;

use super::world::World;
use crate::instance::{GroundAtom, Instance};
use crate::sat::Clock;
use crate::theory::{Atom, Formula, Quantified, Quantifier, Term};

pub(super) const UNBOUND: u32 = u32::MAX;
/// How many steps pass between two looks at the clock, and the work that one step counts as.
const STRIDE: u32 = 1024;
const STEP_WORK: u64 = 20;

/// Atoms, each with the value that it must have.
pub(super) type Way<'a> = Vec<(&'a Atom, bool)>;

/// By the address of an inner quantifier: what an object must match to matter to it.
pub(super) type Witnesses<'a> = FxHashMap<*const Quantified, Way<'a>>;

/// Binds the atom's unbound variables so that it has `args`, if that is possible.
#[inline]
pub(super) fn unify(instance: &Instance<'_>, atom: &Atom, args: &[u32], sizes: &[usize], objects: &mut [u32]) -> bool {
    atom.args.iter().zip(args).all(|(&term, &arg)| match term {
        Term::Constant(constant) => instance.constants[constant] == arg,
        Term::Variable(variable) if objects[variable] == UNBOUND => {
            objects[variable] = arg;
            (arg as usize) < sizes[variable]
        }
        Term::Variable(variable) => objects[variable] == arg,
    })
}

/// The search through one sentence's assignments.
pub(super) struct Join<'a> {
    instance: &'a Instance<'a>,
    world: &'a World<'a>,
    witnesses: &'a Witnesses<'a>,
    /// How many objects each variable ranges over.
    sizes: &'a [usize],
    clock: &'a Clock,
    steps: Cell<u32>,
    stopped: Cell<bool>,
}

impl Drop for Join<'_> {
    fn drop(&mut self) {
        self.clock.spend(u64::from(self.steps.get() + 1) * STEP_WORK);
    }
}

impl<'a> Join<'a> {
    pub fn new(
        instance: &'a Instance<'a>,
        world: &'a World<'a>,
        witnesses: &'a Witnesses<'a>,
        sizes: &'a [usize],
        clock: &'a Clock,
    ) -> Self {
        Self { instance, world, witnesses, sizes, clock, steps: Cell::new(0), stopped: Cell::new(false) }
    }

    /// Whether time has run out.
    pub fn is_stopped(&self) -> bool {
        self.stopped.get()
    }

    #[inline]
    fn object(&self, term: Term, objects: &[u32]) -> u32 {
        match term {
            Term::Variable(variable) => objects[variable],
            Term::Constant(constant) => self.instance.constants[constant],
        }
    }

    /// The atom's value, if all its variables are bound.
    #[inline]
    fn value(&self, atom: &Atom, objects: &[u32]) -> Option<bool> {
        let mut offset = 0;
        for (&term, &size) in atom.args.iter().zip(&self.instance.tables[atom.relation].shape) {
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
            self.stopped.set(self.stopped.get() || self.clock.expired());
        }
        !self.stopped.get()
    }

    /// Visits the ways to bind the rest of `variables` that match `way`. False if it was stopped.
    pub fn each(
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
                !unify(self.instance, atom, tuple, self.sizes, objects) || self.each(&open, way, objects, visit)
            })
        } else {
            let filtered = |&v: &usize| anchors().any(|&(atom, _)| self.plane(atom, v, objects).is_some());
            let anchored = |&v: &usize| anchors().any(|&(atom, _)| reads(atom, v));
            let next = open.iter().copied().find(filtered).or_else(|| open.iter().copied().find(anchored));
            let next = next.unwrap_or(first);
            self.candidates(next, way, objects).iter_ones().all(|object| {
                objects[next] = object as u32;
                self.each(&open, way, objects, visit)
            })
        };
        release(objects);
        whole
    }

    /// For which objects of `variable` the atom is true, if its one other argument is bound and the world has that.
    fn plane(&self, atom: &Atom, variable: usize, objects: &[u32]) -> Option<&[usize]> {
        let [first, second] = atom.args[..] else { return None };
        let (position, other) = match Term::Variable(variable) {
            term if term == second => (0, first),
            term if term == first => (1, second),
            _ => return None,
        };
        self.world.plane(atom.relation, position, Some(self.object(other, objects)).filter(|&o| o != UNBOUND)?)
    }

    /// The objects that `variable` may take, with those that fail a check struck out a word at a time.
    fn candidates(&self, variable: usize, way: &[(&Atom, bool)], objects: &[u32]) -> BitVec {
        let mut candidates = BitVec::repeat(true, self.sizes[variable]);
        for &(atom, value) in way {
            let plane = self.plane(atom, variable, objects).unwrap_or_default();
            for (word, &bits) in candidates.as_raw_mut_slice().iter_mut().zip(plane) {
                *word &= if value { bits } else { !bits };
            }
        }
        candidates
    }

    /// Meaningless once the search is stopped.
    pub fn holds(&self, formula: &Formula, objects: &mut [u32]) -> bool {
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
                let way = &self.witnesses[&std::ptr::from_ref(&**inner)];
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
