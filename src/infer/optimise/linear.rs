//! The linear relaxation: minimise `costs · x` over x in [0, 1] under the constraints.
//!
//! It is solved by the proximal point method, each step of which is a projection, done by a few
//! sweeps of Hildreth's method (coordinate ascent on the multipliers). A sweep costs one visit to
//! each literal of the constraints that bind. Any multipliers ≥ 0 give a Lagrangian lower bound, so
//! stopping early loses tightness but never soundness.

use crate::logic::sat::{Constraints, Literal};

/// Proximal steps in one round, and sweeps in one step.
const STEPS: usize = 6;
const SWEEPS: usize = 2;
/// A constraint that holds by more than this sits out a round.
const MARGIN: f64 = 0.3;
/// Longer constraints get an exact projection, since a safe fixed step for them is too short.
const SHORT: usize = 4;
/// Where an assigned variable is put, far beyond the reach of any multiplier.
const PINNED: f64 = 1e200;

/// Where the method stands. It starts well from where it ended on a similar problem.
#[derive(Clone)]
pub(crate) struct Point {
    /// By variable.
    pub x: Vec<f64>,
    /// By constraint.
    pub multipliers: Vec<f64>,
}

pub(crate) struct Linear<'a> {
    constraints: &'a Constraints,
    costs: &'a [f64],
    pub point: Point,
    /// Each variable's cost less its constraints' multipliers, as of the last [`Self::bound`].
    pub reduced: Vec<f64>,
    /// The next x before it is clipped to [0, 1]. The further out, the surer the value.
    pub unclipped: Vec<f64>,
    binding: Vec<u32>,
    corners: Vec<(f64, f64)>,
}

#[inline]
fn signed(literal: Literal, amount: f64) -> f64 {
    if literal.value() { amount } else { -amount }
}

#[inline]
fn degree(literal: Literal, x: &[f64]) -> f64 {
    0.5 + signed(literal, x[literal.var()] - 0.5)
}

#[inline]
fn held(literals: &[Literal], x: &[f64]) -> f64 {
    literals
        .iter()
        .map(|&literal| degree(literal, x).clamp(0.0, 1.0))
        .sum()
}

impl<'a> Linear<'a> {
    pub fn new(constraints: &'a Constraints, costs: &'a [f64], point: Point) -> Self {
        let (reduced, unclipped) = (costs.to_vec(), point.x.clone());
        Self {
            constraints,
            costs,
            point,
            reduced,
            unclipped,
            binding: Vec::new(),
            corners: Vec::new(),
        }
    }

    /// A lower bound on the cost of every model that extends `values`.
    pub fn bound(&mut self, values: &[Option<bool>]) -> f64 {
        self.reduced.copy_from_slice(self.costs);
        let (mut bound, mut magnitude) = (0.0, 0.0);
        for (index, &multiplier) in self
            .point
            .multipliers
            .iter()
            .enumerate()
            .filter(|(_, y)| **y > 0.0)
        {
            let (literals, least) = self.constraints.get(index);
            let negative = literals.iter().filter(|literal| !literal.value()).count();
            literals
                .iter()
                .for_each(|&literal| self.reduced[literal.var()] -= signed(literal, multiplier));
            bound += multiplier * (least as f64 - negative as f64);
            magnitude += multiplier * literals.len() as f64;
        }
        for (&reduced, value) in self.reduced.iter().zip(values) {
            bound += value.map_or(reduced.min(0.0), |value| if value { reduced } else { 0.0 });
        }
        // What rounding may have added.
        bound - 1e-13 * magnitude
    }

    /// One round, which must follow a call of [`Self::bound`]. `scale` is a typical cost. Returns
    /// the work done.
    pub fn improve(&mut self, values: &[Option<bool>], scale: f64) -> u64 {
        for (var, value) in values.iter().enumerate() {
            self.unclipped[var] = match value {
                None => self.point.x[var] - self.reduced[var] / scale,
                Some(true) => PINNED,
                Some(false) => -PINNED,
            };
        }
        self.binding.clear();
        let mut size = 0;
        for (index, (literals, least)) in self.constraints.iter().enumerate() {
            if self.point.multipliers[index] > 0.0
                || held(literals, &self.unclipped) < least as f64 + MARGIN
            {
                self.binding.push(index as u32);
                size += literals.len();
            }
        }
        for _ in 0..STEPS {
            (0..SWEEPS).for_each(|_| self.sweep(scale));
            for (x, unclipped) in self.point.x.iter_mut().zip(&mut self.unclipped) {
                let next = unclipped.clamp(0.0, 1.0);
                *unclipped += next - *x;
                *x = next;
            }
        }
        (self.constraints.size() + STEPS * (SWEEPS * size + values.len())) as u64
    }

    fn sweep(&mut self, scale: f64) {
        for &index in &self.binding {
            let (literals, least) = self.constraints.get(index as usize);
            let multiplier = &mut self.point.multipliers[index as usize];
            let lacking = least as f64 - held(literals, &self.unclipped);
            if lacking <= 0.0 && *multiplier == 0.0 || lacking == 0.0 {
                continue;
            }
            let push = match literals.len() {
                short @ ..=SHORT => lacking / short as f64,
                _ => exact_push(literals, &self.unclipped, lacking, &mut self.corners),
            };
            let next = (*multiplier + push * scale).max(0.0);
            let push = (next - std::mem::replace(multiplier, next)) / scale;
            literals
                .iter()
                .for_each(|&literal| self.unclipped[literal.var()] += signed(literal, push));
        }
    }
}

/// How far all the literals must move for the sum of their clipped degrees to grow by `lacking`.
fn exact_push(literals: &[Literal], x: &[f64], lacking: f64, corners: &mut Vec<(f64, f64)>) -> f64 {
    // Far enough for one sweep, which spares sorting the many literals that are further off.
    const REACH: f64 = 2.0;
    corners.clear();
    for &literal in literals {
        let degree = if lacking > 0.0 {
            degree(literal, x)
        } else {
            1.0 - degree(literal, x)
        };
        if degree < 1.0 && degree > -REACH {
            corners.extend([((-degree).max(0.0), 1.0), (1.0 - degree, -1.0)]);
        }
    }
    corners.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let (mut at, mut slope, mut left) = (0.0, 0.0, lacking.abs());
    for &(corner, bend) in corners.iter() {
        if slope * (corner - at) >= left {
            return (at + left / slope).min(REACH).copysign(lacking);
        }
        (at, slope, left) = (corner, slope + bend, left - slope * (corner - at));
    }
    // A shortfall as small as this is rounding, and must not push the multiplier on for ever.
    if left < 1e-9 { at.min(REACH) } else { REACH }.copysign(lacking)
}
