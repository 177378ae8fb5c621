//! How many of some independent events happen: the Poisson binomial distribution.

use crate::base::{Chance, Wide};

/// The chance that the count is from `least` to `most`. Nothing is subtracted, so both p and q keep
/// their relative precision.
pub(super) fn count_between(least: usize, most: usize, events: Vec<Chance>) -> Chance {
    let most = most.min(events.len());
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

        let found = count_between(least, most, events.to_vec());
        for (found, expected) in [found.q, found.p].into_iter().zip(expected) {
            assert!(
                (found.to_f64() - expected).abs() <= 1e-12 * expected,
                "{least} to {most}"
            );
        }
    }
}
