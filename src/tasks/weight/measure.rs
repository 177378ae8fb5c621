//! Spends a budget: on an exact count if one can be had, and else on an estimate and on bounds.

use super::Estimate;
use super::bounds::{Bounds, Sums};
use super::estimate::estimate;
use super::lifted;
use super::survey::Survey;
use super::tighten::tighten;
use crate::Result;
use crate::base::Clock;
use crate::base::statistics::wilson;
use crate::base::{Chance, epsilon};
use crate::data::instance::Instance;
use crate::engine::holding_everywhere;
use crate::infer::count::{Grounded, Network, count, ground};
use crate::infer::{Inference, JunctionTrees, Weighed, in_turns, weigh};
use crate::lang::theory::Sentence;

/// With more assignments of all variables than this, the check goes first, so that there is time
/// for it.
const FEW_ASSIGNMENTS: f64 = 1e5;
#[derive(Clone, Copy)]
pub(super) enum Answer {
    Exact(Chance),
    Bounded {
        bounds: Bounds,
        estimate: Option<Estimate>,
        /// What the budget or the memory was too small for.
        shortfall: Option<&'static str>,
    },
}

impl Answer {
    /// For two independent theories together.
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Exact(one), Self::Exact(other)) => Self::Exact(one.and(other)),
            (Self::Exact(known), _) | (_, Self::Exact(known)) if known.p.is_zero() => {
                Self::Exact(known)
            }
            (
                Self::Exact(known),
                Self::Bounded {
                    bounds,
                    estimate,
                    shortfall,
                },
            ) => Self::Bounded {
                bounds: bounds.plus(known.loss()),
                estimate: estimate.map(|own| beside(known, own)),
                shortfall,
            },
            (Self::Bounded { .. }, Self::Exact(_)) => other.and(self),
            (
                Self::Bounded {
                    bounds: one,
                    shortfall,
                    ..
                },
                Self::Bounded { bounds: other, .. },
            ) => Self::Bounded {
                bounds: Bounds {
                    low: one.low + other.low,
                    high: one.high + other.high,
                },
                estimate: None,
                shortfall: shortfall.or(Some(NO_ESTIMATE)),
            },
        }
    }

    /// The answer, given that these bounds hold too.
    pub fn within(self, other: Bounds) -> Self {
        let Self::Bounded {
            mut bounds,
            estimate,
            shortfall,
        } = self
        else {
            return self;
        };
        bounds.narrow(other);
        if bounds.low == f64::INFINITY {
            return Self::Exact(Chance::FALSE);
        }
        // Sharp bounds need no excuse.
        let shortfall = shortfall.filter(|_| epsilon(bounds.low) < 0.99 * epsilon(bounds.high));
        let clamped = |value: f64| value.max(epsilon(bounds.low)).min(epsilon(bounds.high));
        Self::Bounded {
            bounds,
            estimate: estimate.map(|estimate| estimate.map(clamped)),
            shortfall,
        }
    }
}

/// An estimate of ε, with an independent part that holds with the chance `known`.
fn beside(known: Chance, estimate: Estimate) -> Estimate {
    estimate.map(|rest| known.q.to_f64() + known.p.to_f64() * rest)
}

const NO_CHECK: &str =
    "the budget or a size limit did not allow one check of every sentence, so the bounds are loose";
const NO_ESTIMATE: &str = "the budget or the memory limit did not allow an estimate";

pub(super) fn measure(
    instance: &Instance<'_>,
    sentences: &[&Sentence],
    seed: u64,
    clock: &Clock,
) -> Result<(Answer, Inference)> {
    let resolved: Vec<Sentence> = sentences
        .iter()
        .map(|&sentence| instance.resolve_aliases(sentence.clone()))
        .collect();
    measure_resolved(instance, &Vec::from_iter(&resolved), seed, clock)
}

fn measure_resolved(
    instance: &Instance<'_>,
    sentences: &[&Sentence],
    seed: u64,
    clock: &Clock,
) -> Result<(Answer, Inference)> {
    let search = |known| through_network(instance, sentences, known, seed, clock);
    let found = match weigh(instance, sentences, clock) {
        Weighed::Exact(chance, inference) => (Answer::Exact(chance), inference),
        Weighed::AtMost(part, inference) => {
            let found = Found {
                bounds: Bounds::at_least(part.loss()).plus(0.0),
                ..Found::NOTHING
            };
            (
                found.with(&Sums::new(instance, sentences, clock)?),
                inference,
            )
        }
        Weighed::Partly(chance, trees) => (search(Some((chance, trees)))?, Inference::Search),
        Weighed::Apart(pieces) => {
            let mut all = Answer::Exact(Chance::TRUE);
            let mut methods = Vec::new();
            for (piece, clock) in in_turns(pieces.instances(instance).iter(), clock) {
                let sentences = Vec::from_iter(&piece.theory.sentences);
                let (answer, method) = measure_resolved(piece, &sentences, seed, &clock)?;
                all = all.and(answer);
                methods.push(method);
            }
            (all, Inference::of_pieces(&methods))
        }
        Weighed::Unstructured => (search(None)?, Inference::Search),
    };
    clock.poll()?;
    Ok(found)
}

