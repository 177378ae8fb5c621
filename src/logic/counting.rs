//! How many of some independent events happen: the Poisson binomial distribution.

use std::ops::RangeInclusive;

use super::tilted::Tilted;
use crate::base::{Chance, Clock, Wide};

/// Past so many steps, it pays to follow just the counts that matter.
const LONG: usize = 1 << 20;

/// The chance that the count is from `least` to `most`. Both p and q keep their relative precision.
pub(super) fn count_between(least: usize, most: usize, events: &[Chance]) -> Chance {
    let most = most.min(events.len());
    let threshold = if least == 0 {
        most
    } else {
        least.min(events.len())
    };
    let is_long = events.len() * threshold.min(events.len() - threshold) > LONG;
    let tilted = is_long.then(|| by_tilting(least, most, events));
    tilted
        .flatten()
        .unwrap_or_else(|| by_every_count(least, most, events))
}

/// Each event's probabilities of being false and true, given the `posteriors` that the count is
/// outside and inside the range. `None` if the chances are too extreme.
pub(super) fn posteriors_between(
    least: usize,
    most: usize,
    events: &[Chance],
    posteriors: [f64; 2],
) -> Option<Vec<[f64; 2]>> {
    let chance = count_between(least, most, events);
    let outside = ranges_outside(least, most, events.len()).map(|range| (range, false));
    let opposites = Vec::from_iter(events.iter().map(|&event| !event));

    let mut found = vec![[0.0; 2]; events.len()];
    for (range, is_inside) in outside.chain([(least..=most.min(events.len()), true)]) {
        let posterior = posteriors[usize::from(is_inside)];
        if posterior == 0.0 {
            continue;
        }
        let tilted = Tilted::new(range.clone(), events)?;
        let share = posterior * (tilted.probability()? / chance.of(is_inside).p).to_f64();

        // The opposite events have a pass of their own, since one less a posterior may round to 0.
        let mirrored = events.len() - range.end()..=events.len() - range.start();
        let sides = [Tilted::new(mirrored, &opposites)?, tilted];
        for (side, tilted) in sides.iter().enumerate() {
            for (sums, own) in found.iter_mut().zip(tilted.posteriors()) {
                sums[side] += share * own;
            }
        }
    }
    Some(found)
}

/// Each event's value in each of some draws. `are_inside` says for each draw whether the count is to be
/// in the range, and `uniform` gives numbers from 0 to 1. `None` if the chances are too extreme, or the
/// time runs out.
pub(super) fn draw_between(
    (least, most): (usize, usize),
    events: &[Chance],
    are_inside: &[bool],
    mut uniform: impl FnMut() -> f64,
    clock: &Clock,
) -> Option<Vec<Vec<bool>>> {
    let tilted = |range| Tilted::new(range, events);
    let inside = tilted(least..=most)?;
    let outside: Vec<Tilted<'_>> = ranges_outside(least, most, events.len())
        .map(tilted)
        .collect::<Option<_>>()?;
    let first_share = match &outside[..] {
        [below, above] => Chance::from_odds(below.probability()?, above.probability()?),
        _ => Chance::TRUE,
    };

    let mut found = vec![Vec::with_capacity(are_inside.len()); events.len()];
    for &is_inside in are_inside {
        (!clock.expired()).then_some(())?;
        let source = if is_inside {
            &inside
        } else {
            &outside[usize::from(uniform() >= first_share.p.to_f64())]
        };
        for (values, value) in found.iter_mut().zip(source.draw(&mut uniform)) {
            values.push(value);
        }
    }
    Some(found)
}

fn ranges_outside(
    least: usize,
    most: usize,
    events: usize,
) -> impl Iterator<Item = RangeInclusive<usize>> {
    let below = (least > 0).then(|| 0..=least - 1);
    let above = (most < events).then(|| most + 1..=events);
    below.into_iter().chain(above)
}

fn by_tilting(least: usize, most: usize, events: &[Chance]) -> Option<Chance> {
    let probability = |range| Tilted::new(range, events)?.probability();
    let p = probability(least..=most)?;
    if p.to_f64() <= 0.5 {
        let q = Wide::new(1.0 - p.to_f64());
        return Some(Chance { p, q });
    }

    let mut outside = ranges_outside(least, most, events.len());
    let q = outside.try_fold(Wide::ZERO, |sum, range| Some(sum + probability(range)?))?;
    Some(Chance::from_odds(p, q))
}

