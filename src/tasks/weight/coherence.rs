//! Coherence: the consistency of the least consistent of several structures that share their
//! decoders.

use serde::Serialize;

use super::bounds::Bounds;
use super::measure::{Answer, measure};
use super::{Verdict, Weight, WeightOptions};
use crate::base::Clock;
use crate::base::epsilon;
use crate::base::json;
use crate::base::text::printable;
use crate::data::instance::{Access, Instance};
use crate::gate::Gate;
use crate::{Check, CheckOptions, Error, Result, Sentence, SoftStructure, Theory};

/// How [`coherence`] works.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CoherenceOptions {
    /// For the proxy of each structure, and the limits that each must keep.
    pub check: CheckOptions,
    /// For the true ε. Its budget is shared by all the structures and groups, and begins after the
    /// checks.
    pub weight: WeightOptions,
}

/// The coherence under one group of sentences, or under the whole theory. Structures go by their
/// index.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Weakest {
    /// The largest of the structures' losses.
    #[serde(serialize_with = "json::real")]
    pub loss: f64,
    /// 1 − exp(−loss).
    pub proxy_epsilon: f64,
    /// The structure with that loss; the first on a tie.
    pub weakest_by_proxy: usize,
    /// The largest of the structures' ε, if it is known exactly.
    pub epsilon: Option<f64>,
    /// The least and the most that it can be.
    pub epsilon_bounds: [f64; 2],
    /// The structure with that ε, unless the bounds overlap; the first on a tie.
    pub weakest: Option<usize>,
    /// Γ and ε of each structure.
    pub weights: Vec<Weight>,
}

/// The coherence under one group.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct GroupCoherence {
    /// The group's name.
    pub name: String,
    /// Its figures.
    #[serde(flatten)]
    pub coherence: Weakest,
}

/// How coherent several structures are with one theory.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "python", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Coherence {
    format: u32,
    /// The structures' names, as they were given.
    pub names: Vec<String>,
    /// Under the whole theory.
    #[serde(flatten)]
    pub overall: Weakest,
    /// Whether every structure's ε is at most [`WeightOptions::epsilon`], if that was set.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// The verdict on that and on every other limit, if there is any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<Gate>,
    /// In the theory's order.
    pub groups: Vec<GroupCoherence>,
    /// The check of each structure.
    pub structures: Vec<Check>,
}

impl Weakest {
    fn new(losses: Vec<f64>, weights: Vec<Weight>) -> Self {
        let largest = |key: &dyn Fn(usize) -> f64| {
            (0..losses.len()).fold(0, |a, b| if key(b) > key(a) { b } else { a })
        };
        let weakest_by_proxy = largest(&|index| losses[index]);
        // By ln Γ, which still tells structures apart when every ε rounds to 1.
        let candidate = largest(&|index| -weights[index].ln_weight_bounds[1]);
        let stronger = |other: usize| {
            weights[other].ln_weight_bounds[0] >= weights[candidate].ln_weight_bounds[1]
        };
        let weakest = (0..weights.len())
            .all(|other| other == candidate || stronger(other))
            .then_some(candidate);
        Self {
            loss: losses[weakest_by_proxy],
            proxy_epsilon: epsilon(losses[weakest_by_proxy]),
            weakest_by_proxy,
            epsilon: weakest.and_then(|index| weights[index].epsilon),
            epsilon_bounds: [0, 1].map(|end| {
                weights
                    .iter()
                    .map(|w| w.epsilon_bounds[end])
                    .fold(0.0, f64::max)
            }),
            weakest,
            weights,
        }
    }
}

