//! Cheap solutions of any constraints, with no bound: local search with constraint weighting
//! (Morris, 1993).
//!
//! It flips variables downhill on the cost plus the weighted violations. At a local minimum the
//! violated constraints gain weight, and if there are none, the cost does. So the search keeps
//! crossing the border of the solutions. A flip visits the constraints of one variable.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::occurrences::Occurrences;
use crate::base::{Clock, Meter};
use crate::logic::sat::{Constraints, Literal};

/// How many of the flips that go downhill are compared.
const SAMPLE: usize = 16;
/// About what a violated constraint gains at a local minimum, in units of the mean cost.
const WEIGHT_STEP: f64 = 0.06;
/// By how much the weight of the cost grows at a solution.
const GROWTH: f64 = 1.07;
/// Past this, the weights are scaled down again.
const MOST_PRESSURE: f64 = 1e3;

pub(crate) struct LocalSearch<'a> {
    constraints: &'a Constraints,
    occurrences: Occurrences,
    values: Vec<bool>,
    is_free: Vec<bool>,
    /// By constraint: how many more of its literals hold than must, and its weight.
    slack: Vec<i32>,
    weights: Vec<f64>,
    violated: IndexSet,
    /// By variable, what its flip adds to the cost, and to the weighted violations.
    prices: Vec<f64>,
    penalties: Vec<f64>,
    /// At least the variables whose flip goes downhill.
    downhill: IndexSet,
    /// The weight of the cost.
    pressure: f64,
    best: Option<Vec<bool>>,
    random: ChaCha8Rng,
}

impl<'a> LocalSearch<'a> {
    /// The variables that have a value in `fixed` keep it, and the others begin at `start`.
    pub fn new(constraints: &'a Constraints, fixed: &[Option<bool>], start: &[bool]) -> Self {
        let values = Vec::from_iter(
            fixed
                .iter()
                .zip(start)
                .map(|(own, &start)| own.unwrap_or(start)),
        );
        let slack = Vec::from_iter(constraints.iter().map(|(literals, least)| {
            let holds = |literal: &&Literal| values[literal.var()] == literal.value();
            literals.iter().filter(holds).count() as i32 - least as i32
        }));
        let mut violated = IndexSet::new(slack.len());
        (0..slack.len())
            .filter(|&index| slack[index] < 0)
            .for_each(|index| violated.insert(index));

        Self {
            constraints,
            occurrences: Occurrences::new(constraints),
            is_free: fixed.iter().map(Option::is_none).collect(),
            weights: vec![0.0; slack.len()],
            slack,
            best: violated.items.is_empty().then(|| values.clone()),
            violated,
            prices: Vec::new(),
            penalties: vec![0.0; values.len()],
            downhill: IndexSet::new(values.len()),
            pressure: 1.0,
            random: ChaCha8Rng::seed_from_u64(0),
            values,
        }
    }

    /// The cheapest solution that it meets within so much `work`, or that an earlier run gave. A
    /// variable has its cost if it is true. Each run goes on from the last, with its weights.
    pub fn run(&mut self, costs: &[f64], work: usize, clock: &Clock) -> Option<&[bool]> {
        let cost_of = |values: &[bool]| -> f64 {
            values
                .iter()
                .zip(costs)
                .map(|(&value, cost)| f64::from(value) * cost)
                .sum()
        };
        let mut cost = cost_of(&self.values);
        let mut least = self.best.as_deref().map_or(f64::INFINITY, cost_of);
        let unit = self.set_prices(costs);

        let mut meter = Meter::new(clock);
        let mut spent = costs.len();
        while meter.spend(spent).is_some() && meter.steps < work {
            if let Some(var) = self.steepest() {
                cost += self.prices[var] * unit;
                spent = self.flip(var);
                continue;
            }

            if !self.violated.items.is_empty() {
                spent = self.weigh_violated();
                continue;
            }

            if cost < least - 1e-9 * unit {
                least = cost;
                self.best = Some(self.values.clone());
            }
            spent = self.press();
        }
        self.best()
    }

    pub fn best(&self) -> Option<&[bool]> {
        self.best.as_deref()
    }

    /// Prices are in units of the mean cost, which it gives.
    fn set_prices(&mut self, costs: &[f64]) -> f64 {
        let sizes = costs.iter().map(|cost| cost.abs());
        let priced = sizes.clone().filter(|&size| size > 0.0).count();
        let unit = (sizes.sum::<f64>() / priced.max(1) as f64).max(1e-300);

        let price = |(&value, &cost): (&bool, &f64)| if value { -cost } else { cost } / unit;
        self.prices = self.values.iter().zip(costs).map(price).collect();
        self.list_downhill();
        unit
    }

    /// A flip that changes nothing counts as uphill, or it would be undone at once.
    #[inline]
    fn slope(&self, var: usize) -> f64 {
        self.pressure * (self.prices[var] + 1e-9) + self.penalties[var]
    }

    fn list_downhill(&mut self) {
        for var in 0..self.values.len() {
            if self.slope(var) < 0.0 && self.is_free[var] {
                self.downhill.insert(var);
            }
        }
    }

    /// The best of some flips that go downhill. `None` at a local minimum.
    fn steepest(&mut self) -> Option<usize> {
        let mut best = None;
        let mut seen = 0;
        while seen < SAMPLE.min(self.downhill.items.len()) {
            let count = self.downhill.items.len();
            let place = if count > SAMPLE {
                self.random.random_range(0..count)
            } else {
                seen
            };
            let var = self.downhill.items[place] as usize;
            let slope = self.slope(var);
            if slope >= 0.0 {
                self.downhill.remove(var);
                continue;
            }

            seen += 1;
            if best.is_none_or(|(_, steepest)| slope < steepest) {
                best = Some((var, slope));
            }
        }
        best.map(|(var, _)| var)
    }

