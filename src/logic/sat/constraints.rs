//! Constraints of one form: at least so many of these literals hold. A clause needs one.

use crate::base::Clock;
use crate::logic::{Circuit, Effort, Lit, Prop, compile};
use std::ops::Not;

/// A variable with the value that makes the literal hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Literal(u32);

impl Literal {
    #[inline]
    pub fn new(var: usize, value: bool) -> Self {
        Self((var as u32) << 1 | u32::from(value))
    }

    #[inline]
    pub fn var(self) -> usize {
        (self.0 >> 1) as usize
    }

    #[inline]
    pub fn value(self) -> bool {
        self.0 & 1 == 1
    }

    /// A dense number, below twice the number of variables.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// Negated if `negate`.
    #[inline]
    pub fn flip(self, negate: bool) -> Self {
        Self(self.0 ^ u32::from(negate))
    }
}

impl Not for Literal {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        self.flip(true)
    }
}

#[derive(Clone, Copy)]
struct Span {
    start: u32,
    end: u32,
    least: u32,
}

#[derive(Clone, Default)]
pub(crate) struct Constraints {
    /// For each variable, its value if that was known when it was made. No constraint mentions such
    /// a variable.
    known: Vec<Option<bool>>,
    literals: Vec<Literal>,
    spans: Vec<Span>,
    /// Whether a constraint that cannot hold was added.
    pub contradictory: bool,
    /// The size at which they are full, if that is below [`Self::LIMIT`].
    pub limit: Option<usize>,
}

impl Constraints {
    /// The most literals that a problem may have, which keeps its memory near a gigabyte.
    pub const LIMIT: usize = 40_000_000;

    pub fn over(vars: usize) -> Self {
        Self {
            known: vec![None; vars],
            ..Self::default()
        }
    }

    pub fn vars(&self) -> usize {
        self.known.len()
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// The number of literals in all the constraints.
    pub fn size(&self) -> usize {
        self.literals.len()
    }

    pub fn is_full(&self) -> bool {
        self.size().max(self.vars()) > self.limit.unwrap_or(Self::LIMIT)
    }

    /// The positive literal of a new variable.
    pub fn fresh(&mut self, known: Option<bool>) -> Literal {
        self.known.push(known);
        Literal::new(self.known.len() - 1, true)
    }

    pub fn is_known(&self, var: usize) -> bool {
        self.known[var].is_some()
    }

    /// A constraint's literals, and how many of them must hold.
    #[inline]
    pub fn get(&self, index: usize) -> (&[Literal], usize) {
        let Span { start, end, least } = self.spans[index];
        (&self.literals[start as usize..end as usize], least as usize)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[Literal], usize)> {
        (0..self.len()).map(|index| self.get(index))
    }

    /// Requires `least` of `literals` to hold. One that is listed twice counts twice.
    pub fn require(&mut self, mut least: usize, literals: impl IntoIterator<Item = Literal>) {
        let start = self.literals.len();
        for literal in literals {
            match self.known[literal.var()] {
                None => self.literals.push(literal),
                Some(value) => least = least.saturating_sub(usize::from(value == literal.value())),
            }
        }
        let end = self.literals.len();
        if least == 0 || least > end - start {
            self.contradictory |= least > 0;
            self.literals.truncate(start);
        } else {
            self.spans.push(Span {
                start: start as u32,
                end: end as u32,
                least: least as u32,
            });
        }
    }

    /// Requires between `least` and `most` of `literals` to hold.
    pub fn require_between(&mut self, least: usize, most: usize, literals: &[Literal]) {
        self.require(least, literals.iter().copied());
        self.require(
            literals.len().saturating_sub(most),
            literals.iter().map(|&literal| !literal),
        );
    }

    /// A literal that holds just when all of `parts` do.
    pub fn and(&mut self, parts: &[Literal]) -> Literal {
        if let [only] = parts {
            return *only;
        }
        let all = self.fresh(None);
        parts.iter().for_each(|&part| self.require(1, [!all, part]));
        self.require(1, parts.iter().map(|&part| !part).chain([all]));
        all
    }

    pub fn xor(&mut self, a: Literal, b: Literal) -> Literal {
        let odd = self.fresh(None);
        for clause in [[!odd, a, b], [!odd, !a, !b], [odd, !a, b], [odd, a, !b]] {
            self.require(1, clause);
        }
        odd
    }

    /// A literal that holds just when `least` of `parts` do, for `least` from 1 to their number:
    /// Sinz's sequential counter, made of clauses. Meaningless if it leaves the constraints full.
    pub fn at_least(&mut self, least: usize, parts: &[Literal]) -> Literal {
        let failures = parts.len() - least + 1;
        if failures < least {
            return !self.at_least(
                failures,
                &parts.iter().map(|&part| !part).collect::<Vec<_>>(),
            );
        }
        // `more[k]` holds when more than k of the parts so far do.
        let mut more: Vec<Literal> = Vec::new();
        for &part in parts {
            if self.is_full() {
                return part;
            }
            for k in (0..least.min(more.len() + 1)).rev() {
                let reached = if k == 0 {
                    part
                } else {
                    self.and(&[more[k - 1], part])
                };
                match more.get(k) {
                    Some(&already) => more[k] = !self.and(&[!already, !reached]),
                    None => more.push(reached),
                }
            }
        }
        more[least - 1]
    }
}

impl Constraints {
    /// A circuit of their models; and one in which every path tests every variable, if that is not
    /// too large. `None` if it takes more than about `steps`.
    pub fn circuits(&self, steps: usize, clock: &Clock) -> Option<(Circuit, Option<Circuit>)> {
        const NODE_LIMIT: usize = 4_000_000;
        let mut prop = Prop::default();
        let mut parts = vec![Lit::from(!self.contradictory)];
        for (literals, least) in self.iter() {
            let literals = literals
                .iter()
                .map(|literal| prop.var(literal.var()).flip(!literal.value()))
                .collect();
            parts.push(prop.count((least, usize::MAX), literals));
        }
        let root = prop.and(parts);
        let (bdd, edges) = compile(
            &prop,
            &[root],
            |var| var,
            Effort {
                smallest: true,
                steps,
                clock: Some(clock),
            },
        )
        .ok()?;
        Some((
            Circuit::new(&bdd, &edges),
            Circuit::smooth(&bdd, edges[0], self.vars(), NODE_LIMIT),
        ))
    }
}
