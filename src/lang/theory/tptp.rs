//! A theory in TPTP's first-order form, which provers read.

use std::fmt::Write;

use super::naming::Taken;
use super::{
    Count, Formula, Members, Notation, Origin, Quantifier, Relation, Sentence, Term, Theory,
};
use crate::base::option;
use crate::base::text::printable;
use crate::{Error, Result};

/// TPTP cannot count, and writing a count out takes space that grows quickly.
const SIZE_LIMIT: usize = 16 << 20;

/// A name as TPTP spells it, which is in ASCII.
fn spell(name: &str, quote: char) -> String {
    let is_word = name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_word && quote == '\'' {
        return name.to_owned();
    }
    let escaped = name.chars().map(|c| match c {
        c if c == quote || c == '\\' => format!("\\{c}"),
        ' '..='~' => c.to_string(),
        _ => format!("U+{:04X}", c as u32),
    });
    format!("{quote}{}{quote}", escaped.collect::<String>())
}

fn joined(parts: Vec<String>, symbol: &str, none: &str) -> String {
    match &parts[..] {
        [] => none.to_owned(),
        [only] => only.clone(),
        _ => format!("({})", parts.join(symbol)),
    }
}

fn all(parts: Vec<String>) -> String {
    joined(parts, " & ", "$true")
}

fn any(parts: Vec<String>) -> String {
    joined(parts, " | ", "$false")
}

fn sized(text: String) -> Result<String> {
    match text.len() > SIZE_LIMIT {
        true => Err(Error::limit(
            "in TPTP, which cannot count, it passes the size limit of 16 MiB",
        )
        .help(format!("leave it out with {}", option("only")))),
        false => Ok(text),
    }
}

/// A count, from the formula that says "at least k".
fn counted(count: Count, mut at_least: impl FnMut(usize) -> Result<String>) -> Result<String> {
    Ok(match count {
        Count::AtLeast(k) => at_least(k)?,
        Count::AtMost(k) => format!("~ {}", at_least(k.saturating_add(1))?),
        Count::Exactly(k) => format!("({} & ~ {})", at_least(k)?, at_least(k.saturating_add(1))?),
    })
}

/// Halving the parts keeps "at least two of n" near n log n in size.
fn at_least(k: usize, parts: &[String]) -> Result<String> {
    let (left, right) = parts.split_at(parts.len() / 2);
    match k {
        0 => Ok("$true".to_owned()),
        1 => sized(any(parts.to_vec())),
        _ if k > parts.len() => Ok("$false".to_owned()),
        _ if k == parts.len() => sized(all(parts.to_vec())),
        _ => {
            let mut ways = Vec::new();
            let mut size = 0;
            for some in k.saturating_sub(right.len())..=k.min(left.len()) {
                let sides = [(some, left), (k - some, right)]
                    .into_iter()
                    .filter(|side| side.0 > 0);
                ways.push(all(sides
                    .map(|(k, parts)| at_least(k, parts))
                    .collect::<Result<_>>()?));
                size += ways[ways.len() - 1].len();
                if size > SIZE_LIMIT {
                    break;
                }
            }
            sized(any(ways))
        }
    }
}

struct Writer<'a> {
    theory: &'a Theory,
    /// The predicate of each sort, where there are several.
    sorts: Vec<String>,
    /// By variable, its sort and its present name.
    variables: Vec<(usize, String)>,
    bound: usize,
}

