//! The bridge to BatSat, a port of MiniSat.

use batsat::{Callbacks, SolverInterface, SolverOpts, TheoryArg, Var, lbool};

use super::arithmetic::{Bounds, Rational};
use super::{Constraints, Literal};
use crate::base::{Clock, StopReason};

struct Stop<'a>(&'a Clock);

impl Callbacks for Stop<'_> {
    fn stop(&self) -> bool {
        self.0.expired()
    }
}

/// Linear arithmetic, as BatSat calls it during the search.
struct Theory<'a> {
    bounds: Bounds,
    clock: &'a Clock,
}

impl batsat::Theory for Theory<'_> {
    // Checking before every decision means that each conflict has a literal of the latest one, which
    // BatSat needs.
    fn partial_check(&mut self, solver: &mut TheoryArg) {
        let unseen = solver.model()[self.bounds.seen..].iter();
        let unseen =
            unseen.map(|literal| Literal::new(literal.var().idx() as usize, literal.sign()));
        if let Some(conflict) = self.bounds.follow(unseen, self.clock) {
            let clause = Vec::from_iter(conflict.into_iter().map(|literal| native(!literal)));
            solver.raise_conflict(&clause, false);
        }
    }

    fn final_check(&mut self, solver: &mut TheoryArg) {
        self.partial_check(solver);
    }

    fn create_level(&mut self) {
        self.bounds.push();
    }

    fn pop_levels(&mut self, count: usize) {
        self.bounds.pop(count);
    }

    fn n_levels(&self) -> usize {
        self.bounds.depth()
    }

    fn explain_propagation(&mut self, _: batsat::Lit) -> &[batsat::Lit] {
        unreachable!("it only raises conflicts")
    }
}

pub(crate) struct Solver<'a> {
    sat: batsat::Solver<Stop<'a>>,
    theory: Option<Theory<'a>>,
    clock: &'a Clock,
}

impl<'a> Solver<'a> {
    /// Each variable is first tried at its value in `phases`, where it has one.
    pub fn new(
        constraints: &Constraints,
        phases: &[bool],
        clock: &'a Clock,
    ) -> Result<Self, StopReason> {
        let mut clauses = Constraints::over(constraints.vars());
        for (literals, least) in constraints.iter() {
            if least == 1 {
                clauses.require(1, literals.iter().copied());
            } else {
                let enough = clauses.at_least(least, literals);
                clauses.require(1, [enough]);
            }
        }
        if clauses.is_full() {
            return Err(StopReason::TooLarge);
        }

        let mut solver = batsat::Solver::new(SolverOpts::default(), Stop(clock));
        for var in 0..clauses.vars() {
            solver.new_var(
                phases
                    .get(var)
                    .map_or(lbool::UNDEF, |&phase| lbool::new(phase)),
                true,
            );
        }

        let mut clause = Vec::new();
        if constraints.contradictory {
            solver.add_clause_reuse(&mut clause);
        }
        for (index, (literals, _)) in clauses.iter().enumerate() {
            if index % 4096 == 4095 && clock.expired() {
                return Err(StopReason::OutOfTime);
            }
            clause.clear();
            clause.extend(literals.iter().copied().map(native));
            solver.add_clause_reuse(&mut clause);
        }

        Ok(Self {
            sat: solver,
            theory: None,
            clock,
        })
    }

    /// Gives some literals the meaning of comparisons. It must come before the first question.
    pub fn with_bounds(mut self, bounds: Bounds) -> Self {
        self.theory = Some(Theory {
            bounds,
            clock: self.clock,
        });
        self
    }

    /// Whether there is a model in which `assumptions` hold.
    pub fn solve(&mut self, assumptions: &[Literal]) -> Result<bool, StopReason> {
        let assumptions = Vec::from_iter(assumptions.iter().copied().map(native));
        let answer = match &mut self.theory {
            Some(theory) => self.sat.solve_limited_th(theory, &assumptions),
            None => self.sat.solve_limited(&assumptions),
        };

        let is_unchecked = self
            .theory
            .as_ref()
            .is_some_and(|theory| theory.bounds.is_out_of_time);
        if answer == lbool::UNDEF || is_unchecked {
            return Err(StopReason::OutOfTime);
        }
        Ok(answer == lbool::TRUE)
    }

    /// Values of the unknowns that bear out the model just found.
    pub fn numbers(&mut self) -> Result<Vec<Rational>, StopReason> {
        let Some(theory) = &mut self.theory else {
            return Ok(Vec::new());
        };
        let model = |var| value_in(&self.sat, var);
        theory
            .bounds
            .values(model, self.clock)
            .ok_or(StopReason::OutOfTime)
    }

    /// The variable's value in the model just found.
    pub fn value(&self, var: usize) -> bool {
        value_in(&self.sat, var)
    }

    /// Whether the refutation just found used this assumption.
    pub fn used(&self, assumption: Literal) -> bool {
        self.sat
            .unsat_core()
            .iter()
            .any(|literal| literal.var() == native(assumption).var())
    }
}

fn value_in(sat: &batsat::Solver<Stop<'_>>, var: usize) -> bool {
    sat.value_var(Var::unsafe_from_idx(var as u32)) == lbool::TRUE
}

fn native(literal: Literal) -> batsat::Lit {
    batsat::Lit::new(Var::unsafe_from_idx(literal.var() as u32), literal.value())
}
