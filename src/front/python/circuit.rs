//! A theory compiled for the exact loss: run here on a batch, or handed over for a framework to
//! run.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::beliefs::Held;
use super::theory::Theory;
use super::work::{raise, run};
use crate::Error;
use crate::base::Clock;
use crate::data::instance::{Access, Instance};
use crate::infer::Exact;

type Doubles<'py> = Bound<'py, PyArray1<f64>>;
/// From the last variable tested to the first: the variable, and each node's two children in the
/// layer before. A layer's place 0 is false, and the first layer is false and true.
type Layers = Vec<(u32, Vec<u32>, Vec<u32>)>;
/// The constants, and for each block how many variables it has, their slots and its layers.
type Exported = (Vec<f64>, Vec<(usize, Vec<u32>, Layers)>);

#[pyclass(frozen, module = "congruo._native")]
pub(super) struct Circuit(Exact);

fn layers(smooth: &crate::logic::Circuit) -> Layers {
    let (mut before, mut start) = (1, 2);
    let layer = |nodes: &[crate::logic::Decision]| {
        let side = |side: usize| {
            [0].into_iter()
                .chain(
                    nodes
                        .iter()
                        .map(|node| (node.next[side] + 1).saturating_sub(before)),
                )
                .collect()
        };
        let layer = (nodes[0].var, side(0), side(1));
        (before, start) = (start, start + nodes.len() as u32);
        layer
    };
    smooth.nodes[2..]
        .chunk_by(|a, b| a.var == b.var)
        .map(layer)
        .collect()
}

#[pymethods]
impl Circuit {
    #[new]
    fn new(py: Python<'_>, theory: &Theory, example: Held<'_>) -> PyResult<Self> {
        let example = example.beliefs()?;
        run(py, |monitor| {
            Exact::new(
                &Instance::new(&theory.0, &example, Access::Tabulate)?,
                &Clock::new(&monitor),
            )
        })
        .map(Self)
    }

    /// Each item's loss, and its derivatives. An item's logits are the stored atoms of one relation
    /// after another.
    fn run<'py>(
        &self,
        py: Python<'py>,
        logits: PyReadonlyArray1<'py, f64>,
        items: usize,
        derivatives: bool,
    ) -> PyResult<(Doubles<'py>, Doubles<'py>)> {
        let logits = logits.as_slice()?;
        if logits.len() != items * self.0.inputs() || logits.iter().any(|logit| logit.is_nan()) {
            return Err(raise(
                Error::data("a logit is NaN, or missing").help("look for a fault in the model"),
            ));
        }
        let (losses, slopes) = run(py, |_| Ok(self.0.evaluate(logits, items, derivatives)))?;
        Ok((losses.into_pyarray(py), slopes.into_pyarray(py)))
    }

    fn export(&self) -> PyResult<Exported> {
        let blocks = self.0.blocks.iter().map(|block| {
            Some((
                block.vars,
                block.slots.clone(),
                layers(block.smooth.as_ref()?),
            ))
        });
        let blocks = blocks
            .collect::<Option<_>>()
            .filter(|_| self.0.is_of_blocks())
            .ok_or_else(|| {
                raise(
                    Error::limit("the circuit is too large to run as tensors")
                        .help("use the native loss"),
                )
            })?;
        Ok((self.0.constants.clone(), blocks))
    }
}
