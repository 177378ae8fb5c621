//! The nearest coherent beliefs of one part, by whichever way there is to find its cheapest model.

use std::time::Duration;

use super::isotonic::Implications;
use super::newton::{self, MANY};
use super::term::{Nearest, Term};
use crate::Scale;
use crate::base::{Clock, Wide};
use crate::data::instance::{Access, GroundAtom, Instance, Unchanged, rewrite};
use crate::data::structure::Table;
use crate::engine::Form;
use crate::engine::count::Linear;
use crate::logic::sat::Literal;
use crate::tasks::repair::branch::{self, Effort, Failure};
use crate::tasks::repair::linear::Point;
use crate::tasks::repair::prices::Prices;
use crate::tasks::repair::propagate::Assignment;
use crate::tasks::repair::search::search;

/// How long past the deadline one model may still be looked for, since without one nothing is coherent.
const GRACE: Duration = Duration::from_millis(500);
const BRANCH_WORK: u64 = 3_000_000;

/// The variables of a part. Some have values that are known, some are no atoms, and the rest are open.
struct Variables {
    known: Vec<Option<bool>>,
    open: Vec<usize>,
    terms: Vec<Term>,
}

impl Variables {
    fn new(terms: &[Option<Term>], known: Vec<Option<bool>>) -> Self {
        let (open, terms) = terms
            .iter()
            .enumerate()
            .filter_map(|(var, term)| Some((var, term.filter(|_| known[var].is_none())?)))
            .unzip();
        Self { known, open, terms }
    }

    /// Each variable's cheaper value, and what the other costs.
    fn prices(&self, costs: &[f64]) -> Vec<(bool, f64)> {
        let mut prices: Vec<(bool, f64)> =
            self.known.iter().map(|known| known.map_or((false, 0.0), |value| (value, f64::INFINITY))).collect();
        self.open.iter().zip(costs).for_each(|(&var, &cost)| prices[var] = (cost < 0.0, cost.abs()));
        prices
    }

    /// `flips` gives the variables in which a cheap model differs from their cheaper values, and by how much it may miss.
    fn oracle(
        &self,
        mut flips: impl FnMut(&[(bool, f64)]) -> Result<(Vec<usize>, f64), Failure>,
    ) -> impl FnMut(&[f64]) -> Result<(Vec<bool>, f64), Failure> {
        move |costs| {
            let mut prices = self.prices(costs);
            let (flips, gap) = flips(&prices)?;
            flips.into_iter().for_each(|var| prices[var].0 ^= true);
            let model: Vec<bool> = self.open.iter().map(|&var| prices[var].0).collect();
            let cost: f64 = model.iter().zip(costs).map(|(&value, cost)| f64::from(value) * cost).sum();
            Ok((model, cost - gap))
        }
    }

    /// From the open variables to all.
    fn whole(&self, terms: &[Option<Term>], found: Nearest) -> Nearest {
        let mut beliefs: Vec<f64> = self.known.iter().map(|&known| f64::from(known == Some(true))).collect();
        let forced = terms.iter().zip(&self.known).filter_map(|(term, known)| term.zip(*known));
        self.open.iter().zip(found.beliefs).for_each(|(&var, m)| beliefs[var] = m);
        Nearest {
            beliefs,
            bound: found.bound
                + forced.map(|(term, value)| term.weight * term.divergence(f64::from(value))).sum::<f64>(),
        }
    }

    fn nearest(
        terms: &[Option<Term>],
        flips: impl FnMut(&[(bool, f64)]) -> Result<(Vec<usize>, f64), Failure>,
        clock: &Clock,
    ) -> Result<Nearest, Failure> {
        let own = Self::new(terms, terms.iter().map(|term| term.and_then(|term| term.certain())).collect());
        let found = newton::nearest(&own.terms, &mut own.oracle(flips), None, clock)?;
        Ok(own.whole(terms, found))
    }
}

