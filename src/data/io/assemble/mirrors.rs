//! Lets a listed atom stand for its mirror, where that is not listed.

use std::collections::BTreeMap;

use crate::base::text::thousands;
use crate::data::structure::Table;
use crate::{Belief, Theory};

/// Gives a note on what was added, if anything was.
pub(super) fn fill(theory: &Theory, tables: &mut BTreeMap<usize, Table<'static>>) -> Option<String> {
    let mut directions: Vec<[usize; 2]> = theory.mirrors.iter().flat_map(|&[a, b]| [[a, b], [b, a]]).collect();
    directions.sort_unstable();
    directions.dedup();
    let filled: Vec<_> =
        directions.into_iter().filter_map(|[from, to]| Some((to, filled(theory, tables, from, to)?))).collect();
    let count = |tables: &BTreeMap<usize, Table<'_>>| tables.values().map(Table::stored).sum::<usize>();
    let before = count(tables);
    tables.extend(filled);
    let added = count(tables) - before;
    (added > 0)
        .then(|| format!("took {} atom(s) that the data does not list from their mirrors", thousands(added as u128)))
}

/// The same, for tables that go by their relations' names.
pub(in crate::data::io) fn fill_by_name(
    theory: &Theory,
    named: &mut BTreeMap<String, Table<'static>>,
) -> Option<String> {
    let relations = theory.relations().iter().enumerate();
    let mut tables = relations.filter_map(|(index, relation)| Some((index, named.remove(relation.name())?))).collect();
    let note = fill(theory, &mut tables);
    named.extend(tables.into_iter().map(|(index, table)| (theory.relations[index].name().to_owned(), table)));
    note
}

fn filled(theory: &Theory, tables: &BTreeMap<usize, Table<'static>>, from: usize, to: usize) -> Option<Table<'static>> {
    let (source, arity) = (tables.get(&from)?, theory.relations[from].sorts.len());
    let mut shape = Some(source.shape.clone()).filter(|shape| shape.len() == arity)?;
    shape.swap(arity - 2, arity - 1);
    let empty = Table::listed(shape.clone(), Vec::new(), Vec::new(), source.scale);
    let target = tables.get(&to).unwrap_or(&empty);
    target.sparse().filter(|_| target.shape == shape)?;
    // A draw that has any outcome listed is left as it is.
    let family: Vec<&Table<'_>> = theory.family(to).iter().filter_map(|relation| tables.get(relation)).collect();
    let is_listed = |offset: u64| {
        family.iter().any(|table| table.sparse().is_none_or(|sparse| sparse.offsets.binary_search(&offset).is_ok()))
    };
    let mirrored = source.entries().map(|(offset, value)| {
        let mut args = source.args(offset);
        args.swap(arity - 2, arity - 1);
        (target.offset(&args), Belief { value, scale: source.scale }.on(target.scale))
    });
    let mut entries: Vec<(u64, f64)> =
        mirrored.filter(|&(offset, _)| !is_listed(offset)).chain(target.entries()).collect();
    entries.sort_unstable_by_key(|&(offset, _)| offset);
    let (offsets, values) = entries.into_iter().unzip();
    Some(Table { origin: source.origin.clone(), ..Table::listed(shape, offsets, values, target.scale) })
}
