//! ONNX decoders, and the points that decoders are tried on.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use rayon::prelude::*;

use super::request::Request;
use super::theory::Theory;
use super::work::{raise, run};
use crate::front::request::decoder::{self, DecoderFile, RegionArgs};
use crate::onnx::{Decoder, Runner, Tuples, lone_thread};
use crate::regions;

type Floats<'py> = PyReadonlyArray1<'py, f32>;

#[pyclass(frozen, module = "congruo._native")]
pub(super) struct Onnx(Decoder);

#[pymethods]
impl Onnx {
    /// Each file, with the relation that its only output stands for unless its outputs are named.
    #[new]
    fn new(py: Python<'_>, files: Vec<(Option<String>, PathBuf)>) -> PyResult<Self> {
        let files: Vec<_> = files
            .into_iter()
            .map(|(relation, path)| DecoderFile { relation, path })
            .collect();
        run(py, |_| decoder::load(&files)).map(Self)
    }

    fn outputs(&self) -> Vec<String> {
        self.0
            .outputs
            .iter()
            .map(|output| output.relation.clone())
            .collect()
    }

    /// The numbers of `count` atoms of the relation at this place in the theory. Each argument is
    /// flat, a row to an atom.
    fn run<'py>(
        &self,
        theory: &Theory,
        relation: usize,
        arguments: Vec<Floats<'py>>,
        count: usize,
        py: Python<'py>,
    ) -> PyResult<Bound<'py, PyArray1<f32>>> {
        let output = self
            .0
            .output(&theory.0.relations()[relation])
            .map_err(raise)?;
        let matrices = arguments
            .iter()
            .map(|rows| rows.as_slice().map(<[f32]>::to_vec))
            .collect::<Result<_, _>>()?;
        let tuples = Tuples::new(matrices, count);

        let pieces = run(py, |_| {
            let runner = Runner::new(
                &output.file,
                &[output.place],
                tuples.select(Runner::sample_places(count)),
            )?;
            let share = count.div_ceil(rayon::current_num_threads());
            let piece = |first: usize| {
                runner.run(
                    &tuples.select(first..count.min(first + share)),
                    &lone_thread(),
                )
            };
            (0..count)
                .into_par_iter()
                .step_by(share)
                .map(piece)
                .collect::<crate::Result<Vec<_>>>()
        })?;
        Ok(pieces.concat().concat().into_pyarray(py))
    }
}

/// Points of a region of latent space, one after another.
#[pyfunction]
pub(super) fn region<'py>(
    request: &Request,
    embeddings: PyReadonlyArray1<'py, f64>,
    width: usize,
) -> PyResult<Bound<'py, PyArray1<f64>>> {
    let py = embeddings.py();
    let values = embeddings.as_slice()?;
    let drawn = request.run(py, |own: RegionArgs, _| {
        regions::sample(values, width, &own.options()?)
    })?;
    Ok(PyArray1::from_slice(py, drawn.values()))
}
