//! Exclusive outcomes: normalising a softmax, and turning it into independent Bernoulli
//! variables.

use std::borrow::Cow;

use rayon::prelude::*;

use super::softmax::{argmax, into_shares, shares};
use super::tables::{TABULATION_LIMIT, placed};
use super::{GroundAtom, Instance};
use crate::base::text::printable;
use crate::base::{Chance, Wide, option};
use crate::data::structure::{Sparse, Store, Table};
use crate::lang::theory::Categorical;
use crate::{Belief, Error, Missing, Result, Scale};

/// An outcome that a table stores.
struct StoredOutcome {
    /// The offset of its categorical variable's [key](Instance::categorical_key).
    key: u64,
    /// Which of the categorical variable's relations it is of.
    member: u32,
    /// Its place among the entries of that relation's table.
    place: u32,
    value: f64,
}

/// Where the outcomes of the categorical variables lie in one table.
#[derive(Clone, Copy)]
struct OutcomeAxis {
    /// How far apart the outcomes of one variable are.
    stride: u64,
    /// How many of them the table has.
    size: u64,
}

impl OutcomeAxis {
    /// The offset of an outcome of the variable with this number.
    fn offset(self, variable: u64, outcome: u64) -> u64 {
        (variable / self.stride * self.size + outcome) * self.stride + variable % self.stride
    }

    /// The number of the variable that the atom at `offset` is an outcome of.
    fn variable(self, offset: u64) -> u64 {
        offset / self.stride / self.size * self.stride + offset % self.stride
    }

    /// Which outcome of its variable the atom at `offset` is.
    fn outcome(self, offset: u64) -> u64 {
        offset / self.stride % self.size
    }
}

