//! A model's decoders and its encoder as ONNX graphs.

use rten_onnx::onnx::ModelProto;

use super::forms::{CORE, LINKS, ROUNDING, SHARPNESS};
use super::network::Autoencoder;
use super::relations::key;
use super::{LATENT, Model};
use crate::base::text::printable;
use crate::onnx::write::Writer;
use crate::onnx::{Decoder, File};
use crate::{Error, Result, Theory};

fn bytes(proto: &ModelProto) -> Result<Vec<u8>> {
    // ONNX's checker wants the graph to have a name, which the writer has no field for. Protobuf merges the two graphs.
    const NAMED_GRAPH: &[u8] = b"\x3a\x09\x12\x07congruo";
    let rest = proto.write_buf().map_err(|cause| Error::data(format!("cannot make the ONNX model: {cause}")))?;
    Ok([NAMED_GRAPH, &rest].concat())
}

impl Model {
    /// The decoders as one ONNX model, with a logit for each relation. Only built-in decoders have this form.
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
        let mut decoder = Decoder::of(File::new(self.graph(false)?, "the checkpoint".to_owned())?);
        for relation in theory.relations() {
            if let Some(place) = self.relations().position(|(name, _)| self.name_of(relation) == Some(name)) {
                relation.name().clone_into(&mut decoder.outputs[place].relation);
            }
        }
        Ok(decoder)
    }

    fn graph(&self, logits: bool) -> Result<ModelProto> {
        let (w, most) = (Writer::default(), self.relations().map(|(_, arity)| arity).max().unwrap_or(0));
        let points: Vec<String> =
            ["point.1", "point.2", "point.3"][..most].iter().map(|name| w.input(name, &[LATENT])).collect();
        for (name, arity) in self.relations() {
            let found = match (self.form(&w, &key(name, ""), &points[..arity])?, logits) {
                (Output::Logit(logit), true) => logit,
                (Output::Sides(sides), true) => {
                    let [yes, no] =
                        sides.map(|side| w.apply("Log", &[&w.apply("Max", &[&side, &w.floats(&[], &[1e-37])])]));
                    w.apply("Sub", &[&yes, &no])
                }
                (output, false) => output.sides(&w)[0].clone(),
            };
            w.output(name, &[1], &found);
        }
        Ok(w.finish())
    }

    /// The decoder whose weights' names start with `prefix`.
    fn form(&self, w: &Writer, prefix: &str, points: &[String]) -> Result<Output> {
        let (name, array) = (self.decoder.name(), |name: &str| &self.weights[&format!("{prefix}{name}")]);
        let own = |name: &str| w.floats(&array(name).shape, &array(name).values);
        let dense = |x: &str, weights: &str, biases: &str| w.apply("Gemm", &[x, &own(weights), &own(biases)]);
        let (total, number) =
            (|x: &str| w.apply("ReduceSum", &[x, &w.integers(&[-1])]), |value| w.floats(&[], &[value]));
        let [add, subtract, times] = ["Add", "Sub", "Mul"].map(|kind| move |a: &str, b: &str| w.apply(kind, &[a, b]));
        let join = |parts: &[String]| {
            w.apply_with("Concat", &Vec::from_iter(parts.iter().map(String::as_str)), &[("axis", &[1])])
        };
        let plane = |point: &str| w.apply("Slice", &[point, &w.integers(&[0]), &w.integers(&[2]), &w.integers(&[1])]);
        let kind = name.split(':').next().unwrap_or_default();
        Ok(Output::Logit(match (kind, points) {
            ("dc" | "transr" | "hole", [a]) => {
                return self.form(w, prefix, &[a.clone(), add(&subtract(a, a), &own("anchor"))]);
            }
            ("dc" | "transr" | "hole", [_, _, _]) => {
                let link = |at: usize| {
                    self.form(w, &format!("{prefix}{}", LINKS[at]), &points[at..at + 2]).map(|own| own.sides(w))
                };
                let ([first, not_first], [second, not_second]) = (link(0)?, link(1)?);
                return Ok(Output::Sides([times(&first, &second), add(&not_first, &times(&first, &not_second))]));
            }
            ("dc", [a, b]) => {
                let (mask, modes) = (w.apply("Softmax", &[&own("mask")]), w.apply("Softmax", &[&own("modes")]));
                let [off, ahead] =
                    ["distance_offset", "step_offset"].map(|offset| times(&add(&subtract(a, b), &own(offset)), &mask));
                let norm = w.apply("Sqrt", &[&add(&total(&times(&off, &off)), &number(1e-24))]);
                let distance = times(&norm, &w.apply("Exp", &[&own("ln_distance_scale")]));
                let [beyond, short] = Output::Logit(times(&total(&ahead), &own("step_scale"))).sides(w);
                let near = w.apply("Exp", &[&w.apply("Neg", &[&distance])]);
                // 1 − exp(−d), in a form that keeps its digits at a small distance.
                let far = times(&w.apply("Tanh", &[&times(&distance, &number(0.5))]), &add(&near, &number(1.0)));
                let mixed = |both: [String; 2]| w.apply("Min", &[&total(&times(&join(&both), &modes)), &number(1.0)]);
                return Ok(Output::Sides([[near, beyond], [far, short]].map(mixed)));
            }
            ("nn", _) => {
                let hidden = w.apply("Relu", &[&dense(&join(points), "weights1", "biases1")]);
                dense(&w.apply("Relu", &[&dense(&hidden, "weights2", "biases2")]), "weights3", "biases3")
            }
            ("transr", [a, b]) => {
                let moved = w.apply_with(
                    "Gemm",
                    &[&subtract(a, b), &own("projection"), &own("translation")],
                    &[("transB", &[1])],
                );
                subtract(&number(10.0), &total(&times(&moved, &moved)))
            }
            ("hole", [a, b]) => {
                let shifted = |at: usize| array("relation").values[(at % LATENT + LATENT - at / LATENT) % LATENT];
                let circulant = w.floats(&[LATENT; 2], &Vec::from_iter((0..LATENT * LATENT).map(shifted)));
                total(&times(&w.apply("MatMul", &[a, &circulant]), b))
            }
            ("ntn", _) => {
                let (values, width, joined) = (&array("bilinear").values, points.len() * LATENT, join(points));
                let halves = w.apply("MatMul", &[&joined, &w.floats(&[width, values.len() / width], values)]);
                let halves = w.apply("Reshape", &[&halves, &w.integers(&[0, -1, width as i64])]);
                let forms = w.apply("MatMul", &[&halves, &w.apply("Unsqueeze", &[&joined, &w.integers(&[2])])]);
                let sums = add(&w.apply("Flatten", &[&forms]), &dense(&joined, "linear", "bias"));
                w.apply("MatMul", &[&w.apply("Tanh", &[&sums]), &own("output")])
            }
            ("rotation", [a, b]) => {
                let (sine, cosine) = array("angle").values[0].sin_cos();
                let turned = w.apply("MatMul", &[&plane(a), &w.floats(&[2, 2], &[cosine, sine, -sine, cosine])]);
                let off = subtract(&turned, &plane(b));
                let distance = w.apply("Sqrt", &[&add(&total(&times(&off, &off)), &number(ROUNDING))]);
                times(&subtract(&own("radius"), &distance), &w.apply("Exp", &[&own("ln_scale")]))
            }
            ("rotation" | "cycle" | "partition", _) => {
                let read = |point: &String| {
                    if kind == "partition" {
                        return w.apply("Softmax", &[&times(point, &number(SHARPNESS))]);
                    }
                    let plane = plane(point);
                    w.apply("Div", &[&plane, &w.apply("Sqrt", &[&add(&total(&times(&plane, &plane)), &number(CORE))])])
                };
                let sine = |a: &str, b: &str| {
                    total(&times(&w.apply("MatMul", &[a, &w.floats(&[2, 2], &[0.0, 1.0, -1.0, 0.0])]), b))
                };
                let features = match (kind, &Vec::from_iter(points.iter().map(read))[..]) {
                    (_, [point]) => point.clone(),
                    ("cycle", [a, b]) => join(&[total(&times(a, b)), sine(a, b)]),
                    ("rotation" | "cycle", [a, b, c]) => sine(&subtract(b, a), &subtract(c, a)),
                    (_, all) => total(&all[1..].iter().fold(all[0].clone(), |product, point| times(&product, point))),
                };
                times(&dense(&features, "weights", "bias"), &w.apply("Exp", &[&own("ln_scale")]))
            }
            _ => {
                return Err(Error::usage(format!("the decoder `{}` has no ONNX form", printable(&name)))
                    .help("only the built-in decoders have one"));
            }
        }))
    }
}

enum Output {
    Logit(String),
    /// The belief, and 1 less it.
    Sides([String; 2]),
}

impl Output {
    fn sides(self, w: &Writer) -> [String; 2] {
        match self {
            Self::Logit(logit) => [logit.clone(), w.apply("Neg", &[&logit])].map(|own| w.apply("Sigmoid", &[&own])),
            Self::Sides(sides) => sides,
        }
    }
}
