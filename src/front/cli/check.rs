//! `congruo check`.

use serde::Serialize;

use super::args::{Theories, TheoryArgs, count, probability, seconds};
use super::data::DataArgs;
use super::gate::{GateArgs, verdict};
use super::output::{OutputArgs, warn, write};
use super::scores::render;
use super::slices::summary;
use super::{Status, progress};
use crate::base::json;
use crate::base::text::printable;
use crate::data::io::{Content, Destination};
use crate::front::ci::{Findings, Reports};
use crate::front::page;
use crate::gate::{Gate, Limits};
use crate::{Beliefs, Check, CheckOptions, Result, Shard, Theory};

/// With more parts than this, `--by` prints only its summary.
const PARTS_SHOWN: usize = 12;

/// Score a model's beliefs against a theory: the loss, the violations and the worst groundings
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    theory: TheoryArgs,

    /// The beliefs: arrays, tables, a folder, an ONNX decoder, NAME=file for one relation, or - for standard input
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
    #[arg(conflicts_with_all = ["max_violations", "max_broken", "min_coverage", "strict", "junit", "markdown"])]
    shard: Option<(u64, u64)>,

    #[command(flatten)]
    gate: GateArgs,
    #[command(flatten)]
    scoring: ScoringArgs,

    #[command(flatten)]
    reading: DataArgs,

    #[command(flatten)]
    output: OutputArgs,

    /// Also write a page that works offline
    #[arg(long, value_name = "FILE", conflicts_with = "shard", value_parser = Content::Page)]
    html: Option<Destination>,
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
    #[arg(long, value_name = "N")]
    worst: Option<u32>,

    /// Find the violation that no dependence between atoms could avoid, even if it takes long
    #[arg(long, conflicts_with = "sample")]
    unavoidable: bool,

    /// Also score the same beliefs, shuffled among their atoms
    #[arg(long, conflicts_with = "sample")]
    baseline: bool,

    /// Count violations by the objects of this sort, with intervals; `compare` then tests broken shares, paired on them
    #[arg(long, value_name = "SORT", conflicts_with = "sample")]
    cluster: Option<String>,
    /// Refuse work that is expected to take one core longer than this
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value_t = CheckOptions::default().limit)]
    limit: f64,
}

impl ScoringArgs {
    pub fn load(&self, theory: &TheoryArgs) -> Result<Theories> {
        let theories = theory.load()?;
        Ok(if self.joint { Theories { chosen: theories.chosen.joint()?, ..theories } } else { theories })
    }

