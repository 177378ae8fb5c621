//! The operations that the built-in decoders are written in.
//!
//! A decoder is stated once, as a [`Formula`]. On candle's tensors that computes beliefs, and on
//! the symbols of `symbol.rs` it writes an ONNX graph. Parameters are tensors in both cases.

use candle_core::{D, Result, Tensor, bail};

use super::stable::{ln_add, ln_one_minus_decay, ln_sigmoids, ln_softmax};

/// Two vectors with a number for each tuple. Kept apart, neither saturates.
#[derive(Clone, Debug)]
pub struct LnBeliefs {
    /// ln φ.
    pub belief: Tensor,
    /// ln(1 − φ).
    pub disbelief: Tensor,
}

impl LnBeliefs {
    /// The beliefs that are the sigmoids of `logits`.
    pub fn from_logits(logits: &Tensor) -> Result<Self> {
        let (belief, disbelief) = ln_sigmoids(&logits.flatten_all()?)?;
        Ok(Self { belief, disbelief })
    }
}

pub(super) fn exactly<T, const N: usize>(tensors: &[T]) -> Result<&[T; N]> {
    match tensors.try_into() {
        Ok(tensors) => Ok(tensors),
        Err(_) => bail!("the decoder takes {N} tensors here, not {}", tensors.len()),
    }
}

pub(super) trait Formula {
    /// `arguments` has a matrix for each place, with a row for each tuple.
    fn beliefs<B: Batch>(&self, parameters: &[Tensor], arguments: &[B]) -> Result<B::Beliefs>;
}

/// An array whose first axis runs over tuples. Operations on two arrays broadcast.
pub(super) trait Batch: Clone {
    /// A belief for each tuple, in a form that saturates at neither end.
    type Beliefs;

    fn plus(&self, other: &Self) -> Result<Self>;
    fn minus(&self, other: &Self) -> Result<Self>;
    fn times(&self, other: &Self) -> Result<Self>;
    fn over(&self, other: &Self) -> Result<Self>;

    fn times_matrix(&self, matrix: &Tensor) -> Result<Self>;
    fn times_row(&self, row: &Tensor) -> Result<Self>;
    fn plus_row(&self, row: &Tensor) -> Result<Self>;
    /// `scale` times each number, plus `shift`.
    fn affine(&self, scale: f64, shift: f64) -> Result<Self>;

    fn zeros_like(&self) -> Result<Self>;
    fn square(&self) -> Result<Self>;
    fn sqrt(&self) -> Result<Self>;
    fn tanh(&self) -> Result<Self>;
    fn relu(&self) -> Result<Self>;
    fn softmax(&self) -> Result<Self>;

    /// Puts matrices side by side.
    fn concat(parts: &[Self]) -> Result<Self>;
    fn first_columns(&self, count: usize) -> Result<Self>;
    /// Cuts each row into `parts` rows, which adds an axis.
    fn split_rows(&self, parts: usize) -> Result<Self>;
    /// Sums over the last axis, and drops it.
    fn sum_last(&self) -> Result<Self>;
    /// The sum of each row of a matrix, as a column.
    fn row_totals(&self) -> Result<Self>;

    /// [`plus_row`](Self::plus_row) for a vector, in the form whose gradient is the quickest.
    fn plus_offset(&self, offset: &Tensor) -> Result<Self> {
        self.plus_row(offset)
    }

    /// The beliefs σ(x).
    fn sigmoid(&self) -> Result<Self::Beliefs>;
    /// The beliefs exp(−x), for x > 0.
    fn exp_neg(&self) -> Result<Self::Beliefs>;
    /// The mixture of two beliefs, given the logarithms of their weights.
    fn mixture(ln_weights: &Tensor, parts: [Self::Beliefs; 2]) -> Result<Self::Beliefs>;
    /// The belief that both hold, if they are independent.
    fn both(first: Self::Beliefs, second: Self::Beliefs) -> Result<Self::Beliefs>;
}

