//! A model's decoders and its encoder as ONNX graphs.

use candle_core::Device;
use rten_onnx::onnx::ModelProto;

use super::network::Autoencoder;
use super::relations::key;
use super::symbol::{Symbol, SymbolicBeliefs};
use super::{LATENT, Model};
use crate::base::text::printable;
use crate::onnx::write::Writer;
use crate::onnx::{Decoder, File};
use crate::{Error, Result, Scale, Theory};

fn bytes(proto: &ModelProto) -> Result<Vec<u8>> {
    // ONNX's checker wants the graph to have a name, which the writer has no field for. Protobuf
    // merges the two graphs.
    const NAMED_GRAPH: &[u8] = b"\x3a\x09\x12\x07congruo";
    let rest = proto
        .write_buf()
        .map_err(|cause| Error::data(format!("cannot make the ONNX model: {cause}")))?;
    Ok([NAMED_GRAPH, &rest].concat())
}

impl Model {
    /// The decoders as one ONNX model, with a logit for each relation. Only built-in decoders have
    /// this form.
    pub fn decoders_as_onnx(&self) -> Result<Vec<u8>> {
        bytes(&self.graph(Scale::Logit)?)
    }

    /// The encoder as an ONNX model, from `pixels` in [0, 1] of shape [batch, side, side, channels]
    /// to `embeddings`.
    pub fn encoder_as_onnx(&self) -> Result<Vec<u8>> {
        let [side, _, channels] = self.report().image;
        bytes(
            &Autoencoder::new(side, channels)
                .encoder(&self.weights)
                .finish(),
        )
    }

    /// The decoders for [`prove`](crate::prove::prove). They give probabilities, under the names
    /// that `theory` uses.
    pub fn decoder(&self, theory: &Theory) -> Result<Decoder> {
        let mut decoder = Decoder::of(File::new(
            self.graph(Scale::Probability)?,
            "the checkpoint".to_owned(),
        )?);
        for relation in theory.relations() {
            if let Some(place) = self
                .relations()
                .position(|(name, _)| self.name_of(relation) == Some(name))
            {
                relation
                    .name()
                    .clone_into(&mut decoder.outputs[place].relation);
            }
        }
        Ok(decoder)
    }

    fn graph(&self, scale: Scale) -> Result<ModelProto> {
        let writer = Writer::default();
        let most = self.relations().map(|(_, arity)| arity).max().unwrap_or(0);
        let points = Vec::from_iter(
            (1..=most).map(|place| Symbol::input(&writer, &format!("point.{place}"), LATENT)),
        );

        for (name, arity) in self.relations() {
            let beliefs = self.write_relation(name, &points[..arity]).map_err(|_| {
                Error::usage(format!(
                    "the decoder `{}` has no ONNX form",
                    printable(&self.decoder.name())
                ))
                .help("only the built-in decoders have one")
            })?;
            let output = if scale == Scale::Logit {
                beliefs.logit()
            } else {
                beliefs.probability()
            };
            writer.output(name, &[1], output.name());
        }
        Ok(writer.finish())
    }

    fn write_relation<'a>(
        &self,
        name: &str,
        points: &[Symbol<'a>],
    ) -> candle_core::Result<SymbolicBeliefs<'a>> {
        let other_arity = (points.len() != 2)
            .then(|| self.decoder.for_arity(points.len()))
            .flatten();
        let decoder = other_arity.as_ref().unwrap_or(&self.decoder);

        let parameters = decoder.parameters(LATENT).into_iter();
        let parameters = parameters
            .map(|parameter| self.weights[&key(name, &parameter.name)].tensor(&Device::Cpu));
        decoder.to_onnx(
            &parameters.collect::<candle_core::Result<Vec<_>>>()?,
            points,
        )
    }
}
