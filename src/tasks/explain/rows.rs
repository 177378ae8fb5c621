//! Which rows of a sentence's truth table hold its violating probability.

use super::FailingRow;
use crate::Result;
use crate::engine::{Engine, Plan, Tally};
use crate::ground::Unfolding;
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
    let table = BodyTable { sentence, columns };

    let is_affordable =
        |rows: &Vec<Row>| rows.len() == 1 || plan.seconds() * rows.len() as f64 <= SECONDS;
    let all_rows = table.invalid_rows().filter(is_affordable);
    // A sole invalid row holds all the violating probability, and takes no pass.
    let is_sole = all_rows.as_ref().is_some_and(|rows| rows.len() == 1);
    let rows = match all_rows {
        Some(rows) => rows,
        None => table.rows_of_worst(engine, plan, tally)?,
    };

    let quiet = Engine {
        whole: 0.0,
        witnesses: 0,
        ..engine.clone()
    };
    let mut failing = Vec::new();
    for row in rows {
        let mass = if is_sole {
            total
        } else {
            table.mass(&quiet, &row)?
        };
        if mass > 0.0 {
            failing.push(FailingRow {
                values: row
                    .iter()
                    .map(|&value| if value { 'T' } else { 'F' })
                    .collect(),
                expected_violations: mass,
                share: (mass / total).min(1.0),
            });
        }
    }
    failing.sort_by(|a, b| b.expected_violations.total_cmp(&a.expected_violations));

    let headers = table
        .columns
        .iter()
        .map(|column| show(engine.instance.theory, sentence, column));
    Ok((headers.collect(), failing))
}

/// A value for each column.
type Row = Vec<bool>;

/// The truth table of a sentence's body.
struct BodyTable<'a> {
    sentence: &'a Sentence,
    columns: Vec<&'a Formula>,
}

impl BodyTable<'_> {
    fn is_invalid(&self, row: &[bool]) -> bool {
        let bits: Vec<u64> = row.iter().map(|&value| u64::from(value)).collect();
        evaluate(&self.sentence.body, &self.columns, &bits) & 1 == 0
    }

    /// `None` if the table is too large to go through.
    fn invalid_rows(&self) -> Option<Vec<Row>> {
        let width = self.columns.len();
        if width > SMALL {
            return None;
        }

        let row =
            |bits: usize| -> Row { (0..width).map(|column| bits >> column & 1 == 1).collect() };
        Some(
            (0..1 << width)
                .map(row)
                .filter(|row| self.is_invalid(row))
                .collect(),
        )
    }

    /// The invalid rows that the worst groundings fall in, as many as there is time to measure.
    fn rows_of_worst(&self, engine: &Engine<'_>, plan: &Plan, tally: &Tally) -> Result<Vec<Row>> {
        let mut grounder = engine.grounder();
        grounder.unfolding = Unfolding::Nothing;

        let mut rows = Vec::new();
        for (_, objects) in &tally.worst.items {
            grounder.clear();
            let leading = &objects[..self.sentence.leading];
            let mut row = Row::new();
            for column in &self.columns {
                let root = grounder.ground_part(self.sentence, column, leading)?;
                row.push(root.is_some_and(|root| grounder.holds(root)));
            }

            let has_time = plan.seconds() * rows.len() as f64 <= SECONDS;
            if has_time && self.is_invalid(&row) && !rows.contains(&row) {
                rows.push(row);
            }
        }
        Ok(rows)
    }

    /// A row's probability, summed over the groundings: the expected violations of a sentence that
    /// forbids just that row.
    fn mass(&self, engine: &Engine<'_>, row: &[bool]) -> Result<f64> {
        let just_this_row = Formula::Table {
            columns: self.columns.iter().map(|&column| column.clone()).collect(),
            rows: vec![row.to_vec()],
        };
        let forbidding = Sentence {
            body: Formula::Not(Box::new(just_this_row)),
            ..self.sentence.clone()
        };

        let tally = Plan::new(engine, &forbidding)?.run(engine)?;
        Ok(tally.totals.expected_violations)
    }
}