/// `terms` has that of each of the form's variables that is an atom.
pub(super) fn of_form(
    form: &Form,
    implications: Option<&Implications>,
    terms: &[Option<Term>],
    clock: &Clock,
) -> Result<Nearest, Failure> {
    if let Some((implications, terms)) = implications.and_then(|found| {
        Some((found, terms.iter().map(|term| term.filter(|term| !term.is_outcome)).collect::<Option<Vec<_>>>()?))
    }) {
        return Ok(implications.nearest(&terms, clock));
    }
    let (constraints, circuit) = (&form.constraints, form.circuit(clock));
    let mut forced = Assignment::new(constraints).ok_or(Failure::Impossible)?;
    let mut certain = terms.iter().enumerate().filter_map(|(var, term)| Some(Literal::new(var, (*term)?.certain()?)));
    certain.all(|literal| forced.assume(literal)).then_some(()).ok_or(Failure::Impossible)?;
    let own = Variables::new(terms, forced.values);
    let flips = |prices: &[(bool, f64)]| {
        if let Some(circuit) = circuit {
            return Ok((circuit.cheapest(prices).ok_or(Failure::Impossible)?, 0.0));
        }
        let mut turned = crate::logic::sat::Constraints::over(prices.len());
        constraints.iter().for_each(|(literals, least)| {
            turned.require(least, literals.iter().map(|literal| literal.flip(prices[literal.var()].0)))
        });
        (0..prices.len())
            .filter(|&var| prices[var].1.is_infinite())
            .for_each(|var| turned.require(1, [Literal::new(var, false)]));
        let costs: Vec<f64> = prices.iter().map(|price| if price.1.is_finite() { price.1 } else { 0.0 }).collect();
        let point = Point { x: vec![0.0; costs.len()], multipliers: vec![0.0; turned.len()] };
        let solution = branch::solve(
            &turned,
            &costs,
            vec![false; costs.len()],
            point,
            Effort::Branch(BRANCH_WORK),
            &clock.lasting(clock.left().max(GRACE)),
        )?;
        let flips: Vec<usize> = (0..costs.len()).filter(|&var| solution.model[var]).collect();
        let gap = flips.iter().map(|&var| costs[var]).sum::<f64>() - solution.bound;
        Ok((flips, gap.max(0.0)))
    };
    let mut oracle = own.oracle(flips);
    let found =
        match form.smooth(clock).filter(|_| own.open.len() > MANY && own.terms.iter().all(|term| term.weight == 1.0)) {
            None => newton::nearest(&own.terms, &mut oracle, None, clock)?,
            Some(smooth) => {
                let marginals = |logs: &[f64]| {
                    let mut weights: Vec<[Wide; 2]> = own
                        .known
                        .iter()
                        .map(|&known| {
                            [true, false].map(|barred| if known == Some(barred) { Wide::ZERO } else { Wide::ONE })
                        })
                        .collect();
                    own.open
                        .iter()
                        .zip(logs)
                        .for_each(|(&var, &log)| weights[var] = [Wide::exp(-log.max(0.0)), Wide::exp(log.min(0.0))]);
                    let flows = smooth.flows(true, weights.len(), |var| weights[var]);
                    own.open.iter().map(|&var| (flows[var][1] / (flows[var][0] + flows[var][1])).to_f64()).collect()
                };
                let start = newton::by_descent(&own.terms, marginals, &mut oracle, &clock.share(0.6))?;
                newton::nearest(&own.terms, &mut oracle, Some(start), clock)?
            }
        };
    Ok(own.whole(terms, found))
}

/// `atoms` are all those of the order, ascending.
pub(super) fn of_order(
    linear: &Linear<'_>,
    atoms: &[GroundAtom],
    terms: &[Option<Term>],
    clock: &Clock,
) -> Result<Nearest, Failure> {
    let var = |atom: GroundAtom| atoms.binary_search(&atom).expect("the order has no other atom");
    let flips = |prices: &[(bool, f64)]| match linear
        .cheapest(|atom| prices[var(atom)], &clock.lasting(clock.left().max(GRACE)))
        .ok_or(Failure::Exhausted)?
    {
        (_, f64::INFINITY) => Err(Failure::Impossible),
        (flips, _) => Ok((flips.into_iter().map(var).collect(), 0.0)),
    };
    Variables::nearest(terms, flips, clock)
}

/// For a theory that is too large to ground. `atoms` are all that are not sure to stay as they are, ascending.
pub(super) fn by_search(
    instance: &Instance<'_>,
    atoms: &[GroundAtom],
    terms: &[Option<Term>],
    clock: &Clock,
) -> Result<Nearest, Failure> {
    let (theory, mut beliefs, slice) =
        (instance.theory, rewrite(instance, Unchanged::Precise, &[]), (clock.left() / 12).max(GRACE));
    let flips = |prices: &[(bool, f64)]| {
        let logits: Vec<(GroundAtom, f64)> =
            atoms.iter().zip(prices).map(|(&atom, &(value, cost))| (atom, if value { cost } else { -cost })).collect();
        for own in logits.chunk_by(|a, b| a.0.relation == b.0.relation) {
            let (relation, (offsets, values)) =
                (own[0].0.relation, own.iter().map(|&(atom, logit)| (atom.offset, logit)).unzip());
            beliefs.tables.insert(
                theory.relations[relation].name().to_owned(),
                Table::listed(instance.tables[relation].shape.clone(), offsets, values, Scale::Logit),
            );
        }
        let priced = Instance::new(theory, &beliefs, Access::Tabulate).map_err(|_| Failure::Exhausted)?;
        let found = search(&Prices::new(&priced), &clock.lasting(slice)).map_err(|_| Failure::Exhausted)??;
        let value = |atom: GroundAtom| {
            priced.holds(atom.relation, &priced.args(atom)) != found.flips.binary_search(&atom).is_ok()
        };
        Ok(((0..atoms.len()).filter(|&var| value(atoms[var]) != prices[var].0).collect(), found.gap.unwrap_or(0.0)))
    };
    Variables::nearest(terms, flips, clock)
}
