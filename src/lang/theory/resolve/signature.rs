//! The relations: declared, or inferred from their use.

use rustc_hash::FxHashMap;

use super::errors::{Result, twice};
use super::sorts::Sorts;
use crate::Relation;
use crate::base::text::counted;
use crate::lang::syntax::ast::{self, Item, Name, Shape};
use crate::lang::syntax::{Diagnostic, Span};
use crate::lang::theory::Origin;

/// How many arguments a relation may have.
const ARITY_LIMIT: usize = 32;

pub(super) struct Entry {
    /// Its sorts are slots.
    pub relation: Relation,
    /// The declaration, or else the first use.
    pub span: Span,
}

#[derive(Default)]
pub(super) struct Signature {
    pub entries: Vec<Entry>,
    index: FxHashMap<String, usize>,
    /// Whether any relation is declared, so that all must be.
    pub closed: bool,
}

fn check_arity(name: &Name, arity: usize) -> Result<()> {
    let error = || {
        Diagnostic::limit(
            name.span,
            format!(
                "`{}` passes the limit of {ARITY_LIMIT} arguments",
                name.text
            ),
        )
    };
    if arity <= ARITY_LIMIT {
        Ok(())
    } else {
        Err(error())
    }
}

fn argument_slots(name: &Name, shape: &Shape, sorts: &mut Sorts) -> Result<Vec<usize>> {
    Ok(match shape {
        Shape::Sorts(names) => names
            .iter()
            .map(|sort| sorts.named(sort))
            .collect::<Result<_>>()?,
        Shape::Arity(1..) if sorts.names.len() > 1 => {
            let message = format!(
                "`{}` needs the sorts of its arguments, as the theory has several",
                name.text
            );
            let example = format!("{}({}, {})", name.text, sorts.names[0], sorts.names[1]);
            return Err(
                Diagnostic::new(name.span, message).help(format!("declare it like `{example}`"))
            );
        }
        &Shape::Arity(arity) => (0..arity.min(ARITY_LIMIT + 1))
            .map(|_| sorts.open(name.span))
            .collect(),
    })
}

fn written_facts(
    name: &Name,
    relation: &Relation,
    facts: &[ast::Fact],
    sorts: &Sorts,
) -> Result<Origin> {
    if !relation.given {
        let message = format!("`{}` holds beliefs, which the data must give", name.text);
        return Err(Diagnostic::new(name.span, message)
            .help("declare it with `given` to list its facts here"));
    }

    let read = |fact| super::facts::read(relation, fact, sorts);
    let mut written = facts.iter().map(read).collect::<Result<Vec<_>>>()?;
    let placed = facts.iter().zip(&written);
    super::facts::agree(placed.map(|(fact, (objects, value))| (objects, *value, fact.span)))?;

    // What is not listed is false.
    written.retain(|&(_, value)| relation.number || value == 1.0);
    Ok(Origin::Written(written))
}

/// Whether `relation` says nothing that `first` has not.
fn repeats(relation: &Relation, first: &Relation, sorts: &Sorts) -> bool {
    let sorts_of =
        |of: &Relation| -> Vec<_> { of.sorts.iter().map(|&slot| sorts.sort(slot)).collect() };
    first.given == relation.given
        && first.number == relation.number
        && first.origin == relation.origin
        && (relation.missing.is_none() || first.missing == relation.missing)
        && sorts_of(first) == sorts_of(relation)
        && relation.names.iter().all(|name| first.names.contains(name))
}

impl Signature {
    pub fn declare(items: &[Item], sorts: &mut Sorts) -> Result<Self> {
        let mut signature = Self::default();
        for item in items {
            if let Item::Relations(declared) = item {
                signature.closed = true;
                declared
                    .iter()
                    .try_for_each(|declaration| signature.add(declaration, sorts))?;
            }
        }
        Ok(signature)
    }

    fn add(&mut self, declaration: &ast::Signature, sorts: &mut Sorts) -> Result<()> {
        let ast::Signature {
            name,
            aliases,
            shape,
            given,
            number,
            facts,
            missing,
        } = declaration;
        let slots = argument_slots(name, shape, sorts)?;
        check_arity(name, slots.len())?;

        let names = || std::iter::once(name).chain(aliases);
        let mut relation = Relation {
            names: names().map(|name| name.text.clone()).collect(),
            given: *given,
            number: *number,
            missing: *missing,
            ..Relation::new(String::new(), slots)
        };
        if missing.is_some_and(|belief| *given || belief > 1.0) {
            let message = format!(
                "`{}` cannot have this belief in its unlisted atoms",
                name.text
            );
            return Err(Diagnostic::new(name.span, message)
                .help("only a `relation` takes one, from 0 to 1"));
        }
        if let Some(facts) = facts {
            relation.origin = written_facts(name, &relation, facts, sorts)?;
        }

        // Two files may declare a relation alike.
        if let Some(first) = self.find(name).map(|index| &self.entries[index])
            && first.span.file != name.span.file
            && repeats(&relation, &first.relation, sorts)
        {
            return Ok(());
        }

        self.entries.push(Entry {
            relation,
            span: name.span,
        });
        names().try_for_each(|name| {
            match self.index.insert(name.text.clone(), self.entries.len() - 1) {
                Some(first) => Err(twice("relation", name, self.entries[first].span)),
                None => Ok(()),
            }
        })
    }

    pub fn find(&self, name: &Name) -> Option<usize> {
        self.index.get(&name.text).copied()
    }

    /// Whether an atom of this name needs a declaration that is not there.
    pub fn lacks(&self, name: &Name) -> bool {
        self.closed && self.find(name).is_none() && name.text != "distinct"
    }

    pub fn unknown(&self, name: &Name) -> Diagnostic {
        let known = self
            .entries
            .iter()
            .flat_map(|entry| &entry.relation.names)
            .map(String::as_str);
        Diagnostic::new(name.span, format!("unknown relation `{}`", name.text))
            .help("declare it with `relation`, or with `given` if it holds known facts")
            .suggest(&name.text, known)
    }

    /// The relation that `name` means when it has `arity` arguments; a new one if the theory
    /// declares none.
    pub fn apply(&mut self, name: &Name, arity: usize, sorts: &mut Sorts) -> Result<usize> {
        let Some(index) = self.find(name) else {
            if self.closed {
                return Err(self.unknown(name));
            }
            check_arity(name, arity)?;
            let slots = (0..arity).map(|_| sorts.open(name.span)).collect();
            let relation = Relation::new(name.text.clone(), slots);
            self.index.insert(name.text.clone(), self.entries.len());
            self.entries.push(Entry {
                relation,
                span: name.span,
            });
            return Ok(self.entries.len() - 1);
        };

        if self.entries[index].relation.sorts.len() != arity {
            return Err(self.wrong_arity(name, index, arity));
        }
        Ok(index)
    }

    fn wrong_arity(&self, name: &Name, index: usize, arity: usize) -> Diagnostic {
        let Entry { relation, span } = &self.entries[index];
        let takes = relation.sorts.len();
        let message = format!(
            "`{}` takes {}, not {arity}",
            name.text,
            counted(takes, "argument")
        );
        let earlier = if self.closed {
            "declared here"
        } else {
            "first used here"
        };
        let error = Diagnostic::new(name.span, message).also(*span, earlier);

        // `relation R` alone declares no arguments, which is seldom meant.
        if self.closed && takes == 0 {
            error.help(format!("declare its arguments: `{}/{arity}`", name.text))
        } else {
            error
        }
    }
}
