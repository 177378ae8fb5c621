//! Lets a listed atom stand for its mirror, where that is not listed.
//!
//! The mirror gets a copy of the belief, so that it counts as listed. The copies are recorded, and
//! an [`Instance`](crate::data::instance::Instance) makes each one variable with its original.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::text::counted;
use crate::data::structure::Table;
use crate::{Belief, Beliefs, Missing, Theory};

/// A relation's table with the atoms that its mirror gives it.
struct Filled {
    table: Table<'static>,
    /// The offsets of the atoms that stand for their mirrors, ascending.
    copies: Vec<u64>,
}

/// Fills in the mirrored relations, with a note on how many atoms that added.
pub(in crate::data::io) fn fill(theory: &Theory, beliefs: &mut Beliefs<'static>) {
    let name = |relation: usize| theory.relations[relation].name().to_owned();
    let filled: Vec<(String, Filled)> = theory
        .mirror_directions()
        .filter_map(|[target, source]| {
            Some((name(target), filled(theory, beliefs, source, target)?))
        })
        .collect();

    let mut added = 0;
    for (name, Filled { table, copies }) in filled {
        added += table.stored() - beliefs.tables.get(&name).map_or(0, Table::stored);
        beliefs.tables.insert(name.clone(), table);
        beliefs.mirrored.insert(name, copies);
    }
    if added > 0 {
        let atoms = counted(added, "atom");
        beliefs.notes.push(format!(
            "took {atoms} that the data does not list from their mirrors"
        ));
    }
}

/// `None` if there is nothing to copy from, or the target is an array.
fn filled(theory: &Theory, beliefs: &Beliefs<'static>, from: usize, to: usize) -> Option<Filled> {
    let table = |relation: usize| beliefs.tables.get(theory.relations[relation].name());
    let family = |relation: usize| {
        theory
            .family(relation)
            .into_iter()
            .filter_map(table)
            .collect::<Vec<_>>()
    };
    let (sources, targets) = (family(from), family(to));

    let arity = theory.relations[from].sorts.len();
    let first = table(from).or(sources.first().copied())?;
    let mut shape = Some(first.shape.clone()).filter(|shape| shape.len() == arity)?;
    shape.swap(arity - 2, arity - 1);
    let empty = Table::listed(shape.clone(), Vec::new(), Vec::new(), first.scale);
    let target = table(to).unwrap_or(&empty);
    target.sparse().filter(|_| target.shape == shape)?;

    // A categorical variable is listed, and copied, as a whole.
    let is_listed = |offset: u64| targets.iter().any(|table| table.lists(offset));
    let mirrored = |source: &Table<'_>, offset: u64| {
        let mut args = source.args(offset);
        args.swap(arity - 2, arity - 1);
        target.offset(&args)
    };
    let copies: BTreeSet<u64> = sources
        .iter()
        .filter(|source| source.shape == first.shape)
        .flat_map(|source| source.entries().map(|(offset, _)| mirrored(source, offset)))
        .filter(|&offset| !is_listed(offset))
        .collect();

    let mut entries: BTreeMap<u64, f64> = target.entries().collect();
    if let Some(source) = table(from) {
        let skips = beliefs.missing_of(&theory.relations[to]) == Missing::Skip;
        for (offset, value) in source.entries() {
            let offset = mirrored(source, offset);
            if !is_listed(offset) {
                entries.insert(
                    offset,
                    Belief {
                        value,
                        scale: source.scale,
                    }
                    .on(target.scale),
                );
            } else if skips {
                // The listed outcomes sum to 1, so this one has 0. Skipping it would hide that
                // the two orders disagree.
                entries
                    .entry(offset)
                    .or_insert(Belief::from(false).on(target.scale));
            }
        }
    } else if table(to).is_none() {
        return None;
    }

    let (offsets, values) = entries.into_iter().unzip();
    let origin = table(to).unwrap_or(first).origin.clone();
    let table = Table {
        origin,
        ..Table::listed(shape, offsets, values, target.scale)
    };
    Some(Filled {
        table,
        copies: copies.into_iter().collect(),
    })
}
