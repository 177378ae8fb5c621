//! `congruo repair`.

use std::path::Path;

use clap::ArgGroup;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::args::TheoryArgs;
use super::data::DataArgs;
use super::output::{OutputArgs, Table, complain, warn};
use super::{Status, context, gold, soft};
use crate::base::json;
use crate::base::text::{belief, counted, printable, thousands};
use crate::data::io::{Content, Destination};
use crate::front::request::reading::Layout;
use crate::front::request::repair::{
    ConditioningArgs, ProjectionArgs, RepairRequest, Revises, Revision, SolutionArgs, Structures,
};
use crate::repair::{Flip, Repair, Revised};
use crate::{Error, Missing, Result, Theory};

/// The most flips that are printed, except in JSON.
const SHOWN: usize = 20;

/// Find the likeliest answers that obey the theory, or the nearest probabilities that do
#[derive(clap::Args)]
#[command(group = ArgGroup::new("result").args(["out", "clusters", "soft", "conditioned"]).required(true).multiple(true))]
pub(super) struct Args {
    #[command(flatten)]
    theory: TheoryArgs,

    /// The beliefs, as for `check`
    #[arg(required = true)]
    data: Vec<String>,

    #[command(flatten)]
    request: RepairRequest,

    #[command(flatten)]
    solution: SolutionArgs,

    /// Give the nearest coherent probabilities and their divergence, and not answers of 0 and 1
    #[arg(long, conflicts_with = "clusters")]
    soft: bool,

    #[command(flatten)]
    projection: ProjectionArgs,

    /// Write each atom's probability given the theory to this file: exact where that can be
    /// counted, and else estimated
    #[arg(long, value_name = "FILE", value_parser = Content::Beliefs)]
    conditioned: Option<Destination>,

    #[command(flatten)]
    conditioning: ConditioningArgs,

    /// Repair apart for each value of this column, and write them all to one table. They share the
    /// budget
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,

    #[command(flatten)]
    reading: DataArgs,

    #[command(flatten)]
    output: OutputArgs,
}

impl Args {
    fn wants_solution(&self) -> bool {
        self.request.out.is_some() || self.solution.clusters.is_some()
    }

    /// Such as "the solution to out.csv".
    fn written(&self, solution: &str) -> String {
        let files = [
            (solution, &self.request.out),
            ("the clusters", &self.solution.clusters),
        ];
        let named = files.into_iter().filter_map(|(what, path)| {
            Some(format!(
                "{what} to {}",
                printable(&path.as_ref()?.display().to_string())
            ))
        });
        Vec::from_iter(named).join(" and ")
    }
}

pub(super) fn run(args: &Args) -> Result<Status> {
    if !args.soft && !args.projection.pin.is_empty() {
        return Err(
            Error::usage("--pin is only for the nearest coherent beliefs").help("add --soft"),
        );
    }
    if !args.soft && args.projection.upward {
        return Err(
            Error::usage("--upward gives probabilities, and not answers of 0 and 1")
                .help("add --soft"),
        );
    }

    let theories = args.theory.load()?;
    let layout = Layout {
        by: args.by.as_deref(),
        keep_wide: !args.request.long && (args.request.out.is_some() || args.conditioned.is_some()),
        ..Layout::default()
    };
    let parts = args.reading.read_as(&theories, &args.data, layout)?;
    let data = Structures {
        by: args.by.as_deref(),
        parts: &parts,
    };
    warn(&[], theories.chosen.warnings());

    let mut status = Status::Done;
    if args.soft {
        status = project(args, &theories.chosen, &data)?;
    } else if args.wants_solution() {
        repair(args, &theories.chosen, &data)?;
    }
    if let Some(path) = &args.conditioned {
        status = status.max(condition(args, &theories.chosen, &data, path)?);
    }
    Ok(status)
}

