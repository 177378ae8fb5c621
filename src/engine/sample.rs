//! Estimates from groundings drawn at random.
//!
//! Violations may be so rare that a sample holds few or none, where the normal interval fails. The
//! interval here is that of Fay and Feuer (1997) for a weighted sum of rare events: gamma
//! quantiles, the upper one with one more event of the largest loss that the beliefs make
//! plausible.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Gamma, Normal};

use super::Engine;
use super::pattern::Patterns;
use super::plan::{counting_seconds, kernels, volume};
use super::route::Router;
use super::score::Scorer;
use super::tally::Tally;
use crate::base::json;
use crate::data::instance::Instance;
use crate::data::structure::Table;
use crate::lang::theory::{Formula, Sentence};
use crate::query::{Catalog, Wanted, counter};
use crate::{Belief, Result};

const CHUNK: u64 = 4096;

/// The longest that counting the groundings exactly may take; else their number is estimated too.
const COUNT_SECONDS: f64 = 5.0;

/// The uncertainty of an estimated loss.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Spread {
    #[serde(serialize_with = "json::real", deserialize_with = "json::read_real")]
    pub variance: f64,
    /// What one more of the worst groundings would add.
    #[serde(serialize_with = "json::real", deserialize_with = "json::read_real")]
    pub step: f64,
}

impl Spread {
    /// Adds an independent estimate that enters with `weight`.
    pub fn add(&mut self, other: Self, weight: f64) {
        self.variance += other.variance * weight * weight;
        self.step = self.step.max(other.step * weight);
    }

    /// The 95% interval.
    pub fn interval(self, loss: f64) -> [f64; 2] {
        let quantile = |mean: f64, variance: f64, level: f64| {
            let shape = mean * mean / variance;
            // Past this shape the gamma is normal to six figures, and its series is slow.
            let standard = match shape {
                ..1e6 => Gamma::new(shape, 1.0)
                    .ok()
                    .map(|gamma| gamma.inverse_cdf(level) / shape),
                _ => Some(1.0 + Normal::standard().inverse_cdf(level) / shape.sqrt()),
            };
            mean * standard.filter(|factor| factor.is_finite()).unwrap_or(1.0)
        };
        let high = quantile(
            loss + self.step,
            self.variance + self.step * self.step,
            0.975,
        );
        [
            quantile(loss, self.variance, 0.025).min(loss),
            high.max(loss),
        ]
    }
}

pub(crate) struct Sample {
    /// Of the groundings that were drawn.
    pub tally: Tally,
    /// How many groundings there are in all, and whether that is exact.
    pub groundings: (u128, bool),
    pub spread: Spread,
}