impl Instance<'_> {
    /// The first outcome of the categorical variable that `atom` belongs to, which serves as the
    /// variable's name.
    pub fn categorical_key(&self, atom: GroundAtom) -> Option<GroundAtom> {
        let categorical = self.theory.categorical_of(atom.relation)?;
        Some(match self.theory.categoricals[categorical] {
            Categorical::Relations(ref relations) => GroundAtom {
                relation: relations[0],
                ..atom
            },
            Categorical::Argument { relation, position } => {
                let axis = self.axis(relation, position);
                let offset = atom.offset - axis.outcome(atom.offset) * axis.stride;
                GroundAtom { relation, offset }
            }
        })
    }

    /// All the outcomes of the categorical variable that `atom` belongs to; none if it is
    /// independent.
    pub fn outcomes(&self, atom: GroundAtom) -> Vec<GroundAtom> {
        let categorical = self.theory.categorical_of(atom.relation);
        let Some((categorical, key)) = categorical.zip(self.categorical_key(atom)) else {
            return Vec::new();
        };

        match self.theory.categoricals[categorical] {
            Categorical::Relations(ref relations) => relations
                .iter()
                .map(|&relation| GroundAtom { relation, ..key })
                .collect(),
            Categorical::Argument { relation, position } => {
                let axis = self.axis(relation, position);
                (0..axis.size)
                    .map(|outcome| GroundAtom {
                        relation,
                        offset: key.offset + outcome * axis.stride,
                    })
                    .collect()
            }
        }
    }

    fn axis(&self, relation: usize, position: usize) -> OutcomeAxis {
        let shape = &self.tables[relation].shape;
        OutcomeAxis {
            stride: shape[position + 1..]
                .iter()
                .map(|&size| size as u64)
                .product(),
            size: shape[position] as u64,
        }
    }

    /// Independent Bernoulli variables for distinct outcomes of one categorical variable, by
    /// stick-breaking: variable `t` has the chance of outcome `t` given that no earlier one holds.
    /// An outcome is true when its variable is the first true one.
    pub fn sticks(&self, mentioned: &[GroundAtom]) -> Vec<Chance> {
        let mut chances: Vec<Chance> = mentioned.iter().map(|&atom| self.chance_of(atom)).collect();
        if chances.len() < 2 {
            return chances;
        }

        let mut rest = self.unmentioned_weight(mentioned, &chances);
        for chance in chances.iter_mut().rev() {
            let own = chance.p;
            *chance = Chance::from_odds(own, rest);
            rest = rest + own;
        }
        chances
    }

    /// The probability of the outcomes other than the `mentioned`, which have these `chances`.
    fn unmentioned_weight(&self, mentioned: &[GroundAtom], chances: &[Chance]) -> Wide {
        let top = argmax(chances.len(), |outcome| chances[outcome].p);
        let others = (0..chances.len())
            .filter(|&outcome| outcome != top)
            .fold(Wide::ZERO, |sum, outcome| sum + chances[outcome].p);
        let left = chances[top].q;
        let taken = if left.is_zero() {
            0.0
        } else {
            (others / left).to_f64()
        };

        // A subtraction is quick, and good unless it nearly cancels.
        if taken < 0.999 {
            return left * Wide::new(1.0 - taken);
        }

        let mut sorted = mentioned.to_vec();
        sorted.sort_unstable();
        self.outcomes(mentioned[0])
            .into_iter()
            .filter(|atom| sorted.binary_search(atom).is_err())
            .fold(Wide::ZERO, |sum, atom| sum + self.chance_of(atom).p)
    }

    /// For an outcome that is asked of a decoder: its belief, if the categorical variable is valid,
    /// and whether it is the likeliest.
    #[inline]
    pub(super) fn lazy_outcome(
        &self,
        relation: usize,
        args: &[u32],
    ) -> Option<(Option<Belief>, bool)> {
        let Store::Lazy(structure, _) = self.tables[relation].store else {
            return None;
        };
        let atom = self.atom(relation, args);
        let outcomes = self.outcomes(atom);
        let place = outcomes.iter().position(|&outcome| outcome == atom)?;
        let ask = |&outcome: &GroundAtom| {
            let objects: Vec<usize> = self
                .args(outcome)
                .into_iter()
                .map(|arg| arg as usize)
                .collect();
            structure.belief(self.theory.relations[outcome.relation].name(), &objects)
        };
        Some(
            match shares(&outcomes.iter().map(ask).collect::<Vec<_>>(), None) {
                Ok((logits, likeliest)) => {
                    (Some(Belief::from_logit(logits[place])), likeliest == place)
                }
                Err(_) => (None, false),
            },
        )
    }

    /// Replaces the numbers of a categorical variable's relations by their shares, and records the
    /// likeliest outcomes.
    pub(super) fn normalise(
        &mut self,
        categorical: &Categorical,
        missing: &dyn Fn(usize) -> Missing,
        clamp: Option<f64>,
    ) -> Result<()> {
        let relations = categorical.relations();
        if matches!(self.tables[relations[0]].store, Store::Lazy(..)) {
            return Ok(());
        }

        for &relation in relations {
            if matches!(missing(relation), Missing::Probability(p) if p > 0.0) {
                self.fill_in(relation)?;
            }
        }

        if relations
            .iter()
            .any(|&relation| self.tables[relation].is_sparse())
        {
            let may_skip = relations
                .iter()
                .any(|&relation| missing(relation) == Missing::Skip);
            let is_adjacent = relations.len() == 1 && self.outcome_axis(categorical).stride == 1;
            if is_adjacent {
                self.normalise_runs(categorical, may_skip, clamp)
            } else {
                self.normalise_lists(categorical, may_skip, clamp)
            }
        } else {
            self.normalise_arrays(categorical, clamp)
        }
    }

    /// As [`Self::normalise`], where one sparse table lists each variable's outcomes side by side.
    fn normalise_runs(
        &mut self,
        categorical: &Categorical,
        may_skip: bool,
        clamp: Option<f64>,
    ) -> Result<()> {
        let relation = categorical.relations()[0];
        let size = self.outcome_axis(categorical).size;
        let table = &self.tables[relation];
        let Some(sparse) = table.sparse() else {
            unreachable!("the table is sparse")
        };

        // Each variable's key, and the numbers of its outcomes.
        let mut logits = sparse.values.clone();
        let mut runs = Vec::new();
        let mut later = &mut logits[..];
        let mut offsets = &sparse.offsets[..];
        while let Some(&first) = offsets.first() {
            let key = first - first % size;
            let count = offsets.iter().take_while(|&&own| own < key + size).count();
            runs.extend(later.split_off_mut(..count).map(|run| (key, run)));
            offsets = &offsets[count..];
        }

        let winners = runs
            .par_iter_mut()
            .map(|(key, run)| into_shares(run, table.scale, clamp).map_err(|sum| (*key, sum)))
            .collect();
        let winners = self.unless_bad_sum(categorical, winners)?;
        if !may_skip {
            self.check_all_listed(categorical, runs.iter().map(|run| run.0))?;
        }

        let mut marks = vec![0.0; sparse.values.len()];
        let mut start = 0;
        for ((_, run), winner) in runs.iter().zip(winners) {
            marks[start + winner] = 1.0;
            start += run.len();
        }
        self.store_shares(relation, logits, marks);
        Ok(())
    }

    /// As [`Self::normalise`], where the outcomes of one variable are brought together by sorting.
    fn normalise_lists(
        &mut self,
        categorical: &Categorical,
        may_skip: bool,
        clamp: Option<f64>,
    ) -> Result<()> {
        let relations = categorical.relations();
        let mut stored = self.stored_outcomes(relations);

        // Gives the member and the place of the likeliest outcome.
        let normalise_one = |outcomes: &mut [StoredOutcome]| {
            let belief = |outcome: &StoredOutcome| {
                self.tables[relations[outcome.member as usize]].as_belief(outcome.value)
            };
            let raw: Vec<Belief> = outcomes.iter().map(belief).collect();
            let (logits, likeliest) = shares(&raw, clamp).map_err(|sum| (outcomes[0].key, sum))?;
            for (outcome, logit) in outcomes.iter_mut().zip(logits) {
                outcome.value = logit;
            }
            Ok((outcomes[likeliest].member, outcomes[likeliest].place))
        };
        let winners = stored
            .par_chunk_by_mut(|a, b| a.key == b.key)
            .map(normalise_one)
            .collect();
        let winners = self.unless_bad_sum(categorical, winners)?;

        if !may_skip {
            let keys = stored
                .chunk_by(|a, b| a.key == b.key)
                .map(|outcomes| outcomes[0].key);
            self.check_all_listed(categorical, keys)?;
        }

        let mut logits: Vec<Vec<f64>> = relations
            .iter()
            .map(|&relation| vec![0.0; self.tables[relation].entries().count()])
            .collect();
        let mut marks = logits.clone();
        for outcome in stored {
            logits[outcome.member as usize][outcome.place as usize] = outcome.value;
        }
        for (member, place) in winners {
            marks[member as usize][place as usize] = 1.0;
        }

        for ((&relation, logits), marks) in relations.iter().zip(logits).zip(marks) {
            self.store_shares(relation, logits, marks);
        }
        Ok(())
    }

    /// Both are in the order of the table's entries. A mark is 1 at a likeliest outcome.
    fn store_shares(&mut self, relation: usize, logits: Vec<f64>, marks: Vec<f64>) {
        let old = &self.tables[relation];
        let fill = if old.skips() {
            f64::NAN
        } else {
            f64::NEG_INFINITY
        };
        self.likeliest[relation] = Some(with_numbers(old, marks, Scale::Probability, 0.0));
        self.tables[relation] = with_numbers(old, logits, Scale::Logit, fill);
    }

    /// Sorted by key, and within one variable in the order of its outcomes.
    fn stored_outcomes(&self, relations: &[usize]) -> Vec<StoredOutcome> {
        let mut stored = Vec::new();
        for (member, &relation) in relations.iter().enumerate() {
            for (place, (offset, value)) in self.tables[relation].entries().enumerate() {
                let key = self.categorical_key(GroundAtom { relation, offset });
                stored.push(StoredOutcome {
                    key: key.map_or(0, |key| key.offset),
                    member: member as u32,
                    place: place as u32,
                    value,
                });
            }
        }
        stored.par_sort_by_key(|outcome| outcome.key);
        stored
    }

    /// As [`Self::normalise`], where every outcome is stored and so has a place that can be
    /// computed.
    fn normalise_arrays(&mut self, categorical: &Categorical, clamp: Option<f64>) -> Result<()> {
        let relations = categorical.relations();
        let axis = self.outcome_axis(categorical);
        let cells = self.tables[relations[0]].cells() as usize;

        // `logits` has a row of this width for each variable.
        let width = (axis.size as usize * relations.len()).max(1);
        let mut logits = vec![0.0; cells * relations.len()];
        let normalise_one = |(variable, row): (usize, &mut [f64])| {
            let key = axis.offset(variable as u64, 0);
            let raw = self.array_outcomes(relations, axis, key);
            let (shares, likeliest) = shares(&raw, clamp).map_err(|sum| (key, sum))?;
            row.copy_from_slice(&shares);
            Ok(likeliest as u64)
        };
        let winners = logits
            .par_chunks_mut(width)
            .enumerate()
            .map(normalise_one)
            .collect();
        let winners = self.unless_bad_sum(categorical, winners)?;

        for (member, &relation) in relations.iter().enumerate() {
            let mut marks = vec![0f32; cells];
            for (variable, &winner) in (0..).zip(&winners) {
                if winner / axis.size == member as u64 {
                    marks[axis.offset(variable, winner % axis.size) as usize] = 1.0;
                }
            }

            let logit_at = |offset: usize| {
                let row = axis.variable(offset as u64) as usize;
                logits[row * width + member + axis.outcome(offset as u64) as usize]
            };
            let own = if relations.len() == 1 && axis.stride == 1 {
                // The rows are in the table's order already.
                std::mem::take(&mut logits)
            } else {
                (0..cells).into_par_iter().map(logit_at).collect()
            };

            let old = &self.tables[relation];
            let marks = Store::Dense(marks.into());
            self.likeliest[relation] =
                Some(Table::new(old.shape.clone(), marks, Scale::Probability));
            self.tables[relation] = with_numbers(old, own, Scale::Logit, f64::NEG_INFINITY);
        }
        Ok(())
    }

    /// The beliefs in the outcomes of the variable with this key.
    fn array_outcomes(&self, relations: &[usize], axis: OutcomeAxis, key: u64) -> Vec<Belief> {
        let mut beliefs = Vec::with_capacity(relations.len() * axis.size as usize);
        for &relation in relations {
            let table = &self.tables[relation];
            let Store::Dense(values) = &table.store else {
                unreachable!("every table is an array")
            };
            let offsets = (0..axis.size).map(|outcome| key + outcome * axis.stride);
            beliefs.extend(offsets.map(|offset| table.as_belief(values.get(offset as usize))));
        }
        beliefs
    }

    /// Fails on the first variable, given by key and sum, whose outcomes do not sum to 1. Taking
    /// them in order keeps the error the same whatever the threads did.
    fn unless_bad_sum<T>(
        &self,
        categorical: &Categorical,
        results: Vec<Result<T, (u64, f64)>>,
    ) -> Result<Vec<T>> {
        results
            .into_iter()
            .collect::<Result<_, _>>()
            .map_err(|(key, sum)| self.bad_sum(categorical, key, sum))
    }

    fn outcome_axis(&self, categorical: &Categorical) -> OutcomeAxis {
        match *categorical {
            Categorical::Relations(_) => OutcomeAxis { stride: 1, size: 1 },
            Categorical::Argument { relation, position } => self.axis(relation, position),
        }
    }

    /// How many outcomes each categorical variable of the relation has.
    pub fn outcome_count(&self, relation: usize) -> usize {
        let categorical = self
            .theory
            .categorical_of(relation)
            .map(|categorical| &self.theory.categoricals[categorical]);
        categorical.map_or(0, |categorical| {
            categorical.relations().len() * self.outcome_axis(categorical).size as usize
        })
    }

    /// Stores the unlisted outcomes too, since their shares differ from one categorical variable
    /// to the next.
    pub(super) fn fill_in(&mut self, relation: usize) -> Result<()> {
        let table = &mut self.tables[relation];
        if table.sparse().is_none() {
            return Ok(());
        }
        let name = printable(self.theory.relations[relation].name());
        if table.cells() > TABULATION_LIMIT / 8 {
            let error = Error::limit(format!(
                "`{name}` has too many unlisted outcomes to give each a share"
            ));
            return Err(placed(error.help("give fewer objects"), table));
        }
        // Among the inputs of a softmax, only a probability of 0 has a meaning.
        if table.scale == Scale::Logit && table.fill != f64::NEG_INFINITY {
            let error = Error::data(format!(
                "the unlisted outcomes of `{name}` cannot be given this probability"
            ));
            return Err(placed(
                error.help(format!("pass {}", option("missing").pair(&name, 0))),
                table,
            ));
        }
        let mut values = vec![table.fill; table.cells() as usize];
        table
            .entries()
            .for_each(|(offset, value)| values[offset as usize] = value);
        table.store = Store::Dense(values.into());
        Ok(())
    }

    /// `listed` are the keys of the categorical variables that have some outcome listed, ascending.
    fn check_all_listed(
        &self,
        categorical: &Categorical,
        mut listed: impl Iterator<Item = u64>,
    ) -> Result<()> {
        let axis = self.outcome_axis(categorical);
        let cells = self.tables[categorical.relations()[0]].cells();
        let variables = cells.checked_div(axis.size).unwrap_or(0);

        let mut keys = (0..variables).map(|variable| axis.offset(variable, 0));
        match keys.find(|&key| listed.next() != Some(key)) {
            Some(key) => Err(self.bad_sum(categorical, key, 0.0)),
            None => Ok(()),
        }
    }

    fn bad_sum(&self, categorical: &Categorical, key: u64, sum: f64) -> Error {
        let relation = categorical.relations()[0];
        let atom = printable(&self.show(relation, &self.tables[relation].args(key)));
        let is_nested = categorical
            .relations()
            .iter()
            .any(|&relation| self.is_nested(relation));

        let help = if sum == 0.0 && is_nested {
            "one outcome must be possible: list at least one".to_owned()
        } else if sum == 0.0 {
            format!(
                "one outcome must be possible; pass {} to drop the categorical variables that \
                 have none listed",
                option("missing").of("skip")
            )
        } else {
            format!(
                "pass {} if they are the inputs of a softmax; if they are independent, do not \
                 declare them exclusive",
                option("logits")
            )
        };
        let error = Error::data(format!(
            "{atom} and the outcomes that exclude it sum to {sum:.4}, not 1"
        ))
        .help(help);
        placed(error, &self.tables[relation])
    }
}

/// A table of the same atoms as `old`, with other numbers.
fn with_numbers(old: &Table<'_>, values: Vec<f64>, scale: Scale, fill: f64) -> Table<'static> {
    let store = match old.sparse() {
        Some(sparse) => Store::Sparse(Cow::Owned(Sparse {
            starts: sparse.starts.clone(),
            offsets: sparse.offsets.clone(),
            values,
        })),
        None => Store::Dense(values.into()),
    };
    Table {
        shape: old.shape.clone(),
        store,
        scale,
        fill,
        origin: old.origin.clone(),
    }
}
