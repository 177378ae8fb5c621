//! The axioms of description logic, as first-order rules. OWL, OBO and hierarchies all come through
//! here.

use super::draft::{Draft, Title};
use crate::lang::theory::{Count, Formula, Quantifier, Term};

/// A property, or its inverse.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Role {
    pub symbol: usize,
    pub inverse: bool,
}

#[derive(Clone)]
pub(super) enum Class {
    Named(usize),
    /// Everything, or nothing.
    Const(bool),
    Not(Box<Class>),
    And(Vec<Class>),
    Or(Vec<Class>),
    /// Those whose fillers of the role are in the class: all, some, or so many.
    Restriction(Quantifier, Role, Box<Class>),
    /// Those that have the role to themselves.
    Loop(Role),
}

/// The properties of a role, by the names of their patterns.
pub(super) const CHARACTERISTICS: [&str; 7] = [
    "transitive",
    "symmetric",
    "asymmetric",
    "reflexive",
    "irreflexive",
    "functional",
    "injective",
];

impl Role {
    pub fn named(symbol: usize) -> Self {
        Self {
            symbol,
            inverse: false,
        }
    }

    pub fn inverted(self) -> Self {
        Self {
            inverse: !self.inverse,
            ..self
        }
    }

    fn of(self, x: usize, y: usize) -> Formula {
        Formula::atom(self.symbol, if self.inverse { [y, x] } else { [x, y] })
    }
}

impl Class {
    fn of(&self, x: usize) -> Formula {
        self.within(x, x + 1)
    }

    /// That the variable `x` is in it. The variables from `next` on are free to use.
    fn within(&self, x: usize, next: usize) -> Formula {
        match self {
            Self::Named(symbol) => Formula::atom(*symbol, [x]),
            Self::Const(value) => Formula::Const(*value),
            Self::Not(class) => class.within(x, next).negated(),
            Self::And(classes) => {
                Formula::all(classes.iter().map(|class| class.within(x, next)).collect())
            }
            Self::Or(classes) => {
                Formula::any(classes.iter().map(|class| class.within(x, next)).collect())
            }
            Self::Restriction(quantifier, role, class) => {
                let (link, filler) = (role.of(x, next), class.of(next));
                let body = if *quantifier == Quantifier::Forall {
                    link.implies(filler)
                } else {
                    Formula::And(vec![link, filler])
                };
                Formula::quantified(*quantifier, vec![next], body)
            }
            Self::Loop(role) => role.of(x, x),
        }
    }
}

/// Named after the first relation that it mentions.
fn titled(body: &Formula, kind: &'static str) -> Title {
    body.atoms().first().map_or_else(
        || Title::Own(kind.to_owned()),
        |atom| Title::Of(atom.relation, kind),
    )
}

impl Draft {
    fn state(&mut self, kind: &'static str, body: Formula) {
        self.add(titled(&body, kind), body);
    }

    pub fn subclass(&mut self, class: &Class, above: &Class) {
        let body = match (class, above) {
            // As a clause, it is found by a join.
            (_, Class::Restriction(Quantifier::Forall, role, filler)) => {
                Formula::And(vec![class.within(0, 2), role.of(0, 1)]).implies(filler.of(1))
            }
            _ => class.of(0).implies(above.of(0)),
        };
        self.state(
            if matches!(above, Class::Named(_)) {
                "is_a"
            } else {
                "needs"
            },
            body,
        );
    }

    pub fn equivalent(&mut self, a: &Class, b: &Class) {
        self.state(
            "defined",
            Formula::Iff(Box::new(a.of(0)), Box::new(b.of(0))),
        );
    }

    fn exclusive(&mut self, mut parts: Vec<Formula>) {
        // However they were listed, it is one rule.
        parts.sort_by_cached_key(|part| {
            part.atoms()
                .first()
                .map(|atom| self.symbols[atom.relation].name.clone())
        });
        match &parts[..] {
            [] | [_] => {}
            [a, b] => self.state("disjoint", a.clone().implies(b.clone().negated())),
            _ => self.state("disjoint", Formula::Count(Count::AtMost(1), parts)),
        }
    }

    pub fn disjoint(&mut self, classes: &[Class]) {
        self.exclusive(classes.iter().map(|class| class.of(0)).collect());
    }

    pub fn disjoint_roles(&mut self, roles: &[Role]) {
        self.exclusive(roles.iter().map(|role| role.of(0, 1)).collect());
    }

    pub fn domain(&mut self, role: Role, class: &Class) {
        self.state("domain", role.of(0, 1).implies(class.within(0, 2)));
    }

    pub fn range(&mut self, role: Role, class: &Class) {
        self.state("range", role.of(0, 1).implies(class.of(1)));
    }

    /// A path along `chain` is an instance of `above`.
    pub fn subrole(&mut self, chain: &[Role], above: Role) {
        let path = Formula::all(
            chain
                .iter()
                .enumerate()
                .map(|(x, role)| role.of(x, x + 1))
                .collect(),
        );
        let title = match chain {
            [role] if role.inverse == above.inverse => {
                Title::Pattern(role.symbol, "subset_of", Some(above.symbol))
            }
            [role] => Title::Of(role.symbol, "is_a"),
            _ => Title::Of(above.symbol, "chain"),
        };
        self.add(title, path.implies(above.of(0, chain.len())));
    }

    pub fn same_role(&mut self, a: Role, b: Role) {
        let (mut symbols, inverse) = ([a.symbol, b.symbol], a.inverse != b.inverse);
        symbols.sort_by_key(|&symbol| &self.symbols[symbol].name);
        let body = Formula::Iff(
            Box::new(Role::named(symbols[0]).of(0, 1)),
            Box::new(
                Role {
                    symbol: symbols[1],
                    inverse,
                }
                .of(0, 1),
            ),
        );
        self.add(
            if inverse {
                Title::Pattern(symbols[0], "inverse_of", Some(symbols[1]))
            } else {
                Title::Of(symbols[0], "same")
            },
            body,
        );
    }

    /// `kind` is one of the [`CHARACTERISTICS`].
    pub fn characteristic(&mut self, role: Role, kind: &'static str) {
        let kind = match (kind, role.inverse) {
            ("functional", true) => "injective",
            ("injective", true) => "functional",
            _ => kind,
        };
        let of = |x, y| Role::named(role.symbol).of(x, y);
        let same = || Formula::Equal(Term::Variable(1), Term::Variable(2));
        let body = match kind {
            "transitive" => Formula::And(vec![of(0, 1), of(1, 2)]).implies(of(0, 2)),
            "symmetric" => of(0, 1).implies(of(1, 0)),
            "asymmetric" => of(0, 1).implies(of(1, 0).negated()),
            "reflexive" => of(0, 0),
            "irreflexive" => of(0, 0).negated(),
            "functional" => Formula::And(vec![of(0, 1), of(0, 2)]).implies(same()),
            _ => Formula::And(vec![of(1, 0), of(2, 0)]).implies(same()),
        };
        self.add(Title::Pattern(role.symbol, kind, None), body);
    }
}