/// `known` has the parts that need no search, after the chance that they hold.
fn through_network(
    instance: &Instance<'_>,
    sentences: &[&Sentence],
    known: Option<(Chance, JunctionTrees)>,
    seed: u64,
    clock: &Clock,
) -> Result<Answer> {
    let check = || Sums::new(instance, sentences, clock);
    let early = (sentences
        .iter()
        .map(|sentence| instance.assignments(sentence))
        .sum::<f64>()
        > FEW_ASSIGNMENTS)
        .then(check)
        .transpose()?;
    if let Some(chance) = early.as_ref().and_then(|sums| sums.exact) {
        return Ok(Answer::Exact(chance));
    }
    let start = clock.now();
    let grounded = ground(instance, sentences, &clock.share(0.5));
    // A pass over the network is not stopped halfway. The longest takes about half as long as the
    // grounding did.
    let clock = &clock.sooner((clock.now() - start) / 2);
    let (mut network, degree, atoms) = match grounded {
        Grounded::Impossible => return Ok(Answer::Exact(Chance::FALSE)),
        Grounded::Whole {
            network,
            degree,
            atoms,
        } => (network, degree, atoms),
        Grounded::Part(network) => {
            let sums = early.map_or_else(check, Ok)?;
            let estimate = sums
                .likeliest_holds
                .then(|| lifted::estimate(instance, sentences, seed, &clock.share(0.7)));
            let estimate = estimate.flatten().or_else(|| {
                sentences
                    .iter()
                    .any(|sentence| instance.reads_derived(sentence))
                    .then_some(())?;
                let [held, worlds] =
                    holding_everywhere(instance, sentences, seed, &clock.share(0.7)).ok()?;
                Some(Estimate {
                    epsilon: 1.0 - held / worlds,
                    interval: wilson(worlds - held, worlds),
                    samples: worlds as u64,
                })
            });
            let bounds = Survey::new(&network, clock)
                .map_or(Bounds::ANY, |survey| tighten(&survey, false, clock));
            return Ok(Found {
                bounds: bounds.plus(0.0),
                estimate,
                ..Found::NOTHING
            }
            .with(&sums));
        }
    };
    let mut elsewhere = Chance::TRUE;
    if let Some((chance, trees)) = known {
        let settled: rustc_hash::FxHashSet<_> = trees.atoms().collect();
        let is_open = |&constraint: &u32| {
            !settled.contains(&atoms[network.scopes.get(constraint)[0] as usize])
        };
        network = network.subset(&Vec::from_iter(network.constraints().filter(is_open)));
        elsewhere = chance;
    }

    let mut counted = count(&network, &clock.share(0.7));
    counted.chance = counted.chance.and(elsewhere);
    if let Some(chance) = counted.exact() {
        return Ok(Answer::Exact(chance));
    }
    let sums = early.map_or_else(check, Ok)?;
    if counted.left.len() < network.kinds.len() {
        network = network.subset(&counted.left);
    }
    Ok(Found {
        degree: degree.into(),
        ..Found::beside(counted.chance, &network, seed, clock)
    }
    .with(&sums))
}

/// What is known of Γ apart from the check.
struct Found {
    bounds: Bounds,
    estimate: Option<Estimate>,
    degree: f64,
}

impl Found {
    const NOTHING: Self = Self {
        bounds: Bounds::ANY,
        estimate: None,
        degree: f64::INFINITY,
    };

    /// For a network that could not be counted, beside an independent part that holds with the
    /// chance `known`.
    fn beside(known: Chance, network: &Network, seed: u64, clock: &Clock) -> Self {
        let Some(survey) = Survey::new(network, clock) else {
            return Self {
                bounds: Bounds::ANY.plus(known.loss()),
                ..Self::NOTHING
            };
        };
        let estimate = estimate(&survey, seed, &clock.share(0.4));
        let estimate = estimate.map(|own| beside(known, own));
        Self {
            bounds: tighten(&survey, true, clock).plus(known.loss()),
            estimate,
            ..Self::NOTHING
        }
    }

    fn with(self, sums: &Sums) -> Answer {
        if let Some(chance) = sums.exact {
            return Answer::Exact(chance);
        }
        let shortfall = if sums.complete {
            self.estimate.is_none().then_some(NO_ESTIMATE)
        } else {
            Some(NO_CHECK)
        };
        Answer::Bounded {
            bounds: self.bounds,
            estimate: self.estimate,
            shortfall,
        }
        .within(sums.bounds(self.degree))
    }
}
