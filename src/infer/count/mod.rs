//! The probability that a whole theory holds, exactly.
//!
//! A theory that falls apart by [sets](sets) of objects is compiled once and run over the sets, and
//! a [linear order](linear) is summed over subsets. Any other is [grounded](grounding) into a
//! [network](network), whose [components](components) go to a [search](search).

mod coins;
mod components;
mod grounding;
mod linear;
mod models;
mod network;
mod order;
mod propagate;
mod residual;
mod search;
mod sets;
mod shapes;
#[cfg(test)]
mod tests;
mod trace;

pub(crate) use components::count;
pub(crate) use grounding::{Grounded, MEMORY_LIMIT, ground};
pub(crate) use linear::Linear;
pub(crate) use models::{Share, models};
pub(crate) use network::{Lists, Network, Readers};
pub(crate) use propagate::Propagator;
pub(crate) use residual::Residuals;
pub(crate) use sets::Sets;
pub(crate) use trace::Trace;
#[cfg(test)]
pub(crate) use {order::by_object, order::by_separator, search::Search};

use crate::base::{Chance, Clock};
use crate::data::instance::Instance;

/// Γ and ε, each to full relative precision. `None` if the clock runs out, or a limit on memory is
/// passed, first.
pub(crate) fn exact(instance: &Instance<'_>, clock: &Clock) -> Option<Chance> {
    let sentences: Vec<_> = instance.theory.sentences.iter().collect();
    if let Some(sets) = Sets::new(instance, &sentences, clock) {
        let (chance, whole) = sets.count(clock);
        return whole.then_some(chance);
    } else if let Some(linear) = Linear::new(instance, &sentences, clock) {
        return linear.chance(&|atom| instance.chance_of(atom), clock);
    }
    match ground(instance, &sentences, clock) {
        Grounded::Impossible => Some(Chance::FALSE),
        Grounded::Whole { network, .. } => count(&network, clock).exact(),
        Grounded::Part(_) => None,
    }
}
