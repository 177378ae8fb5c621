//! The last step: every sort is settled, and what occurs several times is merged.

use rustc_hash::FxHashMap;

use super::errors::Result;
use super::resolver::{BareName, HIDDEN, Resolver};
use crate::lang::syntax::Diagnostic;
use crate::lang::syntax::ast::{Item, Name};
use crate::lang::theory::{
    Atom, Constant, Formula, Order, Origin, Relation, Term, Test, Theory, Value, Variable, print,
};

/// The hidden relations, each once, numbered after the others.
struct Hidden {
    first: usize,
    relations: Vec<Relation>,
    numbers: FxHashMap<String, usize>,
}

impl Hidden {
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

impl Resolver<'_> {
    pub(super) fn finish(mut self, title: Option<&Name>, items: &[Item]) -> Result<Theory> {
        let categoricals = self.categoricals(items)?;
        let mirrors = self.mirrors(items)?;
        let settled = self.sorts.settle()?;
        self.check_numbers(&settled)?;
        self.check_bare_names()?;
        let expectations = self.expectations(items)?;
        let mut constants = Vec::new();
        let mut known = FxHashMap::default();
        let mut merged = Vec::new();
        for (Constant { name, sort }, span) in &self.constants {
            self.sorts.admit(name, *span, *sort)?;
            merged.push(*known.entry((name, settled[*sort])).or_insert_with(|| {
                constants.push(Constant {
                    name: name.clone(),
                    sort: settled[*sort],
                });
                constants.len() - 1
            }));
        }
        let sorted = |relation: Relation| Relation {
            sorts: relation.sorts.iter().map(|&slot| settled[slot]).collect(),
            ..relation
        };
        let written = items.iter().filter_map(|item| match item {
            Item::Definition(definition) => Some(format!("{};\n", definition.text)),
            Item::Pattern(pattern) => {
                (pattern.name.span.file != super::STANDARD).then(|| format!("{};\n", pattern.text))
            }
            _ => None,
        });
        let mut theory = Theory {
            name: title.map(|name| name.text.clone()),
            sorts: self.sorts.names,
            members: self.sorts.members,
            categoricals,
            mirrors,
            constants,
            expectations,
            warnings: self.warnings,
            words: self
                .words
                .into_iter()
                .map(|(place, word)| {
                    (
                        place,
                        Variable {
                            sort: settled[word.sort],
                            ..word
                        },
                    )
                })
                .collect(),
            is_declared: self.signature.closed,
            library: written
                .collect::<std::collections::BTreeSet<_>>()
                .into_iter()
                .collect(),
            ..Theory::over(
                self.signature
                    .entries
                    .into_iter()
                    .map(|entry| sorted(entry.relation))
                    .collect(),
            )
        };
        let mut hidden = Hidden {
            first: theory.relations.len(),
            relations: Vec::new(),
            numbers: FxHashMap::default(),
        };
        let mut places = Vec::new();
        let place = |places: &[usize], relation: usize| {
            relation
                .checked_sub(HIDDEN)
                .map_or(relation, |occurrence| places[occurrence])
        };
        for mut relation in self.hidden.into_iter().map(sorted) {
            if let Origin::Test(test) = &mut relation.origin {
                test.renumber(|read| place(&places, read));
            }
            places.push(hidden.number(relation));
        }
        for sentence in &mut self.sentences {
            sentence
                .variables
                .iter_mut()
                .for_each(|variable| variable.sort = settled[variable.sort]);
            let sort = |term: Term| match term {
                Term::Variable(variable) => sentence.variables[variable].sort,
                Term::Constant(constant) => theory.constants[constant].sort,
            };
            for formula in [&mut sentence.guard, &mut sentence.body] {
                formula.rename(&|term| {
                    if let Term::Constant(occurrence) = term {
                        Term::Constant(merged[occurrence])
                    } else {
                        term
                    }
                });
                formula.transform(&mut |part| match *part {
                    Formula::Atom(ref mut atom) if atom.relation >= HIDDEN => {
                        atom.relation = place(&places, atom.relation)
                    }
                    Formula::Atom(ref atom) if theory.relations[atom.relation].parent.is_some() => {
                        *part = theory.with_ancestors(atom)
                    }
                    Formula::Equal(a, b) if sort(a) != sort(b) => {
                        let origin = Origin::Test(Test {
                            order: Order::Equal,
                            sides: [Value::Object(0), Value::Object(1)],
                        });
                        let relation = hidden.number(Relation {
                            given: true,
                            origin,
                            ..Relation::new("a comparison".to_owned(), vec![sort(a), sort(b)])
                        });
                        *part = Formula::Atom(Atom {
                            relation,
                            args: vec![a, b],
                        });
                    }
                    _ => {}
                });
            }
            if sentence.strength() < 1.0 {
                hidden.number(Relation {
                    origin: Origin::Enforced(sentence.strength()),
                    ..Relation::new("enforced".to_owned(), Vec::new())
                });
            }
        }
        for [mirrored, _] in theory
            .mirror_directions()
            .filter(|pair| !theory.relations[pair[0]].given)
        {
            let marker = Relation::new(
                "an alias".to_owned(),
                theory.relations[mirrored].sorts.clone(),
            );
            hidden.number(Relation {
                given: true,
                origin: Origin::Aliases(mirrored),
                ..marker
            });
        }
        theory.relations.extend(hidden.relations);
        // What a pattern made has no text of its own.
        self.sentences
            .iter_mut()
            .filter(|sentence| sentence.text.is_empty())
            .for_each(|sentence| sentence.text = print::rule(&theory, sentence));
        Ok(Theory {
            sentences: self.sentences,
            ..theory
        })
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
        let Some(&(slot, span, is_argument)) = self
            .numbers
            .iter()
            .find(|number| !self.sorts.is_whole(number.0))
        else {
            return Ok(());
        };
        let sort = &self.sorts.names[settled[slot]];
        let text = &self.sources[span.file].text[span.start..span.end];
        Err(if is_argument {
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