/// Draws `size` groundings, with replacement. `None` if fewer than about one assignment in
/// `patience` is one.
pub(crate) fn sample(
    engine: &Engine<'_>,
    sentence: &Sentence,
    size: u64,
    seed: [u64; 2],
    patience: u64,
) -> Result<Option<Sample>> {
    let instance = engine.instance;
    let (volume, sizes, skips) = (
        volume(instance, sentence)?,
        instance.sizes(sentence),
        instance.reads(sentence, Table::skips),
    );
    let lazy = instance.reads(sentence, Table::is_lazy);
    if volume == 0 || sentence.leading == 0 || instance.has_open_paths(sentence) {
        return Ok(None);
    }
    let (strength, sentence) = (
        sentence.strength(),
        &engine.resolve_aliases(sentence.clone().softened(instance.theory)),
    );
    let patterns = Patterns::new(instance, sentence)
        .filter(|patterns| !lazy && size > 2 * patterns.all.len() as u64);
    let sparse = instance.reads(sentence, Table::is_sparse);
    let kernels = patterns.filter(|_| !sparse || !sentence.body.has_quantifier());
    let kernels =
        kernels.and_then(|patterns| self::kernels(engine, sentence, patterns, size as f64));
    let unguarded = sentence.guard == Formula::Const(true);
    let chunk = |number: u64| {
        let mut key = [0; 32];
        key.copy_from_slice(
            [seed[0], seed[1], number, 0]
                .map(u64::to_le_bytes)
                .as_flattened(),
        );
        let mut rng = ChaCha8Rng::from_seed(key);
        let wanted = CHUNK.min(size - number * CHUNK);
        let (mut scorer, mut grounder) = (Scorer::new(engine, sentence), engine.grounder());
        scorer.squares = true;
        let mut router = Router::new(engine, kernels.as_ref(), &mut scorer);
        let (mut objects, mut drawn, mut kept, mut surprise) =
            (vec![0; sizes.len()], 0u64, 0, 0f64);
        while kept < wanted {
            if drawn > patience * (kept + 20) {
                return Ok(None);
            } else if drawn % 256 == 0 {
                engine.poll()?;
            }
            drawn += 1;
            objects
                .iter_mut()
                .zip(&sizes)
                .for_each(|(object, &size)| *object = rng.random_range(0..size as u32));
            let looks = lazy && number == 0;
            grounder.clear();
            let part = if skips || looks {
                &sentence.body
            } else {
                &Formula::Const(true)
            };
            if unguarded && !skips && !looks
                || grounder.ground_part(sentence, part, &objects)?.is_some()
            {
                let beliefs = grounder
                    .atoms()
                    .iter()
                    .filter(|_| looks)
                    .filter_map(|&a| instance.belief(a.relation, &instance.args(a)));
                surprise = beliefs.map(surprisal).fold(surprise, f64::max);
                if !router.push(&objects, None) {
                    break;
                }
                kept += 1;
            }
        }
        router.finish()?;
        engine.advance(wanted as f64 / size as f64);
        Ok(Some((scorer.tally, drawn, surprise)))
    };
    let chunks = (0..size.div_ceil(CHUNK))
        .into_par_iter()
        .map(chunk)
        .collect::<Result<Option<Vec<_>>>>()?;
    let Some(chunks) = chunks else {
        return Ok(None);
    };
    let (mut tally, mut drawn, mut largest) = (
        Tally::new(engine.witnesses),
        0,
        stored_surprisal(instance, sentence),
    );
    for (part, tries, surprise) in chunks {
        tally.merge(part);
        (drawn, largest) = (drawn + tries, largest.max(surprise));
    }
    tally.totals.expected_violations /= strength;
    let countable =
        !(lazy && !sentence.guard.atoms().is_empty() || skips && sentence.body.has_quantifier());
    let catalog = Catalog::new(instance);
    let counter = countable
        .then(|| counter(&catalog, sentence, Wanted::Listed))
        .flatten();
    let groundings = match counter
        .as_ref()
        .filter(|_| counting_seconds(&counter) < COUNT_SECONDS)
    {
        Some(counter) => (counter.count(&catalog, engine.clock)?, true),
        None => (
            (volume as f64 * size as f64 / drawn as f64).round() as u128,
            false,
        ),
    };
    let (n, totals) = (size as f64, tally.totals);
    // Σ l² / Σ l is a loss of the size that carries the sum, and needs no witness to have been
    // kept.
    let typical = if totals.loss_sum > 0.0 {
        totals.loss_squares / totals.loss_sum
    } else {
        0.0
    };
    let largest = largest.max(typical);
    let spread = Spread {
        variance: if totals.loss_sum.is_finite() {
            (totals.loss_squares - totals.loss_sum.powi(2) / n).max(0.0) / (n * n)
        } else {
            0.0
        },
        // Where every belief is 0 or 1, a violation that was not drawn has infinite loss.
        step: if largest > 0.0 {
            largest / n
        } else {
            f64::INFINITY
        },
    };
    Ok(Some(Sample {
        tally,
        groundings,
        spread,
    }))
}

/// The loss if the atom takes its less likely value; 0 if that is impossible.
fn surprisal(belief: Belief) -> f64 {
    if belief.certain().is_some() {
        0.0
    } else {
        -belief.ln(!belief.holds())
    }
}

/// The largest finite surprisal of a stored atom, which bounds the finite losses of a clause.
fn stored_surprisal(instance: &Instance<'_>, sentence: &Sentence) -> f64 {
    let mut relations: Vec<usize> = sentence.atoms().iter().map(|atom| atom.relation).collect();
    relations.sort_unstable();
    relations.dedup();
    let extremes = relations
        .into_iter()
        .map(|relation| &instance.tables[relation])
        .flat_map(|table| {
            let belief = |value: f64| Belief {
                value,
                scale: table.scale,
            };
            let values = table.entries().map(|(_, value)| value).chain([table.fill]);
            let uncertain =
                values.filter(|&value| !value.is_nan() && belief(value).certain().is_none());
            let ends = uncertain.fold(None, |ends: Option<[f64; 2]>, v| {
                Some(ends.map_or([v, v], |[a, b]| [a.min(v), b.max(v)]))
            });
            ends.into_iter()
                .flatten()
                .map(move |value| surprisal(belief(value)))
        });
    extremes.fold(0.0, f64::max)
}
