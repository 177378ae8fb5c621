//! `congruo check`.

use std::fmt::Write;

use serde::Serialize;

use super::args::{Theories, TheoryArgs, count, probability, seconds};
use super::data::DataArgs;
use super::output::{OutputArgs, Table, warn};
use super::{Status, progress};
use crate::check::proxy_epsilon;
use crate::text::{belief, figure, percent, printable, thousands};
use crate::{Check, CheckOptions, Result, SentenceCheck, Shard, Witness, json};

/// Unless `--worst` is given, the table is followed by this many groundings of this many sentences.
const SHOWN: (usize, usize) = (3, 3);

/// Score a model's beliefs against a theory: the loss, the violations and the worst groundings
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    theory: TheoryArgs,

    /// The beliefs: arrays, tables, a folder, NAME=file for one relation, or - for standard input
    #[arg(required = true)]
    data: Vec<String>,

    /// Exit with 1 unless the proxy ε is at most this (with 3 if a sample cannot tell)
    #[arg(long, value_name = "E", value_parser = probability)]
    epsilon: Option<f64>,

    /// Report apart for each value of this column, such as each judge
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,

    /// Do part I of N and print it as JSON, for `congruo merge`
    #[arg(long, value_name = "I/N", value_parser = shard, conflicts_with_all = ["by", "sample", "epsilon"])]
    shard: Option<(u64, u64)>,

    #[command(flatten)]
    scoring: ScoringArgs,

    #[command(flatten)]
    reading: DataArgs,

    #[command(flatten)]
    output: OutputArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Scoring")]
pub(super) struct ScoringArgs {
    /// Treat atoms that are written differently as independent, as the paper's equations do
    #[arg(long)]
    columns: bool,

    /// Conjoin the sentences on their variable names, and score that one sentence
    #[arg(long)]
    joint: bool,

    /// Estimate from N random groundings of each sentence, with 95% intervals
    #[arg(long, value_name = "N", value_parser = count)]
    sample: Option<u64>,

    /// Seed the sample and the baseline
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,

    /// Report this many of each sentence's worst groundings [default: 5 in JSON, a few in the table]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(0..=100_000))]
    worst: Option<u32>,

    /// Find the violation that no dependence between atoms could avoid, even if it takes long
    #[arg(long, conflicts_with = "sample")]
    unavoidable: bool,

    /// Also score the same beliefs, shuffled among their atoms
    #[arg(long, conflicts_with = "sample")]
    baseline: bool,

    /// Refuse work that is expected to take one core longer than this
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value_t = CheckOptions::default().limit)]
    limit: f64,
}

impl ScoringArgs {
    pub fn load(&self, theory: &TheoryArgs) -> Result<Theories> {
        let Theories { whole, chosen } = theory.load()?;
        Ok(Theories { whole, chosen: if self.joint { chosen.joint()? } else { chosen } })
    }

    pub fn options(&self) -> CheckOptions {
        let Self { columns, sample, seed, baseline, limit, .. } = *self;
        let witnesses = self.worst.map_or(CheckOptions::default().witnesses, |worst| worst as usize);
        let unavoidable = self.unavoidable.then_some(true);
        CheckOptions { columns, sample, seed, witnesses, unavoidable, baseline, limit, monitor: progress::monitor() }
    }
}

fn shard(text: &str) -> Result<(u64, u64), &'static str> {
    let parts = text.split_once('/').and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
    parts.filter(|&(index, count)| (1..=count).contains(&index)).ok_or("give I/N, with I from 1 to N")
}

/// The JSON of `--by`.
#[derive(Serialize)]
struct Split<'a> {
    format: u32,
    by: &'a str,
    #[serde(serialize_with = "json::pairs")]
    parts: &'a [(String, Check)],
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let Theories { whole, chosen } = args.scoring.load(&args.theory)?;
    if let Some(by) = &args.by {
        let mut parts = Vec::new();
        for (key, beliefs) in args.reading.read_split(&whole, &args.data, by)? {
            let check = crate::check(&chosen, &beliefs, &args.scoring.options());
            parts.push((key.clone(), check.map_err(|error| error.at(format!("{by} {key}")))?));
        }
        let text = |(key, check): &(String, Check)| {
            format!(
                "== {} {} ==\n{}",
                printable(by),
                printable(key),
                render(check, args.epsilon, args.scoring.worst.or(Some(0)))
            )
        };
        args.output.emit(&Split { format: json::FORMAT, by, parts: &parts }, || {
            parts.iter().map(text).collect::<Vec<_>>().join("\n")
        })?;
        for (key, check) in &parts {
            let placed = |messages: &[String]| {
                messages.iter().map(|message| format!("{by} {key}: {message}")).collect::<Vec<_>>()
            };
            warn(&placed(&check.notes), &placed(&check.warnings));
        }
        let gates: Vec<Status> = parts.iter().map(|(_, check)| gate(check, args.epsilon)).collect();
        return Ok([Status::Failed, Status::Undecided]
            .into_iter()
            .find(|status| gates.contains(status))
            .unwrap_or(Status::Done));
    }
    let beliefs = args.reading.read(&whole, &args.data)?;
    if let Some((index, count)) = args.shard {
        let shard = crate::check_shard(&chosen, &beliefs, &args.scoring.options(), index - 1, count)?;
        return args.output.emit(&shard, || Shard::to_json(&shard) + "\n").map(|()| Status::Done);
    }
    let check = crate::check(&chosen, &beliefs, &args.scoring.options())?;
    args.output.emit(&check, || render(&check, args.epsilon, args.scoring.worst))?;
    warn(&check.notes, &check.warnings);
    Ok(gate(&check, args.epsilon))
}

