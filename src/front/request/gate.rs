//! The limits of a gate, and its reports for CI.

use super::Context;
use super::values::{count, share};
use crate::Result;
use crate::data::io::{Content, Destination};
use crate::front::ci::{Findings, Reports};
use crate::gate::Limits;

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
pub(crate) struct GateArgs {
    /// Fail if a sentence has more violations than this
    #[arg(long, value_name = "N", value_parser = count)]
    max_violations: Option<u64>,

    /// Fail if a sentence is violated in more than this share of the groundings where its premise
    /// holds
    #[arg(long, value_name = "SHARE", value_parser = share)]
    max_broken: Option<f64>,

    /// Fail if a sentence has more groundings than this whose beliefs contradict it, however their
    /// atoms depend on each other
    #[arg(long, value_name = "N", value_parser = count)]
    max_incoherent: Option<u64>,

    /// Fail if less than this share of a sentence's groundings is scored, the rest being skipped
    #[arg(long, value_name = "SHARE", value_parser = share)]
    min_coverage: Option<f64>,

    /// Make an error of any warning, of a sentence that nothing tests, and of a relation that the
    /// data lacks
    #[arg(long)]
    strict: bool,

    /// Also write the verdict as JUnit XML, with a test for each limit
    #[arg(long, value_name = "FILE", value_parser = Content::Junit, help_heading = "Output")]
    junit: Option<Destination>,

    /// Also write a summary in Markdown
    #[arg(long, value_name = "FILE", value_parser = Content::Markdown, help_heading = "Output")]
    markdown: Option<Destination>,
}

impl GateArgs {
    /// `epsilon` is the limit on the proxy ε.
    pub fn limits(&self, epsilon: Option<f64>) -> Limits {
        let Self {
            max_violations,
            max_broken,
            max_incoherent,
            min_coverage,
            strict,
            ..
        } = *self;
        Limits {
            epsilon,
            max_violations,
            max_broken,
            max_incoherent,
            min_coverage,
            strict,
        }
    }

    /// Writes the reports that were asked for.
    pub fn report(&self, context: &Context, findings: &Findings<'_>) -> Result<()> {
        self.reports().write(&context.title, findings)
    }

    /// Writes an error into them, so that no report of an earlier run stands for this one. A front
    /// end calls it for any error from the start of reading on.
    pub fn report_error(&self, title: &str, message: &str) {
        self.reports().write_error(title, message);
    }

    fn reports(&self) -> Reports<'_> {
        Reports {
            junit: self.junit.as_deref(),
            markdown: self.markdown.as_deref(),
        }
    }
}
