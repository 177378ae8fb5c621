//! The bridge to BatSat, a port of MiniSat.

use batsat::{Callbacks, SolverInterface, SolverOpts, Var, lbool};

use super::{Constraints, Literal};
use crate::base::{Clock, StopReason};

struct Stop<'a>(&'a Clock);

impl Callbacks for Stop<'_> {
    fn stop(&self) -> bool {
        self.0.expired()
    }
}

pub(crate) struct Solver<'a>(batsat::Solver<Stop<'a>>);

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

        Ok(Self(solver))
    }

    /// Whether there is a model in which `assumptions` hold.
    pub fn solve(&mut self, assumptions: &[Literal]) -> Result<bool, StopReason> {
        let answer = self
            .0
            .solve_limited(&assumptions.iter().copied().map(native).collect::<Vec<_>>());
        if answer == lbool::UNDEF {
            return Err(StopReason::OutOfTime);
        }
        Ok(answer == lbool::TRUE)
    }

    /// The variable's value in the model just found.
    pub fn value(&self, var: usize) -> bool {
        self.0.value_var(Var::unsafe_from_idx(var as u32)) == lbool::TRUE
    }

    /// Whether the refutation just found used this assumption.
    pub fn used(&self, assumption: Literal) -> bool {
        self.0
            .unsat_core()
            .iter()
            .any(|literal| literal.var() == native(assumption).var())
    }
}

fn native(literal: Literal) -> batsat::Lit {
    batsat::Lit::new(Var::unsafe_from_idx(literal.var() as u32), literal.value())
}
