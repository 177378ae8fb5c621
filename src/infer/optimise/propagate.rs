//! A partial assignment, closed under unit propagation.

use crate::logic::sat::{Constraints, Literal};

pub(crate) struct Assignment<'a> {
    constraints: &'a Constraints,
    pub values: Vec<Option<bool>>,
    trail: Vec<Literal>,
    /// How much of the trail has been counted in `slack`.
    counted: usize,
    /// How many more of each constraint's literals may fail.
    slack: Vec<i32>,
    /// The constraints that each literal is in, end to end, and where each literal's begin.
    occurrences: Vec<u32>,
    starts: Vec<u32>,
}

impl<'a> Assignment<'a> {
    /// What the constraints force by themselves; `None` if that is a conflict.
    pub fn new(constraints: &'a Constraints) -> Option<Self> {
        let mut starts = vec![0; 2 * constraints.vars() + 1];
        constraints
            .iter()
            .flat_map(|(literals, _)| literals)
            .for_each(|literal| starts[literal.index()] += 1);
        (1..starts.len()).for_each(|index| starts[index] += starts[index - 1]);
        let mut occurrences = vec![0; constraints.size()];
        for (index, (literals, _)) in constraints.iter().enumerate() {
            for literal in literals {
                starts[literal.index()] -= 1;
                occurrences[starts[literal.index()] as usize] = index as u32;
            }
        }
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
            occurrences,
            starts,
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
                self.containing(!literal)
                    .for_each(|at| self.slack[self.occurrences[at] as usize] += 1);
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
        self.push(literal);
        let mut conflict = false;
        while let Some(&next) = self.trail.get(self.counted).filter(|_| !conflict) {
            self.counted += 1;
            for at in self.containing(!next) {
                let index = self.occurrences[at] as usize;
                self.slack[index] -= 1;
                conflict |= self.slack[index] < 0;
                if self.slack[index] == 0 {
                    constraints
                        .get(index)
                        .0
                        .iter()
                        .for_each(|&forced| self.push(forced));
                }
            }
        }
        if conflict {
            self.undo(mark);
        }
        !conflict
    }

    fn push(&mut self, literal: Literal) {
        if self.values[literal.var()].is_none() {
            self.values[literal.var()] = Some(literal.value());
            self.trail.push(literal);
        }
    }

    fn containing(&self, literal: Literal) -> std::ops::Range<usize> {
        self.starts[literal.index()] as usize..self.starts[literal.index() + 1] as usize
    }
}
