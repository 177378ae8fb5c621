//! The joint loss of Equation 11, and one step down it.

use candle_core::backprop::GradStore;
use candle_core::{Device, Tensor, Var};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use super::consistency::Regulariser;
use super::network::{Autoencoder, DEVIATION, MEAN};
use super::ordinal::pairs;
use super::relations::Head;
use super::supervision::Supervision;
use super::weights::{RELATIONS, Tensors, Weights, adam, tensors};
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
    /// In a target domain the decoders are frozen, and the ELBO's terms are normalised (Appendix
    /// D.4).
    pub target: bool,
    pub regulariser: Option<Regulariser>,
}

impl Learner<'_> {
    /// Takes step number `step`, from 1, and gives the loss before it.
    pub fn step(
        &self,
        weights: &mut Weights,
        moments: &mut Weights,
        step: usize,
        rng: &mut ChaCha8Rng,
    ) -> Result<f64> {
        let frozen = |name: &str| {
            [MEAN, DEVIATION].contains(&name) || self.target && name.starts_with(RELATIONS)
        };
        let tensors = tensors(weights, self.device, |name| !frozen(name))?;
        let (loss, gradients) = self.gradients(&tensors, step, rng)?;

        let left = (self.settings.steps + 1 - step) as f64 / self.settings.steps as f64;
        let rate = self.settings.learning_rate * (left / COOLING).min(1.0);
        let rate = |name: &str| {
            if name.starts_with(RELATIONS) {
                10.0 * rate
            } else {
                rate
            }
        };
        adam((weights, moments), (&tensors, &gradients), step, rate)?;
        Ok(loss)
    }

    /// The loss, and stores of gradients that have no weight in common.
    fn gradients(
        &self,
        tensors: &Tensors,
        step: usize,
        rng: &mut ChaCha8Rng,
    ) -> Result<(f64, [GradStore; 3])> {
        let (chosen, known) = self.sample_batch(rng);
        let batch = chosen.len();
        let pixels = Autoencoder::pixels(self.images, &chosen, self.device)?;

        let (mean, ln_variance) = self.network.encode(tensors, &pixels)?;
        let noise = (0..batch * LATENT).map(|_| normal(rng) as f32).collect();
        let noise = Tensor::from_vec(noise, (batch, LATENT), &Device::Cpu)?;
        let latent = (&mean + ((&ln_variance * 0.5)?.exp()? * noise)?)?;

        let per_axis = if self.target { LATENT } else { 1 };
        let divergence = ((mean.sqr()? + ln_variance.exp()?)? - ln_variance)?
            .affine(0.5, -0.5)?
            .sum_all()?;
        let divergence = (divergence * (self.settings.beta / (per_axis * batch) as f64))?;

        // The relations' many small ops use one thread, so they run beside the reconstruction, on a
        // copy of the points.
        let points = Var::from_tensor(&latent.detach())?;
        let (error, relations) = beside(
            || descend(self.reconstruction_loss(tensors, &points, &pixels)?),
            || descend(self.relation_loss(tensors, &points, &chosen, &known, step, rng)?),
        );
        let (error, of_decoder) = error?;
        let (relations, of_relations) = relations?;
        let loss = f64::from(divergence.to_scalar::<f32>()?) + error + relations;

        // The chain rule takes both gradients of the copy on into the encoder.
        let mut onward = divergence;
        for slopes in [&of_decoder, &of_relations]
            .into_iter()
            .filter_map(|store| store.get(&points))
        {
            onward = (onward + (&latent * slopes.detach())?.sum_all()?)?;
        }
        Ok((loss, [onward.backward()?, of_decoder, of_relations]))
    }

    /// The numbers of a batch's images, and in a run on facts what is known of them.
    fn sample_batch(&self, rng: &mut ChaCha8Rng) -> (Vec<usize>, Vec<Known<'_>>) {
        let Settings { batch, ratio, .. } = *self.settings;
        match &self.supervision {
            Some(facts) => facts.batch(batch, ratio * batch as f64, rng),
            None => {
                let image = |_| rng.random_range(0..self.images.count());
                ((0..batch).map(image).collect(), Vec::new())
            }
        }
    }

    fn reconstruction_loss(
        &self,
        tensors: &Tensors,
        latent: &Tensor,
        pixels: &Tensor,
    ) -> Result<Tensor> {
        let (batch, size) = pixels.dims2()?;
        let per_size = if self.target {
            (size as f64).sqrt()
        } else {
            1.0
        };
        let error = self.network.error(tensors, latent, pixels)?;
        Ok((error / (per_size * batch as f64))?)
    }

    /// The terms of the labels and of the theory, on the points of the `chosen` images.
    fn relation_loss(
        &self,
        tensors: &Tensors,
        latent: &Tensor,
        chosen: &[usize],
        known: &[Known<'_>],
        step: usize,
        rng: &mut ChaCha8Rng,
    ) -> Result<Tensor> {
        let mut loss = Tensor::new(0f32, &Device::Cpu)?;
        let of_ranks = self.ordinal_likelihoods(tensors, latent, chosen, step, rng)?;
        let of_facts = self.fact_likelihoods(tensors, latent, known, step)?;
        for likelihood in of_ranks.into_iter().chain(of_facts) {
            loss = (loss - likelihood)?;
        }

        if let Some(regulariser) = &self.regulariser {
            let weight = regulariser.weight * self.settings.ramp(regulariser.delay, step);
            if weight > 0.0 {
                loss = (loss + (regulariser.loss(tensors, latent)? * weight)?)?;
            }
        }
        Ok(loss)
    }

    /// For each guide, the weighted log-likelihood of as many true pairs as false ones.
    fn ordinal_likelihoods(
        &self,
        tensors: &Tensors,
        latent: &Tensor,
        chosen: &[usize],
        step: usize,
        rng: &mut ChaCha8Rng,
    ) -> Result<Vec<Tensor>> {
        let ranks = Vec::from_iter(chosen.iter().map(|&image| self.images.ranks()[image]));
        let kinds = 2 * self.settings.guides.len();
        let each = (self.settings.ratio * chosen.len() as f64 / kinds as f64).ceil() as usize;

        let mut likelihoods = Vec::new();
        for &relation in &self.settings.guides {
            let [holding, failing] =
                [true, false].map(|truth| pairs(&ranks, relation, truth, each, rng));
            if holding[0].is_empty() || failing[0].is_empty() {
                // This batch cannot be balanced.
                continue;
            }
            let rows = [0, 1].map(|place| [holding[place].as_slice(), &failing[place]].concat());
            let head = &self.heads[relation as usize];
            let ln = head.decode(tensors, latent, 2 * each, |at, place| rows[place][at])?;

            let disbelief =
                (ln.disbelief.narrow(0, each, each)? * self.settings.false_weight(step))?;
            let likelihood = (ln.belief.narrow(0, 0, each)? + disbelief)?.sum_all()?;
            likelihoods.push((likelihood * (self.settings.lambda / (kinds * each) as f64))?);
        }
        Ok(likelihoods)
    }

    /// For each relation, the weighted log-likelihoods of its true facts and of its false ones.
    fn fact_likelihoods(
        &self,
        tensors: &Tensors,
        latent: &Tensor,
        known: &[Known<'_>],
        step: usize,
    ) -> Result<Vec<Tensor>> {
        let weight = self.settings.lambda / (2 * known.len()) as f64;
        let mut likelihoods = Vec::new();
        for (head, tuples) in known {
            for (truth, rows) in [true, false].into_iter().zip(tuples) {
                if rows.is_empty() {
                    continue;
                }
                let row = |at, place| rows[at * head.arity + place];
                let ln = head.decode(tensors, latent, rows.len() / head.arity, row)?;
                let likelihood = if truth {
                    ln.belief.mean_all()?
                } else {
                    (ln.disbelief.mean_all()? * self.settings.false_weight(step))?
                };
                likelihoods.push((likelihood * weight)?);
            }
        }
        Ok(likelihoods)
    }
}

/// A relation, with the batch's rows of its true tuples and of its false ones, end to end.
type Known<'a> = (&'a Head, [Vec<u32>; 2]);

