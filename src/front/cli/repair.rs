//! `congruo repair`.

use std::path::Path;

use serde::Serialize;

use super::args::{TheoryArgs, seconds};
use super::data::DataArgs;
use super::output::{OutputArgs, Table, complain, warn};
use super::{Status, progress, soft};
use crate::base::json;
use crate::base::text::{belief, printable, thousands};
use crate::data::io::{Content, Destination};

use crate::tasks::repair::{
    Anytime, Flip, Repair, RepairOptions, Revised, posterior, project, repair_listing, share_budget,
};
use crate::{Beliefs, Missing, Result};

/// The most flips that are printed, except in JSON.
const SHOWN: usize = 20;

/// Find the most probable world that satisfies the theory; or the nearest coherent beliefs, or the conditioned ones
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    theory: TheoryArgs,

    /// The beliefs: arrays, tables, a folder, NAME=file for one relation, or - for standard input
    #[arg(required = true)]
    data: Vec<String>,

    /// Write the result to this .csv, .parquet or .npz file
    #[arg(long, value_name = "FILE", required_unless_present_any = ["conditioned", "soft"], value_parser = Content::Beliefs)]
    out: Option<Destination>,
    /// Give the nearest coherent probabilities and their divergence, and not a world of 0 and 1
    #[arg(long)]
    soft: bool,
    /// With --soft, keep the beliefs of this relation, or of an atom such as 'likes(ann, bo)' (repeat it for several)
    #[arg(long, value_name = "NAME", requires = "soft")]
    pin: Vec<String>,
    /// Write a row for each atom, even if the data has a column for each label
    #[arg(long)]
    long: bool,
    /// Seed the estimates of --conditioned
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,

    /// Write each atom's probability given the theory to this file: exact where that can be counted, and else estimated
    #[arg(long, value_name = "FILE", value_parser = Content::Beliefs)]
    conditioned: Option<Destination>,

    /// Repair apart for each value of this column, and write them all to one table. They share the budget
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,
    /// Search this long at most, then give the best model found
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value_t = RepairOptions::default().budget.as_secs_f64())]
    budget: f64,

    #[command(flatten)]
    reading: DataArgs,

    #[command(flatten)]
    output: OutputArgs,
}

pub(super) fn run(mut args: Args) -> Result<Status> {
    args.reading.keep_wide = !args.long;
    let args = &args;
    let theories = args.theory.load()?;
    let (theory, is_plain) = (&theories.chosen, !args.soft && args.out.is_some());
    let structures = match &args.by {
        Some(by) => args.reading.read_split(&theories, &args.data, by)?,
        None => vec![(String::new(), args.reading.read(&theories, &args.data)?)],
    };
    warn(&[], theory.warnings());
    let mut left_incoherent = false;
    if args.soft {
        let parts = each(args, &structures, |beliefs, options| project(theory, beliefs, options))?;
        deliver(args, &parts, args.out.as_deref(), |part| (&part.revised, &part.notes))?;
        soft::emit(&args.output, args.by.as_deref(), &parts)?;
        left_incoherent |= parts.iter().any(|(_, part)| !part.impossible.is_empty());
    } else if let Some(out) = &args.out {
        let listed = if args.output.json { usize::MAX } else { SHOWN * usize::from(args.by.is_none()) };
        let parts = each(args, &structures, |beliefs, options| repair_listing(theory, beliefs, options, listed))?;
        deliver(args, &parts, Some(out), |part| (&part.world, &part.notes))?;
        match &args.by {
            Some(by) => summarise(args, by, &parts, out)?,
            None => args.output.emit(&parts[0].1, || text(&parts[0].1, out))?,
        }
    }
    if let Some(path) = &args.conditioned {
        let parts = each(args, &structures, |beliefs, options| posterior(theory, beliefs, options))
            .map_err(|error| error.at("--conditioned"))?;
        deliver(args, &parts, Some(path), |part| (&part.revised, &part.notes))?;
        soft::emit_posterior((!is_plain && !args.soft).then_some(&args.output), args.by.as_deref(), &parts, path)?;
        left_incoherent |= parts.iter().any(|(_, part)| !part.impossible.is_empty());
    }
    Ok(if left_incoherent { Status::Failed } else { Status::Done })
}

