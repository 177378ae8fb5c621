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
        let sorts = [(0..self.sorts.len()).collect(), whole.add_sorts(other)?];
        let mut relations = [
            (0..whole.relations.len()).collect(),
            whole.add_relations(self, other, &sorts[1])?,
        ];
        let mut sides = [Vec::new(), Vec::new()];
        for (((theory, sorts), relations), side) in [self, other]
            .into_iter()
            .zip(&sorts)
            .zip(&mut relations)
            .zip(&mut sides)
        {
            for hidden in &theory.relations[relations.len()..] {
                let mut hidden = Relation {
                    sorts: hidden.sorts.iter().map(|&sort| sorts[sort]).collect(),
                    ..hidden.clone()
                };
                match &mut hidden.origin {
                    Origin::Test(test) => test.renumber(|read| relations[read]),
                    Origin::Paths(of) => {
                        (*of, hidden.given) =
                            (relations[*of], whole.relations[relations[*of]].given)
                    }
                    _ => {}
                }
                relations.push(place_of(&mut whole.relations, hidden));
            }
            let constant = |own: &super::Constant| {
                place_of(
                    &mut whole.constants,
                    super::Constant {
                        sort: sorts[own.sort],
                        ..own.clone()
                    },
                )
            };
            let constants: Vec<usize> = theory.constants.iter().map(constant).collect();
            side.clone_from(
                &theory
                    .without_categoricals(|_: &Categorical| true)
                    .sentences,
            );
            for sentence in side {
                sentence
                    .variables
                    .iter_mut()
                    .for_each(|variable| variable.sort = sorts[variable.sort]);
                for formula in [&mut sentence.guard, &mut sentence.body] {
                    formula.rename(&|term| {
                        if let Term::Constant(own) = term {
                            Term::Constant(constants[own])
                        } else {
                            term
                        }
                    });
                    formula.transform(&mut |part| {
                        if let Formula::Atom(atom) = part {
                            atom.relation = relations[atom.relation]
                        }
                    });
                }
            }
        }
        Ok((whole, sides))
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
        other.sorts.iter().zip(&other.members).map(add).collect()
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
