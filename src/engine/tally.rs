//! Sums over groundings, and the worst of them.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::Method;
use crate::base::json;

/// What a sentence's groundings add up to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub groundings: u128,
    /// Σ −ln p.
    #[serde(serialize_with = "json::real", deserialize_with = "json::read_real")]
    pub loss_sum: f64,
    /// Σ (−ln p)², kept only for samples.
    #[serde(skip)]
    pub loss_squares: f64,
    /// Σ q.
    pub expected_violations: f64,
    pub violations: u128,
    /// In how many the premise holds, when beliefs of 0.5 or more count as true.
    pub premises: u128,
}

impl Totals {
    /// The mean of −ln p.
    pub fn loss(&self) -> f64 {
        self.loss_sum / self.groundings.max(1) as f64
    }

    /// The sum of tasks' totals in the order of their numbers, which fixes the rounding.
    pub fn in_order(mut sums: Vec<(u64, Self)>) -> Self {
        sums.sort_by_key(|&(task, _)| task);
        let mut totals = Self::default();
        sums.into_iter().for_each(|(_, sum)| totals += sum);
        totals
    }
}

impl std::ops::AddAssign for Totals {
    fn add_assign(&mut self, other: Self) {
        self.groundings = self.groundings.saturating_add(other.groundings);
        self.loss_sum += other.loss_sum;
        self.loss_squares += other.loss_squares;
        self.expected_violations += other.expected_violations;
        self.violations = self.violations.saturating_add(other.violations);
        self.premises = self.premises.saturating_add(other.premises);
    }
}

/// The items with the largest losses above 0, worst first. The order in which lists are merged does
/// not matter.
#[derive(Clone, Debug)]
pub(crate) struct Worst<T> {
    most: usize,
    pub items: Vec<(f64, T)>,
}

impl<T: Ord> Worst<T> {
    pub fn new(most: usize) -> Self {
        Self {
            most,
            items: Vec::new(),
        }
    }

    /// The loss that a further item must pass.
    #[inline]
    pub fn threshold(&self) -> f64 {
        if self.items.len() < self.most {
            0.0
        } else {
            self.items.last().map_or(f64::INFINITY, |item| item.0)
        }
    }

    #[inline]
    pub fn offer(&mut self, loss: f64, item: impl FnOnce() -> T) {
        if loss > self.threshold() {
            self.insert((loss, item()));
        }
    }

    fn insert(&mut self, new: (f64, T)) {
        let order = |old: &(f64, T)| new.0.total_cmp(&old.0).then_with(|| old.1.cmp(&new.1));
        let place = self
            .items
            .partition_point(|old| order(old) == Ordering::Less);
        if self.items.get(place).is_none_or(|old| old.1 != new.1) {
            self.items.insert(place, new);
            self.items.truncate(self.most);
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.items.extend(other.items);
        self.items
            .sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
        self.items.dedup_by(|a, b| a.1 == b.1);
        self.items.truncate(self.most);
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Tally {
    pub totals: Totals,
    /// By the objects of the leading variables.
    pub worst: Worst<Vec<u32>>,
    /// A bit for each method that did some of the work.
    pub methods: u16,
    /// If Σ −ln p is an estimate, its 95% interval.
    pub interval: Option<[f64; 2]>,
}

impl Tally {
    pub fn new(witnesses: usize) -> Self {
        Self {
            totals: Totals::default(),
            worst: Worst::new(witnesses),
            methods: 0,
            interval: None,
        }
    }

    pub fn mark(&mut self, method: Method) {
        self.methods |= 1 << method as u8;
    }

    pub fn merge(&mut self, other: Self) {
        self.totals += other.totals;
        self.methods |= other.methods;
        self.worst.merge(other.worst);
    }

    /// Whether the loss is infinite and no further grounding can be a witness, so that only counts
    /// and Σ q matter.
    pub fn is_settled(&self) -> bool {
        self.totals.loss_sum == f64::INFINITY && self.worst.threshold() == f64::INFINITY
    }
}
