//! Values that a person can read, and that double precision holds exactly if any will do.
//!
//! The simplex method ends at a corner, such as 5 + δ or 1/3. Each unknown in turn is fixed at a
//! plainer number nearby, if the others can still follow.

use num_traits::{Signed, ToPrimitive};

use super::delta::DeltaRational;
use super::linear::{Rational, decimal};
use super::simplex::{Failure, Side, Simplex};
use crate::base::Clock;

/// The finest step that is tried is 2 to the minus this.
const MOST_HALVINGS: u32 = 10;

/// It leaves bounds in `simplex`, for the caller to take back.
pub(super) fn simplest_values(
    simplex: &mut Simplex,
    unknowns: &[usize],
    clock: &Clock,
) -> Result<Vec<Rational>, Failure> {
    simplex.check(clock)?;
    for &unknown in unknowns {
        for candidate in candidates(simplex.value(unknown).real.clone()) {
            let mark = simplex.mark();
            match fix(simplex, unknown, candidate, clock) {
                Ok(()) => break,
                Err(Failure::Conflict(_)) => simplex.backtrack(mark),
                Err(Failure::OutOfTime) => return Err(Failure::OutOfTime),
            }
        }
        simplex.check(clock)?;
    }
    Ok(simplex.real_values())
}

fn fix(
    simplex: &mut Simplex,
    unknown: usize,
    value: Rational,
    clock: &Clock,
) -> Result<(), Failure> {
    let limit = DeltaRational::exactly(value);
    simplex.assert(unknown, Side::Lower, limit.clone(), None)?;
    simplex.assert(unknown, Side::Upper, limit, None)?;
    simplex.check(clock)
}

/// Whole numbers near `value`, then halves, quarters and so on, and last `value` as it would be printed.
fn candidates(value: Rational) -> impl Iterator<Item = Rational> {
    let rounded = value.to_f64().and_then(decimal);
    let near = move |halvings: u32| {
        let step = Rational::new(1.into(), (1 << halvings).into());
        let nearest = (&value / &step).round() * &step;
        let mut near = [&nearest + &step, &nearest - &step];
        near.sort_by_key(|number| (number.is_negative(), number.abs()));
        std::iter::once(nearest).chain(near)
    };
    (0..=MOST_HALVINGS).flat_map(near).chain(rounded)
}
