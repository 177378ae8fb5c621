//! Exclusive outcomes: normalising a softmax, and turning it into independent coins.

use std::borrow::Cow;

use rayon::prelude::*;

use super::bind::{TABULATION_LIMIT, placed};
use super::{GroundAtom, Instance};
use crate::logic::{Chance, Wide};
use crate::structure::{Sparse, Store, Table};
use crate::text::printable;
use crate::theory::Draw;
use crate::{Belief, Error, Missing, Result, Scale};

/// How far from 1 the probabilities of a draw may sum, since files round them.
const SUM_TOLERANCE: f64 = 0.02;

/// Each outcome's share of a draw, as a logit, and which is the likeliest (the first, on a tie).
///
/// A logit is read as the input of a softmax. Fails with the sum if probabilities do not sum to 1.
fn shares(raw: &[Belief], clamp: Option<f64>) -> Result<(Vec<f64>, usize), f64> {
    let softmax = raw.iter().any(|belief| belief.scale == Scale::Logit);
    let powers: Vec<f64> = raw.iter().map(|b| if b.scale == Scale::Logit { b.value } else { b.value.ln() }).collect();
    let likeliest = (0..raw.len()).fold(0, |best, next| if powers[next] > powers[best] { next } else { best });
    let top = powers.get(likeliest).copied().unwrap_or(f64::NEG_INFINITY);
    let sum: f64 = raw.iter().map(|belief| belief.value).sum();
    if top == f64::NEG_INFINITY || powers.iter().any(|power| power.is_nan()) {
        return Err(0.0);
    } else if !softmax && (sum - 1.0).abs() > SUM_TOLERANCE {
        return Err(sum);
    }
    let mut weights: Vec<Wide> =
        powers.iter().map(|&x| if x == top { Wide::ONE } else { Wide::exp(x - top) }).collect();
    if let Some(margin) = clamp {
        let floor = Wide::new(margin) * weights.iter().fold(Wide::ZERO, |sum, &weight| sum + weight);
        weights.iter_mut().filter(|weight| **weight < floor).for_each(|weight| *weight = floor);
    }
    // The weight of all the others is a sum before plus a sum after: subtracting from the total would cancel.
    let mut after = vec![Wide::ZERO; raw.len() + 1];
    (0..raw.len()).rev().for_each(|outcome| after[outcome] = after[outcome + 1] + weights[outcome]);
    let mut before = Wide::ZERO;
    let logits = weights.iter().zip(&after[1..]).map(|(&weight, &after)| {
        let others = before + after;
        before = before + weight;
        weight.ln() - others.ln()
    });
    Ok((logits.collect(), likeliest))
}

