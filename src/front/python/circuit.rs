//! A theory compiled for the exact loss: run here on a batch, or handed over for a framework to
//! run.

use std::time::Duration;

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use super::beliefs::Held;
use super::theory::Theory;
use super::work::{raise, run};
use crate::Error;
use crate::base::Clock;
use crate::data::instance::{Access, Instance};
use crate::infer::{Effort, Exact, Gates, Level, States, Value};

type Doubles<'py> = Bound<'py, PyArray1<f64>>;
/// From the last variable tested to the first: the variable, and each node's two children in the
/// layer before. A layer's place 0 is false, and the first layer is false and true.
type Layers = Vec<(u32, Vec<u32>, Vec<u32>)>;
/// The fields of a [`Level`].
type Levels = Vec<(Vec<usize>, usize, usize, Vec<u32>, Vec<u32>)>;
/// Whether each value is the false side of its logit, the slots of the values in each row, and the
/// levels.
type Tree = (Vec<bool>, Vec<u32>, Levels);
/// By variable, each value's slot and whether it is the false side of that logit; and the levels. Their
/// value 0 weighs 1, and the others are those of the coins.
type Trace = (Vec<Vec<(u32, bool)>>, Levels);
/// The fields of [`Gates`].
type Counts = (
    Vec<(usize, u32)>,
    Vec<(usize, usize, usize, Vec<usize>)>,
    Vec<usize>,
);
/// The constants; for each block how many variables it has, their slots and its layers; the trees; the
/// states of each long order; the long counts; and the trace of a search.
type Exported = (
    Vec<f64>,
    Vec<(usize, Vec<u32>, Layers)>,
    Vec<Tree>,
    Vec<[States; 2]>,
    Counts,
    Option<Trace>,
);

/// The most numbers of a junction tree that a framework is given.
const TREE_LIMIT: usize = 1 << 24;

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

fn fields(levels: Vec<Level>) -> Levels {
    let of = |own: Level| {
        (
            own.sources,
            own.terms,
            own.factors,
            own.values,
            own.children,
        )
    };
    levels.into_iter().map(of).collect()
}

fn trace(exact: &Exact) -> Option<Trace> {
    let loss = exact.trace.as_ref()?;
    let side = |&(value, slot): &(Value, u32)| (slot, value.atom().is_none());
    let variables = loss.variables.iter();
    let sides = variables.map(|own| own.iter().map(side).collect());
    Some((sides.collect(), fields(loss.trace.circuit.levels())))
}

/// `None` if one is too large.
fn trees(exact: &Exact) -> Option<Vec<Tree>> {
    let Some(loss) = &exact.trees else {
        return Some(Vec::new());
    };
    let in_row = loss.trees.in_row();
    let of = |first: usize| {
        let circuit = &loss.trees.tree(first).circuit;
        let is_false = loss.parts[first]
            .iter()
            .map(|own| matches!(own.0, Value::Truth(_, false)));
        let slots = loss.parts[first..]
            .iter()
            .step_by(in_row)
            .flatten()
            .map(|own| own.1);
        (circuit.size() <= TREE_LIMIT).then(|| {
            (
                is_false.collect(),
                slots.collect(),
                fields(circuit.levels()),
            )
        })
    };
    (0..in_row).map(of).collect()
}

impl Circuit {
    fn compile(
        py: Python<'_>,
        theory: &Theory,
        example: &Held<'_>,
        effort: Effort,
    ) -> PyResult<Self> {
        let example = example.beliefs()?;
        run(py, |monitor| {
            let instance = Instance::new(&theory.0, &example, Access::Tabulate)?;
            Exact::new(&instance, effort, &Clock::new(&monitor)).map(Self)
        })
    }
}

#[pymethods]
impl Circuit {
    #[new]
    fn new(
        py: Python<'_>,
        theory: &Theory,
        example: Held<'_>,
        may_estimate: bool,
    ) -> PyResult<Self> {
        let effort = if may_estimate {
            Effort::OrEstimated
        } else {
            Effort::Exact
        };
        Self::compile(py, theory, &example, effort)
    }

    /// `LimitError` unless a small one is quickly found.
    #[staticmethod]
    fn small(py: Python<'_>, theory: &Theory, example: Held<'_>) -> PyResult<Self> {
        Self::compile(py, theory, &example, Effort::Small)
    }

    /// `LimitError` unless every part has a narrow junction tree, or is a count.
    #[staticmethod]
    fn shallow(py: Python<'_>, theory: &Theory, example: Held<'_>) -> PyResult<Self> {
        Self::compile(py, theory, &example, Effort::Shallow)
    }

    fn is_exact(&self) -> bool {
        self.0.is_exact()
    }

    /// Each item's loss, and its derivatives. An item's logits are the stored atoms of one relation
    /// after another.
    fn run<'py>(
        &self,
        py: Python<'py>,
        logits: PyReadonlyArray1<'py, f64>,
        items: usize,
        derivatives: bool,
        seconds: f64,
    ) -> PyResult<(Doubles<'py>, Doubles<'py>)> {
        let logits = logits.as_slice()?;
        if logits.len() != items * self.0.inputs() || logits.iter().any(|logit| logit.is_nan()) {
            return Err(raise(
                Error::data("a logit is NaN, or missing").help("look for a fault in the model"),
            ));
        }
        let (losses, slopes) = run(py, |_| {
            let budget = Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
            self.0.evaluate(logits, items, derivatives, budget)
        })?;
        Ok((losses.into_pyarray(py), slopes.into_pyarray(py)))
    }

    /// `None` if it is too large to run as tensors.
    fn export(&self) -> Option<Exported> {
        self.0.is_exact().then_some(())?;
        let blocks = self.0.blocks.iter().map(|block| {
            let layers = layers(block.smooth.as_ref()?);
            Some((block.vars, block.slots.clone(), layers))
        });
        let blocks = blocks.collect::<Option<_>>()?;
        let trees = trees(&self.0)?;
        let orders = self.0.orders.iter().map(|order| order.states());
        let Gates {
            inputs,
            gates,
            roots,
        } = self.0.counts.gates();
        let constants = self.0.constants.clone();
        let counts = (inputs, gates, roots);
        let trace = trace(&self.0);
        Some((constants, blocks, trees, orders.collect(), counts, trace))
    }
}
