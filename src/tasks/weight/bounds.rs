//! Bounds on Γ that need no ground theory: the union bound, Finner's inequality, and the likeliest
//! world.

use super::degree::degree;
use crate::base::{Chance, Wide, epsilon};
use crate::base::{Clock, Meter};
use crate::data::instance::Instance;
use crate::engine::{Engine, Plan};
use crate::lang::theory::Sentence;
use crate::{Belief, ErrorKind, Result};

/// The error that the sums of a check may have: relative, and absolute.
const TOLERANCE: (f64, f64) = (1e-5, 1e-30);

/// An interval that is certain to hold −ln Γ. On that scale neither a tiny Γ nor a tiny ε is
/// rounded away.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds {
    pub low: f64,
    pub high: f64,
}

impl Bounds {
    pub const ANY: Self = Self {
        low: 0.0,
        high: f64::INFINITY,
    };

    pub fn at_least(low: f64) -> Self {
        Self { low, ..Self::ANY }
    }

    pub fn at_most(high: f64) -> Self {
        Self { high, ..Self::ANY }
    }

    /// From an upper bound on ε.
    pub fn epsilon_at_most(epsilon: f64) -> Self {
        Self::at_most(-(-epsilon.min(1.0)).ln_1p())
    }

    pub fn narrow(&mut self, other: Self) {
        *self = Self {
            low: self.low.max(other.low),
            high: self.high.min(other.high),
        };
    }

    /// The bounds with an independent part of known `loss` added, and room for the rounding of long
    /// sums.
    pub fn plus(self, loss: f64) -> Self {
        Self {
            low: (self.low + loss) * (1.0 - 1e-9),
            high: (self.high + loss) * (1.0 + 1e-9) + f64::MIN_POSITIVE,
        }
    }
}

/// The sums of one check, over the sentences that it finished in time.
pub(super) struct Sums {
    /// The least that the sum of −ln p can be.
    loss: f64,
    degree: f64,
    /// Those that do not depend on the degree.
    bounds: Bounds,
    pub complete: bool,
    /// Whether the likeliest world is known to be a model.
    pub likeliest_holds: bool,
    /// Γ, where the sums settle it: some grounding cannot hold, all beliefs are certain, or no two
    /// groundings meet.
    pub exact: Option<Chance>,
}

impl Sums {
    pub fn new(instance: &Instance<'_>, sentences: &[&Sentence], clock: &Clock) -> Result<Self> {
        let engine = Engine::new(instance, clock);
        let mut shortest_first = sentences.to_vec();
        shortest_first.sort_by_key(|sentence| sentence.variables.len());
        let (mut loss, mut risk, mut violations, mut done) = (0.0, 0.0, 0, Vec::new());
        let mut alone = Vec::new();
        // A path may read any edge, so these sums would not tell how the groundings overlap.
        shortest_first.retain(|sentence| !instance.reads_derived(sentence));
        for sentence in shortest_first.into_iter().take_while(|_| !clock.expired()) {
            // A check that cannot finish would take the time of the bounds that can.
            let affordable = 4.0 * clock.left().as_secs_f64() * rayon::current_num_threads() as f64;
            let run = |plan: Plan| {
                (plan.seconds() <= affordable)
                    .then(|| plan.run(&engine))
                    .transpose()
            };
            match Plan::new(&engine, sentence).and_then(run) {
                Ok(None) => {}
                Ok(Some(tally)) => {
                    let sums = tally.totals;
                    (loss, risk) = (loss + sums.loss_sum, risk + sums.expected_violations);
                    violations += sums.violations;
                    done.push(sentence);
                    alone.push((sums.loss_sum / degree(instance, &[sentence]), sentence));
                }
                Err(error) if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::Limit) => {
                }
                Err(error) => return Err(error),
            }
        }
        let complete = done.len() == sentences.len();
        let (degree, likeliest_holds) = (degree(instance, &done), complete && violations == 0);
        let likeliest = likeliest_holds
            .then(|| likeliest_loss(instance, sentences, clock))
            .flatten();
        let mut bounds = likeliest.map_or(Bounds::ANY, |loss| Bounds::at_most(loss).plus(0.0));
        if complete {
            bounds.narrow(Bounds::epsilon_at_most(
                risk * (1.0 + TOLERANCE.0) + TOLERANCE.1,
            ));
        }
        let independent = complete && degree == 1.0 && loss * TOLERANCE.0 > TOLERANCE.1;
        let exact = match likeliest {
            Some(0.0) => Some(Chance::TRUE),
            _ if independent || loss == f64::INFINITY => Some(Chance {
                p: Wide::exp(-loss),
                q: Wide::new(epsilon(loss)),
            }),
            _ => None,
        };
        let at_least = |loss: f64| (loss * (1.0 - TOLERANCE.0) - TOLERANCE.1).max(0.0);
        bounds.narrow(Bounds::at_least(at_least(apart(instance, alone))));
        Ok(Self {
            loss: at_least(loss),
            degree,
            bounds,
            complete,
            likeliest_holds,
            exact,
        })
    }

    /// The bounds, given that no atom is read by more than `degree` groundings.
    pub fn bounds(&self, degree: f64) -> Bounds {
        Bounds {
            low: self
                .bounds
                .low
                .max(self.loss / degree.min(self.degree).max(1.0)),
            ..self.bounds
        }
    }
}

