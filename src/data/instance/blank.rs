//! A theory with no beliefs: small domains on which every world is equally likely.

use std::borrow::Cow;

use super::domains::array_domains;
use super::tables::find;
use super::{GroundAtom, Instance};
use crate::base::option;
use crate::base::text::{closest, printable, thousands};
use crate::data::structure::{Domain, Store, Table, cells};
use crate::lang::theory::{Members, Origin, Relation};
use crate::{Beliefs, Error, Result, Scale, Theory};

/// The most atoms that the domains may give a theory.
const ATOM_LIMIT: u64 = 1_000_000;

pub(crate) struct Blank<'a> {
    /// With the `given` relations that nothing fixes [left open](Theory::opened).
    pub theory: Theory,
    /// By sort, its objects if the theory or the facts fix them.
    domains: Vec<Option<Domain>>,
    /// By sort, the objects that the theory names.
    named: Vec<Vec<String>>,
    facts: Vec<Option<&'a Table<'a>>>,
}

impl<'a> Blank<'a> {
    /// `facts` fix the `given` and `number` relations that they have, and the sorts of those.
    pub fn new(theory: &Theory, facts: Option<&'a Beliefs<'a>>) -> Result<Self> {
        let table = |relation: &Relation| {
            facts
                .filter(|_| relation.given)
                .map_or(Ok(None), |facts| find(relation, facts))
        };
        let tables: Vec<Option<&Table<'_>>> = theory
            .relations()
            .iter()
            .map(table)
            .collect::<Result<_>>()?;

        let mut domains: Vec<Option<Domain>> = theory
            .members
            .iter()
            .map(|members| members.as_ref().map(Domain::from))
            .collect();
        if let Some(facts) = facts {
            if tables.iter().all(Option::is_none) {
                return Err(Error::data(
                    "the data has no `given` or `number` relation of the theory",
                )
                .help("it serves to fix those; for beliefs, use `check`"));
            }
            let found: Vec<Cow<'_, Domain>> = array_domains(theory, facts)?;
            for &sort in theory
                .relations
                .iter()
                .zip(&tables)
                .filter(|(_, table)| table.is_some())
                .flat_map(|(relation, _)| &relation.sorts)
            {
                domains[sort] = Some(found[sort].as_ref().clone());
            }
        }

        // Every object must have its number, so numbers that the theory lists leave room for no other.
        let named = theory.named_objects();
        for (relation, used) in theory.relations().iter().zip(theory.used_relations()) {
            if used && relation.number && relation.origin != Origin::Data {
                for &sort in relation
                    .sorts
                    .iter()
                    .filter(|&&sort| !named[sort].is_empty())
                {
                    domains[sort].get_or_insert_with(|| Domain::Named(named[sort].clone()));
                }
            }
        }

        Ok(Self {
            theory: theory.opened(|relation| tables[relation].is_some()),
            domains,
            named,
            facts: tables,
        })
    }

    /// The sorts whose size is still to be chosen.
    pub fn open_sorts(&self) -> Vec<usize> {
        (0..self.domains.len())
            .filter(|&sort| self.domains[sort].is_none())
            .collect()
    }

    /// The fewest objects that a sort can have.
    pub fn least(&self, sort: usize) -> usize {
        let named = match Members::up_to_largest(self.named[sort].iter().map(String::as_str)) {
            Ok(range) if self.theory.is_open_range(sort) => range.len(),
            _ => self.named[sort].len(),
        };
        self.domains[sort]
            .as_ref()
            .map_or(named.max(1), Domain::len)
    }

    /// By sort: `size`, or what `others` say by name, where it is open and has no more named
    /// objects than that.
    pub fn sizes(&self, size: usize, others: &[(String, usize)]) -> Result<Vec<usize>> {
        let sorts = &self.theory.sorts;
        let mut sizes = vec![size; self.domains.len()];
        for (name, size) in others {
            let Some(sort) = sorts.iter().position(|sort| sort == name) else {
                let help = match closest(name, sorts.iter().map(String::as_str)) {
                    Some(near) => format!("did you mean `{}`?", printable(near)),
                    None => format!("its sorts are: {}", printable(&sorts.join(", "))),
                };
                return Err(
                    Error::usage(format!("the theory has no sort `{}`", printable(name)))
                        .help(help),
                );
            };
            if self.domains[sort].is_some() && *size != self.least(sort) {
                return Err(Error::usage(format!(
                    "`{}` has its {} objects already",
                    printable(name),
                    self.least(sort)
                ))
                .help(format!("leave it out of {}", option("size"))));
            }
            sizes[sort] = *size;
        }

        if sizes.contains(&0) {
            return Err(Error::usage(format!("{} is 0", option("size")))
                .help("give every sort at least one object"));
        }
        let settled = |sort: usize| match &self.domains[sort] {
            Some(fixed) => fixed.len(),
            None => sizes[sort].max(self.least(sort)),
        };
        Ok((0..sizes.len()).map(settled).collect())
    }

