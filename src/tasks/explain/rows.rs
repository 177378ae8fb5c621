//! Which rows of a sentence's truth table hold its violating probability.

use super::FailingRow;
use crate::Result;
use crate::engine::{Engine, Plan, Tally};
use crate::lang::theory::columns::{columns, evaluate};
use crate::lang::theory::{Formula, Sentence, show};

/// In a table too large to go through, the rows that this many of the worst groundings fall in are
/// measured.
pub(super) const WITNESSES: usize = 16;

/// The most columns of a table that is gone through, and of one that is shown at all.
const SMALL: usize = 6;
const LARGE: usize = 64;

/// Each row takes a pass. All of a small table's are measured if together they take no longer than
/// this.
const SECONDS: f64 = 10.0;

/// The columns, and some invalid rows, those with the most probability first.
pub(super) fn failing(
    engine: &Engine<'_>,
    sentence: &Sentence,
    plan: &Plan,
    tally: &Tally,
) -> Result<(Vec<String>, Vec<FailingRow>)> {
    let total = tally.totals.expected_violations;
    let Some(columns) = columns(&[&sentence.body], LARGE).filter(|_| total > 0.0) else {
        return Ok(Default::default());
    };
    let fails = |row: &Vec<bool>| {
        evaluate(
            &sentence.body,
            &columns,
            &row.iter()
                .map(|&value| u64::from(value))
                .collect::<Vec<_>>(),
        ) & 1
            == 0
    };
    let all = (0..1usize << columns.len().min(SMALL)).map(|row| {
        (0..columns.len())
            .map(|column| column < SMALL && row >> column & 1 == 1)
            .collect()
    });
    let mut rows: Vec<Vec<bool>> = all.filter(fails).collect();
    let only = columns.len() <= SMALL && rows.len() == 1;
    if !only && (columns.len() > SMALL || plan.seconds() * rows.len() as f64 > SECONDS) {
        let mut grounder = engine.grounder();
        rows.clear();
        grounder.follows_paths = false;
        for (_, objects) in &tally.worst.items {
            grounder.clear();
            let mut holds = |column: &Formula| {
                Ok(grounder
                    .ground_part(sentence, column, &objects[..sentence.leading])?
                    .is_some_and(|root| grounder.holds(root)))
            };
            let row = columns
                .iter()
                .map(|column| holds(column))
                .collect::<Result<Vec<bool>>>()?;
            if fails(&row) && !rows.contains(&row) && plan.seconds() * rows.len() as f64 <= SECONDS
            {
                rows.push(row);
            }
        }
    }
    let engine = Engine {
        whole: 0.0,
        witnesses: 0,
        ..engine.clone()
    };
    let measure = |row: Vec<bool>| {
        let values = row
            .iter()
            .map(|&value| if value { 'T' } else { 'F' })
            .collect();
        let table = Formula::Table {
            columns: columns.iter().map(|&column| column.clone()).collect(),
            rows: vec![row],
        };
        let avoids = Sentence {
            body: Formula::Not(Box::new(table)),
            ..sentence.clone()
        };
        let mass = if only {
            total
        } else {
            Plan::new(&engine, &avoids)?
                .run(&engine)?
                .totals
                .expected_violations
        };
        Ok(FailingRow {
            values,
            expected_violations: mass,
            share: (mass / total).min(1.0),
        })
    };
    let mut rows = rows.into_iter().map(measure).collect::<Result<Vec<_>>>()?;
    rows.retain(|row| row.expected_violations > 0.0);
    rows.sort_by(|a, b| b.expected_violations.total_cmp(&a.expected_violations));
    Ok((
        columns
            .iter()
            .map(|column| show(engine.instance.theory, sentence, column))
            .collect(),
        rows,
    ))
}
