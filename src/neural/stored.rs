//! A model as a checkpoint, and the two that are shipped.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::checkpoint::{self, damaged};
use super::model::{Header, SAMPLES};
use super::network::Autoencoder;
use super::weights::{Array, Weights};
use super::{Images, LATENT, Model, RelationDecoder, decoder, relations};
use crate::base::text::printable;
use crate::{Error, Result};

const KIND: &str = "model";
const EMBEDDINGS: &str = "test.embeddings";

/// A shareable copy keeps so many embeddings of each rank.
const SHARED: usize = 100;

/// In the order of [`Model::SHIPPED`].
static FILES: [&[u8]; 2] = [
    include_bytes!("../../models/digits-dc.safetensors"),
    include_bytes!("../../models/digits-nn.safetensors"),
];

impl Model {
    /// The names of the [shipped](Self::shipped) models.
    pub const SHIPPED: &[&str] = &["digits-dc", "digits-nn"];

    /// A model that was trained on MNIST, and is built into the library.
    pub fn shipped(name: &str) -> Result<Self> {
        let Some(at) = Self::SHIPPED.iter().position(|shipped| *shipped == name) else {
            return Err(
                Error::usage(format!("no model called `{}` is shipped", printable(name)))
                    .help(format!("choose {}", Self::SHIPPED.join(" or "))),
            );
        };
        Self::assemble(checkpoint::parse(FILES[at], KIND)?, None)
    }

    /// Whether the file at `path` claims to be a checkpoint.
    pub fn is_checkpoint(path: &Path) -> bool {
        checkpoint::is_one(path)
    }

    /// Reads a checkpoint whose decoder is built in.
    pub fn load(path: &Path) -> Result<Self> {
        Self::assemble(checkpoint::read(path, KIND)?, None)
            .map_err(|error| error.at(path.display()))
    }

    /// Reads a checkpoint that was trained with a decoder of your own.
    pub fn load_with(path: &Path, decoder: Arc<dyn RelationDecoder>) -> Result<Self> {
        Self::assemble(checkpoint::read(path, KIND)?, Some(decoder))
            .map_err(|error| error.at(path.display()))
    }

    fn assemble(
        parts: (Header, Weights, Vec<u8>),
        own: Option<Arc<dyn RelationDecoder>>,
    ) -> Result<Self> {
        let (header, mut weights, pixels) = parts;
        let name = &header.report.decoder;
        let decoder = own
            .or_else(|| decoder(name).ok())
            .filter(|decoder| decoder.name() == *name)
            .ok_or_else(|| {
                Error::data(format!("it needs the decoder `{}`", printable(name)))
                    .help("give that to `Model::load_with`")
            })?;

        let ([side, _, channels], ranks) = (header.report.image, &header.ranks);
        let kept = if pixels.is_empty() { 0 } else { SAMPLES };
        let samples = Images::new(
            side,
            channels,
            pixels,
            ranks.iter().take(kept).copied().collect(),
        )?;

        let network = Autoencoder::new(side, channels);
        let heads = relations::heads(&decoder, header.report.settings.signature.as_ref())?;
        let mut shapes = (network
            .arrays()
            .map(|(name, length)| (name.to_owned(), vec![length])))
        .chain(relations::parameters(&heads).map(|(name, parameter)| (name, parameter.shape)))
        .chain([(EMBEDDINGS.to_owned(), vec![ranks.len(), LATENT])]);
        if let Some((name, _)) =
            shapes.find(|(name, shape)| weights.get(name).is_none_or(|a| a.shape != *shape))
        {
            return Err(damaged(format!("{name} is missing or of the wrong shape")));
        }
        drop(shapes);

        let embeddings = weights
            .remove(EMBEDDINGS)
            .into_iter()
            .flat_map(|array| array.values)
            .map(f64::from)
            .collect();
        Ok(Self {
            decoder,
            heads,
            header,
            weights,
            embeddings,
            samples,
        })
    }

    /// Writes a checkpoint: a safetensors file that carries the report and a checksum.
    pub fn save(&self, path: &Path) -> Result<()> {
        let values = self.embeddings.iter().map(|&value| value as f32).collect();
        let embeddings = Array {
            shape: vec![self.header.ranks.len(), LATENT],
            values,
        };
        let arrays = self
            .weights
            .iter()
            .map(|(name, array)| (name.clone(), array));
        let arrays = arrays.chain([(EMBEDDINGS.to_owned(), &embeddings)]);
        checkpoint::write(path, KIND, &self.header, arrays, self.samples.all_pixels())
    }

    /// A copy without the test images or their names. It keeps the first 100 embeddings of each
    /// rank, in order of rank.
    pub fn shareable(&self) -> Self {
        let mut by_rank = BTreeMap::<u32, Vec<&[f64]>>::new();
        for (&rank, embedding) in self.ranks().iter().zip(self.embeddings.chunks(LATENT)) {
            by_rank.entry(rank).or_default().push(embedding);
        }
        let mut copy = Self {
            embeddings: Vec::new(),
            samples: self.samples.select(0..0),
            ..self.clone()
        };
        (copy.header.ranks, copy.header.names) = Default::default();
        for (rank, embeddings) in by_rank {
            for embedding in embeddings.into_iter().take(SHARED) {
                copy.header.ranks.push(rank);
                copy.embeddings.extend_from_slice(embedding);
            }
        }
        copy
    }
}
