//! `congruo._native`, the thin layer under the Python package.
//!
//! Arrays come in without a copy and reports go out as JSON. Defaults, conversions and the public names are in
//! `python/congruo`, whose `_native.pyi` gives the types of all that is here.

mod audit;
mod beliefs;
mod check;
mod circuit;
mod commands;
mod lazy;
mod loss;
mod needed;
mod onnx;
mod questions;
mod read;
mod rules;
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
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<theory::Theory>()?;
    module.add_class::<circuit::Circuit>()?;
    module.add_class::<onnx::Onnx>()?;
    module.add_function(wrap_pyfunction!(commands::project, module)?)?;
    module.add_function(wrap_pyfunction!(commands::posterior, module)?)?;
    module.add_function(wrap_pyfunction!(command_line, module)?)?;
    module.add_function(wrap_pyfunction!(environment, module)?)?;
    module.add_function(wrap_pyfunction!(work::set_threads, module)?)?;
    module.add_function(wrap_pyfunction!(read::read, module)?)?;
    module.add_function(wrap_pyfunction!(audit::audit, module)?)?;
    module.add_function(wrap_pyfunction!(rules::import_theory, module)?)?;
    module.add_function(wrap_pyfunction!(rules::suggest, module)?)?;
    module.add_function(wrap_pyfunction!(needed::denied, module)?)?;
    module.add_function(wrap_pyfunction!(check::check, module)?)?;
    module.add_function(wrap_pyfunction!(check::check_shard, module)?)?;
    module.add_function(wrap_pyfunction!(check::merge, module)?)?;
    module.add_function(wrap_pyfunction!(check::compare, module)?)?;
    module.add_function(wrap_pyfunction!(lazy::check_lazily, module)?)?;
    module.add_function(wrap_pyfunction!(commands::explain, module)?)?;
    module.add_function(wrap_pyfunction!(commands::weight, module)?)?;
    module.add_function(wrap_pyfunction!(commands::coherence, module)?)?;
    module.add_function(wrap_pyfunction!(questions::lint, module)?)?;
    module.add_function(wrap_pyfunction!(questions::entails, module)?)?;
    module.add_function(wrap_pyfunction!(questions::models, module)?)?;
    module.add_function(wrap_pyfunction!(questions::test, module)?)?;

    module.add_function(wrap_pyfunction!(commands::repair, module)?)?;
    module.add_function(wrap_pyfunction!(commands::condition, module)?)?;
    module.add_function(wrap_pyfunction!(commands::region, module)?)?;
    module.add_class::<loss::Program>()
}
