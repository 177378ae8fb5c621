//! The one analysis: which atoms must hold, and which objects must be equal, for a formula to have
//! a value.

use rustc_hash::FxHashMap;

use crate::data::instance::Instance;
use crate::lang::theory::{Atom, Formula, Quantified, Quantifier, Term};
use crate::logic::{Bdd, Edge, Effort, Lit, Prop, compile};

/// Past this many disjoint cases, or facts, joins are given up for visiting every assignment.
const CUBE_LIMIT: usize = 512;
const FACT_LIMIT: usize = 4 * CUBE_LIMIT;
/// The most ways that are searched one by one.
const WAYS_LIMIT: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Fact {
    /// The atom is in the set that is joined: the atoms that a table lists, or those that are true
    /// in a world.
    Holds(Atom),
    Same(Term, Term),
}

impl Fact {
    pub fn variables(&self) -> Vec<usize> {
        match self {
            Self::Holds(atom) => atom
                .args
                .iter()
                .filter_map(|term| term.variable())
                .collect(),
            Self::Same(a, b) => a.variable().into_iter().chain(b.variable()).collect(),
        }
    }

    pub fn is_within(&self, variables: &[usize]) -> bool {
        self.variables()
            .iter()
            .all(|variable| variables.contains(variable))
    }
}

/// A conjunction of facts, each with the value that it must have.
pub(crate) type Cube = Vec<(Fact, bool)>;

/// What [`Fact::Holds`] says of an atom's value.
#[derive(Clone, Copy)]
pub(crate) enum Reading {
    Nothing,
    /// The fact is the value.
    Exact,
    /// Without the fact, the atom has this value for certain.
    Otherwise(bool),
}

impl Reading {
    /// Of being listed in the relation's table.
    pub fn listed(instance: &Instance<'_>, relation: usize) -> Self {
        match instance.tables[relation].certain_fill() {
            None => Self::Nothing,
            Some(_) if instance.theory.relations[relation].given => Self::Exact,
            Some(fill) => Self::Otherwise(fill),
        }
    }
}

/// How to learn whether some instance of a quantifier matters to its value.
#[derive(Clone, Copy)]
pub(crate) enum Inner<'a> {
    /// Assume that one does.
    Unknown,
    /// From facts about its variables, which a join must then bind too.
    Joined,
    /// From the atom, if any, that holds wherever one does.
    Derived(&'a dyn Fn(&Quantified) -> Option<Atom>),
}

pub(crate) struct Analysis<'a> {
    pub prop: Prop,
    reading: &'a dyn Fn(usize) -> Reading,
    inner: Inner<'a>,
    facts: Vec<Fact>,
    numbers: FxHashMap<Fact, usize>,
}

impl<'a> Analysis<'a> {
    /// `reading` is by relation.
    pub fn new(reading: &'a dyn Fn(usize) -> Reading, inner: Inner<'a>) -> Self {
        Self {
            prop: Prop::default(),
            reading,
            inner,
            facts: Vec::new(),
            numbers: FxHashMap::default(),
        }
    }

    fn compile(&self, condition: Lit) -> Option<(Bdd, Edge)> {
        (self.facts.len() <= FACT_LIMIT).then_some(())?;
        let (bdd, edges) = compile(
            &self.prop,
            &[condition],
            |var| var,
            Effort {
                steps: 100_000,
                ..Effort::ANY
            },
        )
        .ok()?;
        Some((bdd, edges[0]))
    }

    fn cube(&self, path: Vec<(u32, bool)>) -> Cube {
        path.into_iter()
            .map(|(var, value)| (self.facts[var as usize].clone(), value))
            .collect()
    }

    /// Disjoint cubes whose union is the condition. `None` if there would be too many.
    pub fn cubes(&self, condition: Lit) -> Option<Vec<Cube>> {
        let (bdd, root) = self.compile(condition)?;
        Some(
            bdd.cubes(root, CUBE_LIMIT)?
                .into_iter()
                .map(|path| self.cube(path))
                .collect(),
        )
    }

    /// A few disjoint cubes that cover the condition, and perhaps more.
    pub fn ways(&self, condition: Lit) -> Vec<Cube> {
        let Some((mut bdd, root)) = self.compile(condition) else {
            return vec![Vec::new()];
        };
        // A way in which nothing holds visits every assignment, so splitting would gain nothing.
        let narrow = |paths: &Vec<Vec<(u32, bool)>>| {
            paths
                .iter()
                .all(|path| path.iter().any(|&(_, value)| value))
        };
        if let Some(paths) = bdd.cubes(root, WAYS_LIMIT).filter(narrow) {
            return paths.into_iter().map(|path| self.cube(path)).collect();
        }
        let mut required = Vec::new();
        for (level, var) in (0..).zip(bdd.order().to_vec()) {
            let fact = bdd.decide(level, Edge::TRUE, Edge::FALSE);
            let mut forced = |value: &bool| {
                matches!(
                    bdd.ite(fact.flip(*value), root, Edge::FALSE),
                    Ok(Edge::FALSE)
                )
            };
            required.extend(
                [true, false]
                    .into_iter()
                    .find(&mut forced)
                    .map(|value| (var, value)),
            );
        }
        vec![self.cube(required)]
    }

