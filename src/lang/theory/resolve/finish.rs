//! The last step: every sort is settled, and what occurs several times is merged.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::errors::Result;
use super::patterns::STANDARD;
use super::resolver::{BareName, HIDDEN, ITSELF, NumberUse, Resolver};
use crate::lang::syntax::ast::{Item, Name};
use crate::lang::syntax::{Diagnostic, Span};
use crate::lang::theory::{
    Atom, Constant, Formula, Order, Origin, Relation, Sentence, Term, Test, Theory, Value, print,
};

/// The hidden relations, each once, numbered after the others.
struct Hidden {
    first: usize,
    relations: Vec<Relation>,
    numbers: FxHashMap<String, usize>,
    /// By occurrence, its relation.
    places: Vec<usize>,
}

impl Hidden {
    fn new(first: usize) -> Self {
        Self {
            first,
            relations: Vec::new(),
            numbers: FxHashMap::default(),
            places: Vec::new(),
        }
    }

    /// Adds the next occurrence. `settle` gives a sentence its final numbers.
    fn add(&mut self, mut relation: Relation, settle: impl Fn(&mut Sentence, &mut Self)) {
        match &mut relation.origin {
            Origin::Test(test) => test.renumber(|read| self.place(read)),
            Origin::Paths(of) => *of = self.place(*of),
            Origin::Defined(definition) => {
                settle(&mut definition.sentence, self);
                // A definition occurs once, so it gets the next number.
                definition.sentence.body.transform(&mut |part| match part {
                    Formula::Atom(atom) if atom.relation == ITSELF => {
                        atom.relation = self.first + self.relations.len();
                    }
                    _ => {}
                });
            }
            _ => {}
        }
        let place = self.number(relation);
        self.places.push(place);
    }

    /// The final number of a relation, hidden or not.
    fn place(&self, relation: usize) -> usize {
        match relation.checked_sub(HIDDEN) {
            Some(occurrence) => self.places[occurrence],
            None => relation,
        }
    }

    /// The relation that compares objects of two sorts by their numbers.
    fn equality(&mut self, sorts: [usize; 2]) -> usize {
        let test = Test {
            order: Order::Equal,
            sides: [Value::Object(0), Value::Object(1)],
        };
        self.number(Relation {
            given: true,
            origin: Origin::Test(test),
            ..Relation::new("a comparison".to_owned(), sorts.to_vec())
        })
    }

    /// A soft rule needs the atom that says whether it is enforced.
    fn add_enforcement(&mut self, sentence: &Sentence) {
        if sentence.strength() < 1.0 {
            self.number(Relation {
                origin: Origin::Enforced(sentence.strength()),
                ..Relation::new("enforced".to_owned(), Vec::new())
            });
        }
    }

    /// For each mirrored relation of beliefs, the relation that marks its aliases.
    fn add_aliases(&mut self, theory: &Theory) {
        for [mirrored, _] in theory.mirror_directions() {
            let relation = &theory.relations[mirrored];
            if !relation.given {
                self.number(Relation {
                    given: true,
                    origin: Origin::Aliases(mirrored),
                    ..Relation::new("an alias".to_owned(), relation.sorts.clone())
                });
            }
        }
    }

    fn number(&mut self, relation: Relation) -> usize {
        // Its numbers cannot be hashed, but their text can.
        *self
            .numbers
            .entry(format!("{relation:?}"))
            .or_insert_with(|| {
                self.relations.push(relation);
                self.first + self.relations.len() - 1
            })
    }
}

/// The text of the theory's own definitions and patterns, which a claim about it may use.
fn library(items: &[Item]) -> BTreeSet<String> {
    let texts = items.iter().filter_map(|item| match item {
        Item::Definition(definition) => Some(&definition.text),
        Item::Pattern(pattern) if pattern.name.span.file != STANDARD => Some(&pattern.text),
        _ => None,
    });
    texts.map(|text| format!("{text};\n")).collect()
}

/// Gives constants and hidden relations their final numbers, and rewrites the atoms whose meaning
/// depends on declarations or sorts. `merged` is each constant's place, by occurrence.
fn renumber(sentence: &mut Sentence, theory: &Theory, merged: &[usize], hidden: &mut Hidden) {
    let sort = |term: Term| match term {
        Term::Variable(variable) => sentence.variables[variable].sort,
        Term::Constant(constant) => theory.constants[constant].sort,
    };

    for formula in [&mut sentence.guard, &mut sentence.body] {
        formula.rename(&|term| match term {
            Term::Constant(occurrence) => Term::Constant(merged[occurrence]),
            Term::Variable(_) => term,
        });
        formula.transform(&mut |part| match *part {
            Formula::Atom(ref atom) if atom.relation == ITSELF => {}
            Formula::Atom(ref mut atom) if atom.relation >= HIDDEN => {
                atom.relation = hidden.place(atom.relation);
            }
            Formula::Atom(ref atom) if theory.relations[atom.relation].parent.is_some() => {
                *part = theory.with_ancestors(atom);
            }
            Formula::Equal(a, b) if sort(a) != sort(b) => {
                let relation = hidden.equality([sort(a), sort(b)]);
                *part = Formula::Atom(Atom {
                    relation,
                    args: vec![a, b],
                });
            }
            _ => {}
        });
    }
}

