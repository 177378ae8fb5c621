//! A theory narrowed to some of its groundings, by a further guard on each sentence.

use crate::base::text::{closest, printable};
use crate::data::instance::{GroundAtom, Instance};
use crate::data::structure::Domain;
use crate::lang::theory::{Categorical, Constant, Formula, Sentence, Term};
use crate::{Error, Result, Theory};

pub(super) struct Focus {
    pub theory: Theory,
    /// The object of each of its constants.
    constants: Vec<u32>,
}

impl Focus {
    pub fn all(instance: &Instance<'_>) -> Self {
        Self {
            theory: instance.theory.clone(),
            constants: instance.constants.clone(),
        }
    }

    /// The groundings that bind an object, or name it. Sentences that have none are dropped.
    pub fn on_object(instance: &Instance<'_>, name: &str) -> Result<Self> {
        let mut focus = Self::all(instance);
        let found =
            instance.domains.iter().enumerate().map(|(sort, domain)| {
                Some(focus.constant(instance, sort, domain.find(name)? as u32))
            });
        let terms: Vec<Option<Term>> = found.collect();

        if terms.iter().all(Option::is_none) {
            let names = instance.domains.iter().flat_map(|domain| {
                if let Domain::Named(names) = domain.as_ref() {
                    &names[..]
                } else {
                    &[]
                }
            });
            let help = closest(name, names.map(String::as_str))
                .map(|near| format!("did you mean \"{}\"?", printable(near)));
            return Err(
                Error::usage(format!("the data has no object \"{}\"", printable(name)))
                    .help(help.unwrap_or("write it as the reports do".into())),
            );
        }

        focus.theory.sentences.retain_mut(|sentence| {
            let named = sentence
                .atoms()
                .iter()
                .flat_map(|atom| &atom.args)
                .any(|&term| terms.contains(&Some(term)));
            let equal = |variable: usize| {
                Some(Formula::Equal(
                    Term::Variable(variable),
                    terms[sentence.variables[variable].sort]?,
                ))
            };
            let cases: Vec<Formula> = (0..sentence.leading).filter_map(equal).collect();
            named || !cases.is_empty() && narrow(sentence, cases)
        });

        if focus.theory.sentences.is_empty() {
            return Err(
                Error::usage(format!("no grounding binds \"{}\"", printable(name)))
                    .help("choose a sentence that has a leading variable of its sort"),
            );
        }
        Ok(focus)
    }

    /// At least the groundings that read an atom. Every sentence keeps its place.
    pub fn on_atom(instance: &Instance<'_>, atom: GroundAtom) -> Self {
        let mut focus = Self::all(instance);
        let theory = instance.theory;
        let sorts = theory.relations[atom.relation]
            .sorts
            .iter()
            .zip(instance.args(atom));
        let terms: Vec<Term> = sorts
            .map(|(&sort, object)| focus.constant(instance, sort, object))
            .collect();

        // Changing one outcome of a categorical variable changes the others.
        let categorical = theory
            .categorical_of(atom.relation)
            .map(|categorical| &theory.categoricals[categorical]);
        let outcome_position = match categorical {
            Some(&Categorical::Argument { position, .. }) => Some(position),
            _ => None,
        };
        let free = |place: usize| outcome_position == Some(place);

        for sentence in focus
            .theory
            .sentences
            .iter_mut()
            .filter(|sentence| !instance.reads_derived(sentence))
        {
            let reads = sentence.atoms().into_iter().filter(|read| {
                categorical
                    .map_or(&[atom.relation][..], |categorical| categorical.relations())
                    .contains(&read.relation)
            });
            let equal = |(place, &term): (usize, &Term)| match term {
                Term::Variable(variable) if variable < sentence.leading && !free(place) => {
                    Some(Formula::Equal(term, terms[place]))
                }
                _ => None,
            };
            let cases = reads
                .map(|read| Formula::all(read.args.iter().enumerate().filter_map(equal).collect()))
                .collect();
            narrow(sentence, cases);
        }
        focus
    }

    fn constant(&mut self, instance: &Instance<'_>, sort: usize, object: u32) -> Term {
        let constant = Constant {
            name: instance.domains[sort].name(object as usize).into_owned(),
            sort,
        };
        let index = self
            .theory
            .constants
            .iter()
            .position(|known| *known == constant)
            .unwrap_or_else(|| {
                self.theory.constants.push(constant);
                self.constants.push(0);
                self.constants.len() - 1
            });
        self.constants[index] = object;
        Term::Constant(index)
    }

    pub fn instance<'a>(&'a self, of: &'a Instance<'_>) -> Instance<'a> {
        of.view(&self.theory, self.constants.clone())
    }
}

fn narrow(sentence: &mut Sentence, cases: Vec<Formula>) -> bool {
    sentence.guard = Formula::And(vec![Formula::Or(cases), sentence.guard.clone()]);
    true
}
