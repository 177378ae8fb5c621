//! A decoder with its parameters for each of the five relations.

use std::collections::BTreeMap;

use candle_core::{DType, Device, Result, Tensor};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::ordinal::pairs;
use super::weights::{Array, Tensors, Weights};
use super::{LATENT, LnBeliefs, Ordinal, Parameter, RelationDecoder};

/// What the names of the relations' weights start with.
pub(super) const PREFIX: &str = "relations.";

/// An accuracy is measured on so many true pairs, and as many false ones.
const SCORED_PAIRS: usize = 10_000;

/// Pairs are scored in pieces small enough that candle starts no threads of its own.
const PIECE: usize = 1024;

pub(super) fn key(relation: Ordinal, parameter: &str) -> String {
    format!("{PREFIX}{relation}.{parameter}")
}

/// Every parameter of every relation, by the name of its weights.
pub(super) fn parameters(decoder: &dyn RelationDecoder) -> impl Iterator<Item = (String, Parameter)> {
    let each = |relation| decoder.parameters(LATENT).into_iter().map(move |one| (key(relation, &one.name), one));
    Ordinal::ALL.into_iter().flat_map(each)
}

pub(super) fn initial(decoder: &dyn RelationDecoder, rng: &mut ChaCha8Rng) -> Weights {
    let array = |(name, Parameter { shape, centre, spread, .. })| {
        let values = (0..shape.iter().product()).map(|_| centre + spread * rng.random_range(-1.0..1.0)).collect();
        (name, Array { shape, values })
    };
    parameters(decoder).map(array).collect()
}

/// The beliefs in `relation` of the pairs of rows of `latent` whose places are in `pairs`.
pub(super) fn decode(
    (decoder, tensors): (&dyn RelationDecoder, &Tensors),
    relation: Ordinal,
    latent: &Tensor,
    pairs: [&[u32]; 2],
) -> Result<LnBeliefs> {
    let parameters: Vec<_> =
        decoder.parameters(LATENT).iter().map(|one| tensors[&key(relation, &one.name)].clone()).collect();
    let [first, second] = pairs.map(|places| latent.index_select(&Tensor::new(places, latent.device())?, 0));
    let beliefs = decoder.decode(&parameters, &[first?, second?])?;
    if [&beliefs.belief, &beliefs.disbelief].iter().any(|tensor| tensor.dims() != [pairs[0].len()]) {
        candle_core::bail!("the decoder {} must give vectors with one number for each tuple", decoder.name());
    }
    Ok(beliefs)
}

/// Scores pairs of fixed points, in double precision.
pub(super) struct Scorer<'a> {
    decoder: &'a dyn RelationDecoder,
    tensors: Tensors,
    points: Tensor,
}

impl<'a> Scorer<'a> {
    pub fn new(decoder: &'a dyn RelationDecoder, weights: &Weights, points: &[f64]) -> Result<Self> {
        let widen = |(name, _)| Ok((String::clone(&name), weights[&name].tensor(&Device::Cpu)?.to_dtype(DType::F64)?));
        let points = Tensor::from_slice(points, (points.len() / LATENT, LATENT), &Device::Cpu)?;
        Ok(Self { decoder, tensors: parameters(decoder).map(widen).collect::<Result<_>>()?, points })
    }

    /// The logits of `count` pairs, where `pair` gives the places of each.
    pub fn logits(
        &self,
        relation: Ordinal,
        count: usize,
        pair: impl Fn(usize) -> (u32, u32) + Sync,
    ) -> Result<Vec<f64>> {
        let mut logits = vec![0.0; count];
        logits.par_chunks_mut(PIECE).enumerate().try_for_each(|(piece, logits)| -> Result<()> {
            let (firsts, seconds): (Vec<_>, Vec<_>) = (0..logits.len()).map(|at| pair(piece * PIECE + at)).unzip();
            let ln = decode((self.decoder, &self.tensors), relation, &self.points, [&firsts, &seconds])?;
            logits.copy_from_slice(&(ln.belief - ln.disbelief)?.to_vec1()?);
            Ok(())
        })?;
        Ok(logits)
    }

    /// The accuracy of each relation on class-balanced pairs, which are the same for every model.
    pub fn accuracy(&self, relations: &[Ordinal], ranks: &[u32]) -> Result<BTreeMap<Ordinal, f64>> {
        let accuracy = |&relation: &Ordinal| {
            let (rng, mut right) = (&mut ChaCha8Rng::seed_from_u64(relation as u64), 0);
            for truth in [true, false] {
                let [firsts, seconds] = pairs(ranks, relation, truth, SCORED_PAIRS, rng);
                let logits = self.logits(relation, firsts.len(), |at| (firsts[at], seconds[at]))?;
                right += logits.iter().filter(|&&logit| if truth { logit >= 0.0 } else { logit < 0.0 }).count();
            }
            Ok((relation, right as f64 / (2 * SCORED_PAIRS) as f64))
        };
        relations.iter().map(accuracy).collect()
    }
}
