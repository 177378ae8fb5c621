//! Bounds on Γ that tighten with time, from blocks of coins that are small enough to count.
//!
//! From above: drop the constraints that straddle blocks. From below: take one model, and let go of
//! as many of its coins as will keep the blocks apart. Each round has larger blocks, and blocks of
//! any size would be exact.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use petgraph::unionfind::UnionFind;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::bounds::Bounds;
use super::model::{find_models, loss_of, needed_coins_bound};
use super::survey::{Survey, World};
use crate::base::Chance;
use crate::base::{Clock, Meter};
use crate::infer::count::count;

/// The most coins of a constraint that draws others into a block. A wider one can only begin a
/// block.
const PULL_LIMIT: usize = 64;

/// Bounds for the network; just the one that a part of the constraints can give, unless it is
/// `whole`.
pub(super) fn tighten(survey: &Survey<'_>, whole: bool, clock: &Clock) -> Bounds {
    let (network, mut bounds) = (survey.network, Bounds::ANY);
    if whole {
        bounds.narrow(Bounds::epsilon_at_most(survey.total_risk() * (1.0 + 1e-9)));
    }
    let mut models = if whole {
        find_models(survey, &clock.share(0.6))
    } else {
        Vec::new()
    };
    if let Some(model) = models.first() {
        bounds.narrow(Bounds::at_most(loss_of(survey, model, |_| true)));
        bounds.narrow(needed_coins_bound(survey, model, clock).unwrap_or(Bounds::ANY));
    }
    if clock.expired() {
        return bounds;
    }
    let mut riskiest: Vec<(Reverse<u32>, u32)> = survey
        .risks
        .iter()
        .zip(0..)
        .map(|(&risk, c)| (Reverse((risk as f32).to_bits()), c))
        .collect();
    riskiest.par_sort_unstable();
    let riskiest: Vec<u32> = riskiest
        .into_iter()
        .map(|(_, constraint)| constraint)
        .collect();
    let sizes = std::iter::successors(Some(6), |size| {
        Some(size * if *size < 24 { 8 } else { 5 } / 4)
    });
    for size in sizes.take_while(|&size| size < 2 * network.coins() + 7) {
        if clock.expired()
            || bounds.high - bounds.low <= 1e-5 * bounds.low
            || bounds.low == f64::INFINITY
        {
            break;
        }
        let above = || {
            let kept = within_blocks(survey, &riskiest, size, &clock.share(0.7));
            count(&network.subset(&kept), clock).chance.loss()
        };
        let below = || {
            let losses = models
                .iter()
                .map(|model| around(survey, model, size, clock).unwrap_or(f64::INFINITY));
            losses.enumerate().min_by(|a, b| a.1.total_cmp(&b.1))
        };
        let (low, best) = rayon::join(above, below);
        bounds.narrow(Bounds::at_least(low));
        // The model with the most weight around it need not be the likeliest. Later rounds keep to
        // that one.
        if let Some((index, high)) = best {
            bounds.narrow(Bounds::at_most(high));
            models = vec![models.swap_remove(index)];
        }
    }
    bounds
}

/// The constraints that lie inside disjoint blocks of about `size` coins.
///
/// A block begins with the riskiest constraint whose coins are all free, and grows by the coin that
/// does most to complete others. If the time runs out, the blocks so far will do.
fn within_blocks(survey: &Survey<'_>, riskiest: &[u32], size: usize, clock: &Clock) -> Vec<u32> {
    const FREE: u32 = u32::MAX;
    let (network, mut meter) = (survey.network, Meter::new(clock));
    let mut owners = vec![FREE; network.coins()];
    // For each coin, the block that last pulled at it, and how hard.
    let mut pulls = vec![(FREE, 0.0); network.coins()];
    let mut kept = Vec::new();
    for &seed in riskiest {
        let first = network.scopes.get(seed);
        if meter.spend(1).is_none() {
            break;
        } else if first.iter().any(|&coin| owners[coin as usize] != FREE) {
            continue;
        }
        kept.push(seed);
        let mut candidates: BinaryHeap<(u64, Reverse<u32>)> =
            first.iter().map(|&c| (u64::MAX, Reverse(c))).collect();
        let mut room = size.max(first.len());
        while let Some((_, Reverse(coin))) = candidates.pop().filter(|_| room > 0) {
            if owners[coin as usize] != FREE {
                continue;
            }
            (owners[coin as usize], room) = (seed, room - 1);
            if meter.spend(survey.readers.get(coin).len()).is_none() {
                return kept;
            }
            for &(constraint, _) in survey
                .readers
                .get(coin)
                .iter()
                .filter(|&&(other, _)| other != seed)
            {
                let scope = network.scopes.get(constraint);
                if scope.len() > PULL_LIMIT
                    || scope
                        .iter()
                        .any(|&c| ![FREE, seed].contains(&owners[c as usize]))
                {
                    continue;
                }
                let missing = || {
                    scope
                        .iter()
                        .filter(|&&other| owners[other as usize] == FREE)
                };
                let count = missing().count();
                kept.extend((count == 0).then_some(constraint));
                let pull = survey.risks[constraint as usize] / (count as f64).powi(5);
                for &other in missing().filter(|_| count <= room) {
                    let (block, sum) = &mut pulls[other as usize];
                    (*block, *sum) = (seed, pull + if *block == seed { *sum } else { 0.0 });
                    candidates.push((sum.to_bits(), Reverse(other)));
                }
            }
        }
    }
    kept
}

