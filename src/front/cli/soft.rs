//! What `congruo repair --soft` and `--conditioned` print.

use std::path::Path;

use serde::Serialize;

use super::gold;
use super::output::{OutputArgs, Table, complain};
use crate::base::json;
use crate::base::text::{belief, counted, figure, listed, printable, thousands};
use crate::repair::{Divergence, Posterior, Projection};
use crate::{Inference, Result};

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

fn headline(divergence: f64, gap: f64, moved: usize, inference: Inference) -> String {
    match moved {
        0 => "No belief moved: divergence 0.\n".to_owned(),
        _ if inference == Inference::Upward => format!("Raised {}.\n", counted(moved, "belief")),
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

    let total =
        |of: fn(&Projection) -> f64| parts.iter().fold(0.0, |sum, (_, part)| sum + of(part));
    let divergence = total(|part| part.divergence);
    let gap = total(|part| part.gap);
    let moved = parts.iter().map(|(_, part)| part.moved).sum();
    let split = Split {
        format: json::FORMAT,
        by,
        divergence: Some(divergence),
        gap: Some(gap),
        parts,
    };
    output.emit(&split, || {
        headline(divergence, gap, moved, parts[0].1.inference)
            + &parts_text(by, parts)
            + &gold::of_parts(by, parts, |part| &part.gold)
    })
}

/// The parts that were left or not finished, and those that moved most.
fn parts_text(by: &str, parts: &[(String, Projection)]) -> String {
    let keys = |has: fn(&Projection) -> bool| -> Vec<&str> {
        let chosen = parts.iter().filter(|(_, part)| has(part));
        chosen.map(|(key, _)| key.as_str()).collect()
    };
    let impossible = keys(|part| !part.impossible.is_empty());
    let unfinished = keys(|part| !part.unfinished.is_empty());

    let mut worst: Vec<(&str, f64)> = parts
        .iter()
        .map(|(key, part)| (key.as_str(), part.divergence))
        .collect();
    worst.sort_by(|a, b| b.1.total_cmp(&a.1));
    shortfall(&impossible, &unfinished) + &ranking(by, worst.into_iter())
}

fn text(found: &Projection) -> String {
    let (title, list): (_, &[Divergence]) = if found.rows.is_empty() {
        ("component of", &found.components)
    } else {
        ("row", &found.rows)
    };
    let [impossible, unfinished] = [&found.impossible, &found.unfinished]
        .map(|names| names.iter().map(String::as_str).collect::<Vec<_>>());
    let divergences = list.iter().map(|own| (own.name.as_str(), own.divergence));

    headline(found.divergence, found.gap, found.moved, found.inference)
        + &super::weight::method(found.inference)
        + &shortfall(&impossible, &unfinished)
        + &ranking(title, divergences)
        + &moves(found)
        + &gold::table(&found.gold)
}

/// The largest moves. If they are all shown and optimal, they are also bets that cannot lose.
fn moves(found: &Projection) -> String {
    if found.moved == 0 {
        return String::new();
    }
    let has_bets =
        found.moved <= SHOWN && found.gap <= 1e-6 && found.inference != Inference::Upward;

    let mut table = Table::new(&["atom", "was", "now", "wins if true", "if false"], 1);
    for own in found.moves.iter().take(SHOWN) {
        let mut row = vec![own.atom.clone(), belief(own.from), belief(own.to)];
        if has_bets {
            row.push(winnings(own.from, own.to));
            // When an outcome is false, the bet on another one pays.
            row.push(match own.is_outcome {
                true => "0".to_owned(),
                false => winnings(1.0 - own.from, 1.0 - own.to),
            });
        }
        table.row(row);
    }

    if !has_bets {
        return format!("\n{table}");
    }
    format!(
        "\n{table}Under the logarithmic score, these bets together win at least {} in every \
         solution.\n",
        figure(found.divergence)
    )
}

/// The gain in logarithmic score if an event happens whose probability has moved so.
fn winnings(from: f64, to: f64) -> String {
    if to > 0.0 {
        format!("{:+.3}", (to / from).ln())
    } else {
        "never".to_owned()
    }
}

/// Without `output`, it gives only a note on the estimates.
pub(super) fn emit_posterior(
    output: Option<&OutputArgs>,
    by: Option<&str>,
    parts: &[(String, Posterior)],
    path: &Path,
) -> Result<()> {
    note_estimates(parts);

    let text = || {
        format!(
            "Wrote each atom's probability given the theory to {}.\n",
            printable(&path.display().to_string())
        )
    };
    match (output, by) {
        (None, _) => Ok(()),
        (Some(output), None) => {
            output.emit(&parts[0].1, || text() + &gold::table(&parts[0].1.gold))
        }
        (Some(output), Some(by)) => output.emit(
            &Split {
                format: json::FORMAT,
                by,
                divergence: None,
                gap: None,
                parts,
            },
            || text() + &gold::of_parts(by, parts, |part| &part.gold),
        ),
    }
}

fn note_estimates(parts: &[(String, Posterior)]) {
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
}