fn descend(loss: Tensor) -> Result<(f64, GradStore)> {
    Ok((f64::from(loss.to_scalar::<f32>()?), loss.backward()?))
}

/// Like `rayon::join`, but `here` is sure to run on this thread. candle gives each thread a CUDA
/// stream of its own, and nothing orders the work of two streams.
fn beside<A, B: Send>(here: impl FnOnce() -> A, elsewhere: impl FnOnce() -> B + Send) -> (A, B) {
    let mut second = None;
    let first = rayon::in_place_scope(|scope| {
        scope.spawn(|_| second = Some(elsewhere()));
        here()
    });
    (first, second.expect("a scope waits for its work"))
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;
    use crate::neural::{TrainOptions, decoder, relations};

    #[test]
    fn the_three_backward_passes_give_the_slope_of_the_whole_loss() {
        let rng = || ChaCha8Rng::seed_from_u64(1);
        let images = Images::new(
            28,
            1,
            rng().random_iter().take(8 * 784).collect(),
            [0, 1, 2, 3].repeat(2),
        )
        .unwrap();
        let heads = &relations::heads(&decoder("hole").unwrap(), None).unwrap();
        let settings = &Settings {
            batch: 8,
            lambda: 30.0,
            ..TrainOptions::default().settings
        };
        let network = Autoencoder::new(28, 1);
        let device = &Device::Cpu;
        let mut weights = network.initial(&images, &mut rng());
        weights.extend(relations::initial(heads, &mut rng()));
        let learner = Learner {
            network,
            heads,
            supervision: None,
            images: &images,
            settings,
            device,
            target: false,
            regulariser: None,
        };
        let learns = |name: &str| ![MEAN, DEVIATION].contains(&name);
        let at = |weights: &Weights| {
            let tensors = tensors(weights, device, learns).unwrap();
            (learner.gradients(&tensors, 1, &mut rng()).unwrap(), tensors)
        };
        let ((_, stores), tensors) = at(&weights);
        for name in weights.keys().filter(|name| learns(name)) {
            let found = Vec::from_iter(stores.iter().filter_map(|store| store.get(&tensors[name])));
            assert_eq!(found.len(), 1, "{name}");
            let gradient = found[0].flatten_all().unwrap().to_vec1::<f32>().unwrap();
            let length = gradient.iter().map(|x| x * x).sum::<f32>().sqrt();
            // Along the gradient, the slope is its length. The loss is an f32 of some hundreds, so
            // it must move by 0.01.
            let reach = 0.01 / length;
            let [below, above] = [-reach, reach].map(|by| {
                let mut moved = weights.clone();
                moved
                    .get_mut(name)
                    .unwrap()
                    .values
                    .iter_mut()
                    .zip(&gradient)
                    .for_each(|(x, g)| *x += by * g / length);
                at(&moved).0.0
            });
            assert!(
                ((above - below) / 0.02 - 1.0).abs() < 0.05,
                "{name}: {below} to {above}"
            );
        }
    }
}
