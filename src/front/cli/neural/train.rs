//! `congruo train`.

use std::env;
use std::path::PathBuf;

use super::run::{RunArgs, side};
use crate::base::cache_folder;
use crate::front::cli::output::complain;
use crate::neural::{Dataset, MNIST_URL, TrainOptions, decoder, download_mnist, train};
use crate::{Error, Result};

/// Learn an autoencoder and five ordinal relations, or with --facts a theory's own, on MNIST or on
/// images of your own
#[derive(clap::Args)]
#[command(after_help = "\
Defaults: --steps 4000 --beta 12 --lambda 1000 --ratio 10 --warm-up 0 --patience 30

Without --mnist or --images, MNIST is downloaded once into your cache. CONGRUO_CACHE names another \
                        cache, and CONGRUO_MNIST_URL another mirror.")]
pub(in crate::cli) struct Args {
    /// The relation decoder: dc, nn, ntn, transr, hole, rotation, cycle or partition (ntn:K has K
    /// slices)
    #[arg(long, value_name = "NAME", default_value = "dc")]
    decoder: String,

    /// A folder with the four IDX files of MNIST or Fashion-MNIST
    #[arg(long, value_name = "DIR")]
    mnist: Option<PathBuf>,

    /// A folder of images, with a labels.csv of `file,label`
    #[arg(long, value_name = "DIR", conflicts_with = "mnist")]
    images: Option<PathBuf>,

    /// Stretch those images to this side: grey at 28, else in colour [default: 64]
    #[arg(long, value_name = "28|64|128", value_parser = side, requires = "images", conflicts_with = "mnist")]
    size: Option<usize>,

    #[command(flatten)]
    run: RunArgs,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let (decoder, options) = (
        decoder(&args.decoder)?,
        args.run.options(TrainOptions::default())?,
    );
    let options = TrainOptions {
        facts: args.run.facts(None)?,
        ..options
    };
    let data = match (&args.images, &args.mnist) {
        (Some(folder), _) => super::run::folder(folder, args.size.unwrap_or(64), &options)?,
        (None, Some(folder)) => Dataset::idx(folder)?,
        (None, None) => Dataset::idx(&cached_mnist()?)?,
    };
    args.run.follow(options, |options, progress| {
        train(&data, decoder, options, progress)
    })
}

pub(super) fn cached_mnist() -> Result<PathBuf> {
    let Some(cache) = cache_folder() else {
        return Err(Error::usage("there is no cache to keep MNIST in")
            .help("set CONGRUO_CACHE, or pass --mnist"));
    };
    let (folder, url) = (cache.join("mnist"), env::var("CONGRUO_MNIST_URL"));
    let fetching =
        |url: &str| complain("note", &format!("fetching {url} into {}", folder.display()));
    download_mnist(url.as_deref().unwrap_or(MNIST_URL), &folder, fetching)?;
    Ok(folder)
}