impl<'a> Writer<'a> {
    fn new(theory: &'a Theory) -> Self {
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
            variables: Vec::new(),
            bound: 0,
        }
    }

    fn sentence(&mut self, sentence: &Sentence) -> Result<String> {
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

    fn each(&mut self, parts: &[Formula]) -> Result<Vec<String>> {
        parts.iter().map(|part| self.formula(part)).collect()
    }

    /// The text can stand as the operand of any connective.
    fn formula(&mut self, formula: &Formula) -> Result<String> {
        sized(match formula {
            Formula::Const(value) => format!("${value}"),
            Formula::Atom(atom) => {
                let name = spell(self.theory.relations[atom.relation].name(), '\'');
                let args = atom.args.iter().map(|&term| self.term(term));
                if atom.args.is_empty() {
                    name
                } else {
                    format!("{name}({})", Vec::from_iter(args).join(", "))
                }
            }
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

impl Theory {
    /// The theory as TPTP axioms, for a prover. A prover's domains may be infinite, and Congruo's
    /// are not.
    ///
    /// Counts are written out, each categorical variable becomes an axiom, and several sorts become
    /// predicates. Soft rules are left out, and arithmetic or a closure is an error: first-order
    /// logic can state neither.
    pub fn to_tptp(&self) -> Result<String> {
        let hard = self.hard_rules();
        for sentence in &hard.sentences {
            self.check_first_order(sentence)?;
        }

        let mut out = String::new();
        let mut names = Taken::default();
        let mut axiom = |name: &str, text: String| {
            let name = spell(&names.fresh(name), '\'');
            _ = writeln!(out, "fof({name}, axiom, {text}).");
        };

        let mut writer = Writer::new(self);
        for sentence in &hard.without_categoricals(|_| true).sentences {
            axiom(&sentence.name, writer.sentence(sentence)?);
        }
        for (sort, members) in self.members.iter().enumerate() {
            if let Some(members) = members {
                axiom("sort", members_axiom(members, writer.sorts.get(sort))?);
            }
        }
        for relation in self.relations().iter().filter(|relation| !relation.number) {
            if let Origin::Written(facts) = &relation.origin {
                axiom("facts", facts_axiom(relation, facts));
            }
        }

        // No sort is empty, and each constant is of its own.
        if self.sorts.len() > 1 {
            for sort in &writer.sorts {
                axiom("sort", format!("? [X] : {sort}(X)"));
            }
            for constant in &self.constants {
                let object = spell(&constant.name, '"');
                axiom("sort", format!("{}({object})", writer.sorts[constant.sort]));
            }
        }
        Ok(out)
    }

    fn check_first_order(&self, sentence: &Sentence) -> Result<()> {
        let atoms = sentence.atoms();
        if !atoms
            .iter()
            .any(|atom| self.relations[atom.relation].is_hidden())
        {
            return Ok(());
        }

        let message = format!(
            "`{}` has arithmetic or a closure, which TPTP's first-order form cannot state",
            printable(&sentence.name)
        );
        Err(Error::theory(message)
            .at(&sentence.origin)
            .help(format!("leave it out with {}", option("only"))))
    }
}

/// That a sort has just these objects. A theory's only sort has no `predicate`.
fn members_axiom(members: &Members, predicate: Option<&String>) -> Result<String> {
    let names = members.names();
    let is_one = any(names
        .iter()
        .map(|name| format!("X = {}", spell(name, '"')))
        .collect());
    sized(match predicate {
        Some(sort) => format!("! [X] : ({sort}(X) <=> {is_one})"),
        None => format!("! [X] : {is_one}"),
    })
}

/// That a relation holds of just these objects.
fn facts_axiom(relation: &Relation, facts: &[(Vec<String>, f64)]) -> String {
    let variables: Vec<String> = (1..=relation.sorts.len())
        .map(|number| format!("X{number}"))
        .collect();
    let are = |objects: &[String]| {
        let pairs = variables.iter().zip(objects);
        all(pairs
            .map(|(variable, name)| format!("{variable} = {}", spell(name, '"')))
            .collect())
    };

    let atom = Notation::applied(&spell(relation.name(), '\''), &variables);
    let listed = any(facts.iter().map(|(objects, _)| are(objects)).collect());
    if variables.is_empty() {
        format!("({atom} <=> {listed})")
    } else {
        format!("! [{}] : ({atom} <=> {listed})", variables.join(", "))
    }
}

/// TPTP's `<~>` takes just two operands. A balanced tree of them keeps the nesting shallow.
fn odd(mut parts: Vec<String>) -> String {
    while parts.len() > 1 {
        parts = parts
            .chunks(2)
            .map(|two| joined(two.to_vec(), " <~> ", ""))
            .collect();
    }
    any(parts)
}

fn some_row(columns: &[String], rows: &[Vec<bool>]) -> String {
    let cell = |(column, &holds): (&String, &bool)| {
        if holds {
            column.clone()
        } else {
            format!("~ {column}")
        }
    };
    let row = |row: &Vec<bool>| all(columns.iter().zip(row).map(cell).collect());
    any(rows.iter().map(row).collect())
}