    /// A condition for an instance to matter: to pass the guard, and to be a counterexample or a
    /// witness.
    pub fn matters(&mut self, quantified: &Quantified) -> Lit {
        let wanted = usize::from(quantified.quantifier != Quantifier::Forall);
        let parts = vec![
            self.possible(&quantified.guard)[1],
            self.possible(&quantified.body)[wanted],
        ];
        self.prop.and(parts)
    }

    pub fn fact(&mut self, fact: Fact) -> Lit {
        self.prop
            .var(*self.numbers.entry(fact).or_insert_with_key(|fact| {
                self.facts.push(fact.clone());
                self.facts.len() - 1
            }))
    }

    /// Conditions that must hold for the formula to have any chance of being false, and of being
    /// true.
    pub fn possible(&mut self, formula: &Formula) -> [Lit; 2] {
        match formula {
            Formula::Const(truth) => [Lit::from(!truth), Lit::from(*truth)],
            Formula::Equal(a, b) => {
                let same = if a == b {
                    Lit::TRUE
                } else {
                    self.fact(Fact::Same(*a, *b))
                };
                [!same, same]
            }
            Formula::Atom(atom) => self.atom(atom),
            Formula::Not(part) => negated(self.possible(part)),
            Formula::And(parts) => {
                let parts = self.each(parts);
                self.all(&parts)
            }
            Formula::Or(parts) => {
                let parts: Vec<[Lit; 2]> = self.each(parts).into_iter().map(negated).collect();
                negated(self.all(&parts))
            }
            Formula::Implies(a, b) => {
                let parts = [self.possible(a), negated(self.possible(b))];
                negated(self.all(&parts))
            }
            Formula::Iff(a, b) => {
                let (a, b) = (self.possible(a), self.possible(b));
                negated(self.xor(a, b))
            }
            Formula::Xor(parts) => self
                .each(parts)
                .into_iter()
                .fold([Lit::TRUE, Lit::FALSE], |odd, part| self.xor(odd, part)),
            Formula::Count(count, parts) => self.count(count.range(), parts),
            Formula::Table { columns, rows } => self.table(columns, rows),
            Formula::Quantified(quantified) => self.quantified(quantified),
        }
    }

    fn count(&mut self, (least, most): (usize, usize), parts: &[Formula]) -> [Lit; 2] {
        let parts = self.each(parts);
        // That at least so many parts can have the value.
        let mut enough = |value: bool, needed: usize| {
            let can = parts.iter().map(|part| part[usize::from(value)]);
            self.prop.count((needed, usize::MAX), can.collect())
        };

        let too_few = enough(false, (parts.len() + 1).saturating_sub(least));
        let too_many = enough(true, most.saturating_add(1));
        let inside = vec![
            enough(true, least),
            enough(false, parts.len().saturating_sub(most)),
        ];
        [self.prop.or(vec![too_few, too_many]), self.prop.and(inside)]
    }

    fn table(&mut self, columns: &[Formula], rows: &[Vec<bool>]) -> [Lit; 2] {
        let columns = self.each(columns);
        let mut mismatches = Vec::new();
        for row in rows {
            let cells: Vec<_> = columns
                .iter()
                .zip(row)
                .map(|(&column, &value)| if value { column } else { negated(column) })
                .collect();
            mismatches.push(negated(self.all(&cells)));
        }
        negated(self.all(&mismatches))
    }

    fn quantified(&mut self, quantified: &Quantified) -> [Lit; 2] {
        let some_matters = match self.inner {
            Inner::Unknown => Lit::TRUE,
            Inner::Joined => self.matters(quantified),
            Inner::Derived(atom) => {
                atom(quantified).map_or(Lit::TRUE, |atom| self.fact(Fact::Holds(atom)))
            }
        };

        // Where no instance matters the count is 0, which settles the quantifier one way.
        let holds_of_none = quantified.quantifier.range().0 == 0;
        if holds_of_none {
            [some_matters, Lit::TRUE]
        } else {
            [Lit::TRUE, some_matters]
        }
    }

    fn atom(&mut self, atom: &Atom) -> [Lit; 2] {
        let reading = (self.reading)(atom.relation);
        let mut holds = || self.fact(Fact::Holds(atom.clone()));
        match reading {
            Reading::Nothing => [Lit::TRUE; 2],
            Reading::Exact => [!holds(), holds()],
            Reading::Otherwise(false) => [Lit::TRUE, holds()],
            Reading::Otherwise(true) => [holds(), Lit::TRUE],
        }
    }

    fn each(&mut self, parts: &[Formula]) -> Vec<[Lit; 2]> {
        parts.iter().map(|part| self.possible(part)).collect()
    }

    fn all(&mut self, parts: &[[Lit; 2]]) -> [Lit; 2] {
        let side = |value: usize| parts.iter().map(|part| part[value]).collect();
        [self.prop.or(side(0)), self.prop.and(side(1))]
    }

    fn xor(&mut self, a: [Lit; 2], b: [Lit; 2]) -> [Lit; 2] {
        [0, 1].map(|odd| {
            let ways = vec![
                self.prop.and(vec![a[0], b[odd]]),
                self.prop.and(vec![a[1], b[1 - odd]]),
            ];
            self.prop.or(ways)
        })
    }
}

fn negated([fails, holds]: [Lit; 2]) -> [Lit; 2] {
    [holds, fails]
}
