//! A run of layers as one candle op.
//!
//! On a CPU, candle's own convolutions are over ten times slower than PyTorch's. Here a few images
//! at a time go through every layer while they are in the cache. The pieces are of a fixed size and
//! their gradients are added in order, so the result does not depend on the number of threads.

use std::ops::Range;
use std::sync::OnceLock;

use candle_core::{CpuStorage, CustomOp2, Layout, Result, Shape, Tensor};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::layer::{Layer, add_rows};
use super::{floats, with_floats};

/// Layers, with all their parameters in one flat array.
#[derive(Clone, Debug)]
pub(super) struct Stack {
    pub layers: Vec<Layer>,
    /// How many images go through together.
    pub piece: usize,
}

impl Stack {
    pub fn parameters(&self) -> usize {
        self.layers.iter().map(Layer::parameters).sum()
    }

    /// He's uniform weights, smaller in a last layer, and biases of zero.
    pub fn initial(&self, rng: &mut ChaCha8Rng) -> Vec<f32> {
        let mut parameters = Vec::new();
        for layer in &self.layers {
            let gain = if layer.relu { 6.0 } else { 0.3 };
            let bound = (gain / layer.fan_in() as f32).sqrt();
            parameters.extend((0..layer.weights()).map(|_| rng.random_range(-bound..bound)));
            parameters.resize(parameters.len() + layer.output().channels, 0.0);
        }
        parameters
    }

    /// Maps a matrix with an image in each row to another.
    pub fn apply(&self, input: &Tensor, parameters: &Tensor) -> Result<Tensor> {
        if !input.device().is_cpu() {
            return self.apply_portably(input, parameters);
        }
        let learning = input.track_op() || parameters.track_op();
        let op = Pass {
            stack: self.clone(),
            hidden: learning.then(OnceLock::new),
        };
        input.contiguous()?.apply_op2(parameters, op)
    }

    /// The same by candle's own ops, for any device.
    pub fn apply_portably(&self, input: &Tensor, parameters: &Tensor) -> Result<Tensor> {
        let count = input.dim(0)?;
        let first = self.layers[0].input();
        let mut images = input
            .reshape((count, first.side, first.side, first.channels))?
            .permute((0, 3, 1, 2))?;
        for (layer, span) in self.spans() {
            let weights = parameters.narrow(0, span.start, layer.weights())?;
            let weights = weights.reshape((
                layer.kernel,
                layer.kernel,
                layer.fine.channels,
                layer.coarse.channels,
            ))?;
            let input = images.contiguous()?;
            let weights = weights.permute((3, 2, 0, 1))?.contiguous()?;
            let sums = if layer.transposed {
                input.conv_transpose2d(&weights, layer.padding, 0, Layer::STRIDE, 1)?
            } else {
                input.conv2d(&weights, layer.padding, Layer::STRIDE, 1, 1)?
            };
            let biases =
                parameters.narrow(0, span.start + layer.weights(), layer.output().channels)?;
            images = sums.broadcast_add(&biases.reshape((1, (), 1, 1))?)?;
            if layer.relu {
                images = images.relu()?;
            }
        }
        images.permute((0, 2, 3, 1))?.flatten_from(1)
    }

    /// Each layer, with the place of its parameters.
    pub fn spans(&self) -> Vec<(&Layer, Range<usize>)> {
        let mut end = 0;
        let span = |layer| {
            let start = end;
            end += Layer::parameters(layer);
            (layer, start..end)
        };
        self.layers.iter().map(span).collect()
    }

    fn flipped(&self, parameters: &[f32], transposed: bool) -> Vec<Vec<f32>> {
        let flip = |(layer, span): (&Layer, Range<usize>)| {
            if layer.transposed == transposed {
                layer.flip(&parameters[span])
            } else {
                Vec::new()
            }
        };
        self.spans().into_par_iter().map(flip).collect()
    }

    fn inputs(&self) -> usize {
        self.layers[0].input().len()
    }

