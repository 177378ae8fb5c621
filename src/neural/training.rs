//! The loop around the steps: validation, early stopping, restarts, and going on after a stop.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};
use sha2::Digest;

use super::assess::{Outcome, assess};
use super::consistency::Regulariser;
use super::data::hex;
use super::network::{Autoencoder, embed};
use super::relations::{self, Head, Scorer};
use super::step::Learner;
use super::supervision::Supervision;
use super::weights::{Weights, split_off};
use super::{
    Abandoned, Dataset, Model, Ordinal, RelationDecoder, Settings, TrainOptions, checkpoint,
};
use crate::base::{Clock, option};
use crate::{Error, ErrorKind, Result};

/// So many steps pass between validations.
const VALIDATE_EVERY: usize = 100;
const SAVE_EVERY: Duration = Duration::from_secs(5);

/// An attempt that scores less after its trial is on a plateau that it seldom leaves.
const PROMISING: f64 = 0.8;

/// Where a run stands after a step.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// How many attempts were given up before this one.
    pub restarts: usize,
    /// How many steps this attempt has taken.
    pub step: usize,
    /// The joint loss of the step's batch.
    pub loss: f64,
    /// The guides' mean accuracy on the validation split, if it was measured at this step.
    pub validation: Option<f64>,
}

/// Learns an autoencoder on a source domain, with all five ordinal relations or with those of
/// [`TrainOptions::facts`].
pub fn train(
    data: &Dataset,
    decoder: Arc<dyn RelationDecoder>,
    options: &TrainOptions,
    mut progress: impl FnMut(&Progress),
) -> Result<Model> {
    if options.facts.is_none() && options.settings.guides.len() != Ordinal::ALL.len() {
        return Err(
            Error::usage("the source domain must teach all five relations")
                .help("choose guides in a transfer"),
        );
    }
    fit(data, decoder, None, options, &mut progress)
}

/// Learns a new autoencoder on a target domain, under the frozen decoders of `source`.
///
/// Only the guides steer it. The other relations are first looked at when the finished model is
/// tested.
pub fn transfer(
    source: &Model,
    data: &Dataset,
    options: &TrainOptions,
    mut progress: impl FnMut(&Progress),
) -> Result<Model> {
    if options.facts.is_none() && source.report().settings.signature.is_some() {
        return Err(
            Error::usage("this model's relations are not settled by the ranks of labels").help(
                format!(
                    "add {}, and choose {} among its relations",
                    option("facts").of("FILE"),
                    option("guide")
                ),
            ),
        );
    }
    fit(
        data,
        source.decoder.clone(),
        Some(source),
        options,
        &mut progress,
    )
}

/// The part of a run's state that is not arrays.
#[derive(Serialize, Deserialize)]
struct Run {
    settings: Settings,
    /// A digest of the images, the kind of decoder, and its frozen weights.
    inputs: String,
    abandoned: Vec<Abandoned>,
    step: usize,
    best_step: usize,
    best_score: f64,
    /// When the score last rose. A tie moves `best_step` but not this.
    improved_at: usize,
}

impl Run {
    /// Each step has a stream of its own, so a run that goes on needs no generator's state.
    fn rng(&self) -> ChaCha8Rng {
        let mut rng = ChaCha8Rng::seed_from_u64(self.settings.seed);
        rng.set_stream((self.abandoned.len() as u64) << 32 | self.step as u64);
        rng
    }

    fn is_over(&self, images: usize) -> bool {
        let stale = (self.step - self.improved_at) as u64 * self.settings.batch as u64;
        let impatient = self.step.is_multiple_of(VALIDATE_EVERY)
            && stale >= self.settings.patience as u64 * images as u64;
        self.step >= self.settings.steps
            || impatient && self.settings.false_weight(self.step) == 1.0
    }

    fn is_stuck(&self) -> bool {
        let trial = self.settings.trial.next_multiple_of(VALIDATE_EVERY);
        self.step == trial
            && self.best_score < PROMISING
            && self.abandoned.len() < self.settings.restarts
    }
}

struct State {
    run: Run,
    weights: Weights,
    moments: Weights,
    best: Weights,
}

impl State {
    const KIND: &str = "unfinished state";

    fn save(&self, path: &Path) -> Result<()> {
        let parts = [
            ("weights/", &self.weights),
            ("moments/", &self.moments),
            ("best/", &self.best),
        ];
        let arrays = parts.iter().flat_map(|(part, all)| {
            all.iter()
                .map(move |(name, one)| (format!("{part}{name}"), one))
        });
        checkpoint::write(path, Self::KIND, &self.run, arrays, &[])
    }

