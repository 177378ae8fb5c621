//! A sentence as a TPTP formula.

use super::numbers::Numbers;
use super::text::{SIZE_LIMIT, all, any, at_least, counted, odd, sized, some_row, spell};
use crate::lang::theory::naming::Taken;
use crate::lang::theory::{Atom, Formula, Notation, Quantifier, Sentence, Term};
use crate::{Result, Theory};

pub(super) struct Writer<'a> {
    theory: &'a Theory,
    /// The predicate of each sort, where there are several.
    pub sorts: Vec<String>,
    /// The function that gives the whole number that an object is.
    pub value: String,
    /// By variable, its sort and its present name.
    variables: Vec<(usize, String)>,
    bound: usize,
}

impl<'a> Writer<'a> {
    pub fn new(theory: &'a Theory) -> Self {
        // A sort's predicate must not take a relation's name.
        let mut predicates = Taken::default();
        for relation in &theory.relations {
            _ = predicates.claim(relation.name());
        }

        let several = theory.sorts.iter().filter(|_| theory.sorts.len() > 1);
        let sorts = several
            .map(|sort| spell(&predicates.fresh(sort), '\''))
            .collect();
        Self {
            theory,
            sorts,
            value: spell(&predicates.fresh("value"), '\''),
            variables: Vec::new(),
            bound: 0,
        }
    }

    pub fn sentence(&mut self, sentence: &Sentence) -> Result<String> {
        let variables = sentence.variables.iter();
        self.variables = variables
            .map(|variable| (variable.sort, String::new()))
            .collect();
        self.bound = 0;

        let leading = Vec::from_iter(0..sentence.leading);
        self.forall(&leading, &sentence.guard, &sentence.body)
            .map_err(|error| error.at(&sentence.origin))
    }

    fn term(&self, term: Term) -> String {
        match term {
            Term::Variable(variable) => self.variables[variable].1.clone(),
            // In double quotes, different names are different objects.
            Term::Constant(constant) => spell(&self.theory.constants[constant].name, '"'),
        }
    }

    /// Gives the variables new names, and says that each is of its sort.
    fn bind(&mut self, variables: &[usize]) -> (Vec<String>, Vec<String>) {
        let mut names = Vec::new();
        let mut guards = Vec::new();
        for &variable in variables {
            self.bound += 1;
            let (sort, name) = &mut self.variables[variable];
            *name = format!("X{}", self.bound);
            guards.extend(self.sorts.get(*sort).map(|sort| format!("{sort}({name})")));
            names.push(name.clone());
        }
        (names, guards)
    }

    fn guarded(
        &mut self,
        variables: &[usize],
        guard: &Formula,
    ) -> Result<(Vec<String>, Vec<String>)> {
        let (names, mut guards) = self.bind(variables);
        guards.extend(
            (*guard != Formula::Const(true))
                .then(|| self.formula(guard))
                .transpose()?,
        );
        Ok((names, guards))
    }

    fn forall(&mut self, variables: &[usize], guard: &Formula, body: &Formula) -> Result<String> {
        let (names, guards) = self.guarded(variables, guard)?;
        let body = self.formula(body)?;
        let body = if guards.is_empty() {
            body
        } else {
            format!("({} => {body})", all(guards))
        };
        Ok(if names.is_empty() {
            body
        } else {
            format!("! [{}] : {body}", names.join(", "))
        })
    }

    /// There are `k` different tuples.
    fn exist(
        &mut self,
        k: usize,
        variables: &[usize],
        guard: &Formula,
        body: &Formula,
    ) -> Result<String> {
        let mut tuples = Vec::<Vec<String>>::new();
        let mut parts = Vec::new();
        let mut size = 0;
        while tuples.len() < k && size <= SIZE_LIMIT {
            let (names, guards) = self.guarded(variables, guard)?;
            let start = parts.len();
            parts.extend(tuples.iter().map(|other| {
                any(other
                    .iter()
                    .zip(&names)
                    .map(|(a, b)| format!("{a} != {b}"))
                    .collect())
            }));
            parts.extend(guards.into_iter().chain([self.formula(body)?]));
            size += parts[start..].iter().map(String::len).sum::<usize>();
            tuples.push(names);
        }
        sized(if k == 0 {
            all(parts)
        } else {
            format!("? [{}] : {}", tuples.concat().join(", "), all(parts))
        })
    }

    fn atom(&self, atom: &Atom) -> Result<String> {
        let relation = &self.theory.relations[atom.relation];
        let args = Vec::from_iter(atom.args.iter().map(|&term| self.term(term)));
        if relation.is_hidden() {
            Numbers::new(self.theory, &self.sorts, &self.value).comparison(relation, &args)
        } else {
            Ok(Notation::applied(&spell(relation.name(), '\''), &args))
        }
    }

    fn each(&mut self, parts: &[Formula]) -> Result<Vec<String>> {
        parts.iter().map(|part| self.formula(part)).collect()
    }

    /// The text can stand as the operand of any connective.
    fn formula(&mut self, formula: &Formula) -> Result<String> {
        sized(match formula {
            Formula::Const(value) => format!("${value}"),
            Formula::Atom(atom) => self.atom(atom)?,
            Formula::Equal(a, b) => format!("({} = {})", self.term(*a), self.term(*b)),
            Formula::Not(part) => format!("~ {}", self.formula(part)?),
            Formula::And(parts) => all(self.each(parts)?),
            Formula::Or(parts) => any(self.each(parts)?),
            Formula::Xor(parts) => odd(self.each(parts)?),
            Formula::Implies(a, b) => format!("({} => {})", self.formula(a)?, self.formula(b)?),
            Formula::Iff(a, b) => format!("({} <=> {})", self.formula(a)?, self.formula(b)?),
            Formula::Count(count, parts) => {
                let parts = self.each(parts)?;
                counted(*count, |k| at_least(k, &parts))?
            }
            Formula::Table { columns, rows } => some_row(&self.each(columns)?, rows),
            Formula::Quantified(inner) => match inner.quantifier {
                Quantifier::Forall => self.forall(&inner.variables, &inner.guard, &inner.body)?,
                Quantifier::Exists => self.exist(1, &inner.variables, &inner.guard, &inner.body)?,
                Quantifier::Counting(count) => counted(count, |k| {
                    self.exist(k, &inner.variables, &inner.guard, &inner.body)
                })?,
            },
        })
    }
}
