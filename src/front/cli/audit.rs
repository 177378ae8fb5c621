//! `congruo audit`.

use std::fmt::Write;
use std::path::PathBuf;

use super::Status;
use super::args::share;
use super::data::{FileArgs, pair};
use super::gate::{GateArgs, verdict};
use super::output::{OutputArgs, Table, warn, write};
use super::progress;
use crate::Result;
use crate::audit::{Audit, AuditOptions, JudgeAudit, audit};
use crate::base::text::printable;
use crate::data::io::ReadOptions;
use crate::front::ci::Findings;
use crate::front::{judges, page};

/// Unless all are asked for, so many judges are shown in full, and so many places of a ranking.
const SHOWN: (usize, usize) = (8, 25);

/// Audit pairwise judges: position bias, cycles, the ranking that they imply, and their agreement
#[derive(clap::Args)]
pub(super) struct Args {
    /// Logs of verdicts: Chatbot Arena, MT-Bench, AlpacaEval, Arena-Hard, JudgeBench, or any table with columns such as left,right,winner
    #[arg(required = true)]
    files: Vec<String>,
    /// The column that names the judges [default: `judge` or `annotator`, or else each file is one]
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,
    /// The column that names the question [default: `question_id`, `instruction` or the like]
    #[arg(long, value_name = "COLUMN")]
    question: Option<String>,
    /// Take the scores' intervals from N resamples of the questions, and not from the sandwich estimator
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    bootstrap: usize,
    /// Seed the resamples, and the estimate of the intervals past 2,000 answers
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// The columns of the answer shown first and of the other
    #[arg(long, value_name = "FIRST,SECOND", value_delimiter = ',', help_heading = "Reading the files")]
    args: Vec<String>,
    /// The column that holds the verdict
    #[arg(long, value_name = "COLUMN", help_heading = "Reading the files")]
    outcome: Option<String>,
    /// What a verdict means for the first answer: win, tie, lose, failed or skip; or `name`, if it is the winner's name
    #[arg(long, value_name = "VERDICT=MEANING,...", value_delimiter = ',', value_parser = pair, help_heading = "Reading the files")]
    map: Vec<(String, String)>,
    /// Read only the rows that have this value in this column
    #[arg(long = "where", value_name = "COLUMN=VALUE", value_parser = pair, help_heading = "Reading the files")]
    filter: Vec<(String, String)>,
    #[command(flatten)]
    reading: FileArgs,
    /// Exit with 1 if more than this share of the pairs change their verdict with their order
    #[arg(long, value_name = "SHARE", value_parser = share, help_heading = "Limits")]
    max_swaps: Option<f64>,
    /// Exit with 1 if more than this share of the triangles are cycles
    #[arg(long, value_name = "SHARE", value_parser = share, help_heading = "Limits")]
    max_cycles: Option<f64>,
    /// Exit with 1 if the first position's share of the wins is further than this from a half
    #[arg(long, value_name = "SHARE", value_parser = share, help_heading = "Limits")]
    max_bias: Option<f64>,
    #[command(flatten)]
    gate: GateArgs,
    #[command(flatten)]
    output: OutputArgs,
    /// Also write a page that works offline
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    html: Option<PathBuf>,
}

impl Args {
    fn options(&self) -> AuditOptions {
        let Self { bootstrap, seed, max_swaps, max_cycles, max_bias, .. } = *self;

        let reading = ReadOptions {
            question: self.question.clone(),
            args: self.args.clone(),
            outcome: self.outcome.clone(),
            map: self.map.clone(),
            filter: self.filter.clone(),
            ..self.reading.options()
        };
        let (by, limits, monitor) = (self.by.clone(), self.gate.limits(None), progress::monitor());
        AuditOptions { reading, by, bootstrap, seed, max_swaps, max_cycles, max_bias, limits, monitor }
    }
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let title = args.files.join(", ");
    args.gate.run(&title, |reports| {
        let found = audit(&args.files, &args.options())?;
        reports.write(&title, &Findings::of_audit(&found))?;
        if let Some(path) = &args.html {
            write(path, &page::audit(&title, &found))?;
        }
        args.output.emit(&found, || render(&found, args.gate.all))?;
        warn(&found.notes, &found.warnings);
        Ok(found.gate.as_ref().into())
    })
}

fn table(rows: judges::Rows, text_columns: usize) -> Table {
    let mut table = Table::new(&rows[0].iter().map(String::as_str).collect::<Vec<_>>(), text_columns);
    rows[1..].iter().for_each(|row| table.row(row));
    table
}

fn render(audit: &Audit, all: bool) -> String {
    let (judges, places) = if all { (usize::MAX, usize::MAX) } else { SHOWN };
    let mut out = verdict(audit.gate.as_ref(), all) + &printable(&judges::headline(audit)) + "\n";
    if audit.judges.len() > 1 {
        _ = write!(out, "\n{}", table(judges::overview(audit, places.saturating_mul(2)), 1));
    }
    if audit.judges.len() > judges {
        out += "\n--all prints each judge in full, and --where chooses one.\n";
        return out;
    }
    audit.judges.iter().for_each(|judge| out += &one(judge, places));
    if !audit.agreement.is_empty() {
        _ = write!(out, "\n== Agreement ==\n{}", table(judges::agreement(audit, usize::MAX), 2));
    }
    out
}

fn one(judge: &JudgeAudit, places: usize) -> String {
    let mut out =
        format!("\n== {}: {} ==\n{}", printable(&judge.name), judges::counts(judge), table(judges::rates(judge), 1));
    judges::circles(judge).iter().for_each(|line| _ = writeln!(out, "  {}", printable(line)));
    if !judge.ranking.is_empty() {
        _ = write!(out, "\n{}", table(judges::ranking(judge, places), 1));
    }
    judges::remarks(judge, places).iter().for_each(|line| _ = writeln!(out, "{}", printable(line)));
    judge.commands.iter().for_each(|commands| _ = writeln!(out, "The counts come from: {}", printable(&commands.all)));
    out
}
