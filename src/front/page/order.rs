//! An order of a sort's objects in which a heat map shows structure.

use crate::data::instance::Instance;
use crate::data::structure::Table;

/// A sort's objects in the order to draw them, and that order in words.
pub(super) struct Order {
    pub objects: Vec<usize>,
    pub reason: String,
}

/// Calls `visit` with the last two arguments and the number of each stored atom.
pub(super) fn each_pair(table: &Table<'_>, mut visit: impl FnMut(usize, usize, f64)) {
    let &[.., rows, columns] = &table.shape[..] else {
        return;
    };
    let mut start = 0;
    let mut row = 0;
    for (offset, value) in table.entries() {
        if offset - start >= columns as u64 {
            (start, row) = (
                offset - offset % columns as u64,
                (offset / columns as u64 % rows as u64) as usize,
            );
        }
        visit(row, (offset - start) as usize, value);
    }
}

/// By the first of `relations` that is about the sort. A ranking then shows as a triangle, and
/// classes as squares.
pub(super) fn order(instance: &Instance<'_>, relations: &[usize], sort: usize) -> Order {
    let size = instance.size(sort);
    let mut objects: Vec<usize> = (0..size).collect();

    // Each relation with whether its rows, and its columns, are of the sort.
    let sides = relations.iter().filter_map(|&relation| {
        let ends = instance.theory.relations[relation]
            .sorts
            .last_chunk::<2>()?;
        Some((relation, ends.map(|end| end == sort)))
    });
    let square = sides.clone().find(|(_, sides)| *sides == [true; 2]);
    let Some((relation, sides)) =
        square.or_else(|| sides.clone().find(|(_, sides)| sides.contains(&true)))
    else {
        return Order {
            objects,
            reason: String::new(),
        };
    };

    let table = instance.crisp(relation);
    let name = instance.theory.relations[relation].name();
    let reason = if let Some(balance) = ranking(table, sides, size) {
        objects.sort_by_key(|&object| balance[object]);
        format!("ranked by {name}")
    } else if sides == [true; 2] {
        let cluster = clusters(table, size);
        objects.sort_by_key(|&object| cluster[object].unwrap_or(size));
        format!("clustered by {name}")
    } else {
        String::new()
    };
    Order { objects, reason }
}

/// By object, its true atoms as a row less those as a column. `None` if these nearly cancel.
fn ranking(table: &Table<'_>, [rows, columns]: [bool; 2], size: usize) -> Option<Vec<i64>> {
    let threshold = table.scale.threshold();
    let mut balance = vec![0i64; size];
    let mut degrees = 0;
    each_pair(table, |row, column, value| {
        for (object, sign, counts) in [(row, 1, rows), (column, -1, columns)] {
            if counts && value >= threshold {
                balance[object] += sign;
                degrees += 1;
            }
        }
    });

    let imbalance: i64 = balance.iter().map(|balance| balance.abs()).sum();
    (4 * imbalance > degrees).then_some(balance)
}

/// For a relation that is nearly symmetric. Each object that is not yet in a cluster starts one, and
/// takes its neighbours.
fn clusters(table: &Table<'_>, size: usize) -> Vec<Option<usize>> {
    let threshold = table.scale.threshold();
    let mut cluster: Vec<Option<usize>> = vec![None; size];
    each_pair(table, |row, column, value| {
        let own = cluster[row].map_or(row, |first| first.min(row));
        cluster[row] = Some(own);
        if own == row && value >= threshold {
            cluster[column].get_or_insert(row);
        }
    });
    cluster
}
