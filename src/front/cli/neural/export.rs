//! `congruo export`.

use std::path::{Path, PathBuf};

use super::RegionArgs;

use crate::data::io::{Array, write_atomically, write_npz};
use crate::data::io::{Content, Destination};
use crate::neural::{Images, LATENT, Model};
use crate::tasks::regions::sample;
use crate::{DEFAULT_SORT, Error, Result};

/// Write a checkpoint's embeddings, beliefs or reconstructions, or its networks as ONNX
#[derive(clap::Args)]
pub(in crate::cli) struct Args {
    /// A checkpoint from `congruo train` or `congruo transfer`, or the shipped digits-dc or
    /// digits-nn
    #[arg(value_name = "FILE")]
    model: PathBuf,

    #[command(flatten)]
    outputs: Outputs,

    #[command(flatten)]
    region: RegionArgs,
}

#[derive(clap::Args)]
#[group(required = true)]
struct Outputs {
    /// Write the `embeddings`, `ranks` and `objects` of all the test images
    #[arg(long, value_name = "FILE.npz", value_parser = Content::Export("npz"))]
    embeddings: Option<Destination>,

    /// Write the logits of each relation over the region, and its `points`
    #[arg(long, value_name = "FILE.npz", value_parser = Content::Export("npz"))]
    beliefs: Option<Destination>,

    /// Write ten test images above their reconstructions
    #[arg(long, value_name = "FILE.png", value_parser = Content::Export("png"))]
    reconstructions: Option<Destination>,

    /// Write a copy without the test images or their names, and with at most 100 embeddings of each
    /// rank
    #[arg(long, value_name = "FILE.safetensors", value_parser = Content::Export("safetensors"))]
    shareable: Option<Destination>,

    /// Write the decoders, which give logits
    #[arg(long, value_name = "FILE.onnx", value_parser = Content::Export("onnx"))]
    decoders: Option<Destination>,

    /// Write the encoder, from pixels to embeddings
    #[arg(long, value_name = "FILE.onnx", value_parser = Content::Export("onnx"))]
    encoder: Option<Destination>,
}

pub(super) fn run(args: &Args) -> Result<()> {
    let Outputs {
        embeddings,
        beliefs,
        reconstructions,
        shareable,
        decoders,
        encoder,
    } = &args.outputs;
    let model = super::load(&args.model)?;
    if reconstructions.is_some() && model.samples().ranks().is_empty() {
        return Err(Error::usage(format!(
            "{}: this checkpoint holds no images to reconstruct",
            args.model.display()
        ))
        .help("give one that `congruo train` or `congruo transfer` wrote"));
    }

    if let Some(path) = shareable {
        model.shareable().save(path)?;
    }
    for (path, graph) in [
        (decoders, Model::decoders_as_onnx as fn(&Model) -> _),
        (encoder, Model::encoder_as_onnx),
    ] {
        if let Some(path) = path {
            let bytes = graph(&model)?;
            write_atomically(path, |out| out.write_all(&bytes))?;
        }
    }
    if let Some(path) = beliefs {
        write_beliefs(&model, &args.region, path)?;
    }
    if let Some(path) = embeddings {
        write_embeddings(&model, path)?;
    }
    if let Some(path) = reconstructions {
        Images::write_sheet(
            &[model.samples(), &model.reconstruct(model.samples())?],
            path,
        )?;
    }
    Ok(())
}

fn write_beliefs(model: &Model, region: &RegionArgs, path: &Path) -> Result<()> {
    let points = sample(model.embeddings(), LATENT, &region.options_for(model)?)?;
    let (cube, listing) = ([points.count(); 3], [points.count(), LATENT]);
    let mut arrays = vec![("points", Array::Numbers(&listing, points.values().into()))];
    for (name, arity) in model.relations() {
        arrays.push((
            name,
            Array::Numbers(
                &cube[..arity],
                model.logits_of(name, points.values())?.into(),
            ),
        ));
    }
    let names: Option<Vec<_>> = points
        .rows()
        .map(|rows| rows.iter().map(|&row| model.name(row)).collect());
    arrays.extend(
        names
            .as_deref()
            .map(|names| (DEFAULT_SORT, Array::Names(names))),
    );
    write_atomically(path, |out| write_npz(out, &arrays))
}

fn write_embeddings(model: &Model, path: &Path) -> Result<()> {
    let count = model.ranks().len();
    let ranks: Vec<f64> = model.ranks().iter().copied().map(f64::from).collect();
    let names: Vec<_> = (0..count).map(|image| model.name(image)).collect();
    let arrays = [
        (
            "embeddings",
            Array::Numbers(&[count, LATENT], model.embeddings().into()),
        ),
        ("ranks", Array::Numbers(&[count], ranks.into())),
        (DEFAULT_SORT, Array::Names(&names)),
    ];
    write_atomically(path, |out| write_npz(out, &arrays))
}
