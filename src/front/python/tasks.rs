//! A function for each task. It hands a request its theory and data, and gives the report as JSON.

use std::path::PathBuf;

use pyo3::prelude::*;

use super::beliefs::{Held, export};
use super::read::Given;
use super::request::Request;
use super::theory::Theory;
use super::work::json;
use crate::data::io::{Revised, Source};
use crate::front::request::audit::AuditRequest;
use crate::front::request::check::{CheckRequest, ExplainRequest};
use crate::front::request::compare::CompareRequest;
use crate::front::request::questions::{EntailsRequest, LintRequest, ModelsRequest, TestRequest};
use crate::front::request::repair::{RepairRequest, Revises, Revision, Structures};
use crate::front::request::rules::{ImportRequest, SuggestRequest};
use crate::front::request::weight::{CoherenceRequest, WeightRequest};
use crate::front::request::{Context, Named};
use crate::{Beliefs, Result, Shard};

/// A report, and the beliefs that come with it.
type WithBeliefs<'py> = (String, Bound<'py, PyAny>);

fn named<'a>(all: &'a [(String, Held<'_>)]) -> PyResult<Vec<Named<'a>>> {
    all.iter()
        .map(|(name, held)| Ok((name.clone(), held.beliefs()?)))
        .collect()
}

fn sources<'a>(given: &'a [Given<'_>]) -> PyResult<Vec<Source<'a>>> {
    given.iter().map(Given::source).collect()
}

fn facts(given: Option<Held<'_>>) -> PyResult<Option<Beliefs<'static>>> {
    let Some(given) = given else { return Ok(None) };
    let beliefs = given.beliefs()?;
    let tables = beliefs
        .tables
        .iter()
        .map(|(name, table)| (name.clone(), table.owned()))
        .collect();
    Ok(Some(Beliefs {
        tables,
        domains: beliefs.domains,
        files: beliefs.files,
        ..Beliefs::new()
    }))
}

#[pyfunction]
pub(super) fn check(
    py: Python<'_>,
    request: &Request,
    theory: &Theory,
    data: Held<'_>,
) -> PyResult<String> {
    let beliefs = data.beliefs()?;
    request.run(py, |own: CheckRequest, context| {
        Ok(json(&own.run(&theory.0, &beliefs, context)?))
    })
}

#[pyfunction]
pub(super) fn check_shard(
    py: Python<'_>,
    request: &Request,
    theory: &Theory,
    data: Held<'_>,
    index: u64,
    count: u64,
) -> PyResult<String> {
    let beliefs = data.beliefs()?;
    request.run(py, |own: CheckRequest, context| {
        Ok(own
            .shard(&theory.0, &beliefs, index, count, context)?
            .to_json())
    })
}

#[pyfunction]
pub(super) fn merge(py: Python<'_>, request: &Request, shards: Vec<String>) -> PyResult<String> {
    request.run(py, |own: CheckRequest, context| {
        let shards: Vec<Shard> = shards
            .iter()
            .map(|text| Shard::from_json(text))
            .collect::<Result<_>>()?;
        Ok(json(&own.conclude(crate::merge(shards)?, context)?))
    })
}

#[pyfunction]
pub(super) fn explain(
    py: Python<'_>,
    request: &Request,
    theory: &Theory,
    data: Held<'_>,
) -> PyResult<String> {
    let beliefs = data.beliefs()?;
    request.run(py, |own: ExplainRequest, context| {
        Ok(json(&own.run(&theory.0, &beliefs, context)?))
    })
}

#[pyfunction]
pub(super) fn compare(
    py: Python<'_>,
    request: &Request,
    theory: &Theory,
    models: Vec<(String, Held<'_>)>,
) -> PyResult<String> {
    let models = named(&models)?.into_iter().map(Ok);
    request.run(py, |own: CompareRequest, context| {
        Ok(json(&own.run(&theory.0, models, context)?))
    })
}

#[pyfunction]
pub(super) fn weight(
    py: Python<'_>,
    request: &Request,
    theory: &Theory,
    data: Held<'_>,
) -> PyResult<String> {
    let beliefs = data.beliefs()?;
    request.run(py, |own: WeightRequest, context| {
        Ok(json(&own.run(&theory.0, &beliefs, context)?))
    })
}

#[pyfunction]
pub(super) fn coherence(
    py: Python<'_>,
    request: &Request,
    theory: &Theory,
    domains: Vec<(String, Held<'_>)>,
) -> PyResult<String> {
    let domains = named(&domains)?;
    request.run(py, |own: CoherenceRequest, context| {
        Ok(json(&own.run(&theory.0, &domains, context)?))
    })
}

/// Does one kind of repair on a single structure.
fn revise<'py, T: Revises + serde::Serialize + Send>(
    py: Python<'py>,
    request: &Request,
    data: &Held<'py>,
    work: impl FnOnce(RepairRequest, &Structures<'_>, &Context) -> Result<Revision<T>> + Send,
) -> PyResult<WithBeliefs<'py>> {
    let parts = [(String::new(), data.beliefs()?)];
    let structures = Structures {
        by: None,
        parts: &parts,
    };
    let (_, found) = request
        .run(py, |own, context| work(own, &structures, context))?
        .parts
        .swap_remove(0);
    Ok((json(&found), export(py, found.revised().beliefs().clone())?))
}

#[pyfunction]
pub(super) fn repair<'py>(
    py: Python<'py>,
    request: &Request,
    theory: &Theory,
    data: Held<'py>,
) -> PyResult<WithBeliefs<'py>> {
    revise(py, request, &data, |own, data, context| {
        own.repair(&theory.0, data, &request.options(), usize::MAX, context)
    })
}

#[pyfunction]
pub(super) fn project<'py>(
    py: Python<'py>,
    request: &Request,
    theory: &Theory,
    data: Held<'py>,
) -> PyResult<WithBeliefs<'py>> {
    revise(py, request, &data, |own, data, context| {
        own.project(&theory.0, data, &request.options(), context)
    })
}

#[pyfunction]
pub(super) fn posterior<'py>(
    py: Python<'py>,
    request: &Request,
    theory: &Theory,
    data: Held<'py>,
) -> PyResult<WithBeliefs<'py>> {
    revise(py, request, &data, |own, data, context| {
        own.condition(
            &theory.0,
            data,
            &request.options(),
            own.out.as_deref(),
            context,
        )
    })
}

