//! `congruo merge`.

use std::path::{Path, PathBuf};

use super::gate::reporting_errors;
use super::output::{LongOutputArgs, warn};
use super::scores::render;
use super::{Status, context};
use crate::front::ci::Findings;
use crate::front::request::gate::GateArgs;
use crate::front::request::values::probability;
use crate::{Error, Result, Shard};

const TITLE: &str = "merge";

/// Put together the shards that `check --shard` wrote
#[derive(clap::Args)]
pub(super) struct Args {
    /// Every shard's file
    #[arg(required = true)]
    shards: Vec<PathBuf>,

    /// Fail unless the proxy ε is at most this
    #[arg(long, value_name = "E", value_parser = probability)]
    epsilon: Option<f64>,

    #[command(flatten)]
    gate: GateArgs,

    #[command(flatten)]
    output: LongOutputArgs,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    reporting_errors(&args.gate, TITLE, || {
        let shards: Vec<Shard> = args
            .shards
            .iter()
            .map(|path| read(path))
            .collect::<Result<_>>()?;
        let check = crate::merge(shards)?.gated(&args.gate.limits(args.epsilon))?;
        args.gate.report(
            &context(TITLE),
            &Findings::of(check.gate.as_ref(), [("", &check)]),
        )?;

        args.output
            .emit(&check, || render(&check, None, args.output.all))?;
        warn(&check.notes, &check.warnings);
        Ok(check.gate.as_ref().into())
    })
}

fn read(path: &Path) -> Result<Shard> {
    let bytes = std::fs::read(path).map_err(|error| Error::io(path, &error))?;
    Shard::from_json(&String::from_utf8_lossy(&bytes)).map_err(|error| error.at(path.display()))
}
