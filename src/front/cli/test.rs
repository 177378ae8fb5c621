//! `congruo test`.

use std::fmt::Write;

use super::Status;
use super::args::{duration, seconds};
use super::output::{OutputArgs, warn};
use crate::base::text::printable;
use crate::expectations::{TestOptions, Tests, test};
use crate::{Result, Theory};

/// Run the tests that are written beside a theory's rules
#[derive(clap::Args)]
pub(super) struct Args {
    /// A .thy file, or the name of a shipped theory
    theory: String,
    /// Run just the tests whose names contain this
    filter: Option<String>,
    /// Give up on a test after this long. The exit status is then 3, unless another fails
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value_t = TestOptions::default().budget.as_secs_f64())]
    budget: f64,
    #[command(flatten)]
    output: OutputArgs,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let theory = Theory::resolve(&args.theory)?;
    let found = test(
        &theory,
        &TestOptions { filter: args.filter.clone().unwrap_or_default(), budget: duration(args.budget), monitor: None },
    )?;
    args.output.emit(&found, || text(&found))?;
    warn(&[], theory.warnings());
    Ok(found.passed.into())
}

fn text(found: &Tests) -> String {
    let mut text = String::new();
    for test in &found.tests {
        let (name, words) = (printable(&test.name), printable(&test.found));
        _ = match test.passed {
            Some(true) => writeln!(text, "ok         {name}"),
            Some(false) => writeln!(text, "FAILED     {name} ({}): {words}", test.place),
            None => writeln!(text, "undecided  {name} ({}): {words}", test.place),
        };
    }
    let [passed, failed, undecided] =
        [Some(true), Some(false), None].map(|outcome| found.tests.iter().filter(|test| test.passed == outcome).count());
    text + &format!(
        "\n{passed} passed, {failed} failed{}\n",
        if undecided > 0 { format!(", {undecided} undecided") } else { String::new() }
    )
}
