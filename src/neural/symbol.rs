//! Values of an ONNX graph, on which a decoder's formula writes nodes in place of computing.

use candle_core::{Result, Tensor};

use super::batch::Batch;
use crate::onnx::write::Writer;

/// A probability is raised to this before its logarithm is taken, so that logits stay finite.
const LEAST_PROBABILITY: f32 = 1e-37;

/// A value of a graph that is being written.
#[derive(Clone)]
pub struct Symbol<'a> {
    writer: &'a Writer,
    name: String,
}

impl<'a> Symbol<'a> {
    pub(super) fn input(writer: &'a Writer, name: &str, width: usize) -> Self {
        Self {
            writer,
            name: writer.input(name, &[width]),
        }
    }

    pub(super) fn name(&self) -> &str {
        &self.name
    }

    /// A node whose first input is this value.
    fn apply(&self, operator: &str, others: &[&str]) -> Self {
        let inputs = [&[self.name()], others].concat();
        Self {
            writer: self.writer,
            name: self.writer.apply(operator, &inputs),
        }
    }

    fn with_number(&self, operator: &str, number: f32) -> Self {
        self.apply(operator, &[&self.writer.floats(&[], &[number])])
    }

    fn with_tensor(&self, operator: &str, tensor: &Tensor) -> Result<Self> {
        Ok(self.apply(
            operator,
            &[&self
                .writer
                .floats(tensor.dims(), &tensor.flatten_all()?.to_vec1()?)],
        ))
    }

    fn with_integers(&self, operator: &str, integers: &[i64]) -> Self {
        self.apply(operator, &[&self.writer.integers(integers)])
    }
}

/// A column of beliefs. A proof has tighter bounds on these forms than on logarithms.
pub enum SymbolicBeliefs<'a> {
    Logit(Symbol<'a>),
    /// The belief, and 1 less it.
    Sides([Symbol<'a>; 2]),
}

impl<'a> SymbolicBeliefs<'a> {
    fn sides(self) -> [Symbol<'a>; 2] {
        match self {
            Self::Logit(logit) => [
                logit.apply("Sigmoid", &[]),
                logit.apply("Neg", &[]).apply("Sigmoid", &[]),
            ],
            Self::Sides(sides) => sides,
        }
    }

    pub(super) fn probability(self) -> Symbol<'a> {
        let [belief, _] = self.sides();
        belief
    }

    pub(super) fn logit(self) -> Symbol<'a> {
        match self {
            Self::Logit(logit) => logit,
            Self::Sides(sides) => {
                let [belief, disbelief] =
                    sides.map(|side| side.with_number("Max", LEAST_PROBABILITY).apply("Log", &[]));
                belief.apply("Sub", &[disbelief.name()])
            }
        }
    }
}

impl<'a> Batch for Symbol<'a> {
    type Beliefs = SymbolicBeliefs<'a>;

    fn plus(&self, other: &Self) -> Result<Self> {
        Ok(self.apply("Add", &[other.name()]))
    }

    fn minus(&self, other: &Self) -> Result<Self> {
        Ok(self.apply("Sub", &[other.name()]))
    }

    fn times(&self, other: &Self) -> Result<Self> {
        Ok(self.apply("Mul", &[other.name()]))
    }

    fn over(&self, other: &Self) -> Result<Self> {
        Ok(self.apply("Div", &[other.name()]))
    }

    fn times_matrix(&self, matrix: &Tensor) -> Result<Self> {
        self.with_tensor("MatMul", matrix)
    }

    fn times_row(&self, row: &Tensor) -> Result<Self> {
        self.with_tensor("Mul", row)
    }

    fn plus_row(&self, row: &Tensor) -> Result<Self> {
        self.with_tensor("Add", row)
    }

    fn affine(&self, scale: f64, shift: f64) -> Result<Self> {
        let scaled = if scale == 1.0 {
            self.clone()
        } else {
            self.with_number("Mul", scale as f32)
        };
        Ok(if shift == 0.0 {
            scaled
        } else {
            scaled.with_number("Add", shift as f32)
        })
    }

    fn zeros_like(&self) -> Result<Self> {
        self.minus(self)
    }

    fn square(&self) -> Result<Self> {
        self.times(self)
    }

    fn sqrt(&self) -> Result<Self> {
        Ok(self.apply("Sqrt", &[]))
    }

    fn tanh(&self) -> Result<Self> {
        Ok(self.apply("Tanh", &[]))
    }

    fn relu(&self) -> Result<Self> {
        Ok(self.apply("Relu", &[]))
    }

    fn softmax(&self) -> Result<Self> {
        Ok(self.apply("Softmax", &[]))
    }

    fn concat(parts: &[Self]) -> Result<Self> {
        let writer = parts[0].writer;
        let names: Vec<&str> = parts.iter().map(Self::name).collect();
        Ok(Self {
            writer,
            name: writer.apply_with("Concat", &names, &[("axis", &[1])]),
        })
    }

    fn first_columns(&self, count: usize) -> Result<Self> {
        let [starts, ends, axes] =
            [0, count as i64, 1].map(|number| self.writer.integers(&[number]));
        Ok(self.apply("Slice", &[&starts, &ends, &axes]))
    }

    fn split_rows(&self, parts: usize) -> Result<Self> {
        Ok(self.with_integers("Reshape", &[0, parts as i64, -1]))
    }

    fn sum_last(&self) -> Result<Self> {
        Ok(self.row_totals()?.with_integers("Squeeze", &[-1]))
    }

    fn row_totals(&self) -> Result<Self> {
        Ok(self.with_integers("ReduceSum", &[-1]))
    }

    fn sigmoid(&self) -> Result<Self::Beliefs> {
        Ok(SymbolicBeliefs::Logit(
            self.with_integers("Reshape", &[-1, 1]),
        ))
    }

    fn exp_neg(&self) -> Result<Self::Beliefs> {
        let belief = self.apply("Neg", &[]).apply("Exp", &[]);
        // 1 − exp(−x), in a form that keeps its digits where x is small.
        let disbelief = self
            .affine(0.5, 0.0)?
            .tanh()?
            .times(&belief.affine(1.0, 1.0)?)?;
        Ok(SymbolicBeliefs::Sides([belief, disbelief]))
    }

    fn mixture(ln_weights: &Tensor, parts: [Self::Beliefs; 2]) -> Result<Self::Beliefs> {
        let weights = ln_weights.exp()?.unsqueeze(1)?;
        let [first, second] = parts.map(SymbolicBeliefs::sides);
        let mix = |side: usize| -> Result<Self> {
            let mixed = Self::concat(&[first[side].clone(), second[side].clone()])?
                .times_matrix(&weights)?;
            // Once they are rounded, the weights may add up to more than 1.
            Ok(mixed.with_number("Min", 1.0))
        };
        Ok(SymbolicBeliefs::Sides([mix(0)?, mix(1)?]))
    }

    fn both(first: Self::Beliefs, second: Self::Beliefs) -> Result<Self::Beliefs> {
        let [first, not_first] = first.sides();
        let [second, not_second] = second.sides();
        Ok(SymbolicBeliefs::Sides([
            first.times(&second)?,
            not_first.plus(&first.times(&not_second)?)?,
        ]))
    }
}