fn repair(args: &Args, theory: &Theory, data: &Structures<'_>) -> Result<()> {
    let listed = match data.by {
        _ if args.output.json || args.output.report.is_some() => usize::MAX,
        Some(_) => 0,
        None => SHOWN,
    };
    let mut found = args.request.repair(
        theory,
        data,
        &args.solution,
        listed,
        &context(&args.theory.theory),
    )?;
    give_notes(&mut found, data.by, args.request.out.as_deref());

    match data.by {
        Some(by) => summarise(args, by, &found.parts),
        None => args.output.emit(&found.parts[0].1, || {
            text(&found.parts[0].1, &args.written("the solution"))
        }),
    }
}

fn project(args: &Args, theory: &Theory, data: &Structures<'_>) -> Result<Status> {
    let mut found = args.request.project(
        theory,
        data,
        &args.projection,
        &context(&args.theory.theory),
    )?;
    give_notes(&mut found, data.by, args.request.out.as_deref());

    soft::emit(&args.output, data.by, &found.parts)?;
    Ok(Some(
        found
            .parts
            .iter()
            .all(|(_, part)| part.impossible.is_empty()),
    )
    .into())
}

fn condition(args: &Args, theory: &Theory, data: &Structures<'_>, path: &Path) -> Result<Status> {
    let mut found = args
        .request
        .condition(
            theory,
            data,
            &args.conditioning,
            Some(path),
            &context(&args.theory.theory),
        )
        .map_err(|error| error.at("--conditioned"))?;
    give_notes(&mut found, data.by, Some(path));

    // Standard output has one report, and another kind of repair comes first.
    let is_alone = !args.soft && !args.wants_solution();
    soft::emit_posterior(
        is_alone.then_some(&args.output),
        data.by,
        &found.parts,
        path,
    )?;
    Ok(Some(
        found
            .parts
            .iter()
            .all(|(_, part)| part.impossible.is_empty()),
    )
    .into())
}

/// A note that every part has is given once, and any other with the name of its part.
fn give_notes<T: Revises>(found: &mut Revision<T>, by: Option<&str>, written: Option<&Path>) {
    let mut counts = FxHashMap::<String, usize>::default();
    for note in found
        .parts
        .iter_mut()
        .flat_map(|(_, part)| part.notes().clone())
    {
        *counts.entry(note).or_default() += 1;
    }

    let parts = found.parts.len();
    let mut notes = Vec::new();
    for (place, (key, part)) in found.parts.iter_mut().enumerate() {
        for note in part.notes() {
            match by {
                Some(by) if counts[note] < parts => notes.push(format!("{by} {key}: {note}")),
                _ if place == 0 => notes.push(note.clone()),
                _ => {}
            }
        }
    }
    warn(&notes, &[]);

    if let Some(path) = written {
        advise(found.parts[0].1.revised(), found.missing, path);
    }
}

/// The JSON of `--by`, with the sums over its parts.
#[derive(Serialize)]
struct Split<'a> {
    format: u32,
    by: &'a str,
    flips: usize,
    #[serde(serialize_with = "json::real")]
    ln_probability: f64,
    optimal: bool,
    #[serde(serialize_with = "json::pairs")]
    parts: &'a [(String, Repair)],
}

fn summarise(args: &Args, by: &str, parts: &[(String, Repair)]) -> Result<()> {
    let repairs = || parts.iter().map(|(_, part)| part);
    let split = Split {
        format: json::FORMAT,
        by,
        flips: repairs().map(|part| part.flips).sum(),
        ln_probability: repairs().fold(0.0, |sum, part| sum + part.ln_probability),
        optimal: repairs().all(|part| part.optimal),
        parts,
    };
    args.output.emit(&split, || {
        split_text(&split, &args.written("the solutions"))
            + &gold::of_parts(by, parts, |part| &part.gold)
    })
}