    /// Gives the work done, as the next three do. The penalties are only a guide: they drift where a
    /// constraint has a variable twice, but the slacks, which say what is a solution, do not.
    fn flip(&mut self, var: usize) -> usize {
        let held = Literal::new(var, self.values[var]);
        let penalty = self.penalties[var];
        let mut work = 20;

        for (literal, change) in [(held, -1), (!held, 1)] {
            for place in 0..self.occurrences.of(literal).len() {
                let index = self.occurrences.of(literal)[place] as usize;
                self.slack[index] += change;
                work += 1;

                // The lower of its old and new slack says which of its literals this matters to.
                let weight = f64::from(change) * self.weights[index];
                match self.slack[index] - i32::from(change > 0) {
                    0 if weight != 0.0 => work += self.penalise(index, true, -weight),
                    -1 => {
                        work += self.penalise(index, false, weight);
                        match change {
                            1 => self.violated.remove(index),
                            _ => self.violated.insert(index),
                        }
                    }
                    _ => {}
                }
            }
        }

        self.values[var] = !self.values[var];
        self.prices[var] = -self.prices[var];
        self.penalties[var] = -penalty;
        work
    }

    fn weigh_violated(&mut self) -> usize {
        let step = WEIGHT_STEP * self.pressure;
        let mut work = 10;
        for place in 0..self.violated.items.len() {
            let index = self.violated.items[place] as usize;
            // Equal steps would lead round in circles on a symmetric problem.
            let step = step * (0.5 + self.random.random::<f64>());
            self.weights[index] += step;
            work += self.penalise(index, true, step) + self.penalise(index, false, -step);
        }
        work
    }

    /// Gives the cost more weight, which is how the weights of constraints are forgotten.
    fn press(&mut self) -> usize {
        self.pressure *= GROWTH;
        if self.pressure > MOST_PRESSURE {
            for weight in self.weights.iter_mut().chain(&mut self.penalties) {
                *weight /= self.pressure;
            }
            self.pressure = 1.0;
        }
        self.list_downhill();
        10 + self.values.len() / 2
    }

    /// Adds to the penalties of the variables whose literals in a constraint `hold`, or do not.
    #[inline]
    fn penalise(&mut self, index: usize, hold: bool, amount: f64) -> usize {
        let literals = self.constraints.get(index).0;
        for literal in literals {
            let var = literal.var();
            if (self.values[var] == literal.value()) == hold {
                self.penalties[var] += amount;
                if amount < 0.0 && self.slope(var) < 0.0 && self.is_free[var] {
                    self.downhill.insert(var);
                }
            }
        }
        literals.len()
    }
}

/// A set of small numbers, which can be listed.
struct IndexSet {
    items: Vec<u32>,
    places: Vec<Option<u32>>,
}

impl IndexSet {
    fn new(limit: usize) -> Self {
        Self {
            items: Vec::new(),
            places: vec![None; limit],
        }
    }

    #[inline]
    fn insert(&mut self, item: usize) {
        if self.places[item].is_none() {
            self.places[item] = Some(self.items.len() as u32);
            self.items.push(item as u32);
        }
    }

    #[inline]
    fn remove(&mut self, item: usize) {
        if let Some(place) = self.places[item].take() {
            self.items.swap_remove(place as usize);
            if let Some(&moved) = self.items.get(place as usize) {
                self.places[moved as usize] = Some(place);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const VARS: usize = 10;

    /// Clauses and counts, in which a variable may come twice.
    fn drawn(random: &mut ChaCha8Rng) -> Constraints {
        let mut constraints = Constraints::over(VARS);
        for _ in 0..random.random_range(4..16) {
            let len = random.random_range(2..6);
            let least = random.random_range(1..len);
            let literal = |_| Literal::new(random.random_range(0..VARS), random.random());
            constraints.require(least, (0..len).map(literal));
        }
        constraints
    }

    #[test]
    fn it_gives_only_solutions_and_nearly_always_the_cheapest() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        let mut solvable = 0;
        let mut optimal = 0;

        for _ in 0..100 {
            let constraints = drawn(&mut random);
            let mut fixed = [None; VARS];
            fixed[0] = Some(random.random());
            let is_solution = |values: &Vec<bool>| {
                let holds = |literal: &&Literal| values[literal.var()] == literal.value();
                let is_met = |(literals, least): (&[Literal], usize)| {
                    literals.iter().filter(holds).count() >= least
                };
                Some(values[0]) == fixed[0] && constraints.iter().all(is_met)
            };
            let worlds = (0..1 << VARS)
                .map(|bits| Vec::from_iter((0..VARS).map(|var| bits >> var & 1 == 1)));
            let solutions = Vec::from_iter(worlds.filter(is_solution));

            // One search serves several sets of costs.
            let mut search = LocalSearch::new(&constraints, &fixed, &[false; VARS]);
            for _ in 0..3 {
                let costs = [(); VARS].map(|()| random.random_range(-1.0..1.0));
                let cost = |values: &[bool]| -> f64 {
                    (0..VARS)
                        .filter(|&var| values[var])
                        .map(|var| costs[var])
                        .sum()
                };
                let least = solutions
                    .iter()
                    .map(|own| cost(own))
                    .fold(f64::INFINITY, f64::min);

                let found = search.run(&costs, 20_000, &Clock::default());
                assert!(found.is_none_or(|found| solutions.iter().any(|own| own == found)));
                solvable += usize::from(!solutions.is_empty());
                optimal += usize::from(found.is_some_and(|found| cost(found) <= least + 1e-9));
            }
        }
        assert!(
            solvable > 100 && optimal >= solvable * 95 / 100,
            "{optimal} of {solvable}"
        );
    }
}
