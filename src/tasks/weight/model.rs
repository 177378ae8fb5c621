//! One likely model of a network, and what it says of Γ.

use std::cmp::Reverse;

use super::bounds::Bounds;
use super::survey::{Survey, World};
use crate::base::{Chance, Wide};
use crate::base::{Clock, Meter};
use crate::infer::count::Propagator;
use crate::infer::count::Residuals;

/// A few worlds in which every constraint holds, the likeliest first. None need be the likeliest of
/// all.
pub(super) fn find_models(survey: &Survey<'_>, clock: &Clock) -> Vec<World> {
    let network = survey.network;
    let is_model = |value: &bool| {
        !clock.expired() && network.constraints().all(|c| network.holds(c, |_| *value))
    };
    let constant = [false, true]
        .into_iter()
        .filter(is_model)
        .map(|value| World::repeat(value, network.coins()));
    let mut models: Vec<World> = constant.collect();
    models.extend(if survey.failing.is_empty() {
        Some(survey.likeliest.clone())
    } else {
        surest_first(survey, clock)
    });
    models.retain(|model| loss_of(survey, model, |_| true).is_finite());
    models.sort_by_cached_key(|model| loss_of(survey, model, |_| true).abs().to_bits());
    models.dedup();
    models
}

/// −ln of the chance that the chosen coins have their values in `world`.
pub(super) fn loss_of(survey: &Survey<'_>, world: &World, chosen: impl Fn(usize) -> bool) -> f64 {
    let coins = (0..world.len()).filter(|&coin| chosen(coin));
    coins
        .map(|coin| Chance::of(survey.network.chances[coin], world[coin]).loss())
        .sum()
}

/// Gives the coins their likelier values, the surest first, with all that follows; and goes back on
/// a clash.
fn surest_first(survey: &Survey<'_>, clock: &Clock) -> Option<World> {
    let (network, mut residuals) = (survey.network, Residuals::new());
    let mut world = Propagator::new(network, &survey.readers, &mut residuals, Meter::new(clock))?;
    world.start().filter(|&fine| fine)?;
    let mut order: Vec<usize> = (0..network.coins()).collect();
    let sureness = |coin: usize| Chance::of(network.chances[coin], !survey.likeliest[coin]).loss();
    order.sort_by_cached_key(|&coin| Reverse(sureness(coin).to_bits()));
    // The places in the order whose other value is still to be tried.
    let mut choices = Vec::new();
    let mut place = 0;
    while let Some(&coin) = order.get(place) {
        if world.values[coin].is_none() {
            choices.push((place, world.mark()));
            let mut fine = world.assign(coin as u32, survey.likeliest[coin])?;
            while !fine {
                let (earlier, mark) = choices.pop()?;
                world.undo(mark);
                place = earlier;
                fine = world.assign(order[place] as u32, !survey.likeliest[order[place]])?;
            }
        }
        place += 1;
    }
    Some(
        world
            .values
            .iter()
            .map(|&value| value == Some(true))
            .collect(),
    )
}

/// An upper bound on Γ that is sharp when beliefs are confident.
///
/// A coin is needed if some constraint, its witness, fails when that coin alone differs from
/// `model`. So in any model either no needed coin differs, or one does together with another coin
/// of its witness.
pub(super) fn needed_coins_bound(
    survey: &Survey<'_>,
    model: &World,
    clock: &Clock,
) -> Option<Bounds> {
    let (network, mut meter) = (survey.network, Meter::new(clock));
    let stays = |coin: usize| Chance::of(network.chances[coin], model[coin]);
    let moves: Vec<f64> = (0..network.coins())
        .map(|coin| stays(coin).q.to_f64() + f64::MIN_POSITIVE)
        .collect();
    let mut needed = Vec::new();
    for coin in 0..network.coins() {
        // The least chance, over its witnesses, that another coin differs.
        let mut excuse = f64::INFINITY;
        for &(constraint, _) in survey.readers.get(coin as u32) {
            let scope = network.scopes.get(constraint);
            meter.spend(scope.len())?;
            if !network.holds(constraint, |other| model[other] != (other == coin)) {
                let others = scope.iter().filter(|&&other| other as usize != coin);
                excuse = excuse.min(others.map(|&other| moves[other as usize]).sum());
            }
        }
        needed.push((excuse, coin));
    }
    needed.sort_unstable_by_key(|&(excuse, coin)| (excuse.to_bits(), coin));
    let (mut all_stay, mut excused) = (Chance::TRUE, Wide::ZERO);
    for (excuse, coin) in needed {
        if excuse >= all_stay.p.to_f64() / 2.0 {
            break;
        }
        all_stay = Chance::and(all_stay, stays(coin));
        excused = excused + stays(coin).q * Wide::new(excuse);
    }
    // The excuses come to less than half of the chance that some coin differs, so this does not
    // cancel.
    let q = Wide::new((all_stay.q.to_f64() - excused.to_f64()).max(0.0));
    Some(Bounds::at_least(
        Chance {
            p: all_stay.p + excused,
            q,
        }
        .loss(),
    ))
}
