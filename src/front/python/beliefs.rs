//! `congruo.Beliefs`, which keeps its numbers in NumPy arrays, to and from the engine's.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::{IntoPyObjectExt, exceptions::PyValueError};

use crate::data::io::KeptTable;
use crate::data::structure::{Domain, Sparse, Store, Table, cells};
use crate::{Beliefs, Missing, Scale, Values};

/// A flat array, borrowed from Python.
#[derive(FromPyObject)]
pub(super) enum Numbers<'py> {
    Single(PyReadonlyArray1<'py, f32>),
    Double(PyReadonlyArray1<'py, f64>),
}

impl Numbers<'_> {
    pub fn values(&self) -> PyResult<Values<'_>> {
        Ok(match self {
            Self::Single(array) => array.as_slice()?.into(),
            Self::Double(array) => array.as_slice()?.into(),
        })
    }
}

#[derive(FromPyObject, IntoPyObject)]
enum Objects {
    Numbered(usize),
    Named(Vec<String>),
}

#[derive(FromPyObject)]
struct HeldTable<'py> {
    shape: Vec<usize>,
    values: Numbers<'py>,
    /// None if every atom is listed.
    offsets: Option<PyReadonlyArray1<'py, u64>>,
    logits: bool,
    origin: String,
}

/// The wide table that some beliefs were read from, kept for a repair to write again.
#[pyclass(frozen, module = "congruo._native")]
pub(super) struct WideForm(pub Arc<KeptTable>);

/// A `congruo.Beliefs`, whose arrays stay borrowed for as long as this lives.
#[derive(FromPyObject)]
pub(super) struct Held<'py> {
    #[pyo3(attribute("_tables"))]
    tables: BTreeMap<String, HeldTable<'py>>,
    objects: BTreeMap<String, Objects>,
    /// NaN stands for `skip`.
    #[pyo3(attribute("_missing"))]
    missing: Option<f64>,
    #[pyo3(attribute("_missing_for"))]
    missing_for: BTreeMap<String, f64>,
    #[pyo3(attribute("_unused"))]
    unused: Vec<String>,
    #[pyo3(attribute("_unmapped"))]
    unmapped: Vec<String>,
    #[pyo3(attribute("_mirrored"))]
    mirrored: BTreeMap<String, PyReadonlyArray1<'py, u64>>,
    #[pyo3(attribute("_states_scale"))]
    states_scale: bool,
    #[pyo3(attribute("_files"))]
    files: Vec<std::path::PathBuf>,
    #[pyo3(attribute("_form"))]
    form: Option<Bound<'py, WideForm>>,
    #[pyo3(attribute("_clamp"))]
    clamp: Option<f64>,
    notes: Vec<String>,
}

fn missing(code: Option<f64>) -> Missing {
    code.map_or(Missing::Error, |p| {
        if p.is_nan() {
            Missing::Skip
        } else {
            Missing::Probability(p)
        }
    })
}

impl HeldTable<'_> {
    fn table(&self) -> PyResult<Table<'_>> {
        let values = self.values.values()?;
        let store = match &self.offsets {
            None => Store::Dense(values),
            Some(offsets) => {
                let offsets = offsets.as_slice()?;
                let inside = offsets
                    .last()
                    .is_none_or(|&last| cells(&self.shape).is_some_and(|cells| last < cells));
                if !(inside && offsets.len() == values.len() && offsets.is_sorted_by(|a, b| a < b))
                {
                    return Err(PyValueError::new_err("the list of atoms is damaged"));
                }
                let values = match values {
                    Values::F64(values) => values.into_owned(),
                    Values::F32(values) => values.iter().map(|&value| value.into()).collect(),
                };
                Store::Sparse(Cow::Owned(Sparse::new(
                    &self.shape,
                    offsets.to_vec(),
                    values,
                )))
            }
        };
        let scale = if self.logits {
            Scale::Logit
        } else {
            Scale::Probability
        };
        Ok(Table {
            origin: self.origin.clone(),
            ..Table::new(self.shape.clone(), store, scale)
        })
    }
}

