//! The rules that some facts obey: Horn rules, exclusions and functional relations.
//!
//! ```no_run
//! use congruo::suggest::{SuggestOptions, suggest};
//!
//! for rule in suggest(&["train.tsv"], &SuggestOptions::default())?.rules {
//!     println!("{} holds in {} of {} cases", rule.text, rule.support, rule.premises);
//! }
//! # Ok::<(), congruo::Error>(())
//! ```

mod candidate;
mod constraints;
mod graph;
mod horn;
mod prune;
mod report;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::base::text::{counted, percent, thousands};
use crate::base::{Clock, json, option};
use crate::data::io::facts::Known;
use crate::data::io::{ReadOptions, Source};
use crate::{Error, Monitor, Result};
use candidate::{Candidate, Claim};
use graph::Graph;
use prune::Kept;
pub use report::{Holdout, Suggestion, Suggestions};

/// The most rules that are held against each other. The work grows as their square.
const PRUNE_LIMIT: usize = 200_000;

/// What to [`suggest`].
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

/// Finds rules in triples, in tables of atoms, or in tables with a column for each label. What is
/// not listed is false.
pub fn suggest(files: &[impl AsRef<str>], options: &SuggestOptions) -> Result<Suggestions> {
    Suggestions::new(
        files
            .iter()
            .map(|file| Source::Path(file.as_ref()))
            .collect(),
        options,
    )
}

impl SuggestOptions {
    fn validate(&self) -> Result<()> {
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

impl Suggestions {
    pub(crate) fn new(sources: Vec<Source<'_>>, options: &SuggestOptions) -> Result<Self> {
        options.validate()?;
        let known = Known::read(sources, &options.reading)?;
        let mut notes = known.notes.clone();

        let miner = Miner::new(&known, options);
        let mut found = miner.candidates()?;
        if found.is_empty() {
            notes.push(format!(
                "no rule has a support of {} and a confidence of {}; ask for less of either",
                thousands(options.min_support.into()),
                percent(options.min_confidence)
            ));
        }

        let before_pruning = found.len();
        if !options.all {
            miner.prune(&mut found)?;
        }
        if found.len() < before_pruning {
            let implied = counted(before_pruning - found.len(), "rule");
            notes.push(format!("left out {implied} that better ones imply"));
        }

        let rules = report::rules(&known, &found, options.holdout > 0.0);
        Ok(Self {
            format: json::FORMAT,
            text: report::text(&rules),
            rules,
            notes,
        })
    }
}

struct Miner<'a> {
    known: &'a Known,
    options: &'a SuggestOptions,
    /// By object, whether it is held out.
    held: Vec<bool>,
    clock: Clock,
}

impl<'a> Miner<'a> {
    fn new(known: &'a Known, options: &'a SuggestOptions) -> Self {
        // An object's number depends on the order of the rows, and its name does not.
        let is_held = |object: u32| {
            let key = known.name(object).bytes().fold(options.seed, |key, byte| {
                (key.rotate_left(23) ^ u64::from(byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15)
            });
            options.holdout > 0.0 && ChaCha8Rng::seed_from_u64(key).random_bool(options.holdout)
        };
        Self {
            known,
            options,
            held: (0..known.size() as u32).map(is_held).collect(),
            clock: Clock::new(&options.monitor),
        }
    }

    /// Which of a rule's two counts the cases about `x` go to.
    fn side(&self, x: u32) -> usize {
        usize::from(self.held[x as usize])
    }

    fn is_good(&self, candidate: &Candidate) -> bool {
        candidate.counts[0].support >= self.options.min_support
            && candidate.counts[0].confidence() >= Some(self.options.min_confidence)
    }

    /// Best first.
    fn candidates(&self) -> Result<Vec<Candidate>> {
        let graph = Graph::new(self.known.size(), &self.known.relations);
        let kinds = [
            self.horn(&graph)?,
            self.functional(&graph),
            self.exclusions(&graph)?,
            self.among_labels()?,
        ];
        let mut found: Vec<Candidate> = kinds
            .into_iter()
            .flatten()
            .filter(|candidate| self.is_good(candidate))
            .collect();
        let rank = |own: &Candidate| {
            // Exclusions follow from implications, and may make longer rules idle.
            let kind = match &own.claim {
                Claim::Horn(body, _) => 2 * body.links().len(),
                Claim::Exclusion(..) | Claim::Functional(_) => 3,
            };
            (-own.counts[0].confidence().unwrap_or(0.0), kind, -own.reach)
        };
        found.sort_by(|a, b| {
            rank(a)
                .partial_cmp(&rank(b))
                .expect("no figure is NaN")
                .then_with(|| a.claim.cmp(&b.claim))
        });
        Ok(found)
    }

    fn prune(&self, found: &mut Vec<Candidate>) -> Result<()> {
        if found.len() > PRUNE_LIMIT {
            return Err(Error::limit(format!(
                "{} rules are too many to hold against each other",
                thousands(found.len() as u128)
            ))
            .help(format!(
                "raise {} or {}, or keep them all with {}",
                option("min-support"),
                option("min-confidence"),
                option("all")
            )));
        }
        let mut kept = Kept::default();
        found.retain(|candidate| {
            let is_new = self.clock.poll().is_ok() && !kept.imply(&candidate.claim);
            is_new.then(|| kept.add(&candidate.claim)).is_some()
        });
        self.clock.poll()
    }
}
