//! The options of `suggest`.

use std::sync::Arc;

use crate::base::option;
use crate::data::io::ReadOptions;
use crate::{Error, Monitor, Result};

/// What to [`suggest`](super::suggest).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SuggestOptions {
    /// The fewest cases in which a rule holds: 10 by default.
    pub min_support: u64,
    /// The least share of its premises that those are: 0.8 by default.
    pub min_confidence: f64,
    /// The most atoms of a Horn rule, its conclusion among them: 2, 3 (the default) or 4.
    pub max_atoms: usize,
    /// The share of the objects whose facts play no part in choosing rules, and are counted apart.
    pub holdout: f64,
    /// Seeds the choice of those objects.
    pub seed: u64,
    /// Keep the rules that follow from better ones, too.
    pub all: bool,
    /// How to read the tables, as for `check`. Atoms that they do not list are always false.
    pub reading: ReadOptions,
    /// Can stop the work.
    pub monitor: Option<Arc<dyn Monitor>>,
}

impl Default for SuggestOptions {
    fn default() -> Self {
        Self {
            min_support: 10,
            min_confidence: 0.8,
            max_atoms: 3,
            holdout: 0.0,
            seed: 0,
            all: false,
            reading: ReadOptions::default(),
            monitor: None,
        }
    }
}

impl SuggestOptions {
    pub(super) fn validate(&self) -> Result<()> {
        let (name, range) = if self.min_support == 0 {
            ("min-support", "a number from 1")
        } else if !(0.0..=1.0).contains(&self.min_confidence) {
            ("min-confidence", "a share from 0 to 1")
        } else if !(2..=4).contains(&self.max_atoms) {
            ("max-atoms", "2, 3 or 4; the conclusion counts as one")
        } else if !(0.0..1.0).contains(&self.holdout) {
            ("holdout", "a share below 1")
        } else {
            return Ok(());
        };

        let message = format!("{} is out of its range", option(name));
        Err(Error::usage(message).help(format!("give {range}")))
    }
}