impl Resolver<'_> {
    pub(super) fn finish(mut self, title: Option<&Name>, items: &[Item]) -> Result<Theory> {
        let categoricals = self.categoricals(items)?;
        let mirrors = self.mirrors(items)?;
        for (name, slot, wanted) in &self.fallback_sorts {
            if self.sorts.sort(*slot).is_none() {
                self.sorts.unify(name, *slot, *wanted)?;
            }
        }
        let settled = self.sorts.settle()?;
        self.check_numbers(&settled)?;
        self.check_bare_names()?;
        let expectations = self.expectations(items)?;
        let (constants, merged) = self.merge_constants(&settled)?;

        let sorted = |relation: Relation| Relation {
            sorts: relation.sorts.iter().map(|&slot| settled[slot]).collect(),
            ..relation
        };
        let relations = self
            .signature
            .entries
            .into_iter()
            .map(|entry| sorted(entry.relation));
        for (_, word) in &mut self.words {
            word.sort = settled[word.sort];
        }
        let placed = |(span, warning): &(Span, String)| {
            format!("{}: {warning}", self.sources[span.file].place(span.start))
        };
        let mut theory = Theory {
            name: title.map(|name| name.text.clone()),
            sorts: self.sorts.names,
            members: self.sorts.members,
            open_ranges: self.sorts.open_ranges,
            categoricals,
            mirrors,
            constants,
            expectations,
            warnings: self.warnings.iter().map(placed).collect(),
            words: self.words,
            is_declared: self.signature.closed,
            library: library(items).into_iter().collect(),
            ..Theory::over(relations.collect())
        };

        let settle = |sentence: &mut Sentence, hidden: &mut Hidden| {
            for variable in &mut sentence.variables {
                variable.sort = settled[variable.sort];
            }
            renumber(sentence, &theory, &merged, hidden);
        };
        let mut hidden = Hidden::new(theory.relations.len());
        for occurrence in self.hidden {
            hidden.add(sorted(occurrence), settle);
        }
        for sentence in &mut self.sentences {
            settle(sentence, &mut hidden);
            hidden.add_enforcement(sentence);
        }
        hidden.add_aliases(&theory);
        theory.relations.extend(hidden.relations);

        // What a pattern made has no text of its own.
        for sentence in &mut self.sentences {
            if sentence.text.is_empty() {
                sentence.text = print::rule(&theory, sentence);
            }
        }
        Ok(Theory {
            sentences: self.sentences,
            ..theory
        })
    }

    /// Each constant once, and by occurrence its place among them.
    fn merge_constants(&self, settled: &[usize]) -> Result<(Vec<Constant>, Vec<usize>)> {
        let mut constants = Vec::new();
        let mut known = FxHashMap::default();
        let mut places = Vec::new();
        for (Constant { name, sort: slot }, span) in &self.constants {
            self.sorts.admit(name, *span, *slot)?;

            let sort = settled[*slot];
            places.push(*known.entry((name, sort)).or_insert_with(|| {
                constants.push(Constant {
                    name: name.clone(),
                    sort,
                });
                constants.len() - 1
            }));
        }
        Ok((constants, places))
    }

    /// A bare name is read as an object or a variable before its sort is sure to be known.
    fn check_bare_names(&self) -> Result<()> {
        for BareName {
            name,
            slot,
            is_object,
        } in &self.bare_names
        {
            match (is_object, self.sorts.lists(*slot, &name.text)) {
                (true, false) => {
                    let message = format!(
                        "`{}` is neither a parameter nor an object of this argument's sort",
                        name.text
                    );
                    return Err(Diagnostic::new(name.span, message).help(
                        "add it to the parameters, or quantify it; a constant needs quotes",
                    ));
                }
                (false, true) => {
                    let message = format!(
                        "`{}` may be a variable, or the object of that name",
                        name.text
                    );
                    return Err(Diagnostic::new(name.span, message)
                        .help("put an object in quotes, or bind a variable with `forall`"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn check_numbers(&self, settled: &[usize]) -> Result<()> {
        let Some(&(slot, span, usage)) = self
            .numbers
            .iter()
            .find(|number| !self.sorts.is_whole(number.0))
        else {
            return Ok(());
        };
        let sort = &self.sorts.names[settled[slot]];
        let text = &self.sources[span.file].text[span.start..span.end];
        Err(if usage == NumberUse::Argument {
            Diagnostic::new(
                span,
                format!("`{text}` is a number, but this argument is an object of `{sort}`"),
            )
            .help(format!(
                "an object's name goes in quotes: \"{text}\"; for whole numbers, declare a sort \
                 such as `sort Digit = 0..9`"
            ))
        } else {
            Diagnostic::new(
                span,
                format!("`{text}` is an object of `{sort}`, and not a number"),
            )
            .help(
                "use a `number` relation of it, or a sort such as `sort Digit = 0..9`; a name \
                 with a hyphen goes in double quotes",
            )
        })
    }
}
