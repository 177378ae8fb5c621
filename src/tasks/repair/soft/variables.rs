//! The variables of one part, between its terms and the prices that a search takes.

use super::newton;
use super::term::{Nearest, Term};
use crate::base::{Clock, Wide};
use crate::infer::optimise::Failure;
use crate::logic::Circuit;

/// The variables in which a cheap model differs from their cheaper values, and by how much it may
/// miss.
pub(super) type Flips = Result<(Vec<usize>, f64), Failure>;

/// The variables of a part. Some have values that are known, some are no atoms, and the rest are
/// open.
pub(super) struct Variables {
    pub known: Vec<Option<bool>>,
    pub open: Vec<usize>,
    pub terms: Vec<Term>,
}

impl Variables {
    pub fn new(terms: &[Option<Term>], known: Vec<Option<bool>>) -> Self {
        let (open, terms) = terms
            .iter()
            .enumerate()
            .filter_map(|(var, term)| Some((var, term.filter(|_| known[var].is_none())?)))
            .unzip();
        Self { known, open, terms }
    }

    /// With the values of the certain beliefs known.
    pub fn of_beliefs(terms: &[Option<Term>]) -> Self {
        let certain = terms
            .iter()
            .map(|term| term.and_then(|term| term.certain()));
        Self::new(terms, certain.collect())
    }

    pub fn has_pins(&self) -> bool {
        self.terms.iter().any(|term| term.weight != 1.0)
    }

    /// Each variable's cheaper value, and what the other costs.
    fn prices(&self, costs: &[f64]) -> Vec<(bool, f64)> {
        let mut prices: Vec<(bool, f64)> = self
            .known
            .iter()
            .map(|known| known.map_or((false, 0.0), |value| (value, f64::INFINITY)))
            .collect();
        self.open
            .iter()
            .zip(costs)
            .for_each(|(&var, &cost)| prices[var] = (cost < 0.0, cost.abs()));
        prices
    }

    pub fn oracle(
        &self,
        mut flips: impl FnMut(&[(bool, f64)]) -> Flips,
    ) -> impl FnMut(&[f64]) -> Result<(Vec<bool>, f64), Failure> {
        move |costs| {
            let mut prices = self.prices(costs);
            let (flips, gap) = flips(&prices)?;
            flips.into_iter().for_each(|var| prices[var].0 ^= true);
            let model: Vec<bool> = self.open.iter().map(|&var| prices[var].0).collect();
            let cost: f64 = model
                .iter()
                .zip(costs)
                .map(|(&value, cost)| f64::from(value) * cost)
                .sum();
            Ok((model, cost - gap))
        }
    }

    /// The open variables' marginals, where each multiplies a model's weight by the exponential of
    /// its entry in `logs` if it is true.
    pub fn marginals(&self, smooth: &Circuit, logs: &[f64]) -> Vec<f64> {
        let allowed = |known: Option<bool>, value: bool| {
            if known == Some(!value) {
                Wide::ZERO
            } else {
                Wide::ONE
            }
        };
        let mut weights: Vec<[Wide; 2]> = self
            .known
            .iter()
            .map(|&known| [allowed(known, false), allowed(known, true)])
            .collect();
        for (&var, &log) in self.open.iter().zip(logs) {
            weights[var] = [Wide::exp(-log.max(0.0)), Wide::exp(log.min(0.0))];
        }

        let flows = smooth.flows(true, weights.len(), |var| weights[var]);
        self.open
            .iter()
            .map(|&var| (flows[var][1] / (flows[var][0] + flows[var][1])).to_f64())
            .collect()
    }

    /// From the open variables to all.
    pub fn whole(&self, terms: &[Option<Term>], found: Nearest) -> Nearest {
        let mut beliefs: Vec<f64> = self
            .known
            .iter()
            .map(|&known| f64::from(known == Some(true)))
            .collect();
        let forced = terms
            .iter()
            .zip(&self.known)
            .filter_map(|(term, known)| term.zip(*known));
        self.open
            .iter()
            .zip(found.beliefs)
            .for_each(|(&var, m)| beliefs[var] = m);
        Nearest {
            beliefs,
            bound: found.bound
                + forced
                    .map(|(term, value)| term.weight * term.divergence(f64::from(value)))
                    .sum::<f64>(),
        }
    }

    pub fn nearest(
        terms: &[Option<Term>],
        flips: impl FnMut(&[(bool, f64)]) -> Flips,
        conditioned: impl FnOnce() -> Option<Vec<f64>>,
        clock: &Clock,
    ) -> Result<Nearest, Failure> {
        let own = Self::of_beliefs(terms);
        let mut found = newton::nearest(&own.terms, &mut own.oracle(flips), None, clock)?;
        if !found.is_final(&own.terms)
            && let Some(marginals) = conditioned()
        {
            found.improve(
                &own.terms,
                own.open.iter().map(|&var| marginals[var]).collect(),
            );
        }
        Ok(own.whole(terms, found))
    }
}