impl Held<'_> {
    pub fn beliefs(&self) -> PyResult<Beliefs<'_>> {
        let domain = |objects: &Objects| match objects {
            Objects::Numbered(size) => Domain::Numbered(*size),
            Objects::Named(names) => Domain::Named(names.clone()),
        };
        let tables = self
            .tables
            .iter()
            .map(|(name, held)| Ok((name.clone(), held.table()?)));
        Ok(Beliefs {
            domains: self
                .objects
                .iter()
                .map(|(sort, objects)| (sort.clone(), domain(objects)))
                .collect(),
            tables: tables.collect::<PyResult<_>>()?,
            missing: missing(self.missing),
            missing_for: self
                .missing_for
                .iter()
                .map(|(name, &code)| (name.clone(), missing(Some(code))))
                .collect(),
            unused: self.unused.clone(),
            unmapped: self.unmapped.clone(),
            mirrored: self
                .mirrored
                .iter()
                .map(|(name, copies)| (name.clone(), copies.as_array().to_vec()))
                .collect(),
            states_scale: self.states_scale,
            files: self.files.clone(),
            clamp: self.clamp,
            notes: self.notes.clone(),
            form: self.form.as_ref().map(|form| form.get().0.clone()),
        })
    }
}

fn export_table<'py>(
    module: &Bound<'py, PyModule>,
    table: Table<'_>,
) -> PyResult<Bound<'py, PyAny>> {
    let py = module.py();
    let (values, offsets) = match table.store {
        Store::Dense(Values::F32(values)) => {
            (values.into_owned().into_pyarray(py).into_any(), None)
        }
        Store::Dense(Values::F64(values)) => {
            (values.into_owned().into_pyarray(py).into_any(), None)
        }
        Store::Sparse(sparse) => {
            let Sparse {
                offsets, values, ..
            } = sparse.into_owned();
            (
                values.into_pyarray(py).into_any(),
                Some(offsets.into_pyarray(py)),
            )
        }
        Store::Lazy(..) | Store::Computed(_) => unreachable!("only an instance has such tables"),
    };

    let is_logits = table.scale == Scale::Logit;
    module.call_method1(
        "Table",
        (table.shape, values, offsets, is_logits, table.origin),
    )
}

/// Hands the engine's beliefs over to Python.
pub(super) fn export<'py>(py: Python<'py>, beliefs: Beliefs<'_>) -> PyResult<Bound<'py, PyAny>> {
    let module = py.import("congruo._beliefs")?;
    let mut tables = BTreeMap::new();
    for (name, table) in beliefs.tables {
        tables.insert(name, export_table(&module, table)?);
    }

    let objects = |(sort, domain)| match domain {
        Domain::Numbered(size) => (sort, Objects::Numbered(size)),
        Domain::Named(names) => (sort, Objects::Named(names)),
    };
    let objects: BTreeMap<String, Objects> = beliefs.domains.into_iter().map(objects).collect();
    let code = |missing| match missing {
        Missing::Error => None,
        Missing::Skip => Some(f64::NAN),
        Missing::Probability(probability) => Some(probability),
    };
    let missing_for: BTreeMap<_, _> = beliefs
        .missing_for
        .into_iter()
        .map(|(name, missing)| (name, code(missing)))
        .collect();
    let exported = module.call_method1(
        "Beliefs",
        (
            tables,
            objects.into_bound_py_any(py)?,
            code(beliefs.missing),
            beliefs.clamp,
            beliefs.notes,
        ),
    )?;
    exported.setattr("_missing_for", missing_for)?;
    let mirrored: BTreeMap<_, _> = beliefs
        .mirrored
        .into_iter()
        .map(|(name, copies)| (name, copies.into_pyarray(py)))
        .collect();
    exported.setattr("_mirrored", mirrored)?;
    exported.setattr("_states_scale", beliefs.states_scale)?;
    exported.setattr("_files", beliefs.files)?;
    exported.setattr("_unused", beliefs.unused)?;
    exported.setattr("_unmapped", beliefs.unmapped)?;
    Ok(exported)
}
