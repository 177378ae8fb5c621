//! The nearest coherent beliefs under any theory, given only a way to find its cheapest model.
//!
//! Each step replaces the divergence by its quadratic expansion, and finds the least of that with a
//! [`Corral`]. The corral's point is a mixture of models, so it is coherent. Its gradient is a set
//! of stakes, on which the cheapest model gives a lower bound.

use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::corral::{Corral, dot};
use super::term::{Nearest, Term, bound, total};
use crate::base::Clock;
use crate::infer::optimise::Failure;

/// The gap, relative to 1 and the divergence, at which the work ends.
pub(super) const TOLERANCE: f64 = 1e-9;
/// The most curvature that an expansion gives one atom, and the most steps.
const STIFFEST: f64 = 1e13;
const STEPS: usize = 400;
/// The most numbers in a corral.
const CORRAL_NUMBERS: usize = 16 << 20;
/// With more atoms than this, the corral may not fill in time, so a rough answer is found first.
pub(super) const MANY: usize = 400;
/// With up to this many, it fills at once.
pub(super) const FEW: usize = 100;

/// The overtime of all the parts together. It is for one model, since without that nothing is
/// coherent, and for a mixture of a few, since a single model is all 0s and 1s.
pub(super) const GRACE: Duration = Duration::from_millis(500);
/// How many thresholds that mixture has, and how many there may be while there is time.
const FEW_THRESHOLDS: u32 = 15;
const MANY_THRESHOLDS: u32 = 1023;

/// A model of low cost, given the cost of each atom's truth, and a cost that no model is below.
pub(super) type Oracle<'a> = dyn FnMut(&[f64]) -> Result<(Vec<bool>, f64), Failure> + 'a;

/// `start` is kept unless nearer beliefs are found.
pub(super) fn nearest(
    terms: &[Term],
    oracle: &mut Oracle<'_>,
    start: Option<Nearest>,
    clock: &Clock,
) -> Result<Nearest, Failure> {
    let (mut linked, mut corral) = (
        Vec::from_iter(terms.iter().map(|term| term.prior)),
        Corral::default(),
    );
    let first = oracle(&linked.iter().map(|prior| -prior).collect::<Vec<_>>())?.0;
    let mut best = Nearest {
        beliefs: first.iter().map(|&value| f64::from(value)).collect(),
        bound: 0.0,
    };
    let start = start.or_else(|| {
        (terms.len() > MANY)
            .then(|| by_thresholds(terms, oracle, MANY_THRESHOLDS, &clock.share(0.5)))
            .flatten()
    });
    let mut divergence = total(terms, &best.beliefs);
    if let Some(start) = start {
        best.bound = start.bound;
        mix(terms, &mut best.beliefs, &mut divergence, start.beliefs);
    }
    let (mut first, room, mut idle) = (Some(first), (CORRAL_NUMBERS / (terms.len() + 1)).max(4), 0);
    let last_call = clock.extended();
    for _ in (0..STEPS).take_while(|_| !last_call.expired()) {
        let expand = |(term, &linked): (&Term, &f64)| {
            let (m, variance) = term.unlink(linked);
            let variance = variance.max(term.weight / STIFFEST);
            (
                m - (linked - term.prior) * variance,
                (term.weight / variance).sqrt(),
            )
        };
        let (target, scales) = terms.iter().zip(&linked).map(expand).unzip();
        corral.aim(target, scales, room * 3 / 4);
        first.take().map(|model| corral.add(model));
        let gap = divergence - best.bound;
        let (point, stakes, least) = loop {
            let (offset, point) = (corral.offset(), corral.point());
            let stakes: Vec<f64> = offset
                .iter()
                .zip(&corral.scales)
                .map(|(offset, scale)| offset * scale)
                .collect();
            let distance = dot(&offset, &offset);
            let Some((model, least)) = (distance > 1e-22 && !clock.expired())
                .then(|| oracle(&stakes).ok())
                .flatten()
            else {
                break (point, stakes, f64::NEG_INFINITY);
            };
            let gain: f64 = stakes
                .iter()
                .zip(&point)
                .zip(&model)
                .map(|((stake, m), &value)| stake * (m - f64::from(value)))
                .sum();
            if gain <= 0.02 * distance.min(gap) || corral.len() >= room || !corral.add(model) {
                break (point, stakes, least);
            }
        };
        if point
            .iter()
            .zip(terms)
            .all(|(m, term)| (m - term.belief).abs() <= 1e-10)
        {
            return Ok(Nearest {
                beliefs: terms.iter().map(|term| term.belief).collect(),
                bound: 0.0,
            });
        }
        // The point and the stakes each say where to expand next. Away from the answer, one of them
        // overshoots.
        for (((linked, term), &m), stake) in linked.iter_mut().zip(terms).zip(&point).zip(&stakes) {
            let (by_point, by_stake) = (
                term.link(m) - *linked,
                term.prior + stake / term.weight - *linked,
            );
            *linked += if by_point.abs() < by_stake.abs() {
                by_point
            } else {
                by_stake.clamp(-30.0, 30.0)
            };
        }
        best.bound = best.bound.max(bound(terms, &stakes, least));
        mix(terms, &mut best.beliefs, &mut divergence, point);
        idle = if divergence - best.bound < 0.95 * gap {
            0
        } else {
            idle + 1
        };
        if divergence - best.bound <= TOLERANCE * (1.0 + divergence) || clock.expired() || idle > 60
        {
            break;
        }
        // An expansion at the best beliefs so far is sure to lead downhill.
        if idle % 10 == 9 {
            linked
                .iter_mut()
                .zip(terms)
                .zip(&best.beliefs)
                .filter(|(_, m)| **m % 1.0 != 0.0)
                .for_each(|((linked, term), &m)| *linked = term.link(m));
        }
    }
    if clock.expired()
        && !best.is_final(terms)
        && let Some(rough) = by_thresholds(terms, oracle, FEW_THRESHOLDS, &last_call)
    {
        best.improve(terms, rough.beliefs);
    }
    Ok(best)
}

