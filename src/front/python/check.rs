//! `check`, whole or in shards, and `compare`.

use std::path::{Path, PathBuf};

use pyo3::prelude::*;

use super::beliefs::Held;
use super::theory::Theory;
use super::work::{Watcher, json, run};
use crate::data::io::write_atomically;
use crate::front::ci::{Findings, Reports};
use crate::front::page::{self, Pictures};
use crate::gate::Limits;
use crate::tasks::compare::Contest;
use crate::{Check, CheckOptions, Result, Shard};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(super) struct Scoring {
    columns: bool,
    sample: Option<u64>,
    seed: u64,
    worst: usize,
    unavoidable: Option<bool>,
    baseline: bool,
    limit: f64,
    cluster: Option<String>,
    pub gate: Gating,
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(super) struct Gating {
    epsilon: Option<f64>,
    max_violations: Option<u64>,
    max_broken: Option<f64>,
    min_coverage: Option<f64>,
    strict: bool,
    junit: Option<PathBuf>,
    markdown: Option<PathBuf>,
    /// What the reports call the theory.
    pub title: String,
}

impl Gating {
    pub fn limits(&self) -> Limits {
        let Self { epsilon, max_violations, max_broken, min_coverage, strict, .. } = *self;
        Limits { epsilon, max_violations, max_broken, min_coverage, strict }
    }

    /// Writes the reports that were asked for, of the result or of its error.
    pub fn report<T>(&self, result: Result<T>, findings: impl Fn(&T) -> Findings<'_>) -> Result<T> {
        let reports = Reports { junit: self.junit.clone(), markdown: self.markdown.clone() };
        reports
            .noting(&self.title, result.and_then(|found| reports.write(&self.title, &findings(&found)).and(Ok(found))))
    }

    pub fn report_check(&self, result: Result<Check>) -> Result<Check> {
        self.report(result, |check| Findings::of(check.gate.as_ref(), [("", check)]))
    }
}

impl Scoring {
    pub fn options(&self, monitor: Watcher) -> CheckOptions {
        let Self { columns, sample, seed, worst, unavoidable, baseline, limit, .. } = *self;
        CheckOptions {
            columns,
            sample,
            seed,
            witnesses: worst,
            unavoidable,
            baseline,
            limit,
            cluster: self.cluster.clone(),
            limits: self.gate.limits(),
            monitor,
        }
    }
}

/// Where to write a page, and what it calls the theory.
type Page = Option<(PathBuf, String)>;

pub(super) fn write(path: &Path, page: &str) -> Result<()> {
    write_atomically(path, |file| file.write_all(page.as_bytes()))
}

#[pyfunction]
pub(super) fn check(py: Python<'_>, theory: &Theory, data: Held<'_>, scoring: Scoring, html: Page) -> PyResult<String> {
    let beliefs = data.beliefs()?;
    run(py, |monitor| {
        let options = scoring.options(monitor);
        let check = scoring.gate.report_check(crate::check(&theory.0, &beliefs, &options))?;
        if let Some((path, title)) = &html {
            write(path, &page::check(title, &check, &Pictures::new(&theory.0, &beliefs, &check, &options)?))?;
        }
        Ok(json(&check))
    })
}

#[pyfunction]
pub(super) fn check_shard(
    py: Python<'_>,
    theory: &Theory,
    data: Held<'_>,
    scoring: Scoring,
    index: u64,
    count: u64,
) -> PyResult<String> {
    let beliefs = data.beliefs()?;
    run(py, |monitor| Ok(crate::check_shard(&theory.0, &beliefs, &scoring.options(monitor), index, count)?.to_json()))
}

#[pyfunction]
pub(super) fn merge(py: Python<'_>, shards: Vec<String>, gate: Gating) -> PyResult<String> {
    run(py, |_| {
        let shards = shards.iter().map(|text| Shard::from_json(text)).collect::<Result<Vec<_>>>()?;
        Ok(json(&gate.report_check(crate::merge(shards).and_then(|check| check.gated(&gate.limits())))?))
    })
}

#[pyfunction]
pub(super) fn compare(
    py: Python<'_>,
    theory: &Theory,
    models: Vec<(String, Held<'_>)>,
    scoring: Scoring,
    tolerance: f64,
    html: Page,
) -> PyResult<String> {
    let models = models.iter().map(|(name, held)| Ok((name, held.beliefs()?))).collect::<PyResult<Vec<_>>>()?;
    run(py, |monitor| {
        let options = scoring.options(monitor);
        let mut contest = Contest::new(&theory.0, &options, tolerance);
        let mut pictures = Vec::new();
        for (name, beliefs) in models {
            contest.enter(name.clone(), beliefs, |beliefs, check| {
                if html.is_some() {
                    pictures.push(Pictures::new(&theory.0, beliefs, check, &options)?);
                }
                Ok(())
            })?;
        }
        let comparison = scoring
            .gate
            .report(contest.finish(), |found| Findings::of_several(Some(&found.gate), &found.models, &found.checks))?;
        if let Some((path, title)) = &html {
            write(path, &page::comparison(title, &comparison, &pictures))?;
        }
        Ok(json(&comparison))
    })
}
