//! The training loss of a batch of structures, and its gradient.

use std::collections::BTreeMap;

use numpy::IntoPyArray;
use pyo3::prelude::*;
use rayon::prelude::*;

use super::beliefs::Held;
use super::theory::Theory;
use super::work::run;
use crate::{Beliefs, Gradient, GradientOptions};

/// A loss, and by relation its flat derivatives in double precision.
type Found<'py> = (f64, BTreeMap<String, Bound<'py, PyAny>>);

#[pyclass(frozen, module = "congruo._native")]
pub(super) struct Program(crate::Program);

#[pymethods]
impl Program {
    #[new]
    fn new(theory: &Theory, columns: bool, exact: bool) -> Self {
        Self(crate::Program::new(
            &theory.0,
            &GradientOptions {
                columns,
                exact,
                monitor: None,
            },
        ))
    }

    fn run<'py>(
        &self,
        py: Python<'py>,
        batch: Vec<Held<'py>>,
        derivatives: bool,
    ) -> PyResult<Vec<Found<'py>>> {
        let batch = batch
            .iter()
            .map(Held::beliefs)
            .collect::<PyResult<Vec<_>>>()?;
        let found: Vec<Gradient> = run(py, |monitor| {
            let one = |beliefs: &Beliefs<'_>| self.0.evaluate(beliefs, &monitor, derivatives);
            let placed = |(item, beliefs)| match one(beliefs) {
                Err(error) if batch.len() > 1 => Err(error.at(format!("item {item} of the batch"))),
                found => found,
            };
            batch.par_iter().enumerate().map(placed).collect()
        })?;
        let array = |(name, slopes): (String, Vec<f64>)| (name, slopes.into_pyarray(py).into_any());
        Ok(found
            .into_iter()
            .map(|found| (found.loss, found.relations.into_iter().map(array).collect()))
            .collect())
    }
}
