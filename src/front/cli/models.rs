//! `congruo models`.

use std::path::PathBuf;

use super::Status;
use super::args::{Size, TheoryArgs, duration, seconds, size, sizes};
use super::data::GivenArgs;
use super::output::{OutputArgs, complain, warn};
use crate::models::{ModelsOptions, models};
use crate::{Error, Result};

/// Count a theory's models exactly, and draw some with equal chances as test data
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    theory: TheoryArgs,
    /// Give every open sort N objects, or with SORT=N one sort (repeat it for several) [default: 3]
    #[arg(long, value_name = "[SORT=]N", value_parser = size)]
    size: Vec<Size>,
    /// Draw this many models, with replacement
    #[arg(long, value_name = "K", requires = "out")]
    draw: Option<usize>,
    /// Write each to a file in this folder: model-1.csv, model-2.csv and so on
    #[arg(long, value_name = "FOLDER", requires = "draw")]
    out: Option<PathBuf>,
    /// Seed the draws
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// Give up after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value_t = ModelsOptions::default().budget.as_secs_f64())]
    budget: f64,
    #[command(flatten)]
    given: GivenArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let (theories, (size, sizes), draw) = (args.theory.load()?, sizes(&args.size), args.draw.unwrap_or(0));
    let (size, facts) = (size.unwrap_or(ModelsOptions::default().size), args.given.read(&theories.whole)?);
    let options =
        ModelsOptions { size, sizes, facts, draw, seed: args.seed, budget: duration(args.budget), monitor: None };
    let found = models(&theories.chosen, &options)?;
    if let Some(folder) = args.out.as_ref().filter(|_| !found.drawn.is_empty()) {
        std::fs::create_dir_all(folder).map_err(|cause| Error::io(folder, &cause))?;
        let width = draw.to_string().len();
        found
            .drawn
            .iter()
            .zip(1..)
            .try_for_each(|(model, number)| model.save(folder.join(format!("model-{number:0width$}.csv"))).map(drop))?;
    }
    args.output.emit(&found, || format!("{}\n", found.count))?;
    warn(&found.notes, theories.chosen.warnings());
    if found.drawn.len() < draw {
        complain("warning", "there is no model to draw, so nothing was written");
        return Ok(Status::Failed);
    }
    Ok(Status::Done)
}
