//! Finding a relation's table in the data, and naming the two in errors.

use crate::base::text::printable;
use crate::data::structure::Table;
use crate::{Beliefs, Error, Relation, Result};

/// The most atoms of one relation that are asked of a decoder and kept.
pub(super) const TABULATION_LIMIT: u64 = 1 << 29;

/// The relation's table, under whichever of its names the data uses.
pub(super) fn find<'a>(
    relation: &Relation,
    beliefs: &'a Beliefs<'a>,
) -> Result<Option<&'a Table<'a>>> {
    let mut tables = relation
        .names
        .iter()
        .filter_map(|name| beliefs.tables.get(name));
    let table = tables.next();

    if tables.next().is_some() {
        let message = format!("the data has `{}` under two of its names", shown(relation));
        return Err(Error::data(message).help("keep one of the two"));
    }
    Ok(table)
}

pub(super) fn shown(relation: &Relation) -> String {
    printable(relation.name())
}

/// The error with the table's file before it.
pub(super) fn placed(error: Error, table: &Table<'_>) -> Error {
    if table.origin.is_empty() {
        error
    } else {
        error.at(&table.origin)
    }
}

/// A table in which every atom is false.
pub(super) fn empty(shape: Vec<usize>) -> Table<'static> {
    Table::of_facts(shape, Vec::new(), 0.0)
}
