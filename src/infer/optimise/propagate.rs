//! A partial assignment, closed under unit propagation.

use super::occurrences::Occurrences;
use crate::logic::sat::{Constraints, Literal};

pub(crate) struct Assignment<'a> {
    constraints: &'a Constraints,
    pub values: Vec<Option<bool>>,
    trail: Vec<Literal>,
    /// How much of the trail has been counted in `slack`.
    counted: usize,
    /// How many more of each constraint's literals may fail.
    slack: Vec<i32>,
    occurrences: Occurrences,
}

impl<'a> Assignment<'a> {
    /// What the constraints force by themselves; `None` if that is a conflict.
    pub fn new(constraints: &'a Constraints) -> Option<Self> {
        let slack = constraints
            .iter()
            .map(|(literals, least)| (literals.len() - least) as i32)
            .collect();
        let values = vec![None; constraints.vars()];
        let mut assignment = Self {
            constraints,
            values,
            trail: Vec::new(),
            counted: 0,
            slack,
            occurrences: Occurrences::new(constraints),
        };
        let mut forced = constraints
            .iter()
            .filter(|(literals, least)| literals.len() == *least)
            .flat_map(|c| c.0);
        forced
            .all(|&literal| assignment.assume(literal))
            .then_some(assignment)
    }

    /// A point that [`Self::undo`] can go back to.
    pub fn mark(&self) -> usize {
        self.trail.len()
    }

    pub fn undo(&mut self, mark: usize) {
        for place in mark..self.trail.len() {
            let literal = self.trail[place];
            self.values[literal.var()] = None;
            if place < self.counted {
                for &index in self.occurrences.of(!literal) {
                    self.slack[index as usize] += 1;
                }
            }
        }
        self.trail.truncate(mark);
        self.counted = mark;
    }

    /// Makes the literal hold, with all that follows. On a conflict it changes nothing and returns
    /// false.
    pub fn assume(&mut self, literal: Literal) -> bool {
        if let Some(value) = self.values[literal.var()] {
            return value == literal.value();
        }
        let (mark, constraints) = (self.mark(), self.constraints);
        push(&mut self.values, &mut self.trail, literal);
        let mut conflict = false;
        while let Some(&next) = self.trail.get(self.counted).filter(|_| !conflict) {
            self.counted += 1;
            for &index in self.occurrences.of(!next) {
                let index = index as usize;
                self.slack[index] -= 1;
                conflict |= self.slack[index] < 0;
                if self.slack[index] == 0 {
                    for &forced in constraints.get(index).0 {
                        push(&mut self.values, &mut self.trail, forced);
                    }
                }
            }
        }
        if conflict {
            self.undo(mark);
        }
        !conflict
    }
}

/// Makes the literal hold, unless its variable has a value.
#[inline]
fn push(values: &mut [Option<bool>], trail: &mut Vec<Literal>, literal: Literal) {
    if values[literal.var()].is_none() {
        values[literal.var()] = Some(literal.value());
        trail.push(literal);
    }
}
