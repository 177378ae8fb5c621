//! The model weight Γ, the probability that a random world satisfies the whole theory, and the true
//! ε = 1 − Γ.
//!
//! [`weight`] gives Γ exactly if it can within its budget. If not, it gives bounds that are certain
//! and an estimate.
//!
//! ```
//! use congruo::weight::{WeightOptions, weight};
//! use congruo::{Belief, Theory, from_fn};
//!
//! let theory = Theory::parse("transitive: G(i,j) & G(j,k) -> G(i,k)")?;
//! let coin_flips = from_fn(3, |_, _| Belief::from_probability(0.5));
//! let found = weight(&theory, &coin_flips, &WeightOptions::default())?;
//! assert_eq!(found.epsilon, Some(341.0 / 512.0));
//! # Ok::<(), congruo::Error>(())
//! ```

// `measure` holds the plan. What the engine cannot count in time goes to `estimate` and `tighten`.
mod bounds;
mod coherence;
mod degree;
mod dimacs;
mod estimate;
mod gating;
mod lifted;
mod measure;
mod model;
mod sampling;
mod survey;
#[cfg(test)]
mod tests;
mod tighten;

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use crate::base::Clock;
use crate::base::Wide;
use crate::base::json;
use crate::data::instance::{Access, Instance};
use crate::engine::{Fault, find_fault};
use crate::gate::{Gate, Limits};
use crate::repair::{RepairOptions, repair};
use crate::{Inference, Monitor, Result, SoftStructure, Theory};
use bounds::Bounds;
pub use coherence::{Coherence, CoherenceOptions, GroupCoherence, Weakest, coherence};
pub use dimacs::Dimacs;
use measure::Answer;

/// The most of the budget that goes to finding whether the theory is to blame for Γ = 0.
const BLAME_TIME: Duration = Duration::from_secs(1);

/// How [`weight`] works.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct WeightOptions {
    /// How long it may take. Five seconds at first.
    pub budget: Duration,
    /// A threshold for [`Weight::verdict`].
    pub epsilon: Option<f64>,
    /// Further limits for [`Weight::gate`]. They, and the theory's own, take a check beside the
    /// budget. [`coherence`] takes them from its options for the checks.
    pub limits: Limits,
    /// Seeds the estimate.
    pub seed: u64,
    /// Can stop the work.
    pub monitor: Option<Arc<dyn Monitor>>,
}

impl Default for WeightOptions {
    fn default() -> Self {
        Self {
            budget: Duration::from_secs(5),
            epsilon: None,
            limits: Limits::default(),
            seed: 0,
            monitor: None,
        }
    }
}

impl WeightOptions {
    fn validate(&self) -> Result<()> {
        Limits {
            epsilon: self.epsilon,
            ..self.limits
        }
        .validate()
        .and(self.limits.validate())
    }
}

/// Which kind of answer a [`Weight`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Method {
    /// Γ was counted.
    Exact,
    /// Γ lies within the bounds.
    Bounded,
}

/// Whether ε is at most a threshold. It rests on the certain bounds, never on the estimate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It is.
    Proved,
    /// It is not.
    Refuted,
    /// The threshold lies within the bounds.
    Undecided,
}

/// ε by sampling.
#[derive(Clone, Copy, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Estimate {
    /// The estimate.
    pub epsilon: f64,
    /// Its 95% confidence interval.
    pub interval: [f64; 2],
    /// How many worlds were drawn.
    pub samples: u64,
}

impl Estimate {
    fn map(self, increasing: impl Fn(f64) -> f64) -> Self {
        Self {
            epsilon: increasing(self.epsilon),
            interval: self.interval.map(increasing),
            ..self
        }
    }
}

/// What is known of Γ and ε.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Weight {
    format: u32,
    /// Which kind of answer this is.
    pub method: Method,
    /// ln Γ, if it is exact.
    #[serde(serialize_with = "json::optional_real")]
    pub ln_weight: Option<f64>,
    /// ε, if it is exact.
    pub epsilon: Option<f64>,
    /// The least and the most that ln Γ can be. These are certain, not statistical.
    #[serde(serialize_with = "json::interval")]
    pub ln_weight_bounds: [f64; 2],
    /// The least and the most that ε can be.
    pub epsilon_bounds: [f64; 2],
    /// Beside bounds, if the budget and the memory limit allowed one.
    pub estimate: Option<Estimate>,
    /// How it was found. The weights of a [`coherence`] do not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inference: Option<Inference>,
    /// Whether ε is at most [`WeightOptions::epsilon`], if that was set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// The verdict on that and on every other limit, if there is any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<Gate>,
    /// Why an answer is loose, or that the theory is to blame for Γ = 0.
    pub warnings: Vec<String>,
    /// What reading the data left out or assumed.
    pub notes: Vec<String>,
}

