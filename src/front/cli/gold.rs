//! What `congruo repair --gold` prints.

use super::output::Table;
use crate::base::text::{printable, thousands};
use crate::repair::{Graded, Grades};

/// The most rows that are printed.
const SHOWN: usize = 20;

/// Nothing if no true values were given.
pub(super) fn table(graded: &[Graded]) -> String {
    rows(
        "relation",
        graded
            .iter()
            .map(|own| (own.relation.clone(), own))
            .collect(),
    )
}

pub(super) fn of_parts<T>(
    by: &str,
    parts: &[(String, T)],
    graded: fn(&T) -> &Vec<Graded>,
) -> String {
    let all = parts.iter().flat_map(|(key, part)| {
        graded(part)
            .iter()
            .map(move |own| (format!("{key}, {}", own.relation), own))
    });
    rows(&format!("{}, relation", printable(by)), all.collect())
}

fn rows(title: &str, mut graded: Vec<(String, &Graded)>) -> String {
    if graded.is_empty() {
        return String::new();
    }
    let mut rest = String::new();
    if graded.len() > SHOWN {
        let gain = |own: &Graded| own.after.accuracy - own.before.accuracy;
        graded.sort_by(|a, b| gain(a.1).total_cmp(&gain(b.1)));
        rest = format!("These are the {SHOWN} whose accuracy gained least; --json lists all.\n");
    }

    let mut table = Table::new(&[title, "true values", "accuracy", "F1", "Brier score"], 1);
    for (name, own) in graded.into_iter().take(SHOWN) {
        let change = |of: fn(Grades) -> Option<f64>| {
            let shown = |grades| of(grades).map_or("-".to_owned(), |score| format!("{score:.4}"));
            format!("{} → {}", shown(own.before), shown(own.after))
        };
        table.row([
            name,
            thousands(own.atoms as u128),
            change(|grades| Some(grades.accuracy)),
            change(|grades| grades.f1),
            change(|grades| Some(grades.brier)),
        ]);
    }
    format!("\n{table}{rest}")
}
