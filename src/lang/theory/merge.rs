//! Two theories over one signature, their sorts and relations matched by name.

use super::{Categorical, Formula, Origin, Relation, Sentence, Term, Theory};
use crate::base::text::printable;
use crate::{DEFAULT_SORT, Error, Result};

/// The place of `item` in `list`, where it is put if it is new.
fn place_of<T: PartialEq>(list: &mut Vec<T>, item: T) -> usize {
    list.iter()
        .position(|known| *known == item)
        .unwrap_or_else(|| {
            list.push(item);
            list.len() - 1
        })
}

/// Gives a sentence's sorts, constants and relations these new numbers.
pub(super) fn renumber(
    sentence: &mut Sentence,
    sorts: &[usize],
    constants: &[usize],
    relations: &[usize],
) {
    for variable in &mut sentence.variables {
        variable.sort = sorts[variable.sort];
    }
    for formula in [&mut sentence.guard, &mut sentence.body] {
        formula.rename(&|term| match term {
            Term::Constant(own) => Term::Constant(constants[own]),
            Term::Variable(_) => term,
        });
        formula.transform(&mut |part| {
            if let Formula::Atom(atom) = part {
                atom.relation = relations[atom.relation];
            }
        });
    }
}

fn unlike(what: &str, name: &str) -> Error {
    Error::theory(format!(
        "the theory and the claim differ on the {what} `{}`",
        printable(name)
    ))
    .help("declare it alike in both, or leave it undeclared in the claim")
}

impl Theory {
    /// One theory without categorical variables, and the sentences that each of the two stands for
    /// in it. It has no sentence itself.
    pub(crate) fn merged(&self, other: &Self) -> Result<(Self, [Vec<Sentence>; 2])> {
        let mut whole = Self {
            relations: self.relations().to_vec(),
            categoricals: Vec::new(),
            sentences: Vec::new(),
            by_name: Default::default(),
            ..self.clone()
        };
        whole
            .relations
            .iter_mut()
            .for_each(|relation| relation.parent = None);

        // The whole begins as this theory, whose sorts and relations so keep their numbers.
        let own_sorts = Vec::from_iter(0..self.sorts.len());
        let own_relations = Vec::from_iter(0..whole.relations.len());
        let other_sorts = whole.add_sorts(other)?;
        let other_relations = whole.add_relations(self, other, &other_sorts)?;

        let sides = [
            whole.translate(self, &own_sorts, own_relations),
            whole.translate(other, &other_sorts, other_relations),
        ];
        Ok((whole, sides))
    }

    /// The sentences of `part` in this theory's numbers, given those of its `sorts` and its visible
    /// `relations`. Its constants and hidden relations are added.
    fn translate(
        &mut self,
        part: &Self,
        sorts: &[usize],
        mut relations: Vec<usize>,
    ) -> Vec<Sentence> {
        let add_constant = |own: &super::Constant| {
            let constant = super::Constant {
                sort: sorts[own.sort],
                ..own.clone()
            };
            place_of(&mut self.constants, constant)
        };
        let constants: Vec<usize> = part.constants.iter().map(add_constant).collect();
        self.add_hidden(part, sorts, &constants, &mut relations);

        let mut sentences = part
            .without_categoricals(|_: &Categorical| true)
            .sentences
            .clone();
        for sentence in &mut sentences {
            renumber(sentence, sorts, &constants, &relations);
        }
        sentences
    }

    /// Adds the hidden relations of `part`, and their numbers here to `relations`.
    pub(super) fn add_hidden(
        &mut self,
        part: &Self,
        sorts: &[usize],
        constants: &[usize],
        relations: &mut Vec<usize>,
    ) {
        for hidden in &part.relations[relations.len()..] {
            let mut hidden = Relation {
                sorts: hidden.sorts.iter().map(|&sort| sorts[sort]).collect(),
                ..hidden.clone()
            };
            match &mut hidden.origin {
                Origin::Test(test) => test.renumber(|read| relations[read]),
                Origin::Paths(of) => {
                    *of = relations[*of];
                    hidden.given = self.relations[*of].given;
                }
                // It may read itself, so it needs its number first, and is never shared.
                Origin::Defined(definition) => {
                    let own = self.relations.len();
                    relations.push(own);
                    renumber(&mut definition.sentence, sorts, constants, relations);

                    let is_known = |input: usize| input == own || self.relations[input].given;
                    hidden.given = hidden.inputs().into_iter().all(is_known);
                    self.relations.push(hidden);
                    continue;
                }
                _ => {}
            }
            relations.push(place_of(&mut self.relations, hidden));
        }
    }

    fn add_sorts(&mut self, other: &Self) -> Result<Vec<usize>> {
        let is_plain = |theory: &Self| theory.sorts == [DEFAULT_SORT];
        let alone =
            self.sorts.len() == 1 && other.sorts.len() == 1 && (is_plain(self) || is_plain(other));
        let add = |(name, members): (&String, &Option<_>)| {
            let sort = if alone {
                0
            } else {
                place_of(&mut self.sorts, name.clone())
            };
            self.members.resize(self.sorts.len(), members.clone());
            if members.is_none() || self.members[sort] == *members {
                Ok(sort)
            } else {
                Err(unlike("sort", name))
            }
        };
        let sorts: Vec<usize> = other
            .sorts
            .iter()
            .zip(&other.members)
            .map(add)
            .collect::<Result<_>>()?;
        for &open in &other.open_ranges {
            if self.members[sorts[open]].is_some() {
                return Err(unlike("sort", &other.sorts[open]));
            }
            self.open_ranges.push(sorts[open]);
        }
        Ok(sorts)
    }

    /// `own` is the theory that this one was made from.
    fn add_relations(&mut self, own: &Self, other: &Self, sorts: &[usize]) -> Result<Vec<usize>> {
        let add = |relation: &Relation| {
            let new = Relation {
                sorts: relation.sorts.iter().map(|&sort| sorts[sort]).collect(),
                parent: None,
                ..relation.clone()
            };
            let Some(index) = new.names.iter().find_map(|name| own.relation_named(name)) else {
                return Ok(place_of(&mut self.relations, new));
            };
            let known = &mut self.relations[index];
            let alike = known.sorts == new.sorts
                && known.number == new.number
                && (new.origin == Origin::Data || known.origin == new.origin);
            // A guard of the claim may read it.
            known.given |= new.given;
            if alike {
                Ok(index)
            } else {
                Err(unlike("relation", new.name()))
            }
        };
        other.relations().iter().map(add).collect()
    }
}