fn split_text(split: &Split, written: &str) -> String {
    let mut worst = Vec::from_iter(split.parts);
    worst.sort_by_key(|(_, part)| std::cmp::Reverse(part.changes));
    let mut table = Table::new(&[split.by, "changes", "ln probability", "optimal"], 1);
    for (key, part) in worst.into_iter().take(SHOWN) {
        table.row([
            key.clone(),
            thousands(part.changes as u128),
            format!("{:.4}", part.ln_probability),
            part.optimal.to_string(),
        ]);
    }

    let mut text = format!(
        "{} in {}, and wrote {written}.\n\n{table}",
        changes(
            split.flips,
            split.parts.iter().map(|(_, part)| part.changes).sum()
        ),
        counted(split.parts.len(), "part")
    );
    if split.parts.len() > SHOWN {
        text += &format!("These are the {SHOWN} with the most changes; --json lists all.\n");
    }
    text
}

/// Says how to read a file that leaves atoms out.
fn advise(revised: &Revised, missing: Missing, path: &Path) {
    let word = |missing| {
        if let Missing::Probability(probability) = missing {
            probability.to_string()
        } else {
            "skip".to_owned()
        }
    };
    let missing = match missing {
        Missing::Error => return,
        missing => word(missing),
    };
    let missing = revised.missing_for().fold(missing, |flags, (name, own)| {
        format!("{flags} --missing {name}={}", word(own))
    });
    complain(
        "note",
        &format!(
            "{} does not list every atom: read it with --missing {missing}",
            path.display()
        ),
    );
}

/// Such as "Flipped 3 atoms". The two atoms of a categorical variable are one change.
fn changes(flips: usize, changes: usize) -> String {
    if flips == changes {
        format!("Flipped {}", counted(flips, "atom"))
    } else {
        format!("Changed {}", counted(changes, "answer"))
    }
}

fn text(repaired: &Repair, written: &str) -> String {
    let [least, most] = repaired.ln_probability_bounds;
    let verdict = match repaired.optimal {
        true => "proved optimal".to_owned(),
        false if most.is_finite() => format!("not proved optimal; no solution is above {most:.4}"),
        false => "not proved optimal".to_owned(),
    };
    let changes = changes(repaired.flips, repaired.changes);
    let mut text =
        format!("{changes}, and wrote {written}.\nln probability {least:.4}: {verdict}.\n");
    if !repaired.broken.is_empty() {
        let (names, times): (Vec<&str>, Vec<u128>) = repaired
            .broken
            .iter()
            .map(|(name, times)| (name.as_str(), times))
            .unzip();
        text += &format!(
            "It leaves {} of soft rules broken, in {}.\n",
            counted(times.iter().sum::<u128>(), "grounding"),
            crate::base::text::listed(&names)
        );
    }
    text + &super::weight::method(repaired.inference)
        + &surest_flips(repaired)
        + &gold::table(&repaired.gold)
}

/// The flips that go against the firmest beliefs.
fn surest_flips(repaired: &Repair) -> String {
    let mut surest: Vec<&Flip> = repaired
        .flipped
        .iter()
        .filter(|own| !own.is_label)
        .collect();
    surest.sort_by(|a, b| (b.belief - 0.5).abs().total_cmp(&(a.belief - 0.5).abs()));
    let mut table = Table::new(&["atom", "now", "belief"], 2);
    for flip in surest.iter().take(SHOWN) {
        let objects = if flip.objects.is_empty() {
            String::new()
        } else {
            format!("({})", flip.objects.join(", "))
        };
        table.row([
            format!("{}{objects}", flip.relation),
            flip.becomes
                .clone()
                .unwrap_or_else(|| flip.value.to_string()),
            belief(flip.belief),
        ]);
    }
    let mut text = String::new();
    if !surest.is_empty() {
        text += &format!("\n{table}");
    }
    if repaired.changes > SHOWN {
        text +=
            &format!("These are the {SHOWN} that were believed most firmly; --json lists all.\n");
    }
    text
}
