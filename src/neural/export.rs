//! A model's decoders and its encoder as ONNX graphs.

use rten_onnx::onnx::ModelProto;

use super::network::Autoencoder;
use super::relations::key;
use super::{LATENT, Model, Ordinal};
use crate::base::text::printable;
use crate::onnx::write::Writer;
use crate::onnx::{Decoder, File};
use crate::{Error, Result, Theory};

fn bytes(proto: &ModelProto) -> Result<Vec<u8>> {
    proto.write_buf().map_err(|cause| Error::data(format!("cannot make the ONNX model: {cause}")))
}

impl Model {
    /// The five decoders as one ONNX model, with a logit for each relation. Only built-in decoders have this form.
    pub fn decoders_as_onnx(&self) -> Result<Vec<u8>> {
        bytes(&self.graph(true)?)
    }

    /// The encoder as an ONNX model, from `pixels` in [0, 1] of shape [batch, side, side, channels] to `embeddings`.
    pub fn encoder_as_onnx(&self) -> Result<Vec<u8>> {
        let [side, _, channels] = self.report().image;
        bytes(&Autoencoder::new(side, channels).encoder(&self.weights).finish())
    }

    /// The decoders for [`prove`](crate::prove::prove). They give probabilities, under the names that `theory` uses.
    pub fn decoder(&self, theory: &Theory) -> Result<Decoder> {
        let mut decoder = Decoder::of(File::new(&self.graph(false)?, "the checkpoint".to_owned())?);
        for relation in theory.relations() {
            if let Some(known) = Ordinal::of(relation) {
                relation.name().clone_into(&mut decoder.outputs[known as usize].relation);
            }
        }
        Ok(decoder)
    }

    fn graph(&self, logits: bool) -> Result<ModelProto> {
        let (w, kind) = (Writer::default(), self.decoder.name());
        let (a, b) = (w.input("first", &[LATENT]), w.input("second", &[LATENT]));
        let (joined, gap) = (w.apply_with("Concat", &[&a, &b], &[("axis", &[1])]), w.apply("Sub", &[&a, &b]));
        let total = |x: &str| w.apply("ReduceSum", &[x, &w.integers(&[-1])]);
        let (square, number) = (|x: &str| w.apply("Mul", &[x, x]), |value| w.floats(&[], &[value]));
        for relation in Ordinal::ALL {
            let array = |name: &str| &self.weights[&key(relation, name)];
            let own = |name: &str| w.floats(&array(name).shape, &array(name).values);
            let dense = |x: &str, weights: &str, biases: &str| w.apply("Gemm", &[x, &own(weights), &own(biases)]);
            let logit = match kind.split(':').next().unwrap_or_default() {
                "dc" => {
                    let (mask, modes) = (w.apply("Softmax", &[&own("mask")]), w.apply("Softmax", &[&own("modes")]));
                    let masked = |offset: &str| w.apply("Mul", &[&w.apply("Add", &[&gap, &own(offset)]), &mask]);
                    let norm = w.apply(
                        "Sqrt",
                        &[&w.apply("Add", &[&total(&square(&masked("distance_offset"))), &number(1e-24)])],
                    );
                    let distance = w.apply("Mul", &[&norm, &w.apply("Exp", &[&own("ln_distance_scale")])]);
                    let step = w.apply("Mul", &[&total(&masked("step_offset")), &own("step_scale")]);
                    let mixed = |near: &str, step: &str| {
                        let both = w.apply_with("Concat", &[near, &w.apply("Sigmoid", &[step])], &[("axis", &[1])]);
                        total(&w.apply("Mul", &[&both, &modes]))
                    };
                    let near = w.apply("Exp", &[&w.apply("Neg", &[&distance])]);
                    let mut belief = w.apply("Min", &[&mixed(&near, &step), &number(1.0)]);
                    if logits {
                        // 1 − exp(−d), in a form that keeps its digits at a small distance.
                        let half = w.apply("Tanh", &[&w.apply("Mul", &[&distance, &number(0.5)])]);
                        let far = w.apply("Mul", &[&half, &w.apply("Add", &[&near, &number(1.0)])]);
                        let [yes, no] = [belief, mixed(&far, &w.apply("Neg", &[&step]))]
                            .map(|side| w.apply("Log", &[&w.apply("Max", &[&side, &number(1e-37)])]));
                        belief = w.apply("Sub", &[&yes, &no]);
                    }
                    w.output(&relation.to_string(), &[1], &belief);
                    continue;
                }
                "nn" => {
                    let hidden = w.apply("Relu", &[&dense(&joined, "weights1", "biases1")]);
                    dense(&w.apply("Relu", &[&dense(&hidden, "weights2", "biases2")]), "weights3", "biases3")
                }
                "transr" => {
                    let moved =
                        w.apply_with("Gemm", &[&gap, &own("projection"), &own("translation")], &[("transB", &[1])]);
                    w.apply("Sub", &[&number(10.0), &total(&square(&moved))])
                }
                "hole" => {
                    let shifted = |at: usize| array("relation").values[(at % LATENT + LATENT - at / LATENT) % LATENT];
                    let circulant = w.floats(&[LATENT; 2], &Vec::from_iter((0..LATENT * LATENT).map(shifted)));
                    total(&w.apply("Mul", &[&w.apply("MatMul", &[&a, &circulant]), &b]))
                }
                "ntn" => {
                    let (values, width) = (&array("bilinear").values, 2 * LATENT);
                    let halves = w.apply("MatMul", &[&joined, &w.floats(&[width, values.len() / width], values)]);
                    let halves = w.apply("Reshape", &[&halves, &w.integers(&[0, -1, width as i64])]);
                    let forms = w.apply("MatMul", &[&halves, &w.apply("Unsqueeze", &[&joined, &w.integers(&[2])])]);
                    let sums = w.apply("Add", &[&w.apply("Flatten", &[&forms]), &dense(&joined, "linear", "bias")]);
                    w.apply("MatMul", &[&w.apply("Tanh", &[&sums]), &own("output")])
                }
                _ => {
                    return Err(Error::usage(format!("the decoder `{}` has no ONNX form", printable(&kind)))
                        .help("only the built-in decoders have one"));
                }
            };
            w.output(&relation.to_string(), &[1], &if logits { logit } else { w.apply("Sigmoid", &[&logit]) });
        }
        Ok(w.finish())
    }
}
