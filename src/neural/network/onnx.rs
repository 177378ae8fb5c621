//! The encoder as an ONNX graph.

use super::layer::Layer;
use super::{Autoencoder, DEVIATION, MEAN, STACKS};
use crate::neural::LATENT;
use crate::neural::weights::Weights;
use crate::onnx::write::Writer;

impl Autoencoder {
    /// From pixels to the means of their posteriors.
    pub fn encoder(&self, weights: &Weights) -> Writer {
        let w = Writer::default();
        let shape = [self.image.side, self.image.side, self.image.channels];
        let pixels = w.input("pixels", &shape);
        let centred = w.apply("Sub", &[&pixels, &w.floats(&shape, &weights[MEAN].values)]);
        let deviation = w.floats(&[], &weights[DEVIATION].values);
        let standard = w.apply("Div", &[&centred, &deviation]);

        // ONNX convolves with the channels first, and the dense layers expect them last.
        let mut x = transpose(&w, &standard, &[0, 3, 1, 2]);
        for (layer, span) in self.stacks[0].spans() {
            x = convolution(&w, &x, layer, &weights[STACKS[0]].values[span]);
        }
        x = w.apply("Flatten", &[&transpose(&w, &x, &[0, 2, 3, 1])]);
        for (layer, span) in self.stacks[1].spans() {
            x = dense(&w, &x, layer, &weights[STACKS[1]].values[span]);
        }

        let [start, end, axis] = [0, LATENT as i64, 1].map(|number| w.integers(&[number]));
        let means = w.apply("Slice", &[&x, &start, &end, &axis]);
        w.output("embeddings", &[LATENT], &means);
        w
    }
}

fn transpose(w: &Writer, x: &str, axes: &[i64]) -> String {
    w.apply_with("Transpose", &[x], &[("perm", axes)])
}

fn convolution(w: &Writer, x: &str, layer: &Layer, parameters: &[f32]) -> String {
    let (kernels, biases) = parameters.split_at(layer.weight_count());
    let shape = [
        layer.kernel,
        layer.kernel,
        layer.fine.channels,
        layer.coarse.channels,
    ];
    let kernels = transpose(w, &w.floats(&shape, kernels), &[3, 2, 0, 1]);
    let biases = w.floats(&[biases.len()], biases);

    let window: [(&str, &[i64]); 3] = [
        ("kernel_shape", &[layer.kernel as i64; 2]),
        ("pads", &[layer.padding as i64; 4]),
        ("strides", &[Layer::STRIDE as i64; 2]),
    ];
    let sums = w.apply_with("Conv", &[x, &kernels, &biases], &window);
    w.apply("Relu", &[&sums])
}

fn dense(w: &Writer, x: &str, layer: &Layer, parameters: &[f32]) -> String {
    let (matrix, biases) = parameters.split_at(layer.weight_count());
    let matrix = w.floats(&[layer.fine.channels, biases.len()], matrix);
    let biases = w.floats(&[biases.len()], biases);

    let sums = w.apply("Gemm", &[x, &matrix, &biases]);
    if layer.relu {
        w.apply("Relu", &[&sums])
    } else {
        sums
    }
}
