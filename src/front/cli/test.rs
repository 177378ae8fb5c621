//! `congruo test`.

use std::fmt::Write;

use super::output::{OutputArgs, warn};
use super::{Status, context};
use crate::base::text::printable;
use crate::expectations::Tests;
use crate::front::request::questions::TestRequest;
use crate::{Result, Theory};

/// Run the tests that are written beside a theory's rules
#[derive(clap::Args)]
pub(super) struct Args {
    /// A .thy file, or the name of a shipped theory
    theory: String,

    #[command(flatten)]
    request: TestRequest,

    #[command(flatten)]
    output: OutputArgs,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let theory = Theory::resolve(&args.theory)?;
    let found = args.request.run(&theory, &context(&args.theory))?;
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
    let [passed, failed, undecided] = [Some(true), Some(false), None].map(|outcome| {
        found
            .tests
            .iter()
            .filter(|test| test.passed == outcome)
            .count()
    });
    text + &format!(
        "\n{passed} passed, {failed} failed{}\n",
        if undecided > 0 {
            format!(", {undecided} undecided")
        } else {
            String::new()
        }
    )
}
