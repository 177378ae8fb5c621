//! A formula as a truth table over its atoms, equalities and inner quantifiers.

use super::Formula;

/// The formulas' distinct atoms, equalities and inner quantifiers, as written. `None` past `limit`
/// of them.
pub(crate) fn columns<'a>(formulas: &[&'a Formula], limit: usize) -> Option<Vec<&'a Formula>> {
    let mut columns = Vec::new();
    let mut open = formulas.iter().rev().copied().collect::<Vec<_>>();
    while let Some(formula) = open.pop() {
        match formula {
            Formula::Atom(_) | Formula::Equal(..) | Formula::Quantified(_)
                if columns.contains(&formula) => {}
            _ if columns.len() > limit => break,
            Formula::Atom(_) | Formula::Equal(..) | Formula::Quantified(_) => columns.push(formula),
            _ => open.extend(formula.parts().into_iter().rev()),
        }
    }
    (columns.len() <= limit).then_some(columns)
}

/// The formula in 64 rows at once.
pub(crate) fn evaluate(formula: &Formula, columns: &[&Formula], values: &[u64]) -> u64 {
    let parts = || {
        formula
            .parts()
            .into_iter()
            .map(|part| evaluate(part, columns, values))
    };
    let all = |truth: bool| if truth { u64::MAX } else { 0 };

    match formula {
        Formula::Const(truth) => all(*truth),
        Formula::Atom(_) | Formula::Equal(..) | Formula::Quantified(_) => {
            values[columns
                .iter()
                .position(|&column| column == formula)
                .expect("every atom has a column")]
        }
        Formula::Not(part) => !evaluate(part, columns, values),
        Formula::And(_) => parts().fold(u64::MAX, |a, b| a & b),
        Formula::Or(_) => parts().fold(0, |a, b| a | b),
        Formula::Xor(_) => parts().fold(0, |a, b| a ^ b),
        // Starting from true makes it the negation of `xor`.
        Formula::Iff(..) => parts().fold(u64::MAX, |a, b| a ^ b),
        Formula::Implies(a, b) => !evaluate(a, columns, values) | evaluate(b, columns, values),
        Formula::Count(count, _) => {
            let parts = parts().collect::<Vec<u64>>();
            let (least, most) = count.range();
            let held = |row: usize| parts.iter().filter(|&&part| part >> row & 1 == 1).count();
            (0..64).fold(0, |bits, row| {
                bits | u64::from((least..=most).contains(&held(row))) << row
            })
        }
        Formula::Table { rows, .. } => {
            let parts: Vec<u64> = parts().collect();
            rows.iter()
                .map(|row| {
                    parts
                        .iter()
                        .zip(row)
                        .fold(u64::MAX, |bits, (part, &value)| bits & !(part ^ all(value)))
                })
                .fold(0, |a, b| a | b)
        }
    }
}
