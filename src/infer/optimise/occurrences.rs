//! For each literal, the constraints that it is in.

use crate::logic::sat::{Constraints, Literal};

pub(super) struct Occurrences {
    /// The lists end to end, and where each literal's begins.
    constraints: Vec<u32>,
    starts: Vec<u32>,
}

impl Occurrences {
    pub fn new(all: &Constraints) -> Self {
        let mut starts = vec![0; 2 * all.vars() + 1];
        for literal in all.iter().flat_map(|(literals, _)| literals) {
            starts[literal.index()] += 1;
        }
        for index in 1..starts.len() {
            starts[index] += starts[index - 1];
        }

        // Each list is filled from its end, which leaves `starts` at the beginnings.
        let mut constraints = vec![0; all.size()];
        for (index, (literals, _)) in all.iter().enumerate() {
            for literal in literals {
                starts[literal.index()] -= 1;
                constraints[starts[literal.index()] as usize] = index as u32;
            }
        }
        Self {
            constraints,
            starts,
        }
    }

    #[inline]
    pub fn of(&self, literal: Literal) -> &[u32] {
        let index = literal.index();
        &self.constraints[self.starts[index] as usize..self.starts[index + 1] as usize]
    }
}
