//! Tasks that ask a Python callable for beliefs as they go.
//!
//! The callable runs on the caller's own thread, between steps of the work, so that it keeps its
//! thread's state and its exceptions reach the caller unchanged.

use std::collections::BTreeMap;

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;

use super::beliefs::{Held, export};
use super::request::Request;
use super::theory::Theory;
use super::work::{json, raise, run};
use crate::Scale;
use crate::data::structure::Recorder;
use crate::front::request::check::CheckRequest;
use crate::needed::{NeededOptions, Scoring, Triple};

/// The size of a check's sample, if decoders need be asked only for the atoms that it draws.
#[pyfunction]
pub(super) fn lazy_sample(request: &Request) -> Option<u64> {
    request.options::<CheckRequest>().lazy_sample()
}

/// `ask(relation, offsets)` gives the numbers of those atoms. `shapes` has the relations that it
/// answers for.
#[pyfunction]
pub(super) fn check_lazily(
    request: &Request,
    theory: &Theory,
    data: Held<'_>,
    shapes: BTreeMap<String, Vec<usize>>,
    logits: bool,
    ask: &Bound<'_, PyAny>,
) -> PyResult<String> {
    let py = ask.py();
    let scale = if logits {
        Scale::Logit
    } else {
        Scale::Probability
    };
    let mut recorder = Recorder::new(&theory.0, data.beliefs()?, shapes, scale).map_err(raise)?;

    // Each pass records the atoms that it lacked, and the last one lacks none.
    loop {
        let mut check = request.run(py, |own: CheckRequest, context| {
            own.score(&theory.0, &recorder, context)
        })?;
        let wanted = recorder.wanted().map_err(raise)?;
        if wanted.is_empty() {
            check.notes.extend(recorder.stored.notes);
            return request.run(py, |own: CheckRequest, context| {
                Ok(json(&own.conclude(check, context)?))
            });
        }

        for (name, offsets) in wanted {
            let values: PyReadonlyArray1<'_, f64> = ask
                .call1((&name, offsets.clone().into_pyarray(py)))?
                .extract()?;
            recorder.learn(
                &name,
                offsets.into_iter().zip(values.as_slice()?.iter().copied()),
            );
        }
    }
}

/// `ask(triples)` gives their probabilities.
#[pyfunction]
pub(super) fn score_needed<'py>(
    theory: &Theory,
    facts: Vec<Triple>,
    also: Vec<Triple>,
    missing: f64,
    limit: usize,
    ask: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = ask.py();
    let options = NeededOptions {
        also,
        missing,
        limit,
        ..NeededOptions::default()
    };
    let mut scoring = Scoring::new(&theory.0, &facts, &options).map_err(raise)?;

    while let Some(triples) = run(py, |monitor| scoring.wanted(&monitor))? {
        let values: PyReadonlyArray1<'_, f64> = ask.call1((triples,))?.extract()?;
        scoring.learn(values.as_slice()?).map_err(raise)?;
    }
    export(py, scoring.beliefs(missing))
}
