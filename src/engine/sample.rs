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
use super::candidates::compile_kernels;
use super::cost::counting_seconds;
use super::pattern::Patterns;
use super::plan::volume;
use super::route::{Kernels, Router};
use super::score::Scorer;
use super::tally::{Tally, Totals};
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
    /// Of the mean loss of `size` groundings, whose atoms have at most this `surprisal`.
    fn of(totals: &Totals, size: u64, surprisal: f64) -> Self {
        let Totals {
            loss_sum,
            loss_squares,
            ..
        } = *totals;
        let n = size as f64;
        let variance = if loss_sum.is_finite() {
            (loss_squares - loss_sum.powi(2) / n).max(0.0) / (n * n)
        } else {
            0.0
        };

        // Σ l² / Σ l is a loss of the size that carries the sum, and needs no witness to have been
        // kept.
        let typical = if loss_sum > 0.0 {
            loss_squares / loss_sum
        } else {
            0.0
        };
        let largest = surprisal.max(typical);

        // Where every belief is 0 or 1, a violation that was not drawn has infinite loss.
        let step = if largest > 0.0 {
            largest / n
        } else {
            f64::INFINITY
        };
        Self { variance, step }
    }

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

/// Why a sentence was not sampled.
#[derive(Clone, Copy, Debug)]
pub(crate) enum NoSample {
    /// It has at most one grounding, or too few of the assignments are groundings.
    TooFew,
    /// It reads a closure of uncertain edges.
    OpenPaths,
}

/// Draws `size` groundings, with replacement. At least about one assignment in `patience` must be
/// a grounding.
pub(crate) fn sample(
    engine: &Engine<'_>,
    sentence: &Sentence,
    size: u64,
    seed: [u64; 2],
    patience: u64,
) -> Result<Result<Sample, NoSample>> {
    let instance = engine.instance;
    let volume = volume(instance, sentence)?;
    if volume == 0 || sentence.leading == 0 {
        return Ok(Err(NoSample::TooFew));
    }
    if instance.reads_derived(sentence) {
        return Ok(Err(NoSample::OpenPaths));
    }

    let softened = engine.resolve_aliases(sentence.clone().softened(instance.theory));
    let mut sampler = Sampler {
        engine,
        sentence: &softened,
        kernels: None,
        sizes: instance.sizes(sentence),
        skips: instance.reads(sentence, Table::skips),
        lazy: instance.reads(sentence, Table::is_lazy),
        size,
        seed,
        patience,
    };
    sampler.kernels = sampler.compile();

    let numbers = (0..size.div_ceil(CHUNK)).into_par_iter();
    let chunks: Result<Option<Vec<Chunk>>> = numbers.map(|number| sampler.chunk(number)).collect();
    let Some(chunks) = chunks? else {
        return Ok(Err(NoSample::TooFew));
    };

    let mut tally = Tally::new(engine.witnesses);
    let mut tries = 0;
    let mut surprisal = stored_surprisal(instance, &softened);
    for chunk in chunks {
        tally.merge(chunk.tally);
        tries += chunk.tries;
        surprisal = surprisal.max(chunk.surprisal);
    }
    tally.totals.expected_violations /= sentence.strength();

    let groundings = match sampler.count_groundings()? {
        Some(exact) => (exact, true),
        None => (
            (volume as f64 * size as f64 / tries as f64).round() as u128,
            false,
        ),
    };
    Ok(Ok(Sample {
        spread: Spread::of(&tally.totals, size, surprisal),
        tally,
        groundings,
    }))
}

/// Rejection sampling: it draws assignments, and keeps those that are groundings.
struct Sampler<'a> {
    engine: &'a Engine<'a>,
    sentence: &'a Sentence,
    kernels: Option<Kernels>,
    /// By leading variable.
    sizes: Vec<usize>,
    /// Whether the sentence reads a table with skipped atoms, and one that is filled on demand.
    skips: bool,
    lazy: bool,
    size: u64,
    seed: [u64; 2],
    patience: u64,
}

