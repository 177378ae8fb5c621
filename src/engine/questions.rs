//! Questions about sets of sentences, put to a SAT solver.

use rustc_hash::FxHashMap;

use super::thresholds::relate_thresholds;
use crate::Result;
use crate::base::{Clock, StopReason};
use crate::data::instance::{GroundAtom, Instance};
use crate::ground::Clauses;
use crate::lang::theory::Sentence;
use crate::logic::sat::{Literal, Solver};
use crate::query::each_tuple;

pub(crate) struct Questions<'a> {
    solver: Solver<'a>,
    /// By the number of each sentence, a variable of its own that is true just when the sentence
    /// is.
    sentences: FxHashMap<usize, Literal>,
    atoms: Vec<(GroundAtom, usize)>,
}

impl<'a> Questions<'a> {
    /// The most literals that a question about a theory alone may have.
    pub const LITERAL_LIMIT: usize = 20_000_000;

    /// Grounds the sentences with these `numbers`, their leading variables over `sizes`. Only
    /// `given` atoms are taken from the instance. The solver first tries true for the atoms in
    /// `start`, if there is one, and false for the others. It stops once it passes `limit` literals.
    pub fn new(
        instance: &Instance<'_>,
        numbers: &[usize],
        sizes: impl Fn(&Sentence) -> Vec<usize>,
        (extra_atoms, start): (&[GroundAtom], Option<&[GroundAtom]>),
        limit: usize,
        clock: &'a Clock,
    ) -> Result<Result<Self, StopReason>> {
        let mut ground = Clauses::new(instance, false);
        for &atom in extra_atoms {
            ground.literal(atom, &|_| None);
        }
        let mut sentences = FxHashMap::default();
        for &number in numbers {
            let sentence = &instance.theory.sentences[number];
            let mut groundings = vec![ground.constraints.fresh(Some(true)); 2];
            let mut stop = None;
            each_tuple(&sizes(sentence), |objects| {
                groundings.extend(ground.define(sentence, objects)?);
                stop = clock.reason_to_stop(ground.constraints.size() + groundings.len() > limit);
                Ok(stop.is_none())
            })?;
            if let Some(reason) = stop {
                return Ok(Err(reason));
            }
            sentences.insert(number, ground.constraints.and(&groundings));
        }
        relate_thresholds(instance, &mut ground);

        let mut phases = Vec::new();
        if let Some(start) = start {
            phases.resize(ground.constraints.vars(), false);
            ground
                .atoms
                .iter()
                .for_each(|(atom, var)| phases[*var] = start.binary_search(atom).is_ok());
        }
        Ok(
            Solver::new(&ground.constraints, &phases, clock).map(|solver| Self {
                solver,
                sentences,
                atoms: ground.atoms,
            }),
        )
    }

    /// Whether some world satisfies the sentences `held` and falsifies `failed`.
    pub fn possible(&mut self, held: &[usize], failed: Option<usize>) -> Result<bool, StopReason> {
        let failed = failed.map(|sentence| !self.sentences[&sentence]);
        let assumptions: Vec<Literal> = failed
            .into_iter()
            .chain(held.iter().map(|&s| self.sentences[&s]))
            .collect();
        self.solver.solve(&assumptions)
    }

    /// The true atoms of the world that [`Self::possible`] just found, in order.
    pub fn world(&self) -> Vec<GroundAtom> {
        let mut atoms: Vec<_> = self
            .atoms
            .iter()
            .filter(|(_, var)| self.solver.value(*var))
            .map(|a| a.0)
            .collect();
        atoms.sort_unstable();
        atoms
    }

    /// Every atom that has a variable.
    pub fn atoms(&self) -> impl Iterator<Item = GroundAtom> {
        self.atoms.iter().map(|&(atom, _)| atom)
    }

    /// After [`Self::possible`] said no: a subset of `held` for which it still would, and whether
    /// that is minimal, as it is unless time runs out.
    pub fn shrink(&mut self, held: &[usize], failed: Option<usize>) -> (Vec<usize>, bool) {
        let mut core = self.used(held);
        for candidate in core.clone().into_iter().rev() {
            let rest: Vec<usize> = core
                .iter()
                .copied()
                .filter(|&sentence| sentence != candidate)
                .collect();
            if rest.len() < core.len() {
                match self.possible(&rest, failed) {
                    Ok(true) => {}
                    Ok(false) => core = self.used(&rest),
                    Err(_) => return (core, false),
                }
            }
        }
        (core, true)
    }

    fn used(&self, held: &[usize]) -> Vec<usize> {
        held.iter()
            .copied()
            .filter(|&sentence| self.solver.used(self.sentences[&sentence]))
            .collect()
    }
}
