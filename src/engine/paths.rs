//! The loss of a sentence that reads the closure of uncertain edges.
//!
//! The probability of a path is #P-hard. Where each grounding has a small circuit, the grounder
//! finds it. Elsewhere the counts are still exact, and each grounding's p is its share of some
//! random [worlds](Worlds).

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Engine, Method, Plan, Sums, Tally, Worst};
use crate::Result;
use crate::base::Clock;
use crate::base::statistics::wilson;
use crate::data::instance::Instance;
use crate::ground::Worlds;
use crate::lang::theory::Sentence;
use crate::query::each_candidate;

/// The most nodes of formulas and circuits that an exact loss may take in all.
const EXACT_NODES: usize = 4_000_000;
/// The operations on words after which no further grounding is tried, if a few have been.
const WORK: usize = 1_500_000_000;
const FEWEST_GROUNDINGS: usize = 8;
/// The most groundings that are listed to draw from. Past that, assignments are drawn blindly.
const LISTED: usize = 1_000_000;

pub(super) fn are_cheap(engine: &Engine<'_>, sentence: &Sentence) -> bool {
    let (mut grounder, mut left) = (engine.grounder(), Some(EXACT_NODES));
    each_candidate(engine.instance, sentence, &mut |objects| {
        grounder.clear();
        let circuit = grounder.ground(sentence, objects).and_then(|root| {
            root.map(|root| grounder.circuit(sentence, root))
                .transpose()
        });
        let size = circuit.ok().map(|circuit| {
            10 + grounder.prop.nodes().len()
                + circuit.map_or(0, |circuit| 10 * circuit.0.nodes.len())
        });
        left = left
            .zip(size)
            .and_then(|(left, size)| left.checked_sub(size));
        left.is_some()
    });
    left.is_some()
}

fn ones(worlds: &[u64]) -> f64 {
    worlds.iter().map(|word| f64::from(word.count_ones())).sum()
}

/// −ln p, from the worlds in which a grounding holds. If there is none, it is taken to hold in half
/// of one.
pub(super) fn loss(holding: &[u64]) -> f64 {
    (64.0 * holding.len() as f64 / ones(holding).max(0.5)).ln()
}

/// Some groundings, each tried in the same worlds.
pub(super) struct Trials<'a> {
    pub tally: Tally,
    pub worlds: Worlds<'a>,
    /// How many groundings each that was tried stands for.
    pub scale: f64,
}

impl<'a> Trials<'a> {
    /// `visit` is shown the worlds in which each grounding holds.
    pub fn run(
        engine: &Engine<'a>,
        sentence: &'a Sentence,
        mut visit: impl FnMut(&Worlds<'_>, &[u64]),
    ) -> Result<Self> {
        let (instance, crisp) = (engine.instance, engine.instance.with_crisp_paths());
        let counting = Engine {
            instance: &crisp,
            sums: Sums::All,
            whole: 0.0,
            ..engine.clone()
        };
        let plan = Plan::new(&counting, sentence)?;
        let mut tally = plan.run(&counting)?;
        if !plan.sees_premises {
            tally.totals.premises = counting.premises(sentence)?;
        }
        // Where some groundings are violated, those are the ones to show.
        let (violated, mut worlds) = (
            std::mem::replace(&mut tally.worst, Worst::new(engine.witnesses)),
            Worlds::new(instance, engine.seed),
        );
        for (_, objects) in violated
            .items
            .into_iter()
            .filter(|_| tally.totals.violations > 0)
        {
            worlds
                .holding(sentence, &objects)?
                .into_iter()
                .for_each(|holding| {
                    tally
                        .worst
                        .offer(loss(&holding).max(f64::MIN_POSITIVE), || objects.clone())
                });
        }
        let (candidates, population) = candidates(instance, sentence, engine.seed);
        let (mut sums, mut squares, mut tried, start) = ([0.0; 4], 0.0, 0, worlds.work);
        for objects in &candidates {
            if tried >= FEWEST_GROUNDINGS && worlds.work - start > WORK {
                break;
            }
            tried += 1;
            engine.poll()?;
            let Some(holding) = worlds.holding(sentence, objects)? else {
                continue;
            };
            let (held, all, loss) = (ones(&holding), worlds.count() as f64, loss(&holding));
            let [least, most] = if worlds.last_atoms().is_empty() {
                [held / all; 2]
            } else {
                wilson(held, all)
            };
            let terms = [
                loss,
                1.0 - held / all,
                -most.ln(),
                if held > 0.0 {
                    -least.ln()
                } else {
                    f64::INFINITY
                },
            ];
            sums.iter_mut()
                .zip(terms)
                .for_each(|(sum, term)| *sum += term);
            squares += loss * loss;
            if tally.totals.violations == 0 {
                tally.worst.offer(loss, || objects.clone());
            }
            visit(&worlds, &holding);
        }
        let (tried, [loss, failures, low, high]) = (tried.max(1) as f64, sums);
        // Groundings share their worlds, so their intervals are added end to end. That of the
        // choice of them comes on top.
        let (scale, margin) = (
            population / tried,
            1.96 * ((squares - loss * loss / tried).max(0.0) * (1.0 - tried / population).max(0.0))
                .sqrt(),
        );
        (tally.totals.loss_sum, tally.totals.expected_violations) =
            (loss * scale, failures * scale);
        tally.interval = Some([
            (low - margin).clamp(0.0, loss) * scale,
            (high + margin) * scale,
        ]);
        tally.mark(Method::Worlds);
        Ok(Self {
            tally,
            worlds,
            scale,
        })
    }
}

/// Assignments in random order, and how many they are drawn from. Every grounding that can fail is
/// among those.
fn candidates(instance: &Instance<'_>, sentence: &Sentence, seed: u64) -> (Vec<Vec<u32>>, f64) {
    let (mut found, mut random, sizes) = (
        Vec::new(),
        ChaCha8Rng::seed_from_u64(seed),
        instance.sizes(sentence),
    );
    each_candidate(instance, sentence, &mut |objects| {
        found.push(objects.to_vec());
        found.len() <= LISTED
    });
    if found.len() <= LISTED {
        found.shuffle(&mut random);
        let population = found.len() as f64;
        return (found, population);
    }
    found.iter_mut().for_each(|objects| {
        objects
            .iter_mut()
            .zip(&sizes)
            .for_each(|(object, &size)| *object = random.random_range(0..size as u32))
    });
    (found, sizes.iter().map(|&size| size as f64).product())
}

/// In how many random worlds every grounding of the sentences holds, and of how many. `None` if the
/// time runs out.
pub(crate) fn holding_everywhere(
    instance: &Instance<'_>,
    sentences: &[&Sentence],
    seed: u64,
    clock: &Clock,
) -> Option<[f64; 2]> {
    let mut worlds = Worlds::new(instance, seed);
    let mut all = Some(vec![u64::MAX; worlds.count() / 64]);
    for sentence in sentences {
        each_candidate(instance, sentence, &mut |objects| {
            match (worlds.holding(sentence, objects), &mut all) {
                (Ok(holding), Some(all)) if !clock.expired() => all
                    .iter_mut()
                    .zip(holding.iter().flatten())
                    .for_each(|(all, word)| *all &= word),
                _ => all = None,
            }
            all.as_ref().is_some_and(|all| ones(all) > 0.0)
        });
    }
    Some([ones(&all?), worlds.count() as f64])
}
