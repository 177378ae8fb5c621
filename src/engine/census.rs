//! Exact counts of a sentence's groundings, premises and violations, without its loss.

use super::{Engine, Plan, Sums, Totals};
use crate::Result;
use crate::data::structure::Table;
use crate::lang::theory::{Formula, Sentence};
use crate::query::{Catalog, Wanted, counter};

impl Engine<'_> {
    /// How many groundings are not skipped.
    pub fn groundings(&self, sentence: &Sentence) -> Result<u128> {
        let catalog = Catalog::new(self.instance);
        let countable =
            !(sentence.body.has_quantifier() && self.instance.reads(sentence, Table::skips));
        match countable
            .then(|| counter(&catalog, sentence, Wanted::Listed))
            .flatten()
        {
            Some(counter) => counter.count(&catalog, self.clock),
            None => self.crisp_totals(sentence).map(|totals| totals.groundings),
        }
    }

    /// In how many groundings of an implication the premise holds, found from those in which it
    /// fails.
    pub fn premises(&self, sentence: &Sentence) -> Result<u128> {
        let Formula::Implies(premise, conclusion) = &sentence.body else {
            return self.groundings(sentence);
        };
        // The conclusion is still mentioned, so that the same groundings are skipped.
        let body = Formula::Or(vec![
            *premise.clone(),
            Formula::And(vec![Formula::Const(false), *conclusion.clone()]),
        ]);
        self.crisp_totals(&Sentence {
            body,
            ..sentence.clone()
        })
        .map(|totals| totals.groundings - totals.violations)
    }

    /// How many groundings are false when a belief of 0.5 or more counts as true.
    pub fn violations(&self, sentence: &Sentence) -> Result<u128> {
        self.crisp_totals(sentence).map(|totals| totals.violations)
    }

    fn crisp_totals(&self, sentence: &Sentence) -> Result<Totals> {
        let engine = Self {
            sums: Sums::Crisp,
            witnesses: 0,
            whole: 0.0,
            ..self.clone()
        };
        Ok(Plan::new(&engine, sentence)?.run(&engine)?.totals)
    }

    /// How many assignments pass the guard, if they can be counted.
    pub fn guarded(&self, sentence: &Sentence) -> Result<Option<u128>> {
        let catalog = Catalog::new(self.instance);
        counter(&catalog, sentence, Wanted::Guarded)
            .map(|counter| counter.count(&catalog, self.clock))
            .transpose()
    }
}
