//! Cutting-plane inference (Riedel, 2008): only the groundings that a world has violated are ever
//! grounded.
//!
//! The cheapest world for the groundings so far costs no more than the cheapest for all. So each
//! round gives a lower bound, and a world that is optimal for them and violates no other is optimal
//! for the theory.

use std::time::Duration;

use rayon::prelude::*;

use super::branch::{self, Effort, Failure, Solution};
use super::linear::Point;
use super::prices::Prices;
use super::scan::{Scanner, Seeds};
use super::world::World;
use crate::Result;
use crate::base::Clock;
use crate::data::instance::GroundAtom;
use crate::ground::Clauses;
use crate::logic::sat::{Component, Components};
use crate::query::each_tuple;

/// One round adds at most this many groundings of a sentence, or else as many as there are
/// constraints already.
const BATCH: usize = 50_000;
/// The work that grounding once counts as.
const GROUNDING_WORK: u64 = 200;
/// For each variable of a component, about how long it takes to find a first model and adopt it.
const SOLVING: Duration = Duration::from_nanos(700);
/// Past so many variables, a component's search leaves this long for each, to adopt what it found.
const VAST: usize = 250_000;
const ADOPTING: Duration = Duration::from_nanos(400);

/// The part of the problem that is open.
pub(super) struct Scope<'a> {
    /// By sort: only the groundings over this many of its first objects count.
    pub limits: &'a [usize],
    /// Whether an atom may change.
    pub free: &'a dyn Fn(GroundAtom) -> bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Status {
    /// Its component has a constraint that is newer than its value.
    Stale,
    Satisfied,
    Optimal,
}

#[derive(Clone)]
struct Variable {
    atom: Option<GroundAtom>,
    likelier: bool,
    cost: f64,
    flipped: bool,
    status: Status,
    /// The sum over a component's variables is a lower bound on its cost.
    bound: f64,
}

/// What a round of cutting found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cut {
    /// The world violates no grounding in scope.
    Model,
    /// It did, and has been changed.
    Changed,
    Failed(Failure),
}

pub(super) struct Relaxation<'a> {
    prices: &'a Prices<'a>,
    scanner: &'a Scanner<'a>,
    clock: &'a Clock,
    ground: Clauses<'a>,
    variables: Vec<Variable>,
    point: Point,
    /// Where the world may violate groundings that have not been added.
    unchecked: Seeds,
    /// Each change made to the world, with the atom's cost.
    pub journal: Vec<(GroundAtom, f64)>,
}

impl<'a> Relaxation<'a> {
    /// The world that it is used with may violate only the groundings in `unchecked`.
    pub fn new(
        prices: &'a Prices<'a>,
        scanner: &'a Scanner<'a>,
        clock: &'a Clock,
        unchecked: Seeds,
    ) -> Self {
        let ground = Clauses::new(prices.instance, prices.keeps_certain()).within(clock);
        let point = Point {
            x: Vec::new(),
            multipliers: Vec::new(),
        };
        Self {
            prices,
            scanner,
            clock,
            ground,
            variables: Vec::new(),
            point,
            unchecked,
            journal: Vec::new(),
        }
    }

    /// No model costs less in the free atoms.
    pub fn bound(&self) -> f64 {
        self.variables.iter().map(|variable| variable.bound).sum()
    }

    /// Whether the world is the cheapest for the groundings so far.
    pub fn is_optimal(&self) -> bool {
        self.variables
            .iter()
            .all(|variable| variable.status == Status::Optimal)
    }

    /// Adds every grounding at once.
    pub fn add_all(&mut self) -> Result<()> {
        let instance = self.prices.instance;
        for sentence in &instance.theory.sentences {
            each_tuple(&instance.sizes(sentence), |objects| {
                self.ground.require(sentence, objects, &|_| None)?;
                Ok(!self.ground.constraints.is_full() && !self.clock.expired())
            })?;
        }
        Ok(())
    }

    /// Adds the groundings that the world violates, and changes it to satisfy them.
    pub fn cut(&mut self, world: &mut World<'_>, scope: &Scope<'_>) -> Result<Cut> {
        // After `add_all` the world must first satisfy what is there, or its violations would be
        // added twice.
        if self.ground.constraints.len() == self.point.multipliers.len()
            && !self.add_violated(world, scope)?
        {
            return Ok(Cut::Model);
        }
        Ok(self
            .solve(world, Effort::Round)
            .map_or_else(Cut::Failed, |()| Cut::Changed))
    }

    /// Whether the world may violate any grounding.
    fn add_violated(&mut self, world: &World<'_>, scope: &Scope<'_>) -> Result<bool> {
        let room = BATCH.max(self.ground.constraints.len());
        let known = |atom| (!(scope.free)(atom)).then(|| world.holds(atom));
        let (mut any, mut whole) = (false, true);
        for (index, sentence) in self.prices.instance.theory.sentences.iter().enumerate() {
            let (mut added, mut error) = (0, None);
            whole &= self.scanner.violations(
                index,
                world,
                scope.limits,
                &self.unchecked,
                self.clock,
                &mut |objects| {
                    match self.ground.require(sentence, objects, &known) {
                        Ok(is_grounding) => added += usize::from(is_grounding),
                        Err(cause) => error = Some(cause),
                    }
                    let constraints = &self.ground.constraints;
                    error.is_none()
                        && added < room
                        && !constraints.contradictory
                        && !constraints.is_full()
                        && !self.clock.expired()
                },
            );
            self.clock.spend(added as u64 * GROUNDING_WORK);
            error.map_or(Ok(()), Err)?;
            any |= added > 0;
            if !whole && self.clock.expired() {
                break;
            }
        }
        if whole {
            self.unchecked = Seeds::Atoms(Vec::new());
        }
        Ok(any || !whole)
    }

