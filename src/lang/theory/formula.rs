//! First-order formulas whose names have been resolved to indices.

pub(crate) use crate::lang::syntax::ast::{Count, Quantifier};

/// An argument of an atom.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Term {
    /// An index into the sentence's variables.
    Variable(usize),
    /// An index into the theory's constants.
    Constant(usize),
}

impl Term {
    pub fn variable(self) -> Option<usize> {
        if let Self::Variable(variable) = self {
            Some(variable)
        } else {
            None
        }
    }

    /// The object that it stands for, given those of the variables and of the constants.
    #[inline]
    pub fn object(self, objects: &[u32], constants: &[u32]) -> u32 {
        match self {
            Self::Variable(variable) => objects[variable],
            Self::Constant(constant) => constants[constant],
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Atom {
    pub relation: usize,
    pub args: Vec<Term>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Quantified {
    pub quantifier: Quantifier,
    pub variables: Vec<usize>,
    /// Free of quantifiers; reads only equality and `given` relations. `Const(true)` if none was
    /// written.
    pub guard: Formula,
    pub body: Formula,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Formula {
    Const(bool),
    Atom(Atom),
    Equal(Term, Term),
    Not(Box<Formula>),
    And(Vec<Formula>),
    Or(Vec<Formula>),
    /// True when an odd number of the parts are.
    Xor(Vec<Formula>),
    Implies(Box<Formula>, Box<Formula>),
    Iff(Box<Formula>, Box<Formula>),
    Count(Count, Vec<Formula>),
    /// True when the columns' values are one of the rows.
    Table {
        columns: Vec<Formula>,
        rows: Vec<Vec<bool>>,
    },
    Quantified(Box<Quantified>),
}

impl Formula {
    /// The conjunction of any number of parts.
    pub fn all(mut parts: Vec<Self>) -> Self {
        if parts.len() > 1 {
            Self::And(parts)
        } else {
            parts.pop().unwrap_or(Self::Const(true))
        }
    }

    /// The disjunction of any number of parts.
    pub fn any(mut parts: Vec<Self>) -> Self {
        if parts.len() > 1 {
            Self::Or(parts)
        } else {
            parts.pop().unwrap_or(Self::Const(false))
        }
    }

    /// A relation of these variables.
    pub fn atom(relation: usize, variables: impl IntoIterator<Item = usize>) -> Self {
        Self::Atom(Atom {
            relation,
            args: variables.into_iter().map(Term::Variable).collect(),
        })
    }

    pub fn negated(self) -> Self {
        Self::Not(Box::new(self))
    }

    pub fn implies(self, conclusion: Self) -> Self {
        Self::Implies(Box::new(self), Box::new(conclusion))
    }

    /// A quantifier without a guard.
    pub fn quantified(quantifier: Quantifier, variables: Vec<usize>, body: Self) -> Self {
        Self::Quantified(Box::new(Quantified {
            quantifier,
            variables,
            guard: Self::Const(true),
            body,
        }))
    }

    /// Replaces every term, quantified variables included. A variable must stay one.
    pub fn rename(&mut self, new: &impl Fn(Term) -> Term) {
        self.transform(&mut |part| match part {
            Self::Atom(atom) => atom.args.iter_mut().for_each(|term| *term = new(*term)),
            Self::Equal(a, b) => (*a, *b) = (new(*a), new(*b)),
            Self::Quantified(inner) => inner.variables.iter_mut().for_each(|variable| {
                *variable = new(Term::Variable(*variable))
                    .variable()
                    .unwrap_or(*variable)
            }),
            _ => {}
        });
    }

    /// Calls `change` on every subformula and then on this one. What it puts in is not visited.
    pub fn transform(&mut self, change: &mut impl FnMut(&mut Self)) {
        match self {
            Self::Const(_) | Self::Atom(_) | Self::Equal(..) => {}
            Self::Not(part) => part.transform(change),
            Self::Implies(a, b) | Self::Iff(a, b) => {
                [a, b].into_iter().for_each(|part| part.transform(change))
            }
            Self::And(parts)
            | Self::Or(parts)
            | Self::Xor(parts)
            | Self::Count(_, parts)
            | Self::Table { columns: parts, .. } => {
                parts.iter_mut().for_each(|part| part.transform(change))
            }
            Self::Quantified(inner) => [&mut inner.guard, &mut inner.body]
                .into_iter()
                .for_each(|part| part.transform(change)),
        }
        change(self);
    }

    /// Takes the formula out, and leaves `true`.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::Const(true))
    }

    /// Calls `visit` on this formula and every subformula, with whether its truth can only help the
    /// whole to hold (`Some(true)`), can only harm it, or may do either. This one's is `sign`.
    pub fn walk_signed<'a>(
        &'a self,
        sign: Option<bool>,
        visit: &mut impl FnMut(&'a Self, Option<bool>),
    ) {
        visit(self, sign);
        let opposite = sign.map(|sign| !sign);
        let counted = |(least, most): (usize, usize)| {
            if most == usize::MAX {
                sign
            } else {
                opposite.filter(|_| least == 0)
            }
        };
        for (place, part) in self.parts().into_iter().enumerate() {
            let own = match self {
                Self::Not(_) => opposite,
                Self::And(_) | Self::Or(_) => sign,
                Self::Implies(..) => [opposite, sign][place],
                Self::Count(count, _) => counted(count.range()),
                Self::Quantified(inner) if inner.quantifier == Quantifier::Forall => {
                    [opposite, sign][place]
                }
                Self::Quantified(inner) => counted(inner.quantifier.range()),
                _ => None,
            };
            part.walk_signed(own, visit);
        }
    }

    /// Moves each variable to its `place`.
    pub fn renumber(&mut self, place: &[usize]) {
        self.rename(&|term| match term {
            Term::Variable(variable) => Term::Variable(place[variable]),
            Term::Constant(_) => term,
        });
    }

    /// The direct subformulas, a quantifier's guard among them.
    pub fn parts(&self) -> Vec<&Formula> {
        match self {
            Self::Const(_) | Self::Atom(_) | Self::Equal(..) => Vec::new(),
            Self::Not(part) => vec![part],
            Self::Implies(a, b) | Self::Iff(a, b) => vec![a, b],
            Self::And(parts) | Self::Or(parts) | Self::Xor(parts) | Self::Count(_, parts) => {
                parts.iter().collect()
            }
            Self::Table { columns, .. } => columns.iter().collect(),
            Self::Quantified(inner) => vec![&inner.guard, &inner.body],
        }
    }

    /// Calls `visit` on this formula and every subformula, in the order written.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Formula)) {
        visit(self);
        for part in self.parts() {
            part.walk(visit);
        }
    }

    /// Every occurrence of an atom, in the order written.
    pub fn atoms(&self) -> Vec<&Atom> {
        let mut atoms = Vec::new();
        self.walk(&mut |formula| {
            if let Self::Atom(atom) = formula {
                atoms.push(atom);
            }
        });
        atoms
    }

    /// Every occurrence of a term in an atom or an equality.
    pub fn terms(&self) -> Vec<Term> {
        let mut terms = Vec::new();
        self.walk(&mut |formula| match formula {
            Self::Atom(atom) => terms.extend(&atom.args),
            Self::Equal(a, b) => terms.extend([a, b]),
            _ => {}
        });
        terms
    }

    /// The atoms, equalities and quantifiers that stand outside any quantifier, as often as they
    /// are written.
    pub fn leaves(&self) -> Vec<&Formula> {
        match self {
            Self::Atom(_) | Self::Equal(..) | Self::Quantified(_) => vec![self],
            _ => self.parts().into_iter().flat_map(Self::leaves).collect(),
        }
    }

    pub fn has_quantifier(&self) -> bool {
        matches!(self, Self::Quantified(_)) || self.parts().into_iter().any(Self::has_quantifier)
    }
}
