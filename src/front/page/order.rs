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
    let ends = |relation: usize| {
        instance.theory.relations[relation]
            .sorts
            .last_chunk::<2>()
            .copied()
            .unwrap_or([usize::MAX; 2])
    };
    let square = relations
        .iter()
        .find(|&&relation| ends(relation) == [sort; 2]);
    let Some(&relation) = square.or_else(|| {
        relations
            .iter()
            .find(|&&relation| ends(relation).contains(&sort))
    }) else {
        return Order {
            objects,
            reason: String::new(),
        };
    };
    let table = instance.crisp(relation);
    let name = instance.theory.relations[relation].name();
    let mut balance = vec![0i64; size];
    let mut degree = vec![0i64; size];
    let threshold = table.scale.threshold();
    each_pair(table, |row, column, value| {
        for (object, sign, of) in [(row, 1, ends(relation)[0]), (column, -1, ends(relation)[1])] {
            if of == sort && value >= threshold {
                balance[object] += sign;
                degree[object] += 1;
            }
        }
    });
    if 4 * balance.iter().map(|balance| balance.abs()).sum::<i64>() > degree.iter().sum() {
        objects.sort_by_key(|&object| balance[object]);
        return Order {
            objects,
            reason: format!("ranked by {name}"),
        };
    }
    // The relation is nearly symmetric. Each object that is not yet in a cluster starts one, and
    // takes its neighbours.
    let mut cluster = vec![usize::MAX; size];
    each_pair(table, |row, column, value| {
        cluster[row] = cluster[row].min(row);
        if cluster[row] == row && cluster[column] == usize::MAX && value >= threshold {
            cluster[column] = row;
        }
    });
    objects.sort_by_key(|&object| cluster[object]);
    Order {
        objects,
        reason: format!("clustered by {name}"),
    }
}