impl Instance<'_> {
    /// The first outcome of the draw that `atom` belongs to, which serves as the draw's name.
    pub fn draw_key(&self, atom: GroundAtom) -> Option<GroundAtom> {
        Some(match self.theory.draws[self.theory.draw_of(atom.relation)?] {
            Draw::Relations(ref relations) => GroundAtom { relation: relations[0], ..atom },
            Draw::Argument { relation, position } => {
                let (stride, size) = self.axis(relation, position);
                GroundAtom { relation, offset: atom.offset - atom.offset / stride % size * stride }
            }
        })
    }

    /// All the outcomes of the draw that `atom` belongs to; none if it is an independent coin.
    pub fn outcomes(&self, atom: GroundAtom) -> Vec<GroundAtom> {
        let Some((draw, key)) = self.theory.draw_of(atom.relation).zip(self.draw_key(atom)) else { return Vec::new() };
        match self.theory.draws[draw] {
            Draw::Relations(ref relations) => {
                relations.iter().map(|&relation| GroundAtom { relation, ..key }).collect()
            }
            Draw::Argument { relation, position } => {
                let (stride, size) = self.axis(relation, position);
                (0..size).map(|outcome| GroundAtom { relation, offset: key.offset + outcome * stride }).collect()
            }
        }
    }

    fn axis(&self, relation: usize, position: usize) -> (u64, u64) {
        let shape = &self.tables[relation].shape;
        (shape[position + 1..].iter().map(|&size| size as u64).product(), shape[position] as u64)
    }

    /// Independent coins for distinct outcomes of one draw, by stick-breaking: coin `t` has the chance of outcome
    /// `t` given that no earlier one was drawn. An outcome is true when its coin is the first true one.
    pub fn sticks(&self, mentioned: &[GroundAtom]) -> Vec<Chance> {
        let chance = |atom: GroundAtom| self.chance(atom.relation, &self.args(atom));
        let mut coins: Vec<Chance> = mentioned.iter().map(|&atom| chance(atom)).collect();
        if coins.len() < 2 {
            return coins;
        }
        let top = (0..coins.len()).fold(0, |best, next| if coins[next].p > coins[best].p { next } else { best });
        let others = (0..coins.len()).filter(|&t| t != top).fold(Wide::ZERO, |sum, t| sum + coins[t].p);
        let taken = if coins[top].q.is_zero() { 0.0 } else { (others / coins[top].q).to_f64() };
        // The weight of the outcomes not mentioned. A subtraction is quick, and good unless it nearly cancels.
        let mut rest = if taken < 0.999 {
            coins[top].q * Wide::new(1.0 - taken)
        } else {
            let mut sorted = mentioned.to_vec();
            sorted.sort_unstable();
            let unmentioned =
                self.outcomes(mentioned[0]).into_iter().filter(|atom| sorted.binary_search(atom).is_err());
            unmentioned.fold(Wide::ZERO, |sum, atom| sum + chance(atom).p)
        };
        for coin in coins.iter_mut().rev() {
            (*coin, rest) = (Chance::from_odds(coin.p, rest), rest + coin.p);
        }
        coins
    }

    /// For an outcome that is asked of a decoder: its belief, if the draw is valid, and whether it is the likeliest.
    #[inline]
    pub(super) fn lazy_outcome(&self, relation: usize, args: &[u32]) -> Option<(Option<Belief>, bool)> {
        let Store::Lazy(structure, _) = self.tables[relation].store else { return None };
        let atom = self.atom(relation, args);
        let outcomes = self.outcomes(atom);
        let place = outcomes.iter().position(|&outcome| outcome == atom)?;
        let ask = |&outcome: &GroundAtom| {
            let objects: Vec<usize> = self.args(outcome).into_iter().map(|arg| arg as usize).collect();
            structure.belief(self.theory.relations[outcome.relation].name(), &objects)
        };
        Some(match shares(&outcomes.iter().map(ask).collect::<Vec<_>>(), None) {
            Ok((logits, likeliest)) => (Some(Belief::from_logit(logits[place])), likeliest == place),
            Err(_) => (None, false),
        })
    }

    /// Replaces the numbers of a draw's relations by their shares, and records the likeliest outcomes.
    pub(super) fn normalise(&mut self, draw: &Draw, missing: Missing, clamp: Option<f64>) -> Result<()> {
        let relations = draw.relations();
        if matches!(self.tables[relations[0]].store, Store::Lazy(..)) {
            return Ok(());
        }
        if matches!(missing, Missing::Probability(p) if p > 0.0) {
            relations.iter().try_for_each(|&relation| self.fill_in(relation))?;
        }
        // Each stored atom as (its draw, which of the relations, its place in that table, its number).
        let mut atoms = Vec::new();
        for (which, &relation) in relations.iter().enumerate() {
            for (place, (offset, value)) in self.tables[relation].entries().enumerate() {
                let key = self.draw_key(GroundAtom { relation, offset }).map_or(0, |key| key.offset);
                atoms.push((key, which as u32, place as u32, value));
            }
        }
        atoms.par_sort_by_key(|atom| atom.0);
        let normalised = atoms.par_chunk_by_mut(|a, b| a.0 == b.0).map(|outcomes| {
            let scale = |which: u32| self.tables[relations[which as usize]].scale;
            let raw: Vec<Belief> = outcomes.iter().map(|o| Belief { value: o.3, scale: scale(o.1) }).collect();
            let (logits, likeliest) = shares(&raw, clamp).map_err(|sum| (outcomes[0].0, sum))?;
            outcomes.iter_mut().zip(logits).for_each(|(outcome, logit)| outcome.3 = logit);
            Ok((outcomes[likeliest].1, outcomes[likeliest].2))
        });
        let normalised: Vec<Result<(u32, u32), (u64, f64)>> = normalised.collect();
        let winners: Vec<(u32, u32)> =
            normalised.into_iter().collect::<Result<_, _>>().map_err(|(key, sum)| self.bad_sum(draw, key, sum))?;
        if missing != Missing::Skip {
            self.check_all_drawn(draw, atoms.chunk_by(|a, b| a.0 == b.0).map(|outcomes| outcomes[0].0))?;
        }
        let mut logits: Vec<Vec<f64>> =
            relations.iter().map(|&r| vec![0.0; self.tables[r].entries().count()]).collect();
        let mut marks = logits.clone();
        atoms.iter().for_each(|&(_, which, place, logit)| logits[which as usize][place as usize] = logit);
        winners.iter().for_each(|&(which, place)| marks[which as usize][place as usize] = 1.0);
        for ((&relation, logits), marks) in relations.iter().zip(logits).zip(marks) {
            let old = &self.tables[relation];
            let fill = if old.skips() { f64::NAN } else { f64::NEG_INFINITY };
            self.likeliest[relation] = Some(with_numbers(old, marks, Scale::Probability, 0.0));
            self.tables[relation] = with_numbers(old, logits, Scale::Logit, fill);
        }
        Ok(())
    }

    /// Stores the unlisted outcomes too, since their shares differ from draw to draw.
    fn fill_in(&mut self, relation: usize) -> Result<()> {
        let table = &mut self.tables[relation];
        if table.sparse().is_none() {
            return Ok(());
        }
        if table.scale == Scale::Logit || table.cells() > TABULATION_LIMIT / 8 {
            let name = printable(self.theory.relations[relation].name());
            let error = Error::data(format!("the unlisted outcomes of `{name}` cannot be given this probability"));
            return Err(placed(error.help("pass --missing 0 or --missing skip"), table));
        }
        let mut values = vec![table.fill; table.cells() as usize];
        table.entries().for_each(|(offset, value)| values[offset as usize] = value);
        table.store = Store::Dense(values.into());
        Ok(())
    }

    /// `listed` are the keys of the draws that have some outcome listed, ascending.
    fn check_all_drawn(&self, draw: &Draw, mut listed: impl Iterator<Item = u64>) -> Result<()> {
        let (stride, size) = match *draw {
            Draw::Relations(_) => (1, 1),
            Draw::Argument { relation, position } => self.axis(relation, position),
        };
        let draws = self.tables[draw.relations()[0]].cells().checked_div(size).unwrap_or(0);
        match (0..draws).map(|n| n / stride * stride * size + n % stride).find(|&key| listed.next() != Some(key)) {
            Some(key) => Err(self.bad_sum(draw, key, 0.0)),
            None => Ok(()),
        }
    }

    fn bad_sum(&self, draw: &Draw, key: u64, sum: f64) -> Error {
        let relation = draw.relations()[0];
        let atom = printable(&self.show(relation, &self.tables[relation].args(key)));
        let help = if sum == 0.0 {
            "one outcome must be possible; pass --missing skip to drop the draws that were never made"
        } else {
            "pass --logits if they are the inputs of a softmax; if they are independent, do not declare them exclusive"
        };
        let error = Error::data(format!("{atom} and the outcomes that exclude it sum to {sum:.4}, not 1")).help(help);
        placed(error, &self.tables[relation])
    }
}

/// A table of the same atoms as `old`, with other numbers.
fn with_numbers(old: &Table<'_>, values: Vec<f64>, scale: Scale, fill: f64) -> Table<'static> {
    let store = match old.sparse() {
        Some(sparse) => Store::Sparse(Cow::Owned(Sparse::new(&old.shape, sparse.offsets.clone(), values))),
        None => Store::Dense(values.into()),
    };
    Table { shape: old.shape.clone(), store, scale, fill, origin: old.origin.clone() }
}
