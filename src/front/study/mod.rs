//! The paper's experiment: five decoders, four values of β and some seeds, from MNIST to
//! BlockStacks.
//!
//! ```text
//! design, tuning ─ runner ─ row ─ folder ─ results ─┬─ claims, tables, readings ─┬─ report ─ document
//!                                                   └─ figures ──────────────────┘
//! ```

mod chart;
mod claims;

mod design;
mod document;
mod figures;
mod folder;
mod numbers;
mod paper;
mod pictures;
mod readings;
mod report;
mod results;
mod row;
mod runner;
mod statistics;
mod tables;
mod tuning;

pub(crate) use claims::Claim;
pub(crate) use design::{Arm, BETAS, Cell, Decoder, Design, Preset};
pub(crate) use folder::Folder;
pub(crate) use report::{PAGE, publish};
pub(crate) use results::Results;
pub(crate) use runner::{Event, Runner};
pub(crate) use tables::accuracy;
