//! The training loss of a batch of structures, and its gradient.

use std::collections::BTreeMap;

use numpy::IntoPyArray;
use pyo3::prelude::*;
use rayon::prelude::*;

use super::beliefs::Held;
use super::theory::Theory;
use super::work::run;
use crate::{Beliefs, CheckOptions, Gradient, GradientOptions};

/// A loss, and by relation its flat derivatives in double precision.
type Found<'py> = (f64, BTreeMap<String, Bound<'py, PyAny>>);

#[pyfunction]
pub(super) fn loss<'py>(
    py: Python<'py>,
    theory: &Theory,
    batch: Vec<Held<'py>>,
    columns: bool,
    derivatives: bool,
) -> PyResult<Vec<Found<'py>>> {
    let batch = batch.iter().map(Held::beliefs).collect::<PyResult<Vec<_>>>()?;
    let found: Vec<Gradient> = run(py, |monitor| {
        let one = |beliefs: &Beliefs<'_>| {
            let monitor = monitor.clone();
            if derivatives {
                return crate::gradient(&theory.0, beliefs, &GradientOptions { columns, monitor });
            }
            let bare =
                CheckOptions { witnesses: 0, unavoidable: Some(false), limit: f64::INFINITY, ..Default::default() };
            let check = crate::check(&theory.0, beliefs, &CheckOptions { columns, monitor, ..bare })?;
            Ok(Gradient { loss: check.loss, relations: BTreeMap::new() })
        };
        let placed = |(item, beliefs)| match one(beliefs) {
            Err(error) if batch.len() > 1 => Err(error.at(format!("item {item} of the batch"))),
            found => found,
        };
        batch.par_iter().enumerate().map(placed).collect()
    })?;
    let array = |(name, slopes): (String, Vec<f64>)| (name, slopes.into_pyarray(py).into_any());
    Ok(found.into_iter().map(|found| (found.loss, found.relations.into_iter().map(array).collect())).collect())
}
