//! Which groundings can matter, as a condition on which atoms are listed and which objects are equal.

use rustc_hash::FxHashMap;

use crate::eval::premise;
use crate::instance::Instance;
use crate::logic::{Effort, Lit, Prop, compile};
use crate::theory::{Atom, Formula, Sentence, Term};

/// Past this many cases, joins are given up for visiting every assignment.
const CUBE_LIMIT: usize = 512;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Fact {
    /// Its table is sparse, and lists it.
    Listed(Atom),
    Same(Term, Term),
}

impl Fact {
    pub fn terms(&self) -> Vec<Term> {
        match self {
            Self::Listed(atom) => atom.args.clone(),
            Self::Same(a, b) => vec![*a, *b],
        }
    }

    pub fn variables(&self) -> Vec<usize> {
        self.terms().into_iter().filter_map(|term| if let Term::Variable(v) = term { Some(v) } else { None }).collect()
    }
}

/// A conjunction of facts, each with the value that it must have.
pub(crate) type Cube = Vec<(Fact, bool)>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wanted {
    /// Exactly the assignments that pass the guard, if its relations are stored.
    Guarded,
    /// Those that also list every atom outside inner quantifiers.
    Listed,
    /// Of those, at least the ones where the premise can hold.
    Premised,
    /// Of those, at least the ones where the sentence can fail.
    Fallible,
}

/// Disjoint cubes that cover what is wanted. `None` if there would be too many.
pub(crate) fn cubes(instance: &Instance<'_>, sentence: &Sentence, wanted: Wanted) -> Option<Vec<Cube>> {
    let mut builder = Builder {
        instance,
        prop: Prop::default(),
        facts: Vec::new(),
        numbers: FxHashMap::default(),
        listed: Vec::new(),
    };
    let mut parts = vec![builder.possible(&sentence.guard)[1]];
    if wanted != Wanted::Guarded {
        let fails = builder.possible(&sentence.body)[0];
        match (wanted, premise(sentence)) {
            (Wanted::Listed, _) => {}
            (Wanted::Premised, Some(premise)) => parts.push(builder.possible(premise)[1]),
            _ => parts.push(fails),
        }
        parts.append(&mut builder.listed);
    }
    let root = builder.prop.and(parts);
    let (bdd, edges) = compile(&builder.prop, &[root], |var| var, Effort::Any).ok()?;
    let cube = |path: Vec<(u32, bool)>| {
        path.into_iter().map(|(var, value)| (builder.facts[var as usize].clone(), value)).collect()
    };
    (builder.facts.len() <= 4 * CUBE_LIMIT)
        .then(|| bdd.cubes(edges[0], CUBE_LIMIT))
        .flatten()
        .map(|paths| paths.into_iter().map(cube).collect())
}

struct Builder<'a> {
    instance: &'a Instance<'a>,
    prop: Prop,
    facts: Vec<Fact>,
    numbers: FxHashMap<Fact, usize>,
    /// The atoms met so far whose absence skips the grounding.
    listed: Vec<Lit>,
}

impl Builder<'_> {
    fn fact(&mut self, fact: Fact) -> Lit {
        self.prop.var(*self.numbers.entry(fact).or_insert_with_key(|fact| {
            self.facts.push(fact.clone());
            self.facts.len() - 1
        }))
    }

    /// Conditions that must hold for the formula to have any chance of being false, and of being true.
    fn possible(&mut self, formula: &Formula) -> [Lit; 2] {
        match formula {
            Formula::Const(truth) => [Lit::from(!truth), Lit::from(*truth)],
            Formula::Equal(a, b) => {
                let same = if a == b { Lit::TRUE } else { self.fact(Fact::Same(*a, *b)) };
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
            Formula::Xor(parts) => {
                self.each(parts).into_iter().fold([Lit::TRUE, Lit::FALSE], |odd, part| self.xor(odd, part))
            }
            Formula::Count(count, parts) => {
                let (parts, (least, most)) = (self.each(parts), count.range());
                let mut some = |value: usize, least: usize| {
                    self.prop.count((least, usize::MAX), parts.iter().map(|part| part[value]).collect())
                };
                let outside = vec![some(0, (parts.len() + 1).saturating_sub(least)), some(1, most.saturating_add(1))];
                let inside = vec![some(1, least), some(0, parts.len().saturating_sub(most))];
                [self.prop.or(outside), self.prop.and(inside)]
            }
            Formula::Table { columns, rows } => {
                let columns = self.each(columns);
                let row = |row: &Vec<bool>| {
                    let cells: Vec<_> =
                        columns.iter().zip(row).map(|(&c, &value)| if value { c } else { negated(c) }).collect();
                    negated(self.all(&cells))
                };
                let rows: Vec<[Lit; 2]> = rows.iter().map(row).collect();
                negated(self.all(&rows))
            }
            Formula::Quantified(_) => [Lit::TRUE; 2],
        }
    }

    fn atom(&mut self, atom: &Atom) -> [Lit; 2] {
        let table = &self.instance.tables[atom.relation];
        if table.skips() {
            let listed = self.fact(Fact::Listed(atom.clone()));
            self.listed.push(listed);
        }
        let Some(fill) = table.certain_fill() else { return [Lit::TRUE; 2] };
        let listed = self.fact(Fact::Listed(atom.clone()));
        match fill {
            _ if self.instance.theory.relations[atom.relation].given => [!listed, listed],
            false => [Lit::TRUE, listed],
            true => [listed, Lit::TRUE],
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
            let ways = vec![self.prop.and(vec![a[0], b[odd]]), self.prop.and(vec![a[1], b[1 - odd]])];
            self.prop.or(ways)
        })
    }
}

fn negated([fails, holds]: [Lit; 2]) -> [Lit; 2] {
    [holds, fails]
}
