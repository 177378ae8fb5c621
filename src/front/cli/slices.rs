//! Violations side by side: by the values of a column, or by the objects of a sort.

use std::fmt::Write;

use super::output::Table;
use super::scores::ROWS;
use crate::base::text::{figure, percent, printable, thousands};
use crate::{Check, Comparison, Rate, SentenceCheck};

/// How many of a sentence's worst objects are named.
const NAMED: usize = 3;

/// The parts of `--by`, the most broken first.
pub(super) fn summary(by: &str, parts: &[(String, Check)], all: bool) -> String {
    let counts = |check: &Check| {
        let applies = |sentence: &SentenceCheck| {
            sentence
                .premise
                .map_or(sentence.groundings, |premise| premise.holds)
        };
        check.sentences.iter().fold([0u128; 2], |sum, s| {
            [
                sum[0].saturating_add(s.violations),
                sum[1].saturating_add(applies(s)),
            ]
        })
    };
    let share = |[violations, applies]: [u128; 2]| violations as f64 / applies.max(1) as f64;
    let mut rows: Vec<_> = parts
        .iter()
        .map(|(key, check)| (key, check, counts(check)))
        .collect();
    rows.sort_by(|a, b| {
        share(b.2)
            .total_cmp(&share(a.2))
            .then(b.1.loss.total_cmp(&a.1.loss))
    });
    let (mut table, most) = (
        Table::new(&[by, "loss", "violations", "applies", "broken"], 1),
        if all || rows.len() <= ROWS.0 {
            rows.len()
        } else {
            ROWS.1
        },
    );
    for &(key, check, counts) in &rows[..most] {
        table.row([
            key.clone(),
            figure(check.loss),
            thousands(counts[0]),
            thousands(counts[1]),
            percent(share(counts)),
        ]);
    }
    let rest = (most < rows.len()).then(|| {
        format!(
            "These are the worst {most} of {}; --all prints every one in full.\n",
            rows.len()
        )
    });
    format!("{table}{}", rest.unwrap_or_default())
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
    let (mut table, mut worst) = (
        Table::new(&["", "violations", "applies", "broken", "95% interval"], 1),
        String::new(),
    );
    for (name, sliced) in sentences
        .iter()
        .filter_map(|sentence| Some((&sentence.name, sentence.sliced.as_ref()?)))
    {
        let counts = [sliced.broken.count, sliced.broken.of].map(|count| thousands(count.into()));
        table.row(
            [name.clone()]
                .into_iter()
                .chain(counts)
                .chain(sliced.broken.cells()),
        );
        let mut slices: Vec<_> = sliced
            .slices
            .iter()
            .filter(|slice| slice.violations > 0)
            .collect();
        slices.sort_by_key(|slice| (std::cmp::Reverse(slice.violations), slice.applies));
        let named = slices.iter().take(if all { usize::MAX } else { NAMED });
        let named: Vec<_> = named
            .map(|slice| {
                format!(
                    "{} ({} of {})",
                    printable(&slice.object),
                    slice.violations,
                    slice.applies
                )
            })
            .collect();
        if !named.is_empty() {
            _ = writeln!(
                worst,
                "most violations of {}: {}",
                printable(name),
                named.join(", ")
            );
        }
    }
    if sentences.iter().all(|sentence| sentence.sliced.is_none()) {
        String::new()
    } else {
        format!("\n{table}{worst}")
    }
}

/// The table of a paired comparison.
pub(super) fn paired(comparison: &Comparison, all: bool) -> String {
    let mut table = Table::new(
        &[
            "broken share of",
            "in",
            "reference",
            "model",
            "change, 95% interval",
            "p",
            "",
        ],
        2,
    );
    let mut tests = Vec::from_iter(&comparison.paired);
    let most = if all || tests.len() <= ROWS.0 {
        tests.len()
    } else {
        ROWS.1
    };
    if most < tests.len() {
        tests.sort_by(|a, b| {
            (b.to > b.from)
                .cmp(&(a.to > a.from))
                .then(a.p_value.total_cmp(&b.p_value))
        });
    }
    for test in &tests[..most] {
        let mark = if test.p_value >= 0.05 {
            ""
        } else if test.to > test.from {
            "worse"
        } else {
            "better"
        };
        let ([low, high], model) = (
            test.interval.map(|end| 100.0 * end),
            comparison.models[test.model].clone(),
        );
        let p = if test.p_value < 0.001 {
            "<0.001".to_owned()
        } else {
            format!("{:.3}", test.p_value)
        };
        table.row([
            test.sentence.clone(),
            model,
            percent(test.from),
            percent(test.to),
            format!("{low:+.2} to {high:+.2} points"),
            p,
            mark.to_owned(),
        ]);
    }
    let rest = (most < tests.len()).then(|| {
        format!(
            "These are {most} of {} tests, the worse ones first; --all prints every one.\n",
            tests.len()
        )
    });
    format!("{table}{}", rest.unwrap_or_default())
}
