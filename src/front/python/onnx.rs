//! ONNX decoders, and proofs about them.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use rayon::prelude::*;

use super::theory::Theory;
use super::work::{duration, json, raise, run};
use crate::onnx::{Decoder, Embeddings, Runner, Tuples, lone_thread};
use crate::prove::{ProveOptions, Space, prove};

type Floats<'py> = PyReadonlyArray1<'py, f32>;

#[pyclass(frozen, module = "congruo._native")]
pub(super) struct Onnx(Decoder);

#[pymethods]
impl Onnx {
    /// Each file, with the relation that its only output stands for unless its outputs are named.
    #[new]
    fn new(py: Python<'_>, files: Vec<(Option<String>, PathBuf)>) -> PyResult<Self> {
        let load = |(name, path): &(Option<String>, PathBuf)| {
            name.as_ref().map_or_else(|| Decoder::load(path), |name| Decoder::load_as(name, path))
        };
        run(py, |_| files.iter().try_fold(Decoder::default(), |all, file| Ok(all.and(load(file)?)))).map(Self)
    }

    fn outputs(&self) -> Vec<String> {
        self.0.outputs.iter().map(|output| output.relation.clone()).collect()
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
        let output = self.0.output(&theory.0.relations()[relation]).map_err(raise)?;
        let matrices = arguments.iter().map(|rows| rows.as_slice().map(<[f32]>::to_vec)).collect::<Result<_, _>>()?;
        let tuples = Tuples::new(matrices, count);

        let pieces = run(py, |_| {
            let runner = Runner::new(&output.file, &[output.place], tuples.select(Runner::sample_places(count)))?;
            let share = count.div_ceil(rayon::current_num_threads());
            let piece = |first: usize| runner.run(&tuples.select(first..count.min(first + share)), &lone_thread());
            (0..count).into_par_iter().step_by(share).map(piece).collect::<crate::Result<Vec<_>>>()
        })?;
        Ok(pieces.concat().concat().into_pyarray(py))
    }

    /// `region` is the box, the embeddings by sort with their widths, the reach and the radius.
    #[expect(clippy::type_complexity)]
    fn prove(
        &self,
        py: Python<'_>,
        theory: &Theory,
        region: (Option<(f64, f64)>, Vec<(String, Floats<'_>, usize)>, f64, Option<f64>),
        epsilon: f64,
        logits: bool,
        budget: f64,
    ) -> PyResult<String> {
        let (range, sorts, reach, radius) = region;
        let mut embeddings = Embeddings::default();
        for (sort, values, width) in sorts {
            embeddings =
                embeddings.with_sort(&sort, Embeddings::new(values.as_slice()?.to_vec(), width).map_err(raise)?);
        }
        let space = match (range, radius) {
            (Some((low, high)), _) => Space::Box(low, high),
            (_, Some(radius)) => Space::Balls(embeddings, radius),
            _ => Space::Around(embeddings, reach),
        };
        run(py, |monitor| {
            Ok(json(&prove(
                &theory.0,
                &self.0,
                &space,
                &ProveOptions { epsilon, logits, budget: duration(budget), monitor },
            )?))
        })
    }
}