    /// The `number` relations that nothing gives values to.
    pub fn open_numbers(&self) -> impl Iterator<Item = usize> {
        (0..self.facts.len()).filter(|&index| self.theory.relations[index].unknown)
    }

    /// By sort, the first of the objects that nothing tells apart. Any permutation of those turns a
    /// solution into a solution.
    pub fn first_interchangeable(&self) -> Vec<usize> {
        let first = |sort: usize| match &self.domains[sort] {
            Some(fixed) => fixed.len(),
            None if self.theory.is_open_range(sort) => Members::WIDEST.len(),
            None => self.named[sort].len(),
        };
        (0..self.domains.len()).map(first).collect()
    }

    /// Even odds for the `wanted` relations. A sort's named objects come first. Numbers that are
    /// open are 0.
    pub fn beliefs(&self, sizes: &[usize], wanted: &[bool]) -> Result<Beliefs<'a>> {
        let relations = || {
            self.theory
                .relations()
                .iter()
                .zip(&self.facts)
                .zip(wanted)
                .filter(|((relation, _), wanted)| **wanted && relation.origin == Origin::Data)
                .map(|pair| pair.0)
        };
        let shape = |sorts: &[usize]| sorts.iter().map(|&sort| sizes[sort]).collect::<Vec<_>>();

        let atoms = relations()
            .filter(|(_, facts)| facts.is_none())
            .try_fold(0u64, |sum, (relation, _)| {
                sum.checked_add(cells(&shape(&relation.sorts))?)
            });
        if atoms.is_none_or(|atoms| atoms > ATOM_LIMIT)
            || sizes.iter().any(|&size| size as u64 > ATOM_LIMIT)
        {
            let message = format!(
                "these domains pass the limit of {} atoms",
                thousands(ATOM_LIMIT.into())
            );
            return Err(Error::limit(message).help(format!("give a smaller {}", option("size"))));
        }

        let mut beliefs = Beliefs::new();
        for (sort, name) in self.theory.sorts.iter().enumerate() {
            beliefs
                .domains
                .insert(name.clone(), self.domain(sort, sizes[sort]));
        }
        for (relation, facts) in relations() {
            let table = match *facts {
                Some(facts) => facts.borrowed(),
                None => even_odds(shape(&relation.sorts)),
            };
            beliefs.tables.insert(relation.name().to_owned(), table);
        }
        Ok(beliefs)
    }

    /// A sort's objects: those that are fixed, or else the named ones and then numbers.
    fn domain(&self, sort: usize, size: usize) -> Domain {
        if let Some(fixed) = &self.domains[sort] {
            return fixed.clone();
        } else if self.theory.is_open_range(sort) {
            return Domain::Numbered(size);
        }

        let named = &self.named[sort];
        let numbers = (0usize..)
            .map(|number| number.to_string())
            .filter(|number| !named.contains(number));
        Domain::Named(named.iter().cloned().chain(numbers).take(size).collect())
    }

    /// The world of these `beliefs` in which just the `true_atoms` hold, among those that are open.
    /// An open number that `numbers` lacks is 0.
    pub fn world(
        &self,
        beliefs: &Beliefs<'_>,
        true_atoms: &[GroundAtom],
        numbers: &[(GroundAtom, f64)],
    ) -> Beliefs<'static> {
        let mut world = Beliefs {
            domains: beliefs.domains.clone(),
            ..Beliefs::new()
        };
        for (index, relation) in self.theory.relations().iter().enumerate() {
            let Some(table) = beliefs.tables.get(relation.name()) else {
                continue;
            };
            let mut table = Table {
                fill: 0.0,
                ..table.owned()
            };
            if relation.unknown {
                let mut values = vec![0.0; table.cells() as usize];
                for (atom, value) in numbers.iter().filter(|(atom, _)| atom.relation == index) {
                    values[atom.offset as usize] = *value;
                }
                table.store = Store::Dense(values.into());
                table.scale = Scale::Probability;
            } else if !relation.given {
                let mut values = vec![0f32; table.cells() as usize];
                true_atoms
                    .iter()
                    .filter(|atom| atom.relation == index)
                    .for_each(|atom| values[atom.offset as usize] = 1.0);
                table.store = Store::Dense(values.into());
                table.scale = Scale::Probability;
            }
            world.tables.insert(relation.name().to_owned(), table);
        }
        world
    }
}

fn even_odds(shape: Vec<usize>) -> Table<'static> {
    let logits = vec![0f32; shape.iter().product()];
    Table::new(shape, Store::Dense(logits.into()), Scale::Logit)
}

impl Instance<'_> {
    /// Every atom of the relations of beliefs that the theory uses.
    pub fn open_atoms(&self) -> Vec<GroundAtom> {
        let used = self.theory.used_relations();
        let relations = self.theory.relations();
        let of = |relation: usize| {
            (0..self.tables[relation].cells()).map(move |offset| GroundAtom { relation, offset })
        };
        (0..relations.len())
            .filter(|&relation| used[relation] && !relations[relation].given)
            .flat_map(of)
            .collect()
    }
}