/// Gives the notes of the results, and writes their beliefs.
fn deliver<T>(
    args: &Args,
    parts: &[(String, T)],
    path: Option<&Path>,
    open: impl Fn(&T) -> (&Revised, &Vec<String>),
) -> Result<()> {
    // A note that every part has is given once, and any other with the name of its part.
    let mut counts = rustc_hash::FxHashMap::<&String, usize>::default();
    parts.iter().flat_map(|(_, part)| open(part).1).for_each(|note| *counts.entry(note).or_default() += 1);
    let mut notes = Vec::new();
    for (place, (key, part)) in parts.iter().enumerate() {
        for note in open(part).1 {
            match &args.by {
                Some(by) if counts[note] < parts.len() => notes.push(format!("{by} {key}: {note}")),
                _ if place == 0 => notes.push(note.clone()),
                _ => {}
            }
        }
    }
    warn(&notes, &[]);

    let (Some(path), parts) = (path, Vec::from_iter(parts.iter().map(|(key, part)| (key.as_str(), open(part).0))))
    else {
        return Ok(());
    };
    let missing = args.by.as_ref().map_or_else(|| parts[0].1.save(path), |by| Revised::save_split(&parts, by, path))?;
    warn(&Vec::from_iter(parts[0].1.note_on_form().filter(|_| args.by.is_none())), &[]);
    advise(parts[0].1, missing, path);
    Ok(())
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

fn summarise(args: &Args, by: &str, parts: &[(String, Repair)], out: &Path) -> Result<()> {
    let (flips, ln_probability) =
        parts.iter().fold((0, 0.0), |sum, (_, part)| (sum.0 + part.flips, sum.1 + part.ln_probability));
    let optimal = parts.iter().all(|(_, part)| part.optimal);
    args.output.emit(&Split { format: json::FORMAT, by, flips, ln_probability, optimal, parts }, || {
        let (mut table, mut worst) =
            (Table::new(&[by, "flips", "ln probability", "optimal"], 1), Vec::from_iter(parts));
        worst.sort_by_key(|(_, part)| std::cmp::Reverse(part.flips));
        for (key, part) in worst.into_iter().take(SHOWN) {
            table.row([
                key.clone(),
                thousands(part.flips as u128),
                format!("{:.4}", part.ln_probability),
                part.optimal.to_string(),
            ]);
        }
        let [flips, count] = [flips, parts.len()].map(|count| thousands(count as u128));
        let rest = if parts.len() > SHOWN {
            format!("These are the {SHOWN} with the most flips; --json lists all.\n")
        } else {
            String::new()
        };
        format!(
            "Flipped {flips} atom(s) in {count} structure(s), and wrote the models to {}.\n\n{table}{rest}",
            printable(&out.display().to_string())
        )
    })
}

/// Works on every structure within one budget.
fn each<T: Anytime>(
    args: &Args,
    structures: &[(String, Beliefs<'_>)],
    work: impl Fn(&Beliefs<'_>, &RepairOptions) -> Result<T>,
) -> Result<Vec<(String, T)>> {
    let options = RepairOptions {
        budget: super::args::duration(args.budget),
        pinned: args.pin.clone(),
        seed: args.seed,
        monitor: args.by.is_none().then(progress::monitor).flatten(),
    };
    let solve = |index: usize, options: &RepairOptions| {
        let (key, beliefs) = &structures[index];
        work(beliefs, options).map_err(|error| match &args.by {
            Some(by) => error.at(format!("{by} {key}")),
            None => error,
        })
    };
    let found = share_budget(structures.len(), &options, solve)?;
    Ok(structures.iter().map(|(key, _)| key.clone()).zip(found).collect())
}

/// Says how to read a file that leaves atoms out.
fn advise(revised: &Revised, missing: Missing, path: &Path) {
    let word = |missing| {
        if let Missing::Probability(probability) = missing { probability.to_string() } else { "skip".to_owned() }
    };
    let missing = match missing {
        Missing::Error => return,
        missing => word(missing),
    };
    let missing =
        revised.missing_for().fold(missing, |flags, (name, own)| format!("{flags} --missing {name}={}", word(own)));
    complain("note", &format!("{} does not list every atom: read it with --missing {missing}", path.display()));
}

fn text(repaired: &Repair, out: &Path) -> String {
    let [least, most] = repaired.ln_probability_bounds;
    let verdict = match repaired.optimal {
        true => "proved optimal".to_owned(),
        false if most.is_finite() => format!("not proved optimal; no model is above {most:.4}"),
        false => "not proved optimal".to_owned(),
    };
    let flips = match repaired.flips {
        1 => "1 atom".to_owned(),
        flips => format!("{} atoms", thousands(flips as u128)),
    };
    let out = printable(&out.display().to_string());
    let mut text = format!("Flipped {flips}, and wrote the model to {out}.\nln probability {least:.4}: {verdict}.\n");
    if !repaired.broken.is_empty() {
        let (names, times): (Vec<&str>, Vec<u128>) =
            repaired.broken.iter().map(|(name, times)| (name.as_str(), times)).unzip();
        text += &format!(
            "It leaves {} grounding(s) of tendencies broken, in {}.\n",
            thousands(times.iter().sum()),
            crate::base::text::listed(&names)
        );
    }
    let mut surest: Vec<&Flip> = repaired.flipped.iter().collect();
    surest.sort_by(|a, b| (b.belief - 0.5).abs().total_cmp(&(a.belief - 0.5).abs()));
    let mut table = Table::new(&["atom", "now", "belief"], 2);
    for flip in surest.iter().take(SHOWN) {
        let objects = if flip.objects.is_empty() { String::new() } else { format!("({})", flip.objects.join(", ")) };
        table.row([format!("{}{objects}", flip.relation), flip.value.to_string(), belief(flip.belief)]);
    }
    if !surest.is_empty() {
        text += &format!("\n{table}");
    }
    if repaired.flips > SHOWN {
        text += &format!("These are the {SHOWN} that were believed most firmly; --json lists all.\n");
    }
    text
}
