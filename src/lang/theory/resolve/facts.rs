//! Atoms that are written out: the facts of a declaration, and the worlds of tests.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::errors::Result;
use super::sorts::Sorts;
use crate::Relation;
use crate::base::text::counted;
use crate::lang::syntax::ast::Fact;
use crate::lang::syntax::{Diagnostic, Span};

/// The fact's objects and its number. The relation's sorts are slots.
pub(super) fn read(relation: &Relation, fact: &Fact, sorts: &Sorts) -> Result<(Vec<String>, f64)> {
    let name = relation.name();
    let takes = relation.sorts.len();
    if fact.objects.len() != takes {
        let message = format!(
            "`{name}` takes {}, not {}",
            counted(takes, "argument"),
            fact.objects.len()
        );
        return Err(Diagnostic::new(fact.span, message)
            .help("the objects of one fact go in round brackets: `(a, b)`"));
    }
    fact.objects
        .iter()
        .zip(&relation.sorts)
        .try_for_each(|(object, &slot)| sorts.admit(&object.text, object.span, slot))?;
    let value = match fact.value {
        None if relation.number => {
            return Err(
                Diagnostic::new(fact.span, format!("`{name}` needs a number here"))
                    .help("write `tea: 2.5` in a declaration, and `price(tea) = 2.5` in a test"),
            );
        }
        Some(value) if !relation.number && value != 0.0 && value != 1.0 => {
            return Err(Diagnostic::new(
                fact.span,
                format!("`{name}` is true or false, and has no number"),
            )
            .help("declare it with `number`, or remove the number"));
        }
        value => value.unwrap_or(1.0),
    };
    Ok((
        fact.objects
            .iter()
            .map(|object| object.text.clone())
            .collect(),
        value,
    ))
}

/// Refuses an atom that has two values.
pub(super) fn agree<K: Hash + Eq>(atoms: impl IntoIterator<Item = (K, f64, Span)>) -> Result<()> {
    let mut seen = FxHashMap::default();
    atoms.into_iter().try_for_each(
        |(atom, value, span)| match seen.insert(atom, (value, span)) {
            Some((other, first)) if other != value => {
                Err(Diagnostic::new(span, "this atom is given two values")
                    .also(first, "first here")
                    .help("keep one"))
            }
            _ => Ok(()),
        },
    )
}
