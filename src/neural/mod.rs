//! The paper's model on candle: a β-VAE whose embeddings feed a decoder for each ordinal relation.
//!
//! [`train`] learns an autoencoder and the decoders on a source domain. [`transfer`] freezes the
//! decoders and learns a new autoencoder on a target domain. Either gives a [`Model`], whose
//! [`beliefs`](Model::beliefs) over a [region](crate::regions) of latent space are a soft-structure
//! like any other.
//!
//! ```no_run
//! use congruo::neural::{BlockStacks, Dataset, TrainOptions, decoder, train, transfer};
//!
//! let digits = Dataset::idx("mnist".as_ref())?;
//! let source = train(&digits, decoder("dc")?, &TrainOptions::default(), |_| {})?;
//! let stacks = BlockStacks::default().dataset(64)?;
//! let target = transfer(&source, &stacks, &TrainOptions::target(), |_| {})?;
//! println!("{:?}", target.report().accuracy);
//! # Ok::<(), congruo::Error>(())
//! ```

mod assess;
mod batch;
mod checkpoint;
mod consistency;
mod data;
mod decoders;
mod export;
mod facts;
mod forms;
mod interface;
mod model;
mod network;
mod options;
mod ordinal;
mod relations;
mod stable;
mod step;
mod stored;
mod supervision;
mod symbol;
mod training;
mod weights;

pub use candle_core as candle;

pub use self::batch::LnBeliefs;
pub use self::consistency::{Consistency, theory_loss};
#[cfg(feature = "cli")]
pub(crate) use self::data::png;
pub use self::data::{BlockStacks, Dataset, Images, MNIST_URL, download_mnist};
pub use self::decoders::{DynamicComparator, Feedforward, HolE, Ntn, TransR, decoder};
pub use self::facts::{Facts, Signature};
pub use self::interface::{Parameter, RelationDecoder};
pub use self::model::{Abandoned, Learned, Masks, Model, Report};
pub use self::options::{Settings, TrainOptions};
pub use self::ordinal::Ordinal;
pub use self::training::{Progress, train, transfer};
use crate::Error;

/// How many numbers an embedding has.
pub const LATENT: usize = 10;

impl From<candle::Error> for Error {
    fn from(error: candle::Error) -> Self {
        Self::data(format!("candle failed: {error}"))
    }
}
