//! The nearest coherent beliefs of one part, by whichever way there is to find its cheapest model.

use std::time::Duration;

use super::annealing::Annealing;
use super::descent::by_descent;
use super::isotonic::Implications;
use super::mixing::by_mixing;
use super::newton::{self, GRACE, MANY};
use super::searched::without_circuit;
use super::term::{Nearest, Term};
use super::variables::Variables;
use crate::Scale;
use crate::base::Clock;
use crate::data::instance::{Access, GroundAtom, Instance, Unchanged, rewrite};
use crate::data::structure::Table;
use crate::infer::count::Linear;
use crate::infer::optimise::{Assignment, Failure, Prices};
use crate::infer::{ConstraintForm, Pairwise, best_solution};
use crate::logic::sat::Literal;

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
        let mut oracle = own.oracle(|prices| annealing.flips(prices, true, &clock.share(0.05)));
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
        let value =
            |atom: GroundAtom| priced.truth_of(atom) != found.flips.binary_search(&atom).is_ok();
        Ok((
            (0..atoms.len())
                .filter(|&var| value(atoms[var]) != prices[var].0)
                .collect(),
            found.gap.unwrap_or(0.0),
        ))
    };
    Variables::nearest(terms, flips, || None, clock)
}
