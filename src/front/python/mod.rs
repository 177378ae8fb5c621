//! `congruo._native`, the thin layer under the Python package.
//!
//! Keywords become a [request](crate::front::request), arrays come in without a copy, and reports
//! go out as JSON. `python/congruo/_native.pyi` gives the types of all that is here.

mod batched;
mod beliefs;
mod callables;
mod circuit;
mod describe;
mod keyword;
mod loss;
mod onnx;
mod prove;
mod read;
mod request;
mod tasks;
mod theory;
mod work;

use std::ffi::OsString;

use pyo3::prelude::*;

/// Runs the command line, and gives its exit status.
#[pyfunction]
fn command_line(py: Python<'_>, args: Vec<OsString>) -> u8 {
    py.detach(|| crate::front::cli::run(args))
}

/// The variables to set before that.
#[pyfunction]
fn environment(args: Vec<OsString>) -> Vec<(&'static str, String)> {
    crate::front::cli::environment(args)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        batched::{Batched, Compiler},
        beliefs::WideForm,
        callables::{check_lazily, lazy_sample, score_needed},
        circuit::Circuit,
        command_line,
        describe::describe,
        environment,
        loss::Program,
        onnx::{Onnx, region},
        prove::prove,
        read::read,
        request::Request,
        tasks::{
            audit, check, check_shard, coherence, compare, condition, entails, explain,
            import_theory, lint, merge, models, posterior, project, repair, suggest, test, weight,
        },
        theory::Theory,
        work::set_threads,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
