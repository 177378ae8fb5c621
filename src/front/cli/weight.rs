//! `congruo weight`.

use std::fmt::Write;

use super::Status;
use super::args::{TheoryArgs, probability, seconds};
use super::data::DataArgs;
use super::gate::{GateArgs, further};
use super::output::{OutputArgs, warn};
use crate::Result;
use crate::base::text::{figure, range, thousands};
use crate::data::io::write_atomically;
use crate::data::io::{Content, Destination};
use crate::front::ci::{Findings, Reports};
use crate::gate::{Figure, Limits};
use crate::tasks::weight::{Dimacs, Method, Verdict, Weight, WeightOptions, weight};

/// Find the true ε: the probability that a world drawn from the beliefs breaks the theory anywhere
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    theory: TheoryArgs,

    /// The beliefs: arrays, tables, a folder, NAME=file for one relation, or - for standard input
    #[arg(required = true)]
    data: Vec<String>,

    #[command(flatten)]
    counting: CountingArgs,

    /// Seed the estimate
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,

    /// Also write the ground theory and its weights to a file, as weighted DIMACS
    #[arg(long, value_name = "FILE", value_parser = Content::Dimacs)]
    dimacs: Option<Destination>,

    #[command(flatten)]
    gate: GateArgs,
    #[command(flatten)]
    reading: DataArgs,

    #[command(flatten)]
    output: OutputArgs,
}

#[derive(clap::Args)]
pub(super) struct CountingArgs {
    /// Exit with 1 if the true ε is above this, and with 3 if the budget cannot tell
    #[arg(long, value_name = "E", value_parser = probability)]
    pub epsilon: Option<f64>,

    /// Settle for bounds on the true ε if it cannot be counted in this time
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    #[arg(default_value_t = WeightOptions::default().budget.as_secs_f64())]
    budget: f64,
}

impl CountingArgs {
    pub fn options(&self, seed: u64, limits: Limits) -> WeightOptions {
        let budget = super::args::duration(self.budget);
        WeightOptions { budget, epsilon: self.epsilon, limits, seed, monitor: None }
    }
}

pub(super) fn run(args: &Args) -> Result<Status> {
    args.gate.run(&args.theory.theory, |reports| weigh(args, reports))
}

fn weigh(args: &Args, reports: &Reports) -> Result<Status> {
    let theories = args.theory.load()?;
    let (beliefs, chosen) = (args.reading.read(&theories, &args.data)?, theories.chosen);
    if let Some(path) = &args.dimacs {
        let dimacs = Dimacs::new(&chosen, &beliefs, None)?;
        write_atomically(path, |file| write!(file, "{dimacs}"))?;
    }
    let found = weight(&chosen, &beliefs, &args.counting.options(args.seed, args.gate.limits(None)))?;
    let gate = found.gate.as_ref();
    reports.write(&args.theory.theory, &Findings::of_weight(&found))?;
    args.output.emit(&found, || {
        render(&found) + &verdict(found.verdict, args.counting.epsilon) + &further(gate, Figure::Epsilon, args.gate.all)
    })?;
    warn(&found.notes, &found.warnings);
    Ok(gate.into())
}

/// The gate's line, if there is a gate.
pub(super) fn verdict(verdict: Option<Verdict>, threshold: Option<f64>) -> String {
    let Some((verdict, threshold)) = verdict.zip(threshold) else { return String::new() };
    let words = match verdict {
        Verdict::Proved => "proved: the true ε is at most",
        Verdict::Refuted => "REFUTED: the true ε is above",
        Verdict::Undecided => "undecided: a larger --budget may tell whether the true ε is at most",
    };
    format!("{words} {threshold:?}\n")
}

fn render(found: &Weight) -> String {
    let kind = if found.method == Method::Exact { "exact" } else { "bounded" };
    let mut out = format!("{kind}: true ε {}, ln Γ {}\n", range(found.epsilon_bounds), range(found.ln_weight_bounds));
    if let Some(estimate) = found.estimate {
        let (epsilon, interval) = (figure(estimate.epsilon), range(estimate.interval));
        _ = writeln!(
            out,
            "estimated: ε {epsilon} (95%: {interval}), from {} worlds",
            thousands(estimate.samples.into())
        );
    }
    out
}
