//! The β-VAE of the paper's Table 2.

mod entropy;
mod layer;
mod product;
mod stack;
#[cfg(test)]
mod tests;

use candle_core::{CpuStorage, Device, Layout, Result, Storage, Tensor};
use rand_chacha::ChaCha8Rng;

use self::layer::{Grid, Layer};
use self::stack::Stack;
use super::weights::{Array, Tensors, Weights};
use super::{Images, LATENT};
use crate::onnx::write::Writer;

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
        let up = down.iter().enumerate().rev().map(|(at, &layer)| Layer {
            transposed: true,
            relu: at > 0,
            ..layer
        });
        let up = up.collect();
        let piece = (256 / side).min(8);
        let dense = |layers: [Layer; 2]| Stack {
            layers: layers.to_vec(),
            piece: 32,
        };
        let stacks = [
            Stack {
                layers: down,
                piece,
            },
            dense([
                Layer::dense(grid.len(), hidden, true),
                Layer::dense(hidden, 2 * LATENT, false),
            ]),
            dense([
                Layer::dense(LATENT, hidden, true),
                Layer::dense(hidden, grid.len(), true),
            ]),
            Stack { layers: up, piece },
        ];
        Self { image, stacks }
    }

    /// The name and length of each array that the network reads.
    pub fn arrays(&self) -> impl Iterator<Item = (&'static str, usize)> {
        let input = [(MEAN, self.image.len()), (DEVIATION, 1)];
        STACKS
            .into_iter()
            .zip(self.stacks.iter().map(Stack::parameters))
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

    /// The chosen images as the encoder takes them.
    pub fn standardise(
        weights: &Weights,
        images: &Images,
        chosen: &[usize],
        device: &Device,
    ) -> Result<Tensor> {
        let mean = &weights[MEAN].values;
        let scale = weights[DEVIATION].values[0].recip();
        let mut values = Vec::with_capacity(chosen.len() * mean.len());
        for &image in chosen {
            let pixels = images.pixels(image).iter().zip(mean);
            values.extend(
                pixels.map(|(&pixel, mean)| (f32::from(pixel) * (1.0 / 255.0) - mean) * scale),
            );
        }
        Tensor::from_vec(values, (chosen.len(), mean.len()), device)
    }

    /// The means and log-variances of the images' posteriors.
    pub fn encode(&self, tensors: &Tensors, standardised: &Tensor) -> Result<(Tensor, Tensor)> {
        let both = self.apply(1, tensors, &self.apply(0, tensors, standardised)?)?;
        Ok((
            both.narrow(1, 0, LATENT)?.contiguous()?,
            both.narrow(1, LATENT, LATENT)?.contiguous()?,
        ))
    }

    /// From pixels to the means of their posteriors.
    pub fn encoder(&self, weights: &Weights) -> Writer {
        let w = Writer::default();
        let shape = [self.image.side, self.image.side, self.image.channels];
        let centred = w.apply(
            "Sub",
            &[
                &w.input("pixels", &shape),
                &w.floats(&shape, &weights[MEAN].values),
            ],
        );
        let standard = w.apply(
            "Div",
            &[&centred, &w.floats(&[], &weights[DEVIATION].values)],
        );
        let mut x = w.apply_with("Transpose", &[&standard], &[("perm", &[0, 3, 1, 2])]);
        for (layer, span) in self.stacks[0].spans() {
            let (kernels, biases) = weights[STACKS[0]].values[span].split_at(layer.weights());
            let kernels = w.floats(
                &[
                    layer.kernel,
                    layer.kernel,
                    layer.fine.channels,
                    layer.coarse.channels,
                ],
                kernels,
            );
            let inputs = [
                &x,
                &w.apply_with("Transpose", &[&kernels], &[("perm", &[3, 2, 0, 1])]),
                &w.floats(&[biases.len()], biases),
            ];
            let window: [(&str, &[i64]); 3] = [
                ("kernel_shape", &[layer.kernel as i64; 2]),
                ("pads", &[layer.padding as i64; 4]),
                ("strides", &[Layer::STRIDE as i64; 2]),
            ];
            x = w.apply(
                "Relu",
                &[&w.apply_with("Conv", &inputs.map(String::as_str), &window)],
            );
        }
        x = w.apply(
            "Flatten",
            &[&w.apply_with("Transpose", &[&x], &[("perm", &[0, 2, 3, 1])])],
        );
        for (layer, span) in self.stacks[1].spans() {
            let (matrix, biases) = weights[STACKS[1]].values[span].split_at(layer.weights());
            x = w.apply(
                "Gemm",
                &[
                    &x,
                    &w.floats(&[layer.fine.channels, biases.len()], matrix),
                    &w.floats(&[biases.len()], biases),
                ],
            );
            x = if layer.relu {
                w.apply("Relu", &[&x])
            } else {
                x
            };
        }
        let means = w.apply(
            "Slice",
            &[
                &x,
                &w.integers(&[0]),
                &w.integers(&[LATENT as i64]),
                &w.integers(&[1]),
            ],
        );
        w.output("embeddings", &[LATENT], &means);
        w
    }

    /// The logits of the pixels.
    pub fn decode(&self, tensors: &Tensors, latent: &Tensor) -> Result<Tensor> {
        self.apply(3, tensors, &self.apply(2, tensors, latent)?)
    }

    /// The cross-entropy of the chosen images' reconstructions from `latent`, summed over all their
    /// pixels.
    pub fn error(
        &self,
        tensors: &Tensors,
        latent: &Tensor,
        images: &Images,
        chosen: &[usize],
    ) -> Result<Tensor> {
        let mut pixels = Vec::with_capacity(chosen.len() * self.image.len());
        for &image in chosen {
            pixels.extend(
                images
                    .pixels(image)
                    .iter()
                    .map(|&pixel| f32::from(pixel) * (1.0 / 255.0)),
            );
        }
        let pixels = Tensor::from_vec(pixels, (chosen.len(), self.image.len()), latent.device())?;
        entropy::cross_entropy(&self.decode(tensors, latent)?, &pixels)
    }

    fn apply(&self, stack: usize, tensors: &Tensors, input: &Tensor) -> Result<Tensor> {
        self.stacks[stack].apply(input, &tensors[STACKS[stack]])
    }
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
