//! An instance's beliefs, with some changed, as a structure of their own.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::{GroundAtom, Instance};
use crate::data::structure::{Store, Table};
use crate::lang::theory::Origin;
use crate::{Belief, Beliefs, Missing, Scale};

/// What the atoms that are not changed get.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unchanged {
    /// Their likelier value, as 0 or 1.
    Rounded,
    /// Their belief, as a probability.
    Kept,
    /// Their belief, on a scale that loses none of its digits.
    Precise,
}

/// The relations that the theory uses, with `changes`, which must ascend, in place of those atoms'
/// beliefs.
pub(crate) fn rewrite(
    instance: &Instance<'_>,
    rest: Unchanged,
    changes: &[(GroundAtom, f64)],
) -> Beliefs<'static> {
    let theory = instance.theory;
    let changes = &*with_aliases(instance, rest, changes);
    let mut beliefs = Beliefs {
        form: instance.form.clone(),
        files: instance.files.to_vec(),
        ..Beliefs::new()
    };
    beliefs.domains = theory
        .sorts
        .iter()
        .cloned()
        .zip(instance.domains.iter().map(Cow::as_ref).cloned())
        .collect();
    for (index, _) in theory
        .used_relations()
        .into_iter()
        .enumerate()
        .filter(|&(index, used)| used && theory.relations[index].origin == Origin::Data)
    {
        let (relation, stored) = (&theory.relations[index], &instance.tables[index]);
        let rest = if relation.number {
            Unchanged::Precise
        } else if relation.given {
            Unchanged::Rounded
        } else {
            rest
        };
        let (old, scale) = match rest {
            Unchanged::Rounded => (instance.crisp(index), Scale::Probability),
            // The logits of a categorical variable's shares are not the inputs of its softmax.
            Unchanged::Precise if theory.categorical_of(index).is_none() => (stored, stored.scale),
            Unchanged::Kept | Unchanged::Precise => (stored, Scale::Probability),
        };
        let number = |value: f64| match (Belief {
            value,
            scale: old.scale,
        }) {
            belief if rest == Unchanged::Rounded => f64::from(u8::from(belief.holds())),
            belief => belief.on(scale),
        };
        let end = |relation: usize| changes.partition_point(|(atom, _)| atom.relation < relation);
        let changes = changes[end(index)..end(index + 1)].iter();
        let changes =
            changes.map(|&(atom, p)| (atom.offset, Belief::from_probability(p).on(scale)));
        let entries = old.entries().map(|(offset, value)| (offset, number(value)));
        let mut table = if old.sparse().is_some() {
            // The sort is stable, so a change comes before the entry that it replaces.
            let mut entries: Vec<(u64, f64)> = changes.chain(entries).collect();
            entries.sort_by_key(|&(offset, _)| offset);
            entries.dedup_by_key(|&mut (offset, _)| offset);
            let (offsets, values) = entries.into_iter().unzip();
            Table::listed(old.shape.clone(), offsets, values, scale)
        } else {
            let mut values: Vec<f64> = entries.map(|(_, value)| value).collect();
            changes.for_each(|(offset, value)| values[offset as usize] = value);
            Table::new(old.shape.clone(), Store::Dense(values.into()), scale)
        };
        let mut missing = stored.skips().then_some(Missing::Skip);
        if !stored.skips() && old.sparse().is_some() {
            table.fill = number(old.fill);
            let fill = Missing::Probability(
                Belief {
                    value: table.fill,
                    scale,
                }
                .probability(),
            );
            missing = Some(fill).filter(|_| !relation.given && table.sparse().is_some());
        }
        match missing {
            Some(missing) if [Missing::Error, missing].contains(&beliefs.missing) => {
                beliefs.missing = missing
            }
            Some(missing) => drop(
                beliefs
                    .missing_for
                    .insert(relation.name().to_owned(), missing),
            ),
            None => {}
        }
        beliefs.tables.insert(relation.name().to_owned(), table);
    }
    instance.record_aliases(&mut beliefs);
    beliefs
}

/// `changes`, with those that give every alias the new belief of its mirror.
fn with_aliases<'c>(
    instance: &Instance<'_>,
    rest: Unchanged,
    changes: &'c [(GroundAtom, f64)],
) -> Cow<'c, [(GroundAtom, f64)]> {
    if instance.aliased.is_empty() {
        return changes.into();
    }

    let mut all = BTreeMap::new();
    // An unchanged alias needs one too: a tie among outcomes is broken by the relations' order.
    for (relation, table) in instance.tables.iter().enumerate() {
        for alias in instance.aliases_in(relation, table) {
            let atom = instance.canonical(alias);
            let args = instance.args(atom);
            let belief = match rest {
                Unchanged::Rounded => f64::from(instance.holds(atom.relation, &args)),
                Unchanged::Kept | Unchanged::Precise => instance.marginal(atom),
            };
            all.insert(alias, belief);
        }
    }
    for &(atom, belief) in changes.iter().filter(|(atom, _)| !instance.is_alias(*atom)) {
        all.insert(atom, belief);
        all.extend(instance.alias(atom).map(|alias| (alias, belief)));
    }
    all.into_iter().collect::<Vec<_>>().into()
}

impl Instance<'_> {
    /// The probabilities of its atoms, with `changes`, in any order, in their place.
    pub fn revised(&self, mut changes: Vec<(GroundAtom, f64)>) -> Beliefs<'static> {
        use rayon::prelude::*;
        // The table of an outcome under a parent holds other numbers. The sort is stable, so a
        // change comes first.
        for (relation, table) in self
            .tables
            .iter()
            .enumerate()
            .filter(|&(relation, _)| self.theory.relations[relation].parent.is_some())
        {
            changes.extend(
                table
                    .entries()
                    .map(|(offset, _)| GroundAtom { relation, offset })
                    .map(|atom| (atom, self.marginal(atom))),
            );
        }
        changes.par_sort_by_key(|&(atom, _)| atom);
        changes.dedup_by_key(|&mut (atom, _)| atom);
        rewrite(self, Unchanged::Kept, &changes)
    }
}
