//! Comparisons as literals, each of which bounds one variable.

use std::collections::BTreeMap;

use num_traits::{Signed, Zero};
use rustc_hash::FxHashMap;

use super::delta::DeltaRational;
use super::linear::{Linear, Rational, Terms};
use super::simplex::{Failure, Side, Simplex};
use super::witness::simplest_values;
use crate::base::Clock;
use crate::logic::sat::{Constraints, Literal};

/// Makes the literals. [`Self::finish`] gives what decides them.
#[derive(Default)]
pub(crate) struct Arithmetic {
    simplex: Simplex,
    unknowns: Vec<usize>,
    /// The variable for each sum of several unknowns, scaled so that its first coefficient is 1.
    sums: BTreeMap<Terms, usize>,
    /// The literal that says that a variable is at most a limit.
    at_most: BTreeMap<(usize, DeltaRational), Literal>,
}

impl Arithmetic {
    pub fn unknown(&mut self) -> Linear {
        let variable = self.simplex.add_variable();
        self.unknowns.push(variable);
        Linear::variable(variable)
    }

    /// A literal that holds just when `value` is below 0.
    pub fn is_negative(&mut self, value: &Linear, constraints: &mut Constraints) -> Literal {
        let Some(first) = value.terms.values().next() else {
            return constraints.fresh(Some(value.constant.is_negative()));
        };

        let scaled = value.times(&first.recip());
        let limit = DeltaRational::exactly(Rational::zero() - &scaled.constant);
        let variable = self.variable_for(scaled.terms);
        let mut at_most = |limit| {
            let entry = self.at_most.entry((variable, limit));
            *entry.or_insert_with(|| constraints.fresh(None))
        };

        // Scaling by a negative number turned the comparison round.
        if first.is_positive() {
            at_most(limit.just_below())
        } else {
            !at_most(limit)
        }
    }

    fn variable_for(&mut self, terms: Terms) -> usize {
        match terms.first_key_value() {
            Some((&only, _)) if terms.len() == 1 => only,
            _ => *self
                .sums
                .entry(terms)
                .or_insert_with_key(|terms| self.simplex.add_sum(terms.clone())),
        }
    }

    /// Each limit of a variable implies the next. With those clauses the solver seldom has to ask.
    pub fn finish(self, constraints: &mut Constraints) -> Bounds {
        let limits = self.at_most.iter();
        for (((variable, _), &tighter), ((next, _), &looser)) in limits.clone().zip(limits.skip(1))
        {
            if variable == next {
                constraints.require(1, [!tighter, looser]);
            }
        }

        let meanings = self
            .at_most
            .into_iter()
            .map(|(limit, literal)| (literal.var(), limit));
        Bounds {
            simplex: self.simplex,
            unknowns: self.unknowns,
            meanings: meanings.collect(),
            levels: Vec::new(),
            seen: 0,
            is_out_of_time: false,
        }
    }
}

/// Follows the solver's trail of literals, and tells when they cannot hold together.
pub(crate) struct Bounds {
    simplex: Simplex,
    unknowns: Vec<usize>,
    /// By the solver's variable, the simplex's variable that it bounds from above, and the limit.
    meanings: FxHashMap<usize, (usize, DeltaRational)>,
    /// For each decision, how much of the trail had been seen before it, and the simplex's mark.
    levels: Vec<(usize, usize)>,
    /// How many literals of the trail it has followed.
    pub seen: usize,
    /// A check was cut short, so the solver's answer cannot be trusted.
    pub is_out_of_time: bool,
}

impl Bounds {
    pub fn depth(&self) -> usize {
        self.levels.len()
    }

    pub fn push(&mut self) {
        self.levels.push((self.seen, self.simplex.mark()));
    }

    pub fn pop(&mut self, count: usize) {
        let kept = self.levels.len() - count;
        if let Some((seen, mark)) = self.levels.drain(kept..).next() {
            self.seen = seen;
            self.simplex.backtrack(mark);
        }
    }

    /// Takes the literals of the trail that it has not seen. Gives some that conflict, if any do.
    pub fn follow(
        &mut self,
        unseen: impl ExactSizeIterator<Item = Literal>,
        clock: &Clock,
    ) -> Option<Vec<Literal>> {
        self.seen += unseen.len();
        match self.assert_all(unseen, clock) {
            Ok(()) => None,
            Err(Failure::Conflict(literals)) => Some(literals),
            Err(Failure::OutOfTime) => {
                self.is_out_of_time = true;
                None
            }
        }
    }

    fn assert_all(
        &mut self,
        literals: impl Iterator<Item = Literal>,
        clock: &Clock,
    ) -> Result<(), Failure> {
        let before = self.simplex.mark();
        for literal in literals {
            let Some((variable, limit)) = self.meanings.get(&literal.var()).cloned() else {
                continue;
            };
            let (side, limit) = match literal.value() {
                true => (Side::Upper, limit),
                false => (Side::Lower, limit.just_above()),
            };
            self.simplex.assert(variable, side, limit, Some(literal))?;
        }

        // The bounds that were there before are known to have a solution.
        if self.simplex.mark() == before {
            return Ok(());
        }
        self.simplex.check(clock)
    }

    /// Values for [`Linear::at`] under which each literal is as `model` says. `None` if the time
    /// runs out.
    pub fn values(
        &mut self,
        model: impl Fn(usize) -> bool,
        clock: &Clock,
    ) -> Option<Vec<Rational>> {
        let mut literals = Vec::from_iter(
            self.meanings
                .keys()
                .map(|&var| Literal::new(var, model(var))),
        );
        literals.sort_unstable();

        let mark = self.simplex.mark();
        let values = self
            .assert_all(literals.into_iter(), clock)
            .and_then(|()| simplest_values(&mut self.simplex, &self.unknowns, clock));
        self.simplex.backtrack(mark);
        values.ok()
    }
}
