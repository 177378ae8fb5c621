//! `congruo suggest`.

use super::data::sources;
use super::output::{OutputArgs, warn};
use super::{Status, context};
use crate::Result;
use crate::front::request::rules::SuggestRequest;

/// Print a theory of the rules that some facts obey, with the support and confidence of each
#[derive(clap::Args)]
pub(super) struct Args {
    /// Tables or arrays, as `check` reads them; NAME=FILE for one relation. What is not listed is
    /// false
    #[arg(required = true)]
    data: Vec<String>,

    #[command(flatten)]
    request: SuggestRequest,

    #[command(flatten)]
    output: OutputArgs,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let found = args
        .request
        .run(sources(&args.data), &context(&args.data.join(", ")))?;
    args.output
        .emit_theory(&found, &found.text, args.request.out.is_some())?;
    warn(&found.notes, &[]);
    Ok(Status::Done)
}