    fn outputs(&self) -> usize {
        self.layers[self.layers.len() - 1].output().len()
    }
}

/// One use of a stack.
struct Pass {
    stack: Stack,
    /// If a backward pass may follow: for each piece, the output of each layer but the last.
    hidden: Option<OnceLock<Vec<Vec<Vec<f32>>>>>,
}

impl CustomOp2 for Pass {
    fn name(&self) -> &'static str {
        "layers"
    }

    fn cpu_fwd(
        &self,
        s1: &CpuStorage,
        l1: &Layout,
        s2: &CpuStorage,
        l2: &Layout,
    ) -> Result<(CpuStorage, Shape)> {
        let stack = &self.stack;
        let input = floats(s1, l1)?;
        let parameters = floats(s2, l2)?;
        let count = input.len() / stack.inputs();
        let flipped = stack.flipped(parameters, true);
        let mut output = vec![0.0; count * stack.outputs()];
        let pieces = input.par_chunks(stack.piece * stack.inputs());
        let hidden = pieces
            .zip(output.par_chunks_mut(stack.piece * stack.outputs()))
            .map(|(input, output)| {
                let mut hidden: Vec<Vec<f32>> = Vec::new();
                for ((layer, span), flipped) in stack.spans().into_iter().zip(&flipped) {
                    hidden.push(layer.forward(
                        &parameters[span],
                        flipped,
                        hidden.last().map_or(input, Vec::as_slice),
                    ));
                }
                output.copy_from_slice(&hidden.pop().unwrap_or_default());
                if self.hidden.is_some() {
                    hidden
                } else {
                    Vec::new()
                }
            });
        let hidden = hidden.collect();
        if let Some(kept) = &self.hidden {
            kept.get_or_init(|| hidden);
        }
        Ok((CpuStorage::F32(output), (count, stack.outputs()).into()))
    }

    fn bwd(
        &self,
        x: &Tensor,
        w: &Tensor,
        y: &Tensor,
        dy: &Tensor,
    ) -> Result<(Option<Tensor>, Option<Tensor>)> {
        let Some(hidden) = self.hidden.as_ref().and_then(OnceLock::get) else {
            candle_core::bail!("the forward pass kept nothing for a backward one")
        };
        let stack = &self.stack;
        let onward = x.track_op();
        let pieces: Vec<_> =
            with_floats([x, w, y, dy], |[input, parameters, output, gradient]| {
                let flipped = stack.flipped(parameters, false);
                let [inputs, outputs] =
                    [stack.inputs(), stack.outputs()].map(|each| stack.piece * each);
                (
                    hidden,
                    input.par_chunks(inputs),
                    output.par_chunks(outputs),
                    gradient.par_chunks(outputs),
                )
                    .into_par_iter()
                    .map(|(hidden, input, mut output, gradient)| {
                        let mut gradient = gradient.to_vec();
                        let mut sums = vec![0.0; parameters.len()];
                        for (at, (layer, span)) in stack.spans().into_iter().enumerate().rev() {
                            layer.undo_activation(output, &mut gradient);
                            output = if at == 0 { input } else { &hidden[at - 1] };
                            let weights = (&parameters[span.clone()], flipped[at].as_slice());
                            gradient = layer.backward(
                                weights,
                                output,
                                &gradient,
                                &mut sums[span],
                                onward || at > 0,
                            );
                        }
                        (gradient, sums)
                    })
                    .collect()
            })?;
        let (gradients, mut sums): (Vec<_>, Vec<_>) = pieces.into_iter().unzip();
        let mut total = sums.pop().unwrap_or_default();
        sums.iter().for_each(|piece| add_rows(&mut total, piece));
        let dx = onward
            .then(|| Tensor::from_vec(gradients.concat(), x.shape(), x.device()))
            .transpose()?;
        Ok((dx, Some(Tensor::from_vec(total, w.shape(), w.device())?)))
    }
}
