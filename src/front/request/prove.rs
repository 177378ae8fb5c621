//! `prove`.

use super::decoder::{self, DecoderFile};
use super::values::{Seconds, Setting, probability, side};
use super::{Context, write_text};
use crate::base::option;
use crate::data::io::{Content, Destination, origin};
use crate::front::page::proof::{self, Drawn};
use crate::onnx::{Decoder, Embeddings};
use crate::prove::{Callables, Proof, ProveOptions, Space, prove_with};
use crate::{Error, Result, Theory};

#[derive(clap::Args)]
pub(crate) struct ProveRequest {
    /// The most that the probability of breaking a sentence may be, at any grounding
    #[arg(long, value_name = "E", value_parser = probability)]
    epsilon: f64,

    /// Let epsilon limit each clause's unavoidable violation, which leaves out what doubt explains
    #[arg(long)]
    unavoidable: bool,

    /// The region is this range on every axis, or on the column that a `number` relation names
    #[arg(id = "box", long = "box", value_name = "[NAME=]LOW,HIGH", value_parser = side, allow_hyphen_values = true)]
    #[arg(conflicts_with_all = ["radius", "reach"])]
    ranges: Vec<Setting<(f64, f64)>>,

    /// The region is the box round the embeddings, with each face moved out by this share of its
    /// width [default: 0]
    #[arg(long, value_name = "WIDTHS", conflicts_with = "radius")]
    reach: Option<f64>,

    /// The region is the points within this distance of some embedding on every axis
    #[arg(long, value_name = "R")]
    radius: Option<f64>,

    /// The model gives logits, not probabilities
    #[arg(long)]
    logits: bool,

    /// Search this long at most, then give the bounds reached
    #[arg(long, value_name = "SECONDS", default_value_t = ProveOptions::default().budget.into())]
    budget: Seconds,

    /// Also write a page that draws the witnesses
    #[arg(long, value_name = "FILE", value_parser = Content::Page, help_heading = "Output")]
    html: Option<Destination>,
}

/// A decoder, and what a checkpoint has beside it.
struct Subject {
    decoder: Decoder,
    embeddings: Option<Embeddings>,
    picture: Box<Drawn>,
}

impl ProveRequest {
    /// `files` are ONNX decoders, or one checkpoint, whose own embeddings are the default.
    pub fn run(
        &self,
        theory: &Theory,
        files: &[DecoderFile],
        callables: &Callables,
        embeddings: Option<Embeddings>,
        context: &Context,
    ) -> Result<Proof> {
        if !self.ranges.is_empty() && embeddings.is_some() {
            return Err(region_error("a proof needs one region, and this is two"));
        }

        let subject = Subject::load(files, theory)?;
        let options = ProveOptions {
            epsilon: self.epsilon,
            unavoidable: self.unavoidable,
            // A checkpoint's decoder says for itself what it gives.
            logits: self.logits && subject.embeddings.is_none(),
            budget: self.budget.duration(),
            monitor: context.monitor.clone(),
        };
        let space = self.space(embeddings.or(subject.embeddings))?;
        let found = prove_with(theory, &subject.decoder, callables, &space, &options)?;

        if let Some(path) = &self.html {
            write_text(
                path,
                &proof::page(&context.title, &found, &*subject.picture)?,
            )?;
        }
        Ok(found)
    }

    fn space(&self, embeddings: Option<Embeddings>) -> Result<Space> {
        match (embeddings, self.radius) {
            _ if !self.ranges.is_empty() => Ok(Space::Columns(
                Setting::by_name(&self.ranges),
                Setting::for_all(&self.ranges),
            )),
            (Some(embeddings), Some(radius)) => Ok(Space::Balls(embeddings, radius)),
            (Some(embeddings), None) => Ok(Space::Around(embeddings, self.reach.unwrap_or(0.0))),
            (None, _) => Err(region_error("a proof needs a region")),
        }
    }
}

fn region_error(message: &str) -> Error {
    Error::usage(message).help(format!(
        "give {} or {}",
        option("box"),
        option("embeddings")
    ))
}

impl Subject {
    #[cfg_attr(not(feature = "neural"), expect(unused_variables))]
    fn load(files: &[DecoderFile], theory: &Theory) -> Result<Self> {
        #[cfg(feature = "neural")]
        if let [file] = files
            && super::checkpoint::is_checkpoint(&file.path)
        {
            return Self::of_checkpoint(super::checkpoint::load(&file.path)?, theory);
        }

        if let Some(file) = files.iter().find(|file| !decoder::is_onnx(&file.path)) {
            let error =
                Error::usage("a proof is about a decoder, and this is none").at(origin(&file.path));
            return Err(error.help("give files that end in .onnx, or one checkpoint"));
        }
        Ok(Self {
            decoder: decoder::load(files)?,
            embeddings: None,
            picture: Box::new(|_| Ok(None)),
        })
    }

    #[cfg(feature = "neural")]
    fn of_checkpoint(model: crate::neural::Model, theory: &Theory) -> Result<Self> {
        let values = model
            .embeddings()
            .iter()
            .map(|&value| value as f32)
            .collect();
        let embeddings = Embeddings::new(values, crate::neural::LATENT)?;
        let decoder = model.decoder(theory)?;

        let picture = move |point: &[f64]| {
            let images = model.draw(point, &[0])?;
            crate::neural::png(&[images.pixels(0)], images.side(), 1).map(Some)
        };
        Ok(Self {
            decoder,
            embeddings: Some(embeddings),
            picture: Box::new(picture),
        })
    }
}
