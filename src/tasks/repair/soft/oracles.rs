//! The nearest coherent beliefs of one part, by whichever way there is to find its cheapest model.

use std::time::Duration;

use super::descent::{CLOSE_ENOUGH, by_descent};
use super::isotonic::Implications;
use super::mixing::by_mixing;
use super::newton::{self, GRACE, MANY};
use super::relaxed::relaxed_bound;
use super::term::{Nearest, Term, total};
use crate::Scale;
use crate::base::{Clock, Wide};
use crate::data::instance::{Access, GroundAtom, Instance, Unchanged, rewrite};
use crate::data::structure::Table;
use crate::infer::count::Linear;
use crate::infer::optimise::branch::{self, Effort};
use crate::infer::optimise::{Assignment, Failure, Point, Prices};
use crate::infer::{ConstraintForm, Pairwise, best_solution};
use crate::logic::Circuit;
use crate::logic::sat::{Constraints, Literal};

const BRANCH_WORK: u64 = 3_000_000;
/// With up to this many open variables, the exact search is quick enough for every step.
const SEARCHED: usize = 200;

/// The variables in which a cheap model differs from their cheaper values, and by how much it may
/// miss.
type Flips = Result<(Vec<usize>, f64), Failure>;

/// Finds cheap clusterings or orders for the variables of a part, with no bound.
pub(super) struct Annealing<'a> {
    pairwise: &'a Pairwise<'a>,
    /// By relation and offset, the variable of each atom that has one.
    vars: Vec<Vec<Option<u32>>>,
    calls: u64,
}

impl<'a> Annealing<'a> {
    /// `atoms` has that of each variable. The table spans whole relations, however few the atoms, so
    /// it is made only for a part that needs it.
    pub fn new(pairwise: &'a Pairwise<'a>, atoms: &[Option<GroundAtom>]) -> Self {
        let mut vars: Vec<Vec<Option<u32>>> = Vec::new();
        for (var, atom) in (0..).zip(atoms) {
            let Some(GroundAtom { relation, offset }) = *atom else {
                continue;
            };
            vars.resize(vars.len().max(relation + 1), Vec::new());
            let own = &mut vars[relation];
            own.resize(own.len().max(offset as usize + 1), None);
            own[offset as usize] = Some(var);
        }
        Self {
            pairwise,
            vars,
            calls: 0,
        }
    }

    fn var(&self, atom: GroundAtom) -> Option<usize> {
        let var = (*self.vars.get(atom.relation)?.get(atom.offset as usize)?)?;
        Some(var as usize)
    }

    fn flips(&mut self, prices: &[(bool, f64)], clock: &Clock) -> Flips {
        self.calls += 1;
        let price = |atom: GroundAtom| self.var(atom).map_or((false, 0.0), |var| prices[var]);
        let values = self
            .pairwise
            .cheap_under(price, self.calls, clock)
            .ok_or(Failure::Exhausted)?;
        let flipped = |(atom, value): (GroundAtom, bool)| {
            self.var(atom).filter(|&var| prices[var].0 != value)
        };
        Ok((
            values.into_iter().filter_map(flipped).collect(),
            f64::INFINITY,
        ))
    }
}

