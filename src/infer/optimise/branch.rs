//! The cheapest model of one component, by branch and bound on its linear relaxation.
//!
//! A variable costs nothing when false. Each node rounds the relaxation to a model with unit
//! propagation, fixes the variables whose reduced cost rules a value out, and branches on the most
//! fractional one. [Local search](super::local) finds a first model where rounding cannot, and
//! improves on the best one where the tree is not finished.

use std::cmp::Reverse;

use super::linear::{Linear, Point};
use super::local::LocalSearch;
use super::propagate::Assignment;
use crate::base::{Clock, StopReason};
use crate::logic::sat::{Constraints, Literal, Solver};

/// A model within this share of a bound counts as proved optimal.
pub(crate) const TOLERANCE: f64 = 1e-9;
/// The turns that local search gets to find a first model, and the work of each for one literal.
const LOCAL_TURNS: usize = 25;
const LOCAL_TURN: usize = 20;
/// The work of local search after an unfinished tree is that of the tree over this.
const TREE_TO_LOCAL: u64 = 6;

#[derive(Clone, Copy)]
pub(crate) enum Effort {
    /// Some rounds of the relaxation, and a model near it.
    Round,
    /// A search for the optimum that ends after this much work.
    Branch(u64),
}

/// Why there is no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    /// No model exists.
    Impossible,
    /// Time or memory ran out.
    Exhausted,
}

impl From<StopReason> for Failure {
    fn from(_: StopReason) -> Self {
        Self::Exhausted
    }
}

pub(crate) struct Solution {
    pub model: Vec<bool>,
    /// No model costs less.
    pub bound: f64,
    pub optimal: bool,
    pub point: Point,
}

struct Search<'a> {
    constraints: &'a Constraints,
    costs: &'a [f64],
    clock: &'a Clock,
    assignment: Assignment<'a>,
    linear: Linear<'a>,
    /// The best model so far, and its cost.
    model: Vec<bool>,
    best: f64,
    /// The mean cost of that model's true variables.
    scale: f64,
    /// The cost that every variable has unless it is free, if there is one.
    unit: Option<f64>,
    work: u64,
}

/// `start` is kept if it is a model and no better one is found.
pub(crate) fn solve(
    constraints: &Constraints,
    costs: &[f64],
    start: Vec<bool>,
    point: Point,
    effort: Effort,
    clock: &Clock,
) -> Result<Solution, Failure> {
    let positive = || costs.iter().copied().filter(|&cost| cost > 0.0);
    let unit = positive()
        .next()
        .filter(|&unit| positive().all(|cost| (cost - unit).abs() <= 1e-12 * unit));
    let mut search = Search {
        constraints,
        costs,
        clock,
        assignment: Assignment::new(constraints).ok_or(Failure::Impossible)?,
        linear: Linear::new(constraints, costs, point),
        model: Vec::new(),
        best: f64::INFINITY,
        scale: mean(positive()).unwrap_or(1.0),
        unit,
        work: 100 + 5 * constraints.size() as u64,
    };
    let holds = |literal: &&Literal| start[literal.var()] == literal.value();
    if constraints
        .iter()
        .all(|(literals, least)| literals.iter().filter(holds).count() >= least)
    {
        search.offer(start);
    }
    let outcome = search.run(effort);
    clock.spend(search.work);
    let (bound, point) = outcome?;
    Ok(Solution {
        bound: bound.min(search.best),
        optimal: search.closes(bound),
        model: search.model,
        point,
    })
}

fn mean(costs: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = costs.fold((0.0, 0.0), |(sum, count), cost| (sum + cost, count + 1.0));
    // A smaller scale could overflow the costs that are divided by it.
    (sum > 0.0).then(|| (sum / count).max(1e-30))
}