    pub fn options(&self, limits: Limits) -> CheckOptions {
        let Self { columns, sample, seed, baseline, limit, .. } = *self;
        let witnesses = self.worst.map_or(CheckOptions::default().witnesses, |worst| worst as usize);
        let unavoidable = self.unavoidable.then_some(true);
        CheckOptions {
            columns,
            sample,
            seed,
            witnesses,
            unavoidable,
            baseline,
            limit,
            cluster: self.cluster.clone(),
            limits,
            monitor: progress::monitor(),
        }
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
    #[serde(skip_serializing_if = "Option::is_none")]
    gate: Option<&'a Gate>,
}

impl Args {
    fn options(&self) -> CheckOptions {
        self.scoring.options(self.gate.limits(self.epsilon))
    }
}

pub(super) fn run(args: &Args) -> Result<Status> {
    args.gate.run(&args.theory.theory, |reports| {
        let theories = args.scoring.load(&args.theory)?;
        match &args.by {
            Some(by) => split(args, &theories.chosen, by, args.reading.read_split(&theories, &args.data, by)?, reports),
            None => {
                let (theory, is_lazy) = (&theories.chosen, args.scoring.sample.is_some() && args.html.is_none());
                let Some((decoder, embeddings, options)) =
                    is_lazy.then(|| args.reading.decoder(&theories, &args.data)).transpose()?.flatten()
                else {
                    return whole(args, theory, &args.reading.read(&theories, &args.data)?, reports);
                };
                let check = decoder
                    .sampled(theory, &embeddings, &options, |atoms| Check::ungated(theory, atoms, &args.options()))?;
                warn(options.facts.notes(), &[]);
                report(args, check, reports, |_| Ok(()))
            }
        }
    })
}

fn whole(args: &Args, theory: &Theory, beliefs: &Beliefs<'_>, reports: &Reports) -> Result<Status> {
    if let Some((index, count)) = args.shard {
        let shard = crate::check_shard(theory, beliefs, &args.options(), index - 1, count)?;
        return args.output.emit(&shard, || Shard::to_json(&shard) + "\n").map(|()| Status::Done);
    }
    report(args, Check::ungated(theory, beliefs, &args.options())?, reports, |check| {
        let Some(path) = &args.html else { return Ok(()) };
        let pictures = page::Pictures::new(theory, beliefs, check, &args.options())?;
        write(path, &page::check(&args.theory.theory, check, &pictures))
    })
}

fn report(args: &Args, check: Check, reports: &Reports, draw: impl FnOnce(&Check) -> Result<()>) -> Result<Status> {
    let check = check.gated(&args.gate.limits(args.epsilon))?;
    reports.write(&args.theory.theory, &Findings::of(check.gate.as_ref(), [("", &check)]))?;
    draw(&check)?;
    args.output.emit(&check, || render(&check, args.scoring.worst, args.gate.all))?;
    warn(&check.notes, &check.warnings);
    Ok(check.gate.as_ref().into())
}

fn split(
    args: &Args,
    theory: &Theory,
    by: &str,
    structures: Vec<(String, Beliefs<'_>)>,
    reports: &Reports,
) -> Result<Status> {
    let (mut parts, mut pictures, mut gate) = (Vec::new(), Vec::new(), None::<Gate>);
    for (key, beliefs) in structures {
        let (options, name) = (args.options(), format!("{by} {key}"));
        let check = crate::check(theory, &beliefs, &options).map_err(|error| error.at(&name))?;
        pictures
            .extend(args.html.as_ref().map(|_| page::Pictures::new(theory, &beliefs, &check, &options)).transpose()?);
        check.gate.iter().for_each(|own| gate.get_or_insert_default().include(&name, own.clone()));
        parts.push((key, check));
    }
    let gate = gate.as_ref();
    reports.write(&args.theory.theory, &Findings::of(gate, parts.iter().map(|(key, check)| (key.as_str(), check))))?;
    if let Some(path) = &args.html {
        let broken = parts.iter().filter(|(_, check)| check.sentences.iter().any(|s| s.violations > 0)).count();
        let (good, headline) = match gate {
            Some(gate) => (gate.outcome.passed(), gate.headline()),
            None => (Some(broken == 0), format!("Rules are violated for {broken} of {} values of {by}", parts.len())),
        };
        let shown: Vec<_> =
            parts.iter().zip(&pictures).map(|((key, check), pictures)| (key.as_str(), check, pictures)).collect();
        let verdict = page::Verdict { good, headline, figures: Vec::new() };
        write(path, &page::several("check", &args.theory.theory, &verdict, gate, &shown, [&[], &[]]))?;
    }
    let text = |(key, check): &(String, Check)| {
        format!(
            "== {} {} ==\n{}",
            printable(by),
            printable(key),
            render(check, args.scoring.worst.or(Some(0)), args.gate.all)
        )
    };
    args.output.emit(&Split { format: json::FORMAT, by, parts: &parts, gate }, || {
        let overall = gate.map(|_| format!("== all ==\n{}", verdict(gate, args.gate.all)));
        let is_long = parts.len() > PARTS_SHOWN && !args.gate.all;
        let reports = parts.iter().filter(|_| !is_long).map(text);
        reports.chain([summary(by, &parts, args.gate.all)]).chain(overall).collect::<Vec<_>>().join("\n")
    })?;
    let placed = |pick: fn(&Check) -> &[String]| -> Vec<String> {
        parts
            .iter()
            .flat_map(|(key, check)| pick(check).iter().map(move |message| format!("{by} {key}: {message}")))
            .collect()
    };
    warn(&placed(|check| &check.notes), &placed(|check| &check.warnings));
    Ok(gate.into())
}