/// The variables of a part. Some have values that are known, some are no atoms, and the rest are
/// open.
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

    /// With the values of the certain beliefs known.
    fn of_beliefs(terms: &[Option<Term>]) -> Self {
        let certain = terms
            .iter()
            .map(|term| term.and_then(|term| term.certain()));
        Self::new(terms, certain.collect())
    }

    fn has_pins(&self) -> bool {
        self.terms.iter().any(|term| term.weight != 1.0)
    }

    /// Each variable's cheaper value, and what the other costs.
    fn prices(&self, costs: &[f64]) -> Vec<(bool, f64)> {
        let mut prices: Vec<(bool, f64)> = self
            .known
            .iter()
            .map(|known| known.map_or((false, 0.0), |value| (value, f64::INFINITY)))
            .collect();
        self.open
            .iter()
            .zip(costs)
            .for_each(|(&var, &cost)| prices[var] = (cost < 0.0, cost.abs()));
        prices
    }

    fn oracle(
        &self,
        mut flips: impl FnMut(&[(bool, f64)]) -> Flips,
    ) -> impl FnMut(&[f64]) -> Result<(Vec<bool>, f64), Failure> {
        move |costs| {
            let mut prices = self.prices(costs);
            let (flips, gap) = flips(&prices)?;
            flips.into_iter().for_each(|var| prices[var].0 ^= true);
            let model: Vec<bool> = self.open.iter().map(|&var| prices[var].0).collect();
            let cost: f64 = model
                .iter()
                .zip(costs)
                .map(|(&value, cost)| f64::from(value) * cost)
                .sum();
            Ok((model, cost - gap))
        }
    }

    /// The open variables' marginals, where each multiplies a model's weight by the exponential of
    /// its entry in `logs` if it is true.
    fn marginals(&self, smooth: &Circuit, logs: &[f64]) -> Vec<f64> {
        let allowed = |known: Option<bool>, value: bool| {
            if known == Some(!value) {
                Wide::ZERO
            } else {
                Wide::ONE
            }
        };
        let mut weights: Vec<[Wide; 2]> = self
            .known
            .iter()
            .map(|&known| [allowed(known, false), allowed(known, true)])
            .collect();
        for (&var, &log) in self.open.iter().zip(logs) {
            weights[var] = [Wide::exp(-log.max(0.0)), Wide::exp(log.min(0.0))];
        }

        let flows = smooth.flows(true, weights.len(), |var| weights[var]);
        self.open
            .iter()
            .map(|&var| (flows[var][1] / (flows[var][0] + flows[var][1])).to_f64())
            .collect()
    }

    /// From the open variables to all.
    fn whole(&self, terms: &[Option<Term>], found: Nearest) -> Nearest {
        let mut beliefs: Vec<f64> = self
            .known
            .iter()
            .map(|&known| f64::from(known == Some(true)))
            .collect();
        let forced = terms
            .iter()
            .zip(&self.known)
            .filter_map(|(term, known)| term.zip(*known));
        self.open
            .iter()
            .zip(found.beliefs)
            .for_each(|(&var, m)| beliefs[var] = m);
        Nearest {
            beliefs,
            bound: found.bound
                + forced
                    .map(|(term, value)| term.weight * term.divergence(f64::from(value)))
                    .sum::<f64>(),
        }
    }

    fn nearest(
        terms: &[Option<Term>],
        flips: impl FnMut(&[(bool, f64)]) -> Flips,
        conditioned: impl FnOnce() -> Option<Vec<f64>>,
        clock: &Clock,
    ) -> Result<Nearest, Failure> {
        let own = Self::of_beliefs(terms);
        let mut found = newton::nearest(&own.terms, &mut own.oracle(flips), None, clock)?;
        if !found.is_final(&own.terms)
            && let Some(marginals) = conditioned()
        {
            found.improve(
                &own.terms,
                own.open.iter().map(|&var| marginals[var]).collect(),
            );
        }
        Ok(own.whole(terms, found))
    }
}

/// `terms` has that of each of the form's variables that is an atom.
pub(super) fn of_form<'a>(
    form: &ConstraintForm,
    implications: Option<&Implications>,
    annealing: impl FnOnce() -> Option<Annealing<'a>>,
    terms: &[Option<Term>],
    clock: &Clock,
) -> Result<Nearest, Failure> {
    if let Some((implications, terms)) = implications.and_then(|found| {
        Some((
            found,
            terms
                .iter()
                .map(|term| term.filter(|term| !term.is_outcome))
                .collect::<Option<Vec<_>>>()?,
        ))
    }) {
        return Ok(implications.nearest(&terms, clock));
    }
    let (constraints, circuit) = (&form.constraints, form.circuit(clock));
    let mut forced = Assignment::new(constraints).ok_or(Failure::Impossible)?;
    let mut certain = terms
        .iter()
        .enumerate()
        .filter_map(|(var, term)| Some(Literal::new(var, (*term)?.certain()?)));
    certain
        .all(|literal| forced.assume(literal))
        .then_some(())
        .ok_or(Failure::Impossible)?;
    let own = Variables::new(terms, forced.values);
    let Some(circuit) = circuit else {
        let found = without_circuit(constraints, &own, annealing(), clock)?;
        return Ok(own.whole(terms, found));
    };

    let mut oracle =
        own.oracle(|prices| Ok((circuit.cheapest(prices).ok_or(Failure::Impossible)?, 0.0)));
    let smooth = form.smooth(clock);
    let start = match smooth.filter(|_| own.open.len() > MANY && !own.has_pins()) {
        Some(smooth) => {
            let marginals = |logs: &[f64]| own.marginals(smooth, logs);
            Some(by_descent(
                &own.terms,
                marginals,
                &mut oracle,
                &clock.share(0.6),
            )?)
        }
        None => None,
    };
    let mut found = newton::nearest(&own.terms, &mut oracle, start, clock)?;

    // The beliefs given the theory are coherent too, and take one pass.
    if let Some(smooth) = smooth.filter(|_| !found.is_final(&own.terms)) {
        let priors: Vec<f64> = own.terms.iter().map(|term| term.prior).collect();
        found.improve(&own.terms, own.marginals(smooth, &priors));
    }
    Ok(own.whole(terms, found))
}

