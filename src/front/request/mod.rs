//! One request for each task, which the command and Python both make.
//!
//! A request is a struct of options. Its clap attributes are the one declaration of each option's
//! name, default, checks and help. The command parses flags into it, Python parses keywords into
//! it, and Python's types are generated from it. Its `run` takes a theory and data that the front
//! end has read, writes the output files, and gives the task's report. Nothing here prints.

pub(super) mod audit;
pub(super) mod check;
#[cfg(feature = "neural")]
pub(super) mod checkpoint;
pub(super) mod compare;
pub(super) mod decoder;
mod drawn;
pub(super) mod files;
pub(super) mod gate;
pub(super) mod prove;
pub(super) mod questions;
pub(super) mod reading;
pub(super) mod repair;
pub(super) mod rules;
pub(super) mod values;
pub(super) mod weight;

use std::path::Path;
use std::sync::Arc;

use crate::data::io::write_atomically;
use crate::{Beliefs, Monitor, Result};

/// What a front end gives every request.
pub(super) struct Context {
    /// What pages and CI reports call the theory or the log.
    pub title: String,
    pub monitor: Option<Arc<dyn Monitor>>,
}

/// One of several sets of beliefs, with its name.
pub(super) type Named<'a> = (String, Beliefs<'a>);

pub(super) fn write_text(path: &Path, text: &str) -> Result<()> {
    write_atomically(path, |file| file.write_all(text.as_bytes()))
}
