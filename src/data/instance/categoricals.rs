//! Exclusive outcomes: normalising a softmax, and turning it into independent coins.

use std::borrow::Cow;

use rayon::prelude::*;

use super::bind::{TABULATION_LIMIT, placed};
use super::{GroundAtom, Instance};
use crate::base::text::printable;
use crate::base::{Chance, Wide, option};
use crate::data::structure::{Sparse, Store, Table};
use crate::lang::theory::Categorical;
use crate::{Belief, Error, Missing, Result, Scale};

/// How far from 1 the probabilities of a categorical variable may sum, since files round them.
pub(super) const SUM_TOLERANCE: f64 = 0.02;

/// Each outcome's share of a categorical variable, as a logit, and which is the likeliest (the
/// first, on a tie).
///
/// A logit is read as the input of a softmax. Fails with the sum if probabilities do not sum to 1.
fn shares(raw: &[Belief], clamp: Option<f64>) -> Result<(Vec<f64>, usize), f64> {
    let softmax = raw.iter().any(|belief| belief.scale == Scale::Logit);
    let mut powers: Vec<f64> = raw
        .iter()
        .map(|b| {
            if b.scale == Scale::Logit {
                b.value
            } else {
                b.value.ln()
            }
        })
        .collect();
    let likeliest = (0..raw.len()).fold(0, |best, next| {
        if powers[next] > powers[best] {
            next
        } else {
            best
        }
    });
    let top = powers.get(likeliest).copied().unwrap_or(f64::NEG_INFINITY);
    let sum: f64 = raw.iter().map(|belief| belief.value).sum();
    if top == f64::NEG_INFINITY || powers.iter().any(|power| power.is_nan()) {
        return Err(0.0);
    } else if !softmax && (sum - 1.0).abs() > SUM_TOLERANCE {
        return Err(sum);
    }
    powers
        .iter_mut()
        .for_each(|power| *power = if *power == top { 0.0 } else { *power - top });
    if let Some(margin) = clamp {
        let floor = (margin * powers.iter().map(|power| power.exp()).sum::<f64>()).ln();
        powers
            .iter_mut()
            .for_each(|power| *power = power.max(floor));
    }
    // Any other outcome has the likeliest among its rivals, so taking its weight from the total
    // cannot cancel.
    let own = std::mem::replace(&mut powers[likeliest], f64::NEG_INFINITY);
    let second = powers.iter().copied().fold(f64::MIN, f64::max);
    let weights: Vec<f64> = powers.iter().map(|power| (power - second).exp()).collect();
    let (unit, others) = (second.exp(), weights.iter().sum::<f64>());
    for (power, weight) in powers.iter_mut().zip(weights) {
        *power -= (own.exp() + unit * (others - weight)).ln();
    }
    powers[likeliest] = own - second - others.ln();
    Ok((powers, likeliest))
}