/// The search's own bound is weak where it does not end, so a large part gets one from the
/// relaxation too.
fn without_circuit(
    constraints: &Constraints,
    own: &Variables,
    annealing: Option<Annealing<'_>>,
    clock: &Clock,
) -> Result<Nearest, Failure> {
    let terms = &own.terms[..];
    let searching = clock.extended();
    let is_first = std::cell::Cell::new(true);
    let branching = |prices: &[(bool, f64)]| {
        by_branching(constraints, prices, is_first.replace(false), &searching)
    };
    let mut exact = own.oracle(branching);
    if own.open.len() <= SEARCHED || own.has_pins() {
        return newton::nearest(terms, &mut exact, None, clock);
    }

    let least = relaxed_bound(constraints, &own.known, &own.open, terms, &clock.share(0.1));
    let mut start = None;
    if let Some(mut annealing) = annealing {
        let mut rough = own.oracle(|prices| {
            annealing
                .flips(prices, &searching)
                .or_else(|_| branching(prices))
        });

        // Beliefs that meet every constraint on average may be coherent. Only a corral can show it.
        if least <= newton::TOLERANCE {
            let found = newton::nearest(terms, &mut rough, None, &clock.share(0.8))?;
            if found.is_final(terms) {
                return Ok(found);
            }
        }

        let is_last = own.open.len() > MANY;
        let beliefs = by_mixing(
            terms,
            &mut rough,
            &clock.share(if is_last { 1.0 } else { 0.3 }),
        )?;
        let mixed = Nearest {
            beliefs,
            bound: least,
        };
        if is_last || total(terms, &mixed.beliefs) * (1.0 - CLOSE_ENOUGH) <= least {
            return Ok(mixed);
        }
        start = Some(mixed);
    }

    let found = newton::nearest(terms, &mut exact, start, clock)?;
    Ok(Nearest {
        bound: found.bound.max(least),
        ..found
    })
}

fn by_branching(
    constraints: &Constraints,
    prices: &[(bool, f64)],
    is_first: bool,
    clock: &Clock,
) -> Flips {
    // In the search, a variable is true if it leaves its cheaper value.
    let mut turned = Constraints::over(prices.len());
    for (literals, least) in constraints.iter() {
        turned.require(
            least,
            literals
                .iter()
                .map(|literal| literal.flip(prices[literal.var()].0)),
        );
    }
    for var in (0..prices.len()).filter(|&var| prices[var].1.is_infinite()) {
        turned.require(1, [Literal::new(var, false)]);
    }

    let finite = |price: &(bool, f64)| if price.1.is_finite() { price.1 } else { 0.0 };
    let costs: Vec<f64> = prices.iter().map(finite).collect();
    let solve = |effort: Effort, clock: &Clock| {
        let point = Point {
            x: vec![0.0; costs.len()],
            multipliers: vec![0.0; turned.len()],
        };
        branch::solve(
            &turned,
            &costs,
            vec![false; costs.len()],
            point,
            effort,
            clock,
        )
    };
    // A part whose share of the time is too short for any model takes more, from the later parts.
    let solution = match solve(Effort::Branch(BRANCH_WORK), clock) {
        Err(Failure::Exhausted) if is_first => solve(Effort::Round, &clock.lasting(GRACE)),
        solution => solution,
    }?;

    let flips: Vec<usize> = (0..costs.len())
        .filter(|&var| solution.model[var])
        .collect();
    let gap = flips.iter().map(|&var| costs[var]).sum::<f64>() - solution.bound;
    Ok((flips, gap.max(0.0)))
}

