//! Folding constants out of formulas, so that `owl:Thing` and what is left out do not show in a
//! rule.

use rustc_hash::FxHashSet;

use crate::lang::theory::{Count, Formula, Quantifier};

impl Formula {
    /// The same formula over any domain that is not empty.
    pub(super) fn simplified(self) -> Self {
        match self {
            Self::And(parts) => junction(parts, true),
            Self::Or(parts) => junction(parts, false),
            Self::Not(part) => match part.simplified() {
                Self::Const(value) => Self::Const(!value),
                part => part.negated(),
            },
            Self::Implies(a, b) => match (a.simplified(), b.simplified()) {
                (Self::Const(false), _) | (_, Self::Const(true)) => Self::Const(true),
                (Self::Const(true), b) => b,
                (a, Self::Const(false)) => a.negated(),
                (a, b) if a == b => Self::Const(true),
                (a, b) => a.implies(b),
            },
            Self::Iff(a, b) => match (a.simplified(), b.simplified()) {
                (Self::Const(true), other) | (other, Self::Const(true)) => other,
                (Self::Const(false), other) | (other, Self::Const(false)) => {
                    other.negated().simplified()
                }
                (a, b) => Self::Iff(Box::new(a), Box::new(b)),
            },
            // A part that is false adds nothing to a count.
            Self::Count(count, parts) => {
                let parts: Vec<Self> = parts
                    .into_iter()
                    .map(Self::simplified)
                    .filter(|part| *part != Self::Const(false))
                    .collect();
                if matches!(count, Count::AtMost(most) if parts.len() <= most) {
                    Self::Const(true)
                } else {
                    Self::Count(count, parts)
                }
            }
            Self::Quantified(inner) => match (inner.quantifier, inner.body.simplified()) {
                (Quantifier::Forall | Quantifier::Exists, body @ Self::Const(_)) => body,
                (quantifier, body) => Self::quantified(quantifier, inner.variables, body),
            },
            other => other,
        }
    }
}

/// A conjunction, whose neutral part is true, or else a disjunction.
fn junction(parts: Vec<Formula>, neutral: bool) -> Formula {
    let flat = parts
        .into_iter()
        .flat_map(|part| match (part.simplified(), neutral) {
            (Formula::And(parts), true) | (Formula::Or(parts), false) => parts,
            (part, _) => vec![part],
        });
    let mut seen = FxHashSet::from_iter([Formula::Const(neutral)]);
    let parts: Vec<Formula> = flat.filter(|part| seen.insert(part.clone())).collect();
    match neutral {
        _ if parts.contains(&Formula::Const(!neutral)) => Formula::Const(!neutral),
        true => Formula::all(parts),
        false => Formula::any(parts),
    }
}
