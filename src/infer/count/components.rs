//! Counts a network one independent component at a time.

use rayon::prelude::*;

use super::network::Network;
use super::order;
use super::propagate::Propagator;
use super::residual::Residuals;
use super::search::{Measure, Search};
use crate::base::Chance;
use crate::base::{Clock, Meter};

/// The steps that an order gets at first. Turns are counted and not timed, so the same order always
/// finishes first.
const FIRST_TURN: usize = 1 << 16;
/// The steps, and the constraints, up to which components are counted side by side. Beyond, the
/// cache needs the room.
const QUICK_STEPS: usize = 1 << 25;
const QUICK_CONSTRAINTS: usize = 1 << 14;
/// Past this many open coins, only a component that is thin or falls apart at once stands a chance.
const DENSE_COINS: usize = 512;
/// With this many constraints on the average coin, it is not thin.
const CROWDED: usize = 100;

pub(crate) struct Counted {
    /// The chance that the components that were counted all hold.
    pub chance: Chance,
    /// The constraints of the others.
    pub left: Vec<u32>,
}

impl Counted {
    /// The chance that every constraint holds, if it is known.
    pub fn exact(&self) -> Option<Chance> {
        (self.left.is_empty() || self.chance.p.is_zero()).then_some(self.chance)
    }
}

pub(crate) fn count(network: &Network, clock: &Clock) -> Counted {
    let components = network.components();
    let solve = |component: usize, steps: usize, residuals: &mut Residuals| {
        if residuals.bytes() > 1 << 20 {
            *residuals = Residuals::new();
        }
        match components.get(component as u32) {
            _ if clock.expired() => None,
            &[only] => Some(network.chance(only, &mut Vec::new())),
            many if many.len() > QUICK_CONSTRAINTS && steps <= QUICK_STEPS => None,
            all if all.len() == network.kinds.len() => {
                search(network, steps, residuals, clock, |_, chance| Some(chance))
            }
            part => search(
                &network.subset(part),
                steps,
                residuals,
                clock,
                |_, chance| Some(chance),
            ),
        }
    };
    let mut chances: Vec<Option<Chance>> = vec![None; components.len()];
    let large = |component: usize| components.get(component as u32).len() > 1;
    if (0..components.len())
        .filter(|&component| large(component))
        .count()
        != 1
    {
        let quick = |residuals: &mut Residuals, component| solve(component, QUICK_STEPS, residuals);
        (0..components.len())
            .into_par_iter()
            .map_init(Residuals::new, quick)
            .collect_into_vec(&mut chances);
    }
    let mut hard: Vec<usize> = (0..components.len())
        .filter(|&component| chances[component].is_none())
        .collect();
    hard.sort_by_key(|&component| components.get(component as u32).len());
    let mut impossible = chances.iter().flatten().any(|chance| chance.p.is_zero());
    let mut residuals = Residuals::new();
    for component in hard {
        if impossible || clock.expired() {
            break;
        }
        chances[component] = solve(component, usize::MAX, &mut residuals);
        impossible = chances[component].is_some_and(|chance| chance.p.is_zero());
    }
    let left = (0..)
        .zip(&chances)
        .filter(|(_, chance)| chance.is_none())
        .flat_map(|(index, _)| components.get(index));
    let chance = if impossible {
        Chance::FALSE
    } else {
        chances
            .iter()
            .flatten()
            .copied()
            .fold(Chance::TRUE, Chance::and)
    };
    Counted {
        chance,
        left: left.copied().collect(),
    }
}

/// Gives the orders turns of growing length over one cache, until one of them finishes. `then` has
/// what it found.
pub(super) fn search<M: Measure, T>(
    network: &Network,
    steps: usize,
    residuals: &mut Residuals,
    clock: &Clock,
    then: impl FnOnce(&mut Search<'_, M>, M) -> Option<T>,
) -> Option<T> {
    let (readers, by_object) = (network.readers(), order::by_object(network));
    let mut search = Search::new(Propagator::new(
        network,
        &readers,
        residuals,
        Meter::new(clock),
    )?);
    if let Some(chance) = search.run(&by_object, FIRST_TURN) {
        return then(&mut search, chance);
    }
    if network.coins() > DENSE_COINS && network.scopes.items.len() > CROWDED * network.coins() {
        return None;
    }
    let by_separator = order::by_separator(network, &mut Meter::new(clock));
    // Each order with its weight. A decomposition that holds much of the network in one bag says
    // little.
    let orders = match &by_separator {
        Some((ranks, width)) if 3 * width <= network.coins() => vec![(ranks, 4), (&by_object, 1)],
        _ => vec![(&by_object, 4)],
    };
    let steps = if by_separator.is_none() && network.coins() > DENSE_COINS {
        steps.min(QUICK_STEPS)
    } else {
        steps
    };
    let turns = std::iter::successors(Some(FIRST_TURN), |turn| turn.checked_mul(4));
    for turn in turns.take_while(|&turn| turn <= steps / 4) {
        for &(ranks, weight) in &orders {
            if clock.expired() || M::is_full(&search.store) {
                return None;
            } else if let Some(chance) = search.run(ranks, turn * weight) {
                return then(&mut search, chance);
            }
        }
    }
    None
}
