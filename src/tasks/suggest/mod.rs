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
mod labels;
mod miner;
mod options;
mod prune;
mod report;
#[cfg(test)]
mod tests;

use crate::base::text::{counted, percent, thousands};
use crate::base::{json, option};
use crate::data::io::Source;
use crate::data::io::facts::Known;
use crate::{Error, Result};
use candidate::{Candidate, Claim};
use graph::Graph;
use miner::Miner;
pub use options::SuggestOptions;
use prune::Kept;
pub use report::{Holdout, Suggestion, Suggestions};

/// The most rules that are held against each other. The work grows as their square.
const PRUNE_LIMIT: usize = 200_000;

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

impl Miner<'_> {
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
            if is_new {
                kept.add(&candidate.claim);
            }
            is_new
        });
        self.clock.poll()
    }
}