impl Search<'_> {
    /// A lower bound, and the relaxation's point at the root.
    fn run(&mut self, effort: Effort) -> Result<(f64, Point), Failure> {
        let mut bound = self.tighten(0.0, 2);
        if !self.closes(bound) {
            self.round();
        }
        let limit = match effort {
            Effort::Round => 0,
            Effort::Branch(work) => work,
        };
        // The root's bound is the one reported unless the tree is finished, so it gets more
        // patience.
        for pass in 0.. {
            if self.closes(bound) || self.clock.expired() || pass > 0 && self.work > limit {
                break;
            }
            let before = bound;
            bound = self.tighten(bound, if limit == 0 { 4 } else { 24 });
            self.round();
            if pass > 0 && bound - before < 0.01 * (self.best - before) {
                break;
            }
        }
        if self.best.is_infinite() {
            self.find_locally();
        }
        if self.best.is_infinite() {
            self.satisfy()?;
        }

        let point = self.linear.point.clone();
        let root = self.assignment.mark();
        let bound = self.descend(bound, limit);
        if limit > 0 && !self.closes(bound) && !self.clock.expired() {
            self.assignment.undo(root);
            let mut local =
                LocalSearch::new(self.constraints, &self.assignment.values, &self.model);
            self.improve_locally(&mut local, (limit / TREE_TO_LOCAL) as usize);
        }
        Ok((bound, point))
    }

    /// Whether nothing that costs `bound` or more would be an improvement.
    fn closes(&self, bound: f64) -> bool {
        self.lift(bound) >= self.best * (1.0 - TOLERANCE)
    }

    /// A step on a small problem is too short to be worth a look at the clock.
    fn is_out_of_time(&self) -> bool {
        self.constraints.size() > 10_000 && self.clock.expired()
    }

    /// The least cost that a model can have, from `bound` up.
    fn lift(&self, bound: f64) -> f64 {
        self.unit
            .map_or(bound, |unit| (bound / unit - 1e-6).ceil() * unit)
    }

    fn offer(&mut self, model: Vec<bool>) {
        let paid = || {
            self.costs
                .iter()
                .zip(&model)
                .filter(|&(&cost, &value)| value && cost > 0.0)
                .map(|(&c, _)| c)
        };
        let cost = paid().sum();
        if cost < self.best {
            self.scale = mean(paid()).unwrap_or(self.scale);
            (self.best, self.model) = (cost, model);
        }
    }

    /// The best of `bound` and the bounds met in some rounds of the relaxation.
    fn tighten(&mut self, mut bound: f64, rounds: usize) -> f64 {
        let values = &self.assignment.values;
        let paid = self
            .costs
            .iter()
            .zip(values)
            .filter(|(_, value)| **value == Some(true))
            .map(|(cost, _)| cost);
        bound = bound.max(paid.sum()).max(self.linear.bound(values));
        for _ in 0..rounds {
            if self.closes(bound) || self.is_out_of_time() {
                break;
            }
            self.work += self.linear.improve(values, self.scale);
            bound = bound.max(self.linear.bound(values));
        }
        self.lift(bound)
    }

    /// Offers the model, if one comes of it, that follows the relaxation's surest variables first.
    fn round(&mut self) {
        if self.best.is_finite() && self.is_out_of_time() {
            return;
        }
        let (mark, x) = (self.assignment.mark(), &self.linear.unclipped);
        let mut open: Vec<usize> = (0..x.len())
            .filter(|&var| self.assignment.values[var].is_none())
            .collect();
        // The bits of numbers that are not negative have their order.
        open.sort_by_cached_key(|&var| Reverse((x[var] - 0.5).abs().to_bits()));
        self.work += (2 * self.constraints.size() + 20 * open.len()) as u64;
        let mut wishes = open.into_iter().map(|var| Literal::new(var, x[var] > 0.5));
        if wishes.all(|wish| self.assignment.assume(wish) || self.assignment.assume(!wish)) {
            self.offer(
                self.assignment
                    .values
                    .iter()
                    .map(|&value| value == Some(true))
                    .collect(),
            );
        }
        self.assignment.undo(mark);
    }

    /// Looks for a model near the relaxation's point. The SAT solver's would ignore the costs.
    fn find_locally(&mut self) {
        let start = Vec::from_iter(self.linear.point.x.iter().map(|&x| x > 0.5));
        let mut local = LocalSearch::new(self.constraints, &self.assignment.values, &start);
        for _ in 0..LOCAL_TURNS {
            if self.best.is_finite() || self.clock.expired() {
                break;
            }
            self.improve_locally(&mut local, LOCAL_TURN * self.constraints.size());
        }
    }

    fn improve_locally(&mut self, local: &mut LocalSearch<'_>, work: usize) {
        self.work += work as u64;
        if let Some(model) = local.run(self.costs, work, self.clock) {
            self.offer(model.to_vec());
        }
    }

    /// Asks the SAT solver for any model. It alone can show that there is none.
    fn satisfy(&mut self) -> Result<(), Failure> {
        let phases: Vec<bool> = self.linear.point.x.iter().map(|&x| x > 0.5).collect();
        let mut solver = Solver::new(self.constraints, &phases, self.clock)?;
        self.work += 100 * self.constraints.size() as u64;
        if !solver.solve(&[])? {
            return Err(Failure::Impossible);
        }
        self.offer((0..phases.len()).map(|var| solver.value(var)).collect());
        Ok(())
    }

    /// Searches depth first from a root whose bound is `bound`, until the work passes `limit`.
    /// Returns a new bound.
    fn descend(&mut self, bound: f64, limit: u64) -> f64 {
        let mut open = vec![(self.assignment.mark(), None, bound)];
        while self.work <= limit && !self.clock.expired() {
            let Some((mark, decision, bound)) = open.pop() else {
                break;
            };
            self.assignment.undo(mark);
            if self.closes(bound)
                || decision.is_some_and(|literal| !self.assignment.assume(literal))
            {
                continue;
            }
            if let Some((literal, bound)) = self.node(bound) {
                open.extend(
                    [!literal, literal]
                        .map(|literal| (self.assignment.mark(), Some(literal), bound)),
                );
            }
        }
        open.iter()
            .fold(self.best, |least, &(_, _, bound)| least.min(bound))
    }

    /// The literal to branch on and the node's bound, unless the node is settled.
    fn node(&mut self, mut bound: f64) -> Option<(Literal, f64)> {
        self.work += 100 + self.constraints.len() as u64;
        loop {
            let before = bound;
            bound = self.tighten(before, 3);
            if self.closes(bound) {
                return None;
            } else if bound - before < 0.1 * (self.best - before) {
                break;
            }
        }
        self.round();
        let lagrangian = self.linear.bound(&self.assignment.values);
        // Chosen before any is assumed, since the bound holds only of the variables that were open.
        let open = (0..self.costs.len()).filter(|&var| self.assignment.values[var].is_none());
        let forced = open.filter(|&var| self.closes(lagrangian + self.linear.reduced[var].abs()));
        let forced: Vec<Literal> = forced
            .map(|var| Literal::new(var, self.linear.reduced[var] < 0.0))
            .collect();
        if self.closes(bound)
            || !forced
                .into_iter()
                .all(|literal| self.assignment.assume(literal))
        {
            return None;
        }
        let x = &self.linear.point.x;
        let doubt = |var: usize| {
            (x[var].min(1.0 - x[var]) + 1e-3 * x[var] + 1e-6) * (self.costs[var] + self.scale)
        };
        let open = (0..x.len()).filter(|&var| self.assignment.values[var].is_none());
        let Some(var) = open.max_by(|&a, &b| doubt(a).total_cmp(&doubt(b))) else {
            self.round();
            return None;
        };
        Some((Literal::new(var, x[var] > 0.5), bound))
    }
}