impl Weight {
    fn new(answer: &Answer, threshold: Option<f64>) -> Self {
        let (method, losses, epsilons, estimate, shortfall) = match *answer {
            Answer::Exact(chance) => {
                let epsilon = if chance.q < chance.p {
                    chance.q.to_f64()
                } else {
                    1.0 - chance.p.to_f64()
                };
                (Method::Exact, [chance.loss(); 2], [epsilon; 2], None, None)
            }
            Answer::Bounded {
                bounds,
                estimate,
                shortfall,
            } => {
                let losses = [bounds.low, bounds.high];
                (
                    Method::Bounded,
                    losses,
                    losses.map(crate::base::epsilon),
                    estimate,
                    shortfall,
                )
            }
        };
        // An ε that is too small for an `f64` is still not 0.
        let vanished = matches!(answer, Answer::Exact(chance) if chance.q > Wide::ZERO);
        let verdict = |threshold: f64| match epsilons {
            [low, _] if low > threshold || vanished && threshold == 0.0 => Verdict::Refuted,
            [_, high] if high <= threshold => Verdict::Proved,
            _ => Verdict::Undecided,
        };
        let ln_weight_bounds = [0.0 - losses[1], 0.0 - losses[0]];
        Self {
            format: json::FORMAT,
            method,
            ln_weight: (method == Method::Exact).then_some(ln_weight_bounds[0]),
            epsilon: (method == Method::Exact).then_some(epsilons[0]),
            ln_weight_bounds,
            epsilon_bounds: epsilons,
            estimate,
            inference: None,
            verdict: threshold.map(verdict),
            gate: None,
            warnings: shortfall.map(str::to_owned).into_iter().collect(),
            notes: Vec::new(),
        }
    }

    /// For a whole theory, with what the user should know of it and of the data.
    fn explained(
        instance: &Instance<'_>,
        answer: &Answer,
        threshold: Option<f64>,
        clock: &Clock,
    ) -> Self {
        let mut weight = Self {
            notes: instance.notes.clone(),
            ..Self::new(answer, threshold)
        };
        weight.warnings.splice(0..0, instance.warnings());
        if weight.ln_weight == Some(f64::NEG_INFINITY) {
            let fault = find_fault(instance, &clock.lasting(clock.left().min(BLAME_TIME)));
            weight.warnings.extend(fault.map(Fault::into_message));
        }
        weight
    }
}

/// The probability that a random world of `structure` satisfies every grounding of every sentence
/// of `theory`.
pub fn weight(
    theory: &Theory,
    structure: &dyn SoftStructure,
    options: &WeightOptions,
) -> Result<Weight> {
    options.validate()?;
    let checked = gating::checked(theory, structure, options)?;
    let clock = Clock::new(&options.monitor).lasting(options.budget);
    let written = theory;
    let theory = &*theory.weighed();
    let instance = Instance::new(theory, structure, Access::Tabulate)?;
    let gate = checked.map_or_else(
        || gating::counted(&instance, structure, options, &clock),
        |gate| Ok(Some(gate)),
    )?;
    let (answer, inference) = measure::measure(
        &instance,
        &theory.sentences.iter().collect::<Vec<_>>(),
        options.seed,
        &clock,
    )?;
    let answer = with_a_solution(answer, written, &instance, structure, options, &clock);
    let mut weight = Weight::explained(&instance, &answer, options.epsilon, &clock);
    weight.inference = Some(inference);
    weight.gate = gate.map(|gate| weight.concluding(gate, options.epsilon));
    options.limits.allow(&weight.warnings)?;
    clock.poll().map(|()| weight)
}

/// If nothing shows that Γ is above 0, the probability of one solution may.
fn with_a_solution(
    answer: Answer,
    theory: &Theory,
    instance: &Instance<'_>,
    structure: &dyn SoftStructure,
    options: &WeightOptions,
    clock: &Clock,
) -> Answer {
    // With more for each second of the budget, writing a solution out and checking it would overrun.
    const MOST_ATOMS: f64 = 100_000.0;
    let most_atoms = MOST_ATOMS * options.budget.as_secs_f64().max(1.0);
    let atoms: usize = instance.tables.iter().map(|table| table.stored()).sum();
    let is_unbounded =
        matches!(answer, Answer::Bounded { bounds, .. } if bounds.high.is_infinite());
    if !is_unbounded || atoms as f64 > most_atoms || instance.any_skips {
        return answer;
    }

    let search = RepairOptions {
        budget: clock
            .left()
            .max(options.budget / 10)
            .min(options.budget / 4),
        monitor: options.monitor.clone(),
        ..RepairOptions::default()
    };
    repair(theory, structure, &search).map_or(answer, |found| {
        answer.within(Bounds::at_most(-found.ln_probability * (1.0 + 1e-9)))
    })
}