struct Chunk {
    tally: Tally,
    /// How many assignments were drawn, kept or not.
    tries: u64,
    /// The largest [`surprisal`] among the beliefs that were looked at.
    surprisal: f64,
}

impl Sampler<'_> {
    /// The kernels, where they are quicker than the grounder.
    fn compile(&self) -> Option<Kernels> {
        let Self {
            engine,
            sentence,
            size,
            ..
        } = *self;
        let follows_listed =
            engine.instance.reads(sentence, Table::is_sparse) && sentence.body.has_quantifier();
        let patterns = Patterns::new(engine.instance, sentence)?;
        if self.lazy || follows_listed || size <= 2 * patterns.all.len() as u64 {
            return None;
        }
        compile_kernels(engine, sentence, patterns, size as f64).ok()
    }

    /// Each chunk has a generator of its own, so that the threads do not change the sample.
    fn generator(&self, chunk: u64) -> ChaCha8Rng {
        let words = [self.seed[0], self.seed[1], chunk, 0].map(u64::to_le_bytes);
        let mut key = [0; 32];
        key.copy_from_slice(words.as_flattened());
        ChaCha8Rng::from_seed(key)
    }

    /// `None` if too few assignments are groundings.
    fn chunk(&self, number: u64) -> Result<Option<Chunk>> {
        let Self {
            engine, sentence, ..
        } = *self;
        let instance = engine.instance;
        let wanted = CHUNK.min(self.size - number * CHUNK);

        // Beliefs that are not stored have no known extremes, so the first chunk looks at some.
        let looks = self.lazy && number == 0;
        let reads_body = self.skips || looks;
        let keeps_all = sentence.guard == Formula::Const(true) && !reads_body;
        let part = if reads_body {
            &sentence.body
        } else {
            &Formula::Const(true)
        };

        let mut rng = self.generator(number);
        let mut grounder = engine.grounder();
        let mut scorer = Scorer::new(engine, sentence);
        scorer.squares = true;
        let mut router = Router::new(engine, self.kernels.as_ref(), &mut scorer);

        let mut objects = vec![0; self.sizes.len()];
        let mut tries = 0;
        let mut kept = 0;
        let mut largest = 0.0;
        while kept < wanted {
            if tries > self.patience * (kept + 20) {
                return Ok(None);
            }
            if tries % 256 == 0 {
                engine.poll()?;
            }

            tries += 1;
            for (object, &size) in objects.iter_mut().zip(&self.sizes) {
                *object = rng.random_range(0..size as u32);
            }
            grounder.clear();
            if !keeps_all && grounder.ground_part(sentence, part, &objects)?.is_none() {
                continue;
            }

            if looks {
                let atoms = grounder.atoms().iter();
                let beliefs = atoms.filter_map(|&atom| instance.belief_of(atom));
                largest = beliefs.map(surprisal).fold(largest, f64::max);
            }
            if !router.push(&objects, None) {
                break;
            }
            kept += 1;
        }

        router.finish()?;
        engine.advance(wanted as f64 / self.size as f64);
        Ok(Some(Chunk {
            tally: scorer.tally,
            tries,
            surprisal: largest,
        }))
    }

    /// `None` if there is no quick way to count them.
    fn count_groundings(&self) -> Result<Option<u128>> {
        let Self {
            engine, sentence, ..
        } = *self;
        let has_lazy_guard = self.lazy && !sentence.guard.atoms().is_empty();
        if has_lazy_guard || self.skips && sentence.body.has_quantifier() {
            return Ok(None);
        }

        let catalog = Catalog::new(engine.instance);
        let counter = counter(&catalog, sentence, Wanted::Listed);
        let is_quick = counting_seconds(&counter) < COUNT_SECONDS;
        counter
            .filter(|_| is_quick)
            .map(|counter| counter.count(&catalog, engine.clock))
            .transpose()
    }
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
