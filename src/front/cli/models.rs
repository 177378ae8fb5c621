//! `congruo models`.

use super::args::TheoryArgs;
use super::data::GivenArgs;
use super::output::{OutputArgs, complain, warn};
use super::{Status, context};
use crate::front::request::questions::ModelsRequest;
use crate::{Error, Result};

/// Count a theory's solutions exactly, and draw some at random as test data
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    theory: TheoryArgs,

    #[command(flatten)]
    request: ModelsRequest,

    #[command(flatten)]
    given: GivenArgs,

    #[command(flatten)]
    output: OutputArgs,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    if args.request.draw.is_some() && args.request.out.is_none() {
        return Err(Error::usage("--draw needs a folder to write to").help("add --out FOLDER"));
    }

    let theories = args.theory.load()?;
    let facts = args.given.read(&theories.whole)?;
    let found = args
        .request
        .run(&theories.chosen, facts, &context(&args.theory.theory))?;

    let count = Some(&*found.count).filter(|count| !count.is_empty());
    args.output
        .emit(&found, || format!("{}\n", count.unwrap_or("not counted")))?;
    warn(&found.notes, theories.chosen.warnings());
    if found.drawn.len() < args.request.draw.unwrap_or(0) {
        complain(
            "warning",
            "there is no solution to draw, so nothing was written",
        );
        return Ok(Status::Failed);
    }
    Ok(Status::Done)
}