impl Nearest {
    /// Whether no coherent beliefs can be appreciably nearer.
    pub fn is_final(&self, terms: &[Term]) -> bool {
        let divergence = total(terms, &self.beliefs);
        divergence - self.bound <= TOLERANCE * (1.0 + divergence)
    }

    /// Moves to the `other` coherent beliefs, or towards them, if that comes nearer.
    pub fn improve(&mut self, terms: &[Term], other: Vec<f64>) {
        let mut divergence = total(terms, &self.beliefs);
        mix(terms, &mut self.beliefs, &mut divergence, other);
    }
}

/// Takes `other` in place of `beliefs` if it is nearer, or else the nearest of a few mixtures of
/// the two.
fn mix(terms: &[Term], beliefs: &mut Vec<f64>, divergence: &mut f64, mut other: Vec<f64>) {
    for _ in 0..4 {
        let own = total(terms, &other);
        if own <= *divergence {
            (*beliefs, *divergence) = (other, own);
            return;
        }
        other
            .iter_mut()
            .zip(&*beliefs)
            .for_each(|(other, old)| *other = old + 0.3 * (*other - old));
    }
}

/// The mean of the best models under thresholds that are spread evenly from 0 to 1, or for a draw
/// under Gumbel's noise.
fn by_thresholds(
    terms: &[Term],
    oracle: &mut Oracle<'_>,
    most: u32,
    clock: &Clock,
) -> Option<Nearest> {
    let (mut sums, mut count, mut random) =
        (vec![0.0; terms.len()], 0.0, ChaCha8Rng::seed_from_u64(0));
    for number in (1..=most).take_while(|_| !clock.expired()) {
        let threshold = f64::from(number.reverse_bits()) / 2f64.powi(32);
        let cost = |term: &Term| if term.is_outcome { (-random.random_range(1e-12..1.0f64).ln()).ln() } else { term.link(threshold) } - term.prior;
        let Ok((model, _)) = oracle(&terms.iter().map(cost).collect::<Vec<_>>()) else {
            break;
        };
        sums.iter_mut()
            .zip(model)
            .for_each(|(sum, value)| *sum += f64::from(value));
        count += 1.0;
    }
    (count > 0.0).then(|| Nearest {
        beliefs: sums.into_iter().map(|sum| sum / count).collect(),
        bound: 0.0,
    })
}
