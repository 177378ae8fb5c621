//! `congruo check`.

use super::args::{Theories, TheoryArgs};
use super::data::{DataArgs, Decoding};
use super::gate::{reporting_errors, verdict};
use super::output::{LongOutputArgs, warn};
use super::scores::render;
use super::slices::summary;
use super::{Status, context};
use crate::base::text::printable;
use crate::front::request::check::{CheckRequest, SplitCheck};
use crate::front::request::reading::Layout;
use crate::{Check, Result};

/// With more parts than this, `--by` prints only its summary.
const PARTS_SHOWN: usize = 12;

/// Score a model's beliefs against a theory: the loss, the violations and the worst groundings
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    theory: TheoryArgs,

    /// The beliefs: arrays, tables, a folder, an ONNX decoder, NAME=file for one relation, or - for
    /// standard input
    #[arg(required = true)]
    data: Vec<String>,

    /// Report apart for each value of this column, such as each judge
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,

    /// Do part I of N and print it as JSON, for `congruo merge`
    #[arg(long, value_name = "I/N", value_parser = shard, conflicts_with_all = ["by", "sample", "epsilon", "html"])]
    #[arg(conflicts_with_all = ["max_violations", "max_broken", "max_incoherent", "min_coverage", "strict", "junit", "markdown"])]
    shard: Option<(u64, u64)>,

    #[command(flatten)]
    request: CheckRequest,

    #[command(flatten)]
    reading: DataArgs,

    #[command(flatten)]
    output: LongOutputArgs,
}

fn shard(text: &str) -> Result<(u64, u64), &'static str> {
    let parts = text
        .split_once('/')
        .and_then(|(index, count)| index.parse().ok().zip(count.parse().ok()));
    parts
        .filter(|&(index, count)| (1..=count).contains(&index))
        .ok_or("give I/N, with I from 1 to N")
}

pub(super) fn run(args: &Args) -> Result<Status> {
    reporting_errors(&args.request.gate, &args.theory.theory, || {
        let theories = args.theory.load()?;
        match (&args.by, args.shard) {
            (Some(by), _) => run_split(args, &theories, by),
            (None, Some((number, count))) => run_shard(args, &theories, number, count),
            (None, None) => run_whole(args, &theories),
        }
    })
}

fn run_whole(args: &Args, theories: &Theories) -> Result<Status> {
    let check = score(args, theories)?;
    args.output.emit(&check, || {
        render(&check, args.request.scoring.worst, args.output.all)
    })?;
    warn(&check.notes, &check.warnings);
    Ok(check.gate.as_ref().into())
}

fn score(args: &Args, theories: &Theories) -> Result<Check> {
    let context = context(&args.theory.theory);
    let theory = &theories.chosen;
    if args.request.lazy_sample().is_some()
        && let Some(Decoding {
            decoder,
            embeddings,
            options,
        }) = args.reading.decoding(theories, &args.data)?
    {
        let mut check = decoder.sampled(theory, &embeddings, &options, |atoms| {
            args.request.score(theory, atoms, &context)
        })?;
        check.notes.extend_from_slice(options.facts.notes());
        return args.request.conclude(check, &context);
    }
    args.request
        .run(theory, &args.reading.read(theories, &args.data)?, &context)
}

fn run_shard(args: &Args, theories: &Theories, number: u64, count: u64) -> Result<Status> {
    let beliefs = args.reading.read(theories, &args.data)?;
    let shard = args.request.shard(
        &theories.chosen,
        &beliefs,
        number - 1,
        count,
        &context(&args.theory.theory),
    )?;
    args.output.emit(&shard, || shard.to_json() + "\n")?;
    Ok(Status::Done)
}

fn run_split(args: &Args, theories: &Theories, by: &str) -> Result<Status> {
    let structures = args.reading.read_as(
        theories,
        &args.data,
        Layout {
            by: Some(by),
            ..Layout::default()
        },
    )?;
    let split = args.request.run_split(
        &theories.chosen,
        by,
        structures,
        &context(&args.theory.theory),
    )?;
    args.output.emit(&split, || {
        render_split(&split, args.request.scoring.worst, args.output.all)
    })?;

    let placed = |pick: fn(&Check) -> &[String]| -> Vec<String> {
        let messages = split
            .parts
            .iter()
            .flat_map(|(key, check)| pick(check).iter().map(move |message| (key, message)));
        messages
            .map(|(key, message)| format!("{by} {key}: {message}"))
            .collect()
    };
    warn(
        &placed(|check| &check.notes),
        &placed(|check| &check.warnings),
    );
    Ok(split.gate.as_ref().into())
}

fn render_split(split: &SplitCheck, worst: Option<u32>, all: bool) -> String {
    let mut sections = Vec::new();
    if all || split.parts.len() <= PARTS_SHOWN {
        for (key, check) in &split.parts {
            let report = render(check, worst.or(Some(0)), all);
            sections.push(format!(
                "== {} {} ==\n{report}",
                printable(&split.by),
                printable(key)
            ));
        }
    }

    sections.push(summary(&split.by, &split.parts, all));
    if let Some(gate) = &split.gate {
        sections.push(format!("== all ==\n{}", verdict(Some(gate), all)));
    }
    sections.join("\n")
}
