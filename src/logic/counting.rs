//! How many of some independent events happen: the Poisson binomial distribution.

use crate::base::{Chance, Wide};

/// Past so many steps, it pays to follow just the counts that matter.
const LONG: usize = 1 << 20;
/// The most that is added to a logit, and the probability below which a count is dropped.
const TILT_LIMIT: f64 = 64.0;
const NEGLIGIBLE: f64 = 1e-25;

/// The chance that the count is from `least` to `most`. Both p and q keep their relative precision.
pub(super) fn count_between(least: usize, most: usize, events: Vec<Chance>) -> Chance {
    let most = most.min(events.len());
    let threshold = if least == 0 {
        most
    } else {
        least.min(events.len())
    };
    let is_long = events.len() * threshold.min(events.len() - threshold) > LONG;
    let tilted = match () {
        () if !is_long => None,
        () if least == 0 && most < events.len() => at_most(most, &events),
        () if least > 0 && most == events.len() => {
            at_most(least - 1, &events).map(|own| own.of(false))
        }
        () => None,
    };
    tilted.unwrap_or_else(|| by_every_count(least, most, &events))
}

/// The chance of at most `most` events, in time that grows with the spread of their count and not
/// with `most`.
///
/// The odds of every event are multiplied alike, until `most` is the mean (Esscher's transform). The
/// counts that matter to the smaller tail are then the likely ones, and the others can be dropped.
/// `None` if there is no such factor, or that tail is not small enough to give the other.
fn at_most(most: usize, events: &[Chance]) -> Option<Chance> {
    let logits = Vec::from_iter(events.iter().map(|event| event.p.ln() - event.q.ln()));
    let mean = |tilt: f64| {
        logits
            .iter()
            .map(|logit| sigmoid(logit + tilt))
            .sum::<f64>()
    };
    let target = most as f64 + 0.5;
    let [mut low, mut high] = [-TILT_LIMIT, TILT_LIMIT];
    (mean(low) < target && target < mean(high)).then_some(())?;
    while high - low > 1e-4 {
        let middle = (low + high) / 2.0;
        *(if mean(middle) < target {
            &mut low
        } else {
            &mut high
        }) = middle;
    }
    let tilt = low;

    // The tilted probabilities of the counts from `first` on.
    let mut first = 0;
    let mut counts = vec![1.0];
    let mut next = Vec::new();
    for logit in &logits {
        let [p, q] = [logit + tilt, -(logit + tilt)].map(sigmoid);
        next.clear();
        next.push(counts[0] * q);
        next.extend(counts.windows(2).map(|pair| pair[0] * p + pair[1] * q));
        next.push(counts[counts.len() - 1] * p);

        let start = next.iter().position(|&own| own > NEGLIGIBLE)?;
        let end = next.iter().rposition(|&own| own > NEGLIGIBLE)?;
        first += start;
        counts.clear();
        counts.extend_from_slice(&next[start..=end]);
    }

    let is_lower = tilt <= 0.0;
    let in_tail = (first..)
        .zip(counts)
        .filter(|&(count, _)| (count <= most) == is_lower);
    let untilted = in_tail.map(|(count, own)| own * (tilt * (target - count as f64)).exp());
    let factor = Wide::exp(tilt);
    let scale = events.iter().fold(Wide::exp(-tilt * target), |all, event| {
        all * (event.q + event.p * factor)
    });
    let tail = scale * Wide::new(untilted.sum());

    let rest = 1.0 - tail.to_f64();
    (rest > 0.01).then(|| {
        Chance {
            p: tail,
            q: Wide::new(rest),
        }
        .of(is_lower)
    })
}

fn sigmoid(logit: f64) -> f64 {
    1.0 / (1.0 + (-logit).exp())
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

        let found = count_between(least, most, events.to_vec());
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
    for most in [16, 100, 215, 230, 400, 565] {
        let found = at_most(most, &events).unwrap();
        let expected = by_every_count(0, most, &events);
        for (found, expected) in [(found.p, expected.p), (found.q, expected.q)] {
            assert!((found.ln() - expected.ln()).abs() < 1e-10, "{most}");
        }
    }
    assert!(at_most(3, &events).is_none());
}
