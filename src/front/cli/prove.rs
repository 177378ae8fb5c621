//! `congruo prove`.

use std::path::PathBuf;

use super::args::{TheoryArgs, duration, probability, seconds};
use super::output::{OutputArgs, Table, warn, write};
use super::{Status, decoder};
use crate::base::text::{belief, printable};
use crate::front::page::proof::{self, Drawn, bounds, headline};
use crate::onnx::{Decoder, Embeddings};
use crate::prove::{Proof, ProveOptions, Space, Verdict, prove};
use crate::{Error, Result, Theory};

/// The witnesses of so many refuted sentences are printed.
const SHOWN_WITNESSES: usize = 3;
/// So many numbers of each point are printed.
const SHOWN_AXES: usize = 10;

/// Prove that a decoder keeps the rules at every point of a region, or find points where it does not
#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 proved, 1 refuted, 2 bad input or usage, 3 unknown.")]
pub(super) struct Args {
    #[command(flatten)]
    theory: TheoryArgs,

    /// ONNX files, NAME=FILE.onnx for one relation, or a checkpoint
    #[arg(required = true)]
    model: Vec<String>,

    /// The most that the probability of breaking a sentence may be, at any grounding
    #[arg(long, value_name = "E", value_parser = probability)]
    epsilon: f64,
    /// The region is this range on every axis
    #[arg(long = "box", value_name = "LOW,HIGH", value_parser = range, allow_hyphen_values = true, conflicts_with_all = ["embeddings", "radius", "reach"])]
    range: Option<(f64, f64)>,
    /// The region is the box round these embeddings [default for a checkpoint: its own]
    #[arg(long, value_name = "[SORT=]FILE")]
    embeddings: Vec<String>,
    /// Move each face of that box out by this share of its width
    #[arg(long, value_name = "WIDTHS", conflicts_with = "radius")]
    reach: Option<f64>,
    /// In place of that box, the points within this distance of some embedding on every axis
    #[arg(long, value_name = "R")]
    radius: Option<f64>,
    /// The model gives logits, not probabilities
    #[arg(long)]
    logits: bool,
    /// Search this long at most, then give the bounds reached
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value_t = ProveOptions::default().budget.as_secs_f64())]
    budget: f64,

    #[command(flatten)]
    output: OutputArgs,
    /// Also write a page that draws the witnesses
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

fn range(text: &str) -> Result<(f64, f64), &'static str> {
    let ends = text.split_once(',').and_then(|(low, high)| low.trim().parse().ok().zip(high.trim().parse().ok()));
    ends.filter(|(low, high)| low <= high).ok_or("give two numbers, the lower first, as in -1,1")
}

/// A decoder, and what a checkpoint has beside it.
struct Model {
    decoder: Decoder,
    embeddings: Option<Embeddings>,
    draw: Box<Drawn>,
}

fn load(sources: &[String], theory: &Theory) -> Result<Model> {
    #[cfg(feature = "neural")]
    if let [source] = sources
        && super::neural::is_checkpoint(source.as_ref())
    {
        let model = super::neural::load(source.as_ref())?;
        let embeddings =
            Embeddings::new(model.embeddings().iter().map(|&value| value as f32).collect(), crate::neural::LATENT)?;
        let decoder = model.decoder(theory)?;
        let draw = move |point: &[f64]| {
            let images = model.draw(point, &[0])?;
            crate::neural::png(&[images.pixels(0)], images.side(), 1).map(Some)
        };
        return Ok(Model { decoder, embeddings: Some(embeddings), draw: Box::new(draw) });
    }
    match sources.iter().find(|source| !decoder::is_onnx(source)) {
        Some(source) => Err(Error::usage("a proof is about a decoder, and this is none")
            .help("give files that end in .onnx, or one checkpoint")
            .at(source)),
        None => {
            warn(&[], theory.warnings());
            Ok(Model { decoder: decoder::load(sources.iter())?, embeddings: None, draw: Box::new(|_| Ok(None)) })
        }
    }
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let theory = args.theory.load()?.chosen;
    let model = load(&args.model, &theory)?;
    let logits = args.logits && model.embeddings.is_none();
    let embeddings = if args.embeddings.is_empty() {
        model.embeddings
    } else {
        Some(decoder::embeddings(&args.embeddings, theory.sorts())?)
    };
    let space = match (args.range, embeddings, args.radius) {
        (Some((low, high)), ..) => Space::Box(low, high),
        (_, Some(embeddings), Some(radius)) => Space::Balls(embeddings, radius),
        (_, Some(embeddings), None) => Space::Around(embeddings, args.reach.unwrap_or(0.0)),
        _ => return Err(Error::usage("a proof needs a region").help("add --box LOW,HIGH or --embeddings FILE.npy")),
    };
    let found = prove(
        &theory,
        &model.decoder,
        &space,
        &ProveOptions { epsilon: args.epsilon, logits, budget: duration(args.budget), monitor: None },
    )?;
    if let Some(path) = &args.html {
        write(path, &proof::page(&args.theory.theory, &found, &*model.draw)?)?;
    }
    args.output.emit(&found, || text(&found))?;
    Ok(proof::is_good(found.verdict).into())
}

fn text(found: &Proof) -> String {
    let mut table = Table::new(&["sentence", "verdict", "worst q at least", "at most"], 2);
    found
        .sentences
        .iter()
        .for_each(|own| table.row([own.name.clone(), own.verdict.to_string()].into_iter().chain(bounds(own))));
    let mut text = format!("{}.\n\n{table}", headline(found));
    for (own, obstacle) in found.sentences.iter().filter_map(|own| Some((own, own.obstacle.as_ref()?))) {
        text += &format!("`{}` is left unknown: {obstacle}.\n", printable(&own.name));
    }
    for own in found.sentences.iter().filter(|own| own.verdict == Verdict::Refuted).take(SHOWN_WITNESSES) {
        let same = own.coinciding.iter().map(|names| names.join(" = "));
        let beliefs = own.beliefs.iter().map(|own| format!("{} {}", own.atom, belief(own.belief)));
        text += &format!(
            "\n{}\n",
            printable(&format!("{} breaks with {}", own.name, Vec::from_iter(same.chain(beliefs)).join(", ")))
        );
        for (name, point) in own.witness.iter().flatten() {
            let numbers = point
                .iter()
                .take(SHOWN_AXES)
                .map(|x| format!("{x:.4}"))
                .chain((point.len() > SHOWN_AXES).then(|| "…".to_owned()));
            text += &format!("  {} = [{}]\n", printable(name), Vec::from_iter(numbers).join(", "));
        }
    }
    text
}
