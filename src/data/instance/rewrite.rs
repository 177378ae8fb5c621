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

    for (index, is_used) in theory.used_relations().into_iter().enumerate() {
        let relation = &theory.relations[index];
        if !is_used || relation.origin != Origin::Data {
            continue;
        }

        let start = changes.partition_point(|(atom, _)| atom.relation < index);
        let end = changes.partition_point(|(atom, _)| atom.relation <= index);
        let table = rewritten_table(instance, index, rest, &changes[start..end]);

        if instance.tables[index].skips() {
            set_missing(&mut beliefs, relation.name(), Missing::Skip);
        } else if !relation.given && table.sparse().is_some() {
            let fill = table.as_belief(table.fill).probability();
            set_missing(&mut beliefs, relation.name(), Missing::Probability(fill));
        }
        beliefs.tables.insert(relation.name().to_owned(), table);
    }

    instance.record_aliases(&mut beliefs);
    beliefs
}

/// The first relation's treatment of unlisted atoms becomes the default, and others are exceptions.
fn set_missing(beliefs: &mut Beliefs<'_>, relation: &str, missing: Missing) {
    if beliefs.missing == Missing::Error || beliefs.missing == missing {
        beliefs.missing = missing;
    } else {
        beliefs.missing_for.insert(relation.to_owned(), missing);
    }
}

/// One relation's table, with `changes`, which are all of its atoms.
fn rewritten_table(
    instance: &Instance<'_>,
    index: usize,
    rest: Unchanged,
    changes: &[(GroundAtom, f64)],
) -> Table<'static> {
    let relation = &instance.theory.relations[index];
    let stored = &instance.tables[index];
    let rest = if relation.number {
        Unchanged::Precise
    } else if relation.given {
        Unchanged::Rounded
    } else {
        rest
    };

    let old = match rest {
        Unchanged::Rounded => instance.crisp(index),
        Unchanged::Kept | Unchanged::Precise => stored,
    };
    // The logits of a categorical variable's shares are not the inputs of its softmax.
    let keeps_scale = rest == Unchanged::Precise && instance.theory.categorical_of(index).is_none();
    let scale = if keeps_scale {
        stored.scale
    } else {
        Scale::Probability
    };
    let convert = |value: f64| match rest {
        Unchanged::Rounded => f64::from(old.as_belief(value).holds()),
        Unchanged::Kept | Unchanged::Precise => old.as_belief(value).on(scale),
    };

    let changes = changes
        .iter()
        .map(|&(atom, p)| (atom.offset, Belief::from_probability(p).on(scale)));
    let Some(sparse) = old.sparse() else {
        let mut values: Vec<f64> = old.entries().map(|(_, value)| convert(value)).collect();
        for (offset, value) in changes {
            values[offset as usize] = value;
        }
        return Table::new(old.shape.clone(), Store::Dense(values.into()), scale);
    };

    let mut changes = Vec::from_iter(changes);
    changes.sort_by_key(|&(offset, _)| offset);
    changes.dedup_by_key(|&mut (offset, _)| offset);

    let mut offsets = Vec::with_capacity(sparse.offsets.len());
    let mut values = Vec::with_capacity(sparse.offsets.len());
    let mut next = 0;
    for change in changes.into_iter().map(Some).chain([None]) {
        // The entries before the change are kept, and the one that it replaces is passed over.
        let is_before = |&&own: &&u64| change.is_none_or(|(offset, _)| own < offset);
        let end = next + sparse.offsets[next..].iter().take_while(is_before).count();
        offsets.extend_from_slice(&sparse.offsets[next..end]);
        values.extend(sparse.values[next..end].iter().copied().map(convert));

        if let Some((offset, value)) = change {
            offsets.push(offset);
            values.push(value);
            next = end + usize::from(sparse.offsets.get(end) == Some(&offset));
        }
    }

    let mut table = Table::listed(old.shape.clone(), offsets, values, scale);
    if !stored.skips() {
        table.fill = convert(old.fill);
    }
    table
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