/// An upper bound on −ln Γ: the weight of the models that differ from `model` only in some freed
/// coins.
///
/// The coins likeliest to differ are freed first, as long as the constraints that could then fail
/// tie at most `size` free coins together. A first pass frees only those that let nothing fail,
/// which keeps blocks from filling early.
fn around(survey: &Survey<'_>, model: &World, size: usize, clock: &Clock) -> Option<f64> {
    let (network, choosing) = (survey.network, clock.share(0.7));
    let mut meter = Meter::new(&choosing);
    let mut order: Vec<usize> = (0..network.coins()).collect();
    // Ties are broken at random: in the order of grounding, one object's atoms would block all the
    // others.
    order.shuffle(&mut ChaCha8Rng::seed_from_u64(size as u64));
    order.sort_by_cached_key(|&coin| {
        Reverse(
            Chance::of(network.chances[coin], model[coin])
                .loss()
                .abs()
                .to_bits(),
        )
    });
    let (mut blocks, mut sizes) = (
        UnionFind::<u32>::new(network.coins()),
        vec![1; network.coins()],
    );
    let (mut free, mut is_live) = (
        vec![false; network.coins()],
        vec![false; network.kinds.len()],
    );
    let (mut live, mut touched, mut scratch) = (Vec::new(), Vec::new(), Vec::new());
    for (size, &coin) in [0, size]
        .into_iter()
        .flat_map(|size| order.iter().map(move |coin| (size, coin)))
    {
        if free[coin] {
            continue;
        }
        let (known, mut joined, mut steps) = (live.len(), 0, 1);
        free[coin] = true;
        touched.clear();
        for &(constraint, _) in survey.readers.get(coin as u32) {
            let (scope, shape) = (network.scopes.get(constraint), network.shape(constraint));
            let value = |position: usize| {
                Some(scope[position] as usize)
                    .filter(|&c| !free[c])
                    .map(|c| model[c])
            };
            steps += shape.nodes.len();
            if !is_live[constraint as usize] {
                if !shape.fold(
                    false,
                    |position| [false, true].map(|side| value(position) != Some(!side)),
                    &mut scratch,
                ) {
                    continue;
                }
                live.push(constraint);
            }
            joined = joined.max(1);
            for &other in scope
                .iter()
                .filter(|&&other| free[other as usize] && other as usize != coin)
            {
                let block = blocks.find_mut(other);
                if joined <= size && !touched.contains(&block) {
                    touched.push(block);
                    joined += sizes[block as usize];
                }
            }
            if joined > size {
                break;
            }
        }
        if joined > size {
            free[coin] = false;
            live.truncate(known);
        } else {
            live[known..]
                .iter()
                .for_each(|&constraint| is_live[constraint as usize] = true);
            for &block in &touched {
                blocks.union(block, coin as u32);
            }
            sizes[blocks.find_mut(coin as u32) as usize] = joined.max(1);
        }
        if meter.spend(steps).is_none() {
            break;
        }
    }
    let chance = |coin: usize| {
        if free[coin] {
            network.chances[coin]
        } else {
            Chance::of(Chance::TRUE, model[coin])
        }
    };
    let rest = count(&network.subset_with(&live, chance), clock).exact()?;
    Some(loss_of(survey, model, |coin| !free[coin]) + rest.loss())
}
