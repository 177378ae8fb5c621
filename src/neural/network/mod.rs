//! The β-VAE of the paper's Table 2.

mod entropy;
mod gpu;
mod layer;
mod onnx;
mod product;
mod stack;
#[cfg(test)]
mod tests;

use candle_core::{CpuStorage, DType, Device, Layout, Result, Storage, Tensor};
use rand_chacha::ChaCha8Rng;

use self::layer::{Grid, Layer};
use self::stack::Stack;
use super::weights::{Array, Tensors, Weights, tensors};
use super::{Images, LATENT};

/// The names of the four stacks' parameters.
const STACKS: [&str; 4] = [
    "encoder.convolutions",
    "encoder.dense",
    "decoder.dense",
    "decoder.convolutions",
];

/// The mean training image, and the deviation from it. On raw pixels that are mostly grey the
/// encoder stays at chance.
pub(super) const MEAN: &str = "input.mean";
pub(super) const DEVIATION: &str = "input.deviation";

/// The shapes of an encoder and its mirrored decoder.
pub(super) struct Autoencoder {
    image: Grid,
    stacks: [Stack; 4],
}

impl Autoencoder {
    /// The network for images of a side in [`Images::SIDES`].
    pub fn new(side: usize, channels: usize) -> Self {
        let (plan, hidden) = match side {
            28 => (vec![(32, 4), (32, 4), (64, 3), (64, 2)], 144),
            _ => (vec![(32, 4); side.ilog2() as usize - 2], 256),
        };
        let image = Grid { side, channels };
        let mut down = Vec::new();
        let mut grid = image;
        for (channels, kernel) in plan {
            down.push(Layer::convolution(grid, channels, kernel));
            grid = down[down.len() - 1].coarse;
        }
        // The decoder ends in logits, so its last layer has no ReLU.
        let up = down.iter().enumerate().rev();
        let up = up.map(|(at, layer)| layer.transpose(at > 0)).collect();

        let piece = (256 / side).min(8);
        let dense = |layers: [Layer; 2]| Stack::new(layers.to_vec(), 32);
        let stacks = [
            Stack::new(down, piece),
            dense([
                Layer::dense(grid.len(), hidden, true),
                Layer::dense(hidden, 2 * LATENT, false),
            ]),
            dense([
                Layer::dense(LATENT, hidden, true),
                Layer::dense(hidden, grid.len(), true),
            ]),
            Stack::new(up, piece),
        ];
        Self { image, stacks }
    }

    /// The name and length of each array that the network reads.
    pub fn arrays(&self) -> impl Iterator<Item = (&'static str, usize)> {
        let input = [(MEAN, self.image.len()), (DEVIATION, 1)];
        STACKS
            .into_iter()
            .zip(self.stacks.iter().map(Stack::parameter_count))
            .chain(input)
    }

    /// The weights that training on `images` starts from.
    pub fn initial(&self, images: &Images, rng: &mut ChaCha8Rng) -> Weights {
        let mut stacks = self.stacks.each_ref().map(|stack| stack.initial(rng));
        let (mean, deviation) = images.moments();

        // Little noise at first, so that it does not drown what the encoder has to say.
        stacks[1]
            .iter_mut()
            .rev()
            .take(LATENT)
            .for_each(|bias| *bias = -4.0);

        // The decoder starts at the mean colour.
        let channels = self.image.channels;
        for (channel, bias) in stacks[3].iter_mut().rev().take(channels).rev().enumerate() {
            let level = mean.iter().skip(channel).step_by(channels).sum::<f32>()
                / self.image.side.pow(2) as f32;
            let level = level.clamp(0.01, 0.99);
            *bias = (level / (1.0 - level)).ln();
        }

        let arrays = STACKS
            .into_iter()
            .zip(stacks)
            .chain([(MEAN, mean), (DEVIATION, vec![deviation])]);
        arrays
            .map(|(name, values)| {
                (
                    name.to_owned(),
                    Array {
                        shape: vec![values.len()],
                        values,
                    },
                )
            })
            .collect()
    }

