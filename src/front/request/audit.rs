//! `audit`.

use super::gate::GateArgs;
use super::reading::{FileArgs, RowArgs};
use super::values::{pair, share};
use super::{Context, write_text};
use crate::Result;
use crate::audit::{Audit, AuditOptions};
use crate::data::io::{Content, Destination, ReadOptions, Source};
use crate::front::ci::Findings;
use crate::front::page;

#[derive(clap::Args)]
pub(crate) struct AuditRequest {
    /// The column that names the judges [default: `judge` or `annotator`, or else each file is one]
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,

    /// The column that names the question [default: `question_id`, `instruction` or the like]
    #[arg(long, value_name = "COLUMN")]
    question: Option<String>,

    /// Take the scores' intervals from this many resamples of the questions, and not from the
    /// sandwich estimator
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    bootstrap: usize,

    /// Seed the resamples, and the estimate of the intervals past 2,000 answers
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,

    #[command(flatten)]
    log: LogArgs,

    /// Fail if more than this share of the pairs change their verdict with their order
    #[arg(long, value_name = "SHARE", value_parser = share, help_heading = "Limits")]
    max_swaps: Option<f64>,

    /// Fail if more than this share of the triangles are cycles
    #[arg(long, value_name = "SHARE", value_parser = share, help_heading = "Limits")]
    max_cycles: Option<f64>,

    /// Fail if the first position's share of the wins is further than this from a half
    #[arg(long, value_name = "SHARE", value_parser = share, help_heading = "Limits")]
    max_bias: Option<f64>,

    #[command(flatten)]
    pub gate: GateArgs,

    /// Also write a page that works offline
    #[arg(long, value_name = "FILE", value_parser = Content::Page, help_heading = "Output")]
    html: Option<Destination>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Reading the data")]
struct LogArgs {
    /// The columns of the answer shown first and of the other
    #[arg(long, value_name = "FIRST,SECOND", value_delimiter = ',')]
    args: Vec<String>,

    /// The column that holds the verdict
    #[arg(long, value_name = "COLUMN")]
    outcome: Option<String>,

    /// What a verdict means for the first answer: win, tie, lose, failed or skip; or `name`, if it
    /// is the winner's name
    #[arg(long, value_name = "VERDICT=MEANING,...", value_delimiter = ',', value_parser = pair)]
    map: Vec<(String, String)>,

    #[command(flatten)]
    rows: RowArgs,

    #[command(flatten)]
    files: FileArgs,
}

impl AuditRequest {
    pub fn run(&self, logs: Vec<Source<'_>>, context: &Context) -> Result<Audit> {
        let reading = ReadOptions {
            question: self.question.clone(),
            args: self.log.args.clone(),
            outcome: self.log.outcome.clone(),
            map: self.log.map.clone(),
            filter: self.log.rows.filter.clone(),
            ..self.log.files.options()
        };
        let options = AuditOptions {
            reading,
            by: self.by.clone(),
            bootstrap: self.bootstrap,
            seed: self.seed,
            max_swaps: self.max_swaps,
            max_cycles: self.max_cycles,
            max_bias: self.max_bias,
            limits: self.gate.limits(None),
            monitor: context.monitor.clone(),
        };
        let found = Audit::new(logs, &options)?;

        self.gate.report(context, &Findings::of_audit(&found))?;
        if let Some(path) = &self.html {
            write_text(path, &page::audit(&context.title, &found))?;
        }
        Ok(found)
    }
}