/// The proxy and the true coherence of two or more named structures, each with its own domain.
pub fn coherence(
    theory: &Theory,
    structures: &[(&str, &dyn SoftStructure)],
    options: &CoherenceOptions,
) -> Result<Coherence> {
    options.weight.validate()?;
    if structures.len() < 2 {
        return Err(Error::usage("coherence needs two or more sets of beliefs")
            .help("for one, use `check` or `weight`"));
    }
    let checked = |&(name, structure): &(&str, &dyn SoftStructure)| {
        Check::ungated(theory, structure, &options.check).map_err(|error| named(error, name))
    };
    let mut checks: Vec<Check> = structures.iter().map(checked).collect::<Result<_>>()?;
    Check::share_map(&mut checks);
    let limits = &options.check.limits;
    let is_gate = options.weight.epsilon.is_some() || limits.bear_on(theory);
    let judged = checks
        .iter()
        .zip(structures)
        .filter(|_| is_gate || limits.strict);
    let judged: Vec<Gate> = judged
        .map(|(check, (name, _))| check.judge(limits).map_err(|error| named(error, name)))
        .collect::<Result<_>>()?;
    let theory = &*theory.weighed();
    let mut groups: Vec<Vec<&Sentence>> = Vec::new();
    for sentence in &theory.sentences {
        match groups
            .iter_mut()
            .rfind(|group| group[0].group == sentence.group)
        {
            Some(group) => group.push(sentence),
            None => groups.push(vec![sentence]),
        }
    }
    let clock = Clock::new(&options.weight.monitor).lasting(options.weight.budget);
    let (mut overall, mut by_group) = (Vec::new(), vec![Vec::new(); groups.len()]);
    for (index, &(name, structure)) in structures.iter().enumerate() {
        let clock = clock.share(1.0 / (structures.len() - index) as f64);
        let instance = Instance::new(theory, structure, Access::Tabulate)
            .map_err(|error| named(error, name))?;
        let (whole, parts) = weigh(&instance, &groups, options.weight.seed, &clock)?;
        overall.push(Weight::explained(
            &instance,
            &whole,
            options.weight.epsilon,
            &clock,
        ));
        by_group
            .iter_mut()
            .zip(&parts)
            .for_each(|(weights, part)| weights.push(Weight::new(part, None)));
    }
    let mut gate = Gate::default();
    for ((own, weight), (name, _)) in judged.into_iter().zip(&overall).zip(structures) {
        limits
            .allow(&weight.warnings)
            .map_err(|error| named(error, name))?;
        gate.include(name, weight.concluding(own, options.weight.epsilon));
    }
    let verdict = [Verdict::Refuted, Verdict::Undecided, Verdict::Proved]
        .into_iter()
        .find(|&verdict| overall.iter().any(|weight| weight.verdict == Some(verdict)));
    let group = |(sentences, weights): (&Vec<&Sentence>, Vec<Weight>)| {
        let name = sentences[0].group.clone();
        // A joint check has one group for the whole theory.
        let loss = |check: &Check| {
            check
                .groups
                .iter()
                .find(|group| group.name == name)
                .map_or(check.loss, |g| g.loss)
        };
        GroupCoherence {
            coherence: Weakest::new(checks.iter().map(loss).collect(), weights),
            name,
        }
    };
    Ok(Coherence {
        format: json::FORMAT,
        names: structures
            .iter()
            .map(|&(name, _)| name.to_owned())
            .collect(),
        overall: Weakest::new(checks.iter().map(|check| check.loss).collect(), overall),
        verdict,
        gate: is_gate.then_some(gate),
        groups: groups.iter().zip(by_group).map(group).collect(),
        structures: checks,
    })
}

/// The error with the structure's name before it, unless it has that already.
fn named(error: Error, name: &str) -> Error {
    let name = printable(name);
    if error.to_string().starts_with(&name) {
        error
    } else {
        error.at(name)
    }
}

/// The answers for the whole theory, which has at least half of the time, and for each group.
fn weigh(
    instance: &Instance<'_>,
    groups: &[Vec<&Sentence>],
    seed: u64,
    clock: &Clock,
) -> Result<(Answer, Vec<Answer>)> {
    if let [only] = groups {
        let (answer, _) = measure(instance, only, seed, clock)?;
        return Ok((answer, vec![answer]));
    }
    let for_groups = clock.share(0.5);
    let part = |(index, group): (usize, &Vec<&Sentence>)| {
        // Most groups are quick and hand their time on, so each may take more than an even share.
        measure(
            instance,
            group,
            seed,
            &for_groups.share(2.0 / (groups.len() - index + 1) as f64),
        )
        .map(|(answer, _)| answer)
    };
    let parts: Vec<Answer> = groups.iter().enumerate().map(part).collect::<Result<_>>()?;
    let (mut whole, _) = measure(
        instance,
        &instance.theory.sentences.iter().collect::<Vec<_>>(),
        seed,
        clock,
    )?;
    // The whole theory holds no more often than any group of it.
    for part in &parts {
        whole = match *part {
            Answer::Exact(chance) if chance.p.is_zero() => *part,
            Answer::Exact(chance) => whole.within(Bounds::at_least(chance.loss()).plus(0.0)),
            Answer::Bounded { bounds, .. } => whole.within(Bounds::at_least(bounds.low)),
        };
    }
    Ok((whole, parts))
}