    /// Goes on from the state at `path`, which must be of the same run.
    fn resume(&mut self, path: &Path) -> Result<()> {
        let cure = "remove it to start afresh, or repeat the run that it is from";
        let (run, mut arrays, _): (Run, _, _) =
            checkpoint::read(path, Self::KIND).map_err(|error| error.help(cure))?;
        if (&run.settings, &run.inputs) != (&self.run.settings, &self.run.inputs) {
            let other = if run.inputs == self.run.inputs {
                "settings"
            } else {
                "images or decoders"
            };
            return Err(
                Error::usage(format!("this is an unfinished run with other {other}"))
                    .at(path.display())
                    .help(cure),
            );
        }
        let [weights, moments, best] =
            ["weights/", "moments/", "best/"].map(|part| split_off(&mut arrays, part));
        *self = Self {
            run,
            weights,
            moments,
            best,
        };
        Ok(())
    }
}

fn fit(
    data: &Dataset,
    decoder: Arc<dyn RelationDecoder>,
    source: Option<&Model>,
    options: &TrainOptions,
    progress: &mut dyn FnMut(&Progress),
) -> Result<Model> {
    let settings = &settings_for(options);
    settings.check()?;
    keep_large_blocks();

    let heads = &relations::heads(&decoder, settings.signature.as_ref())?;
    if source.is_some_and(|source| signature(&source.heads) != signature(heads)) {
        let error = Error::usage("the facts are about other relations than the model has");
        return Err(error.help("read them under the model's own theory"));
    }
    let learner = learner(data, heads, settings, options, source.is_some())?;

    let frozen = source.map(Model::relation_weights);
    let inputs = fingerprint(data, &*decoder, options, frozen.as_ref());
    let fresh = |abandoned| {
        let run = Run {
            settings: settings.clone(),
            inputs: inputs.clone(),
            abandoned,
            step: 0,
            best_step: 0,
            best_score: 0.0,
            improved_at: 0,
        };
        let rng = &mut run.rng();
        let mut weights = learner.network.initial(&data.train, rng);
        weights.extend(
            frozen
                .clone()
                .unwrap_or_else(|| relations::initial(heads, rng)),
        );
        State {
            run,
            weights,
            moments: Weights::new(),
            best: Weights::new(),
        }
    };

    let state = run_to_end(&learner, data, options, &fresh, progress)?;
    let outcome = Outcome {
        weights: state.best,
        steps: state.run.step,
        best_step: state.run.best_step,
        validation: state.run.best_score,
        restarts: state.run.abandoned,
        source: source.map(|source| source.report().settings.clone()),
    };
    assess(decoder.clone(), outcome, &learner, &data.test)
}

/// Facts take the place of the ordinal relations, and so of the guides among them.
fn settings_for(options: &TrainOptions) -> Settings {
    let mut settings = options.settings.clone();
    settings.signature = options.facts.as_ref().map(|facts| facts.signature.clone());
    if options.facts.is_some() {
        settings.guides.clear();
    }
    settings
}

fn signature(heads: &[Head]) -> std::collections::BTreeSet<(&str, usize)> {
    heads
        .iter()
        .map(|head| (head.name.as_str(), head.arity))
        .collect()
}

fn learner<'a>(
    data: &'a Dataset,
    heads: &'a [Head],
    settings: &'a Settings,
    options: &'a TrainOptions,
    target: bool,
) -> Result<Learner<'a>> {
    let supervision = match &options.facts {
        Some(facts) => Some(Supervision::new(facts, heads, data)?),
        None => data.check_ranks().map(|()| None)?,
    };

    // With facts, a theory of no weight only declares their relations.
    let regulariser = (settings.consistency.as_ref())
        .filter(|consistency| options.facts.is_none() || consistency.weight > 0.0)
        .map(|consistency| Regulariser::new(consistency, heads, settings.batch))
        .transpose()?;

    Ok(Learner {
        network: Autoencoder::new(data.train.side(), data.train.channels()),
        heads,
        supervision,
        images: &data.train,
        settings,
        device: &options.device,
        target,
        regulariser,
    })
}