/// A lower bound on −ln Γ from those of single sentences, which add up if the sentences share no
/// relation or categorical variable.
///
/// It keeps one sentence with a large degree from diluting the others.
fn apart(instance: &Instance<'_>, mut alone: Vec<(f64, &Sentence)>) -> f64 {
    let theory = instance.theory;
    alone.sort_by(|a, b| b.0.total_cmp(&a.0));
    let (mut taken, mut sum) = (vec![false; theory.relations.len()], 0.0);
    for (loss, sentence) in alone {
        let uncertain = sentence
            .atoms()
            .into_iter()
            .map(|atom| atom.relation)
            .filter(|&r| !theory.relations[r].given);
        let read: Vec<usize> = uncertain.map(|r| theory.family(r)[0]).collect();
        if !read.iter().any(|&relation| taken[relation]) {
            read.iter().for_each(|&relation| taken[relation] = true);
            sum += loss;
        }
    }
    sum
}

/// −ln of the probability that every atom that the sentences could read has its likeliest value.
/// It is 0 only if they are all certain.
fn likeliest_loss(instance: &Instance<'_>, sentences: &[&Sentence], clock: &Clock) -> Option<f64> {
    let theory = instance.theory;
    let mut read = vec![false; theory.relations.len()];
    sentences
        .iter()
        .flat_map(|sentence| sentence.atoms())
        .for_each(|atom| read[atom.relation] = true);
    for categorical in &theory.categoricals {
        let any = categorical
            .relations()
            .iter()
            .any(|&relation| read[relation]);
        categorical
            .relations()
            .iter()
            .for_each(|&relation| read[relation] = any);
    }
    let (mut loss, mut meter) = (0.0, Meter::new(clock));
    for (relation, table) in instance
        .tables
        .iter()
        .enumerate()
        .filter(|&(relation, _)| read[relation])
    {
        let belief = |value| Belief {
            value,
            scale: table.scale,
        };
        let cost = |value, truth| {
            belief(value)
                .certain()
                .map_or(f64::MIN_POSITIVE - belief(value).ln(truth), |_| 0.0)
        };
        if let Some(marks) = &instance.likeliest[relation] {
            for ((_, value), (_, mark)) in table.entries().zip(marks.entries()) {
                loss += if mark == 1.0 { cost(value, true) } else { 0.0 };
                meter.spend(1)?;
            }
            continue;
        }
        let cost = |value| cost(value, belief(value).holds());
        for (_, value) in table.entries() {
            loss += cost(value);
            meter.spend(1)?;
        }
        if let Some(sparse) = table.sparse().filter(|_| !table.skips()) {
            loss += cost(table.fill) * (table.cells() - sparse.offsets.len() as u64) as f64;
        }
    }
    Some(loss)
}