/// `atoms` are all those of the order, ascending.
pub(super) fn of_order(
    instance: &Instance<'_>,
    linear: &Linear,
    atoms: &[GroundAtom],
    terms: &[Option<Term>],
    clock: &Clock,
) -> Result<Nearest, Failure> {
    let var = |atom: GroundAtom| {
        atoms
            .binary_search(&atom)
            .expect("the order has no other atom")
    };
    let flips = |prices: &[(bool, f64)]| match linear
        .cheapest(|atom| prices[var(atom)], &clock.at_least(GRACE))
        .ok_or(Failure::Exhausted)?
    {
        (_, f64::INFINITY) => Err(Failure::Impossible),
        (flips, _) => Ok((flips.into_iter().map(var).collect(), 0.0)),
    };
    let conditioned = || {
        let found = linear
            .marginals(&|atom| instance.chance_of(atom), &clock.at_least(GRACE))
            .filter(|found| found.len() == atoms.len())?;
        let mut marginals = vec![0.0; atoms.len()];
        found
            .into_iter()
            .for_each(|(atom, marginal)| marginals[var(atom)] = marginal);
        Some(marginals)
    };
    Variables::nearest(terms, flips, conditioned, clock)
}

/// For a theory that is too large to ground. `atoms` are all that are not sure to stay as they are,
/// ascending.
pub(super) fn by_search(
    instance: &Instance<'_>,
    pairwise: Option<&Pairwise<'_>>,
    atoms: &[GroundAtom],
    terms: &[Option<Term>],
    clock: &Clock,
) -> Result<Nearest, Failure> {
    let own = Variables::of_beliefs(terms);
    if let Some(pairwise) = pairwise.filter(|_| !own.has_pins()) {
        let mut annealing =
            Annealing::new(pairwise, &Vec::from_iter(atoms.iter().copied().map(Some)));
        let mut oracle = own.oracle(|prices| annealing.flips(prices, &clock.share(0.05)));
        if let Ok(beliefs) = by_mixing(&own.terms, &mut oracle, clock) {
            return Ok(own.whole(
                terms,
                Nearest {
                    beliefs,
                    bound: 0.0,
                },
            ));
        }
    }

    let theory = instance.theory;
    let mut beliefs = rewrite(instance, Unchanged::Precise, &[]);
    let slice = (clock.left() / 12).max(GRACE);
    let mut is_first = true;
    let flips = |prices: &[(bool, f64)]| {
        let logits: Vec<(GroundAtom, f64)> = atoms
            .iter()
            .zip(prices)
            .map(|(&atom, &(value, cost))| (atom, if value { cost } else { -cost }))
            .collect();
        for own in logits.chunk_by(|a, b| a.0.relation == b.0.relation) {
            let (relation, (offsets, values)) = (
                own[0].0.relation,
                own.iter()
                    .map(|&(atom, logit)| (atom.offset, logit))
                    .unzip(),
            );
            beliefs.tables.insert(
                theory.relations[relation].name().to_owned(),
                Table::listed(
                    instance.tables[relation].shape.clone(),
                    offsets,
                    values,
                    Scale::Logit,
                ),
            );
        }
        instance.record_aliases(&mut beliefs);
        let priced =
            Instance::new(theory, &beliefs, Access::Tabulate).map_err(|_| Failure::Exhausted)?;
        let prices_now = Prices::new(&priced);
        let solve = |time: Duration| {
            let found = best_solution(&prices_now, &clock.lasting(time));
            found.map_err(|_| Failure::Exhausted)?.0
        };
        let left = || clock.extended().left();
        let found = match solve(slice.min(left())) {
            // Nothing can be done without one solution, so that may take all the time.
            Err(Failure::Exhausted) if is_first => solve(left()),
            found => found,
        }?;
        is_first = false;
        let value = |atom: GroundAtom| {
            priced.holds(atom.relation, &priced.args(atom))
                != found.flips.binary_search(&atom).is_ok()
        };
        Ok((
            (0..atoms.len())
                .filter(|&var| value(atoms[var]) != prices[var].0)
                .collect(),
            found.gap.unwrap_or(0.0),
        ))
    };
    Variables::nearest(terms, flips, || None, clock)
}
