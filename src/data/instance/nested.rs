//! Categorical variables that stand under a parent, as in a hierarchical softmax.
//!
//! The table of such an outcome holds its chance given the parent, and each of its atoms in a
//! sentence stands beside the parent's in a conjunction. So the engine sees an ordinary categorical
//! variable.

use super::softmax::SUM_TOLERANCE;
use super::tables::placed;
use super::{GroundAtom, Instance};
use crate::base::option;
use crate::base::text::printable;
use crate::data::structure::{Store, Table};
use crate::lang::theory::Categorical;
use crate::{Belief, Error, Missing, Result, Scale};

impl Instance<'_> {
    /// The atom that an outcome stands under.
    pub fn parent(&self, atom: GroundAtom) -> Option<GroundAtom> {
        let parent = self.theory.relations[atom.relation].parent?;
        Some(self.atom(
            parent,
            &self.theory.parent_args(atom.relation, &self.args(atom)),
        ))
    }

    /// Whether the relation is an outcome under a parent, or the parent of one.
    pub(super) fn is_nested(&self, relation: usize) -> bool {
        let relations = self.theory.relations();
        relations[relation].parent.is_some()
            || relations.iter().any(|child| child.parent == Some(relation))
    }

    fn lineage(&self, atom: GroundAtom) -> impl Iterator<Item = GroundAtom> {
        std::iter::successors(Some(atom), |&atom| self.parent(atom))
    }

    /// The probability that the atom is true, and not only that it is drawn if its parent is.
    pub fn marginal(&self, atom: GroundAtom) -> f64 {
        self.lineage(atom)
            .map(|atom| self.belief_of(atom).map_or(0.0, Belief::probability))
            .product()
    }

    /// Whether the atom, and each that it stands under, counts as true.
    pub fn is_true(&self, atom: GroundAtom) -> bool {
        self.lineage(atom).all(|atom| self.truth_of(atom))
    }

    /// Turns probabilities that sum to the parent's into logits of a softmax. Logits are those
    /// already.
    pub(super) fn condition_on_parent(
        &mut self,
        categorical: &Categorical,
        missing: &dyn Fn(usize) -> Missing,
    ) -> Result<()> {
        let relations = categorical.relations();
        let Some(parent) = self.theory.relations[relations[0]].parent else {
            return Ok(());
        };

        for &relation in relations.iter().chain([&parent]) {
            if missing(relation) == Missing::Skip {
                self.refuse_to_skip(relation)?;
            }
        }
        for &relation in relations {
            self.fill_in(relation)?;
        }

        if relations
            .iter()
            .any(|&relation| self.tables[relation].scale == Scale::Logit)
        {
            return self.settle_impossible_softmaxes(categorical);
        }

        let logits = self.softmax_inputs(relations)?;
        for (&relation, logits) in relations.iter().zip(logits) {
            self.tables[relation].store = Store::Dense(logits.into());
            self.tables[relation].scale = Scale::Logit;
        }
        Ok(())
    }

    /// Fails if the relation, which is nested, has unlisted beliefs.
    fn refuse_to_skip(&self, relation: usize) -> Result<()> {
        let declared = &self.theory.relations[relation];
        if declared.given || !self.tables[relation].is_sparse() {
            return Ok(());
        }

        let message = format!(
            "atoms of `{}` cannot be skipped, as it is part of a categorical variable with `under`",
            printable(declared.name())
        );
        Err(Error::data(message).help(format!(
            "list them all, or pass {}",
            option("missing").of(0)
        )))
    }

    /// By relation and offset, the logarithms of the outcomes' probabilities. Those under an
    /// impossible parent get even shares.
    fn softmax_inputs(&self, relations: &[usize]) -> Result<Vec<Vec<f64>>> {
        let first = relations[0];
        let cells = self.tables[first].cells();
        let probability = |atom: &GroundAtom| self.tables[atom.relation].raw(&self.args(*atom));
        let keys = (0..cells)
            .map(|offset| GroundAtom {
                relation: first,
                offset,
            })
            .filter(|&atom| self.categorical_key(atom) == Some(atom));

        let mut logits = vec![vec![0.0; cells as usize]; relations.len()];
        for key in keys {
            let outcomes = self.outcomes(key);
            let sum: f64 = outcomes.iter().map(probability).sum();
            self.check_sum_is_parents(key, sum)?;

            if sum > 0.0 {
                for atom in &outcomes {
                    let member = relations.iter().position(|&own| own == atom.relation);
                    logits[member.unwrap_or(0)][atom.offset as usize] = probability(atom).ln();
                }
            }
        }
        Ok(logits)
    }

    /// `sum` is that of the outcomes of the categorical variable `key`.
    fn check_sum_is_parents(&self, key: GroundAtom, sum: f64) -> Result<()> {
        let parent = self
            .parent(key)
            .expect("the categorical variable has a parent");
        let wanted = self.marginal(parent);

        if (sum - wanted).abs() > SUM_TOLERANCE {
            let [atom, parent] =
                [key, parent].map(|atom| printable(&self.show(atom.relation, &self.args(atom))));
            let error = Error::data(format!(
                "{atom} and the outcomes that exclude it sum to {sum:.4}, but {parent} is \
                 {wanted:.4}"
            ));
            let help = if sum == 0.0 {
                "list the outcomes under each parent that is possible".to_owned()
            } else {
                format!(
                    "multiply chances that are given the parent by its belief, or pass the inputs \
                     of each softmax with {}",
                    option("logits")
                )
            };
            return Err(placed(error.help(help), &self.tables[key.relation]));
        }
        Ok(())
    }

    /// A softmax of which no outcome is listed is an error, unless its parent is all but
    /// impossible. Its outcomes then get even shares, as they do among probabilities.
    fn settle_impossible_softmaxes(&mut self, categorical: &Categorical) -> Result<()> {
        let first = categorical.relations()[0];
        let is_impossible = |atom: &GroundAtom| {
            self.belief(atom.relation, &self.args(*atom))
                .is_some_and(|belief| belief.certain() == Some(false))
        };
        let keys = (0..self.tables[first].cells())
            .map(|offset| GroundAtom {
                relation: first,
                offset,
            })
            .filter(|atom| is_impossible(atom) && self.categorical_key(*atom) == Some(*atom));
        let unlisted: Vec<GroundAtom> = keys
            .filter(|&key| self.outcomes(key).iter().all(is_impossible))
            .collect();

        for &key in &unlisted {
            let parent = self
                .parent(key)
                .expect("the categorical variable has a parent");
            let belief = self.marginal(parent);
            if belief > SUM_TOLERANCE {
                let [atom, parent] = [key, parent]
                    .map(|atom| printable(&self.show(atom.relation, &self.args(atom))));
                let message = format!(
                    "{atom} and the outcomes that exclude it are all impossible, but {parent} is \
                     {belief:.4}"
                );
                let error = Error::data(message)
                    .help("list the outcomes under each parent that is possible");
                return Err(placed(error, &self.tables[first]));
            }
        }

        let outcomes: Vec<GroundAtom> = unlisted
            .into_iter()
            .flat_map(|key| self.outcomes(key))
            .collect();
        for &relation in categorical
            .relations()
            .iter()
            .filter(|_| !outcomes.is_empty())
        {
            let table = &mut self.tables[relation];
            let mut values: Vec<f64> = table.entries().map(|(_, value)| value).collect();
            for atom in outcomes.iter().filter(|atom| atom.relation == relation) {
                values[atom.offset as usize] = if table.scale == Scale::Logit {
                    0.0
                } else {
                    1.0
                };
            }
            table.store = Store::Dense(values.into());
        }
        Ok(())
    }

    /// Where a sentence has taken the place of a categorical variable of `original`, makes each
    /// outcome an independent atom whose odds are its share. The worlds that obey the sentence then
    /// keep the ratios of their probabilities.
    pub(super) fn separate_outcomes(&mut self, original: &Instance<'_>) {
        let replaced = original
            .theory
            .categoricals
            .iter()
            .filter(|categorical| !self.theory.categoricals.contains(categorical))
            .flat_map(Categorical::relations)
            .filter(|&&relation| original.likeliest[relation].is_some());

        for &relation in replaced {
            let table = &original.tables[relation];
            let logits: Vec<f64> = table
                .entries()
                .map(|(_, value)| table.as_belief(value).ln(true))
                .collect();

            self.tables[relation] = Table::new(
                table.shape.clone(),
                Store::Dense(logits.into()),
                Scale::Logit,
            );
            self.likeliest[relation] = None;
        }
    }
}
