//! The flags of a gate, which `check`, `weight`, `coherence`, `compare` and `merge` share.

use super::Status;
use super::args::{count, share};
use crate::Result;
use crate::data::io::{Content, Destination};
use crate::front::ci::Reports;
use crate::gate::{Figure, Gate, Limits, Outcome};

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
pub(super) struct GateArgs {
    /// Exit with 1 if a sentence has more violations than this
    #[arg(long, value_name = "N", value_parser = count)]
    max_violations: Option<u64>,
    /// Exit with 1 if a sentence is violated in more than this share of the groundings where its premise holds
    #[arg(long, value_name = "SHARE", value_parser = share)]
    max_broken: Option<f64>,
    /// Exit with 1 if less than this share of a sentence's groundings is scored, the rest being skipped
    #[arg(long, value_name = "SHARE", value_parser = share)]
    min_coverage: Option<f64>,
    /// Exit with 2 on any warning, on a sentence that nothing tests, and on a relation that the data lacks
    #[arg(long)]
    strict: bool,
    /// Also write the verdict as JUnit XML, with a test for each limit
    #[arg(long, value_name = "FILE", help_heading = "Output", value_parser = Content::Junit)]
    junit: Option<Destination>,
    /// Also write a summary in Markdown
    #[arg(long, value_name = "FILE", help_heading = "Output", value_parser = Content::Markdown)]
    markdown: Option<Destination>,
    /// Print every sentence of a large theory, and not only the worst
    #[arg(long, help_heading = "Output")]
    pub all: bool,
}

impl GateArgs {
    /// `epsilon` is the limit on the proxy ε.
    pub fn limits(&self, epsilon: Option<f64>) -> Limits {
        let Self { max_violations, max_broken, min_coverage, strict, .. } = *self;
        Limits { epsilon, max_violations, max_broken, min_coverage, strict }
    }

    /// Runs a command, which writes its reports. If it fails they say so.
    pub fn run(&self, title: &str, command: impl FnOnce(&Reports) -> Result<Status>) -> Result<Status> {
        let path = |destination: &Option<Destination>| destination.as_ref().map(|own| own.path.clone());
        let reports = Reports { junit: path(&self.junit), markdown: path(&self.markdown) };
        reports.noting(title, command(&reports))
    }
}

impl From<Option<&Gate>> for Status {
    fn from(gate: Option<&Gate>) -> Self {
        match gate.map(|gate| gate.outcome) {
            Some(Outcome::Failed) => Self::Failed,
            Some(Outcome::Undecided) => Self::Undecided,
            Some(Outcome::Passed) | None => Self::Done,
        }
    }
}

pub(super) fn verdict(gate: Option<&Gate>, all: bool) -> String {
    gate.map_or(String::new(), |gate| if all { format!("{gate:#}\n") } else { format!("{gate}\n") })
}

/// For a command that has already said how its `own` limit came out: the verdict, if there are others.
pub(super) fn further(gate: Option<&Gate>, own: Figure, all: bool) -> String {
    match gate {
        Some(gate)
            if gate.trials.iter().all(|trial| trial.figure == own)
                && (own != Figure::Loss || gate.outcome != Outcome::Undecided) =>
        {
            gate.left_untested(if all { usize::MAX } else { 10 }).iter().map(|line| format!("  {line}\n")).collect()
        }
        gate => verdict(gate, all),
    }
}