/// A digest of everything but the settings that a run depends on, so that no other run resumes it.
fn fingerprint(
    data: &Dataset,
    decoder: &dyn RelationDecoder,
    options: &TrainOptions,
    frozen: Option<&Weights>,
) -> String {
    let mut digest = data.digest().chain_update(decoder.name());
    if let Some(facts) = &options.facts {
        digest.update(format!(
            "{:?}{:?}{:?}",
            data.labels, facts.objects, facts.relations
        ));
    }
    for array in frozen.into_iter().flat_map(Weights::values) {
        digest.update(bytemuck::cast_slice(&array.values));
    }
    hex(&digest.finalize())
}

/// Takes steps from the saved state, if there is one. An attempt that is stuck starts `fresh`.
fn run_to_end(
    learner: &Learner,
    data: &Dataset,
    options: &TrainOptions,
    fresh: &dyn Fn(Vec<Abandoned>) -> State,
    progress: &mut dyn FnMut(&Progress),
) -> Result<State> {
    let path = options.state.as_deref();
    let save = |state: &State| path.map_or(Ok(()), |path| state.save(path));

    let mut state = fresh(Vec::new());
    if let Some(path) = path.filter(|path| path.exists()) {
        state.resume(path)?;
    }

    let mut saved = Instant::now();
    while !state.run.is_over(data.train.count()) {
        if let Err(interrupted) = Clock::new(&options.monitor).poll() {
            return save(&state).and(Err(interrupted));
        }
        if state.run.is_stuck() {
            state.run.abandoned.push(Abandoned {
                steps: state.run.step,
                validation: state.run.best_score,
            });
            state = fresh(state.run.abandoned);
        }

        let reached = advance(learner, data, &mut state).inspect_err(|error| {
            // A run that diverged would only do so again, and its state would stand in the way of a
            // better one.
            if let (ErrorKind::Usage, Some(path)) = (error.kind(), path) {
                _ = std::fs::remove_file(path);
            }
        })?;
        if saved.elapsed() >= SAVE_EVERY {
            save(&state)?;
            saved = Instant::now();
        }

        progress(&reached);
        if let Some(monitor) = &options.monitor {
            monitor.advance(1.0 / learner.settings.steps as f64);
        }
    }
    Ok(state)
}

/// One step, and a validation if one is due.
fn advance(learner: &Learner, data: &Dataset, state: &mut State) -> Result<Progress> {
    let State {
        run,
        weights,
        moments,
        best,
    } = state;
    run.step += 1;
    let loss = learner.step(weights, moments, run.step, &mut run.rng())?;
    if !loss.is_finite() {
        return Err(diverged("the loss is", run.step));
    }

    let is_due = run.step.is_multiple_of(VALIDATE_EVERY) || run.step == run.settings.steps;
    let validation = is_due
        .then(|| validate(learner, data, weights, run.step))
        .transpose()?;
    if let Some(score) = validation {
        if score > run.best_score {
            run.improved_at = run.step;
        }
        if score >= run.best_score {
            run.best_score = score;
            run.best_step = run.step;
            best.clone_from(weights);
        }
    }

    Ok(Progress {
        restarts: run.abandoned.len(),
        step: run.step,
        loss,
        validation,
    })
}

/// The guides' mean accuracy on the validation split.
fn validate(learner: &Learner, data: &Dataset, weights: &Weights, step: usize) -> Result<f64> {
    let not_finite = || Err(diverged("the weights or embeddings are", step));
    let mut numbers = weights.values().flat_map(|array| &array.values);
    if !numbers.all(|weight| weight.is_finite()) {
        return not_finite();
    }

    let accuracies: Vec<f64> = if let Some(facts) = &learner.supervision {
        let by_relation = facts.accuracy(1, true, weights, learner.device)?;
        by_relation.into_values().collect()
    } else {
        let embeddings = embed(weights, &data.validation, learner.device)?;
        if !embeddings.iter().all(|value| value.is_finite()) {
            return not_finite();
        }
        Scorer::new(weights, &embeddings)?
            .accuracy(
                learner.heads,
                &learner.settings.guides,
                data.validation.ranks(),
            )?
            .into_values()
            .collect()
    };
    Ok(accuracies.iter().sum::<f64>() / accuracies.len() as f64)
}

fn diverged(what: &str, step: usize) -> Error {
    Error::usage(format!(
        "training diverged: {what} not finite at step {step}"
    ))
    .help("lower the learning rate, beta or lambda")
}

/// glibc hands each large block back to the system when it is freed, so every step would fault its
/// pages in again. Once it has seen a block of nearly 32 MiB freed, it keeps those that are
/// smaller.
fn keep_large_blocks() {
    drop(std::hint::black_box(Vec::<u8>::with_capacity(31 << 20)));
}