impl Instance<'_> {
    /// The first outcome of the categorical variable that `atom` belongs to, which serves as the
    /// categorical variable's name.
    pub fn categorical_key(&self, atom: GroundAtom) -> Option<GroundAtom> {
        Some(
            match self.theory.categoricals[self.theory.categorical_of(atom.relation)?] {
                Categorical::Relations(ref relations) => GroundAtom {
                    relation: relations[0],
                    ..atom
                },
                Categorical::Argument { relation, position } => {
                    let (stride, size) = self.axis(relation, position);
                    GroundAtom {
                        relation,
                        offset: atom.offset - atom.offset / stride % size * stride,
                    }
                }
            },
        )
    }

    /// All the outcomes of the categorical variable that `atom` belongs to; none if it is an
    /// independent coin.
    pub fn outcomes(&self, atom: GroundAtom) -> Vec<GroundAtom> {
        let Some((categorical, key)) = self
            .theory
            .categorical_of(atom.relation)
            .zip(self.categorical_key(atom))
        else {
            return Vec::new();
        };
        match self.theory.categoricals[categorical] {
            Categorical::Relations(ref relations) => relations
                .iter()
                .map(|&relation| GroundAtom { relation, ..key })
                .collect(),
            Categorical::Argument { relation, position } => {
                let (stride, size) = self.axis(relation, position);
                (0..size)
                    .map(|outcome| GroundAtom {
                        relation,
                        offset: key.offset + outcome * stride,
                    })
                    .collect()
            }
        }
    }

    fn axis(&self, relation: usize, position: usize) -> (u64, u64) {
        let shape = &self.tables[relation].shape;
        (
            shape[position + 1..]
                .iter()
                .map(|&size| size as u64)
                .product(),
            shape[position] as u64,
        )
    }

    /// Independent coins for distinct outcomes of one categorical variable, by stick-breaking: coin
    /// `t` has the chance of outcome `t` given that no earlier one was drawn. An outcome is true
    /// when its coin is the first true one.
    pub fn sticks(&self, mentioned: &[GroundAtom]) -> Vec<Chance> {
        let chance = |atom: GroundAtom| self.chance(atom.relation, &self.args(atom));
        let mut coins: Vec<Chance> = mentioned.iter().map(|&atom| chance(atom)).collect();
        if coins.len() < 2 {
            return coins;
        }
        let top = (0..coins.len()).fold(0, |best, next| {
            if coins[next].p > coins[best].p {
                next
            } else {
                best
            }
        });
        let others = (0..coins.len())
            .filter(|&t| t != top)
            .fold(Wide::ZERO, |sum, t| sum + coins[t].p);
        let taken = if coins[top].q.is_zero() {
            0.0
        } else {
            (others / coins[top].q).to_f64()
        };
        // The weight of the outcomes not mentioned. A subtraction is quick, and good unless it
        // nearly cancels.
        let mut rest = if taken < 0.999 {
            coins[top].q * Wide::new(1.0 - taken)
        } else {
            let mut sorted = mentioned.to_vec();
            sorted.sort_unstable();
            let unmentioned = self
                .outcomes(mentioned[0])
                .into_iter()
                .filter(|atom| sorted.binary_search(atom).is_err());
            unmentioned.fold(Wide::ZERO, |sum, atom| sum + chance(atom).p)
        };
        for coin in coins.iter_mut().rev() {
            (*coin, rest) = (Chance::from_odds(coin.p, rest), rest + coin.p);
        }
        coins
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
        for &relation in relations
            .iter()
            .filter(|&&relation| matches!(missing(relation), Missing::Probability(p) if p > 0.0))
        {
            self.fill_in(relation)?;
        }
        if relations
            .iter()
            .all(|&relation| !self.tables[relation].is_sparse())
        {
            return self.normalise_arrays(categorical, clamp);
        }
        // Each stored atom as (its categorical variable, which of the relations, its place in that
        // table, its number).
        let mut atoms = Vec::new();
        for (which, &relation) in relations.iter().enumerate() {
            for (place, (offset, value)) in self.tables[relation].entries().enumerate() {
                let key = self
                    .categorical_key(GroundAtom { relation, offset })
                    .map_or(0, |key| key.offset);
                atoms.push((key, which as u32, place as u32, value));
            }
        }
        atoms.par_sort_by_key(|atom| atom.0);
        let normalised = atoms.par_chunk_by_mut(|a, b| a.0 == b.0).map(|outcomes| {
            let scale = |which: u32| self.tables[relations[which as usize]].scale;
            let raw: Vec<Belief> = outcomes
                .iter()
                .map(|o| Belief {
                    value: o.3,
                    scale: scale(o.1),
                })
                .collect();
            let (logits, likeliest) = shares(&raw, clamp).map_err(|sum| (outcomes[0].0, sum))?;
            outcomes
                .iter_mut()
                .zip(logits)
                .for_each(|(outcome, logit)| outcome.3 = logit);
            Ok((outcomes[likeliest].1, outcomes[likeliest].2))
        });
        let normalised: Vec<Result<(u32, u32), (u64, f64)>> = normalised.collect();
        let winners: Vec<(u32, u32)> = normalised
            .into_iter()
            .collect::<Result<_, _>>()
            .map_err(|(key, sum)| self.bad_sum(categorical, key, sum))?;
        if relations
            .iter()
            .all(|&relation| missing(relation) != Missing::Skip)
        {
            self.check_all_drawn(
                categorical,
                atoms
                    .chunk_by(|a, b| a.0 == b.0)
                    .map(|outcomes| outcomes[0].0),
            )?;
        }
        let mut logits: Vec<Vec<f64>> = relations
            .iter()
            .map(|&r| vec![0.0; self.tables[r].entries().count()])
            .collect();
        let mut marks = logits.clone();
        atoms
            .iter()
            .for_each(|&(_, which, place, logit)| logits[which as usize][place as usize] = logit);
        winners
            .iter()
            .for_each(|&(which, place)| marks[which as usize][place as usize] = 1.0);
        for ((&relation, logits), marks) in relations.iter().zip(logits).zip(marks) {
            let old = &self.tables[relation];
            let fill = if old.skips() {
                f64::NAN
            } else {
                f64::NEG_INFINITY
            };
            self.likeliest[relation] = Some(with_numbers(old, marks, Scale::Probability, 0.0));
            self.tables[relation] = with_numbers(old, logits, Scale::Logit, fill);
        }
        Ok(())
    }

    /// As [`Self::normalise`], where every outcome is stored and so has a place that can be
    /// computed.
    fn normalise_arrays(&mut self, categorical: &Categorical, clamp: Option<f64>) -> Result<()> {
        let (relations, (stride, size)) = (categorical.relations(), self.outcome_axis(categorical));
        let (stride, size, cells) = (
            stride as usize,
            size as usize,
            self.tables[relations[0]].cells() as usize,
        );
        let (width, key) = ((size * relations.len()).max(1), |n: usize| {
            n / stride * stride * size + n % stride
        });
        let mut logits = vec![0.0; cells * relations.len()];
        let one = |(number, logits): (usize, &mut [f64])| {
            let mut raw = Vec::with_capacity(width);
            for table in relations.iter().map(|&relation| &self.tables[relation]) {
                let Store::Dense(values) = &table.store else {
                    unreachable!("every table is an array")
                };
                raw.extend((0..size).map(|t| Belief {
                    value: values.get(key(number) + t * stride),
                    scale: table.scale,
                }));
            }
            let (shares, likeliest) =
                shares(&raw, clamp).map_err(|sum| (key(number) as u64, sum))?;
            logits.copy_from_slice(&shares);
            Ok(likeliest)
        };
        let winners: Vec<Result<usize, (u64, f64)>> =
            logits.par_chunks_mut(width).enumerate().map(one).collect();
        let winners: Vec<usize> = winners
            .into_iter()
            .collect::<Result<_, _>>()
            .map_err(|(key, sum)| self.bad_sum(categorical, key, sum))?;
        for (which, &relation) in relations.iter().enumerate() {
            let mut marks = vec![0f32; cells];
            for (number, winner) in winners
                .iter()
                .enumerate()
                .filter(|(_, winner)| *winner / size == which)
            {
                marks[key(number) + winner % size * stride] = 1.0;
            }
            let place = |at: usize| {
                (at / stride / size * stride + at % stride) * width + which + at / stride % size
            };
            let own = match (relations.len(), stride) {
                (1, 1) => std::mem::take(&mut logits),
                _ => (0..cells)
                    .into_par_iter()
                    .map(|offset| logits[place(offset)])
                    .collect(),
            };
            let old = &self.tables[relation];
            self.likeliest[relation] = Some(Table::new(
                old.shape.clone(),
                Store::Dense(marks.into()),
                Scale::Probability,
            ));
            self.tables[relation] = with_numbers(old, own, Scale::Logit, f64::NEG_INFINITY);
        }
        Ok(())
    }

    /// How far apart a categorical variable's outcomes are in one table, and how many there are.
    fn outcome_axis(&self, categorical: &Categorical) -> (u64, u64) {
        match *categorical {
            Categorical::Relations(_) => (1, 1),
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
            categorical.relations().len() * self.outcome_axis(categorical).1 as usize
        })
    }

    /// Stores the unlisted outcomes too, since their shares differ from categorical variable to
    /// categorical variable.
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
    fn check_all_drawn(
        &self,
        categorical: &Categorical,
        mut listed: impl Iterator<Item = u64>,
    ) -> Result<()> {
        let (stride, size) = self.outcome_axis(categorical);
        let categoricals = self.tables[categorical.relations()[0]]
            .cells()
            .checked_div(size)
            .unwrap_or(0);
        match (0..categoricals)
            .map(|n| n / stride * stride * size + n % stride)
            .find(|&key| listed.next() != Some(key))
        {
            Some(key) => Err(self.bad_sum(categorical, key, 0.0)),
            None => Ok(()),
        }
    }

    fn bad_sum(&self, categorical: &Categorical, key: u64, sum: f64) -> Error {
        let relation = categorical.relations()[0];
        let atom = printable(&self.show(relation, &self.tables[relation].args(key)));
        let help = if sum == 0.0
            && categorical
                .relations()
                .iter()
                .any(|&relation| self.is_nested(relation))
        {
            "one outcome must be possible: list at least one".to_owned()
        } else if sum == 0.0 {
            format!(
                "one outcome must be possible; pass {} to drop the categorical variables that have none listed",
                option("missing").of("skip")
            )
        } else {
            format!(
                "pass {} if they are the inputs of a softmax; if they are independent, do not declare them exclusive",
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
        Some(sparse) => Store::Sparse(Cow::Owned(Sparse::new(
            &old.shape,
            sparse.offsets.clone(),
            values,
        ))),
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
