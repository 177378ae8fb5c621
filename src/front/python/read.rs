//! Files and data frames, through the readers that the command line uses.

use std::path::PathBuf;

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use super::beliefs::{WideForm, export};
use super::request::Request;
use super::theory::Theory;

use crate::data::io::{self, Frame, Source, ValueType};
use crate::front::request::Named;
use crate::front::request::reading::{Layout, ReadRequest};

#[derive(FromPyObject)]
pub(super) enum Column<'py> {
    /// NaN is an empty cell where the mask says so.
    Numbers(PyReadonlyArray1<'py, f64>, PyReadonlyArray1<'py, bool>),
    Text(Vec<Option<String>>),
}

#[derive(FromPyObject)]
pub(super) enum Given<'py> {
    Path(String),
    /// The index of its relation, if one is named; the number of rows; and the columns, each with
    /// its name and that of its values' type.
    Frame(Option<usize>, u32, Vec<(String, String, Column<'py>)>),
}

#[derive(FromPyObject)]
pub(super) enum Labels {
    File(PathBuf),
    Names(Vec<String>),
}

impl Given<'_> {
    pub fn source(&self) -> PyResult<Source<'_>> {
        let (relation, rows, columns) = match self {
            Self::Path(path) => return Ok(Source::Path(path)),
            Self::Frame(relation, rows, columns) => (*relation, *rows, columns),
        };
        let mut frame = Frame::new("the data frame", rows);
        for (name, type_name, column) in columns {
            match column {
                Column::Numbers(values, empty) => {
                    let cells = values.as_slice()?.iter().zip(empty.as_slice()?);
                    frame.push_numbers(
                        name,
                        cells.map(|(&value, &empty)| (!empty).then_some(value)),
                    );
                }
                Column::Text(cells) => frame.push_text(name, cells.iter().map(Option::as_ref)),
            }
            frame.set_last_type(match type_name.as_str() {
                "str" => ValueType::Text,
                "bool" => ValueType::Boolean,
                "int" => ValueType::Integer,
                "date" => ValueType::Date,
                "datetime" => ValueType::Timestamp,
                _ => ValueType::Other,
            });
        }
        Ok(Source::Frame(Box::new(frame), relation))
    }
}

/// One structure for each value of the column `by`; without it, one.
#[pyfunction]
pub(super) fn read<'py>(
    py: Python<'py>,
    request: &Request,
    theory: &Theory,
    sources: Vec<Given<'py>>,
    labels: Labels,
    by: Option<&str>,
    keep_wide: bool,
) -> PyResult<Vec<(String, Bound<'py, PyAny>)>> {
    let sources = sources
        .iter()
        .map(Given::source)
        .collect::<PyResult<Vec<_>>>()?;
    let structures = request.run(py, |own: ReadRequest, _| {
        let labels = match labels {
            Labels::File(path) => io::read_list(&path, &own.options()?)?,
            Labels::Names(names) => names,
        };
        own.run(
            &theory.0,
            sources,
            Layout {
                labels,
                by,
                keep_wide,
            },
        )
    })?;

    let exported = |(key, beliefs): Named<'_>| {
        let form = beliefs.form.clone().map(WideForm);
        let exported = export(py, beliefs)?;
        exported.setattr("_form", form)?;
        Ok((key, exported))
    };
    structures.into_iter().map(exported).collect()
}