#[pyfunction]
pub(super) fn condition<'py>(
    py: Python<'py>,
    request: &Request,
    theory: &Theory,
    data: Held<'py>,
) -> PyResult<Bound<'py, PyAny>> {
    let beliefs = data.beliefs()?;
    let revised = request.run(py, |own: RepairRequest, context| {
        own.condition_exactly(&theory.0, &beliefs, context)
    })?;
    export(py, revised.beliefs)
}

#[pyfunction]
pub(super) fn lint(
    py: Python<'_>,
    request: &Request,
    theory: &Theory,
    given: Option<Held<'_>>,
) -> PyResult<String> {
    let facts = facts(given)?;
    request.run(py, |own: LintRequest, context| {
        Ok(json(&own.run(&theory.0, facts, context)?))
    })
}

/// The report, and the counterexample if there is one.
#[pyfunction]
pub(super) fn entails<'py>(
    py: Python<'py>,
    request: &Request,
    theory: &Theory,
    claim: &Theory,
    given: Option<Held<'py>>,
) -> PyResult<(String, Option<Bound<'py, PyAny>>)> {
    let facts = facts(given)?;
    let found = request.run(py, |own: EntailsRequest, context| {
        own.run(&theory.0, &claim.0, facts, context)
    })?;
    Ok((
        json(&found),
        found
            .counterexample
            .map(|example| export(py, example.world.beliefs))
            .transpose()?,
    ))
}

/// The report, and the solutions that were drawn.
#[pyfunction]
pub(super) fn models<'py>(
    py: Python<'py>,
    request: &Request,
    theory: &Theory,
    given: Option<Held<'py>>,
) -> PyResult<(String, Vec<Bound<'py, PyAny>>)> {
    let facts = facts(given)?;
    let found = request.run(py, |own: ModelsRequest, context| {
        own.run(&theory.0, facts, context)
    })?;
    let report = json(&found);
    let drawn = found
        .drawn
        .into_iter()
        .map(|Revised { beliefs, .. }| export(py, beliefs));
    Ok((report, drawn.collect::<PyResult<_>>()?))
}

#[pyfunction]
pub(super) fn test(py: Python<'_>, request: &Request, theory: &Theory) -> PyResult<String> {
    request.run(py, |own: TestRequest, context| {
        Ok(json(&own.run(&theory.0, context)?))
    })
}

#[pyfunction]
pub(super) fn audit(py: Python<'_>, request: &Request, logs: Vec<Given<'_>>) -> PyResult<String> {
    let logs = sources(&logs)?;
    request.run(py, |own: AuditRequest, context| {
        Ok(json(&own.run(logs, context)?))
    })
}

#[pyfunction]
pub(super) fn import_theory(
    py: Python<'_>,
    request: &Request,
    path: PathBuf,
    data: Vec<Given<'_>>,
) -> PyResult<String> {
    let data = sources(&data)?;
    request.run(py, |own: ImportRequest, _| Ok(json(&own.run(&path, data)?)))
}

#[pyfunction]
pub(super) fn suggest(
    py: Python<'_>,
    request: &Request,
    facts: Vec<Given<'_>>,
) -> PyResult<String> {
    let facts = sources(&facts)?;
    request.run(py, |own: SuggestRequest, context| {
        Ok(json(&own.run(facts, context)?))
    })
}
