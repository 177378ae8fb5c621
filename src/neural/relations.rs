//! A decoder with its parameters for each relation.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use candle_core::{DType, Device, Result, Tensor};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::ordinal::pairs;
use super::weights::{Array, RELATIONS, Tensors, Weights};
use super::{LATENT, LnBeliefs, Ordinal, Parameter, RelationDecoder, Signature, facts};
use crate::base::text::{counted, printable};
use crate::{Error, Relation, Theory};

/// An accuracy is measured on so many true pairs, and as many false ones.
const SCORED_PAIRS: usize = 10_000;

/// Pairs are scored in pieces small enough that candle starts no threads of its own.
const PIECE: usize = 1024;

/// One relation of a model.
#[derive(Clone, Debug)]
pub(super) struct Head {
    pub name: String,
    pub arity: usize,
    form: Arc<dyn RelationDecoder>,
}

/// The relations of a signature, or else G, E, L, S and P.
pub(super) fn heads(
    decoder: &Arc<dyn RelationDecoder>,
    signature: Option<&Signature>,
) -> crate::Result<Vec<Head>> {
    let head = |(name, arity): (String, usize)| {
        let form = if arity == 2 {
            Some(decoder.clone())
        } else {
            decoder.for_arity(arity)
        };
        let lacking = || {
            Error::usage(printable(&format!(
                "the decoder `{}` has no form for `{name}`, which has {}",
                decoder.name(),
                counted(arity, "argument")
            )))
            .help("give it one in `for_arity`")
        };
        Ok(Head {
            form: form.ok_or_else(lacking)?,
            name,
            arity,
        })
    };
    match signature {
        Some(signature) => facts::learned(&Theory::parse(&signature.theory)?)?
            .into_iter()
            .map(head)
            .collect(),
        None => Ordinal::ALL
            .into_iter()
            .map(|relation| head((relation.to_string(), 2)))
            .collect(),
    }
}

/// The head that a theory's relation stands for, by either of its names.
pub(super) fn head_of<'a>(heads: &'a [Head], relation: &Relation) -> Option<&'a Head> {
    let named = |name: &str| heads.iter().find(|head| head.name == name);
    relation
        .names()
        .iter()
        .find_map(|name| named(name))
        .or_else(|| named(&Ordinal::of(relation)?.to_string()))
}

pub(super) fn key(relation: impl Display, parameter: &str) -> String {
    format!("{RELATIONS}{relation}.{parameter}")
}

/// Every parameter of every relation, by the name of its weights.
pub(super) fn parameters(heads: &[Head]) -> impl Iterator<Item = (String, Parameter)> {
    heads.iter().flat_map(|head| {
        head.form
            .parameters(LATENT)
            .into_iter()
            .map(|one| (key(&head.name, &one.name), one))
    })
}

pub(super) fn initial(heads: &[Head], rng: &mut ChaCha8Rng) -> Weights {
    let array = |(
        name,
        Parameter {
            shape,
            centre,
            spread,
            ..
        },
    )| {
        let values = (0..shape.iter().product())
            .map(|_| centre + spread * rng.random_range(-1.0..1.0))
            .collect();
        (name, Array { shape, values })
    };
    parameters(heads).map(array).collect()
}

impl Head {
    /// The beliefs in `count` tuples of rows of `latent`. `row` gives the row of a tuple's
    /// argument.
    pub fn decode(
        &self,
        tensors: &Tensors,
        latent: &Tensor,
        count: usize,
        row: impl Fn(usize, usize) -> u32,
    ) -> Result<LnBeliefs> {
        let parameters: Vec<_> = parameters(std::slice::from_ref(self))
            .map(|(name, _)| tensors[&name].clone())
            .collect();
        let argument = |place| {
            latent.index_select(
                &Tensor::from_iter((0..count).map(|at| row(at, place)), latent.device())?,
                0,
            )
        };
        let beliefs = self.form.decode(
            &parameters,
            &(0..self.arity).map(argument).collect::<Result<Vec<_>>>()?,
        )?;
        if [&beliefs.belief, &beliefs.disbelief]
            .iter()
            .any(|tensor| tensor.dims() != [count])
        {
            candle_core::bail!(
                "the decoder {} must give vectors with one number for each tuple",
                self.form.name()
            );
        }
        Ok(beliefs)
    }

    /// For all the tuples of `objects` in row-major order, the object of a tuple's argument.
    pub fn every(&self, objects: usize) -> impl Fn(usize, usize) -> u32 + Sync {
        move |at, place| (at / objects.pow((self.arity - 1 - place) as u32) % objects) as u32
    }
}

/// Scores tuples of fixed points, in double precision.
pub(super) struct Scorer {
    tensors: Tensors,
    points: Tensor,
}

impl Scorer {
    pub fn new(weights: &Weights, points: &[f64]) -> Result<Self> {
        let widen = |(name, array): (&String, &Array)| {
            Ok((
                name.clone(),
                array.tensor(&Device::Cpu)?.to_dtype(DType::F64)?,
            ))
        };
        let points = Tensor::from_slice(points, (points.len() / LATENT, LATENT), &Device::Cpu)?;
        Ok(Self {
            tensors: weights
                .iter()
                .filter(|(name, _)| name.starts_with(RELATIONS))
                .map(widen)
                .collect::<Result<_>>()?,
            points,
        })
    }

    /// The logits of `count` tuples, where `point` gives the point of a tuple's argument.
    pub fn logits(
        &self,
        head: &Head,
        count: usize,
        point: impl Fn(usize, usize) -> u32 + Sync,
    ) -> Result<Vec<f64>> {
        let mut logits = vec![0.0; count];
        logits
            .par_chunks_mut(PIECE)
            .enumerate()
            .try_for_each(|(piece, logits)| -> Result<()> {
                let ln = head.decode(&self.tensors, &self.points, logits.len(), |at, place| {
                    point(piece * PIECE + at, place)
                })?;
                logits.copy_from_slice(&(ln.belief - ln.disbelief)?.to_vec1()?);
                Ok(())
            })?;
        Ok(logits)
    }

    /// The accuracy of each relation on class-balanced pairs, which are the same for every model.
    pub fn accuracy(
        &self,
        heads: &[Head],
        relations: &[Ordinal],
        ranks: &[u32],
    ) -> Result<BTreeMap<Ordinal, f64>> {
        let accuracy = |&relation: &Ordinal| {
            let rng = &mut ChaCha8Rng::seed_from_u64(relation as u64);
            let mut right = 0;
            for truth in [true, false] {
                let places = pairs(ranks, relation, truth, SCORED_PAIRS, rng);
                let logits =
                    self.logits(&heads[relation as usize], places[0].len(), |at, place| {
                        places[place][at]
                    })?;
                right += logits
                    .iter()
                    .filter(|&&logit| if truth { logit >= 0.0 } else { logit < 0.0 })
                    .count();
            }
            Ok((relation, right as f64 / (2 * SCORED_PAIRS) as f64))
        };
        relations.iter().map(accuracy).collect()
    }
}
