//! A gate's verdict, as an exit status and in words.

use super::Status;
use crate::Result;
use crate::front::request::gate::GateArgs;
use crate::gate::{Figure, Gate, Outcome};

/// Runs a command that may be a gate. If it ends in an error, its reports for CI say so.
pub(super) fn reporting_errors(
    gate: &GateArgs,
    title: &str,
    command: impl FnOnce() -> Result<Status>,
) -> Result<Status> {
    command().inspect_err(|error| gate.report_error(title, &error.to_string()))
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
    match gate {
        Some(gate) if all => format!("{gate:#}\n"),
        Some(gate) => format!("{gate}\n"),
        None => String::new(),
    }
}

/// For a command that has already said how its `own` limit came out: what is left to say.
pub(super) fn further(gate: Option<&Gate>, own: Figure, all: bool) -> String {
    let Some(gate) = gate else {
        return String::new();
    };
    // The headline of a comparison does not say why it is undecided.
    let is_explained = own != Figure::Loss || gate.outcome != Outcome::Undecided;
    if is_explained && gate.trials.iter().all(|trial| trial.figure == own) {
        let untested = gate.left_untested(if all { usize::MAX } else { 10 });
        return untested.iter().map(|line| format!("  {line}\n")).collect();
    }
    verdict(Some(gate), all)
}
