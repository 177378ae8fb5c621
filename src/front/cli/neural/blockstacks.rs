//! `congruo blockstacks`.

use std::path::PathBuf;
use std::sync::Arc;

use indicatif::{ProgressBar, ProgressFinish};

use crate::base::text::{printable, thousands};
use crate::front::cli::output::print;
use crate::neural::BlockStacks;
use crate::{Error, Monitor, Result};

/// Write the BlockStacks images as PNGs, with a CSV of their splits and generating factors
#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// The folder to write, which is made if need be
    #[arg(long, value_name = "DIR")]
    out: PathBuf,

    /// How many images to render
    #[arg(long, value_name = "N", default_value_t = BlockStacks::default().count)]
    count: usize,

    /// Seed the stacks
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
}

#[derive(Debug)]
struct Counter(ProgressBar);

impl Monitor for Counter {
    fn advance(&self, _share: f64) {
        self.0.inc(1);
    }
}

pub(super) fn run(args: &Args) -> Result<()> {
    if args.out.join("labels.csv").exists() {
        return Err(Error::usage(format!(
            "{}: this folder already has a labels.csv",
            args.out.display()
        ))
        .help("name another folder, or remove that file"));
    }
    let bar = ProgressBar::new(args.count as u64).with_finish(ProgressFinish::AndClear);
    BlockStacks {
        count: args.count,
        seed: args.seed,
        monitor: Some(Arc::new(Counter(bar))),
    }
    .write(&args.out)?;
    let (count, folder) = (
        thousands(args.count as u128),
        printable(&args.out.display().to_string()),
    );
    print(&format!(
        "wrote {count} images, labels.csv and sheet.png to {folder}\n"
    ))
}
