//! `congruo transfer`.

use std::path::PathBuf;

use super::run::{RunArgs, side};
use crate::Result;
use crate::neural::{BlockStacks, Dataset, Ordinal, TrainOptions, transfer};

/// Freeze a model's relation decoders, learn a new domain from one relation, and test the others
#[derive(clap::Args)]
#[command(
    after_help = "Defaults: --steps 2400 --beta 0.0001 --lambda 10 --ratio 16 --warm-up 300 (0 \
                  with --facts) --patience 120"
)]
pub(in crate::cli) struct Args {
    /// A checkpoint from `congruo train`, or the shipped digits-dc or digits-nn
    #[arg(value_name = "FILE")]
    source: PathBuf,

    /// The relations that steer the training: of G, E, L, S and P, or of --facts [default: S, or
    /// all that have facts]
    #[arg(long, value_name = "RELATION,...", value_delimiter = ',')]
    guide: Vec<String>,

    /// The side of the images: 64 suits a CPU, and the paper has 128
    #[arg(long, value_name = "28|64|128", value_parser = side, default_value_t = 64, conflicts_with = "mnist")]
    size: usize,

    /// Render this many BlockStacks images
    #[arg(long, value_name = "N", default_value_t = BlockStacks::default().count, group = "domain")]
    count: usize,

    /// In place of BlockStacks: a folder of images, with a labels.csv of `file,label`
    #[arg(long, value_name = "DIR", group = "domain")]
    images: Option<PathBuf>,

    /// In place of BlockStacks: a folder with the four IDX files of MNIST or Fashion-MNIST
    #[arg(long, value_name = "DIR", group = "domain")]
    mnist: Option<PathBuf>,

    #[command(flatten)]
    run: RunArgs,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let source = super::load(&args.source)?;
    let (mut defaults, mut facts) = (TrainOptions::target(), args.run.facts(Some(&source))?);
    if facts.is_some() {
        // The warm-up serves isSuccessor. True pairs alone would make one heap of categories.
        defaults.settings.warm_up = 0;
    }
    if !args.guide.is_empty() {
        facts = facts
            .map(|facts| facts.guided_by(&args.guide))
            .transpose()?;
        if facts.is_none() && source.report().settings.signature.is_none() {
            defaults.settings.guides = args
                .guide
                .iter()
                .map(|name| name.parse::<Ordinal>())
                .collect::<Result<_>>()?;
        }
    }
    let options = TrainOptions {
        facts,
        ..args.run.options(defaults)?
    };
    let data = match (&args.images, &args.mnist) {
        (Some(folder), _) => super::run::folder(folder, args.size, &options)?,
        (None, Some(folder)) => Dataset::idx(folder)?,
        (None, None) => BlockStacks {
            count: args.count,
            ..BlockStacks::default()
        }
        .dataset(args.size)?,
    };
    args.run.follow(options, |options, progress| {
        transfer(&source, &data, options, progress)
    })
}
