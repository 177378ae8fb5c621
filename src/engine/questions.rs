//! Questions about sets of sentences, put to a SAT solver.

use std::collections::BTreeMap;

use num_traits::ToPrimitive;
use rustc_hash::FxHashMap;

use super::comparisons::{self, Inexact};
use crate::Result;
use crate::base::{Clock, StopReason};
use crate::data::instance::{GroundAtom, Instance};
use crate::ground::Clauses;
use crate::lang::theory::Sentence;
use crate::logic::sat::arithmetic::Linear;
use crate::logic::sat::{Literal, Solver};
use crate::query::each_tuple;

type SizesOf<'a> = &'a dyn Fn(&Sentence) -> Vec<usize>;

/// How sentences are grounded for the solver.
#[derive(Clone, Copy)]
pub(crate) struct Setup<'a> {
    /// The sizes that a sentence's leading variables range over, if not those of their sorts.
    pub sizes: Option<SizesOf<'a>>,
    /// These get a variable even if no grounding reads them.
    pub extra_atoms: &'a [GroundAtom],
    /// The solver first tries true for these atoms, which are ascending, and false for the others.
    pub start: Option<&'a [GroundAtom]>,
    /// By sort, the first of the objects that no sentence and no fact tells apart.
    pub first_interchangeable: Option<&'a [usize]>,
    pub literal_limit: usize,
}

impl Default for Setup<'_> {
    fn default() -> Self {
        Self {
            sizes: None,
            extra_atoms: &[],
            start: None,
            first_interchangeable: None,
            literal_limit: 20_000_000,
        }
    }
}

/// The literals that a question assumes.
struct Selectors {
    holds: Literal,
    /// The sentence fails at one of the groundings that [stand for all](is_representative).
    fails: Literal,
}

pub(crate) struct Questions<'a> {
    solver: Solver<'a>,
    /// By the number of each sentence.
    sentences: FxHashMap<usize, Selectors>,
    atoms: Vec<(GroundAtom, usize)>,
    unknowns: BTreeMap<GroundAtom, Linear>,
    /// Why the solver may have a world though no numbers do.
    pub nonlinear: Option<Inexact>,
}

/// Whether a grounding uses the interchangeable objects of each sort in their order, with no gap.
///
/// A world that breaks a sentence anywhere can be renamed into one that breaks it at such a
/// grounding. So a refutation need not be found again for each of the n^k others. This is the least
/// number heuristic of finite model finders.
fn is_representative(
    sentence: &Sentence,
    objects: &[u32],
    first_interchangeable: &[usize],
) -> bool {
    let mut unused = first_interchangeable.to_vec();
    sentence
        .variables
        .iter()
        .zip(objects)
        .all(|(variable, &object)| {
            let next = &mut unused[variable.sort];
            let is_in_order = object as usize <= *next;
            *next = (*next).max(object as usize + 1);
            is_in_order
        })
}

impl Setup<'_> {
    fn ground<'i>(
        &self,
        instance: &Instance<'_>,
        sentence: &'i Sentence,
        ground: &mut Clauses<'i>,
        clock: &Clock,
    ) -> Result<Result<Selectors, StopReason>> {
        let sizes = self
            .sizes
            .map_or_else(|| instance.sizes(sentence), |sizes| sizes(sentence));

        // With two parts or more, a conjunction gets a variable of its own.
        let mut representatives = vec![ground.constraints.fresh(Some(true)); 2];
        let mut others = Vec::new();
        let mut stop = None;
        each_tuple(&sizes, |objects| {
            let holds = ground.define(sentence, objects)?;
            match self.first_interchangeable {
                Some(first) if !is_representative(sentence, objects, first) => others.extend(holds),
                _ => representatives.extend(holds),
            }

            let size = ground.constraints.size() + representatives.len() + others.len();
            stop = clock.reason_to_stop(size > self.literal_limit);
            Ok(stop.is_none())
        })?;
        if let Some(reason) = stop {
            return Ok(Err(reason));
        }

        let at_representatives = ground.constraints.and(&representatives);
        others.push(at_representatives);
        Ok(Ok(Selectors {
            holds: ground.constraints.and(&others),
            fails: !at_representatives,
        }))
    }
}

impl<'a> Questions<'a> {
    /// Grounds the sentences with these `numbers`. Only `given` atoms are taken from the instance.
    pub fn new(
        instance: &Instance<'_>,
        numbers: &[usize],
        setup: Setup<'_>,
        clock: &'a Clock,
    ) -> Result<Result<Self, StopReason>> {
        let mut ground = Clauses::new(instance, false);
        for &atom in setup.extra_atoms {
            ground.literal(atom);
        }
        let mut sentences = FxHashMap::default();
        for &number in numbers {
            let sentence = &instance.theory.sentences[number];
            match setup.ground(instance, sentence, &mut ground, clock)? {
                Ok(selectors) => sentences.insert(number, selectors),
                Err(reason) => return Ok(Err(reason)),
            };
        }
        let comparisons = comparisons::encode(instance, &mut ground);

        let mut phases = Vec::new();
        if let Some(start) = setup.start {
            phases.resize(ground.constraints.vars(), false);
            for (atom, var) in &ground.atoms {
                phases[*var] = start.binary_search(atom).is_ok();
            }
        }

        let mut questions = match Solver::new(&ground.constraints, &phases, clock) {
            Ok(solver) => Self {
                solver,
                sentences,
                atoms: ground.atoms,
                unknowns: BTreeMap::new(),
                nonlinear: None,
            },
            Err(reason) => return Ok(Err(reason)),
        };
        if let Some(comparisons) = comparisons {
            questions.solver = questions.solver.with_bounds(comparisons.bounds);
            questions.unknowns = comparisons.unknowns;
            questions.nonlinear = comparisons.nonlinear;
        }
        Ok(Ok(questions))
    }

    /// Whether some world satisfies the sentences `held` and falsifies `failed`.
    pub fn possible(&mut self, held: &[usize], failed: Option<usize>) -> Result<bool, StopReason> {
        let failed = failed.map(|sentence| self.sentences[&sentence].fails);
        let held = held.iter().map(|sentence| self.sentences[sentence].holds);
        self.solver
            .solve(&Vec::from_iter(failed.into_iter().chain(held)))
    }

    /// The unknown numbers of the world that [`Self::possible`] just found. One that is too large for
    /// double precision is left out.
    pub fn numbers(&mut self) -> Result<Vec<(GroundAtom, f64)>, StopReason> {
        let values = self.solver.numbers()?;
        let number = |(&atom, unknown): (&GroundAtom, &Linear)| {
            let number = unknown.at(&values).to_f64()?;
            number.is_finite().then_some((atom, number))
        };
        Ok(self.unknowns.iter().filter_map(number).collect())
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
            .filter(|&sentence| self.solver.used(self.sentences[&sentence].holds))
            .collect()
    }
}
