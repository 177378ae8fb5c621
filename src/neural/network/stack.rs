//! A run of layers as one candle op.
//!
//! On a CPU, candle's own convolutions are over ten times slower than PyTorch's. Here a few images
//! at a time go through every layer while they are in the cache. The pieces are of a fixed size and
//! their gradients are added in order, so the result does not depend on the number of threads.

use std::ops::Range;
use std::sync::OnceLock;

use candle_core::{CpuStorage, CustomOp2, Device, Layout, Result, Shape, Tensor};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::gpu::{self, DeviceLayer};
use super::layer::{Layer, add_rows};
use super::{floats, with_floats};

/// Layers, with all their parameters in one flat array.
#[derive(Clone, Debug)]
pub(super) struct Stack {
    pub layers: Vec<Layer>,
    /// How many images go through together.
    pub piece: usize,
    device_layers: OnceLock<Vec<DeviceLayer>>,
}

impl Stack {
    pub fn new(layers: Vec<Layer>, piece: usize) -> Self {
        Self {
            layers,
            piece,
            device_layers: OnceLock::new(),
        }
    }

    pub fn parameter_count(&self) -> usize {
        self.layers.iter().map(Layer::parameter_count).sum()
    }

    /// He's uniform weights, smaller in a last layer, and biases of zero.
    pub fn initial(&self, rng: &mut ChaCha8Rng) -> Vec<f32> {
        let mut parameters = Vec::new();
        for layer in &self.layers {
            let gain = if layer.relu { 6.0 } else { 0.3 };
            let bound = (gain / layer.fan_in() as f32).sqrt();
            parameters.extend((0..layer.weight_count()).map(|_| rng.random_range(-bound..bound)));
            parameters.resize(parameters.len() + layer.output().channels, 0.0);
        }
        parameters
    }

    /// Maps a matrix with an image in each row to another.
    pub fn apply(&self, input: &Tensor, parameters: &Tensor) -> Result<Tensor> {
        if !input.device().is_cpu() {
            return gpu::apply(self.on_device(input.device())?, input, parameters);
        }
        let learning = input.track_op() || parameters.track_op();
        let op = Pass {
            stack: self.clone(),
            hidden: learning.then(OnceLock::new),
        };
        input.contiguous()?.apply_op2(parameters, op)
    }

    /// The layers with their tables on `device`, which must be the same at every call.
    pub fn on_device(&self, device: &Device) -> Result<&[DeviceLayer]> {
        let upload = |&layer| DeviceLayer::new(layer, device);
        if self.device_layers.get().is_none() {
            let layers = self.layers.iter().map(upload).collect::<Result<_>>()?;
            self.device_layers.get_or_init(|| layers);
        }
        Ok(self.device_layers.get().map_or(&[], Vec::as_slice))
    }

    /// Each layer, with the place of its parameters.
    pub fn spans(&self) -> Vec<(&Layer, Range<usize>)> {
        let mut end = 0;
        let span = |layer| {
            let start = end;
            end += Layer::parameter_count(layer);
            (layer, start..end)
        };
        self.layers.iter().map(span).collect()
    }

    /// The weights as `scatter` reads them, for the layers that are `transposed` or for the others.
    fn rearranged(&self, parameters: &[f32], transposed: bool) -> Vec<Vec<f32>> {
        let rearrange = |(layer, span): (&Layer, Range<usize>)| {
            if layer.transposed == transposed {
                layer.rearrange(&parameters[span])
            } else {
                Vec::new()
            }
        };
        self.spans().into_par_iter().map(rearrange).collect()
    }

    /// One piece's gradients: of its input if `onward`, and of the parameters. `activations` has
    /// its input, and then the output of each layer.
    fn backward(
        &self,
        (parameters, rearranged): (&[f32], &[Vec<f32>]),
        activations: &[&[f32]],
        gradient: &[f32],
        onward: bool,
    ) -> (Vec<f32>, Vec<f32>) {
        let mut gradient = gradient.to_vec();
        let mut sums = vec![0.0; parameters.len()];
        for (at, (layer, span)) in self.spans().into_iter().enumerate().rev() {
            layer.undo_activation(activations[at + 1], &mut gradient);
            let weights = (&parameters[span.clone()], rearranged[at].as_slice());
            gradient = layer.backward(
                weights,
                activations[at],
                &gradient,
                &mut sums[span],
                onward || at > 0,
            );
        }
        (gradient, sums)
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

        let rearranged = stack.rearranged(parameters, true);
        let mut output = vec![0.0; count * stack.outputs()];
        let pieces = input.par_chunks(stack.piece * stack.inputs());
        let hidden = pieces
            .zip(output.par_chunks_mut(stack.piece * stack.outputs()))
            .map(|(input, output)| {
                let mut hidden: Vec<Vec<f32>> = Vec::new();
                for ((layer, span), rearranged) in stack.spans().into_iter().zip(&rearranged) {
                    hidden.push(layer.forward(
                        &parameters[span],
                        rearranged,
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
                let rearranged = stack.rearranged(parameters, false);
                let inputs = input.par_chunks(stack.piece * stack.inputs());
                let outputs = output.par_chunks(stack.piece * stack.outputs());
                let gradients = gradient.par_chunks(stack.piece * stack.outputs());

                let backward = |(input, hidden, output, gradient): (_, &Vec<Vec<f32>>, _, _)| {
                    let mut activations: Vec<&[f32]> = vec![input];
                    activations.extend(hidden.iter().map(Vec::as_slice));
                    activations.push(output);
                    stack.backward((parameters, &rearranged), &activations, gradient, onward)
                };
                (inputs, hidden, outputs, gradients)
                    .into_par_iter()
                    .map(backward)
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
