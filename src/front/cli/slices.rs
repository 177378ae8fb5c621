//! Violations side by side: by the values of a column, or by the objects of a sort.

use std::cmp::Reverse;
use std::fmt::Write;

use super::output::{Table, rows_shown};
use crate::base::text::{figure, percent, printable, thousands};
use crate::{Check, Comparison, Rate, SentenceCheck};

/// How many of a sentence's worst objects are named.
const NAMED: usize = 3;

/// A paired test with a smaller p-value is marked.
const SIGNIFICANT: f64 = 0.05;

/// The totals of one value of the `--by` column.
struct PartTotals<'a> {
    key: &'a str,
    loss: f64,
    violations: u128,
    /// The groundings whose premise holds.
    applies: u128,
}

impl<'a> PartTotals<'a> {
    fn new(key: &'a str, check: &Check) -> Self {
        Self {
            key,
            loss: check.loss,
            violations: check.total(|own| own.violations),
            applies: check.total(|own| own.premise.map_or(own.groundings, |premise| premise.holds)),
        }
    }

    fn broken(&self) -> f64 {
        self.violations as f64 / self.applies.max(1) as f64
    }
}

/// The parts of `--by`, the most broken first.
pub(super) fn summary(by: &str, parts: &[(String, Check)], all: bool) -> String {
    let mut parts: Vec<PartTotals> = parts
        .iter()
        .map(|(key, check)| PartTotals::new(key, check))
        .collect();
    parts.sort_by(|a, b| (b.broken().total_cmp(&a.broken())).then(b.loss.total_cmp(&a.loss)));

    let count = parts.len();
    let shown = rows_shown(count, all);
    let mut table = Table::new(&[by, "loss", "violations", "applies", "broken"], 1);
    for part in &parts[..shown] {
        table.row([
            part.key.to_owned(),
            figure(part.loss),
            thousands(part.violations),
            thousands(part.applies),
            percent(part.broken()),
        ]);
    }

    if shown == count {
        return table.to_string();
    }
    format!("{table}These are the worst {shown} of {count}; --all prints every one in full.\n")
}

impl Rate {
    /// The share and its interval, as two cells.
    pub(crate) fn cells(&self) -> [String; 2] {
        let [low, high] = self.interval.map(percent);
        self.share().map_or_else(Default::default, |share| {
            [percent(share), format!("{low} to {high}")]
        })
    }
}

/// What `--cluster` adds to a check.
pub(super) fn clustered(sentences: &[&SentenceCheck], all: bool) -> String {
    if sentences.iter().all(|sentence| sentence.sliced.is_none()) {
        return String::new();
    }

    let mut table = Table::new(&["", "violations", "applies", "broken", "95% interval"], 1);
    let mut worst = String::new();
    for sentence in sentences {
        let Some(sliced) = &sentence.sliced else {
            continue;
        };
        let [share, interval] = sliced.broken.cells();
        table.row([
            sentence.name.clone(),
            thousands(sliced.broken.count.into()),
            thousands(sliced.broken.of.into()),
            share,
            interval,
        ]);

        let mut slices = Vec::from_iter(&sliced.slices);
        slices.retain(|slice| slice.violations > 0);
        slices.sort_by_key(|slice| (Reverse(slice.violations), slice.applies));
        let named: Vec<String> = slices
            .iter()
            .take(if all { usize::MAX } else { NAMED })
            .map(|own| format!("{} ({} of {})", own.object, own.violations, own.applies))
            .collect();
        if !named.is_empty() {
            let line = format!("most violations of {}: {}", sentence.name, named.join(", "));
            _ = writeln!(worst, "{}", printable(&line));
        }
    }
    format!("\n{table}{worst}")
}

/// The table of a paired comparison.
pub(super) fn paired(comparison: &Comparison, all: bool) -> String {
    let mut tests = Vec::from_iter(&comparison.paired);
    let count = tests.len();
    let shown = rows_shown(count, all);
    if shown < count {
        tests.sort_by(|a, b| {
            let worse_first = (b.to > b.from).cmp(&(a.to > a.from));
            worse_first.then(a.p_value.total_cmp(&b.p_value))
        });
    }

    let change = "change, 95% interval";
    let header = [
        "broken share of",
        "in",
        "reference",
        "model",
        change,
        "p",
        "",
    ];
    let mut table = Table::new(&header, 2);
    for test in &tests[..shown] {
        let [low, high] = test.interval.map(|end| 100.0 * end);
        let mark = match test.p_value {
            SIGNIFICANT.. => "",
            _ if test.to > test.from => "worse",
            _ => "better",
        };
        table.row([
            test.sentence.clone(),
            comparison.models[test.model].clone(),
            percent(test.from),
            percent(test.to),
            format!("{low:+.2} to {high:+.2} points"),
            p_value(test.p_value),
            mark.to_owned(),
        ]);
    }

    if shown == count {
        return table.to_string();
    }
    format!(
        "{table}These are {shown} of {count} tests, the worse ones first; --all prints every one.\n"
    )
}

fn p_value(p: f64) -> String {
    if p < 0.001 {
        "<0.001".to_owned()
    } else {
        format!("{p:.3}")
    }
}
