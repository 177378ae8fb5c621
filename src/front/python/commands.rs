//! The other commands, each as a function that gives JSON.

use std::path::PathBuf;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::beliefs::{Held, export};
use super::check::{Gating, Scoring};
use super::theory::Theory;
use super::work::{duration, json, run};
use crate::SoftStructure;
use crate::front::ci::Findings;
use crate::tasks::explain::ExplainOptions;

use crate::data::io::Format;
use crate::tasks::regions::{self, RegionOptions};
use crate::tasks::repair::RepairOptions;
use crate::tasks::weight::{CoherenceOptions, WeightOptions};

#[pyfunction]
pub(super) fn explain(
    py: Python<'_>,
    theory: &Theory,
    data: Held<'_>,
    object: Option<String>,
    top: usize,
    limit: f64,
) -> PyResult<String> {
    let beliefs = data.beliefs()?;
    run(py, |monitor| {
        Ok(json(&crate::tasks::explain::explain(&theory.0, &beliefs, &ExplainOptions { object, top, limit, monitor })?))
    })
}

#[pyfunction]
pub(super) fn weight(
    py: Python<'_>,
    theory: &Theory,
    data: Held<'_>,
    budget: f64,
    epsilon: Option<f64>,
    seed: u64,
    gate: Gating,
) -> PyResult<String> {
    let (beliefs, budget) = (data.beliefs()?, duration(budget));
    run(py, |monitor| {
        let options = WeightOptions { budget, epsilon, limits: gate.limits(), seed, monitor };
        Ok(json(
            &gate.report(crate::tasks::weight::weight(&theory.0, &beliefs, &options), |found| {
                Findings::of_weight(found)
            })?,
        ))
    })
}

#[pyfunction]
pub(super) fn coherence(
    py: Python<'_>,
    theory: &Theory,
    structures: Vec<(String, Held<'_>)>,
    scoring: Scoring,
    budget: f64,
    epsilon: Option<f64>,
) -> PyResult<String> {
    let all =
        structures.iter().map(|(name, held)| Ok((name.as_str(), held.beliefs()?))).collect::<PyResult<Vec<_>>>()?;
    run(py, |monitor| {
        let structures: Vec<_> = all.iter().map(|(name, beliefs)| (*name, beliefs as &dyn SoftStructure)).collect();
        let check = scoring.options(monitor.clone());
        let weight =
            WeightOptions { budget: duration(budget), epsilon, limits: check.limits, seed: check.seed, monitor };
        let found = crate::tasks::weight::coherence(&theory.0, &structures, &CoherenceOptions { check, weight });
        Ok(json(
            &scoring
                .gate
                .report(found, |found| Findings::of_several(found.gate.as_ref(), &found.names, &found.structures))?,
        ))
    })
}

/// The report, and the repaired world.
#[pyfunction]
pub(super) fn repair<'py>(
    py: Python<'py>,
    theory: &Theory,
    data: Held<'py>,
    budget: f64,
    out: Option<PathBuf>,
) -> PyResult<(String, Bound<'py, PyAny>)> {
    let beliefs = data.beliefs()?;
    let repaired = run(py, |monitor| {
        out.as_deref().map(Format::of).transpose()?;
        let repaired = crate::tasks::repair::repair(
            &theory.0,
            &beliefs,
            &RepairOptions { budget: duration(budget), monitor, ..RepairOptions::default() },
        )?;
        out.as_ref().map(|path| repaired.world.save(path)).transpose()?;
        Ok(repaired)
    })?;
    Ok((json(&repaired), export(py, repaired.world.beliefs().clone())?))
}

#[pyfunction]
pub(super) fn condition<'py>(
    py: Python<'py>,
    theory: &Theory,
    data: Held<'py>,
    budget: f64,
) -> PyResult<Bound<'py, PyAny>> {
    let (beliefs, budget) = (data.beliefs()?, duration(budget));
    let revised = run(py, |monitor| {
        crate::tasks::repair::condition(
            &theory.0,
            &beliefs,
            &RepairOptions { budget, monitor, ..RepairOptions::default() },
        )
    })?;
    export(py, revised.beliefs().clone())
}

/// The report, and the coherent beliefs.
#[pyfunction]
pub(super) fn project<'py>(
    py: Python<'py>,
    theory: &Theory,
    data: Held<'py>,
    budget: f64,
    pinned: Vec<String>,
    out: Option<PathBuf>,
) -> PyResult<(String, Bound<'py, PyAny>)> {
    let (beliefs, budget) = (data.beliefs()?, duration(budget));
    let found = run(py, |monitor| {
        out.as_deref().map(Format::of).transpose()?;
        let found = crate::repair::project(&theory.0, &beliefs, &RepairOptions { budget, pinned, seed: 0, monitor })?;
        out.as_ref().map(|path| found.revised.save(path)).transpose().map(|_| found)
    })?;
    Ok((json(&found), export(py, found.revised.beliefs)?))
}

/// The report, and the conditioned beliefs.
#[pyfunction]
pub(super) fn posterior<'py>(
    py: Python<'py>,
    theory: &Theory,
    data: Held<'py>,
    budget: f64,
    seed: u64,
) -> PyResult<(String, Bound<'py, PyAny>)> {
    let (beliefs, budget) = (data.beliefs()?, duration(budget));
    let found = run(py, |monitor| {
        crate::repair::posterior(&theory.0, &beliefs, &RepairOptions { budget, pinned: Vec::new(), seed, monitor })
    })?;
    Ok((json(&found), export(py, found.revised.beliefs)?))
}

/// The points, one after another.
#[pyfunction]
pub(super) fn region<'py>(
    embeddings: PyReadonlyArray1<'py, f64>,
    width: usize,
    name: &str,
    points: usize,
    reach: f64,
    seed: u64,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let (py, values) = (embeddings.py(), embeddings.as_slice()?);
    let drawn =
        run(py, |_| regions::sample(values, width, &RegionOptions { region: name.parse()?, points, reach, seed }))?;
    Ok(PyArray1::from_slice(py, drawn.values()))
}
