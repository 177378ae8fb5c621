//! The settings of a run.

use std::path::PathBuf;
use std::sync::Arc;

use candle_core::Device;
use serde::{Deserialize, Serialize};

use super::{Consistency, Facts, Ordinal, Signature};
use crate::{Error, Monitor, Result};

/// What decides the result of a run, besides its data and decoder. A checkpoint carries it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// The relations that are trained on and validated on. Any other is held out.
    pub guides: Vec<Ordinal>,
    /// The weight of the KL divergence.
    pub beta: f64,
    /// The weight of the relation loss: the mean cross-entropy of a step's pairs.
    pub lambda: f64,
    /// The paper's R: how many pairs a step draws for each image, shared evenly among the guides
    /// and truth values.
    pub ratio: f64,
    /// The most steps that one attempt takes.
    pub steps: usize,
    /// For so many steps, but at most a quarter of all, only the true pairs count. The false ones
    /// then come in over half as many again.
    pub warm_up: usize,
    /// How many images a step draws.
    pub batch: usize,
    /// Adam's rate for the autoencoder. That of the relation decoders is ten times as large.
    pub learning_rate: f64,
    /// Training ends after so many epochs without a better validation score.
    pub patience: usize,
    /// An attempt whose validation score is still under 0.8 after so many steps is given up for a
    /// fresh one.
    pub trial: usize,
    /// The most attempts that may be given up.
    pub restarts: usize,
    /// The same seed gives the same model.
    pub seed: u64,
    /// A theory whose loss on each batch is added to the joint loss.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub consistency: Option<Consistency>,
    /// The relations, in a run on [`TrainOptions::facts`], which sets this and leaves `guides`
    /// empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<Signature>,
}

impl Settings {
    /// How much a false pair counts at a step.
    ///
    /// While the ranks spread out from one point, pairs that are two or more apart must pass
    /// through the distance that means "successor". Their loss is a wall, and a run that meets it
    /// at once stays with rank 0 set apart and the rest in a heap.
    pub(super) fn false_weight(&self, step: usize) -> f64 {
        self.ramp(self.warm_up, step)
    }

    /// 0 for `delay` steps, or a quarter of all if that is fewer. It then rises to 1 over half as
    /// many again.
    pub(super) fn ramp(&self, delay: usize, step: usize) -> f64 {
        match delay.min(self.steps / 4) {
            0 => 1.0,
            delay => (2.0 * (step as f64 / delay as f64 - 1.0)).clamp(0.0, 1.0),
        }
    }

    pub(crate) fn check(&self) -> Result<()> {
        let mut limits = vec![
            ("beta", self.beta, 0.0, 1e30),
            ("lambda", self.lambda, 0.0, 1e30),
            ("the ratio", self.ratio, 1e-3, 1024.0),
            ("the number of steps", self.steps as f64, 1.0, 1e9),
            ("the batch", self.batch as f64, 2.0, 4096.0),
            ("the learning rate", self.learning_rate, 0.0, 1e3),
            ("the patience", self.patience as f64, 1.0, 1e9),
            ("the trial", self.trial as f64, 1.0, 1e9),
            ("the number of restarts", self.restarts as f64, 0.0, 1e3),
        ];
        if let Some(consistency) = &self.consistency {
            limits.push(("the theory's weight", consistency.weight, 0.0, 1e30));
            limits.push((
                "the number of the theory's objects",
                consistency.objects as f64,
                1.0,
                512.0,
            ));
        }
        if let Some((name, value, low, high)) = limits
            .iter()
            .find(|(_, x, low, high)| !(low..=high).contains(&x))
        {
            return Err(Error::usage(format!("{name} is {value}"))
                .help(format!("give a number from {low} to {high:e}")));
        }
        let guides = self.signature.as_ref().map_or_else(
            || self.guides.iter().map(Ordinal::to_string).collect(),
            |own| own.guides.clone(),
        );
        if guides.is_empty() || (1..guides.len()).any(|at| guides[..at].contains(&guides[at])) {
            return Err(Error::usage(
                "the guides must be one or more relations, each named once",
            ));
        }
        Ok(())
    }
}

/// How to run [`train`](super::train) or [`transfer`](super::transfer).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TrainOptions {
    /// What decides the result.
    pub settings: Settings,
    /// What is known of a theory's relations. Without it, the relations are G, E, L, S and P on the
    /// images' ranks.
    pub facts: Option<Facts>,
    /// Where the networks run.
    pub device: Device,
    /// A file that the run's state is saved to as it goes. If it is there already, the run goes on
    /// from it, to the same result as if it had never stopped. Remove it once the model is saved.
    pub state: Option<PathBuf>,
    /// Follows the steps, and may end the run.
    pub monitor: Option<Arc<dyn Monitor>>,
}

/// The options for a source domain.
impl Default for TrainOptions {
    fn default() -> Self {
        let settings = Settings {
            guides: Ordinal::ALL.to_vec(),
            beta: 12.0,
            lambda: 1e3,
            ratio: 10.0,
            steps: 4000,
            warm_up: 0,
            batch: 64,
            learning_rate: 1e-3,
            patience: 30,
            trial: 1000,
            restarts: 2,
            seed: 0,
            consistency: None,
            signature: None,
        };
        Self {
            settings,
            facts: None,
            device: Device::Cpu,
            state: None,
            monitor: None,
        }
    }
}

impl TrainOptions {
    /// The options for a target domain, guided by isSuccessor alone.
    pub fn target() -> Self {
        let source = Self::default();
        let settings = Settings {
            guides: vec![Ordinal::S],
            beta: 1e-4,
            lambda: 10.0,
            ratio: 16.0,
            steps: 2400,
            warm_up: 300,
            patience: 120,
            ..source.settings
        };
        Self { settings, ..source }
    }
}