/// `count` copies of a vector, as rows. Sums across a tensor are slow in candle, and so is the
/// gradient of a broadcast, so this is a product with ones.
fn repeat_row(row: &Tensor, count: usize) -> Result<Tensor> {
    Tensor::ones((count, 1), row.dtype(), row.device())?.matmul(&row.unsqueeze(0)?)
}

impl Batch for Tensor {
    type Beliefs = LnBeliefs;

    fn plus(&self, other: &Self) -> Result<Self> {
        self.broadcast_add(other)
    }

    fn minus(&self, other: &Self) -> Result<Self> {
        self.broadcast_sub(other)
    }

    fn times(&self, other: &Self) -> Result<Self> {
        self.broadcast_mul(other)
    }

    fn over(&self, other: &Self) -> Result<Self> {
        self.broadcast_div(other)
    }

    fn times_matrix(&self, matrix: &Tensor) -> Result<Self> {
        // A formula's own constants are made on the processor, in single precision.
        self.matmul(&matrix.to_device(self.device())?.to_dtype(self.dtype())?)
    }

    fn times_row(&self, row: &Tensor) -> Result<Self> {
        self.broadcast_mul(row)
    }

    fn plus_row(&self, row: &Tensor) -> Result<Self> {
        self.broadcast_add(row)
    }

    fn affine(&self, scale: f64, shift: f64) -> Result<Self> {
        Tensor::affine(self, scale, shift)
    }

    fn zeros_like(&self) -> Result<Self> {
        Tensor::zeros_like(self)
    }

    fn square(&self) -> Result<Self> {
        self.sqr()
    }

    fn sqrt(&self) -> Result<Self> {
        Tensor::sqrt(self)
    }

    fn tanh(&self) -> Result<Self> {
        Tensor::tanh(self)
    }

    fn relu(&self) -> Result<Self> {
        Tensor::relu(self)
    }

    fn softmax(&self) -> Result<Self> {
        ln_softmax(self)?.exp()
    }

    fn concat(parts: &[Self]) -> Result<Self> {
        Tensor::cat(parts, 1)
    }

    fn first_columns(&self, count: usize) -> Result<Self> {
        self.narrow(1, 0, count)?.contiguous()
    }

    fn split_rows(&self, parts: usize) -> Result<Self> {
        self.reshape((self.dim(0)?, parts, ()))
    }

    fn sum_last(&self) -> Result<Self> {
        self.sum(D::Minus1)
    }

    fn row_totals(&self) -> Result<Self> {
        // A product with ones is quicker than a sum.
        self.matmul(&Tensor::ones(
            (self.dim(1)?, 1),
            self.dtype(),
            self.device(),
        )?)
    }

    fn plus_offset(&self, offset: &Tensor) -> Result<Self> {
        self + repeat_row(offset, self.dim(0)?)?
    }

    fn sigmoid(&self) -> Result<LnBeliefs> {
        LnBeliefs::from_logits(self)
    }

    fn exp_neg(&self) -> Result<LnBeliefs> {
        let x = self.flatten_all()?;
        Ok(LnBeliefs {
            belief: x.neg()?,
            disbelief: ln_one_minus_decay(&x)?,
        })
    }

    fn mixture(ln_weights: &Tensor, [first, second]: [LnBeliefs; 2]) -> Result<LnBeliefs> {
        let ln_weight =
            |part| repeat_row(&ln_weights.narrow(0, part, 1)?, first.belief.dim(0)?)?.flatten_all();
        let ln_weights = [ln_weight(0)?, ln_weight(1)?];
        let mix = |a: &Tensor, b: &Tensor| ln_add(&(&ln_weights[0] + a)?, &(&ln_weights[1] + b)?);
        Ok(LnBeliefs {
            belief: mix(&first.belief, &second.belief)?,
            disbelief: mix(&first.disbelief, &second.disbelief)?,
        })
    }

    fn both(first: LnBeliefs, second: LnBeliefs) -> Result<LnBeliefs> {
        let disbelief = ln_add(&first.disbelief, &(&first.belief + second.disbelief)?)?;
        Ok(LnBeliefs {
            belief: (first.belief + second.belief)?,
            disbelief,
        })
    }
}
