//! Which cells pass a filter on rows.

use super::columns::alike;
use super::frame::{Rows, Sheet};
use super::names::{quoted, some_of};
use crate::{Error, Result};

/// For each of the sheet's names, whether it is one of `values`. Each value must be in some row of
/// `column`: as it is written, or else in another case or notation.
pub(super) fn passing_names(
    sheet: &Sheet,
    rows: &Rows,
    column: usize,
    values: &[&str],
) -> Result<Vec<bool>> {
    let names = &sheet.names;
    let present = rows.distinct(column, names);
    let matching = |is_match: &dyn Fn(&str) -> bool| -> Vec<u32> {
        let ids = present.iter().copied();
        ids.filter(|&id| is_match(names.get(id))).collect()
    };

    let mut passes = vec![false; names.len()];
    for &value in values {
        let mut ids = matching(&|name| name == value);
        if ids.is_empty() {
            ids = matching(&|name| alike(name, value));
        }
        if ids.is_empty() {
            let mut present: Vec<&str> = present.iter().map(|&id| names.get(id)).collect();
            present.sort_unstable();
            let message = format!("no row has {} in {}", quoted(value), sheet.column(column));
            return Err(Error::data(message).help(format!("it holds {}", some_of(&present))));
        }

        for id in ids {
            passes[id as usize] = true;
        }
    }
    Ok(passes)
}
