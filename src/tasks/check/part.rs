//! What an exact run and a sample both record of a sentence, besides its sums.

use rayon::prelude::*;

use super::Incoherent;
use super::report::Basis;
use super::shard::{Part, RankedWitness};
use crate::base::text::printable;
use crate::data::instance::Instance;
use crate::data::structure::Table;
use crate::engine::{Engine, Plan, describe};
use crate::lang::theory::Sentence;
use crate::{CheckOptions, Result};

impl Part {
    /// A part with no sums yet. Only the first shard counts the groundings that were skipped.
    pub fn new(
        engine: &Engine<'_>,
        sentence: &Sentence,
        worst: Vec<(f64, Vec<u32>)>,
        is_first_shard: bool,
    ) -> Result<Self> {
        let skips = is_first_shard && engine.instance.reads(sentence, Table::skips);
        let guarded = if skips {
            engine.guarded(sentence)?
        } else {
            None
        };

        let ranked = |(rank, objects): (f64, Vec<u32>)| {
            let witness = describe(engine, sentence, &objects)?;
            Ok(witness.map(|witness| RankedWitness {
                rank,
                objects,
                witness,
            }))
        };
        let found = worst
            .into_par_iter()
            .map(ranked)
            .filter_map(Result::transpose)
            .collect::<Result<_>>()?;

        Ok(Self {
            name: sentence.name.clone(),
            group: sentence.group.clone(),
            text: sentence.text.clone(),
            found,
            has_premise: sentence.premise().is_some(),
            guarded,
            basis: Basis {
                attributes: sentence.attributes,
                unconditional: sentence.premise().is_none(),
                uncounted: skips && guarded.is_none(),
                listed_edges: listed_edges(engine.instance, sentence),
                relations: engine.instance.theory.beliefs_read(sentence),
                ..Basis::default()
            },
            ..Self::default()
        })
    }

    pub fn name_incoherent(
        &mut self,
        engine: &Engine<'_>,
        sentence: &Sentence,
        worst: Vec<(f64, Vec<u32>)>,
    ) -> Result<()> {
        for (off_by, objects) in worst {
            let witness = describe(engine, sentence, &objects)?;
            self.most_incoherent
                .extend(witness.map(|witness| Incoherent { off_by, witness }));
        }
        Ok(())
    }

    /// Where the plan does not meet every grounding whose premise holds, they are counted apart if
    /// a limit needs them.
    pub fn count_premises(
        &mut self,
        engine: &Engine<'_>,
        plan: &Plan,
        options: &CheckOptions,
        is_first_shard: bool,
    ) -> Result<()> {
        if !self.has_premise || plan.sees_premises {
            return Ok(());
        }

        let limit = plan
            .sentence
            .attributes
            .max_broken
            .or(options.limits.max_broken);
        if is_first_shard && limit.is_some() {
            self.premises = Some(engine.premises(&plan.sentence)?);
        } else {
            self.has_premise = false;
        }
        Ok(())
    }
}

pub(super) fn note_on_estimate(sentence: &Sentence) -> String {
    format!(
        "the loss of `{}` is an estimate from random worlds, as it has no small circuit; \
         its violations are exact",
        printable(&sentence.name)
    )
}

/// The least share of edges that the data lists, among the closures whose other edges are skipped.
fn listed_edges(instance: &Instance<'_>, sentence: &Sentence) -> Option<f64> {
    let edges = sentence
        .atoms()
        .into_iter()
        .filter_map(|atom| instance.theory.doubtful_paths(atom.relation));
    let skipping = edges
        .map(|relation| &instance.tables[relation])
        .filter(|table| table.skips());
    skipping
        .map(|table| table.stored() as f64 / table.cells() as f64)
        .reduce(f64::min)
}
