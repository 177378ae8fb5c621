//! A sampled check of decoders that answer in batches.

use std::collections::BTreeMap;

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;

use super::beliefs::Held;
use super::check::Scoring;
use super::theory::Theory;
use super::work::{json, raise, run};
use crate::data::structure::Recorder;
use crate::{Check, Scale};

/// `ask(relation, offsets)` gives the numbers of those atoms. `shapes` has the relations that it answers for.
#[pyfunction]
pub(super) fn check_lazily(
    theory: &Theory,
    data: Held<'_>,
    scoring: Scoring,
    shapes: BTreeMap<String, Vec<usize>>,
    logits: bool,
    ask: &Bound<'_, PyAny>,
) -> PyResult<String> {
    let (py, theory, scale) = (ask.py(), &theory.0, if logits { Scale::Logit } else { Scale::Probability });
    let mut recorder = Recorder::new(theory, data.beliefs()?, shapes, scale).map_err(raise)?;
    loop {
        let mut check = run(py, |monitor| Check::ungated(theory, &recorder, &scoring.options(monitor)))?;
        let wanted = recorder.wanted().map_err(raise)?;
        if wanted.is_empty() {
            check.notes.extend(recorder.stored.notes);
            return run(py, |_| Ok(json(&scoring.gate.report_check(check.gated(&scoring.gate.limits()))?)));
        }
        for (name, offsets) in wanted {
            let values: PyReadonlyArray1<'_, f64> = ask.call1((&name, offsets.clone().into_pyarray(py)))?.extract()?;
            recorder.learn(&name, offsets.into_iter().zip(values.as_slice()?.iter().copied()));
        }
    }
}
