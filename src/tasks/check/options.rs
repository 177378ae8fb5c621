//! How a check is run.

use std::sync::Arc;

use super::gate::Limits;
use crate::Monitor;

/// How to run a [`check`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CheckOptions {
    /// Treat atoms that are written differently as independent even where they coincide, as the
    /// paper's Equations 23 and 24 do.
    pub columns: bool,
    /// Draw this many groundings of each sentence, and give intervals.
    pub sample: Option<u64>,
    /// Seeds the sample, the baseline, and the worlds in which paths are looked for.
    pub seed: u64,
    /// How many of each sentence's worst groundings to report: 5 by default, and at most 10,000.
    pub witnesses: usize,
    /// Whether to find the violation that no dependence between the atoms could avoid, which takes
    /// a second pass. By default, only if that pass is very short.
    pub unavoidable: Option<bool>,
    /// Also score the same beliefs, shuffled.
    pub baseline: bool,
    /// Refuse work that is expected to take one core more seconds than this: 3,600 by default.
    pub limit: f64,
    /// Also count the violations by the objects of this sort. A [comparison](crate::compare()) is
    /// then a paired test.
    pub cluster: Option<String>,
    /// The limits of the [gate](Check::gate), beside those that the theory sets.
    pub limits: Limits,
    /// Follows the work, and may stop it.
    pub monitor: Option<Arc<dyn Monitor>>,
}

impl Default for CheckOptions {
    fn default() -> Self {
        Self {
            columns: false,
            sample: None,
            seed: 0,
            witnesses: 5,
            unavoidable: None,
            baseline: false,
            limit: 3600.0,
            cluster: None,
            limits: Limits::default(),
            monitor: None,
        }
    }
}
