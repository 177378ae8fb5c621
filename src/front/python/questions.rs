//! Questions about a theory alone.

use pyo3::prelude::*;

use super::beliefs::{Held, export};
use super::theory::Theory;
use super::work::{duration, json, run};
use crate::Beliefs;
use crate::entails::EntailsOptions;
use crate::expectations::TestOptions;
use crate::lint::LintOptions;
use crate::models::ModelsOptions;

/// The size of every open sort, and those of single sorts.
type Sizes = (usize, Vec<(String, usize)>);

fn facts(given: Option<Held<'_>>) -> PyResult<Option<Beliefs<'static>>> {
    let Some(given) = given else { return Ok(None) };
    let beliefs = given.beliefs()?;
    let tables = beliefs.tables.iter().map(|(name, table)| (name.clone(), table.owned())).collect();
    Ok(Some(Beliefs { tables, domains: beliefs.domains.clone(), ..Beliefs::new() }))
}

#[pyfunction]
pub(super) fn lint(
    py: Python<'_>,
    theory: &Theory,
    sizes: Sizes,
    given: Option<Held<'_>>,
    budget: f64,
) -> PyResult<String> {
    let ((size, sizes), facts, budget) = (sizes, facts(given)?, duration(budget));
    run(py, |monitor| Ok(json(&crate::lint::lint(&theory.0, &LintOptions { size, sizes, facts, budget, monitor })?)))
}

/// The report, and the counterexample if there is one.
#[pyfunction]
pub(super) fn entails<'py>(
    py: Python<'py>,
    theory: &Theory,
    claim: &Theory,
    size: usize,
    equivalent: bool,
    given: Option<Held<'py>>,
    budget: f64,
) -> PyResult<(String, Option<Bound<'py, PyAny>>)> {
    let (facts, budget) = (facts(given)?, duration(budget));
    let found = run(py, |monitor| {
        crate::entails::entails(&theory.0, &claim.0, &EntailsOptions { size, equivalent, facts, budget, monitor })
    })?;
    Ok((json(&found), found.counterexample.map(|example| export(py, example.world.beliefs)).transpose()?))
}

/// The report, and the models that were drawn.
#[pyfunction]
pub(super) fn models<'py>(
    py: Python<'py>,
    theory: &Theory,
    sizes: Sizes,
    given: Option<Held<'py>>,
    draw: usize,
    seed: u64,
    budget: f64,
) -> PyResult<(String, Vec<Bound<'py, PyAny>>)> {
    let ((size, sizes), facts, budget) = (sizes, facts(given)?, duration(budget));
    let found = run(py, |monitor| {
        crate::models::models(&theory.0, &ModelsOptions { size, sizes, facts, draw, seed, budget, monitor })
    })?;
    Ok((json(&found), found.drawn.into_iter().map(|model| export(py, model.beliefs)).collect::<PyResult<_>>()?))
}

#[pyfunction]
pub(super) fn test(py: Python<'_>, theory: &Theory, filter: String, budget: f64) -> PyResult<String> {
    run(py, |monitor| {
        Ok(json(&crate::expectations::test(&theory.0, &TestOptions { filter, budget: duration(budget), monitor })?))
    })
}