    /// A row for each chosen image, with its pixels in [0, 1].
    pub fn pixels(images: &Images, chosen: &[usize], device: &Device) -> Result<Tensor> {
        let rows: Vec<&[u8]> = chosen.iter().map(|&image| images.pixels(image)).collect();
        // They travel to a GPU as bytes, at a quarter of the size.
        let bytes = Tensor::new(rows.concat(), device)?.reshape((chosen.len(), ()))?;
        bytes.to_dtype(DType::F32)? * (1.0 / 255.0)
    }

    /// The means and log-variances of the images' posteriors, on the CPU.
    pub fn encode(&self, tensors: &Tensors, pixels: &Tensor) -> Result<(Tensor, Tensor)> {
        let scale = tensors[DEVIATION].to_vec1::<f32>()?[0].recip();
        let standardised = (pixels.broadcast_sub(&tensors[MEAN])? * f64::from(scale))?;

        let features = self.apply(0, tensors, &standardised)?;
        let both = self.apply(1, tensors, &features)?.to_device(&Device::Cpu)?;
        Ok((
            both.narrow(1, 0, LATENT)?.contiguous()?,
            both.narrow(1, LATENT, LATENT)?.contiguous()?,
        ))
    }

    /// The logits of the pixels.
    pub fn decode(&self, tensors: &Tensors, latent: &Tensor) -> Result<Tensor> {
        self.apply(3, tensors, &self.apply(2, tensors, latent)?)
    }

    /// The cross-entropy of the images' reconstructions from `latent`, summed over all their pixels.
    pub fn error(&self, tensors: &Tensors, latent: &Tensor, pixels: &Tensor) -> Result<Tensor> {
        let logits = self.decode(tensors, &latent.to_device(pixels.device())?)?;
        entropy::cross_entropy(&logits, pixels)
    }

    fn apply(&self, stack: usize, tensors: &Tensors, input: &Tensor) -> Result<Tensor> {
        self.stacks[stack].apply(input, &tensors[STACKS[stack]])
    }
}

/// The means of the images' posteriors.
pub(super) fn embed(weights: &Weights, images: &Images, device: &Device) -> Result<Vec<f64>> {
    let network = Autoencoder::new(images.side(), images.channels());
    let tensors = tensors(weights, device, |_| false)?;

    let mut embeddings = Vec::with_capacity(images.count() * LATENT);
    for chosen in Vec::from_iter(0..images.count()).chunks(128) {
        let pixels = Autoencoder::pixels(images, chosen, device)?;
        let (means, _) = network.encode(&tensors, &pixels)?;
        let means = means.flatten_all()?.to_vec1::<f32>()?;
        embeddings.extend(means.into_iter().map(f64::from));
    }
    Ok(embeddings)
}

fn floats<'a>(storage: &'a CpuStorage, layout: &Layout) -> Result<&'a [f32]> {
    let Some((start, end)) = layout.contiguous_offsets() else {
        candle_core::bail!("the tensor is not contiguous")
    };
    Ok(&storage.as_slice()?[start..end])
}

/// Reads tensors on the CPU without a copy.
fn with_floats<const N: usize, T>(
    tensors: [&Tensor; N],
    read: impl FnOnce([&[f32]; N]) -> T,
) -> Result<T> {
    let tensors = tensors
        .iter()
        .map(|tensor| tensor.contiguous())
        .collect::<Result<Vec<_>>>()?;
    let guards: Vec<_> = tensors.iter().map(Tensor::storage_and_layout).collect();
    let mut slices = [&[][..]; N];
    for (slice, (storage, layout)) in slices.iter_mut().zip(&guards) {
        let Storage::Cpu(storage) = &**storage else {
            candle_core::bail!("the tensor is not on the CPU")
        };
        *slice = floats(storage, layout)?;
    }
    Ok(read(slices))
}