fn by_every_count(least: usize, most: usize, events: &[Chance]) -> Chance {
    let mut chance = Chance {
        p: Wide::ZERO,
        q: Wide::ZERO,
    };
    // The probability of each count so far. A count leaves once the other events cannot matter.
    let mut counts = vec![Wide::ZERO; events.len() + 2];
    let mut open = 0..1;
    counts[0] = Wide::ONE;

    for seen in 0..=events.len() {
        let left = events.len() - seen;
        let mut settle = |count: usize| {
            let side = if count > most || count + left < least {
                &mut chance.q
            } else if count >= least && count + left <= most {
                &mut chance.p
            } else {
                return false;
            };
            *side = *side + std::mem::replace(&mut counts[count], Wide::ZERO);
            true
        };
        while !open.is_empty() && settle(open.start) {
            open.start += 1;
        }
        while !open.is_empty() && settle(open.end - 1) {
            open.end -= 1;
        }

        let Some(event) = events.get(seen).filter(|_| !open.is_empty()) else {
            break;
        };
        open.end += 1;
        let mut below = Wide::ZERO;
        for own in &mut counts[open.clone()] {
            let next = *own * event.q + below * event.p;
            below = std::mem::replace(own, next);
        }
    }
    chance
}

#[test]
fn it_agrees_with_every_world() {
    let events = [-40.0, 0.3, 2.0, -1.0, 35.0, -0.2].map(Chance::from_logit);
    for (least, most) in (0..8).flat_map(|least| (least..9).map(move |most| (least, most))) {
        let mut expected = [0.0; 2];
        for world in 0..64u32 {
            let chances = (0..6).map(|at| events[at].of(world >> at & 1 == 1).p.to_f64());
            let holds = (least..=most).contains(&(world.count_ones() as usize));
            expected[usize::from(holds)] += chances.product::<f64>();
        }

        let found = count_between(least, most, &events);
        for (found, expected) in [found.q, found.p].into_iter().zip(expected) {
            assert!(
                (found.to_f64() - expected).abs() <= 1e-12 * expected,
                "{least} to {most}"
            );
        }
    }
}

#[test]
fn tilting_keeps_both_tails() {
    let logit = |at: usize| {
        [f64::INFINITY, f64::NEG_INFINITY, -50.0]
            .get(at % 40)
            .copied()
            .unwrap_or((at % 7) as f64 - 4.0)
    };
    let events = Vec::from_iter((0..600).map(|at| Chance::from_logit(logit(at))));
    let one_sided = [16, 100, 215, 230, 400, 565].map(|most| (0, most));
    for (least, most) in [(17, 17), (90, 300), (400, 410), (500, 600)]
        .into_iter()
        .chain(one_sided)
    {
        let found = by_tilting(least, most, &events).unwrap();
        let expected = by_every_count(least, most, &events);
        for (found, expected) in [(found.p, expected.p), (found.q, expected.q)] {
            assert!((found.ln() - expected.ln()).abs() < 1e-10, "{most}");
        }
    }
    assert!(by_tilting(0, 3, &events).is_none());
}

#[test]
fn posteriors_follow_bayes_rule_far_out_in_a_tail() {
    let logit = |at: usize| {
        [-80.0, 70.0]
            .get(at)
            .copied()
            .unwrap_or((at % 9) as f64 - 4.0)
    };
    let events = Vec::from_iter((0..400).map(|at| Chance::from_logit(logit(at))));
    for (least, most, is_inside) in [(0, 9, true), (330, 330, true), (60, 340, false)] {
        let posteriors = if is_inside { [0.0, 1.0] } else { [1.0, 0.0] };
        let found = posteriors_between(least, most, &events, posteriors).unwrap();
        let weight = |events: &[Chance]| by_every_count(least, most, events).of(is_inside).p;

        for (at, truth) in [0, 1, 2, 8, 399]
            .into_iter()
            .flat_map(|at| [(at, false), (at, true)])
        {
            let mut given = events.clone();
            given[at] = Chance::TRUE.of(truth);
            let expected = (events[at].of(truth).p * weight(&given) / weight(&events)).to_f64();
            let found = found[at][usize::from(truth)];
            assert!(
                (found / expected - 1.0).abs() < 1e-9,
                "{least} to {most}: {at}, {truth}"
            );
        }
    }
}
