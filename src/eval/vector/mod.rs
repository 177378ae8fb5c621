//! A vector interpreter: it runs one circuit on many groundings at once.

mod batch;
mod dispatch;
mod load;
mod machine;
mod program;
mod real;

pub(crate) use batch::{Batch, LANES};
pub(crate) use dispatch::{FlushToZero, once, vectorised};
pub(crate) use load::{line, offsets};
pub(crate) use machine::{Machine, Row};
pub(crate) use program::{Op, Program};
pub(crate) use real::{Real, reduce};
