//! The joint loss of Equation 11, and one step down it.

use candle_core::{Device, Tensor};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::consistency::Regulariser;
use super::network::{Autoencoder, DEVIATION, MEAN};
use super::ordinal::pairs;
use super::relations::{self, Head};
use super::supervision::Supervision;
use super::weights::{Tensors, Weights, adam, tensors};
use super::{Images, LATENT, Settings};
use crate::Result;
use crate::tasks::regions::normal;

/// The share of the steps, at the end, over which the learning rate falls to 0.
const COOLING: f64 = 0.3;

pub(super) struct Learner<'a> {
    pub network: Autoencoder,
    pub heads: &'a [Head],
    /// Without it, the relations are the five ordinal ones, and the ranks settle them.
    pub supervision: Option<Supervision<'a>>,
    pub images: &'a Images,
    pub settings: &'a Settings,
    pub device: &'a Device,
    /// In a target domain the decoders are frozen, and the ELBO's terms are normalised (Appendix D.4).
    pub target: bool,
    pub regulariser: Option<Regulariser>,
}

impl Learner<'_> {
    /// Takes step number `step`, from 1, and gives the loss before it.
    pub fn step(&self, weights: &mut Weights, moments: &mut Weights, step: usize, rng: &mut ChaCha8Rng) -> Result<f64> {
        let frozen =
            |name: &str| [MEAN, DEVIATION].contains(&name) || self.target && name.starts_with(relations::PREFIX);
        let tensors = tensors(weights, self.device, |name| !frozen(name))?;
        let loss = self.loss(weights, &tensors, step, rng)?;
        let left = (self.settings.steps + 1 - step) as f64 / self.settings.steps as f64;
        let rate = self.settings.learning_rate * (left / COOLING).min(1.0);
        let rate = |name: &str| if name.starts_with(relations::PREFIX) { 10.0 * rate } else { rate };
        adam((weights, moments), (&tensors, &loss.backward()?), step, rate)?;
        Ok(loss.to_scalar::<f32>()?.into())
    }

    fn loss(&self, weights: &Weights, tensors: &Tensors, step: usize, rng: &mut ChaCha8Rng) -> Result<Tensor> {
        let Settings { batch, beta, lambda, .. } = *self.settings;
        let (chosen, known) = match &self.supervision {
            Some(facts) => facts.batch(batch, self.settings.ratio * batch as f64, rng),
            None => ((0..batch).map(|_| rng.random_range(0..self.images.count())).collect(), Vec::new()),
        };
        let batch = chosen.len();
        let input = Autoencoder::standardise(weights, self.images, &chosen, self.device)?;
        let (mean, ln_variance) = self.network.encode(tensors, &input)?;
        let noise = (0..batch * LATENT).map(|_| normal(rng) as f32).collect();
        let noise = Tensor::from_vec(noise, (batch, LATENT), self.device)?;
        let latent = (&mean + ((&ln_variance * 0.5)?.exp()? * noise)?)?;

        let error = self.network.error(tensors, &latent, self.images, &chosen)?;
        let divergence = ((mean.sqr()? + ln_variance.exp()?)? - ln_variance)?.affine(0.5, -0.5)?.sum_all()?;
        let (pixels, axes) = if self.target { (input.dim(1)?, LATENT) } else { (1, 1) };
        let mut loss = (((error / (pixels as f64).sqrt())? + (divergence * (beta / axes as f64))?)? / batch as f64)?;

        let ranks: Vec<_> = chosen.iter().map(|&image| self.images.ranks()[image]).collect();
        let kinds = 2 * self.settings.guides.len();
        let each = (self.settings.ratio * batch as f64 / kinds as f64).ceil() as usize;
        for &relation in &self.settings.guides {
            let [holding, failing] = [true, false].map(|truth| pairs(&ranks, relation, truth, each, rng));
            if holding[0].is_empty() || failing[0].is_empty() {
                // This batch cannot be balanced.
                continue;
            }
            let rows = [0, 1].map(|place| [holding[place].as_slice(), &failing[place]].concat());
            let ln = self.heads[relation as usize].decode(tensors, &latent, 2 * each, |at, place| rows[place][at])?;
            let disbelief = (ln.disbelief.narrow(0, each, each)? * self.settings.false_weight(step))?;
            let likelihood = (ln.belief.narrow(0, 0, each)? + disbelief)?.sum_all()?;
            loss = (loss - (likelihood * (lambda / (kinds * each) as f64))?)?;
        }
        for (head, tuples) in &known {
            for (truth, rows) in [true, false].into_iter().zip(tuples).filter(|(_, rows)| !rows.is_empty()) {
                let ln =
                    head.decode(tensors, &latent, rows.len() / head.arity, |at, place| rows[at * head.arity + place])?;
                let likelihood = if truth {
                    ln.belief.mean_all()?
                } else {
                    (ln.disbelief.mean_all()? * self.settings.false_weight(step))?
                };
                loss = (loss - (likelihood * (lambda / (2 * known.len()) as f64))?)?;
            }
        }
        if let Some(regulariser) = &self.regulariser {
            let weight = regulariser.weight * self.settings.ramp(regulariser.delay, step);
            if weight > 0.0 {
                loss = (loss + (regulariser.loss(tensors, &latent)? * weight)?)?;
            }
        }
        Ok(loss)
    }
}
