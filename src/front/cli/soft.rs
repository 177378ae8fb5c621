//! What `congruo repair --soft` and `--conditioned` print.

use std::path::Path;

use serde::Serialize;

use super::output::{OutputArgs, Table, complain};
use crate::Result;
use crate::base::json;
use crate::base::text::{belief, counted, figure, listed, printable, thousands};
use crate::repair::{Divergence, Posterior, Projection};

/// The most rows of a table that are printed.
const SHOWN: usize = 10;

/// The JSON of `--by`.
#[derive(Serialize)]
struct Split<'a, T: Serialize> {
    format: u32,
    by: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    divergence: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gap: Option<f64>,
    #[serde(serialize_with = "json::pairs")]
    parts: &'a [(String, T)],
}

fn headline(divergence: f64, gap: f64, moved: usize) -> String {
    match moved {
        0 => "No belief moved: divergence 0.\n".to_owned(),
        _ => format!(
            "Moved {}: divergence {}, {}.\n",
            counted(moved, "belief"),
            figure(divergence),
            if gap <= 1e-6 {
                "within 1e-6 of the least".to_owned()
            } else {
                format!("at most {} above the least", figure(gap))
            }
        ),
    }
}

/// What is not as it was asked for.
fn shortfall(impossible: &[&str], unfinished: &[&str]) -> String {
    let lines = [
        ("Failed: left incoherent", impossible),
        ("Not finished", unfinished),
    ];
    let lines = lines.into_iter().filter(|(_, names)| !names.is_empty());
    lines
        .map(|(what, names)| format!("{what}: {}.\n", listed(names)))
        .collect()
}

fn ranking<'a>(title: &str, list: impl ExactSizeIterator<Item = (&'a str, f64)>) -> String {
    let (mut table, count) = (Table::new(&[title, "divergence"], 1), list.len());
    list.take(SHOWN)
        .for_each(|(name, divergence)| table.row([name, &figure(divergence)]));
    let rest = if count > SHOWN {
        format!(
            "These are the worst of {}; --json lists all.\n",
            thousands(count as u128)
        )
    } else {
        String::new()
    };
    if count > 1 {
        format!("\n{table}{rest}")
    } else {
        String::new()
    }
}

pub(super) fn emit(
    output: &OutputArgs,
    by: Option<&str>,
    parts: &[(String, Projection)],
) -> Result<()> {
    let Some(by) = by else {
        return output.emit(&parts[0].1, || text(&parts[0].1));
    };
    let (divergence, gap, moved) = parts.iter().fold((0.0, 0.0, 0), |sum, (_, part)| {
        (
            sum.0 + part.divergence,
            sum.1 + part.gap,
            sum.2 + part.moved,
        )
    });
    output.emit(
        &Split {
            format: json::FORMAT,
            by,
            divergence: Some(divergence),
            gap: Some(gap),
            parts,
        },
        || {
            let mut worst: Vec<(&str, f64)> = parts
                .iter()
                .map(|(key, part)| (key.as_str(), part.divergence))
                .collect();
            worst.sort_by(|a, b| b.1.total_cmp(&a.1));
            let with = |has: fn(&Projection) -> bool| {
                parts
                    .iter()
                    .filter(|(_, part)| has(part))
                    .map(|(key, _)| key.as_str())
                    .collect::<Vec<_>>()
            };
            let left = shortfall(
                &with(|part| !part.impossible.is_empty()),
                &with(|part| !part.unfinished.is_empty()),
            );
            headline(divergence, gap, moved) + &left + &ranking(by, worst.into_iter())
        },
    )
}

fn text(found: &Projection) -> String {
    let (title, list): (_, &[Divergence]) = if found.rows.is_empty() {
        ("component of", &found.components)
    } else {
        ("row", &found.rows)
    };
    let [impossible, unfinished] = [&found.impossible, &found.unfinished]
        .map(|names| names.iter().map(String::as_str).collect::<Vec<_>>());
    let mut text = headline(found.divergence, found.gap, found.moved)
        + &shortfall(&impossible, &unfinished)
        + &ranking(
            title,
            list.iter().map(|own| (own.name.as_str(), own.divergence)),
        );
    let has_bets = (1..=SHOWN).contains(&found.moved) && found.gap <= 1e-6;
    let mut table = Table::new(&["atom", "was", "now", "wins if true", "if false"], 1);
    for own in found.moves.iter().take(SHOWN) {
        let wins = |to: f64, from: f64| {
            if to > 0.0 {
                format!("{:+.3}", (to / from).ln())
            } else {
                "never".to_owned()
            }
        };
        let bets = [
            wins(own.to, own.from),
            if own.is_outcome {
                "0".to_owned()
            } else {
                wins(1.0 - own.to, 1.0 - own.from)
            },
        ];
        table.row(
            [own.atom.clone(), belief(own.from), belief(own.to)]
                .into_iter()
                .chain(bets.into_iter().filter(|_| has_bets)),
        );
    }
    if found.moved > 0 {
        text += &format!("\n{table}");
    }
    if has_bets {
        text += &format!(
            "Under the logarithmic score, these bets together win at least {} in every solution.\n",
            figure(found.divergence)
        );
    }
    text
}

/// Without `output`, it gives only a note on the estimates.
pub(super) fn emit_posterior(
    output: Option<&OutputArgs>,
    by: Option<&str>,
    parts: &[(String, Posterior)],
    path: &Path,
) -> Result<()> {
    let widths: Vec<f64> = parts
        .iter()
        .flat_map(|(_, part)| &part.estimated)
        .map(|own| own.interval[1] - own.interval[0])
        .collect();
    if let Some(widest) = widths.iter().copied().reduce(f64::max) {
        complain(
            "note",
            &format!(
                "{} conditioned probabilities are estimates, with 95% intervals up to {} wide; \
                 without --out, --json lists them",
                thousands(widths.len() as u128),
                figure(widest)
            ),
        );
    }
    let text = || {
        format!(
            "Wrote each atom's probability given the theory to {}.\n",
            printable(&path.display().to_string())
        )
    };
    match (output, by) {
        (None, _) => Ok(()),
        (Some(output), None) => output.emit(&parts[0].1, text),
        (Some(output), Some(by)) => output.emit(
            &Split {
                format: json::FORMAT,
                by,
                divergence: None,
                gap: None,
                parts,
            },
            text,
        ),
    }
}
