//! A trained model: what it reports, and what it believes.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use candle_core::{Device, Tensor};
use serde::{Deserialize, Serialize};

use super::network::{Autoencoder, embed};
use super::relations::{self, Head, Scorer, head_of};

use super::weights::{Weights, tensors};
use super::{Images, LATENT, Ordinal, RelationDecoder, Settings};

use crate::tasks::regions::{RegionOptions, sample};
use crate::{Beliefs, DEFAULT_SORT, Error, Relation, Result, Theory};

/// A model keeps so many test images, to show how it reconstructs them.
pub(super) const SAMPLES: usize = 10;

/// By arity: at this many points, five arrays of beliefs take a gigabyte.
const MOST_POINTS: [usize; 3] = [25_000_000, 5000, 300];

/// How a model was trained, and how well it does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    pub(super) format: u32,
    /// How many steps the last attempt took.
    pub steps: usize,
    /// Each ordinal relation's accuracy on class-balanced pairs of test images. It is empty after a
    /// run on facts.
    pub accuracy: BTreeMap<Ordinal, f64>,
    /// After a run on facts, the relations of its theory.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub relations: Vec<Learned>,
    /// The mean accuracy of the relations that were not guides, if there are any.
    pub held_out: Option<f64>,
    /// The step whose weights were kept: the last with the best validation score.
    pub best_step: usize,
    /// That score: the guides' mean accuracy on the validation split.
    pub validation: f64,
    /// The attempts that were given up.
    pub restarts: Vec<Abandoned>,
    /// For a decoder with a parameter called `mask`, which axes it reads.
    pub masks: Option<Masks>,
    /// The name of the decoder.
    pub decoder: String,
    /// The height, width and channels of the images.
    pub image: [usize; 3],
    /// The settings of the run.
    pub settings: Settings,
    /// After a transfer, the settings that the decoders were learned with.
    pub source: Option<Settings>,
}

/// A relation of a model that learned from facts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Learned {
    /// Its name in the theory.
    pub name: String,
    /// Whether its facts were trained on.
    pub guide: bool,
    /// The mean of its accuracies on true and on false facts about test images, if there are both.
    pub accuracy: Option<f64>,
}

/// An attempt that was given up.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Abandoned {
    /// How many steps it took.
    pub steps: usize,
    /// Its best validation score.
    pub validation: f64,
}

/// The axes of latent space that the relations read. A guide can teach a held-out relation only on
/// an axis they share.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Masks {
    /// The axis that each relation weighs most.
    pub axes: BTreeMap<Ordinal, usize>,
    /// The weight that all five masks have in common, from 0 to 1.
    pub agreement: f64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Header {
    pub report: Report,
    /// Of the test images.
    pub ranks: Vec<u32>,
    pub names: Vec<String>,
}

/// An autoencoder, a decoder for each relation, and the embeddings of the test images.
#[derive(Clone)]
pub struct Model {
    pub(super) decoder: Arc<dyn RelationDecoder>,
    pub(super) heads: Vec<Head>,
    pub(super) header: Header,
    pub(super) weights: Weights,
    pub(super) embeddings: Vec<f64>,
    pub(super) samples: Images,
}

impl Model {
    /// How it was trained, and how well it does.
    pub fn report(&self) -> &Report {
        &self.header.report
    }

    /// The embeddings of the test images: the means of their posteriors, [`LATENT`] numbers each.
    pub fn embeddings(&self) -> &[f64] {
        &self.embeddings
    }

    /// The ranks of the test images.
    pub fn ranks(&self) -> &[u32] {
        &self.header.ranks
    }

    /// A test image's file, or else its number.
    pub fn name(&self, image: usize) -> String {
        self.header
            .names
            .get(image)
            .cloned()
            .unwrap_or_else(|| image.to_string())
    }

    /// The first ten test images, or none in a [shareable](Self::shareable) copy.
    pub fn samples(&self) -> &Images {
        &self.samples
    }

    /// What a relation learned for one of its decoder's [parameters](RelationDecoder::parameters).
    pub fn parameter(&self, relation: Ordinal, name: &str) -> Option<&[f32]> {
        self.weights
            .get(&relations::key(relation, name))
            .map(|array| array.values.as_slice())
    }

    pub(super) fn relation_weights(&self) -> Weights {
        relations::parameters(&self.heads)
            .map(|(name, _)| (name.clone(), self.weights[&name].clone()))
            .collect()
    }

