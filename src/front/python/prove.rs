//! `prove`, whose decoders may be Python functions.

use std::path::PathBuf;
use std::sync::Arc;

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;

use super::request::Request;
use super::theory::Theory;
use super::work::{Caller, json, raise, run_with_caller};
use crate::Result;
use crate::front::request::decoder::DecoderFile;
use crate::front::request::prove::ProveRequest;
use crate::onnx::{Embeddings, Tuples};
use crate::prove::{Callable, Callables};

/// A `Function` of `python/congruo/_functions.py`.
struct Function {
    object: Arc<Py<PyAny>>,
    widths: Vec<usize>,
    obstacle: String,
    caller: Caller,
}

impl Function {
    /// Calls a method with each argument's points, flat, and with their number.
    fn call(&self, method: &'static str, tuples: &Tuples) -> Result<Option<Vec<f64>>> {
        let matrices = Vec::from_iter(tuples.arguments().map(|(matrix, _)| matrix.to_vec()));
        let count = tuples.len();
        let object = self.object.clone();
        self.caller.ask(move |py| {
            let arrays = Vec::from_iter(matrices.into_iter().map(|matrix| matrix.into_pyarray(py)));
            let answer = object.bind(py).call_method1(method, (arrays, count))?;
            let numbers: Option<PyReadonlyArray1<'_, f64>> = answer.extract()?;
            Ok(numbers.map(|numbers| numbers.as_array().to_vec()))
        })
    }
}

impl Callable for Function {
    fn width(&self, argument: usize) -> usize {
        self.widths[argument]
    }

    fn obstacle(&self) -> &str {
        &self.obstacle
    }

    fn run(&self, tuples: &Tuples) -> Result<Vec<f64>> {
        self.call("run", tuples).map(Option::unwrap_or_default)
    }

    fn gradient(&self, tuple: &Tuples) -> Result<Option<Vec<f64>>> {
        self.call("gradient", tuple)
    }
}

/// Each file may name its relation. Each function comes after its relation, and before its
/// arguments' widths and why it has no bounds. `sorts` has each sort's embeddings, flat, with their
/// width.
#[pyfunction]
pub(super) fn prove(
    py: Python<'_>,
    request: &Request,
    theory: &Theory,
    files: Vec<(Option<String>, PathBuf)>,
    functions: Vec<(String, Py<PyAny>, Vec<usize>, String)>,
    sorts: Vec<(String, PyReadonlyArray1<'_, f32>, usize)>,
) -> PyResult<String> {
    let files = Vec::from_iter(
        files
            .into_iter()
            .map(|(relation, path)| DecoderFile { relation, path }),
    );
    let mut embeddings: Option<Embeddings> = None;
    for (sort, values, width) in sorts {
        let rows = Embeddings::new(values.as_slice()?.to_vec(), width).map_err(raise)?;
        embeddings = Some(embeddings.unwrap_or_default().with_sort(&sort, rows));
    }

    run_with_caller(py, |monitor, caller| {
        let mut callables = Callables::new();
        for (relation, object, widths, obstacle) in functions {
            let function = Function {
                object: Arc::new(object),
                widths,
                obstacle,
                caller: caller.clone(),
            };
            callables.insert(relation, Box::new(function));
        }
        let own: ProveRequest = request.options();
        Ok(json(&own.run(
            &theory.0,
            &files,
            &callables,
            embeddings,
            &request.context(monitor),
        )?))
    })
}
