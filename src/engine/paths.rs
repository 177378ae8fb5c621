//! The loss of a sentence that reads a closure or a recursive definition of beliefs.
//!
//! The probability of a path is #P-hard. Where each grounding has a small circuit, the grounder
//! finds it. Elsewhere the counts are still exact, and each grounding's p is its share of some
//! random [worlds](Worlds).

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Engine, Method, Plan, Sums, Tally, Worst};
use crate::Result;
use crate::base::statistics::wilson;
use crate::base::{Clock, StopReason};
use crate::data::instance::Instance;
use crate::ground::Worlds;
use crate::lang::theory::Sentence;
use crate::query::each_candidate;

/// The operations on words after which no further grounding is tried, if a few have been.
const WORK: usize = 1_500_000_000;
const FEWEST_GROUNDINGS: usize = 8;
/// The most groundings that are listed to draw from. Past that, assignments are drawn blindly.
const LISTED: usize = 1_000_000;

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
        let mut tally = crisp_tally(engine, sentence)?;
        let mut worlds = Worlds::new(engine.instance, engine.seed);

        // Where some groundings are violated, those are the ones to show.
        let has_violations = tally.totals.violations > 0;
        let violated = std::mem::replace(&mut tally.worst, Worst::new(engine.witnesses));
        if has_violations {
            for (_, objects) in violated.items {
                if let Some(holding) = worlds.holding(sentence, &objects)? {
                    let loss = loss(&holding).max(f64::MIN_POSITIVE);
                    tally.worst.offer(loss, || objects.clone());
                }
            }
        }

        let (candidates, population) = candidates(engine.instance, sentence, engine.seed);
        let work_before = worlds.work;
        let mut sums = TrialSums::default();
        let mut tried = 0;
        for objects in &candidates {
            if tried >= FEWEST_GROUNDINGS && worlds.work - work_before > WORK {
                break;
            }
            tried += 1;
            engine.poll()?;

            let Some(holding) = worlds.holding(sentence, objects)? else {
                continue;
            };
            let loss = sums.add(&worlds, &holding);
            if !has_violations {
                tally.worst.offer(loss, || objects.clone());
            }
            visit(&worlds, &holding);
        }

        let tried = tried.max(1) as f64;
        let scale = population / tried;
        tally.totals.loss_sum = sums.loss * scale;
        tally.totals.expected_violations = sums.failures * scale;
        tally.interval = Some(sums.interval(tried, population).map(|end| end * scale));
        tally.mark(Method::Worlds);
        Ok(Self {
            tally,
            worlds,
            scale,
        })
    }
}

/// The exact counts, which need only the rounded beliefs.
fn crisp_tally(engine: &Engine<'_>, sentence: &Sentence) -> Result<Tally> {
    let crisp = engine.instance.with_crisp_derived();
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
    Ok(tally)
}

/// Sums over the groundings that were tried.
#[derive(Default)]
struct TrialSums {
    loss: f64,
    loss_squares: f64,
    failures: f64,
    /// The ends of each loss's interval.
    low: f64,
    high: f64,
}

impl TrialSums {
    /// Adds the grounding that was last tried in `worlds`, and gives its loss.
    fn add(&mut self, worlds: &Worlds<'_>, holding: &[u64]) -> f64 {
        let held = ones(holding);
        let all = worlds.count() as f64;
        let loss = loss(holding);
        // A grounding that reads no uncertain atom has no sampling error.
        let [least, most] = if worlds.last_atoms().is_empty() {
            [held / all; 2]
        } else {
            wilson(held, all)
        };

        self.loss += loss;
        self.loss_squares += loss * loss;
        self.failures += 1.0 - held / all;
        self.low -= most.ln();
        self.high += if held > 0.0 {
            -least.ln()
        } else {
            f64::INFINITY
        };
        loss
    }

    /// The 95% interval of the summed loss. Groundings share their worlds, so their intervals are
    /// added end to end. That of the choice of them comes on top.
    fn interval(&self, tried: f64, population: f64) -> [f64; 2] {
        let scatter = (self.loss_squares - self.loss * self.loss / tried).max(0.0);
        let untried = (1.0 - tried / population).max(0.0);
        let margin = 1.96 * (scatter * untried).sqrt();
        [
            (self.low - margin).clamp(0.0, self.loss),
            self.high + margin,
        ]
    }
}

/// Assignments in random order, and how many they are drawn from. Every grounding that can fail is
/// among those.
fn candidates(instance: &Instance<'_>, sentence: &Sentence, seed: u64) -> (Vec<Vec<u32>>, f64) {
    let mut found = Vec::new();
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    let sizes = instance.sizes(sentence);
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

/// In how many random worlds every grounding of the sentences holds, and of how many.
pub(crate) fn holding_everywhere(
    instance: &Instance<'_>,
    sentences: &[&Sentence],
    seed: u64,
    clock: &Clock,
) -> Result<[f64; 2], StopReason> {
    let mut worlds = Worlds::new(instance, seed);
    // A bit for each world in which no grounding has failed yet.
    let mut unbroken = vec![u64::MAX; worlds.count() / 64];

    for sentence in sentences {
        let mut stop = None;
        each_candidate(instance, sentence, &mut |objects| {
            let holding = worlds.holding(sentence, objects);
            stop = clock.reason_to_stop(holding.is_err());
            if let Ok(holding) = holding {
                for (all, word) in unbroken.iter_mut().zip(holding.iter().flatten()) {
                    *all &= word;
                }
            }
            stop.is_none() && ones(&unbroken) > 0.0
        });
        if let Some(reason) = stop {
            return Err(reason);
        }
    }
    Ok([ones(&unbroken), worlds.count() as f64])
}
