//! The simplex method for feasibility, with bounds that are added and taken back.
//!
//! Each row defines one *basic* variable as a sum of the others. The values always satisfy the rows,
//! and those of the other variables are always within their bounds. Taking a bound back therefore
//! changes no value.

use num_traits::{One, Signed};

use super::delta::DeltaRational;
use super::linear::{Rational, Terms, add_scaled};
use crate::base::Clock;
use crate::logic::sat::Literal;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Lower,
    Upper,
}

impl Side {
    fn opposite(self) -> Self {
        match self {
            Self::Lower => Self::Upper,
            Self::Upper => Self::Lower,
        }
    }

    /// How far `value` is inside `limit`.
    fn slack(self, value: &DeltaRational, limit: &DeltaRational) -> DeltaRational {
        match self {
            Self::Lower => value.minus(limit),
            Self::Upper => limit.minus(value),
        }
    }

    fn is_beyond(self, value: &DeltaRational, limit: &DeltaRational) -> bool {
        match self {
            Self::Lower => value < limit,
            Self::Upper => value > limit,
        }
    }
}

struct Bound {
    limit: DeltaRational,
    /// The literal that asserted it. A trial of the witness has none.
    reason: Option<Literal>,
}

#[derive(Default)]
struct Variable {
    value: DeltaRational,
    /// By [`Side`].
    bounds: [Option<Bound>; 2],
    is_basic: bool,
}

struct Row {
    basic: usize,
    terms: Terms,
}

pub(super) enum Failure {
    /// These literals cannot all hold.
    Conflict(Vec<Literal>),
    OutOfTime,
}

#[derive(Default)]
pub(super) struct Simplex {
    variables: Vec<Variable>,
    rows: Vec<Row>,
    /// Each bound that was replaced, oldest first.
    trail: Vec<(usize, Side, Option<Bound>)>,
}

impl Simplex {
    pub fn add_variable(&mut self) -> usize {
        self.variables.push(Variable::default());
        self.variables.len() - 1
    }

    /// A variable that equals the sum. It must be added before any bound.
    pub fn add_sum(&mut self, terms: Terms) -> usize {
        let basic = self.add_variable();
        self.variables[basic].is_basic = true;
        self.rows.push(Row { basic, terms });
        basic
    }

    pub fn value(&self, variable: usize) -> &DeltaRational {
        &self.variables[variable].value
    }

    fn bound(&self, variable: usize, side: Side) -> Option<&Bound> {
        self.variables[variable].bounds[side as usize].as_ref()
    }

    /// A point to [go back](Self::backtrack) to.
    pub fn mark(&self) -> usize {
        self.trail.len()
    }

    pub fn backtrack(&mut self, mark: usize) {
        for (variable, side, bound) in self.trail.drain(mark..).rev() {
            self.variables[variable].bounds[side as usize] = bound;
        }
    }

    /// Adds a bound. Only [`Self::check`] tells whether the rows allow it.
    pub fn assert(
        &mut self,
        variable: usize,
        side: Side,
        limit: DeltaRational,
        reason: Option<Literal>,
    ) -> Result<(), Failure> {
        if self
            .bound(variable, side)
            .is_some_and(|old| !side.is_beyond(&old.limit, &limit))
        {
            return Ok(());
        }
        if let Some(other) = self.bound(variable, side.opposite())
            && side.is_beyond(&other.limit, &limit)
        {
            return Err(Failure::Conflict(
                other.reason.into_iter().chain(reason).collect(),
            ));
        }

        if !self.variables[variable].is_basic && side.is_beyond(self.value(variable), &limit) {
            self.shift(variable, &limit.minus(self.value(variable)));
        }
        let old = self.variables[variable].bounds[side as usize].replace(Bound { limit, reason });
        self.trail.push((variable, side, old));
        Ok(())
    }

    /// Finds values within all the bounds. It always takes the variables with the least numbers,
    /// which is Bland's rule, and so cannot cycle.
    pub fn check(&mut self, clock: &Clock) -> Result<(), Failure> {
        while let Some((row, side)) = self.first_violation() {
            if clock.expired() {
                return Err(Failure::OutOfTime);
            }
            let entering = self.entering_variable(row, side)?;

            let Row { basic, terms } = &self.rows[row];
            let limit = &self.bound(*basic, side).expect("it is violated").limit;
            let step = limit
                .minus(self.value(*basic))
                .times(&terms[&entering].recip());
            self.shift(entering, &step);
            self.pivot(row, entering);
        }
        Ok(())
    }

    fn first_violation(&self) -> Option<(usize, Side)> {
        let violation = |(row, &Row { basic, .. }): (usize, &Row)| {
            let is_violated = |&side: &Side| {
                self.bound(basic, side)
                    .is_some_and(|bound| side.is_beyond(self.value(basic), &bound.limit))
            };
            Some((
                row,
                [Side::Lower, Side::Upper].into_iter().find(is_violated)?,
            ))
        };
        let violations = self.rows.iter().enumerate().filter_map(violation);
        violations.min_by_key(|&(row, _)| self.rows[row].basic)
    }

    /// A variable of the row that has room to bring it back within its bound on `side`. If all are
    /// held at their own bounds, then those and the row's are a conflict.
    fn entering_variable(&self, row: usize, side: Side) -> Result<usize, Failure> {
        let Row { basic, terms } = &self.rows[row];
        let mut reasons = Vec::from_iter(self.bound(*basic, side).and_then(|bound| bound.reason));

        for (&variable, coefficient) in terms {
            let towards = if coefficient.is_positive() {
                side.opposite()
            } else {
                side
            };
            match self.bound(variable, towards) {
                Some(bound) if bound.limit == *self.value(variable) => reasons.extend(bound.reason),
                _ => return Ok(variable),
            }
        }
        Err(Failure::Conflict(reasons))
    }

    /// Adds `step` to a variable that is not basic.
    fn shift(&mut self, variable: usize, step: &DeltaRational) {
        self.variables[variable].value.add(step);
        for row in &self.rows {
            if let Some(coefficient) = row.terms.get(&variable) {
                self.variables[row.basic]
                    .value
                    .add(&step.times(coefficient));
            }
        }
    }

    /// Solves the row for `entering`, and puts that in every other row.
    fn pivot(&mut self, row: usize, entering: usize) {
        let leaving = self.rows[row].basic;
        let mut others = std::mem::take(&mut self.rows[row].terms);
        let coefficient = others.remove(&entering).expect("it is in the row");
        others.insert(leaving, -Rational::one());

        let mut terms = Terms::new();
        add_scaled(&mut terms, &-coefficient.recip(), &others);
        for other in &mut self.rows {
            if let Some(factor) = other.terms.remove(&entering) {
                add_scaled(&mut other.terms, &factor, &terms);
            }
        }

        self.rows[row] = Row {
            basic: entering,
            terms,
        };
        self.variables[entering].is_basic = true;
        self.variables[leaving].is_basic = false;
    }

    /// After a [check](Self::check) has passed, the values with a number in place of δ.
    pub fn real_values(&self) -> Vec<Rational> {
        let mut delta = Rational::one();
        for Variable { value, bounds, .. } in &self.variables {
            for (side, bound) in [Side::Lower, Side::Upper].into_iter().zip(bounds) {
                if let Some(bound) = bound {
                    side.slack(value, &bound.limit).shrink(&mut delta);
                }
            }
        }
        self.variables
            .iter()
            .map(|variable| variable.value.at(&delta))
            .collect()
    }
}
