//! A theory in TPTP, which provers read: in its first-order form, or with numbers in its typed one.

mod formulas;
mod numbers;
mod text;

use std::collections::BTreeSet;

use self::formulas::Writer;
use self::numbers::real;
use self::text::{all, any, sized, spell};
use super::naming::Taken;
use super::{Members, Notation, Origin, Relation, Sentence, Theory};
use crate::{Error, Result};

/// A file's annotated formulas.
struct Problem {
    /// `fof` or `tff`.
    form: &'static str,
    names: Taken,
    text: String,
}

impl Problem {
    fn add(&mut self, name: &str, role: &str, formula: &str) {
        let name = spell(&self.names.fresh(name), '\'');
        self.text += &format!("{}({name}, {role}, {formula}).\n", self.form);
    }

    fn axiom(&mut self, name: &str, formula: &str) {
        self.add(name, "axiom", formula);
    }

    /// Declares a function from objects to reals. Predicates need no type.
    fn declare(&mut self, function: &str, arity: usize) {
        let arguments = match arity {
            0 => String::new(),
            1 => "$i > ".to_owned(),
            _ => format!("({}) > ", vec!["$i"; arity].join(" * ")),
        };
        self.add("number", "type", &format!("{function}: {arguments}$real"));
    }
}

impl Theory {
    /// The theory as TPTP axioms, for a prover. A prover's domains may be infinite, and Congruo's
    /// are not.
    ///
    /// Counts are written out, each categorical variable becomes an axiom, and several sorts become
    /// predicates. A theory with arithmetic is written in the typed form, over the reals. Soft rules
    /// are left out, and a closure is an error: first-order logic cannot state one.
    pub fn to_tptp(&self) -> Result<String> {
        let hard = self.hard_rules();
        self.write_tptp(&hard.without_categoricals(|_| true).sentences, &[])
    }

    /// As [`Self::to_tptp`], with the hard rules of a [claim](Self::claim) as the conjecture.
    pub fn to_tptp_with_conjecture(&self, claim: &Self) -> Result<String> {
        let (whole, [axioms, goals]) = self.hard_rules().merged(&claim.hard_rules())?;
        if goals.is_empty() {
            return Err(
                Error::theory("the conjecture has no hard rule").help("remove its strengths")
            );
        }
        whole.write_tptp(&axioms, &goals)
    }

    fn write_tptp(&self, axioms: &[Sentence], goals: &[Sentence]) -> Result<String> {
        if !self.open_ranges.is_empty() {
            return Err(Error::theory("an open range has no first-order axioms")
                .help("give it an end, as in `0..9`"));
        }
        let mut atoms = axioms.iter().chain(goals).flat_map(Sentence::atoms);
        let has_numbers =
            atoms.any(|atom| matches!(self.relations[atom.relation].origin, Origin::Test(_)));
        let mut problem = Problem {
            form: if has_numbers { "tff" } else { "fof" },
            names: Taken::default(),
            text: String::new(),
        };

        let mut writer = Writer::new(self);
        if has_numbers {
            self.add_numbers(&writer.value, &mut problem);
        }
        for sentence in axioms {
            problem.axiom(&sentence.name, &writer.sentence(sentence)?);
        }
        self.add_objects_and_facts(&writer.sorts, &mut problem)?;

        // Provers differ on what several conjectures mean.
        if !goals.is_empty() {
            let parts = goals.iter().map(|goal| writer.sentence(goal));
            problem.add("claim", "conjecture", &all(parts.collect::<Result<_>>()?));
        }
        Ok(problem.text)
    }

    /// The `number` relations, and the function `value` on the objects that are whole numbers.
    fn add_numbers(&self, value: &str, problem: &mut Problem) {
        for relation in self.relations().iter().filter(|relation| relation.number) {
            let name = spell(relation.name(), '\'');
            problem.declare(&name, relation.sorts.len());
            if let Origin::Written(facts) = &relation.origin {
                for (objects, number) in facts {
                    let objects = Vec::from_iter(objects.iter().map(|object| spell(object, '"')));
                    let atom = Notation::applied(&name, &objects);
                    problem.axiom("facts", &format!("{atom} = {}", real(*number)));
                }
            }
        }

        let ranges = (0..self.sorts.len()).filter_map(|sort| self.range(sort));
        let wholes = BTreeSet::from_iter(ranges.flat_map(|(low, high)| low..=high));
        if !wholes.is_empty() {
            problem.declare(value, 1);
            let values = wholes
                .iter()
                .map(|&whole| format!("{value}(\"{whole}\") = {}", real(whole as f64)));
            problem.axiom("values", &all(values.collect()));
        }
    }

    /// `predicates` are those of the sorts, where there are several.
    fn add_objects_and_facts(&self, predicates: &[String], problem: &mut Problem) -> Result<()> {
        for (sort, members) in self.members.iter().enumerate() {
            if let Some(members) = members {
                problem.axiom("sort", &members_axiom(members, predicates.get(sort))?);
            }
        }
        for relation in self.relations().iter().filter(|relation| !relation.number) {
            if let Origin::Written(facts) = &relation.origin {
                problem.axiom("facts", &facts_axiom(relation, facts));
            }
        }

        // No sort is empty, and each constant is of its own.
        if self.sorts.len() > 1 {
            for sort in predicates {
                problem.axiom("sort", &format!("? [X] : {sort}(X)"));
            }
            for constant in &self.constants {
                let object = spell(&constant.name, '"');
                problem.axiom("sort", &format!("{}({object})", predicates[constant.sort]));
            }
        }
        Ok(())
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
