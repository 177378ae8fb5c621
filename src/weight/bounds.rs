//! Bounds on Γ that need no ground theory: the union bound, Finner's inequality, and the likeliest world.

use std::sync::Arc;

use super::clock::{Clock, Meter};
use super::degree::degree;
use crate::eval::totals;
use crate::instance::Instance;
use crate::theory::Sentence;
use crate::{Belief, ErrorKind, Monitor, Result};

/// The error that the sums of a check may have: relative, and absolute.
const TOLERANCE: (f64, f64) = (1e-5, 1e-30);

/// An interval that is certain to hold −ln Γ. On that scale neither a tiny Γ nor a tiny ε is rounded away.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds {
    pub low: f64,
    pub high: f64,
}

impl Bounds {
    pub const ANY: Self = Self { low: 0.0, high: f64::INFINITY };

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
        *self = Self { low: self.low.max(other.low), high: self.high.min(other.high) };
    }

    /// The bounds with an independent part of known `loss` added, and room for the rounding of long sums.
    pub fn plus(self, loss: f64) -> Self {
        Self { low: (self.low + loss) * (1.0 - 1e-9), high: (self.high + loss) * (1.0 + 1e-9) + f64::MIN_POSITIVE }
    }
}

/// ε from −ln Γ.
pub(super) fn epsilon(loss: f64) -> f64 {
    -(-loss).exp_m1()
}

/// The sums of one check, over the sentences that it finished in time.
pub(super) struct Sums {
    /// The least that the sum of −ln p can be.
    loss: f64,
    degree: f64,
    /// An upper bound on −ln Γ.
    high: f64,
    pub complete: bool,
    /// Whether the likeliest world is known to be a model.
    pub likeliest_holds: bool,
}

impl Sums {
    pub fn new(instance: &Instance<'_>, sentences: &[&Sentence], clock: &Clock) -> Result<Self> {
        let monitor = Some(Arc::new(clock.clone()) as Arc<dyn Monitor>);
        let mut shortest_first = sentences.to_vec();
        shortest_first.sort_by_key(|sentence| sentence.variables.len());
        let (mut loss, mut risk, mut violations, mut done) = (0.0, 0.0, 0, Vec::new());
        for sentence in shortest_first.into_iter().take_while(|_| !clock.expired()) {
            match totals(instance, sentence, &monitor) {
                Ok(sums) => {
                    (loss, risk) = (loss + sums.loss_sum, risk + sums.expected_violations);
                    violations += sums.violations;
                    done.push(sentence);
                }
                Err(error) if matches!(error.kind(), ErrorKind::Interrupted | ErrorKind::Limit) => {}
                Err(error) => return Err(error),
            }
        }
        let (complete, mut bounds) = (done.len() == sentences.len(), Bounds::ANY);
        if complete {
            bounds.narrow(Bounds::epsilon_at_most(risk * (1.0 + TOLERANCE.0) + TOLERANCE.1));
        }
        let likeliest_holds = complete && violations == 0;
        if let Some(loss) = likeliest_holds.then(|| likeliest_loss(instance, sentences, clock)).flatten() {
            bounds.narrow(Bounds::at_most(loss).plus(0.0));
        }
        let loss = (loss * (1.0 - TOLERANCE.0) - TOLERANCE.1).max(0.0);
        Ok(Self { loss, degree: degree(instance, &done), high: bounds.high, complete, likeliest_holds })
    }

    /// Whether some grounding cannot hold.
    pub fn impossible(&self) -> bool {
        self.loss == f64::INFINITY
    }

    /// The bounds, given that no atom is read by more than `degree` groundings.
    pub fn bounds(&self, degree: f64) -> Bounds {
        Bounds { low: self.loss / degree.min(self.degree).max(1.0), high: self.high }
    }
}

/// −ln of the probability that every atom that the sentences could read has its likeliest value.
fn likeliest_loss(instance: &Instance<'_>, sentences: &[&Sentence], clock: &Clock) -> Option<f64> {
    let theory = instance.theory;
    let mut read = vec![false; theory.relations.len()];
    sentences.iter().flat_map(|sentence| sentence.atoms()).for_each(|atom| read[atom.relation] = true);
    for draw in &theory.draws {
        let any = draw.relations().iter().any(|&relation| read[relation]);
        draw.relations().iter().for_each(|&relation| read[relation] = any);
    }
    let (mut loss, mut meter) = (0.0, Meter::new(clock));
    for (relation, table) in instance.tables.iter().enumerate().filter(|&(relation, _)| read[relation]) {
        let belief = |value| Belief { value, scale: table.scale };
        if let Some(marks) = &instance.likeliest[relation] {
            for ((_, value), (_, mark)) in table.entries().zip(marks.entries()) {
                loss -= if mark == 1.0 { belief(value).ln(true) } else { 0.0 };
                meter.spend(1)?;
            }
            continue;
        }
        let cost = |value| -belief(value).ln(belief(value).holds());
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