pub(super) fn gate(check: &Check, epsilon: Option<f64>) -> Status {
    let [low, high] = check.loss_interval.unwrap_or([check.loss; 2]).map(proxy_epsilon);
    match epsilon {
        Some(epsilon) if low > epsilon => Status::Failed,
        Some(epsilon) if high > epsilon => Status::Undecided,
        _ => Status::Done,
    }
}

/// The verdict, the table, and the worst groundings: `worst` of each sentence, or by default a few of a few.
pub(super) fn render(check: &Check, epsilon: Option<f64>, worst: Option<u32>) -> String {
    let sum =
        |count: fn(&SentenceCheck) -> u128| thousands(check.sentences.iter().map(count).fold(0, u128::saturating_add));
    let (about, interval) =
        check.loss_interval.map_or(("", String::new()), |ends| ("about ", format!(" (95%: {})", interval(Some(ends)))));
    let mut out = format!("loss {}{interval}, proxy ε {}\n", figure(check.loss), figure(check.proxy_epsilon));
    _ = writeln!(
        out,
        "{about}{} violated of {} groundings scored, {} skipped",
        sum(|s| s.violations),
        sum(|s| s.groundings),
        sum(|s| s.skipped)
    );
    if let Some(limit) = epsilon {
        let verdict = match gate(check, epsilon) {
            Status::Done => "passed: the proxy ε is at most",
            Status::Failed => "FAILED: the proxy ε is above",
            Status::Undecided => "undecided: draw more groundings to tell whether the proxy ε is at most",
        };
        _ = writeln!(out, "{verdict} {limit}");
    }
    _ = write!(out, "\n{}", table(check));
    let mut sentences: Vec<&SentenceCheck> =
        check.sentences.iter().filter(|s| !s.worst.is_empty() && worst != Some(0)).collect();
    if worst.is_none() {
        sentences.sort_by(|a, b| b.worst[0].loss.total_cmp(&a.worst[0].loss));
        sentences.truncate(SHOWN.0);
    }
    for sentence in sentences {
        _ = writeln!(out, "\nworst of {}: {}", printable(&sentence.name), one_line(&sentence.text));
        out += &witnesses(&sentence.worst[..sentence.worst.len().min(worst.map_or(SHOWN.1, |worst| worst as usize))]);
    }
    out
}

fn interval(ends: Option<[f64; 2]>) -> String {
    ends.map_or(String::new(), |[low, high]| format!("{} to {}", figure(low), figure(high)))
}

fn table(check: &Check) -> Table {
    let header = [
        "",
        "loss",
        "95% interval",
        "shuffled",
        "proxy ε",
        "violations",
        "groundings",
        "skipped",
        "premise holds",
        "then violated",
        "unavoidable",
    ];
    let mut table = Table::new(&header, 1);
    let any_skipped = check.sentences.iter().any(|sentence| sentence.skipped > 0);
    let mut members: rustc_hash::FxHashMap<&str, Vec<&SentenceCheck>> = Default::default();
    check.sentences.iter().for_each(|sentence| members.entry(&sentence.group).or_default().push(sentence));
    for group in &check.groups {
        let members = &members[group.name.as_str()];
        let alone = members.len() == 1 && members[0].name == group.name;
        if !alone {
            table.row([
                group.name.clone(),
                figure(group.loss),
                interval(group.loss_interval),
                String::new(),
                figure(group.proxy_epsilon),
            ]);
        }
        for sentence in members {
            let unavoidable = sentence
                .unavoidable
                .map(|bound| format!("{}{}", if bound.exact { "" } else { "≥ " }, figure(bound.violations)));
            table.row([
                format!("{}{}", if alone { "" } else { "  " }, sentence.name),
                figure(sentence.loss),
                interval(sentence.loss_interval),
                sentence.baseline.map_or(String::new(), |baseline| figure(baseline.loss)),
                figure(sentence.proxy_epsilon),
                format!("{}{}", if sentence.sampled.is_some() { "~" } else { "" }, thousands(sentence.violations)),
                thousands(sentence.groundings),
                if any_skipped { thousands(sentence.skipped) } else { String::new() },
                sentence.premise.map_or(String::new(), |premise| thousands(premise.holds)),
                sentence.premise.and_then(|premise| premise.violation_rate).map_or(String::new(), percent),
                unavoidable.unwrap_or_default(),
            ]);
        }
    }
    table
}

/// A rule on one line of bounded length.
pub(super) fn one_line(text: &str) -> String {
    let line = printable(&text.split_whitespace().collect::<Vec<_>>().join(" "));
    line.char_indices().nth(120).map_or_else(|| line.clone(), |(end, _)| format!("{} …", &line[..end]))
}

pub(super) fn witnesses(witnesses: &[Witness]) -> String {
    let mut out = String::new();
    for witness in witnesses {
        let bindings: Vec<String> =
            witness.bindings.iter().map(|(variable, object)| format!("{variable} = {object}")).collect();
        let mut atoms: Vec<String> = witness.atoms.iter().map(|(atom, p)| format!("{atom} {}", belief(*p))).collect();
        atoms.extend((witness.more_atoms > 0).then(|| format!("and {} more", thousands(witness.more_atoms as u128))));
        let p = match witness.loss {
            loss if loss > 700.0 && loss.is_finite() => format!("e^-{}", figure(loss)),
            loss if loss < 1e-4 => format!("1 - {}", figure(loss)),
            _ => belief(witness.probability),
        };
        let at = if bindings.is_empty() { String::new() } else { format!(" at {}", printable(&bindings.join(", "))) };
        _ = writeln!(out, "  p = {p}{at}");
        if !atoms.is_empty() {
            _ = writeln!(out, "      {}", printable(&atoms.join("   ")));
        }
    }
    out
}