    /// The embeddings of other images.
    pub fn embed(&self, images: &Images) -> Result<Vec<f64>> {
        let [side, _, channels] = self.report().image;
        if (images.side(), images.channels()) != (side, channels) {
            return Err(Error::data(format!(
                "the model takes images of {side}×{side}×{channels}, not {images:?}"
            )));
        }
        Ok(embed(&self.weights, images, &Device::Cpu)?)
    }

    /// The images as they come back from their embeddings.
    pub fn reconstruct(&self, images: &Images) -> Result<Images> {
        self.draw(&self.embed(images)?, images.ranks())
    }

    /// The image that the autoencoder makes of each embedding.
    pub(crate) fn draw(&self, embeddings: &[f64], ranks: &[u32]) -> Result<Images> {
        let [side, _, channels] = self.report().image;
        let network = Autoencoder::new(side, channels);
        let tensors = tensors(&self.weights, &Device::Cpu, |_| false)?;
        let mut pixels = Vec::new();
        for latent in embeddings.chunks(64 * LATENT) {
            let latent = Tensor::from_iter(latent.iter().map(|&z| z as f32), &Device::Cpu)?
                .reshape(((), LATENT))?;
            let logits = network
                .decode(&tensors, &latent)?
                .flatten_all()?
                .to_vec1::<f32>()?;
            pixels.extend(
                logits
                    .iter()
                    .map(|logit| (255.0 / (1.0 + (-logit).exp())).round() as u8),
            );
        }
        Images::new(side, channels, pixels, ranks.to_vec())
    }

    /// The logits of a relation on every pair of `points`, which have [`LATENT`] numbers each, by
    /// first then second.
    pub fn logits(&self, relation: Ordinal, points: &[f64]) -> Result<Vec<f64>> {
        self.logits_of(&relation.to_string(), points)
    }

    /// The name and arity of each relation.
    pub fn relations(&self) -> impl Iterator<Item = (&str, usize)> {
        self.heads
            .iter()
            .map(|head| (head.name.as_str(), head.arity))
    }

    /// The theory that declares its relations.
    pub fn theory(&self) -> Result<Theory> {
        let ordinal = || {
            Theory::parse(crate::ShippedTheory::named("ordinality").map_or("", |own| own.source()))
        };
        self.report()
            .settings
            .signature
            .as_ref()
            .map_or_else(ordinal, |own| Theory::parse(&own.theory))
    }

    /// Its own name for a relation of a theory.
    pub(crate) fn name_of(&self, relation: &Relation) -> Option<&str> {
        head_of(&self.heads, relation).map(|head| head.name.as_str())
    }

    /// As [`Self::logits`], for a relation of any arity by its name: on every tuple of `points`, in
    /// row-major order.
    pub fn logits_of(&self, relation: &str, points: &[f64]) -> Result<Vec<f64>> {
        let Some(head) = self.heads.iter().find(|head| head.name == relation) else {
            return Err(Error::usage(format!(
                "the model has no relation `{}`",
                crate::base::text::printable(relation)
            )));
        };
        let count = points.len() / LATENT;
        let most = MOST_POINTS[head.arity - 1];
        if !points.len().is_multiple_of(LATENT) {
            return Err(Error::data(format!(
                "{} numbers do not make points of width {LATENT}",
                points.len()
            )));
        }
        if count > most {
            return Err(
                Error::limit(format!("{count} points make too many tuples to hold"))
                    .help(format!("ask for at most {most}")),
            );
        }
        Ok(Scorer::new(&self.weights, points)?.logits(
            head,
            count.pow(head.arity as u32),
            head.every(count),
        )?)
    }

    /// The soft-structure of its relations over a region around the test embeddings.
    ///
    /// In the data region an object is named after its image and rank, as in `17 (rank 3)`.
    pub fn beliefs(&self, region: &RegionOptions) -> Result<Beliefs<'static>> {
        let points = sample(&self.embeddings, LATENT, region)?;
        let mut beliefs = Beliefs::new();
        if let Some(rows) = points.rows() {
            let name = |&row: &usize| format!("{} (rank {})", self.name(row), self.ranks()[row]);
            beliefs = beliefs.objects(DEFAULT_SORT, rows.iter().map(name));
        }
        for (name, arity) in self.relations() {
            beliefs = beliefs.logits(
                name,
                &vec![points.count(); arity],
                self.logits_of(name, points.values())?,
            );
        }
        Ok(beliefs)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("report", self.report())
            .finish_non_exhaustive()
    }
}
