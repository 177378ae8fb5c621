//! `congruo weight`.

use std::fmt::Write;

use super::args::TheoryArgs;
use super::data::DataArgs;
use super::gate::{further, reporting_errors};
use super::output::{LongOutputArgs, warn};
use super::{Status, context};
use crate::Result;
use crate::base::text::{figure, range, thousands};
use crate::front::request::weight::WeightRequest;
use crate::gate::Figure;
use crate::weight::{Method, Verdict, Weight};

/// Find the true ε: the probability that a world drawn from the beliefs breaks the theory anywhere
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    theory: TheoryArgs,

    /// The beliefs, as for `check`
    #[arg(required = true)]
    data: Vec<String>,

    #[command(flatten)]
    request: WeightRequest,

    #[command(flatten)]
    reading: DataArgs,

    #[command(flatten)]
    output: LongOutputArgs,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    reporting_errors(&args.request.gate, &args.theory.theory, || {
        let theories = args.theory.load()?;
        let beliefs = args.reading.read(&theories, &args.data)?;
        let found = args
            .request
            .run(&theories.chosen, &beliefs, &context(&args.theory.theory))?;

        args.output.emit(&found, || {
            let other_limits = further(found.gate.as_ref(), Figure::Epsilon, args.output.all);
            render(&found) + &verdict(found.verdict, args.request.counting.epsilon) + &other_limits
        })?;
        warn(&found.notes, &found.warnings);
        Ok(found.gate.as_ref().into())
    })
}

/// The gate's line, if there is a gate.
pub(super) fn verdict(verdict: Option<Verdict>, threshold: Option<f64>) -> String {
    let Some((verdict, threshold)) = verdict.zip(threshold) else {
        return String::new();
    };
    let words = match verdict {
        Verdict::Proved => "proved: the true ε is at most",
        Verdict::Refuted => "REFUTED: the true ε is above",
        Verdict::Undecided => "undecided: a larger --budget may tell whether the true ε is at most",
    };
    format!("{words} {threshold:?}\n")
}

fn render(found: &Weight) -> String {
    let kind = if found.method == Method::Exact {
        "exact"
    } else {
        "bounded"
    };
    let mut out = format!(
        "{kind}: true ε {}, ln Γ {}\n",
        range(found.epsilon_bounds),
        range(found.ln_weight_bounds)
    );
    if let Some(estimate) = found.estimate {
        let (epsilon, interval) = (figure(estimate.epsilon), range(estimate.interval));
        _ = writeln!(
            out,
            "estimated: ε {epsilon} (95%: {interval}), from {} worlds",
            thousands(estimate.samples.into())
        );
    }
    out + &found.inference.map(method).unwrap_or_default()
}

/// The line that says how a result was found.
pub(super) fn method(inference: crate::Inference) -> String {
    format!("Method: {inference}.\n")
}