    /// Solves the components that are stale, or when branching not yet proved, and changes the
    /// world to match.
    pub fn solve(&mut self, world: &mut World<'_>, effort: Effort) -> Result<(), Failure> {
        if self.ground.constraints.contradictory {
            return Err(Failure::Impossible);
        } else if self.ground.constraints.is_full() || self.clock.expired() {
            return Err(Failure::Exhausted);
        }
        self.catch_up(world);
        let constraints = &self.ground.constraints;
        let Self {
            variables,
            point,
            clock,
            ..
        } = &*self;
        let components = Components::new(constraints, |var| match effort {
            Effort::Round => variables[var].status == Status::Stale,
            Effort::Branch(_) => variables[var].status != Status::Optimal,
        });
        clock.spend(3 * constraints.size() as u64);
        let total: usize = components
            .list
            .iter()
            .map(|component| component.constraints.len())
            .sum();
        let solve = |component: &Component| {
            if clock.expired() || !clock.allows_pass(component.vars.len(), SOLVING) {
                return Err(Failure::Exhausted);
            }
            let local = components.extract(component, constraints, |var| variables[var].likelier);
            let own = || component.vars.iter().map(|&var| &variables[var as usize]);
            let pick = |all: &[f64], indices: &[u32]| {
                indices.iter().map(|&index| all[index as usize]).collect()
            };
            let (x, multipliers) = (
                pick(&point.x, &component.vars),
                pick(&point.multipliers, &component.constraints),
            );
            let effort = match effort {
                Effort::Round => effort,
                Effort::Branch(work) => {
                    let share = work as f64 * local.len() as f64 / total.max(1) as f64;
                    Effort::Branch((share as u64).max(work.min(100_000)))
                }
            };
            let costs: Vec<f64> = own().map(|variable| variable.cost).collect();
            let start = own().map(|variable| variable.flipped).collect();
            // A model that is not adopted and scanned in time is lost.
            let sooner = (costs.len() > VAST).then(|| clock.sooner(ADOPTING * costs.len() as u32));
            branch::solve(
                &local,
                &costs,
                start,
                Point { x, multipliers },
                effort,
                sooner.as_ref().unwrap_or(clock),
            )
        };
        // Waking other threads takes longer than a small problem does.
        let solutions: Vec<_> = match components.list.len() {
            count if count < 2 || total < 2000 => components.list.iter().map(solve).collect(),
            _ => components.list.par_iter().map(solve).collect(),
        };
        let mut outcome = Ok(());
        for (component, solution) in components.list.iter().zip(solutions) {
            match solution {
                Ok(solution) => self.adopt(component, solution, world),
                Err(Failure::Impossible) => return Err(Failure::Impossible),
                Err(failure) => outcome = Err(failure),
            }
        }
        outcome
    }

    /// Makes room for the new variables and constraints.
    fn catch_up(&mut self, world: &World<'_>) {
        let (constraints, old) = (&self.ground.constraints, self.variables.len());
        let blank = Variable {
            atom: None,
            likelier: false,
            cost: 0.0,
            flipped: false,
            status: Status::Optimal,
            bound: 0.0,
        };
        self.variables.resize(constraints.vars(), blank.clone());
        self.point.x.resize(constraints.vars(), 0.0);
        let new = self
            .ground
            .atoms
            .iter()
            .rev()
            .take_while(|&&(_, var)| var >= old);
        for &(atom, var) in new.filter(|&&(_, var)| !constraints.is_known(var)) {
            let (likelier, cost) = self.prices.of(atom);
            let flipped = world.holds(atom) != likelier;
            self.variables[var] = Variable {
                atom: Some(atom),
                likelier,
                cost,
                flipped,
                ..blank
            };
        }
        for index in self.point.multipliers.len()..constraints.len() {
            self.variables[constraints.get(index).0[0].var()].status = Status::Stale;
        }
        self.point.multipliers.resize(constraints.len(), 0.0);
    }

    fn adopt(&mut self, component: &Component, solution: Solution, world: &mut World<'_>) {
        let mut earlier_bound = 0.0;
        for ((&var, flipped), x) in component
            .vars
            .iter()
            .zip(solution.model)
            .zip(solution.point.x)
        {
            let variable = &mut self.variables[var as usize];
            if let Some(atom) = variable.atom.filter(|_| flipped != variable.flipped) {
                world.toggle(atom, variable.cost);
                self.journal.push((atom, variable.cost));
                self.unchecked.add(atom);
            }
            variable.flipped = flipped;
            variable.status = if solution.optimal {
                Status::Optimal
            } else {
                Status::Satisfied
            };
            earlier_bound += std::mem::take(&mut variable.bound);
            self.point.x[var as usize] = x;
        }
        self.variables[component.vars[0] as usize].bound = solution.bound.max(earlier_bound);
        for (&index, multiplier) in component.constraints.iter().zip(solution.point.multipliers) {
            self.point.multipliers[index as usize] = multiplier;
        }
    }
}
