//! A check of a random sample of each sentence's groundings.

use super::CheckOptions;
use super::part::note_on_estimate;
use super::shard::{Part, Shard};
use crate::base::option;
use crate::base::text::{printable, rough};
use crate::engine::{Engine, NoSample, Plan, Sample, Tally, refuse_past, sample};
use crate::lang::theory::Sentence;
use crate::{Error, Result, Workload};

/// How many assignments may be drawn for each grounding of a sample: at first, and once an exact
/// run is found to take longer than [`EXACT_SECONDS`].
const PATIENCE: u64 = 30;
const LONG_PATIENCE: u64 = 3000;
const EXACT_SECONDS: f64 = 20.0;

/// The time of one grounding whose beliefs are stored, and of one that asks a decoder for them.
const STORED_SECONDS: f64 = 1e-7;
const DECODED_SECONDS: f64 = 3e-6;

/// Samples `size` groundings of each sentence. One whose groundings are rare is scored exactly.
pub(super) fn sampled(
    mut engine: Engine<'_>,
    options: &CheckOptions,
    size: u64,
    is_stored: bool,
) -> Result<Shard> {
    let sentences = &engine.instance.theory.sentences;
    let groundings = size as f64 * sentences.len() as f64;
    engine
        .clock
        .announce(workload(groundings, is_stored, options.limit)?);
    engine.whole = sentences.len() as f64;
    // An exact run was not announced, so it reports no progress.
    let quiet = Engine {
        whole: 0.0,
        ..engine.clone()
    };

    let mut shard = Shard::new(engine.instance, options, (0, 1), &[]);
    for (number, sentence) in sentences.iter().enumerate() {
        let seed = [options.seed, number as u64];
        let draw = |patience: u64| sample(&engine, sentence, size, seed, patience);

        let part = match draw(PATIENCE)? {
            Ok(sample) => from_sample(&engine, sentence, sample, &mut shard.notes)?,
            Err(reason) => {
                let plan = Plan::new(&quiet, sentence)?;
                if plan.seconds() > EXACT_SECONDS
                    && let Ok(sample) = draw(LONG_PATIENCE)?
                {
                    from_sample(&engine, sentence, sample, &mut shard.notes)?
                } else {
                    let tally = run_exactly(
                        &quiet,
                        sentence,
                        &plan,
                        reason,
                        options.limit,
                        &mut shard.notes,
                    )?;
                    let mut part = from_tally(&engine, sentence, tally)?;
                    part.count_premises(&quiet, &plan, options, true)?;
                    part
                }
            }
        };
        shard.parts.push(part);
    }
    Ok(shard)
}

/// Fails if it would take one core more seconds than `limit`.
fn workload(groundings: f64, is_stored: bool, limit: f64) -> Result<Workload> {
    let core_seconds = groundings
        * if is_stored {
            STORED_SECONDS
        } else {
            DECODED_SECONDS
        };
    if core_seconds > limit {
        let message = format!(
            "a sample of {} groundings passes the limit on work",
            rough(groundings)
        );
        return Err(Error::limit(message).help(format!("draw fewer, or raise {}", option("limit"))));
    }
    Ok(Workload {
        groundings,
        core_seconds,
    })
}

fn run_exactly(
    engine: &Engine<'_>,
    sentence: &Sentence,
    plan: &Plan,
    reason: NoSample,
    limit: f64,
    notes: &mut Vec<String>,
) -> Result<Tally> {
    let (advice, remark) = match reason {
        NoSample::TooFew => (
            "its groundings are too rare to sample",
            "has too few groundings to sample",
        ),
        NoSample::OpenPaths => (
            "a closure of uncertain edges cannot be sampled",
            "reads a closure that cannot be sampled",
        ),
    };
    refuse_past(&[std::slice::from_ref(plan)], plan.seconds(), limit, advice)?;

    notes.push(if plan.is_estimate {
        note_on_estimate(sentence)
    } else {
        let name = printable(&sentence.name);
        format!("`{name}` {remark}, and was scored exactly")
    });
    plan.run(engine)
}

fn from_sample(
    engine: &Engine<'_>,
    sentence: &Sentence,
    sample: Sample,
    notes: &mut Vec<String>,
) -> Result<Part> {
    let (groundings, is_exact) = sample.groundings;
    if !is_exact {
        let name = printable(&sentence.name);
        notes.push(format!(
            "the number of groundings of `{name}` is an estimate"
        ));
    }

    let mut part = from_tally(engine, sentence, sample.tally)?;
    part.sample = Some((groundings, sample.spread));
    part.basis.estimated = !is_exact;
    Ok(part)
}

fn from_tally(engine: &Engine<'_>, sentence: &Sentence, tally: Tally) -> Result<Part> {
    // Witnesses are described in the form in which the sentence was scored.
    let scored = engine.resolve_aliases(sentence.clone().softened(engine.instance.theory));
    Ok(Part {
        sums: vec![(0, tally.totals)],
        interval: tally.interval,
        ..Part::new(engine, &scored, tally.worst.items, true)?
    })
}
