//! A vector interpreter: it runs one circuit on many groundings at once.

mod batch;
mod cache;
mod dispatch;
mod lanes;
mod load;
mod machine;
mod one_lane;
mod real;
mod tape;

pub(crate) use batch::{Batch, LANES};
pub(crate) use cache::{CACHE_LINE, prefetch};
pub(crate) use dispatch::{once, vectorised};
pub(crate) use lanes::Lanes;
pub(crate) use load::{line, offsets};
pub(crate) use machine::{Machine, Row};
pub(crate) use real::{Real, reduce};
pub(crate) use tape::{Op, Tape};
